"""Run a batch: do what is missing, survive bad items, and report on every one."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cache
from pathlib import Path
from typing import Unpack

from ..api.destination import lut_target
from ..api.keywords import Keywords, spelled_out
from ..api.stylize import Recipe
from ..errors import StyleError
from ..io.files import check_writable
from ..io.write import format_for
from .cluster import Cluster, on_cluster
from .executors import Workers, finished, on_devices, on_executor
from .items import Item, every_pair, listed, named
from .outputs import Outputs
from .report import Outcome
from .tasks import OneLookTasks, Tasks

PathLike = str | os.PathLike[str]


def _items(contents: Path, styles: Path | None, folder: Path, suffix: str) -> list[Item]:
    format_for(Path("output").with_suffix(suffix))
    if styles is None and contents.is_dir():
        raise StyleError(f"{contents}: give the styles too, or a CSV list")
    for given in (contents, styles):
        if given and given.resolve() == folder.resolve():
            raise StyleError(f"{folder}: the outputs would be read as inputs next time; choose another folder")
    items = named(listed(contents) if styles is None else every_pair(contents, styles), folder, suffix)
    return sorted(items, key=lambda item: item.style)  # So that each style is prepared once.


def _save_look(path: Path, tasks: Tasks, items: list[Item], overwrite: bool) -> list[str]:
    styles = {item.style for item in items if not item.problem}
    if not isinstance(tasks, OneLookTasks) or len(styles) != 1:
        raise StyleError("--lut saves one table, so it needs --one-look and a single style")
    target = lut_target(path, True, [path for item in items for path in item.inputs])
    _, data, _ = tasks.look(*styles)
    if not (path.exists() and path.read_bytes() == data):  # A batch that is run again finds its own table there.
        if target.replaces:
            check_writable(path, overwrite)
        target.write(data)
    return target.notices


def _workers(
    executor: Executor | None, cluster: Cluster | str | None, device: str
) -> AbstractContextManager[Workers | None]:
    from ..api.devices import choose_device, local_devices

    if cluster:
        return on_cluster(Cluster(cluster) if isinstance(cluster, str) else cluster)
    if executor:
        return nullcontext(on_executor(executor))
    choose_device(device)
    return on_devices([name for name in local_devices() if name.startswith("cuda") and device in ("auto", "cuda")])


@spelled_out
def stylize_batch(
    contents: PathLike,
    styles: PathLike | None = None,
    *,
    output: PathLike,
    format: str = "png",
    overwrite: bool = False,
    one_look: bool = False,
    lut: PathLike | None = None,
    cluster: Cluster | str | None = None,
    executor: Executor | None = None,
    on_item: Callable[[Outcome, int], None] = lambda outcome, total: None,
    on_notice: Callable[[str], None] = lambda text: None,
    recipe: Recipe | None = None,
    **options: Unpack[Keywords],
) -> list[Outcome]:
    """Style every content with every style, each a file or a folder, or else the rows of a CSV list.

    It uses an `executor`, or the dask scheduler at `cluster`, or else every local GPU. Other keywords are the fields of
    `Options`. It writes report.csv beside the outputs, and returns the same facts. `on_notice` hears, once each,
    what had to be dropped.

    With `one_look`, all the contents of a style get one table of colours, which `lut` saves.
    """
    folder = Path(output)
    items = _items(Path(contents), Path(styles) if styles else None, folder, "." + format.lstrip("."))
    outputs = Outputs(folder, items, Path(contents), overwrite, on_item, notify := cache(on_notice))
    given = {**options} if recipe is None else {"recipe": recipe, **options}
    task_for = OneLookTasks(given, items) if one_look else Tasks(given)
    for notice in _save_look(Path(lut), task_for, items, overwrite) if lut else ():
        notify(notice)
    with (
        closing(outputs),
        _workers(executor, cluster, task_for.device) as workers,
        closing(finished(outputs.missing(task_for), workers)) as results,
    ):
        for item, made in results:
            outputs.write(item, made)
    return outputs.outcomes
