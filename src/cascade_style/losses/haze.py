from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..core.view import View
from ..nets.vgg import PIXELS
from ..ops.resample import luma
from .variation import differences

_DARK = 0.03
"""Brightness, and a step in it, that hardly shows."""


class Haze(Loss):
    """Light multiplies and haze adds. So a place may lose contrast only as far as it darkens, and never its blacks."""

    name: ClassVar[str] = "haze"

    kept: float = Field(0.8, ge=0, le=1)
    """The share of its contrast that a place of unchanged brightness must keep."""
    lift: float = Field(2.0, ge=1, le=100)
    """The most that a place may be brightened, as a factor."""

    def bind(self, job: Job, context: Context) -> Objective:
        before = luma(job.original.pixels)
        steps = torch.cat(differences(before)).abs()

        def objective(view: View) -> Tensor:
            after = luma(view[PIXELS])
            exposure = ((after.detach() + _DARK) / (before + _DARK)).clamp(0, 1)
            lost = (self.kept * exposure * steps - torch.cat(differences(after)).abs()).relu() / (steps + _DARK)
            return lost.square().mean() + (after - self.lift * (before + _DARK)).relu().square().mean() / _DARK

        return objective
