"""Muon (Jordan et al. 2024): momentum, with each kernel's step made orthogonal.

torch's own takes only matrices, and works in bfloat16, which takes half of a training step on a CPU without it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _DECAY, _ADAM_RMS = 0.95, 0.01, 0.2
_QUINTIC = 3.4445, -4.775, 2.0315


def _orthogonal(x: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1."""
    if len(x) > x.shape[1]:
        return _orthogonal(x.T).T
    (a, b, c), x = _QUINTIC, x / (x.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Its steps are as large as Adam's at the same rate."""

    def __init__(self, kernels: Iterable[Tensor], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in self.param_groups[0]["params"]:
            if kernel.grad is not None:
                gradient = kernel.grad.flatten(1)
                mean = self.state[kernel].setdefault("mean", torch.zeros_like(gradient)).lerp_(gradient, 1 - _MOMENTUM)
                step = _orthogonal(gradient.lerp(mean, _MOMENTUM)) * (_ADAM_RMS * max(gradient.shape) ** 0.5)
                kernel.mul_(1 - rate * _DECAY).sub_(step.reshape(kernel.shape), alpha=rate)
