import math
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.features import look
from ..core.job import Job, Match, positions, select
from ..core.loss import Layers, Loss, Objective
from ..core.view import View
from ..nets.vgg import Features
from ..ops.resample import Size, size_of
from ..ops.rows import cosines, gram_deviation, moment_sums
from ..ops.sampling import drawn, pooled

_STYLE_SAMPLES = 5000


def hypercolumns(features: Features, where: Tensor, size: Size) -> Tensor:
    """Return the colour and every layer's vector at these pixels, as `(N, ΣC)`."""
    rows, columns, parts = where // size[1], where % size[1], []
    for x in features.values():
        height, width = size_of(x)
        parts.append(select(x, rows * height // size[0] * width + columns * width // size[1]))
    return torch.cat(parts, 1)


def cosine_distances(a: Tensor, b: Tensor) -> Tensor:
    return 1 - cosines(a, b)


def relaxed_transport(costs: Tensor) -> Tensor:
    """Return the relaxed earth mover's distance: the dearer of sending all ours, or all theirs, to their nearest."""
    return costs.min(1).values.mean().maximum(costs.min(0).values.mean())


def self_similarity(rows: Tensor) -> Tensor:
    distances = cosine_distances(rows, rows)
    return distances / (distances.sum(0) + 1e-4)


def _spread(columns: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean of the hypercolumns' features, and rows whose Gram matrix is their covariance."""
    features = columns[:, 3:]
    mean = features.mean(0)
    return mean, (features - mean) / len(features) ** 0.5


class _Region(NamedTuple):
    """Positions of the picture (None: all), and a pool of the style's hypercolumns with their moments."""

    where: Tensor | None
    theirs: Tensor
    mean: Tensor
    covariance: Tensor

    def style_error(self, x: Tensor, s: Tensor, palette_weight: float) -> Tensor:
        """Compare our hypercolumns with some of the pool's: as sets, by their moments, and by their colours alone."""
        mean, centred = _spread(x)
        apart = (torch.cdist(x[:, :3], s[:, :3]).square().clamp(1e-5, 1e5) / 3).sqrt()
        palette = relaxed_transport(cosine_distances(x[:, :3], s[:, :3]) + apart)
        moments = F.l1_loss(mean, self.mean) + gram_deviation(centred, self.covariance)
        return relaxed_transport(cosine_distances(x, s)) + moments + palette_weight * palette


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

    layers: Layers = ("relu1_1", "relu1_2", "relu2_1", "relu2_2", "relu3_1", "relu3_2", "relu3_3", "relu4_3", "relu5_3")
    content_weight: float = Field(1.0, ge=0, le=1000)
    """The paper's α is 16 times this at a long side of 64, and halves as the size doubles, down to 2."""
    samples: int = Field(512, ge=64, le=4096)

    @property
    def uses_masks(self) -> bool:
        return True

    def _alpha(self, job: Job) -> float:
        doublings = min(3, max(0, round(math.log2(max(job.size) / 64))))
        return self.content_weight * job.keeping * 16 / 2**doublings

    def _region(self, match: Match, job: Job, context: Context) -> _Region:
        parts = []
        for donor in match.donors:
            where = positions(donor.style, donor.label, donor.size)
            picked = _draw(where, math.prod(donor.size), _STYLE_SAMPLES, -1, context)
            parts.append(hypercolumns(look(donor.pixels, self.layers, context), picked, donor.size))
        theirs = pooled(parts, match.weights, _STYLE_SAMPLES)
        mean, centred = _spread(theirs)
        return _Region(positions(job.content, match.label, job.size), theirs, mean, moment_sums(centred)[1])

    def bind(self, job: Job, context: Context) -> Objective:
        regions = [self._region(match, job, context) for match in job.matches() if match.area >= 0.005]
        content, alpha = look(job.content.pixels, self.layers, context), self._alpha(job)
        samples, size = max(64, self.samples // len(regions)), job.size

        def objective(view: View) -> Tensor:
            picked = torch.cat([_draw(r.where, math.prod(size), samples, view.step, context) for r in regions])
            ours = hypercolumns({layer: view[layer] for layer in content}, picked, size).split(samples)
            originals, terms = hypercolumns(content, picked, size).split(samples), []
            for x, c, region in zip(ours, originals, regions, strict=True):
                s = region.theirs[_draw(None, len(region.theirs), samples, view.step, context)]
                structure = samples * (self_similarity(x) - self_similarity(c)).abs().mean()
                terms.append(alpha * structure + job.blend * region.style_error(x, s, 1 / max(alpha, 1)))
            return torch.stack(terms).mean() / (alpha + 2)

        return objective
