from typing import ClassVar

from pydantic import Field

from ..core.context import Context
from ..core.correspondence import SCENERY_HOLD
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..core.matching import correspond
from ..nn import EdgeLoss

_DRAWING_HOLD = 2
"""What is added to the weight of edges under a drawing."""


class Edges(Loss):
    """Keep the content's edges, at any overall contrast: 1 less the cosine between the two pictures' gradients."""

    name: ClassVar[str] = "edges"

    softening: float = Field(0.0, ge=0, le=1)
    """At 0 strong edges count most; at 1 an edge drawn across a smooth area costs as much as a strong one lost."""
    focus: float | None = Field(None, ge=0, le=100)
    """If given, edges count this much more at the subject's focus, thrice in a drawing, and not on a blank ground."""

    @property
    def corresponds(self) -> bool:
        return self.focus is not None

    @property
    def keeps_content(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        if self.focus is None:
            return EdgeLoss(job.content.pixels, self.softening)
        found = correspond(job, context)
        loss = EdgeLoss(job.content.pixels, self.softening, found.importance(job.size, self.focus))
        weight = 1 + (SCENERY_HOLD * found.scenery).maximum(_DRAWING_HOLD * found.drawing)
        return lambda view: weight * loss(view)
