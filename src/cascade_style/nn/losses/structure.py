"""Losses that keep a photograph's structure. Each takes a content of the picture's own size."""

import torch
from torch import Tensor

from ...ops.matting import Laplacian
from ...ops.resample import luma
from ..vgg import PIXELS, Features
from .base import Kept, Loss
from .pixels import differences

_FAINT_EDGE = 0.02
_DARK = 0.03
"""Brightness, and a step in it, that hardly shows."""
_PUBLISHED_PIXELS = 700 * 467


def _gradients(pixels: Tensor) -> Tensor:
    return torch.cat(differences(luma(pixels)))


class EdgeLoss(Loss):
    """Keep the content's edges, at any overall contrast.

    L = 1 − cos(e·∇x, e·∇content), on brightness, with e = sqrt(where) · |∇content| ** −softening. At a softening of 1,
    an edge drawn across a smooth area costs as much as a strong one lost. `where` is `(N, 1, H, W)`.

    >>> content = torch.rand(1, 3, 8, 8)
    >>> bool(EdgeLoss(content)(content / 2) < 1e-5)
    True
    """

    def __init__(self, content: Tensor, softening: float = 0.0, where: Tensor | None = None) -> None:
        super().__init__()
        self.softening = softening
        self.aim_at(content, where=where)

    def prepare(self, target: Features) -> Kept:
        goal = _gradients(target[PIXELS])
        emphasis = (goal.square().sum(0) + _FAINT_EDGE**2) ** (-self.softening / 2)
        emphasis = emphasis * target["where"].sqrt() if "where" in target else emphasis
        return Kept({"goal": goal * emphasis, "emphasis": emphasis})

    def compare(self, x: Features, target: Kept) -> Tensor:
        ours, goal = _gradients(x[PIXELS]) * target["emphasis"], target["goal"]
        return 1 - (ours * goal).mean() * (ours.square().mean() * goal.square().mean() + 1e-14).rsqrt()


class HazeLoss(Loss):
    """Light multiplies and haze adds. So a place may lose contrast only as far as it darkens, and never its blacks.

    L = mean((relu(kept · min(1, x/c) · |∇c| − |∇x|) / |∇c|)²) + mean(relu(x − lift·c)²) / 0.03, on the brightness of
    the picture x and the content c. Each divisor has 0.03 added.

    >>> content = torch.rand(1, 3, 8, 8)
    >>> bool(HazeLoss(content)(content / 2) < HazeLoss(content)(content / 2 + 0.5))
    True
    """

    def __init__(self, content: Tensor, kept: float = 0.8, lift: float = 2.0) -> None:
        super().__init__()
        self.kept, self.lift = kept, lift
        self.aim_at(content)

    def prepare(self, target: Features) -> Kept:
        return Kept({"before": luma(target[PIXELS]) + _DARK, "steps": _gradients(target[PIXELS]).abs()})

    def compare(self, x: Features, target: Kept) -> Tensor:
        after, before, steps = luma(x[PIXELS]), target["before"], target["steps"]
        exposure = ((after.detach() + _DARK) / before).clamp(0, 1)
        lost = (self.kept * exposure * steps - torch.cat(differences(after)).abs()).relu() / (steps + _DARK)
        return lost.square().mean() + (after - self.lift * before).relu().square().mean() / _DARK


class MattingLoss(Loss):
    """Stay a locally affine function of the content's colours (Levin et al. 2008; Luan et al. 2017).

    L = Σ over channels of xᵀMx, where M is the content's matting Laplacian, with the ridge `epsilon`.
    Departure: the sum is scaled to a picture of 700 × 467, so that one weight gives one look at any size.

    >>> content = torch.rand(1, 3, 8, 8)
    >>> bool(MattingLoss(content)(1 - content) < 1e-3 * MattingLoss(content)(content.flip(3)))
    True
    """

    def __init__(self, content: Tensor, epsilon: float = 1e-7) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.aim_at(content)

    def prepare(self, target: Features) -> Laplacian:
        return Laplacian(target[PIXELS], self.epsilon)

    def compare(self, x: Features, target: Laplacian) -> Tensor:
        return _PUBLISHED_PIXELS / x[PIXELS][0].numel() * target.energy(x[PIXELS])
