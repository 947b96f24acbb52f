"""Methods, and serial style transfer: `>>` chains them."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar

import torch
from pydantic import AfterValidator, BeforeValidator, Field
from torch import Tensor

from ..errors import MAX_STAGES, TOO_MANY_STAGES, StyleError
from ..nets.provenance import provenance
from ..ops.local_affine import carry
from ..ops.lut import Lut
from ..ops.resample import Size, at_most
from .context import WHOLE_TILES, Context
from .job import Job
from .settings import Part

STEP_PIXELS = 512 * 384
"""Costs are counted in steps: the backbone's whole forward and backward pass over this many pixels."""


NETWORKS = {"trained", "dino"}
"""What a method may need beside the backbone's layers: our own networks, and the one that finds correspondences."""

BACKBONE_BYTES = 2000
"""What a pass through the backbone and back holds, for each pixel."""


def area(size: Size) -> float:
    return size[0] * size[1] / STEP_PIXELS


def _clamped(pixels: Tensor) -> Tensor:
    """Clamp in place where that is possible: at full size, a copy is hundreds of megabytes."""
    return pixels.clamp(0, 1) if 0 in pixels.stride() else pixels.clamp_(0, 1)


class Method(Part):
    """A way to restyle a picture. Subclass it with a `name`, settings as fields, and `apply`."""

    key: ClassVar[str] = "method"
    registry: ClassVar[dict[str, type[Any]]] = {}

    title: str = Field("", max_length=80)
    """What progress and reports call this stage."""
    work_size: int = Field(0, ge=0, le=8192)
    """If not 0, work at no more than this long side and carry only the change of colour to the full picture."""

    def apply(self, job: Job, context: Context) -> Tensor:
        """Return `(3, H, W)` pixels of the content's size."""
        raise NotImplementedError

    def lut(self, job: Job, context: Context) -> Lut | None:
        """Return the table of colours that gives exactly what `run` does, if there is one."""
        return None

    @property
    def keeps_photograph(self) -> bool:
        """Whether `apply` only changes colours."""
        return False

    @property
    def uses_masks(self) -> bool:
        return False

    @property
    def mixes_styles(self) -> bool:
        return True

    @property
    def needs(self) -> set[str]:
        """What to load and check first: the backbone's layers by name, and any of `NETWORKS`."""
        return set()

    def work(self, size: Size, context: Context) -> float:
        """Estimate the time that `apply` takes, in steps."""
        return area(size)

    def footprint(self, size: Size) -> float:
        """Estimate the bytes that `apply` needs at its peak, without what `works_in_tiles` adds."""
        return 50 * size[0] * size[1]

    def works_in_tiles(self, size: Size) -> bool:
        """Whether the networks see no more of the picture at once than the context's tiles allow."""
        return False

    @property
    def label(self) -> str:
        return self.title or getattr(self, "name", type(self).__name__)

    @property
    def caption(self) -> str:
        """Its label, or for a chain with no title, those of its stages."""
        return self.label

    @property
    def photographic(self) -> bool:
        """Whether the result is still a photograph. Those come at full size, in the content's own colour space."""
        return bool(self.work_size) or self.keeps_photograph

    @property
    def leaves(self) -> list["Method"]:
        """The stages whose outputs a run reports, in order."""
        return [self]

    def provenance(self, backbone: str | Path) -> list[str]:
        """Name the weights that its finished work depends on."""
        needs = self.needs
        return provenance(backbone if needs - NETWORKS else None, "trained" in needs, "dino" in needs)

    def _working(self, size: Size) -> Size:
        return at_most(size, self.work_size) if self.work_size else size

    def cost(self, size: Size, context: Context) -> float:
        working = self._working(size)
        return self.work(working, context) + (0.05 * area(size) if working != size else 0)

    def memory(self, size: Size, tile_pixels: int) -> float:
        working = self._working(size)
        seen = min(working[0] * working[1], WHOLE_TILES * tile_pixels) if self.works_in_tiles(working) else 0
        return max(self.footprint(working) + BACKBONE_BYTES * seen, Method.footprint(self, size))

    def run(self, job: Job, context: Context) -> Tensor:
        """Call `apply` with what all methods share: strength, working size, stored work, progress and the NaN check."""
        if job.strength == 0:
            return job.content.pixels
        end, store = context.done + self.cost(job.size, context), context.store
        key = cache(lambda: context.key(job, self.table(), *self.provenance(context.weights or context.backbone_name)))
        is_chain = self.leaves[0] is not self
        with context.stage(self.label, is_chain) as is_leaf, context.using(pooling="max"), torch.no_grad():
            stored = store.get(key) if store and not is_chain else None
            pixels = stored["pixels"].to(context.device) if stored else self._at_strength(job, context)
            if store and not stored and not is_chain:
                store.offer(key, lambda: {"pixels": pixels}, finished=True)
            context.advance(end - context.done, pixels, finished=is_leaf, reused=bool(stored))
        return pixels

    def _at_strength(self, job: Job, context: Context) -> Tensor:
        # A photograph stays aligned with its content, so scaling the change leaves no ghost.
        scaled = self.photographic and job.strength != 1
        working = replace(job, strength=1.0) if scaled else job
        working = working.resized(self._working(job.size))
        pixels = self.apply(working, context)
        if not pixels.sum().isfinite():
            raise StyleError(f"{self.label} gave values that are not numbers (NaN); lower its weights or step size")
        if working.size != job.size:
            pixels = carry(working.content.pixels, pixels.clamp(0, 1), job.content.pixels)
        if scaled:
            pixels = job.content.pixels.lerp(_clamped(pixels), job.strength)
        return _clamped(pixels)

    def __rshift__(self, other: "Method") -> "Chain":
        return Chain(stages=(self, other)) if isinstance(other, Method) else NotImplemented


AnyMethod = Annotated[Method, BeforeValidator(Method.parse)]


def _flattened(methods: tuple[Method, ...]) -> tuple[Method, ...]:
    """Unpack the chains that have no settings of their own."""
    stages = tuple(
        stage
        for m in methods
        for stage in (m.stages if isinstance(m, Chain) and not (m.title or m.work_size) else (m,))
    )
    if len(stages) > MAX_STAGES:
        raise ValueError(TOO_MANY_STAGES)
    return stages


class Chain(Method):
    """Serial style transfer (Cascade Style Transfer, Eq. 1): each output is the next stage's content and start."""

    name: ClassVar[str] = "chain"
    stages: Annotated[tuple[AnyMethod, ...], Field(min_length=1), AfterValidator(_flattened)]

    @property
    def caption(self) -> str:
        return self.title or " >> ".join(stage.label for stage in self.stages)

    @property
    def leaves(self) -> list[Method]:
        return [self] if self.work_size else [leaf for stage in self.stages for leaf in stage.leaves]

    @property
    def keeps_photograph(self) -> bool:
        return all(stage.photographic for stage in self.stages)

    @property
    def uses_masks(self) -> bool:
        return any(stage.uses_masks for stage in self.stages)

    @property
    def mixes_styles(self) -> bool:
        return all(stage.mixes_styles for stage in self.stages)

    @property
    def needs(self) -> set[str]:
        return set().union(*(stage.needs for stage in self.stages))

    def work(self, size: Size, context: Context) -> float:
        return sum(stage.cost(size, context) for stage in self.stages)

    def memory(self, size: Size, tile_pixels: int) -> float:
        return max(
            Method.footprint(self, size), *(stage.memory(self._working(size), tile_pixels) for stage in self.stages)
        )

    def apply(self, job: Job, context: Context) -> Tensor:
        for index, stage in enumerate(self.stages):
            with context.using(place=(*context.place, index)):
                job = job.after(stage.run(job, context))
        return job.content.pixels
