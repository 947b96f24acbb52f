"""Run a batch: do what is missing, survive bad items, and report on every one."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from ..api.destination import Destination
from ..errors import StyleError
from ..io.files import check_writable, write_bytes
from ..io.metadata import origin_of
from ..io.write import format_for
from .executors import finished, workers
from .items import REPORT, Item, every_pair, listed, named
from .report import Outcome, report_bytes
from .tasks import OneLookTasks, Tasks
from .worker import Task

PathLike = str | os.PathLike[str]


def _items(contents: Path, styles: Path | None, folder: Path, suffix: str) -> list[Item]:
    format_for(Path("output").with_suffix(suffix))
    if styles is None and contents.is_dir():
        raise StyleError(f"{contents}: give the styles too, or a CSV list")
    for given in (contents, styles):
        if given and given.resolve() == folder.resolve():
            raise StyleError(f"{folder}: the outputs would be read as inputs next time; choose another folder")
    items = named(listed(contents) if styles is None else every_pair(contents, styles), folder, suffix)
    report = folder / REPORT
    ours = report.is_file() and report.read_bytes().startswith(report_bytes([]))
    if report.exists() and not ours:
        raise StyleError(f"{report}: the batch's report would replace this file; move it, or choose another folder")
    check_writable(report, overwrite=True, inputs=[contents])
    return sorted(items, key=lambda item: item.style)  # So that each style is prepared once.


def _save_look(path: Path, tasks: Tasks, items: list[Item], overwrite: bool) -> None:
    styles = {item.style for item in items if not item.problem}
    if not isinstance(tasks, OneLookTasks) or len(styles) != 1:
        raise StyleError("--lut saves one table, so it needs --one-look and a single style")
    Destination(lut=path, overwrite=True).check([path for item in items for path in item.inputs])
    _, data, _ = tasks.look(*styles)
    if not (path.exists() and path.read_bytes() == data):  # A batch that is run again finds its own table there.
        check_writable(path, overwrite)
        write_bytes(path, data)


def stylize_batch(
    contents: PathLike,
    styles: PathLike | None = None,
    *,
    output: PathLike,
    format: str = "png",
    overwrite: bool = False,
    one_look: bool = False,
    lut: PathLike | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    on_item: Callable[[Outcome, int], None] = lambda outcome, total: None,
    **options: Any,
) -> list[Outcome]:
    """Style every content with every style, each a file or a folder, or else the rows of a CSV list.

    It uses an `executor`, or the dask scheduler at `cluster`, or else every local GPU. Other keywords are the fields of
    `Options`. It writes report.csv beside the outputs, and returns the same facts.

    With `one_look`, all the contents of a style get one table of colours, which `lut` saves.
    """
    folder = Path(output)
    items = _items(Path(contents), Path(styles) if styles else None, folder, "." + format.lstrip("."))
    task_for = OneLookTasks(options, items) if one_look else Tasks(options)
    if lut:
        _save_look(Path(lut), task_for, items, overwrite)
    outcomes = {item: Outcome(item, "waiting") for item in items}
    inputs = {path.resolve() for item in items for path in item.inputs}
    outputs = {(folder / item.output).resolve() for item in items}

    def record(outcome: Outcome) -> None:
        outcomes[outcome.item] = outcome
        on_item(outcome, len(items))

    def missing() -> Iterator[tuple[Item, Task]]:
        for item in items:
            try:
                path = folder / item.output
                if item.problem or path.resolve() in inputs or any(p.resolve() in outputs for p in item.inputs):
                    raise StyleError(
                        item.problem or f"{item.output}: a file cannot be both an input and an output of one batch"
                    )
                format_for(path)
                task = task_for(item)
                if path.exists() and origin_of(path) == task.origin:
                    record(Outcome(item, "kept"))
                elif path.exists() and not overwrite:
                    record(
                        Outcome(item, "changed", f"{path}: made from other inputs or settings; --overwrite replaces it")
                    )
                else:
                    yield item, task
            except StyleError as error:
                record(Outcome(item, "failed", str(error)))

    try:
        with workers(executor, cluster, task_for.device) as (pool, window):
            for item, made in finished(missing(), pool, window):
                try:
                    if not made.data:
                        raise StyleError(made.message)
                    write_bytes(folder / item.output, made.data)
                    record(Outcome(item, "made", made.message))
                except StyleError as error:
                    record(Outcome(item, "failed", str(error)))
    finally:
        if any(outcome.status != "waiting" for outcome in outcomes.values()):
            write_bytes(folder / REPORT, report_bytes(list(outcomes.values())))
    return list(outcomes.values())
