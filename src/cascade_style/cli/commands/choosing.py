"""The commands for choosing a recipe."""

import json as json_module
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ...errors import StyleError, printable
from ...styles import built_in, located
from ..display import progress_bar, say
from ..flags import (
    CompareFlags,
    Json,
    MachineFlags,
    Output,
    Overwrite,
    Repeated,
    given,
)


def recipes(name: str | None = None, /, *, json: Json = False) -> None:
    """List the recipes, or print one as TOML.

    Parameters
    ----------
    name
        A recipe, a chain of them, a TOML file or a picture that carries one. A chain comes with advice on its order.
    """
    from ...recipes import advice, documents

    if name is None:
        entries = [advice.about(each) for each in documents.names()]
        print(json_module.dumps([asdict(entry) for entry in entries], indent=1) if json else _recipe_table(entries))
        return
    from ...recipes.build import build, to_toml

    document = documents.find(name)
    method, notes = build(document.method, document.source), advice.advise(document.method)
    if json:
        facts = {"name": name, "description": document.description, "method": method.table(), "advice": notes}
        print(json_module.dumps(facts, indent=1))
    else:
        comments = "".join(f"# {printable(line)}\n" for line in (document.description, *notes) if line)
        print(comments + to_toml(method, document.options), end="")


def _write_sheet(sheet: Any, target: Any) -> None:
    from ...io.read import open_picture
    from ...io.write import Output as Sheet

    source = open_picture(sheet)
    target.write(Sheet(*source.pixels(source.size, None)).encode(target.asked.suffix))
    for notice in target.notices:
        say(notice)


def styles(
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """List the built-in styles, whose names serve wherever a style is taken.

    Parameters
    ----------
    output
        A sheet that shows them.
    """
    listed = built_in().values()
    if output:
        from ...api.destination import picture_target
        from ...tools.sheet import contact_sheet

        cells = [(each.path, f"{each.name}: {each.medium}\n{each.artist}, {each.year}") for each in listed]
        _write_sheet(contact_sheet(cells, 4, 360), picture_target(output, overwrite, [each.path for each in listed]))
    lines = (f"{s.name:14}{s.medium:20}{s.artist}, {s.title}, {s.year}\n{'':34}({s.source})" for s in listed)
    print(json_module.dumps(list(map(asdict, listed)), indent=1) if json else "\n".join(lines))


def _recipe_table(entries: list[Any]) -> str:
    lines = [
        f"{e.name:21}{' '.join(e.levels.values())}   {e.description}\n{'':29}({', '.join(e.domains)})" for e in entries
    ]
    legend = "Levels (High, Medium, Low) of content, colour and local patterns, measured on ten pairs."
    return "\n".join([*lines, "", legend])


def compare(
    content: Path,
    /,
    *styles: Path,
    output: Output,
    recipe: Repeated = None,
    vary: str | None = None,
    overwrite: Overwrite = False,
    options: CompareFlags = None,
) -> None:
    """Make a contact sheet of styles, recipes, or one setting's values, with times and scores.

    Parameters
    ----------
    styles
        Pictures, or the names of built-in styles. Default: all of those.
    output
        The sheet.
    recipe
        Repeat it for each recipe. Default: art.
    vary
        KEY=1,2,3 runs each value of an option or of a recipe's setting.
    """
    from ...api.destination import picture_target
    from ...api.plan import plan

    plans = [
        plan(content, style, given(options) | {"recipe": each})
        for style in styles or ["pencil"]
        for each in recipe or ["art"]
    ]
    target = picture_target(output, overwrite, [path for each in plans for path in each.inputs])
    from ...tools.compare import compare

    with progress_bar() as show:
        done = compare(
            content,
            styles or None,
            recipe or ["art"],
            vary,
            on_progress=lambda p: show(p.fraction, p.stage),
            on_notice=say,
            **given(options),
        )
    _write_sheet(done.sheet, target)
    for entry in done.entries:
        print(printable(entry.caption.replace("\n", "   ")))


def score(
    content: Path, style: Path, /, *results: Path, size: int = 512, json: Json = False, options: MachineFlags = None
) -> None:
    """Score results for content (CF), global style (GE), local patterns (LP), edges, and foreign colours and marks.

    Parameters
    ----------
    size
        The long side at which to compare.
    """
    from ...io.read import open_picture

    if not results:
        raise StyleError("give at least one result to score")
    pair = open_picture(content), open_picture(located(style))
    from ...tools.score import Scorer

    for notice in (*pair[0].notices, *pair[1].notices):
        say(notice)
    scorer = Scorer(*pair, size, say, **given(options))
    rows = [(str(path), scorer(path)) for path in results]
    if json:
        print(json_module.dumps([{"result": path, **scores} for path, scores in rows], indent=1))
    else:
        print("".join(f"{name:>8}" for name in rows[0][1]), " result")
        for path, scores in rows:
            print("".join(f"{value:8.3f}" for value in scores.values()), "", printable(path))
