"""Cut a picture into tiles with margins, aligned so that each layer of the backbone is cut at whole positions."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .resample import Size

ALIGNMENT = 16
_ACROSS, _NEAR = 6, 8


class Tile(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int
    margin: int

    @property
    def origin(self) -> tuple[int, int]:
        """The top left corner of its margins."""
        return max(0, self.top - self.margin), max(0, self.left - self.margin)

    def with_margins(self, whole: Tensor, stride: int = 1) -> Tensor:
        """Cut the tile and its margins from a map of the whole picture."""
        top, left = self.origin
        bottom, right = self.bottom + self.margin, self.right + self.margin
        return whole[..., top // stride : bottom // stride, left // stride : right // stride]

    def without_margins(self, cut: Tensor, stride: int = 1) -> Tensor:
        """Keep, of what `with_margins` cut, the part that no other tile has."""
        top, left = min(self.top, self.margin), min(self.left, self.margin)
        bottom, right = top + self.bottom - self.top, left + self.right - self.left
        return cut[..., top // stride : bottom // stride, left // stride : right // stride]

    def place(self, whole: Tensor, stride: int = 1) -> Tensor:
        """Return the part of a whole map where the result of `without_margins` belongs."""
        return self._replace(margin=0).with_margins(whole, stride)


def _cuts(length: int, longest: int) -> Iterator[tuple[int, int]]:
    count = math.ceil(length / longest)
    edges = [round(length * i / count / ALIGNMENT) * ALIGNMENT for i in range(count)] + [length]
    return itertools.pairwise(edges)


def tiles(size: Size, pixels: int, margin: int) -> list[Tile]:
    """Return about equal tiles of at most about this many pixels, before their margins."""
    margin = math.ceil(margin / ALIGNMENT) * ALIGNMENT
    if size[0] * size[1] <= pixels:
        return [Tile(0, size[0], 0, size[1], margin)]
    side = math.isqrt(pixels)
    height, width = (max(side, pixels // other) for other in reversed(size))
    return [Tile(*rows, *columns, margin) for rows in _cuts(size[0], height) for columns in _cuts(size[1], width)]


def _corners(length: int, side: int, across: int) -> list[int]:
    """Return where the samples along one side begin, or none if it is short enough to be kept whole."""
    spare = length - side
    return [round(spare * (i + 0.5) / across) for i in range(across)] if spare > side * (across - 1) else []


def sampler(x: Tensor, side: int = 96, across: int = _ACROSS) -> Tensor:
    """Return a small picture made of squares from all over a large one, for statistics at its own scale."""
    for dim in (1, 2):
        if corners := _corners(x.shape[dim], side, across):
            x = torch.cat([x.narrow(dim, corner, side) for corner in corners], dim)
    return x


def off_the_joins(size: Size, side: int) -> Tensor:
    """Return 1 where the `sampler` of a picture of this size has no join near. A patch there brings no false line."""

    def along(length: int) -> Tensor:
        count = len(_corners(length, side, _ACROSS))
        return (torch.arange(count * side) + _NEAR) % side >= 2 * _NEAR if count else torch.ones(length)

    return along(size[0]).float().outer(along(size[1]).float())
