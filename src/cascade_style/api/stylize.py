"""The one verb."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union, Unpack

from ..io.cube import Cube
from ..io.read import PictureLike
from .destination import Destination, lut_target, picture_target
from .keywords import Keywords, spelled_out
from .plan import plan
from .result import Result

if TYPE_CHECKING:
    from ..core.method import Method
    from ..core.progress import Progress

PathLike = str | os.PathLike[str]
Styles = PictureLike | Cube | Sequence[PictureLike]
Recipe = Union[str, os.PathLike[str], dict[str, Any], "Method"]


@spelled_out
def stylize(
    content: PictureLike,
    style: Styles,
    recipe: Recipe = "art",
    *,
    output: PathLike | None = None,
    stages: PathLike | None = None,
    lut: PathLike | None = None,
    overwrite: bool = False,
    on_progress: "Callable[[Progress], None] | None" = None,
    on_notice: Callable[[str], None] = lambda text: None,
    **options: Unpack[Keywords],
) -> Result:
    """Give the content the style of another picture, or of a list of them.

    Pictures and masks are paths, bytes, binary files, PIL images, `(H, W, C)` arrays, `(C, H, W)` tensors, results, or
    what `open_picture` returns. The style may be a .cube file, which is applied whatever the recipe.
    The recipe is a name, a chain of names, a file or a method. The other keywords are described in `Options`.

    `output`, `stages` and `lut` name files to write. They are checked before the work starts, and with `output` a long
    run keeps a checkpoint beside it. Bad input raises `StyleError`. Ctrl-C raises `Interrupted`.
    """
    checked = plan(content, style, {"recipe": recipe, **options})
    destination = Destination(
        picture_target(Path(output), overwrite, checked.inputs) if output else None,
        Path(stages) if stages else None,
        lut_target(Path(lut), overwrite, checked.inputs) if lut else None,
        overwrite,
    )
    from .deliver import deliver

    return deliver(checked, destination, on_progress, on_notice)
