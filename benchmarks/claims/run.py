"""Run the trials. Each result is a file of its own, so a run that was stopped goes on where it was."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import cascade_style as cs

from .objects import object_scores
from .trials import START_STEPS, Trial, trials


def _total_loss(result: cs.Result) -> list[float]:
    """Return the loss at each of the last steps. A SROOM's own steps come before those."""
    losses = result.stages[-1].losses.values()
    last = max(points[-1][0] for points in losses)
    return np.sum([[value for _, value in x[-START_STEPS:]] for x in losses if x[-1][0] == last], 0).tolist()


def measure(work: Path, size: int, device: str, trial: Trial, pair: Path) -> str:
    path, method = work / trial.ground / trial.name / f"{pair.name}.json", trial.method(size)
    if path.exists():
        return ""
    pictures = pair / "content.jpg", pair / "style.jpg"
    masks = {mask.stem: mask for mask in pair.glob("*_mask.png") if method.uses_masks}
    result = cs.stylize(*pictures, method, size=size, device=device, **masks, **trial.options)
    scores = cs.score(*pictures, result, size, device=device)
    scores |= object_scores(pair, result.pixels) if trial.ground == "objects" else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    result.image.save(path.with_suffix(".jpg"), quality=92)
    path.with_suffix(".part").write_text(json.dumps(scores | ({"loss": _total_loss(result)} if trial.start else {})))
    path.with_suffix(".part").replace(path)
    return f"{path}\n"


def run(
    pairs: Path, work: Path, *, size: int = 384, device: str = "auto", workers: int = 1, only: list[str] | None = None
) -> None:
    """Make and score every picture.

    Parameters
    ----------
    pairs
        It holds painting, semantic, photo and objects. Each has a folder for each pair, with content.jpg, style.jpg
        and perhaps content_mask.png and style_mask.png.
    work
        Where the results go.
    only
        Run only the trials of these recipes.
    """
    chosen = [trial for trial in trials() if not only or trial.recipe in only]
    jobs = [(trial, pair) for trial in chosen for pair in sorted((pairs / trial.ground).iterdir())]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for line in pool.map(partial(measure, work, size, device), *zip(*jobs, strict=True)):
            print(line, end="", flush=True)
