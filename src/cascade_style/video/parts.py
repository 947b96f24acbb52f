"""Write styled frames as short parts, each whole or not at all."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer

from ..io.files import replacing
from ..io.sizes import Size
from ..ops.motion import Pixels
from .clip import FULL, Clip, accurate
from .formats import Codec

Add = Callable[[Pixels, Pixels | None], None]
_WAITING = 4


def stored_size(size: Size, codec: Codec) -> Size:
    """H.264 plays everywhere only with halved chroma, which needs even sides."""
    even = codec.name == "libx264" and codec.pixels == "yuv420p"
    return size[0] + size[0] % 2 * even, size[1] + size[1] % 2 * even


def _frame(pixels: Pixels, alpha: Pixels | None, codec: Codec) -> av.VideoFrame:
    if codec.alpha:
        pixels = np.dstack([pixels, np.ones_like(pixels[..., 0]) if alpha is None else alpha])
    elif alpha is not None:
        pixels = (pixels - 1) * alpha[..., None] + 1
    codes, size = cv2.convertScaleAbs(pixels, alpha=255), (pixels.shape[0], pixels.shape[1])
    if (stored := stored_size(size, codec)) != size:
        codes = cv2.copyMakeBorder(codes, 0, stored[0] - size[0], 0, stored[1] - size[1], cv2.BORDER_REPLICATE)
    return av.VideoFrame.from_numpy_buffer(codes, "rgba" if codec.alpha else "rgb24")


@contextmanager
def part(path: Path, clip: Clip, size: Size, codec: Codec) -> Iterator[Add]:
    """Yield a function that adds a frame. The frames get their true times when the parts are joined.

    A frame is encoded while the next is styled.
    """
    with replacing(path) as draft, draft.open("wb") as file, av.open(file, "w", codec.parts) as container:
        stream: Any = container.add_stream(codec.name, clip.rate, codec.options)
        context, count, scaler = stream.codec_context, itertools.count(), av.video.reformatter.VideoReformatter()
        (context.height, context.width), context.pix_fmt = stored_size(size, codec), codec.pixels
        if is_yuv := codec.pixels.startswith("yuv"):
            context.sample_aspect_ratio = clip.aspect
            context.colorspace, context.color_range = clip.color.matrix, clip.color.range
            context.color_primaries, context.color_trc = clip.color.primaries, clip.color.transfer

        def encode(frame: av.VideoFrame) -> None:
            if is_yuv:
                frame = scaler.reformat(
                    frame,
                    format=codec.pixels,
                    dst_colorspace=clip.color.matrix_for(size),
                    interpolation=accurate(),
                    src_color_range=FULL,
                    dst_color_range=clip.color.range,
                )
            frame.pts, frame.time_base = next(count), 1 / clip.rate
            container.mux(stream.encode(frame))

        with ThreadPoolExecutor(1) as encoder:
            waiting = deque[Future[None]]()

            def add(pixels: Pixels, alpha: Pixels | None) -> None:
                waiting.append(encoder.submit(encode, _frame(pixels, alpha, codec)))
                if len(waiting) > _WAITING:
                    waiting.popleft().result()

            yield add
            for task in waiting:
                task.result()
        container.mux(stream.encode())


@contextmanager
def opened_part(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file, av.open(file, "r") as container:
        yield container


def packets_of(parts: list[Path]) -> Iterator[av.Packet]:
    for path in parts:
        with opened_part(path) as container:
            yield from (packet for packet in container.demux(video=0) if packet.size)
