"""One table of colours for several pictures: those of a shoot, or frames of a shot."""

import torch

from ..core.job import Job
from ..core.sight import sights
from ..methods import Look
from ..ops.lut import Lut, eased, fit_lut
from ..ops.rows import as_rows
from .engine import Run


def one_table(run: Run, jobs: list[Job], steepest: float | None = None) -> Lut:
    """With `steepest`, it magnifies small differences in these pictures about that much at most."""
    colors = torch.cat([as_rows(job.content.pixels) for job in jobs])
    if isinstance(run.method, Look) and not run.plan.options.keep_colors:
        table = run.method.table_for(sights([job.content for job in jobs], run.context), jobs[0], run.context)
    else:
        made = [run.finish(job, run.method.run(job, run.context)) for job in jobs]
        table = fit_lut(colors, torch.cat(list(map(as_rows, made))))[0]
    return eased(table, colors, steepest) if steepest else table
