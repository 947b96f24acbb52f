"""A style, prepared once for `fast`."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...core.context import Context
from ...core.job import Exemplar
from ...nn.encoder import tap
from ...ops.moments import Moments
from ...ops.patches import principal_axes
from ...ops.resample import blur, luma, size_of
from ..feedforward.regions import moments_by_region

_AXES = 64
_GRAIN_SIDE = 768


def grain_of(style: Tensor) -> Tensor:
    """Return the style's fine detail as a square that tiles, in shuffled pieces so that no shape shows."""
    detail, side = luma(style)[0] - blur(luma(style), 4)[0], 64 if min(size_of(style)) > 96 else 16
    limit, across = 1.5 * detail.std(), 2 * _GRAIN_SIDE // side
    places = torch.rand(across**2, 2, generator=torch.Generator().manual_seed(0))
    corners = (places * (torch.tensor(size_of(style)) - side)).long().tolist()
    pieces = torch.stack([detail[top : top + side, left : left + side] for top, left in corners], 2)
    # Pieces that overlap by half under a sine keep their contrast.
    fade = torch.sin((torch.arange(side, device=style.device) + 0.5) * torch.pi / side)
    pieces = pieces.clamp(-limit, limit) * fade.outer(fade)[..., None]
    square = F.fold(pieces.flatten(0, 1), _GRAIN_SIDE + side // 2, side, stride=side // 2)
    square[:, : side // 2] += square[:, _GRAIN_SIDE:]
    square[:, :, : side // 2] += square[:, :, _GRAIN_SIDE:]
    return square[:, :_GRAIN_SIDE, :_GRAIN_SIDE]


@dataclass(frozen=True)
class Prepared:
    features: Tensor
    axes: Tensor
    grain: Tensor
    goals: dict[int, dict[str | None, Moments]]
    """By level, with 0 for colours, and then by region."""

    @classmethod
    def of(cls, exemplar: Exemplar, context: Context) -> "Prepared":
        def prepare() -> Prepared:
            pixels = exemplar.pixels
            encoded = context.trained.encoder(pixels, [tap(2), tap(3)])
            maps = {0: pixels, 2: encoded[tap(2)], 3: encoded[tap(3)]}
            goals = {level: moments_by_region(exemplar.style, x) for level, x in maps.items()}
            return cls(maps[3], principal_axes(goals[3][None].covariance, _AXES), grain_of(pixels), goals)

        return exemplar._replace(label=None).remember("fast", prepare)
