"""Optimisers that take one gradient a step, never wait for the device, and keep their state as plain tensors.

torch's L-BFGS has neither a preconditioner nor a bound on its step, and reads the loss back at every iteration.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ...core.store import State


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return torch.dot(a.view(-1), b.view(-1))


@dataclass
class LBFGS:
    """L-BFGS with no line search. The first step has an RMS of `rate`, and no step more than `LONGEST` times that."""

    rate: float
    history: int
    precondition: Callable[[Tensor], Tensor]
    state: State = field(default_factory=dict)
    LONGEST = 4

    def step(self, x: Tensor, gradient: Tensor, index: int) -> Tensor:
        state = self.state
        if index:
            slot, s, y = (index - 1) % self.history, state.pop("step"), state.pop("gradient").neg_().add_(gradient)
            curvature = _dot(s, y)
            convex = curvature > 1e-4 * (_dot(s, s).sqrt() * _dot(y, y).sqrt()) + 1e-30
            state |= {f"s{slot}": s, f"y{slot}": y, f"rho{slot}": torch.where(convex, 1 / curvature, 0)}
            state["gamma"] = torch.where(convex, curvature / _dot(y, self.precondition(y)), state["gamma"])
        slots = [i % self.history for i in range(max(0, index - self.history), index)]
        direction, alphas = gradient.clone(), {}
        for k in reversed(slots):
            alphas[k] = state[f"rho{k}"] * _dot(state[f"s{k}"], direction)
            direction.addcmul_(state[f"y{k}"], -alphas[k])
        direction = self.precondition(direction)
        if not index:
            state["gamma"] = self.rate / _rms(direction)
        direction *= state["gamma"]
        for k in slots:
            direction.addcmul_(state[f"s{k}"], alphas[k] - state[f"rho{k}"] * _dot(state[f"y{k}"], direction))
        direction *= -(self.LONGEST * self.rate / _rms(direction)).clamp(max=1)
        state["step"], state["gradient"] = direction, gradient
        return x + direction


def _rms(x: Tensor) -> Tensor:
    return (_dot(x, x) / x.numel()).sqrt() + 1e-20


@dataclass
class Adam:
    """Adam. With no momentum it is RMSprop, but for the correction of the first steps."""

    rate: float
    momentum: float = 0.9
    state: State = field(default_factory=dict)
    MEMORY = 0.99

    def step(self, x: Tensor, gradient: Tensor, index: int) -> Tensor:
        if not index:
            self.state |= {"mean": torch.zeros_like(x), "square": torch.zeros_like(x)}
        mean = self.state["mean"].lerp_(gradient, 1 - self.momentum)
        square = self.state["square"].lerp_(gradient.square(), 1 - self.MEMORY)
        spread = (square / (1 - self.MEMORY ** (index + 1))).sqrt_().add_(1e-20)
        return x.addcdiv(mean, spread, value=-self.rate / (1 - self.momentum ** (index + 1)))
