"""Take frames, shot by shot, to a painter or to a table of colours."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator

from ...core.method import is_photographic
from ...errors import StyleError
from ..engine import Run
from ..only import NO_SUBJECT
from ..options import AHEAD
from .easel import Easel
from .grading import graded, surveyed
from .painting import Painter
from .parts import Parts
from .shots import Frame, Readable, State, Styled, shots

_WAITING_PIXELS = 120e6
Shot = tuple[Iterator[Frame], list[Frame]]
"""Its frames, and samples of them if a table is to be fitted."""


def _surveyed(frames: Iterator[Readable], again: Iterable[Readable], skipped: int) -> Iterator[Shot]:
    """A second reading goes a shot ahead of the first, so that no shot has to be held in memory."""
    for count, samples in map(surveyed, shots(again)):
        if count > skipped:
            yield map(Frame, itertools.islice(frames, count - skipped)), samples
        skipped = max(0, skipped - count)


def _glimpsed(frames: Iterator[Readable], most: int) -> Iterator[Shot]:
    for shot in shots(frames):
        first = list(itertools.islice(shot, most))
        yield itertools.chain(iter(first), shot), surveyed(first)[1]


class Steady:
    """`ahead` is how many frames may be read beyond the one that is due."""

    def __init__(self, run: Run, ahead: int = AHEAD) -> None:
        self._run, self.easel = run, Easel(run)
        room = int(_WAITING_PIXELS / max(math.prod(run.size), math.prod(run.plan.content.size)))
        self._most = 1 + min(ahead, max(4, room))

    def _shots(
        self, frames: Iterator[Readable], again: Callable[[], Iterable[Readable]] | None, start: int
    ) -> Iterable[Shot]:
        run = self._run
        if not run.plan.options.strength or (run.plan.cube and not run.plan.only):
            return [(map(Frame, frames), [])]
        if run.plan.cube or not is_photographic(run.method):
            return ((shot, []) for shot in shots(frames))
        return _surveyed(frames, again(), start) if again else _glimpsed(frames, self._most)

    def __call__(
        self,
        frames: Iterable[Readable],
        again: Callable[[], Iterable[Readable]] | None = None,
        done: int = 0,
        state: State | None = None,
    ) -> Iterator[Styled]:
        """Yield the frames after the first `done`, given the state that the last of those came with.

        `again` reads them anew, where that can be done.
        """
        run, easel, start, state = self._run, self.easel, max(0, done - 1), state or {}
        active = run.plan.options.strength > 0
        parts = Parts(easel, self._most) if run.plan.only and active else None
        painter, repeated = Painter(easel, self._most), done - start
        run.attempt(lambda: easel.job)
        for shot, samples in self._shots(itertools.islice(frames, start, None), again, start):
            if parts:
                shot, samples = parts.shot(shot, state), [parts.of(sample) for sample in samples]
            paints = active and not is_photographic(run.method)
            yield from itertools.islice(
                painter.shot(shot, state) if paints else graded(easel, shot, samples), repeated, None
            )
            state, repeated = {}, 0
        if parts and not parts.found:
            raise StyleError(f"{run.plan.content.name}: {NO_SUBJECT}")
