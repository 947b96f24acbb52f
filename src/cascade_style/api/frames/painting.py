"""Paint a shot's key frames, and carry their paint to the frames between."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np
import torch

from ...core.fitted import Fitted
from ...core.method import area
from ...kernels.buffers import give_back
from ...methods import Optimize
from ...ops.lut import Lut, fit_lut
from ...ops.motion import Pixels, blurred, grown, palette, ramp, scaled
from ...ops.tracks import faded, mixed
from .easel import Easel, as_array, looked_up
from .keys import Between, Extra, Keys, Seen, Stretch, seen_in
from .shots import THUMBNAIL, Frame, State, Styled

Paint = Callable[[Pixels], Pixels]
_STEPS_A_FRAME = 1.0
"""What painting may cost, in steps at the frame's size, for each frame of a shot in which everything moves."""
_RESAMPLING, _STRETCH = 0.1, math.log(1.2)
"""The wear of resampling paint once, and the stretch that wears it out."""
_TORN = 0.4, 0.7
"""Paint that is stretched this far is streaks. It gives way to strokes that only the camera has moved."""
_DISSOLVE = 10
"""The fewest frames over which worn paint gives way to new."""
_DRIFT = 0.2
"""How far a shot's palette goes before the statistics that were taken of it no longer serve."""


@dataclass(frozen=True)
class Key:
    pixels: Pixels
    paint: Pixels
    reference: Pixels
    """A small copy of the scene as it was when each place was painted, so that a slow change is noticed too."""
    wear: Pixels
    """How much of its crispness the paint has lost, where 1 calls for new paint."""
    renewed: Pixels
    """How far the paint is other than the last key frame's."""

    def copy(self, pixels: Pixels) -> Pixels:
        return self.paint.copy()

    @cached_property
    def colors(self) -> Lut:
        """What the scene's colours became."""
        before, after = (torch.from_numpy(scaled(x, THUMBNAIL)).view(-1, 3) for x in (self.pixels, self.paint))
        return fit_lut(before, after, 17, 30)[0]

    @cached_property
    def strokes(self) -> Pixels:
        """The fine marks that those colours leave out, without the strongest, which are outlines."""
        rest = self.paint - looked_up(self.colors, blurred(self.pixels, 1))
        rest -= blurred(rest, 4)
        return rest.clip(-1.5 * rest.std(), 1.5 * rest.std())


def _carried(last: Key, coming: Key, between: Between, pixels: Pixels | None = None) -> Pixels:
    """Take the last key frame's paint where it fits, and the next one's for what has come into view.

    Given the frame's pixels, it also mends what neither shows.
    """
    since, until, along = between
    dissolved = along * ramp(until.carry(coming.renewed), 0, 0.25) * until.clear
    old = since.clear * (1 - dissolved)
    share = (1 - old) * (until.clear + (1 - until.clear) * (until.fit + 0.1 * along) / (since.fit + until.fit + 0.1))
    paint = since.carry(last.paint, cv2.INTER_CUBIC)
    if share.max() > 0.02:
        paint = mixed(paint, until.carry(coming.paint, cv2.INTER_CUBIC), share)
    if pixels is not None and (holes := blurred(1 - (since.fit + share * (until.fit - since.fit)), 1)).max() > 0.3:
        # What the paint was made for is taken out of it, and what is there now is put in.
        shown = faded(since.carry(last.pixels), until.carry(coming.pixels), share)
        now, then = (looked_up(coming.colors, x) for x in (pixels, shown))
        mended = paint + now - then
        if (torn := blurred(grown(ramp(faded(since.stretch, until.stretch, share), *_TORN), 4), 2)).max() > 0.3:
            mended = faded(mended, now + until.rigid.carry(coming.strokes, cv2.INTER_CUBIC), torn)
        paint = faded(paint, mended, ramp(holes, 0.3, 0.8))
    return paint.clip(0, 1)


class Painter:
    """A method's statistics are held through a shot. An optimiser starts from the paint that is already there."""

    def __init__(self, easel: Easel, most: int) -> None:
        self._easel, self._run, self._most = easel, easel.run, most
        self._fitted = dict[torch.device, Fitted]()
        self._fitted_on = np.empty(0, np.float32)

    def _painted(self, seen: Seen, held: tuple[Pixels, Pixels] | None = None) -> Pixels:
        easel, method, context = self._easel, self._run.method, self._run.context
        pixels, cover = easel.read(seen.frame)
        across, down = (round(x * self._run.size[1]) for x in seen.origin.tolist())
        job = replace(easel.on(easel.picture(pixels, cover)), origin=(down, across))
        if isinstance(method, Optimize):
            start = held and (easel.tensor(held[0]), easel.tensor(held[1][..., None]))
            return as_array(method.run(replace(job, held=start), context))
        if not self._fitted_on.size:
            self._fitted_on = pixels
            made, fitted = method.fit(job, context)
            self._fitted = {context.device: fitted}
            return as_array(made)
        if context.device not in self._fitted:  # After an interruption, or on going back to the CPU.
            self._fitted = {context.device: method.fit(easel.on(easel.picture(self._fitted_on)), context)[1]}
        return as_array(method.run(replace(job, fitted=self._fitted[context.device]), context))

    def _has_drifted(self, scene: Pixels) -> bool:
        if not self._fitted_on.size:
            return False
        then, now = (scaled(x, THUMBNAIL) for x in (self._fitted_on, scene))
        return bool(np.abs(palette(then) - palette(now)).sum() > _DRIFT or now.std() > 1.5 * then.std() + 0.01)

    def _next(self, last: Key, stretch: Stretch, under: tuple[Pixels, Pixels] | None = None) -> Key:
        """Paint only what is new or worn. For an extra key frame, `under` is the paint that it has, and where."""
        seen, track = stretch[-1][0], stretch[-1][1].since
        pixels, paint = self._easel.read(seen.frame)[0], track.carry(last.paint, cv2.INTER_LANCZOS4).clip(0, 1)
        wear = track.carry(last.wear) + blurred(_RESAMPLING * track.moved + track.stretch / _STRETCH, 3)
        clear, reference = track.clear, track.carry(last.reference, cv2.INTER_LANCZOS4)
        if under:
            paint, reference = mixed(paint, *under), faded(reference, seen.pixels, under[1])
            wear, clear = wear * (1 - under[1]), np.maximum(clear, under[1])
        elif self._has_drifted(pixels):
            self._fitted_on, wear = np.empty(0, np.float32), wear + 3
        renewed = 1 - clear * (1 - ramp(wear, 0.85, 1) * min(1, len(stretch) / _DISSOLVE))
        if renewed.max() > 0.3 or renewed.mean() > 0.02:
            fresh = self._run.attempt(partial(self._painted, seen, (paint, clear)))
            paint = mixed(paint, fresh, renewed).clip(0, 1)
        else:
            renewed = np.zeros_like(renewed)
        return Key(pixels, paint, faded(reference, seen.pixels, renewed), wear * (1 - renewed), renewed)

    def _between(self, first: Key, final: Key, stretch: Stretch, least: int) -> Iterator[tuple[Frame, Paint]]:
        """Yield the frames between two key frames. Extra ones serve only where those two do not."""
        extra, wide = Extra(stretch, least), dict(stretch)
        if not extra.needed:
            yield from ((seen.frame, partial(_carried, first, final, between)) for seen, between in stretch[:-1])
            return

        def under(seen: Seen) -> tuple[Pixels, Pixels]:
            return _carried(first, final, wide[seen]), wide[seen].clear

        def patched(seen: Seen, patch: Paint, pixels: Pixels) -> Pixels:
            return mixed(patch(pixels), *under(seen)).clip(0, 1)

        last = first
        while part := extra.next(last.reference):
            end = part[-1][0]
            key = final if end is stretch[-1][0] else self._next(last, part, under(end))
            for seen, between in part[:-1]:
                yield seen.frame, partial(patched, seen, partial(_carried, last, key, between))
            if key is not final:
                yield end.frame, key.copy
            last = key

    def shot(self, frames: Iterator[Frame], state: State) -> Iterator[Styled]:
        """A `state` is that of the first frame, which is then not painted again."""
        easel, size = self._easel, self._run.size
        least = max(4, math.ceil(self._run.steps / area(size) / _STEPS_A_FRAME))
        shot = seen_in(frames, size, state.get("origin"))
        seen, keys = next(shot), Keys(shot, least, self._most)
        self._fitted, self._fitted_on = {}, state.get("fitted_on", np.empty(0, np.float32))
        paint = state["paint"] if "paint" in state else self._run.attempt(partial(self._painted, seen))
        zeros = np.zeros_like(seen.pixels[..., 0])
        key = Key(
            easel.read(seen.frame)[0], paint, state.get("reference", seen.pixels), state.get("wear", zeros), zeros
        )
        while True:
            state = {"paint": key.paint, "reference": key.reference, "wear": key.wear}
            yield easel.styled(seen.frame, key.copy, state | {"fitted_on": self._fitted_on, "origin": seen.origin})
            if not (stretch := keys.next(key.reference)):
                return
            last, key, seen = key, self._next(key, stretch), stretch[-1][0]
            yield from (easel.styled(frame, paint, None) for frame, paint in self._between(last, key, stretch, least))
            del stretch
            give_back()
