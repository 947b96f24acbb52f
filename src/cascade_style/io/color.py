"""The ways other than an ICC profile in which a file states its colours, brought to one form."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

PQ, HLG, SRGB = 16, 18, 13
"""Transfer characteristics, as ITU-T H.273 numbers them."""
Primaries = tuple[float, ...]
"""The x and y of white, red, green and blue."""

_D65 = 0.3127, 0.329
REC_709: Primaries = *_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06
REC_2020 = *_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046
_P3 = *_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06
_ADOBE = *_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06
_SMPTE_C = *_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07
_NAMES: dict[Primaries, str] = {REC_709: "Rec. 709", REC_2020: "Rec. 2020", _P3: "Display P3", _ADOBE: "Adobe RGB"}
_PRIMARIES = {
    1: REC_709,
    2: REC_709,
    4: (0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: _SMPTE_C,
    7: _SMPTE_C,
    9: REC_2020,
    11: (0.314, 0.351, *_P3[2:]),
    12: _P3,
    22: (*_D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6} | dict.fromkeys([1, 2, 6, 7, SRGB, 14, 15, PQ, HLG])
"""None is sRGB's curve. Browsers show a still with a video camera's curve, or with none, by that one too."""


class UnknownColor(Exception):
    pass


@dataclass(frozen=True)
class Color:
    primaries: Primaries = REC_709
    gamma: float | None = None
    """Light is the stored value to this power. None is sRGB's curve."""
    hdr: int | None = None
    """`PQ` or `HLG`, in place of that."""
    narrow: bool = False
    """Whether black and white are at 16 and 235 of 255."""

    @classmethod
    def of_codes(cls, primaries: int, transfer: int, narrow: bool = False) -> "Color":
        if primaries not in _PRIMARIES or transfer not in _GAMMAS:
            raise UnknownColor(f"primaries {primaries}, transfer {transfer}")
        return cls(_PRIMARIES[primaries], _GAMMAS[transfer], transfer if transfer in (PQ, HLG) else None, narrow)

    @property
    def profile(self) -> bytes | None:
        return _profile(self.primaries, self.gamma)

    @property
    def workspace(self) -> bytes | None:
        """The same gamut, on a curve that is about even to the eye, as the methods assume."""
        return self.profile if self.gamma and 1.75 < self.gamma < 2.45 else _profile(self.primaries, None)


ADOBE_RGB = Color(_ADOBE, 563 / 256)


def to_xyz(primaries: Primaries) -> NDArray[np.float64]:
    """Return the matrix from linear RGB to CIE XYZ."""
    white, *rgb = ((x / y, 1, (1 - x - y) / y) for x, y in np.reshape(primaries, (4, 2)))
    return np.transpose(rgb) * np.linalg.solve(np.transpose(rgb), white)


@lru_cache(maxsize=16)
def _profile(primaries: Primaries, gamma: float | None) -> bytes | None:
    if (primaries, gamma) == (REC_709, None):
        return None
    from imagecodecs import cms_profile

    codes, (white, *rgb) = np.linspace(0, 1, 1024), ((*xy, 1) for xy in np.reshape(primaries, (4, 2)))
    srgb = np.where(codes <= 0.04045, codes / 12.92, ((codes + 0.055) / 1.055) ** 2.4)
    curve: Any = {"gamma": gamma} if gamma else {"transferfunction": (65535 * srgb).round().astype(np.uint16)}
    made = cms_profile("rgb", whitepoint=white, primaries=np.ravel(rgb).tolist(), **curve)
    theirs, ours = (name.ljust(12).encode("utf-16-be") for name in ("RGB built-in", _NAMES.get(primaries, "RGB")))
    return made[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + made[36:].replace(theirs, ours)  # A date that repeats.


def _hdr_in_profile(profile: bytes) -> Color | None:
    """An ICC profile for PQ or HLG says so in its cicp tag."""
    for entry in range(132, min(len(profile) - 12, 132 + 12 * int.from_bytes(profile[128:132])), 12):
        tag, at = struct.unpack_from(">4sI", profile, entry)
        if tag == b"cicp" and len(codes := profile[at + 8 : at + 10]) == 2 and codes[1] in (PQ, HLG):
            return Color.of_codes(codes[0], codes[1])
    return None


def _of_png(gamma: float | None, stated: Primaries | None) -> Color | None:
    """Many programs write sRGB's own numbers in gAMA and cHRM, and mean sRGB."""
    primaries: Primaries = stated if stated and len(stated) == 8 and min(stated[1::2]) > 0 else REC_709
    primaries = next((known for known in _NAMES if np.allclose(known, primaries, atol=0.003)), primaries)
    if not gamma or (primaries == REC_709 and abs(gamma - 1 / 2.2) < 0.01):
        return Color(primaries) if stated else None
    return Color(primaries, 1 / gamma)


def stated_color(info: Mapping[str, Any], profile: bytes | None) -> Color | None:
    """Return what overrides the ICC profile or stands in for one, from keys such as Pillow's `info` has.

    The order is that of the PNG specification: cICP, ICC, sRGB, and then cHRM with gAMA.
    """
    if len(cicp := info.get("cicp", b"")) == 4:
        return Color.of_codes(cicp[0], cicp[1], narrow=not cicp[3])
    if profile:
        return _hdr_in_profile(profile)
    if nclx := info.get("nclx_profile"):
        codes = nclx["color_primaries"], nclx["transfer_characteristics"]
        return None if codes == (2, 2) else Color.of_codes(*codes)
    return Color() if "srgb" in info else _of_png(info.get("gamma"), info.get("chromaticity"))
