"""What the feed-forward methods share: padding, tiles, and fitting first and applying second."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Literal, TypeVar

import torch
from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.environment import Environment
from ...core.fitted import Fitted
from ...core.job import Job, Match
from ...core.matched import within_gamut
from ...core.method import area
from ...core.patch_bank import region_shares
from ...core.picture import Picture
from ...kernels.buffers import give_back, recycling
from ...ops.grounds import evened, grounds, primed
from ...ops.resample import SMALLEST_SIDE, Size
from ...ops.tiles import sampler, tiles
from ..color import Color
from ..sharing import Sharing
from .regions import Fit, Goal, apply_regions, fit_regions
from .styles import manageable

T = TypeVar("T")
_MOST_SQUARES = 6


@dataclass(frozen=True)
class Pass:
    """One trip through the networks: of a whole picture, a frame, or a tile."""

    job: Job
    context: Context
    matches: list[Match]
    shares: Tensor | None
    """The masks of the matches' regions, at the size of the pixels."""
    statistics: Fitted
    """What all the tiles of a picture, or all the frames of a shot, share."""
    origin: tuple[int, int] = (0, 0)

    @property
    def pixels(self) -> Tensor:
        return self.job.content.pixels

    def fitted(self, what: Hashable, fit: Callable[[], T]) -> T:
        """Take a statistic of the content. Taken afresh in each tile or frame, it would cause seams or flicker."""
        return self.statistics.take(what, fit)

    def moved(self, what: Hashable, x: Tensor, goal: Goal, fit: Fit, alpha: float) -> Tensor:
        """Carry `(C, H, W)` features `alpha` of the way to each region's goal."""
        maps = self.fitted(what, lambda: fit_regions(x, self.shares, self.matches, goal, fit))
        return apply_regions(x, self.shares, maps, alpha)

    def cut(self, part: Callable[[Tensor], Tensor], origin: tuple[int, int] = (0, 0)) -> "Pass":
        """Return the pass over a part of the picture."""
        shares = None if self.shares is None else part(self.shares)
        masks = {} if shares is None else dict(zip(self.job.content.masks, shares, strict=True))
        job = replace(self.job, content=Picture(part(self.pixels), None, masks))
        return replace(self, job=job, shares=shares, origin=origin)


class FeedForward(Sharing):
    """A subclass's `stylize` gets pixels whose sides are multiples of 16."""

    regions_used: ClassVar[Literal["ignore", "all"]] = "all"
    passes: ClassVar[float] = 1.0
    """Its time, in steps at the same size."""
    margin: ClassVar[int | None] = 96
    """How far round a tile it must see for no seam to show, or None if it needs the whole picture."""

    tile_scale: ClassVar[int] = 2
    """Its tiles against an optimiser's, which also hold the way back."""

    recolor: bool = True
    """Finish by matching the style's colours."""
    gamut: bool | None = None
    """End within the style's range of colours, so that a grey style gives a grey picture."""
    even: float | None = Field(None, ge=0, le=1)
    """How far halos and blots are taken out of plain grounds, such as a sky. The strokes there stay."""

    def stylize(self, forward: Pass) -> Tensor:
        raise NotImplementedError

    @property
    def uses_masks(self) -> bool:
        return self.regions_used != "ignore"

    @property
    def needs(self) -> set[str]:
        return {"trained"}

    def _tile(self, context: Environment) -> int:
        return self.tile_scale * context.tile_pixels

    def work(self, size: Size, context: Environment) -> float:
        overlap = 1 if context.fits_whole(size) else 1 + 2 * (self.margin or 0) / math.isqrt(self._tile(context))
        return self.passes * area(size) * overlap**2

    def footprint(self, size: Size) -> float:
        return (80 if self.even else 60) * size[0] * size[1]

    def works_in_tiles(self, size: Size) -> bool:
        return self.margin is not None

    def begin(self, job: Job, context: Context) -> Pass:
        matches = [m._replace(exemplars=tuple(map(manageable, m.exemplars))) for m in job.matches(self.regions_used)]
        return Pass(job, context, matches, region_shares(job, matches, job.size), job.fitted.part((self, job.size)))

    def paint(self, job: Job, context: Context) -> Tensor:
        """Stylise a picture of any size."""
        if self.margin is None or context.fits_whole(job.size):
            return self.stylize(self.begin(job, context))
        return self._in_tiles(job, context, self.margin)

    def _fitted_on_samples(self, whole: Pass, side: int) -> Fitted:
        """Return the statistics of squares from all over a picture that is too large to be seen at once."""
        record = whole.statistics if whole.statistics.recording else Fitted(recording=True)
        across = min(_MOST_SQUARES, max(2, math.isqrt(self._tile(whole.context)) // side))
        self.stylize(replace(whole, statistics=record).cut(lambda x: sampler(x, side, across)))
        return record.sealed()

    def _in_tiles(self, job: Job, context: Context, margin: int) -> Tensor:
        whole = self.begin(job, replace(context, progress=context.progress.for_a_tile()))
        whole = replace(whole, statistics=whole.statistics or self._fitted_on_samples(whole, 2 * margin))
        key, store = cache(lambda: context.key(job, self.table(), "tiles", self._tile(context))), context.store
        state = store.get(key) or {"canvas": torch.zeros(*job.size, 3), "done": torch.tensor(0)}
        pieces = tiles(job.size, self._tile(context), margin)
        state["canvas"] = state["canvas"].to(context.device)
        out = state["canvas"].permute(2, 0, 1)
        for index, tile in enumerate(pieces):
            if index >= state["done"]:
                tile.place(out).copy_(tile.without_margins(self.stylize(whole.cut(tile.with_margins, tile.origin))))
                state["done"] += 1
                store.offer(key, lambda: state, finished=False)
            context.progress.advance(self.work(job.size, context) / len(pieces))
        return out

    def _decoded(self, job: Job, context: Context) -> Tensor:
        height, width = (max(SMALLEST_SIDE, math.ceil(side / 16) * 16) for side in job.size)
        padded = replace(job, content=job.content.padded((height, width)))
        if not context.fits_whole(job.size):
            give_back()
        with recycling():
            return self.paint(padded, context)[:, : job.size[0], : job.size[1]]

    def _evened(self, job: Job, context: Context, amount: float) -> Tensor:
        content, masks = job.content, job.content.masks.values() if self.uses_masks else ()
        plain = amount * grounds(content.pixels)
        canvas = content.with_pixels(primed(content.pixels, plain, context.generator("tooth")))
        return evened(self._decoded(replace(job, content=canvas), context), content.pixels, plain, masks)

    def apply(self, job: Job, context: Context) -> Tensor:
        pixels = self._evened(job, context, self.even) if self.even else self._decoded(job, context)
        if self.recolor:
            decoded = replace(job.after(pixels.clamp(0, 1)), strength=job.style_share)
            pixels = Color(regions=self.regions_used, curves=0.4).run(decoded, context)
        return within_gamut(pixels, job) if self.gamut else pixels


def amount(alpha: float, job: Job) -> float:
    """Scale a method's α by the strength: down to 0, or up to half as far again."""
    return alpha * (job.style_share if job.strength <= 1 else (1 + job.strength) / 2)
