from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from ..core.context import Context
from ..core.features import RegionSums, as_moments, exemplar_moments, region_moments
from ..core.job import Job, Match, MatchedRegions
from ..core.loss import Additive, Layers, Loss
from ..core.matched import matched_sums, taken_moments
from ..core.matching import correspond
from ..nn.losses.gram import GRAM_LAYERS, GramForm, gram_distance
from ..ops.moments import Moments, mixture


class Gram(Loss):
    """Match the style's feature correlations (Gatys et al. 2016; Cascade Style Transfer, Eq. 3-4).

    Layers are summed. With regions, each has its own matrices and counts by its area (Luan et al. 2017).
    Departure: each matrix is divided by its own number of positions, so the two pictures may differ in size.
    """

    name: ClassVar[str] = "gram"
    additive: ClassVar[bool] = True

    layers: Layers = GRAM_LAYERS
    """Deeper layers carry larger motifs."""
    layer_weights: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """One for each layer; all 1 if left out."""
    form: GramForm = "relative"
    """relative: free of scale. gatys: Eq. 4. mean: mean((ΔG/C)²), as in most programs.

    The last two are at Caffe scale.
    """
    regions: MatchedRegions = "all"
    """Which regions it treats one by one: all, only the paired or the unmapped, or none (ignore); or those matched."""
    emphasis: float | None = Field(None, gt=0, le=4)
    """If given, the factor on the style's features. A little over 1 makes up the contrast that few steps leave out."""

    @model_validator(mode="after")
    def _one_weight_a_layer(self) -> Self:
        if len(set(self.layers)) != len(self.layers) or len(self.layer_weights) not in (0, len(self.layers)):
            raise ValueError("layers must differ, and layer_weights needs one number for each")
        return self

    def _emphasised(self, goals: list[Moments]) -> list[Moments]:
        factor = self.emphasis
        return [Moments(factor * goal.mean, factor**2 * goal.gram) for goal in goals] if factor else goals

    def _goals(self, match: Match, job: Job, context: Context) -> list[Moments]:
        by_layer = zip(*(exemplar_moments(exemplar, self.layers, context) for exemplar in match.exemplars), strict=True)
        goals = self._emphasised([mixture(list(parts), match.weights) for parts in by_layer])
        if job.style_share < 1:
            own = region_moments(job.content, job.size, self.layers, context)[match.label]
            goals = [start.towards(goal, job.style_share) for start, goal in zip(own, goals, strict=True)]
        return goals

    def _matched(self, job: Job, context: Context) -> Additive:
        found = correspond(job, context)
        partition, areas, blankness = matched_sums(found, job.size, self.layers), found.areas, found.blankness
        goals = self._emphasised(taken_moments(found, job, self.layers, context))
        if job.style_share < 1:
            own = partition.moments(job.content.pixels, context)
            goals = [start.towards(goal, job.style_share) for start, goal in zip(own, goals, strict=True)]
        weights, distances = [], list[Callable[[Moments, Moments], Tensor]]()
        for index, layer in enumerate(self.layers):
            counts, weight = partition.counts[layer], self.layer_weights[index] if self.layer_weights else 1
            # A blank region sees its subject's outline, and would blur that away to match a bare part of the style.
            weights += [weight * n / sum(counts) * (1 - blank) ** 2 for n, blank in zip(counts, blankness, strict=True)]
            # In its own tiny units, a plain region would stall the descent of the rest.
            floor = mixture(goals[index * len(areas) :][: len(areas)], areas).gram.diagonal().mean() / 2 + 1e-6
            gain = 1.0 if self.form == "relative" else context.backbone.caffe_gain(layer)
            distances += [partial(gram_distance, form=self.form, gain=gain, floor=floor)] * len(areas)

        def value(sums: list[Tensor]) -> Tensor:
            terms = zip(weights, distances, as_moments(sums), goals, strict=True)
            return torch.stack([weight * distance(ours, goal) for weight, distance, ours, goal in terms]).sum()

        return Additive(partition, value)

    def bind(self, job: Job, context: Context) -> Additive:
        if self.regions == "matched":
            return self._matched(job, context)
        matches = job.matches(self.regions)
        regions = RegionSums.of(job.content, [match.label for match in matches], job.size, self.layers)
        by_match = [self._goals(match, job, context) for match in matches]
        goals = [goal for by_layer in zip(*by_match, strict=True) for goal in by_layer]
        weights = [
            weight * match.area for weight in self.layer_weights or [1.0] * len(self.layers) for match in matches
        ]
        gains = [context.backbone.caffe_gain(layer) for layer in self.layers for _ in matches]

        def value(sums: list[Tensor]) -> Tensor:
            terms = zip(weights, as_moments(sums), goals, gains, strict=True)
            return sum(
                (weight * gram_distance(ours, goal, self.form, gain) for weight, ours, goal, gain in terms),
                torch.zeros((), device=context.device),
            )

        return Additive(regions, value)
