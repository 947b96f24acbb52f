"""A picture as the methods see it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ..caching import Cache, digest
from ..io.profiles import convert_colors
from ..kernels.buffers import lasting
from ..kernels.dispatch import rounds
from ..ops.local_affine import blend_maps
from ..ops.resample import Size, at_most, resize, size_of

T = TypeVar("T")
_MEMORIES = 24
_HANDY_SIDE = 768


def converted(colors: Tensor, source: bytes | None, target: bytes | None) -> Tensor:
    """Convert `(..., 3)` colours on the CPU from one ICC profile to another."""
    if source == target:
        return colors
    return torch.from_numpy(convert_colors(colors.reshape(-1, 3).numpy(), source, target)).view(colors.shape)


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels as the methods see them, with their transparency and regions."""

    pixels: Tensor
    """`(3, H, W)` float32, nominally from 0 to 1."""
    alpha: Tensor | None = None
    masks: Mapping[str, Tensor] = field(default_factory=dict)
    """Soft `(h, w)` masks that sum to 1, at any size. Regions of two pictures pair when they have the same label."""
    _memory: Cache[Any] = field(default_factory=lambda: Cache(_MEMORIES), init=False, repr=False)

    @property
    def size(self) -> Size:
        return size_of(self.pixels)

    def with_pixels(self, pixels: Tensor) -> "Picture":
        return replace(self, pixels=pixels)

    def resized(self, size: Size) -> "Picture":
        if size == self.size:
            return self
        source = self
        if max(self.size) > 2 * _HANDY_SIDE and all(
            new <= old for new, old in zip(size, at_most(self.size, _HANDY_SIDE), strict=True)
        ):
            source = self._handy
        return source if size == source.size else self.with_pixels(resize(source.pixels, size).clamp_(0, 1))

    @cached_property
    def _handy(self) -> "Picture":
        """A large picture is shrunk once, and every smaller size is made from that."""
        return self.with_pixels(resize(self.pixels, at_most(self.size, _HANDY_SIDE)).clamp_(0, 1))

    def padded(self, size: Size) -> "Picture":
        """Extend the right and bottom borders to this size."""
        if size == self.size:
            return self

        def extend(x: Tensor) -> Tensor:
            extra = (round(side * (new / old - 1)) for side, new, old in zip(size_of(x), size, self.size, strict=True))
            down, right = extra
            return F.pad(x, (0, right, 0, down), "replicate")

        masks = {label: extend(mask[None])[0] for label, mask in self.masks.items()}
        return Picture(extend(self.pixels), None if self.alpha is None else extend(self.alpha[None])[0], masks)

    def blend(self) -> Tensor | None:
        """Return its masks in the form that blends colour maps along its edges, at any size."""
        if len(self.masks) < 2:
            return None
        return blend_maps(
            self.resized(at_most(self.size, _HANDY_SIDE if max(self.size) > 2 * _HANDY_SIDE else 480)).pixels,
            torch.stack(list(self.masks.values())),
        )

    def coverage(self, label: str | None, size: Size) -> Tensor | None:
        """Return how much of each position is visible and in the region (None: any region), or None if all is."""
        planes = [plane for plane in (self.alpha, self.masks[label] if label else None) if plane is not None]
        return torch.cat([resize(plane[None], size, "bilinear") for plane in planes]).prod(0) if planes else None

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work something small out once for this picture: that is how a style is prepared."""
        with lasting():
            return self._memory.fetch((key, rounds()), compute)

    @cached_property
    def digest(self) -> str:
        planes = (x for x in (self.pixels.permute(1, 2, 0), self.alpha, *self.masks.values()) if x is not None)
        return digest(
            repr((self.size, list(self.masks))), *(x.detach().cpu().contiguous().numpy().data for x in planes)
        )
