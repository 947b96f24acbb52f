import csv
import os
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from conftest import halves
from PIL import Image

import cascade_style as cs
from cascade_style.batch import executors


@pytest.fixture
def shoot(folder, content):
    (folder / "in").mkdir()
    for turn, name in enumerate(["a.jpg", "a.png", "A.PNG", "b.png"]):
        content.rotate(20 * turn).save(folder / "in" / name)
    for stray in (".DS_Store", "._a.jpg", "a.xmp", "Thumbs.db"):
        (folder / "in" / stray).write_text("stray")
    return len(list(Path("in").glob("[abA].[jpP]*")))


def report():
    return list(csv.DictReader(Path("out/report.csv").read_text("utf-8-sig").splitlines()))


def test_a_bad_file_is_reported_and_the_rest_get_names_of_their_own(shoot, command, monkeypatch):
    Path("in/=bad.jpg").write_text("no")
    monkeypatch.chdir("in")
    status, text = command("batch . ../s.png -o ../out --recipe color")
    monkeypatch.chdir("..")
    assert status == 1 and "=bad.jpg: not a picture" in text
    assert len({name.lower() for name in os.listdir("out")}) == shoot + 1 == len(report())
    assert [row["content"] for row in report() if row["status"] == "failed"] == ["'=bad.jpg"]
    assert np.array_equal(Image.open("out/b.png--s.png.png"), cs.stylize("in/b.png", "s.png", "color").image)


def test_a_second_run_does_what_is_missing_and_lists_what_changed(shoot, content):
    def statuses(**options):
        return {
            outcome.item.content.name: outcome.status
            for outcome in cs.stylize_batch("in", "s.png", output="out", recipe="color", **options)
        }

    statuses()
    os.remove("out/a.jpg--s.png.png")
    content.rotate(180).save("in/b.png")
    before = Path("out/b.png--s.png.png").read_bytes()
    assert statuses().items() >= {"a.jpg": "made", "a.png": "kept", "b.png": "changed"}.items()
    assert Path("out/b.png--s.png.png").read_bytes() == before
    assert statuses(overwrite=True).items() >= {"a.jpg": "kept", "b.png": "made"}.items()
    assert set(statuses(strength=0.5).values()) == {"changed"}


def test_the_output_folder_is_never_input(shoot, refusal):
    assert "read as inputs" in refusal("batch in s.png -o in")


@pytest.mark.parametrize(
    "text",
    [
        "content,style,content_mask,style_mask,output\nc.png,s.png,cm.png,sm.png,x.jpg\n",
        "\ufeffMy shoot, day 1;;\r\n;;\r\nOutput;Style;Content; Content Mask "
        ";STYLE-MASK;Notes\r\n\r\nx.jpg;s.png ;c.png;cm.png;sm.png;a, b\r\n;;\r\n",
        'content\tstyle\tcontent_mask\tstyle_mask\toutput\r".\\c.png"\ts.png\tcm.png\tsm.png\tx.jpg',
    ],
)
def test_a_list_is_read_as_spreadsheets_save_it(text, command, content, style):
    halves(content.size).save("cm.png")
    halves(style.size).save("sm.png")
    Path("list.csv").write_bytes(text.encode())
    assert command("batch list.csv -o out --recipe color")[0] == 0
    assert [(row["output"], row["status"], row["message"][:14]) for row in report()] == [
        ("x.jpg", "made", "Regions paired")
    ]


def test_faulty_rows_fail_alone(command, refusal):
    Path("list.csv").write_text(
        "content,style,output\nc.png,,a\nc.png,s.png,../b\nc.png,s.png,d\ns.png,c.png,D.png\nno.png,s.png\nc.png,s.png,fine\n"
        'c.png,s.png,"two\nlines"\nc\0.png,s.png\n'
    )
    assert command("batch list.csv -o out --recipe color")[0] == 1
    assert sorted(os.listdir("out")) == ["fine.png", "report.csv"] and len(report()) == 8
    Path("list.csv").write_text("content,style,contnet_mask\nc.png,s.png,c.png\n")
    assert "did you mean content_mask" in refusal("batch list.csv -o out")


def test_every_picture_in_a_folder_gets_a_row_whether_or_not_it_can_be_read(command, content):
    Path("in").mkdir()
    content.save("in/no_extension", "PNG")
    content.save("in/moving.gif", save_all=True, append_images=[content.rotate(90)])
    unread = {"a.psd": b"8BPS", "b.jxl": b"\xff\x0a", "c.exr": b"v/1\x01", "d.ORF": b"IIRO", "notes.txt": b"P"}
    for name, head in unread.items():
        Path("in", name).write_bytes(head + bytes(60))
    status, text = command("batch in s.png -o out --recipe color")
    assert status == 1 and "4 failed, 2 made" in text and "moving.gif has 2 frames" in text
    causes = "Photoshop", "JPEG XL", "OpenEXR", "camera raw"
    assert all(cause in row["message"] for cause, row in zip(causes, report(), strict=False))


def test_outputs_of_other_settings_are_no_success(command):
    assert command("batch c.png s.png -o out --recipe color")[0] == 0
    assert command("batch c.png s.png -o out --recipe color --strength 0.5")[0] == 1


def test_a_name_that_is_too_long_fails_alone(command):
    Path("list.csv").write_text(f"content,style,output\nc.png,s.png,{'x' * 300}\n{'y' * 300},s.png\nc.png,s.png,b\n")
    Path("out").mkdir()
    assert command("batch list.csv -o out --recipe color")[0] == 1
    assert [row["status"] for row in report()] == ["failed", "failed", "made"]


def test_two_batches_into_one_folder_keep_each_others_files(folder, monkeypatch):
    def make_while_another_runs(task):
        monkeypatch.undo()
        monkeypatch.chdir(folder)
        cs.stylize_batch("c.png", "s.png", output="out", recipe="color", strength=0)
        return executors.make(task)

    monkeypatch.setattr(executors, "make", make_while_another_runs)
    (outcome,) = cs.stylize_batch("c.png", "s.png", output="out", recipe="color")
    assert outcome.item.output == "c.png--s.png-2.png" and len(os.listdir("out")) == 4
    assert np.array_equal(Image.open("out/c.png--s.png.png"), Image.open("c.png"))


def test_a_start_and_masks_may_be_arrays_or_images(folder, content, style):
    start, masks = (
        np.full((43, 64, 3), 0.3),
        {"content_mask": np.array(halves(content.size)), "style_mask": halves(style.size)},
    )
    options = {"recipe": cs.Optimize(loss=cs.ColorDistribution(), steps=1), **masks}
    cs.stylize_batch("c.png", "s.png", output="out", init=start, **options)
    expected = cs.stylize("c.png", "s.png", init=pickle.loads(pickle.dumps(cs.open_picture(start))), **options)
    assert np.array_equal(Image.open("out/c.png--s.png.png"), expected.image)
    again = [cs.stylize_batch("c.png", "s.png", output="out", init=x, **options)[0].status for x in (start, start / 2)]
    assert again == ["kept", "changed"]


def test_names_that_clash_get_a_digest_where_no_relative_path_exists(shoot, monkeypatch):
    monkeypatch.setattr(os.path, "relpath", mock.Mock(side_effect=ValueError("path is on mount 'D:'")))
    assert (
        len({outcome.item.output.lower() for outcome in cs.stylize_batch("in", "s.png", output="out", recipe="color")})
        == shoot
    )
