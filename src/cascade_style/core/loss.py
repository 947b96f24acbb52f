"""Losses, and parallel style transfer: `+` and `weight *` combine them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, RootModel, StringConstraints
from torch import Tensor

from .context import Context
from .job import Job
from .method import Method
from .settings import Part
from .view import View

Layer = Annotated[str, StringConstraints(pattern=r"^relu([12]_[12]|[345]_[1-4])$")]
Layers = Annotated[tuple[Layer, ...], Field(min_length=1)]
Objective = Callable[[View], Tensor]


@dataclass(frozen=True)
class Additive:
    """An objective that is a function of sums over positions. Such a one has an exact gradient tile by tile."""

    sums: Callable[[View], list[Tensor]]
    value: Callable[[list[Tensor]], Tensor] = lambda sums: sum(sums[1:], sums[0])
    survey: Callable[[Iterator[View], int], None] = lambda views, step: None
    """Before a step that goes by tiles, it may go through them, to learn what every tile's sums must share."""

    def __call__(self, view: View) -> Tensor:
        return self.value(self.sums(view))


class Loss(Part):
    """One term of an optimiser's total. Subclass it with a `name`, settings as fields, `layers` and `bind`."""

    key: ClassVar[str] = "kind"
    registry: ClassVar[dict[str, type[Any]]] = {}
    additive: ClassVar[bool] = False
    """Whether `bind` returns an `Additive`."""

    step_cost: ClassVar[float] = 0.0
    """What it adds to each step at any size, as `Method.work` counts."""
    bind_cost: ClassVar[float] = 0.0
    """What `bind` takes, in passes through the backbone and back at that size."""

    weight: float = Field(1.0, ge=0)
    """The factor on this term in the sum."""
    above: int = Field(0, ge=0)
    """Apply only at the optimiser's sizes above this long side."""
    up_to: int = Field(0, ge=0)
    """If not 0, apply only at sizes up to this long side."""

    def bind(self, job: Job, context: Context) -> Objective:
        """Work out the targets for a job at one size, and return the unweighted objective."""
        raise NotImplementedError

    @property
    def reads(self) -> tuple[str, ...]:
        """The backbone's layers that the objective looks at. The pixels are always there."""
        return getattr(self, "layers", ())

    @property
    def corresponds(self) -> bool:
        """Whether `bind` asks for the correspondence, which its optimiser then finds once for all sizes."""
        return getattr(self, "regions", None) == "matched"

    @property
    def keeps_content(self) -> bool:
        """Strength weakens or strengthens such terms, and a doodle has none."""
        return False

    @property
    def period(self) -> int:
        """At multiples of this step the objective remembers nothing of earlier ones, so a run can be resumed there."""
        return 1

    @property
    def uses_masks(self) -> bool:
        return getattr(self, "regions", "ignore") != "ignore" or self.corresponds

    @property
    def methods(self) -> list[Method]:
        """The methods that this loss runs to get its target."""
        return [value for _, value in self if isinstance(value, Method)]

    @property
    def terms(self) -> dict[str, "Loss"]:
        return {getattr(self, "name", type(self).__name__): self}

    def __add__(self, other: "Loss") -> "Sum":
        if not isinstance(other, Loss):
            return NotImplemented
        terms = dict(self.terms)
        for name, term in other.terms.items():
            free = (f"{name}-{number}" if number > 1 else name for number in range(1, len(terms) + 2))
            terms[next(candidate for candidate in free if candidate not in terms)] = term
        return Sum(parts=tuple(terms.items()))

    def __rmul__(self, factor: float) -> "Loss":
        return self.changed(weight=factor * self.weight)

    def __mul__(self, factor: float) -> "Loss":
        return self.__rmul__(factor)


class Sum(Loss):
    """Parallel style transfer (Cascade Style Transfer, Eq. 2): named, weighted terms on one backbone pass."""

    parts: tuple[tuple[str, Loss], ...]

    @property
    def terms(self) -> dict[str, Loss]:
        return dict(self.parts)

    def __rmul__(self, factor: float) -> "Sum":
        return Sum(parts=tuple((name, factor * term) for name, term in self.parts))

    def table(self, unset: bool = False) -> dict[str, Any]:
        return {name: term.table(unset) for name, term in self.parts}


def _as_sum(value: Any) -> Sum:
    """Read a loss, or a table of terms in which a term's kind defaults to its name."""
    if isinstance(value, Loss):
        return Sum(parts=tuple(value.terms.items()))
    if not isinstance(value, dict) or not value:
        raise ValueError("expected a table of terms, such as [loss.gram]")
    tables = {name: {"kind": name, **term} if isinstance(term, dict) else term for name, term in value.items()}
    return Sum(parts=tuple(_Terms(root=tables).root.items()))


class _Terms(RootModel[dict[str, Annotated[Loss, BeforeValidator(Loss.parse)]]]):
    """Puts a term's name into the path of its errors."""


AnyLoss = Annotated[Loss, BeforeValidator(_as_sum)]
