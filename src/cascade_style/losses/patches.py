from collections.abc import Iterator
from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.features import gathered, whole
from ..core.job import Job, whole_exemplars
from ..core.loss import Additive, Layers, Loss
from ..core.patch_bank import patch_bank, region_shares
from ..core.view import View, layer_size
from ..nn.losses.patches import PatchForm, patch_unit
from ..nn.patch_bank import Search
from ..ops.rows import squared_distance
from ..ops.tiles import Tile


class Patches(Loss):
    """Pull each 3×3 patch of features to its likest style patch (Li and Wand 2016; Cascade Style Transfer, Eq. 5-7).

    The error is taken against the overlap average of the matched patches, as Li and Wand's program does. With regions,
    one-hot masks steer the matching (Champandard 2016) but are no part of the error.
    """

    name: ClassVar[str] = "patches"
    additive: ClassVar[bool] = True

    layers: Layers = ("relu3_1", "relu4_1")
    """The backbone's layers to compare. Deeper ones see larger shapes."""
    form: PatchForm = "relative"
    """Each layer's mean squared error, over the style's mean square or at Caffe scale."""
    stride: int = Field(1, ge=1, le=3)
    """Positions between one of the picture's patches and the next."""
    style_stride: int = Field(1, ge=1, le=8)
    """The same for the style's."""
    dimensions: int = Field(32, ge=0)
    """Match on this many principal components of each position; 0 is all of them."""
    rematch: int = Field(5, ge=1, le=100)
    """Steps between searches."""
    by_position: bool = False
    """Normalise each position before matching, as neural doodles do."""
    variety: float = Field(0.0, ge=0, le=1)
    """Favour the style's patches that nothing matches well."""
    borders: bool = True
    """Use the style's outermost patches too. A frame or a scan's edge there can come out as a band."""
    regions: Literal["ignore", "all"] = "all"
    """Whether masks steer the matching."""
    mask_weight: float = Field(10.0, ge=0, le=1000)
    """How much lying in the right region counts, against a likeness of at most 1: the paper's λ."""

    @property
    def period(self) -> int:
        return self.rematch

    def bind(self, job: Job, context: Context) -> Additive:
        search = Search(
            stride=self.stride,
            style_stride=self.style_stride,
            dimensions=self.dimensions,
            by_position=self.by_position,
            variety=self.variety,
            mask_weight=self.mask_weight,
            borders=self.borders,
        )
        matches = job.matches(self.regions)
        maps = {exemplar.style: whole(exemplar.pixels, self.layers, context) for exemplar in whole_exemplars(matches)}
        banks = {k: patch_bank(matches, lambda exemplar, k=k: maps[exemplar.style][k], search) for k in self.layers}  # type: ignore[misc]
        regions = {layer: region_shares(job, matches, layer_size(job.size, layer)) for layer in banks}
        scales = {}
        for layer, bank in banks.items():
            gain, (height, width) = context.backbone.caffe_gain(layer), layer_size(job.size, layer)
            unit = patch_unit(bank, gain, self.form)
            scales[layer] = job.style_share**2 / (unit * height * width * bank.rows.shape[1])
        goals: dict[tuple[str, Tile | None], tuple[int, Tensor]] = {}
        variety_biass: dict[str, Tensor] = {}

        def survey(views: Iterator[View], step: int) -> None:
            """Which of the style's patches are neglected is a fact about the whole picture."""
            if self.variety and not (variety_biass and step % self.rematch):
                placed = {layer: bank.sample(layer_size(job.size, layer)) for layer, bank in banks.items()}
                vectors = gathered(views, {layer: where.flatten() for layer, where in placed.items()}, job.size)
                variety_biass.update(
                    {k: bank.variety_bias_from(vectors[k], placed[k], regions[k]) for k, bank in banks.items()}
                )

        def error(view: View, layer: str) -> Tensor:
            era, key, masks = view.step // self.rematch, (layer, view.tile), regions[layer]
            if key not in goals or goals[key][0] != era:
                masks = None if masks is None else view.seen(masks, layer)
                origin = layer_size(view.tile.origin if view.tile else (0, 0), layer)
                swapped = banks[layer].swap(view[layer].detach(), masks, variety_biass.get(layer), origin)
                goals[key] = era, view.owned(swapped, layer)
            return scales[layer] * squared_distance(view.owned(view[layer], layer), goals[key][1])

        return Additive(lambda view: [error(view, layer) for layer in banks], survey=survey)
