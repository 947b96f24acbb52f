"""Locally affine colour maps: fitting them, and applying them at any size. A map is `(3, 4)`: colour, then offset."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels import grids as kernels
from ..kernels.dispatch import compiled
from .resample import box, luma, resize, size_of


def _solve(a: Tensor, b: Tensor) -> Tensor:
    """Solve symmetric `(3, 3, H, W)` systems for `(C, 3, H, W)` right-hand sides, by the adjugate."""
    adjugate = torch.stack([torch.linalg.cross(a[(i + 1) % 3], a[(i + 2) % 3], dim=0) for i in range(3)])
    return sum(b[:, i, None] * adjugate[i] for i in range(3)) / (a[0] * adjugate[0]).sum(0)


def fit_maps(guide: Tensor, target: Tensor, radius: int, ridge: float, weights: Tensor | None = None) -> Tensor:
    """Return `(C, 4, H, W)`: for each window, the least-squares affine map from the guide's colours to the target.

    Each position counts by its positive `(1, H, W)` weight, if there are any.
    """

    device = guide.device
    if ridge < 1e-4:  # Any smaller, and float32's error in the window sums would outweigh it.
        guide, target = guide.cpu().double(), target.cpu().double()
    guide, target = guide.contiguous(), target.contiguous()
    total = 1 if weights is None else box(weights.to(guide), radius)

    def average(x: Tensor) -> Tensor:
        return box(x, radius) if weights is None else box(x * weights.to(x), radius) / total

    mean, goal = average(guide), average(target)
    covariance = (
        average(guide[:, None] * guide)
        - mean[:, None] * mean
        + ridge * torch.eye(3, device=guide.device)[..., None, None]
    )
    slopes = _solve(covariance, average(target[:, None] * guide) - goal[:, None] * mean)
    return torch.cat([slopes, (goal - (slopes * mean).sum(1))[:, None]], 1).float().to(device)


def evaluate(maps: Tensor, guide: Tensor) -> Tensor:
    """Apply `(C, 4, H, W)` maps to a guide of their own size."""
    return (maps[:, :3] * guide).sum(1) + maps[:, 3]


def guided_maps(guide: Tensor, target: Tensor, radius: int, ridge: float) -> Tensor:
    """Return the coefficients of the guided filter (He et al. 2010); `evaluate` gives its output."""
    return box(fit_maps(guide, target, radius, ridge), radius)


def bilateral(maps: Tensor, guide: Tensor, radius: int, color_sigma: float) -> Tensor:
    """Average maps over neighbours that are near (σ = radius / 3) and of like colour.

    It goes along rows, then columns, then both diagonals, in place of the whole window: an eighth of the work.
    """
    flat, (height, width) = torch.cat([maps.flatten(0, 1), torch.ones_like(guide[:1])]), size_of(guide)
    padded_guide = F.pad(guide, (radius,) * 4, value=1e3)
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        padded, total = F.pad(flat, (radius,) * 4), flat.clone()
        reach = round(radius / (2 * (dy * dy + dx * dx)) ** 0.5)  # Four passes add up to twice one's variance.
        for offset in (*range(-reach, 0), *range(1, reach + 1)):
            top, left = radius + offset * dy, radius + offset * dx
            unlike = (padded_guide[:, top : top + height, left : left + width] - guide).square_().mean(0)
            weight = unlike.mul_(-0.5 / color_sigma**2).sub_(4.5 * (offset / reach) ** 2).clamp_(min=-30).exp_()
            total.addcmul_(padded[:, top : top + height, left : left + width], weight)
        flat = total / total[-1]
    return flat[:-1].unflatten(0, maps.shape[:2])


class _Grids(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grids: Tensor, pixels: Tensor, blend: Tensor) -> Tensor:
        ctx.save_for_backward(pixels, blend)
        ctx.shape = grids.shape
        return kernels.apply_grids(pixels, grids, blend)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        pixels, blend = ctx.saved_tensors
        return kernels.grids_gradient(gradient.contiguous(), pixels, ctx.shape, blend), None, None


def blend_maps(guide: Tensor, masks: Tensor) -> Tensor:
    """Turn soft masks into the `blend` of `recolor`, with which they follow the guide's edges at any size."""
    size = size_of(guide)
    maps = guided_maps(guide, resize(masks, size, "bilinear"), max(1, round(max(size) / 300)), 1e-3)
    return maps.permute(2, 3, 0, 1).contiguous()


def _recolor_portable(pixels: Tensor, grids: Tensor, blend: Tensor) -> Tensor:
    """Stay on the device, for an optimiser's steps. It holds every bin's map at every pixel, so keep it small."""

    def spread(cells: Tensor) -> Tensor:
        """Turn `(h, w, ...)` into `(..., H, W)`."""
        planes = F.interpolate(cells.flatten(2).permute(2, 0, 1)[None], size_of(pixels), mode="bilinear")
        return planes[0].unflatten(0, cells.shape[2:])

    bins, out = grids.shape[3], pixels
    tone = luma(pixels).clamp(0, 1) * (bins - 1)
    nearness = (1 - (tone - torch.arange(bins, device=pixels.device)[:, None, None]).abs()).clamp(min=0)
    shares = (evaluate(spread(blend), pixels) - 0.01).clamp(min=0)
    for grid, share in zip(grids, shares / shares.sum(0), strict=True):
        out = out + share * evaluate((spread(grid) * nearness[:, None, None]).sum(0), pixels)
    return out


def recolor(pixels: Tensor, grids: Tensor, blend: Tensor | None = None, spare: bool = False) -> Tensor:
    """Add to a picture what bilateral grids make of it: see `kernels.grids`.

    It is differentiable in the grids, unless the pixels are `spare`: then the result may take their memory.
    """
    blend = grids.new_ones(1, 1, 1, 4) if blend is None else blend
    if grids.requires_grad and not compiled(grids):
        return _recolor_portable(pixels, grids, blend)
    grids, rows, blend = (x.cpu().contiguous() for x in (grids, pixels.permute(1, 2, 0), blend))
    made = kernels.apply_grids(rows, grids, blend, in_place=True) if spare else _Grids.apply(grids, rows, blend)
    return made.to(pixels.device).permute(2, 0, 1)


def upsample_change(small: Tensor, result: Tensor, full: Tensor) -> Tensor:
    """Give the full picture the change of colour that turned its small copy into the result."""
    maps = guided_maps(small, result - small, radius=2, ridge=2e-4)
    return recolor(full, maps.permute(2, 3, 0, 1)[None, :, :, None])
