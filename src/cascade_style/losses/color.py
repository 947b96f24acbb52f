from collections.abc import Iterator
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job, MatchedRegions, positions
from ..core.loss import Loss, Objective
from ..core.matched import style_variance, taken
from ..core.matching import correspond
from ..core.view import View
from ..nets.vgg import PIXELS
from ..ops.colour import directions, quantiles, ranks
from ..ops.rows import as_rows
from ..ops.sampling import pooled, thinned

_SAMPLES, _AXES = 8192, 16


class ColorDistribution(Loss):
    """Match the style's colours: the squared sliced Wasserstein distance in RGB, over the style's variance."""

    name: ClassVar[str] = "color"

    regions: MatchedRegions = "all"
    chroma: float = Field(1.0, ge=0, le=100)
    """How much more a difference in colour counts than one in brightness."""

    def _regions(self, job: Job, context: Context) -> Iterator[tuple[float, Tensor | None, Tensor]]:
        """Yield each region's area, its positions (None for all), and samples of the colours that it takes."""
        if self.regions != "matched":
            for match in job.matches(self.regions):
                colours = pooled([donor.rows(donor.pixels) for donor in match.donors], match.weights, _SAMPLES)
                yield match.area, positions(job.content, match.label, job.size), colours
            return
        found = correspond(job, context)
        labels = found.labels(job.size).flatten()
        for region, colours in enumerate(taken(found, job, (PIXELS,), context)[PIXELS]):
            if len(where := (labels == region).nonzero()[:, 0]):
                yield len(where) / len(labels), where, colours

    def bind(self, job: Job, context: Context) -> Objective:
        axes, device = directions(_AXES, context.device), context.device
        axes = axes.mean(0).lerp(axes, self.chroma)
        content, terms, places = as_rows(job.content.pixels), [], []
        for area, where, colours in self._regions(job, context):
            most = max(256, round(_SAMPLES * area))
            where = thinned(len(content), most, device) if where is None else where[thinned(len(where), most, device)]
            goal = quantiles((content[where] @ axes).T, len(where)).lerp(
                quantiles((colours @ axes).T, len(where)), job.blend
            )
            terms.append((area, goal))
            places.append(where)
        if not terms:
            return lambda view: torch.zeros((), device=device)
        variance = style_variance(job)
        everywhere = torch.cat(places)
        rows, columns = everywhere // job.size[1], everywhere % job.size[1]

        def objective(view: View) -> Tensor:
            parts = (axes.T @ view[PIXELS][:, rows, columns]).split([len(where) for where in places], 1)
            errors = [
                area * (x.gather(1, ranks(x)) - goal).square().mean()
                for x, (area, goal) in zip(parts, terms, strict=True)
            ]
            return torch.stack(errors).sum() / variance

        return objective
