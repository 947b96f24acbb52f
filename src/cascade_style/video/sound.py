"""Carry a clip's sound to the output: copied where it can be, and otherwise converted."""

import io
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.filter import Graph

from ..errors import StyleError
from .decode import fraction, opened, pulled
from .formats import Format

_LAYOUTS = "mono", "stereo", "3.0", "4.0", "5.0", "5.1", "6.1", "7.1"
_TRIAL_SECONDS, _RUN_UP = 1, Fraction(1, 10)
"""A decoder needs a little of what went before the start. Matroska cannot hide that in a copy."""
_FAILURES = av.FFmpegError, ValueError
Ways = dict[int, bool]
"""Whether each track, by its index, is copied."""


class _Copy:
    def __init__(self, track: av.AudioStream, out: OutputContainer) -> None:
        self._stream = out.add_stream_from_template(track)

    def __call__(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        if packet is not None:
            packet.stream = self._stream
            yield packet


class _Conversion:
    """It starts at time 0, and fills gaps with silence, so that the sound stays in step."""

    _graph: Graph | None = None
    _kind: tuple[int, str, str] | None = None

    def __init__(self, track: av.AudioStream, out: OutputContainer, codec: str) -> None:
        rates = [rate for rate in av.Codec(codec, "w").audio_rates or () if rate <= 48000]
        rate = min((x for x in rates if x >= track.codec_context.rate), default=48000)
        channels = track.codec_context.channels
        layout = _LAYOUTS[channels - 1] if 0 < channels <= len(_LAYOUTS) else "stereo"
        self._stream: Any = out.add_stream(
            codec, rate, layout="quad" if (codec, layout) == ("libopus", "4.0") else layout
        )
        self._goal: Any = self._stream.codec_context
        self._track, self._samples = track, 0
        self._goal.bit_rate = min(80_000, 4 * rate) * av.AudioLayout(layout).nb_channels

    def _filters(self, frame: av.AudioFrame) -> Graph:
        graph, goal = Graph(), self._goal
        given: dict[str, Any] = {
            "sample_rate": frame.sample_rate,
            "format": frame.format.name,
            "time_base": frame.time_base,
        }
        graph.link_nodes(
            graph.add_abuffer(**given, layout=frame.layout.name),
            graph.add(
                "aresample", f"async=1:min_hard_comp=0.02:first_pts={self._samples * frame.sample_rate // goal.rate}"
            ),
            graph.add("aformat", f"f={goal.format.name}:r={goal.rate}:cl={goal.layout.name}"),
            graph.add("abuffersink"),
        ).configure()
        return graph

    def _encoded(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        for ready in pulled(self._graph, frame) if self._graph else ():
            ready.pts, ready.time_base = self._samples, Fraction(1, self._goal.rate)
            self._samples += ready.samples
            yield from self._stream.encode(ready)

    def __call__(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        frames: list[av.AudioFrame] = []
        with suppress(av.InvalidDataError):  # A damaged packet is a moment's silence, as it is in a player.
            frames = self._track.codec_context.decode(packet)
        for frame in frames:
            if (kind := (frame.sample_rate, frame.format.name, frame.layout.name)) != self._kind:  # As broadcasts do.
                yield from self._encoded(None)
                self._graph, self._kind = self._filters(frame), kind
            yield from self._encoded(frame)
        if packet is None:
            yield from self._encoded(None)
            yield from self._stream.encode()


def sound(
    source: InputContainer, out: OutputContainer, ways: Ways, kind: Format, start: Fraction, length: Fraction | float
) -> Iterator[av.Packet]:
    """Add the tracks now, and return their packets for so many seconds from a time in the file."""
    tracks = [track for track in source.streams.audio if track.index in ways]
    carriers = {t.index: _Copy(t, out) if ways[t.index] else _Conversion(t, out, kind.sound or "") for t in tracks}

    run_ups = {index: _RUN_UP * (kind.container in ("mp4", "mov") or not copied) for index, copied in ways.items()}

    def packets() -> Iterator[av.Packet]:
        going = set(carriers)
        for packet in source.demux(*tracks) if tracks else ():
            if packet.dts is None or not packet.size:
                continue
            base, index = fraction(packet.time_base or 1), packet.stream_index
            packet.dts -= round(start / base)
            packet.pts = packet.dts
            if packet.dts * base >= length:
                if not (going := going - {index}):
                    break
            elif (packet.dts + (packet.duration or 0)) * base >= -run_ups[index]:
                yield from carriers[index](packet)
        for carrier in carriers.values():
            yield from carrier(None)

    return packets()


def _works(path: Path, ways: Ways, kind: Format, start: Fraction) -> bool:
    try:
        with opened(path) as source, av.open(io.BytesIO(), "w", kind.container) as out:
            packets = sound(source, out, ways, kind, start, _TRIAL_SECONDS)
            out.start_encoding()
            for packet in packets:
                out.mux(packet)
    except _FAILURES:
        return False
    return True


def ways_for(path: Path, kind: Format, start: Fraction) -> tuple[Ways, list[str]]:
    """Try a second of each track, so that no work is done for an output that cannot be finished. Return notices too."""
    with opened(path) as source:
        codecs = {track.index: track.codec_context and track.codec_context.name for track in source.streams.audio}
    if not kind.is_video:
        return {}, ["This format has no sound, so the clip's is left out."] * bool(codecs)
    ways = {}
    for index, codec in codecs.items():
        options = [True, False] if kind.copies is None or codec in kind.copies else [False]
        if codec:
            if (way := next((x for x in options if _works(path, {index: x}, kind, start)), None)) is None:
                raise StyleError(f"{path}: its {codec} sound can be neither copied nor converted; try a .mkv output")
            ways[index] = way
    return ways, ["A sound track in an unknown codec is left out."] * (len(ways) < len(codecs))
