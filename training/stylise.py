"""Objectives for `fast` and the attention block, which run their methods' own code on one pair at a time."""

import random

import torch
import torch.nn.functional as F
from torch import Tensor

from cascade_style import nn
from cascade_style.core.context import Context
from cascade_style.core.job import Job
from cascade_style.core.picture import Picture
from cascade_style.methods import Fast
from cascade_style.methods.feedforward.avatar import RIDGE, whitener
from cascade_style.nn.attention import Attention
from cascade_style.nn.encoder import tap
from cascade_style.ops.moments import moments, whitening
from cascade_style.ops.rows import as_map, as_rows

from .batches import Batches
from .loop import reduced_precision

LEVELS = tuple(tap(level) for level in range(1, 5))


def _judged(x: Tensor, job: Job, context: Context) -> dict[str, Tensor]:
    vgg, style = context.backbone, context.backbone(job.styles[0].pixels, LEVELS)
    losses = {
        "gram": (1.0, nn.GramLoss(style, LEVELS, backbone=vgg)),
        "content": (0.5, nn.ContentLoss(job.content.pixels, [tap(4)], backbone=vgg)),
        "tv": (2.0, nn.TotalVariationLoss(chroma=2)),
        "range": (30.0, nn.RangeLoss()),
        "patches": (0.4, nn.PatchLoss(style, LEVELS[2:], stride=2, dimensions=0, backbone=vgg)),
    }
    features = vgg(x, LEVELS)
    # The logarithm keeps a nearly flat style, whose relative errors are huge, from swamping the rest.
    return {name: weight * 2 * (loss(features) / 2).log1p() for name, (weight, loss) in losses.items()}


def fast(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    content = Picture(batches.pictures.content(176))
    job = Job(content, (Picture(batches.pictures.style(176)),), content)
    method = Fast(swap=random.uniform(0.4, 0.7))
    forward = method.begin(job, context)
    with torch.no_grad():
        start = method.start(forward)
        features = method.features(start, forward)
    with reduced_precision(context.device):
        x = method.decode(features, start, forward)
    return _judged(x, job, context)


def attention(context: Context, batches: Batches, progress: float) -> dict[str, Tensor]:
    """Yao et al.'s: reconstruct through the attention block, with as little attention as will do."""
    encoder, picture = context.trained.encoder, batches.pictures.content(224)
    features = encoder.at(picture, 4)
    own = moments(as_rows(features))
    z = as_map(whitener(features)(as_rows(features)), features)
    attended, weights = context.trained.net("attention", Attention)(z, z)
    x = context.trained.decoder()(as_map(as_rows(attended) @ whitening(own, RIDGE, 0.5) + own.mean, features), 4)
    error = F.mse_loss(encoder.at(x, 3), encoder.at(picture, 3)) + 10 * F.mse_loss(x, picture)
    return {"reconstruction": error, "sparsity": 0.05 * weights.abs().mean()}
