"""Cut a photograph's subject from its ground. DINOv2 says what it is, and the pixels say where it ends."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from . import salience
from .local_affine import guided_maps
from .outlines import walked
from .resample import at_most, blur, ramp, resize, size_of
from .rows import as_rows

_FREE, _SURELY_FREE, _WORN = (0.3, 0.7), (0.72, 0.88), (0.15, 0.35)
"""Ranges of `salience.subject`: in what draws the eye, in what is a subject without that, and in a sitter's clothes."""
_NOTICED = 0.07, 0.25
"""The range of attention, against that of the most noticed places."""
_RIDGE = 12.0
_PORTRAIT = 0.1
"""The share of a picture from which a head is a sitter's."""
_CLEAR, _MOST_ALIKE, _MOST_SPANNING, _SMALLEST = 0.8, 0.52, 0.22, 0.01
_LEAST_STEP = 0.42
_OUTLINE_SIDE, _MATTE_SIDE = 384, 640
_PLACES, _LEVELS = 6, 14
"""Colours are counted in this many parts of each side, and this many levels of each channel."""
_MIDDLE, _PRIOR, _MOST_EVIDENCE = 0.64, 7.0, 4.5
"""A cell that an outline crosses counts as subject, so the outline lies further in. The others are log odds."""
_STRAYS = 0.25
"""About the share of a subject's samples that are really its ground."""
_HOLD, _FLOODING = 0.03, 0.0015
"""The chance that a walk ends at each step: from any place, and from the ground into what no edge parts from it."""
_SOFT = 0.15, 0.85


def _regressed(rows: Tensor, belief: Tensor) -> Tensor:
    """Return what one straight cut through the features makes of a belief. It mends the belief's scattered errors."""
    inside, rows = (belief.flatten() > 0.5).float(), F.pad(rows, (0, 1), value=1)
    share = inside.mean().clamp(0.05, 0.95)
    weighted = rows.T * (2 * belief.flatten() - 1).square() / 2 / (1 - share).lerp(share, inside)
    slopes = torch.linalg.solve(weighted @ rows + _RIDGE * torch.eye(rows.shape[1]), weighted @ inside)
    return (rows @ slopes).clamp(0, 1).view_as(belief)


def _joined(seeds: Tensor, within: Tensor) -> Tensor:
    """Return as much of a map as is joined to the seeds."""
    for _ in range(max(size_of(seeds))):
        seeds = seeds.maximum(F.max_pool2d(seeds, 3, 1, 1).minimum(within))
    return seeds


def _step_across(features: Tensor, inside: Tensor) -> Tensor:
    """Return 1 less the mean cosine across an outline. It is small if the outline cuts through one thing."""
    units, steps = F.normalize(features, dim=0), []
    for x, mask in ((units, inside), (units.mT, inside.T)):
        steps.append((x[:, 2:] * x[:, :-2]).sum(0)[mask[2:] != mask[:-2]])
    return 1 - torch.cat(steps).mean()


def subject_cells(features: Tensor, attention: Tensor, heads: Tensor) -> Tensor | None:
    """Return `(1, h, w)` from 0 to 1, or None if no subject stands clear of the rest. `heads` marks people's."""
    rows, free = F.normalize(as_rows(features), dim=1), salience.subject(features)
    steps = salience.walk(rows - rows.mean(0), 0.1)
    seen = (steps @ (steps @ attention.clamp(max=attention.quantile(0.97)).flatten())).view_as(free)
    seen = (seen / seen.quantile(0.95)).clamp(max=1)
    belief = _regressed(rows, ramp(free, *_FREE) * ramp(seen.minimum(2 * blur(seen, 1.0)), *_NOTICED))
    is_portrait = heads.mean() > _PORTRAIT
    attached = ramp(free, *(_WORN if is_portrait else _SURELY_FREE))
    belief = _regressed(rows, _joined(belief, attached))
    inside = belief[0] > 0.5
    if not _SMALLEST < (share := inside.float().mean()) < 1 - _SMALLEST:
        return None
    # A hill or a wood is much like the rest of its picture, or runs from one side of it to the other.
    alike = F.cosine_similarity(rows[inside.flatten()].mean(0), rows[~inside.flatten()].mean(0), 0)
    spanning = inside[:, [0, -1]].float().mean(0).min() / share
    stands_out = free[0, inside].quantile(0.7) > _CLEAR and alike < _MOST_ALIKE and spanning < _MOST_SPANNING
    if not ((stands_out and _step_across(features, inside) > _LEAST_STEP) or is_portrait):
        return None
    cells = ramp(belief, 0.25, 0.75)
    if is_portrait:  # A sitter's body goes on to the foot of the picture.
        foot = len(inside) * 4 // 5
        trunk = blur(cells[:, foot : foot + 1], 3.0) > 0.9
        cells[:, foot:] = cells[:, foot:].maximum(trunk.float())
    cells = cells.maximum(ramp(blur(cells, 1.0), 0.72, 0.8))  # Pinholes are filled, and crumbs left out.
    bulk = blur(cells, 2.0)
    return _joined(cells * (bulk > 0.7 * bulk.max()), cells)


def _color_odds(pixels: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
    """Return the log odds that each pixel's colour, about where it lies, is of the one part and not of the other."""
    height, width = size_of(pixels)
    index = (torch.arange(height) * _PLACES // height)[:, None] * _PLACES + torch.arange(width) * _PLACES // width
    for level in (pixels.clamp(0, 1) ** 0.7 * (_LEVELS - 1)).round().long():
        index = index * _LEVELS + level
    counts = torch.zeros(2, _PLACES**2 * _LEVELS**3).index_add_(
        1, index.flatten(), torch.cat([inside, outside]).flatten(1)
    )
    counts = counts.view(2, _PLACES, _PLACES, *[_LEVELS] * 3)
    for dim in range(1, 6):
        steps = torch.arange(counts.shape[dim])
        spread = (-(2.5 if dim > 2 else 1.2) * (steps - steps[:, None]).abs()).exp()
        counts = (counts.movedim(dim, -1) @ spread).movedim(-1, dim)
    ours, theirs = (counts / (counts.sum((3, 4, 5), keepdim=True) + 1e-6) + 2e-5).flatten(1)[:, index]
    ours = (ours - _STRAYS * theirs).maximum(ours / 20)
    return (ours / theirs).log().clamp(-_MOST_EVIDENCE, _MOST_EVIDENCE)[None]


def _outlined(cells: Tensor, pixels: Tensor) -> Tensor:
    """Move the cells' outline to where the colours change, in the manner of GrabCut (Rother et al. 2004)."""
    near, wide = (resize(blur(cells, sigma), size_of(pixels)).clamp(0, 1) for sigma in (0.5, 1.1))
    beyond, outside = ramp(near, 0.25, 0.08), ramp(near, 0.55, 0.2)
    dry = ramp(walked(outside, _FLOODING + outside, 2.5 * pixels, 40), 0.45, 0.2)
    core, inside = ramp(wide, 0.9, 0.98) * dry, ramp(near, 0.85, 1) * wide**4 * dry
    for _ in range(2):
        belief = (_PRIOR * (near - _MIDDLE) + _color_odds(pixels, inside, outside)).sigmoid()
        belief = walked(belief.maximum(core) * (1 - beyond), _HOLD + core + beyond, pixels, 25)
        inside, outside = ramp(belief, 0.6, 0.9) * dry, ramp(belief, 0.4, 0.1)
    return ramp(belief, 0.35, 0.65)


class Matte(NamedTuple):
    """A subject's share of each pixel, as a local function of colour, which follows hair and fur at any size."""

    maps: Tensor

    @classmethod
    def of(cls, cells: Tensor, pixels: Tensor) -> "Matte":
        guide = resize(pixels, at_most(size_of(pixels), _MATTE_SIDE), "bilinear")
        mask = _outlined(cells, resize(guide, at_most(size_of(guide), _OUTLINE_SIDE), "bilinear"))
        return cls(guided_maps(guide, resize(mask, size_of(guide), "bilinear"), 3, 2e-4)[0])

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
