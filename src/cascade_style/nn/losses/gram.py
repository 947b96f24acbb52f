"""The Gram loss."""

from collections.abc import Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor

from ...ops.moments import Moments
from ..vgg import Features, Vgg
from .base import FeatureLoss, Kept, Pictures, map_moments

GramForm = Literal["relative", "gatys", "mean"]
GRAM_LAYERS = "relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1"
_FAINT = 10
"""At Caffe scale, features that are as good as none."""
_SHARED_ENERGY = 0.1
"""Each channel's unit holds this much of the mean energy, or a channel that the style never excites would dominate."""


def gram_distance(ours: Moments, goal: Moments, form: GramForm, gain: float, floor: Tensor | None = None) -> Tensor:
    """Compare one layer's moments. `gain` brings it to Caffe scale, and `floor` is the least unit."""
    if form != "relative":
        error = ((ours.gram - goal.gram) * gain**2).square().mean()
        return error / 4 if form == "gatys" else error / len(goal.mean) ** 2
    energy = goal.gram.diagonal()
    units = (energy + _SHARED_ENERGY * energy.mean() + ((_FAINT / gain) ** 2 if floor is None else floor)).rsqrt()
    scale = units.outer(units)
    grams = ((ours.gram - goal.gram) * scale).square().sum() / (goal.gram * scale).square().sum().clamp(min=1)
    return grams + ((ours.mean - goal.mean) * units).square().mean()


class GramLoss(FeatureLoss):
    """Match the feature correlations of a style of any size (Gatys et al. 2016, Eq. 3-5).

    L = Σ over layers of weight · (‖G − S‖² / ‖S‖² + mean((μ − μₛ)²)), where G and S are mean outer products of
    features, in units of the style's RMS in each channel, so that no style or weights file sets the scale. The "gatys"
    form is the paper's mean((G − S)²) / 4, and "mean" is mean(((G − S) / C)²), as in most programs. Both are at Caffe
    scale.

    >>> style, x = torch.rand(1, 3, 48, 32), torch.rand(2, 3, 32, 32, requires_grad=True)
    >>> GramLoss(style)(x).backward()
    >>> x.grad.shape
    torch.Size([2, 3, 32, 32])
    """

    def __init__(
        self,
        style: Pictures,
        layers: Iterable[str] = GRAM_LAYERS,
        weights: Sequence[float] = (),
        form: GramForm = "relative",
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(style, layers, backbone)
        self.form, self.weights = form, dict(zip(self.layers, weights or [1.0] * len(self.layers), strict=True))
        self.gains = {layer: self.backbone.caffe_gain(layer) for layer in self.layers}
        self.aim_at(style)

    def prepare(self, target: Features) -> Kept:
        return Kept({f"{k}_{name}": x for k in self.layers for name, x in map_moments(target[k])._asdict().items()})

    def compare(self, x: Features, target: Kept) -> Tensor:
        errors = []
        for layer, weight in self.weights.items():
            goal = Moments(target[f"{layer}_mean"], target[f"{layer}_gram"])
            errors.append(weight * gram_distance(map_moments(x[layer]), goal, self.form, self.gains[layer]))
        return torch.stack(errors).sum()
