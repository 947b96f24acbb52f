"""The descent at one size."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from ...core.context import Context, State
from ...core.job import Job
from ...core.loss import Loss
from ...core.method import area
from ...errors import StyleError
from ...kernels.buffers import recycling
from ...ops.resample import Size
from .descent import LBFGS, Adam
from .gradient import Term, evaluate_variable
from .variables import Bound

HISTORY_BYTES = 600e6
_COST_BY_DEPTH = {"0": 0.15, "1": 0.25, "2": 0.45, "3": 0.65, "4": 0.9, "5": 1.1}
_LARGEST_WHOLE = 900_000  # Pixels: beyond this a step goes tile by tile, in two passes.


class Level(NamedTuple):
    size: Size
    steps: int
    losses: dict[str, Loss]

    @property
    def _layers(self) -> list[str]:
        return [layer for loss in self.losses.values() for layer in loss.reads]

    @property
    def step_cost(self) -> float:
        depth = max((layer[4] for layer in self._layers), default="0")
        return _COST_BY_DEPTH[depth] * area(self.size) * (1.8 if math.prod(self.size) > _LARGEST_WHOLE else 1) + 0.02

    def cost(self, context: Context) -> float:
        targets = sum(method.cost(self.size, context) for loss in self.losses.values() for method in loss.methods)
        return self.steps * self.step_cost + targets

    def footprint(self, history: int) -> float:
        pixels, deep = math.prod(self.size), sum(layer[4] > "3" for layer in self._layers)
        tiled = all(loss.additive or not loss.reads for loss in self.losses.values())
        backbone = 2000 * (min(pixels, _LARGEST_WHOLE) if tiled else pixels)
        return backbone + (90 + 40 * deep) * pixels + min(HISTORY_BYTES, 24 * history * pixels)

    def _terms(self, job: Job, context: Context) -> dict[str, Term]:
        keep = 0.0 if job.doodle else 4 ** (1 - job.strength)
        weights = {name: loss.weight * (keep if loss.keeps_content else 1) for name, loss in self.losses.items()}
        return {
            name: Term(weights[name], loss.reads, loss.bind(job, context))
            for name, loss in self.losses.items()
            if weights[name]
        }

    def descend(
        self,
        job: Job,
        bound: Bound,
        descent: LBFGS | Adam,
        averaging: float,
        context: Context,
        offer: Callable[[State], None],
    ) -> Tensor:
        """Return the variable's last value, or its moving average.

        A descent that comes with a state carries on from it.
        """
        state, period = descent.state, math.lcm(*(loss.period for loss in self.losses.values()))
        first, x, average = (
            int(state.pop("done", 0)),
            state.pop("value", bound.value),
            state.pop("average", bound.value),
        )
        terms = self._terms(replace(job, init=bound.render(bound.value)), context) if self.steps else {}
        context.advance(first * self.step_cost)
        with recycling(trim=True):
            for step in range(first, self.steps if terms else 0):
                if step % period == 0:
                    offer(
                        state | {"value": x, "done": x.new_full((), step)} | ({"average": average} if averaging else {})
                    )
                pixels, values, gradient = evaluate_variable(x, bound, terms, context, step)
                x = descent.step(x, gradient.contiguous(), step)
                average = average.lerp(x, (1 - averaging) / (1 - averaging ** (step + 1))) if averaging else x
                if (x.device.type == "cpu" or step % 50 == 49) and not x.sum().isfinite():  # Asking makes a GPU wait.
                    raise StyleError(
                        f"the run stopped at step {step + 1}: its values are no longer "
                        "numbers (NaN); lower the weights or the rate"
                    )
                context.advance(self.step_cost, pixels, values)
                del pixels, gradient
        return average if averaging else x
