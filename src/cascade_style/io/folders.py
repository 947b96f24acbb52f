"""The pictures in a folder."""

from contextlib import suppress
from pathlib import Path

from ..errors import StyleError
from . import cube, formats
from .files import open_input


def _is_picture(path: Path) -> bool:
    """Go by its name or its first bytes, whether or not we can read that kind: one that we cannot must be reported."""
    if formats.named_as_picture(path.name):
        return not path.is_dir()
    with suppress(StyleError):
        if path.is_file():  # Opening a pipe would wait for ever.
            with open_input(path) as file:
                return formats.format_of(file.read(formats.HEAD)) not in (None, formats.VIDEO)
    return False


def pictures_in(path: Path, cubes: bool = False) -> list[Path]:
    """Return a file, or the pictures directly in a folder, passing over hidden files and other kinds."""
    if not path.is_dir():
        open_input(path).close()
        return [path]
    try:
        shown = sorted(each for each in path.iterdir() if not each.name.startswith("."))
        found = [each for each in shown if _is_picture(each) or (cubes and cube.is_cube(each) and not each.is_dir())]
    except OSError as error:
        raise StyleError(f"{path}: cannot be read: {error.strerror}") from error
    if not found:
        raise StyleError(f"{path}: there are no pictures in this folder")
    return found
