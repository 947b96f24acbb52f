from functools import partial
from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ...core.job import Exemplar, Match
from ...core.patch_bank import patch_bank
from ...nn.decoder import CHANNELS
from ...nn.encoder import tap
from ...nn.patch_bank import PatchBank, Search
from ...nn.vgg import stride
from ...ops.moments import Affine, match_channels, moments, whiten_and_color, whitening
from ...ops.resample import resize, size_of
from ...ops.rows import as_map, as_rows
from .base import FeedForward, Pass
from .styles import style_moments
from .wct import decode_first_level

RIDGE, _FAINT = 0.02, 1e-3


class Avatar(FeedForward):
    """Swap whitened relu4_1 patches for the style's, and decode under its statistics (Sheng et al. 2018)."""

    name: ClassVar[str] = "avatar"
    regions_used = "ignore"
    passes: ClassVar[float] = 3.0

    alpha: float = Field(0.8, ge=0, le=1)
    """The share of swapped patches. At 0 it is WCT, not the content."""
    patch: int = Field(5, ge=1, le=9)
    """The side of a patch, in positions of relu4_1."""
    tint: float | None = Field(None, ge=0, le=2)
    """If given, how much a patch's colour counts in the match. VGG-16's relu4_1 alone scatters colours at random."""

    def _tints(self, exemplar: Exemplar, forward: Pass) -> tuple[Tensor, Tensor]:
        """Return the colour of each position of the content, moved to the style's colours, and of the style."""
        ours, theirs = (F.avg_pool2d(x, stride(tap(4))) for x in (forward.pixels, exemplar.pixels))
        goal = moments(as_rows(theirs))
        move = forward.fitted(("tints", exemplar), lambda: whiten_and_color(moments(as_rows(ours)), goal, _FAINT))
        gain = (self.tint or 0) * (CHANNELS[4] / (goal.covariance.trace() + _FAINT)).sqrt()
        return gain * as_map(move(as_rows(ours)) - goal.mean, ours), gain * (theirs - goal.mean[:, None, None])

    def swapped(self, z: Tensor, exemplar: Exemplar, forward: Pass, stroke: float = 1.0) -> Tensor:
        """Swap the whitened content's patches for those of the whitened style, scaled to a stroke size."""
        ours, theirs = self._tints(exemplar, forward) if self.tint else (z[:0], None)

        def encode() -> Tensor:
            x = forward.context.trained.encoder.at(exemplar.pixels, 4)
            return as_map(whitener(x)(as_rows(x)), x)

        def bank() -> PatchBank:
            style = exemplar.remember("whitened", encode)
            height, width = (max(1, round(side * stroke)) for side in size_of(style))
            style = resize(style if theirs is None else torch.cat([style, theirs]), (height, width), "bilinear")
            search = Search(side=self.patch, dimensions=64, most=4096)
            return patch_bank([Match(None, 1.0, (exemplar,))], lambda _: style, search, lambda _: style[: len(z)])

        return forward.fitted(("bank", exemplar, stroke), bank).swap(torch.cat([z, ours]))

    def decorate(self, z: Tensor, exemplar: Exemplar, forward: Pass) -> Tensor:
        """Rebuild the whitened content from the whitened style."""
        return z.lerp(self.swapped(z, exemplar, forward), self.alpha)

    def target(self, forward: Pass) -> Tensor:
        job, context = forward.job, forward.context
        content = context.trained.encoder.at(forward.pixels, 4)
        z = as_map(forward.fitted("whitening", lambda: whitener(content))(as_rows(content)), content)
        x = (1 - job.style_share) * content
        for exemplar in forward.matches[0].exemplars:
            goal = style_moments(exemplar, 4, 4, context)
            coloring = Affine(forward.fitted(("colouring", exemplar), partial(whitening, goal, RIDGE, 0.5)), goal.mean)
            decorated = self.decorate(z, exemplar, forward) * max(1.0, job.strength) ** 0.5
            x = x + job.style_share * exemplar.weight * as_map(coloring(as_rows(decorated)), z)
        return x

    def stylize(self, forward: Pass) -> Tensor:
        job, context, x = forward.job, forward.context, self.target(forward)
        encoder, decoder = context.trained.encoder, context.trained.decoder()
        for level in (3, 2, 1):
            x = decoder.descend(x, level + 1)
            link, fit = partial(style_moments, level=level, top=4, context=context), partial(match_channels, ridge=1e-3)
            x = forward.moved(level, x if level > 1 else encoder.at(x, 1), link, fit, job.style_share)
        return decode_first_level(x, encoder, decoder)


def whitener(x: Tensor) -> Affine:
    """Return the map that centres and whitens these `(C, H, W)` features."""
    own = moments(as_rows(x))
    matrix = whitening(own, RIDGE)
    return Affine(matrix, -own.mean @ matrix)
