from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.features import whole
from ..core.job import Job
from ..core.loss import Layers, Loss, Objective
from ..core.matched import style_variance
from ..core.matching import correspond
from ..core.view import View
from ..nets.vgg import PIXELS
from ..ops.resample import luma, resize, size_of
from ..ops.rows import squared_distance

_STRONGEST = 2.0
"""Positions with more than this many times the mean energy count for less."""
_EYES = 20
"""About how many eyes, side by side, would span a portrait."""
_FLOOR = 1e-3
"""Added to the content's mean square, so that a flat content does not weigh without bound."""


def _modelling(pixels: Tensor) -> Tensor:
    """Return the light and shade within about an eye's width, without the broad tones."""
    grey, size = luma(pixels), size_of(pixels)
    cells = max(2, round(_EYES * size[0] / max(size))), max(2, round(_EYES * size[1] / max(size)))
    return grey - resize(resize(grey, cells, "bilinear"), size, "bilinear")


class Likeness(Loss):
    """Keep the content's deep features where they matter: most at the subject's focus, and not on a blank ground.

    It is the weighted mean of their squared error, over the content's mean square. Layers are averaged.
    The strongest features, such as an eye's, are beyond most styles, and the descent would reach for them with speckle.
    So they count for less, and within the focus their light and shade is held in the pixels instead.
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
    hold: float = Field(25.0, ge=0, le=1000)
    """The weight on the pixels of those strongest features."""

    @property
    def keeps_content(self) -> bool:
        return True

    @property
    def corresponds(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        found, terms, content = correspond(job, context), {}, job.content.pixels
        excess = torch.zeros_like(content[:1])
        for layer, goal in whole(content, self.layers, context).items():
            energy = goal.square().mean(0, keepdim=True)
            reachable = (_STRONGEST * (energy.mean() + _FLOOR) / energy).clamp(max=1)
            excess += resize(1 - reachable, job.size, "bilinear") / len(self.layers)
            weights = found.importance(size_of(goal), self.focus, self.ground) * reachable**2
            weights = (self.unrelated * weights).lerp(weights, found.kinship)
            scale = (weights / (energy.mean() + _FLOOR) / goal.numel() / len(self.layers)).sqrt()
            terms[layer] = scale, scale * goal
        held = self.hold * excess * resize(found.focus, job.size, "bilinear") / style_variance(job)
        shade = _modelling(content) * (found.gain**0.5 * job.blend + 1 - job.blend)

        def objective(view: View) -> Tensor:
            deep = torch.stack([squared_distance(scale * view[k], goal) for k, (scale, goal) in terms.items()]).sum()
            return deep + (held * (_modelling(view[PIXELS]) - shade).square()).mean()

        return objective
