"""One table of colours for all the pictures that take a style, so that a face has the same colour in every frame."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from ..api.engine import Run
from ..api.plan import plan
from ..api.tables import one_table
from ..core.progress import Meter, Progress, Reporter
from ..errors import StyleError
from ..io import profiles
from ..io.cube import Cube, Space, cube_text, parse_cube
from ..io.read import open_file, open_style
from ..io.source import Source
from ..ops.lut import Lut
from ..ops.sampling import thinned

_MOST_FRAMES, _SIDE = 32, 512
APPLYING = {"strength": 1.0, "keep_colors": False}
"""The options with which a table is applied: those that it was fitted with are in it."""
T = TypeVar("T")


def sample_of(contents: list[T]) -> list[T]:
    """Return the frames that the table is fitted to: all of a small shoot, and some from all through a large one."""
    return [contents[index] for index in thinned(len(contents), _MOST_FRAMES, torch.device("cpu")).tolist()]


def _readable(paths: list[Path]) -> Iterator[Source]:
    """A frame that cannot be read is left out here, and reported when its turn comes."""
    found = False
    for path in paths:
        with suppress(StyleError):
            yield open_file(path)
            found = True
    if not found:
        yield open_file(paths[0])


def _fitted(runs: list[Run], on_progress: Callable[[Progress], None]) -> Lut:
    first = runs[0]
    first.context = replace(first.context, progress=Reporter(Meter(sum(run.steps for run in runs), on_progress)))
    for run in runs:
        run.context = first.context  # It may have gone back to the CPU.
    return one_table(first, [run.job() for run in runs])


def fitted_look(
    pictures: Iterable[Source],
    styles: list[Source | Cube],
    options: dict[str, Any],
    name: str,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> tuple[Cube, bytes]:
    """Return the table, for the colour space that most of the pictures have, and its file."""
    frames = [picture.shrunk(_SIDE) for picture in pictures]
    profile = Counter(frame.workspace for frame in frames).most_common(1)[0][0]
    runs = [Run(plan(frame, styles, options | {"size": "full"}), lambda text: None) for frame in frames]
    for run in runs:
        run.profile = profile
    table = runs[0].attempt(lambda: _fitted(runs, on_progress)).table
    data = cube_text(table.numpy(), profiles.describe(profile)).encode()
    return replace(parse_cube(data, name), space=Space(profile)), data


def one_look(contents: list[Path], style: Path, options: dict[str, Any]) -> tuple[Cube, bytes]:
    return fitted_look(_readable(contents), [open_style(style)], options, str(style))
