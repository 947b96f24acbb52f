"""The files that a run writes, checked before it starts."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import StyleError
from ..io.files import Target, check_writable
from ..io.write import format_for


def picture_target(path: Path, overwrite: bool, inputs: list[Path]) -> Target:
    format_for(path)
    return check_writable(path, overwrite, inputs)


def lut_target(path: Path, overwrite: bool, inputs: list[Path]) -> Target:
    if path.suffix.lower() != ".cube":
        raise StyleError(f"{path}: a LUT's name must end in .cube")
    return check_writable(path, overwrite, inputs)


@dataclass(frozen=True)
class Destination:
    output: Target | None
    stages: Path | None
    lut: Target | None
    overwrite: bool
