"""The terms that an optimiser can sum. Importing a loss registers its name."""

from .anchor import Anchor
from .color import ColorDistribution
from .content import Content
from .contextual import Contextual
from .edges import Edges
from .gram import Gram
from .matting import Matting
from .patches import Patches
from .range import Range
from .strotss import Strotss
from .variation import TotalVariation

__all__ = [
    "Anchor",
    "ColorDistribution",
    "Content",
    "Contextual",
    "Edges",
    "Gram",
    "Matting",
    "Patches",
    "Range",
    "Strotss",
    "TotalVariation",
]
