"""What the page builds its controls from: the recipes, and the settings of every method and loss."""

from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from ..api.options import STORED, Options
from ..core.loss import Loss
from ..core.matching import Cues
from ..core.method import Chain, Method, is_photographic
from ..core.settings import Part, meaning
from ..errors import StyleError
from ..methods.optimize.starts import Start
from ..methods.optimize.variables import Variable
from ..nn.hub import is_cached
from ..recipes import documents
from ..recipes.build import build, load_recipe
from ..recipes.documents import Table
from ..styles import built_in
from .masks import BARE, BRUSHES
from .order import BOARD_SIDE, MOST_PHOTOS, MOST_STYLES
from .shelf import MAX_UPLOAD

GALLERY_SIDE = 320
_OPTIONS = sorted(STORED - {"region", "style_weights"})
"""The other two are in the order's styles."""


def _control(kind: type[BaseModel], name: str) -> dict[str, Any]:
    info = kind.model_fields[name]
    types = {info.annotation, *get_args(info.annotation)}
    choices = get_args(info.annotation) if get_origin(info.annotation) is Literal else ()
    named = {int: "whole", float: "number", bool: "switch", str: "text"}
    shape = "list" if get_origin(info.annotation) is tuple else next((named[x] for x in named if x in types), "table")
    return {
        "help": meaning(kind, name),
        "shape": shape,
        "choices": get_args(Start) if name == "init" else choices,
        "optional": type(None) in types,
    }


def _controls(registry: dict[str, type[Part]]) -> dict[str, Any]:
    return {
        name: {
            "help": (kind.__doc__ or "").split("\n")[0],
            "fields": {key: _control(kind, key) for key in kind.model_fields},
        }
        for name, kind in registry.items()
    }


@cache
def _recipe(name: str) -> dict[str, Any]:
    method, description = load_recipe(name), documents.find(name).description
    return {"description": description, "photographic": is_photographic(method), "table": method.table(unset=True)}


def title_of(stages: list[Table]) -> str:
    """Name some stages, and mark those that are not as they were built in."""

    def title(stage: Table) -> str:
        method = build(documents.from_table(stage, "stage").method, "stage")
        name = method.title or method.registered
        return name + " (edited)" * (name in documents.names() and method != load_recipe(name))

    return " → ".join(map(title, stages))


def catalogue(machine: dict[str, Any]) -> dict[str, Any]:
    usual = Options.of(machine)
    return {
        "recipes": {name: _recipe(name) for name in documents.names()},
        "parts": {
            "method": _controls(Method.registry),
            "kind": _controls(Loss.registry | Variable.registry | Cues.registry),
        },
        "losses": {
            name: kind().table(unset=True)
            for name, kind in Loss.registry.items()
            if not any(f.is_required() for f in kind.model_fields.values())
        },
        "options": {name: _control(Options, name) | {"usual": getattr(usual, name)} for name in _OPTIONS},
        "styles": {name: f"{style.title}, by {style.artist}" for name, style in built_in().items()},
        "brushes": BRUSHES,
        "bare": BARE,
        "gallery_side": GALLERY_SIDE,
        "limits": {"photos": MOST_PHOTOS, "styles": MOST_STYLES, "upload": MAX_UPLOAD, "board": BOARD_SIDE},
    }


def loaded_recipe(data: bytes, name: str) -> dict[str, Any]:
    """Return the stages and options of a recipe file, or of a picture that carries one."""
    document = documents.from_bytes(data, name)
    method, options = build(document.method, name), Options.of(document.options, name)
    stages = Chain(stages=(method,)).stages  # A chain with no settings of its own is unpacked.
    chosen, notices = {key: getattr(options, key) for key in _OPTIONS if document.options}, []
    if any(stage.registered == "cube" for stage in stages):
        raise StyleError(f"{name}: this was made with a .cube file; choose that file as the style")
    if document.in_picture and options.only and not is_cached("sam2"):  # A preview would start the download.
        chosen["only"], notices = (
            None,
            [f"The recipe styles only the {options.only}. Choose that to fetch its network."],
        )
    if options.region:
        notices.append("The recipe gave regions to styles. Paint each style in its region's colour for that.")
    tables = [stage.table(unset=True) for stage in stages]
    return {"stages": tables, "options": chosen, "weights": options.style_weights, "notices": notices}
