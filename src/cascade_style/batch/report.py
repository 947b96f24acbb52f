"""What became of each item."""

import csv
import io
from dataclasses import dataclass
from typing import Literal

from ..errors import printable
from .items import COLUMNS, Item


@dataclass(frozen=True)
class Outcome:
    item: Item
    status: Literal["made", "kept", "changed", "failed", "waiting"]
    """kept: up to date already. changed: there, but from other inputs or settings. waiting: stopped before it."""
    message: str = ""


def report_bytes(outcomes: list[Outcome]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*COLUMNS, "status", "message"])
    for outcome in outcomes:
        cells = [printable(str(getattr(outcome.item, name) or "")) for name in COLUMNS]
        cells += [outcome.status, outcome.message]
        # A spreadsheet would run a cell that begins like a formula.
        writer.writerow(["'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells])
    return text.getvalue().encode("utf-8-sig")
