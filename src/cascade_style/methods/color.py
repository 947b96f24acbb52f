from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Exemplar, Job, Match, region_rows
from ..core.method import Method, area
from ..core.picture import Picture
from ..ops.color import Curves
from ..ops.local_affine import recolor
from ..ops.moments import Affine, Moments, mixture, moments, transport
from ..ops.resample import Size, at_most
from ..ops.rows import as_map, as_rows
from ..ops.sampling import pooled

_SAMPLE_SIDE = 512
_RIDGE = 0.015**2  # Differences much fainter than this are noise, and are not stretched.


def _colors(picture: Picture, label: str | None) -> Moments:
    def measure() -> Moments:
        small = picture.resized(at_most(picture.size, _SAMPLE_SIDE))
        return moments(region_rows(small.pixels, small, label).cpu().double())

    return picture.remember(("colours", label), measure)


def color_map(content: Picture, match: Match) -> Affine:
    goal = mixture([_colors(exemplar.style, exemplar.label) for exemplar in match.exemplars], match.weights)
    return transport(_colors(content, match.label), goal, _RIDGE)


def tone_curves(pixels: Tensor, match: Match, amount: float) -> Curves:
    """Return curves that go `amount` of the way from a picture's histograms to those of its styles."""

    def palette(exemplar: Exemplar) -> Tensor:
        return exemplar.remember("palette", lambda: pooled([exemplar.rows(exemplar.pixels)], [1], 8192))

    return Curves.between(
        as_rows(pixels), pooled([palette(exemplar) for exemplar in match.exemplars], match.weights, 8192), amount
    )


class Color(Method):
    """Give each region the style's colour mean and covariance, changing it least (Pitié and Kokaram 2007)."""

    name: ClassVar[str] = "color"

    regions: Literal["ignore", "paired", "all"] = "all"
    """Which regions have a map of their own. With "paired", one that no style has keeps its colours."""
    curves: float = Field(0.0, ge=0, le=1)
    """Without regions, how far to go on and match each channel's histogram.

    That suits paintings, but can band a photograph.
    """

    @property
    def keeps_photograph(self) -> bool:
        return True

    @property
    def uses_masks(self) -> bool:
        return self.regions != "ignore"

    def work(self, size: Size, context: Environment) -> float:
        return 0.03 * area(size)

    def _maps(self, job: Job) -> list[Affine]:
        moved = {match.label for match in job.matches(self.regions)}
        matches = job.matches("all" if self.uses_masks else "ignore")
        return [color_map(job.content, match).partly(float(match.label in moved)) for match in matches]

    def apply(self, job: Job, context: Context) -> Tensor:
        maps = job.fitted.take(self, lambda: self._maps(job))
        changes = torch.stack([torch.cat([m.matrix - torch.eye(3), m.bias[None]]).T for m in maps]).float()
        pixels = recolor(
            job.content.pixels, changes[:, None, None, None], job.original.blend() if len(maps) > 1 else None
        )
        if not self.curves or len(maps) > 1 or not job.matches(self.regions):
            return pixels
        curves = job.fitted.take(
            (self, "curves"), lambda: tone_curves(pixels, job.matches(self.regions)[0], self.curves)
        )
        return as_map(curves(as_rows(pixels)), pixels)
