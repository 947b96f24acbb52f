import itertools
from typing import ClassVar, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.features import whole
from ..core.job import Job, Regions, positions, select, whole_donors
from ..core.loss import Layers, Loss, Objective
from ..core.view import View, layer_size
from ..ops.rows import as_rows, cosines
from ..ops.sampling import drawn, pooled

_FEWEST = 4


def contextual(ours: Tensor, theirs: Tensor, bandwidth: float) -> Tensor:
    """Return −log CX for `(N, C)` and target `(M, C)` vectors: low when each target is some vector's clear best."""
    centre = theirs.mean(0)
    distances = (0.5 - 0.5 * cosines(ours - centre, theirs - centre)).clamp(min=0)
    affinity = (distances * (-1 / bandwidth / (distances.min(1, keepdim=True).values + 1e-5))).softmax(1)
    return -affinity.max(0).values.mean().log()


class _Sets(NamedTuple):
    """Positions of the picture at one layer (None: all), and the vectors that they are to match."""

    weight: float
    layer: str
    where: Tensor | None
    theirs: Tensor


class Contextual(Loss):
    """Match two unordered sets of feature vectors (Mechrez et al. 2018). Layers are summed; regions count by area."""

    name: ClassVar[str] = "contextual"

    layers: Layers = ("relu3_1", "relu4_1")
    to: Literal["style", "content"] = "style"
    bandwidth: float = Field(0.5, ge=0.01, le=10)
    """The paper's h. Smaller is more selective."""
    samples: int = Field(1024, ge=16, le=8192)
    """The most vectors on each side. Time and memory grow with its square."""
    resample: bool = False
    """Draw other positions at every step. That suits Adam but not L-BFGS."""
    regions: Regions = "ignore"

    @property
    def keeps_content(self) -> bool:
        return self.to == "content"

    def _to_content(self, job: Job, context: Context) -> list[_Sets]:
        maps = whole(job.content.pixels, self.layers, context)
        return [_Sets(1.0, layer, None, as_rows(x)) for layer, x in maps.items()]

    def _to_styles(self, job: Job, context: Context) -> list[_Sets]:
        matches, found = job.matches(self.regions), []
        maps = {donor.style: whole(donor.pixels, self.layers, context) for donor in whole_donors(matches)}
        for match, layer in itertools.product(matches, self.layers):
            parts = [donor.rows(maps[donor.style][layer]) for donor in match.donors]
            where = positions(job.content, match.label, layer_size(job.size, layer))
            theirs = pooled(parts, match.weights, min(map(len, parts)) * len(parts))
            if len(theirs) >= _FEWEST and (where is None or len(where) >= _FEWEST):
                found.append(_Sets(match.area * job.blend**2, layer, where, theirs))
        return found

    def bind(self, job: Job, context: Context) -> Objective:
        terms = self._to_content(job, context) if self.to == "content" else self._to_styles(job, context)

        def some(count: int, step: int) -> Tensor:
            generator = context.generator("contextual", step if self.resample else 0)
            return drawn(count, min(count, self.samples), generator, context.device)

        def objective(view: View) -> Tensor:
            total = torch.zeros((), device=context.device)
            for weight, layer, where, theirs in terms:
                picked = (
                    some(view[layer][0].numel(), view.step) if where is None else where[some(len(where), view.step)]
                )
                ours = select(view[layer], picked)
                total = total + weight * contextual(ours, theirs[some(len(theirs), view.step)], self.bandwidth)
            return total

        return objective
