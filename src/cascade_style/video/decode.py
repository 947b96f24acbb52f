"""Read a video file's frames: in order, whole, upright and in RGB."""

import itertools
import math
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from numpy.typing import NDArray

from ..errors import StyleError
from ..io.files import open_input
from ..io.hdr import to_standard
from ..io.read import open_picture
from ..io.sizes import Size, check_size
from ..ops.motion import Pixels
from .clip import FULL, LIMITED, Clip, Color, Span, Timed, accurate, still_pixels

# FFmpeg would follow a playlist to other files and hosts, so only plain containers are read.
_CONTAINERS = "mov,mp4,m4a,3gp,3g2,mj2,matroska,webm,avi,mpegts,mpeg,flv,ogg,asf,gif,apng,webp_anim,mxf,dv,yuv4mpegpipe"
_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's own decoders for these pass over the transparency."""
_UNREADABLE = "not a video in a known format, or truncated or damaged"
_SLACK = Fraction(1, 1000)
"""Containers round their times, so a frame this close to a time counts as at it."""


def fraction(ratio: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with open_input(path) as file:
        try:
            container = av.open(file, "r", options={"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"})
        except (av.FFmpegError, OSError) as error:
            raise StyleError(f"{path}: {_UNREADABLE}") from error
        with container:
            yield container


def pulled(graph: Graph, frame: Any) -> Iterator[Any]:
    """Give a chain of filters a frame, or None at the end, and yield what it then has ready."""
    graph.push(frame)
    while True:
        try:
            yield graph.pull()
        except (av.BlockingIOError, av.EOFError):
            return


class Turn(NamedTuple):
    """What brings a stored frame upright."""

    transposed: bool = False
    down: int = 1
    across: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Turn":
        """Read the display matrix, which sends (x, y) to (ax + cy, bx + dy), to the nearest quarter turn."""
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return cls(transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def sized(self, size: Size) -> Size:
        return (size[1], size[0]) if self.transposed else size

    def __call__(self, x: NDArray) -> NDArray:
        return np.ascontiguousarray((x.swapaxes(0, 1) if self.transposed else x)[:: self.down, :: self.across])


def _rate(stream: av.VideoStream) -> Fraction:
    return fraction(stream.average_rate or stream.guessed_rate or 25)


def _from_key_frame(packets: Iterator[av.Packet], first: Fraction) -> Iterator[av.Packet]:
    """Skip to the last key frame that is due by this timestamp. Seeking can overshoot it, in some containers."""
    waiting = list[av.Packet]()
    for packet in packets:
        if (at := packet.dts if packet.pts is None else packet.pts) is None or at > first:
            return itertools.chain(iter(waiting), [packet], packets)
        if packet.is_keyframe:
            waiting.clear()
        waiting.append(packet)
    return iter(waiting)


def _decoded(container: InputContainer, start: Fraction | None) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    codec, packets = stream.codec_context, container.demux(stream)
    if codec.name in _WITH_ALPHA and "1" in (stream.metadata.get(key) for key in ("alpha_mode", "ALPHA_MODE")):
        codec = av.CodecContext.create(_WITH_ALPHA[codec.name], "r")  # type: ignore[assignment]
    codec.thread_type, stored_at = "AUTO", deque[int | None]()
    for packet in packets if start is None else _from_key_frame(packets, start / fraction(stream.time_base or 1)):
        if container.format.name == "avi" and packet.size:  # It has only the order of storing, which B-frames upset.
            stored_at.append(packet.dts)
        for frame in codec.decode(packet):
            frame.pts = stored_at.popleft() if stored_at else frame.pts
            yield frame


def _progressive(frames: Iterable[av.VideoFrame], time_base: Fraction) -> Iterator[av.VideoFrame]:
    """Make each interlaced frame whole from its first field."""
    graph, times = None, deque[tuple[int | None, int]]()

    def timed(wholes: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        for whole in wholes:
            whole.pts, whole.duration = times.popleft()
            yield whole

    for frame in frames:
        if graph is None and frame.interlaced_frame:
            graph = Graph()
            source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=time_base)
            graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
            graph.configure()
        times.append((frame.pts, frame.duration))
        yield from timed(pulled(graph, frame) if graph else [frame])
    yield from timed(pulled(graph, None) if graph else [])


def _frames(path: Path, start: Fraction | None, end: Fraction | float, woven: bool = False) -> Iterator[av.VideoFrame]:
    """Yield those that are due between two of the file's times."""
    with opened(path) as container:
        stream, last = container.streams.video[0], None
        time_base = fraction(stream.time_base or 1)
        usual, frames = max(1, round(1 / _rate(stream) / time_base)), _decoded(container, start)
        try:
            for frame in frames if woven else _progressive(frames, time_base):
                if frame.pts is None or (last is not None and frame.pts <= last):
                    frame.pts = 0 if last is None else last + usual
                last, frame.duration = frame.pts, frame.duration or usual
                if last * time_base + _SLACK >= end:
                    return
                if start is None or last * time_base + _SLACK >= start:
                    yield frame
        except (av.FFmpegError, OSError) as error:
            raise StyleError(f"{path}: {_UNREADABLE}") from error


def _pixels(
    frame: av.VideoFrame, color: Color, turn: Turn, transparent: bool, scaler: Callable[[Size], Any], size: Size
) -> tuple[Pixels, Pixels | None]:
    deep = color.hdr or frame.format.components[0].bits > 8
    height, width = (frame.height, frame.width) if transparent else turn.sized(size)
    codes: NDArray = (
        scaler((height, width))
        .reformat(
            frame,
            width,
            height,
            (("rgb24", "rgb48le"), ("rgba", "rgba64le"))[transparent][deep],
            color.matrix_for((frame.height, frame.width)),
            interpolation=accurate(),
            src_color_range=FULL if color.range == FULL or frame.format.is_rgb else LIMITED,
            dst_color_range=FULL,
        )
        .to_ndarray()
    )
    codes = turn(codes)
    if transparent:
        return still_pixels(partial(open_picture, codes), size)
    return to_standard(codes, color.transfer) if color.hdr else codes * np.float32(1 / (65535 if deep else 255)), None


def _has_alpha(frame: av.VideoFrame) -> bool:
    return frame.format.has_palette or any(component.is_alpha for component in frame.format.components)


def open_video(path: Path, span: Span) -> Clip:
    with opened(path) as container:
        if not container.streams.video:
            raise StyleError(f"{path}: there is no video in this file")
        stream = container.streams.video[0]
        if stream.codec_context is None:
            raise StyleError(f"{path}: its video is in a codec that cannot be read")
        check_size(str(path), stream.codec_context.width, stream.codec_context.height)
        rate, aspect, time_base = (
            _rate(stream),
            fraction(stream.sample_aspect_ratio or 1),
            fraction(stream.time_base or 1),
        )
        length = stream.frames / rate if stream.frames else (container.duration or 0) / av.time_base
        heard = [t.start_time * fraction(t.time_base or 1) for t in container.streams.audio if t.start_time is not None]
        subtitled = bool(container.streams.subtitles)
    if (first := next(_frames(path, None, math.inf, woven=True), None)) is None:
        raise Span().refusal(path)
    zero = min([(first.pts or 0) * time_base, *heard])
    frames = partial(_frames, path, zero + span.start if span.start else None, zero + span.end)
    if (opening := next(frames(), None)) is None:
        raise span.refusal(path)
    stored, turn = (first.height, first.width), Turn.of(first)
    color = Color(first.colorspace, first.color_range, first.color_primaries, first.color_trc)
    color = Color() if first.format.is_rgb or first.format.has_palette else color
    # Many files have room for transparency, and leave it unused.
    transparent = _has_alpha(first) and any(x.to_ndarray(format="rgba")[..., 3].min() < 254 for x in frames())
    origin = (opening.pts or 0) * time_base if span.start else zero
    notices = {
        "The clip is HDR; the output is standard range, in Rec. 709.": color.hdr,
        "The clip's subtitles are left out.": subtitled,
        "The clip is interlaced; the output is not.": first.interlaced_frame,
    }

    def read() -> Iterator[Timed]:
        scaler = cache(lambda size: av.video.reformatter.VideoReformatter())  # One is slow to set up.
        for frame in frames():
            pts = (frame.pts or 0) - round(origin / time_base)
            yield Timed(pts, frame.duration, partial(_pixels, frame, color, turn, transparent, scaler))

    return Clip(
        read,
        [path],
        turn.sized(stored),
        time_base,
        rate,
        max(1, round((min(length, span.end) - span.start) * rate)),
        transparent,
        color.written(stored),
        1 / aspect if turn.transposed else aspect,
        origin,
        tuple(text for text, holds in notices.items() if holds),
        first.interlaced_frame or turn.down * turn.across != (-1 if turn.transposed else 1),
    )
