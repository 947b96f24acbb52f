"""The ways to restyle a picture. Importing a method registers its name."""

from .analogy import Analogy
from .color import Color
from .fast import Fast
from .feedforward import AAMS, WCT, WCT2, AdaIN, Avatar, Linear
from .optimize import Grid, Optimize, Pixels, Pyramid
from .reshuffle import Reshuffle
from .sharpen import Sharpen
from .smooth import Smooth

__all__ = [
    "AAMS",
    "WCT",
    "WCT2",
    "AdaIN",
    "Analogy",
    "Avatar",
    "Color",
    "Fast",
    "Grid",
    "Linear",
    "Optimize",
    "Pixels",
    "Pyramid",
    "Reshuffle",
    "Sharpen",
    "Smooth",
]
