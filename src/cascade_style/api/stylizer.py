"""A style and a recipe, made ready once for many pictures."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, overload

import numpy as np
import torch
from torch import Tensor

from ..core.progress import Progress
from ..errors import StyleError
from ..io.read import PictureLike, open_picture, open_style
from ..io.source import Source
from .devices import choose_device
from .engine import Run, method_of
from .keywords import Keywords, spelled_out
from .options import AHEAD, refuse_for_frames
from .plan import check_counts, part_of, plan, resolve
from .result import Result
from .stylize import Recipe, Styles


class Stylizer:
    """Gives many pictures one style. It reads the style and the recipe once, and keeps what it works out from them.

    It takes what `stylize` takes, but for the content and the files to write. Threads may share one.

    >>> stylizer = Stylizer(torch.rand(3, 32, 32), "color", strength=0.5)
    >>> stylizer(torch.rand(2, 3, 24, 32)).shape
    torch.Size([2, 3, 24, 32])
    """

    @spelled_out
    def __init__(
        self,
        style: Styles,
        recipe: Recipe = "art",
        *,
        on_progress: Callable[[Progress], None] | None = None,
        on_notice: Callable[[str], None] = lambda text: None,
        **options: Unpack[Keywords],
    ) -> None:
        checked, document, start = resolve({"recipe": recipe, **options})
        self._styles = [open_style(each) for each in (style if isinstance(style, list | tuple) else [style])]
        check_counts(checked, len(self._styles))
        choose_device(checked.device)
        self._options: dict[str, Any] = checked.given | {
            "recipe": method_of(checked, document, start),
            "set": {},
            "only": part_of(checked),
            "init": start if isinstance(start, Source) else None,
            "content_mask": None if checked.content_mask is None else open_picture(checked.content_mask, "mask"),
            "style_mask": [open_picture(mask, "mask") for mask in checked.style_mask],
        }
        self._on_progress, self._on_notice = on_progress, on_notice

    def _run(self, picture: PictureLike, **options: Any) -> Run:
        return Run(plan(picture, self._styles, self._options | options), self._on_notice)

    def _report(self, index: int, count: int, progress: Progress) -> None:
        if self._on_progress:
            self._on_progress(replace(progress, fraction=(index + progress.fraction) / count))

    @overload
    def __call__(self, picture: Tensor) -> Any: ...
    @overload
    def __call__(self, picture: PictureLike) -> Result: ...
    def __call__(self, picture: PictureLike) -> Result | Tensor:
        """Return a picture's result, or for an `(N, 3, H, W)` tensor, a tensor of that type on that device.

        The output's size is what `stylize` would give: pass `size="full"` to keep a large one. No gradient flows back.
        """
        if not (isinstance(picture, Tensor) and picture.ndim == 4):
            return self._run(picture).execute(self._on_progress)
        if picture.shape[1] != 3:
            raise StyleError(f"content: a batch's shape is (N, 3, H, W), not {tuple(picture.shape)}")
        results = (self._run(x).execute(partial(self._report, i, len(picture))) for i, x in enumerate(picture))
        made = torch.stack([torch.from_numpy(x.pixels).permute(2, 0, 1) for x in results]) if len(picture) else picture
        return (made if picture.is_floating_point() else made.mul(255).round()).to(picture.device, picture.dtype)

    def frames(self, frames: Iterable[PictureLike], ahead: int = AHEAD) -> Iterator[Result]:
        """Yield a result for each frame, held steady as in `stylize_video`. It needs the video extra.

        It reads up to `ahead` frames beyond the one that is due; give 0 for a live source.
        """
        from .frames.steady import Steady

        refuse_for_frames(self._options)
        if not isinstance(ahead, int) or ahead < 0:
            raise StyleError(f"ahead: should be a whole number from 0, not {ahead!r}")

        def read() -> Iterator[Source]:  # A frame is copied, as the caller may fill the same array again.
            return (source.shrunk(max(source.size)) for source in (open_picture(x, "frame") for x in frames))

        def results(sources: Iterator[Source]) -> Iterator[Result]:
            for first in sources:
                run = self._run(first, auto_masks=False)
                again = read if isinstance(frames, Sequence | Tensor | np.ndarray) else None
                for x in Steady(run, ahead)(itertools.chain([first], sources), again):
                    yield Result(x.pixels, x.alpha, x.source.depth, run.profile, run.metadata, run.notices)

        return results(read())
