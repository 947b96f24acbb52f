from typing import ClassVar

import torch
from pydantic import Field

from ..core.context import Context
from ..core.features import whole
from ..core.job import Job
from ..core.loss import Layers, Loss, Objective
from ..core.matching import correspond
from ..ops.resample import size_of
from ..ops.rows import squared_distance

_FLOOR = 1e-3
"""Added to the content's mean square, so that a flat content does not weigh without bound."""


class Likeness(Loss):
    """Keep the content's deep features where they matter: most at the subject's focus, and not on a blank ground.

    It is the weighted mean of their squared error, over the content's mean square. Layers are averaged.
    """

    name: ClassVar[str] = "likeness"
    bind_cost: ClassVar[float] = 0.4

    layers: Layers = ("relu4_1",)
    focus: float = Field(1.0, ge=0, le=100)
    """What is added to the subject's weight of 1 at its focus, such as a face."""
    ground: float = Field(0.4, ge=0, le=1)
    """The weight of a plain or blurred background."""
    unrelated: float = Field(1.0, ge=0, le=100)
    """The factor on it all when the styles show other things than the content, and so cannot lend it their shapes."""

    @property
    def keeps_content(self) -> bool:
        return True

    @property
    def corresponds(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        found, terms = correspond(job, context), {}
        for layer, goal in whole(job.content.pixels, self.layers, context).items():
            weights = found.importance(size_of(goal), self.focus, self.ground)
            weights = (self.unrelated * weights).lerp(weights, found.kinship)
            scale = (weights / (goal.square().sum() + _FLOOR * goal.numel()) / len(self.layers)).sqrt()
            terms[layer] = scale, scale * goal
        return lambda view: torch.stack([squared_distance(s * view[k], goal) for k, (s, goal) in terms.items()]).sum()
