"""What the page builds its controls from: the recipes, and the settings of every method and loss."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from ..core.loss import Loss
from ..core.matching import Cues
from ..core.method import Method
from ..core.settings import Part, meaning
from ..methods.optimize.starts import Start
from ..methods.optimize.variables import Variable
from ..recipes import advice, documents
from ..recipes.build import load_recipe

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).with_name("examples").glob("*.jpg"))}


def _control(kind: type[Part], name: str) -> dict[str, Any]:
    info = kind.model_fields[name]
    choices = (
        get_args(Start)
        if name == "init"
        else get_args(info.annotation)
        if get_origin(info.annotation) is Literal
        else ()
    )
    limits = {
        end: getattr(rule, key)
        for rule in info.metadata
        for end, keys in (("min", ("ge", "gt")), ("max", ("le", "lt")))
        for key in keys
        if hasattr(rule, key)
    }
    return {"help": meaning(kind, name), "choices": choices, "whole": info.annotation is int, **limits}


def _controls(registry: dict[str, type[Part]]) -> dict[str, Any]:
    return {
        name: {
            "help": (kind.__doc__ or "").split("\n")[0],
            "fields": {key: _control(kind, key) for key in kind.model_fields},
        }
        for name, kind in registry.items()
    }


def catalogue() -> dict[str, Any]:
    return {
        "recipes": {
            name: asdict(advice.about(name)) | {"table": load_recipe(name).table()} for name in documents.names()
        },
        "parts": {
            "method": _controls(Method.registry),
            "kind": _controls(Loss.registry | Variable.registry | Cues.registry),
        },
        "losses": {
            name: kind().table()
            for name, kind in Loss.registry.items()
            if not any(f.is_required() for f in kind.model_fields.values())
        },
    }
