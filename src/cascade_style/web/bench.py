"""From an order to the library's runs: checked, previewed, or in full."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from ..api.engine import Run
from ..api.options import Options
from ..api.plan import plan
from ..batch.shoot import APPLYING, fitted_look, sample_of
from ..core.method import Chain, Method, is_photographic
from ..core.progress import Progress
from ..errors import StyleError
from ..io.cube import Cube
from ..methods import Color, Distilled, Look
from ..recipes.advice import advise
from ..recipes.documents import Table, from_table
from .masks import masks_of
from .order import Order, Slot
from .shelf import Shelf, display
from .words import Place, problem, setting_problem


class Refusal(StyleError):
    """An order cannot be run, for reasons that each belong at a control."""

    def __init__(self, problems: list[dict[str, Any]]) -> None:
        super().__init__(problems[0]["error"])
        self.problems = problems


def _recipe(order: Order) -> Table:
    return order.stages[0] if len(order.stages) == 1 else {"method": Chain.name, "stages": order.stages}


def _trouble(check: Callable[[Any], Any], value: Any, place: Place) -> list[dict[str, Any]]:
    try:
        check(value)
    except ValidationError as error:
        return [setting_problem(error, value, place)]
    except (ValueError, StyleError) as error:
        return [problem(error, place)]
    return []


class Bench:
    def __init__(self, shelf: Shelf, machine: dict[str, Any]) -> None:
        self.shelf, self.machine = shelf, machine

    def takes_a_cube(self, order: Order) -> bool:
        return any(self.shelf.entries[x.id].kind == "cube" for x in order.styles if x.id in self.shelf.entries)

    def _check_parts(self, order: Order) -> None:
        found = _trouble(Options.model_validate, order.options, ["options"])
        for name, slots in (("photos", order.photos), ("styles", order.styles)):
            for slot in slots:
                found += _trouble(lambda slot: self.shelf.entry(slot.id, slot.name), slot, [name])
        for index, stage in enumerate([] if self.takes_a_cube(order) else order.stages):
            found += _trouble(lambda x: Method.parse(from_table(x, "stage").method), stage, ["stages", index])
        if found:
            raise Refusal(found)

    def _options(self, order: Order) -> dict[str, Any]:
        """No option that comes from the page names a file."""
        chosen = Options.of({key: x for key, x in order.options.items() if x is not None}, "the page").given
        weights = [style.weight for style in order.styles] if len(order.styles) > 1 else []
        return self.machine | chosen | {"recipe": _recipe(order), "style_weights": weights}

    def run(self, order: Order, photo: Slot, small: bool = False, **overrides: Any) -> Run:
        """With `small`, it reads small copies of the pictures."""
        options = self._options(order) | overrides
        if masks := masks_of(photo, order.styles, self.shelf):
            options |= {"content_mask": masks[0], "style_mask": masks[1:]}
        styles = [self.shelf.style(style.id, small) for style in order.styles]
        return Run(plan(self.shelf.photo(photo.id, small), styles, options), lambda text: None)

    def checked(self, order: Order) -> Run | None:
        """Raise a `Refusal`, or if there is a pair of pictures, return a run on small copies."""
        self._check_parts(order)
        if not (order.photos and order.styles):
            return None
        painted = (photo for photo in order.photos if masks_of(photo, order.styles, self.shelf))
        return self.run(order, next(painted, order.photos[0]), small=True)

    def trial(self, order: Order) -> Run:
        """As `checked`, for an order that has to have its pictures."""
        if not (run := self.checked(order)):
            raise StyleError("choose a photograph and a style")
        return run

    def shares_a_table(self, order: Order, run: Run) -> bool:
        """Tell whether the photographs could all take one table of colours."""
        by_region = run.plan.content_mask or run.plan.options.auto_masks
        return len(order.photos) > 1 and is_photographic(run.method) and not (by_region or run.plan.cube)

    def check(self, order: Order) -> dict[str, Any]:
        run = self.checked(order)
        advice = [] if self.takes_a_cube(order) else advise(_recipe(order))
        return {"advice": advice, "shares_a_table": bool(run and self.shares_a_table(order, run))}

    def preview(self, order: Order, side: int) -> bytes:
        """Return the first photograph, small. A slow recipe gives way to `fast`, `look`, or with regions `color`."""
        run = self.trial(order)
        masked = run.plan.content_mask or run.plan.options.auto_masks
        quick = "fast" if not is_photographic(run.method) else "color" if masked else "look"
        recipe = run.method if isinstance(run.method, Distilled | Look | Color) else quick
        side = min(side, max(run.size))
        return display(self.run(order, order.photos[0], True, recipe=recipe, size=side).execute().as_source(), side)

    def one_table(self, order: Order, on_progress: Callable[[Progress], None]) -> Cube:
        """Return the table that `batch --one-look` would fit."""
        frames = (self.shelf.small(photo.id) for photo in sample_of(order.photos))
        styles = [self.shelf.style(style.id, small=False) for style in order.styles]
        return fitted_look(frames, styles, self._options(order), "look.cube", on_progress)[0]

    def run_of_table(self, order: Order, photo: Slot, table: Cube) -> Run:
        options: dict[str, Any] = self._options(order) | APPLYING | {"style_weights": []}
        return Run(plan(self.shelf.whole(photo.id), table, options), lambda text: None)
