"""Where a run keeps work: on disk to survive a kill, or in memory to share stages between runs."""

import shutil
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from ..core.context import State
from ..errors import StyleError
from ..io.files import replacing

FORMAT = "1"


class Checkpoints:
    """A hidden folder beside the output. Each file is named for all that decides it, so a stale one is never used."""

    interval = 20.0
    """Seconds between writes."""

    def __init__(self, output: Path, notify: Callable[[str], None]) -> None:
        self.folder, self._notify = output.with_name(f".{output.name[-200:]}.checkpoint"), notify
        self._written, self._resumed = time.monotonic(), False

    def _path(self, key: Callable[[], str]) -> Path:
        return self.folder / f"v{FORMAT}-{key()[:32]}.safetensors"

    def get(self, key: Callable[[], str]) -> State | None:
        with suppress(OSError, SafetensorError):
            if self.folder.is_dir():
                state = {name: x.clone() for name, x in load_file(self._path(key)).items()}
                if not self._resumed:
                    self._resumed = True
                    self._notify("Carrying on from the checkpoint.")
                return state
        return None

    def offer(self, key: Callable[[], str], state: Callable[[], State], finished: bool) -> None:
        # Once anything is kept, every finished stage is, or a resumed run would go back to an older state.
        if time.monotonic() - self._written < self.interval and not (finished and self.folder.is_dir()):
            return
        started = time.monotonic()
        # A full disk need not stop the run.
        with suppress(StyleError, SafetensorError), replacing(self._path(key)) as draft:
            save_file(_unshared(state()), draft)
        self._written = time.monotonic() + 10 * (time.monotonic() - started)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _unshared(state: State) -> State:
    """safetensors refuses two names for one piece of memory."""
    seen: set[int] = set()
    tensors = {}
    for name, x in state.items():
        x = x.contiguous()
        tensors[name] = x.clone() if x.untyped_storage().data_ptr() in seen else x
        seen.add(x.untyped_storage().data_ptr())
    return tensors


class StageCache:
    """The outputs of finished stages, so that chains that begin alike compute their common stages once."""

    def __init__(self, limit: float = 1e9) -> None:
        self.seconds_saved = 0.0
        self._limit, self._missed = limit, dict[str, float]()
        self._states: OrderedDict[str, tuple[State, float]] = OrderedDict()

    def get(self, key: Callable[[], str]) -> State | None:
        if key() not in self._states:
            self._missed = {**dict(list(self._missed.items())[-200:]), key(): time.perf_counter()}
            return None
        self._states.move_to_end(key())
        state, seconds = self._states[key()]
        self.seconds_saved += seconds
        return state

    def offer(self, key: Callable[[], str], state: Callable[[], State], finished: bool) -> None:
        if finished:
            self._states[key()] = state(), time.perf_counter() - self._missed.get(key(), time.perf_counter())
            while sum(x.nbytes for kept, _ in self._states.values() for x in kept.values()) > self._limit:
                self._states.popitem(last=False)
