"""The studio's runs: carried out one at a time, and kept until they are deleted."""

import secrets
import shutil
import tempfile
import threading
import zipfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO

from .. import __version__
from ..api.stores import StageCache
from ..errors import StyleError
from .bench import Bench
from .catalogue import title_of
from .folder import Folder, read
from .making import VIEW_BYTES, Making
from .order import Order
from .record import Record

_MOST_WAITING = 4


class Runs:
    def __init__(self, folder: Folder, bench: Bench) -> None:
        self._folder, self._bench, self._lock = folder, bench, threading.RLock()
        self._worker, self._cache, self._queued = ThreadPoolExecutor(1), StageCache(), dict[str, Future[None]]()
        found = (Making(read(Record, path), folder, bench) for path in folder.path.glob("runs/*/run.json"))
        self.all = {run.record.id: run for run in sorted(found, key=lambda run: run.record.number)}
        for run in self.all.values():
            if run.record.is_active:
                run.update(status="stopped")

    def __getitem__(self, key: str) -> Making:
        if key not in self.all:
            raise StyleError("that result was deleted")
        return self.all[key]

    def submit(self, order: Order) -> Making:
        """An order that has been run, or is about to be, gets that run again. So a double click makes one."""
        trial = self._bench.trial(order)
        with self._lock:
            for run in self.all.values():
                sound = (run.record.is_active and not run.stop_as) or run.record.status == "done"
                if sound and (run.record.order, run.record.release) == (order, __version__):
                    return run
            if sum(run.record.is_active for run in self.all.values()) > _MOST_WAITING:
                raise StyleError(f"{_MOST_WAITING} runs are waiting already; cancel one or let it finish")
            self._folder.check_room(VIEW_BYTES)
            number = 1 + max((run.record.number for run in self.all.values()), default=0)
            for key, run in self.all.items():
                if run.record.status == "cancelled" and not run.record.made:
                    self.delete(key)
            title = "lut" if trial.plan.cube else title_of(order.stages)
            record = Record(id=secrets.token_hex(8), number=number, title=title, order=order)
            run = Making(record, self._folder, self._bench)
            run.update()
            self.all = self.all | {record.id: run}
            self._queued[record.id] = self._worker.submit(run.carry_out, self._cache)
            return run

    def stop(self, key: str, status: str = "cancelled") -> None:
        with self._lock:
            run = self[key]
            if run.record.is_active and not run.stop_as:
                run.stop_as = status
                if self._queued[key].cancel():
                    run.update(status=status)

    def delete(self, key: str) -> None:
        with self._lock:
            run = self[key]
            self.stop(key)
            if (work := self._queued.pop(key, None)) and not work.cancelled():
                work.result()
            self.all = {other: each for other, each in self.all.items() if other != key}
            (run.folder / "run.json").unlink()
            shutil.rmtree(run.folder)

    def delete_picture(self, key: str) -> None:
        """A result keeps its pictures, or its settings could not be brought back."""
        with self._lock:
            if users := [str(run.record.number) for run in self.all.values() if key in run.record.pictures]:
                name, results = self._bench.shelf.entry(key).name, "results" if len(users) > 1 else "result"
                raise StyleError(f"{name} belongs to {results} {', '.join(users)}; delete the {results} first")
            self._bench.shelf.delete(key)

    def delete_everything(self) -> None:
        with self._lock:
            for key in reversed(self.all):
                self.delete(key)
            for key in self._bench.shelf.entries:
                self._bench.shelf.delete(key)
            for name in ("runs", "pictures"):  # A crash may have left files that nothing lists.
                shutil.rmtree(self._folder.path / name, ignore_errors=True)

    def file(self, key: str, name: str) -> Path:
        if not (file := self[key].record.files.get(name)):
            raise StyleError("this result has no such file")
        return self._bench.shelf.path(file.picture) if file.picture else self[key].folder / file.name

    def archive(self, key: str, everything: bool) -> tuple[str, IO[bytes]]:
        """Return the name of a ZIP file, and the file, which goes once it is closed."""
        record, file = self[key].record, tempfile.TemporaryFile(dir=self._folder.path)  # noqa: SIM115
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for name in record.files if everything else [made.name for made in record.made.values()]:
                archive.write(self.file(key, name), name)
            if everything:
                archive.writestr("commands.txt", "".join(f"{made.command}\n" for made in record.made.values()))
        file.seek(0)
        return record.stem(self._bench.shelf) + "-everything" * everything + ".zip", file

    def close(self) -> None:
        for key in reversed(self.all):
            self.stop(key, "stopped")
        self._worker.shutdown()
