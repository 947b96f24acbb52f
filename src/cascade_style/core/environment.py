"""What is fixed for a run: the device, the networks, the seed and the effort."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from ..caching import digest
from ..nn.trained import Trained, load_trained
from ..nn.vgg import PoolingKind, Vgg, load_vgg, reach
from ..ops.resample import Size
from .job import Job

TILE_PIXELS, WHOLE_TILES = 300_000, 3.2
"""The usual size of a tile on the CPU, and how many of them a picture may cover and still be done whole."""
_NARROW_MARGIN = 16
BACKBONE_BYTES = 2000
"""What a pass through the backbone and back holds, for each pixel."""


def seen_at_once(tile_pixels: int, layers: Sequence[str] = ()) -> float:
    """Return the most pixels that are done whole. Shallow layers go in tiles sooner, as their margins cost little."""
    shallow = 0 < max(map(reach, layers), default=0) <= _NARROW_MARGIN
    return (WHOLE_TILES / 2 if shallow else WHOLE_TILES) * tile_pixels


@dataclass(frozen=True)
class Environment:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    seed: int = 0
    effort: float = 1.0
    backbone_name: str = "vgg16"
    weights: Path | None = None
    pooling: PoolingKind = "max"
    tile_pixels: int = TILE_PIXELS

    @cached_property
    def backbone(self) -> Vgg:
        """It pools as the running optimiser does, so that a loss's targets are like what its objective sees."""
        return load_vgg(self.backbone_name, self.weights, self.device, self.pooling)

    @property
    def trained(self) -> Trained:
        """The feed-forward networks. They belong to the default VGG-16, whatever the backbone."""
        return load_trained(self.device)

    def fits_whole(self, size: Size, layers: Sequence[str] = ()) -> bool:
        return size[0] * size[1] <= seen_at_once(self.tile_pixels, layers)

    def steps(self, count: int) -> int:
        return max(1, round(count * self.effort)) if count else 0

    def generator(self, *purpose: Any) -> torch.Generator:
        """Return a CPU generator that depends only on the seed and the purpose, so a resumed run draws the same."""
        return torch.Generator().manual_seed(int(digest(repr((self.seed, purpose)))[:15], 16))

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
            what = (*what, [digest("", x.numpy().data) for x in job.lut if x is not None])
        return digest(repr((run, asked, [picture.digest for picture in pictures], what)))
