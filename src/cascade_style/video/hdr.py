"""Bring HDR video (HLG or PQ, in Rec. 2020) down to the ordinary range and gamut, after ITU-R BT.2100 and BT.2408."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

PQ, HLG = 16, 18
"""Transfer characteristics, as H.273 numbers them."""
_REFERENCE_WHITE = 203.0  # Candelas a square metre.
_TO_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32)
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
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


def to_standard(codes: NDArray[np.uint16], transfer: int) -> NDArray[np.float32]:
    """Turn `(H, W, 3)` 16-bit RGB into sRGB from 0 to 1. Highlights roll off smoothly and keep their hue."""
    light = _linear(transfer)[codes]
    if transfer == HLG:  # As a display of 1000 cd/m² shows it.
        light *= (1000 / _REFERENCE_WHITE * (light @ _LUMINANCE) ** 0.2)[..., None]
    light = np.maximum(light @ _TO_709.T, 0)
    peak = np.maximum(np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]), _KNEE)
    light *= ((_KNEE + (1 - _KNEE) * (peak - _KNEE) / (peak + 1 - 2 * _KNEE)) / peak)[..., None]
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055).astype(np.float32)
