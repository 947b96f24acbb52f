"""Objectives for the networks of WCT, AdaIN and Linear Style Transfer, on batches of pairs."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from cascade_style import nn
from cascade_style.core.context import Context
from cascade_style.core.job import Job
from cascade_style.core.picture import Picture
from cascade_style.methods import Avatar
from cascade_style.methods.feedforward.wct import decode_first_level
from cascade_style.nn.encoder import tap
from cascade_style.nn.linear import Branch, LinearNet
from cascade_style.nn.losses.gram import gram_distance
from cascade_style.nn.vgg import Features
from cascade_style.ops.moments import Moments

from .batches import Batches, carried, each_moments, whitened_and_colored
from .loop import reduced_precision
from .reconstruct import at_length, log_error

LEVELS = tuple(tap(level) for level in range(1, 5))


def _pair(batches: Batches) -> tuple[Tensor, Tensor]:
    """Small crops show many colours for little work, and large ones show plain areas."""
    side = random.choice([160, 192, 224, 288])
    return batches.contents(side, 2 / 3), batches.styles(side, 2 / 3)


def _opponent(x: Tensor, cell: int) -> Tensor:
    """Return each cell's brightness and two colour differences, as `(N, cells, 3)`."""
    red, green, blue = F.avg_pool2d(x, cell).flatten(2).unbind(1)
    return torch.stack([red + green + blue, 6 * (red - green), 3 * (red + green - 2 * blue)], 2)


def _stains(x: Tensor, contents: Tensor, styles: Tensor, share: float = 1.0) -> Tensor:
    """How far the broad colours are from the content's, once those have gone `share` of the way to the style's.

    VGG-16's deep features hold colour so loosely that, without this, a decoder invents it.
    """
    goal = contents.lerp(whitened_and_colored(contents, styles).clamp(0, 1), share)
    return _opponent(x - goal, 16).square().mean()


def _palette(x: Tensor, styles: Tensor) -> Tensor:
    """The sliced Wasserstein distance to the style's colours. `_stains` alone would mute them."""
    directions = F.normalize(torch.randn(3, 16, device=x.device), dim=0)
    return F.mse_loss(*((_opponent(y, 8) @ directions).sort(1).values for y in (x, styles)))


def rough(x: Tensor) -> Tensor:
    variation = torch.vmap(nn.TotalVariationLoss(chroma=2).each_pixel)(x).mean()
    return 2 * variation + 30 * F.mse_loss(x, x.detach().clamp(0, 1))


def _channels(x: Tensor) -> Tensor:
    """Return each channel's mean and deviation, as `(2, N, C, 1, 1)`."""
    mean, square = (y.mean((2, 3), keepdim=True) for y in (x, x * x))  # On a CPU, var_mean takes five times as long.
    return torch.stack([mean, ((square - mean**2).relu() + 1e-4).sqrt()])


def _matched(x: Tensor, goal: Tensor) -> Tensor:
    """AdaIN. Unlike the methods' own, it passes gradients through the statistics."""
    (own_mean, own_deviation), (mean, deviation) = _channels(x), goal
    return (x - own_mean) * (deviation / own_deviation) + mean


def grams(ours: Features, goal: dict[str, Moments]) -> Tensor:
    """Return each picture's Gram error."""
    distance = torch.vmap(partial(gram_distance, form="relative", gain=1.0, floor=0.02))
    return sum(distance(each_moments(ours[layer]), x) for layer, x in goal.items())


@contextmanager
def _fixed(*blocks: torch.nn.Module) -> Iterator[None]:
    together = torch.nn.ModuleList(blocks).requires_grad_(False)
    yield
    together.requires_grad_(True)


def _decorated(method: Avatar, content: Tensor, style: Tensor, share: float, context: Context) -> Tensor:
    job = Job(Picture(content), (Picture(style),), Picture(content), strength=share)
    return method.target(method.begin(job, context))


def _linked(x: Tensor, style: Features, context: Context) -> Tensor:
    encoder, decoder = context.trained.encoder, context.trained.decoder()
    for level in (3, 2, 1):
        x = decoder.descend(x, level + 1)
        x = _matched(x if level > 1 else encoder.at(x, 1), _channels(style[tap(level)]))
    return decode_first_level(x, encoder, decoder)


def _moved(context: Context, batches: Batches) -> dict[str, Tensor]:
    """Decode relu4_1 as Avatar-Net gives it, or as WCT does, which is Avatar-Net with no swap and no links."""
    encoder, swaps, side = context.trained.encoder, random.random() < 0.5, random.choice([224, 256, 288])
    method = Avatar(alpha=swaps * random.uniform(0.5, 0.9), patch=random.choice([3, 5]), tint=0.12)
    pair, share = (batches.contents(side, 1 / 3), batches.styles(side, 1 / 3)), 1 if swaps else random.uniform(0.5, 1)
    with torch.no_grad():
        target = torch.stack([_decorated(method, *each, share, context) for each in zip(*pair, strict=True)])
        own, style = (encoder(x, LEVELS[:3]) for x in pair)
        goal = {layer: each_moments(own[layer]).towards(each_moments(style[layer]), share) for layer in style}
    with reduced_precision(context.device):
        x = _linked(target, style, context) if swaps else context.trained.decoder()(target, 4)
    again = encoder(x, LEVELS)
    return {
        "moved": 2 * log_error(again[tap(4)], target.relu()),
        "texture": 0.8 * (grams(again, goal) + 0.1).log().mean(),
        "stains": 0.7 * (_stains(x, *pair, share) + 0.03).log(),
        "rough": rough(x),
    }


def shared(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Reconstruct pictures, and decode whitened and coloured features, which no picture has.

    A decoder that has seen only real features answers those with blots. Only the two deepest blocks learn: made to
    cover for those, the others lay a grain and a cast over everything.
    """
    encoder, decoder = context.trained.encoder, context.trained.decoder()
    with _fixed(decoder["2"], decoder["3"]):
        if random.random() < 0.6:
            return _moved(context, batches)
        return at_length(random.choice([4, 4, 5]), decoder, encoder, batches)


def adain(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Huang and Belongie's: encode back to the AdaIN target, with the style's means and deviations."""
    encoder, decoder, pair = context.trained.encoder, context.trained.decoder("adain"), _pair(batches)
    with torch.no_grad():
        goal = {layer: _channels(x) for layer, x in encoder(pair[1], LEVELS).items()}
        target = _matched(encoder.at(pair[0], 4), goal[tap(4)])
    with reduced_precision(context.device), _fixed(decoder["2"]):
        x = decoder(target, 4)
    again = encoder(x, LEVELS)
    return {
        "content": F.mse_loss(again[tap(4)], target),
        "style": 10 * sum(F.mse_loss(_channels(again[layer]), each) for layer, each in goal.items()),
        "stains": _stains(x, *pair),
        "palette": 3 * _palette(x, pair[1]),
        "rough": rough(x),
    }


def _factors(branch: Branch, x: Tensor) -> Tensor:
    return torch.vmap(branch)(each_moments(branch.squeeze(x - x.mean((2, 3), keepdim=True))).gram)


def linearly_moved(net: LinearNet, x: Tensor, styles: Tensor) -> Tensor:
    matrices = _factors(net.style, styles) @ _factors(net.content, x)
    return carried(x, net.expand.weight.flatten(1) @ matrices @ net.compress.weight.flatten(1), styles)


def linear(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Li et al.'s: Gatys's losses, through the frozen decoder."""
    encoder, pair = context.trained.encoder, _pair(batches)
    with torch.no_grad():
        own, style = (encoder(x, LEVELS) for x in pair)
    features = linearly_moved(context.trained.net("linear", LinearNet), own[tap(3)], style[tap(3)])
    with reduced_precision(context.device):
        x = context.trained.decoder()(features, 3)
    again = encoder(x, LEVELS)
    errors = grams(again, {layer: each_moments(style[layer]) for layer in LEVELS})
    return {
        "gram": 2 * (errors / 2).log1p().mean(),  # Or a nearly flat style, whose relative errors are huge, would rule.
        "content": 0.35 * F.mse_loss(again[tap(4)], own[tap(4)]) / own[tap(4)].square().mean(),
        "stains": _stains(x, *pair),
        "palette": 5 * _palette(x, pair[1]),
        "rough": rough(x),
    }
