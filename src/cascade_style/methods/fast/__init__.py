"""Our own feed-forward method."""

from .method import Fast

__all__ = ["Fast"]
