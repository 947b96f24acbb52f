"""A clip's finished parts, kept in a hidden folder so that the same call carries on after a stop."""

import re
from pathlib import Path

import numpy as np

from ..api.frames.shots import State
from ..caching import digest
from ..io.files import checkpoints_of, replacing

_NAMES_IN_0_2_0 = {"arr_0": "fitted_on", "arr_1": "paint"}


class Checkpoint:
    """A part is named for the frames before it, and a state for the frames that are done."""

    def __init__(self, output: Path, files: list[Path], recipe: str, rest: str) -> None:
        """Name the folder for everything that decides the frames, so that parts of another run are never joined.

        The versions in the recipe are left out, so that a run carries on after an upgrade. Release 0.2.0 kept them in.
        """
        stamps, found = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files], []
        for made_with in (r'made_with = "cascade-style 0.2.0, \1', ""):
            settings = re.sub(r'made_with = "[^,]*, (.*)', made_with, recipe, count=1) + rest
            found.append(checkpoints_of(output.absolute()) / f"v1-{digest(repr((stamps, settings)))[:32]}")
        self.folder = found[0] if found[0].is_dir() else found[1]
        self.done = max((int(path.stem) for path in self.folder.glob("*.npz")), default=0)

    @property
    def next_part(self) -> Path:
        return self.folder / f"{self.done}.nut"

    @property
    def parts(self) -> list[Path]:
        return sorted(self.folder.glob("*.nut"), key=lambda path: int(path.stem))

    def state(self) -> State:
        if not self.done:
            return {}
        with np.load(self.folder / f"{self.done}.npz") as saved:
            return {_NAMES_IN_0_2_0.get(name, name): x for name, x in saved.items()}

    def reach(self, done: int, state: State) -> None:
        with replacing(self.folder / f"{done}.npz") as draft, draft.open("wb") as file:
            np.savez(file, **state)  # type: ignore[arg-type]
        (self.folder / f"{self.done}.npz").unlink(missing_ok=True)
        self.done = done
