"""The patch bank of a job's styles, in which each region of the content finds its own."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..nn.patch_bank import PatchBank, Search
from ..ops.resample import Size
from ..ops.rows import as_rows
from .job import Exemplar, Job, Match, serves, whole_exemplars

Reader = Callable[[Exemplar], Tensor]


def patch_bank(matches: list[Match], features: Reader, search: Search, values: Reader | None = None) -> PatchBank:
    exemplars = whole_exemplars(matches)
    maps = [features(exemplar) for exemplar in exemplars]
    serving = [
        torch.stack([serves(m, each.style, x) for m in matches]) for each, x in zip(exemplars, maps, strict=True)
    ]
    weights, by_region = [each.weight for each in exemplars], any(match.label for match in matches)
    pasted = list(map(values, exemplars)) if values else []
    return PatchBank(maps, search, weights, torch.cat(list(map(as_rows, serving))), by_region, pasted)


def region_shares(job: Job, matches: list[Match], size: Size) -> Tensor | None:
    """Return the content's masks for these matches, as `(R, h, w)`, or None if it is taken as a whole."""
    labels = [match.label for match in matches if match.label]
    return job.shares(labels, size) if labels else None
