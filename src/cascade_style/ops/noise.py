"""A strong change of colour magnifies a sky's noise and compression blocks along with its gradient. Undo the first."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .outlines import walked
from .resample import blur_within, ramp

_REACH = 7
"""In pixels of the small picture, the size of the largest blocks."""
_PLAIN, _MARKED = 0.02, 0.04
"""How far a pixel stands out from those that it is joined to."""
_MOST_GAIN, _LEAST_KEPT = 1.1, 0.25


def calming(before: Tensor, after: Tensor) -> Tensor:
    """Return the grid for `recolor` that brings the ripple of plain areas back to what it was, at any size."""
    both = torch.cat([before, after])
    means = walked(both, torch.full_like(before[:1], _REACH**-2), before, 2 * _REACH)
    was, now = ripples = (both - means).unflatten(0, (2, 1, 3)).abs().amax(2)
    plain = ramp(F.max_pool2d(was, 3, 1, 1), _MARKED, _PLAIN)
    was, now = blur_within(ripples[:, 0], plain, _REACH).split(1)
    removed = plain * (1 - (_MOST_GAIN * was / (now + 1e-6)).clamp(_LEAST_KEPT, 1))
    slopes = -torch.eye(3, device=before.device)[..., None, None].expand(-1, -1, *plain.shape[1:])
    return (removed * torch.cat([slopes, means[3:, None]], 1)).permute(2, 3, 0, 1)[None, :, :, None]
