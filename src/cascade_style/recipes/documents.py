"""Find and read recipe documents. This much needs no torch, so a mistyped name or a bad file is refused at once."""

import io
import os
import re
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import MAX_STAGES, TOO_MANY_STAGES, StyleError, suggestion

VERSION = 1
Table = dict[str, Any]
_BUILT_IN = Path(__file__).with_name("builtin")
_LARGEST_FILE = 1_000_000
_DEEPEST = 24


@dataclass(frozen=True)
class Document:
    source: str
    """What messages call it."""
    method: Table
    """With the recipes that it names written out."""
    options: Table = field(default_factory=dict)
    description: str = ""
    path: Path | None = None
    about: Table = field(default_factory=dict)
    """Its levels and domains: see `advice`."""
    in_picture: bool = False


def names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def built_in_text(name: str) -> str:
    if name not in names():
        hint = suggestion(name, names()) or "; `cascade-style recipes` lists them"
        raise StyleError(f"no recipe or file is called {name!r}{hint}")
    return (_BUILT_IN / f"{name}.toml").read_text(encoding="utf-8")


def _built_in(name: str) -> Document:
    document = parse(built_in_text(name), name)
    return Document(name, {"title": name, **document.method}, {}, document.description, None, document.about)


def _written_out(value: Any, depth: int = 0) -> Any:
    """Replace each `{recipe = NAME}` by that recipe's method. Other keys beside it replace the method's own."""
    if depth > _DEEPEST:
        raise StyleError(f"tables are nested more than {_DEEPEST} deep, which is the limit")
    if isinstance(value, list):
        return [_written_out(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    table = {key: _written_out(item, depth + 1) for key, item in value.items()}
    if isinstance(table.get("stages"), list):
        stages = [_built_in(stage).method if isinstance(stage, str) else stage for stage in table["stages"]]
        table = {"method": "chain", **table, "stages": stages} if "recipe" not in table else table | {"stages": stages}
    return _by_names(str(table.pop("recipe"))) | table if "recipe" in table else table


def _by_names(text: str) -> Table:
    parts = [part.strip().lower() for part in text.split(">>")]
    if len(parts) > MAX_STAGES:
        raise StyleError(TOO_MANY_STAGES)
    stages = [_built_in(part).method for part in parts]
    return stages[0] if len(stages) == 1 else {"method": "chain", "stages": stages}


def count_stages(value: Any) -> int:
    if isinstance(value, dict):
        return (value.get("method", "chain") != "chain") + count_stages(list(value.values()))
    return sum(map(count_stages, value)) if isinstance(value, list) else 0


def from_table(table: Table, source: str, path: Path | None = None) -> Document:
    table = dict(table)
    version = table.pop("version", VERSION)
    options = table.pop("options", {})
    description = table.pop("description", "")
    about, _ = table.pop("about", {}), table.pop("made_with", None)
    try:
        if str(version) != str(VERSION):
            raise StyleError(
                f"version: {version!r} is not one that this release reads ({VERSION}); upgrade cascade-style"
            )
        if not isinstance(options, dict):
            raise StyleError("options: expected a table")
        if not table.keys() & {"method", "stages", "recipe"}:
            raise StyleError('a recipe needs method = "...", recipe = "..." or [[stages]]')
        method = _written_out(table)
        if count_stages(method) > MAX_STAGES:
            raise StyleError(TOO_MANY_STAGES)
    except StyleError as error:
        raise StyleError(f"{source}: {error}") from None
    return Document(source, method, options, str(description), path, about)


def parse(text: str, source: str, path: Path | None = None) -> Document:
    try:
        return from_table(tomllib.loads(text), source, path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # The line is spelled in ASCII, as a word processor's curly quotes and hard spaces look like the plain ones.
        at = re.search(r"at line (\d+)", str(error))
        line = f": {text.split(chr(10))[int(at[1]) - 1].strip()!a:.80}" if at else ""
        raise StyleError(f"{source}: not valid TOML: {error}{line}") from error


def _is_text(name: str) -> bool:
    return Path(name).suffix.lower() in (".toml", ".txt", "")


def _carried(text: str, name: str, path: Path | None) -> Document:
    if not text:
        raise StyleError(
            f"{name}: this picture carries no recipe; cascade-style did not write it, or its metadata was removed"
        )
    if len(text.encode()) > _LARGEST_FILE:
        raise StyleError(f"{name}: its recipe is too large; the limit is 1 MB")
    return replace(parse(text, name, path), in_picture=True)


def from_bytes(data: bytes, name: str, path: Path | None = None) -> Document:
    """Read a TOML file, or by its name, a picture that carries one."""
    from ..io.read import open_bytes

    if not _is_text(name):
        return _carried(open_bytes(data, name).metadata.recipe, name, path)
    if len(data) > _LARGEST_FILE:
        raise StyleError(f"{name}: too large for a recipe; the limit is 1 MB")
    try:
        return parse(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read(), name, path)
    except UnicodeDecodeError as error:
        raise StyleError(f"{name}: not UTF-8 text; save it as UTF-8") from error


def _from_file(path: Path) -> Document:
    from ..io.read import open_file

    if not _is_text(str(path)):
        return _carried(open_file(path).metadata.recipe, str(path), path)
    try:
        with path.open("rb") as file:
            return from_bytes(file.read(_LARGEST_FILE + 1), str(path), path)
    except OSError as error:
        raise StyleError(f"{path}: cannot be read: {error.strerror}") from error


def find(recipe: str | os.PathLike[str]) -> Document:
    """Return the document for a name, a chain of names, a TOML file, or a picture that carries one."""
    text = os.fspath(recipe)
    if isinstance(recipe, str) and (
        ">>" in text or text.lower() in names() or not (set(text) & set("./\\") or os.path.exists(text))
    ):
        return _built_in(text.lower()) if text.lower() in names() else from_table(_by_names(text), "--recipe")
    return _from_file(Path(text))
