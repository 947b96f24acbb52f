"""Give pictures their masks."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from ..ops.resample import at_most, resize
from ..ops.segments import corresponding_regions, snap
from .picture import Picture

MASK_SIDE = 384
COLORS = ["#0000ff", "#00ff00", "#ff0000", "#ffff00", "#ffffff", "#000000", "#ff00ff", "#00ffff", "#808080"]
"""The names of the regions that are found, and the studio's brushes."""


def with_masks(picture: Picture, planes: Tensor, labels: list[str], reach: float) -> Picture:
    """Fit `(R, h, w)` masks to the picture, moving their outlines to its edges by up to `reach` of its long side."""
    size = at_most(picture.size, MASK_SIDE)
    planes = resize(planes.to(picture.pixels.device), size, "bilinear")
    if reach:
        planes = snap(planes, picture.resized(size).pixels, reach)
    return replace(picture, masks=dict(zip(labels, planes, strict=True)))


def with_like_regions(
    pictures: Sequence[Picture], features: list[Tensor], small: list[Tensor], most: int, reach: float
) -> list[Picture]:
    """Cut a content and its styles into regions that correspond, given DINOv2's features of their small copies."""
    found = []
    for picture, planes in zip(pictures, corresponding_regions(features, small, most), strict=True):
        present = planes.flatten(1).any(1).nonzero()[:, 0].tolist()
        found.append(with_masks(picture, planes[present], [COLORS[index] for index in present], reach))
    return found
