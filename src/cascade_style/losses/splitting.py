from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.column_bank import TURNS, Turns
from ..core.context import Context
from ..core.features import whole
from ..core.job import Job, select
from ..core.loss import Layers, Loss, Objective
from ..core.view import View
from ..nn.losses.neighbors import centred_units, nearest_units, splitting_error
from ..ops.columns import turned
from ..ops.rows import as_rows
from ..ops.sampling import drawn, pooled


class Splitting(Loss):
    """Feature splitting (Kolkin et al. 2022): each layer's samples go to their own nearest vectors in the style.

    It is 1 less the centred cosine, as a mean for each layer, summed.
    """

    name: ClassVar[str] = "splitting"
    step_cost: ClassVar[float] = 0.8
    bind_cost: ClassVar[float] = 2.0

    layers: Layers = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")
    """The backbone's layers to compare. Deeper ones see larger shapes."""
    turns: Turns = "rotated"
    """The positions in which the style is read."""
    samples: int = Field(4096, ge=16, le=65536)
    """Positions taken from each layer of the picture. The styles give twice as many."""
    rematch: int = Field(1, ge=1, le=100)
    """Steps between one draw and search and the next."""

    @property
    def period(self) -> int:
        return self.rematch

    def _banks(self, job: Job, context: Context) -> dict[str, Tensor]:
        parts, turns = {layer: list[Tensor]() for layer in self.layers}, TURNS[self.turns]
        for exemplar in job.matches("ignore")[0].exemplars:
            for turn in turns:
                for layer, x in whole(turned(exemplar.pixels, turn), self.layers, context).items():
                    wanted = min(x[0].numel(), 2 * self.samples // len(turns))
                    parts[layer].append(pooled([as_rows(x)], [exemplar.weight], wanted))
        joined = {layer: torch.cat(rows) for layer, rows in parts.items()}
        return {layer: centred_units(rows) for layer, rows in joined.items()}

    def bind(self, job: Job, context: Context) -> Objective:
        banks, matched = self._banks(job, context), dict[str, tuple[int, Tensor, Tensor]]()

        def error(x: Tensor, layer: str, era: int) -> Tensor:
            if layer not in matched or matched[layer][0] != era:
                count, generator = x[0].numel(), context.generator(self.name, layer, era)
                where = drawn(count, min(count, self.samples), generator, x.device)
                matched[layer] = era, where, nearest_units(select(x.detach(), where), banks[layer])
            _, where, goals = matched[layer]
            return splitting_error(select(x, where), goals)

        def objective(view: View) -> Tensor:
            return job.style_share**2 * torch.stack([error(view[k], k, view.step // self.rematch) for k in banks]).sum()

        return objective
