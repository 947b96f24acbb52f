"""Resizing and simple filters on `(C, H, W)` maps."""

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]
SMALLEST_SIDE = 32
"""The backbone needs this much to hold a 3×3 patch at its fourth level."""
_LARGE = 2**21
"""Past this many pixels, a filter takes one plane at a time, to spare memory."""
_EDGE = 0.08
"""The difference of colour at which two places begin to count as different things."""


def size_of(x: Tensor) -> Size:
    return x.shape[-2], x.shape[-1]


def batched(x: Tensor) -> Tensor:
    """Add a batch dimension. After `x[None]`, torch would no longer see that a map is stored channels last."""
    return x.permute(1, 2, 0)[None].permute(0, 3, 1, 2) if x.stride(0) == 1 and len(x) > 1 else x[None]


def workable(size: Size, scale: float = 1.0, multiple: int = 1) -> Size:
    """Scale a size, then stretch any side that is too short for the backbone.

    >>> workable((64, 1280), 0.1)
    (32, 128)
    """
    height, width = (max(SMALLEST_SIDE, round(side * scale / multiple) * multiple) for side in size)
    return height, width


def at_most(size: Size, long_side: int) -> Size:
    """Shrink a size to this long side, if it is larger."""
    return size if max(size) <= long_side else workable(size, long_side / max(size))


def resize(x: Tensor, size: Size, mode: str = "bicubic") -> Tensor:
    if size_of(x) == size:
        return x
    if size[1] == 1:  # torch's antialiased kernel gives wrong values for a single column.
        return resize(x, (size[0], 2), mode).mean(2, keepdim=True)
    shrinking = size[0] < x.shape[1] or size[1] < x.shape[2]
    if shrinking and x.device.type == "mps":  # It has no antialiased kernel for every mode and gradient.
        return resize(x.cpu(), size, mode).to(x.device)
    return F.interpolate(batched(x), size, mode=mode, antialias=shrinking).squeeze(0)


def box(x: Tensor, radius: int) -> Tensor:
    """Return the mean over each (2·radius + 1)² window, clipped at the borders, in time that ignores the radius."""
    for dim in (-1, -2):
        length = x.shape[dim]
        at = torch.arange(length, device=x.device)
        low, high = (at - radius).clamp(min=0), (at + radius + 1).clamp(max=length)
        sums = F.pad(x.cumsum(dim), (1, 0) if dim == -1 else (0, 0, 1, 0))
        counts = high - low
        x = (sums.index_select(dim, high) - sums.index_select(dim, low)) / (counts if dim == -1 else counts[:, None])
    return x


def _filtered(x: Tensor, taps: Tensor, dim: int) -> Tensor:
    """Convolve `(1, C, H, W)` along one axis. On a CPU, adding shifted copies takes a third of `conv2d`'s time."""
    if x.requires_grad or x.device.type != "cpu":
        kernels = taps.expand(x.shape[1], 1, -1).unsqueeze(5 - dim)
        return F.conv2d(x, kernels, groups=len(kernels))
    first, *others = x.unfold(dim, len(taps), 1).unbind(-1)
    total = first * taps[0]
    for shifted, tap in zip(others, taps[1:].tolist(), strict=True):
        total.add_(shifted, alpha=tap)
    return total


def blur(x: Tensor, sigma: float, radius: int | None = None) -> Tensor:
    """Return the Gaussian blur, with the border repeated."""
    if len(x) > 1 and x[0].numel() > _LARGE and not x.requires_grad:
        out = torch.empty_like(x)
        for index, plane in enumerate(x.split(1)):
            out[index] = blur(plane, sigma, radius)[0]
        return out
    radius = radius or max(1, round(2.5 * sigma))
    taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1, device=x.device, dtype=x.dtype) / sigma) ** 2)
    taps, x = taps / taps.sum(), F.pad(x[None], (radius,) * 4, mode="replicate")
    return _filtered(_filtered(x, taps, 3), taps, 2)[0]


def blur_within(x: Tensor, weights: Tensor, sigma: float) -> Tensor:
    """Return the Gaussian blur in which each position counts by its `(1, H, W)` weight."""
    return blur(x * weights, sigma) / (blur(weights, sigma) + 1e-6)


def spread_by_color(x: Tensor, guide: Tensor, sigma: float) -> Tensor:
    """Enlarge a map to a small picture's size, along its edges: joint bilateral upsampling (Kopf et al. 2007).

    `sigma` is in the map's cells.
    """
    reach, taps, falloffs = round(2.5 * sigma), [], []
    for pixels, cells in zip(size_of(guide), size_of(x), strict=True):
        at = (torch.arange(pixels, device=x.device)[:, None] + 0.5) * cells / pixels
        near = at.long() + torch.arange(-reach, reach + 1, device=x.device)
        taps.append(near.clamp(0, cells - 1))
        falloffs.append((-0.5 * ((near + 0.5 - at) / sigma) ** 2).exp() * (near == taps[-1]))
    index = (taps[0][:, None, :, None] * x.shape[2] + taps[1][:, None]).flatten(2).flatten(0, 1)
    colors = resize(guide, size_of(x), "bilinear").flatten(1)
    unlike = sum(
        (theirs[index] - ours[:, None]).square_() for ours, theirs in zip(guide.flatten(1), colors, strict=True)
    )
    # The weights have a long tail, so that a pixel unlike all its neighbours still takes theirs.
    weights = torch.kron(*falloffs) * (1 + unlike / _EDGE**2) ** -2.5
    weights /= weights.sum(1, keepdim=True)
    spread = F.embedding_bag(index, x.flatten(1).T.contiguous(), mode="sum", per_sample_weights=weights)
    return spread.T.unflatten(1, size_of(guide))


def ramp(x: Tensor, low: float, high: float) -> Tensor:
    """Go from 0 at one value to 1 at another."""
    return ((x - low) / (high - low)).clamp(0, 1)


def luma(pixels: Tensor) -> Tensor:
    """Return `(1, H, W)` brightness, with the weights of Rec. 601."""
    return (0.299 * pixels[0]).add_(pixels[1], alpha=0.587).add_(pixels[2], alpha=0.114)[None]


def finer_detail(pixels: Tensor, small: Tensor) -> Tensor:
    """Return the changes of brightness that are too fine for a smaller, restyled copy, at that copy's contrast."""
    grey = luma(pixels)
    coarse = resize(grey, size_of(small))
    contrast = (luma(small).std() / (coarse.std() + 0.01)).clamp(max=2)
    return contrast * (grey - resize(coarse, size_of(pixels)))
