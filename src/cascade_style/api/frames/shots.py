"""Frames, and the shots that cuts part them into."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from ...io.sizes import Size
from ...ops.motion import Pixels, Step, is_cut

THUMBNAIL = 96, 96
State = dict[str, NDArray[Any]]


class Readable(Protocol):
    def pixels(self, size: Size, profile: bytes | None) -> tuple[Pixels, Pixels | None]: ...


@dataclass(eq=False)
class Frame:
    """It stays as it was read until its pixels are asked for, since many frames wait for the next key frame."""

    source: Readable
    share: NDArray[Any] | None = field(default=None, repr=False)
    """The part that is styled, as `(H, W)` bytes, if not all is."""
    steps: tuple[Step, Step] | None = field(default=None, repr=False)
    """Its motion to the frame before and from it, if following that part has found it already."""


class Styled(NamedTuple):
    source: Any
    pixels: Pixels
    alpha: Pixels | None
    state: State | None
    """What it takes to carry on from this frame, or None if that cannot be done."""


def shots(sources: Iterable[Readable]) -> Iterator[Iterator[Frame]]:
    before, count = None, 0

    def number(source: Readable) -> int:
        nonlocal before, count
        small = source.pixels(THUMBNAIL, None)[0]
        before, count = small, count + (before is not None and is_cut(before, small))
        return count

    return (map(Frame, shot) for _, shot in itertools.groupby(sources, number))
