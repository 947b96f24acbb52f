"""Estimate the grade that a photograph was given, and give it to another."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import Method, area
from ..core.pairs import Pairs
from ..core.picture import converted
from ..core.sight import Sight, sights
from ..nn.grader import Grader
from ..nn.trained import load_trained
from ..ops.grade import TERMS, corrected, graded, rising, toned
from ..ops.lut import Lut, lattice
from ..ops.mood import Mood, restrained
from ..ops.resample import Size

_OUTLIER = 0.03


def _guess(contents: Sequence[Sight], style: Sight, mood: float, profile: bytes | None) -> Tensor:
    """Ask the network, and lean its answer to the style's mood. Both know sRGB alone, so restate it for the profile."""
    colors = converted(torch.stack([each.colors for each in (style, *contents)]), profile, None)
    grader = load_trained(torch.device("cpu")).net("grader", Grader)
    grade = grader(colors[1:], colors[:1].expand_as(colors[1:])).mean(0)
    samples = colors[1:].transpose(0, 1).flatten(0, 1)[:: 2 * len(contents) - 1]
    before = torch.cat([lattice(7).view(-1, 3), samples])
    after = Mood.of(graded(samples, grade).clamp(0, 1)).towards(Mood.of(colors[0]), graded(before, grade), mood)
    before, after = converted(torch.stack([before, restrained(before, after, colors[0])]), None, profile)
    return corrected(torch.zeros(TERMS, 3), before, after, torch.full((len(before),), 1e4), 1.0)


class Look(Method):
    """Estimate the style's grade, apart from what it shows, and apply that as one smooth table of colours.

    A network guesses the grade from the two pictures' colours. Where they show like things, the matches correct it.
    """

    name: ClassVar[str] = "look"

    mood: float = Field(0.4, ge=0, le=1)
    """How far the guess leans to the style's own key, saturation and tint of greys, which may be its subject's."""
    trust: float = Field(1.0, ge=0, le=100)
    """How much matches between like things count against the guess."""

    @property
    def keeps_photograph(self) -> bool:
        return True

    @property
    def needs(self) -> set[str]:
        return {"dino"}

    def work(self, size: Size, context: Environment) -> float:
        return 1 + 0.01 * area(size)

    def _table(self, contents: Sequence[Sight], style: Sight, profile: bytes | None) -> Tensor:
        ours, theirs, precision = Pairs.joined([Pairs.between(each, style) for each in contents])
        grade = corrected(_guess(contents, style, self.mood, profile), ours, theirs, self.trust * precision, _OUTLIER)
        table, (tints, wholly) = graded(lattice(), rising(grade)), style.toning
        return table.lerp(toned(table, tints), wholly)

    def table_for(self, contents: Sequence[Sight], job: Job, context: Context) -> Lut:
        """Return one table for all these contents, at the job's strength."""
        (whole,) = job.matches("ignore")
        styles = sights([exemplar.style for exemplar in whole.exemplars], context)
        table = torch.stack([self._table(contents, style, job.profile) for style in styles], -1)
        return Lut(lattice().lerp(table @ torch.tensor(whole.weights), job.strength).clamp(0, 1))

    def lut(self, job: Job, context: Context) -> Lut:
        key = self, job.styles, job.style_weights, job.strength
        return job.content.remember(key, lambda: self.table_for(sights([job.content], context), job, context))

    def _at_strength(self, job: Job, context: Context) -> Tensor:
        return self.apply(job, context).clamp_(0, 1)  # The strength is in the table.

    def apply(self, job: Job, context: Context) -> Tensor:
        return self.lut(job, context).on(job.content.pixels)
