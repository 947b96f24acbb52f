"""Square patches of feature maps: describing, matching and pasting them. Positions are indices into the flat map."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.dispatch import compiled
from ..kernels.products import best_products
from .moments import spectrum
from .resample import Size
from .rows import affine, product
from .sampling import few_of, thinned

_SCORES_AT_ONCE = 2**25
VARIETY_SAMPLES = 2048


def nearest(queries: Tensor, keys: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return each query's largest product with a key, plus that key's bias, and which key. No score matrix is held."""
    bias = keys.new_zeros(len(keys)) if bias is None else bias
    return best_products(queries, keys, bias) if compiled(queries) else nearest_portable(queries, keys, bias)


def unused_bonus(keys: Tensor, queries: Tensor, variety: float) -> Tensor | float:
    """Return what to add to each key's products so that neglected keys get used: less, the better its own best is."""
    return -variety * nearest(keys, few_of(queries, VARIETY_SAMPLES))[0] if variety else 0.0


def nearest_portable(queries: Tensor, keys: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    found = [torch.addmm(bias, chunk, keys.T).max(1) for chunk in queries.split(max(1, _SCORES_AT_ONCE // len(keys)))]
    return torch.cat([best.values for best in found]), torch.cat([best.indices for best in found])


def principal_axes(second_moments: Tensor, count: int) -> Tensor:
    """Return `(C, count)`: the directions in which a Gram or covariance matrix is largest."""
    return spectrum(second_moments)[1][:, -count:].to(second_moments.dtype).to(second_moments.device)


def leading_axes(rows: Tensor, count: int) -> Tensor:
    """Return orthonormal `(C, count)` that span nearly what the principal axes of `(N, C)` rows do, far sooner.

    It is two rounds of subspace iteration, from some of the rows themselves.
    """
    axes = rows[thinned(len(rows), count, rows.device)].T
    for _ in range(2):
        axes = torch.linalg.qr(product(product(rows, axes).T, rows).T.cpu()).Q.to(rows.device)
    return axes


def project(rows: Tensor, axes: Tensor | None) -> Tensor:
    return rows if axes is None else affine(rows, axes, axes.new_zeros(axes.shape[1]))


def patch_positions(
    size: Size, side: int, stride: int = 1, device: torch.device | None = None, trim: int = 0, origin: Size = (0, 0)
) -> Tensor:
    """Return `(N, side²)`: the positions in each whole patch, on a grid from `trim` inside one border to the other.

    A tile gives its `origin` in the whole map, to keep to that one's grid.
    """
    lasts = (max(0, length - side - trim) for length in size)
    rows, columns = (
        torch.arange(min(trim, last) - at % stride, last + stride, stride, device=device).clamp(0, last)
        for last, at in zip(lasts, origin, strict=True)
    )
    steps = torch.arange(side, device=device)
    rows, columns = (rows[:, None] + steps).clamp(max=size[0] - 1), (columns[:, None] + steps).clamp(max=size[1] - 1)
    return (rows[:, None, :, None] * size[1] + columns[None, :, None, :]).flatten(2).flatten(0, 1)


def describe(rows: Tensor, patches: Tensor) -> Tensor:
    """Return each patch as one unit vector, so that products are cosines."""
    return F.normalize(rows.index_select(0, patches.flatten()).view(len(patches), -1), dim=1, eps=1e-8)


def paste(source: Tensor, taken: Tensor, placed: Tensor, count: int) -> Tensor:
    """Return `(count, C)`: at each position, the mean of the source vectors that the patches lay on it."""
    placed, order = placed.flatten().sort(stable=True)
    starts = torch.searchsorted(placed, torch.arange(count, device=placed.device))  # bincount would make a GPU wait.
    return F.embedding_bag(taken.flatten()[order], source.contiguous(), starts, mode="mean")
