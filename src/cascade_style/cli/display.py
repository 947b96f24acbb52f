"""What the command shows while it works. It all goes to standard error, and is never read as markup."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..errors import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yield a function of the fraction done and the stage. Without a terminal it prints a line every half minute."""
    if not sys.stderr.isatty():
        yield _plain_lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
    task = bar.add_task("", total=1)

    def show(fraction: float, stage: str) -> None:
        bar.start()  # Not sooner, so that a download can show its own bar first.
        bar.update(task, completed=fraction, description=printable(stage))

    try:
        yield show
    finally:
        bar.stop()


def _plain_lines() -> Callable[[float, str], None]:
    started = shown = time.monotonic()

    def show(fraction: float, stage: str) -> None:
        nonlocal shown
        if time.monotonic() - shown > 30 and 0 < fraction < 1:
            shown = time.monotonic()
            say(f"{stage}: {fraction:.0%}, about {(shown - started) * (1 / fraction - 1):.0f} s left")

    return show
