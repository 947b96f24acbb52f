from dataclasses import replace
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import area
from ..kernels.buffers import recycling
from ..nn.encoder import tap
from ..nn.vgg import PIXELS, Features
from ..ops.fields import comparable, enlarged, exhaustive, refine, tinted, vote
from ..ops.resample import Size, at_most, finer_detail, resize, size_of, workable
from ..ops.rows import squared_distance
from .even import Even
from .optimize.descent import LBFGS
from .sharing import Sharing
from .tints import Tints

_PATCH, _RADIUS = {5: 3, 4: 3, 3: 3, 2: 5, 1: 5}, {4: 6, 3: 6, 2: 4, 1: 4}
_KEPT, _KEPT_BY_PRESET = {4: 0.7, 3: 0.6, 2: 0.5, 1: 0.0}, 0.1
"""The paper's α at each level, and what each of its presets adds."""
_STRONG = 0.05
"""The paper's τ: the share of the range of energy from which a feature counts as structure."""
_TINT = {4: 1.0, 3: 1.0, 2: 0.5, 1: 0.3}
"""Followed colours count less at the shallow levels, where they would rub out the style's lines."""


def _layer(level: int) -> str:
    return tap(level) if level else PIXELS


class Analogy(Sharing):
    """Match both ways, deep to shallow, and rebuild the content from the style's pixels (Liao et al. 2017)."""

    name: ClassVar[str] = "analogy"

    preset: Literal[1, 2, 3] = 3
    """The authors' three levels of keeping the content's structure."""
    match_size: int = Field(512, ge=64, le=1024)
    """The long side at which to match. The pixels are gathered at the output's size."""
    steps: int = Field(30, ge=0, le=1000)
    """For inverting each level's features."""
    sweeps: int = Field(4, ge=1, le=100)
    """PatchMatch's passes at each level."""
    tint: float | None = Field(None, gt=0, le=100)
    """If given, how much colour counts in matching, once the content has the style's colours."""
    follow: bool | None = None
    """With a tint, each level matches the colours that the deeper one found, made even, and not one map's."""
    detail: float | None = Field(None, ge=0, le=2)
    """How much is added of the content's detail that is finer than the patches, and would be lost in their mean."""
    even: float | None = Field(None, ge=0, le=1)
    """How far blots are taken out of plain grounds, such as a sky, where one match gives way to another."""

    @property
    def mixes_styles(self) -> bool:
        return False

    @property
    def needs(self) -> set[str]:
        return {tap(level) for level in _PATCH}

    def work(self, size: Size, context: Environment) -> float:
        return area(at_most(size, self.match_size)) * (3 * context.steps(self.steps) + 3 * context.steps(self.sweeps))

    def footprint(self, size: Size) -> float:
        height, width = at_most(size, self.match_size)
        return 7000 * height * width + 200 * size[0] * size[1]

    def _invert(self, field: Tensor, other: Features, own: Features, level: int, context: Context) -> Tensor:
        """Return features one level down whose own next level is the other picture's, warped by the field."""
        deep, middle, shallow = (_layer(level - i) for i in range(3))
        goal = vote(field, other[deep], _PATCH[level])
        start = vote(
            enlarged(field, size_of(other[deep]), size_of(own[shallow]), size_of(other[shallow])), other[shallow], 3
        )
        z = start.permute(1, 2, 0).contiguous()
        descent = LBFGS(0.1 * float(z.square().mean().sqrt()), 3, torch.clone)
        with recycling():
            for step in range(context.steps(self.steps)):
                with torch.enable_grad():
                    error = squared_distance(
                        context.backbone(z.requires_grad_().permute(2, 0, 1), [deep], source=shallow)[deep], goal
                    )
                    (gradient,) = torch.autograd.grad(error, z)
                z = descent.step(z.detach(), gradient.contiguous(), step)
                context.progress.advance(3 / 8 * area(size_of(own[PIXELS])))
        return context.backbone(z.permute(2, 0, 1), [middle], source=shallow)[middle]

    def _refined(self, ours: Tensor, theirs: Tensor, field: Tensor, was: Size, level: int, context: Context) -> Tensor:
        """Carry the last level's field, which pointed into a map of size `was`, to these maps, and improve it."""
        field = enlarged(field, was, (len(ours), ours.shape[1]), (len(theirs), theirs.shape[1]))
        sweeps, generator = context.steps(self.sweeps), context.generator("analogy", level)
        return refine(ours, theirs, field, _PATCH[level], _RADIUS[level], sweeps, generator)

    def _with_structure(self, own: Tensor, warped: Tensor, level: int, strength: float) -> Tensor:
        """Keep a picture's own features where they are strong: that is its structure."""
        energy, kept = own.square().sum(0), _KEPT[level] + _KEPT_BY_PRESET * (self.preset - 1)
        strong = energy - energy.min() >= _STRONG * (energy.max() - energy.min())
        return warped.lerp(own, strong * kept ** max(1.0, strength) ** 2)

    def apply(self, job: Job, context: Context) -> Tensor:
        small = job.resized(workable(at_most(job.size, self.match_size)))
        (exemplar,) = small.matches("ignore")[0].exemplars
        exemplar = exemplar._replace(size=at_most(exemplar.size, 2 * self.match_size))
        real = [context.backbone(pixels, self.needs) for pixels in (small.content.pixels, exemplar.pixels)]
        latent, fields = [features[tap(5)] for features in real], list[Tensor]()
        tints = Tints(small, exemplar, context)
        for level, side in _PATCH.items():
            a, b = comparable([real[0][tap(level)], latent[0]], [latent[1], real[1][tap(level)]])
            if self.tint and level < 5:
                goal, factor = tints.mapped, None
                if self.follow:
                    goal = tints.following(fields[0], size_of(real[1][tap(level + 1)]))
                    factor = _TINT[level] * (1 + 2 * tints.plain)
                a, b = tinted(a, b, (goal, exemplar.pixels), self.tint, factor)
            directions = [(a, b), (b, a)][: 2 if level > 1 else 1]
            if level == 5:
                fields = [exhaustive(ours, theirs, side) for ours, theirs in directions]
            else:
                old = [size_of(features[tap(level + 1)]) for features in reversed(real)]
                fields = [
                    self._refined(x, y, field, was, level, context)
                    for (x, y), field, was in zip(directions, fields, old, strict=False)
                ]
            if level > 1:
                warped = [self._invert(fields[i], real[1 - i], real[i], level, context) for i in range(2)]
                latent = [
                    self._with_structure(real[i][tap(level - 1)], warped[i], level - 1, job.strength) for i in range(2)
                ]
        source = resize(exemplar.style.pixels, workable(exemplar.size, max(job.size) / max(small.size)))
        painted = vote(
            enlarged(fields[0], exemplar.size, job.size, size_of(source)), source, 3 if job.size == small.size else 5
        )
        if self.detail:
            coarse = resize(painted, workable(small.size, 0.5))
            painted = painted + self.detail / max(1.0, job.strength) ** 2 * finer_detail(job.content.pixels, coarse)
        if self.even:
            painted = Even(amount=self.even).apply(replace(job.after(painted), strength=1.0), context)
        return job.content.pixels.lerp(painted, job.style_share)
