"""Test the two papers' claims on the example pictures, and write the page that reports it.

python -m benchmarks.claims examples docs
"""

import itertools
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, geometric_mean

import cyclopts
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import cascade_style as cs
from cascade_style.api.engine import Run
from cascade_style.api.plan import plan
from cascade_style.api.stores import StageCache
from cascade_style.core.method import is_photographic
from cascade_style.recipes import advice, documents
from cascade_style.tools.score import Scorer
from cascade_style.tools.sheet import contact_sheet

PHOTOS, PAINTINGS = ("palace", "cat", "chateau", "memorial", "gate"), ("church", "cafe", "tanguy")
PAIRS = {
    "painting": [(PHOTOS[i % 5], PAINTINGS[i % 3]) for i in range(10)],
    "photo": list(itertools.permutations(("palace", "gate", "chateau", "memorial"), 2))[:10],
}
STARTS = ("content", "style", "white", "salt-and-pepper", "poisson", "sroom", "rc-sroom")
CHAINS = {
    "sst-a": ("avatar", "linear", "cnnmrf"),
    "sst-b": ("doodle", "reshuffle", "analogy"),
    "sst-c": ("linear-photo", "deep-photo"),
}
RIVALS = {
    "parallelnet-art": ("gatys", "cnnmrf"),
    "parallelnet-semantic": ("doodle", "reshuffle", "analogy"),
    "parallelnet-photo": ("deep-photo", "photo-wct", "linear-photo"),
}
SCORES = ("CF", "GE", "LP", "edges", "colour")


class Bench:
    """Runs a recipe over ten pairs, once."""

    def __init__(self, pictures: Path, size: int, effort: float) -> None:
        self.sources = {name: cs.open_picture(pictures / f"{name}.jpg") for name in PHOTOS + PAINTINGS}
        self.size, self.effort, self.cache, self.done = size, effort, StageCache(), {}
        pairs = {pair: [self.sources[name] for name in pair] for pairs in PAIRS.values() for pair in pairs}
        self.scorers = {pair: Scorer(*sources, size) for pair, sources in pairs.items()}
        self.masks = {
            pair: [Image.fromarray(np.uint8(255 * m.pixels)).reduce(2) for m in cs.find_masks(*sources)]
            for pair, sources in pairs.items()
        }

    def run(self, pair: tuple[str, str], recipe: object, **options: object) -> cs.Result:
        given = {"recipe": recipe, "size": self.size, "effort": self.effort, **options}
        return Run(plan(*(self.sources[name] for name in pair), given), lambda text: None).execute(store=self.cache)

    def masks_for(self, pair: tuple[str, str], kind: str) -> dict:
        ours, theirs = self.masks[pair]
        if kind == "unmatched":  # The content's lowest region loses its partner.
            pixels = np.array(ours)
            lowest = (pixels == pixels[-2, pixels.shape[1] // 2]).all(2)
            pixels[lowest & (np.arange(len(pixels)) > len(pixels) / 2)[:, None]] = (0, 128, 128)
            ours = Image.fromarray(pixels)
        return {"content_mask": ours, "style_mask": theirs}

    def measure(self, recipe: str, masks: str = "") -> dict:
        method = cs.load_recipe(recipe)
        masks = masks if method.uses_masks else ""
        if (recipe, masks) not in self.done:
            pairs = PAIRS["photo" if is_photographic(method) else "painting"]
            results = [self.run(pair, method, **(self.masks_for(pair, masks) if masks else {})) for pair in pairs]
            scores = [self.scorers[pair](result) for pair, result in zip(pairs, results, strict=True)]
            paces = [
                s.seconds / max(p[-1][0] for p in s.losses.values()) for r in results for s in r.stages if s.losses
            ]
            self.done[recipe, masks] = {key: fmean(s[key] for s in scores) for key in SCORES} | {
                "picture": results[0],
                "pace": 1000 * fmean(paces) if paces else None,
            }
            print(recipe, masks, flush=True)
        return self.done[recipe, masks]

    def table(self, recipes: list[str], masks: str = "", pace: bool = False) -> str:
        lines = [
            "| Recipe | " + " | ".join(SCORES) + " | ms a step |" * pace + " |" * (not pace),
            "|---|" + "--:|" * (5 + pace),
        ]
        for recipe in recipes:
            row = self.measure(recipe, masks)
            cells = [f"{row[key]:.{1 if key == 'color' else 3}f}" for key in SCORES] + [
                f"{row['pace']:.0f}" if row["pace"] else ""
            ] * pace
            lines.append(f"| `{recipe}` | " + " | ".join(cells) + " |")
        return "\n".join(lines)

    def verdict(self, recipe: str, others: list[str], masks: str = "") -> str:
        """A recipe is better only if it is ahead by 0.005 on some score and behind by that on none."""
        margins = {
            key: {other: self.measure(recipe, masks)[key] - self.measure(other, masks)[key] for other in others}
            for key in SCORES[:3]
        }
        behind = [
            f"`{min(by, key=by.get)}` in {key} by {-min(by.values()):.3f}"
            for key, by in margins.items()
            if min(by.values()) < -0.005
        ]
        ahead = [key for key, by in margins.items() if min(by.values()) > 0.005]
        head = "**Holds.**" if ahead and not behind else "**Holds only in part.**" if ahead else "**Does not hold.**"
        return f"{head} `{recipe}` leads in {' and '.join(ahead) or 'none of CF, GE and LP'}" + (
            f"; it trails {', '.join(behind)}." if behind else "."
        )


def starts(bench: Bench, images: Path) -> str:
    figure, text = Figure((10, 3.8), layout="constrained"), []
    for axes, (name, other) in zip(figure.subplots(1, 2), [("gatys", "cnnmrf"), ("cnnmrf", "gatys")], strict=True):
        method = cs.load_recipe(name).changed(sizes=[bench.size], steps=[round(40 / bench.effort)])
        curves = defaultdict(list)
        for pair, start in itertools.product(PAIRS["painting"], STARTS):
            losses = bench.run(pair, method, init=f"{start}:{other}" if "sroom" in start else start).stages[-1].losses
            last = max(points[-1][0] for points in losses.values())  # A SROOM's own steps come before the last 40.
            terms = [[value for _, value in points[-40:]] for points in losses.values() if points[-1][0] == last]
            curves[start].append(np.sum(terms, 0))
        for start, each in curves.items():
            axes.semilogy(np.exp(np.log(each).mean(0)), label=start)
        axes.set(title=name, xlabel="step", ylabel="total loss, geometric mean")
        ends = {start: geometric_mean(curve[-1] for curve in each) for start, each in curves.items()}
        wins = sum(min(STARTS, key=lambda start: curves[start][i][-1]) == "rc-sroom" for i in range(10))
        holds = "**Holds**" if min(ends, key=ends.get) == "rc-sroom" else "**Does not hold**"
        text.append(
            f"- {holds} for `{name}`: RC-SROOM ends lowest on {wins} of 10 pairs. The "
            f"order is {', '.join(sorted(ends, key=ends.get))}."
        )
    figure.axes[0].legend(fontsize="small")
    figure.savefig(images / "starts.png", dpi=90)
    return "\n".join(text)


def levels(bench: Bench) -> str:
    """Rank the eleven methods of Table 1, and cut where the paper's own counts of L, M and H fall."""
    about = {name: advice.about(name) for name in documents.names()}
    paper = [
        name for name, entry in about.items() if not entry.measured and name not in ("linear-photo", "photo-wct-fast")
    ]
    measured, agreed = defaultdict(str), 0
    for aspect, key in zip(advice.ASPECTS, SCORES, strict=False):
        ranked = sorted(bench.measure(name)[key] for name in paper)
        given = [about[name].levels[aspect] for name in paper]
        cuts = [fmean(ranked[at - 1 : at + 1]) for at in (given.count("L"), len(paper) - given.count("H"))]
        for name in about:
            measured[name] += "LMH"[sum(bench.measure(name)[key] > cut for cut in cuts)]
        agreed += sum(measured[name][-1] == level for name, level in zip(paper, given, strict=True))
    rows = [
        f"| `{name}` | {'' if entry.measured else ''.join(entry.levels.values())} | {measured[name]} | "
        + " | ".join(f"{bench.measure(name)[key]:.3f}" for key in SCORES[:3])
        + " |"
        for name, entry in about.items()
    ]
    head = [
        f"Our levels agree with the paper's in {agreed} of {3 * len(paper)} places.",
        "",
        "| Recipe | Table 1 | Measured | CF | GE | LP |",
        "|---|---|---|--:|--:|--:|",
    ]
    return "\n".join(head + rows)


def claims(pictures: Path, docs: Path, *, size: int = 96, effort: float = 0.15) -> None:
    """Write DOCS/claims.md and its figures."""
    started, bench, images = time.monotonic(), Bench(pictures, size, effort), docs / "images"
    images.mkdir(parents=True, exist_ok=True)
    parts, cells = {"starts": starts(bench, images), "serial": "", "parallel": ""}, []
    bench.cache = StageCache()  # A stage that came from the cache would have no time a step.
    for name, stages in CHAINS.items():
        masks, backwards = "" if name == "sst-a" else "found", " >> ".join(reversed(stages))
        parts["serial"] += (
            f"{bench.table([*stages, name, backwards], masks)}\n\n{bench.verdict(name, list(stages), masks)}\n\n"
        )
        cells += [(bench.measure(each, masks)["picture"], each) for each in [*stages, name, backwards]]
    for name, rivals in RIVALS.items():
        masks = "" if name == "parallelnet-art" else "found"
        parts["parallel"] += (
            f"{bench.table([*rivals, name], masks, pace=True)}\n\n{bench.verdict(name, list(rivals), masks)}\n\n"
        )
    trio = ["deep-photo", "deep-photo-plus", "deep-obj-style"]
    parts["objects"] = f"{bench.table(trio, 'unmatched')}\n\n{bench.verdict(trio[2], trio[:2], 'unmatched')}"
    parts["levels"] = levels(bench)
    contact_sheet(cells, 5, 240).save(images / "serial.jpg", quality=88)
    minutes = round((time.monotonic() - started) / 60)
    template = Path(__file__).with_name("claims.template.md").read_text()
    (docs / "claims.md").write_text(
        template.format(size=size, effort=effort, minutes=minutes, **{k: v.strip() for k, v in parts.items()})
    )


if __name__ == "__main__":
    cyclopts.run(claims)
