from typing import ClassVar, Literal

from torch import Tensor

from ..core.context import Context
from ..core.features import whole
from ..core.job import Job
from ..core.loss import Additive, Layers, Loss
from ..core.method import AnyMethod
from ..core.view import View
from ..ops.rows import squared_distance


class Content(Loss):
    """Keep the content's deep features (Cascade Style Transfer, Eq. 9), as a mean for each layer, summed."""

    name: ClassVar[str] = "content"
    additive: ClassVar[bool] = True

    layers: Layers = ("relu4_2",)
    form: Literal["relative", "caffe", "cosine"] = "relative"
    """relative: squared error over the content's mean square. caffe: at Caffe scale. cosine: blind to contrast."""
    target: AnyMethod | None = None
    """A method whose result is kept in place of the content."""

    @property
    def keeps_content(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Additive:
        goals = whole(self.target.run(job, context) if self.target else job.content.pixels, self.layers, context)
        gains = {layer: context.backbone.caffe_gain(layer) for layer in goals}
        # The floor, a small part of a photograph's usual energy, keeps a flat content from weighing without bound.
        energies = {layer: goal.square().mean() + (50 / gains[layer]) ** 2 for layer, goal in goals.items()}

        def sums(view: View) -> list[Tensor]:
            found = []
            for layer, goal in goals.items():
                ours, theirs = view.owned(view[layer], layer), view.owned(view.seen(goal, layer), layer)
                both = (
                    [(ours * theirs).sum(), ours.square().sum()]
                    if self.form == "cosine"
                    else [squared_distance(ours, theirs)]
                )
                found += [part / goal.numel() for part in both]
            return found

        def value(sums: list[Tensor]) -> Tensor:
            if self.form == "cosine":
                terms = [
                    1 - sums[2 * i] * (sums[2 * i + 1] * e + 1e-12).rsqrt() for i, e in enumerate(energies.values())
                ]
            else:
                terms = [
                    s * gains[k] ** 2 if self.form == "caffe" else s / energies[k]
                    for k, s in zip(goals, sums, strict=True)
                ]
            return sum(terms[1:], terms[0])

        return Additive(sums, value)
