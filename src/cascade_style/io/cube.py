"""Read and write look-up tables in the `.cube` format: Adobe's, and Resolve's, which can put a 1D table before a 3D."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import StyleError
from .files import open_input

SUFFIX = ".cube"
_LARGEST_FILE = 100_000_000
_LARGEST = {"LUT_1D_SIZE": 65536, "LUT_3D_SIZE": 129}
_NUMBERS = {"LUT_1D_INPUT_RANGE": 2, "LUT_3D_INPUT_RANGE": 2, "DOMAIN_MIN": 3, "DOMAIN_MAX": 3}
_NUMBERS |= {"LUT_1D_SIZE": 1, "LUT_3D_SIZE": 1, "LUT_IN_VIDEO_RANGE": 0, "LUT_OUT_VIDEO_RANGE": 0}
"""How many numbers follow each keyword."""
_VIDEO_BLACK, _VIDEO_SPAN = 64 / 1023, 876 / 1023
_LARGEST_NUMBER = 1e30
_CURVE_POINTS = 65536
"""One for every 16-bit level."""

Floats = NDArray[np.float32]
Header = dict[str, list[float]]


class Space(NamedTuple):
    profile: bytes | None


@dataclass(frozen=True, eq=False)
class Cube:
    name: str
    table: Floats
    """`(blue, green, red, 3)`, over inputs from 0 to 1."""
    curves: Floats | None = None
    """`(3, points)`: what each channel passes through first. A 1D table and any domain are folded into these."""
    path: Path | None = None
    space: Space | None = None
    """The colour space that it is known to be for. A file does not say, and is applied to any picture's own numbers."""


def is_cube(name: str | Path) -> bool:
    return str(name).lower().endswith(SUFFIX)


def cube_text(table: Floats, space: str) -> str:
    """Format a `(blue, green, red, 3)` table: red varies fastest."""
    space = re.sub(r"[^A-Za-z0-9 ().+-]", "", space)[:80]
    head = [f"# Input and output are {space}.", f'TITLE "cascade-style look for {space}"', f"LUT_3D_SIZE {len(table)}"]
    return "\n".join([*head, *(f"{r:.6f} {g:.6f} {b:.6f}" for r, g, b in table.reshape(-1, 3).tolist())]) + "\n"


def _lines(data: bytes) -> Iterator[list[str]]:
    """Yield the words of each line. Titles and comments may be in any encoding."""
    for line in re.finditer(rb"([^#\r\n]*)[^\r\n]*(?:\r\n|\r|\n|$)", data.removeprefix(b"\xef\xbb\xbf")):
        yield line[1].decode(errors="replace").split()


def _numbers(words: list[str], count: int) -> list[float]:
    if len(words) != count:
        raise ValueError(f"expected {count} number{'s' * (count != 1)}, and found {len(words)}")
    try:
        numbers = list(map(float, words))
    except ValueError:
        raise ValueError(f"{' '.join(words)!a:.60} is not all numbers, with points for decimals") from None
    if not all(abs(number) < _LARGEST_NUMBER for number in numbers):
        raise ValueError("a number is not finite")
    return numbers


def _keyword(header: Header, word: str, rest: list[str]) -> None:
    if word not in _NUMBERS:
        raise ValueError(f"{word!a:.40} is not a keyword of the .cube format")
    numbers = _numbers(rest, _NUMBERS[word])
    if header.setdefault(word, numbers) != numbers:
        raise ValueError(f"{word} is given twice")
    if word in _LARGEST and not (numbers[0].is_integer() and 2 <= numbers[0] <= _LARGEST[word]):
        raise ValueError(
            f"{word} is {numbers[0]:g}, and must be a whole number from 2 to the limit of {_LARGEST[word]}"
        )


def _sizes(header: Header) -> tuple[int, int]:
    points, side = (int(header.get(word, [0])[0]) for word in _LARGEST)
    return points, side


def _parsed(data: bytes) -> tuple[Header, Floats]:
    header, rows, count, number = Header(), np.empty((0, 3), np.float32), 0, 0
    try:
        for number, words in enumerate(_lines(data), 1):  # noqa: B007  The message needs it.
            if not words or words[0].upper().startswith("TITLE"):
                continue
            if words[0][0] not in "+-.0123456789" and (not count or words[0].upper() in _NUMBERS):
                _keyword(header, words[0].upper(), words[1:])
                points, side = _sizes(header)
                if count and len(rows) != points + side**3:
                    raise ValueError("the size must come before the table")
                rows = rows if count else np.empty((points + side**3, 3), np.float32)
            elif count == len(rows):
                raise ValueError(
                    f"more than the {count} rows declared" if count else "no LUT_3D_SIZE or LUT_1D_SIZE yet"
                )
            else:
                rows[count], count = _numbers(words, 3), count + 1
    except ValueError as error:
        raise ValueError(f"line {number}: {error}") from None
    if not len(rows):
        raise ValueError("there is no LUT_3D_SIZE or LUT_1D_SIZE line" if data else "the file is empty")
    if count < len(rows):
        raise ValueError(f"it ends after {count} of its {len(rows)} rows; the file is cut short")
    return header, rows


def _within(values: NDArray[np.floating], header: Header, keyword: str, first: bool) -> NDArray[np.floating]:
    """Scale `(3, n)` values so that a table's domain runs from 0 to 1. The DOMAIN lines belong to the first table."""
    domain = header if first else {}
    bounds = header.get(keyword) or (domain.get("DOMAIN_MIN", 0.0), domain.get("DOMAIN_MAX", 1.0))
    low, high = (np.reshape(bound, (-1, 1)) for bound in bounds)
    if (low >= high).any():
        raise ValueError(f"{keyword if keyword in header else 'DOMAIN_MAX'}: the maximum is not above the minimum")
    return (values - low) / (high - low)


def parse_cube(data: bytes, name: str, path: Path | None = None) -> Cube:
    try:
        if len(data) > _LARGEST_FILE:
            raise ValueError(f"too large for a .cube file; the limit is {_LARGEST_FILE // 1_000_000} MB")
        if b"\0" in data[:4096]:
            raise ValueError("not a plain text file; a .cube file is saved as ASCII or UTF-8")
        header, rows = _parsed(data)
        (points, side), plain = _sizes(header), np.tile(np.linspace(0, 1, _CURVE_POINTS), (3, 1))
        curves: NDArray[np.floating] = _VIDEO_BLACK + _VIDEO_SPAN * plain if "LUT_IN_VIDEO_RANGE" in header else plain
        if points:
            curves, at = _within(curves, header, "LUT_1D_INPUT_RANGE", True), np.linspace(0, 1, points)
            curves = np.stack([np.interp(x, at, y) for x, y in zip(curves, rows[:points].T, strict=True)])
        if side:
            curves = _within(curves, header, "LUT_3D_INPUT_RANGE", not points)
    except ValueError as error:
        raise StyleError(f"{name}: {error}") from None
    table = rows[points:].reshape(side, side, side, 3) if side else np.indices((2, 2, 2), np.float32).T.copy()
    table = (table - _VIDEO_BLACK) / _VIDEO_SPAN if "LUT_OUT_VIDEO_RANGE" in header else table
    return Cube(name, table, None if np.array_equal(curves, plain) else curves.clip(-1e6, 1e6).astype(np.float32), path)


def refuse_cube(name: str | Path) -> None:
    if is_cube(name):
        raise StyleError(f"{name}: a .cube file is not a picture; it can be the style")


def open_cube(path: Path, name: str | None = None) -> Cube:
    with open_input(path) as file, open(file.fileno(), "rb", closefd=False) as whole:
        return parse_cube(whole.read(_LARGEST_FILE + 1), name or str(path), path)
