from typing import ClassVar

from torch import Tensor

from ..core.context import Context
from ..core.features import whole
from ..core.job import Job
from ..core.loss import Additive, Layers, Loss
from ..core.method import AnyMethod
from ..core.view import View
from ..nn.losses.content import ContentForm, content_error, content_sums, energy


class Content(Loss):
    """Keep the content's deep features (Cascade Style Transfer, Eq. 9), as a mean for each layer, summed."""

    name: ClassVar[str] = "content"
    additive: ClassVar[bool] = True

    layers: Layers = ("relu4_2",)
    """The backbone's layers to compare. Deeper ones see larger shapes."""
    form: ContentForm = "relative"
    """relative: squared error over the content's mean square. caffe: at Caffe scale. cosine: blind to contrast."""
    target: AnyMethod | None = None
    """A method whose result is kept in place of the content."""

    @property
    def keeps_content(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Additive:
        goals = whole(self.target.run(job, context) if self.target else job.content.pixels, self.layers, context)
        gains = {layer: context.backbone.caffe_gain(layer) for layer in goals}
        energies = {layer: energy(goal, gains[layer]) for layer, goal in goals.items()}

        def sums(view: View) -> list[Tensor]:
            found = []
            for layer, goal in goals.items():
                ours, theirs = view.owned(view[layer], layer), view.owned(view.seen(goal, layer), layer)
                found += [part / goal.numel() for part in content_sums(ours, theirs, self.form)]
            return found

        def value(sums: list[Tensor]) -> Tensor:
            each = len(sums) // len(goals)
            terms = [content_error(sums[i * each :], energies[k], gains[k], self.form) for i, k in enumerate(goals)]
            return sum(terms[1:], terms[0])

        return Additive(sums, value)
