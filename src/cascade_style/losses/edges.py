from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..core.matching import correspond
from ..core.view import View
from ..nets.vgg import PIXELS
from ..ops.resample import luma
from .variation import differences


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
        goal = torch.cat(differences(luma(job.content.pixels)))
        emphasis = (goal.square().sum(0) + 0.02**2) ** (-self.softening / 2)
        weight = torch.ones_like(goal[0, 0, 0])
        if self.focus is not None:
            found = correspond(job, context)
            emphasis = emphasis * found.importance(job.size, self.focus).sqrt()
            weight = 1 + (0.7 * found.scenery).maximum(2 * found.drawing)
        goal = goal * emphasis

        def objective(view: View) -> Tensor:
            ours = torch.cat(differences(luma(view[PIXELS]))) * emphasis
            return weight * (1 - (ours * goal).mean() * (ours.square().mean() * goal.square().mean() + 1e-14).rsqrt())

        return objective
