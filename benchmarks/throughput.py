"""Time what is done many times over: `fast` in a warm process, and a batch.

python -m benchmarks.throughput examples
"""

import statistics
import tempfile
import time
from pathlib import Path

import cyclopts
from PIL import Image

import cascade_style as cs

from .speed import command
from .step import measure


def _median_seconds(action, contents: list[Image.Image]) -> float:
    times = []
    for content in contents:
        started = time.perf_counter()
        action(content)
        times.append(time.perf_counter() - started)
    return statistics.median(times[2:])


def throughput(pictures: Path, *, count: list[int] | None = None) -> None:
    """Use palace.jpg and cafe.jpg from a folder, and batches of `count` pictures (100)."""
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
    contents = [scene.rotate(index / 10).resize((512, 384)) for index in range(22)]
    for name, action in (("new", lambda x: cs.stylize(x, style, "fast")), ("prepared", cs.Stylizer(style, "fast"))):
        ratios = sorted(_median_seconds(action, contents) / measure() for _ in range(5))
        print(f"fast at 512 × 384, {name} style, five times, each beside its own P:", *(f"{x:.3f}" for x in ratios))


if __name__ == "__main__":
    cyclopts.run(throughput)
