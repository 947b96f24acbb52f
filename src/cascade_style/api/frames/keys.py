"""Choose a shot's key frames, so that all of each frame between two of them is in one or the other."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...io.sizes import Size, fitted
from ...ops.motion import STILL, Pixels, Step, blurred, camera_between
from ...ops.tracks import Track
from .shots import Frame

_TRACK_SIDE = 512
_MOST_HOLES, _GAPING = 0.003, 0.12
"""Shares of a frame that neither key frame shows: what is let pass, and what is mended at any cost."""
_MOST_STRETCH, _MOST_NEW = math.log(1.22), 0.6


def track_size(size: Size) -> Size:
    height, width = fitted(size, min(_TRACK_SIDE, max(size)))
    return max(32, height), max(32, width)


def _steps(now: Pixels, then: Pixels) -> tuple[Step, Step]:
    camera = camera_between(now, then)
    return Step.between(now, then, camera), Step.between(then, now, np.linalg.inv(camera).astype(float))


class Seen:
    """A small copy of a frame, and its motion from the one before."""

    def __init__(self, frame: Frame, size: Size) -> None:
        self.frame, self._bytes = frame, cv2.convertScaleAbs(frame.source.pixels(size, None)[0], alpha=255)
        self.steps = Step(STILL, None), Step(STILL, None)
        """To the frame before, and from it."""
        self.origin = np.zeros(2)
        """How far the camera has panned since the shot began, as (x, y) in widths of the frame."""

    @property
    def pixels(self) -> Pixels:
        return self._bytes * np.float32(1 / 255)

    def follow(self, before: "Seen") -> None:
        self.steps = self.frame.steps or _steps(self.pixels, before.pixels)
        centre = np.array([[self._bytes.shape[1::-1]]]) / 2
        moved = cv2.perspectiveTransform(centre, self.steps[0].camera) - centre
        self.origin = before.origin + moved.ravel() / self._bytes.shape[1]


def seen_in(shot: Iterator[Frame], size: Size, origin: NDArray[np.float64] | None = None) -> Iterator[Seen]:
    before = None
    for frame in shot:
        seen = Seen(frame, track_size(size))
        if before:
            seen.follow(before)
        elif origin is not None:
            seen.origin = origin
        yield (before := seen)


class Between(NamedTuple):
    """A frame's tracks to the key frames before and after it."""

    since: Track
    until: Track
    along: float

    @property
    def fit(self) -> Pixels:
        return np.maximum(self.since.fit, self.until.fit)

    @property
    def clear(self) -> Pixels:
        return 1 - (1 - self.since.clear) * (1 - self.until.clear)


Stretch = list[tuple[Seen, Between]]
"""The frames after one key frame, up to and with the next."""


def _holes(fit: Pixels) -> float:
    return float((blurred(fit, 2.5) < 0.3).mean())


class Keys:
    """Key frames as far apart as the scene allows: from `least` to `most` frames."""

    def __init__(self, shot: Iterator[Seen], least: int, most: int) -> None:
        self._shot, self._least, self._most, self._waiting = shot, min(least, most), most, list[Seen]()

    def _since(self, reference: Pixels) -> list[Track]:
        """Follow the last key frame until too little of it is left, or it is too far out of scale."""
        tracks = [Track.at(reference)]
        for index in range(self._most):
            self._waiting += itertools.islice(self._shot, int(index == len(self._waiting)))
            if index == len(self._waiting):
                break
            seen = self._waiting[index]
            tracks.append(track := tracks[-1].onto(seen.pixels, seen.steps[0]))
            scale = abs(np.log(abs(np.linalg.det(track.camera / track.camera[2, 2])))) / 2
            if index + 1 >= self._least and (scale > _MOST_STRETCH or 1 - track.fit.mean() > _MOST_NEW):
                break
        return tracks[1:]

    def _backwards(self, since: list[Track]) -> Iterator[tuple[Seen, Between]]:
        seen = self._waiting[: len(since)]
        track = Track.at(seen[-1].pixels)
        for index in reversed(range(len(seen))):
            yield seen[index], Between(since[index], track, (index + 1) / len(seen))
            if index:
                track = track.onto(seen[index - 1].pixels, seen[index].steps[1])

    def _chosen(self, since: list[Track]) -> Stretch:
        return list(self._backwards(since))[::-1]

    def next(self, reference: Pixels) -> Stretch:
        """Return the next stretch, given a small copy of what the last key frame shows. At the end it is empty."""
        stretch = self._chosen(since) if (since := self._since(reference)) else []
        del self._waiting[: len(stretch)]
        return stretch


class Extra(Keys):
    """More key frames within a stretch, for what neither of its ends shows, such as a face that turns."""

    def __init__(self, stretch: Stretch, least: int) -> None:
        least = math.ceil(len(stretch) / max(1, round(len(stretch) / least)))  # So that no short one is left over.
        super().__init__(iter([seen for seen, _ in stretch]), least, len(stretch))
        self._shown, self._most = {seen: between.fit for seen, between in stretch}, self._shorter(len(stretch))
        self.needed = not all(self._passes(fit, len(stretch)) for fit in self._shown.values())

    def _shorter(self, gap: int) -> int:
        return max((gap + 1) // 2, self._least if gap > self._least else 1)

    def _passes(self, fit: Pixels, gap: int) -> bool:
        return gap <= max(1, self._least // 3) or _holes(fit) <= (_MOST_HOLES if gap > self._least else _GAPING)

    def _chosen(self, since: list[Track]) -> Stretch:
        stretch: Stretch = []
        for seen, between in self._backwards(since):
            if not self._passes(np.maximum(between.fit, self._shown[seen]), len(since)):
                self._most = self._shorter(len(since))
                return self._chosen(since[: self._most])
            stretch.append((seen, between))
        return stretch[::-1]
