from functools import partial
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ...nn.decoder import BEFORE_POOLING, Decoder
from ...nn.encoder import Encoder, tap
from ...ops.moments import whiten_and_color
from .base import FeedForward, Pass, amount
from .styles import style_moments


def decode_first_level(x: Tensor, encoder: Encoder, decoder: Decoder) -> Tensor:
    """Decode relu1_1, by encoding it on to relu2_1, where the last block starts."""
    encoded = encoder(x.relu(), [BEFORE_POOLING[2], tap(2)], decoder.pooling, source=tap(1))
    return decoder(encoded[tap(2)], 2, encoded)


class WCT(FeedForward):
    """Whiten and colour the features at each level, deep to shallow, decoding to pixels each time (Li et al. 2017)."""

    name: ClassVar[str] = "wct"
    passes: ClassVar[float] = 4.0
    margin: ClassVar[int] = 128

    alpha: float = Field(0.6, ge=0, le=1)
    """How far each level goes. It compounds."""
    top: int = Field(5, ge=1, le=5)
    """The deepest level. Lower keeps more content."""
    unpool: bool = False
    """Decode by max-unpooling, which puts activations back where they were: PhotoWCT (Li et al. 2018), from level 4."""
    ridge: float = Field(0.01, gt=0, le=10)
    """Added to both covariances, in units of a channel's usual energy. It limits how far faint detail is amplified."""

    restore: float = Field(0.7, ge=0, le=1)
    """At levels 3 and deeper, how much of what the decoder fails to reconstruct is added back."""

    def stylize(self, forward: Pass) -> Tensor:
        job, context = forward.job, forward.context
        encoder, decoder = context.trained.encoder, context.trained.decoder("unpool" if self.unpool else "shared")
        x, top, fit = forward.pixels, min(self.top, len(decoder) + 1), partial(whiten_and_color, ridge=self.ridge)
        for level in range(top, 0, -1):
            encoded = encoder(x, [tap(level), *(BEFORE_POOLING[k] for k in range(2, level + 1) if self.unpool)])
            goal = partial(style_moments, level=level, top=top, context=context)
            features = forward.moved(level, encoded[tap(level)], goal, fit, amount(self.alpha, job))
            if level == 1:
                x = decode_first_level(features, encoder, decoder)
            else:
                lost = x - decoder(encoded[tap(level)], level, encoded) if level > 2 and self.restore else 0
                x = decoder(features, level, encoded) + self.restore * lost
            context.progress.advance(self.work(job.size, context) / top, x)
        return x
