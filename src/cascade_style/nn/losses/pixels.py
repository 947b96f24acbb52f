"""Losses that keep the pixels clean."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ...ops.columns import on_grid
from ...ops.resample import luma, resize, size_of
from ...ops.rows import squared_distance
from ..vgg import PIXELS, Features
from .base import Kept, Loss

_PAPER_GRAIN = 2
"""Marks no wider than this many pixels are the paper's own grain, and are free."""
_RING = 2
"""A speck is a pixel unlike all of those at this distance. A stroke crosses the ring, and so is none."""
_LARGE = 640
"""In a picture with a longer side, specks of twice that size count too."""


def differences(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return each pixel's step to the next one down and across, which is 0 at the far borders."""
    return F.pad(x.diff(dim=1), (0, 0, 0, 1)), F.pad(x.diff(dim=2), (0, 1))


class TotalVariationLoss(Loss):
    """Keep neighbouring pixels alike (Mahendran and Vedaldi 2015).

    L = mean((Δv² + Δh²) ** exponent), with steps in colour `chroma` times as large as those in brightness. The "caffe"
    form is on pixels from 0 to 255.

    >>> float(TotalVariationLoss()(torch.ones(2, 3, 8, 8)))
    0.0
    """

    def __init__(self, exponent: float = 1.0, chroma: float = 1.0, form: Literal["plain", "caffe"] = "plain") -> None:
        super().__init__()
        self.exponent, self.chroma, self.scale = exponent, chroma, (255.0 if form == "caffe" else 1.0) ** (2 * exponent)

    def each_pixel(self, x: Tensor) -> Tensor:
        """Return the `(3, H, W)` terms of the mean, before `scale`."""
        down, across = differences(x if self.chroma == 1 else x.mean(0, keepdim=True).lerp(x, self.chroma))
        squares = down.square() + across.square()
        return squares if self.exponent == 1 else (squares + 1e-5) ** self.exponent

    def compare(self, x: Features, target: None) -> Tensor:
        return self.scale * self.each_pixel(x[PIXELS]).mean()


def overshoot(x: Tensor) -> Tensor:
    """Return the sum of the squared distances from the range 0 to 1."""
    return squared_distance(x, x.detach().clamp(0, 1))


class RangeLoss(Loss):
    """Keep pixels between 0 and 1. Clamping between steps would mislead L-BFGS.

    L = mean((x − clamp(x, 0, 1))²)

    >>> float(RangeLoss()(torch.full((1, 3, 8, 8), 1.5)))
    0.25
    """

    def compare(self, x: Features, target: None) -> Tensor:
        return overshoot(x[PIXELS]) / x[PIXELS].numel()


def drift(change: Tensor, shrink: int) -> Tensor:
    """Return the sum of a change's squares, once each square of `shrink` pixels is given its mean."""
    return F.avg_pool2d(change, shrink).square().sum() * shrink**2


class AnchorLoss(Loss):
    """Keep the broad tones of a start of the same size, and leave its detail free.

    L = mean(pool(x − start)²), where pool averages squares of `shrink` pixels.

    >>> float(AnchorLoss(torch.zeros(1, 3, 8, 8))(torch.full((1, 3, 8, 8), 0.5)))
    0.25
    """

    def __init__(self, start: Tensor, shrink: int = 4) -> None:
        super().__init__()
        self.shrink = shrink
        self.aim_at(start)

    def prepare(self, target: Features) -> Kept:
        return Kept(target)

    def compare(self, x: Features, target: Kept) -> Tensor:
        return drift(x[PIXELS] - target[PIXELS], self.shrink) / x[PIXELS].numel()


def paper_of(x: Tensor) -> Tensor:
    return on_grid(x, (x.shape[1] // _PAPER_GRAIN, x.shape[2] // _PAPER_GRAIN))


def blank_error(x: Tensor, paper: Tensor, where: Tensor) -> Tensor:
    return (where.square() * (paper_of(x) - paper).square()).mean()


class BlankLoss(Loss):
    """Leave a ground bare: hold it to a paper of the same size, wherever `(N, 1, h, w)` weights say.

    L = mean(where² · pool(x − paper)²), where pool averages squares of 2 pixels, so that the paper may have a grain.

    >>> paper = torch.ones(1, 3, 8, 8)
    >>> float(BlankLoss(paper, torch.ones(1, 1, 8, 8))(paper / 2))
    0.25
    """

    def __init__(self, paper: Tensor, where: Tensor) -> None:
        super().__init__()
        self.aim_at(paper, where=where)

    def prepare(self, target: Features) -> Kept:
        paper = paper_of(target[PIXELS])
        return Kept({"paper": paper, "where": resize(target["where"], size_of(paper), "bilinear")})

    def compare(self, x: Features, target: Kept) -> Tensor:
        return blank_error(x[PIXELS], target["paper"], target["where"])


def _standing_out(pixels: Tensor, factor: int) -> Tensor:
    """Return `(2, h, w)`: in a shrunken picture, how much lighter each pixel is than its ring, and how much darker."""
    grey, side = F.avg_pool2d(luma(pixels), factor), 2 * _RING
    both = torch.cat([grey, -grey])
    padded = F.pad(both.detach(), (_RING,) * 4, "replicate")
    rows, columns = padded.unfold(2, side + 1, 1).amax(-1), padded.unfold(1, side + 1, 1).amax(-1)
    ring = rows[:, side:].maximum(rows[:, :-side]).maximum(columns[..., side:].maximum(columns[..., :-side]))
    return (both - ring).relu()


class SpeckLoss(Loss):
    """Keep off spray and spatter that a content of the same size lacks, wherever `(N, 1, h, w)` weights say.

    L = mean(where · relu(s(x) − s(content))²), where s is how far a pixel stands out from the whole ring around it.

    >>> plain, dotted = torch.zeros(2, 1, 3, 9, 9)
    >>> dotted[..., 4, 4] = 1
    >>> bool(SpeckLoss(plain)(dotted) > 0), float(SpeckLoss(dotted)(dotted))
    (True, 0.0)
    """

    def __init__(self, content: Tensor, where: Tensor | None = None) -> None:
        super().__init__()
        self.factors = (1,) if max(size_of(content)) <= _LARGE else (1, 2)
        self.aim_at(content, where=where)

    def prepare(self, target: Features) -> Kept:
        kept, where = dict[str, Tensor](), target.get("where", torch.ones_like(target[PIXELS][:1, :2, :2]))
        for factor in self.factors:
            own = F.max_pool2d(_standing_out(target[PIXELS], factor), 3, 1, 1)
            kept |= {f"own{factor}": own, f"where{factor}": resize(where, size_of(own), "bilinear")}
        return Kept(kept)

    def compare(self, x: Features, target: Kept) -> Tensor:
        new = {k: (_standing_out(x[PIXELS], k) - target[f"own{k}"]).relu() for k in self.factors}
        return torch.stack([(target[f"where{k}"] * specks.square()).mean() for k, specks in new.items()]).sum()
