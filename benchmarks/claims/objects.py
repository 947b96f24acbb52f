"""Measure a result inside and around an object that only the content has, or only the style."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, spatial
from torch import from_numpy

from cascade_style.ops.spaces import cielab

_RING = 0.05
"""How far "around" reaches, as a share of the long side."""


def _lab(pixels: np.ndarray) -> np.ndarray:
    return cielab(from_numpy(pixels).float()).numpy()


def _read(pair: Path, role: str, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture in CIELAB, and where its mask is white."""
    picture, mask = (Image.open(pair / name).convert("RGB") for name in (f"{role}.jpg", f"{role}_mask.png"))
    white = np.array(mask.resize(size)).min(2) > 127
    return _lab(np.array(picture.resize(size, Image.Resampling.LANCZOS)) / 255), white


def _structure(ours: np.ndarray, theirs: np.ndarray, where: np.ndarray) -> float:
    edges = [ndimage.gaussian_gradient_magnitude(x[..., 0], 1)[where] for x in (ours, theirs)]
    return float(np.corrcoef(edges)[0, 1])


def object_scores(pair: Path, pixels: np.ndarray) -> dict[str, float]:
    """The object is white in its mask. Colours are in CIELAB."""
    size, result = pixels.shape[1::-1], _lab(pixels)
    (content, inside), (style, foreign) = (_read(pair, role, size) for role in ("content", "style"))
    if not inside.any():
        near = [spatial.KDTree(style[part][::7]).query(result[::3, ::3])[0] for part in (foreign, ~foreign)]
        return {"structure": _structure(result, content, ~inside), "spilt": 100 * float(np.mean(near[0] + 2 < near[1]))}
    distance = ndimage.distance_transform_edt(~inside) / (_RING * max(size))
    ring, far = (distance > 0) & (distance <= 1), distance > 1
    colors = np.dstack([content, np.ones_like(inside)])
    expected = colors[ring] @ np.linalg.lstsq(colors[far], result[far])[0]
    return {
        "inside": _structure(result, content, inside),
        "around": _structure(result, content, ring),
        "onto": float(np.linalg.norm((result - content)[inside][:, 1:], axis=1).mean()),
        "halo": float(np.linalg.norm(result[ring] - expected, axis=1).mean()),
    }
