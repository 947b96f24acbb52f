"""The memory and cores that this process may really use: in a container, a Slurm job or a dask worker."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path("/")
_MEMORY_FILES = {
    "memory.max": ("memory.current", "inactive_file", "active_file"),
    "memory.high": ("memory.current", "inactive_file", "active_file"),
    "memory.limit_in_bytes": ("memory.usage_in_bytes", "total_inactive_file", "total_active_file"),
}
"""For each limit of cgroups v2 and v1: the file of what is used, and the names of the cache that is counted in it."""
_DASK_PAUSES = 0.8
"""The share of its limit at which a dask worker stops taking work. A little past it, the worker is killed."""


def _words(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text().split()
    return []


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and of those above it. Any of them may hold the limit."""
    for line in _words(ROOT / "proc/self/cgroup"):
        names, _, group = line.partition(":")[2].partition(":")
        if not names or controller in names.split(","):
            inside = Path(group.lstrip("/"))
            yield from (ROOT / "sys/fs/cgroup" / (names and controller) / each for each in (inside, *inside.parents))


def _number(name: str) -> float:
    return int(text) if (text := os.environ.get(name, "")).isdecimal() and int(text) else math.inf


def cores() -> int:
    counts = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for folder in _groups("cpu"):
        words = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdecimal():
            counts.append(math.ceil(int(words[0]) / int(words[1])))
    return int(min(*counts, _number("SLURM_CPUS_PER_TASK"), _number("SLURM_CPUS_ON_NODE")))


def _left_in_groups() -> Iterator[float]:
    for folder in _groups("memory"):
        for name, (usage, *caches) in _MEMORY_FILES.items():
            if (limit := "".join(_words(folder / name))).isdecimal():
                words = _words(folder / "memory.stat")
                cached = sum(int(value) for key, value in zip(words[::2], words[1::2], strict=False) if key in caches)
                yield int(limit) - int("".join(_words(folder / usage)) or 0) + cached


def _own_limits() -> Iterator[float]:
    yield 2**20 * min(_number("SLURM_MEM_PER_NODE"), _number("SLURM_MEM_PER_CPU") * cores())
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # This is no worker.
            yield _DASK_PAUSES * (distributed.get_worker().memory_manager.memory_limit or math.inf)


def memory() -> float:
    """Return the bytes that this process could still take."""
    used, free = psutil.Process().memory_info(), psutil.virtual_memory().available
    with suppress(RuntimeError, OSError):  # Windows may have its performance counters turned off.
        free += psutil.swap_memory().free / 2
    limits = [free, *_left_in_groups(), *(limit - used.rss for limit in _own_limits())]
    if sys.platform == "linux" and (address_space := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        # The mapped weights file counts there too, as do buffers that are reserved and never touched.
        limits.append(0.8 * (address_space - used.vms - 0.6e9))
    return max(0, min(limits))
