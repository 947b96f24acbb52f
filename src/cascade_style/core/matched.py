"""The statistics of a correspondence's regions: in the picture being made, and in what each takes of the styles."""

import torch
from torch import Tensor

from ..nn.losses.base import color_variance
from ..nn.losses.color import PALETTE_SAMPLES
from ..nn.vgg import PIXELS
from ..ops.moments import Moments, moments
from ..ops.palette import Gamut
from ..ops.resample import Size
from ..ops.sampling import pooled
from .context import Context
from .correspondence import Correspondence
from .features import RegionSums, views
from .job import Exemplar, Job
from .view import View, layer_size

_SAMPLES = 3072


def matched_sums(found: Correspondence, size: Size, layers: tuple[str, ...]) -> RegionSums:
    def inside(grid: Size) -> list[Tensor | None]:
        labels = found.labels(grid)
        return [labels == region for region in range(len(found.regions))]

    return RegionSums(inside, size, layers, disjoint=True)


def _at(view: View, layer: str, points: Tensor, size: Size) -> Tensor:
    """Return the `(N, C)` vectors at those of the points that lie in this view's own part of the picture."""
    height, width = layer_size(size, layer)
    vectors, inside = view.at(layer, (points[:, 0] * height).long(), (points[:, 1] * width).long())
    return vectors[inside]


def taken(found: Correspondence, job: Job, layers: tuple[str, ...], context: Context) -> dict[str, list[Tensor]]:
    """Return, for each layer and region, `(N, C)` samples of what it takes of the styles."""
    parts: dict[str, list[list[Tensor]]] = {layer: [[] for _ in found.regions] for layer in layers}
    for exemplar in job.exemplars:
        sources = found.sources(exemplar.style, _SAMPLES)
        for view in views(exemplar.pixels, [layer for layer in layers if layer != PIXELS], context):
            for layer in layers:
                for region, points in zip(parts[layer], sources, strict=True):
                    region.append(_at(view, layer, points, exemplar.size))
    return {layer: [torch.cat(region) for region in regions] for layer, regions in parts.items()}


def taken_moments(found: Correspondence, job: Job, layers: tuple[str, ...], context: Context) -> list[Moments]:
    """Return their moments, in the order of `matched_sums`."""
    return [moments(rows) for regions in taken(found, job, layers, context).values() for rows in regions]


def style_colors(job: Job) -> Tensor:
    """Return `(N, 3)` samples of the colours that the styles have, whatever their weights."""

    def sampled(exemplar: Exemplar) -> Tensor:
        return exemplar.remember("colours", lambda: pooled([exemplar.rows(exemplar.pixels)], [1], PALETTE_SAMPLES))

    return torch.cat([sampled(exemplar) for exemplar in job.exemplars])


def style_variance(job: Job) -> Tensor:
    """Return the unit in which errors of colour are measured."""
    (whole,) = job.matches("ignore")
    return color_variance([each.pixels for each in whole.exemplars], whole.weights)


def within_gamut(pixels: Tensor, job: Job) -> Tensor:
    """Bring a picture within the styles' range of colours. Below full strength, it keeps some of the content's."""
    gamut, content = Gamut.of(style_colors(job)), job.content.pixels
    if job.style_share == 1:
        return gamut(pixels)
    allowed = (1 - job.style_share) * (content - gamut(content))
    return gamut(pixels - allowed) + allowed
