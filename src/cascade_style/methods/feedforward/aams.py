from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ...core.job import Donor
from ...nets.attention import Attention
from ...ops.resample import blur
from .avatar import Avatar
from .base import Pass

_STROKES = (0.5, 0.5**0.5, 1.0)


def cluster_centres(saliency: Tensor, count: int) -> Tensor:
    """Return `count` rising centres of a map's values, by k-means."""
    values = saliency.flatten()
    centres = values.quantile((torch.arange(count, device=values.device) + 0.5) / count)
    for _ in range(20):
        member = torch.eye(count, device=values.device)[(values[:, None] - centres).abs().argmin(1)]
        centres = (values @ member + 1e-3 * centres) / (member.sum(0) + 1e-3)
    return centres.sort().values


def stroke_weights(saliency: Tensor, centres: Tensor, sharpness: float = 50) -> Tensor:
    """Return an `(H, W)` weight for each centre. They sum to 1."""
    return (-sharpness * (saliency - centres[:, None, None]).abs()).softmax(0)


class AAMS(Avatar):
    """Avatar-Net at several stroke sizes, chosen by attention; the most salient parts stay (Yao et al. 2019)."""

    name: ClassVar[str] = "aams"
    passes: ClassVar[float] = 4.0

    alpha: float = Field(1.0, ge=0, le=1)

    def decorate(self, z: Tensor, donor: Donor, one: Pass) -> Tensor:
        attended, attention = one.context.trained.net("attention", Attention)(z, one.fitted("attended to", lambda: z))
        strong = attention.abs() > one.fitted("strong", lambda: 2 * attention.abs().mean())
        busy = blur(strong.sum(0, keepdim=True).float(), 1.0)[0]
        low, high = one.fitted("busy", busy.aminmax)
        saliency = (busy - low) / (high - low + 1e-6)
        weights = stroke_weights(saliency, one.fitted("centres", lambda: cluster_centres(saliency, len(_STROKES) + 1)))
        strokes = [*(self.swapped(attended, donor, one, stroke) for stroke in _STROKES), attended]
        return attended.lerp(torch.stack([w * x for w, x in zip(weights, strokes, strict=True)]).sum(0), self.alpha)
