"""Files, with failures that name their cause. An output is checked first, and written whole or not at all."""

import itertools
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..caching import digest
from ..errors import StyleError

_TRIAL_BYTES = 2**16
"""A full disk still takes an empty file."""
_LONGEST_NAME = 255
"""In bytes."""


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StyleError(f"{path}: cannot be written: {error.strerror or error}") from error


@contextmanager
def _hidden_in(folder: Path) -> Iterator[Path]:
    """Yield a free name. `tempfile` would try 2³¹ of them in a folder that Windows denies, before Python 3.13."""
    hidden = folder / f".{secrets.token_hex(6)}.draft"
    try:
        yield hidden
    finally:
        hidden.unlink(missing_ok=True)


@contextmanager
def _drafting(path: Path, publish: Callable[[Path], object]) -> Iterator[Path]:
    with _writing(path), _hidden_in(path.parent) as draft:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        _flush(draft)
        publish(draft)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(FileNotFoundError):
        found = path.lstat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return None


def _claim(draft: Path, path: Path) -> None:
    """Give the draft a name, or raise FileExistsError. Of two programs that try at once, only one succeeds."""
    try:
        os.link(draft, path)
    except OSError:  # Not every file system has links.
        path.touch(exist_ok=False)
        draft.replace(path)


def with_ending(path: Path, ending: str) -> Path:
    """Add to a name, before its suffix, and shorten it if it would be too long.

    >>> with_ending(Path("cat.png"), "-2").name, len(with_ending(Path("é" * 125 + ".png"), "-2").name.encode())
    ('cat-2.png', 254)
    """
    stem = path.stem
    while len(os.fsencode(stem + ending + path.suffix)) > _LONGEST_NAME:
        stem = stem[:-1]
    return path.with_stem(stem + ending)


@dataclass
class Target:
    """A name to write under. It replaces only the very file that it was allowed to, and otherwise takes a number."""

    asked: Path
    replaces: tuple[int, ...] | None = None
    written: Path | None = None

    @property
    def notices(self) -> list[str]:
        taken = f"Something else wrote {self.asked} meanwhile, so this is saved as {self.written}."
        return [taken] if self.written not in (None, self.asked) else []

    def _publish(self, draft: Path) -> None:
        if self.replaces and _stamp(self.asked) == self.replaces:
            self.written = draft.replace(self.asked)
            return
        for path in itertools.chain([self.asked], (with_ending(self.asked, f"-{n}") for n in itertools.count(2))):
            with suppress(FileExistsError):
                _claim(draft, path)
                self.written = path
                return

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a hidden path to write, which gets its name if the block ends well."""
        with _drafting(self.asked, self._publish) as draft:
            yield draft

    def write(self, data: bytes) -> Path:
        write_together([(self, data)])
        return self.written or self.asked


def write_together(files: Iterable[tuple[Target, bytes]]) -> None:
    """No file gets its name until all are on the disk."""
    with ExitStack() as drafts:
        for target, data in files:
            draft = drafts.enter_context(target.draft())
            draft.write_bytes(data)
            _flush(draft)


def check_writable(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> Target:
    """Refuse a path that could not, or should not, be written. Its folder need not exist yet."""
    with _writing(path):
        if path.is_dir():
            raise StyleError(f"{path}: this is a folder; name a file")
        if path.exists():
            if any(other.exists() and path.samefile(other) for other in inputs):
                raise StyleError(f"{path}: this is one of the inputs; choose another name")
            if not overwrite:
                raise StyleError(f"{path}: already exists; choose another name or give --overwrite")
        folder = next(folder for folder in path.absolute().parents if folder.exists())
        for name in path.absolute().relative_to(folder).parts:
            _stamp(folder / name)  # The system says whether a name is too long.
        with _hidden_in(folder) as trial:
            trial.write_bytes(bytes(_TRIAL_BYTES))
        return Target(path, _stamp(path))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """For a file of our own: yield a hidden path to write, which takes the place of `path` if the block ends well."""
    with _drafting(path, lambda draft: draft.replace(path)) as draft:
        yield draft


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def checkpoints_of(output: Path) -> Path:
    """Return the hidden folder in which each run for this output keeps a folder of its own."""
    name = f".{output.name[-200:]}.checkpoint"
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = f".{digest('', os.fsencode(output.name))[:32]}.checkpoint"
    return output.with_name(name)


def remove_checkpoint(folder: Path) -> None:
    """Remove a run's folder, and the one that holds it if no other run has anything there."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.parent.rmdir()


def open_input(path: Path) -> IO[bytes]:
    try:
        return path.open("rb", buffering=0)  # libvips moves the descriptor, which a buffer would not notice.
    except FileNotFoundError:
        raise StyleError(f"{path}: no such file") from None
    except OSError as error:
        raise StyleError(f"{path}: cannot be read: {error.strerror}") from error
