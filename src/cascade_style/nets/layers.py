"""Frozen layers. On the CPU they run as compiled kernels with a backward pass of their own; elsewhere, as torch's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels import pooling, stem, winograd


def halves(device: torch.device) -> bool:
    """Tell whether the wide convolutions run in bfloat16. The first layer and all statistics stay float32."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


class Step(Protocol):
    def portable(self, x: Tensor) -> Tensor:
        """Run on `(1, C, H, W)`, on any device, under autograd."""

    def forward(self, x: Tensor) -> Tensor:
        """Run on `(H, W, C)`, on the CPU."""

    def backward(self, gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Return the gradient for `x`, given that for `y = forward(x)`."""


@dataclass
class Convolution:
    """A 3×3 convolution padded with zeros, and its ReLU."""

    weight: Tensor
    bias: Tensor

    @cached_property
    def _points(self) -> Tensor:
        return winograd.transform(self.weight)

    @cached_property
    def _reversed_points(self) -> Tensor:
        return winograd.transform(self.weight, reverse=True)

    @cached_property
    def _for_device(self) -> tuple[Tensor, Tensor]:
        """The weights in the type and layout that the device convolves in, so that no step has to convert them."""
        kind = torch.bfloat16 if halves(self.weight.device) else torch.float32
        return self.weight.to(kind, memory_format=torch.channels_last), self.bias.to(kind)

    def portable(self, x: Tensor) -> Tensor:
        weight, bias = self._for_device
        return F.conv2d(x.to(weight.dtype), weight, bias, padding=1).relu_()

    def forward(self, x: Tensor) -> Tensor:
        return winograd.convolve_relu(x, self._points, self.bias)

    def backward(self, gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return winograd.convolve_relu_gradient(gradient, y, self._reversed_points)


@dataclass
class Stem:
    """A 3×3 convolution of RGB that is already padded, and its ReLU."""

    weight: Tensor
    bias: Tensor

    @cached_property
    def _taps(self) -> Tensor:
        return self.weight.permute(2, 3, 1, 0).contiguous()

    def portable(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight, self.bias).relu_()

    def forward(self, x: Tensor) -> Tensor:
        return stem.stem(x, self._taps, self.bias)

    def backward(self, gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return stem.stem_gradient(gradient, y, self._taps)


@dataclass
class Pooling:
    largest: bool

    def portable(self, x: Tensor) -> Tensor:
        return F.max_pool2d(x, 2) if self.largest else F.avg_pool2d(x, 2)

    def forward(self, x: Tensor) -> Tensor:
        return pooling.pool(x, self.largest)

    def backward(self, gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return pooling.pool_gradient(gradient, x, self.largest)


class _Compiled(torch.autograd.Function):
    """All the steps as one node, so that a tap's gradient is added in place and not into a fresh tensor."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, steps: Sequence[Step], taps: Sequence[int], keep: bool) -> tuple[Tensor, ...]:
        kept, outputs = list[Tensor | None]([x.detach()]), []
        for index, step in enumerate(steps):
            x = step.forward(x)
            if keep:  # The stem's output is the largest map and the cheapest, so the way back makes it again.
                kept.append(None if isinstance(step, Stem) and index not in taps else x.detach())
            if index in taps:
                outputs.append(x)
        ctx.steps, ctx.taps = steps, taps
        ctx.kept = kept  # A plain list, so that the way back can free each map in turn.
        ctx.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        kept, tapped, gradient = ctx.kept, dict(zip(ctx.taps, gradients, strict=True)), None
        for index in reversed(range(len(ctx.steps))):
            if (tap := tapped.get(index)) is not None:
                gradient = tap.contiguous() if gradient is None else gradient.add_(tap)
            y = kept.pop()
            if gradient is not None:
                y = ctx.steps[index].forward(kept[-1]) if y is None else y
                gradient = ctx.steps[index].backward(gradient, kept[-1], y)
            del y
        return gradient, None, None, None


def run_portable(x: Tensor, steps: Sequence[Step], taps: Sequence[int]) -> list[Tensor]:
    x, outputs = x[None].contiguous(memory_format=torch.channels_last), []
    for index, step in enumerate(steps):
        x = step.portable(x)
        if index in taps:
            outputs.append(x.squeeze(0).float())
    return outputs


def run(x: Tensor, steps: Sequence[Step], taps: Sequence[int]) -> list[Tensor]:
    """Pass `(C, H, W)` through the steps, and return the outputs of those whose index is in `taps`."""
    if x.device.type != "cpu":
        return run_portable(x, steps, taps)
    keep = x.requires_grad and torch.is_grad_enabled()
    return [y.permute(2, 0, 1) for y in _Compiled.apply(x.float().permute(1, 2, 0).contiguous(), steps, taps, keep)]
