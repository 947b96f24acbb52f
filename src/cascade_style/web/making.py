"""Carry out one order, and write each picture with its files as soon as it is finished."""

import math
import time
from contextlib import suppress
from functools import cache, partial
from typing import Any

from torch import Tensor

from ..api.deliver import look_up_table
from ..api.engine import Run
from ..api.pictures import to_lut
from ..api.result import Result
from ..api.stores import StageCache
from ..caching import digest
from ..core.method import is_photographic
from ..core.progress import Progress
from ..errors import StyleError
from ..io import profiles
from ..io.cube import Cube, cube_text, parse_cube
from ..io.files import write_bytes
from ..io.write import FORMATS, Output
from ..ops.resample import at_most, resize, size_of
from .bench import Bench
from .folder import Folder, write
from .masks import masks_of
from .order import Slot
from .record import File, Made, Record, Step, command
from .shelf import SMALL_SIDE, THUMBNAIL_SIDE, display
from .words import reworded

VIEW_SIDE = 2048
"""A larger picture is shown by a copy of this size, until it is zoomed."""
VIEW_BYTES = 3e6
"""The most that a picture's small copies, masks and LUT take."""


class _Stopped(Exception):
    pass


class Making:
    """A record is replaced and never changed, so another thread may read it at any time."""

    def __init__(self, record: Record, data: Folder, bench: Bench) -> None:
        self.record, self.folder, self._data, self._bench = record, data.path / "runs" / record.id, data, bench
        self.fraction, self.stage, self.photo, self.frames = 0.0, "", 0, 0
        self.stop_as: str | None = None
        self._latest: Tensor | None = None
        self._started = 0.0

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        write(self.record, self.folder / "run.json")

    def summary(self) -> dict[str, Any]:
        record = self.record
        return record.model_dump(include={"id", "number", "title", "status"}) | {
            "seconds": time.monotonic() - self._started if record.status == "running" else record.seconds,
            "progress": {name: getattr(self, name) for name in ("fraction", "stage", "photo", "frames")},
            "photos": [photo.id for photo in record.order.photos],
            "styles": [style.name for style in record.order.styles],
            "strength": record.order.options.get("strength", 1),
            "made": {index: [made.width, made.height] for index, made in record.made.items()},
        }

    def frame(self) -> bytes:
        """Return the picture so far, or before there is one, the photograph."""
        if (pixels := self._latest) is None:
            return display(self._bench.shelf.small(self.record.order.photos[self.photo].id), SMALL_SIDE)
        pixels = resize(pixels.detach(), at_most(size_of(pixels), SMALL_SIDE)).clamp(0, 1)
        return Output(pixels.permute(1, 2, 0).contiguous().cpu().numpy()).encode(FORMATS[".jpg"])

    def _heed(self, progress: Progress) -> None:
        if self.stop_as:
            raise _Stopped
        self.stage = progress.stage

    def _follow(self, progress: Progress) -> None:
        self._heed(progress)
        self.fraction = (self.photo + progress.fraction) / len(self.record.order.photos)
        if progress.pixels is not None:
            self._latest, self.frames = progress.pixels, self.frames + 1

    def _file(self, name: str, label: str, data: bytes) -> File:
        write_bytes(self.folder / name, data)
        return File(name=name, label=label)

    def _shelved(self, slot: Slot, role: str) -> File:
        entry = self._bench.shelf.entry(slot.id)
        return File(name=entry.download, label=f"{role} {entry.name}", picture=entry.id)

    def _write_views(self, result: Result) -> None:
        source = result.as_source().shrunk(VIEW_SIDE)
        views = {"thumbnail": (source, THUMBNAIL_SIDE)}
        if max(result.pixels.shape) > VIEW_SIDE:
            views["view"] = source, VIEW_SIDE
        for number, stage in enumerate(result.stages):
            if stage.picture:
                views[f"stage-{number}"] = stage.picture.as_source(), THUMBNAIL_SIDE
        for name, (picture, side) in views.items():
            write_bytes(self.folder / f"{self.photo}-{name}", display(picture, side))

    def _keep(self, run: Run, result: Result, table: File | None) -> None:
        order, shelf = self.record.order, self._bench.shelf
        photo, stem = order.photos[self.photo], self.record.stem(shelf, self.photo)
        content = self._shelved(photo, "Photograph")
        styles = [x.id if x.id in shelf.styles else self._shelved(x, "Style") for x in order.styles]
        inputs: list[str | File] = [content, *([table] if table else styles)]
        masks = [
            self._file(f"{stem}-mask-{number}.png", f"Regions of {slot.name}", data)
            for number, (slot, data) in enumerate(
                zip([photo, *order.styles], masks_of(photo, order.styles, shelf), strict=False)
            )
        ]
        files = [self._file(f"{stem}.toml", "Recipe", run.metadata.recipe.encode())]
        if is_photographic(run.method) and not (run.plan.cube or run.plan.only):
            text, verdict = look_up_table(run.plan.content, result)
            files.append(self._file(f"{stem}.cube", "LUT", text.encode()))
            run.notify(verdict)
        self._write_views(result)
        made = Made(
            name=self._file(f"{stem}.png", "Picture", result.encode()).name,
            height=run.size[0],
            width=run.size[1],
            command=command(stem, [x.name if isinstance(x, File) else x for x in inputs], masks, self._bench.machine),
            files=[*files, *{x.name: x for x in inputs if isinstance(x, File)}.values(), *masks],
            notices=[reworded(text) for text in run.notices if not text.startswith("This should take")],
            steps=[Step.of(stage) for stage in result.stages],
        )
        self.update(made=self.record.made | {self.photo: made})

    def _restated(self, look: Cube, profile: bytes | None) -> tuple[File, Cube]:
        """A .cube file is applied to a picture's own numbers, so each colour space needs one."""
        space = profiles.describe(profile)
        data = cube_text(to_lut(look, profile).table.numpy(), space).encode()
        file = self._file(
            f"{self.record.stem(self._bench.shelf)}-{digest('', data)[:4]}.cube", f"LUT for {space}", data
        )
        return file, parse_cube(data, file.name)

    def _make_all(self, stages: StageCache) -> None:
        """A photograph that fails does not stop the others."""
        bench, order, restated = self._bench, self.record.order, None
        if order.one_look and bench.shares_a_table(order, bench.trial(order)):
            restated = cache(partial(self._restated, bench.one_table(order, self._heed)))
        alone = len(order.photos) == 1
        for index, photo in enumerate(order.photos):
            self._latest, self.photo = None, index
            try:
                self._follow(Progress(0, ""))
                table, cube = restated(bench.shelf.whole(photo.id).workspace) if restated else (None, None)
                run = bench.run_of_table(order, photo, cube) if cube else bench.run(order, photo)
                pixel_bytes = run.plan.content.depth / 8 * (3 if run.plan.content.alpha is None else 4)
                self._data.check_room(pixel_bytes * math.prod(run.size) + VIEW_BYTES)
                self._keep(run, run.execute(self._follow, stages if alone else None, keep_stages=alone), table)
            except StyleError as error:
                self.update(errors=[*self.record.errors, reworded(str(error))])

    def carry_out(self, stages: StageCache) -> None:
        self._started, errors = time.monotonic(), []
        try:
            self.update(status="running")
            self._make_all(stages)
            status = "failed" if self.record.errors else "done"
        except _Stopped:
            status = self.stop_as or "stopped"
        except Exception as error:  # Nobody else would hear of it on this thread.
            status = "failed"
            errors = [reworded(str(error)) if isinstance(error, StyleError) else f"the run failed: {error!r}"]
        self._latest = None
        with suppress(StyleError):  # The disk is full, and the page has been told.
            self.update(status=status, seconds=time.monotonic() - self._started, errors=self.record.errors + errors)
