"""The backbone's view of a whole picture, and its statistics, gathered tile by tile so that memory stays bounded."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..nn.vgg import PIXELS, Features, reach
from ..ops.moments import Moments
from ..ops.resample import Size, size_of
from ..ops.rows import as_rows, moment_sums
from ..ops.tiles import Tile, tiles
from .context import Context
from .job import Exemplar, positions
from .picture import Picture
from .view import View, layer_size


def cut(size: Size, layers: Sequence[str], context: Context) -> list[Tile] | list[None]:
    """Return tiles whose margins make these layers exact, or `[None]` if the picture fits in one."""
    if context.fits_whole(size):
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


class Region:
    """The positions of one region of a picture, at each layer and in each tile."""

    def __init__(self, picture: Picture, label: str | None, size: Size, layers: Sequence[str]) -> None:
        self.counts: dict[str, int] = {}
        self._inside: dict[str, Tensor] = {}
        self._found: dict[tuple[str, Tile | None], Tensor] = {}
        for layer in layers:
            height, width = layer_size(size, layer)
            where = positions(picture, label, (height, width))
            self.counts[layer] = height * width if where is None else len(where)
            if where is not None:
                self._inside[layer] = (
                    where.new_zeros(height * width, dtype=torch.bool).index_fill_(0, where, True).view(height, width)
                )

    def where(self, view: View, layer: str) -> Tensor | None:
        """Return the indices of its positions in the view's own part, or None for all."""
        if layer in self._inside and (layer, view.tile) not in self._found:
            inside = view.owned(view.seen(self._inside[layer], layer), layer)
            self._found[layer, view.tile] = inside.flatten().nonzero()[:, 0]
        return self._found.get((layer, view.tile))


def region_sums(regions: Sequence[Region], view: View) -> list[Tensor]:
    """Return this view's share of each mean and Gram matrix: region after region, and layer after layer."""
    sums: list[list[Tensor]] = [[] for _ in regions]
    for layer in regions[0].counts if regions else ():
        rows, places = as_rows(view.owned(view[layer], layer)), [region.where(view, layer) for region in regions]
        some = [where for where in places if where is not None]
        # They are picked out together, as each picking would cost a gradient of the layer's whole size.
        parts = iter(rows.index_select(0, torch.cat(some)).split(list(map(len, some))) if some else ())
        for found, region, where in zip(sums, regions, places, strict=True):
            found += [part / region.counts[layer] for part in moment_sums(rows if where is None else next(parts))]
    return [part for found in sums for part in found]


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
        regions = {label: Region(picture, label, size, layers) for label in (None, *picture.masks)}
        seen = views(picture.resized(size).pixels, layers, context)
        found = as_moments(add_up(region_sums(list(regions.values()), view) for view in seen))
        return {label: found[i * len(layers) : (i + 1) * len(layers)] for i, label in enumerate(regions)}

    return picture.remember(("moments", size, layers, context.backbone), measure)


def exemplar_moments(exemplar: Exemplar, layers: tuple[str, ...], context: Context) -> list[Moments]:
    return region_moments(exemplar.style, exemplar.size, layers, context)[exemplar.label]
