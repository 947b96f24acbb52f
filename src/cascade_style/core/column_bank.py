"""The styles' hypercolumns, ready to be matched."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ..nets.vgg import Features
from ..ops.columns import on_grid, turned
from ..ops.patches import leading_axes, nearest, patch_positions, project
from ..ops.resample import Size, resize
from ..ops.rows import as_rows
from ..ops.sampling import thinned
from .context import Context
from .correspondence import Correspondence
from .features import whole
from .job import Donor, select

Turns = Literal["upright", "mirrored", "rotated", "all"]
TURNS = {"upright": (0,), "mirrored": (0, 1), "rotated": (0, 5, 3, 6), "all": tuple(range(8))}
"""The positions, as `turned` numbers them."""
_CELL = 4
_MOST_COLUMNS = 28_000
"""Past this the styles' columns are thinned, so matching grows with the pixels and not with their square."""
_BORDER = 32
"""One part in this many is left off each side of a style: a frame or a scan's edge would come out as a band."""


def grid_of(size: Size) -> Size:
    return size[0] // _CELL, size[1] // _CELL


class ColumnBank:
    def __init__(
        self, donors: list[Donor], layers: tuple[str, ...], turns: Turns, found: Correspondence | None, context: Context
    ) -> None:
        parts: dict[str, list[Tensor]] = {layer: [] for layer in layers}
        keys, favour, most = [], [], _MOST_COLUMNS // (len(donors) * len(TURNS[turns]))
        for donor in donors:
            pixels, cover = donor.pixels, donor.style.coverage(None, grid_of(donor.size))
            for turn in TURNS[turns]:
                grid = grid_of(donor.size[::-1] if turn & 4 else donor.size)
                kept = patch_positions(grid, 1, device=context.device, trim=max(1, min(grid) // _BORDER))[:, 0]
                kept = kept[thinned(len(kept), most, context.device)]
                for layer, x in whole(turned(pixels, turn), layers, context).items():
                    parts[layer].append(select(on_grid(x, grid), kept))
                visible = torch.ones_like(kept) if cover is None else turned(cover[None], turn).flatten()[kept]
                favour.append(2.0 * visible + (0 if found else 0.05 * math.log(donor.weight)))
                if found:
                    keys.append(select(resize(turned(found.offers[donor.style].keys, turn), grid, "bilinear"), kept))
        self.rows = {layer: torch.cat(parts.pop(layer)) for layer in layers}
        """`(N, C)` for each layer."""
        self.means = {layer: rows.mean(0) for layer, rows in self.rows.items()}
        self._bias, self._guides = torch.cat(favour), (found.queries, torch.cat(keys)) if found else None

    def match(
        self, features: Features, grid: Size, by_width: bool, dimensions: int, guidance: float, variety: float
    ) -> Tensor:
        """Return the row with the largest centred cosine, for each position of the grid.

        Each layer is first divided by its width, as in the paper, or else by its spread, so that all count alike.
        """
        some = thinned(len(self._bias), 4096, self._bias.device)
        sample = [rows[some] - self.means[layer] for layer, rows in self.rows.items()]
        units = [1 / x.shape[1] if by_width else (x.square().sum(1).mean() + 1e-6).rsqrt() for x in sample]
        joined = torch.cat([x * unit for x, unit in zip(sample, units, strict=True)], 1)
        axes = leading_axes(joined, dimensions) if 0 < dimensions < joined.shape[1] else None
        blocks = [None] * len(sample) if axes is None else axes.split([x.shape[1] for x in sample])

        def described(layers: list[Tensor]) -> Tensor:
            parts = [project(x, block) * unit for x, block, unit in zip(layers, blocks, units, strict=True)]
            columns = torch.cat(parts, 1) if axes is None else torch.stack(parts).sum(0)
            return F.normalize(columns - columns.mean(0), dim=1)

        keys, bias = described(list(self.rows.values())), self._bias
        queries = described([as_rows(on_grid(features[layer], grid)) for layer in self.rows])
        if variety:
            bias = bias - variety * nearest(keys, queries[thinned(len(queries), 2048, queries.device)])[0]
        if self._guides:
            queries = torch.cat([queries, as_rows(resize(self._guides[0], grid, "bilinear"))], 1)
            keys = torch.cat([keys, guidance * self._guides[1]], 1)
        return nearest(queries, keys, bias)[1]
