from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Donor
from ...nets.attention import Attention
from ...ops.resample import blur, resize
from .avatar import Avatar

_STROKES = (0.5, 0.5**0.5, 1.0)


def stroke_weights(saliency: Tensor, count: int, sharpness: float = 50) -> Tensor:
    """Return `(count, H, W)` weights that sum to 1, by clustering a saliency map from low to high."""
    values = saliency.flatten()
    centres = values.quantile((torch.arange(count, device=values.device) + 0.5) / count)
    for _ in range(20):
        member = torch.eye(count, device=values.device)[(values[:, None] - centres).abs().argmin(1)]
        centres = (values @ member + 1e-3 * centres) / (member.sum(0) + 1e-3)
    return (-sharpness * (saliency - centres.sort().values[:, None, None]).abs()).softmax(0)


class AAMS(Avatar):
    """Avatar-Net at several stroke sizes, chosen by learned attention; the most salient parts stay (Yao et al.
    2019).
    """

    name: ClassVar[str] = "aams"
    passes: ClassVar[float] = 4.0

    alpha: float = Field(1.0, ge=0, le=1)

    def decorate(self, z: Tensor, style: Tensor, donor: Donor, context: Context) -> Tensor:
        attended, attention = context.trained.net("attention", Attention)(z)
        busy = blur((attention.abs() > 2 * attention.abs().mean()).sum(0, keepdim=True).float(), 1.0)[0]
        weights = stroke_weights((busy - busy.min()) / (busy.max() - busy.min() + 1e-6), len(_STROKES) + 1)
        sizes = [(max(1, round(style.shape[1] * scale)), max(1, round(style.shape[2] * scale))) for scale in _STROKES]
        strokes = [self.swapped(attended, resize(style, size, "bilinear"), donor) for size in sizes]
        return attended.lerp(
            torch.stack([w * x for w, x in zip(weights, [*strokes, attended], strict=True)]).sum(0), self.alpha
        )
