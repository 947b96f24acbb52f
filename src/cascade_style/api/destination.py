"""The files that a run writes, checked before it starts."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import StyleError
from ..io.files import check_writable
from ..io.write import format_for


@dataclass(frozen=True)
class Destination:
    output: Path | None = None
    stages: Path | None = None
    lut: Path | None = None
    overwrite: bool = False

    def check(self, inputs: list[Path]) -> None:
        if self.output:
            format_for(self.output)
        if self.lut and self.lut.suffix.lower() != ".cube":
            raise StyleError(f"{self.lut}: a LUT's name must end in .cube")
        for path in filter(None, (self.output, self.lut)):
            check_writable(path, self.overwrite, inputs)
