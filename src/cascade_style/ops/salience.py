"""What a picture is of, from DINOv2's features: its subject, and the part of that which draws the eye."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .resample import blur, resize, size_of, spread_by_color
from .rows import as_rows, product

_WALK_STEPS = 12
_FOOT, _FOOT_HEIGHT = 0.3, 0.3
"""A subject often runs off the foot of a picture, so the border there is weaker evidence of ground."""


def walk(rows: Tensor, temperature: float) -> Tensor:
    """Return the `(N, N)` chances of stepping from each vector to another, which grow with their cosine."""
    rows = F.normalize(rows, dim=1)
    return (product(rows, rows.T).fill_diagonal_(-1) / temperature).softmax(1)


def subject(features: Tensor) -> Tensor:
    """Return `(1, h, w)`, near 1 where a random walk between like features seldom ends on the picture's border."""
    rows, (height, width) = F.normalize(as_rows(features), dim=1), size_of(features)
    steps, border = walk(rows - rows.mean(0) / 2, 0.1), features.new_ones(height, width)
    border[round(height * (1 - _FOOT_HEIGHT)) :] = _FOOT
    border[1:-1, 1:-1] = 0
    ground = border.flatten()
    for _ in range(_WALK_STEPS):
        ground = steps @ ground
    found = (1 - ground / ground.quantile(0.85).clamp(min=1e-6)).clamp(min=0).view(1, height, width)
    return found.minimum(3 * blur(found, 1.5) - 0.5).clamp(min=0)  # A few odd features are a blemish, not a subject.


def outlined(subject: Tensor, colors: Tensor) -> Tensor:
    """Fit a subject to the edges of a small picture of it, and sharpen it.

    A cell that an outline crosses counts as subject, so its colour is trusted less than those further in.
    """
    trusted = subject.lerp(-F.max_pool2d(-subject, 3, 1, 1), 0.85)
    within, without = spread_by_color(torch.cat([trusted, 1 - subject]), colors, 3.5).split(1)
    near, wide = (2 * resize(blur(subject, sigma), size_of(colors), "bilinear") for sigma in (0.7, 2.0))
    # Colour decides only near the outline: a dark eye is no dark ground.
    inside = (within / (within + without + 1e-6)).clamp(2.5 * wide.minimum(near) - 3.2, near)
    return ((inside - 0.25) / 0.4).clamp(0, 1)


def focus(features: Tensor, attention: Tensor, subject: Tensor) -> Tensor:
    """Return `(1, h, w)` from 0 to 1: the network's attention, shared among like features, within the subject."""
    rows = as_rows(features)
    steps = walk(rows - rows.mean(0), 0.12)
    spread = steps @ (steps @ (steps @ attention.clamp(max=attention.quantile(0.98)).flatten()))
    found = blur(spread.view_as(subject), 0.7) * subject
    return (found / found.quantile(0.93).clamp(min=1e-9)).clamp(max=1)
