"""Run a plan and write its files."""

import io
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch

from ..core.method import is_photographic, label, leaves
from ..core.progress import Progress
from ..errors import StyleError
from ..io import profiles
from ..io.cube import cube_text
from ..io.files import Target, check_writable, with_ending, write_together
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
    names = [re.sub(r"[^\w-]+", "-", label(leaf)) for leaf in leaves(run.method)]
    return [*(folder / f"{number}-{name}.png" for number, name in enumerate(names, 1)), folder / "losses.png"]


def _write(files: list[tuple[Target, bytes]], notify: Notify) -> None:
    """Write all the files, or none. If their disk has filled or gone away, they go to a temporary folder."""
    try:
        write_together(files)
    except StyleError as error:
        with suppress(StyleError, OSError):
            folder = Path(tempfile.mkdtemp(prefix="cascade-style-"))
            first, *_ = [Target(folder / target.asked.name).write(data) for target, data in files]
            error = StyleError(f"{error}; the picture is in {first}")
        raise error
    for target, _ in files:
        for notice in target.notices:
            notify(notice)


def deliver(plan: Plan, to: Destination, on_progress: Callable[[Progress], None] | None, notify: Notify) -> Result:
    run, output = Run(plan, notify), to.output.asked if to.output else None
    kind = format_for(output, run.size, run.metadata) if output else None
    if to.lut and not is_photographic(run.method):
        raise StyleError(f"--lut: {label(run.method)} paints, which a table of colours cannot do; try look")
    if to.lut and plan.only:
        raise StyleError("--lut: a table of colours treats every place alike, so it cannot be saved with --only")
    spared = [*plan.inputs, *filter(None, [output])]
    stages = [check_writable(path, to.overwrite, spared) for path in _stage_files(to.stages, run)] if to.stages else []
    checkpoints = Checkpoints(output, lambda: run.key(), run.notify) if output else None  # The key is set later.
    try:
        result = run.execute(on_progress, checkpoints, keep_stages=bool(to.stages))
    except Interrupted as stop:
        if output and kind and stop.result:
            stop.path = Target(with_ending(output, ".partial")).write(stop.result.encode(kind))
        raise
    files, notices = ([(to.output, result.encode(kind))], result.losses_in(kind)) if to.output and kind else ([], [])
    files += [(target, s.picture.encode()) for s, target in zip(result.stages, stages, strict=False) if s.picture]
    if stages and any(stage.losses for stage in result.stages):
        files.append((stages[-1], loss_plot(result.stages)))
    if to.lut:
        text, verdict = look_up_table(plan.content, result)
        files, notices = [*files, (to.lut, text.encode())], [*notices, verdict]
    _write(files, run.notify)
    if checkpoints:
        checkpoints.discard()
    for notice in notices:
        run.notify(notice)
    return result
