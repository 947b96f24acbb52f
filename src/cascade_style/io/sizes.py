"""Sizes of pictures, and the limit on them."""

from ..errors import StyleError

MAX_PIXELS = 200_000_000
Size = tuple[int, int]
"""Height and width."""


def fitted(size: Size, long_side: float) -> Size:
    """Return a size scaled to this long side.

    >>> fitted((683, 1024), 512)
    (342, 512)
    """
    return max(1, round(size[0] * long_side / max(size))), max(1, round(size[1] * long_side / max(size)))


def style_scale(style: Size, output: Size, asked: float) -> float:
    """A style is shrunk to the output's long side, but never blown up into blur unless the scale asks for it."""
    return min(asked * max(output) / max(style), max(1.0, asked))


def check_size(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise StyleError(f"{name}: too large: {width} × {height} pixels is past the limit of 200 megapixels")
