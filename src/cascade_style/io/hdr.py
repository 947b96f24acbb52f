"""Bring HDR pictures (HLG or PQ) down to the ordinary range and gamut, after ITU-R BT.2100 and BT.2408."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .color import HLG, REC_709, REC_2020, Primaries, to_xyz

_REFERENCE_WHITE = 203.0  # Candelas a square metre.
_KNEE = 0.7


@cache
def _linear(transfer: int) -> NDArray[np.float32]:
    """Return, for each 16-bit code, light over the reference white (PQ) or scene light (HLG)."""
    signal = np.linspace(0, 1, 65536)
    if transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        root = signal ** (1 / 78.84375)
        light = (
            10000
            / _REFERENCE_WHITE
            * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        )
    return light.astype(np.float32)


def to_standard(codes: NDArray[np.uint16], transfer: int, primaries: Primaries = REC_2020) -> NDArray[np.float32]:
    """Turn `(H, W, 3)` 16-bit RGB into sRGB from 0 to 1. Highlights roll off smoothly and keep their hue."""
    light, xyz = _linear(transfer)[codes], to_xyz(primaries)
    luminance, to_709 = xyz[1].astype(np.float32), np.linalg.solve(to_xyz(REC_709), xyz).astype(np.float32)
    if transfer == HLG:  # As a display of 1000 cd/m² shows it.
        light *= (1000 / _REFERENCE_WHITE * (light @ luminance) ** 0.2)[..., None]
    light = np.maximum(light @ to_709.T, 0)
    peak = np.maximum(np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]), _KNEE)
    light *= ((_KNEE + (1 - _KNEE) * (peak - _KNEE) / (peak + 1 - 2 * _KNEE)) / peak)[..., None]
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055).astype(np.float32)
