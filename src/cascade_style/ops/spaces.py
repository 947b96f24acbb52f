"""Perceptual colour spaces, for `(..., 3)` colours."""

import torch
from torch import Tensor

_XYZ = ((0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505))
_LAB = ((0.0, 116.0, 0.0), (500.0, -500.0, 0.0), (0.0, 200.0, -200.0))
_KNEE = 6 / 29
_CONES = (
    (0.4122214708, 0.5363325363, 0.0514459929),
    (0.2119034982, 0.6806995451, 0.1073969566),
    (0.0883024619, 0.2817188376, 0.6299787005),
)
_OPPONENTS = (
    (0.2104542553, 0.7936177850, -0.0040720468),
    (1.9779984951, -2.4285922050, 0.4505937099),
    (0.0259040371, 0.7827717662, -0.8086757660),
)


def cielab(srgb: Tensor) -> Tensor:
    """Return CIELAB under D65.

    >>> cielab(torch.tensor([1.0, 0, 0])).round().tolist()
    [53.0, 80.0, 67.0]
    """
    linear = torch.where(srgb > 0.04045, ((srgb.clamp(min=0) + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    matrix = torch.tensor(_XYZ).to(srgb.device)
    xyz = linear @ matrix.T / matrix.sum(1)
    roots = torch.where(xyz > _KNEE**3, xyz.clamp(min=0) ** (1 / 3), xyz / (3 * _KNEE**2) + 4 / 29)
    return (roots - 4 / 29) @ torch.tensor(_LAB).to(srgb.device).T


def to_oklab(rgb: Tensor) -> Tensor:
    """Return Oklab (Ottosson 2020), taking the values as linear."""
    cones, opponents = (torch.tensor(matrix).to(rgb.device) for matrix in (_CONES, _OPPONENTS))
    return (rgb @ cones.T).clamp(min=0) ** (1 / 3) @ opponents.T


def from_oklab(lab: Tensor) -> Tensor:
    cones, opponents = (torch.tensor(matrix).inverse().to(lab.device) for matrix in (_CONES, _OPPONENTS))
    return (lab @ opponents.T) ** 3 @ cones.T
