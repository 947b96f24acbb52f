"""The ways to restyle a picture. Importing a method registers its name."""

from .analogy import Analogy
from .chroma import Chroma
from .color import Color
from .comb import Comb
from .cube import Cube
from .despeckle import Despeckle
from .even import Even
from .fast import Distilled, Fast
from .feedforward import AAMS, WCT, WCT2, AdaIN, Avatar, Linear
from .flatten import Flatten
from .look import Look
from .optimize import Grid, Optimize, Paint, Pixels, Pyramid
from .overlay import Overlay
from .quilt import Quilt
from .relight import Relight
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
    "Comb",
    "Cube",
    "Despeckle",
    "Distilled",
    "Even",
    "Fast",
    "Flatten",
    "Grid",
    "Linear",
    "Look",
    "Optimize",
    "Overlay",
    "Paint",
    "Pixels",
    "Pyramid",
    "Quilt",
    "Relight",
    "Reshuffle",
    "Sharpen",
    "Smooth",
    "Underpaint",
]
