"""The colours that each level of a coarse-to-fine match looks for."""

from functools import cached_property

from torch import Tensor

from ..core.context import Context
from ..core.job import Exemplar, Job
from ..ops.fields import enlarged, vote
from ..ops.grounds import broad_tones, grounds, judged_size
from ..ops.local_affine import evaluate, guided_maps
from ..ops.resample import Size, blur, resize, size_of, workable
from .color import Color


class Tints:
    def __init__(self, job: Job, exemplar: Exemplar, context: Context) -> None:
        self._job, self._exemplar, self._context = job, exemplar, context
        self._original = job.original.padded(job.size).pixels

    @cached_property
    def mapped(self) -> Tensor:
        """The content under one map of colours. That knows no objects, so it can turn a cheek green."""
        return Color().apply(self._job, self._context)

    @cached_property
    def plain(self) -> Tensor:
        size = size_of(self._original)
        return resize(grounds(resize(self._original, judged_size(size))), size, "bilinear")

    def following(self, field: Tensor, into: Size) -> Tensor:
        """Return the colours that a field finds in a style's map of this size, fitted smoothly to the content's."""
        content, size = self._original, size_of(self._original)
        cells = workable(size, 0.25)
        found = vote(enlarged(field, into, size, self._exemplar.size), self._exemplar.pixels, 1)
        maps = guided_maps(resize(content, cells), resize(found, cells), max(cells) // 12, 2e-3)
        fitted = evaluate(resize(maps.flatten(0, 1), size, "bilinear").unflatten(0, (3, 4)), content)
        shading = self.mapped - blur(self.mapped, max(cells) / 12)
        return (fitted + shading).lerp(broad_tones(found, content, self.plain), self.plain)
