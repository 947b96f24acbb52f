"""Turn recipe documents into methods and back, and change their settings."""

import tomllib
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

import tomli_w
import torch
from pydantic import ValidationError

from .. import __version__, losses, methods  # noqa: F401  Importing them registers their names.
from ..core.method import Chain, Method, label
from ..errors import StyleError, first_problem, suggestion
from .documents import VERSION, Table, find

Path = tuple[str, ...]


def build(table: Table, source: str) -> Method:
    try:
        return Method.parse(table)
    except ValidationError as error:
        key, text = first_problem(error.errors())
        raise StyleError(f"{source}: {key}: {text}" if key else f"{source}: {text}") from None
    except ValueError as error:
        raise StyleError(f"{source}: {error}") from None


def load_recipe(recipe: str | PathLike[str], set: Mapping[str, Any] | None = None) -> Method:
    """Return the method of a name, a chain of names, a TOML file or a picture that carries a recipe.

    `set` overrides its settings, as the option of that name does.
    """
    document = find(recipe)
    return with_settings(build(document.method, document.source), set or {})


def to_toml(method: Method, options: Table | None = None) -> str:
    """Write a method with every default spelled out, so that it means the same whatever later defaults are."""
    made_with = f"cascade-style {__version__}, torch {torch.__version__}"
    return tomli_w.dumps(
        {"version": VERSION, "made_with": made_with, **method.table(), **({"options": options} if options else {})}
    )


def _places(value: Any, path: Path = ()) -> Iterator[tuple[Path, Table]]:
    """Yield the path of every setting, and the table that holds it. Stages count from 1."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield (*path, key), value
            titled = (item["title"],) if isinstance(item, dict) and item.get("title") else ()
            yield from _places(item, (*path, key, *titled))
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            if isinstance(item, dict):
                yield from _places(item, (*path, str(number), item["title"] or item["method"]))


def _value(text: Any) -> Any:
    """Read what was typed as TOML, as a list with its brackets left off, or else as text."""
    if not isinstance(text, str):
        return text.table() if hasattr(text, "table") else text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return [_value(part) for part in text.split(",")] if "," in text else text.strip()


def with_settings(method: Method, changes: Mapping[str, Any]) -> Method:
    """Change every setting whose path ends in a key's last part and holds its other parts in order.

    A setting that is unset changes only if the key finds no other.
    """
    for key, text in changes.items():
        table, (*within, last) = method.table(unset=True), key.split(".")
        places, value = list(_places(table, (method.title or getattr(method, "name", ""),))), _value(text)
        found = [holder for path, holder in places if path[-1] == last and _in_order(within, path[:-1])]
        if not found:
            known = {".".join(path[-count:]) for path, _ in places for count in (1, 2)}
            raise StyleError(f"--set {key}: this recipe has no such setting{suggestion(key, known)}")
        for holder in [holder for holder in found if holder[last] is not None] or found:
            holder[last] = [value] if isinstance(holder[last], list) and not isinstance(value, list | tuple) else value
        method = build(table, f"--set {key}")
    return method


def _in_order(parts: list[str], path: Path) -> bool:
    remaining = iter(path)
    return all(part in remaining for part in parts)


def with_start(method: Method, start: str | Method) -> Method:
    """Give the first stage another start."""
    if isinstance(method, Chain):
        return method.changed(stages=(with_start(method.stages[0], start), *method.stages[1:]))
    if "init" not in type(method).model_fields or method.keeps_photograph:
        raise StyleError(f"--init: {label(method)} does not optimise pixels, so it takes no start")
    if isinstance(inner := getattr(method, "init", None), methods.Optimize):  # It is the first of two rounds.
        start = with_start(inner, start)
    return method.changed(init=start)
