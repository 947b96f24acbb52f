from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ...core.job import Exemplar
from ...nn.attention import Attention
from ...ops.resample import blur
from ...ops.segments import kmeans, nearest_centre
from .avatar import Avatar
from .base import Pass

_STROKES = (0.5, 0.5**0.5, 1.0)


def cluster_centres(saliency: Tensor, count: int) -> Tensor:
    """Return `count` rising centres of a map's values, by k-means."""
    values = saliency.flatten()[:, None]
    starts = values.quantile((torch.arange(count, device=values.device) + 0.5) / count, 0)
    return kmeans(values, nearest_centre(values, starts), starts, 20)[0].flatten().sort().values


def stroke_weights(saliency: Tensor, centres: Tensor, sharpness: float = 50) -> Tensor:
    """Return an `(H, W)` weight for each centre. They sum to 1."""
    return (-sharpness * (saliency - centres[:, None, None]).abs()).softmax(0)


class AAMS(Avatar):
    """Avatar-Net at several stroke sizes, chosen by attention; the most salient parts stay (Yao et al. 2019)."""

    name: ClassVar[str] = "aams"
    passes: ClassVar[float] = 4.0

    alpha: float = Field(1.0, ge=0, le=1)
    """The share of swapped patches."""

    def decorate(self, z: Tensor, exemplar: Exemplar, forward: Pass) -> Tensor:
        attended, attention = forward.context.trained.net("attention", Attention)(
            z, forward.fitted("attended to", lambda: z)
        )
        strong = attention.abs() > forward.fitted("strong", lambda: 2 * attention.abs().mean())
        busy = blur(strong.sum(0, keepdim=True).float(), 1.0)[0]
        low, high = forward.fitted("busy", busy.aminmax)
        saliency = (busy - low) / (high - low + 1e-6)
        weights = stroke_weights(
            saliency, forward.fitted("centres", lambda: cluster_centres(saliency, len(_STROKES) + 1))
        )
        strokes = [*(self.swapped(attended, exemplar, forward, stroke) for stroke in _STROKES), attended]
        return attended.lerp(torch.stack([w * x for w, x in zip(weights, strokes, strict=True)]).sum(0), self.alpha)
