"""What is known of a moving picture, whether it is a file or a folder of frames."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ..errors import StyleError
from ..io.color import HLG, PQ
from ..io.sizes import Size
from ..io.source import Blank, Source
from ..ops.motion import Pixels

BT709, _BT601, LIMITED, FULL = 1, 6, 1, 2
Time = float | str | None


@dataclass(frozen=True)
class Color:
    """How YUV stands for colour, in H.273's numbers."""

    matrix: int = BT709
    range: int = LIMITED
    primaries: int = BT709
    transfer: int = BT709

    @property
    def hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    def matrix_for(self, size: Size) -> str:
        """Name the matrix for FFmpeg's scaler. Players take an untagged one as Rec. 709 from 720 lines up."""
        named = {BT709: "ITU709", 4: "FCC", 5: "ITU601", _BT601: "ITU601", 7: "SMPTE240M", 9: "BT2020", 10: "BT2020"}
        return named.get(self.matrix, "ITU709" if min(size) > 576 or max(size) >= 1280 else "ITU601")

    def written(self, size: Size) -> "Color":
        """Keep the range and matrix, and tag the matrix that was assumed if there was none. HDR becomes Rec. 709."""
        span = FULL if self.range == FULL else LIMITED
        if self.hdr:
            return Color(range=span)
        assumed = BT709 if self.matrix_for(size) == "ITU709" else _BT601
        return Color(assumed if self.matrix in (0, 2, 3) else self.matrix, span, self.primaries, self.transfer)


def accurate() -> int:
    """Return the scaler's flags. Its quick path is darker by a level or two."""
    flags = av.video.reformatter.Interpolation
    return flags.BICUBIC | flags.ACCURATE_RND | flags.FULL_CHR_H_INT


def seconds(time: float | str, name: str) -> Fraction:
    """Read seconds, M:SS or H:MM:SS.

    >>> float(seconds("1:02.5", "--start")), float(seconds(0.1, "--end"))
    (62.5, 0.1)
    """
    text = f"{time:f}" if isinstance(time, int | float) else str(time).strip()
    if not re.fullmatch(r"((\d{1,9}:)?\d{1,9}:(?=[0-5]?\d(\.|$)))?(\d{1,9}(\.\d{0,9})?|\.\d{1,9})", text):
        raise StyleError(f"{name} {time}: expected seconds, such as 4.5, or M:SS, such as 1:30")
    return sum((Fraction(part) * 60**power for power, part in enumerate(reversed(text.split(":")))), Fraction())


class Span(NamedTuple):
    """Seconds from the clip's beginning. It has the frames that begin at `start` or later, and before `end`."""

    start: Fraction = Fraction()
    end: Fraction | float = math.inf

    @classmethod
    def of(cls, start: Time, end: Time) -> "Span":
        span = cls(seconds(start or 0, "--start"), math.inf if end is None else seconds(end, "--end"))
        if span.end <= span.start:
            raise StyleError(f"--end {end}: must be later than the start")
        return span

    def refusal(self, path: Path) -> StyleError:
        where = "" if self == Span() else " from --start on" if self.end == math.inf else " between --start and --end"
        return StyleError(f"{path}: the video has no frames{where}")


class Timed(NamedTuple):
    """A frame, with its start and length in the clip's time base."""

    pts: int
    duration: int
    convert: Callable[[Size], tuple[Pixels, Pixels | None]]

    def pixels(self, size: Size, profile: bytes | None) -> tuple[Pixels, Pixels | None]:
        return self.convert(size)


def still_pixels(opening: Callable[[], Source], size: Size) -> tuple[Pixels, Pixels | None]:
    """Read a frame as a still is read. Unlike a still, it may be wholly transparent."""
    try:
        return opening().pixels(size, None)
    except Blank:
        return np.ones((*size, 3), np.float32), np.zeros(size, np.float32)


@dataclass(frozen=True)
class Clip:
    read: Callable[[], Iterator[Timed]]
    """Yield the frames of the span, upright, each with a later timestamp than the last."""
    files: list[Path]
    size: Size
    time_base: Fraction
    rate: Fraction
    frames: int
    """About how many."""
    transparent: bool
    color: Color = Color()
    """What to write."""
    aspect: Fraction = Fraction(1)
    """A pixel's width over its height."""
    origin: Fraction | None = None
    """For a file, the time in it at which the output begins."""
    notices: tuple[str, ...] = ()
    mended: bool = False
    """It was interlaced or mirrored."""
