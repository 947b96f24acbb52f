"""Write styled frames as short parts, and join those with the clip's sound."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from numpy.typing import NDArray

from ..errors import StyleError
from ..io.files import Target, replacing
from ..io.sizes import Size
from .clip import BT709, FULL, LIMITED, Clip, Color, accurate, opened

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_MATRICES = {"ITU709": BT709, "ITU601": 6}
_PORTABLE_SOUND = {"aac", "mp3", "mp3float", "ac3", "eac3", "alac"}


def container_for(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise StyleError(f"{path}: cannot write this format; end the name with one of {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


def _color(clip: Clip) -> Color:
    """Keep the clip's range and matrix, and tag the matrix that was assumed if it had none. HDR becomes Rec. 709."""
    own = replace(clip.color, range=FULL if clip.color.range == FULL else LIMITED)
    if own.hdr:
        return Color(BT709, own.range, BT709, BT709)
    return replace(own, matrix=_MATRICES[own.matrix_for(clip.stored)]) if own.matrix in (0, 2, 3) else own


@contextmanager
def part(path: Path, clip: Clip, size: Size) -> Iterator[Any]:
    """Yield a function that adds a frame of 8-bit RGB, with its timestamp."""
    color = _color(clip)
    with replacing(path) as draft, draft.open("wb") as file, av.open(file, "w", "nut") as container:
        # Without B-frames, the parts join with no reordering between them.
        stream = container.add_stream(
            "libx264", clip.rate, {"crf": "17", "preset": "veryfast", "bf": "0", "threads": "2"}
        )
        codec = stream.codec_context
        codec.height, codec.width = size
        codec.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"  # Halved chroma needs even sides.
        stream.time_base = codec.time_base = clip.time_base
        codec.sample_aspect_ratio = 1 / clip.aspect if clip.turns % 2 else clip.aspect
        codec.colorspace = color.matrix
        codec.color_range = color.range
        codec.color_primaries = color.primaries
        codec.color_trc = color.transfer

        def add(rgb: NDArray[np.uint8], pts: int) -> None:
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
                format=codec.pix_fmt,
                dst_colorspace=color.matrix_for(size),
                interpolation=accurate(),
                src_color_range=FULL,
                dst_color_range=color.range,
            )
            frame.pts, frame.time_base = pts, clip.time_base
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())


def _pictures(parts: list[Path], times: list[tuple[int, int]], clip: Clip, stream: Any) -> Iterator[av.Packet]:
    remaining = iter(times)
    for path in parts:
        with path.open("rb") as file, av.open(file, "r") as container:
            for packet in container.demux(video=0):
                if packet.size:
                    packet.stream, packet.time_base = stream, clip.time_base
                    packet.pts, packet.duration = next(remaining)
                    packet.dts = packet.pts
                    yield packet


def _sound(source: Any, out: OutputContainer, copy_any: bool) -> Iterator[av.Packet]:
    """Add the tracks now, and return their packets: copied where the container allows, or else encoded as AAC."""
    tracks = [track for track in source.streams.audio if track.codec_context is not None]
    copied = {
        t.index: out.add_stream_from_template(t) for t in tracks if copy_any or t.codec_context.name in _PORTABLE_SOUND
    }
    encoded = {}
    for track in tracks:
        if track.index not in copied:
            codec = track.codec_context
            layout = codec.layout.name if codec.channels > 2 else ("mono", "stereo")[codec.channels - 1]
            encoded[track.index] = out.add_stream("aac", min(codec.rate, 48000), layout=layout)

    def packets() -> Iterator[av.Packet]:
        for packet in source.demux(tracks) if tracks else ():
            if packet.stream.index in encoded:
                for frame in packet.decode():
                    yield from encoded[packet.stream.index].encode(frame)
            elif packet.dts is not None:
                packet.stream = copied[packet.stream.index]
                yield packet
        for stream in encoded.values():
            yield from stream.encode()

    return packets()


def join(parts: list[Path], times: list[tuple[int, int]], clip: Clip, output: Target, recipe: str) -> None:
    """Write the output from the parts, with each frame's timestamp and duration as in the clip."""
    kind = container_for(output.asked)
    with (
        opened(clip.path) as source,
        output.draft() as draft,
        av.open(f"file:{draft}", "w", kind, {"movflags": "+faststart"} if kind != "matroska" else {}) as out,
    ):
        with parts[0].open("rb") as file, av.open(file, "r") as first:
            stream = out.add_stream_from_template(first.streams.video[0])
        stream.time_base = clip.time_base
        out.metadata.update(
            {k: v for k, v in source.metadata.items() if k.lower() in ("artist", "copyright", "date", "creation_time")},
            comment=recipe,
        )
        sound = _sound(source, out, copy_any=kind == "matroska")
        for packet in heapq.merge(
            _pictures(parts, times, clip, stream), sound, key=lambda p: (p.dts or 0) * (p.time_base or 1)
        ):
            out.mux(packet)
