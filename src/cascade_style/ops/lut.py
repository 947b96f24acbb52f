"""3D look-up tables, as `(blue, green, red, 3)`."""

import itertools
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.lookup import look_up
from .rows import as_map, as_rows
from .sampling import thinned
from .solve import conjugate_gradients

SIDE = 33
_SAMPLES = 30_000


class Lut(NamedTuple):
    """It lives on the CPU, and serves colours on any device."""

    table: Tensor
    curves: Tensor | None = None
    """`(3, points)`: what each channel passes through first."""

    def __call__(self, colors: Tensor) -> Tensor:
        """Look up `(N, 3)` colours, tetrahedrally, as the .cube format prescribes. That keeps greys grey."""
        return look_up(colors.cpu().contiguous(), self.table.contiguous(), self.curves).to(colors.device)

    def on(self, pixels: Tensor) -> Tensor:
        return as_map(self(as_rows(pixels)), pixels)


def lattice(side: int = SIDE) -> Tensor:
    """Return the table that changes nothing."""
    axis = torch.linspace(0, 1, side)
    return torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij")[::-1], -1)


def _corners(colors: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Return the `(N, 8)` cells that each colour reads, and their weights."""
    at = colors.clamp(0, 1) * (side - 1)
    low, steps = at.floor().clamp(max=side - 2), torch.tensor(list(itertools.product((0, 1), repeat=3)))
    weights = torch.where(steps.bool(), (at - low)[:, None], 1 - (at - low)[:, None]).prod(2)
    return ((low.long()[:, None] + steps) * side ** torch.arange(3)).sum(2), weights


def _roughness(x: Tensor) -> Tensor:
    """Apply the normal matrix of the table's first and second differences."""
    out = torch.zeros_like(x)
    for dim in range(3):
        edge = torch.zeros_like(x.narrow(dim, 0, 1))
        first = x.diff(dim=dim)
        second = first.diff(dim=dim).diff(dim=dim, prepend=edge, append=edge)
        out += (second - 0.05 * first).diff(dim=dim, prepend=edge, append=edge)
    return out


def _bent(start: Tensor, colors: Tensor, goals: Tensor, stiffness: float) -> Tensor:
    """Return the smooth table whose values at these colours are nearest to the goals."""
    cells, weights = _corners(colors, len(start))
    ranked, order = cells.flatten().int().sort(stable=True)
    readers, shares = order // 8, weights.flatten()[order]
    firsts = torch.searchsorted(ranked, torch.arange(len(start) ** 3))

    def spread(values: Tensor) -> Tensor:
        return F.embedding_bag(readers, values, firsts, mode="sum", per_sample_weights=shares).view_as(start)

    def normal(table: Tensor) -> Tensor:
        read = F.embedding_bag(cells, table.reshape(-1, 3), per_sample_weights=weights, mode="sum")
        return spread(read) + stiffness * (_roughness(table) + 1e-4 * table)

    return conjugate_gradients(normal, spread(goals.contiguous()), start, 1e-5, 40)


def fit_lut(before: Tensor, after: Tensor, side: int = SIDE, smoothness: float = 1.0) -> tuple[Lut, Tensor]:
    """Fit a table to `(N, 3)` pairs of colours by least squares, and return it with the errors of pairs from all over.

    Colours that the picture lacks follow the best affine map, bent smoothly to meet those that it has.
    """
    picked = thinned(len(before), _SAMPLES, before.device)
    x, y = before[picked].cpu(), after[picked].cpu()
    design = F.pad(x - x.mean(0), (0, 1), value=1).double()
    change = torch.linalg.solve(
        design.T @ design / len(x) + torch.diag(torch.tensor([1e-4] * 3 + [0])), design.T @ (y - x).double() / len(x)
    ).float()
    bend, left = torch.zeros(3, 2, 2, 2), y - x - design.float() @ change
    for count in (5, 9, 17, side):  # Each lattice starts the next, which brings the far colours along quickly.
        bend = F.interpolate(bend[None], (count,) * 3, mode="trilinear", align_corners=True)[0]
        stiffness = smoothness * len(x) / _SAMPLES * count / 8
        bend = _bent(bend.permute(1, 2, 3, 0).contiguous(), x, left, stiffness).permute(3, 0, 1, 2)
    plain = lattice(side)
    lut = Lut((plain + (plain - x.mean(0)) @ change[:3] + change[3] + bend.permute(1, 2, 3, 0)).clamp(0, 1))
    checked = thinned(len(before), 4 * _SAMPLES + 1, before.device)
    return lut, (lut(before[checked].cpu()) - after[checked].cpu()).abs().mean(1)


def eased(lut: Lut, colors: Tensor, steepest: float) -> Lut:
    """Return the nearest table, for these `(N, 3)` colours, that magnifies no difference much past `steepest`."""
    goal, side = lut.table, len(lut.table)
    cells, weights = _corners(colors[thinned(len(colors), _SAMPLES, colors.device)].cpu(), side)
    used = torch.bincount(cells.flatten(), weights.flatten(), side**3).view(side, side, side, 1)
    hold, table = 0.002 + 0.2 * (used / (used + 10)), goal

    def pull(steps: list[Tensor]) -> Tensor:
        edges = [torch.zeros_like(goal.narrow(dim, 0, 1)) for dim in range(3)]
        return -torch.stack([x.diff(dim=i, prepend=edges[i], append=edges[i]) for i, x in enumerate(steps)]).sum(0)

    def steps(x: Tensor) -> list[Tensor]:
        return [x.diff(dim=dim) for dim in range(3)]

    for _ in range(6):  # Too long steps are shortened, and the table whose steps are nearest to those is found.
        allowed = [x / (x.norm(dim=3, keepdim=True) * (side - 1) / steepest).clamp(min=1) for x in steps(table)]
        table = conjugate_gradients(lambda t: hold * t + pull(steps(t)), hold * goal + pull(allowed), table, 1e-6, 15)
    return Lut(table.clamp(0, 1))
