"""The styles' hypercolumns, ready to be matched."""

from typing import Literal

import torch
from torch import Tensor

from ..nn.losses.neighbors import MOST_COLUMNS, NeighborForm, grid_of, match_columns
from ..nn.patch_bank import VISIBLE, share_bias
from ..nn.vgg import Features
from ..ops.columns import on_grid, turned
from ..ops.patches import patch_positions
from ..ops.resample import Size, resize
from ..ops.rows import as_rows
from ..ops.sampling import thinned
from .context import Context
from .correspondence import Correspondence
from .features import whole
from .job import Exemplar, select

Turns = Literal["upright", "mirrored", "rotated", "all"]
TURNS = {"upright": (0,), "mirrored": (0, 1), "rotated": (0, 5, 3, 6), "all": tuple(range(8))}
"""The positions, as `turned` numbers them."""
_BORDER = 32
"""One part in this many is left off each side of a style: a frame or a scan's edge would come out as a band."""


class ColumnBank:
    def __init__(
        self,
        exemplars: list[Exemplar],
        layers: tuple[str, ...],
        turns: Turns,
        found: Correspondence | None,
        context: Context,
    ) -> None:
        parts: dict[str, list[Tensor]] = {layer: [] for layer in layers}
        keys, preference, most = [], [], MOST_COLUMNS // (len(exemplars) * len(TURNS[turns]))
        for exemplar in exemplars:
            pixels, cover = exemplar.pixels, exemplar.style.coverage(None, grid_of(exemplar.size))
            for turn in TURNS[turns]:
                grid = grid_of(exemplar.size[::-1] if turn & 4 else exemplar.size)
                kept = patch_positions(grid, 1, device=context.device, trim=max(1, min(grid) // _BORDER))[:, 0]
                kept = kept[thinned(len(kept), most, context.device)]
                for layer, x in whole(turned(pixels, turn), layers, context).items():
                    parts[layer].append(select(on_grid(x, grid), kept))
                visible = torch.ones_like(kept) if cover is None else turned(cover[None], turn).flatten()[kept]
                preference.append(VISIBLE * visible + (0 if found else share_bias(exemplar.weight)))
                if found:
                    keys.append(select(resize(turned(found.offers[exemplar.style].keys, turn), grid, "bilinear"), kept))
        self.rows = {layer: torch.cat(parts.pop(layer)) for layer in layers}
        """`(N, C)` for each layer."""
        self._bias, self._guides = torch.cat(preference), (found.queries, torch.cat(keys)) if found else None

    def match(
        self, features: Features, grid: Size, form: NeighborForm, dimensions: int, guidance: float, variety: float
    ) -> Tensor:
        """Return the row for each position of the grid. The correspondence counts `guidance` against the cosine."""
        guides = self._guides and (as_rows(resize(self._guides[0], grid, "bilinear")), guidance * self._guides[1])
        return match_columns(features, grid, self.rows, form, dimensions, variety, self._bias, guides)
