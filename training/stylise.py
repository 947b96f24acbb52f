"""Objectives for the networks that learn from a content and a style. Each runs the method's own code."""

import random

import torch
import torch.nn.functional as F
from torch import Tensor

from cascade_style import nn
from cascade_style.core.context import Context
from cascade_style.core.job import Job
from cascade_style.core.picture import Picture
from cascade_style.methods import AdaIN, Fast, Linear
from cascade_style.methods.feedforward.avatar import RIDGE, whitener
from cascade_style.methods.feedforward.styles import style_moments
from cascade_style.nn.attention import Attention
from cascade_style.nn.encoder import tap
from cascade_style.ops.moments import moments, whitening
from cascade_style.ops.rows import as_map, as_rows

from .data import Pictures
from .loop import reduced_precision

LEVELS = tuple(tap(level) for level in range(1, 5))


def _job(pictures: Pictures) -> Job:
    content = Picture(pictures.content(176))
    return Job(content, (Picture(pictures.style(176)),), content)


def _judged(x: Tensor, job: Job, context: Context, content: float, patches: float = 0.0) -> dict[str, Tensor]:
    vgg, style = context.backbone, context.backbone(job.styles[0].pixels, LEVELS)
    losses = {
        "gram": (1.0, nn.GramLoss(style, LEVELS, backbone=vgg)),
        "content": (content, nn.ContentLoss(job.content.pixels, [tap(4)], backbone=vgg)),
        "tv": (2.0, nn.TotalVariationLoss(chroma=2)),
        "range": (30.0, nn.RangeLoss()),
    }
    if patches:
        losses["patches"] = patches, nn.PatchLoss(style, LEVELS[2:], stride=2, dimensions=0, backbone=vgg)
    features = vgg(x, LEVELS)
    # The logarithm keeps a nearly flat style, whose relative errors are huge, from swamping the rest.
    return {name: weight * 2 * (loss(features) / 2).log1p() for name, (weight, loss) in losses.items()}


def adain(context: Context, pictures: Pictures, progress: float) -> dict[str, Tensor]:
    """Huang and Belongie's: encode back to the AdaIN target, with the style's means and deviations."""
    job = _job(pictures)
    with torch.no_grad():
        target = AdaIN().target(AdaIN().begin(job, context))
    with reduced_precision(context.device):
        x = context.trained.decoder("adain")(target, 4)
    encoded, (exemplar,), style = context.trained.encoder(x, LEVELS), job.matches()[0].exemplars, 0
    for level, y in enumerate(encoded.values(), 1):
        ours, goal = moments(as_rows(y)), style_moments(exemplar, level, 4, context)
        deviations = [(m.covariance.diagonal().clamp(min=0) + 1e-4).sqrt() for m in (ours, goal)]
        style += F.mse_loss(ours.mean, goal.mean) + F.mse_loss(*deviations)
    return {"content": F.mse_loss(encoded[tap(4)], target), "style": 5 * style}


def linear(context: Context, pictures: Pictures, progress: float) -> dict[str, Tensor]:
    """It learns to paint under a weak hold on the content, which is tightened at the end."""
    job = _job(pictures)
    return _judged(Linear().paint(job, context), job, context, 0.25 if progress < 0.85 else 0.8)


def fast(context: Context, pictures: Pictures, progress: float) -> dict[str, Tensor]:
    job = _job(pictures)
    method = Fast(swap=random.uniform(0.4, 0.7))
    forward = method.begin(job, context)
    with torch.no_grad():
        start = method.start(forward)
        features = method.features(start, forward)
    with reduced_precision(context.device):
        x = method.decode(features, start, forward)
    return _judged(x, job, context, 0.5, patches=0.4)


def attention(context: Context, pictures: Pictures, progress: float) -> dict[str, Tensor]:
    """Yao et al.'s: reconstruct through the attention block, with as little attention as will do."""
    encoder, picture = context.trained.encoder, pictures.content(224)
    features = encoder.at(picture, 4)
    own = moments(as_rows(features))
    z = as_map(whitener(features)(as_rows(features)), features)
    attended, weights = context.trained.net("attention", Attention)(z, z)
    x = context.trained.decoder()(as_map(as_rows(attended) @ whitening(own, RIDGE, 0.5) + own.mean, features), 4)
    error = F.mse_loss(encoder.at(x, 3), encoder.at(picture, 3)) + 10 * F.mse_loss(x, picture)
    return {"reconstruction": error, "sparsity": 0.05 * weights.abs().mean()}
