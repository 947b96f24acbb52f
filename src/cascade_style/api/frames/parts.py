"""Follow the part that `only` names through a shot. A subject is outlined at key frames, and carried between them."""

from collections.abc import Iterator
from functools import cached_property, partial

import cv2
import numpy as np
import torch

from ...core.subject import subject_of
from ...io.source import Source
from ...ops.cutout import Matte
from ...ops.motion import Pixels, blurred, scaled
from ...ops.tracks import faded
from ..only import white_part
from .easel import Easel
from .keys import Keys, seen_in, track_size
from .shots import Frame, State

_LEAST, _MOST = 6, 12
"""Frames between outlines. A subject that enters is found no later than this."""
_SAME = 0.5
"""The share of the subject that a new outline must cover, or it is of some other thing."""


class Parts:
    def __init__(self, easel: Easel, most: int) -> None:
        self._easel, self._run, self._most = easel, easel.run, min(most, _MOST)
        self.found = isinstance(self._run.plan.only, Source)
        """Whether any frame has had the part."""

    @cached_property
    def _fixed(self) -> Pixels:
        assert isinstance(self._run.plan.only, Source)
        return white_part(self._run.plan.only, self._run.size, torch.device("cpu")).numpy()

    def _outline(self, frame: Frame, carried: Pixels | None) -> Pixels:
        """Return a small map of the subject: the same one as before, while that is in view."""
        picture, size = self._easel.picture(frame.source.pixels(self._run.size, None)[0]), track_size(self._run.size)

        def small(share: torch.Tensor | None) -> Pixels | None:
            return None if share is None else scaled(share.cpu().numpy(), size)

        found = small(subject_of(picture))
        if carried is not None and carried.mean() > 0.002:
            if found is None or (found * carried).sum() < _SAME * carried.sum():
                found = small(subject_of(picture, torch.from_numpy(carried)))
            found = carried if found is None else found
        self.found |= found is not None
        return np.zeros(size, np.float32) if found is None else found

    def _with(self, frame: Frame, subject: Pixels) -> Frame:
        """Fit a rough map to the frame's own edges."""
        pixels = torch.from_numpy(frame.source.pixels(self._run.size, None)[0]).permute(2, 0, 1)
        share = (
            Matte.of(torch.from_numpy(4 * subject - 2)[None], pixels)(pixels).numpy()
            if subject.max() > 0.25
            else 0 * subject
        )
        return self._part(frame, 1 - share if self._run.plan.only == "background" else share)

    def _part(self, frame: Frame, share: Pixels) -> Frame:
        return Frame(frame.source, cv2.convertScaleAbs(scaled(share, self._run.size), alpha=255))

    def of(self, frame: Frame) -> Frame:
        """Return a frame with its part, found with no regard to the others."""
        if isinstance(self._run.plan.only, Source):
            return self._part(frame, self._fixed)
        return self._with(frame, self._run.attempt(partial(self._outline, frame, None)))

    def shot(self, frames: Iterator[Frame], state: State) -> Iterator[Frame]:
        if isinstance(self._run.plan.only, Source):
            yield from map(self.of, frames)
            return
        shot = seen_in(frames, self._run.size)
        seen, keys = next(shot), Keys(shot, _LEAST, self._most)
        if "share" in state:
            subject, self.found = scaled(state["share"], track_size(self._run.size)) * np.float32(1 / 255), True
            subject = 1 - subject if self._run.plan.only == "background" else subject
        else:
            subject = self._run.attempt(partial(self._outline, seen.frame, None))
        yield self._with(seen.frame, subject)
        while stretch := keys.next(seen.pixels):
            seen, last, track = stretch[-1][0], subject, stretch[-1][1].since
            subject = self._run.attempt(partial(self._outline, seen.frame, track.carry(last) * track.fit))
            for each, (since, until, along) in stretch[:-1]:
                old, new = (1 - along) * (since.fit + 0.01), along * (until.fit + 0.01)
                yield self._with(
                    each.frame, faded(since.carry(last), until.carry(subject), blurred(new / (old + new), 1))
                )
            yield self._with(seen.frame, subject)
