"""How each place in a picture looks beside the rest of it. No network is needed for that."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..io.sizes import fitted
from ..ops.moments import moments, spectrum
from ..ops.resample import Size, at_most, blur, luma, ramp, resize, size_of
from ..ops.rows import as_rows

FAINT = 0.003
"""Local contrast below this is noise."""
_TEXTURE_SIDE = 288


def detail_of(pixels: Tensor) -> Tensor:
    """Return a small map of how far each pixel's brightness is from its neighbours'."""
    grey = resize(luma(pixels), at_most(size_of(pixels), _TEXTURE_SIDE))
    return (grey - blur(grey, 2)).abs()


@dataclass(frozen=True)
class Looks:
    """`(C, h, w)` maps on a small grid."""

    colors: Tensor
    contrast: Tensor

    @staticmethod
    def of(pixels: Tensor, side: int) -> "Looks":
        """Look at a grid with this long side, on the CPU. Colours are those of points: means would be dull."""
        height, width = fitted(size_of(pixels), side)
        size = max(2, height), max(2, width)
        colors = resize(pixels, (6 * size[0], 6 * size[1]), "bilinear")[:, 3::6, 3::6]
        return Looks(colors.cpu().contiguous(), resize(detail_of(pixels), size, "bilinear").cpu())

    @property
    def size(self) -> Size:
        return size_of(self.colors)

    @property
    def tone(self) -> Tensor:
        """Brightness within the picture's own range, drawn part of the way to its rank."""
        grey = luma(self.colors)
        low, high = grey.quantile(0.01), grey.quantile(0.99)
        return _standing(grey).lerp(((grey - low) / (high - low + 0.02)).clamp(0, 1), 0.6)

    @property
    def busyness(self) -> Tensor:
        return _standing((self.contrast + FAINT).log())

    @property
    def marks(self) -> Tensor:
        """Local contrast, where 1 is a quarter of that of the picture's busy parts. Well below 1, a place is bare."""
        return 4 * (self.contrast + FAINT / 2) / (self.contrast.quantile(0.8) + FAINT)

    @property
    def drawing(self) -> Tensor:
        """From 0 to 1, how far the picture is one hue on a light ground."""
        spreads = spectrum(moments(as_rows(self.colors)).covariance)[0].sqrt().tolist()
        one_hue = min(1.0, max(0.0, 3 - 10 * spreads[1] / (spreads[2] + 1e-3)))
        return one_hue * lightness(self.colors).quantile(0.7)

    @property
    def ink(self) -> Tensor:
        """In a drawing, how much darker each place is than the paper. Else 0."""
        return self.drawing * (1 - self.tone)

    @property
    def tint(self) -> Tensor:
        """Red against green and yellow against blue, less half the picture's cast, within the unit disc."""
        red, green, blue = self.colors
        tint = torch.stack([red - green, (red + green) / 2 - blue])
        tint = tint - tint.mean((1, 2), keepdim=True) / 2
        tint = tint / (tint.square().sum(0).mean().sqrt() + 0.05)
        return tint * (1 + tint.square().sum(0)).rsqrt()


def lightness(colors: Tensor) -> Tensor:
    """Return, from 0 to 1, how nearly each colour is as light as paper."""
    return ramp(luma(colors), 0.4, 0.8)


def skin(colors: Tensor) -> Tensor:
    """Return, from 0 to 1, how nearly each colour has the hue and saturation of skin, light or dark."""
    red, green, blue = colors.split(1)
    warmth = (red - blue).clamp_(min=1e-3)
    hue, saturation = (green - blue).div_(warmth).sub_(0.35).abs_(), warmth.div_(red + 0.1).sub_(0.32).abs_()
    return ramp(hue, 0.33, 0.2).mul_(ramp(saturation, 0.26, 0.18)).mul_(ramp(red, 0.2, 0.35))


def chill(colors: Tensor) -> Tensor:
    """Return how far each colour is towards green or blue."""
    return (colors[1:].amax(0, keepdim=True) - colors[:1]).clamp_(min=0)


def blankness(marks: Tensor, light: Tensor) -> Tensor:
    """Return, from 0 to 1, how bare a part is. A dark one has to be flatter than a light one to count."""
    return 1 - (marks / (0.6 + light)).clamp(max=1).square()


def _standing(x: Tensor) -> Tensor:
    """Return where each value stands among the rest, from 0 to 1: the mean of its rank and its standard score."""
    ordered, spread = x.flatten().sort().values, x.std() + 1e-3
    below, above = (torch.searchsorted(ordered, x + tie * spread) for tie in (-0.01, 0.01))
    return ((below + above) / (2 * len(ordered)) + (0.5 + (x - x.mean()) / (4 * spread)).clamp(0, 1)) / 2
