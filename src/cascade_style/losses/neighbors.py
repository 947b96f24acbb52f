from typing import ClassVar

from pydantic import Field

from ..core.column_bank import ColumnBank, Turns
from ..core.context import Context
from ..core.features import extract
from ..core.job import Job
from ..core.loss import Layers, Loss, Objective
from ..core.matching import correspond
from ..core.method import AnyMethod
from ..core.view import layer_size
from ..nn.losses.neighbors import NeighborForm, column_error, grid_of


class Neighbors(Loss):
    """Pull each hypercolumn to its nearest one in the style (Kolkin et al. 2022): 1 less their cosine, as a mean.

    The hypercolumns lie on a grid of 4 pixels, and are matched once at each size, by their centred cosine.
    """

    name: ClassVar[str] = "neighbors"
    bind_cost: ClassVar[float] = 3.0

    layers: Layers = ("relu1_1", "relu2_1", "relu3_1", "relu3_3", "relu4_1")
    """The backbone's layers to compare. Deeper ones see larger shapes."""
    form: NeighborForm = "layers"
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

    def bind(self, job: Job, context: Context) -> Objective:
        fresh = self.source.run(job, context) if self.source else job.content.pixels
        query = fresh if job.init is None else job.init.lerp(fresh, self.fresh)
        found, grid = correspond(job, context) if self.guidance else None, grid_of(job.size)
        bank = ColumnBank(job.exemplars, self.layers, self.turns, found, context)
        chosen = bank.match(
            extract(query, self.layers, context), grid, self.form, self.dimensions, self.guidance, self.variety
        )
        error = column_error(bank.rows, chosen, grid, {k: layer_size(job.size, k) for k in self.layers}, self.form)
        return lambda view: job.style_share**2 * error(view)
