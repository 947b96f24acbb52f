"""Measure how crisp and steady painted clips are, and time them through the command, in P.

python -m benchmarks.video examples FOLDER [--recipe fast ...] [--kind pan ...]
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import cv2
import cyclopts
import numpy as np

import cascade_style as cs
from cascade_style.core.method import is_photographic

from .scenes import COUNT, KINDS, RATE, Scene, write
from .speed import command
from .step import measure

STYLE, MOMENTS = "starry-night", (2 * RATE, COUNT - 1)


def frames(path: Path):
    with av.open(path) as clip:
        yield from (frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0))


def grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(np.float32(pixels), cv2.COLOR_RGB2GRAY)


def strokes(pixels: np.ndarray) -> np.ndarray:
    fine, broad = (cv2.GaussianBlur(grey(pixels), (0, 0), sigma) for sigma in (1, 5))
    return np.abs(fine - broad)


def plain(content: np.ndarray) -> np.ndarray:
    """Return where there is nothing within 20 pixels."""
    return cv2.erode(np.uint8(strokes(content) < 1.5), np.ones((41, 41), np.uint8)) > 0


def flicker(scene: Scene, index: int, before: np.ndarray, after: np.ndarray) -> float:
    """Return the mean change from the frame before, once the ground's motion and the subject's are undone."""
    step = np.linalg.inv(scene.camera(index - 1)) @ scene.camera(index)
    change = np.abs(scene.warped(grey(before), step) - grey(after))
    if scene.kind == "crossing":
        step = np.linalg.inv(scene.place(index - 1)) @ scene.place(index)
        was, now = (scene.subject(i)[..., 3] > 127 for i in (index - 1, index))
        change = np.where(now, np.abs(scene.warped(grey(before), step) - grey(after)), np.where(was, np.nan, change))
    return float(np.nanmean(change[8:-8, 8:-8]))


def _quality(scene: Scene, source: Path, made: Path, recipe: str) -> list[str]:
    """Compare with frames styled alone: at two moments, since each of those takes as long as a still."""
    wanted = {index - back for index in MOMENTS for back in (0, 1)}
    given = {index: frame for index, frame in enumerate(frames(source)) if index in wanted}
    alone = {index: 255 * cs.stylize(frame, STYLE, recipe, size="full").pixels for index, frame in given.items()}
    usual = np.mean([flicker(scene, index, alone[index - 1], alone[index]) for index in MOMENTS])
    contrasts, changes, before = [], [], None
    for index, frame in enumerate(frames(made)):
        if index in MOMENTS:
            sky = plain(given[index])
            contrasts.append(strokes(frame)[sky].mean() / strokes(alone[index])[sky].mean())
        if before is not None and scene.is_elsewhere(index) == scene.is_elsewhere(index - 1):
            changes.append(flicker(scene, index, before, frame) / usual)
        before = frame
    return [f"{x:.2f}" for x in (*contrasts, np.mean(changes), max(changes))]


def _apart(work: Callable, *arguments: object):
    """Work in another process, since a command's peak memory counts that of the process that starts it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def video(pictures: Path, folder: Path, *, recipe: list[str] | None = None, kind: list[str] | None = None) -> None:
    """Style ten seconds of 720p, made from the examples, and keep the clips in a folder."""
    unit = measure()
    folder.mkdir(parents=True, exist_ok=True)
    print(f"P = {unit:.2f} s\n\n| Recipe | Clip | P a frame | GB | Strokes at 2 s | At 10 s | Flicker | Worst frame |")
    print("|---|---|" + "--:|" * 6)
    for name in recipe or ["look", "photo", "fast", "art"]:
        for scene in (Scene(pictures, each) for each in kind or KINDS):
            source, made = folder / f"{scene.kind}.mp4", folder / f"{scene.kind}-{name}.mp4"
            if not source.exists():
                _apart(write, source, scene, range(COUNT))
            grades = is_photographic(cs.load_recipe(name))
            style = pictures / "gate.jpg" if grades else STYLE
            seconds, memory = command(
                "video", source, style, "-o", made, "--recipe", name, "--size", "full", "--overwrite"
            )
            cells = [""] * 4 if grades else _apart(_quality, scene, source, made, name)
            print(
                f"| `{name}` | {scene.kind} | {seconds / unit / COUNT:.2g} | {memory:.1f} | {' | '.join(cells)} |",
                flush=True,
            )


if __name__ == "__main__":
    cyclopts.run(video)
