"""The built-in styles. styles.toml lists and credits them."""

import os
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import StyleError, suggestion

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Style:
    name: str
    medium: str
    artist: str
    title: str
    year: str
    source: str

    @property
    def path(self) -> Path:
        return _FOLDER / f"{self.name}.jpg"


@cache
def built_in() -> dict[str, Style]:
    listed = tomllib.loads((_FOLDER / "styles.toml").read_text(encoding="utf-8"))
    return {name: Style(name, **facts) for name, facts in listed.items()}


def located(style: Any) -> Any:
    """Return a built-in style's file for its name, and anything else as it is. A file of that name wins."""
    if not isinstance(style, str | os.PathLike) or os.path.isfile(style) or set(name := os.fspath(style)) & set("./\\"):
        return style
    if found := built_in().get(name.lower().replace("_", "-").replace(" ", "-")):
        return found.path
    if os.path.exists(style):
        return style
    hint = suggestion(name, built_in()) or "; `cascade-style styles` lists them"
    raise StyleError(f"no file or built-in style is called {name!r}{hint}")
