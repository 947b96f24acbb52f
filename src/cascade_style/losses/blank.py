from typing import ClassVar

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..core.matched import style_variance
from ..core.matching import correspond
from ..nn.losses.pixels import blank_error, paper_of
from ..nn.vgg import PIXELS
from ..ops.resample import resize, size_of


class Blank(Loss):
    """Leave bare the ground that takes a bare part of the style: its squared change of colour, as a weighted mean."""

    name: ClassVar[str] = "blank"

    @property
    def corresponds(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        found, own, unit = correspond(job, context), paper_of(job.content.pixels), style_variance(job)
        paper, where = (
            own.lerp(resize(found.colors, size_of(own)), job.style_share),
            resize(found.blank, size_of(own), "bilinear"),
        )
        return lambda view: blank_error(view[PIXELS], paper, where) / unit
