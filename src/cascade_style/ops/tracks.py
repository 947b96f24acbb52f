"""Where each place of a frame lies in a key frame. Coordinates are carried, so that paint is resampled only once."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from .motion import (
    STILL,
    Camera,
    Pixels,
    Size,
    Step,
    blurred,
    flow,
    grid,
    grown,
    lengths,
    projected,
    ramp,
    sampled,
    scaled,
    unlike,
)

_FITS, _FAILS = 0.03, 0.065
"""Differences in colour, beyond what a slip of a part of a pixel explains."""
_WHOLE, _TORN = 0.3, 0.6
"""How fast the coordinates part from the camera's."""
_REACH = 7
"""How far, in pixels of a track, a thing's painted outline lies beyond the thing, and a border's marks within it."""


def _slopes(x: Pixels) -> tuple[Pixels, Pixels]:
    return cv2.Sobel(x, -1, 1, 0, scale=1 / 8), cv2.Sobel(x, -1, 0, 1, scale=1 / 8)


def _depth(places: Pixels) -> Pixels:
    """Return how far within a frame these places lie, up to twice the reach."""
    (height, width), (x, y) = places.shape[:2], cv2.split(places)
    return np.minimum(np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)), 2 * _REACH)


@dataclass(frozen=True)
class Track:
    """Its maps are small. They are enlarged for the picture that they carry."""

    key: Pixels
    """The key frame, slightly blurred."""
    camera: Camera
    offset: Pixels
    """What each place's own motion adds to the camera's."""
    follows: Pixels
    """From 0 to 1, how far the offset holds. Where it does not, what was hidden may be back in its place."""
    fit: Pixels
    """From 0 to 1, how far the key frame shows the same there."""
    clear: Pixels
    """The fit, less the surroundings of what has gone, where its outline would stay as a ghost."""

    @classmethod
    def at(cls, key: Pixels) -> "Track":
        ones = np.ones(key.shape[:2], np.float32)
        return cls(blurred(key, 1), STILL, np.zeros_like(grid(ones.shape)), ones, ones, ones)

    @property
    def size(self) -> Size:
        return self.fit.shape[0], self.fit.shape[1]

    @property
    def rigid(self) -> "Track":
        """The camera's part of it."""
        return replace(self, offset=np.zeros_like(self.offset))

    def _moved(self, step: Step) -> Pixels:
        """Return the offsets of the next frame. Those that have just failed start again from the camera's."""
        offset = self.offset * (self.follows > 0.3)[..., None]
        if step.own is None:
            return sampled(offset, projected(step.camera, self.size))
        places = cv2.perspectiveTransform(grid(self.size) + step.own, step.camera)
        return sampled(offset, places) + cv2.transform(step.own, (self.camera @ step.camera)[:2, :2])

    def onto(self, frame: Pixels, step: Step) -> "Track":
        """Go on to a neighbouring frame."""
        camera, offset, soft = self.camera @ step.camera, self._moved(step), blurred(frame, 1)
        base = projected(camera, self.size)
        slack = 0.4 * blurred(cv2.magnitude(*_slopes(cv2.cvtColor(soft, cv2.COLOR_RGB2GRAY))), 1.5)

        def error(places: Pixels) -> Pixels:
            return blurred(unlike(soft, sampled(self.key, places)), 1.5)

        ours = cameras = error(base)
        if offset.any():
            ours = error(base + offset)
        if ((ours > _FITS / 2 + slack) & (_depth(base + offset) > 0)).mean() > 1e-3:
            # Small errors add up from frame to frame, and a slow motion shows only against the key frame.
            closer = sampled(base + offset, grid(self.size) + flow(soft, sampled(self.key, base + offset))) - base
            left = error(base + closer)
            better = blurred(((ours > 0.006 + 1.5 * left) & (left < _FAILS + slack)).astype(np.float32), 2.5)
            offset = faded(offset, closer, ramp(better, 0.25, 0.7))
            ours = error(base + offset)
        across, down = _slopes(offset)
        whole = ramp(blurred(lengths(across) + lengths(down), 1), _TORN, _WHOLE)
        smeared = ramp(blurred(whole, 3), 0.45, 0.2)  # Every outline is a thin tear. A wide one is a ground drawn out.
        ours, cameras = (ramp(x - slack, _FAILS, _FITS) for x in (ours, cameras))
        ours *= 1 - 0.9 * smeared
        inside, cameras_inside = (
            ramp((_depth(x) + 1) / (_depth(grid(self.size)) + 1), 0.3, 0.9) for x in (base + offset, base)
        )
        follows = 1 - (1 - ours * whole * inside) * ramp(cameras * cameras_inside, 0.1, 0.6)
        fit = follows * ours * (0.5 + whole / 2) * inside + (1 - follows) * cameras * cameras_inside
        gone = ramp(blurred(1 - np.maximum(ours, cameras), 1.5), 0.3, 0.7) * (cameras_inside > 0)
        moves = ramp(blurred(follows * ours * ramp(lengths(offset), 1, 2), 1.5), 0.4, 0.8)
        clear = blurred(fit * (1 - blurred(grown(gone, _REACH), 1.5) * (1 - moves)), 1)
        return Track(self.key, camera, offset, follows, fit, np.minimum(fit, clear))

    @property
    def stretch(self) -> Pixels:
        """The logarithm of how far each place is stretched or squeezed, along the worse of two directions."""
        across, down = _slopes(projected(self.camera, self.size) + self.offset * self.follows[..., None])
        worst = np.maximum(*(np.abs(np.log((lengths(x) + 0.05) / 1.05)) for x in (across, down)))
        return cv2.copyMakeBorder(cv2.medianBlur(worst[1:-1, 1:-1].copy(), 5), 1, 1, 1, 1, cv2.BORDER_REPLICATE)

    @property
    def moved(self) -> Pixels:
        """From 0 to 1, where carrying a picture resamples it."""
        return ramp(lengths(projected(self.camera, self.size) + self.offset - grid(self.size)), 0.01, 0.05)

    def carry(self, picture: Pixels, interpolation: int = cv2.INTER_LINEAR) -> Pixels:
        """Move a map of the key frame, of any size, to this frame."""
        size = picture.shape[:2]
        down, across = np.divide(size, self.size)
        enlarging = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        base = projected(enlarging @ self.camera @ np.linalg.inv(enlarging), size)
        carried = picture.copy() if np.array_equal(self.camera, STILL) else sampled(picture, base, interpolation)
        if box := _box(self.follows * lengths(self.offset) > 0.01, size):
            places = base[box] + scaled(self.offset * np.array([across, down], np.float32), size)[box]
            carried[box] = faded(carried[box], sampled(picture, places, interpolation), scaled(self.follows, size)[box])
        return carried


def _box(marked: NDArray[np.bool_], size: Size) -> tuple[slice, slice] | None:
    """Return the part of a larger picture that holds all that is marked in a small one."""
    left, top, width, height = cv2.boundingRect(marked.view(np.uint8))
    down, across = np.divide(size, marked.shape)
    rows, columns = (
        slice(int(max(0, at - 1) * k), int((at + n + 2) * k))
        for at, n, k in ((top, height, down), (left, width, across))
    )
    return (rows, columns) if width else None


def faded(a: Pixels, b: Pixels, share: Pixels) -> Pixels:
    """Go from one map to another by a share that may be smaller than they."""
    share = scaled(share, a.shape[:2])
    return cv2.blendLinear(a, b, 1 - share, share).reshape(a.shape)


def mixed(a: Pixels, b: Pixels, share: Pixels) -> Pixels:
    """Fade between two paintings, and give back the contrast that unlike strokes lose in their mean."""
    blend = faded(a, b, share)
    if not (box := _box(np.abs(share - 0.5) < 0.48, a.shape[:2])):
        return blend
    a, b, share = a[box], b[box], scaled(share, a.shape[:2])[box]
    size = a.shape[:2]
    cells = max(1, size[0] // 4), max(1, size[1] // 4)

    def strokes(x: Pixels) -> Pixels:
        grey = cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)
        return grey - scaled(blurred(scaled(grey, cells), 1.5), size)

    ours, theirs, w = strokes(a), strokes(b), scaled(share, cells)
    aa, bb, ab = (blurred(scaled(x, cells), 3) for x in (ours * ours, theirs * theirs, ours * theirs))
    wanted, left = (1 - w) * aa + w * bb, (1 - w) ** 2 * aa + w**2 * bb + 2 * w * (1 - w) * ab
    lift = scaled(np.clip(np.sqrt((wanted + 1e-6) / (np.abs(left) + 1e-6)) - 1, 0, 0.42), size)
    blend[box] += cv2.cvtColor(lift * faded(ours, theirs, share), cv2.COLOR_GRAY2RGB)
    return blend
