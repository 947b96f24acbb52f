from functools import partial
from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Job
from ...nets.decoder import BEFORE_POOLING
from ...nets.encoder import tap
from ...nets.vgg import PIXELS, Features
from ...ops.moments import whiten_and_colour
from .base import FeedForward, amount, style_moments, transform


class WCT2(FeedForward):
    """Whiten and colour level after level in one pass, whose Haar high bands skip to the decoder (Yoo et al. 2019).

    Departure: what the decoder fails to reconstruct of the content is added back, so an unchanged pass is exact.
    """

    name: ClassVar[str] = "wct2"
    passes: ClassVar[float] = 3.0

    work_size: int = Field(768, ge=0, le=8192)
    recolor: bool = False
    alpha: float = Field(1.0, ge=0, le=1)
    encoder_levels: tuple[Literal[1, 2, 3, 4], ...] = (1, 2, 3, 4)
    """Where to transform on the way in."""
    decoder_levels: tuple[Literal[2, 3], ...] = ()
    """And on the way out."""
    ridge: float = Field(0.4, gt=0, le=10)

    @property
    def keeps_photograph(self) -> bool:
        return True

    def autoencode(self, job: Job, context: Context, alpha: float) -> Tensor:
        encoder, decoder = context.trained.encoder, context.trained.decoder("wavelet")

        def restyled(x: Tensor, level: int, levels: tuple[int, ...]) -> Tensor:
            goal = partial(style_moments, level=level, top=4, context=context, pooling="average")
            fit = partial(whiten_and_colour, ridge=self.ridge)
            return transform(x, job, "all", goal, fit, alpha) if alpha and level in levels else x

        x, source = job.content.pixels, PIXELS
        encoded: Features = {}
        for level in range(1, 5):
            encoded |= encoder(x, [tap(level), BEFORE_POOLING.get(level, tap(level))], "average", source)
            x, source = restyled(encoded.pop(tap(level)), level, self.encoder_levels), tap(level)
        for level in range(4, 1, -1):
            x = restyled(decoder.descend(x, level, encoded), level - 1, self.decoder_levels)
        return x

    def stylize(self, job: Job, context: Context) -> Tensor:
        return self.autoencode(job, context, amount(self.alpha, job)) + (
            job.content.pixels - self.autoencode(job, context, 0)
        )
