"""A batch's folder: what is missing from it, what is written to it, and the report."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import StyleError, printable
from ..io.files import Target, check_writable
from ..io.metadata import origin_of
from ..io.write import format_for
from .items import REPORT, Item
from .report import Outcome, report_bytes
from .worker import Made, Task


class Outputs:
    def __init__(
        self,
        folder: Path,
        items: list[Item],
        listing: Path,
        overwrite: bool,
        on_item: Callable[[Outcome, int], None],
        notify: Callable[[str], None],
    ) -> None:
        self._folder, self._overwrite, self._on_item, self._notify = folder, overwrite, on_item, notify
        self._outcomes = {item: Outcome(item, "waiting") for item in items}
        self._begun: dict[Item, tuple[Target, str]] = {}
        report = folder / REPORT
        self._report = check_writable(report, overwrite=True, inputs=[listing])
        if report.exists() and not report.read_bytes().startswith(report_bytes([])):
            raise StyleError(f"{report}: the batch's report would replace this file; move it, or choose another folder")

    @property
    def outcomes(self) -> list[Outcome]:
        return list(self._outcomes.values())

    def _record(self, item: Item, outcome: Outcome) -> None:
        self._outcomes[item] = outcome
        self._on_item(outcome, len(self._outcomes))

    def _settled(self, item: Item, task: Task) -> Outcome | None:
        """Return what became of an item whose output is there already, or else keep its place."""
        path = self._folder / item.output
        if origin_of(path) == task.origin:
            return Outcome(item, "kept")
        if path.exists() and not self._overwrite:
            return Outcome(item, "changed", f"{path}: made from other inputs or settings; --overwrite replaces it")
        self._begun[item] = check_writable(path, self._overwrite), task.origin
        return None

    def missing(self, task_for: Callable[[Item], Task]) -> Iterator[tuple[Item, Task]]:
        items = list(self._outcomes)
        inputs = {path.resolve() for item in items for path in item.inputs}
        outputs = {(self._folder / item.output).resolve() for item in items}
        for item in items:
            path = self._folder / item.output
            try:
                if item.problem or path.resolve() in inputs or any(p.resolve() in outputs for p in item.inputs):
                    raise StyleError(
                        item.problem or f"{item.output}: a file cannot be both an input and an output of one batch"
                    )
                format_for(path)
                outcome = self._settled(item, task := task_for(item))
            except (StyleError, OSError) as error:
                cause = f"{path}: {error.strerror}" if isinstance(error, OSError) else str(error)
                outcome = Outcome(item, "failed", printable(cause))
            if outcome:
                self._record(item, outcome)
            else:
                yield item, task

    def _written(self, item: Item, made: Made) -> Outcome:
        target, origin = self._begun.pop(item)
        if not made.data:
            raise StyleError(made.message)
        if origin_of(target.asked) == origin:  # Another batch has made the same.
            return Outcome(item, "kept")
        name = str(Path(item.output).with_name(target.write(made.data).name))
        for notice in (*made.dropped, *target.notices):
            self._notify(notice)
        item = replace(item, output=name) if target.notices else item
        return Outcome(item, "made", printable(" ".join([made.message, *target.notices]).strip()))

    def write(self, item: Item, made: Made) -> None:
        try:
            outcome = self._written(item, made)
        except StyleError as error:
            outcome = Outcome(item, "failed", str(error))
        self._record(item, outcome)

    def close(self) -> None:
        if any(outcome.status != "waiting" for outcome in self.outcomes):
            self._report.write(report_bytes(self.outcomes))
            for notice in self._report.notices:
                self._notify(notice)
