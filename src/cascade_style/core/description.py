"""What each place in a picture is, and how it looks, in terms that a photograph and a painting can share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..nn.dino import Dino
from ..ops import salience
from ..ops.moments import moments, spectrum
from ..ops.resample import Size, at_most, blur, blur_within, luma, ramp, resize, size_of, spread_by_color, workable
from ..ops.rows import as_rows
from .picture import Picture
from .sight import head_likeness

SEEN_SIDE, _GRID_SIDE, _TEXTURE_SIDE = 448, 64, 288
"""The long sides at which DINOv2 sees a picture, places are told apart, and local contrast is measured."""
_FLAT, _SHADED = 0.5, 0.7
"""The median step of colour over the mean, in the busy parts of cut paper, and of the flattest brushwork."""
_CREATURE = 0.24, 0.38
"""The best cosine with known heads, in a picture of a place and in one of a creature's face."""
_BUSY = 0.035
"""Texture beyond this is no plain ground, however much busier the subject is."""
_FAINT = 0.003
"""Local contrast below this is noise."""


@dataclass(frozen=True)
class Description:
    """`(C, h, w)` maps on a small grid, but for `meaning`, which is on DINOv2's."""

    meaning: Tensor
    """Unit features less the picture's own mean, which removes much of the gap between photograph and painting."""
    colors: Tensor
    contrast: Tensor
    texture: Tensor
    """Contrast again, but taken over like colours nearby, so that an outline does not count."""
    subject: Tensor
    focus: Tensor
    """What must be spared. A building or a hill can take more paint than a face."""
    creature: Tensor
    """From 0 to 1, how far anything in the picture is like a face, be it a person's or an animal's."""
    flatness: Tensor
    """From 0 to 1, how far the picture is flat areas with sharp outlines, and not shading or brushwork."""

    @property
    def size(self) -> Size:
        return size_of(self.colors)

    @property
    def clarity(self) -> Tensor:
        """From 0 to 1, how plainly the picture divides into a subject and a ground. An even split has a spread of ½."""
        return ((self.subject.std() - 0.22) / 0.15).clamp(0, 1)

    @cached_property
    def ground(self) -> Tensor:
        """From 0 to 1, what is mere background: outside a clear subject, and plainer or more blurred than it."""
        outside = 1 - self.subject
        rough, weight = spread_by_color(torch.cat([self._roughness * outside, outside]), self.colors, 2.5).split(1)
        # Over like colours, a sky beside trees is plain; over all colours, so is a blemish on a lawn.
        rough = blur_within(self._roughness, outside, 2.5).minimum(rough / (weight + 1e-6))
        return self.clarity * outside * (2 - 1.5 * rough).clamp(0, 1)

    @property
    def smooth(self) -> Tensor:
        """From 0 to 1, the parts of a clear subject that are smoother than most of it, if they may be skin."""
        return self.creature * self.clarity * self.subject * self.focus * (3 - 2.5 * self._roughness).clamp(0, 1)

    @property
    def _roughness(self) -> Tensor:
        """Texture, over the subject's mean."""
        usual = (self.texture * self.subject).sum() / (self.subject.sum() + 1e-6)
        return self.texture / (usual.clamp(max=_BUSY) + _FAINT)

    @property
    def tone(self) -> Tensor:
        """Brightness within the picture's own range, drawn part of the way to its rank."""
        grey = luma(self.colors)
        low, high = grey.quantile(0.01), grey.quantile(0.99)
        return _standing(grey).lerp(((grey - low) / (high - low + 0.02)).clamp(0, 1), 0.6)

    @property
    def busyness(self) -> Tensor:
        return _standing((self.contrast + _FAINT).log())

    @property
    def marks(self) -> Tensor:
        """Local contrast, where 1 is a quarter of that of the picture's busy parts. Well below 1, a place is bare."""
        return 4 * (self.contrast + _FAINT / 2) / (self.contrast.quantile(0.8) + _FAINT)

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


def _standing(x: Tensor) -> Tensor:
    """Return where each value stands among the rest, from 0 to 1: the mean of its rank and its standard score."""
    ordered, spread = x.flatten().sort().values, x.std() + 1e-3
    below, above = (torch.searchsorted(ordered, x + tie * spread) for tie in (-0.01, 0.01))
    return ((below + above) / (2 * len(ordered)) + (0.5 + (x - x.mean()) / (4 * spread)).clamp(0, 1)) / 2


def _flatness(pixels: Tensor) -> Tensor:
    """Among flat areas, a few steps of colour are large and most are nil: their median is far below their mean."""
    across, down = pixels.diff(dim=2)[:, 1:], pixels.diff(dim=1)[:, :, 1:]
    steps = (across.square() + down.square()).mean(0, keepdim=True).sqrt()
    usual = blur(steps, 6)
    relative = ((steps + _FAINT / 10) / (usual + _FAINT))[usual >= usual.quantile(0.9) / 3]
    return ramp(relative.median() / relative.mean(), _SHADED, _FLAT)


def describe(picture: Picture, dino: Callable[[], Dino]) -> Description:
    def measure() -> Description:
        pixels = picture.resized(workable(at_most(picture.size, SEEN_SIDE))).pixels
        features, attention = dino()(pixels)
        cells, subject = size_of(features), salience.subject(features)
        colors = resize(pixels, at_most(workable(size_of(pixels), 0.5), _GRID_SIDE)).clamp(0, 1)
        grey = luma(resize(pixels, at_most(size_of(pixels), _TEXTURE_SIDE)))
        creature = ramp(head_likeness(features).max(), *_CREATURE)
        detail = (grey - blur(grey, 2)).abs()
        # Taken over like colours nearby, neither the subject nor the contrast of its outline leaks into the ground.
        near = (blur(resize(detail, size_of(colors), "bilinear"), 0.7) + _FAINT).log()
        far = spread_by_color((resize(detail, cells, "bilinear") + _FAINT).log(), colors, 3.5)
        return Description(
            F.normalize(features - features.mean((1, 2), keepdim=True), dim=0),
            colors,
            (((near + far) / 2).exp() - _FAINT).clamp(min=0),
            (far.exp() - _FAINT).clamp(min=0),
            salience.outlined(subject, colors),
            spread_by_color(salience.focus(features, attention, subject), colors, 1.2) * (1 + creature) / 2,
            creature,
            _flatness(pixels),
        )

    return picture.remember("description", measure)
