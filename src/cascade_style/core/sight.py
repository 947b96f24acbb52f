"""What a photograph shows, whatever its grade, and how much two photographs have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ..nn.dino import Dino, load_dino
from ..nn.trained import load_trained
from ..ops.grade import to_opponent, toning
from ..ops.resample import Size, at_most, luma, ramp, size_of, workable
from ..ops.rows import as_rows
from ..ops.salience import walk
from ..ops.sampling import scattered
from .context import Context
from .picture import Picture

SIDE, _SAMPLES = 308, 4096
_TONED, _COLORED = 0.012, 0.024
"""The chroma that luma leaves unexplained: at most this in a toned print, and at least that in a colour photograph."""
_HEAD, _SURE_HEAD = (0.35, 0.5), 0.55
"""Cosines with known heads. A picture has none unless one cell passes the last, which the faces of cats do not."""


def head_likeness(features: Tensor) -> Tensor:
    """Return each cell's best cosine with the features of known heads."""
    return (F.normalize(as_rows(features), dim=1) @ load_trained(features.device).heads.T).amax(1)


def heads(features: Tensor) -> Tensor:
    """Return, from 0 to 1, how surely each cell lies in a person's head."""
    likeness = head_likeness(features)
    return ramp(likeness, *_HEAD) * (likeness.max() > _SURE_HEAD)


@dataclass(frozen=True)
class Sight:
    """It is small, and on the CPU."""

    pixels: Tensor
    features: Tensor
    """`(384, h, w)` unit vectors, from DINOv2 on a grey copy at full contrast. Those of hidden cells are 0."""
    colors: Tensor
    """`(N, 3)` samples of what is visible."""

    @property
    def grid(self) -> Size:
        return size_of(self.features)

    @cached_property
    def people(self) -> Tensor:
        """`(1, h, w)` from 0 to 1: heads, and what else in the picture is like them, such as hair and hands."""
        found, steps = heads(self.features), walk(as_rows(self.features), 0.1)
        return found.maximum(ramp(steps @ (steps @ found), 0.1, 0.3)).view(1, *self.grid)

    @cached_property
    def toning(self) -> tuple[Tensor, Tensor]:
        """Its tints by luma, and from 0 to 1, how far they are all its colour: 1 for black and white, or sepia."""
        tints, left = toning(self.colors)
        return tints, ramp(left, _COLORED, _TONED)

    @property
    def grey(self) -> bool:
        return bool(to_opponent(self.colors)[:, 1:].norm(dim=1).quantile(0.98) < _COLORED)

    def without_people(self) -> "Sight":
        return replace(self, features=self.features * (self.people < 0.5))

    def cosines(self, other: "Sight") -> Tensor:
        return as_rows(self.features) @ as_rows(other.features).T


def kinship(cosines: Tensor) -> Tensor:
    """Return the mean cosine of each cell with its likest, for the picture of the two that has less in the other.

    It is about 0.2 for unrelated scenes, 0.6 for two houses or two kitchens, and 0.85 for two frames of one scene.
    """
    return torch.minimum(*(best.sum() / best.count_nonzero().clamp(min=1) for best in map(cosines.amax, (0, 1))))


def _see(picture: Picture, dino: Callable[[], Dino]) -> Sight:
    pixels = picture.resized(workable(at_most(picture.size, SIDE))).pixels
    grey = luma(pixels)
    low, high = grey.quantile(0.01), grey.quantile(0.99)
    features = F.normalize(dino()(((grey - low) / (high - low + 0.02)).clamp(0, 1).expand(3, -1, -1)).features, dim=0)
    pixels, cover = pixels.cpu(), picture.coverage(None, size_of(pixels))
    if (cells := picture.coverage(None, size_of(features))) is not None:
        features = features * (cells >= cells.max() / 2)
    points = scattered(torch.ones(size_of(pixels)) if cover is None else cover.cpu(), _SAMPLES)
    rows, columns = (points * torch.tensor(size_of(pixels))).long().T
    return Sight(pixels, features.cpu(), pixels[:, rows, columns].T)


def sights(pictures: Sequence[Picture], context: Context) -> list[Sight]:
    dino = cache(lambda: load_dino(context.device))
    return [picture.remember("sight", partial(_see, picture, dino)) for picture in pictures]
