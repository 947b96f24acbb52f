"""What is run, on which pairs, and what is compared with what."""

import itertools
from typing import NamedTuple

import cascade_style as cs
from cascade_style.core.method import is_photographic
from cascade_style.recipes.documents import names

STARTS = ("content", "style", "white", "salt-and-pepper", "poisson", "sroom", "rc-sroom")
START_STEPS = 100
OTHER = {"gatys": "cnnmrf", "cnnmrf": "gatys"}
"""Which method supplies each one's SROOM."""


class Trial(NamedTuple):
    ground: str
    """The folder of pairs: painting, semantic, photo or objects."""
    recipe: str
    scaled: tuple[str, float] | None = None
    """A kind of loss, and a factor on the weights of all its terms."""
    start: str = ""
    order: tuple[str, ...] = ()
    """The titles of its stages, rearranged."""
    untouched: bool = False
    """At strength 0, so that the scores are the content's own."""

    @property
    def name(self) -> str:
        if self.untouched:
            return "untouched"
        return "_".join([self.recipe, *self.order, *map(str, self.scaled or ()), self.start]).rstrip("_")

    @property
    def label(self) -> str:
        if self.order:
            return f"`{' >> '.join(self.order)}`"
        change = f", {self.scaled[0]} × {self.scaled[1]:g}" if self.scaled else f" from {self.start}" * bool(self.start)
        return f"`{self.recipe}`{change}"

    def method(self, size: int) -> cs.Method:
        method = cs.load_recipe(self.recipe)
        if self.start:  # At one size, or all would have forgotten their starts by the last.
            return method.changed(sizes=[size], steps=[START_STEPS])
        if self.order:
            return method.changed(stages=sorted(method.stages, key=lambda stage: self.order.index(stage.title)))
        if not self.scaled:
            return method
        table, (kind, factor) = method.table(), self.scaled
        terms = (table["stages"][0] if "stages" in table else table)["loss"]
        changes = {f"{name}.weight": factor * term["weight"] for name, term in terms.items() if term["kind"] == kind}
        return cs.load_recipe(self.recipe, changes)

    @property
    def options(self) -> dict[str, str | float]:
        if self.untouched:
            return {"strength": 0}
        return {"init": self.start + f":{OTHER[self.recipe]}" * ("sroom" in self.start)} if self.start else {}


def _against(ground: str, recipe: str, *rivals: str) -> list[tuple[Trial, Trial]]:
    return [(Trial(ground, recipe), Trial(ground, rival)) for rival in rivals]


def _weights(ground: str, recipe: str, *changes: tuple[str, float]) -> list[tuple[Trial, Trial]]:
    return [(Trial(ground, recipe), Trial(ground, recipe, change)) for change in changes]


def _orders(ground: str, recipe: str, *orders: tuple[str, ...]) -> list[tuple[Trial, Trial]]:
    return [(Trial(ground, recipe), Trial(ground, recipe, order=order)) for order in orders]


CONTESTS = {
    "starts": [
        (Trial("painting", "gatys", start="rc-sroom"), Trial("painting", "gatys", start=start))
        for start in ("content", "white", "sroom")
    ],
    "serial": _against("painting", "sst-a", "avatar", "linear", "cnnmrf")
    + _against("semantic", "sst-b", "doodle", "reshuffle", "analogy")
    + _against("photo", "sst-c", "linear-photo", "deep-photo"),
    "order": _orders("painting", "sst-a", *list(itertools.permutations(("avatar", "linear", "cnnmrf")))[1:])
    + _orders("semantic", "sst-b", ("analogy", "reshuffle", "doodle"))
    + _orders("photo", "sst-c", ("deep-photo", "linear-photo")),
    "parallel": _against("painting", "parallelnet-art", "gatys", "cnnmrf")
    + _against("semantic", "parallelnet-semantic", "doodle", "reshuffle", "analogy")
    + _against("photo", "parallelnet-photo", "deep-photo", "photo-wct", "linear-photo"),
    "weights": _weights("painting", "parallelnet-art", *itertools.product(("gram", "patches"), (0, 5)))
    + _weights("photo", "parallelnet-photo", ("matting", 0), ("matting", 10)),
    "objects": _against("objects", "deep-obj-style", "deep-photo", "deep-photo-plus"),
}
"""For each claim, the trial that should be better and its rival."""


UNTOUCHED = {ground: Trial(ground, "color", untouched=True) for ground in ("painting", "photo")}


def at_home(recipe: str) -> Trial:
    """Return the trial from which a recipe's levels are taken."""
    return Trial("photo" if is_photographic(cs.load_recipe(recipe)) else "painting", recipe)


def trials() -> list[Trial]:
    """The starts come last: they take nearly half the time, and voting can begin without them."""
    contested = [trial for contests in CONTESTS.values() for contest in contests for trial in contest]
    starts = [Trial("painting", recipe, start=start) for recipe in OTHER for start in STARTS]
    levels = [*map(at_home, names()), *UNTOUCHED.values()]
    return sorted(dict.fromkeys([*contested, *levels, *starts]), key=lambda trial: bool(trial.start))
