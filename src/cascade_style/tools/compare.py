"""Run several recipes, or several values of one setting, and show them side by side."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Unpack

from PIL import Image

from ..api.engine import Run
from ..api.keywords import Keywords, MachineKeywords, spelled_out
from ..api.options import Options
from ..api.plan import plan
from ..api.result import Result
from ..api.stores import StageCache
from ..core.method import label
from ..core.progress import Progress
from ..errors import StyleError
from ..io.cube import Cube
from ..io.read import open_picture, open_style
from ..io.source import Source
from ..styles import built_in
from .score import Scorer
from .sheet import contact_sheet

MOST_CELLS = 64


@dataclass(frozen=True)
class Entry:
    label: str
    result: Result
    seconds: float
    """What the run would take alone, with the stages that it shared counted in."""
    scores: dict[str, float]

    @property
    def caption(self) -> str:
        return "{}   {:.1f} s\nCF {CF:.2f}  GE {GE:.2f}  LP {LP:.2f}  stray {stray:.1f}  marks {marks:.1f}".format(
            self.label, self.seconds, **self.scores
        )


@dataclass(frozen=True)
class Comparison:
    entries: list[Entry]
    sheet: Image.Image


def _variations(vary: str | None, options: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    if vary is None:
        return [("", options)]
    key, _, values = (part.strip() for part in vary.partition("="))
    if not values:
        raise StyleError("--vary: expected KEY=VALUE,VALUE,...")
    option, settings = key.lstrip("-").replace("-", "_"), Options.of(options).set
    return [
        (
            "" if option == "recipe" else f" {key}={value}",
            options | ({option: value} if option in Options.model_fields else {"set": settings | {key: value}}),
        )
        for value in map(str.strip, re.findall(r"\[[^]]*]|[^,]+", values))
    ]


@spelled_out
def compare(
    content: Any,
    style: Any = None,
    recipes: Sequence[Any] = ("art",),
    vary: str | None = None,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: Callable[[str], None] = lambda text: None,
    **keywords: Unpack[Keywords],
) -> Comparison:
    """Run each recipe, with each value of `vary` ("KEY=1,2,3": an option or a setting). The size defaults to 512.

    A list of styles gives each its own results, and None stands for all the built-in ones.
    """
    content, options = open_picture(content, "content"), dict[str, Any](size=512) | keywords
    given_styles = list(built_in()) if style is None else style if isinstance(style, list | tuple) else [style]
    styles, variations = [open_style(each) for each in given_styles], _variations(vary, options)
    cells = [(each, recipe, *variation) for each in styles for recipe in recipes for variation in variations]
    if not 0 < len(cells) <= MOST_CELLS:
        raise StyleError(f"a sheet holds from 1 to {MOST_CELLS} results, not {len(cells)}")
    if len(recipes) > 1 and "recipe" in variations[0][1]:
        raise StyleError("--vary recipe takes the place of --recipe; give one or the other")
    notify = cache(on_notice)
    runs = [Run(plan(content, each, {"recipe": recipe, **given}), notify) for each, recipe, _, given in cells]

    @lru_cache(maxsize=1)
    def judging(index: int) -> tuple[Source, Scorer]:
        shown = styles[index]
        if isinstance(shown, Cube):  # What it makes of the content stands for it, on the sheet and in the scores.
            shown = Run(plan(content, shown, {"size": options["size"]}), notify).execute().as_source()
        machine = {name: options[name] for name in options.keys() & MachineKeywords.__annotations__}
        return shown, Scorer(content, shown, min(512, max(32, *runs[0].size)), notify, **machine)

    stages, entries, total = StageCache(), [], sum(run.steps for run in runs)

    def report(done: float, share: float, progress: Progress) -> None:
        if on_progress:
            on_progress(Progress((done + share * progress.fraction) / total, progress.stage))

    for index, (run, (each, _, suffix, _)) in enumerate(zip(runs, cells, strict=True)):
        started, saved = time.perf_counter(), stages.seconds_saved
        result = run.execute(partial(report, sum(r.steps for r in runs[:index]), run.steps), stages)
        seconds, (_, scorer) = (
            time.perf_counter() - started + stages.seconds_saved - saved,
            judging(index * len(styles) // len(cells)),
        )
        prefix = f"{Path(each.name).stem}: " if len(styles) > 1 else ""
        entries.append(Entry(prefix + label(run.method) + suffix, result, seconds, scorer(result)))
    inputs = [(content, "content")] + ([(judging(0)[0], "style")] if len(styles) == 1 else [])
    cells_shown = inputs + [(entry.result, entry.caption) for entry in entries]
    return Comparison(entries, contact_sheet(cells_shown, side=min(1024, max(360, *runs[0].size))))
