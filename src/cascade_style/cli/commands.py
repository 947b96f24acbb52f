"""The commands: each passes its arguments to the Python API and shows what comes back."""

import json as json_module
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from .. import __version__
from ..errors import StyleError, missing_extra, printable
from .display import progress_bar, say
from .flags import flags, given

app = App(
    name="cascade-style",
    help="Give one picture the style of another.",
    version=__version__,
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Overwrite = Annotated[bool, Parameter(negative=(), help="Replace files that are already there.", show_default=False)]
Json = Annotated[bool, Parameter(negative=(), help="Print JSON.", show_default=False)]
Repeated = Annotated[list[str] | None, Parameter(negative=(), json_list=False)]
RunFlags: Any = flags()
CompareFlags: Any = flags(without=("recipe",), size="512")
ScoreFlags: Any = flags(only={"device", "backbone", "weights"})
DeviceFlag: Any = flags(only={"device"})
VideoFlags: Any = flags(without=("content_mask", "style_mask", "auto_masks", "region", "init"), recipe="fast")


@app.command(sort_key=0)
def run(
    content: Path,
    /,
    *styles: Path,
    output: Output,
    stages: Path | None = None,
    lut: Path | None = None,
    overwrite: Overwrite = False,
    options: RunFlags = None,
) -> None:
    """Give the content the style of one or more pictures.

    Parameters
    ----------
    content
        The picture to restyle.
    styles
        One or more pictures to take the style from.
    output
        A .png, .jpg, .tif, .webp or .avif file.
    stages
        A folder for each stage's picture and a plot of the loss terms.
    lut
        A .cube file for the look of a photographic recipe.
    """
    from ..api.stylize import stylize

    with progress_bar() as show:
        stylize(
            content,
            styles,
            output=output,
            stages=stages,
            lut=lut,
            overwrite=overwrite,
            on_progress=lambda p: show(p.fraction, p.stage),
            on_notice=say,
            **given(options),
        )


@app.command(sort_key=1)
def recipes(name: str | None = None, /, *, json: Json = False) -> None:
    """List the recipes, or print one as TOML.

    Parameters
    ----------
    name
        A recipe, a chain of them, a TOML file or a picture that carries one. A chain comes with advice on its order.
    """
    from ..recipes import advice, documents

    if name is None:
        entries = [advice.about(each) for each in documents.names()]
        print(json_module.dumps([asdict(entry) for entry in entries], indent=1) if json else _recipe_table(entries))
        return
    from ..recipes.build import build, to_toml

    document = documents.find(name)
    method, notes = build(document.method, document.source), advice.advise(document.method)
    if json:
        print(
            json_module.dumps(
                {"name": name, "description": document.description, "method": method.table(), "advice": notes}, indent=1
            )
        )
    else:
        print(
            "".join(f"# {printable(line)}\n" for line in (document.description, *notes) if line)
            + to_toml(method, document.options),
            end="",
        )


def _recipe_table(entries: list[Any]) -> str:
    lines = [
        f"{e.name:21}{' '.join(e.levels.values())}{'*' if e.measured else ' '}  "
        f"{e.description}\n{'':29}({', '.join(e.domains)})"
        for e in entries
    ]
    legend = (
        "Levels (High, Medium, Low) of content, colour and local patterns: "
        "from the Cascade paper's Table 1, or * measured."
    )
    return "\n".join([*lines, "", legend])


@app.command(sort_key=2)
def compare(
    content: Path,
    style: Path,
    /,
    *,
    output: Output,
    recipe: Repeated = None,
    vary: str | None = None,
    overwrite: Overwrite = False,
    options: CompareFlags = None,
) -> None:
    """Make a contact sheet of recipes, or of one setting's values, with times and scores.

    Parameters
    ----------
    output
        The sheet.
    recipe
        Repeat it for each recipe. Default: art.
    vary
        KEY=1,2,3 runs each value of an option or of a recipe's setting.
    """
    from ..api.plan import Destination, plan
    from ..io.files import write_bytes
    from ..io.read import open_picture
    from ..io.write import Output as Sheet
    from ..io.write import format_for

    plans = [plan(content, style, given(options) | {"recipe": each}) for each in recipe or ["art"]]
    Destination(output, overwrite=overwrite).check([path for each in plans for path in each.inputs])
    from ..tools.compare import compare

    with progress_bar() as show:
        done = compare(
            content,
            style,
            recipe or ["art"],
            vary,
            on_progress=lambda p: show(p.fraction, p.stage),
            on_notice=say,
            **given(options),
        )
    sheet = open_picture(done.sheet)
    write_bytes(output, Sheet(*sheet.pixels(sheet.size, None)).encode(format_for(output)))
    for entry in done.entries:
        print(printable(entry.caption.replace("\n", "   ")))


@app.command(sort_key=3)
def score(
    content: Path, style: Path, /, *results: Path, size: int = 512, json: Json = False, options: ScoreFlags = None
) -> None:
    """Score results for content (CF), global style (GE), local patterns (LP), edges and colour distance.

    Parameters
    ----------
    size
        The long side at which to compare.
    """
    from ..io.read import open_picture

    if not results:
        raise StyleError("give at least one result to score")
    pair = open_picture(content), open_picture(style)
    from ..tools.score import Scorer

    scorer = Scorer(*pair, size, **given(options))
    rows = [(str(path), scorer(path)) for path in results]
    if json:
        print(json_module.dumps([{"result": path, **scores} for path, scores in rows], indent=1))
    else:
        print("".join(f"{name:>8}" for name in rows[0][1]), " result")
        for path, scores in rows:
            print("".join(f"{value:8.3f}" for value in scores.values()), "", printable(path))


@app.command(sort_key=4)
def masks(
    content: Path, style: Path, /, *, output: Output, overwrite: Overwrite = False, options: DeviceFlag = None
) -> None:
    """Find corresponding regions, and write masks that can be edited and given back.

    Parameters
    ----------
    output
        The folder for content_mask.png and style_mask.png.
    """
    from ..io.files import check_writable, write_bytes
    from ..io.read import open_picture

    pair, paths = (
        (open_picture(content), open_picture(style)),
        [output / f"{name}_mask.png" for name in ("content", "style")],
    )
    for path in paths:
        check_writable(path, overwrite, [content, style])
    from ..api.regions import find_masks

    for path, mask in zip(paths, find_masks(*pair, on_notice=say, **given(options)), strict=True):
        write_bytes(path, mask.encode())


@app.command(sort_key=5)
def batch(
    contents: Path,
    styles: Path | None = None,
    /,
    *,
    output: Output,
    format: str = "png",
    cluster: str | None = None,
    overwrite: Overwrite = False,
    options: RunFlags = None,
) -> int:
    """Style every content with every style, or the rows of a CSV list. Run it again to do what is missing.

    Parameters
    ----------
    contents
        A picture, a folder, or a list with the columns content, style, content_mask, style_mask and output.
    styles
        A picture or a folder.
    output
        The folder for the pictures and report.csv.
    format
        png, jpg, tif, webp or avif.
    cluster
        The address of a dask.distributed scheduler, on a trusted network.
    """
    from ..batch.run import Outcome, stylize_batch

    counts: Counter[str] = Counter()
    with progress_bar() as show:

        def heard(outcome: Outcome, total: int) -> None:
            counts[outcome.status] += 1
            show(counts.total() / total, outcome.item.output)
            if outcome.status in ("failed", "changed"):
                say(f"{outcome.status}: {outcome.message}")

        stylize_batch(
            contents,
            styles,
            output=output,
            format=format,
            overwrite=overwrite,
            cluster=cluster,
            on_item=heard,
            **given(options),
        )
    say(", ".join(f"{count} {status}" for status, count in counts.items()) + f". See {output / 'report.csv'}.")
    return int(bool(counts["failed"]))


@app.command(sort_key=6)
def video(
    video: Path, style: Path, /, *, output: Output, overwrite: Overwrite = False, options: VideoFlags = None
) -> None:
    """Style a clip, keeping its sound and timing. Run it again to carry on after an interruption.

    Parameters
    ----------
    output
        An .mp4, .mov or .mkv file.
    """
    from ..video.run import stylize_video

    with progress_bar() as show:
        stylize_video(
            video,
            style,
            output=output,
            overwrite=overwrite,
            on_progress=lambda f: show(f, "video"),
            on_notice=say,
            **given(options),
        )


@app.command(sort_key=7)
def serve(*, port: int = 8765, options: ScoreFlags = None) -> None:
    """Open the studio page, on this machine only."""
    with missing_extra("web"):
        from ..web.server import serve

    serve(port, given(options), say)
