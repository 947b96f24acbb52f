"""The networks and losses as plain torch modules, on `(N, C, H, W)` batches of sRGB from 0 to 1.

A loss is built from its target, and called on pictures to give a scalar: the mean over the batch. The target's batch
has one picture, which serves for all, or one for each. Losses on features also take what a `Vgg` returns, so that
several can share one pass. All of them follow `.to()`, have no parameters, and add nothing to a `state_dict`.
"""

from ..kernels.dispatch import without_kernels
from .decoder import Decoder
from .dino import Dino
from .encoder import Encoder
from .losses.color import ColorLoss, PaletteLoss
from .losses.content import ContentLoss, LikenessLoss
from .losses.contextual import ContextualLoss
from .losses.gram import GramLoss
from .losses.neighbors import NeighborLoss, SplittingLoss
from .losses.patches import PatchLoss
from .losses.pixels import AnchorLoss, BlankLoss, RangeLoss, SpeckLoss, TotalVariationLoss
from .losses.strotss import StrotssLoss
from .losses.structure import EdgeLoss, HazeLoss, MattingLoss
from .trained import load_decoder
from .vgg import Vgg

__all__ = [
    "AnchorLoss",
    "BlankLoss",
    "ColorLoss",
    "ContentLoss",
    "ContextualLoss",
    "Decoder",
    "Dino",
    "EdgeLoss",
    "Encoder",
    "GramLoss",
    "HazeLoss",
    "LikenessLoss",
    "MattingLoss",
    "NeighborLoss",
    "PaletteLoss",
    "PatchLoss",
    "RangeLoss",
    "SpeckLoss",
    "SplittingLoss",
    "StrotssLoss",
    "TotalVariationLoss",
    "Vgg",
    "load_decoder",
    "without_kernels",
]
