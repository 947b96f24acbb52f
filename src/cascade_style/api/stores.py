"""Where a run keeps work: on disk to survive a kill, or in memory to share stages between runs."""

import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save_file

from ..core.context import State
from ..errors import StyleError
from ..io.files import checkpoints_of, remove_checkpoint, replacing

FORMAT = "1"


class Checkpoints:
    """A run's own folder, hidden beside the output. Each file is named for all that decides it, so none is stale."""

    interval = 20.0
    """Seconds between writes."""

    def __init__(self, output: Path, run_key: Callable[[], str], notify: Callable[[str], None]) -> None:
        self._shared, self._run_key, self._notify = checkpoints_of(output), run_key, notify
        self._written, self._read = time.monotonic(), list[Path]()

    @property
    def _folder(self) -> Path:
        """Asking for it takes a digest of the pictures."""
        return self._shared / self._run_key()[:16]

    def _path(self, key: Callable[[], str]) -> Path:
        return self._folder / f"v{FORMAT}-{key()[:32]}.safetensors"

    def get(self, key: Callable[[], str]) -> State | None:
        # Release 0.2.0 kept every run's files directly in the shared folder.
        for path in (self._path(key), self._shared / self._path(key).name) if self._shared.is_dir() else ():
            with suppress(OSError, SafetensorError):
                state = load(path.read_bytes())
                if not self._read:
                    self._notify("Carrying on from the checkpoint.")
                self._read.append(path)
                return state
        return None

    def offer(self, key: Callable[[], str], state: Callable[[], State], finished: bool) -> None:
        # Once anything is kept, every finished stage is, or a resumed run would go back to an older state.
        if time.monotonic() - self._written < self.interval and not (finished and self._shared.is_dir()):
            return
        started = time.monotonic()
        # A full disk need not stop the run.
        with suppress(StyleError, SafetensorError), replacing(self._path(key)) as draft:
            save_file(_unshared(state()), draft)
        self._written = time.monotonic() + 10 * (time.monotonic() - started)

    def discard(self) -> None:
        if self._shared.is_dir():
            for path in self._read:
                with suppress(OSError):
                    path.unlink()
            remove_checkpoint(self._folder)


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
