"""VGG-16 as the decoders see it."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import Tensor

from .vgg import PIXELS, Features, PoolingKind, Vgg


def tap(level: int) -> str:
    return f"relu{level}_1"


@dataclass(frozen=True)
class Encoder:
    """Features in units of each channel's RMS over the training pictures."""

    vgg: Vgg
    units: dict[str, Tensor]

    def __call__(
        self, x: Tensor, layers: Iterable[str], pooling: PoolingKind = "max", source: str = PIXELS
    ) -> Features:
        features = self.vgg(x if source == PIXELS else x * self.units[source], layers, pooling, source)
        return {name: y / self.units[name] for name, y in features.items() if name != source}

    def at(self, pixels: Tensor, level: int) -> Tensor:
        return self(pixels, [tap(level)])[tap(level)]
