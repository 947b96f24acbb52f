"""The page's state. Run sends its order as it stands, and a result keeps the order that made it."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

MOST_PHOTOS, MOST_STYLES = 100, 8
BOARD_SIDE = 768
"""Strokes are in pixels of a picture with this long side."""
_Place = Annotated[int, Field(ge=-BOARD_SIDE, le=2 * BOARD_SIDE)]


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Stroke(Stored):
    color: str = Field(pattern="^#[0-9a-f]{6}$")
    width: int = Field(ge=1, le=BOARD_SIDE)
    points: list[tuple[_Place, _Place]] = Field(min_length=1)


class Slot(Stored):
    """A picture of the shelf, with its regions: strokes, over a mask if there is one."""

    id: str
    name: str = ""
    mask: str | None = None
    strokes: list[Stroke] = []
    weight: float = Field(1.0, ge=0)

    @property
    def painted(self) -> bool:
        return bool(self.mask or self.strokes)


class Order(Stored):
    """Stages and options hold whatever was typed, so that a mistake can be stored and shown."""

    photos: list[Slot] = Field(max_length=MOST_PHOTOS)
    styles: list[Slot] = Field(max_length=MOST_STYLES)
    stages: list[dict[str, Any]] = Field(min_length=1)
    options: dict[str, Any] = {}
    one_look: bool = True
    """Give several photographs one table of colours, if the stages keep them photographs."""


class View(Stored):
    showing: str | None = None
    """A run's id, or "examples". Otherwise it is the order's preview."""
    photo: int = Field(0, ge=0)
    """Which of several photographs is in view."""
    against: str | None = None
    """The run that it is compared with."""
    painting: Order | None = None
    """While regions are being painted, the order that Cancel goes back to."""


class State(Stored):
    stamp: int
    """It rises with each change, so that a late copy never replaces a newer one."""
    order: Order
    view: View
    own: list[dict[str, Any]] | None = None
    """The last cascade that was no built-in look."""
    aside: list[Slot] = Field([])
    """Painted pictures that have left the order, in case they come back."""
