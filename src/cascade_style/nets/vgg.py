"""The backbone: VGG-16 or VGG-19 with frozen weights, read at any of its ReLUs."""

import copy
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, cast

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import StyleError
from .hub import weights_file
from .layers import Convolution, Pooling, Stem, Step, run

PIXELS = "pixels"
Features = dict[str, Tensor]
"""`(C, H, W)` maps by layer name. They are stored channels last."""
PoolingKind = Literal["max", "average"]

_BLOCKS = {13: (2, 2, 3, 3, 3), 16: (2, 2, 4, 4, 4)}
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CAFFE_RMS = {"relu1": 50.0, "relu2": 246.0, "relu3": 324.0, "relu4": 1010.0, "relu4_2": 780.0, "relu5": 130.0}


@cache
def _statistics(device: torch.device) -> Tensor:
    return torch.tensor([_MEAN, _DEVIATION], device=device)[..., None, None]


def standardised(pixels: Tensor) -> Tensor:
    """Scale a picture as networks trained on ImageNet expect."""
    mean, deviation = _statistics(pixels.device)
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


class Vgg:
    """Convolutions in torchvision's convention. The first repeats the border, which zeros would turn into an edge."""

    def __init__(self, convolutions: list[tuple[Tensor, Tensor]], device: torch.device) -> None:
        self.device, self.pooling = device, cast(PoolingKind, "max")
        self._kinds = {self.pooling: self}
        self._rms: dict[str, float] = {}
        self._steps: dict[str, Step] = {}
        weights = iter(convolutions)
        for block, count in enumerate(_BLOCKS[len(convolutions)], 1):
            for index in range(1, count + 1):
                kind = Convolution if self._steps else Stem
                self._steps[f"relu{block}_{index}"] = kind(*(w.to(device, torch.float32) for w in next(weights)))

    def pooled(self, kind: PoolingKind) -> "Vgg":
        """Return the same network, with this as its usual pooling."""
        if kind not in self._kinds:
            twin = copy.copy(self)
            twin.pooling, self._kinds[kind] = kind, twin
        return self._kinds[kind]

    @property
    def layers(self) -> list[str]:
        return list(self._steps)

    def __call__(
        self, x: Tensor, layers: Iterable[str], pooling: PoolingKind | None = None, source: str = PIXELS
    ) -> Features:
        """Return the `layers` for `x`, which is a picture or the features of the `source` layer."""
        wanted, names = set(layers) - {source}, [PIXELS, *self._steps]
        if missing := wanted - set(names):
            raise StyleError(f"this backbone has no layer {min(missing)}")
        if not wanted:
            return {source: x}
        steps: list[Step] = []
        taps = {}
        for name in names[names.index(source) + 1 : max(map(names.index, wanted)) + 1]:
            if name.endswith("_1") and name != "relu1_1":
                steps.append(Pooling(largest=(pooling or self.pooling) == "max"))
            if name in wanted:
                taps[name] = len(steps)
            steps.append(self._steps[name])
        start = x
        if source == PIXELS:
            start = F.pad(standardised(x), (1, 1, 1, 1), mode="replicate")
        return {source: x, **dict(zip(taps, run(start, steps, list(taps.values())), strict=True))}

    def caffe_gain(self, layer: str) -> float:
        """Return the factor that brings a layer to the scale of the Caffe VGG-19, for which papers give weights."""
        if layer not in self._rms:
            features = self(_dead_leaves().to(self.device), self.layers[: self.layers.index(layer) + 1], "max")
            self._rms |= {name: max(float(x.square().mean().sqrt()), 1e-12) for name, x in features.items()}
        return _CAFFE_RMS.get(layer, _CAFFE_RMS[layer[:5]]) / self._rms[layer]


def _dead_leaves(side: int = 128, count: int = 1500) -> Tensor:
    """Return a fixed pile of discs, which has the edge and scale statistics of a natural picture."""
    generator, axis = torch.Generator().manual_seed(0), torch.arange(side) / side
    x, y, radius = torch.rand(3, count, generator=generator)
    room = 0.015**2 / (radius + 0.005) - (axis[:, None] - x) ** 2
    topmost = torch.stack([((row - y) ** 2 < room).byte().argmax(1) for row in axis])
    colours = 0.2 + 0.4 * torch.rand(count, 1, generator=generator) + 0.2 * torch.rand(count, 3, generator=generator)
    return colours[topmost].permute(2, 0, 1)


@lru_cache(maxsize=2)
def _read(path: Path, _modified: int, device: torch.device) -> Vgg:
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
    return Vgg(convolutions, device)


def load_vgg(name: str, weights: Path | None, device: torch.device) -> Vgg:
    """Return the named backbone, or the one in a local file. It is kept for later runs."""
    if weights and not weights.is_file():
        raise StyleError(f"{weights}: no such weights file")
    path = weights or weights_file(name)
    return _read(path, path.stat().st_mtime_ns, device)
