"""Turn a checked plan into a method, a job and a context, and run them."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.method import Method, cost, is_photographic, label, layers_of, leaves
from ..core.picture import Picture
from ..core.progress import Meter, Progress, Reporter
from ..core.store import Store
from ..errors import MAX_STAGES, TOO_MANY_STAGES, StyleError
from ..io.metadata import Metadata
from ..io.sizes import Size, fitted, style_scale
from ..io.source import Source
from ..methods import Color, Cube
from ..nn.hub import is_cached, weights_file
from ..ops.lut import Lut
from ..ops.resample import resize
from ..recipes.build import build, to_toml, with_settings, with_start
from ..recipes.documents import Document, count_stages
from . import borrowed
from .devices import choose_device, on_device
from .log import Log
from .machine import forecast, tile_that_fits, usual_tile
from .only import with_only
from .options import Options
from .pictures import doodle_canvas, prepared_style, to_lut, to_picture, with_colors_of
from .plan import Plan
from .regions import with_regions
from .result import Interrupted, Result, Stage

Notify = Callable[[str], None]
T = TypeVar("T")
_STYLE_SIDE = 1024


def method_of(options: Options, document: Document | None, start: Any) -> Method:
    """Return the recipe's method, with the settings and the start that the options ask for."""
    method = with_settings(build(document.method, document.source) if document else options.recipe, options.set)
    if isinstance(start, tuple):
        other = build(start[1].method, start[1].source)
        method = other >> method if start[0] == "rc-sroom" else with_start(method, other)
    elif start is not None:
        method = with_start(method, "content" if isinstance(start, Source) else start)
    if count_stages(method.table()) > MAX_STAGES:
        raise StyleError(TOO_MANY_STAGES)
    return method


def _check_suits(method: Method, plan: Plan) -> None:
    if not plan.cube and any(isinstance(leaf, Cube) for leaf in leaves(method)):
        raise StyleError("this recipe applies a table of colours; give the .cube file as the style")
    if (plan.content_mask or plan.options.auto_masks) and not method.uses_masks:
        raise StyleError(f"{label(method)} cannot use masks; try semantic for paintings, or photo for photographs")
    if len(plan.styles) > 1 and not method.mixes_styles:
        raise StyleError(f"{label(method)} matches one picture to another, so it takes one style")
    if plan.doodle and is_photographic(method):
        raise StyleError(f"{label(method)} recolours a photograph, and the content is only a mask; try doodle")


class Run:
    """Everything is checked by the time this exists. Nothing large is allocated until `job` or `execute`."""

    def __init__(self, plan: Plan, notify: Notify, device: str | None = None) -> None:
        """`device` is the one that a batch gave this process, of those that the options allow."""
        self.plan, self.method = plan, method_of(plan.options, plan.document, plan.start)
        _check_suits(self.method, plan)
        self.notices: list[str] = []
        self.fallbacks: list[str] = []
        """The notices that say that a device failed."""
        self._notify, options = notify, plan.options
        self.size = plan.size(is_photographic(self.method))
        self.profile = plan.content.workspace if is_photographic(self.method) or plan.only else None
        self.metadata: Metadata = replace(
            plan.content.metadata, recipe=to_toml(self.method, options.stored()), origin=""
        )
        borrowed.check_download(options, is_cached)
        self.key: Callable[[], str] = str
        """Names the run by all that decides its result, once it has begun."""
        self._use(choose_device(device or options.device))
        borrowed.check_work(options, self.size, self.steps)

    def _use(self, device: torch.device) -> None:
        options, regions = self.plan.options, len(self.plan.content_mask.names) if self.plan.content_mask else 0
        tile = tile_that_fits(self.method if options.strength else Color(), self._largest_read(), regions, device)
        self.context = Context(
            device, options.seed, options.effort, options.backbone, options.weights, tile_pixels=tile
        )
        self.steps = cost(self.method, self.size, self.context)

    def attempt(self, work: Callable[[], T]) -> T:
        """Do work that begins with `job`, on the run's device or failing that on the CPU."""

        def on(device: torch.device) -> T:
            if device != self.context.device:
                self._use(device)
            return work()

        def fell_back(notice: str) -> None:
            self.fallbacks.append(notice)
            self.notify(notice)

        return on_device(on, self.context.device, self.plan.options.device, fell_back)

    def _largest_read(self) -> Size:
        """Return the output's size, or a style's if that is far more. A style goes only forwards, so it counts half."""
        scale, sizes = self.plan.options.style_scale, [self.size]
        for style in [] if is_photographic(self.method) else self.plan.styles:
            sizes.append(fitted(style.size, 0.5**0.5 * max(style.size) * style_scale(style.size, self.size, scale)))
        return max(sizes, key=math.prod)

    def notify(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)
            self._notify(text)

    def _load_networks(self) -> None:
        needs, context = self.method.needs if self.plan.options.strength else set(), self.context
        if needs and (layers := layers_of(self.method)) and (missing := layers - set(context.backbone.layers)):
            raise StyleError(f"this backbone has no layer {min(missing)}; try --backbone vgg19")
        if "trained" in needs:
            context.trained.encoder  # noqa: B018
        if "dino" in needs:
            weights_file("dinov2")

    def _style(self, source: Source) -> Picture:
        wanted = max(_STYLE_SIDE / 2, max(self.size) * self.plan.options.style_scale)
        side = min(_STYLE_SIDE if is_photographic(self.method) else wanted, max(source.size))
        return prepared_style(source, fitted(source.size, side), self.profile, self.context.device)

    def job(self, whole: bool = False) -> Job:
        """With `whole`, it takes no notice of `only`."""
        plan, options, device = self.plan, self.plan.options, self.context.device
        self._load_networks()
        for notice in plan.notices:
            self.notify(notice)
        if options.size is None and self.size != plan.content.size:
            self.notify(f"The output is {self.size[1]} × {self.size[0]}; give --size for a larger one, or --size full.")
        if self.context.tile_pixels < usual_tile(device):
            self.notify("Memory is short, so the work goes in smaller tiles, which takes longer.")
        content = to_picture(plan.content, self.size, self.profile, device)
        styles = [self._style(style) for style in plan.styles]
        if options.keep_colors and not is_photographic(
            self.method
        ):  # So that their strokes come in the content's colours.
            styles = [
                style.with_pixels(Color().run(Job(style, (content,), style), Context(device))) for style in styles
            ]
        content, *styles = with_regions(plan, content, styles, self.notify)
        if content.masks and len(stages := leaves(self.method)) > 1:
            self.notify("The masks go to " + ", ".join(label(leaf) for leaf in stages if leaf.uses_masks) + ".")
        init = (
            to_picture(plan.start, self.size, self.profile, device).pixels if isinstance(plan.start, Source) else None
        )
        job = Job(
            content,
            tuple(styles),
            content,
            init,
            options.style_weights,
            options.style_scale,
            options.strength,
            plan.assigned,
            plan.doodle,
            profile=self.profile,
            lut=to_lut(plan.cube, self.profile) if plan.cube else None,
        )
        if plan.doodle and options.strength:
            canvas = Picture(doodle_canvas(job, self.context.generator("doodle")), None, content.masks)
            job = replace(job, content=canvas, original=canvas)
        if plan.only and options.strength and not whole:
            job = with_only(
                job, plan.only, plan.content.name, self.method.keeps_photograph and not self.method.work_size
            )
        return job

    def finish(self, job: Job, pixels: Tensor) -> Tensor:
        return with_colors_of(job.original.pixels, pixels) if self.plan.options.keep_colors and job.strength else pixels

    def lut(self, job: Job) -> Lut | None:
        """Return the table that gives exactly the run's result, if there is one."""
        return (
            None
            if self.plan.options.keep_colors or job.untouched or not job.strength
            else self.method.lut(job, self.context)
        )

    def result(self, job: Job, pixels: Tensor, stages: list[Stage] | None = None, spare: bool = False) -> Result:
        """`spare` pixels may be written over: at full size, a copy is hundreds of megabytes."""
        pixels, content = self.finish(job, pixels), job.content
        if job.untouched:
            content = job.untouched.content
            pixels = (pixels if spare else pixels.clone()).lerp_(content.pixels, 1 - job.untouched.styled)
        array = pixels.permute(1, 2, 0).contiguous().cpu().numpy()
        alpha = None if content.alpha is None else content.alpha.cpu().numpy()
        return Result(
            array,
            alpha,
            self.plan.content.depth,
            self.profile,
            self.metadata,
            self.notices,
            stages or [],
            self.plan.inputs,
        )

    def execute(
        self,
        on_progress: Callable[[Progress], None] | None = None,
        store: Store | None = None,
        keep_stages: bool = False,
    ) -> Result:
        return self.attempt(lambda: self._execute(on_progress, store, keep_stages))

    def _execute(
        self, on_progress: Callable[[Progress], None] | None, store: Store | None, keep_stages: bool
    ) -> Result:
        job, context, started = self.job(), self.context, time.monotonic()
        if job.strength and (text := forecast(self.method, self.size, self.steps, len(job.content.masks), context)):
            self.notify(text)
        log = Log((lambda pixels: self.result(job, pixels)) if keep_stages else None)
        options, size, table = self.plan.options, self.size, self.method.table

        def callback(progress: Progress) -> None:
            log.hear(progress)
            borrowed.check_time(options, size, time.monotonic() - started)
            if on_progress:
                on_progress(progress)

        if store:
            self.key = cache(lambda: context.key(job, table()))
        try:
            running = replace(context, progress=Reporter(Meter(self.steps, callback)), store=store or Store())
            result = self.result(job, self.method.run(job, running), log.stages, not running.store.keeps_tensors)
            return replace(result, lut=self.lut(job))
        except KeyboardInterrupt:
            latest = None if log.latest is None else resize(log.latest.detach(), job.size).clamp(0, 1)
            raise Interrupted(None if latest is None else self.result(job, latest)) from None
