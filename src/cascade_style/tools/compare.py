"""Run several recipes, or several values of one setting, and show them side by side."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from PIL import Image

from ..api.engine import Run
from ..api.keywords import Keywords, spelled_out
from ..api.options import Options
from ..api.plan import plan
from ..api.result import Result
from ..api.stores import StageCache
from ..core.method import label
from ..core.progress import Progress
from ..errors import StyleError
from ..io.cube import Cube
from ..io.read import open_picture, open_style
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
    style: Any,
    recipes: Sequence[Any] = ("art",),
    vary: str | None = None,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: Callable[[str], None] = lambda text: None,
    **keywords: Unpack[Keywords],
) -> Comparison:
    """Run each recipe, with each value of `vary` ("KEY=1,2,3": an option or a setting). The size defaults to 512."""
    content, style, options = open_picture(content, "content"), open_style(style), dict[str, Any](size=512) | keywords
    cells = [(recipe, *variation) for recipe in recipes for variation in _variations(vary, options)]
    if not 0 < len(cells) <= MOST_CELLS:
        raise StyleError(f"a sheet holds from 1 to {MOST_CELLS} results, not {len(cells)}")
    if len(recipes) > 1 and "recipe" in cells[0][2]:
        raise StyleError("--vary recipe takes the place of --recipe; give one or the other")
    runs = [Run(plan(content, style, {"recipe": recipe, **given}), on_notice) for recipe, _, given in cells]
    if isinstance(style, Cube):  # What it makes of the content stands for it, on the sheet and in the scores.
        style = Run(plan(content, style, {"size": options["size"]}), on_notice).execute().as_source()
    scorer = Scorer(
        content,
        style,
        min(512, max(32, *runs[0].size)),
        on_notice,
        **{k: options[k] for k in options.keys() & {"device", "backbone", "weights"}},
    )
    cache, entries, total = StageCache(), [], sum(run.steps for run in runs)

    def report(done: float, share: float, progress: Progress) -> None:
        if on_progress:
            on_progress(Progress((done + share * progress.fraction) / total, progress.stage))

    for index, (run, (_, suffix, _)) in enumerate(zip(runs, cells, strict=True)):
        started, saved = time.perf_counter(), cache.seconds_saved
        result = run.execute(partial(report, sum(r.steps for r in runs[:index]), run.steps), cache)
        seconds = time.perf_counter() - started + cache.seconds_saved - saved
        entries.append(Entry(label(run.method) + suffix, result, seconds, scorer(result)))
    inputs = [(content, "content"), (style, "style")]
    return Comparison(
        entries,
        contact_sheet(inputs + [(e.result, e.caption) for e in entries], side=min(1024, max(360, *runs[0].size))),
    )
