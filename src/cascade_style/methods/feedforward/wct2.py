from functools import partial
from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor

from ...nets.decoder import BEFORE_POOLING
from ...nets.encoder import tap
from ...nets.vgg import PIXELS, Features
from ...ops.moments import whiten_and_colour
from .base import FeedForward, Pass, amount
from .styles import style_moments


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

    def autoencode(self, one: Pass, alpha: float) -> Tensor:
        encoder, decoder = one.context.trained.encoder, one.context.trained.decoder("wavelet")

        def restyled(x: Tensor, level: int, way: Literal["in", "out"]) -> Tensor:
            if not alpha or level not in (self.encoder_levels if way == "in" else self.decoder_levels):
                return x
            goal = partial(style_moments, level=level, top=4, context=one.context, pooling="average")
            return one.moved((way, level), x, goal, partial(whiten_and_colour, ridge=self.ridge), alpha)

        x, source = one.pixels, PIXELS
        encoded: Features = {}
        for level in range(1, 5):
            encoded |= encoder(x, [tap(level), BEFORE_POOLING.get(level, tap(level))], "average", source)
            x, source = restyled(encoded.pop(tap(level)), level, "in"), tap(level)
        for level in range(4, 1, -1):
            x = restyled(decoder.descend(x, level, encoded), level - 1, "out")
        return x

    def stylize(self, one: Pass) -> Tensor:
        lost = one.pixels - self.autoencode(one, 0)
        return self.autoencode(one, amount(self.alpha, one.job)) + lost
