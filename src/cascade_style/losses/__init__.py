"""The terms that an optimiser can sum. Importing a loss registers its name."""

from .anchor import Anchor
from .blank import Blank
from .color import ColorDistribution
from .content import Content
from .contextual import Contextual
from .edges import Edges
from .gram import Gram
from .haze import Haze
from .likeness import Likeness
from .matting import Matting
from .neighbors import Neighbors
from .palette import Palette
from .patches import Patches
from .range import Range
from .specks import Specks
from .splitting import Splitting
from .strotss import Strotss
from .variation import TotalVariation

__all__ = [
    "Anchor",
    "Blank",
    "ColorDistribution",
    "Content",
    "Contextual",
    "Edges",
    "Gram",
    "Haze",
    "Likeness",
    "Matting",
    "Neighbors",
    "Palette",
    "Patches",
    "Range",
    "Specks",
    "Splitting",
    "Strotss",
    "TotalVariation",
]
