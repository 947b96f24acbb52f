"""Clips whose motion is known: a pan by parts of a pixel, a zoom, a subject that crosses, and a cut."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

import cascade_style as cs

RATE, COUNT = 25, 250
KINDS = "pan", "zoom", "crossing", "cut"


class Scene:
    """Ten seconds of palace.jpg, through a window of this width."""

    def __init__(self, pictures: Path, kind: str, width: int = 1280) -> None:
        self.pictures, self.kind, self.size = pictures, kind, (width, width * 9 // 16)
        self.unit = width / 1280
        self._ground = self._read("palace", 2000)

    def _read(self, name: str, width: int) -> np.ndarray:
        picture = Image.open(self.pictures / f"{name}.jpg").convert("RGB")
        size = round(width * self.unit), round(width * self.unit * picture.height / picture.width)
        return np.asarray(picture.resize(size, Image.Resampling.LANCZOS))

    @cached_property
    def _subject(self) -> np.ndarray:
        sitter, share = self._read("astronaut", 470), cs.find_subject(self.pictures / "astronaut.jpg").pixels[..., 0]
        return np.dstack([sitter, np.uint8(255 * cv2.resize(share, sitter.shape[1::-1]))])

    @cached_property
    def _elsewhere(self) -> np.ndarray:
        return self._read("gate", 2000)

    def camera(self, index: int) -> np.ndarray:
        """Return the map from a frame's places to the ground's."""
        if self.kind == "zoom":
            scale = 1.3 * 0.5 ** (index / COUNT)
            left, top = 1400 - 900 * scale, 330 - 230 * scale
        else:
            scale, left, top = 1, 80 + 2.5 * index, 60 + 0.3 * index
        return np.array([[scale, 0, left * self.unit], [0, scale, top * self.unit], [0, 0, 1]])

    def is_elsewhere(self, index: int) -> bool:
        return self.kind == "cut" and 4 * RATE <= index < 6 * RATE

    def warped(self, x: np.ndarray, matrix: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        return cv2.warpAffine(
            x, matrix[:2], self.size, flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP, borderMode=border
        )

    def place(self, index: int) -> np.ndarray:
        """Return the map from a frame's places to the subject's, which walks in from the left and out at the right."""
        left, top = 7.3 * index - 520, 270 + 12 * np.sin(index / 4)
        return np.array([[1, 0, -left * self.unit], [0, 1, -top * self.unit], [0, 0, 1]])

    def subject(self, index: int) -> np.ndarray:
        return self.warped(self._subject, self.place(index), cv2.BORDER_CONSTANT)

    def __call__(self, index: int) -> np.ndarray:
        frame = self.warped(self._elsewhere if self.is_elsewhere(index) else self._ground, self.camera(index))
        if self.kind != "crossing":
            return frame
        subject = self.subject(index)
        return np.uint8(frame + (subject[..., :3] - np.float32(frame)) * subject[..., 3:] / 255 + 0.5)


def write(path: Path, scene: Scene, indices: Iterable[int]) -> None:
    with av.open(path, "w") as clip:
        stream = clip.add_stream("libx264", RATE, {"crf": "20", "preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = scene.size
        stream.codec_context.colorspace = 1
        for index in indices:
            made = av.VideoFrame.from_ndarray(scene(index)).reformat(format="yuv420p", dst_colorspace="ITU709")
            clip.mux(stream.encode(made))
        clip.mux(stream.encode())
