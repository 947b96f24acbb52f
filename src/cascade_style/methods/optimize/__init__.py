"""Optimise a picture under a sum of losses."""

from .grid import Grid
from .method import Optimize
from .variables import Paint, Pixels, Pyramid

__all__ = ["Grid", "Optimize", "Paint", "Pixels", "Pyramid"]
