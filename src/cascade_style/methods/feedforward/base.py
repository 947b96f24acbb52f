"""What the feed-forward methods share: padding, the style's statistics, and transforms region by region."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ...core.context import Context
from ...core.job import Donor, Job, Match, Regions, select
from ...core.method import Method, area
from ...kernels.buffers import recycling
from ...nets.encoder import tap
from ...nets.vgg import PoolingKind
from ...ops.moments import Affine, Moments, as_map, as_rows, moments
from ...ops.resample import SMALLEST_SIDE, Size, resize, size_of
from ..color import Color

Fit = Callable[[Moments, Moments], Affine]


class FeedForward(Method):
    """A subclass's `stylize` gets a job whose sides are multiples of 16."""

    regions_used: ClassVar[Literal["ignore", "all"]] = "all"
    passes: ClassVar[float] = 1.0
    """Its time, in steps at the same size."""

    recolor: bool = True
    """Finish by matching the style's colours, which our small decoders mute."""

    def stylize(self, job: Job, context: Context) -> Tensor:
        raise NotImplementedError

    @property
    def uses_masks(self) -> bool:
        return self.regions_used != "ignore"

    @property
    def needs(self) -> set[str]:
        return {"trained"}

    def work(self, size: Size, context: Context) -> float:
        return self.passes * area(size)

    def footprint(self, size: Size) -> float:
        return 1800 * size[0] * size[1]

    def apply(self, job: Job, context: Context) -> Tensor:
        height, width = (max(SMALLEST_SIDE, math.ceil(side / 16) * 16) for side in job.size)
        padded = replace(job, content=job.content.padded((height, width)))
        with recycling():
            pixels = self.stylize(padded, context)[:, : job.size[0], : job.size[1]]
        if not self.recolor:
            return pixels
        job = replace(job.after(pixels.clamp(0, 1)), strength=job.blend)
        return Color(regions=self.regions_used, curves=0.4).run(job, context)


def amount(alpha: float, job: Job) -> float:
    """Scale a method's α by the strength: down to 0, or up to half as far again."""
    return alpha * (job.blend if job.strength <= 1 else (1 + job.strength) / 2)


def shrunk(rows: Tensor, whole: Moments) -> Moments:
    """Return a region's moments, drawn towards the whole picture's where it has few positions for its channels."""
    return whole.towards(moments(rows), len(rows) / (len(rows) + len(whole.mean) / 8)) if len(rows) else whole


def style_moments(donor: Donor, level: int, top: int, context: Context, pooling: PoolingKind = "max") -> Moments:
    """Return a style's moments at one level. All those up to `top` are measured on one pass and remembered."""

    def measure() -> dict[tuple[str, str | None], Moments]:
        found: dict[tuple[str, str | None], Moments] = {}
        for layer, x in context.trained.encoder(donor.pixels, [tap(k) for k in range(1, top + 1)], pooling).items():
            found[layer, None] = whole = moments(donor._replace(label=None).rows(x))
            found |= {(layer, label): shrunk(donor._replace(label=label).rows(x), whole) for label in donor.style.masks}
        return found

    return donor._replace(label=None).remember(("encoded", top, pooling), measure)[tap(level), donor.label]


def shares_of(job: Job, matches: list[Match]) -> Tensor | None:
    labels = [match.label for match in matches if match.label]
    return job.shares(labels, job.size) if labels else None


def fit_regions(
    x: Tensor, shares: Tensor | None, matches: list[Match], goal: Callable[[Donor], Moments], fit: Fit
) -> list[Affine]:
    """Fit a map for each region of `(C, H, W)` features. With several styles it is the weighted sum of theirs."""
    x = x.detach()
    whole, maps = moments(as_rows(x)), []
    inside = None if shares is None else resize(shares, size_of(x), "bilinear").flatten(1) > 0.5
    for index, match in enumerate(matches):
        own = whole if inside is None else shrunk(select(x, inside[index].nonzero()[:, 0]), whole)
        parts = [(donor.weight, fit(own, goal(donor))) for donor in match.donors]
        maps.append(Affine(*(torch.stack([weight * part[i] for weight, part in parts]).sum(0) for i in (0, 1))))
    return maps


def apply_regions(x: Tensor, shares: Tensor | None, maps: list[Affine], alpha: float = 1.0) -> Tensor:
    """Go `alpha` of the way to each region's map of the features, and blend them by the soft masks."""
    rows, identity = as_rows(x), torch.eye(len(x), device=x.device)
    maps = [Affine(identity.lerp(m.matrix, alpha), alpha * m.bias) for m in maps]
    if shares is None:
        return as_map(maps[0](rows), x)
    out = torch.zeros_like(rows)
    for share, transform in zip(resize(shares, size_of(x), "bilinear").flatten(1), maps, strict=True):
        where = (share > 1e-3).nonzero()[:, 0]
        out[where] += share[where, None] * transform(rows[where])
    return as_map(out, x)


def transform(
    x: Tensor, job: Job, regions: Regions, goal: Callable[[Donor], Moments], fit: Fit, alpha: float
) -> Tensor:
    matches = job.matches(regions)
    shares = shares_of(job, matches)
    return apply_regions(x, shares, fit_regions(x, shares, matches, goal, fit), alpha)
