"""Score a result: CF, GE and LP (Wang et al. 2021) on the backbone, and four scores that need no network."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import torch
import torch.nn.functional as F
from torch import Tensor

from ..api.devices import choose_device, on_device
from ..api.keywords import MachineKeywords, spelled_out
from ..api.options import Options
from ..api.pictures import to_picture
from ..core.column_bank import TURNS
from ..errors import StyleError
from ..io.read import PictureLike, open_picture
from ..io.sizes import fitted
from ..io.source import Source
from ..nn.encoder import tap
from ..nn.vgg import Features, load_vgg
from ..ops.color import directions, quantiles
from ..ops.columns import turned
from ..ops.moments import moments
from ..ops.patches import describe, nearest, patch_positions
from ..ops.resample import luma, size_of, workable
from ..ops.rows import as_rows
from ..ops.spaces import cielab
from ..styles import located

_LAYERS = [tap(level) for level in range(2, 6)]
_MARK = 6
"""The side of a mark, at half size."""


def _cosine(a: Tensor, b: Tensor) -> float:
    return float(F.cosine_similarity(a.flatten().cpu().double(), b.flatten().cpu().double(), dim=0))


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _local_patterns(ours: Tensor, theirs: Tensor) -> float:
    queries, keys = (describe(as_rows(x), patch_positions(size_of(x), 3, device=x.device)) for x in (ours, theirs))
    likeness, chosen = nearest(queries, keys)
    return (float(likeness.mean()) + len(chosen.unique()) / len(keys)) / 2


def _edges(pixels: Tensor) -> Tensor:
    strength = torch.hypot(*torch.gradient(F.avg_pool2d(luma(pixels), 2)[0]))
    return strength - strength.mean()


def _distances(ours: Tensor, theirs: Tensor) -> Tensor:
    """Return the distance from each of our vectors to the nearest of theirs."""
    ours, theirs = ours - theirs.mean(0), theirs - theirs.mean(0)
    return (ours - theirs[nearest(ours, theirs, -theirs.square().sum(1) / 2)[1]]).norm(dim=1)


def _half_size_lab(pixels: Tensor) -> Tensor:
    return cielab(F.avg_pool2d(pixels, 2).permute(1, 2, 0)).permute(2, 0, 1)


def _stray(ours: Tensor, theirs: Tensor) -> float:
    """Return how far the colours lie from any that the style has: the 95th percentile."""
    return float(_distances(as_rows(ours)[::7], as_rows(theirs)[::3]).quantile(0.95))


def _marks(ours: Tensor, theirs: Tensor) -> float:
    """Return how far the patches lie from the style's own, turned four ways: the mean of their RMS distances."""
    patches = torch.cat([F.unfold(turned(theirs, turn), _MARK, stride=3).T for turn in TURNS["rotated"]])
    return float(_distances(F.unfold(ours, _MARK, stride=5).T, patches).mean()) / _MARK


class Scorer:
    """Scores any number of results of one content and style. Pictures are compared at a long side of `size`."""

    def __init__(
        self,
        content: Any,
        style: Any,
        size: int = 512,
        on_notice: Callable[[str], None] = lambda text: None,
        **options: Any,
    ) -> None:
        if not 32 <= size <= 1024:
            raise StyleError("--size: scores are taken at a long side from 32 to 1024")
        self._options, self._size, self._notify = Options.of(options), size, on_notice
        self._sources = open_picture(content, "content"), open_picture(located(style), "style")
        self._device, self._features = choose_device(self._options.device), list[Features]()

    def _prepare(self, device: torch.device) -> None:
        self._device, self._net = device, load_vgg(self._options.backbone, self._options.weights, device)
        self._content, self._style = (
            to_picture(s, workable(fitted(s.size, self._size)), None, device).pixels for s in self._sources
        )
        self._features = [self._net(pixels, _LAYERS, "average") for pixels in (self._content, self._style)]

    def __call__(self, result: Any) -> dict[str, float]:
        source, shape = open_picture(result, "result"), self._sources[0].size
        if abs(source.size[1] * shape[0] / (source.size[0] * shape[1]) - 1) > 0.05 + 1 / min(source.size):
            raise StyleError(f"{source.name}: its shape is not the content's")
        for notice in source.notices:
            self._notify(notice)
        return on_device(partial(self._scores, source), self._device, self._options.device, self._notify)

    def _scores(self, source: Source, device: torch.device) -> dict[str, float]:
        if not self._features or device != self._device:
            self._prepare(device)
        pixels = to_picture(source, size_of(self._content), None, self._device).pixels
        x, (c, s), axes = self._net(pixels, _LAYERS, "average"), self._features, directions(32, self._device)
        histograms = [
            _cosine(a.cpu().histc(128, 0, 1), b.cpu().histc(128, 0, 1))
            for a, b in zip(pixels, self._style, strict=True)
        ]
        textures = [_cosine(moments(as_rows(x[layer])).gram, moments(as_rows(s[layer])).gram) for layer in _LAYERS]
        ours, theirs = (quantiles((as_rows(picture) @ axes).T, 256) for picture in (pixels, self._style))
        labs = _half_size_lab(pixels), _half_size_lab(self._style)
        scores = {
            "CF": _mean([_cosine(x[tap(level)], c[tap(level)]) for level in (4, 5)]),
            "GE": (_mean(histograms) + _mean(textures)) / 2,
            "LP": _mean([_local_patterns(x[tap(level)], s[tap(level)]) for level in (3, 4)]),
            "edges": _cosine(_edges(pixels), _edges(self._content)),
            "stray": _stray(*labs),
            "marks": _marks(*labs),
            "colour": 255 * float((ours - theirs).abs().mean()),
        }
        return {name: round(value, 3) for name, value in scores.items()}


@spelled_out
def score(
    content: PictureLike, style: PictureLike, result: PictureLike, size: int = 512, **options: Unpack[MachineKeywords]
) -> dict[str, float]:
    """Return CF, GE, LP and edges, where higher is better, and stray, marks and colour, where lower is."""
    return Scorer(content, style, size, **options)(result)
