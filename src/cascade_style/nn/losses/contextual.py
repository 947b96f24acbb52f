"""The contextual loss."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ...ops.rows import as_rows, cosines
from ...ops.sampling import few_of
from ..vgg import Features, Vgg
from .base import FeatureLoss, Kept, Pictures


def contextual(ours: Tensor, theirs: Tensor, bandwidth: float) -> Tensor:
    """Return −log CX for `(N, C)` and target `(M, C)` vectors: low when each target is some vector's clear best."""
    centre = theirs.mean(0)
    distances = (0.5 - 0.5 * cosines(ours - centre, theirs - centre)).clamp(min=0)
    affinity = (distances * (-1 / bandwidth / (distances.min(1, keepdim=True).values + 1e-5))).softmax(1)
    return -affinity.max(0).values.mean().log()


class ContextualLoss(FeatureLoss):
    """Match the features of a target of any size, as an unordered set (Mechrez et al. 2018, Eq. 1-5).

    L = Σ over layers of −log(mean over j of max over i of CXᵢⱼ), where CXᵢ is the softmax of −d / (bandwidth · min d),
    and d is the centred cosine distance. At most `samples` evenly spread positions of each side are compared.

    >>> target = torch.rand(1, 3, 32, 32)
    >>> bool(ContextualLoss(target)(target) < ContextualLoss(target)(torch.rand(1, 3, 32, 48)))
    True
    """

    def __init__(
        self,
        target: Pictures,
        layers: Iterable[str] = ("relu3_1", "relu4_1"),
        bandwidth: float = 0.5,
        samples: int = 1024,
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(target, layers, backbone)
        self.bandwidth, self.samples = bandwidth, samples
        self.aim_at(target)

    def prepare(self, target: Features) -> Kept:
        return Kept({layer: few_of(as_rows(target[layer]), self.samples) for layer in self.layers})

    def compare(self, x: Features, target: Kept) -> Tensor:
        errors = [contextual(few_of(as_rows(x[k]), self.samples), target[k], self.bandwidth) for k in self.layers]
        return torch.stack(errors).sum()
