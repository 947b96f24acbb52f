from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..nn.encoder import tap
from ..ops.fields import comparable, enlarged, exhaustive, refine, tinted, uses, vote
from ..ops.resample import Size, box, size_of
from ..ops.rows import lengths, with_lengths
from .feedforward.base import FeedForward, Pass
from .tints import Tints

_PATCH = {4: 3, 3: 5, 2: 5}
_TINT, _FIRST_TINT = {4: 1.0, 3: 1.0, 2: 0.7}, 0.02
"""How much followed colours count. The very first round has none to follow, and goes by what things are."""


class Reshuffle(FeedForward):
    """Rearrange the style's features into the content's layout, using each about equally often (Gu et al. 2018)."""

    name: ClassVar[str] = "reshuffle"
    regions_used = "ignore"
    passes: ClassVar[float] = 6.0
    margin: ClassVar[None] = None

    keep: float = Field(0.4, ge=0, le=1)
    """The share of each level's own features that stays."""
    content: float | None = Field(None, ge=0, le=1)
    """If given, how far each shallower level starts from the content's features, and not from the decoded ones."""
    penalty: float = Field(0.08, ge=0, le=1)
    """What a patch's likeness loses for each fair share of use."""
    rounds: int = Field(5, ge=1, le=100)
    """Times that the features are matched and rebuilt at each level."""
    tint: float | None = Field(None, gt=0, le=100)
    """If given, how much colour counts in matching, once the content has the style's colours."""
    follow: bool | None = None
    """With a tint, each level matches the colours that the deeper one found, made even, and not one map's."""
    emphasis: float | None = Field(None, gt=0, le=4)
    """If given, the features regain the length that averaging took from them, times this factor."""

    @property
    def mixes_styles(self) -> bool:
        return False

    def footprint(self, size: Size) -> float:
        return 1200 * size[0] * size[1]

    def stylize(self, forward: Pass) -> Tensor:
        job, context = forward.job, forward.context
        encoder, decoder = context.trained.encoder, context.trained.decoder()
        (exemplar,) = forward.matches[0].exemplars
        styles, own = (encoder(pixels, map(tap, _PATCH)) for pixels in (exemplar.pixels, forward.pixels))
        start, field = own[tap(4)], torch.empty(0)
        keep = 1 - (1 - self.keep ** max(1.0, job.strength)) * job.style_share
        tints, follows = Tints(job, exemplar, context), self.tint and self.follow
        followed: Tensor | None = None
        for level, side in _PATCH.items():
            x = start = start.lerp(own.pop(tap(level)), self.content or 0)
            style, turn = styles[tap(level)], 0
            used, radius = torch.zeros(size_of(style)), max(size_of(style)) if level == 4 else 8
            if level < 4:
                deeper = size_of(styles[tap(level + 1)])
                followed = tints.following(field, deeper) if follows else None
                field = enlarged(field, deeper, size_of(x), size_of(style))
            for done in range(context.steps(self.rounds)):
                if follows and (level, done) == (4, 1):
                    followed = tints.following(field, size_of(style))
                a, b = comparable([x], [style])
                if self.tint:
                    goal, share = (tints.mapped, _FIRST_TINT) if followed is None else (followed, _TINT[level])
                    # In plain grounds colour counts more, or the price on use would plant the style's outlines there.
                    tint, factor = (self.tint * share, 1 + 4 * tints.plain) if follows else (self.tint, None)
                    a, b = tinted(a, b, (goal, exemplar.pixels), tint, factor)
                for _ in range(3):  # Prices follow the mean use so far: set by the last use alone, they would swing.
                    bias, turn = -self.penalty * used, turn + 1
                    if level == 4 and turn == 1:
                        field = exhaustive(a, b, side)
                    else:
                        field = refine(a, b, field, side, radius, 1, context.generator("reshuffle", level, turn), bias)
                    used = used.lerp(box(uses(field, size_of(style)), 1), 1 / turn)
                x = vote(field, style, side).lerp_(start, keep)
                if self.emphasis:
                    x = with_lengths(x, vote(field, self.emphasis * lengths(style), side).lerp_(lengths(start), keep))
                context.progress.advance(self.work(job.size, context) / 3 / context.steps(self.rounds))
            start = decoder.descend(x, level)
        return start
