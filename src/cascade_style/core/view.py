"""What an objective sees of the picture being optimised: all of it, or one tile with its margins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from torch import Tensor

from ..nets.vgg import Features, stride
from ..ops.resample import Size
from ..ops.tiles import Tile


@dataclass(frozen=True, eq=False)
class View(Mapping[str, Tensor]):
    """`(C, H, W)` features by layer; the layer "pixels" is the picture itself."""

    features: Features
    step: int = 0
    tile: Tile | None = None

    def __getitem__(self, layer: str) -> Tensor:
        return self.features[layer]

    def __iter__(self) -> Iterator[str]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def owned(self, x: Tensor, layer: str) -> Tensor:
        """Cut the margins off a map that is laid out like this view's layer."""
        return x if self.tile is None else self.tile.without_margins(x, stride(layer))

    def seen(self, whole: Tensor, layer: str) -> Tensor:
        """Cut a map of the whole picture down to what this view holds of the layer."""
        return whole if self.tile is None else self.tile.with_margins(whole, stride(layer))


def layer_size(size: Size, layer: str) -> Size:
    return size[0] // stride(layer), size[1] // stride(layer)
