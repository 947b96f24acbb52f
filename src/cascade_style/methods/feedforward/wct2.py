from functools import partial
from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor

from ...nn.decoder import BEFORE_POOLING
from ...nn.encoder import tap
from ...nn.vgg import PIXELS, Features
from ...ops.moments import whiten_and_color
from .base import FeedForward, Pass, amount
from .styles import style_moments


class WCT2(FeedForward):
    """Whiten and colour level after level in one pass, whose Haar high bands skip to the decoder (Yoo et al. 2019)."""

    name: ClassVar[str] = "wct2"
    passes: ClassVar[float] = 3.0

    work_size: int = Field(768, ge=0, le=8192)
    """The long side at which it works, or 0 for the full size. Only the change of colour reaches the full picture."""
    recolor: bool = False
    """Finish by matching the style's colours."""
    alpha: float = Field(1.0, ge=0, le=1)
    """How far each level goes. It compounds."""
    encoder_levels: tuple[Literal[1, 2, 3, 4], ...] = (1, 2, 3, 4)
    """Where to transform on the way in."""
    decoder_levels: tuple[Literal[2, 3], ...] = ()
    """And on the way out."""
    ridge: float = Field(0.4, gt=0, le=10)
    """Added to both covariances. It limits how far faint detail is amplified."""
    restore: bool | None = None
    """Unless false, what the decoder fails to reconstruct of the content is added back."""

    @property
    def keeps_photograph(self) -> bool:
        return True

    def autoencode(self, forward: Pass, alpha: float) -> Tensor:
        encoder, decoder = forward.context.trained.encoder, forward.context.trained.decoder("wavelet")

        def restyled(x: Tensor, level: int, way: Literal["in", "out"]) -> Tensor:
            if not alpha or level not in (self.encoder_levels if way == "in" else self.decoder_levels):
                return x
            goal = partial(style_moments, level=level, top=4, context=forward.context, pooling="average")
            return forward.moved((way, level), x, goal, partial(whiten_and_color, ridge=self.ridge), alpha)

        x, source = forward.pixels, PIXELS
        encoded: Features = {}
        for level in range(1, 5):
            encoded |= encoder(x, [tap(level), BEFORE_POOLING.get(level, tap(level))], "average", source)
            x, source = restyled(encoded.pop(tap(level)), level, "in"), tap(level)
        for level in range(4, 1, -1):
            x = restyled(decoder.descend(x, level, encoded), level - 1, "out")
        return x

    def stylize(self, forward: Pass) -> Tensor:
        lost = 0 if self.restore is False else forward.pixels - self.autoencode(forward, 0)
        return self.autoencode(forward, amount(self.alpha, forward.job)) + lost
