"""The studio's data folder: private to one account, used by one server, and of a limited size."""

import json
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import platformdirs
from filelock import FileLock, Timeout
from pydantic import ValidationError

from ..errors import StyleError
from ..io.files import write_bytes
from .order import State, Stored

VERSION = 1
MOST_BYTES = 5_000_000_000
_MARK = "cascade-style-studio.json"
S = TypeVar("S", bound=Stored)


def usual_folder() -> Path:
    return platformdirs.user_data_path("cascade-style", appauthor=False) / "studio"


def read(kind: type[S], path: Path) -> S:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise StyleError(f"{path}: cannot be read, or is damaged; mend it or move it away") from error


def write(value: Stored, path: Path) -> None:
    write_bytes(path, value.model_dump_json().encode())


class Folder:
    def __init__(self, path: Path, key: str) -> None:
        self.id = key
        """It tells this folder's unsaved state in a browser from another's."""
        self.path, self._file, self._lock = path, path / "state.json", threading.Lock()
        self.state = read(State, self._file) if self._file.exists() else None

    def save(self, state: State) -> None:
        with self._lock:
            if not self.state or state.stamp > self.state.stamp:
                write(state, self._file)
                self.state = state

    def used(self) -> int:
        total = 0
        for parent, _, names in os.walk(self.path):
            for name in names:
                with suppress(FileNotFoundError):  # It was a draft.
                    total += os.path.getsize(Path(parent, name))
        return total

    def check_room(self, more: float) -> None:
        """Nothing is ever dropped to make room."""
        if (used := self.used()) + more > MOST_BYTES:
            raise StyleError(
                f"this may take {more / 1e6:,.0f} MB, and the studio holds {used / 1e6:,.0f} of its "
                f"{MOST_BYTES / 1e6:,.0f} MB; delete some results or pictures under Kept"
            )


def _claim(path: Path) -> str:
    """Return the folder's id."""
    mark = path / _MARK
    path.mkdir(0o700, parents=True, exist_ok=True)
    if not mark.exists():
        if any(not each.name.startswith(".") for each in path.iterdir()):
            raise StyleError(f"{path}: this folder holds other files; give --data an empty or new one")
        write_bytes(mark, json.dumps({"version": VERSION, "id": secrets.token_hex(8)}).encode())
    facts = json.loads(mark.read_bytes())
    if (version := facts["version"]) != VERSION:
        raise StyleError(f"{path}: version {version} is not one that this release reads; upgrade cascade-style")
    path.chmod(0o700)
    return facts["id"]


@contextmanager
def opened(path: Path) -> Iterator[Folder]:
    try:
        key = _claim(path)
        lock = FileLock(path / "lock").acquire(blocking=False)
    except Timeout:
        raise StyleError(f"{path}: another studio is using this folder; stop it, or give --data another") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise StyleError(f"{path}: cannot be used for the studio's data: {error}") from error
    with lock:
        yield Folder(path, key)
