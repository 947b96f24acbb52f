from typing import ClassVar

import torch
from torch import Tensor

from ...core.job import Exemplar
from ...core.picture import Picture
from ...nn.linear import Branch, LinearNet
from ...ops.moments import Affine
from .base import FeedForward, Pass, amount
from .regions import apply_regions, moments_by_region

Factors = dict[str | None, tuple[Tensor, Tensor]]


def _factors(branch: Branch, picture: Picture, features: Tensor) -> Factors:
    """Return the mean and the predicted matrix, for the whole picture and each region."""
    squeezed = branch.squeeze((features - features.mean((1, 2), keepdim=True))[None]).squeeze(0).float()
    plain, small = (moments_by_region(picture, x) for x in (features, squeezed))
    return {label: (plain[label].mean, branch(small[label].gram).float()) for label in plain}


class Linear(FeedForward):
    """Transform relu3_1 by a matrix that two small networks predict from the two pictures (Li et al. 2019)."""

    name: ClassVar[str] = "linear"
    margin: ClassVar[int] = 48

    def _maps(self, x: Tensor, forward: Pass) -> list[Affine]:
        encoder, net = forward.context.trained.encoder, forward.context.trained.net("linear", LinearNet)
        compress, expand = net.compress.weight.flatten(1), net.expand.weight.flatten(1)

        def factors(exemplar: Exemplar) -> tuple[Tensor, Tensor]:
            whole = exemplar._replace(label=None)
            found = whole.remember(
                "linear", lambda: _factors(net.style, exemplar.style, encoder.at(exemplar.pixels, 3))
            )
            return found[exemplar.label]

        own, maps = _factors(net.content, forward.job.content, x), []
        for match in forward.matches:
            mean, matrix = (torch.stack([d.weight * factors(d)[i] for d in match.exemplars]).sum(0) for i in (0, 1))
            own_mean, own_matrix = own[match.label]
            product = (expand @ matrix @ own_matrix @ compress).T
            maps.append(Affine(product, mean - own_mean @ product))
        return maps

    def stylize(self, forward: Pass) -> Tensor:
        x = forward.context.trained.encoder.at(forward.pixels, 3)
        x = apply_regions(
            x, forward.shares, forward.fitted("maps", lambda: self._maps(x, forward)), amount(1.0, forward.job)
        )
        return forward.context.trained.decoder()(x, 3)
