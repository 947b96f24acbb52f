"""Frozen layers. On the CPU they run as compiled kernels with a backward pass of their own; elsewhere, as torch's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..kernels import pooling, stem, winograd
from ..kernels.dispatch import compiled, rounds
from ..ops.resample import batched
from .modes import constant


def uses_bfloat16(device: torch.device) -> bool:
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
    _transformed: dict[tuple[bool, bool], Tensor] = field(default_factory=dict)

    def _points(self, reverse: bool) -> Tensor:
        if (key := (reverse, rounds())) not in self._transformed:
            points = winograd.transform(self.weight, reverse)
            self._transformed[key] = winograd.rounded(points) if rounds() else points
        return self._transformed[key]

    @cached_property
    def _for_device(self) -> tuple[Tensor, Tensor]:
        """The weights in the type and layout that the device convolves in, so that no step has to convert them."""
        kind = (
            torch.bfloat16
            if self.weight.dtype == torch.float32 and uses_bfloat16(self.weight.device)
            else self.weight.dtype
        )
        with constant():
            return self.weight.to(kind, memory_format=torch.channels_last), self.bias.to(kind)

    def portable(self, x: Tensor) -> Tensor:
        weight, bias = self._for_device
        return F.conv2d(x.to(weight.dtype), weight, bias, padding=1).relu_()

    def forward(self, x: Tensor) -> Tensor:
        return winograd.convolve_relu(x, self._points(False), self.bias)

    def backward(self, gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return winograd.convolve_relu_gradient(gradient, y, self._points(True))


@dataclass
class Stem:
    """A 3×3 convolution of RGB that is already padded, and its ReLU."""

    weight: Tensor
    bias: Tensor

    @cached_property
    def _taps(self) -> Tensor:
        return self.weight.permute(2, 3, 1, 0).contiguous()

    def portable(self, x: Tensor) -> Tensor:
        return F.conv2d(x.to(self.weight.dtype), self.weight, self.bias).relu_()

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


_STEPS = WeakIdKeyDictionary()


def frozen(kind: type[Convolution] | type[Stem], weight: Tensor, bias: Tensor) -> Step:
    """Return the step for a module's weights. Modules that share them share what is worked out from them."""
    state = weight.device, weight.data_ptr(), weight._version
    if _STEPS.get(weight, (None,))[0] != state:
        _STEPS[weight] = state, kind(weight.detach(), bias.detach())
    return _STEPS[weight][1]


def forget_steps() -> None:
    """Free what was worked out from the weights. For VGG-16 that is 150 MB, most of it for the deep layers."""
    _STEPS.clear()


class _Compiled(torch.autograd.Function):
    """All the steps as one node, so that a tap's gradient is added in place and not into a fresh tensor."""

    @staticmethod
    def _through(x: Tensor, steps: Sequence[Step], taps: Sequence[int], keep: bool) -> tuple[list[Tensor], list[Any]]:
        kept, outputs = list[Tensor | None]([x]), []
        for index, step in enumerate(steps):
            x = step.forward(x)
            if keep:  # The stem's output is the largest map and the cheapest, so the way back makes it again.
                kept.append(None if isinstance(step, Stem) and index not in taps else x.detach())
            if index in taps:
                outputs.append(x)
        return outputs, kept

    @staticmethod
    def forward(ctx: Any, x: Tensor, steps: Sequence[Step], taps: Sequence[int], keep: bool) -> tuple[Tensor, ...]:
        # What is kept is a plain list, so that the way back can free each map in turn.
        outputs, ctx.kept = _Compiled._through(x.detach(), steps, taps, keep)
        ctx.steps, ctx.taps = steps, taps
        ctx.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        # Only the input is left if the graph was retained after an earlier way back.
        kept = ctx.kept if len(ctx.kept) > 1 else _Compiled._through(ctx.kept[0], ctx.steps, ctx.taps, True)[1]
        tapped, gradient = dict(zip(ctx.taps, gradients, strict=True)), None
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
    y, outputs = (x if x.ndim == 4 else x[None]).contiguous(memory_format=torch.channels_last), []
    for index, step in enumerate(steps):
        y = step.portable(y)
        if index in taps:
            outputs.append((y if x.ndim == 4 else y.squeeze(0)).to(x.dtype))
    return outputs


def run(x: Tensor, steps: Sequence[Step], taps: Sequence[int]) -> list[Tensor]:
    """Pass `(C, H, W)`, or a batch, through the steps, and return the outputs of those whose index is in `taps`."""
    if not compiled(x):
        return run_portable(x, steps, taps)
    if x.ndim == 4:
        each = zip(*(run(one, steps, taps) for one in ([x.squeeze(0)] if len(x) == 1 else x)), strict=True)
        return [batched(y[0]) if len(y) == 1 else torch.cat(list(map(batched, y))) for y in each]
    keep = x.requires_grad and torch.is_grad_enabled()
    return [y.permute(2, 0, 1) for y in _Compiled.apply(x.permute(1, 2, 0).contiguous(), steps, taps, keep)]
