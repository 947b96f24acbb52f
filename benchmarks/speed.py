"""Time recipes through the command and through Python, and print a Markdown table in P.

python -m benchmarks.speed examples [--recipe art ...] [--size 256 ...] [--keep FOLDER]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cyclopts

import cascade_style as cs
from cascade_style.recipes.documents import names

from .step import measure

LONGEST_REPEAT = 6
"""In P. A longer run is not repeated through Python, where it differs only by the start-up."""


def command(*arguments: object) -> tuple[float, float]:
    """Return the seconds and peak gigabytes of the whole command."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "cascade_style", *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6 / 1.024)


def _warm(pair: list[Path], recipe: str, size: int, device: str) -> float:
    code = (
        "import sys, time, cascade_style as cs\nc, s, r, n, d = sys.argv[1:]\ncs.stylize(c, "
        "s, r, size=64, effort=0.02, device=d)\n"
    )
    code += "t = time.perf_counter()\ncs.stylize(c, s, r, size=n, device=d)\nprint(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code, *pair, recipe, str(size), device]))


def pair_for(recipe: str, pictures: Path) -> list[Path]:
    return [pictures / "palace.jpg", pictures / ("gate.jpg" if cs.load_recipe(recipe).photographic else "church.jpg")]


def speed(
    pictures: Path,
    *,
    recipe: list[str] | None = None,
    size: list[int] | None = None,
    device: str = "cpu",
    keep: Path | None = None,
) -> None:
    """Time every recipe at 256 and 1024, or those given.

    Parameters
    ----------
    pictures
        A folder with palace.jpg (the content), church.jpg (a painting) and gate.jpg (a photograph).
    keep
        A folder for the pictures that are made.
    """
    unit, sizes = measure("--device", device), size or [256, 1024]
    print(f"P = {unit:.2f} s. Our step takes {measure('--ours', '--device', device) / unit:.2f} P.\n")
    print("| Recipe |", *(f"{side}: command | Python | GB |" for side in sizes))
    print("|---|" + "--:|" * 3 * len(sizes))
    with tempfile.TemporaryDirectory() as scratch:
        for name in recipe or names():
            cells, pair = [], pair_for(name, pictures)
            for side in sizes:
                output = (keep or Path(scratch)) / f"{name}-{side}.jpg"
                seconds, memory = command(
                    "run", *pair, "-o", output, "--recipe", name, "--size", side, "--device", device, "--overwrite"
                )
                warm = (
                    f"{_warm(pair, name, side, device) / unit:.2f}"
                    if seconds < LONGEST_REPEAT * unit or device != "cpu"
                    else ""
                )
                cells += [f"{seconds / unit:.1f}", warm, f"{memory:.1f}"]
            print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    cyclopts.run(speed)
