"""Measure what taking fewer steps than the papers costs, on one pair at 256, and print a Markdown table.

python -m benchmarks.steps examples
"""

from pathlib import Path

import cyclopts

import cascade_style as cs

from .speed import pair_for

PUBLISHED = {
    "gatys": {"steps": 500},
    "cnnmrf": {"steps": 100},
    "doodle": {"steps": 100},
    "parallelnet-art": {"steps": 500},
    "parallelnet-semantic": {"steps": 500},
    "parallelnet-photo": {"steps": 500},
    "deep-photo": {"steps": 1000},
    "contextual": {"steps": 300},
    "strotss": {"steps": 250},
    "analogy": {"steps": 100, "sweeps": 10},
}


def steps(pictures: Path, *, recipe: list[str] | None = None) -> None:
    """Print each recipe's scores less those that it gets with the published number of steps."""
    print("| Recipe | Published steps | CF | GE | LP |\n|---|--:|--:|--:|--:|")
    for name in recipe or PUBLISHED:
        settings, pair = PUBLISHED[name], pair_for(name, pictures)
        ours, theirs = (cs.score(*pair, cs.stylize(*pair, name, size=256, set=given), 256) for given in ({}, settings))
        print(
            f"| `{name}` | {settings['steps']} |",
            *(f"{ours[key] - theirs[key]:+.3f} |" for key in ("CF", "GE", "LP")),
            flush=True,
        )


if __name__ == "__main__":
    cyclopts.run(steps)
