"""VGG-16 as the decoders see it."""

from collections.abc import Iterable

from safetensors.torch import load_file
from torch import Tensor, nn

from .hub import FOLDER
from .modes import constant
from .vgg import PIXELS, Features, PoolingKind, Vgg


def tap(level: int) -> str:
    return f"relu{level}_1"


class Encoder(nn.Module):
    """VGG-16 in the units that the decoders take: each channel's RMS over their training pictures.

    It takes `(N, 3, H, W)` pictures, and gives a dict of `(N, C, h, w)` maps. See `Decoder` for an example.
    """

    def __init__(self, vgg: Vgg | None = None, units: dict[str, Tensor] | None = None) -> None:
        super().__init__()
        self.vgg = vgg or Vgg()
        with constant():
            for name, x in (units or load_file(FOLDER / "units.safetensors")).items():
                self.register_buffer(name, x.to(next(self.vgg.buffers()).device), persistent=False)

    def forward(self, x: Tensor, layers: Iterable[str], pooling: PoolingKind = "max", source: str = PIXELS) -> Features:
        features = self.vgg(x if source == PIXELS else x * getattr(self, source), layers, pooling, source)
        return {name: y / getattr(self, name) for name, y in features.items() if name != source}

    def at(self, pixels: Tensor, level: int) -> Tensor:
        return self(pixels, [tap(level)])[tap(level)]
