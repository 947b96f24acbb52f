import math
from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job, positions, select
from ..core.loss import Layers, Loss, Objective
from ..core.view import View
from ..nets.vgg import Features
from ..ops.colour import pooled
from ..ops.moments import moment_sums, product
from ..ops.resample import Size, size_of
from .targets import look

_STYLE_SAMPLES = 5000


def hypercolumns(features: Features, where: Tensor, size: Size) -> Tensor:
    """Return the colour and every layer's vector at these pixels, as `(N, ΣC)`."""
    rows, columns, parts = where // size[1], where % size[1], []
    for x in features.values():
        height, width = size_of(x)
        parts.append(select(x, rows * height // size[0] * width + columns * width // size[1]))
    return torch.cat(parts, 1)


def cosine_distances(a: Tensor, b: Tensor) -> Tensor:
    return 1 - product(F.normalize(a, dim=1, eps=1e-6), F.normalize(b, dim=1, eps=1e-6).T)


def relaxed_transport(costs: Tensor) -> Tensor:
    """Return the relaxed earth mover's distance: the dearer of sending all ours, or all theirs, to their nearest."""
    return costs.min(1).values.mean().maximum(costs.min(0).values.mean())


def self_similarity(rows: Tensor) -> Tensor:
    distances = cosine_distances(rows, rows)
    return distances / (distances.sum(0) + 1e-4)


class Strotss(Loss):
    """Relaxed optimal transport for style and self-similarity for content, on sampled hypercolumns (Kolkin et al.
    2019).

    The samples change at every step, so it needs Adam or RMSprop. Regions each have their own, and count equally.
    """

    name: ClassVar[str] = "strotss"

    layers: Layers = ("relu1_1", "relu1_2", "relu2_1", "relu2_2", "relu3_1", "relu3_2", "relu3_3", "relu4_3", "relu5_3")
    content_weight: float = Field(1.0, ge=0, le=1000)
    """The paper's α is 16 times this at a long side of 64, and halves as the size doubles, down to 2."""
    samples: int = Field(512, ge=64, le=4096)

    @property
    def uses_masks(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        device, size = context.device, job.size
        alpha = (
            0.0
            if job.doodle
            else self.content_weight
            * 4 ** (1 - job.strength)
            * 16
            / 2 ** min(3, max(0, round(math.log2(max(size) / 64))))
        )
        content, regions = look(job.content.pixels, self.layers, context), []

        def draw(where: Tensor | None, count: int, most: int, step: int) -> Tensor:
            picked = torch.randint(
                count if where is None else len(where), (most,), generator=context.generator("strotss", step, count)
            )
            return picked.to(device) if where is None else where[picked.to(device)]

        matches = job.matches()
        matches = [match for match in matches if match.area >= 0.005]
        for match in matches:
            parts = []
            for donor in match.donors:
                picked = draw(
                    positions(donor.style, donor.label, donor.size), math.prod(donor.size), _STYLE_SAMPLES, -1
                )
                parts.append(hypercolumns(look(donor.pixels, self.layers, context), picked, donor.size))
            theirs = pooled(parts, match.weights, _STYLE_SAMPLES)
            regions.append((positions(job.content, match.label, size), theirs, _mean_and_covariance(theirs)))
        samples = max(64, self.samples // len(regions))

        def objective(view: View) -> Tensor:
            picked = torch.cat([draw(where, math.prod(size), samples, view.step) for where, *_ in regions])
            ours = hypercolumns({layer: view[layer] for layer in content}, picked, size).split(samples)
            originals, terms = hypercolumns(content, picked, size).split(samples), []
            for x, c, (_, theirs, goal) in zip(ours, originals, regions, strict=True):
                s = theirs[draw(None, len(theirs), samples, view.step)]
                structure = samples * (self_similarity(x) - self_similarity(c)).abs().mean()
                apart = (torch.cdist(x[:, :3], s[:, :3]).square().clamp(1e-5, 1e5) / 3).sqrt()
                palette = relaxed_transport(cosine_distances(x[:, :3], s[:, :3]) + apart)
                style = (
                    relaxed_transport(cosine_distances(x, s))
                    + sum(map(F.l1_loss, _mean_and_covariance(x), goal))
                    + palette / max(alpha, 1)
                )
                terms.append((alpha * structure + job.blend * style) / (alpha + 2))
            return torch.stack(terms).mean()

        return objective


def _mean_and_covariance(columns: Tensor) -> tuple[Tensor, Tensor]:
    features = columns[:, 3:]
    return features.mean(0), moment_sums((features - features.mean(0)) / len(features) ** 0.5)[1]
