from pathlib import Path

import av
import numpy as np
import pytest
from clips import STYLE, pan, pixels, read, write
from conftest import example

import cascade_style as cs
from cascade_style.video import run


@pytest.mark.parametrize(("suffix", "sound"), [(".mp4", "aac"), (".mkv", "aac"), (".mp4", "pcm_s16le")])
def test_sound_times_and_odd_sizes_are_kept(suffix, sound, folder):
    times = [0, 40, 60, 200, 233, 470]
    write("in.mov", [frame[:75, :101] for frame in pan(6)], times, sound=sound)
    cs.stylize_video("in.mov", STYLE, "color", output=f"out{suffix}")
    frames = read(f"out{suffix}")
    assert [round(1000 * (frame.time - frames[0].time)) for frame in frames] == times and (
        frames[0].width,
        frames[0].height,
    ) == (101, 75)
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


@pytest.mark.parametrize(("recipe", "effort"), [("fast", 1), ("art", 0.3)])
def test_paint_follows_a_pan_and_stays_sharp(recipe, effort, folder):
    write("in.mp4", pan(6))
    cs.stylize_video("in.mp4", STYLE, recipe, output="out.mp4", effort=effort)
    ours, alone = (
        pixels("out.mp4"),
        np.stack([255 * cs.stylize(frame, STYLE, recipe, effort=effort).pixels for frame in pan(6)[-2:]]),
    )
    flicker, sharpness = (
        (lambda x: np.abs(x[1:, :, :-3] - x[:-1, :, 3:]).mean()),
        (lambda x: np.abs(np.diff(x[-1].mean(2))).mean()),
    )
    assert flicker(ours) < 0.5 * flicker(alone) and sharpness(ours) > 0.9 * sharpness(alone)


@pytest.mark.parametrize("recipe", ["fast", "photo"])
def test_sensor_noise_does_not_become_flicker(recipe, folder):
    write("in.mp4", (pan(1)[0] + np.random.default_rng(0).normal(0, 2, (8, 128, 192, 3))).clip(0, 255).astype(np.uint8))
    cs.stylize_video("in.mp4", STYLE, recipe, output="out.mp4")
    assert np.abs(np.diff(pixels("out.mp4"), axis=0)).mean() < 2 * np.abs(np.diff(pixels("in.mp4"), axis=0)).mean()


def test_a_cube_file_grades_every_frame(folder):
    write("in.mp4", pan(3))
    Path("negative.cube").write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    cs.stylize_video("in.mp4", "negative.cube", output="out.mp4", strength=0.75)
    assert np.abs(pixels("out.mp4") - (191.25 - pixels("in.mp4") / 2)).mean() < 3


def test_the_look_is_renewed_at_a_cut(folder):
    cat = np.asarray(example("cat", (192, 128)))
    write("in.mp4", [*pan(3), cat, cat])
    cs.stylize_video("in.mp4", STYLE, "color", output="out.mp4")
    assert (
        np.abs(pixels("out.mp4")[3].mean((0, 1)) - 255 * cs.stylize(cat, STYLE, "color").pixels.mean((0, 1))).max() < 3
    )


@pytest.mark.parametrize("recipe", ["fast", "color"])
def test_an_interrupted_video_carries_on_to_the_same_frames(recipe, folder, monkeypatch):
    def stop(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "PART_SECONDS", 0)
    write("in.mp4", pan(6))
    cs.stylize_video("in.mp4", STYLE, recipe, output="whole.mp4")
    with pytest.raises(KeyboardInterrupt):
        cs.stylize_video("in.mp4", STYLE, recipe, output="out.mp4", on_progress=stop)
    notices = []
    assert not Path("out.mp4").exists()
    cs.stylize_video("in.mp4", STYLE, recipe, output="out.mp4", on_notice=notices.append)
    assert notices == ["Carrying on from frame 5."] and np.array_equal(pixels("out.mp4"), pixels("whole.mp4"))
    assert not list(folder.glob(".*"))


def test_bad_videos_and_playlists_are_refused(folder, refusal):
    write("in.mp4", pan(2))
    Path("list.mp4").write_text("ffconcat version 1.0\nfile in.mp4\n")
    Path("half.mp4").write_bytes(Path("in.mp4").read_bytes()[:3000])
    for name in ("list.mp4", "half.mp4"):
        assert f"{name}: not a video" in refusal(f"video {name} s.png -o out.mp4")
    assert "cannot write this format" in refusal("video in.mp4 s.png -o out.gif")
    assert "one of the inputs" in refusal("video in.mp4 s.png -o in.mp4 --overwrite")
