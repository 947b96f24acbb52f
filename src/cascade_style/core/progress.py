"""How far a run has come."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from torch import Tensor


@dataclass(frozen=True)
class Progress:
    """What the callback hears after each step and stage. To cancel the run, raise an exception from the callback."""

    fraction: float
    """How much of the whole run is done, from 0 to 1."""
    stage: str
    """The name of the recipe's stage."""
    pixels: Tensor | None = None
    """The picture so far, `(3, h, w)`, perhaps smaller than the output."""
    terms: Mapping[str, Tensor] = field(default_factory=dict)
    """An optimiser's weighted loss terms."""
    finished: bool = False
    """Whether this is the output of one of the recipe's stages."""
    reused: bool = False
    """Whether that came from stored work."""


@dataclass
class Meter:
    """A run's whole cost and how much of it is done, in the steps of `method.cost`. It is all that a run changes."""

    total: float = 1.0
    callback: Callable[[Progress], None] = lambda progress: None
    done: float = 0.0
    fraction: float = 0.0


@dataclass(frozen=True)
class Reporter:
    meter: Meter = field(default_factory=Meter)
    stage: str = ""
    """The recipe's stage that this part of the work belongs to, once one has begun."""
    counts: bool = True

    def within(self, stage: str) -> "Reporter":
        return replace(self, stage=self.stage or stage)

    def for_a_tile(self) -> "Reporter":
        """What one tile reports is no picture of the whole, so only the chance to cancel is passed on."""
        return replace(self, counts=False)

    def advance(
        self,
        cost: float,
        pixels: Tensor | None = None,
        terms: Mapping[str, Tensor] | None = None,
        finished: bool = False,
        reused: bool = False,
    ) -> None:
        """Report work done. This is also where a cancelled run stops."""
        meter = self.meter
        meter.done += cost * self.counts
        meter.fraction = max(meter.fraction, min(1.0, meter.done / meter.total) if meter.total else 1.0)
        details = (pixels, terms or {}, finished, reused) if self.counts else ()
        meter.callback(Progress(meter.fraction, self.stage, *details))
