"""What a run shares: the networks, the device, randomness, progress and stored work."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from ..nets.trained import Trained, load_trained
from ..nets.vgg import PoolingKind, Vgg, load_vgg
from ..ops.resample import Size
from .job import Job

State = dict[str, Tensor]
T = TypeVar("T")
TILE_PIXELS, WHOLE_TILES = 300_000, 3.2
"""The usual size of a tile on the CPU, and how many of them a picture may cover and still be done whole."""


@dataclass(frozen=True)
class Progress:
    """What the callback hears after each step and stage. To cancel the run, raise an exception from the callback."""

    fraction: float
    stage: str
    pixels: Tensor | None = None
    """The picture so far, `(3, h, w)`, perhaps smaller than the output."""
    terms: Mapping[str, Tensor] = field(default_factory=dict)
    """An optimiser's weighted loss terms."""
    finished: bool = False
    """Whether this is the output of one of the recipe's stages."""
    reused: bool = False
    """Whether that came from stored work."""


class Store(Protocol):
    """Work that need not be done again. Whatever it holds, a run gives the same picture."""

    def get(self, key: Callable[[], str]) -> State | None: ...

    def offer(self, key: Callable[[], str], state: Callable[[], State], finished: bool) -> None:
        """Keep a state, or not. Both come as functions, so that declining costs nothing."""


@dataclass
class Context:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    seed: int = 0
    effort: float = 1.0
    backbone_name: str = "vgg16"
    weights: Path | None = None
    callback: Callable[[Progress], None] = lambda progress: None
    store: Store | None = None
    total: float = 1.0
    """The run's whole cost, and how much of it is done: see `Method.cost`."""
    done: float = 0.0
    held: dict[Hashable, Any] | None = None
    """What methods fitted on the first frame of a video's shot, or on samples of a picture that goes tile by tile."""
    pooling: PoolingKind = "max"
    """How the backbone pools for the optimiser now running, and so for its losses."""
    tile_pixels: int = TILE_PIXELS
    place: tuple[int, ...] = ()
    """The running stage's index in each chain that holds it."""
    _fraction: float = 0.0
    _running: list[str] = field(default_factory=list)

    @property
    def backbone(self) -> Vgg:
        """It pools as the running optimiser does, so that a loss's targets are like what its objective sees."""
        return self._backbone.pooled(self.pooling)

    @cached_property
    def _backbone(self) -> Vgg:
        return load_vgg(self.backbone_name, self.weights, self.device)

    @cached_property
    def trained(self) -> Trained:
        """The feed-forward networks. They belong to the default VGG-16, whatever the backbone."""
        return load_trained(self.device)

    def fits_whole(self, size: Size) -> bool:
        return size[0] * size[1] <= WHOLE_TILES * self.tile_pixels

    def hold(self, key: Hashable, fit: Callable[[], T]) -> T:
        """Fit something to the content: afresh for a picture, but once for all of a shot's frames, or all tiles."""
        if self.held is None:
            return fit()
        key = key, self.place, *self._running  # The same method may serve in several stages.
        if key not in self.held:
            self.held[key] = fit()
        return self.held[key]

    def steps(self, count: int) -> int:
        return max(1, round(count * self.effort)) if count else 0

    def generator(self, *purpose: Any) -> torch.Generator:
        """Return a CPU generator that depends only on the seed and the purpose, so a resumed run draws the same."""
        return torch.Generator().manual_seed(int(_digest(self.seed, purpose)[:15], 16))

    def key(self, job: Job, *what: Any) -> str:
        """Name a piece of work by everything that decides its result."""
        pictures = [job.content, job.original, *job.styles]
        if job.init is not None and job.init is not job.content.pixels:
            pictures.append(job.content.with_pixels(job.init))
        weights = self.weights and (str(self.weights), self.weights.stat().st_mtime_ns)
        run = str(self.device), self.seed, self.effort, self.backbone_name, weights
        asked = job.style_weights, job.style_scale, job.strength, job.assigned, job.doodle, job.init is None
        if job.correspondence:
            what = (*what, job.correspondence.digest)
        if job.lut:
            what = (*what, [hashlib.sha256(x.numpy().data).hexdigest() for x in job.lut if x is not None])
        return _digest(run, asked, [picture.digest for picture in pictures], what)

    def advance(
        self,
        cost: float,
        pixels: Tensor | None = None,
        terms: Mapping[str, Tensor] | None = None,
        finished: bool = False,
        reused: bool = False,
    ) -> None:
        """Report work done. This is also where a cancelled run stops."""
        self.done += cost
        self._fraction = max(self._fraction, min(1.0, self.done / self.total) if self.total else 1.0)
        stage = self._running[0] if self._running else ""
        self.callback(Progress(self._fraction, stage, pixels, terms or {}, finished, reused))

    @contextmanager
    def stage(self, name: str, is_chain: bool) -> Iterator[bool]:
        """Name the running stage, and yield whether it is one of the recipe's own: not a chain, nor part of another."""
        outer = self._running
        with self.using(_running=outer if is_chain else [*outer, name]):
            yield not (outer or is_chain)

    @contextmanager
    def using(self, **fields: Any) -> Iterator[None]:
        """Give these fields other values for the length of a block."""
        before = {name: getattr(self, name) for name in fields}
        vars(self).update(fields)
        try:
            yield
        finally:
            vars(self).update(before)


def _digest(*values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()
