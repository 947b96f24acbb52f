"""What each recipe is good at, and what that means for a chain (Cascade Style Transfer, section 5.1)."""

from collections.abc import Iterator
from dataclasses import dataclass

from .documents import Table, find, names

ASPECTS = ("content", "colour", "patterns")
_RANK = {"L": 0, "M": 1, "H": 2}


@dataclass(frozen=True)
class About:
    name: str
    description: str
    levels: dict[str, str]
    """Content fidelity, global colour and local patterns, each H, M or L."""
    domains: list[str]
    measured: bool = True
    """The levels are this project's measurements, and not the paper's Table 1."""


def about(name: str) -> About:
    document = find(name)
    facts = document.about
    return About(name, document.description, dict(zip(ASPECTS, facts["levels"], strict=True)), facts["domains"])


def _known_stages(table: Table) -> Iterator[About]:
    name = table.get("title") or table.get("method")
    if table.get("method") == "chain" and (
        name not in names() or all(stage.get("title") in names() for stage in table["stages"])
    ):
        for stage in table["stages"]:
            yield from _known_stages(stage)
    elif name in names():
        yield about(name)


def advise(method: Table) -> list[str]:
    """Say which stages of a chain will do little, and which cost content that no later one can restore."""
    stages, advice = list(_known_stages(method)), []
    for index, stage in enumerate(stages):
        ours, earlier, later = stage.levels, stages[:index], stages[index + 1 :]
        if earlier:
            margins = [
                _RANK[ours[aspect]] - max(_RANK[other.levels[aspect]] for other in earlier) for aspect in ASPECTS[1:]
            ]
            idle = [margin < 0 or ours[aspect] == "L" for margin, aspect in zip(margins, ASPECTS[1:], strict=True)]
            if all(idle):
                advice.append(
                    f"{stage.name} will do little here: it is no stronger in colour or "
                    "patterns than what comes before. Try it earlier."
                )
        if later and ours["content"] == "L":
            advice.append(f"{stage.name} distorts the content, and no later stage can restore it.")
        elif better := [other.name for other in later if _RANK[other.levels["content"]] > _RANK[ours["content"]]]:
            advice.append(
                f"{stage.name} keeps less content than {better[0]}, which cannot restore what was lost before it."
            )
    return advice
