import itertools
from typing import ClassVar, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.features import whole
from ..core.job import Job, Regions, positions, select, whole_exemplars
from ..core.loss import Layers, Loss, Objective
from ..core.view import View, layer_size
from ..nn.losses.contextual import contextual
from ..ops.rows import as_rows
from ..ops.sampling import drawn, pooled

_FEWEST = 4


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
    """The backbone's layers to compare. Deeper ones see larger shapes."""
    to: Literal["style", "content"] = "style"
    """Whose features are matched."""
    bandwidth: float = Field(0.5, ge=0.01, le=10)
    """The paper's h. Smaller is more selective."""
    samples: int = Field(1024, ge=16, le=8192)
    """The most vectors on each side. Time and memory grow with its square."""
    resample: bool = False
    """Draw other positions at every step. That suits Adam but not L-BFGS."""
    regions: Regions = "ignore"
    """Which regions it treats one by one: all, only the paired or the unmapped, or none (ignore)."""

    @property
    def keeps_content(self) -> bool:
        return self.to == "content"

    def _to_content(self, job: Job, context: Context) -> list[_Sets]:
        maps = whole(job.content.pixels, self.layers, context)
        return [_Sets(1.0, layer, None, as_rows(x)) for layer, x in maps.items()]

    def _to_styles(self, job: Job, context: Context) -> list[_Sets]:
        matches, found = job.matches(self.regions), []
        maps = {exemplar.style: whole(exemplar.pixels, self.layers, context) for exemplar in whole_exemplars(matches)}
        for match, layer in itertools.product(matches, self.layers):
            parts = [exemplar.rows(maps[exemplar.style][layer]) for exemplar in match.exemplars]
            where = positions(job.content, match.label, layer_size(job.size, layer))
            theirs = pooled(parts, match.weights, min(map(len, parts)) * len(parts))
            if len(theirs) >= _FEWEST and (where is None or len(where) >= _FEWEST):
                found.append(_Sets(match.area * job.style_share**2, layer, where, theirs))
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
