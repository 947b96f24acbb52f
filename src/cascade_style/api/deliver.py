"""Run a plan and write its files."""

import io
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch

from ..core.context import Progress
from ..errors import StyleError
from ..io import profiles
from ..io.cube import cube_text
from ..io.files import check_writable, unused, write_bytes
from ..io.sizes import fitted
from ..io.source import Source
from ..io.write import format_for
from ..ops.lut import fit_lut
from .destination import Destination
from .engine import Notify, Run
from .plan import Plan
from .result import Interrupted, Result, Stage
from .stores import Checkpoints


def look_up_table(content: Source, result: Result) -> tuple[str, str]:
    """Return the `.cube` text that best turns the content into the result, and a sentence on how well it does."""
    space = profiles.describe(result.profile)
    if result.lut and result.lut.curves is None:
        return cube_text(result.lut.table.numpy(), space), f"The LUT is for {space}. It is exact."
    size = fitted(result.pixels.shape[:2], min(1024, max(result.pixels.shape[:2])))
    (before, alpha), (after, _) = content.pixels(size, result.profile), result.as_source().pixels(size, result.profile)
    visible = slice(None) if alpha is None else alpha.ravel() > 0
    lut, errors = fit_lut(
        torch.from_numpy(before.reshape(-1, 3)[visible]), torch.from_numpy(after.reshape(-1, 3)[visible])
    )
    levels = 255 * errors
    verdict = "" if levels.mean() < 3 else " One table cannot follow a look that changes from region to region."
    return cube_text(lut.table.numpy(), space), (
        f"The LUT is for {space}. It matches the result within {levels.mean():.1f} levels of 255 on average, "
        f"and {levels.quantile(0.95):.1f} for 95% of the pixels.{verdict}"
    )


def loss_plot(stages: list[Stage]) -> bytes:
    from matplotlib.figure import Figure

    curves = [stage for stage in stages if stage.losses]
    figure, data = Figure((5.5 * len(curves), 4), layout="constrained"), io.BytesIO()
    for axes, stage in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
        for name, points in stage.losses.items():
            if positive := [point for point in points if point[1] > 0]:
                axes.semilogy(*zip(*positive, strict=True), label=name.replace("$", r"\$"))
        axes.set(title=stage.name.replace("$", r"\$"), xlabel="step", ylabel="weighted term")
        axes.legend(fontsize="small")
    figure.savefig(data, format="png")
    return data.getvalue()


def _stage_files(folder: Path, run: Run) -> list[Path]:
    names = [re.sub(r"[^\w-]+", "-", leaf.label) for leaf in run.method.leaves]
    return [*(folder / f"{number}-{name}.png" for number, name in enumerate(names, 1)), folder / "losses.png"]


def _save(result: Result, path: Path, overwrite: bool, notify: Notify) -> None:
    if path.exists() and not overwrite:
        path = unused(path)
        notify(f"Another program took the output's name meanwhile, so the picture is saved as {path}.")
    try:
        result.save(path, overwrite)
    except StyleError as error:  # The disk filled, or went away, during the run.
        with suppress(StyleError, OSError):
            rescued = result.save(Path(tempfile.mkdtemp(prefix="cascade-style-"), path.name))
            error = StyleError(f"{error}; the picture is in {rescued}")
        raise error
    for notice in result.losses_in(format_for(path)):
        notify(notice)


def deliver(plan: Plan, to: Destination, on_progress: Callable[[Progress], None] | None, notify: Notify) -> Result:
    run = Run(plan, notify)
    if to.output:
        format_for(to.output, run.size, run.metadata)
    if to.lut and not run.method.photographic:
        raise StyleError(f"--lut: {run.method.label} paints, which a table of colours cannot do; try look")
    stage_files = _stage_files(to.stages, run) if to.stages else []
    for path in stage_files:
        check_writable(path, to.overwrite, [*plan.inputs, *filter(None, [to.output])])
    checkpoints = Checkpoints(to.output, run.notify) if to.output else None
    try:
        result = run.execute(on_progress, checkpoints, keep_stages=bool(to.stages))
    except Interrupted as stop:
        if to.output and stop.result:
            stop.path = stop.result.save(unused(to.output.with_stem(f"{to.output.stem}.partial")))
        raise
    if to.output and checkpoints:
        _save(result, to.output, to.overwrite, run.notify)
        checkpoints.discard()
    for stage, path in zip(result.stages, stage_files, strict=False):
        if stage.picture:
            write_bytes(path, stage.picture.encode())
    if stage_files and any(stage.losses for stage in result.stages):
        write_bytes(stage_files[-1], loss_plot(result.stages))
    if to.lut:
        text, verdict = look_up_table(plan.content, result)
        write_bytes(to.lut, text.encode())
        run.notify(verdict)
    return result
