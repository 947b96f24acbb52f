"""The commands: each passes its arguments to the Python API and shows what comes back."""

from typing import Any

from cyclopts import App

from ... import __version__
from .choosing import compare, recipes, score, styles
from .making import batch, download, masks, run, serve, video

app = App(
    name="cascade-style",
    help="Give one picture the style of another.",
    version=__version__,
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
)

_IN_ORDER: list[Any] = [run, styles, recipes, compare, score, masks, batch, video, serve, download]
for place, function in enumerate(_IN_ORDER):
    app.command(function, sort_key=place)
