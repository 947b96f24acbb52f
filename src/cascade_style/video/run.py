"""Stream a clip through a recipe. Finished parts stay in a hidden folder, so the same call carries on after a stop."""

import itertools
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from ..api.keywords import Keywords, spelled_out
from ..api.options import refuse_for_frames
from ..api.plan import plan
from ..api.stylize import Recipe, Styles
from ..caching import digest
from ..errors import missing_extra
from ..io.files import Target, check_writable, checkpoints_of, remove_checkpoint, replacing

with missing_extra("video"):
    import av  # noqa: F401
    import cv2

from .clip import Clip, Pixels
from .encode import container_for, join, part

if TYPE_CHECKING:
    from ..api.engine import Run

PART_SECONDS = 15.0
"""About how much work an interruption can lose."""


def _workspace(output: Path, clip: Path, recipe: str, job_key: str) -> Path:
    """Name the folder for everything that decides the frames, so that parts of another run are never joined.

    The versions in the recipe are left out, so that a run carries on after an upgrade. Release 0.2.0 kept them in.
    """
    stamps, found = [(str(clip.resolve()), clip.stat().st_size, clip.stat().st_mtime_ns)], []
    for made_with in (r'made_with = "cascade-style 0.2.0, \1', ""):
        settings = re.sub(r'made_with = "[^,]*, (.*)', made_with, recipe, count=1) + job_key
        found.append(checkpoints_of(output) / f"v1-{digest(repr((stamps, settings)))[:32]}")
    return found[0] if found[0].is_dir() else found[1]


@spelled_out
def stylize_video(
    video: str | os.PathLike[str],
    style: Styles,
    recipe: Recipe = "fast",
    *,
    output: str | os.PathLike[str],
    overwrite: bool = False,
    on_progress: Callable[[float], None] = lambda fraction: None,
    on_notice: Callable[[str], None] = lambda text: None,
    **options: Unpack[Keywords],
) -> Path:
    """Style a clip into an H.264 file. Other keywords are the fields of `Options`, but for masks and `init`."""
    output = Path(output)
    container_for(output)
    refuse_for_frames(dict(options))
    clip = Clip.open(Path(video))
    checked = plan(clip.pixels(next(clip.read()), clip.size), style, {"recipe": recipe, **options, "auto_masks": False})
    target = check_writable(output, overwrite, [clip.path, *checked.inputs])
    from ..api.engine import Run

    run = Run(checked, on_notice)
    if not (clip.size[0] % 2 or clip.size[1] % 2 or run.size == clip.size):  # Even sides play everywhere.
        run.size = max(2, run.size[0] // 2 * 2), max(2, run.size[1] // 2 * 2)
    if clip.color.hdr:
        run.notify("The clip is HDR; the output is standard range, in Rec. 709.")
    if clip.subtitled:
        run.notify("The clip's subtitles are left out.")
    run.attempt(lambda: _style(clip, run, target, on_progress))
    for notice in target.notices:
        run.notify(notice)
    return target.written or output


def _style(clip: Clip, run: "Run", target: Target, on_progress: Callable[[float], None]) -> None:
    from ..api.shots import Shot, with_cuts

    job = run.job()
    folder = _workspace(target.asked, clip.path, run.metadata.recipe, run.context.key(job))
    done = max((int(path.stem) for path in folder.glob("*.npz")), default=0)
    if done:
        run.notify(f"Carrying on from frame {done + 1}.")
    times: list[tuple[int, int]] = []
    shot: Shot | None = None

    def styled_frames() -> Iterator[tuple[Pixels, int]]:
        nonlocal shot
        shot_start = None
        for index, (frame, first) in enumerate(with_cuts(clip.read(), clip.pixels)):
            times.append((frame.pts or 0, frame.duration or max(1, round(1 / clip.rate / clip.time_base))))
            if index >= done:
                if shot is None or first is not shot_start:
                    shot, shot_start = Shot(run, job, clip.pixels(first, run.size)), first
                    if first is not frame:
                        with np.load(folder / f"{done}.npz") as saved:
                            shot.last = (saved["arr_0"], saved["arr_1"]) if saved.files else None
                yield shot.style(clip.pixels(frame, run.size)), times[-1][0] - times[0][0]
                on_progress(min(1.0, (index + 1) / clip.frames))

    frames, start = styled_frames(), done
    for opening in frames:
        deadline = time.monotonic() + PART_SECONDS
        with part(folder / f"{start}.nut", clip, run.size) as add:
            for pixels, pts in itertools.chain([opening], frames):
                add(cv2.convertScaleAbs(pixels, alpha=255), pts)
                if time.monotonic() > deadline:
                    break
        with replacing(folder / f"{len(times)}.npz") as draft, draft.open("wb") as file:
            np.savez(file, *((shot and shot.last) or ()))
        (folder / f"{start}.npz").unlink(missing_ok=True)
        start = len(times)
    join(sorted(folder.glob("*.nut"), key=lambda path: int(path.stem)), times, clip, target, run.metadata.recipe)
    remove_checkpoint(folder)
