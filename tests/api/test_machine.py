"""Quotas, and devices and systems that are not this one."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
import torch
from conftest import in_process

import cascade_style as cs
from cascade_style.api import devices, engine, quota

V2 = {
    "proc/self/cgroup": "0::/slurm/job/step",
    "sys/fs/cgroup/slurm/job/step/memory.max": "max",
    "sys/fs/cgroup/slurm/job/step/cpu.max": "max 100000",
    "sys/fs/cgroup/slurm/job/memory.max": "900000000",
    "sys/fs/cgroup/slurm/job/memory.current": "700000000",
    "sys/fs/cgroup/slurm/job/memory.stat": "anon 400000000\ninactive_file 300000000",
    "sys/fs/cgroup/slurm/cpu.max": "250000 100000",
}
V1 = {
    "proc/self/cgroup": "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/docker/abc",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "900000000",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "400000000",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize("files", [V2, V1])
def test_a_control_groups_limits_are_found_at_any_level(files, folder, monkeypatch):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(quota, "ROOT", folder)
    monkeypatch.setattr(quota.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(quota.os, "cpu_count", lambda: 64)
    assert (quota.cores(), quota.memory()) == (3, 5e8)


def test_a_slurm_job_keeps_to_its_cores_and_memory(refusal, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    seen = set()
    with devices.threads(2):
        cs.stylize("c.png", "s.png", "color", on_progress=lambda _: seen.add(torch.get_num_threads()))
        assert seen == {1} and torch.get_num_threads() == 2
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    assert "GB is free" in refusal("run c.png s.png -o out.png")


def test_swap_that_cannot_be_read_is_left_out(content, style, monkeypatch):
    monkeypatch.setattr(psutil, "swap_memory", mock.Mock(side_effect=RuntimeError("PdhAddEnglishCounterW failed")))
    assert cs.stylize(content, style, "color").pixels.shape == (43, 64, 3)


@pytest.mark.parametrize(
    "text",
    [
        "DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes.",
        "MPS backend out of memory (MPS allocated: 5.56 GB)",
        "Invalid buffer size: 14.58 GB",
    ],
)
def test_running_out_of_memory_is_one_line_on_every_system(text, refusal, monkeypatch):
    monkeypatch.setattr(cs.Color, "apply", mock.Mock(side_effect=RuntimeError(text)))
    assert "ran out of memory" in refusal("run c.png s.png -o out.png --recipe color")


def test_a_device_that_lacks_an_operation_hands_over_to_the_cpu_unless_it_was_asked_for(content, style, monkeypatch):
    expected, job = cs.stylize(content, style, "color").pixels, engine.Run.job

    def lacking(run):
        if run.context.device.type != "cpu":
            raise NotImplementedError("The operator 'aten::x' is not currently implemented for the MPS device. If you")
        return job(run)

    monkeypatch.setattr(devices, "local_devices", lambda: ["meta", "cpu"])
    monkeypatch.setattr(engine.Run, "job", lacking)
    result = cs.stylize(content, style, "color")
    assert np.array_equal(result.pixels, expected) and "device), so the work goes on on the CPU" in result.notices[0]
    with pytest.raises(cs.StyleError, match="try --device cpu"):
        cs.stylize(content, style, "color", device="meta")


def test_macos_gets_no_second_openmp():
    code = (
        "import sys, numba, torch; sys.platform = 'darwin'; import cascade_style.kernels.launch\n"
        f"sys.platform = {sys.platform!r}; numba.get_num_threads(); print(numba.threading_layer())"
    )
    assert in_process(code).stdout.strip() == "workqueue"
