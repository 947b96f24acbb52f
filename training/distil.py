"""Objectives for `fast`'s small networks."""

import random
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from cascade_style.core.context import Context
from cascade_style.methods.fast.method import transport_within
from cascade_style.nn.encoder import tap
from cascade_style.nn.patch_bank import PatchBank, Search
from cascade_style.nn.student import CHANNELS, Student
from cascade_style.ops.moments import Affine, match_channels, moments, transport
from cascade_style.ops.patches import nearest, paste, principal_axes
from cascade_style.ops.resample import blur
from cascade_style.ops.rows import as_map, as_rows

from .batches import Batches, each_moments
from .data import Pictures
from .reconstruct import log_error
from .transfer import grams

_LAYERS = tap(2), tap(3)


def main_components(context: Context, pictures: Pictures) -> Affine:
    """Return the map from relu3_1 to what the small encoder is to give."""
    features = torch.cat([as_rows(context.trained.encoder.at(pictures.collage(4, 4, 96), 3)) for _ in range(6)])
    found = moments(features)
    axes = principal_axes(found.covariance, CHANNELS)
    return Affine(axes, -found.mean @ axes)


def imitate(context: Context, components: Affine, batches: Batches, progress: float) -> dict[str, Tensor]:
    """The encoder follows VGG-16, and the decoder undoes it."""
    net, picture = context.trained.net("student", Student), batches.pictures.collage(2, 3, 64)
    deep, features = context.trained.encoder.at(picture, 3), net.encode(picture)
    noisy = features + 0.1 * torch.randn_like(features)  # Or the picture would be hidden in the faintest channels.
    return {
        "features": 2 * log_error(features, as_map(components(as_rows(deep)), deep)),
        "pixels": 0.5 * log_error(net.render(net.widen(noisy)), picture),
    }


def _moved(x: Tensor, goal: Tensor, fit: Callable[..., Affine], ridge: float) -> Tensor:
    return as_map(fit(moments(as_rows(x.detach())), moments(as_rows(goal)), ridge)(as_rows(x)), x)


@torch.no_grad()
def _lesson(net: Student, context: Context, start: Tensor, style: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the student's features, the style's at half size, and what the teacher paints with the same patches."""
    encoder, decoder, theirs = context.trained.encoder, context.trained.decoder("fast"), net.encode(style)
    full, share = encoder(style, _LAYERS), random.uniform(0.35, 0.6)
    x, y = _moved(net.encode(start), theirs, transport, 0.05), encoder.at(start, 3)
    axes = principal_axes(moments(as_rows(full[tap(3)])).covariance, 64)
    y = _moved(y, full[tap(3)], partial(transport_within, axes), 0.02)
    bank = PatchBank([theirs], Search(stride=2, dimensions=8, variety=0.5))
    placed, queries = bank.queries(x, None)
    chosen = nearest(queries, bank.keys, bank.variety_bias(queries))[1]
    y = y.lerp(as_map(paste(as_rows(full[tap(3)]), bank.patches[chosen], placed, y[0].numel()), y), share)
    y = decoder.descend(_moved(decoder.descend(y, 3), full[tap(2)], match_channels, 0.02), 2)
    return x.lerp(bank.pasted(chosen, placed, x), share), net.widen(theirs), (y + blur(start - y, 8)).clamp(0, 1)


def _weave(x: Tensor) -> Tensor:
    """Return the energy of what repeats every four pixels, which is a decoder's cheapest way to feign texture."""
    return F.avg_pool2d(F.pixel_unshuffle(x - blur(x, 2), 4), 8).square().mean()


def paint(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """The decoder learns to make means of patches crisp again, as the larger one does."""
    net, encoder, pictures = context.trained.net("student", Student), context.trained.encoder, batches.pictures
    if random.random() < 0.25:
        goal = pictures.collage(2, 2, 64)
        made = net.render(net.widen(net.encode(goal)))
    else:
        style = pictures.style(144)
        start = _moved(pictures.content(128), style, transport, 4e-4).clamp(0, 1)
        x, halved, goal = _lesson(net, context, start, style)
        made = net.render(_moved(net.widen(x), halved, match_channels, 1e-3))
    ours, theirs = encoder(made, _LAYERS), encoder(goal, _LAYERS)
    wanted = {layer: each_moments(x[None]) for layer, x in theirs.items()}
    return {
        "pixels": 0.5 * log_error(made, goal),
        "perceptual": sum(log_error(x, theirs[layer]) for layer, x in ours.items()),
        "texture": 0.15 * (grams({k: x[None] for k, x in ours.items()}, wanted) + 0.02).log().mean(),
        "weave": 0.3 * (_weave(made - goal) + 1e-5).log(),
    }
