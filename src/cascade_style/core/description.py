"""What each place in a picture is, and how it looks, in terms that a photograph and a painting can share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..nn.dino import Dino
from ..ops import salience
from ..ops.resample import at_most, blur, blur_within, ramp, resize, size_of, spread_by_color, workable
from .looks import FAINT, Looks, detail_of
from .picture import Picture
from .sight import head_likeness

SEEN_SIDE, _GRID_SIDE = 448, 64
"""The long sides at which DINOv2 sees a picture, and places are told apart."""
_FLAT, _SHADED = 0.5, 0.7
"""The median step of colour over the mean, in the busy parts of cut paper, and of the flattest brushwork."""
_CREATURE = 0.24, 0.38
"""The best cosine with known heads, in a picture of a place and in one of a creature's face."""
_BUSY = 0.035
"""Texture beyond this is no plain ground, however much busier the subject is."""


@dataclass(frozen=True)
class Description(Looks):
    """`(C, h, w)` maps on a small grid, but for `meaning`, which is on DINOv2's."""

    meaning: Tensor
    """Unit features less the picture's own mean, which removes much of the gap between photograph and painting."""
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
        return self.texture / (usual.clamp(max=_BUSY) + FAINT)


def _flatness(pixels: Tensor) -> Tensor:
    """Among flat areas, a few steps of colour are large and most are nil: their median is far below their mean."""
    across, down = pixels.diff(dim=2)[:, 1:], pixels.diff(dim=1)[:, :, 1:]
    steps = (across.square() + down.square()).mean(0, keepdim=True).sqrt()
    usual = blur(steps, 6)
    relative = ((steps + FAINT / 10) / (usual + FAINT))[usual >= usual.quantile(0.9) / 3]
    return ramp(relative.median() / relative.mean(), _SHADED, _FLAT)


def describe(picture: Picture, dino: Callable[[], Dino]) -> Description:
    def measure() -> Description:
        pixels = picture.resized(workable(at_most(picture.size, SEEN_SIDE))).pixels
        features, attention = dino()(pixels)
        cells, subject = size_of(features), salience.subject(features)
        colors = resize(pixels, at_most(workable(size_of(pixels), 0.5), _GRID_SIDE)).clamp(0, 1)
        creature = ramp(head_likeness(features).max(), *_CREATURE)
        detail = detail_of(pixels)
        # Taken over like colours nearby, neither the subject nor the contrast of its outline leaks into the ground.
        near = (blur(resize(detail, size_of(colors), "bilinear"), 0.7) + FAINT).log()
        far = spread_by_color((resize(detail, cells, "bilinear") + FAINT).log(), colors, 3.5)
        return Description(
            colors,
            (((near + far) / 2).exp() - FAINT).clamp(min=0),
            F.normalize(features - features.mean((1, 2), keepdim=True), dim=0),
            (far.exp() - FAINT).clamp(min=0),
            salience.outlined(subject, colors),
            spread_by_color(salience.focus(features, attention, subject), colors, 1.2) * (1 + creature) / 2,
            creature,
            _flatness(pixels),
        )

    return picture.remember("description", measure)
