"""Which parts of the styles suit each part of the content. `matching` finds it; this is what can be asked of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..caching import digest
from ..ops.resample import Size, at_most, blur, luma, resize, size_of
from ..ops.sampling import scattered
from .picture import Picture

SCENERY_HOLD = 0.7
"""How much more firmly a place holds its shapes than a face does."""


def region_means(x: Tensor, regions: Tensor) -> Tensor:
    return (regions * x).sum((1, 2)) / regions.sum((1, 2))


@dataclass(frozen=True)
class Offer:
    """What one style has to give."""

    keys: Tensor
    """`(D, h, w)`. A key's product with a query is how well that place of the style suits that of the content."""
    uses: Tensor
    """`(R, h, w)`: how much each region of the content takes from each place. Over all styles, a region's sum to 1."""


@dataclass(frozen=True, eq=False)
class Correspondence:
    """All its maps are small, and are resized for the picture that they serve."""

    queries: Tensor
    """`(D, h, w)`."""
    offers: Mapping[Picture, Offer]
    regions: Tensor
    """`(R, h, w)`, one-hot: parts of the content that take alike."""
    colors: Tensor
    """The styles' colours, where they go."""
    gain: Tensor
    """The styles' contrast of light and dark over the content's."""
    kinship: Tensor
    """From 0 to 1, how far the styles show the same things as the content."""
    scenery: Tensor
    """From 0 to 1, how far the content is a place that they do not show. All its parts must then stay legible."""
    flatness: Tensor
    """From 0 to 1, how far they are made of flat areas."""
    drawing: Tensor
    """From 0 to 1, how far they are lines of one hue on paper."""
    shade: Tensor
    """The part of the content's light and shade that `colors` stands in for. This and the rest are `(1, h, w)`."""
    blank: Tensor
    """From 0 to 1, the content's ground where it takes a part of a style that has no marks, such as bare paper."""
    smooth: Tensor
    """From 0 to 1, the smooth parts of its subject, such as skin."""
    focus: Tensor
    """From 0 to 1, what must stay recognisable, such as a face."""
    ground: Tensor
    """From 0 to 1, its plain or blurred background."""

    @property
    def areas(self) -> list[float]:
        return self.regions.mean((1, 2)).tolist()

    @property
    def blankness(self) -> list[float]:
        """How much of each region is blank."""
        return region_means(resize(self.blank, size_of(self.regions), "bilinear"), self.regions).tolist()

    def labels(self, size: Size) -> Tensor:
        """Return each position's region, as `(H, W)` bytes."""
        small = resize(self.regions, at_most(size, 256), "bilinear").max(0).indices
        return F.interpolate(small[None, None].float(), size, mode="nearest-exact")[0, 0].to(torch.uint8)

    def sources(self, style: Picture, count: int) -> list[Tensor]:
        """Return, for each region, `(n, 2)` points where it draws on a style. All styles give about `count`."""
        return [scattered(use, round(count * float(use.sum()))) for use in self.offers[style].uses]

    def importance(self, size: Size, focus: float, ground: float = 1.0) -> Tensor:
        """Return `(1, H, W)` weights for keeping the content: 1 on the subject, and more on its focus's features."""
        weights = (1 - (1 - ground) * self.ground + focus * self.focus * (1 - self.smooth)) * (1 - self.blank)
        return resize(weights * (1 + SCENERY_HOLD * self.scenery * (1 - self.ground)), size, "bilinear").clamp(min=0)

    def underpainting(self, content: Tensor) -> Tensor:
        """Return the content's fine light and shade on the styles' colours."""
        grey, size = luma(content), size_of(content)
        detail = grey - resize(self.shade, size)
        detail += 1.5 * self.drawing * (grey - blur(grey, 2)).clamp(max=0)  # A drawing traces the dark side of an edge.
        detail *= resize(self.gain * (1 - self.blank) * (1 - self.smooth / 2), size, "bilinear")
        return (resize(self.colors, size) + detail).clamp_(0, 1)

    @cached_property
    def digest(self) -> str:
        numbers = torch.cat([x.flatten() for x in (self.queries, self.colors, self.regions)])
        return digest("", numbers.cpu().numpy().data)
