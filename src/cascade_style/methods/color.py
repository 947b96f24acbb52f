from typing import ClassVar

import torch
from torch import Tensor

from ..core.context import Context
from ..core.job import Job, Match, positions, select
from ..core.method import Method, area
from ..core.picture import Picture
from ..ops.local_affine import recolour
from ..ops.moments import Affine, Moments, mixture, moments, transport
from ..ops.resample import Size, at_most

_SAMPLE_SIDE = 512
_RIDGE = 0.015**2  # Differences much fainter than this are noise, and are not stretched.


def _colours(picture: Picture, label: str | None) -> Moments:
    def measure() -> Moments:
        small = picture.resized(at_most(picture.size, _SAMPLE_SIDE))
        return moments(select(small.pixels, positions(small, label, small.size)).cpu().double())

    return picture.remember(("colours", label), measure)


def colour_map(content: Picture, match: Match) -> Affine:
    goal = mixture([_colours(donor.style, donor.label) for donor in match.donors], match.weights)
    return transport(_colours(content, match.label), goal, _RIDGE)


class Color(Method):
    """Give each region the style's colour mean and covariance, by the map that changes it least (Pitié and Kokaram
    2007).
    """

    name: ClassVar[str] = "color"

    @property
    def keeps_photograph(self) -> bool:
        return True

    @property
    def uses_masks(self) -> bool:
        return True

    def work(self, size: Size, context: Context) -> float:
        return 0.03 * area(size)

    def apply(self, job: Job, context: Context) -> Tensor:
        maps = context.hold("color", lambda: [colour_map(job.content, match) for match in job.matches()])
        changes = torch.stack([torch.cat([m.matrix - torch.eye(3), m.bias[None]]).T for m in maps]).float()
        return recolour(
            job.content.pixels,
            changes[:, None, None, None],
            job.original.blend(),
        )
