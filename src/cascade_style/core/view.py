"""What an objective sees of the picture being optimised: all of it, or one tile with its margins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from torch import Tensor

from ..nn.vgg import Features, stride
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

    def at(self, layer: str, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(N, C)` vectors for positions of the whole map, and which of them this view really holds."""
        x = self.owned(self[layer], layer)
        top, left = layer_size((self.tile.top, self.tile.left) if self.tile else (0, 0), layer)
        rows, columns = rows - top, columns - left
        inside = (rows >= 0) & (rows < x.shape[1]) & (columns >= 0) & (columns < x.shape[2])
        return x.permute(1, 2, 0)[rows * inside, columns * inside], inside


def layer_size(size: Size, layer: str) -> Size:
    return size[0] // stride(layer), size[1] // stride(layer)
