"""The optimising method, coarse to fine."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import torch
from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, field_validator, model_validator
from torch import Tensor

from ...core.context import Context
from ...core.environment import Environment
from ...core.job import Job
from ...core.loss import AnyLoss, Loss
from ...core.matching import AnyCues, Cues, correspond, corresponding_cost
from ...core.method import AnyMethod, Method, cost, working_size
from ...core.store import State
from ...nn.layers import forget_steps
from ...nn.vgg import PoolingKind
from ...ops.resample import Size, finer_detail, resize, size_of, workable
from .descent import LBFGS, Adam
from .level import Level
from .starts import Start, start
from .variables import AnyVariable, Bound, Pixels


def _start_or_method(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    if not isinstance(value, str):
        return Method.parse(value)
    if value not in get_args(Start):
        raise ValueError(f"unknown start {value!r}; choose from {', '.join(get_args(Start))}")
    return value


class Optimize(Method):
    """Lower a sum of losses by gradient descent, from small sizes to large, with one backbone pass a step."""

    name: ClassVar[str] = "optimize"

    loss: AnyLoss
    """The terms whose weighted sum is lowered."""
    sizes: tuple[Annotated[int, Field(ge=32, le=32768)], ...] = Field((128, 256, 512), min_length=1)
    """Long sides to pass through. Those past the output's are dropped; a larger output is reached by doubling."""
    steps: tuple[Annotated[int, Field(ge=0, le=100_000)], ...] = Field((40, 30, 15), min_length=1)
    """Gradients to take at each size. The last number serves for any further sizes."""
    init: Annotated[Start | Method, WrapValidator(_start_or_method)] = "content"
    """The start: one of the named ones, or a method whose result it is (the paper's SROOM)."""
    detail: float = Field(0.0, ge=0, le=2)
    """How much of the content's own finer detail is added to each enlarged picture."""
    between: AnyMethod | None = None
    """A method that each enlarged picture passes through before its steps, to mend it or add detail."""
    settled: int = Field(0, ge=0)
    """If not 0, the size from which those two add only fine detail, so that a larger picture keeps the look."""
    after: AnyMethod | None = None
    """A method that the picture passes through after each size's steps. What it adds is kept whole."""
    variable: AnyVariable = Field(default_factory=Pixels)
    """What is changed: pixels, paint, a pyramid, or a grid of colour maps."""
    optimizer: Literal["lbfgs", "adam", "rmsprop"] = "lbfgs"
    """L-BFGS needs the fewest steps. The others suit losses that change at every step."""
    rate: float = Field(0.02, gt=0, le=1)
    """The step size, on pixels from 0 to 1. L-BFGS finds its own after the first."""
    history: int = Field(10, ge=1, le=100)
    """Steps that L-BFGS remembers. It keeps fewer for very large pictures."""
    history_megabytes: int | None = Field(None, ge=1)
    """The most memory that those take, if not 600."""
    averaging: float = Field(0.0, ge=0, lt=1)
    """If not 0, each size gives a moving average of its iterates, with this decay."""
    pooling: PoolingKind = "max"
    """How the backbone pools. The average gives smoother pictures."""
    cues: AnyCues | None = None
    """How content and style are matched, for the losses and inner methods that ask for their correspondence."""

    @field_validator("sizes", "steps", mode="before")
    @classmethod
    def _one_number_for_all_sizes(cls, value: Any) -> Any:
        return (value,) if isinstance(value, int) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if list(self.sizes) != sorted(set(self.sizes)):
            raise ValueError("sizes must rise")
        if self.variable.recolors and self.init != "content":
            raise ValueError("a grid of colour maps always starts from the content, so it takes no init")
        if self.variable.recolors and self.after:
            raise ValueError("a grid of colour maps hands on no picture, so it takes no after")
        return self

    @property
    def _terms(self) -> list[Loss]:
        return [term for term in self.loss.terms.values() if term.weight]

    @property
    def _starter(self) -> list[Method]:
        return [self.init] if isinstance(self.init, Method) else []

    @property
    def _filler(self) -> list[Method]:
        return [self.between] if self.between else []

    @property
    def _finisher(self) -> list[Method]:
        return [self.after] if self.after else []

    @property
    def _inner(self) -> list[Method]:
        of_losses = [method for term in self.loss.terms.values() for method in term.methods]
        return self._starter + self._filler + self._finisher + of_losses

    @property
    def keeps_photograph(self) -> bool:
        return self.variable.recolors

    @property
    def uses_masks(self) -> bool:
        return any(term.uses_masks for term in self._terms) or any(m.uses_masks for m in self._inner if m.needs)

    @property
    def mixes_styles(self) -> bool:
        return all(method.mixes_styles for method in self._inner)

    @property
    def needs(self) -> set[str]:
        own = {"dino"} if self._corresponds else set()
        return own.union(*(method.needs for method in self._inner), *(term.reads for term in self._terms))

    @property
    def _corresponds(self) -> bool:
        return any(term.corresponds for term in self._terms) or any("dino" in method.needs for method in self._inner)

    def prepared(self, job: Job, context: Context) -> Job:
        """Return the job with its correspondence, if any part asks for one, so that every size shares it."""
        if not self._corresponds:
            return job
        return replace(job, correspondence=correspond(job, context, self.cues or Cues()))

    def levels(self, size: Size, steps: Callable[[int], int] = int) -> list[Level]:
        nominal, levels = list(self.sizes), []
        while not self.variable.recolors and nominal[-1] * 1.25 < max(size):
            nominal.append(2 * nominal[-1])
        for index, side in enumerate(nominal):
            last = not self.variable.recolors and side * 1.25 >= max(size)
            losses = {n: t for n, t in self.loss.terms.items() if t.weight and t.above < side <= (t.up_to or side)}
            count = steps(self.steps[min(index, len(self.steps) - 1)])
            levels.append(Level(workable(size, 1 if last else min(1, side / max(size))), count, losses))
            if last:
                break
        return levels

    def _helpers(self, levels: list[Level]) -> list[tuple[Method, Size]]:
        """Return each method that runs before or after a level's steps, with the size that it works on."""
        turns = (self._starter, levels[:1]), (self._filler, levels[1:]), (self._finisher, levels)
        return [(method, level.size) for methods, some in turns for method in methods for level in some]

    def work(self, size: Size, context: Environment) -> float:
        levels = self.levels(size, context.steps)
        descents = sum(level.cost(context) for level in levels) + corresponding_cost(size) * self._corresponds
        return descents + sum(cost(method, at, context) for method, at in self._helpers(levels))

    def footprint(self, size: Size) -> float:
        levels = self.levels(size)
        descents = max(level.footprint(self._history(3 * math.prod(level.size))) for level in levels)
        helpers = (method.footprint(working_size(method, at)) for method, at in self._helpers(levels))
        return max([descents + super().footprint(size), *helpers])

    def works_in_tiles(self, size: Size) -> bool:
        return self.levels(size)[-1].tiled and not self.variable.recolors

    def tiled_layers(self, size: Size) -> list[str]:
        return self.levels(size)[-1].layers

    def start(self, job: Job, context: Context) -> Tensor:
        """Return what `init` stands for, at the job's size."""
        if isinstance(self.init, Method):
            return self.init.run(replace(job, strength=job.style_share), context)
        return start(self.init, job, context)

    def _enlarged(self, small: Tensor, job: Job, context: Context) -> Tensor:
        def enlarged() -> Tensor:
            pixels = resize(small, job.size)
            if self.detail and not job.doodle:
                pixels = pixels + self.detail / max(1.0, job.strength) ** 2 * finer_detail(job.content.pixels, small)
            return pixels

        pixels = self.between.run(job.after(enlarged().clamp(0, 1)), context) if self.between else enlarged()
        if (self.detail or self.between) and 0 < self.settled <= max(size_of(small)):
            broad = workable(size_of(small), 0.5)
            pixels = resize(resize(resize(small, job.size), broad) - resize(pixels, broad), job.size).add_(pixels)
        return pixels

    def _entering(self, index: int, carried: Tensor | None, job: Job, context: Context) -> Tensor | None:
        """Return what a level starts from, given what the one before it left."""
        if self.variable.recolors:
            return carried
        if index and carried is not None:
            return self._enlarged(carried, job, context)
        return self.start(job, context) if job.init is None else job.init

    def _history(self, numbers: int) -> int:
        return max(2, min(self.history, int(1e6 * (self.history_megabytes or 600) / (8 * numbers))))

    def _descent(self, bound: Bound, state: State) -> LBFGS | Adam:
        if self.optimizer != "lbfgs":
            return Adam(self.rate, 0.9 if self.optimizer == "adam" else 0.0, state)
        return LBFGS(self.rate, self._history(bound.value.numel()), bound.precondition, state)

    def apply(self, job: Job, context: Context) -> Tensor:
        return self.variable.finish(job, self.solve(job, context))

    def solve(self, job: Job, context: Context) -> Tensor:
        """Return what the last size leaves: its picture, or for a variable that recolours, its value."""
        key, store = cache(lambda: context.key(job, self.table(), "unfinished")), context.store
        saved = {name: x.to(context.device) for name, x in (store.get(key) or {}).items()}
        resume_at, carried = int(saved.pop("level", 0)), saved.pop("carried", None)
        task, pooled = self.prepared(replace(job, held=None), context), replace(context, pooling=self.pooling)

        def offer(index: int, entering: Tensor | None, state: State) -> None:
            extra = {"level": torch.tensor(index)} | ({} if entering is None else {"carried": entering})
            store.offer(key, lambda: state | extra, finished=False)

        for index, level in enumerate(self.levels(job.size, context.steps)):
            if index < resume_at:
                context.progress.advance(level.cost(context))
                continue
            if not context.fits_whole(level.size):
                forget_steps()
            small = task.resized(level.size)
            carried = carried if saved else self._entering(index, carried, small, context)
            if job.held and carried is not None and (level.size != job.size or not index):
                paint, share = (resize(x, level.size, "bilinear") for x in job.held)
                carried = resize(carried, level.size).lerp(paint, share)
            bound = self.variable.bind(small, carried)
            descent, saved = self._descent(bound, saved), {}
            value = level.descend(small, bound, descent, self.averaging, pooled, partial(offer, index, carried))
            carried = self.variable.handed_on(bound, value)
            del bound, descent, value
            carried = self.after.run(small.after(carried), context) if self.after else carried
        assert carried is not None
        return carried
