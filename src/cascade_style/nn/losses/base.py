"""What the losses share: batches, targets that follow `.to()`, and the backbone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...ops.moments import Moments, moments
from ...ops.rows import as_rows
from ..modes import constant, full_precision
from ..vgg import PIXELS, Features, Vgg

Pictures = Tensor | Mapping[str, Tensor]
"""`(N, 3, H, W)` pixels, or what a `Vgg` makes of them. A single picture may go without its batch dimension."""


def pixels_of(x: Pictures) -> Tensor:
    return x if isinstance(x, Tensor) else x[PIXELS]


def _precise(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


class Kept(nn.Module):
    """Named constants that follow `.to()`, and stay out of a `state_dict`."""

    def __init__(self, values: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name, value in values.items():
            self.register_buffer(name, value.detach(), persistent=False)

    def __getitem__(self, name: str) -> Tensor:
        return _precise(getattr(self, name))


class Loss(nn.Module):
    """A subclass says what it keeps of one target, and how it compares one picture with that."""

    layers: tuple[str, ...] = (PIXELS,)

    def __init__(self) -> None:
        super().__init__()
        self.targets = nn.ModuleList()

    def compare(self, x: Features, target: Any) -> Tensor:
        raise NotImplementedError

    def prepare(self, target: Features) -> nn.Module:
        raise NotImplementedError

    def read(self, x: Pictures) -> Mapping[str, Tensor]:
        return {PIXELS: x} if isinstance(x, Tensor) else x

    def _each(self, x: Pictures) -> list[Features]:
        first = pixels_of(x)
        if first.ndim not in (3, 4) or first.shape[-3] != 3 or not first.is_floating_point():
            raise ValueError(f"expected floats of shape (N, 3, H, W), not {first.dtype} of shape {tuple(first.shape)}")
        maps = self.read(x)
        if missing := [layer for layer in self.layers if layer not in maps]:
            raise ValueError(f"{type(self).__name__} reads {', '.join(missing)}, which the features lack")
        wanted = {layer: _precise(maps[layer]) for layer in (PIXELS, *self.layers)}
        if first.ndim == 3:
            return [wanted]
        return [dict(zip(wanted, one, strict=True)) for one in zip(*map(_unbound, wanted.values()), strict=True)]

    def prepared(
        self, target: Pictures, prepare: Callable[[Features], nn.Module], **planes: Tensor | None
    ) -> list[nn.Module]:
        """Prepare each of a batch of targets, with its own of each `(N, 1, H, W)` plane that is given."""
        kept = []
        with constant(), full_precision(pixels_of(target).device):
            for index, one in enumerate(self._each(target)):
                one |= {k: x if x.ndim == 3 else x[index % len(x)] for k, x in planes.items() if x is not None}
                kept.append(prepare({k: x.clone() if x.is_inference() else x.detach() for k, x in one.items()}))
        return kept

    def aim_at(self, target: Pictures, **planes: Tensor | None) -> None:
        self.targets.extend(self.prepared(target, self.prepare, **planes))

    def forward(self, x: Pictures) -> Tensor:
        pictures = self._each(x)
        targets: Sequence[nn.Module | None] = list(self.targets) or [None]
        if len(targets) not in (1, len(pictures)):
            raise ValueError(
                f"there are {len(targets)} targets for {len(pictures)} pictures; give one, or one for each"
            )
        with full_precision(pictures[0][PIXELS].device):
            values = [self.compare(one, targets[index % len(targets)]) for index, one in enumerate(pictures)]
        return values[0] if len(values) == 1 else torch.stack(values).mean()


def _unbound(x: Tensor) -> Sequence[Tensor]:
    return [x.squeeze(0)] if len(x) == 1 else x.unbind()


class FeatureLoss(Loss):
    def __init__(self, target: Pictures, layers: Iterable[str], backbone: Vgg | None) -> None:
        super().__init__()
        pixels = _precise(pixels_of(target))
        self.layers, self.backbone = tuple(layers), backbone or Vgg(device=pixels.device).to(pixels.dtype)

    def read(self, x: Pictures) -> Mapping[str, Tensor]:
        return self.backbone(x, self.layers) if isinstance(x, Tensor) else x


def color_variance(pictures: Iterable[Tensor], weights: Iterable[float] = (1.0,)) -> Tensor:
    """Return the unit in which errors of colour are measured. It has a floor, for a style of one colour."""
    spreads = [weight * x.var((1, 2), correction=0).mean() for x, weight in zip(pictures, weights, strict=True)]
    return torch.stack(spreads).sum() + 0.005


def map_moments(x: Tensor) -> Moments:
    return moments(as_rows(x))
