"""Small clips, written and read."""

from fractions import Fraction

import av
import numpy as np
from conftest import EXAMPLES, example

from cascade_style.video.clip import accurate

SCENE, STYLE = np.asarray(example("palace", (384, 256))), EXAMPLES / "cafe.jpg"


def write(
    path, frames, times=None, pixel_format="yuv444p", sound=None, rotation=0, matrix="ITU709", options=None, **tags
):
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", 25, {"crf": "1", **(options or {})})
        codec = stream.codec_context
        (codec.height, codec.width), codec.pix_fmt = frames[0].shape[:2], pixel_format
        codec.time_base = stream.time_base = Fraction(1, 1000)
        for name, value in {"colorspace": 1, "color_range": 1, **tags}.items():
            setattr(codec, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        if sound:
            track = out.add_stream(sound, 8000, layout="mono")
            tone = av.AudioFrame.from_ndarray(
                (9000 * np.sin(np.arange(4000) / 3)).astype(np.int16)[None], "s16", "mono"
            )
            tone.sample_rate, tone.pts = 8000, 0
            out.mux([*track.encode(tone), *track.encode()])
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(pixels), "rgb24" if pixels.dtype == np.uint8 else "rgb48le"
            )
            frame = frame.reformat(
                format=pixel_format, dst_colorspace=matrix, dst_color_range=tags.get("color_range", 1)
            )
            frame.pts, frame.time_base = times[index] if times else 40 * index, Fraction(1, 1000)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())


def read(path):
    with av.open(path) as clip:
        return list(clip.decode(video=0))


def pixels(path):
    return np.stack([frame.to_ndarray(format="rgb24", interpolation=accurate()) for frame in read(path)]).astype(float)


def pan(count, step=3):
    return [SCENE[60:188, step * i : step * i + 192] for i in range(count)]
