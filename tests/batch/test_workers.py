"""Batches on pools and clusters: they give the local pictures, they end, and they keep pictures private."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import cascade_style as cs
from cascade_style.api import devices, quota
from cascade_style.batch import cluster as clusters

COUNT = 10


@pytest.fixture
def shoot(folder, content):
    Path("in").mkdir()
    for number in range(COUNT):
        content.rotate(20 * number).save(f"in/{number}.png")
    cs.stylize_batch("in", "s.png", output="local", recipe="color")


def run(**options):
    return [each.status for each in cs.stylize_batch("in", "s.png", output="out", recipe="color", **options)]


def assert_local_pictures():
    assert sorted(os.listdir("out")) == sorted(os.listdir("local"))
    for path in Path("local").glob("*.png"):
        assert np.abs(np.asarray(Image.open(path), int) - Image.open(Path("out", path.name))).max() <= 1


@contextmanager
def local_cluster(workers=1, **options):
    from distributed import LocalCluster

    usual = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    # dask sets thread counts in the environment, which the processes of later tests would inherit.
    with mock.patch.dict(os.environ), LocalCluster(n_workers=workers, silence_logs=50, **usual | options) as cluster:
        yield cluster


def kill(worker):
    worker.status = worker.status.closing_gracefully  # So that it is not restarted.
    os.kill(worker.pid, signal.SIGKILL)


def at_the_third(action):
    heard = []

    def on_item(outcome, total):
        heard.append(outcome)
        if len(heard) == 3:
            action()

    return on_item


@pytest.mark.slow
def test_a_process_for_each_device_gives_the_local_pictures(shoot):
    from cascade_style.batch import run as batch
    from cascade_style.batch.executors import on_devices

    with mock.patch.object(batch, "on_devices", lambda _: on_devices(["cpu", "cpu"])):
        run()
    assert_local_pictures()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_forking_pool_works_after_an_earlier_run(shoot):
    Path("script.py").write_text(
        "import concurrent.futures as futures, multiprocessing, cascade_style as cs\n"
        "cs.stylize('c.png', 's.png', 'color')\n"
        "with futures.ProcessPoolExecutor(1, multiprocessing.get_context('fork')) as pool:\n"
        "    cs.stylize_batch('in', 's.png', output='out', recipe='color', executor=pool)\n"
    )
    threads = {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2", "GOMP_SPINCOUNT": "1000"}
    subprocess.run([sys.executable, "script.py"], env=os.environ | threads, check=True, timeout=180)
    assert_local_pictures()


def test_a_pool_that_breaks_stops_the_batch_with_one_line(shoot):
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), os._exit, (1,)) as pool,
        pytest.raises(cs.StyleError, match="workers were lost"),
    ):
        run(executor=pool)


@pytest.mark.slow
def test_a_cluster_goes_on_without_one_worker_and_stops_without_the_last(shoot, monkeypatch):
    monkeypatch.setattr(clusters, "WORKERLESS_SECONDS", 2)
    with local_cluster(2) as cluster:
        address = cluster.scheduler_address
        assert run(cluster=address, on_item=at_the_third(lambda: kill(cluster.workers[0]))) == ["made"] * COUNT
        assert_local_pictures()
        shutil.rmtree("out")
        with pytest.raises(cs.StyleError, match="no worker"):
            run(cluster=address, on_item=at_the_third(lambda: kill(cluster.workers[1])))
    assert "waiting" in Path("out/report.csv").read_text() and set(run()) == {"kept", "made"}
    assert_local_pictures()


@pytest.fixture
def impatient(monkeypatch):
    """dask would try for half a minute to reach a scheduler that has gone."""
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "8s")
    with pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "8s"}):
        yield


@pytest.mark.slow
def test_a_cluster_that_loses_its_scheduler_stops_with_one_line(shoot, monkeypatch, impatient):
    monkeypatch.setattr(clusters, "SILENT_SECONDS", 3)
    with local_cluster(processes=False, protocol="tcp://") as cluster:
        lose = at_the_third(lambda: cluster.sync(cluster.scheduler.close))
        with pytest.raises(cs.StyleError, match="scheduler was lost"):
            run(cluster=cluster.scheduler_address, on_item=lose)
    assert set(run()) == {"kept", "made"}


@pytest.mark.slow
def test_the_command_prints_nothing_else_then(folder, impatient):
    with local_cluster(0, processes=False, protocol="tcp://") as cluster:
        line = f"batch c.png s.png -o out --recipe color --cluster {cluster.scheduler_address}".split()
        code = "import sys; from cascade_style import cli; from cascade_style.batch import cluster\n"
        code += "cluster.SILENT_SECONDS = 3; sys.exit(cli.main())"
        with subprocess.Popen([sys.executable, "-c", code, *line], stderr=subprocess.PIPE, text=True) as process:
            while len(cluster.scheduler.clients) < 2 and process.poll() is None:
                time.sleep(0.1)
            time.sleep(0.5)
            cluster.sync(cluster.scheduler.close)
            (said,) = process.stderr.readlines()
    assert process.returncode == 1 and "scheduler" in said


def test_a_worker_keeps_to_its_memory_limit_and_uses_its_share_of_the_cores(shoot, monkeypatch):
    seen = []
    monkeypatch.setattr("cascade_style.batch.worker.cores", lambda: 6)
    monkeypatch.setattr(devices, "threads", lambda count: seen.append((count, quota.memory())) or mock.MagicMock())
    with local_cluster(processes=False, protocol="tcp://", threads_per_worker=2) as cluster:
        cluster.workers[0].memory_manager.memory_limit = 5e9
        run(cluster=cluster.scheduler_address)
    assert seen[0][0] == 3 and seen[0][1] < 4e9


def test_a_cluster_is_reached_by_tls(shoot, command):
    import trustme
    from distributed import Security

    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("own.pem")
    roles = {f"tls_{role}_cert": "own.pem" for role in ("client", "scheduler", "worker")}
    with local_cluster(processes=False, protocol="tls://", security=Security(tls_ca_file="ca.pem", **roles)) as cluster:
        line = f"batch in s.png -o out --recipe color --cluster {cluster.scheduler_address}"
        status, text = command(line)
        assert status == 1 and "certificates" in text
        assert command(line + " --tls-ca-file ca.pem --tls-cert own.pem")[0] == 0
    assert_local_pictures()


@pytest.mark.parametrize("address", ["tcp://scheduler.invalid:8786", "192.0.2.1:8786", "tcp://127.0.0.1:8786"])
def test_nothing_goes_in_the_clear_to_another_machine_unless_allowed(address, refusal, monkeypatch):
    client = mock.Mock(status="running", **{"sync.return_value": {"tcp://192.0.2.2:1": 1}})
    client.get_executor.side_effect = cs.StyleError("about to send")
    monkeypatch.setattr("distributed.Client", lambda *_, **__: client)
    monkeypatch.setattr(clusters, "_own_hosts", set)
    line = f"batch c.png s.png -o out --recipe color --cluster {address}"
    assert "would go unencrypted" in refusal(line) and "about to send" in refusal(line + " --unencrypted")
