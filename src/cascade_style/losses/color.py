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
from ..nn.losses.color import SAMPLES, sliced_distance, slices
from ..nn.vgg import PIXELS
from ..ops.color import quantiles
from ..ops.rows import as_rows
from ..ops.sampling import pooled, thinned


class ColorDistribution(Loss):
    """Match the style's colours: the squared sliced Wasserstein distance in RGB, over the style's variance."""

    name: ClassVar[str] = "color"

    regions: MatchedRegions = "all"
    """Which regions it treats one by one: all, only the paired or the unmapped, or none (ignore); or those matched."""
    chroma: float = Field(1.0, ge=0, le=100)
    """How much more a difference in colour counts than one in brightness."""

    def _regions(self, job: Job, context: Context) -> Iterator[tuple[float, Tensor | None, Tensor]]:
        """Yield each region's area, its positions (None for all), and samples of the colours that it takes."""
        if self.regions != "matched":
            for match in job.matches(self.regions):
                colors = pooled(
                    [exemplar.rows(exemplar.pixels) for exemplar in match.exemplars], match.weights, SAMPLES
                )
                yield match.area, positions(job.content, match.label, job.size), colors
            return
        found = correspond(job, context)
        labels = found.labels(job.size).flatten()
        for region, colors in enumerate(taken(found, job, (PIXELS,), context)[PIXELS]):
            if len(where := (labels == region).nonzero()[:, 0]):
                yield len(where) / len(labels), where, colors

    def bind(self, job: Job, context: Context) -> Objective:
        axes, device = slices(self.chroma, context.device), context.device
        content, terms, places = as_rows(job.content.pixels), [], []
        for area, where, colors in self._regions(job, context):
            most = max(256, round(SAMPLES * area))
            where = thinned(len(content), most, device) if where is None else where[thinned(len(where), most, device)]
            goal = quantiles((content[where] @ axes).T, len(where)).lerp(
                quantiles((colors @ axes).T, len(where)), job.style_share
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
            errors = [area * sliced_distance(x, goal) for x, (area, goal) in zip(parts, terms, strict=True)]
            return torch.stack(errors).sum() / variance

        return objective
