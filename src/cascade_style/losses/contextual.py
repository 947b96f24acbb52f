from typing import ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job, Regions, positions, select
from ..core.loss import Layers, Loss, Objective
from ..core.view import View, layer_size
from ..ops.colour import pooled, thinned
from ..ops.moments import product
from .targets import whole

_FEWEST = 4


def contextual(ours: Tensor, theirs: Tensor, bandwidth: float) -> Tensor:
    """Return −log CX for `(N, C)` and target `(M, C)` vectors: low when each target is some vector's clear best."""
    centre = theirs.mean(0)
    cosines = product(F.normalize(ours - centre, dim=1, eps=1e-6), F.normalize(theirs - centre, dim=1, eps=1e-6).T)
    distances = (0.5 - 0.5 * cosines).clamp(min=0)
    affinity = (distances * (-1 / bandwidth / (distances.min(1, keepdim=True).values + 1e-5))).softmax(1)
    return -affinity.max(0).values.mean().log()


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

    def bind(self, job: Job, context: Context) -> Objective:
        terms, device = list[tuple[float, str, Tensor | None, Tensor]](), context.device
        if self.to == "content":
            terms = [
                (1.0, layer, None, select(x, None))
                for layer, x in whole(job.content.pixels, self.layers, context).items()
            ]
        else:
            matches = job.matches(self.regions)
            maps = {
                key: whole(d.pixels, self.layers, context)
                for key, d in {id(d.style): d for m in matches for d in m.donors}.items()
            }
            for match in matches:
                for layer in self.layers:
                    parts = [donor.rows(maps[id(donor.style)][layer]) for donor in match.donors]
                    where = positions(job.content, match.label, layer_size(job.size, layer))
                    theirs = pooled(parts, match.weights, min(map(len, parts)) * len(parts))
                    if min(len(theirs), _FEWEST if where is None else len(where)) >= _FEWEST:
                        terms.append((match.area * job.blend**2, layer, where, theirs))

        def draw(count: int, step: int) -> Tensor:
            if not self.resample:
                return thinned(count, self.samples, device)
            return torch.randperm(count, generator=context.generator("contextual", step))[: self.samples].to(device)

        def objective(view: View) -> Tensor:
            total = torch.zeros((), device=device)
            for weight, layer, where, theirs in terms:
                picked = (
                    draw(view[layer][0].numel(), view.step) if where is None else where[draw(len(where), view.step)]
                )
                total = total + weight * contextual(
                    select(view[layer], picked), theirs[draw(len(theirs), view.step)], self.bandwidth
                )
            return total

        return objective
