"""What an optimiser changes: the contract, and pixels, plain or as a pyramid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor

from ...core.job import Job
from ...core.matched import within_gamut
from ...core.settings import Part
from ...ops.resample import resize, size_of

_FAINT_STRENGTH = 0.4


@dataclass(frozen=True)
class Bound:
    """A variable at one size."""

    value: Tensor
    render: Callable[[Tensor], Tensor] = lambda x: x
    precondition: Callable[[Tensor], Tensor] = torch.clone
    """Apply L-BFGS's first guess at the inverse Hessian, giving a new tensor."""
    penalty: Callable[[Tensor], Tensor] | None = None
    settle: Callable[[Tensor], Tensor] = lambda pixels: pixels
    """What is done to the picture once the size's steps are over."""


class Variable(Part):
    """What passes from one size to the next is a picture, unless the variable `recolors`: then it is its own value."""

    key: ClassVar[str] = "kind"
    registry: ClassVar[dict[str, type[Any]]] = {}
    recolors: ClassVar[bool] = False

    def bind(self, job: Job, carried: Tensor | None) -> Bound:
        raise NotImplementedError

    def handed_on(self, bound: Bound, value: Tensor) -> Tensor:
        return bound.settle(bound.render(value)).clamp(0, 1)

    def finish(self, job: Job, carried: Tensor) -> Tensor:
        return resize(carried, job.size)


AnyVariable = Annotated[Variable, BeforeValidator(Variable.parse)]


class Pixels(Variable):
    """The pixels themselves. L-BFGS takes longer steps in low frequencies, where a picture's energy lies."""

    name: ClassVar[str] = "pixels"

    chroma: float = Field(1.0, gt=0, le=1)
    """How readily fine detail takes colour, against brightness. Less gives less coloured speckle."""

    def bind(self, job: Job, carried: Tensor | None) -> Bound:
        assert carried is not None
        (height, width), device = job.size, carried.device
        squared = torch.fft.fftfreq(height, device=device)[:, None] ** 2 + torch.fft.rfftfreq(width, device=device) ** 2
        response = (squared + 0.02**2).rsqrt()
        colored = response * (self.chroma + (1 - self.chroma) / (1 + squared / 0.05**2))

        def precondition(gradient: Tensor) -> Tensor:
            grey, out = gradient.mean(0), torch.empty_like(gradient)
            for channel in range(2):  # One plane at a time, to spare memory. The three colour parts sum to 0.
                out[channel] = torch.fft.irfft2(torch.fft.rfft2(gradient[channel] - grey).mul_(colored), job.size)
            torch.add(out[0], out[1], out=out[2]).neg_()
            return out.add_(torch.fft.irfft2(torch.fft.rfft2(grey).mul_(response), job.size))

        return Bound(resize(carried, job.size).contiguous(), precondition=precondition)


class Paint(Pixels):
    """Pixels that end each size within the style's range of colours, so that a grey style gives a grey picture."""

    name: ClassVar[str] = "paint"

    def bind(self, job: Job, carried: Tensor | None) -> Bound:
        return replace(super().bind(job, carried), settle=lambda pixels: within_gamut(pixels, job))

    def finish(self, job: Job, carried: Tensor) -> Tensor:
        # However weak the losses, passing through small sizes costs detail: a faint painting fades into the content.
        return job.content.pixels.lerp(super().finish(job, carried), min(1.0, job.style_share / _FAINT_STRENGTH))


def _saturated(x: Tensor, factor: float | None) -> Tensor:
    return x if factor is None else x.mean(0).lerp(x, factor)


class Pyramid(Variable):
    """A Laplacian pyramid, in which Adam moves broad areas as fast as detail (Kolkin et al. 2019)."""

    name: ClassVar[str] = "pyramid"

    bands: int = Field(5, ge=1, le=10)
    """The pyramid's levels of detail."""
    chroma: float | None = Field(None, gt=0, le=1)
    """If given, how readily those take colour, against brightness. Adam moves each channel alone, which speckles."""

    def bind(self, job: Job, carried: Tensor | None) -> Bound:
        assert carried is not None
        x, bands = resize(carried, job.size), []
        for _ in range(self.bands):
            smaller = resize(x, (max(1, x.shape[1] // 2), max(1, x.shape[2] // 2)), "bilinear")
            bands.append(_saturated(x - resize(smaller, size_of(x), "bilinear"), self.chroma and 1 / self.chroma))
            x = smaller
        shapes = [band.shape for band in (*bands, x)]

        def render(value: Tensor) -> Tensor:
            *details, picture = (
                part.view(shape) for part, shape in zip(value.split([s.numel() for s in shapes]), shapes, strict=True)
            )
            for band in reversed(details):
                picture = _saturated(band, self.chroma) + resize(picture, size_of(band), "bilinear")
            return picture

        return Bound(torch.cat([band.flatten() for band in (*bands, x)]), render)
