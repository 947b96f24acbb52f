"""What a batch is to make: from files and folders, or from a list that a spreadsheet saved."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..caching import digest
from ..errors import StyleError, suggestion
from ..io.files import open_input
from ..io.folders import pictures_in
from ..styles import built_in, located

COLUMNS = ("content", "style", "content_mask", "style_mask", "output")
REPORT = "report.csv"


@dataclass(frozen=True)
class Item:
    content: Path
    style: Path
    content_mask: Path | None = None
    style_mask: Path | None = None
    output: str = ""
    """Its name within the output folder."""
    problem: str = ""
    """Why it cannot be made, if its row is at fault."""

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.content, self.style, self.content_mask, self.style_mask) if path]


def every_pair(contents: Path, styles: Path) -> list[Item]:
    pictures = pictures_in(contents)
    return [Item(content, style) for style in pictures_in(located(styles), cubes=True) for content in pictures]


def _column(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Return the header and the numbered rows below it.

    The separator is whichever gives a row with both needed columns.
    """
    try:
        with open_input(path) as file:
            text = file.read().decode("utf-8-sig")
        for separator in ",;\t|":
            rows = list(
                enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), 1)
            )
            for number, row in rows:
                if {"content", "style"} <= set(header := [_column(cell) for cell in row]):
                    return header, rows[number:]
    except (UnicodeDecodeError, csv.Error) as error:
        raise StyleError(
            f'{path}: not a UTF-8 list; save it as "CSV UTF-8", or give the styles as a second argument'
        ) from error
    raise StyleError(f"{path}: no header row with the columns content and style")


def _can_name_a_file(text: str) -> bool:
    try:
        return not re.search(rb"[\x00-\x1f]", os.fsencode(text))
    except UnicodeEncodeError:
        return False


def _item(header: list[str], row: list[str], path: Path, number: int) -> Item | None:
    cells = {name: cell.strip() for name, cell in zip(header, row, strict=False) if name in COLUMNS and cell.strip()}
    if not cells:
        return None
    usable = {name: cell.replace("\\", "/") for name, cell in cells.items() if _can_name_a_file(cell)}
    faults = [f"the {name} {cells[name]!a} cannot be a file's name here" for name in cells if name not in usable]
    if any(cell.strip() for cell in row[len(header) :]):
        faults.append("more cells than columns; put quotes round a name that holds the separator")
    faults += [f"no {name} is given" for name in COLUMNS[:2] if name not in cells]
    output, problem = usable.pop("output", ""), f"{path.name}, row {number}: {faults[0]}" if faults else ""
    files = {name: path.parent / os.path.expanduser(cell) for name, cell in usable.items()}
    if "style" in files and not os.path.isfile(files["style"]) and usable["style"] in built_in():
        files["style"] = built_in()[usable["style"]].path
    return Item(**dict.fromkeys(COLUMNS[:2], Path()) | files, output=output, problem=problem)


def listed(path: Path) -> list[Item]:
    """Read a CSV list. Its paths are relative to its own folder."""
    header, rows = _table(path)
    for name, count in Counter(filter(None, header)).items():
        if count > 1 and name in COLUMNS:
            raise StyleError(f"{path}: the column {name} is there twice")
        if name not in COLUMNS and (hint := suggestion(name, set(COLUMNS) - set(header))) and "mask" in name + hint:
            raise StyleError(f"{path}: unknown column {name}{hint}")
    filled = ((number, row) for number, row in rows if [_column(cell) for cell in row] != header)
    items = [item for number, row in filled if (item := _item(header, row, path, number))]
    if not items:
        raise StyleError(f"{path}: the list has no rows")
    return items


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", os.path.normpath(name)).casefold()


def style_name(path: Path) -> str:
    """A built-in style goes by its name, which is the same wherever the package lies."""
    return path.stem if path.stem in built_in() and built_in()[path.stem].path == path else path.name


def _place(path: Path, folder: Path) -> str:
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        return os.path.relpath(path, folder)
    return os.path.abspath(path)


def named(items: list[Item], folder: Path, suffix: str) -> list[Item]:
    """Name every output CONTENT--STYLE, each with its extension, and add a digest where those would clash."""
    items = list(dict.fromkeys(items))
    names = [
        item.output + suffix * (not Path(item.output).suffix)
        if item.output
        else f"{item.content.name}--{style_name(item.style)}{suffix}"
        for item in items
    ]
    counts, done = Counter(map(_folded, names)), []
    for item, name in zip(items, names, strict=True):
        problem, shared = item.problem, counts[_folded(name)] > 1
        if not item.output and (shared or len(os.fsencode(name)) > 200):
            places = [_place(path, folder) for path in item.inputs]
            name = f"{name.removesuffix(suffix)[:48]}--{digest(repr(places))[:8]}{suffix}"
        elif shared:
            problem = problem or f"{name}: more than one row has this output"
        elif not (folder / name).resolve().is_relative_to(folder.resolve()):
            problem = problem or f"{name}: an output must lie inside the output folder"
        done.append(replace(item, output=name, problem=problem))
    return done
