"""The variable that keeps a photograph a photograph."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ...core.job import Job
from ...ops.local_affine import recolor
from ...ops.resample import Size, blur, luma, resize
from ...ops.rows import as_rows
from .variables import Bound, Variable

_OWN, _LOCAL, _BY_TONE = 0.01, 0.1, 0.3
"""How readily a cell moves alone, with its neighbours, and with all of its tone, against the whole grid's 1."""
_STAIN = 3
"""A change of colour from place to place shows this many times as much as a shadow does."""
_PLAIN_STIFFNESS, _TEXTURED = 4, 0.012
"""What a plain place adds to its stiffness, and the local contrast at which most of that is gone."""
_RIDGE = 0.01
"""Added to areas and spreads, so that a tiny or flat region cannot take huge steps."""


class Grid(Variable):
    """For each region, a bilateral grid of affine colour maps.

    The result is a photograph by construction, at any size.
    """

    name: ClassVar[str] = "grid"
    recolors: ClassVar[bool] = True

    cells: int = Field(16, ge=1, le=64)
    """Along the long side."""
    bins: int = Field(8, ge=1, le=32)
    """Levels of brightness."""
    smoothness: float = Field(10.0, ge=0)
    """The cost of a map that changes from place to place."""
    tone_smoothness: float = Field(0.1, ge=0)
    """The cost of one that changes with brightness."""
    restraint: float = Field(0.01, ge=0)
    """The cost of amplifying colour differences, and with them noise and compression blocks."""

    @staticmethod
    def _stiffness(pixels: Tensor, shares: Tensor, cells: Size) -> Tensor:
        """Weigh each cell of each region by how plain it is: texture hides a change that a wall or a sky would show."""
        grey = luma(pixels)
        texture, share = (resize(x, cells, "bilinear") for x in ((grey - blur(grey, 1.5)).abs() * shares**4, shares**4))
        return 1 + _PLAIN_STIFFNESS * (-texture / (share + 1e-4) / _TEXTURED).exp()

    def bind(self, job: Job, carried: Tensor | None) -> Bound:
        pixels = job.content.pixels.permute(1, 2, 0).contiguous().permute(2, 0, 1)
        blend = job.content.blend()
        shares = job.shares(list(job.content.masks), job.size) if blend is not None else torch.ones_like(pixels[:1])
        if carried is None:
            rows, columns = (max(1, round(self.cells * side / max(job.size))) for side in job.size)
            carried = pixels.new_zeros(len(shares), rows, columns, self.bins, 3, 4)
        areas = shares.mean((1, 2)) + _RIDGE
        colors = F.pad(as_rows(pixels), (0, 1), value=1)
        spread = torch.stack([(colors.T * share.flatten()) @ colors / (share.sum() + 1e-6) for share in shares])
        whiten = torch.linalg.inv(spread.cpu() + _RIDGE * torch.eye(4)).to(pixels.device) / areas[:, None, None]

        def precondition(gradient: Tensor) -> Tensor:
            g = (gradient.flatten(1, -2) @ whiten).view_as(gradient)
            by_tone = g.mean((1, 2), keepdim=True)
            planes = g.flatten(3).permute(0, 3, 1, 2).flatten(0, 1)
            local = blur(planes, 1.5).unflatten(0, (len(g), -1)).permute(0, 2, 3, 1).reshape(g.shape)
            return (_OWN * g + _LOCAL * local + _BY_TONE * by_tone + by_tone.mean(3, keepdim=True)).contiguous()

        stiffness = self._stiffness(pixels, shares, (carried.shape[1], carried.shape[2]))[..., None, None, None]

        def cost(change: Tensor) -> Tensor:
            """The mean squared effect of a difference between maps on its region's colours."""
            flat = change.flatten(1, -2)
            return (((flat @ spread) * flat + _RIDGE * flat.square()).sum((1, 2)) * areas).sum() / max(1, flat.shape[1])

        def penalty(grids: Tensor) -> Tensor:
            tinted = grids.mean(-2, keepdim=True).lerp(grids, _STAIN)
            down, across = tinted.diff(dim=1) * stiffness[:, 1:], tinted.diff(dim=2) * stiffness[:, :, 1:]
            slopes = grids[..., :3] + torch.eye(3, device=grids.device)
            slopes = slopes - slopes.mean(-1, keepdim=True)
            return (
                self.smoothness * self.cells**2 / 256 * (cost(down) + cost(across))
                + self.tone_smoothness * self.bins**2 / 64 * cost(tinted.diff(dim=3))
                + self.restraint * (slopes.square().flatten(1).mean(1) * areas).sum()
            )

        return Bound(carried, lambda grids: recolor(pixels, grids, blend), precondition, penalty)

    def handed_on(self, bound: Bound, value: Tensor) -> Tensor:
        return value

    def finish(self, job: Job, carried: Tensor) -> Tensor:
        return recolor(job.content.pixels, carried, job.content.blend())
