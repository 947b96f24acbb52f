from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.method import Method
from ..ops.local_affine import bilateral, evaluate, fit_maps, guided_maps
from ..ops.matting import Laplacian
from ..ops.resample import Size, luma, size_of
from ..ops.solve import conjugate_gradients


def solve_matting(guide: Tensor, pixels: Tensor, stiffness: float) -> Tensor:
    """Solve (I + stiffness·L)·R = pixels, by conjugate gradients."""
    laplacian = Laplacian(guide)
    start = evaluate(guided_maps(guide, pixels, max(1, round(stiffness**0.5 / 2)), 1e-7), guide).contiguous()
    return conjugate_gradients(lambda x: laplacian(x).mul_(stiffness).add_(x), pixels, start, 0.005, 2000)


def weighted_least_squares(guide: Tensor, values: Tensor) -> Tensor:
    """Solve (I + L)·u = values, with L linking neighbours by 0.8 / (|step in grey| + 1e-4) (Liao et al. 2017)."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    grey, (height, width) = luma(guide)[0].cpu().double().numpy().ravel(), size_of(guide)
    down, across = (sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n) for n in (height, width))
    steps = sparse.vstack([sparse.kron(down, sparse.eye_array(width)), sparse.kron(sparse.eye_array(height), across)])
    system = sparse.eye_array(len(grey)) + steps.T @ sparse.diags_array(0.8 / (abs(steps @ grey) + 1e-4)) @ steps
    solved = splu(system.tocsc(), "MMD_AT_PLUS_A", 0).solve(values.flatten(1).T.cpu().double().numpy())
    return values.new_tensor(solved.T).reshape(values.shape)


class Smooth(Method):
    """Make a picture a locally affine function of the original's colours, which takes out what is not photographic."""

    name: ClassVar[str] = "smooth"

    work_size: int = Field(1024, ge=0, le=8192)
    """The long side at which it works, or 0 for the full size. Only the change of colour reaches the full picture."""
    kind: Literal["affine", "guided", "matting", "wls"] = "affine"
    """affine: Luan et al.'s filter of 3×3 fits. guided and matting: PhotoWCT's fast and exact smoothing. wls: Deep
    Image Analogy's.
    """
    radius: float = Field(15, gt=0, le=200)
    """In pixels at a long side of 700. For matting, the reach of the solve."""
    color_sigma: float = Field(0.05, gt=0, le=10)
    """For affine: colours further apart than this are not mixed."""

    @property
    def keeps_photograph(self) -> bool:
        return True

    def footprint(self, size: Size) -> float:
        return (2000 if self.kind == "wls" else 900) * size[0] * size[1]

    def apply(self, job: Job, context: Context) -> Tensor:
        guide = job.original.pixels.contiguous()
        pixels = job.content.pixels.contiguous()
        reach = self.radius * max(job.size) / 700
        radius = max(2, round(reach))
        if self.kind == "matting":
            return solve_matting(guide, pixels, reach**2)
        if self.kind == "wls":
            return guide + weighted_least_squares(guide, pixels - guide)
        if self.kind == "guided":
            return evaluate(guided_maps(guide, pixels, radius, 1e-6), guide)
        # The change is fitted, not the picture, so that where the fit is ridged the original's grain stays.
        return guide + evaluate(
            bilateral(fit_maps(guide, pixels - guide, 1, 1e-3 / 9), guide, radius, self.color_sigma), guide
        )
