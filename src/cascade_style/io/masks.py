"""Read the regions of a mask, however it was painted and saved, and pair those of two masks."""

import itertools
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyvips
from numpy.typing import NDArray
from PIL import ImageColor

from ..errors import StyleError
from .sizes import Size, fitted
from .source import Source

MAX_REGIONS = 64
LONG_SIDE = 1280
_TRANSPARENT = -1000  # As a colour, far from every other.
_SAME = 40  # Distances in 8-bit RGB: within this, colours in one inexact file are one region;
_ALIKE = 110  # within this, regions of two files pair.
_SMALLEST = 9  # Pixels. Less is a stray mark.
_SOLID = 0.1  # A colour fills areas if this share of its pixels have only itself around them.
_EXACT = 0.998  # The share of an exact file's pixels that have such colours.
_FLAT, _SMOOTH = 4, 32  # Ranges around a pixel, in levels, that compression leaves in a region and near its edge.
_NOISE, _MOST_BLENDED = 8, 0.3  # A mask's usual distance from its paints, and the most of it that may be far from all.
_CLOSE_GREYS, _DARK_GREY = 16, 32  # Nobody paints with greys this close or this dark, so they are ids.
Colors = NDArray[np.float32]


@dataclass(frozen=True)
class Mask:
    labels: NDArray[np.uint8]
    """For each pixel, an index into `colors`."""
    colors: Colors
    ids: list[int] | None = None
    """Each region's number, in a palette or label-id file."""
    numbered: bool = False
    """Whether its values are ids and not colours."""

    @property
    def names(self) -> list[str]:
        if self.numbered and self.ids:
            return [f"id {number}" for number in self.ids]
        return ["transparent" if c[0] < 0 else "#{:02x}{:02x}{:02x}".format(*map(round, c)) for c in self.colors]

    def find(self, text: str) -> int:
        """Return the region that a colour name, hex colour or id stands for."""
        text = text.strip().lower()
        if text in self.names:
            return self.names.index(text)
        if self.ids and text.isdecimal() and len(text) < 6 and int(text) in self.ids:
            return self.ids.index(int(text))
        for spelling in (text, "#" + text):
            with suppress(ValueError):
                distances = _distances(self.colors, np.array([ImageColor.getrgb(spelling)[:3]]))[:, 0]
                if not self.numbered and distances.min() < 1.25 * _ALIKE:
                    return int(distances.argmin())
        raise StyleError(f"--region {text}: the content mask has no such region; it has {', '.join(self.names)}")


def _distances(a: Colors, b: Colors) -> Colors:
    return np.linalg.norm(a[:, None] - b, axis=2)


def _neighbours(plane: NDArray, radius: int = 1) -> list[NDArray]:
    padded, (height, width) = np.pad(plane, radius, "edge"), plane.shape
    return [padded[i : i + height, j : j + width] for i in (0, radius, 2 * radius) for j in (0, radius, 2 * radius)]


def _roughness(pixels: NDArray, radius: int) -> NDArray:
    """Return the largest range of any channel around each pixel."""
    around = [_neighbours(np.ascontiguousarray(pixels[..., channel]), radius) for channel in range(3)]
    return np.max([np.maximum.reduce(planes) - np.minimum.reduce(planes) for planes in around], 0)


def _is_blend(color: Colors, others: list[Colors]) -> bool:
    for a, b in itertools.combinations(others, 2):
        along = np.clip((color - a) @ (b - a) / ((b - a) @ (b - a)), 0, 1)
        if np.linalg.norm(a + along * (b - a) - color) < 2 * _SAME:
            return True
    return False


def _paints(colors: Colors, smooth: NDArray, flat: NDArray) -> Colors:
    """Pick the colours that were painted from among those that blending and compression added.

    `smooth` and `flat` count each colour's pixels whose surroundings vary little, and hardly at all.
    """
    paints: list[Colors] = []
    left = smooth.astype(np.int64) + flat
    while left.any() and len(paints) <= MAX_REGIONS:
        color = colors[left.argmax()]
        near = (_distances(colors, color[None])[:, 0] < _SAME) & (left > 0)
        left[near] = 0
        area, solid = smooth[near].sum(), flat[near].sum()
        doubtful = _is_blend(color, paints) or any(np.linalg.norm(color - p) < 2 * _SAME for p in paints)
        if not paints or (solid >= 4 * _SMALLEST and solid > 0.25 * area if doubtful else area >= _SMALLEST):
            paints.append(color)
    return np.array(paints, np.float32).reshape(-1, 3)


def _palette_ids(source: Source, colors: Colors) -> list[int] | None:
    palette = np.frombuffer(source.palette, np.uint8).reshape(-1, 3).astype(np.float32)
    return _distances(colors, palette).argmin(1).tolist() if len(palette) else None


def _sample(source: Source) -> NDArray[np.int32]:
    """Return 8-bit colours, or 16-bit ids as they are, on a grid of at most `LONG_SIDE`."""
    image = source.rgb.cast("int")
    if source.rgb.format == "ushort" and source.rgb.max() > 4095:
        image = (image / 257 + 0.5).cast("int")
    if source.alpha is not None:
        image = (source.alpha > source.alpha.max() / 4).ifthenelse(image, _TRANSPARENT)
    if (scale := LONG_SIDE / max(source.size)) < 1:
        height, width = fitted(source.size, LONG_SIDE)
        image = image.mapim(
            ((pyvips.Image.xyz(width, height) + 0.5) / scale).floor(),
            interpolate=pyvips.Interpolate.new("nearest"),
            extend="copy",
        )
    return np.frombuffer(image.cast("int").write_to_memory(), np.int32).reshape(image.height, image.width, 3)


def check_shape(source: Source, picture: Size) -> None:
    (height, width), slack = source.size, 0.05 + 1 / min(*source.size, *picture)
    if abs(width * picture[0] / (height * picture[1]) - 1) > slack:
        raise StyleError(
            f"{source.name}: at {width} × {height} the mask has not the shape "
            f"of its picture, {picture[1]} × {picture[0]}"
        )


def read_mask(source: Source, picture: Size) -> Mask:
    """Find the regions of a mask that belongs to a picture of this size."""
    check_shape(source, picture)
    pixels = _sample(source)
    packed = (pixels[..., 0].astype(np.int64) * 8192 + pixels[..., 1]) * 8192 + pixels[..., 2]
    _, first, index, counts = np.unique(packed.ravel(), return_index=True, return_inverse=True, return_counts=True)
    colors, index = pixels.reshape(-1, 3)[first].astype(np.float32), index.reshape(packed.shape)
    pixels = pixels.astype(np.int16)
    rough = _roughness(pixels, 1)

    def count(where: NDArray) -> NDArray:
        return np.bincount(index[where], minlength=len(colors))

    # In an exact file nearly every pixel has a colour that fills areas. Only there can values 1 apart be two regions.
    solid = (count(rough == 0) >= _SOLID * counts) & (counts >= _SMALLEST)
    exact = counts[solid].sum() >= _EXACT * index.size and 2 * solid.sum() >= len(colors)
    grey = bool((colors == colors[:, :1]).all())
    if exact and (grey or colors.max() < MAX_REGIONS):
        paints = colors[solid]
    elif exact:
        paints = _merged(colors[solid], counts[solid])
    else:
        paints = _paints(colors, count(rough <= _SMOOTH), count(np.maximum(rough, _roughness(pixels, 3)) <= _FLAT))
    if len(paints) > MAX_REGIONS:
        raise StyleError(f"{source.name}: the mask has more than {MAX_REGIONS} regions, which is the limit")
    paints = paints if len(paints) else colors[counts.argmax()][None]
    distances = np.stack([np.linalg.norm(colors - paint, axis=1) for paint in paints], 1)
    labels, error = distances.argmin(1).astype(np.uint8)[index], distances.min(1)[index]
    if np.median(error) > _NOISE or np.mean(error > _SAME) > _MOST_BLENDED:
        raise StyleError(f"{source.name}: this looks like a picture, not a mask: paint each region in one flat colour")
    # An edge between two colours may look like a third. Such pixels join the nearest region that is sure.
    sure = error < _SAME / 4 if exact else (error < _SAME) & (sum(n == labels for n in _neighbours(labels)) >= 5)
    if sure.any() and not sure.all():
        labels = pyvips.Image.new_from_array((labels + 1) * sure).fill_nearest().numpy().reshape(labels.shape) - 1
    used = np.bincount(labels.ravel(), minlength=len(paints)) > 0
    paints, values = paints[used], np.sort(paints[used, 0])
    numbered = bool(exact and grey and values[0] >= 0 and np.diff(values, prepend=-99).min() < _CLOSE_GREYS)
    numbered |= bool(exact and grey and 0 < values[-1] < _DARK_GREY)
    ids = [int(paint[0]) for paint in paints] if exact and grey else _palette_ids(source, paints)
    return Mask((used.cumsum() - 1).astype(np.uint8)[labels], paints, ids, numbered)


def _merged(colors: Colors, counts: NDArray) -> Colors:
    """Drop colours that the eye cannot tell from a commoner one."""
    colors = colors[np.argsort(-counts, kind="stable")[: 16 * MAX_REGIONS]]
    return colors[~np.tril(_distances(colors, colors) < _SAME / 4, -1).any(1)]


def pair(content: Mask, style: Mask) -> dict[int, int]:
    """Return, for each region of the style that has one, its partner in the content: the likest colours first."""
    if content.numbered or style.numbered:
        ours, theirs = content.ids or [], style.ids or []
        return {region: ours.index(number) for region, number in enumerate(theirs) if number in ours}
    distances, partners = _distances(style.colors, content.colors), {}
    while distances.min() < _ALIKE:
        region, partner = divmod(int(distances.argmin()), distances.shape[1])
        partners[region] = partner
        distances[region], distances[:, partner] = np.inf, np.inf
    return partners
