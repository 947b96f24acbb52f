"""Write the page from the scores and the votes."""

import csv
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from cascade_style.recipes.documents import names

from .trials import CONTESTS, OTHER, STARTS, UNTOUCHED, Trial, at_home, trials

SCORES = ("CF", "GE", "LP")
TABLE_1 = {
    "avatar": "MMM",
    "linear": "HML",
    "cnnmrf": "MLH",
    "doodle": "MLH",
    "reshuffle": "MMH",
    "analogy": "MMH",
    "deep-photo": "HML",
    "photo-wct": "MML",
    "gatys": "MHL",
    "adain": "MML",
    "wct": "LHL",
}


def _table(rows: list[list[str]], left: int = 1) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|" + "---|" * left + "--:|" * (len(rows[0]) - left), *body])


def _signed(value: float, digits: int) -> str:
    return f"{value:+.{digits}f}".replace("-", "−")


def _interval(each: np.ndarray) -> tuple[float, float]:
    """Return the mean, and how far Student's 95% interval reaches from it."""
    return each.mean(), stats.t.ppf(0.975, len(each) - 1) * stats.sem(each)


class Results:
    def __init__(self, work: Path) -> None:
        self.work, self._pairs = work, Counter(path.parent for path in work.glob("*/*/*.json"))
        with (work / "votes.csv").open(newline="", encoding="utf-8") as file:
            self.votes = Counter((x["ground"], x["first"], x["second"], x["vote"]) for x in csv.DictReader(file))

    def values(self, trial: Trial, key: str) -> list:
        """Return one score of every pair that has it."""
        paths = sorted((self.work / trial.ground / trial.name).glob("*.json"))
        return [scores[key] for scores in (json.loads(path.read_text()) for path in paths) if key in scores]

    def has(self, wanted: Iterable[Trial]) -> bool:
        """Tell whether each of them is done on as many pairs as any trial is."""
        return all(self._pairs[self.work / x.ground / x.name] == max(self._pairs.values()) for x in wanted)

    def difference(self, first: Trial, second: Trial, key: str, digits: int = 3) -> str:
        """Return the mean over pairs, with Student's 95% interval. It is bold if that leaves out 0."""
        mean, reach = _interval(np.subtract(self.values(first, key), self.values(second, key)))
        text = f"{_signed(mean, digits)} ± {reach:.{digits}f}"
        return f"**{text}**" if abs(mean) > reach else text

    def preference(self, first: Trial, second: Trial) -> list[str]:
        """Return the tally, Wilson's 95% interval on the share won of those not tied, and what that settles."""
        won, tied, lost = (self.votes[first.ground, first.name, second.name, x] for x in ("first", "tie", "second"))
        low, high = stats.binomtest(won, won + lost).proportion_ci(method="wilson") if won + lost else (0, 1)
        verdict = "**better**" if low > 0.5 else "**worse**" if high < 0.5 else "unsettled"
        return [f"{won}–{tied}–{lost}", f"{low:.2f} to {high:.2f}", verdict]

    def contests(self, claim: str) -> str:
        if not self.has(trial for contest in CONTESTS[claim] for trial in contest):
            return "**These contests have not been run.**"
        rows = [
            [a.label, b.label, *self.preference(a, b), *(self.difference(a, b, key) for key in SCORES)]
            for a, b in CONTESTS[claim]
        ]
        return _table([["This", "against", "Votes", "Share won", "It is", *SCORES], *rows], 2)

    def objects(self) -> str:
        digits = {"inside": 3, "around": 3, "onto": 1, "halo": 1, "structure": 3, "spilt": 1}
        ours, rivals = CONTESTS["objects"][0][0], [rival for _, rival in CONTESTS["objects"]]
        if not self.has([ours, *rivals]):
            return ""
        means = [[x.label, *(f"{fmean(self.values(x, k)):.{n}f}" for k, n in digits.items())] for x in (*rivals, ours)]
        gaps = [[f"less {x.label}", *(self.difference(ours, x, *each) for each in digits.items())] for x in rivals]
        return _table([["Recipe", *digits], *means, *gaps])

    def losses(self, picture: Path) -> str:
        if not self.has(trial for trial in trials() if trial.start):
            return "**The losses have not been measured.**"
        figure, rows = Figure((10, 3.8), layout="constrained"), []
        for axes, name in zip(figure.subplots(1, 2), OTHER, strict=True):
            curves = {start: np.log(self.values(Trial("painting", name, start=start), "loss")) for start in STARTS}
            cells = []
            for start, each in curves.items():
                axes.semilogy(np.exp(each.mean(0)), label=start)
                mean, reach = _interval(each[:, -1] - curves["rc-sroom"][:, -1])
                cells.append(f"{np.exp(mean):.2f} ({np.exp(mean - reach):.2f} to {np.exp(mean + reach):.2f})")
            axes.set(title=name, xlabel="step", ylabel="total loss, geometric mean")
            rows.append([f"`{name}`", *cells[:-1]])
        figure.axes[0].legend(fontsize="small")
        figure.savefig(picture, dpi=90)
        table = _table([["Method", *STARTS[:-1]], *rows])
        return f"![Loss curves of the seven starts](images/{picture.name})\n\n{table}"

    def strengths(self, trial: Trial) -> list[float]:
        """Return the mean CF, and how far the mean GE and LP have come from the untouched content's towards 1."""
        (kept, *ours), (_, *starts) = (
            [fmean(self.values(each, key)) for key in SCORES] for each in (trial, UNTOUCHED[trial.ground])
        )
        return [kept, *((x - start) / (1 - start) for x, start in zip(ours, starts, strict=True))]

    def levels(self) -> str:
        """Rank the eleven methods of Table 1, and cut where the paper's own counts of L, M and H fall."""
        if not self.has([*map(at_home, names()), *UNTOUCHED.values()]):
            return "**They have not been measured for every recipe.**"
        means = {name: self.strengths(at_home(name)) for name in names()}
        ours = dict.fromkeys(means, "")
        for i in range(len(SCORES)):
            ranked, given = sorted(means[name][i] for name in TABLE_1), [x[i] for x in TABLE_1.values()]
            cuts = [fmean(ranked[at - 1 : at + 1]) for at in (given.count("L"), len(given) - given.count("H"))]
            for name, scores in means.items():
                ours[name] += "LMH"[sum(scores[i] > cut for cut in cuts)]
        agreed = sum(a == b for name, given in TABLE_1.items() for a, b in zip(given, ours[name], strict=True))
        rows = [[f"`{name}`", TABLE_1.get(name, ""), ours[name], *(f"{x:.3f}" for x in means[name])] for name in means]
        table = _table([["Recipe", "Table 1", "Measured", "CF", "GE gained", "LP gained"], *rows], 3)
        return f"The two agree in {agreed} of {len(SCORES) * len(TABLE_1)} places.\n\n{table}"


def page(work: Path, docs: Path) -> None:
    """Write DOCS/claims.md and its figure.

    Parameters
    ----------
    work
        What `run` wrote, and votes.csv. That has a row for each vote, with the columns ground, first and second,
        which are the names of folders, and vote, which is first, second or tie.
    """
    results = Results(work)
    parts = {claim: results.contests(claim) for claim in CONTESTS} | {
        "losses": results.losses(docs / "images" / "starts.png"),
        "measures": results.objects(),
        "levels": results.levels(),
    }
    template = Path(__file__).with_name("template.md").read_text(encoding="utf-8")
    (docs / "claims.md").write_text(template.format(**parts), encoding="utf-8")
