"""Follow a run: the picture so far, and each stage's time and losses."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from ..core.progress import Progress
from .result import Result, Stage


@dataclass
class Log:
    keep: Callable[[Tensor], Result] | None
    latest: Tensor | None = None
    stages: list[Stage] = field(default_factory=list)
    _steps: list[dict[str, Tensor]] = field(default_factory=list)
    _started: float = field(default_factory=time.perf_counter)

    def hear(self, progress: Progress) -> None:
        self.latest = self.latest if progress.pixels is None else progress.pixels
        if progress.terms:
            self._steps.append(dict(progress.terms))
        if progress.finished:
            losses: dict[str, list[tuple[int, float]]] = {}
            for step, terms in enumerate(self._steps, 1):
                for name, value in terms.items():
                    losses.setdefault(name, []).append((step, float(value)))
            picture = self.keep(self.latest) if self.keep and self.latest is not None else None
            self.stages.append(
                Stage(progress.stage, time.perf_counter() - self._started, losses, progress.reused, picture)
            )
            self._steps, self._started = [], time.perf_counter()
