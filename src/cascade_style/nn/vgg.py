"""The backbone: VGG-16 or VGG-19 with frozen weights, read at any of its ReLUs."""

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ..errors import StyleError
from ..kernels.dispatch import rounding
from .hub import weights_file
from .layers import Convolution, Pooling, Stem, Step, frozen, run
from .modes import constant, full_precision

PIXELS = "pixels"
Features = dict[str, Tensor]
"""`(C, H, W)` maps, or batches of them, by layer name. They are stored channels last."""
PoolingKind = Literal["max", "average"]

_BLOCKS = {13: (2, 2, 3, 3, 3), 16: (2, 2, 4, 4, 4)}
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CAFFE_RMS = {"relu1": 50.0, "relu2": 246.0, "relu3": 324.0, "relu4": 1010.0, "relu4_2": 780.0, "relu5": 130.0}


@cache
@constant()
def _statistics(device: torch.device) -> Tensor:
    return torch.tensor([_MEAN, _DEVIATION], device=device)[..., None, None]


def standardised(pixels: Tensor) -> Tensor:
    """Scale a picture as networks trained on ImageNet expect."""
    mean, deviation = _statistics(pixels.device).to(pixels.dtype)
    return (pixels - mean) / deviation


def stride(layer: str) -> int:
    """Return the pixels between neighbouring positions of a layer.

    >>> stride("pixels"), stride("relu1_2"), stride("relu4_1")
    (1, 1, 8)
    """
    return 1 if layer == PIXELS else 2 ** (int(layer[4]) - 1)


def reach(layer: str) -> int:
    """Return how many pixels beyond its own cell a position of this layer can see, in the deeper backbone."""
    block, index = int(layer[4]), int(layer[6])
    return sum(count * 2**i for i, count in enumerate(_BLOCKS[16][: block - 1])) + index * stride(layer)


class Vgg(nn.Module):
    """VGG-16 or VGG-19 (Simonyan and Zisserman 2015), frozen, and read at any of its ReLUs.

    It takes `(N, 3, H, W)` sRGB from 0 to 1, and gives a dict of `(N, C, h, w)` maps by layer, with the input as
    "pixels". `weights` is a safetensors file with torchvision's names. Without one, the named network is downloaded
    once.
    Departure: the first convolution repeats the border, which zeros would turn into an edge.

    >>> Vgg(["relu2_1", "relu4_1"])(torch.rand(2, 3, 32, 48))["relu4_1"].shape
    torch.Size([2, 512, 4, 6])
    """

    def __init__(
        self,
        layers: Iterable[str] | None = None,
        pooling: PoolingKind = "max",
        name: str = "vgg16",
        weights: str | os.PathLike[str] | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        super().__init__()
        convolutions, self._rms = _read(*_located(name, weights), torch.device(device))
        counts = enumerate(_BLOCKS[len(convolutions)], 1)
        self.layers = [f"relu{block}_{index}" for block, count in counts for index in range(1, count + 1)]
        self.taps, self.pooling = tuple(self.layers if layers is None else layers), pooling
        for layer, (weight, bias) in zip(self.layers, convolutions, strict=True):
            self.register_buffer(f"{layer}_weight", weight, persistent=False)
            self.register_buffer(f"{layer}_bias", bias, persistent=False)

    def forward(
        self, x: Tensor, layers: Iterable[str] | None = None, pooling: PoolingKind | None = None, source: str = PIXELS
    ) -> Features:
        """Return the `layers` for `x`, which is pictures or the features of the `source` layer."""
        wanted, names = set(self.taps if layers is None else layers) - {source}, [PIXELS, *self.layers]
        if missing := wanted - set(names):
            raise StyleError(f"this backbone has no layer {min(missing)}")
        if not wanted:
            return {source: x}
        steps: list[Step] = []
        taps, first = {}, self.get_buffer("relu1_1_weight")
        if x.device != first.device:
            raise ValueError(f"the pictures are on {x.device} and the network on {first.device}; move it with .to()")
        for name in names[names.index(source) + 1 : max(map(names.index, wanted)) + 1]:
            if name.endswith("_1") and name != "relu1_1":
                steps.append(Pooling(largest=(pooling or self.pooling) == "max"))
            if name in wanted:
                taps[name] = len(steps)
            weights = (getattr(self, f"{name}_{part}") for part in ("weight", "bias"))
            steps.append(frozen(Stem if name == "relu1_1" else Convolution, *weights))
        start = x.to(first.dtype)
        if source == PIXELS:
            start = F.pad(standardised(start), (1, 1, 1, 1), mode="replicate")
        return {source: x, **dict(zip(taps, run(start, steps, list(taps.values())), strict=True))}

    def caffe_gain(self, layer: str) -> float:
        """Return the factor that brings a layer to the scale of the Caffe VGG-19, for which papers give weights."""
        if layer not in self._rms:
            like = self.get_buffer("relu1_1_weight")
            with constant(), full_precision(like.device), rounding(False):
                wanted = self.layers[: self.layers.index(layer) + 1] if layer in self.layers else [layer]
                features = self(_dead_leaves().to(like.device), wanted, "max")
            self._rms.update({k: max(float(x.float().square().mean().sqrt()), 1e-12) for k, x in features.items()})
        return _CAFFE_RMS.get(layer, _CAFFE_RMS[layer[:5]]) / self._rms[layer]


def _dead_leaves(side: int = 128, count: int = 1500) -> Tensor:
    """Return a fixed pile of discs, which has the edge and scale statistics of a natural picture."""
    generator, axis = torch.Generator().manual_seed(0), torch.arange(side) / side
    x, y, radius = torch.rand(3, count, generator=generator)
    room = 0.015**2 / (radius + 0.005) - (axis[:, None] - x) ** 2
    topmost = torch.stack([((row - y) ** 2 < room).byte().argmax(1) for row in axis])
    colors = 0.2 + 0.4 * torch.rand(count, 1, generator=generator) + 0.2 * torch.rand(count, 3, generator=generator)
    return colors[topmost].permute(2, 0, 1)


class _File(NamedTuple):
    convolutions: list[tuple[Tensor, Tensor]]
    rms: dict[str, float]
    """Of each layer that has been asked for, on a fixed picture."""


def _located(name: str, weights: str | os.PathLike[str] | None) -> tuple[Path, int]:
    if weights and not Path(weights).is_file():
        raise StyleError(f"{weights}: no such weights file")
    path = Path(weights) if weights else weights_file(name)
    return path, path.stat().st_mtime_ns


@lru_cache(maxsize=2)
@constant()
def _read(path: Path, _modified: int, device: torch.device) -> _File:
    try:
        with safe_open(path, "pt") as file:
            names = sorted(file.keys(), key=lambda name: (len(name), name))
            layers = [n.removesuffix("weight") for n in names if n.startswith("features.") and n.endswith(".weight")]
            convolutions = [(file.get_tensor(n + "weight"), file.get_tensor(n + "bias")) for n in layers]
    except (SafetensorError, OSError) as error:
        raise StyleError(f"{path}: not a whole safetensors file; download it again") from error
    inputs = [3] + [len(weight) for weight, _ in convolutions]
    if len(convolutions) not in _BLOCKS or any(
        weight.shape[1:] != (channels, 3, 3) or bias.shape != weight.shape[:1] or len(bias) % 64
        for (weight, bias), channels in zip(convolutions, inputs, strict=False)
    ):
        raise StyleError(f"{path}: not VGG-16 or VGG-19 weights with torchvision's names (features.0.weight, ...)")
    return _File(
        [(weight.to(device, torch.float32), bias.to(device, torch.float32)) for weight, bias in convolutions], {}
    )


@lru_cache(maxsize=4)
def _shared(path: Path, _modified: int, device: torch.device, pooling: PoolingKind) -> Vgg:
    return Vgg(None, pooling, weights=path, device=device)


def load_vgg(name: str, weights: Path | None, device: torch.device, pooling: PoolingKind = "max") -> Vgg:
    """Return the backbone that runs share. What is remembered of a style's features is filed under it."""
    return _shared(*_located(name, weights), device, pooling)
