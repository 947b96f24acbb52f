"""Give a shot one table of colours, so that nothing can stick to the screen, or flicker."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from ...io.sizes import fitted
from ...methods import Look
from ...ops.lut import Lut
from ...ops.motion import Pixels, blurred, palette, ramp, scaled, unlike
from ..tables import one_table
from .easel import Easel, as_array, looked_up
from .shots import THUMBNAIL, Frame, Styled

_KEPT, _MOST_SAMPLES, _SIDE = 16, 4, 512
_EFFORT = 0.5
"""An optimiser's later steps refine single places, which one table cannot hold."""
_ALIKE = 0.1
"""A frame whose palette is this close to a sample's adds nothing."""
_RIPPLE = 3 / 255
"""What is stronger than this is fine texture, and stays."""
_STEEPEST = 2.4
"""How far a table may magnify small differences. In a clip, most of those are the codec's noise."""


def surveyed(shot: Iterable[Frame]) -> tuple[int, list[Frame]]:
    """Return a shot's length, and a few frames that between them have its colours. The most usual one is first."""
    kept, stride, count = list[Frame](), 1, 0
    for count, frame in enumerate(shot, 1):
        if (count - 1) % stride == 0:
            kept.append(frame)
        if len(kept) > _KEPT:
            kept, stride = kept[::2], 2 * stride
    palettes = np.stack([palette(frame.source.pixels(THUMBNAIL, None)[0]) for frame in kept])
    apart = np.abs(palettes[:, None] - palettes).sum(2)
    chosen = [int(apart.sum(1).argmin())]
    while len(chosen) < _MOST_SAMPLES and (left := apart[chosen].min(0)).max() > _ALIKE:
        chosen.append(int(np.minimum(apart, left).sum(1).argmin()))
    return count, [kept[index] for index in chosen]


def _table(easel: Easel, samples: list[Frame]) -> Lut:
    """A look weighs several pictures by itself. Any other method sees them as one, and so gives them one grade."""
    size = fitted(easel.run.size, min(_SIDE, max(easel.run.size)))
    pictures = [easel.read(frame, size) for frame in samples]
    if len(pictures) > 1 and not isinstance(easel.run.method, Look):
        cells = [np.dstack([x, np.ones_like(x[..., 0]) if cover is None else cover]) for x, cover in pictures] * 2
        sheet = np.vstack([np.hstack(cells[:2]), np.hstack(cells[2:4])])
        pictures = [(sheet[..., :3].copy(), sheet[..., 3] if sheet[..., 3].min() < 1 else None)]
    run = copy(easel.run)
    run.context = replace(run.context, effort=_EFFORT * run.context.effort)
    return one_table(run, [easel.on(easel.picture(*each)) for each in pictures], _STEEPEST)


def _unblocked(table: Lut, pixels: Pixels) -> Pixels:
    """Smooth the plain areas whose ripples the table would magnify. They are the codec's blocks and bands."""
    small = scaled(pixels, (-(-len(pixels) // 4), -(-pixels.shape[1] // 4)))
    smooth = blurred(small, 2.5)
    graded = looked_up(table, np.stack([small, smooth]))
    before, after = blurred(unlike(small, smooth), 2), blurred(unlike(graded[0], graded[1]), 2)
    share = ramp(before, 0.012, 0.006) * ramp(after / (before + 1e-5), 1.1, 1.4)
    if share.max() < 0.2:
        return pixels
    change = scaled(smooth, pixels.shape[:2])  # The rest is in place: new arrays of this size are slow to get.
    np.clip(np.subtract(change, pixels, out=change), -_RIPPLE, _RIPPLE, out=change)
    change *= scaled(np.dstack([share] * 3), pixels.shape[:2])
    return np.add(change, pixels, out=change)


def graded(easel: Easel, frames: Iterator[Frame], samples: list[Frame]) -> Iterator[Styled]:
    run = easel.run

    def as_given(pixels: Pixels) -> Pixels:
        return as_array(run.method.run(easel.on(easel.picture(pixels)), run.context))

    def as_fitted(table: Lut, pixels: Pixels) -> Pixels:
        return looked_up(table, _unblocked(table, pixels))

    style = partial(as_fitted, run.attempt(partial(_table, easel, samples))) if samples else as_given
    return (easel.styled(frame, style, {}) for frame in frames)
