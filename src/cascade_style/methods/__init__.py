"""The ways to restyle a picture. Importing a method registers its name."""

from .analogy import Analogy
from .chroma import Chroma
from .color import Color
from .fast import Fast
from .feedforward import AAMS, WCT, WCT2, AdaIN, Avatar, Linear
from .flatten import Flatten
from .optimize import Grid, Optimize, Paint, Pixels, Pyramid
from .overlay import Overlay
from .quilt import Quilt
from .reshuffle import Reshuffle
from .sharpen import Sharpen
from .smooth import Smooth
from .underpaint import Underpaint

__all__ = [
    "AAMS",
    "WCT",
    "WCT2",
    "AdaIN",
    "Analogy",
    "Avatar",
    "Chroma",
    "Color",
    "Fast",
    "Flatten",
    "Grid",
    "Linear",
    "Optimize",
    "Overlay",
    "Paint",
    "Pixels",
    "Pyramid",
    "Quilt",
    "Reshuffle",
    "Sharpen",
    "Smooth",
    "Underpaint",
]
