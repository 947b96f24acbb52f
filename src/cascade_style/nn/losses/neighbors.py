"""The losses of Neural Neighbor Style Transfer (Kolkin et al. 2022)."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ...ops.columns import agreement, on_grid, stacked_cosine
from ...ops.patches import leading_axes, nearest, project, unused_bonus
from ...ops.resample import Size, size_of
from ...ops.rows import as_rows
from ...ops.sampling import few_of
from ..vgg import PIXELS, Features, Vgg
from .base import FeatureLoss, Kept, Pictures

NeighborForm = Literal["layers", "stacked"]
MOST_COLUMNS = 28_000
"""Past this a style's columns are thinned, so matching grows with the pixels and not with their square."""
_CELL, _AXIS_SAMPLES = 4, 4096


def grid_of(size: Size) -> Size:
    """Return the grid on which a picture's hypercolumns lie."""
    return size[0] // _CELL, size[1] // _CELL


def match_columns(
    features: Mapping[str, Tensor],
    grid: Size,
    rows: Features,
    form: NeighborForm,
    dimensions: int,
    variety: float,
    bias: Tensor | None = None,
    guides: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """Return, for each position of the grid, which of a style's `(N, C)` rows has the largest centred cosine.

    Each layer is first divided by its width, as in the paper, or else by its spread, so that all count alike. Each
    row's `bias` is added to its cosine, and so is the product of the `guides` of the position and the row.
    """
    sample = [few_of(x, _AXIS_SAMPLES) - x.mean(0) for x in rows.values()]
    units = [1 / x.shape[1] if form == "stacked" else (x.square().sum(1).mean() + 1e-6).rsqrt() for x in sample]
    joined = torch.cat([x * unit for x, unit in zip(sample, units, strict=True)], 1)
    axes = leading_axes(joined, dimensions) if 0 < dimensions < joined.shape[1] else None
    blocks = [None] * len(sample) if axes is None else axes.split([x.shape[1] for x in sample])

    def described(layers: list[Tensor]) -> Tensor:
        parts = [project(x, block) * unit for x, block, unit in zip(layers, blocks, units, strict=True)]
        columns = torch.cat(parts, 1) if axes is None else torch.stack(parts).sum(0)
        return F.normalize(columns - columns.mean(0), dim=1)

    keys, queries = described(list(rows.values())), described([as_rows(on_grid(features[k], grid)) for k in rows])
    bias = (keys.new_zeros(len(keys)) if bias is None else bias) + unused_bonus(keys, queries, variety)
    if guides:
        queries, keys = torch.cat([queries, guides[0]], 1), torch.cat([keys, guides[1]], 1)
    return nearest(queries, keys, bias)[1]


def column_error(
    rows: Features, chosen: Tensor, grid: Size, sizes: Mapping[str, Size], form: NeighborForm
) -> Callable[[Mapping[str, Tensor]], Tensor]:
    """Return the function that gives 1 less the mean cosine of features of these sizes with the chosen rows."""
    if form == "stacked":
        cosine = stacked_cosine([rows[k] for k in sizes], chosen)
        return lambda features: 1 - cosine([as_rows(on_grid(features[k], grid)) for k in sizes])
    means, goals = {layer: x.mean(0) for layer, x in rows.items()}, {}
    for layer, x in rows.items():
        goal = x[chosen].sub_(means[layer])
        F.normalize(goal, dim=1, out=goal)
        # For a layer coarser than the grid, it is cheaper to average the goals than to enlarge the layer.
        goals[layer] = on_grid(goal.unflatten(0, grid).permute(2, 0, 1), min(sizes[layer], grid))

    def by_layer(features: Mapping[str, Tensor]) -> Tensor:
        cosines = [agreement(as_rows(on_grid(features[k], size_of(x))), means[k], as_rows(x)) for k, x in goals.items()]
        return 1 - torch.stack(cosines).mean()

    return by_layer


class NeighborLoss(FeatureLoss):
    """Pull each hypercolumn to its nearest one in a style of any size (Kolkin et al. 2022, Eq. 1-3).

    L = 1 − mean cosine, on a grid of 4 pixels, with the columns of largest centred cosine, which are searched for at
    every call. The "layers" form averages each layer's centred cosine; "stacked" is the paper's, of all layers over
    their widths. `variety`, from 0 to 1, favours the style's columns that nothing matches well.

    >>> style = torch.rand(1, 3, 32, 32)
    >>> bool(NeighborLoss(style)(style) < NeighborLoss(style)(style.flip(3)))
    True
    """

    def __init__(
        self,
        style: Pictures,
        layers: Iterable[str] = ("relu1_1", "relu2_1", "relu3_1", "relu3_3", "relu4_1"),
        form: NeighborForm = "layers",
        dimensions: int = 96,
        variety: float = 0.0,
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(style, layers, backbone)
        self.form, self.dimensions, self.variety = form, dimensions, variety
        self.aim_at(style)

    def prepare(self, target: Features) -> Kept:
        grid = grid_of(size_of(target[PIXELS]))
        return Kept({layer: few_of(as_rows(on_grid(target[layer], grid)), MOST_COLUMNS) for layer in self.layers})

    def compare(self, x: Features, target: Kept) -> Tensor:
        rows, grid = {layer: target[layer] for layer in self.layers}, grid_of(size_of(x[PIXELS]))
        with torch.no_grad():
            chosen = match_columns(x, grid, rows, self.form, self.dimensions, self.variety)
        return column_error(rows, chosen, grid, {layer: size_of(x[layer]) for layer in rows}, self.form)(x)


def centred_units(rows: Tensor) -> Tensor:
    return F.normalize(rows - rows.mean(0), dim=1)


def nearest_units(rows: Tensor, units: Tensor) -> Tensor:
    """Return, for each of `(N, C)` vectors, the one of some `centred_units` that has the largest centred cosine."""
    return units[nearest(rows.detach() - rows.detach().mean(0), units)[1]]


def splitting_error(rows: Tensor, goals: Tensor) -> Tensor:
    return 1 - agreement(rows - rows.mean(0), torch.zeros_like(goals[0]), goals)


class SplittingLoss(FeatureLoss):
    """Feature splitting (Kolkin et al. 2022, section 3.3): each layer goes to its own nearest vectors in the style.

    L = Σ over layers of 1 − mean centred cosine, on `samples` evenly spread positions and twice as many of the style's.

    >>> style = torch.rand(1, 3, 32, 32)
    >>> bool(SplittingLoss(style)(style) < 1e-3)
    True
    """

    def __init__(
        self,
        style: Pictures,
        layers: Iterable[str] = ("relu1_1", "relu2_1", "relu3_1", "relu4_1"),
        samples: int = 4096,
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(style, layers, backbone)
        self.samples = samples
        self.aim_at(style)

    def prepare(self, target: Features) -> Kept:
        return Kept({layer: centred_units(few_of(as_rows(target[layer]), 2 * self.samples)) for layer in self.layers})

    def compare(self, x: Features, target: Kept) -> Tensor:
        samples = {layer: few_of(as_rows(x[layer]), self.samples) for layer in self.layers}
        return torch.stack([splitting_error(y, nearest_units(y, target[k])) for k, y in samples.items()]).sum()
