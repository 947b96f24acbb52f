"""Follow the motion between frames, so that painted texture moves with the scene."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
_FLOW_SIDE = 640
_HOLD = 0.9
"""The share of the last frame that stays where the motion explains the new one."""


def is_cut(before: Pixels, after: Pixels) -> bool:
    """Tell from two thumbnails whether the scene changed: no motion explains it, or the colours are others."""
    histograms = [
        cv2.calcHist([cv2.blur(x, (3, 3))], [0, 1, 2], None, [4] * 3, [0, 1.001] * 3) / x[..., 0].size
        for x in (before, after)
    ]
    if np.abs(before - after).mean() < 0.04:
        return False
    greys = [_grey(x) for x in (before, after)]
    unexplained = np.abs(_warp(before, _flow(*greys), cv2.INTER_LINEAR) - after).mean()
    return bool(unexplained > 0.11 or (unexplained > 0.05 and np.abs(histograms[0] - histograms[1]).sum() > 0.7))


def _grey(pixels: Pixels) -> NDArray[np.uint8]:
    height, width = (max(32, round(side * min(1, _FLOW_SIDE / max(pixels.shape[:2])))) for side in pixels.shape[:2])
    return cv2.convertScaleAbs(
        cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (width, height), interpolation=cv2.INTER_AREA), alpha=255
    )


def _flow(before: NDArray[np.uint8], after: NDArray[np.uint8]) -> Pixels:
    """Return, for each pixel of the later frame, the step to where it was."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    if min(before.shape) < 100:
        search.setFinestScale(0)
    return search.calc(after, before, None)


def _places(flow: Pixels) -> Pixels:
    places = flow.copy()
    places[..., 0] += np.arange(flow.shape[1], dtype=np.float32)
    places[..., 1] += np.arange(flow.shape[0], dtype=np.float32)[:, None]
    return places


def _warp(pixels: NDArray, flow: Pixels, interpolation: int, border: int = cv2.BORDER_REPLICATE) -> Pixels:
    return cv2.remap(pixels, _places(flow), None, interpolation, borderMode=border)


class Carried(NamedTuple):
    """The last styled frame, moved to fit the new frame, and how far each pixel of it can be trusted."""

    pixels: Pixels
    trust: Pixels


def warp_previous(before: Pixels, styled: Pixels, after: Pixels) -> Carried:
    greys, (height, width) = [_grey(x) for x in (before, after)], after.shape[:2]
    flow = _flow(*greys)
    flow *= np.linalg.norm(cv2.blur(flow, (15, 15)), axis=2, keepdims=True) > 0.12  # Sensor noise is not motion.
    old, new = (grey.astype(np.float32) / 255 for grey in greys)
    error = cv2.GaussianBlur(np.abs(cv2.GaussianBlur(_warp(old, flow, cv2.INTER_LINEAR) - new, (0, 0), 1)), (0, 0), 2)
    trust = np.exp(-((error / 0.04) ** 2)) * _warp(np.ones_like(old), flow, cv2.INTER_LINEAR, cv2.BORDER_CONSTANT)
    flow = cv2.resize(flow * np.array([width / flow.shape[1], height / flow.shape[0]], np.float32), (width, height))
    return Carried(_warp(styled, flow, cv2.INTER_CUBIC), cv2.resize(trust, (width, height)))


def steadied(fresh: Pixels, carried: Carried) -> Pixels:
    """Blend a freshly styled frame with the last.

    Blending and warping blur, so detail is brought back to the fresh one's level.
    """
    blend = cv2.blendLinear(carried.pixels, fresh, _HOLD * carried.trust, 1 - _HOLD * carried.trust)
    height, width = fresh.shape[:2]

    def detail(x: Pixels) -> tuple[Pixels, Pixels]:
        grey = cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)
        fine = grey - cv2.GaussianBlur(grey, (0, 0), 1.5)
        return fine, cv2.GaussianBlur(
            cv2.resize(fine * fine, (max(1, width // 8), max(1, height // 8)), interpolation=cv2.INTER_AREA), (0, 0), 3
        ) + 1e-5

    (fine, energy), (_, wanted) = detail(blend), detail(fresh)
    lift = fine * cv2.resize(np.clip(np.sqrt(wanted / energy) - 1, -0.2, 0.5), (width, height))
    return np.clip(cv2.add(blend, cv2.cvtColor(lift, cv2.COLOR_GRAY2RGB)), 0, 1)
