from typing import ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..core.column_bank import ColumnBank, Turns, grid_of
from ..core.context import Context
from ..core.features import look
from ..core.job import Job
from ..core.loss import Layers, Loss, Objective
from ..core.matching import correspond
from ..core.method import AnyMethod
from ..core.view import View, layer_size
from ..ops.columns import agreement, on_grid
from ..ops.resample import Size, size_of
from ..ops.rows import as_rows


class Neighbors(Loss):
    """Pull each hypercolumn to its nearest one in the style (Kolkin et al. 2022): 1 less their cosine, as a mean.

    The hypercolumns lie on a grid of 4 pixels, and are matched once at each size, by their centred cosine.
    """

    name: ClassVar[str] = "neighbors"
    bind_cost: ClassVar[float] = 3.0

    layers: Layers = ("relu1_1", "relu2_1", "relu3_1", "relu3_3", "relu4_1")
    form: Literal["layers", "stacked"] = "layers"
    """layers: each layer's centred cosine, averaged. stacked: the paper's, of all the layers over their widths."""
    turns: Turns = "mirrored"
    """The positions in which the style is read. More of them let strokes follow the content's outlines."""
    guidance: float = Field(0.15, ge=0, le=10)
    """How much the correspondence counts in a match, against the cosine. At 0 it is not used, nor are masks."""
    variety: float = Field(0.8, ge=0, le=1)
    """Favour the style's hypercolumns that nothing matches well."""
    dimensions: int = Field(96, ge=0)
    """Match on this many principal components; 0 is all of them."""
    fresh: float = Field(0.5, ge=0, le=1)
    """What is matched is this share of the content, and the rest of the picture that the size starts from."""
    source: AnyMethod | None = None
    """A method whose result stands for the content in that mixture."""

    @property
    def corresponds(self) -> bool:
        return self.guidance > 0

    def _by_layer(self, bank: ColumnBank, chosen: Tensor, grid: Size, job: Job) -> Objective:
        goals = {}
        for layer, rows in bank.rows.items():
            goal, own = rows[chosen].sub_(bank.means[layer]), layer_size(job.size, layer)
            F.normalize(goal, dim=1, out=goal)
            # For a layer coarser than the grid, it is cheaper to average the goals than to enlarge the layer.
            goals[layer] = on_grid(goal.unflatten(0, grid).permute(2, 0, 1), min(own, grid))
        means = bank.means

        def objective(view: View) -> Tensor:
            cosines = [agreement(as_rows(on_grid(view[k], size_of(x))), means[k], as_rows(x)) for k, x in goals.items()]
            return job.blend**2 * (1 - torch.stack(cosines).mean())

        return objective

    def _stacked(self, bank: ColumnBank, chosen: Tensor, grid: Size, job: Job) -> Objective:
        goal = F.normalize(torch.cat([rows[chosen] / rows.shape[1] for rows in bank.rows.values()], 1), dim=1)

        def objective(view: View) -> Tensor:
            columns = torch.cat([as_rows(on_grid(view[layer], grid)) / len(view[layer]) for layer in self.layers], 1)
            return job.blend**2 * (1 - agreement(columns, torch.zeros_like(goal[0]), goal))

        return objective

    def bind(self, job: Job, context: Context) -> Objective:
        fresh = self.source.run(job, context) if self.source else job.content.pixels
        query = fresh if job.init is None else job.init.lerp(fresh, self.fresh)
        found, grid = correspond(job, context) if self.guidance else None, grid_of(job.size)
        bank = ColumnBank(job.donors, self.layers, self.turns, found, context)
        features, stacked = look(query, self.layers, context), self.form == "stacked"
        chosen = bank.match(features, grid, stacked, self.dimensions, self.guidance, self.variety)
        return (self._stacked if stacked else self._by_layer)(bank, chosen, grid, job)
