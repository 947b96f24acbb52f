from typing import ClassVar

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..core.matched import style_variance
from ..core.matching import correspond
from ..nets.vgg import PIXELS
from ..ops.columns import on_grid
from ..ops.resample import resize

_GRAIN = 2
"""Marks no wider than this many pixels are the paper's own grain, and are free."""


class Blank(Loss):
    """Leave bare the ground that takes a bare part of the style: its squared change of colour, as a weighted mean."""

    name: ClassVar[str] = "blank"

    @property
    def corresponds(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        found, grid = correspond(job, context), (job.size[0] // _GRAIN, job.size[1] // _GRAIN)
        goal = on_grid(job.content.pixels, grid).lerp(resize(found.colours, grid), job.blend)
        weights = resize(found.blank, grid, "bilinear").square() / style_variance(job)
        return lambda view: (weights * (on_grid(view[PIXELS], grid) - goal).square()).mean()
