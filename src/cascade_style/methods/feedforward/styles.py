"""What the feed-forward methods read of a style."""

from torch import Tensor

from ...core.context import Context
from ...core.job import Exemplar
from ...core.picture import Picture
from ...nn.encoder import tap
from ...nn.vgg import PoolingKind
from ...ops.moments import Moments
from ...ops.resample import resize
from ...ops.tiles import off_the_joins, sampler
from .regions import moments_by_region

_MOST_PIXELS = 1024 * 1024
_SAMPLE_SIDE = 160


def manageable(exemplar: Exemplar) -> Exemplar:
    """Stand samples from all over a large style in for the whole: shrinking it would lose its finest brushwork."""
    if exemplar.size[0] * exemplar.size[1] <= _MOST_PIXELS:
        return exemplar

    def cut(plane: Tensor) -> Tensor:
        return sampler(resize(plane[None], exemplar.size, "bilinear"), _SAMPLE_SIDE)[0]

    def sampled() -> Picture:
        alpha, masks = exemplar.style.alpha, {label: cut(mask) for label, mask in exemplar.style.masks.items()}
        shown = off_the_joins(exemplar.size, _SAMPLE_SIDE).to(exemplar.pixels.device)
        return Picture(sampler(exemplar.pixels, _SAMPLE_SIDE), shown if alpha is None else shown * cut(alpha), masks)

    style = exemplar.style.remember(("sampled", exemplar.size), sampled)
    return exemplar._replace(style=style, size=style.size)


def style_moments(exemplar: Exemplar, level: int, top: int, context: Context, pooling: PoolingKind = "max") -> Moments:
    """Return a style's moments at one level. All those up to `top` are measured on one pass and remembered."""

    def measure() -> dict[str, dict[str | None, Moments]]:
        encoded = context.trained.encoder(exemplar.pixels, [tap(k) for k in range(1, top + 1)], pooling)
        return {layer: moments_by_region(exemplar.style, x) for layer, x in encoded.items()}

    return exemplar._replace(label=None).remember(("encoded", top, pooling), measure)[tap(level)][exemplar.label]
