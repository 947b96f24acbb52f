"""Take a photograph further than one table of colours can, where masks or like scenes show how."""

from dataclasses import replace
from typing import Annotated, ClassVar

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import Method, cost
from ..core.picture import Picture
from ..core.scenes import Scenes
from ..core.sight import sights
from ..losses import ColorDistribution, Haze
from ..ops.local_affine import recolor
from ..ops.noise import calming
from ..ops.resample import Size, at_most, luma, resize
from .look import Look
from .optimize import Grid, Optimize
from .optimize.variables import Variable

_SMALL_SIDE = 480
_STIFFER = 8
_ONE_MAP = Grid(cells=1, tone_smoothness=1.0, restraint=0.04)
"""For scenes that are alike only as wholes. It cannot stain, and is too stiff to part a sky into bands."""


def _supported(grids: Tensor, support: Tensor, picture: Picture, blend: Tensor | None) -> Tensor:
    """Keep each region's share of its grid. For the rest, it only follows the others part of the way in brightness."""
    pixels, support = picture.pixels, support.to(grids)
    masks = resize(torch.stack(list(picture.masks.values())), picture.size, "bilinear")
    where = (masks * support[:, None, None]).sum(0)
    after, before = ((where * luma(x)).mean() + 0.02 for x in (recolor(pixels, grids, blend), pixels))
    exposure = ((after / before).clamp(0.1, 1.2) ** 0.5 - 1) * torch.eye(3, 4, device=grids.device)
    return exposure.expand_as(grids).lerp(grids, support.view(-1, 1, 1, 1, 1, 1))


class Relight(Optimize):
    """Apply a look, then optimise a grid of colour maps for each region, and keep as much of each as has support.

    Without masks it finds the regions, and goes beyond the look only between like scenes.
    """

    name: ClassVar[str] = "relight"

    look: Annotated[Look, BeforeValidator(Method.parse)] = Field(default_factory=Look)
    """The grade that it starts from."""
    variable: Annotated[Grid, BeforeValidator(Variable.parse)] = Field(default_factory=Grid)
    """The grid of colour maps that each region gets."""
    unpaired: float = Field(0.5, ge=0, le=1)
    """How much is kept of the change to a region that the masks give no partner."""
    whole: float = Field(2.0, ge=0)
    """Without masks, the weight on the colours of the whole picture, beside those of its regions."""
    clear: float = Field(300.0, ge=0)
    """Without masks, the weight against haze."""

    @property
    def needs(self) -> set[str]:
        return super().needs | self.look.needs

    def work(self, size: Size, context: Environment) -> float:
        return super().work(size, context) + cost(self.look, size, context)

    def _unguided(self, scenes: Scenes) -> Optimize:
        """Return the optimiser for regions that were found. They may be wrong, so the whole picture has a say too."""
        loss = self.loss + ColorDistribution(weight=self.whole, regions="ignore") + Haze(weight=self.clear)
        grid = self.variable.changed(smoothness=_STIFFER * self.variable.smoothness, restraint=_ONE_MAP.restraint)
        return self.changed(loss=loss, variable=grid if scenes.alike_in_parts else _ONE_MAP)

    def apply(self, job: Job, context: Context) -> Tensor:
        content, given = job.content.resized(at_most(job.size, _SMALL_SIDE)), bool(job.content.masks)
        if not given:  # A style with no weight must not make the scenes seem alike.
            exemplars = job.exemplars
            job = replace(
                job, styles=tuple(d.style for d in exemplars), style_weights=tuple(d.weight for d in exemplars)
            )
        lut = (self.look.changed(mood=0) if given else self.look).lut(job, context)  # Masks set the mood part by part.
        small = lut.on(content.pixels)
        sight, *theirs = sights([job.content, *job.styles], context)
        scenes = Scenes(sight, theirs)
        if not (amount := 1.0 if given else scenes.difference(small)):
            return lut.on(job.content.pixels)
        content, *styles = (scenes.settled if given else scenes.divided)([content, *job.styles])
        # Haze and noise are judged against the original, unless another frame of its scene vouches for the look.
        original, content = content.with_pixels(content.pixels.lerp(small, scenes.sameness)), content.with_pixels(small)
        local = replace(job, content=content, original=original, styles=tuple(styles))
        planes = torch.stack(list(content.masks.values()))
        labels = {match.label for match in local.matches("paired")}
        paired = torch.tensor([float(label in labels) for label in content.masks])
        support = paired.clamp(min=self.unpaired) if given else paired * scenes.matched(planes)
        grids, blend = (self if given else self._unguided(scenes)).solve(local, context), content.blend()
        if all(style.grey for style in theirs):  # Any colour would be a stain.
            grids = luma(grids.movedim(-2, 0)).movedim(0, -2).expand_as(grids)
        grids = amount * _supported(grids, support, content, blend)
        relit = recolor(lut.on(job.content.pixels), grids, blend, spare=True)
        if given:
            return relit
        return recolor(relit, amount * calming(original.pixels, recolor(small, grids, blend)), spare=True)
