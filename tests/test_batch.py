import csv
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from conftest import halves
from PIL import Image

import cascade_style as cs
from cascade_style.batch.executors import on_devices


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


def assert_same_pictures(ours, theirs):
    names = sorted(path.name for path in Path(ours).glob("*.png"))
    assert names and sorted(os.listdir(theirs)) == sorted([*names, "report.csv"])
    assert all(Path(ours, name).read_bytes() == Path(theirs, name).read_bytes() for name in names)


def test_a_process_for_each_device_gives_the_local_pictures(shoot):
    cs.stylize_batch("in", "s.png", output="local", recipe="color")
    with on_devices(["cpu", "cpu"]) as (pool, _):
        cs.stylize_batch("in", "s.png", output="out", recipe="color", executor=pool)
    assert_same_pictures("local", "out")


@mock.patch.dict(os.environ)  # dask sets thread counts here, which the processes of later tests would inherit.
def test_a_cluster_that_loses_a_worker_makes_each_picture_once(shoot):
    from distributed import LocalCluster

    for number in range(10):
        shutil.copy("c.png", f"in/{number}.png")
    cs.stylize_batch("in", "s.png", output="local", recipe="fast")
    heard = []
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=None, silence_logs=50
    ) as cluster:

        def kill_one_midway(outcome, total):
            heard.append(outcome)
            if len(heard) == 3:
                cluster.workers[0].status = cluster.workers[0].status.closing_gracefully  # So that it is not restarted.
                os.kill(cluster.workers[0].pid, signal.SIGKILL)

        cs.stylize_batch(
            "in", "s.png", output="out", recipe="fast", cluster=cluster.scheduler_address, on_item=kill_one_midway
        )
    assert [outcome.status for outcome in heard] == ["made"] * (shoot + 10)
    assert_same_pictures("local", "out")
