"""Optimise a picture under a sum of losses."""

from .grid import Grid
from .method import Optimize
from .variables import Pixels, Pyramid

__all__ = ["Grid", "Optimize", "Pixels", "Pyramid"]
