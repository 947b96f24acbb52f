"""Whether two photographs show like scenes, and which of their parts pair. People are not part of a scene."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..ops import outlines
from ..ops.resample import at_most, ramp, resize, size_of
from .correspondence import region_means
from .pairs import Pairs
from .picture import Picture
from .regions import MASK_SIDE, with_like_regions
from .sight import Sight, kinship

_ALIKE, _SAME = (0.36, 0.42), (0.6, 0.72)
"""The ranges of kinship over which two scenes come to count as alike, and as one."""
_ALIKE_IN_PARTS, _MOST_REGIONS = 0.46, 5
_EXPLAINED, _UNEXPLAINED = 0.03, 0.06
"""The usual difference of colour between like places, once a look is applied."""
_MATCHED = 0.3, 0.45
"""The range of a region's mean cosine with its likest in the styles, over which it comes to count as matched."""
_PORTRAIT = 0.2, 0.35
"""The range of the share of a picture that people cover, over which it stops being a picture of a scene."""


@dataclass(frozen=True)
class Scenes:
    content: Sight
    styles: list[Sight]

    @cached_property
    def _cosines(self) -> Tensor:
        return torch.cat([self.content.without_people().cosines(x.without_people()) for x in self.styles], 1)

    @property
    def alike_in_parts(self) -> bool:
        return bool(kinship(self._cosines) > _ALIKE_IN_PARTS)

    @property
    def sameness(self) -> float:
        """From 0 to 1, how far they are frames of one scene."""
        return float(ramp(kinship(self._cosines), *_SAME))

    def difference(self, looked: Tensor) -> float:
        """Return, from 0 to 1, how far the scenes are alike and yet differ by more than the look gave the content."""
        amount = ramp(kinship(self._cosines), *_ALIKE) * (1 - ramp(self.content.people.mean(), *_PORTRAIT))
        if same := self.sameness:
            after = replace(self.content, pixels=resize(looked.cpu(), size_of(self.content.pixels)))
            ours, theirs, precision = Pairs.joined([Pairs.between(after, style) for style in self.styles])
            miss = (ours - theirs).square().mean(1).sqrt() @ precision / (precision.sum() + 1e-6)
            amount = amount * (1 - same * ramp(miss, _UNEXPLAINED, _EXPLAINED))
        return float(amount)

    def settled(self, pictures: list[Picture], rough: bool = False) -> list[Picture]:
        """Return the content and the styles, with their masks taken as hints."""
        found = []
        for picture, sight in zip(pictures, [self.content, *self.styles], strict=True):
            if len(picture.masks) > 1:
                planes, small = torch.stack(list(picture.masks.values())), at_most(picture.size, MASK_SIDE)
                planes = outlines.settled(planes, picture.resized(small).pixels, sight.features.to(planes), rough)
                picture = replace(picture, masks=dict(zip(picture.masks, planes, strict=True)))
            found.append(picture)
        return found

    def divided(self, pictures: list[Picture]) -> list[Picture]:
        """Return the content and the styles with masks: like parts if there are such, and the people apart from all."""
        seen, found = [self.content, *self.styles], []
        if self.alike_in_parts:
            pictures = with_like_regions(
                pictures, [x.features for x in seen], [x.pixels for x in seen], _MOST_REGIONS, 0
            )
        for index, (picture, sight) in enumerate(zip(pictures, seen, strict=True)):
            masks = dict(picture.masks) or {"scene": picture.pixels.new_ones(size_of(sight.pixels))}
            if sight.people.any():
                people = resize(sight.people, size_of(next(iter(masks.values()))), "bilinear")[0].to(picture.pixels)
                masks = {label: mask * (1 - people) for label, mask in masks.items()} | {f"people {index}": people}
            masks = {label: mask for label, mask in masks.items() if mask.max() > 0.5} or masks
            found.append(replace(picture, masks=masks))
        return self.settled(found, rough=True)

    def matched(self, masks: Tensor) -> Tensor:
        """Return, from 0 to 1, how surely the styles have something like each of the content's `(R, h, w)` regions."""
        best = self._cosines.amax(1).view(1, *self.content.grid)
        matched = ramp(region_means(best, resize(masks.cpu(), self.content.grid, "bilinear") + 1e-6), *_MATCHED)
        return matched if self.alike_in_parts else torch.ones_like(matched)
