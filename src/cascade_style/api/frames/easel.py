"""A run, made ready for one frame after another."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...core.job import Job
from ...core.picture import Picture
from ...io.sizes import Size
from ...ops.lut import Lut
from ...ops.motion import Pixels, scaled
from ...ops.tracks import faded
from ..engine import Run
from .shots import Frame, State, Styled


def as_array(pixels: Tensor) -> Pixels:
    return pixels.permute(1, 2, 0).contiguous().cpu().numpy()


def looked_up(table: Lut, pixels: Pixels) -> Pixels:
    return table(torch.from_numpy(pixels).view(-1, 3)).view(pixels.shape).numpy()


class Easel:
    def __init__(self, run: Run) -> None:
        self.run, self._jobs = run, dict[torch.device, Job]()

    @property
    def job(self) -> Job:
        """The styles, on the device that is in use: it changes if the run goes back to the CPU."""
        if (device := self.run.context.device) not in self._jobs:
            self._jobs[device] = self.run.job(whole=True)
        return self._jobs[device]

    def tensor(self, pixels: Pixels) -> Tensor:
        return torch.from_numpy(pixels).to(self.run.context.device).permute(2, 0, 1)

    def picture(self, pixels: Pixels, cover: Pixels | None = None) -> Picture:
        if cover is None or cover.max() <= 0.5:  # Statistics need something to be taken of.
            return Picture(self.tensor(pixels))
        return Picture(self.tensor(pixels), self.tensor(cover[..., None])[0])

    def on(self, content: Picture) -> Job:
        return replace(self.job, content=content, original=content)

    def read(self, frame: Frame, size: Size | None = None) -> tuple[Pixels, Pixels | None]:
        """Return its pixels, and how far each counts: it is visible, and in the part that is styled."""
        size = size or self.run.size
        pixels, alpha = frame.source.pixels(size, self.run.profile)
        if frame.share is None:
            return pixels, alpha
        return pixels, scaled(frame.share, size) * np.float32(1 / 255) * (1 if alpha is None else alpha)

    def styled(self, frame: Frame, style: Callable[[Pixels], Pixels], state: State | None) -> Styled:
        """Return what `style` makes of a frame's pixels, within the part that is styled."""
        pixels, alpha = frame.source.pixels(self.run.size, self.run.profile)
        made = style(pixels)
        if self.run.plan.options.keep_colors:
            job = self.on(self.picture(pixels))
            made = as_array(self.run.finish(job, self.tensor(made)))
        if frame.share is not None:
            made = faded(pixels, made, frame.share * np.float32(1 / 255))
            state = state if state is None else state | {"share": frame.share}
        return Styled(frame.source, made, alpha, state)
