from functools import partial
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Donor, Job, Match
from ...losses.patch_bank import PatchBank, Search
from ...ops.moments import Affine, as_map, as_rows, match_channels, moments, whitening
from .base import FeedForward, style_moments, transform
from .wct import decode_first_level

RIDGE = 0.02


class Avatar(FeedForward):
    """Swap whitened relu4_1 patches for the style's, and decode under its statistics (Sheng et al. 2018)."""

    name: ClassVar[str] = "avatar"
    regions_used = "ignore"
    passes: ClassVar[float] = 3.0

    alpha: float = Field(0.8, ge=0, le=1)
    """The share of swapped patches. At 0 it is WCT, not the content."""
    patch: int = Field(5, ge=1, le=9)

    def swapped(self, z: Tensor, style: Tensor, donor: Donor) -> Tensor:
        search = Search(side=self.patch, dimensions=64, most=4096)
        return PatchBank([Match(None, 1.0, (donor,))], lambda _: style, search).swap(z)

    def decorate(self, z: Tensor, style: Tensor, donor: Donor, context: Context) -> Tensor:
        """Rebuild the whitened content from the whitened style."""
        return z.lerp(self.swapped(z, style, donor), self.alpha)

    def stylize(self, job: Job, context: Context) -> Tensor:
        encoder, decoder = context.trained.encoder, context.trained.decoder()
        content = encoder.at(job.content.pixels, 4)
        z, x = whitened(content), (1 - job.blend) * content
        for donor in job.matches("ignore")[0].donors:
            goal = style_moments(donor, 4, 4, context)
            decorated = (
                self.decorate(z, whitened(encoder.at(donor.pixels, 4)), donor, context) * max(1.0, job.strength) ** 0.5
            )
            x = x + job.blend * donor.weight * as_map(
                Affine(whitening(goal, RIDGE, 0.5), goal.mean)(as_rows(decorated)), z
            )
        for level in (3, 2, 1):
            x = decoder.descend(x, level + 1)
            link = partial(style_moments, level=level, top=4, context=context)
            x = transform(
                x if level > 1 else encoder.at(x, 1),
                job,
                "ignore",
                link,
                partial(match_channels, ridge=1e-3),
                job.blend,
            )
        return decode_first_level(x, encoder, decoder)


def whitened(x: Tensor) -> Tensor:
    own = moments(as_rows(x))
    matrix = whitening(own, RIDGE)
    return as_map(Affine(matrix, -own.mean @ matrix)(as_rows(x)), x)
