from typing import ClassVar

import torch
from torch import Tensor

from ...core.context import Context
from ...core.job import Donor, Job, positions, select
from ...core.picture import Picture
from ...nets.linear import Branch, LinearNet
from ...ops.moments import Affine, as_rows, moments
from ...ops.resample import size_of
from .base import FeedForward, amount, apply_regions, shares_of, shrunk

Factors = dict[str | None, tuple[Tensor, Tensor]]


def _factors(branch: Branch, picture: Picture, features: Tensor) -> Factors:
    """Return the mean and the predicted matrix, for the whole picture and each region."""
    squeezed = branch.squeeze((features - features.mean((1, 2), keepdim=True))[None]).squeeze(0).float()
    whole, found = (moments(as_rows(features)), moments(as_rows(squeezed))), {}
    for label in (None, *picture.masks):
        where = positions(picture, label, size_of(features))
        plain, small = (
            whole
            if where is None
            else (shrunk(select(x, where), m) for x, m in zip((features, squeezed), whole, strict=True))
        )
        found[label] = plain.mean, branch(small.gram).float()
    return found


class Linear(FeedForward):
    """Transform relu3_1 by a matrix that two small networks predict from the two pictures (Li et al. 2019)."""

    name: ClassVar[str] = "linear"

    def features(self, job: Job, context: Context) -> Tensor:
        encoder, net = context.trained.encoder, context.trained.net("linear", LinearNet)
        x, matches, maps = encoder.at(job.content.pixels, 3), job.matches(), []
        own, compress, expand = (
            _factors(net.content, job.content, x),
            net.compress.weight.flatten(1),
            net.expand.weight.flatten(1),
        )

        def factors(donor: Donor) -> Factors:
            return donor._replace(label=None).remember(
                "linear", lambda: _factors(net.style, donor.style, encoder.at(donor.pixels, 3))
            )

        for match in matches:
            mean, matrix = (
                torch.stack([d.weight * factors(d)[d.label][i] for d in match.donors]).sum(0) for i in (0, 1)
            )
            product = (expand @ matrix @ own[match.label][1] @ compress).T
            maps.append(Affine(product, mean - own[match.label][0] @ product))
        return apply_regions(x, shares_of(job, matches), maps, amount(1.0, job))

    def stylize(self, job: Job, context: Context) -> Tensor:
        return context.trained.decoder().decode(self.features(job, context), 3)
