"""The library's messages in the page's terms, each with the control that it belongs to."""

import math
import re
from typing import Any

from PIL import ImageColor
from pydantic import ValidationError

from ..errors import first_problem
from .masks import BARE, BRUSHES

Place = list[str | int]
"""A path into the order."""

_REWORDED = {
    r"; give --size for a larger one, or --size full": "; choose a Size for a larger one",
    r"; --size (\d+) would fit": r"; a Size of \1 would fit",
    r"try a smaller --size": "try a smaller Size",
    r"; paint a mask, and give it to --only": "; style the whole picture, or paint regions",
    r"; try --backbone (\w+)": r"; choose the Backbone \1",
    r"^--style-weights: .*": "give at least one style a weight",
    r"^--auto-masks cannot .*": "regions are painted, so they cannot be found on each run too",
    r"^--size: ": "",
    r"cannot use masks; .*": "cannot use regions; clear them, or choose Matched regions or Photograph",
    r"takes no masks$": "takes no regions; clear them",
    r"^The masks go": "The regions go",
    r"^the masks have no region in common.*": "no colour is on both the photograph and a style; edit the regions",
    r"(only in the style: .*?)transparent": r"\1its unpainted part",
    r"only in the content": "only in the photograph",
}
_PLACES: dict[str, Place] = {
    r"^--style-weights|takes one style$|cannot be mixed with other styles$": ["styles"],
    r"^--size|GB is free": ["options", "size"],
    r"^--auto-masks|cannot use masks|takes no masks$|no region in common": ["regions"],
    r"no subject stands": ["options", "only"],
}
_PROBLEMS = {
    "greater_than_equal": "Give {ge:g} or more.",
    "greater_than": "Give more than {gt:g}.",
    "less_than_equal": "Give at most {le:g}.",
    "less_than": "Give less than {lt:g}.",
    "too_short": "Give at least one.",
    **dict.fromkeys(["float_parsing", "float_type", "finite_number"], "Give a number."),
    **dict.fromkeys(["int_parsing", "int_type", "int_from_float"], "Give a whole number."),
}


def _color_name(found: re.Match[str]) -> str:
    def distance(name: str) -> float:
        return math.dist(ImageColor.getrgb(name), ImageColor.getrgb(found[0]))

    return (BRUSHES | {BARE: "the unpainted part"}).get(found[0]) or min(ImageColor.colormap, key=distance)


def reworded(text: str) -> str:
    """Say it without flags or hex colours.

    >>> reworded("Regions paired: #004080, #0000ff; only in the content: #a52a2b.")
    'Regions paired: the unpainted part, blue; only in the photograph: brown.'
    """
    for pattern, words in _REWORDED.items():
        text = re.sub(pattern, words, text)
    return re.sub(r"#[0-9a-f]{6}", _color_name, text) if text.startswith("Regions ") else text


def problem(error: Exception, place: Place | None = None) -> dict[str, Any]:
    known = next((at for pattern, at in _PLACES.items() if re.search(pattern, str(error))), [])
    return {"at": known or place or [], "error": reworded(str(error))}


def setting_problem(error: ValidationError, table: Any, place: Place) -> dict[str, Any]:
    """Place the first error at the deepest part of the table that it names. A list of values has one control."""
    first, place = error.errors()[0], list(place)
    for part in first["loc"]:
        is_stage = isinstance(table, list) and isinstance(part, int) and isinstance(table[part], dict)
        if is_stage or (isinstance(table, dict) and part in table):
            table, place = table[part], [*place, part]
    text = first_problem([first])[1]
    if isinstance(table, dict) and (
        named := [key for key in table if re.search(rf"\b{re.escape(key)} must|no {re.escape(key)}$", text)]
    ):
        place, text = [*place, named[0]], text.replace("_", " ")  # A rule of the whole table names its setting.
    text = _PROBLEMS[first["type"]].format_map(first.get("ctx", {})) if first["type"] in _PROBLEMS else text
    return {"at": place, "error": text[:1].upper() + text[1:]}
