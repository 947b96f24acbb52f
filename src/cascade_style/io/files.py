"""Files, with failures that name their cause. An output is checked first, and written whole or not at all."""

import itertools
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..errors import StyleError

_TRIAL_BYTES = 2**16
"""A full disk still takes an empty file."""


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StyleError(f"{path}: cannot be written: {error.strerror or error}") from error


def check_writable(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that could not, or should not, be written. Its folder need not exist yet."""
    with _writing(path):
        if path.is_dir():
            raise StyleError(f"{path}: this is a folder; name a file")
        if path.exists():
            if any(other.exists() and path.samefile(other) for other in inputs):
                raise StyleError(f"{path}: this is one of the inputs; choose another name")
            if not overwrite:
                raise StyleError(f"{path}: already exists; choose another name or give --overwrite")
        with tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())) as trial:
            trial.write(bytes(_TRIAL_BYTES))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{secrets.token_hex(6)}.draft")
    with _writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def unused(path: Path) -> Path:
    """Return the path, or if that is taken, the first free one of name-2, name-3 and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not free.exists())


def open_input(path: Path) -> IO[bytes]:
    try:
        return path.open("rb", buffering=0)  # libvips moves the descriptor, which a buffer would not notice.
    except FileNotFoundError:
        raise StyleError(f"{path}: no such file") from None
    except OSError as error:
        raise StyleError(f"{path}: cannot be read: {error.strerror}") from error
