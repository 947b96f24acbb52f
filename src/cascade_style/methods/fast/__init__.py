"""Our own feed-forward methods."""

from .distilled import Distilled
from .method import Fast

__all__ = ["Distilled", "Fast"]
