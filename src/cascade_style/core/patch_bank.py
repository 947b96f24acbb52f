"""A style's patches, ready to be matched and pasted. The patch loss and the patch-swapping methods share it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops.moments import moments
from ..ops.patches import describe, nearest, paste, patch_positions, principal_axes, project
from ..ops.resample import Size, size_of
from ..ops.rows import as_map, as_rows
from ..ops.sampling import thinned
from .job import Donor, Job, Match, serves, whole_donors

_SAMPLED = 2048
MOST_PATCHES = 16384
"""Past this a style's patches are thinned, so matching grows with the pixels and not with their square."""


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


class PatchBank:
    def __init__(self, matches: list[Match], features: Callable[[Donor], Tensor], search: Search) -> None:
        self.search, self.labels = search, [match.label for match in matches if match.label]
        donors = whole_donors(matches)
        maps = [features(donor) for donor in donors]
        self.rows = torch.cat([as_rows(x) for x in maps])
        self.axes = (
            principal_axes(moments(self.rows).gram, search.dimensions) if 0 < search.dimensions < len(maps[0]) else None
        )
        patches, start = [], 0
        for x in maps:
            trim = 0 if search.borders else min(size_of(x)) // 16
            every = patch_positions(size_of(x), search.side, search.style_stride, x.device, trim)
            patches.append(start + every[thinned(len(every), search.most // len(maps), x.device)])
            start += x[0].numel()
        self.patches = torch.cat(patches)
        # For each region of the content, how far each position of the styles may serve it.
        serving = torch.cat(
            [as_rows(torch.stack([serves(m, d.style, x) for m in matches])) for d, x in zip(donors, maps, strict=True)]
        )
        self.keys = self._describe(self.rows, self.patches, serving)
        favour = [
            x.new_full((x[0].numel(),), 0.05 * math.log(donor.weight)) for donor, x in zip(donors, maps, strict=True)
        ]
        self.bias = (torch.cat(favour) + 2 * serving.amax(1))[self.patches].mean(1)

    def _describe(self, rows: Tensor, patches: Tensor, regions: Tensor | None) -> Tensor:
        rows = project(rows, self.axes)
        described = describe(F.normalize(rows, dim=1, eps=1e-8) if self.search.by_position else rows, patches)
        if not self.labels or regions is None:
            return described
        return torch.cat(
            [described, regions[patches].flatten(1) * (self.search.mask_weight / patches.shape[1]) ** 0.5], 1
        )

    def regions(self, job: Job, size: Size) -> Tensor | None:
        """Return the content's masks as `queries` and `swap` take them."""
        return job.shares(self.labels, size) if self.labels else None

    def queries(self, features: Tensor, regions: Tensor | None, origin: Size = (0, 0)) -> tuple[Tensor, Tensor]:
        """Return the positions of a map's patches, and their descriptions."""
        placed = patch_positions(size_of(features), self.search.side, self.search.stride, features.device, 0, origin)
        return placed, self._describe(as_rows(features), placed, None if regions is None else as_rows(regions))

    def pasted(self, chosen: Tensor, placed: Tensor, like: Tensor) -> Tensor:
        return as_map(paste(self.rows, self.patches[chosen], placed, like[0].numel()), like)

    def handicap(self, queries: Tensor) -> Tensor:
        """Return each style patch's bias, less `variety` times its own best score, so that neglected ones get used."""
        if not self.search.variety:
            return self.bias
        best, _ = nearest(self.keys, queries[thinned(len(queries), _SAMPLED, queries.device)])
        return self.bias - self.search.variety * best

    def sample(self, size: Size) -> Tensor:
        """Return the positions of those patches of a whole map that decide `handicap`."""
        placed = patch_positions(size, self.search.side, self.search.stride, self.rows.device)
        return placed[thinned(len(placed), _SAMPLED, placed.device)]

    def handicap_from(self, vectors: Tensor, placed: Tensor, regions: Tensor | None) -> Tensor:
        """Return the whole map's `handicap`, given only its vectors at each position of its `sample`."""
        order = torch.arange(placed.numel(), device=placed.device).view_as(placed)
        return self.handicap(
            self._describe(vectors, order, None if regions is None else as_rows(regions)[placed.flatten()])
        )

    def swap(
        self, features: Tensor, regions: Tensor | None = None, handicap: Tensor | None = None, origin: Size = (0, 0)
    ) -> Tensor:
        """Return the overlap average of the style patches most like each patch of `(C, H, W)` features."""
        placed, queries = self.queries(features, regions, origin)
        handicap = self.handicap(queries) if handicap is None else handicap
        return self.pasted(nearest(queries, self.keys, handicap)[1], placed, features)
