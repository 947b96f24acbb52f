"""What each region of a picture takes of its styles: colours, and the statistics of the parts that it draws on."""

import operator
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from ...core.glance import Taken, Wants, glance
from ...core.job import Exemplar, covered
from ...core.looks import Looks
from ...ops.lut import Lut, lattice
from ...ops.resample import resize, size_of
from ...ops.rows import as_rows
from ..feedforward.base import Pass

_SIDE = 32


class Palette:
    def __init__(self, forward: Pass, amount: float) -> None:
        """The tables go `amount` of the way."""
        looks = Looks.of(forward.pixels, _SIDE)
        cover = None if forward.shares is None else resize(forward.shares, looks.size, "bilinear").flatten(1).cpu()
        whole, self._taken = Wants.of(looks), list[dict[Exemplar, Taken]]()
        for index, match in enumerate(forward.matches):
            wants = whole if cover is None else whole.within(covered(cover[index]))
            self._taken.append({exemplar: glance(wants, exemplar) for exemplar in match.exemplars})
        self._tables = [Lut(lattice(len(x)).lerp(x, amount)) for x in self._mixed(lambda taken: taken.table)]

    def _mixed(self, part: Callable[[Taken], Tensor]) -> list[Tensor]:
        """Return each region's weighted sum over its styles."""
        return [torch.stack([each.weight * part(x) for each, x in found.items()]).sum(0) for found in self._taken]

    def on(self, pixels: Tensor, shares: Tensor | None) -> Tensor:
        each = (table.on(pixels) for table in self._tables)
        return next(each) if shares is None else reduce(torch.add, map(operator.mul, each, shares))

    def blank(self, plain: Tensor, shares: Tensor | None) -> Tensor:
        """Return those of the plain places that are left bare."""
        each = [float(x) for x in self._mixed(lambda taken: taken.blank)]
        if shares is None:
            return plain * each[0]
        return plain * reduce(torch.add, map(operator.mul, resize(shares, size_of(plain), "bilinear"), each))

    def drawn_on(self, exemplar: Exemplar, x: Tensor) -> Tensor:
        """Return `(N, C)` samples from a map of a style, as dense as the style is used."""
        points = torch.cat([found[exemplar].points for found in self._taken if exemplar in found])
        down, across = (points * torch.tensor(size_of(x))).long().T
        return as_rows(x).index_select(0, (down * x.shape[2] + across).to(x.device))
