"""One table of colours for all the pictures that take a style, so that a face has the same colour in every frame."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..api.engine import Run
from ..api.plan import plan
from ..api.tables import one_table
from ..errors import StyleError
from ..io import profiles
from ..io.cube import Cube, Space, cube_text, parse_cube
from ..io.read import open_file, open_style
from ..io.source import Source
from ..ops.lut import Lut
from ..ops.sampling import thinned

_MOST_FRAMES, _SIDE = 32, 512


def sample_of(contents: list[Path]) -> list[Path]:
    """Return the frames that the table is fitted to: all of a small shoot, and some from all through a large one."""
    return [contents[index] for index in thinned(len(contents), _MOST_FRAMES, torch.device("cpu")).tolist()]


def _small_copies(paths: list[Path]) -> list[Source]:
    """A frame that cannot be read is left out here, and reported when its turn comes."""
    found = []
    for path in paths:
        with suppress(StyleError):
            found.append(open_file(path).shrunk(_SIDE))
    return found or [open_file(paths[0])]


def _fitted(runs: list[Run]) -> Lut:
    first = runs[0]
    for run in runs:
        run.context = first.context  # It may have gone back to the CPU.
    return one_table(first, [run.job() for run in runs])


def one_look(contents: list[Path], style: Path, options: dict[str, Any]) -> tuple[Cube, bytes]:
    """Return the table, for the colour space that most of the contents have, and its file."""
    frames, reference = _small_copies(contents), open_style(style)
    profile = Counter(frame.workspace for frame in frames).most_common(1)[0][0]
    runs = [Run(plan(frame, reference, options | {"size": "full"}), lambda text: None) for frame in frames]
    for run in runs:
        run.profile = profile
    data = cube_text(runs[0].attempt(lambda: _fitted(runs)).table.numpy(), profiles.describe(profile)).encode()
    return replace(parse_cube(data, str(style)), space=Space(profile)), data
