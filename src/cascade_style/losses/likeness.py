from typing import ClassVar

from pydantic import Field

from ..core.context import Context
from ..core.features import whole
from ..core.job import Job
from ..core.loss import Layers, Loss, Objective
from ..core.matched import style_variance
from ..core.matching import correspond
from ..nn import LikenessLoss
from ..nn.vgg import PIXELS
from ..ops.resample import size_of


class Likeness(Loss):
    """Keep the content's deep features where they matter: most at the subject's focus, and not on a blank ground.

    It is the weighted mean of their squared error, over the content's mean square. Layers are averaged.
    The strongest features, such as an eye's, are beyond most styles, and the descent would reach for them with speckle.
    So they count for less, and within the focus their light and shade is held in the pixels instead.
    """

    name: ClassVar[str] = "likeness"
    bind_cost: ClassVar[float] = 0.4

    layers: Layers = ("relu4_1",)
    """The backbone's layers to compare. Deeper ones see larger shapes."""
    focus: float = Field(1.0, ge=0, le=100)
    """What is added to the subject's weight of 1 at its focus, such as a face."""
    ground: float = Field(0.4, ge=0, le=1)
    """The weight of a plain or blurred background."""
    unrelated: float = Field(1.0, ge=0, le=100)
    """The factor on it all when the styles show other things than the content, and so cannot lend it their shapes."""
    hold: float = Field(25.0, ge=0, le=1000)
    """The weight on the pixels of those strongest features."""

    @property
    def keeps_content(self) -> bool:
        return True

    @property
    def corresponds(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        found, content = correspond(job, context), job.content.pixels
        features = {PIXELS: content, **whole(content, self.layers, context)}
        factor = found.kinship + (1 - found.kinship) * self.unrelated
        where = {k: factor * found.importance(size_of(features[k]), self.focus, self.ground) for k in self.layers}
        contrast = found.gain**0.5 * job.style_share + 1 - job.style_share
        hold = self.hold * found.focus / style_variance(job)
        return LikenessLoss(features, self.layers, where, hold, contrast, context.backbone)
