"""Losses that keep the deep features of a content of the picture's own size."""

from collections.abc import Iterable, Mapping
from typing import Literal

import torch
from torch import Tensor

from ...ops.resample import luma, resize, size_of
from ...ops.rows import squared_distance
from ..vgg import PIXELS, Features, Vgg
from .base import FeatureLoss, Kept, Pictures

ContentForm = Literal["relative", "caffe", "cosine"]
_FAINT = 50
"""At Caffe scale, a small part of a photograph's usual features, so that a flat picture's weight is bounded."""
_STRONGEST = 2.0
"""Positions with more than this many times the mean energy count for less."""
_EYES = 20
"""About how many eyes, side by side, would span a portrait."""
_FLOOR = 1e-3


def energy(x: Tensor, gain: float) -> Tensor:
    """Return the mean square of some features, with a floor. `gain` brings them to Caffe scale."""
    return x.square().mean() + (_FAINT / gain) ** 2


def content_sums(ours: Tensor, theirs: Tensor, form: ContentForm) -> list[Tensor]:
    """Return the sums over positions whose means `content_error` takes."""
    return [(ours * theirs).sum(), ours.square().sum()] if form == "cosine" else [squared_distance(ours, theirs)]


def content_error(means: list[Tensor], theirs: Tensor, gain: float, form: ContentForm) -> Tensor:
    """Return one layer's error, given the `energy` of the content's features."""
    if form == "cosine":
        return 1 - means[0] * (means[1] * theirs + 1e-12).rsqrt()
    return means[0] * gain**2 if form == "caffe" else means[0] / theirs


class ContentLoss(FeatureLoss):
    """Keep the content's deep features (Gatys et al. 2016, Eq. 1).

    L = Σ over layers of mean((F − C)²) / mean(C²). The "caffe" form has no divisor, and is at the scale of the paper's
    network. The "cosine" form is 1 − cos(F, C), which is blind to contrast.

    >>> content = torch.rand(2, 3, 32, 32)
    >>> float(ContentLoss(content)(content))
    0.0
    """

    def __init__(
        self,
        content: Pictures,
        layers: Iterable[str] = ("relu4_2",),
        form: ContentForm = "relative",
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(content, layers, backbone)
        self.form, self.gains = form, {layer: self.backbone.caffe_gain(layer) for layer in self.layers}
        self.aim_at(content)

    def prepare(self, target: Features) -> Kept:
        return Kept(
            {k: target[k] for k in self.layers} | {f"{k}_energy": energy(target[k], g) for k, g in self.gains.items()}
        )

    def compare(self, x: Features, target: Kept) -> Tensor:
        errors = []
        for layer, gain in self.gains.items():
            means = [part / x[layer].numel() for part in content_sums(x[layer], target[layer], self.form)]
            errors.append(content_error(means, target[f"{layer}_energy"], gain, self.form))
        return torch.stack(errors).sum()


def _modelling(pixels: Tensor) -> Tensor:
    """Return the light and shade within about an eye's width, without the broad tones."""
    grey, size = luma(pixels), size_of(pixels)
    cells = max(2, round(_EYES * size[0] / max(size))), max(2, round(_EYES * size[1] / max(size)))
    return grey - resize(resize(grey, cells, "bilinear"), size, "bilinear")


class LikenessLoss(FeatureLoss):
    """Keep the content's deep features where they matter, without reaching for the strongest of them with speckle.

    L = mean over layers of mean(where · r² · (F − C)²) / mean(C²) + mean(hold · (1 − r) · (m(x) − contrast ·
    m(content))²). r falls from 1 at the positions with the most energy, such as an eye's, which are beyond most styles.
    There m, the local light and shade, is held in the pixels instead. `where` is `(N, 1, h, w)`, or one such for each
    layer, and so is `hold`.

    >>> content = torch.rand(1, 3, 32, 32)
    >>> float(LikenessLoss(content, hold=torch.ones(1, 1, 4, 4))(content))
    0.0
    """

    def __init__(
        self,
        content: Pictures,
        layers: Iterable[str] = ("relu4_1",),
        where: Tensor | Mapping[str, Tensor] | None = None,
        hold: Tensor | None = None,
        contrast: Tensor | float = 1.0,
        backbone: Vgg | None = None,
    ) -> None:
        super().__init__(content, layers, backbone)
        self.contrast = contrast
        planes = {f"{k}_where": where[k] if isinstance(where, Mapping) else where for k in self.layers}
        self.aim_at(content, hold=hold, **planes)

    def prepare(self, target: Features) -> Kept:
        content, kept = target[PIXELS], dict[str, Tensor]()
        excess = torch.zeros_like(content[:1])
        for layer in self.layers:
            goal, where = target[layer], target.get(f"{layer}_where")
            strength = goal.square().mean(0, keepdim=True)
            reachable = (_STRONGEST * (strength.mean() + _FLOOR) / strength).clamp(max=1)
            excess += resize(1 - reachable, size_of(content), "bilinear") / len(self.layers)
            weights = reachable**2 * (1 if where is None else resize(where, size_of(goal), "bilinear"))
            scale = (weights / (strength.mean() + _FLOOR) / goal.numel() / len(self.layers)).sqrt()
            kept |= {f"{layer}_scale": scale, layer: scale * goal}
        held = excess * (resize(target["hold"], size_of(content), "bilinear") if "hold" in target else 0)
        return Kept(kept | {"held": held, "shade": _modelling(content) * self.contrast})

    def compare(self, x: Features, target: Kept) -> Tensor:
        deep = torch.stack([squared_distance(target[f"{k}_scale"] * x[k], target[k]) for k in self.layers]).sum()
        return deep + (target["held"] * (_modelling(x[PIXELS]) - target["shade"]).square()).mean()
