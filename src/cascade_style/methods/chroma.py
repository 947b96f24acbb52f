from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.matched import style_colors
from ..core.method import Method, area
from ..ops.moments import moments, whiten_and_color
from ..ops.resample import Size, size_of
from ..ops.rows import as_map, as_rows
from ..ops.spaces import from_oklab, to_oklab

_RIDGE = 1e-4
_MONOCHROME = 6e-5
"""A style is monochrome if no entry of its chroma's covariance is this large."""
_EDGE_STOP = 10.0


def _smoothed(chroma: Tensor, lightness: Tensor) -> Tensor:
    """Average each pixel's chroma over those of its 3 × 3 neighbours that are about as light."""
    padded, (height, width) = F.pad(torch.cat([lightness, chroma]), (1, 1, 1, 1), "replicate"), size_of(chroma)
    total, weights = torch.zeros_like(chroma), torch.zeros_like(lightness)
    for top, left in ((top, left) for top in range(3) for left in range(3)):
        near = padded[:, top : top + height, left : left + width]
        weight = (-_EDGE_STOP * (near[:1] - lightness).abs()).exp()
        total, weights = total.addcmul_(near[1:], weight), weights.add_(weight)
    return total / weights


class Chroma(Method):
    """Keep the picture's lightness, and give it the original's hues in the style's range (Kolkin et al. 2022)."""

    name: ClassVar[str] = "chroma"

    passes: int = Field(5, ge=0, le=50)
    """Times that the hues are smoothed within the picture's strokes."""

    def work(self, size: Size, context: Environment) -> float:
        return 0.2 * area(size)

    def footprint(self, size: Size) -> float:
        return 100 * size[0] * size[1]

    def apply(self, job: Job, context: Context) -> Tensor:
        pixels, style = job.content.pixels, to_oklab(style_colors(job))
        ours, (low, high), goal = to_oklab(as_rows(pixels)), style.aminmax(dim=0), moments(style[:, 1:])
        if goal.covariance.abs().max() < _MONOCHROME:
            lab = job.fitted.take(self, lambda: whiten_and_color(moments(ours), moments(style), _RIDGE))(ours)
        else:
            hues = to_oklab(as_rows(job.original.pixels))[:, 1:]
            chroma = as_map(job.fitted.take(self, lambda: whiten_and_color(moments(hues), goal, _RIDGE))(hues), pixels)
            lightness = as_map(ours[:, :1].clamp(low[0], high[0]), pixels)
            for _ in range(self.passes):
                chroma = _smoothed(chroma, lightness)
            lab = as_rows(torch.cat([lightness, chroma]))
        return pixels.lerp(as_map(from_oklab(lab.clamp(low, high)), pixels), job.style_share)
