"""Follow the part that `only` names through a shot. A subject is outlined at key frames, and carried between them."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ...core.subject import subject_of
from ...io.source import Source
from ...ops.cutout import Matte
from ...ops.motion import Pixels, Step, blurred, grown, lengths, ramp, scaled
from ...ops.tracks import Track, faded
from ..only import white_part
from .easel import Easel
from .keys import Keys, Stretch, seen_in, track_size
from .shots import Frame, State

_LEAST, _MOST = 3, 6
"""Frames between outlines."""
_LATE = 18
"""A subject is found only once it is well in view. It is then followed back by up to this many frames."""
_SAME = 0.5
"""The share of the subject that a new outline must cover, or it is of some other thing."""
_STRAY = 0.1
"""An outline that has this share of known background took that in by mistake, unless it has little else."""


def _is_there(subject: Pixels) -> bool:
    return bool(subject.mean() > 0.002)


def _largest(subject: Pixels) -> Pixels:
    _, labels = cv2.connectedComponents((subject > 0.5).view(np.uint8))
    return subject * (labels == np.bincount(labels.ravel(), subject.ravel()).argmax())


class Parts:
    def __init__(self, easel: Easel, most: int) -> None:
        self._easel, self._run, self._most, self._late = easel, easel.run, min(most, _MOST), min(most - 1, _LATE)
        self.found = isinstance(self._run.plan.only, Source)
        """Whether any frame has had the part."""

    @cached_property
    def _fixed(self) -> NDArray[np.uint8]:
        assert isinstance(self._run.plan.only, Source)
        return self._bytes(white_part(self._run.plan.only, self._run.size, torch.device("cpu")).numpy())

    def _outline(self, frame: Frame, near: Pixels | None = None) -> Pixels:
        """Return a small map of the subject, or of the thing that a rough map points to."""
        pixels, size = frame.source.pixels(self._run.size, None)[0], track_size(self._run.size)
        rough = None if near is None else torch.from_numpy(near)
        found = self._run.attempt(lambda: subject_of(self._easel.picture(pixels), rough))
        if found is None:
            return np.zeros(size, np.float32) if near is None else near
        self.found = True
        return scaled(found.cpu().numpy(), size)

    def _followed(self, frame: Frame, last: Pixels, track: Track) -> Pixels:
        """Keep to the same subject while it is in view. Background that has not moved does not join it."""
        carried, found = track.carry(last) * ramp(track.fit, 0, 0.3), self._outline(frame)
        moves = ramp(lengths(track.offset) * track.follows, 0.5, 1)
        rest = found * (1 - ramp(track.clear, 0.2, 0.6) * (1 - grown(carried, 3)) * (1 - moves))
        strays = _STRAY * found.sum() < rest.sum() < (1 - _STRAY) * found.sum()
        if _is_there(carried) and (strays or (found * carried).sum() < _SAME * carried.sum()):
            return self._outline(frame, carried)
        return self._outline(frame, _largest(rest)) if strays else found

    def _with(self, frame: Frame, subject: Pixels, steps: tuple[Step, Step] | None = None) -> Frame:
        """Fit a rough map to the frame's own edges."""
        pixels = torch.from_numpy(frame.source.pixels(self._run.size, None)[0]).permute(2, 0, 1)
        share = (
            Matte.of(torch.from_numpy(4 * subject - 2)[None], pixels)(pixels).numpy()
            if subject.max() > 0.25
            else 0 * subject
        )
        return Frame(frame.source, self._bytes(1 - share if self._run.plan.only == "background" else share), steps)

    def _bytes(self, share: Pixels) -> NDArray[np.uint8]:
        return cv2.convertScaleAbs(scaled(share, self._run.size), alpha=255)

    def of(self, frame: Frame) -> Frame:
        """Return a frame with its part, found with no regard to the others."""
        if isinstance(self._run.plan.only, Source):
            return Frame(frame.source, self._fixed)
        return self._with(frame, self._outline(frame))

    def _through(self, stretch: Stretch, first: Pixels, final: Pixels) -> Iterator[Frame]:
        for seen, (since, until, along) in stretch[:-1]:
            old, new = (1 - along) * (since.fit + 0.01), along * (until.fit + 0.01)
            subject = faded(since.carry(first), until.carry(final), blurred(new / (old + new), 1))
            yield self._with(seen.frame, subject, seen.steps)
        key = stretch[-1][0]
        yield self._with(key.frame, final, key.steps)

    def _trace_back(self, waiting: list[Stretch], subjects: list[Pixels]) -> None:
        for index in reversed(range(1, len(waiting))):
            (seen, between), key = waiting[index][0], waiting[index - 1][-1][0]
            track = between.until.onto(key.pixels, seen.steps[1])
            if _is_there(near := track.carry(subjects[index + 1]) * ramp(track.fit, 0, 0.3)):
                subjects[index] = self._outline(key.frame, near)

    def shot(self, frames: Iterator[Frame], state: State) -> Iterator[Frame]:
        if isinstance(self._run.plan.only, Source):
            yield from map(self.of, frames)
            return
        shot = seen_in(frames, self._run.size)
        seen, keys = next(shot), Keys(shot, _LEAST, self._most)
        if "share" in state:
            subject, self.found = scaled(state["share"], track_size(self._run.size)) * np.float32(1 / 255), True
            subjects = [1 - subject if self._run.plan.only == "background" else subject]
        else:
            subjects = [self._outline(seen.frame)]
        yield self._with(seen.frame, subjects[0])
        waiting = list[Stretch]()
        while (stretch := keys.next(seen.pixels)) or waiting:
            if stretch:
                seen, between = stretch[-1]
                waiting.append(stretch)
                subjects.append(self._followed(seen.frame, subjects[-1], between.since))
            if _is_there(subjects[-1]):
                self._trace_back(waiting, subjects)
            while waiting and (not stretch or _is_there(subjects[-1]) or sum(map(len, waiting)) > self._late):
                yield from self._through(waiting.pop(0), subjects.pop(0), subjects[0])
