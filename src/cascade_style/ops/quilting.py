"""Rebuild a picture from patches of others, by texture optimisation (Kwatra et al. 2005). It runs on the CPU."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.quilting import BARRED, CHANNELS, SIDE, Places, sweep, vote
from .columns import turned
from .patches import leading_axes, nearest
from .resample import Size, ramp, resize, size_of, workable
from .rows import as_rows, product
from .sampling import thinned

_STRIDE, _BORDER = 3, 4
_BAND_PIXELS = 1_600_000
_PRINT_PIXELS = 4_000_000
"""Past this the first search takes half as many candidates: it would be half of the work."""
_CANDIDATES, _COMPONENTS = 16384, 16
_SOFTNESS = 1.5
"""Picture and source are compared as if shrunk by this much, so that a soft picture finds sharp patches."""
_CONSISTENCY = 0.7
"""How much agreeing with the patches already pasted counts, against looking like the picture."""
_WEAR, _MOST_WEAR = 0.05, 20
"""The penalty for each time that a patch has been used, and the most times that count."""
_FIRST_GUIDANCE = 0.0016
"""The squared error of colour that a misfit of 1 is worth in the first search."""


class Source(NamedTuple):
    pixels: Tensor
    cells: Tensor
    """`(1, H, W)`: each pixel's row in the table of keys."""
    usable: Tensor
    """`(1, H, W)`: 0 where no patch may have its centre."""


def cell_map(grid: Size, size: Size) -> Tensor:
    """Return `(1, H, W)`: the index of the cell of a small grid in which each pixel lies."""
    return F.interpolate(torch.arange(grid[0] * grid[1]).float().view(1, 1, *grid), size, mode="nearest-exact")[0]


def _local(x: Tensor) -> Tensor:
    """Take out half of the broad tones: the shape of a mark matters more than the shade around it."""
    broad = resize(x, (x.shape[1] // 12, x.shape[2] // 12), "bilinear")
    return x - resize(broad, size_of(x), "bilinear") / 2


def _guide(x: Tensor) -> Tensor:
    return _local(resize(resize(x, workable(size_of(x), 1 / _SOFTNESS)), size_of(x)))


class _Atlas:
    """The sources in each of their positions, one below another, as flat rows."""

    def __init__(self, sources: Sequence[tuple[Source, Sequence[int]]], candidates: int) -> None:
        sizes = [size_of(s.pixels)[::-1] if turn & 4 else size_of(s.pixels) for s, turns in sources for turn in turns]
        height, self.width, top = sum(size[0] for size in sizes), max(size[1] for size in sizes), 0
        looks, colors = torch.zeros(height, self.width, CHANNELS), torch.zeros(height, self.width, 3)
        cells, barred = torch.zeros(height, self.width, dtype=torch.int32), torch.full((height, self.width), BARRED)
        for (pixels, cell, usable), turns in sources:
            planes = torch.cat([_guide(pixels), _CONSISTENCY * _local(pixels), pixels, cell, usable])
            for turn in turns:
                x = turned(planes, turn).permute(1, 2, 0)
                rows, columns = slice(top, top + len(x)), slice(x.shape[1])
                looks[rows, columns, :6], colors[rows, columns] = x[..., :6], x[..., 6:9]
                cells[rows, columns] = x[..., 9]
                inner = (slice(_BORDER, -SIDE - _BORDER),) * 2
                barred[rows, columns][inner] = BARRED * (1 - x[..., 10].roll((-(SIDE // 2),) * 2, (0, 1))[inner])
                top += len(x)
        self.looks, self.colors, self.barred = looks.flatten(0, 1), colors.flatten(0, 1), barred.flatten()
        self.cells, allowed = self.at_corners(cells.flatten()), (self.barred == 0).nonzero()[:, 0]
        self.candidates = allowed[thinned(len(allowed), candidates, allowed.device)]

    def at_corners(self, x: Tensor) -> Tensor:
        """Move the value at each patch's centre to the pixel that names the patch."""
        return x.roll(-(SIDE // 2) * (self.width + 1))


def _first_field(looks: Tensor, atlas: _Atlas, places: Places, guides: tuple[Tensor, Tensor, Tensor, Tensor]) -> Tensor:
    """Search a sample of the atlas exhaustively, for every other place: PatchMatch alone finds rare patches slowly."""

    def sketch(rows: Tensor, corners: Tensor, width: int) -> Tensor:
        steps = torch.arange(0, SIDE, 2)
        return rows[corners.flatten()[:, None] + (steps[:, None] * width + steps).flatten(), :3].flatten(1) / len(steps)

    candidates = atlas.candidates
    theirs = sketch(atlas.looks, candidates, atlas.width)
    ours = sketch(looks.flatten(0, 1), places.rows[::2, None] * places.width + places.columns[::2], places.width)
    axes, (queries, keys, our_cells, their_cells) = leading_axes(theirs, _COMPONENTS), guides
    ours, theirs = product(ours, axes), product(theirs, axes)
    _, chosen = nearest(
        torch.cat([ours, queries[our_cells[::2, ::2].flatten()]], 1),
        torch.cat([theirs, -_FIRST_GUIDANCE * keys[their_cells[candidates]]], 1),
        -theirs.square().sum(1) / 2,
    )
    down, across = (torch.arange(count) // 2 for count in our_cells.shape)
    return candidates[chosen].view(our_cells[::2, ::2].shape)[down[:, None], across].int()


def _band(pixels: Tensor, atlas: _Atlas, cells: Tensor, tables: tuple[Tensor, Tensor], rounds: int) -> Tensor:
    """`cells` gives each pixel's row in the first of the tables."""
    height, width = size_of(pixels)
    rows, columns = (torch.arange(0, n - SIDE + _STRIDE, _STRIDE).clamp(max=n - SIDE).int() for n in (height, width))
    places = Places(rows, columns, width, atlas.width)
    guides = *tables, cells[rows[:, None] + SIDE // 2, columns + SIDE // 2].int(), atlas.cells
    looks = torch.zeros(height, width, CHANNELS)
    looks[..., :3] = _guide(pixels).permute(1, 2, 0)
    field = _first_field(looks, atlas, places, guides)
    pasted, uses = vote(atlas.colors, places, field)
    for turn in range(rounds):
        looks[..., 3:6] = _CONSISTENCY * _local(pasted.permute(2, 0, 1)).permute(1, 2, 0)
        wear = atlas.at_corners(uses).mul_((_STRIDE / SIDE) ** 2).clamp_(max=_MOST_WEAR).mul_(_WEAR)
        sweep(looks, atlas.looks, wear.add_(atlas.barred), places, guides, field, turn)
        pasted, uses = vote(atlas.colors, places, field)
    return pasted.permute(2, 0, 1)


def quilt(
    pixels: Tensor, sources: Sequence[tuple[Source, Sequence[int]]], queries: Tensor, keys: Tensor, rounds: int
) -> Tensor:
    """Return a picture like this one, made of patches of the sources, each in the positions given with it.

    A patch is favoured by the product of its place's query, of `(D, h, w)`, and its own key, of `(N, D)`.
    A large picture is made in bands, to spare memory. They meet over about the overlap of any two patches.
    """
    ours, (height, width) = as_rows(queries), size_of(pixels)
    atlas = _Atlas(sources, _CANDIDATES // 2 if height * width > _PRINT_PIXELS else _CANDIDATES)
    # The product of two rows of these is how far a key falls short of the best for that query.
    tables = torch.cat([-ours, nearest(ours, keys)[0][:, None]], 1), F.pad(keys, (0, 1), value=1)
    cells, out = cell_map(size_of(queries), (height, width))[0], torch.empty(height, width, 3).permute(2, 0, 1)
    count = max(1, min(round(height * width / _BAND_PIXELS), height // (8 * SIDE)))
    for top, bottom in itertools.pairwise(height * i // count for i in range(count + 1)):
        first, last = max(0, top - 2 * SIDE), bottom + 2 * SIDE
        made = _band(pixels[:, first:last], atlas, cells[first:last], tables, rounds)
        if top:
            earlier = ramp(torch.arange(-2 * SIDE, 2 * SIDE), SIDE / 2, -SIDE / 2)[:, None]
            made[:, : 4 * SIDE].lerp_(out[:, first : first + 4 * SIDE], earlier)
        out[:, first:last] = made
    return out
