"""Stream a clip through a recipe."""

import itertools
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..api.keywords import Keywords, spelled_out
from ..api.options import refuse_for_frames
from ..api.plan import plan
from ..api.stylize import Recipe, Styles
from ..errors import StyleError, missing_extra
from ..io.files import Target, check_writable, remove_checkpoint
from ..io.read import open_picture
from ..io.source import Source

with missing_extra("video"):
    import av  # noqa: F401
    import cv2  # noqa: F401

from . import join
from .checkpoint import Checkpoint
from .clip import Clip, Span, Time, Timed
from .decode import open_video
from .formats import FOLDER, H264, Codec, Format, format_of
from .parts import part, stored_size
from .sound import ways_for
from .stills import open_folder

if TYPE_CHECKING:
    from ..api.engine import Run
    from ..api.frames.steady import Steady

PART_SECONDS = 15.0
"""About how much work an interruption can lose, beyond that since the last key frame."""
_PLAYS_ANYWHERE = 4096 * 2304
"""The pixels of H.264's level 5.2."""


def _open(path: Path, span: Span, fps: float | None) -> Clip:
    if not path.is_dir():
        if fps is not None:
            raise StyleError("--fps is for a folder of frames; a file has its own timing")
        return open_video(path, span)
    if fps is not None and not 0.01 <= fps <= 1000:
        raise StyleError(f"--fps {fps}: should be from 0.01 to 1000")
    return open_folder(path, span, Fraction(fps or 25).limit_denominator(1001))


def _settle(run: "Run", clip: Clip, kind: Format) -> Codec:
    """Choose the codec and the size, and say what they lose."""
    codec, (height, width) = kind.transparent if clip.transparent else kind.opaque, run.size
    if not kind.is_video:  # Their pixels are square.
        run.size = height, max(1, round(width * clip.aspect))
    elif run.size != clip.size:
        run.size = max(2, height // 2 * 2), max(2, width // 2 * 2)
    if kind.container == "matroska" and codec is H264 and stored_size(run.size, codec) != run.size:
        codec = replace(codec, pixels="yuv444p")
    height, width = stored_size(run.size, codec)
    for text in clip.notices:
        run.notify(text)
    if (height, width) != run.size:
        run.notify(f"Players need even sides, so the output is {width} × {height}; .mkv keeps odd ones.")
    if clip.transparent and not codec.alpha:
        run.notify("This format has no transparency, so the clip is laid on white.")
    if codec is H264 and height * width > _PLAYS_ANYWHERE:
        run.notify("Many phones play nothing larger than 4K; --size 3840 gives that.")
    return codec


def _checkpoint(output: Path, clip: Clip, span: Span, codec: Codec, steady: "Steady") -> Checkpoint:
    """Only what is unusual adds to the name, so that a plain clip keeps the one that release 0.2.0 gave it."""
    run = steady.easel.run
    key, only = run.attempt(lambda: run.context.key(steady.easel.job)), run.plan.only
    unusual = {
        repr(span): span != Span(),
        codec.name + codec.pixels: codec.name != H264.name or stored_size(run.size, codec) != run.size,
        repr((clip.mended, clip.transparent)): clip.mended or clip.transparent,
        str(clip.rate): clip.origin is None,
    }
    key += "".join(text for text, holds in unusual.items() if holds)
    if isinstance(only, Source):
        key += run.attempt(lambda: steady.easel.picture(*only.pixels(run.size, None)).digest)
    return Checkpoint(output, clip.files, run.metadata.recipe, key)


def _style(
    clip: Clip, codec: Codec, steady: "Steady", saved: Checkpoint, on_progress: Callable[[float], None]
) -> join.Times:
    run, times, count = steady.easel.run, join.Times(), saved.done
    if count:
        run.notify(f"Carrying on from frame {count + 1}.")

    def timed() -> Iterator[Timed]:
        for frame in clip.read():
            times.append((frame.pts, frame.duration))
            yield frame

    frames = steady(timed(), clip.read, count, saved.state())
    for opening in frames:
        deadline = time.monotonic() + PART_SECONDS
        with part(saved.next_part, clip, run.size, codec) as add:
            for styled in itertools.chain([opening], frames):
                on_progress(min(1.0, count / clip.frames))
                add(styled.pixels, styled.alpha)
                count += 1
                if styled.state is not None and time.monotonic() > deadline:
                    break
        saved.reach(count, styled.state or {})
    on_progress(1.0)
    return times


@spelled_out
def stylize_video(
    video: str | os.PathLike[str],
    style: Styles,
    recipe: Recipe = "fast",
    *,
    output: str | os.PathLike[str],
    start: Time = None,
    end: Time = None,
    fps: float | None = None,
    overwrite: bool = False,
    on_progress: Callable[[float], None] = lambda fraction: None,
    on_notice: Callable[[str], None] = lambda text: None,
    **options: Unpack[Keywords],
) -> Path:
    """Style a clip or a folder of frames. Other keywords are the fields of `Options`, but for masks and `init`.

    `start` and `end` are seconds, or "M:SS". `fps` is the rate of a folder's frames, which is otherwise 25.
    """
    video, output, span = Path(video), Path(output), Span.of(start, end)
    kind = format_of(output)
    refuse_for_frames(dict(options))
    clip = _open(video, span, fps)
    first = next(clip.read()).pixels(clip.size, None)[0]
    checked = plan(
        replace(open_picture(first), name=str(video)), style, {"recipe": recipe, **options, "auto_masks": False}
    )
    inputs = [*clip.files, *checked.inputs]
    earlier = join.check_folder(output, overwrite, inputs) if kind is FOLDER else {}
    target = Target(output) if kind is FOLDER else check_writable(output, overwrite, inputs)
    ways, notices = ({}, []) if clip.origin is None else ways_for(video, kind, clip.origin)
    from ..api.engine import Run
    from ..api.frames.steady import Steady

    run = Run(checked, on_notice)
    codec = _settle(run, replace(clip, notices=(*clip.notices, *notices)), kind)
    steady = Steady(run)
    saved = _checkpoint(output, clip, span, codec, steady)
    times = _style(clip, codec, steady, saved, on_progress)
    if kind.is_video:
        join.as_video(saved.parts, times, clip, target, kind, ways, span.end < math.inf, run.metadata.recipe)
    elif kind is FOLDER:
        join.as_folder(saved.parts, target, earlier)
    else:
        join.as_gif(saved.parts, times, clip, target)
    remove_checkpoint(saved.folder)
    for notice in target.notices:
        run.notify(notice)
    return target.written or output
