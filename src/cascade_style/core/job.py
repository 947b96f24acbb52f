"""What a method is asked to do, and which part of which style each part of the content takes."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

import torch
from torch import Tensor

from ..io.sizes import style_scale
from ..ops.lut import Lut
from ..ops.resample import Size, resize, size_of, workable
from ..ops.rows import as_rows
from .correspondence import Correspondence
from .fitted import Fitted
from .picture import Picture

T = TypeVar("T")
Regions = Literal["ignore", "all", "paired", "unmapped"]
"""Which regions a loss or method treats one by one. See `Job.matches`."""
MatchedRegions = Literal[Regions, "matched"]
"""Those, or the regions of the correspondence, which need no masks and keep within any that are given."""


def covered(cover: Tensor) -> Tensor:
    """Return where a region lies. A tiny one still gets its best position."""
    return cover >= cover.max() / 2


def membership(picture: Picture, label: str | None, size: Size) -> Tensor | None:
    """Return which positions of a grid lie in a region, or None for all."""
    cover = picture.coverage(label, size)
    return None if cover is None else covered(cover)


def positions(picture: Picture, label: str | None, size: Size) -> Tensor | None:
    """Return their indices."""
    inside = membership(picture, label, size)
    return None if inside is None else inside.flatten().nonzero()[:, 0]


def select(features: Tensor, where: Tensor | None) -> Tensor:
    """Return the `(N, C)` vectors of a `(C, H, W)` map at these positions."""
    return as_rows(features) if where is None else as_rows(features).index_select(0, where)


def region_rows(features: Tensor, picture: Picture, label: str | None) -> Tensor:
    """Return the vectors of a picture's `(C, H, W)` features that lie in one of its regions."""
    return select(features, positions(picture, label, size_of(features)))


class Exemplar(NamedTuple):
    """A style, or one region of it, and its share in what a part of the content takes."""

    style: Picture
    label: str | None
    weight: float
    size: Size
    """The size at which the style is read."""

    @property
    def pixels(self) -> Tensor:
        return self.style.resized(self.size).pixels

    def rows(self, features: Tensor) -> Tensor:
        """Return the vectors of the style's features that lie in the region."""
        return region_rows(features, self.style, self.label)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self.style.remember((key, self.label, self.size), compute)


class Match(NamedTuple):
    label: str | None
    """A region of the content, or None for all of it."""
    area: float
    exemplars: tuple[Exemplar, ...]

    @property
    def weights(self) -> list[float]:
        return [exemplar.weight for exemplar in self.exemplars]


def serves(match: Match, style: Picture, like: Tensor) -> Tensor:
    """Return how far each position of a style, on the grid of the map `like`, may serve a part of the content."""
    exemplar = next((exemplar for exemplar in match.exemplars if exemplar.style is style), None)
    cover = style.coverage(exemplar.label, size_of(like)) if exemplar else None
    return like.new_full(size_of(like), float(exemplar is not None)) if cover is None else cover


def whole_exemplars(matches: list[Match]) -> list[Exemplar]:
    """Return each style that these matches draw on, once, and without its region."""
    return list(
        {exemplar.style: exemplar._replace(label=None) for match in matches for exemplar in match.exemplars}.values()
    )


class Untouched(NamedTuple):
    """The whole content, when a job is only part of it, and the `(H, W)` share of each pixel that is styled."""

    content: Picture
    styled: Tensor


@dataclass(frozen=True)
class Job:
    """What a method is asked to do. It never changes: `after` and `resized` give copies."""

    content: Picture
    """What a method restyles, at the size that it must return. In a chain, the last stage's output."""
    styles: tuple[Picture, ...]
    original: Picture
    """The content as it was read, for smoothing, edges and the scale of the styles."""
    init: Tensor | None = None
    """Where an optimiser starts, in place of its own setting."""
    style_weights: tuple[float, ...] = ()
    style_scale: float = 1.0
    strength: float = 1.0
    assigned: Mapping[str, int] = field(default_factory=dict)
    """Regions that take only one of the styles, by its index."""
    doodle: bool = False
    """There is no content picture, only its mask."""
    correspondence: Correspondence | None = None
    """What an optimiser found for all its sizes. Ask `matching.correspond` for it."""
    profile: bytes | None = None
    """The ICC profile that all the pictures are in; None is sRGB."""
    lut: Lut | None = None
    """A table that was given in place of styles."""
    untouched: Untouched | None = None
    """What the result is laid on. Methods need not heed it."""
    origin: tuple[int, int] = (0, 0)
    """The row and column of a scene at which a frame lies. A grain that is laid from there moves with the scene."""
    held: tuple[Tensor, Tensor] | None = None
    """Paint from an earlier frame, and a small map of where it still fits. An optimiser starts from it."""
    fitted: Fitted = field(default_factory=Fitted)
    """Statistics of another frame, from `Method.fit`, to use in place of the content's own."""

    @property
    def size(self) -> Size:
        return self.content.size

    @property
    def style_share(self) -> float:
        """How far a style term's target lies from the content's own statistics towards the style's."""
        return 1.0 if self.doodle else min(self.strength, 1.0)

    @property
    def content_weight(self) -> float:
        """The factor on whatever holds the picture to its content."""
        return 0.0 if self.doodle else 4 ** (1 - self.strength)

    def resized(self, size: Size) -> "Job":
        content = self.content.resized(size)
        original = content if self.original is self.content else self.original.resized(size)
        return replace(
            self,
            content=content,
            original=original,
            origin=(self.origin[0] * size[0] // self.size[0], self.origin[1] * size[1] // self.size[1]),
        )

    def after(self, pixels: Tensor) -> "Job":
        """Return the job of the stage after one that gave these pixels (Cascade Style Transfer, Eq. 1)."""
        return replace(self, content=self.content.with_pixels(pixels), init=pixels, doodle=False)

    def _exemplars(self, indices: list[int], label: str | None) -> tuple[Exemplar, ...]:
        weights = [self.style_weights[i] if self.style_weights else 1.0 for i in indices]
        weights = weights if any(weights) else [1.0] * len(indices)
        exemplars = []
        for style, weight in zip((self.styles[i] for i in indices), weights, strict=True):
            scale = style_scale(style.size, self.original.size, self.style_scale)
            region = label if label in style.masks else None
            exemplars.append(Exemplar(style, region, weight / sum(weights), workable(style.size, scale)))
        return tuple(exemplar for exemplar in exemplars if exemplar.weight)

    def matches(self, regions: Regions = "all") -> list[Match]:
        """Say what each part of the content takes.

        - ignore: the whole content takes the whole styles, as it does when there are no masks.
        - paired: only the regions that a style has too, or that were given a style.
        - all: those, and the content's other regions, which take the whole styles.
        - unmapped: those others (DeepObjStyle's STP-C); and the whole content takes each region that only a style
          has (STP-S), with the area that the region has there.
        """
        everyone = list(range(len(self.styles)))
        if regions == "ignore" or not self.content.masks:
            return [] if regions == "unmapped" else [Match(None, 1.0, self._exemplars(everyone, None))]
        found = []
        for label, mask in self.content.masks.items():
            partners = [i for i in everyone if label in self.styles[i].masks]
            partners = [self.assigned[label]] if label in self.assigned else partners
            if regions == "all" or bool(partners) == (regions == "paired"):
                found.append(Match(label, float(mask.mean()), self._exemplars(partners or everyone, label)))
        if regions == "unmapped":
            for whole in self._exemplars(everyone, None):
                for label, mask in whole.style.masks.items():
                    if label not in self.content.masks:
                        region = whole._replace(label=label, weight=1.0)
                        found.append(Match(None, whole.weight * float(mask.mean()), (region,)))
        return found

    @property
    def exemplars(self) -> list[Exemplar]:
        """Each style that any part of the content draws on, whole, with its share of the content's area."""
        matches = self.matches()
        shares = [(exemplar.style, match.area * exemplar.weight) for match in matches for exemplar in match.exemplars]
        return [
            exemplar._replace(weight=sum(share for style, share in shares if style is exemplar.style))
            for exemplar in whole_exemplars(matches)
        ]

    def shares(self, labels: list[str], size: Size) -> Tensor:
        """Return the content's masks for these regions, as `(len(labels), h, w)`."""
        return resize(torch.stack([self.content.masks[label] for label in labels]), size, "bilinear")
