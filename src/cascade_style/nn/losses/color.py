"""Losses on a picture's colours, wherever they lie. The style may have any size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...ops.color import directions, quantiles, ranks
from ...ops.palette import NearestColors, weighed
from ...ops.rows import as_rows
from ...ops.sampling import few_of, pooled
from ..vgg import PIXELS, Features
from .base import Kept, Loss, color_variance

SAMPLES, PALETTE_SAMPLES, _AXES = 8192, 65536, 16


def slices(chroma: float, device: torch.device) -> Tensor:
    """Return the `(3, K)` directions along which colours are compared."""
    axes = directions(_AXES, device)
    return axes.mean(0).lerp(axes, chroma)


def sliced_distance(projected: Tensor, goal: Tensor) -> Tensor:
    """Return the mean squared difference between `(K, N)` projections, once sorted, and as many quantiles."""
    return (projected.gather(1, ranks(projected)) - goal).square().mean()


class ColorLoss(Loss):
    """Match the style's distribution of colours: the sliced Wasserstein distance in RGB (Rabin et al. 2011).

    L = mean over 16 directions d of mean((sort(x·d) − sort(style·d))²), over the style's variance. A difference in
    colour counts `chroma` times as much as one in brightness.

    >>> style = torch.rand(1, 3, 8, 8)
    >>> bool(ColorLoss(style)(style.flip(2)) < 1e-6)
    True
    """

    def __init__(self, style: Tensor, chroma: float = 1.0) -> None:
        super().__init__()
        self.chroma = chroma
        self.aim_at(style)

    def prepare(self, target: Features) -> Kept:
        colors, axes = pooled([as_rows(target[PIXELS])], [1], SAMPLES), slices(self.chroma, target[PIXELS].device)
        return Kept(
            {"axes": axes.to(colors), "goal": (colors @ axes.to(colors)).T, "unit": color_variance([target[PIXELS]])}
        )

    def compare(self, x: Features, target: Kept) -> Tensor:
        colors = few_of(as_rows(x[PIXELS]), SAMPLES)
        return sliced_distance((colors @ target["axes"]).T, quantiles(target["goal"], len(colors))) / target["unit"]


def foreignness(x: Tensor, nearest: NearestColors) -> Tensor:
    """Return the sum of squared distances to the palette, at half size, as if there were as many as pixels."""
    x = F.avg_pool2d(x, 2)
    return 4 * weighed(x - nearest(x.detach())).square().sum()


class PaletteLoss(Loss):
    """Use only colours that the style has, in any proportions.

    L = mean((x − nearest(x))²) at half size, over the style's variance. Brightness counts less than colour.

    >>> grey = torch.linspace(0, 1, 64).view(8, 8).expand(1, 3, 8, 8)
    >>> bool(PaletteLoss(grey)(grey / 2) < PaletteLoss(grey)(torch.rand(1, 3, 8, 8)))
    True
    """

    def __init__(self, style: Tensor) -> None:
        super().__init__()
        self.aim_at(style)

    def prepare(self, target: Features) -> Kept:
        nearest = NearestColors.of(pooled([as_rows(target[PIXELS]).float()], [1], PALETTE_SAMPLES))
        return Kept({"table": nearest.table.to(target[PIXELS]), "unit": color_variance([target[PIXELS]])})

    def compare(self, x: Features, target: Kept) -> Tensor:
        return foreignness(x[PIXELS], NearestColors(target["table"])) / (x[PIXELS].numel() * target["unit"])
