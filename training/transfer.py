"""Objectives for the networks of WCT, AdaIN and Linear Style Transfer, on batches of pairs."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor

from cascade_style import nn
from cascade_style.core.context import Context
from cascade_style.methods import WCT
from cascade_style.nn.encoder import tap
from cascade_style.nn.linear import Branch, LinearNet
from cascade_style.nn.losses.gram import gram_distance
from cascade_style.nn.vgg import Features

from .batches import Batches, carried, each_moments, whitened_and_colored
from .loop import reduced_precision
from .reconstruct import at_length, log_error

LEVELS = tuple(tap(level) for level in range(1, 5))
STAINS = 1.0


def _stains(x: Tensor, contents: Tensor, styles: Tensor, share: float = 1.0) -> Tensor:
    """How far the broad colours are from the content's, once those have gone `share` of the way to the style's.

    VGG-16's deep features hold colour so loosely that, without this, a decoder invents it.
    """
    goal = contents.lerp(whitened_and_colored(contents, styles, 1e-3).clamp(0, 1), share)
    red, green, blue = F.avg_pool2d(x - goal, 16).unbind(1)
    return torch.stack([red + green + blue, 6 * (red - green), 3 * (red + green - 2 * blue)]).square().mean()


def _rough(x: Tensor) -> Tensor:
    variation = torch.vmap(nn.TotalVariationLoss(chroma=2).each_pixel)(x).mean()
    return 2 * variation + 30 * F.mse_loss(x, x.detach().clamp(0, 1))


def _channels(x: Tensor) -> Tensor:
    """Return each channel's mean and deviation, as `(2, N, C, 1, 1)`."""
    variance, mean = torch.var_mean(x, (2, 3), correction=0, keepdim=True)
    return torch.stack([mean, (variance + 1e-4).sqrt()])


def _channel_error(ours: Features, goal: dict[str, Tensor]) -> Tensor:
    return 2 * sum(F.mse_loss(_channels(ours[layer]), x) for layer, x in goal.items())


@contextmanager
def _fixed(block: torch.nn.Module) -> Iterator[None]:
    block.requires_grad_(False)
    yield
    block.requires_grad_(True)


def shared(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Reconstruct pictures, and decode whitened and coloured features, which no picture has.

    A decoder that has seen only real features answers those with blots. The last block learns only to be exact: made
    to cover for the deeper ones, it lays a grain and a cast over everything.
    """
    encoder, decoder = context.trained.encoder, context.trained.decoder()
    top, level, alpha = random.choice([2, 3, 3, 4, 4, 5]), random.choice([3, 3, 4, 4, 4, 5]), random.uniform(0.5, 1)
    with _fixed(decoder["2"]) if top > 2 else nullcontext():
        terms = at_length(top, decoder, encoder, batches)
    layers, side = [tap(k) for k in range(1, level + 1)], {3: 256, 4: 384, 5: 416}[level]
    pair = batches.contents(side, 1 / 3), batches.styles(side, 1 / 3)
    with torch.no_grad():
        own, style = (encoder(x, layers) for x in pair)
        target = own[tap(level)].lerp(whitened_and_colored(own[tap(level)], style[tap(level)], WCT().ridge), alpha)
        below = {layer: _channels(own[layer]).lerp(_channels(style[layer]), alpha) for layer in layers[:-1]}
    with reduced_precision(context.device), _fixed(decoder["2"]):
        x = decoder(target, level)
    again = encoder(x, layers)
    return terms | {
        f"moved{level}": 2 * log_error(again[tap(level)], target.relu()),
        f"texture{level}": 0.5 * (_channel_error(again, below) + 0.01).log(),
        f"stains{level}": 0.4 * (_stains(x, *pair, alpha) + 0.02).log(),
        "rough": _rough(x),
    }


def adain(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Huang and Belongie's: encode back to the AdaIN target, with the style's means and deviations."""
    encoder, pair = context.trained.encoder, (batches.contents(288, 2 / 3), batches.styles(288, 2 / 3))
    with torch.no_grad():
        own, goal = encoder.at(pair[0], 4), {k: _channels(x) for k, x in encoder(pair[1], LEVELS).items()}
        (own_mean, own_deviation), (mean, deviation) = _channels(own), goal[tap(4)]
        target = (own - own_mean) * (deviation / own_deviation) + mean
    with reduced_precision(context.device):
        x = context.trained.decoder("adain")(target, 4)
    again = encoder(x, LEVELS)
    return {
        "content": F.mse_loss(again[tap(4)], target),
        "style": 5 * _channel_error(again, goal),
        "stains": STAINS * _stains(x, *pair),
        "rough": _rough(x),
    }


def _factors(branch: Branch, x: Tensor) -> Tensor:
    return torch.vmap(branch)(each_moments(branch.squeeze(x - x.mean((2, 3), keepdim=True))).gram)


def linearly_moved(net: LinearNet, x: Tensor, styles: Tensor) -> Tensor:
    matrices = _factors(net.style, styles) @ _factors(net.content, x)
    return carried(x, net.expand.weight.flatten(1) @ matrices @ net.compress.weight.flatten(1), styles)


def linear(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Li et al.'s: Gatys's losses, through the frozen decoder."""
    encoder, pair = context.trained.encoder, (batches.contents(256, 2 / 3), batches.styles(256, 2 / 3))
    with torch.no_grad():
        own, style = (encoder(x, LEVELS) for x in pair)
    features = linearly_moved(context.trained.net("linear", LinearNet), own[tap(3)], style[tap(3)])
    with reduced_precision(context.device):
        x = context.trained.decoder()(features, 3)
    again, distance = encoder(x, LEVELS), torch.vmap(lambda a, b: gram_distance(a, b, "relative", 1.0, floor=0.02))
    grams = sum(distance(each_moments(again[layer]), each_moments(style[layer])) for layer in LEVELS)
    return {
        "gram": 2 * (grams / 2).log1p().mean(),  # Or a nearly flat style, whose relative errors are huge, would rule.
        "content": 0.35 * F.mse_loss(again[tap(4)], own[tap(4)]) / own[tap(4)].square().mean(),
        "stains": STAINS * _stains(x, *pair),
        "rough": _rough(x),
    }
