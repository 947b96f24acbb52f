import math
from typing import ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.features import extract
from ..core.job import Job, Match, positions
from ..core.loss import Layers, Loss, Objective
from ..core.view import View
from ..nn.losses.strotss import STROTSS_LAYERS, STYLE_SAMPLES, Pool, hypercolumns
from ..ops.sampling import drawn, pooled

_SMALLEST_REGION = 0.005


class _Region(NamedTuple):
    where: Tensor | None
    """Its positions in the picture, or None for all."""
    pool: Pool


def _draw(where: Tensor | None, count: int, wanted: int, step: int, context: Context) -> Tensor:
    """Return some of these positions, or if there are none, of all `count`."""
    count = count if where is None else len(where)
    picked = drawn(count, wanted, context.generator("strotss", step, count), context.device)
    return picked if where is None else where[picked]


class Strotss(Loss):
    """Relaxed optimal transport for style and self-similarity for content (Kolkin et al. 2019).

    Both are taken on sampled hypercolumns. The samples change at every step, so it needs Adam or RMSprop. Regions each
    have their own, and count equally.
    """

    name: ClassVar[str] = "strotss"
    step_cost: ClassVar[float] = 0.25

    layers: Layers = STROTSS_LAYERS
    """The layers of a hypercolumn."""
    content_weight: float = Field(1.0, ge=0, le=1000)
    """The paper's α is 16 times this at a long side of 64, and halves as the size doubles, down to 2."""
    samples: int = Field(512, ge=64, le=4096)
    """Hypercolumns compared at each step. Time grows with its square."""
    channels: int | None = Field(None, ge=64)
    """If given, covariances are compared on this many channels, drawn at each step. Time grows with its square."""

    @property
    def uses_masks(self) -> bool:
        return True

    def _alpha(self, job: Job) -> float:
        doublings = min(3, max(0, round(math.log2(max(job.size) / 64))))
        return self.content_weight * job.content_weight * 16 / 2**doublings

    def _region(self, match: Match, job: Job, context: Context) -> _Region:
        parts = []
        for exemplar in match.exemplars:
            where = positions(exemplar.style, exemplar.label, exemplar.size)
            picked = _draw(where, math.prod(exemplar.size), STYLE_SAMPLES, -1, context)
            parts.append(hypercolumns(extract(exemplar.pixels, self.layers, context), picked, exemplar.size))
        return _Region(
            positions(job.content, match.label, job.size), Pool.of(pooled(parts, match.weights, STYLE_SAMPLES))
        )

    def bind(self, job: Job, context: Context) -> Objective:
        regions = [self._region(match, job, context) for match in job.matches() if match.area >= _SMALLEST_REGION]
        content, alpha = extract(job.content.pixels, self.layers, context), self._alpha(job)
        samples, size = max(64, self.samples // len(regions)), job.size
        width = len(regions[0].pool.mean)
        few = self.channels or width

        def objective(view: View) -> Tensor:
            picked = torch.cat([_draw(r.where, math.prod(size), samples, view.step, context) for r in regions])
            ours = hypercolumns({layer: view[layer] for layer in content}, picked, size).split(samples)
            originals, terms = hypercolumns(content, picked, size).split(samples), []
            channels = _draw(None, width, few, view.step, context) if few < width else None
            for x, c, region in zip(ours, originals, regions, strict=True):
                pool = region.pool
                s = pool.columns[_draw(None, len(pool.columns), samples, view.step, context)]
                terms.append(pool.error(x, c, s, alpha, job.style_share, channels))
            return torch.stack(terms).mean()

        return objective
