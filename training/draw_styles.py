"""Draw the built-in styles for the media of which there is no free scan: python -m training.draw_styles examples OUT"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.special import softmax

SIDE, FINER = 1024, 2
"""The side of a sheet, and how many times as finely its strokes are drawn."""
PIGMENTS = np.array([[1.0, 0.45, 0.08], [0.08, 1.0, 0.55], [0.03, 0.16, 1.0]])
"""What a blue, a red and a yellow absorb."""


def blur(x, sigma):
    return ndimage.gaussian_filter(x, (sigma, sigma, 0)[: x.ndim])


def noise(rng, sigma):
    x = blur(rng.normal(size=(SIDE, SIDE)), sigma)
    return x / x.std()


def studies(examples: Path) -> np.ndarray:
    """Return a building above a head, each fading into the paper, as in a sketchbook."""
    sheet = np.ones((SIDE, SIDE, 3))
    for name, crop, (top, left, height, width) in [
        ("chateau", (0, 0.05, 1, 0.85), (0, 0, 480, 1024)),
        ("astronaut", (0.12, 0, 0.8, 0.62), (470, 30, 554, 600)),
        ("cat", (0.15, 0, 0.85, 1), (590, 620, 380, 400)),
    ]:
        picture = Image.open(examples / f"{name}.jpg").convert("RGB")
        picture = (
            np.asarray(picture.resize((width, height), Image.LANCZOS, tuple(crop * np.tile(picture.size, 2)))) / 255
        )
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        sheet[top : top + height, left : left + width] *= (
            1 - (1 - picture) * np.clip(4 - 4.2 * np.cbrt(abs(x) ** 3 + abs(y) ** 3), 0, 1)[..., None]
        )
    return sheet


def strokes(rng, density, angles, count, length, width, pressure):
    """Return the cover of tapering strokes, which lie as densely as asked and follow the angles."""
    layer, starts = (
        Image.new("F", (FINER * SIDE,) * 2),
        rng.choice(density.size, count, p=density.ravel() / density.sum()),
    )
    draw = ImageDraw.Draw(layer)
    for start in starts:
        at, force = np.array(divmod(start, SIDE), float), rng.uniform(*pressure)
        turn, steps, heading = rng.normal(0, 0.07), int(length * rng.uniform(0.5, 1.5) / 3), rng.normal(size=2)
        for step in range(steps):
            cell = tuple(np.clip(at, 0, SIDE - 1).astype(int))
            if density[cell] < 0.1 * density.flat[start]:
                break
            way = np.array([np.sin(angles[cell] + turn), np.cos(angles[cell] + turn)])
            heading = 3 * way * np.sign(way @ heading)
            taper = np.sin(np.pi * (step + 0.5) / steps) ** 0.5
            line = [*FINER * at[::-1], *FINER * (at + heading)[::-1]]
            draw.line(line, force * (taper if pressure[0] < 1 else 1), max(1, round(FINER * width * taper)))
            at += heading
    return np.asarray(layer.reduce(FINER))


def structure(picture):
    """Return how dark each place is, how strongly it is a line, and which way the lines near it run."""
    grey = picture @ [0.3, 0.59, 0.11]
    down, across = np.gradient(blur(grey, 1.2))
    angles = np.arctan2(blur(2 * down * across, 3), blur(across**2 - down**2, 3)) / 2 + np.pi / 2
    return (
        np.clip(1.1 - 1.4 * blur(grey, 1.5), 0, 1),
        np.clip(14 * (blur(grey, 2.6) - blur(grey, 1.1)) - 0.1, 0, 1),
        angles,
    )


def pigment_amounts(picture):
    """Return how much of each pigment would give a more vivid copy of the picture."""
    grey = picture.mean(2, keepdims=True)
    return np.moveaxis(-np.log(np.clip(grey + 2.1 * (picture - grey), 0.08, 1)) @ np.linalg.inv(PIGMENTS), 2, 0)


def pencil(picture, rng):
    (dark, lines, angles), slant = structure(picture), np.full((SIDE, SIDE), -0.9)
    layers = [
        strokes(rng, lines, angles, 7000, 40, 2.0, (0.45, 0.95)),
        strokes(rng, dark**0.5, slant, 3200, 70, 2.0, (0.15, 0.45)),
        strokes(rng, dark**2, slant + 0.5, 2600, 45, 1.8, (0.2, 0.5)),
        strokes(rng, dark**4, angles, 2200, 30, 2.4, (0.3, 0.7)),
    ]
    tooth = np.clip(1 + 0.3 * noise(rng, 0.6), 0.2, 1.4)
    return (np.prod([1 - np.clip(x * tooth, 0, 0.9) for x in (*layers, 0.15 * blur(dark, 3))], 0) * 0.97)[
        ..., None
    ].repeat(3, 2)


def red_chalk(picture, rng):
    """Chalk is a broader pencil, and is rubbed into the shadows."""
    marks = 1 - blur(pencil(picture, rng)[..., 0], 0.7)
    cover = np.clip((1.1 * marks + 0.5 * blur(marks, 6)) * (1 + 0.22 * noise(rng, 0.9)), 0, 1)[..., None]
    return (1 - cover) * [0.97, 0.91, 0.8] + cover * [0.52, 0.15, 0.08]


def ballpoint(picture, rng):
    """Fine blue lines of an even width, hatched ever closer towards the shadows."""
    (dark, lines, angles), slant = structure(picture), np.full((SIDE, SIDE), -1.0)
    layers = [
        strokes(rng, lines, angles, 5500, 48, 1.8, (0.7, 0.99)),
        strokes(rng, dark**0.7, slant, 2600, 70, 1.5, (0.3, 0.6)),
        strokes(rng, dark**2, slant + 1.1, 2600, 50, 1.5, (0.4, 0.8)),
        strokes(rng, dark**4, angles, 2200, 35, 1.8, (0.6, 0.95)),
    ]
    return np.exp(-sum(layers)[..., None] * [2.2, 1.7, 0.55]) * [0.98, 0.975, 0.95]


def colored_pencil(picture, rng):
    """Hatch each of three pigments at a slant of its own, and draw the outlines in a dark one."""
    _, lines, angles = structure(picture)
    absorbed = strokes(rng, lines, angles, 4500, 40, 1.8, (0.4, 0.95))[..., None] * [0.9, 1.2, 1.2]
    for pigment, amount, slant in zip(PIGMENTS, pigment_amounts(picture), (-0.9, -1.1, -0.7), strict=True):
        amount = blur(amount.clip(0, 1.5), 1.5)
        for turn in (0, 0.25):
            hatching = strokes(rng, amount**0.5, np.full((SIDE, SIDE), slant + turn), 5000, 60, 2.0, (0.3, 0.95))
            absorbed += (0.8 * amount * (0.15 + hatching))[..., None] * pigment
    return np.exp(-absorbed * np.clip(1 + 0.25 * noise(rng, 0.6), 0.2, 1.5)[..., None]) * [0.985, 0.98, 0.96]


def ink(picture, rng):
    (dark, lines, angles), slant = structure(picture), np.full((SIDE, SIDE), -0.8)
    layers = [
        strokes(rng, lines, angles, 3800, 48, 2.4, (1, 1)),
        strokes(rng, dark**0.3, angles, 1300, 60, 1.8, (1, 1)),
        strokes(rng, np.clip(dark - 0.2, 0, 1), slant, 1100, 45, 1.6, (1, 1)),
        strokes(rng, np.clip(dark - 0.55, 0, 1), slant + 1.4, 700, 35, 1.4, (1, 1)),
        np.clip(14 * (blur(dark, 1.5) + 0.04 * noise(rng, 2) - 0.97), 0, 1),
    ]
    return 0.06 + np.prod([1 - x for x in layers], 0)[..., None] * [0.92, 0.91, 0.87]


def watercolor(picture, rng):
    """Lay washes of three pigments. Each pools at its edge, blooms, and settles in the paper's tooth."""
    absorbed, tooth = np.zeros_like(picture), noise(rng, 0.9)
    for pigment, amount in zip(PIGMENTS, pigment_amounts(picture), strict=True):
        for level, sigma in [(0.06, 6), (0.2, 4), (0.42, 2.5), (0.8, 1.5), (1.2, 1.2)]:
            places = np.indices(amount.shape) + sigma * 0.4 * np.stack([noise(rng, 9), noise(rng, 9)])
            wet = ndimage.map_coordinates(blur(amount, sigma), places, order=1, mode="nearest")
            wash = blur(1.0 * (wet * (1 + 0.2 * noise(rng, 14) + 0.03 * tooth) > level), 0.6)
            pooled = wash * (1 + 1.8 * (1 - blur(wash, 2.5))) * np.exp(0.38 * noise(rng, 22) + 0.1 * tooth)
            absorbed += 0.14 * pooled[..., None] * pigment
    return np.exp(-absorbed) * [0.985, 0.975, 0.95] * (1 + 0.006 * tooth[..., None])


def poster(picture, rng):
    """Print in a few flat inks. Each place takes the ink that is nearest to most of what lies round it."""
    inks = "1b2440 2f5f78 8fb5b5 8a817e cfc6bd fbd9bb eeab86 b96f4c 6a3a35 faf4e6"
    inks = np.array([list(bytes.fromhex(color)) for color in inks.split()]) / 255
    grey = picture.mean(2, keepdims=True)
    vivid = blur(1.08 * grey + 1.6 * (picture - grey), 0.9)
    distances = np.linalg.norm(vivid[..., None, :] - inks, axis=3)
    votes = blur(softmax(-25 * distances, axis=2), 1.4)
    finer = ndimage.zoom(votes, (FINER, FINER, 1), order=1).argmax(2)
    return inks[finer].reshape(SIDE, FINER, SIDE, FINER, 3).mean((1, 3))


if __name__ == "__main__":
    examples, out = map(Path, sys.argv[1:])
    for medium in (pencil, colored_pencil, red_chalk, ballpoint, ink, watercolor, poster):
        pixels = (255 * medium(studies(examples), np.random.default_rng(0)).clip(0, 1)).round().astype(np.uint8)
        Image.fromarray(pixels).save(out / f"{medium.__name__.replace('_', '-')}.jpg", quality=90, subsampling=0)
