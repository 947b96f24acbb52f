"""Methods, and serial style transfer: `>>` chains them."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, ClassVar

import torch
from pydantic import AfterValidator, BeforeValidator, Field
from torch import Tensor

from ..errors import MAX_STAGES, TOO_MANY_STAGES, StyleError
from ..kernels.dispatch import rounding
from ..nn.provenance import provenance
from ..ops.local_affine import upsample_change
from ..ops.lut import Lut
from ..ops.resample import Size, at_most
from .context import Context
from .environment import Environment
from .fitted import Fitted
from .job import Job
from .settings import Part
from .store import Store

STEP_PIXELS = 512 * 384
"""Costs are counted in steps: the backbone's whole forward and backward pass over this many pixels."""
PICTURE_BYTES = 50
"""What any method holds for each pixel: the content, the result, and two copies on the way."""
_UPSAMPLING_STEPS = 0.05


def area(size: Size) -> float:
    return size[0] * size[1] / STEP_PIXELS


class Method(Part):
    """A way to restyle a picture. Subclass it with settings as fields, and `apply`. The rest has defaults."""

    key: ClassVar[str] = "method"
    registry: ClassVar[dict[str, type[Any]]] = {}

    title: str = Field("", max_length=80)
    """What progress and reports call this stage."""
    work_size: int = Field(0, ge=0, le=8192)
    """If not 0, work at no more than this long side and carry only the change of colour to the full picture."""
    rounded: bool | None = None
    """Let the networks use 16-bit integers where the processor is quicker with those. It moves single strokes."""

    def apply(self, job: Job, context: Context) -> Tensor:
        """Return `(3, H, W)` pixels of the content's size."""
        raise NotImplementedError

    def lut(self, job: Job, context: Context) -> Lut | None:
        """Return the table of colours that gives exactly the result, with the job's strength in it, if there is one."""
        return None

    @property
    def keeps_photograph(self) -> bool:
        """Whether `apply` only changes colours."""
        return False

    @property
    def uses_masks(self) -> bool:
        """Whether it treats regions one by one. If not, masks are refused."""
        return False

    @property
    def mixes_styles(self) -> bool:
        """Whether it can take several styles."""
        return True

    @property
    def needs(self) -> set[str]:
        """What to load first: the backbone's layers by name, "dino", "student", and "trained" for decoders."""
        return set()

    def work(self, size: Size, context: Environment) -> float:
        """Estimate the time that `apply` takes, in passes through the backbone and back at 512 × 384."""
        return area(size)

    def footprint(self, size: Size) -> float:
        """Estimate the bytes that `apply` needs at its peak, without what `works_in_tiles` adds."""
        return PICTURE_BYTES * size[0] * size[1]

    def works_in_tiles(self, size: Size) -> bool:
        """Whether the networks see no more of the picture at once than the context's tiles allow."""
        return False

    def tiled_layers(self, size: Size) -> list[str]:
        """The backbone's layers that those tiles pass through. If all are shallow, the tiles are smaller."""
        return []

    def run(self, job: Job, context: Context) -> Tensor:
        """Call `apply` with what all methods share: strength, working size, stored work, progress and the NaN check."""
        if job.strength == 0:
            return job.content.pixels
        meter, is_stage = context.progress.meter, not (context.progress.stage or _is_open(self))
        end, store = meter.done + cost(self, job.size, context), Store() if _is_open(self) else context.store
        key = cache(lambda: context.key(job, self.table(), *weights_of(self, context)))
        progress = context.progress if _is_open(self) else context.progress.within(label(self))
        with torch.no_grad(), nullcontext() if self.rounded is None else rounding(self.rounded):
            if stored := store.get(key):
                pixels = stored["pixels"].to(context.device)
            else:
                own = replace(job, fitted=job.fitted.part(label(self)))
                pixels = self._at_strength(own, replace(context, progress=progress, pooling="max"))
                store.offer(key, lambda: {"pixels": pixels}, finished=True)
            progress.advance(end - meter.done, pixels, finished=is_stage, reused=bool(stored))
        return pixels

    def fit(self, job: Job, context: Context) -> tuple[Tensor, Fitted]:
        """Run, and return the statistics that were taken of the content too. A job that carries them reuses them."""
        record = Fitted(recording=True)
        return self.run(replace(job, fitted=record), context), record.sealed()

    def _at_strength(self, job: Job, context: Context) -> Tensor:
        # A photograph stays aligned with its content, so scaling the change leaves no ghost.
        scaled = is_photographic(self) and job.strength != 1
        working = (replace(job, strength=1.0) if scaled else job).resized(working_size(self, job.size))
        pixels = self.apply(working, context)
        if not pixels.sum().isfinite():
            raise StyleError(f"{label(self)} gave values that are not numbers (NaN); lower its weights or step size")
        if working.size != job.size:
            pixels = upsample_change(working.content.pixels, pixels.clamp(0, 1), job.content.pixels)
        if scaled:
            pixels = job.content.pixels.lerp(_clamped(pixels), job.strength)
        return _clamped(pixels)

    def __rshift__(self, other: "Method") -> "Chain":
        return Chain(stages=(self, other)) if isinstance(other, Method) else NotImplemented


AnyMethod = Annotated[Method, BeforeValidator(Method.parse)]


def _clamped(pixels: Tensor) -> Tensor:
    """Clamp in place where that is possible: at full size, a copy is hundreds of megabytes."""
    return pixels.clamp(0, 1) if 0 in pixels.stride() else pixels.clamp_(0, 1)


def _is_bare(method: Method) -> bool:
    return not (method.title or method.work_size) and method.rounded is None


def _flattened(methods: tuple[Method, ...]) -> tuple[Method, ...]:
    """Unpack the chains that have no settings of their own."""
    stages = tuple(stage for m in methods for stage in (m.stages if isinstance(m, Chain) and _is_bare(m) else (m,)))
    if len(stages) > MAX_STAGES:
        raise ValueError(TOO_MANY_STAGES)
    return stages


class Chain(Method):
    """Serial style transfer (Cascade Style Transfer, Eq. 1): each output is the next stage's content and start."""

    name: ClassVar[str] = "chain"
    stages: Annotated[tuple[AnyMethod, ...], Field(min_length=1), AfterValidator(_flattened)]
    """The methods, in order."""

    @property
    def keeps_photograph(self) -> bool:
        return all(map(is_photographic, self.stages))

    @property
    def uses_masks(self) -> bool:
        return any(stage.uses_masks for stage in self.stages)

    @property
    def mixes_styles(self) -> bool:
        return all(stage.mixes_styles for stage in self.stages)

    @property
    def needs(self) -> set[str]:
        return set().union(*(stage.needs for stage in self.stages))

    def work(self, size: Size, context: Environment) -> float:
        return sum(cost(stage, size, context) for stage in self.stages)

    def footprint(self, size: Size) -> float:
        return max(stage.footprint(working_size(stage, size)) for stage in self.stages)

    def works_in_tiles(self, size: Size) -> bool:
        return any(stage.works_in_tiles(working_size(stage, size)) for stage in self.stages)

    def apply(self, job: Job, context: Context) -> Tensor:
        for index, stage in enumerate(self.stages):
            job = job.after(stage.run(replace(job, fitted=job.fitted.part(index)), context))
        return job.content.pixels


def _is_open(method: Method) -> bool:
    """Tell whether a run reports and stores the stages of a method, and not the method itself."""
    return isinstance(method, Chain) and not method.work_size


def leaves(method: Method) -> list[Method]:
    """Return the stages whose outputs a run reports, in order."""
    stages = method.stages if isinstance(method, Chain) and _is_open(method) else ()
    return [leaf for stage in stages for leaf in leaves(stage)] or [method]


def label(method: Method) -> str:
    """Return its title or its name, or for a chain with no title, those of its stages."""
    if isinstance(method, Chain) and not method.title:
        return " >> ".join(map(label, method.stages))
    return method.title or getattr(method, "name", type(method).__name__)


def is_photographic(method: Method) -> bool:
    """Tell whether the result is still a photograph. Those come at full size, in the content's own colour space."""
    return bool(method.work_size) or method.keeps_photograph


def working_size(method: Method, size: Size) -> Size:
    return at_most(size, method.work_size) if method.work_size else size


def cost(method: Method, size: Size, environment: Environment) -> float:
    """Estimate the time that `run` takes, in steps."""
    working = working_size(method, size)
    return method.work(working, environment) + _UPSAMPLING_STEPS * area(size) * (working != size)


def layers_of(method: Method) -> set[str]:
    """Return the backbone's layers that it reads."""
    return method.needs - {"trained", "dino", "student"}


def weights_of(method: Method, environment: Environment) -> list[str]:
    """Name the weights that its finished work depends on."""
    backbone = (environment.weights or environment.backbone_name) if layers_of(method) else None
    return provenance(backbone, method.needs)
