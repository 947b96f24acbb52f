"""Gaussian maps of features, fitted and applied region by region."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...core.job import Exemplar, Match, region_rows, select
from ...core.picture import Picture
from ...ops.moments import Affine, Moments, moments
from ...ops.resample import resize, size_of
from ...ops.rows import as_map, as_rows

Fit = Callable[[Moments, Moments], Affine]
Goal = Callable[[Exemplar], Moments]


def shrunk(rows: Tensor, whole: Moments) -> Moments:
    """Return a region's moments, drawn towards the whole picture's where it has few positions for its channels."""
    return whole.towards(moments(rows), len(rows) / (len(rows) + len(whole.mean) / 8)) if len(rows) else whole


def moments_by_region(picture: Picture, x: Tensor) -> dict[str | None, Moments]:
    """Return the moments of a picture's `(C, H, W)` features: of all that is visible (None), and in each region."""
    whole = moments(region_rows(x, picture, None))
    return {None: whole} | {label: shrunk(region_rows(x, picture, label), whole) for label in picture.masks}


def fit_regions(x: Tensor, shares: Tensor | None, matches: list[Match], goal: Goal, fit: Fit) -> list[Affine]:
    """Fit a map for each region of `(C, H, W)` features. With several styles it is the weighted sum of theirs."""
    x = x.detach()
    whole, maps = moments(as_rows(x)), []
    inside = None if shares is None else resize(shares, size_of(x), "bilinear").flatten(1) > 0.5
    for index, match in enumerate(matches):
        own = whole if inside is None else shrunk(select(x, inside[index].nonzero()[:, 0]), whole)
        parts = [(exemplar.weight, fit(own, goal(exemplar))) for exemplar in match.exemplars]
        maps.append(Affine(*(torch.stack([weight * part[i] for weight, part in parts]).sum(0) for i in (0, 1))))
    return maps


def apply_regions(x: Tensor, shares: Tensor | None, maps: list[Affine], alpha: float = 1.0) -> Tensor:
    """Go `alpha` of the way to each region's map of the features, and blend them by the soft masks."""
    rows, maps = as_rows(x), [whole_way.partly(alpha) for whole_way in maps]
    if shares is None:
        return as_map(maps[0](rows), x)
    out = torch.zeros_like(rows)
    for share, transform in zip(resize(shares, size_of(x), "bilinear").flatten(1), maps, strict=True):
        where = (share > 1e-3).nonzero()[:, 0]
        out[where] += share[where, None] * transform(rows[where])
    return as_map(out, x)
