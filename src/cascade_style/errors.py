"""The failures that users are told about."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

MAX_STAGES = 64
TOO_MANY_STAGES = f"more than {MAX_STAGES} stages, which is the limit"


class StyleError(Exception):
    """An input or setting that cannot be used, or a run that cannot go on. Its text is one line naming the cause."""

    def __str__(self) -> str:
        # File names and recipe keys are users' text: a line break or terminal escape in one is shown, not obeyed.
        return printable(super().__str__())


def printable(text: str) -> str:
    r"""Spell out the characters that a terminal would act on.

    >>> print(printable("a\nb"))
    a\nb
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean X?" if one of the known words is close."""
    close = difflib.get_close_matches(word.lower(), list(known), 1)
    return f"; did you mean {close[0]}?" if close else ""


def first_problem(errors: list[Any]) -> tuple[str, str]:
    """Return the key and a plain text for the first of pydantic's errors. Items count from 1."""
    error = errors[0]
    key = ".".join(str(part + 1) if isinstance(part, int) else part for part in error["loc"] if "[" not in str(part))
    if error["type"] == "value_error":
        return key, str(error["ctx"]["error"])
    if error["type"] == "string_pattern_mismatch":
        return key, f"{error['input']!r} is not a layer; they are called relu1_1, relu1_2, relu2_1 and so on"
    text = (
        error["msg"].replace("Input should", "should").replace("tuple", "list").replace("Field required", "is missing")
    )
    return key, text if error["type"] == "missing" else f"{text}, not {error['input']!r:.60}"


@contextmanager
def missing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that mends it."""
    try:
        yield
    except ImportError as error:
        raise StyleError(
            f'{error.name} is not installed; in the cascade-style folder, run: pip install ".[{extra}]"'
        ) from error
