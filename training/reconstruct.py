"""Objectives for the decoders that only undo the encoder. Terms are logarithms, so none needs a weight for scale."""

import random

import torch
import torch.nn.functional as F
from torch import Tensor

from cascade_style.nn.decoder import BEFORE_POOLING, Decoder
from cascade_style.nn.encoder import Encoder, tap

from .batches import Batches
from .loop import reduced_precision

BLOCKWISE_SHARE = 0.4


def log_error(a: Tensor, b: Tensor) -> Tensor:
    return (F.mse_loss(a, b) + 1e-5).log()


def _errors(
    decoder: Decoder, encoder: Encoder, picture: Tensor, top: int, blockwise: bool, perceptual: float
) -> dict[str, Tensor]:
    skips, levels = decoder.join != "nearest", range(top, 1, -1)
    layers = [tap(k) for k in levels] + [BEFORE_POOLING[k] for k in levels if skips]
    truth = encoder(picture, layers, decoder.pooling)
    terms, x = {}, truth[tap(top)]
    for level in levels:
        with reduced_precision(picture.device):
            x = decoder.descend(truth[tap(level)] if blockwise else x, level, truth)
        if level > 2:
            terms[f"features{level - 1}"] = log_error(x, truth[tap(level - 1)]) * (1 if blockwise else 0.3)
    terms[f"pixels{2 if blockwise else top}"] = log_error(x, picture)
    if perceptual and not blockwise and not skips:
        again = encoder(x, [tap(k) for k in range(2, top + 1)])
        terms[f"perceptual{top}"] = (
            perceptual * torch.stack([log_error(y, truth[name]) for name, y in again.items()]).mean()
        )
    return terms


def together(decoder: Decoder, encoder: Encoder, batches: Batches, progress: float) -> dict[str, Tensor]:
    """First each block learns alone. Then the chain runs from a random level, and its picture is encoded again."""
    picture, top, blockwise = batches.pictures.collage(2, 3, 80), len(decoder) + 1, progress < BLOCKWISE_SHARE
    if not blockwise:
        top = random.choice({"nearest": [2, 3, 3, 4, 4, 4, 5], "unpool": [2, 3, 4, 4], "wavelet": [4]}[decoder.join])
    return _errors(decoder, encoder, picture, top, blockwise, perceptual=2)


def _large_crops(batches: Batches) -> Tensor:
    return batches.pictures.collage(*random.choice([(2, 2, 96), (1, 2, 144), (1, 1, 192)]))


def one_block(level: int, decoder: Decoder, encoder: Encoder, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Finish one block, with those below it fixed. Larger crops teach it the colour of areas that have no edge."""
    return _errors(decoder, encoder, _large_crops(batches), level, False, perceptual={2: 0.3, 3: 0.6}.get(level, 1.5))


def at_length(top: int, decoder: Decoder, encoder: Encoder, batches: Batches) -> dict[str, Tensor]:
    """Enter at one level. The deepest see far, so they need crops in which the border is a small part."""
    pictures, perceptual = batches.mixed({4: 224, 5: 256}[top]), {4: 1.5, 5: 2.5}[top]
    return _errors(decoder, encoder, pictures, top, False, perceptual)


def with_skips(decoder: Decoder, encoder: Encoder, batches: Batches, progress: float) -> dict[str, Tensor]:
    top = 4 if decoder.join == "wavelet" else random.choice([2, 3, 4, 4])
    return _errors(decoder, encoder, batches.mixed(192), top, False, 0.0)


def polish(deepest: int, decoder: Decoder, encoder: Encoder, batches: Batches, progress: float) -> dict[str, Tensor]:
    """The blocks that work together settle together, with the pixels counting most."""
    top = deepest if decoder.join == "wavelet" else random.choice([3, deepest, deepest])
    return _errors(decoder, encoder, _large_crops(batches), top, False, perceptual=0.5 if deepest > 3 else 0.1)
