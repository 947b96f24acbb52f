"""The mathematics of cutting a subject from its ground: a rough place from DINOv2's features, and a fine edge."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from . import salience
from .local_affine import guided_maps
from .resample import at_most, blur, box, ramp, resize, size_of
from .rows import as_rows

_FREE, _SURELY_FREE, _WORN = (0.3, 0.7), (0.72, 0.88), (0.15, 0.35)
"""Ranges of `salience.subject`: in what draws the eye, in what is a subject without that, and in a sitter's clothes."""
_NOTICED = 0.07, 0.25
"""The range of attention, against that of the most noticed places."""
_RIDGE = 12.0
_LEAST_STEPS, _MAYBE = (1.08, 0.35), 0.6
_CLEAR, _MOST_SPANNING, _SMALLEST = 0.75, 0.22, 0.01
_MATTE_SIDE, _RIM = 640, 7
_SOFT = 0.15, 0.85


def _regressed(rows: Tensor, belief: Tensor) -> Tensor:
    """Return what one straight cut through the features makes of a belief. It mends the belief's scattered errors."""
    inside, rows = (belief.flatten() > 0.5).float(), F.pad(rows, (0, 1), value=1)
    share = inside.mean().clamp(0.05, 0.95)
    weighted = rows.T * (2 * belief.flatten() - 1).square() / 2 / (1 - share).lerp(share, inside)
    slopes = torch.linalg.solve(weighted @ rows + _RIDGE * torch.eye(rows.shape[1]), weighted @ inside)
    return (rows @ slopes).clamp(0, 1).view_as(belief)


def joined(seeds: Tensor, within: Tensor) -> Tensor:
    """Return as much of a map as is joined to the seeds."""
    for _ in range(max(size_of(seeds))):
        seeds = seeds.maximum(F.max_pool2d(seeds, 3, 1, 1).minimum(within))
    return seeds


def _spans(inside: Tensor) -> bool:
    """Tell whether a part runs from one side of its picture to the other, as a hill or a wood does."""
    return bool(inside[:, [0, -1]].float().mean(0).min() > _MOST_SPANNING * inside.float().mean())


def _step(planes: Tensor, inside: Tensor, reach: int) -> Tensor:
    """Return the median distance between places that lie this far apart, on the two sides of an outline."""
    pairs = (planes, inside), (planes.mT, inside.T)
    return (
        torch.cat([(x[:, reach:] - x[:, :-reach])[:, m[reach:] != m[:-reach]] for x, m in pairs], 1)
        .norm(dim=0)
        .median()
    )


def stands_clear(features: Tensor, pixels: Tensor, inside: Tensor) -> bool:
    """Tell whether an `(H, W)` part is a thing of its own: features or colours change across its outline."""
    height, width = size_of(features)
    cells, near = (F.adaptive_avg_pool2d(inside[None].float(), (k * height, k * width))[0] for k in (1, 4))
    steps = _step(F.normalize(features, dim=0), cells > 0.3, 4), _step(resize(pixels, size_of(near)), near > 0.5, 3)
    return any(step > least for step, least in zip(steps, _LEAST_STEPS, strict=True)) and not _spans(cells > 0.3)


def subject_cells(features: Tensor, attention: Tensor, is_portrait: bool) -> Tensor | None:
    """Return `(1, h, w)` from 0 to 1, or None if nothing stands out. What may be a sitter's clothes counts for less."""
    rows, free = F.normalize(as_rows(features), dim=1), salience.subject(features)
    steps = salience.walk(rows - rows.mean(0), 0.1)
    seen = (steps @ (steps @ attention.clamp(max=attention.quantile(0.97)).flatten())).view_as(free)
    seen = (seen / seen.quantile(0.95)).clamp(max=1)
    belief = _regressed(rows, ramp(free, *_FREE) * ramp(seen.minimum(2 * blur(seen, 1.0)), *_NOTICED))
    worn, belief = (_regressed(rows, joined(belief, ramp(free, *span))) for span in (_WORN, _SURELY_FREE))
    inside = belief[0] > 0.5
    if not _SMALLEST < inside.float().mean() < 1 - _SMALLEST:
        return None
    if not (is_portrait or (free[0, inside].quantile(0.7) > _CLEAR and not _spans(inside))):
        return None
    cells = ramp(belief, 0.25, 0.75)
    cells = cells.maximum(ramp(blur(cells, 1.0), 0.72, 0.8))  # Pinholes are filled, and crumbs left out.
    bulk = blur(cells, 2.0)
    cells = joined(cells * (bulk > 0.7 * bulk.max()), cells)
    return cells.maximum(_MAYBE * ramp(worn, 0.25, 0.75)) if is_portrait else cells


def _gaps(mask: Tensor, pixels: Tensor) -> Tensor:
    """Return where the ground shows within a mask's rim, as it does between hairs. Only its colour can tell."""
    depth = box(mask, _RIM)
    fore, back = filled(pixels, ramp(depth, 0.9, 1.0)), filled(pixels, ramp(box(mask, 2), 0.05, 0.0))
    apart, away = ((x - back).square().sum(0, keepdim=True).sqrt() for x in (fore, pixels))
    return (
        ramp(away / (apart + 1e-3), 0.45, 0.15)
        * ramp(away, 0.25, 0.1)
        * ramp(apart, 0.25, 0.45)
        * ramp(depth, 0.97, 0.85)
    )


class Matte(NamedTuple):
    """A subject's share of each pixel, as a local function of colour, which follows hair and fur at any size."""

    maps: Tensor

    @classmethod
    def of(cls, odds: Tensor, pixels: Tensor) -> "Matte":
        guide = resize(pixels, at_most(size_of(pixels), _MATTE_SIDE), "bilinear")
        mask = resize(ramp(odds, -1, 1), size_of(guide), "bilinear")
        return cls(guided_maps(guide, mask * (1 - _gaps(mask, guide)), 3, 2e-4)[0])

    def __call__(self, pixels: Tensor) -> Tensor:
        """Return `(H, W)`, which is exactly 0 or 1 but at the outline. It goes plane by plane, to spare memory."""
        planes = (resize(x[None].to(pixels.device), size_of(pixels), "bilinear")[0] for x in self.maps[[3, 0, 1, 2]])
        share = next(planes)
        for channel, slope in zip(pixels, planes, strict=True):
            share.addcmul_(slope, channel)
        return share.sub_(_SOFT[0]).div_(_SOFT[1] - _SOFT[0]).clamp_(0, 1)


def filled(pixels: Tensor, known: Tensor) -> Tensor:
    """Replace what `(1, H, W)` weights leave out by a smooth continuation of the rest (Gortler et al. 1996)."""
    if max(size_of(pixels)) == 1:
        return pixels
    sums, weights = (F.avg_pool2d(x, 2, ceil_mode=True) for x in (pixels * known, known))
    coarse = filled(sums / weights.clamp(min=1e-6), (4 * weights).clamp(max=1))
    return resize(coarse, size_of(pixels), "bilinear").lerp_(pixels, known)
