"""Optimise a picture under a sum of losses."""

from .method import Optimize
from .variables import Grid, Pixels, Pyramid

__all__ = ["Grid", "Optimize", "Pixels", "Pyramid"]
