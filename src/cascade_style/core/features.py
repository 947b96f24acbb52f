"""The backbone's view of a whole picture, and its statistics, gathered tile by tile so that memory stays bounded."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from ..nn.vgg import PIXELS, Features, reach
from ..ops.moments import Moments
from ..ops.resample import Size, size_of
from ..ops.rows import as_rows, group_sums, moment_sums
from ..ops.tiles import Tile, tiles
from .context import Context
from .job import Exemplar, membership
from .picture import Picture
from .view import View, layer_size


def cut(size: Size, layers: Sequence[str], context: Context) -> list[Tile] | list[None]:
    """Return tiles whose margins make these layers exact, or `[None]` if the picture fits in one."""
    if context.fits_whole(size, layers):
        return [None]
    return tiles(size, context.tile_pixels, max(map(reach, layers), default=1))


def extract(pixels: Tensor, layers: Sequence[str], context: Context) -> Features:
    """Return the backbone's features, without loading it if only the pixels are wanted."""
    return context.backbone(pixels, layers) if layers else {PIXELS: pixels}


def views(pixels: Tensor, layers: Sequence[str], context: Context, step: int = 0) -> Iterator[View]:
    for tile in cut(size_of(pixels), layers, context):
        yield View(extract(tile.with_margins(pixels) if tile else pixels, layers, context), step, tile)


def whole(pixels: Tensor, layers: Sequence[str], context: Context) -> Features:
    """Return the layers as whole maps, never holding the shallower ones whole."""
    maps: Features = {}
    for view in views(pixels, layers, context):
        if view.tile is None:
            return {layer: view[layer] for layer in layers}
        for layer in layers:
            if layer not in maps:
                maps[layer] = pixels.new_empty(*layer_size(size_of(pixels), layer), len(view[layer])).permute(2, 0, 1)
            view.owned(view.seen(maps[layer], layer), layer).copy_(view.owned(view[layer], layer))
    return maps


def gathered(seen: Iterator[View], where: dict[str, Tensor], size: Size) -> Features:
    """Return each layer's `(N, C)` vectors at some positions of its whole map, from the tiles that own them."""
    found: Features = {}
    for view in seen:
        for layer, places in where.items():
            width = layer_size(size, layer)[1]
            vectors, inside = view.at(layer, places // width, places % width)
            found[layer] = vectors.where(inside[:, None], found.get(layer, vectors))
    return found


class RegionSums:
    """The first and second moments of some regions, at each layer, as sums that can be gathered tile by tile.

    `inside` gives a layer's `(h, w)` boolean masks, with None for the whole picture. If they are `disjoint` and cover
    it, the way back is quicker.
    """

    def __init__(
        self, inside: Callable[[Size], list[Tensor | None]], size: Size, layers: Sequence[str], disjoint: bool = False
    ) -> None:
        self._inside, self._disjoint = {layer: inside(layer_size(size, layer)) for layer in layers}, disjoint
        self.counts = {
            layer: [math.prod(layer_size(size, layer)) if mask is None else int(mask.sum()) for mask in masks]
            for layer, masks in self._inside.items()
        }
        self._places: dict[tuple[str, Tile | None], list[Tensor]] = {}

    @classmethod
    def of(cls, picture: Picture, labels: Sequence[str | None], size: Size, layers: Sequence[str]) -> "RegionSums":
        return cls(lambda grid: [membership(picture, label, grid) for label in labels], size, layers)

    def _placed(self, view: View, layer: str) -> list[Tensor]:
        """Return each region's positions in the view's own part of a layer, and last those of the view's margins."""
        if (layer, view.tile) not in self._places:
            size = size_of(view[layer])
            index = torch.arange(math.prod(size), device=view[layer].device)
            own = view.owned(index.view(size), layer)
            masks = (view.owned(view.seen(mask, layer), layer) for mask in self._inside[layer] if mask is not None)
            margins = index[torch.ones_like(index, dtype=torch.bool).index_fill_(0, own.flatten(), False)]
            self._places[layer, view.tile] = [*(own[mask] for mask in masks), margins]
        return self._places[layer, view.tile]

    def _sums(self, view: View, layer: str) -> list[Tensor]:
        rows, (*places, margins) = as_rows(view[layer]), self._placed(view, layer)
        if self._disjoint:
            return list(group_sums(rows, places, margins))
        # They are picked out together, as each picking would cost a gradient of the layer's whole size.
        parts = iter(rows.index_select(0, torch.cat(places)).split(list(map(len, places))) if places else ())
        each = (
            as_rows(view.owned(view[layer], layer)) if mask is None else next(parts) for mask in self._inside[layer]
        )
        return [x for part in each for x in moment_sums(part)]

    def __call__(self, view: View) -> list[Tensor]:
        """Return this view's share of each mean and Gram matrix: layer after layer, and region after region."""
        return [
            part / max(1, counts[index // 2])
            for layer, counts in self.counts.items()
            for index, part in enumerate(self._sums(view, layer))
        ]

    def moments(self, pixels: Tensor, context: Context) -> list[Moments]:
        return as_moments(add_up(map(self, views(pixels, list(self.counts), context))))


def add_up(parts: Iterator[list[Tensor]]) -> list[Tensor]:
    totals = next(parts)
    for part in parts:
        totals = [a + b for a, b in zip(totals, part, strict=True)]
    return totals


def as_moments(sums: list[Tensor]) -> list[Moments]:
    return [Moments(*sums[i : i + 2]) for i in range(0, len(sums), 2)]


def region_moments(
    picture: Picture, size: Size, layers: tuple[str, ...], context: Context
) -> dict[str | None, list[Moments]]:
    """Return the moments at each layer, for the whole picture (None) and for each of its regions."""

    def measure() -> dict[str | None, list[Moments]]:
        labels = [None, *picture.masks]
        found = RegionSums.of(picture, labels, size, layers).moments(picture.resized(size).pixels, context)
        return {label: found[index :: len(labels)] for index, label in enumerate(labels)}

    return picture.remember(("moments", size, layers, context.backbone), measure)


def exemplar_moments(exemplar: Exemplar, layers: tuple[str, ...], context: Context) -> list[Moments]:
    return region_moments(exemplar.style, exemplar.size, layers, context)[exemplar.label]
