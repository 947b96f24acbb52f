"""Style the frames of a moving picture so that they hold steady. `Stylizer.frames` and the video command share this."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from ..core.job import Job
from ..core.method import is_photographic
from ..core.picture import Picture
from ..errors import missing_extra
from ..io.sizes import Size
from ..io.source import Source
from ..methods import Optimize
from ..ops.lut import fit_lut
from ..ops.resample import at_most
from ..ops.rows import as_rows
from .engine import Run
from .result import Result

with missing_extra("video"):
    from ..ops.motion import Pixels, is_cut, steadied, warp_previous

Frame = TypeVar("Frame")
_FOLLOWING_STEPS, _LUT_SIDE, _THUMBNAIL = 6, 512, (96, 96)


def with_cuts(frames: Iterable[Frame], pixels: Callable[[Frame, Size], Pixels]) -> Iterator[tuple[Frame, Frame]]:
    """Yield each frame with the first frame of its shot."""
    before = first = None
    for frame in frames:
        small = pixels(frame, _THUMBNAIL)
        if first is None or before is None or is_cut(before, small):
            first = frame
        before = small
        yield frame, first


class Shot:
    """Its statistics come from its first frame and are held. A photographic look becomes one table of colours."""

    def __init__(self, run: Run, job: Job, first: Pixels) -> None:
        self._run, self._job, self._context, method = run, job, run.context, run.method
        self.last: tuple[Pixels, Pixels] | None = None
        """The last frame, and what it became."""
        start = self._job_for(first)
        if job.lut:
            return
        if is_photographic(method):
            small = start.resized(at_most(start.size, _LUT_SIDE))
            self._lut = (
                method.lut(small, self._context)
                or fit_lut(as_rows(small.content.pixels), as_rows(method.run(small, self._context)))[0]
            )
        else:
            pixels, fitted = method.fit(start, self._context)
            self._first, self._job = (first, self._array(start, pixels)), replace(job, fitted=fitted)

    def _tensor(self, pixels: Pixels) -> Tensor:
        return torch.from_numpy(pixels).to(self._context.device).permute(2, 0, 1)

    def _job_for(self, frame: Pixels) -> Job:
        content = Picture(self._tensor(frame))
        return replace(self._job, content=content, original=content)

    def _array(self, job: Job, pixels: Tensor) -> Pixels:
        return self._run.finish(job, pixels).permute(1, 2, 0).contiguous().cpu().numpy()

    def style(self, frame: Pixels) -> Pixels:
        job, method = self._job_for(frame), self._run.method
        if not job.strength:
            return frame
        if job.lut:
            return self._array(job, method.run(job, self._context))
        if is_photographic(method):
            return self._array(job, self._lut.on(job.content.pixels))
        if self.last is None:
            self.last = self._first
            return self.last[1]
        carried = warp_previous(*self.last, frame)
        if isinstance(method, Optimize):  # It carries on from the last frame, and starts afresh where that is lost.
            job, trust = method.prepared(job, self._context), self._tensor(carried.trust[..., None])
            job = replace(job, init=method.start(job, self._context).lerp(self._tensor(carried.pixels), trust))
            method = method.changed(sizes=(max(32, *job.size),), steps=(_FOLLOWING_STEPS,), rate=method.rate / 4)
        self.last = frame, steadied(self._array(job, method.run(job, self._context)), carried)
        return self.last[1]


def steady(frames: Iterable[Source], begin: Callable[[Source], Run]) -> Iterator[Result]:
    """Yield each frame's result, from a run that is begun on the first."""
    run, shot, jobs = None, None, dict[torch.device, Job]()

    def style(run: Run, pixels: Pixels, is_first: bool) -> Pixels:
        nonlocal shot
        if (device := run.context.device) not in jobs:  # At the start, or after going back to the CPU.
            jobs[device], shot = run.job(), None
        shot = Shot(run, jobs[device], pixels) if is_first or shot is None else shot
        return shot.style(pixels).copy()

    for frame, first in with_cuts(frames, lambda frame, size: frame.pixels(size, None)[0]):
        run = run or begin(frame)
        pixels, alpha = frame.pixels(run.size, run.profile)
        made = run.attempt(partial(style, run, pixels, frame is first))
        yield Result(made, alpha, frame.depth, run.profile, run.metadata, run.notices)
