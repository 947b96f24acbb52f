"""Read a clip's frames, upright and in RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from ..errors import StyleError
from ..io.color import HLG, PQ
from ..io.files import open_input
from ..io.hdr import to_standard
from ..io.sizes import Size, check_size

Pixels = NDArray[np.float32]
BT709, UNSPECIFIED, _BT601, LIMITED, FULL = 1, 2, 6, 1, 2
# FFmpeg would follow a playlist to other files and hosts, so only plain containers are read.
_CONTAINERS = "mov,mp4,m4a,3gp,3g2,mj2,matroska,webm,avi,mpegts,mpeg,flv,ogg,asf,gif,mxf,dv,yuv4mpegpipe"


def _fraction(ratio: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with open_input(path) as file:
        try:
            with av.open(
                file, "r", options={"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
            ) as container:
                yield container
        except (av.FFmpegError, OSError) as error:
            raise StyleError(f"{path}: not a video in a known format, or truncated or damaged") from error


@dataclass(frozen=True)
class Color:
    """How YUV stands for colour, in H.273's numbers."""

    matrix: int
    range: int
    primaries: int
    transfer: int

    @property
    def hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    def matrix_for(self, size: Size) -> str:
        """Name the matrix for FFmpeg's scaler. Players take an untagged one as Rec. 709 from 720 lines up."""
        named = {BT709: "ITU709", 4: "FCC", 5: "ITU601", _BT601: "ITU601", 7: "SMPTE240M", 9: "BT2020", 10: "BT2020"}
        return named.get(self.matrix, "ITU709" if min(size) > 576 or max(size) >= 1280 else "ITU601")


@dataclass(frozen=True)
class Clip:
    path: Path
    stored: Size
    turns: int
    """Quarter turns, anticlockwise, that bring it upright."""
    color: Color
    time_base: Fraction
    rate: Fraction
    aspect: Fraction
    """A stored pixel's width over its height."""
    frames: int
    """About how many."""
    subtitled: bool

    @classmethod
    def open(cls, path: Path) -> "Clip":
        with opened(path) as container:
            if not container.streams.video:
                raise StyleError(f"{path}: there is no video in this file")
            stream = container.streams.video[0]
            check_size(str(path), stream.codec_context.width, stream.codec_context.height)
            first = next(container.decode(stream), None)
            if first is None:
                raise StyleError(f"{path}: the video has no frames")
            color = Color(first.colorspace, first.color_range, first.color_primaries, first.color_trc)
            if first.format.is_rgb or first.format.has_palette:
                color = Color(BT709, LIMITED, BT709, BT709)
            rate = _fraction(stream.average_rate or stream.guessed_rate or 25)
            count = stream.frames or round((container.duration or 0) / av.time_base * rate)
            aspect, time_base = _fraction(stream.sample_aspect_ratio or 1), _fraction(stream.time_base or 1 / rate)
            return cls(
                path,
                (first.height, first.width),
                round(first.rotation / 90) % 4,
                color,
                time_base,
                rate,
                aspect,
                max(1, count),
                bool(container.streams.subtitles),
            )

    def turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self.turns % 2 else size

    @property
    def size(self) -> Size:
        return self.turned(self.stored)

    def read(self) -> Iterator[av.VideoFrame]:
        """Yield the frames, each with a timestamp later than the last."""
        with opened(self.path) as container:
            stream, last = container.streams.video[0], None
            stream.codec_context.thread_type = "AUTO"
            for frame in container.decode(stream):
                if frame.pts is None or (last is not None and frame.pts <= last):
                    frame.pts = 0 if last is None else last + max(1, round(1 / self.rate / self.time_base))
                last = frame.pts
                yield frame

    def pixels(self, frame: av.VideoFrame, size: Size) -> Pixels:
        """Return `(H, W, 3)` from 0 to 1."""
        height, width = self.turned(size)
        deep = self.color.hdr or frame.format.components[0].bits > 8
        rgb: NDArray = frame.reformat(
            width,
            height,
            "rgb48le" if deep else "rgb24",
            self.color.matrix_for(self.stored),
            interpolation=accurate(),
            src_color_range=FULL if self.color.range == FULL or frame.format.is_rgb else LIMITED,
            dst_color_range=FULL,
        ).to_ndarray()
        rgb = np.ascontiguousarray(np.rot90(rgb, self.turns))
        return (
            to_standard(rgb, self.color.transfer) if self.color.hdr else rgb * np.float32(1 / (65535 if deep else 255))
        )


def accurate() -> int:
    """Return the scaler's flags. Its quick path is darker by a level or two."""
    flags = av.video.reformatter.Interpolation
    return flags.BICUBIC | flags.ACCURATE_RND | flags.FULL_CHR_H_INT
