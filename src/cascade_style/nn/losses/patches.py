"""The patch loss."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...ops.resample import blur, luma
from ...ops.rows import as_map, as_rows, lengths, squared_distance, with_lengths
from ..patch_bank import PatchBank, Search
from ..vgg import PIXELS, Features, Vgg, stride
from .base import FeatureLoss, Pictures
from .content import energy

PatchForm = Literal["relative", "caffe"]
_MIDDLE_GREY, _CONTRAST = 0.45, 4.5
_MATCHED = 0.45, 0.15, 0.6
"""How far brightness, colour and contrast steer the matching."""


def patch_unit(style: Tensor, gain: float, form: PatchForm) -> Tensor | float:
    """Return what one layer's mean squared error is divided by. `gain` brings it to Caffe scale."""
    return gain**-2 if form == "caffe" else energy(style, gain)


def tones(pixels: Tensor, stride: int) -> Tensor:
    """Return `(5, h, w)`: each cell's brightness, colour and contrast, of which deep features keep too little."""
    means = F.avg_pool2d(pixels, stride) - _MIDDLE_GREY
    grey, half = means.mean(0, keepdim=True), max(1, stride // 2)
    fine = F.avg_pool2d(luma(pixels), stride // half)  # Grain is left out: speckle would pass for contrast.
    contrast = (F.avg_pool2d((fine - blur(fine, half)).square(), half) + 1e-4).sqrt()
    return torch.cat([3**0.5 * grey, means - grey, _CONTRAST * contrast])


@dataclass(frozen=True)
class Tinted:
    """How one layer's patches are compared, and what they bring with them.

    `tint` is the factor on `tones`, if they count. With an `emphasis`, each position of the goal gets back the length
    that averaging unlike patches took from it, times that factor.
    """

    layer: str
    tint: Tensor | None
    emphasis: float | None

    def _tones(self, pixels: Tensor) -> list[Tensor]:
        return [] if self.tint is None else [self.tint * tones(pixels, stride(self.layer))]

    def compared(self, x: Features) -> Tensor:
        """Colour counts for little here, or each place would only find again the colour that it has."""
        grey = [
            torch.cat([t[:1] * _MATCHED[0], t[1:4] * _MATCHED[1], t[4:] * _MATCHED[2]]) for t in self._tones(x[PIXELS])
        ]
        return _stacked(x[self.layer], *grey)

    def pasted(self, x: Features) -> Tensor:
        extra = [lengths(x[self.layer])] if self.emphasis else []
        return _stacked(x[self.layer], *extra, *self._tones(x[PIXELS]))

    def goals(self, average: Tensor, channels: int) -> list[Tensor]:
        """Split the overlap average of what was pasted into the goals of `parts`."""
        features, rest = average[:channels], average[channels:]
        if self.emphasis:
            features = with_lengths(features, self.emphasis * rest[:1])
        return [features] if self.tint is None else [features, rest[-5:].clone()]

    def parts(self, x: Features) -> list[Tensor]:
        return [x[self.layer], *self._tones(x[PIXELS])]


def _stacked(*maps: Tensor) -> Tensor:
    return as_map(torch.cat(list(map(as_rows, maps)), 1), maps[0]) if len(maps) > 1 else maps[0]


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
            errors.append(error / patch_unit(bank.rows, gain, self.form))
        return torch.stack(errors).sum()
