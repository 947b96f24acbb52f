"""A style's patches, ready to be matched and pasted. The patch loss and the patch-swapping methods share it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.moments import moments
from ..ops.patches import (
    VARIETY_SAMPLES,
    describe,
    nearest,
    paste,
    patch_positions,
    principal_axes,
    project,
    unused_bonus,
)
from ..ops.resample import Size, size_of
from ..ops.rows import as_map, as_rows
from ..ops.sampling import few_of

MOST_PATCHES = 16384
"""Past this a style's patches are thinned, so matching grows with the pixels and not with their square."""
VISIBLE = 2.0
"""Added to the cosine of a position that may be used. It is more than any difference in likeness can be."""
_BORDER = 16
"""Without its borders, a style loses one part in this many on each side."""


def share_bias(share: float) -> float:
    """Return what a style's share adds to its cosines. A twentieth is about the gap between good matches."""
    return math.log(share) / 20


@dataclass(frozen=True)
class Search:
    side: int = 3
    stride: int = 1
    style_stride: int = 1
    dimensions: int = 0
    """If not 0, compare only this many principal components of each position."""
    by_position: bool = False
    """Normalise each position (Champandard 2016), not only each whole patch."""
    variety: float = 0.0
    mask_weight: float = 10.0
    most: int = MOST_PATCHES
    borders: bool = True


class PatchBank(nn.Module):
    """The patches of some styles' `(C, H, W)` features, which have these shares.

    `serving` is `(positions, R)`: how far each position of them may serve each region of the content. Unless the bank
    goes `by_region`, it only keeps hidden positions from being chosen. `values` are maps of the same sizes, to be
    pasted in place of those that are compared.
    """

    rows: Tensor
    axes: Tensor | None
    patches: Tensor
    keys: Tensor
    bias: Tensor

    def __init__(
        self,
        maps: Sequence[Tensor],
        search: Search,
        shares: Sequence[float] = (1.0,),
        serving: Tensor | None = None,
        by_region: bool = False,
        values: Sequence[Tensor] = (),
    ) -> None:
        super().__init__()
        self.search, self.by_region = search, by_region
        keep = partial(self.register_buffer, persistent=False)
        keep("rows", torch.cat([as_rows(x) for x in maps]))
        reduced = 0 < search.dimensions < len(maps[0])
        keep("axes", principal_axes(moments(self.rows).gram, search.dimensions) if reduced else None)
        patches, start = [], 0
        for x in maps:
            trim = 0 if search.borders else min(size_of(x)) // _BORDER
            every = patch_positions(size_of(x), search.side, search.style_stride, x.device, trim)
            patches.append(start + few_of(every, search.most // len(maps)))
            start += x[0].numel()
        keep("patches", torch.cat(patches))
        keep("keys", self._describe(self.rows, self.patches, serving))
        bias = torch.cat([x.new_full((x[0].numel(),), share_bias(w)) for w, x in zip(shares, maps, strict=True)])
        keep("bias", (bias if serving is None else bias + VISIBLE * serving.amax(1))[self.patches].mean(1))
        if values:
            keep("rows", torch.cat([as_rows(x) for x in values]))

    def _describe(self, rows: Tensor, patches: Tensor, regions: Tensor | None) -> Tensor:
        rows = project(rows, self.axes)
        described = describe(F.normalize(rows, dim=1, eps=1e-8) if self.search.by_position else rows, patches)
        if not self.by_region or regions is None:
            return described
        return torch.cat(
            [described, regions[patches].flatten(1) * (self.search.mask_weight / patches.shape[1]) ** 0.5], 1
        )

    def queries(self, features: Tensor, regions: Tensor | None, origin: Size = (0, 0)) -> tuple[Tensor, Tensor]:
        """Return the positions of a map's patches, and their descriptions."""
        placed = patch_positions(size_of(features), self.search.side, self.search.stride, features.device, 0, origin)
        return placed, self._describe(as_rows(features), placed, None if regions is None else as_rows(regions))

    def pasted(self, chosen: Tensor, placed: Tensor, like: Tensor) -> Tensor:
        return as_map(paste(self.rows, self.patches[chosen], placed, like[0].numel()), like)

    def variety_bias(self, queries: Tensor) -> Tensor:
        """Return each style patch's bias, less `variety` times its own best score, so that neglected ones get used."""
        return self.bias + unused_bonus(self.keys, queries, self.search.variety)

    def sample(self, size: Size) -> Tensor:
        """Return the positions of those patches of a whole map that decide `variety_bias`."""
        placed = patch_positions(size, self.search.side, self.search.stride, self.rows.device)
        return few_of(placed, VARIETY_SAMPLES)

    def variety_bias_from(self, vectors: Tensor, placed: Tensor, regions: Tensor | None) -> Tensor:
        """Return the whole map's `variety_bias`, given only its vectors at each position of its `sample`."""
        order = torch.arange(placed.numel(), device=placed.device).view_as(placed)
        return self.variety_bias(
            self._describe(vectors, order, None if regions is None else as_rows(regions)[placed.flatten()])
        )

    def swap(
        self, features: Tensor, regions: Tensor | None = None, variety_bias: Tensor | None = None, origin: Size = (0, 0)
    ) -> Tensor:
        """Return the overlap average of the style patches most like each patch of `(C, H, W)` features."""
        placed, queries = self.queries(features, regions, origin)
        variety_bias = self.variety_bias(queries) if variety_bias is None else variety_bias
        return self.pasted(nearest(queries, self.keys, variety_bias)[1], placed, features)
