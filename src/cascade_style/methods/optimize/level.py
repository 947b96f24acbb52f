"""The descent at one size."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ...core.context import Context
from ...core.environment import BACKBONE_BYTES, Environment
from ...core.job import Job
from ...core.loss import Loss
from ...core.method import PICTURE_BYTES, area, cost
from ...core.store import State
from ...errors import StyleError
from ...kernels.buffers import give_back, recycling
from ...ops.resample import Size
from .descent import LBFGS, Adam
from .gradient import Term, evaluate_variable
from .variables import Bound

_COST_BY_DEPTH = {"0": 0.15, "1": 0.25, "2": 0.45, "3": 0.65, "4": 0.9, "5": 1.1}


class Level(NamedTuple):
    size: Size
    steps: int
    losses: dict[str, Loss]

    @property
    def layers(self) -> list[str]:
        return [layer for loss in self.losses.values() for layer in loss.reads]

    @property
    def tiled(self) -> bool:
        """Whether a step can go tile by tile."""
        return all(loss.additive or not loss.reads for loss in self.losses.values())

    def step_cost(self, context: Environment) -> float:
        depth = max((layer[4] for layer in self.layers), default="0")
        passes = 1.6 if self.tiled and not context.fits_whole(self.size, self.layers) else 1
        return _COST_BY_DEPTH[depth] * area(self.size) * passes + 0.02 + sum(t.step_cost for t in self.losses.values())

    def cost(self, context: Environment) -> float:
        targets = sum(cost(method, self.size, context) for loss in self.losses.values() for method in loss.methods)
        binding = area(self.size) * sum(loss.bind_cost for loss in self.losses.values())
        return self.steps * self.step_cost(context) + targets + binding

    def footprint(self, history: int) -> float:
        pixels, deep = math.prod(self.size), sum(layer[4] > "3" for layer in self.layers)
        if not self.steps:
            return PICTURE_BYTES * pixels
        backbone = 0 if self.tiled else BACKBONE_BYTES + 150 * len(self.layers)
        return (backbone + 90 + 40 * deep) * pixels + 24 * history * pixels

    def _terms(self, job: Job, context: Context) -> dict[str, Term]:
        weights = {name: t.weight * (job.content_weight if t.keeps_content else 1) for name, t in self.losses.items()}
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
        state, step_cost = descent.state, self.step_cost(context)
        period = math.lcm(*(loss.period for loss in self.losses.values()))
        first = int(state.pop("done", 0))
        x = state.pop("value", bound.value)
        average = state.pop("average", bound.value)
        terms = self._terms(replace(job, init=bound.render(bound.value)), context) if self.steps else {}
        context.progress.advance(first * step_cost)
        give_back()
        with recycling():
            for step in range(first, self.steps if terms else 0):
                if step % period == 0:
                    reached = {"value": x, "done": torch.tensor(step)} | ({"average": average} if averaging else {})
                    offer(state | reached)
                pixels, values, gradient = evaluate_variable(x, bound, terms, context, step)
                x = descent.step(x, gradient.contiguous(), step)
                average = average.lerp(x, (1 - averaging) / (1 - averaging ** (step + 1))) if averaging else x
                if (x.device.type == "cpu" or step % 50 == 49) and not x.sum().isfinite():  # Asking makes a GPU wait.
                    raise StyleError(
                        f"the run stopped at step {step + 1}: its values are no longer "
                        "numbers (NaN); lower the weights or the rate"
                    )
                context.progress.advance(step_cost, pixels, values)
                del pixels, gradient
        return average if averaging else x
