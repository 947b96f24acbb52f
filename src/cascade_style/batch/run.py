"""Run a batch: do what is missing, survive bad items, and report on every one."""

import csv
import hashlib
import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

from ..api.plan import resolve, start_of
from ..errors import StyleError, printable
from ..io.files import check_writable, write_bytes
from ..io.metadata import origin_of
from ..io.read import Source, open_input
from ..io.write import format_for
from .executors import on_cluster, on_devices
from .items import COLUMNS, REPORT, Item, every_pair, listed, named
from .worker import File, Made, Task, make

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Outcome:
    item: Item
    status: Literal["made", "kept", "changed", "failed", "waiting"]
    """kept: up to date already. changed: there, but from other inputs or settings. waiting: the batch was stopped
    first.
    """
    message: str = ""


def _read(path: Path) -> File:
    with open_input(path) as file:
        return File(file.read(), str(path))


class _Tasks:
    """Makes each item's task. The recipe and the options are checked once, here."""

    def __init__(self, given: dict[str, Any]) -> None:
        from ..api.engine import method_of

        options, document = resolve(given)
        start = start_of(options.init)
        self.method, self.device = method_of(options, document, start), options.device
        self.options = {name: value for name, value in options.given.items() if name not in ("set", "init")} | {
            "recipe": self.method
        }
        self.files = {"content_mask": options.content_mask, "style_mask": next(iter(options.style_mask), None)}
        self.files["init"] = start.path if isinstance(start, Source) else None
        self._settings = repr(
            (self.method.table(), options.stored(), options.weights and options.weights.stat().st_size)
        )
        self._read_shared = lru_cache(maxsize=4)(_read)

    def __call__(self, item: Item) -> Task:
        own = {"content_mask": item.content_mask, "style_mask": item.style_mask}
        files = {
            name: self._read_shared(Path(path))
            for name, shared in self.files.items()
            if (path := own.get(name) or shared)
        }
        content, style = _read(item.content), self._read_shared(item.style)
        origin = hashlib.sha256((self._settings + repr(list(files))).encode())
        for file in (content, style, *files.values()):
            origin.update(hashlib.sha256(file.data).digest())
        return Task(content, style, self.options | files, item.output, origin.hexdigest())


def _finished(
    tasks: Iterator[tuple[Item, Task]], executor: Executor | None, window: int
) -> Iterator[tuple[Item, Made]]:
    """Keep only a few tasks in flight, so that memory does not grow with the batch."""
    running: dict[Future[Made], Item] = {}

    def outcome(result: Callable[[], Made]) -> Made:
        try:
            return result()
        except Exception as error:  # A lost worker, or a fault on one picture, must not cost the others.
            return Made(b"", printable(f"{type(error).__name__}: {error}"))

    def collect(leave: int) -> Iterator[tuple[Item, Made]]:
        while len(running) > leave:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), outcome(future.result)

    try:
        for item, task in tasks:
            if executor is None:
                yield item, outcome(partial(make, task))
            else:
                running[executor.submit(make, task)] = item
                yield from collect(window - 1)
        yield from collect(0)
    finally:
        for future in running:
            future.cancel()


def _report(outcomes: list[Outcome]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*COLUMNS, "status", "message"])
    for outcome in outcomes:
        cells = [printable(str(getattr(outcome.item, name) or "")) for name in COLUMNS] + [
            outcome.status,
            outcome.message,
        ]
        # A spreadsheet would run a cell that begins like a formula.
        writer.writerow(["'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells])
    return text.getvalue().encode("utf-8-sig")


def _items(contents: Path, styles: Path | None, folder: Path, suffix: str) -> list[Item]:
    format_for(Path("output").with_suffix(suffix))
    if styles is None and contents.is_dir():
        raise StyleError(f"{contents}: give the styles too, or a CSV list")
    for given in (contents, styles):
        if given and given.resolve() == folder.resolve():
            raise StyleError(f"{folder}: the outputs would be read as inputs next time; choose another folder")
    items = named(listed(contents) if styles is None else every_pair(contents, styles), folder, suffix)
    report = folder / REPORT
    ours = report.is_file() and report.read_bytes().startswith(_report([]))
    if report.exists() and not ours:
        raise StyleError(f"{report}: the batch's report would replace this file; move it, or choose another folder")
    check_writable(report, overwrite=True, inputs=[contents])
    return sorted(items, key=lambda item: item.style)  # So that each style is prepared once.


def stylize_batch(
    contents: PathLike,
    styles: PathLike | None = None,
    *,
    output: PathLike,
    format: str = "png",
    overwrite: bool = False,
    cluster: str | None = None,
    executor: Executor | None = None,
    on_item: Callable[[Outcome, int], None] = lambda outcome, total: None,
    **options: Any,
) -> list[Outcome]:
    """Style every content with every style, each a file or a folder, or else the rows of a CSV list.

    It uses an `executor`, or the dask scheduler at `cluster`, or else every local GPU. Other keywords are the fields of
    `Options`. It writes report.csv beside the outputs, and returns the same facts.
    """
    folder = Path(output)
    items = _items(Path(contents), Path(styles) if styles else None, folder, "." + format.lstrip("."))
    task_for, outcomes = _Tasks(options), {item: Outcome(item, "waiting") for item in items}
    inputs, outputs = (
        {path.resolve() for item in items for path in item.inputs},
        {(folder / item.output).resolve() for item in items},
    )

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
        with _workers(executor, cluster, task_for) as (pool, window):
            for item, made in _finished(missing(), pool, window):
                try:
                    if not made.data:
                        raise StyleError(made.message)
                    write_bytes(folder / item.output, made.data)
                    record(Outcome(item, "made", made.message))
                except StyleError as error:
                    record(Outcome(item, "failed", str(error)))
    finally:
        if any(outcome.status != "waiting" for outcome in outcomes.values()):
            write_bytes(folder / REPORT, _report(list(outcomes.values())))
    return list(outcomes.values())


def _workers(
    executor: Executor | None, cluster: str | None, tasks: _Tasks
) -> AbstractContextManager[tuple[Executor | None, int]]:
    from ..api.machine import choose_device, local_devices

    if executor or cluster:
        return on_cluster(cluster) if cluster else nullcontext((executor, 2 * (os.cpu_count() or 4)))
    choose_device(tasks.device)
    return on_devices(
        [name for name in local_devices() if name.startswith("cuda")] if tasks.device in ("auto", "cuda") else []
    )
