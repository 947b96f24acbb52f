"""How one frame moves into another: by the camera's motion, and by that of the things that have their own."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Size = tuple[int, int]
Pixels = NDArray[np.float32]
Camera = NDArray[np.float64]
"""A homography, from a frame's (x, y) to another's."""
STILL: Camera = np.eye(3)
_FEWEST_POINTS, _AGREEMENT, _AT_REST = 12, 0.3, 0.02
_SPAN = 0.55
"""What the camera moves spans this share of the frame. Anything narrower is a subject before a plain ground."""


def blurred(x: NDArray, sigma: float) -> Pixels:
    return cv2.GaussianBlur(x, (0, 0), sigma, borderType=cv2.BORDER_REFLECT).reshape(x.shape)


def ramp(x: NDArray, zero: float, one: float) -> Pixels:
    return np.clip((x - zero) / (one - zero), 0, 1)


def scaled(x: NDArray, size: Size) -> Pixels:
    kind = cv2.INTER_AREA if size[0] < len(x) else cv2.INTER_LINEAR
    return cv2.resize(x, size[::-1], interpolation=kind).reshape(*size, *x.shape[2:])


def grown(x: NDArray, radius: int) -> Pixels:
    return cv2.dilate(x, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2))


def lengths(x: Pixels) -> Pixels:
    return cv2.magnitude(*cv2.split(x))


@lru_cache(4)
def grid(size: Size) -> Pixels:
    """Return each pixel's (x, y)."""
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size[::-1])))


def projected(camera: Camera, size: Size) -> Pixels:
    return cv2.perspectiveTransform(grid(size), camera)


def sampled(x: NDArray, places: Pixels, interpolation: int = cv2.INTER_LINEAR) -> Pixels:
    found = cv2.remap(x, places, None, interpolation, borderMode=cv2.BORDER_REFLECT)
    return found.reshape(*places.shape[:2], *x.shape[2:])


def unlike(a: Pixels, b: Pixels) -> Pixels:
    """Return the largest difference of any channel."""
    red, green, blue = cv2.split(cv2.absdiff(a, b))
    return cv2.max(cv2.max(red, green), blue)


def _grey(pixels: Pixels) -> NDArray[np.uint8]:
    return cv2.convertScaleAbs(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), alpha=255)


def flow(frame: Pixels, other: Pixels) -> Pixels:
    """Return, for each pixel of a frame, the step to where it lies in the other."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    if min(frame.shape[:2]) < 100:
        search.setFinestScale(0)
    return search.calc(_grey(frame), _grey(other), None)


def palette(pixels: Pixels) -> Pixels:
    """Return a coarse histogram. Two of them differ by 0 to 2 in all."""
    counts = cv2.calcHist([cv2.blur(pixels, (3, 3))], [0, 1, 2], None, [4] * 3, [0, 1.001] * 3)
    return counts.ravel() / pixels[..., 0].size


def is_cut(before: Pixels, after: Pixels) -> bool:
    """Tell from two thumbnails whether the scene changed: no motion explains it, or the colours are others."""
    if np.abs(before - after).mean() < 0.04:
        return False
    unexplained = np.abs(sampled(before, grid(after.shape[:2]) + flow(after, before)) - after).mean()
    return bool(unexplained > 0.11 or (unexplained > 0.05 and np.abs(palette(before) - palette(after)).sum() > 0.7))


def camera_between(frame: Pixels, other: Pixels) -> Camera:
    """Return the motion of the scene as a whole. A plain sky, whose own cannot be seen, goes with it."""
    size, greys = frame.shape[:2], (_grey(frame), _grey(other))
    corners = cv2.goodFeaturesToTrack(greys[0], 600, 0.01, max(size) / 50)
    if corners is None:
        return STILL
    ends, found, _ = cv2.calcOpticalFlowPyrLK(*greys, corners, None, maxLevel=4)
    starts, ends = corners[found == 1], ends[found == 1]
    if len(starts) < _FEWEST_POINTS:
        return STILL

    def is_scene(members: NDArray[np.bool_]) -> bool:
        if members.sum() < _FEWEST_POINTS:
            return False
        return bool((np.ptp(starts[members], axis=0) / size[::-1]).max() > _SPAN)

    rigid, agreeing = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=_AGREEMENT)
    tilted, more = cv2.findHomography(starts, ends, cv2.RANSAC, _AGREEMENT)
    if rigid is None:
        return STILL
    camera = np.vstack([rigid, STILL[2]])
    if tilted is not None and more.sum() > 1.3 * agreeing.sum():
        camera, agreeing = tilted, more
    members, steps = agreeing.ravel() == 1, np.linalg.norm(ends - starts, axis=1)
    resting = ~members & (steps < _AGREEMENT / 2)
    if not is_scene(members) or (is_scene(resting) and resting.sum() > 0.4 * members.sum()):
        return STILL
    return (
        camera
        if np.linalg.norm((ends - starts)[members].mean(0)) > _AT_REST or np.median(steps[members]) > 0.1
        else STILL
    )


def _enclosed(marked: NDArray[np.uint8]) -> NDArray[np.uint8]:
    outlines, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(marked), outlines, -1, (1,), cv2.FILLED)


class Step(NamedTuple):
    """Where a frame's pixels lie in its neighbour."""

    camera: Camera
    own: Pixels | None
    """What is added to the camera's motion, if anything is."""

    @classmethod
    def between(cls, frame: Pixels, other: Pixels, camera: Camera) -> "Step":
        """Things have a motion of their own only where that explains them better, and in the plain parts within."""
        size = frame.shape[:2]
        other = sampled(other, projected(camera, size), cv2.INTER_CUBIC)
        soft, soft_other = blurred(frame, 1), blurred(other, 1)
        error = blurred(unlike(soft, soft_other), 2)
        if error[4:-4, 4:-4].max() < 0.015:
            return cls(camera, None)
        own = flow(frame, other)
        gain = error - blurred(unlike(soft, sampled(soft_other, grid(size) + own)), 2)
        moving = (gain > 0.004 + 0.3 * error).astype(np.uint8)
        moving = _enclosed(cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))) & (gain > -0.004)
        return cls(camera, own * blurred(moving.astype(np.float32), 1.5)[..., None])
