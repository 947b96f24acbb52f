"""Take rough masks as hints: their outlines go to the picture's edges, or else fade, and so leave no shape."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .resample import at_most, blur, ramp, resize, size_of, spread_by_color
from .rows import as_map, as_rows
from .solve import conjugate_gradients

_SIDE = 160
_EDGE = 0.04
"""The step of colour that is an edge, at that size."""
_EXACT, _ROUGH = 0.05, 0.13
"""The share of an outline that runs through plain areas."""
_REACH = 0.025
"""Within about this share of the long side from an outline, a label is in doubt."""
_HOLD = 0.02
"""The chance that a walk ends at each step, well inside a region."""
_TINY = 0.03
"""A share of the picture."""
_TEMPERATURE, _NEAR, _LIKE_COLOR = 0.15, 0.25, 0.07
"""Cells vote for each other within about this much cosine, share of the long side, and colour."""


def _openness(squares: Tensor) -> Tensor:
    """Return, from 0 to 1, how far `(3, H, W)` squared steps of colour are no edge."""
    return (1 + squares.sum(0) / _EDGE**2) ** -2


def _roughness(masks: Tensor, guide: Tensor) -> Tensor:
    outline, steps = (x.diff(dim=1)[:, :, 1:].square() + x.diff(dim=2)[:, 1:].square() for x in (masks, guide))
    outline, plain = outline.sum(0).sqrt(), _openness(steps)
    return ramp((outline * plain).sum() / (outline.sum() + 1e-6), _EXACT, _ROUGH)


def _voted(masks: Tensor, guide: Tensor, features: Tensor) -> Tensor:
    """Let each place take the label of the places near it that show the same thing, in the same colour."""
    grid, rows = size_of(features), as_rows(features)
    places = torch.cartesian_prod(*(torch.arange(side, device=rows.device) / max(grid) for side in grid))
    looks = torch.cat([places / _NEAR, as_rows(resize(guide, grid, "bilinear")) / _LIKE_COLOR], 1)
    scores = (rows @ rows.T).fill_diagonal_(0) / _TEMPERATURE - torch.cdist(looks, looks).square() / 2
    votes = scores.softmax(1).matrix_power(4) @ as_rows(resize(masks, grid, "bilinear"))
    votes = (masks + 0.3) * (spread_by_color(as_map(votes, features), guide, 2.0) + 1e-3) ** 6
    return votes / votes.sum(0)


def walked(values: Tensor, hold: Tensor, guide: Tensor, rounds: int) -> Tensor:
    """Return the mean of the values where a random walk ends that seldom crosses an edge (Grady 2006).

    `hold` is each place's chance of ending it.
    """
    down, across = (_openness(guide.diff(dim=dim).square()) for dim in (1, 2))

    def pull(x: Tensor) -> Tensor:
        sideways, upright = F.pad(across * x.diff(dim=2), (1, 1)), F.pad(down * x.diff(dim=1), (0, 0, 1, 1))
        return hold * x - sideways.diff(dim=2) - upright.diff(dim=1)

    links = F.pad(across, (1, 1)).unfold(1, 2, 1).sum(-1) + F.pad(down, (0, 0, 1, 1)).unfold(0, 2, 1).sum(-1)
    scale = (hold + links).rsqrt()  # With a diagonal of ones, the system is solved in far fewer rounds.
    goal, start = scale * hold * values, values / scale
    return scale * conjugate_gradients(lambda x: scale * pull(scale * x), goal, start, 1e-5, rounds)


def _to_edges(masks: Tensor, guide: Tensor) -> Tensor:
    """Give each place the labels of the cores that it is joined to."""
    depth = blur(masks, _REACH * max(size_of(masks)))
    depth = depth / depth.amax((1, 2), keepdim=True).clamp(min=1e-6)  # Even a thin region has a core.
    found = walked(masks, _HOLD * (0.002 + (masks * depth).sum(0) ** 12), guide, 120).clamp(min=1e-6)
    return found / found.sum(0)


def _diluted(masks: Tensor) -> Tensor:
    """Let a tiny region, such as an eye, share the change of what is around it: its own few colours say little."""
    kept = (masks.mean((1, 2), keepdim=True) / _TINY).sqrt().clamp(max=1)
    small = resize(masks * (kept == 1), at_most(size_of(masks), _SIDE // 2), "bilinear")
    around = resize(blur(small, 3), size_of(masks), "bilinear") + 1e-6
    return masks * kept + (masks * (1 - kept)).sum(0) * around / around.sum(0)


def settled(masks: Tensor, pixels: Tensor, features: Tensor, rough: bool = False) -> Tensor:
    """Return `(R, H, W)` masks for a small picture, given its unit features. Exact outlines stay where they are."""
    size = at_most(size_of(pixels), _SIDE)
    guide, small = resize(pixels, size, "bilinear"), resize(masks, size, "bilinear")
    masks, doubt = resize(masks, size_of(pixels), "bilinear"), 1.0 if rough else float(_roughness(small, guide))
    if not doubt:
        return _diluted(masks)
    small = _to_edges(small.lerp(_voted(small, guide, features), doubt), guide)
    return masks.lerp(spread_by_color(small, pixels, 0.5), min(1.0, 2 * doubt))
