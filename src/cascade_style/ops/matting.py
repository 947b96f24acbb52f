"""The matting Laplacian (Levin et al. 2008), never built as a matrix: time and memory are linear in the pixels."""

from typing import Any

import torch
from torch import Tensor

_SHIFTS = [(i, j) for i in range(3) for j in range(3)]
_NEIGHBOURS = [(i, j) for i in range(-2, 3) for j in range(-2, 3)]


class Laplacian(torch.nn.Module):
    """vᵀLv is how far v is from an affine function of the guide's colours, summed over every whole 3×3 window."""

    affinity: Tensor
    """`(5, 5, H, W)`: each pixel's weight for each neighbour."""

    def __init__(self, guide: Tensor, epsilon: float = 1e-7) -> None:
        super().__init__()
        colors, (height, width) = guide.cpu().double(), guide.shape[1:]
        inner_height, inner_width = max(0, height - 2), max(0, width - 2)
        centred = torch.stack([colors[:, i : i + inner_height, j : j + inner_width] for i, j in _SHIFTS])
        centred -= centred.mean(0)
        # Gram-Schmidt on the centred colours stacked over √ε·I gives Q with QQᵀ = D(DᵀD + εI)⁻¹Dᵀ.
        ridge = epsilon**0.5 * torch.eye(3)[..., None, None].expand(3, 3, inner_height, inner_width)
        q = torch.cat([centred, ridge])
        for k in range(3):
            for earlier in range(k):
                q[:, k] -= (q[:, k] * q[:, earlier]).sum(0) * q[:, earlier]
            q[:, k] /= q[:, k].square().sum(0).sqrt()
        affinity = colors.new_zeros(5, 5, height, width)
        for a, (i, j) in enumerate(_SHIFTS):
            for b, (k, m) in enumerate(_SHIFTS):
                weight = 1 / 9 + (q[a] * q[b]).sum(0)
                affinity[2 + k - i, 2 + m - j, i : i + inner_height, j : j + inner_width] += weight
        self.register_buffer("affinity", affinity.to(guide.dtype).to(guide.device), persistent=False)

    def forward(self, v: Tensor) -> Tensor:
        """Return Lv for `(C, H, W)`. Rows sum to 0, so it is taken on differences, which keeps float32 accurate."""
        v, (height, width) = v.contiguous(), v.shape[1:]
        padded, out, step = torch.nn.functional.pad(v, (2, 2, 2, 2)), torch.zeros_like(v), torch.empty_like(v)
        for i, j in _NEIGHBOURS:
            if i or j:
                torch.sub(v, padded[:, 2 + i : 2 + i + height, 2 + j : 2 + j + width], out=step)
                out.addcmul_(step, self.affinity[2 + i, 2 + j])
        return out

    def energy(self, v: Tensor) -> Tensor:
        return _Energy.apply(v, self)


class _Energy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, v: Tensor, laplacian: Laplacian) -> Tensor:
        product = laplacian(v)
        ctx.save_for_backward(product)
        return ((v - v.mean((1, 2), keepdim=True)) * product).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return 2 * gradient * ctx.saved_tensors[0], None
