"""Style the frames of one shot alike."""

from dataclasses import replace

import torch
from torch import Tensor

from ..api.engine import Run
from ..core.job import Job
from ..core.picture import Picture
from ..methods import Optimize
from ..ops.lut import fit_lut
from ..ops.resample import at_most
from ..ops.rows import as_rows
from .clip import Pixels
from .motion import carry, steadied

_FOLLOWING_STEPS = 6


class Shot:
    """Its statistics come from its first frame and are held. A photographic look becomes one table of colours."""

    def __init__(self, run: Run, job: Job, first: Pixels) -> None:
        self._run, self._job, self._context = run, job, replace(run.context, held={})
        self.last: tuple[Pixels, Pixels] | None = None
        """The last frame, and what it became."""
        start = self._job_for(first)
        if job.lut:
            return
        if run.method.photographic:
            small = start.resized(at_most(start.size, 512))
            self._lut = (
                run.method.lut(small, self._context)
                or fit_lut(as_rows(small.content.pixels), as_rows(run.method.run(small, self._context)))[0]
            )
        else:
            self._first = first, self._array(start, run.method.run(start, self._context))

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
        if method.photographic:
            return self._array(job, self._lut.on(job.content.pixels))
        if self.last is None:
            self.last = self._first
            return self.last[1]
        carried = carry(*self.last, frame)
        if isinstance(method, Optimize):  # It carries on from the last frame, and starts afresh where that is lost.
            job, trust = method.prepared(job, self._context), self._tensor(carried.trust[..., None])
            job = replace(job, init=method.start(job, self._context).lerp(self._tensor(carried.pixels), trust))
            method = method.changed(sizes=(max(32, *job.size),), steps=(_FOLLOWING_STEPS,), rate=method.rate / 4)
        self.last = frame, steadied(self._array(job, method.run(job, self._context)), carried)
        return self.last[1]
