"""Where a run keeps work: on disk to survive a kill, or in memory to share stages between runs."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save_file

from ..caching import Cache
from ..core.store import State, Store
from ..errors import MAX_STAGES, StyleError
from ..io.files import checkpoints_of, remove_checkpoint, replacing

FORMAT = "1"


class Checkpoints(Store):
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


class StageCache(Store):
    """The outputs of finished stages, so that chains that begin alike compute their common stages once."""

    keeps_tensors = True

    def __init__(self, limit: float = 1e9) -> None:
        self.seconds_saved, self._missed = 0.0, Cache[float](2 * MAX_STAGES)
        self._states = Cache[tuple[State, float]](limit, lambda kept: sum(x.nbytes for x in kept[0].values()))

    def get(self, key: Callable[[], str]) -> State | None:
        if not (kept := self._states.get(key())):
            self._missed.put(key(), time.perf_counter())
            return None
        self.seconds_saved += kept[1]
        return kept[0]

    def offer(self, key: Callable[[], str], state: Callable[[], State], finished: bool) -> None:
        if finished:
            now = time.perf_counter()
            self._states.put(key(), (state(), now - (self._missed.get(key()) or now)))
