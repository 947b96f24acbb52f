"""The page's runs: one at a time, each followed, cancellable, and kept for comparison."""

import secrets
import shlex
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..api.deliver import look_up_table
from ..api.engine import Run
from ..api.options import Options
from ..api.plan import plan
from ..api.stores import StageCache
from ..core.method import is_photographic, label
from ..core.progress import Progress
from ..errors import StyleError
from ..io.files import write_bytes
from .jobs import Order, StudioJob
from .shelf import Shelf, Upload, display

_MOST_WAITING, _MOST_KEPT, _PREVIEW_SIDE = 4, 24, 512


class _Cancelled(Exception):
    pass


def _argument(upload: Upload) -> str:
    return "./" + upload.name if upload.name.startswith("-") else upload.name


class Studio:
    def __init__(self, folder: Path, machine: dict[str, Any]) -> None:
        self.shelf, self.machine, self._folder = Shelf(folder), machine, folder
        self.jobs: dict[str, StudioJob] = {}
        self._worker, self._cache, self._lock = ThreadPoolExecutor(1), StageCache(), threading.Lock()

    def _run(self, order: Order, recipe: Any, **overrides: Any) -> Run:
        options = self.machine | Options.of(order.options, "the page").given | {"recipe": recipe} | overrides
        if order.content_mask:
            options |= {
                "content_mask": self.shelf.source(order.content_mask),
                "style_mask": [self.shelf.source(m) for m in order.style_masks],
            }
        return Run(
            plan(self.shelf.source(order.content), [self.shelf.style(style) for style in order.styles], options),
            lambda text: None,
        )

    def preview(self, order: Order) -> bytes:
        """Return a quick likeness: `fast` for a painting; for a photograph `look`, or with masks `color`."""
        side = min(_PREVIEW_SIDE, max(self.shelf[order.content].size))
        run = self._run(order, order.recipe, size=side)
        masked = order.content_mask or run.plan.options.auto_masks
        quick = "fast" if not is_photographic(run.method) else "color" if masked else "look"
        return display(self._run(order, quick, size=side).execute().as_source(), side)

    def submit(self, order: Order) -> StudioJob:
        run, key = self._run(order, order.recipe), secrets.token_hex(8)
        folder, names = self._folder / key, [_argument(self.shelf[each]) for each in (order.content, *order.styles)]
        words = ["cascade-style", "run", *names, "-o", "result.png", "--recipe", "recipe.toml"]
        files = {"recipe.toml": run.metadata.recipe.encode()}
        for index, mask in enumerate([order.content_mask, *order.style_masks] if order.content_mask else []):
            name = "content_mask.png" if not index else "style_mask.png" if index == 1 else f"style_mask_{index}.png"
            words = [*words, "--style-mask" if index else "--content-mask", name]
            files[name] = self.shelf[mask].path.read_bytes()
        words += [
            word
            for name in ("device", "weights")
            if name in self.machine
            for word in (f"--{name}", str(self.machine[name]))
        ]
        title = label(run.method).replace(">>", "→")
        job = StudioJob(
            key, order, folder, title, shlex.join(words), {name: folder / name for name in files}, notices=run.notices
        )
        with self._lock:
            if sum(other.status == "waiting" for other in self.jobs.values()) >= _MOST_WAITING:
                raise StyleError(f"{_MOST_WAITING} runs are waiting already; cancel one or let it finish")
            for name, data in files.items():
                write_bytes(folder / name, data)
            self.jobs[key] = job
            for old in [j for j in self.jobs.values() if j.status not in ("waiting", "running")][:-_MOST_KEPT]:
                shutil.rmtree(self.jobs.pop(old.id).folder, ignore_errors=True)
        self._worker.submit(self._work, job, run)
        return job

    def _work(self, job: StudioJob, run: Run) -> None:
        def follow(progress: Progress) -> None:
            if job.cancelled:
                raise _Cancelled
            job.fraction, job.stage, job.seconds = progress.fraction, progress.stage, time.monotonic() - job.started
            if progress.pixels is not None:
                job.latest, job.frames = progress.pixels, job.frames + 1

        try:
            job.started = time.monotonic()
            follow(Progress(0, ""))
            job.status = "running"
            result = run.execute(follow, self._cache, keep_stages=True)
            files = {
                f"stage-{i}": display(stage.picture.as_source(), 640)
                for i, stage in enumerate(result.stages)
                if stage.picture
            }
            files["result.png"] = result.encode()
            if is_photographic(run.method):
                table, verdict = look_up_table(run.plan.content, result)
                files["look.cube"] = table.encode()
                run.notify(verdict)
            for name, data in files.items():
                write_bytes(job.folder / name, data)
            job.files = {name: job.folder / name for name in (*reversed(files), *job.files)}
            job.stages = [
                {"name": s.name, "seconds": s.seconds, "reused": s.reused, "losses": _curves(s.losses)}
                for s in result.stages
            ]
            job.status = "done"
        except _Cancelled:
            job.status = "cancelled"
        except Exception as error:  # Nobody else would hear of it on this thread.
            job.error = str(error) if isinstance(error, StyleError) else f"the run failed: {error!r}"
            job.status = "failed"
        job.latest = None

    def cancel(self, job: StudioJob) -> None:
        job.cancelled = True
        if job.status == "waiting":
            job.status = "cancelled"

    def close(self) -> None:
        for job in list(self.jobs.values()):
            self.cancel(job)
        self._worker.shutdown()


def _curves(losses: dict[str, list[tuple[int, float]]]) -> dict[str, list[tuple[int, float]]]:
    """Thin each curve, and keep only what a logarithmic plot can show."""
    return {
        name: [p for p in points[:: 1 + len(points) // 150] if 0 < p[1] < float("inf")]
        for name, points in losses.items()
    }
