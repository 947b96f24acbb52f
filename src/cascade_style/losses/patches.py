from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.features import gathered, whole
from ..core.job import Exemplar, Job, whole_exemplars
from ..core.loss import Additive, Layers, Loss
from ..core.patch_bank import patch_bank, region_shares
from ..core.view import View, layer_size
from ..nn.losses.patches import PatchForm, Tinted, patch_unit
from ..nn.patch_bank import PatchBank, Search
from ..nn.vgg import PIXELS, Features
from ..ops.resample import resize, workable
from ..ops.rows import as_rows, squared_distance
from ..ops.tiles import Tile

_MOST_ENLARGED = 0.4
"""A size is at least this share of the next."""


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
    tint: float | None = Field(None, gt=0, le=10)
    """If given, how much a patch's own brightness, colour and contrast count beside its features."""
    emphasis: float | None = Field(None, gt=0, le=4)
    """If given, the goal's features regain the length that averaging took from them, times this factor."""
    enlarged_from: int | None = Field(None, ge=32)
    """If given, match with a style as blurred as a picture enlarged from this long side, and aim at the sharp one."""

    @property
    def period(self) -> int:
        return self.rematch

    def _read(self, exemplar: Exemplar, job: Job, context: Context) -> tuple[Features, Features]:
        """Return a style's features as they are compared, and as they are pasted."""
        pictures = [exemplar.pixels]
        if self.enlarged_from and (scale := max(self.enlarged_from / max(job.size), _MOST_ENLARGED)) < 1:
            pictures.insert(0, resize(resize(exemplar.pixels, workable(exemplar.size, scale)), exemplar.size))
        read = [whole(pixels, self.layers, context) | {PIXELS: pixels} for pixels in pictures]
        return read[0], read[-1]

    def _banks(self, job: Job, context: Context) -> Iterator[tuple[Tinted, PatchBank, Tensor | float]]:
        """Yield each layer's form and bank, and the factor on its squared error."""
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
        read = {exemplar.style: self._read(exemplar, job, context) for exemplar in whole_exemplars(matches)}

        def bank(form: Tinted) -> PatchBank:
            return patch_bank(
                matches, lambda x: form.compared(read[x.style][0]), search, lambda x: form.pasted(read[x.style][1])
            )

        for layer in self.layers:
            rows, (height, width) = (
                torch.cat([as_rows(x[layer]) for _, x in read.values()]),
                layer_size(job.size, layer),
            )
            form = Tinted(layer, self.tint * rows.square().sum(1).mean().sqrt() if self.tint else None, self.emphasis)
            unit = patch_unit(rows, context.backbone.caffe_gain(layer), self.form)
            yield form, bank(form), job.style_share**2 / (unit * height * width * rows.shape[1])

    def bind(self, job: Job, context: Context) -> Additive:
        forms, banks, scales = (
            dict(zip(self.layers, x, strict=True)) for x in zip(*self._banks(job, context), strict=True)
        )
        regions = {k: region_shares(job, job.matches(self.regions), layer_size(job.size, k)) for k in banks}
        goals: dict[tuple[str, Tile | None], tuple[int, list[Tensor]]] = {}
        biases: dict[str, Tensor] = {}

        def survey(views: Iterator[View], step: int) -> None:
            """Which of the style's patches are neglected is a fact about the whole picture."""
            if self.variety and not (biases and step % self.rematch):
                placed = {layer: bank.sample(layer_size(job.size, layer)) for layer, bank in banks.items()}
                views = (
                    replace(x, features={k: form.compared(x.features) for k, form in forms.items()}) for x in views
                )
                vectors = gathered(views, {layer: where.flatten() for layer, where in placed.items()}, job.size)
                biases.update(
                    {k: bank.variety_bias_from(vectors[k], placed[k], regions[k]) for k, bank in banks.items()}
                )

        @torch.no_grad()
        def matched(view: View, layer: str) -> list[Tensor]:
            masks = None if (shares := regions[layer]) is None else view.seen(shares, layer)
            origin = layer_size(view.tile.origin if view.tile else (0, 0), layer)
            average = banks[layer].swap(forms[layer].compared(view.features).detach(), masks, biases.get(layer), origin)
            return forms[layer].goals(view.owned(average, layer), len(view[layer]))

        def error(view: View, layer: str) -> Tensor:
            era, key = view.step // self.rematch, (layer, view.tile)
            if key not in goals or goals[key][0] != era:
                goals[key] = era, matched(view, layer)
            pairs = zip(forms[layer].parts(view.features), goals[key][1], strict=True)
            return scales[layer] * sum(squared_distance(view.owned(x, layer), goal) for x, goal in pairs)

        return Additive(lambda view: [error(view, layer) for layer in banks], survey=survey)
