"""Read and check everything that can be checked without torch."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import StyleError, suggestion
from ..io.cube import Cube
from ..io.masks import Mask, check_shape, read_mask
from ..io.read import open_picture, open_style
from ..io.sizes import Size, check_size, fitted
from ..io.source import Source
from ..recipes.documents import Document, find, from_table
from .borrowed import marked
from .options import PARTS, Options

PAINTING_SIDE = 1024
STARTS = {name: name for name in ("content", "style", "white", "salt-and-pepper", "poisson", "grey")}
STARTS |= {"random": "white", "noise": "white", "white-noise": "white", "salt-pepper": "salt-and-pepper"}


@dataclass(frozen=True)
class Plan:
    options: Options
    document: Document | None
    """None if the recipe was given as a method."""
    content: Source
    styles: list[Source]
    content_mask: Mask | None = None
    style_masks: list[Mask] = field(default_factory=list)
    assigned: dict[str, int] = field(default_factory=dict)
    doodle: bool = False
    start: Any = None
    """A start's name, a picture, a method, or a pair of "sroom" or "rc-sroom" and a document."""
    inputs: list[Path] = field(default_factory=list)
    cube: Cube | None = None
    """A table that was given as the style. Then there are no styles."""
    only: Any = None
    """A part's name, or a mask."""
    notices: list[str] = field(default_factory=list)
    """What the inputs have that is dropped."""

    def size(self, photographic: bool) -> Size:
        asked, own = self.options.size, self.content.size
        if asked is None:
            asked = "full" if photographic or self.options.strength == 0 or max(own) <= PAINTING_SIDE else PAINTING_SIDE
        return own if asked == "full" else fitted(own, asked)


def _with_recipe(given: dict[str, Any]) -> tuple[Options, Document | None]:
    """Find the recipe, and lay the given options over those that it stores."""
    options = Options.of(given)
    if hasattr(options.recipe, "apply"):
        return options, None
    if not isinstance(options.recipe, str | os.PathLike | dict):
        raise StyleError("--recipe: expected a name, a file or a method; a loss goes inside Optimize(loss=...)")
    document = from_table(options.recipe, "recipe") if isinstance(options.recipe, dict) else find(options.recipe)
    stored = Options.of(document.options, document.source).given
    if options.content_mask is not None:
        stored.pop("auto_masks", None)
    return Options.of(marked(options.given, stored) if document.in_picture else stored | options.given), document


def _start(init: Any) -> Any:
    if init is None or hasattr(init, "apply"):
        return init
    if isinstance(init, str):
        kind, _, recipe = init.partition(":")
        if init.lower() in STARTS:
            return STARTS[init.lower()]
        if kind.lower() in ("sroom", "rc-sroom"):
            return kind.lower(), find(recipe or "fast")
        if not set(init) & set("./\\") and not Path(init).exists():
            choices = (
                "; give content, style, white, salt-and-pepper, poisson, sroom:RECIPE, rc-sroom:RECIPE or a picture"
            )
            raise StyleError(f"--init {init}: no such start{suggestion(init, STARTS) or choices}")
    return open_picture(init, "init")


def resolve(given: dict[str, Any]) -> tuple[Options, Document | None, Any]:
    """Return the options, the recipe and the start."""
    options, document = _with_recipe(given)
    start = _start(options.init)
    if isinstance(start, tuple) and start[1].in_picture and "effort" not in given:
        options = Options.of(options.given | {"borrowed": options.borrowed | {"effort"}})
    return options, document, start


def part_of(options: Options) -> str | Source | None:
    only = options.only
    if only is None or options.names_a_part:
        return only
    if isinstance(only, str) and not set(only) & set("./\\") and not os.path.exists(only):
        raise StyleError(
            f"--only {only}: no such part{suggestion(only, PARTS) or '; give subject, background or a mask'}"
        )
    return open_picture(only, "mask")


def check_counts(options: Options, styles: int) -> None:
    if not styles:
        raise StyleError("at least one style is needed")
    if options.style_weights and (len(options.style_weights) != styles or not any(options.style_weights)):
        raise StyleError(f"--style-weights: give one for each of the {styles} styles, not all 0")
    if options.auto_masks and (options.content_mask is not None or options.style_mask):
        raise StyleError(
            "--auto-masks cannot be used with masks of your own; `cascade-style masks` writes ones to edit"
        )
    if options.content_mask is None and (options.style_mask or options.region):
        raise StyleError(f"{'--style-mask' if options.style_mask else '--region'} needs --content-mask too")
    if options.content_mask is not None and not (options.style_mask or options.region):
        raise StyleError("--content-mask needs --style-mask too, or --region to give its regions their styles")
    if len(options.style_mask) not in (0, styles):
        raise StyleError(f"--style-mask: give one for each style; there are {len(options.style_mask)} for {styles}")


def _assignments(options: Options, mask: Mask, styles: int) -> dict[str, int]:
    assigned = {}
    for entry in options.region:
        color, _, number = entry.rpartition("=")
        if not color or not number.strip().isdecimal() or not 1 <= int(number) <= styles:
            raise StyleError(f"--region {entry}: expected COLOUR=N, with N from 1 to {styles}")
        assigned[mask.names[mask.find(color)]] = int(number) - 1
    return assigned


def _cube_plan(options: Options, content: Source, cube: Cube, styles: int, read: dict[str, Any]) -> Plan:
    """A table is a whole look, so it takes the place of the recipe too."""
    if styles > 1:
        raise StyleError(f"{cube.name}: a .cube file is a whole look, and cannot be mixed with other styles")
    if options.content_mask is not None or options.auto_masks:
        raise StyleError(f"{cube.name}: a .cube file treats every place alike, so it takes no masks")
    options = options.model_copy(update={"set": {}})
    return Plan(options, from_table({"method": "cube"}, cube.name), content, [], cube=cube, **read)


def _read(sources: list[Any], notices: list[str]) -> dict[str, Any]:
    return {
        "inputs": [path for source in sources if (path := getattr(source, "path", None))],
        "notices": [text for source in sources for text in getattr(source, "notices", ())] + notices,
    }


def _no_larger(options: Options, content: Source) -> tuple[Options, list[str]]:
    """A size from a picture's recipe does not enlarge the content."""
    if "size" in options.borrowed and isinstance(options.size, int) and options.size > max(content.size):
        notice = (
            f"The recipe would enlarge the content, which keeps its own size unless you give --size {options.size}."
        )
        return options.model_copy(update={"size": "full"}), [notice]
    return options, []


def plan(content: Any, style: Any, given: dict[str, Any]) -> Plan:
    options, document, start = resolve(given)
    several = list(style) if isinstance(style, list | tuple) else [style]
    check_counts(options, len(several))
    picture = open_picture(content, "content")
    opened = [open_style(each) for each in several]
    # Methods tell styles apart by identity, so one that is given twice needs a copy.
    opened = [replace(each) if each in opened[:index] else each for index, each in enumerate(opened)]
    styles = [each for each in opened if isinstance(each, Source)]
    options, notices = _no_larger(options, picture)
    if isinstance(options.size, int):
        check_size("--size", *reversed(fitted(picture.size, options.size)))
    if options.weights and not options.weights.is_file():
        raise StyleError(f"{options.weights}: no such weights file")
    only = part_of(options)
    if isinstance(only, Source):
        check_shape(only, picture.size)
    sources, regions = [picture, *opened, start, document, only], dict[str, Any]()
    if cubes := [each for each in opened if isinstance(each, Cube)]:
        return _cube_plan(options, picture, cubes[0], len(opened), _read(sources, notices) | {"only": only})
    if options.content_mask is not None:
        ours, *theirs = (open_picture(mask, "mask") for mask in (options.content_mask, *options.style_mask))
        mask, sources = read_mask(ours, picture.size), [*sources, ours, *theirs]
        regions = {
            "content_mask": mask,
            "style_masks": [read_mask(each, painting.size) for each, painting in zip(theirs, styles, strict=False)],
            "assigned": _assignments(options, mask, len(styles)),
            "doodle": ours.size == picture.size and (ours.rgb == picture.rgb).min() > 0,
        }
    return Plan(options, document, picture, styles, start=start, only=only, **_read(sources, notices), **regions)
