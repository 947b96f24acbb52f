"""What a clip is written as."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import StyleError


@dataclass(frozen=True)
class Codec:
    """None has B-frames, so that parts join with no reordering between them."""

    name: str
    pixels: str
    options: dict[str, str] = field(default_factory=dict)
    parts: str = "nut"
    """The container of the parts."""

    @property
    def alpha(self) -> bool:
        return self.pixels.startswith(("rgba", "yuva"))


H264 = Codec("libx264", "yuv420p", {"crf": "17", "preset": "veryfast", "bf": "0", "threads": "2"})
_VP9 = Codec(
    "libvpx-vp9",
    "yuv420p",
    {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1", "lag-in-frames": "0"},
    "matroska",
)
_PNG = Codec("png", "rgb24", {"compression_level": "3", "pred": "up"})
_CLEAR_VP9, _CLEAR_PNG = replace(_VP9, pixels="yuva420p"), replace(_PNG, pixels="rgba")
_PRORES = Codec("prores_ks", "yuva444p10le", {"profile": "4444", "bits_per_mb": "1500"}, "mov")
_PORTABLE = frozenset({"aac", "mp3", "mp3float", "ac3", "eac3", "alac"})


@dataclass(frozen=True)
class Format:
    container: str | None
    """None is a folder of frames."""
    opaque: Codec
    transparent: Codec
    sound: str | None = None
    """What sound is converted to, if it holds any."""
    copies: frozenset[str] | None = None
    """The sound that players take in it as it is. None is any."""

    @property
    def is_video(self) -> bool:
        return self.sound is not None


_MP4 = Format("mp4", H264, H264, "aac", _PORTABLE)
_FORMATS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": Format("mov", H264, _PRORES, "aac", _PORTABLE),
    ".mkv": Format("matroska", H264, _CLEAR_VP9, "aac"),
    ".webm": Format("webm", _VP9, _CLEAR_VP9, "libopus", frozenset({"opus", "vorbis"})),
    ".gif": Format("gif", _PNG, _CLEAR_PNG),
}
FOLDER = Format(None, _PNG, _CLEAR_PNG)


def format_of(path: Path) -> Format:
    if path.suffix.lower() in _FORMATS:
        return _FORMATS[path.suffix.lower()]
    if path.suffix and not path.is_dir():
        raise StyleError(
            f"{path}: cannot write this format; end the name with {', '.join(_FORMATS)}, or nothing for a folder"
        )
    return FOLDER
