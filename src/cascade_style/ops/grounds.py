"""Plain grounds, such as a sky or a wall, and taking out the halos and blots that a decoder leaves in them.

Deep features hardly record a flat colour, so a decoder guesses it from whatever edges are near. Lengths here are in
pixels, not shares of the picture, as the networks' reach is.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from .local_affine import evaluate, fit_maps
from .resample import Size, blur, blur_within, box, ramp, resize, size_of, workable

_CELL = 4
_STROKE, _HALO = 7 / _CELL, 56 / _CELL
"""What is finer than the first is brushwork. A ground reaches about the second from where it is clear of all edges."""


def judged_size(size: Size) -> Size:
    """Return the one size at which to look for grounds, when every size of a run should have the same ones."""
    return workable(size, 640 / max(size))


def _cells(x: Tensor) -> Size:
    return -(-x.shape[1] // _CELL), -(-x.shape[2] // _CELL)


def _clear(pixels: Tensor, small: Tensor) -> Tensor:
    """Return, for each cell, how far it lies in a wide area that has neither grain nor shapes."""
    grain = resize(pixels.square().mean(0, keepdim=True), size_of(small), "bilinear") - small.square().mean(0)
    shapes = (small - blur(small, 3)).square().mean(0)
    clear = ramp(blur(grain + shapes, 1).clamp(min=0).sqrt(), 0.016, 0.007)
    return clear * ramp(blur(clear, 4), 0.3, 0.55)


def grounds(pixels: Tensor) -> Tensor:
    """Return `(1, H, W)` from 0 to 1: the clear areas, and all of their colour up to the edges round them."""
    small = resize(pixels, _cells(pixels), "bilinear")
    clear = _clear(pixels, small)
    weighted = torch.cat([clear, clear * small])
    far = blur(weighted, _HALO)
    weight, sums = (blur(weighted, 2) + 0.01 * far).split([1, 3])
    unlike = (pixels - resize(sums / (weight + 1e-9), size_of(pixels), "bilinear")).abs_().amax(0, keepdim=True)
    return ramp(unlike, 0.14, 0.05) * resize(ramp(far[:1], 0.01, 0.1), size_of(pixels), "bilinear")


def primed(pixels: Tensor, where: Tensor, generator: torch.Generator) -> Tensor:
    """Give grounds an even tooth, in place of their bands and JPEG blocks. Neither shows until a style magnifies it."""
    small = resize(pixels, _cells(pixels), "bilinear")
    clear = _clear(pixels, small)
    ripple = resize(blur_within(small, clear + 1e-3, 2), size_of(pixels), "bilinear").sub_(pixels).clamp_(-0.01, 0.01)
    tooth = blur(torch.randn(where.shape, generator=generator).to(where), 1.3)
    return ripple.mul_(resize(clear, size_of(pixels), "bilinear")).add_(pixels).addcmul_(where, tooth, value=0.018)


def _tones(result: Tensor, content: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return for each cell the result's tone within the mask, and what a wide fit to the content's colours gives."""
    size = _cells(result)
    weight, radius = resize(mask, size, "bilinear"), max(size) // 6
    total = blur(weight, _STROKE) + 1e-6
    tones, guide = (blur(resize(x * mask, size, "bilinear"), _STROKE) / total for x in (result, content))
    return tones, evaluate(box(fit_maps(guide, tones, radius, 2e-3, weight + 1e-4), radius // 2), guide)


def broad_tones(result: Tensor, content: Tensor, where: Tensor) -> Tensor:
    """Return the even colours of the result's grounds, with no strokes."""
    return resize(_tones(result, content, where)[1], size_of(result), "bilinear")


def evened(result: Tensor, content: Tensor, where: Tensor, regions: Collection[Tensor] = ()) -> Tensor:
    """Make the broad tones of grounds follow the content's, and keep their strokes. Regions do not mix."""
    for mask in (where * resize(x[None], size_of(where), "bilinear") for x in regions) if regions else [where]:
        tones, even = _tones(result, content, mask)
        result = result.addcmul(mask, resize(even - tones, size_of(result), "bilinear"))
    return result
