"""Run recipes on a device and on the CPU, and print how they differ, with the device's time and memory.

python -m benchmarks.devices examples [--device cuda] [--recipe art ...] [--size 256] [--keep FOLDER]
"""

from pathlib import Path

import cyclopts
import torch

from cascade_style.api.devices import choose_device
from cascade_style.ops.resample import blur
from cascade_style.recipes.documents import names
from cascade_style.tools.score import Scorer

from .speed import pair_for, warm_run

_SCORES, _MOST_APART, _BLUR = ("CF", "GE", "LP"), 0.03, 8


def devices(
    pictures: Path, *, device: str = "auto", recipe: list[str] | None = None, size: int = 256, keep: Path | None = None
) -> None:
    """Compare every recipe, or those given. It fails if a score differs by more than 0.03.

    Optimisers and patch matching make other marks out of the least rounding, so pixels are compared after a blur.

    Parameters
    ----------
    pictures
        The folder that `benchmarks.speed` takes.
    keep
        A folder for the pictures that are made.
    """
    chosen, failed = choose_device(device), []
    print(f"| Recipe | Seconds on {chosen} | GB | Seconds on the CPU | Blurred levels apart | Scores apart |")
    print("|---|" + "--:|" * 5)
    for name in recipe or names():
        pair, places = pair_for(name, pictures), (str(chosen), "cpu")
        if chosen.type == "cuda":
            torch.cuda.reset_peak_memory_stats(chosen)
        results, seconds = zip(*(warm_run(pair, name, size, place) for place in places), strict=True)
        if keep:
            for result, place in zip(results, places, strict=True):
                result.save(keep / f"{name}-{place.partition(':')[0]}.jpg", overwrite=True)
        memory = f"{torch.cuda.max_memory_allocated(chosen) / 1e9:.1f}" if chosen.type == "cuda" else ""
        levels = 255 * blur(torch.from_numpy(results[0].pixels - results[1].pixels).permute(2, 0, 1), _BLUR).abs()
        ours, theirs = map(Scorer(*pair, min(size, 512), device="cpu"), results)
        apart = max(abs(ours[key] - theirs[key]) for key in _SCORES)
        print(f"| `{name}` | {seconds[0]:.2f} | {memory} | {seconds[1]:.2f} | {levels.mean():.1f} | {apart:.3f} |")
        failed += [name] * (not apart <= _MOST_APART)
    if failed:
        raise SystemExit(f"{chosen} does not give the CPU's result for {', '.join(failed)}")


if __name__ == "__main__":
    cyclopts.run(devices)
