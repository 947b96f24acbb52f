"""Clips as people have them, and as they share them. A strength of 0 leaves only the reading and the writing."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from clips import STYLE, pan, pixels, read, write
from PIL import Image

import cascade_style as cs

FLASH = 5


def copy(source, output, **options):
    notices = []
    cs.stylize_video(source, STYLE, "color", output=output, strength=0, on_notice=notices.append, **options)
    return " ".join(notices)


def flash_and_beep(path, video="libx264", sound="aac", rate=48000, layout="stereo", begins=0, **options):
    """Write half a second, in which one frame is white and a tone begins with it."""
    with av.open(path, "w") as out:
        stream, track = out.add_stream(video, 25, options), out.add_stream(sound, rate, layout=layout)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 64, 48, "yuvj420p" if video == "mjpeg" else "yuv420p"
        time = np.arange(rate // 2, dtype=np.float32) / rate
        wave = np.tile(0.3 * np.sin(3000 * time) * (time >= FLASH / 25), (av.AudioLayout(layout).nb_channels, 1))
        tone = av.AudioFrame.from_ndarray(wave, "fltp", layout)
        tone.sample_rate, tone.pts, tone.time_base = rate, begins * rate, Fraction(1, rate)
        packets = [*track.encode(tone), *track.encode()]
        for index in range(12):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 255 if index == FLASH else 8 * index, np.uint8))
            frame.pts, frame.time_base = 25 * begins + index, Fraction(1, 25)
            packets += stream.encode(frame)
        out.mux([*packets, *stream.encode()])


def flash_and_beep_times(path):
    with av.open(path) as clip:
        for frame in clip.decode(audio=0):
            samples = av.AudioResampler("fltp", "mono").resample(frame)[0].to_ndarray()[0]
            if (loud := np.flatnonzero(np.abs(samples) > 0.1)).size:
                return read(path)[pixels(path).mean((1, 2, 3)).argmax()].time, frame.time + loud[0] / frame.sample_rate
    raise AssertionError("no sound")


@pytest.mark.parametrize(
    ("source", "output", "how"),
    [
        ("in.avi", "out.mp4", {"video": "mjpeg", "sound": "pcm_s16le", "rate": 11024, "layout": "mono"}),
        ("in.avi", "out.mp4", {"sound": "pcm_s16le", "bf": "3", "x264-params": "b-adapt=0:scenecut=0"}),
        ("in.avi", "out.webm", {"sound": "pcm_s16le", "layout": "quad"}),
        ("in.mkv", "out.mp4", {"sound": "pcm_s24le", "layout": "5.1(side)", "rate": 96000}),
        ("in.mkv", "out.webm", {"sound": "pcm_s16le", "layout": "5.1(side)"}),
        ("in.mkv", "out.mp4", {"sound": "libmp3lame", "rate": 11025}),
        ("in.vob", "out.mkv", {"video": "mpeg2video", "sound": "pcm_dvd"}),
        ("in.ts", "out.mp4", {"begins": 72000}),
        ("in.mp4", "out.mkv", {}),
        ("in.mp4", "out.webm", {}),
    ],
)
@pytest.mark.parametrize("start", [0, 0.12])
def test_sound_stays_in_step(source, output, how, start, folder):
    flash_and_beep(source, **how)
    copy(source, output, start=start)
    flash, beep = flash_and_beep_times(output)
    assert abs(flash - beep) < 0.04 and abs(flash + start - FLASH / 25) < 0.12


def test_start_and_end_choose_the_frames_and_their_sound(folder, refusal):
    flash_and_beep("in.mp4", g="2")
    copy("in.mp4", "out.mp4", start="0:00.16", end=0.32)
    assert np.abs(pixels("out.mp4") - pixels("in.mp4")[4:8]).max() < 4
    with av.open("out.mp4") as clip:
        assert abs(clip.duration / av.time_base - 0.16) < 0.04
    for flags, cause in {
        "--start 1:75": "expected seconds",
        "--start 3 --end 2": "later than the start",
        "--start 9": "no frames from --start on",
        "--fps 12": "folder of frames",
    }.items():
        assert cause in refusal(f"video in.mp4 s.png -o other.mp4 {flags}")


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), lambda x: x[:, ::-1]),
        ((1, 0, 0, -1), lambda x: x[::-1]),
        ((0, 1, 1, 0), lambda x: x.swapaxes(0, 1)),
        ((0, 1, -1, 0), lambda x: np.rot90(x, -1)),
    ],
)
def test_a_display_matrix_may_mirror(matrix, shown, folder):
    write("in.mp4", pan(1))
    data, (a, b, c, d) = bytearray(Path("in.mp4").read_bytes()), (x << 16 for x in matrix)
    struct.pack_into(">5i", data, data.find(b"tkhd") + 44, a, b, 0, c, d)
    Path("in.mp4").write_bytes(data)
    copy("in.mp4", "out.mp4")
    assert np.abs(pixels("out.mp4")[0] - shown(pan(1)[0])).mean() < 6


def test_interlaced_frames_are_made_whole(folder):
    fields = np.zeros((8, 64, 96, 3), np.uint8)
    for index, field in enumerate(fields):
        field[:, 8 * index : 8 * index + 20] = 255
    woven = fields[::2].copy()
    woven[:, 1::2] = fields[1::2, 1::2]
    write("in.ts", woven, pixel_format="yuv420p", options={"flags": "+ildct+ilme", "x264-params": "tff=1"})
    assert "interlaced" in copy("in.ts", "out.mp4")
    assert min(np.abs(pixels("out.mp4") - fields[first::2]).mean() for first in (0, 1)) < 3


def cut_outs():
    frames = [np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]) for frame in pan(3)]
    for frame in frames:
        frame[:, 144:] = 0, 255, 0, 0
    frames[2][..., 3] = 0
    return [Image.fromarray(frame) for frame in frames]


@pytest.mark.parametrize("name", ["a.webm", "a.mov", "a.mkv", "a.gif", "a"])
def test_transparency_is_kept_where_it_can_be_and_otherwise_said(name, folder):
    first, *rest = cut_outs()
    first.save("in.webp", save_all=True, append_images=rest, duration=80, lossless=True, exact=True)
    assert "white" not in copy("in.webp", name)
    assert "laid on white" in copy(name, "out.mp4", **({"fps": 12.5} if name == "a" else {}))
    made = pixels("out.mp4")
    assert [round(frame.time, 2) for frame in read("out.mp4")] == [0, 0.08, 0.16]
    assert np.abs(made[:2, :, :140] - np.stack(pan(2))[:, :, :140]).mean() < 6
    assert made[:, :, 148:].min() > 245 and made[2].mean() > 250


def test_a_folder_is_read_in_the_order_of_its_numbers_and_keeps_other_files(folder, refusal):
    Path("in").mkdir()
    for number, frame in zip((9, 10, 11), pan(3, 20), strict=True):
        Image.fromarray(frame).save(f"in/shot {number}.png")
    copy("in", "out")
    Path("out/notes.txt").write_text("mine")
    assert all(np.array_equal(Image.open(f"out/frame-00000{i + 1}.png"), x) for i, x in enumerate(pan(3, 20)))
    assert "already exists" in refusal("video in s.png -o out")
    assert "one of the inputs" in refusal("video out s.png -o out --overwrite")
    copy("in", "out", end=0.05, overwrite=True)
    assert sorted(path.name for path in Path("out").iterdir()) == ["frame-000001.png", "frame-000002.png", "notes.txt"]
    Image.new("RGB", (10, 10)).save("in/shot 12.png")
    assert "shot 12.png: this frame is 10 × 10" in refusal("video in s.png -o other.mp4")


def test_frames_that_appear_during_a_run_are_left_alone(folder):
    write("in.mp4", pan(2))
    Path("out").mkdir()
    notices = copy("in.mp4", "out", on_progress=lambda _: Path("out/frame-000001.png").write_text("theirs"))
    assert "out-2" in notices and len(list(Path("out-2").iterdir())) == 2
    assert [path.read_text() for path in Path("out").iterdir()] == ["theirs"]


def test_a_gif_says_that_it_has_no_sound_and_has_no_frame_too_short_for_a_browser(folder):
    write("in.mov", pan(9), [0, 10, 20, 30, 40, 50, 60, 200, 210], sound="aac")
    assert "no sound" in copy("in.mov", "out.gif")
    assert [round(100 * frame.time) for frame in read("out.gif")] == [0, 2, 4, 6, 20]


def test_an_mp4_has_even_sides_and_halved_chroma(folder):
    write("in.mov", [frame[:75, :101] for frame in pan(1)])
    assert "102 × 76" in copy("in.mov", "out.mp4")
    assert read("out.mp4")[0].format.name == "yuv420p"
    assert np.abs(pixels("out.mp4")[0, :75, :101] - pan(1)[0][:75, :101]).mean() < 6


def test_a_clip_given_as_a_picture_is_sent_to_video(folder, refusal):
    for name in ("in.mp4", "in.mkv", "in.ts", "in.avi"):
        flash_and_beep(name)
        assert "cascade-style video" in refusal(f"run {name} s.png -o out.png")


@pytest.mark.parametrize(("suffix", "sound"), [(".mp4", "aac"), (".mkv", "aac"), (".mp4", "pcm_s16le")])
def test_sound_times_and_odd_sizes_are_kept(suffix, sound, folder):
    times = [0, 40, 60, 200, 233, 470]
    write("in.mov", [frame[:75, :101] for frame in pan(6)], times, sound=sound)
    cs.stylize_video("in.mov", STYLE, "color", output=f"out{suffix}")
    frames = read(f"out{suffix}")
    assert [round(1000 * (frame.time - frames[0].time)) for frame in frames] == times and (
        frames[0].width,
        frames[0].height,
    ) == ((101, 75) if suffix == ".mkv" else (102, 76))
    with av.open(f"out{suffix}") as clip:
        heard = np.concatenate([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    assert len(heard) >= 3900 and heard.std() > 0.1


def test_tags_that_are_not_utf_8_do_no_harm(folder):
    write("plain.mov", pan(2))
    with av.open("plain.mov") as source, av.open("in.mp4", "w") as out:
        out.metadata["artist"], stream = "Ren?e", out.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            out.mux(packet)
    (folder / "in.mp4").write_bytes((folder / "in.mp4").read_bytes().replace(b"Ren?e", "Renée".encode("latin-1")))
    cs.stylize_video("in.mp4", STYLE, "color", output="out.mp4")
    with av.open("out.mp4") as clip:
        assert clip.metadata["artist"].startswith("Ren") and len(list(clip.decode())) == 2


@pytest.mark.parametrize(("matrix", "number", "span"), [("ITU709", 1, 1), ("ITU601", 6, 2)])
def test_rotation_range_and_matrix_are_kept(matrix, number, span, folder):
    write("in.mp4", pan(2), rotation=-90, matrix=matrix, colorspace=number, color_range=span)
    cs.stylize_video("in.mp4", STYLE, "color", output="out.mp4", strength=0)
    frame = read("out.mp4")[0]
    assert (frame.rotation, frame.colorspace, frame.color_range) == (0, number, span)
    difference = pixels("out.mp4")[0] - np.rot90(pan(1)[0], -1)
    assert np.abs(difference).mean() < 4 and np.abs(difference.mean((0, 1))).max() < 1.5


def test_a_phones_hdr_comes_out_with_right_colors(folder):
    wanted = np.array([0.7, 0.4, 0.25])
    display = (
        ((wanted + 0.055) / 1.055) ** 2.4
        @ np.array([[0.6274, 0.0691, 0.0164], [0.3293, 0.9195, 0.088], [0.0433, 0.0114, 0.8956]])
        * 0.203
    )
    scene = display * (display @ [0.2627, 0.678, 0.0593]) ** (-0.2 / 1.2)
    signal = np.where(
        scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    )
    write(
        "in.mov",
        [np.full((32, 32, 3), signal * 65535, np.uint16)],
        None,
        "yuv420p10le",
        matrix="BT2020",
        colorspace=9,
        color_primaries=9,
        color_trc=18,
    )
    cs.stylize_video("in.mov", STYLE, "color", output="out.mp4", strength=0)
    assert np.abs(pixels("out.mp4")[0, 16, 16] - 255 * wanted).max() < 4 and read("out.mp4")[0].color_trc == 1


def test_bad_videos_and_playlists_are_refused(folder, refusal):
    write("in.mp4", pan(2))
    Path("list.mp4").write_text("ffconcat version 1.0\nfile in.mp4\n")
    Path("half.mp4").write_bytes(Path("in.mp4").read_bytes()[:3000])
    for name in ("list.mp4", "half.mp4"):
        assert f"{name}: not a video" in refusal(f"video {name} s.png -o out.mp4")
    assert "cannot write this format" in refusal("video in.mp4 s.png -o out.flv")
    assert "one of the inputs" in refusal("video in.mp4 s.png -o in.mp4 --overwrite")
