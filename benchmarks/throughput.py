"""Time what is done many times over: `fast` in a warm process, a batch, and video frames.

python -m benchmarks.throughput examples
"""

import statistics
import tempfile
import time
from pathlib import Path

import av
import cyclopts
import numpy as np
from PIL import Image

import cascade_style as cs

from .speed import command
from .step import measure


def _median_seconds(action) -> float:
    times = []
    for _ in range(9):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times[2:])


def _pan(scene: Image.Image, path: Path, count: int) -> None:
    pixels = np.asarray(scene.resize((1500, 1000), Image.Resampling.LANCZOS))
    with av.open(path, "w") as clip:
        stream = clip.add_stream("libx264", 25, {"crf": "16"}, width=1280, height=720)
        for index in range(count):
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels[140:860, 3 * index : 3 * index + 1280].copy())))
        clip.mux(stream.encode())


def throughput(pictures: Path, *, count: list[int] | None = None) -> None:
    """Use palace.jpg, cafe.jpg and gate.jpg from a folder, and batches of `count` pictures (100)."""
    unit, scene, style = measure(), Image.open(pictures / "palace.jpg"), pictures / "cafe.jpg"
    print(f"P = {unit:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for total in count or [100]:
            (folder / f"in{total}").mkdir()
            for index in range(total):
                scene.rotate(index / 10).resize((512, 384)).save(folder / f"in{total}" / f"{index}.jpg")
            seconds, memory = command(
                "batch", folder / f"in{total}", style, "-o", folder / f"out{total}", "--recipe", "fast"
            )
            print(f"batch of {total} with fast at 512 × 384: {seconds / unit:.1f} P, {memory:.2f} GB", flush=True)
        content, prepared = cs.open_picture(scene.resize((512, 384))), cs.open_picture(style)
        for name, given in (("new", style), ("prepared", prepared)):
            print(
                f"fast at 512 × 384, {name} style: "
                f"{_median_seconds(lambda s=given: cs.stylize(content, s, 'fast')) / unit:.3f} P"
            )
        for recipe, frames, look in (("color", 60, "gate"), ("photo", 60, "gate"), ("fast", 20, "cafe")):
            _pan(scene, folder / "pan.mp4", frames)
            marks, given = [], {"output": folder / f"{recipe}.mp4", "size": "full"}
            cs.stylize_video(
                folder / "pan.mp4",
                pictures / f"{look}.jpg",
                recipe,
                on_progress=lambda _, m=marks: m.append(time.perf_counter()),
                **given,
            )
            print(f"720p with {recipe}, a frame after the first: {(marks[-1] - marks[0]) / (frames - 1) / unit:.3f} P")


if __name__ == "__main__":
    cyclopts.run(throughput)
