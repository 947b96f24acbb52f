"""The loss of STROTSS (Kolkin et al. 2019)."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...ops.resample import Size, size_of
from ...ops.rows import as_rows, cosines, gram_deviation, moment_sums
from ...ops.sampling import few_of, thinned
from ..vgg import PIXELS, Features, Vgg
from .base import FeatureLoss, Kept, Pictures

STROTSS_LAYERS = "relu1_1", "relu1_2", "relu2_1", "relu2_2", "relu3_1", "relu3_2", "relu3_3", "relu4_3", "relu5_3"
STYLE_SAMPLES = 5000


def hypercolumns(features: Mapping[str, Tensor], where: Tensor, size: Size) -> Tensor:
    """Return the colour and every layer's vector at these pixels, as `(N, ΣC)`."""
    rows, columns, parts = where // size[1], where % size[1], []
    for x in features.values():
        height, width = size_of(x)
        parts.append(as_rows(x).index_select(0, rows * height // size[0] * width + columns * width // size[1]))
    return torch.cat(parts, 1)


def relaxed_transport(costs: Tensor) -> Tensor:
    """Return the relaxed earth mover's distance: the dearer of sending all ours, or all theirs, to their nearest."""
    return costs.min(1).values.mean().maximum(costs.min(0).values.mean())


def self_similarity(rows: Tensor) -> Tensor:
    distances = 1 - cosines(rows, rows)
    return distances / (distances.sum(0) + 1e-4)


def _spread(columns: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean of the hypercolumns' features, and rows whose Gram matrix is their covariance."""
    features = columns[:, 3:]
    mean = features.mean(0)
    return mean, (features - mean) / len(features) ** 0.5


class Pool(NamedTuple):
    """A style's hypercolumns, with their moments."""

    columns: Tensor
    mean: Tensor
    covariance: Tensor

    @classmethod
    def of(cls, columns: Tensor) -> "Pool":
        mean, centred = _spread(columns)
        return cls(columns, mean, moment_sums(centred)[1])

    def _covariance_error(self, centred: Tensor, channels: Tensor | None) -> Tensor:
        if channels is None:
            return gram_deviation(centred, self.covariance)
        return gram_deviation(centred.index_select(1, channels), self.covariance[channels].index_select(1, channels))

    def error(
        self,
        x: Tensor,
        content: Tensor,
        style: Tensor,
        alpha: float,
        style_weight: float = 1.0,
        channels: Tensor | None = None,
    ) -> Tensor:
        """Compare our hypercolumns with the content's at the same places, and with some of the pool's (Eq. 1).

        If `channels` are given, their covariances stand for all.
        """
        structure = len(x) * (self_similarity(x) - self_similarity(content)).abs().mean()
        mean, centred = _spread(x)
        apart = (torch.cdist(x[:, :3], style[:, :3]).square().clamp(1e-5, 1e5) / 3).sqrt()
        palette = relaxed_transport(1 - cosines(x[:, :3], style[:, :3]) + apart)
        moments = F.l1_loss(mean, self.mean) + self._covariance_error(centred, channels)
        looks = relaxed_transport(1 - cosines(x, style)) + moments + 1 / max(alpha, 1) * palette
        return (alpha * structure + style_weight * looks) / (alpha + 2)


def _sampled(x: Features, count: int) -> Tensor:
    size = size_of(x[PIXELS])
    return hypercolumns(x, thinned(math.prod(size), count, x[PIXELS].device), size)


class StrotssLoss(FeatureLoss):
    """Relaxed optimal transport for style, and self-similarity for content (Kolkin et al. 2019, Eq. 1).

    L = (α · self-similarity + transport + moments + palette / α) / (α + 2), on `samples` hypercolumns. The content has
    the picture's size, and the style any. Departure: the positions are evenly spread and fixed, so the loss is a
    function.

    >>> content, style = torch.rand(2, 1, 3, 32, 32)
    >>> bool(StrotssLoss(content, style, samples=64)(content) > 0)
    True
    """

    def __init__(
        self,
        content: Pictures,
        style: Pictures,
        layers: Iterable[str] = STROTSS_LAYERS,
        alpha: float = 4.0,
        samples: int = 1024,
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(content, layers, backbone)
        self.alpha, self.samples = alpha, samples
        contents = self.prepared(content, lambda x: Kept({"columns": _sampled(x, samples)}))
        styles = self.prepared(style, lambda x: Kept(Pool.of(_sampled(x, STYLE_SAMPLES))._asdict()))
        count = max(len(contents), len(styles))
        pairs = zip(contents * (count // len(contents)), styles * (count // len(styles)), strict=True)
        self.targets.extend(map(nn.ModuleList, pairs))

    def compare(self, x: Features, target: Any) -> Tensor:
        content, style = target
        pool = Pool(*(style[name] for name in Pool._fields))
        return pool.error(_sampled(x, self.samples), content["columns"], few_of(pool.columns, self.samples), self.alpha)
