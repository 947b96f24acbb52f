"""Make the output from the finished parts."""

import heapq
import itertools
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.filter import Graph

from ..errors import StyleError
from ..io.files import Target, check_writable, with_ending
from .clip import Clip
from .decode import opened, pulled
from .formats import Format
from .parts import opened_part, packets_of
from .sound import Ways, sound

Times = list[tuple[int, int]]
"""Each frame's timestamp and duration."""
_TAGS = "artist", "copyright", "date", "creation_time"
_GIF_BASE, _GIF_SHORTEST = Fraction(1, 100), 2
"""Browsers slow down a GIF whose frames are shorter."""


def as_video(
    parts: list[Path], times: Times, clip: Clip, target: Target, kind: Format, ways: Ways, cut: bool, recipe: str
) -> None:
    """With `cut`, the sound ends with the last frame."""
    options = {"movflags": "+faststart"} if kind.container in ("mp4", "mov") else {}
    with target.draft() as draft, av.open(f"file:{draft}", "w", kind.container, options) as out, ExitStack() as inputs:
        with opened_part(parts[0]) as first:
            stream = out.add_stream_from_template(first.streams.video[0], opaque=True)
            stream.metadata.update({k: v for k, v in first.streams.video[0].metadata.items() if k == "alpha_mode"})
        stream.time_base, heard = clip.time_base, iter(list[av.Packet]())
        if clip.origin is not None:
            source = inputs.enter_context(opened(clip.files[0]))
            out.metadata.update({key: text for key, text in source.metadata.items() if key.lower() in _TAGS})
            heard = sound(source, out, ways, kind, clip.origin, sum(times[-1]) * clip.time_base if cut else math.inf)
        out.metadata["comment"] = recipe

        def pictures() -> Iterator[av.Packet]:
            for packet, (pts, duration) in zip(packets_of(parts), times, strict=True):
                packet.stream, packet.time_base = stream, clip.time_base
                packet.pts, packet.dts, packet.duration = pts, pts, duration
                yield packet

        for packet in heapq.merge(pictures(), heard, key=lambda p: (p.dts or 0) * (p.time_base or 1)):
            out.mux(packet)


def as_gif(parts: list[Path], times: Times, clip: Clip, target: Target) -> None:
    """One palette serves the whole clip, and its dither is a fixed pattern, so that neither flickers."""

    def frames() -> Iterator[av.VideoFrame]:
        decoder: Any = av.CodecContext.create("png", "r")
        for index, frame in enumerate(frame for packet in packets_of(parts) for frame in decoder.decode(packet)):
            frame.pts, frame.time_base = index, _GIF_BASE
            yield frame

    first, survey, painting = next(frames()), Graph(), Graph()
    shape: dict[str, Any] = {
        "width": first.width,
        "height": first.height,
        "format": first.format,
        "time_base": _GIF_BASE,
    }
    survey.link_nodes(survey.add_buffer(**shape), survey.add("palettegen"), survey.add("buffersink")).configure()
    for frame in frames():
        list(pulled(survey, frame))
    (palette,) = pulled(survey, None)
    pictures, colors = painting.add_buffer(**shape), painting.add_buffer(template=palette, time_base=_GIF_BASE)
    use, sink = painting.add("paletteuse", "dither=bayer:bayer_scale=4"), painting.add("buffersink")
    pictures.link_to(use, 0, 0)
    colors.link_to(use, 0, 1)
    use.link_to(sink)
    painting.configure()
    palette.pts = 0
    colors.push(palette)
    colors.push(None)
    ticks = [
        round((pts - times[0][0]) * clip.time_base / _GIF_BASE) for pts in (*(t[0] for t in times), sum(times[-1]))
    ]
    with target.draft() as draft, av.open(f"file:{draft}", "w", "gif") as out:
        stream: Any = out.add_stream("gif", 100, width=first.width, height=first.height, pix_fmt="pal8")
        due = 0
        for frame, at in zip(frames(), ticks, strict=False):
            if at >= due:
                frame.pts, due = at, at + _GIF_SHORTEST
                pictures.push(frame)
                for packet in stream.encode(sink.pull()):
                    packet.duration = max(_GIF_SHORTEST, ticks[-1] - at)  # Only the last frame's is heeded.
                    out.mux(packet)
        out.mux(stream.encode())


def _frames_in(folder: Path) -> dict[Path, int]:
    """Return the frames that a run has written there, with their times."""
    found = (path for path in sorted(folder.glob("frame-*.png")) if re.fullmatch(r"frame-\d{6,}", path.stem))
    return {path: path.lstat().st_mtime_ns for path in found}


def check_folder(folder: Path, overwrite: bool, inputs: list[Path]) -> dict[Path, int]:
    """Return the frames of an earlier run that are to be replaced. Other files there are left alone."""
    if folder.exists() and not folder.is_dir():
        raise StyleError(f"{folder}: this is a file; a name with no ending is a folder of frames")
    earlier, given = _frames_in(folder), {path.resolve() for path in inputs}
    for path in earlier:
        if path.resolve() in given:
            raise StyleError(f"{path}: this is one of the inputs; choose another folder")
    check_writable(next(iter(earlier), folder / "frame-000001.png"), overwrite)
    return earlier


def as_folder(parts: list[Path], target: Target, earlier: dict[Path, int]) -> None:
    """If other frames have appeared there meanwhile, these go to a folder beside it."""
    folder = target.asked
    if (there := _frames_in(folder)) not in ({}, earlier):
        others = (with_ending(folder.absolute(), f"-{number}") for number in itertools.count(2))
        folder, there = next(other for other in others if not other.exists()), {}
    for path in there:
        path.unlink()
    for number, packet in enumerate(packets_of(parts), 1):
        Target(folder / f"frame-{number:06}.png").write(bytes(packet))
    target.written = folder
