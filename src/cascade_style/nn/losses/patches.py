"""The patch loss."""

from collections.abc import Iterable
from typing import Literal, cast

import torch
from torch import Tensor, nn

from ...ops.rows import squared_distance
from ..patch_bank import PatchBank, Search
from ..vgg import Features, Vgg
from .base import FeatureLoss, Pictures
from .content import energy

PatchForm = Literal["relative", "caffe"]


def patch_unit(bank: PatchBank, gain: float, form: PatchForm) -> Tensor | float:
    """Return what one layer's mean squared error is divided by. `gain` brings it to Caffe scale."""
    return gain**-2 if form == "caffe" else energy(bank.rows, gain)


class PatchLoss(FeatureLoss):
    """Pull each 3×3 patch of features to the likest patch of a style of any size (Li and Wand 2016, Eq. 2-3).

    L = Σ over layers of mean((F − P)²) / mean(S²), where P is the overlap average of the style's patches that have the
    largest cosines, on `dimensions` principal components. They are searched for at every call. The "caffe" form has no
    divisor, and is at the scale of the paper's network.

    >>> style = torch.rand(1, 3, 32, 32)
    >>> bool(PatchLoss(style)(style) < 1e-6)
    True
    """

    def __init__(
        self,
        style: Pictures,
        layers: Iterable[str] = ("relu3_1", "relu4_1"),
        stride: int = 1,
        dimensions: int = 32,
        form: PatchForm = "relative",
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(style, layers, backbone)
        self.search, self.form = Search(stride=stride, dimensions=dimensions), form
        self.gains = {layer: self.backbone.caffe_gain(layer) for layer in self.layers}
        self.aim_at(style)

    def prepare(self, target: Features) -> nn.ModuleDict:
        return nn.ModuleDict({layer: PatchBank([target[layer]], self.search) for layer in self.layers})

    def compare(self, x: Features, target: nn.ModuleDict) -> Tensor:
        errors = []
        for layer, gain in self.gains.items():
            bank = cast(PatchBank, target[layer])
            error = squared_distance(x[layer], bank.swap(x[layer].detach().to(bank.rows.dtype))) / x[layer].numel()
            errors.append(error / patch_unit(bank, gain, self.form))
        return torch.stack(errors).sum()
