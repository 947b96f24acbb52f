"""Methods that encode, change the features in closed form, and decode."""

from .aams import AAMS
from .adain import AdaIN
from .avatar import Avatar
from .linear import Linear
from .wct import WCT
from .wct2 import WCT2

__all__ = ["AAMS", "WCT", "WCT2", "AdaIN", "Avatar", "Linear"]
