"""A recipe inside a picture may be a stranger's, and nobody reads it before it runs. These are the limits on it."""

from collections.abc import Callable
from typing import Any

from ..errors import StyleError
from ..io.sizes import Size
from .options import Options

_MOST_STEPS, _MOST_SECONDS, _USUAL_PIXELS = 2500, 1800, 1024**2
"""The slowest built-in recipe takes about a fifth of those steps, for a picture of that size."""


def marked(given: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """Return the options, with a record of which of them the user did not choose."""
    return stored | given | {"borrowed": {"effort", "size", "backbone", "only"} - given.keys()}


def _allowance(options: Options, size: Size) -> float:
    """Return the factor on the limits. Whoever asks for a large picture expects it to take longer."""
    if "effort" not in options.borrowed:
        return float("inf")
    return 1 if "size" in options.borrowed else max(1, size[0] * size[1] / _USUAL_PIXELS)


def _too_long(options: Options, how: str) -> StyleError:
    return StyleError(f"the recipe in that picture {how}; to allow that, give --effort {options.effort:g}")


def check_work(options: Options, size: Size, steps: float) -> None:
    if steps > _MOST_STEPS * _allowance(options, size):
        raise _too_long(options, f"asks for about {steps / 240:,.0f} minutes of a small computer's work")


def check_time(options: Options, size: Size, seconds: float) -> None:
    """Stop a recipe whose settings make it far slower than its estimate."""
    if seconds > _MOST_SECONDS * _allowance(options, size):
        raise _too_long(options, f"was stopped after {seconds / 60:.0f} minutes")


def check_download(options: Options, is_cached: Callable[[str], bool]) -> None:
    name = options.backbone
    if "backbone" in options.borrowed and name != "vgg16" and not (options.weights or is_cached(name)):
        raise StyleError(f"the recipe in that picture would download {name}; to allow that, give --backbone {name}")
    if "only" in options.borrowed and options.only in ("subject", "background") and not is_cached("sam2"):
        raise StyleError(f"the recipe in that picture would download sam2; to allow that, give --only {options.only}")
