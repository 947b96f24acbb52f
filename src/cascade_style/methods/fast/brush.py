"""The pass that `fast` makes over a picture."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...core.context import Context
from ...core.job import Donor, Match
from ...core.method import area
from ...losses.patch_bank import PatchBank, Search
from ...ops.moments import Affine, Moments, as_map, as_rows, match_channels, transport
from ...ops.patches import nearest
from ...ops.resample import blur, luma, resize, size_of
from ...ops.tiles import sampler, tiles
from ..color import tone_curves
from ..feedforward.base import Fit, apply_regions, fit_regions
from .style import Prepared

if TYPE_CHECKING:
    from .method import Fast

_MARGIN = 48


def _coarse(x: Tensor, sigma: float) -> Tensor:
    """Blur by about 8·sigma pixels, at an eighth of the size."""
    return blur(F.avg_pool2d(x, 8, ceil_mode=True), sigma)


def _transport_within(axes: Tensor, source: Moments, target: Moments) -> Affine:
    """Transport the features along the style's main axes and halve them along the rest: far cheaper than all 256."""
    ours, theirs = (Moments(m.mean @ axes, axes.T @ m.gram @ axes) for m in (source, target))
    inner = transport(ours, theirs, ridge=0.02).matrix
    return Affine.between(
        source, target, axes @ inner @ axes.T + 0.5 * (torch.eye(len(axes), device=axes.device) - axes @ axes.T)
    )


@dataclass
class Brush:
    """Paints any picture, or part of one. It takes its statistics from the first that it sees, and then holds them."""

    settings: "Fast"
    matches: list[Match]
    strength: float
    context: Context
    held: dict[str, Any] = field(default_factory=dict)

    def _hold(self, key: str, compute: Callable[[], Any]) -> Any:
        if key not in self.held:
            self.held[key] = compute()
        return self.held[key]

    def _move(self, key: str, x: Tensor, shares: Tensor | None, level: int, fit: Fit) -> Tensor:
        def goal(donor: Donor) -> Moments:
            return Prepared.of(donor, self.context).goals[level, donor.label]

        return apply_regions(
            x, shares, self._hold(key, lambda: fit_regions(x, shares, self.matches, goal, fit)), min(1.0, self.strength)
        )

    def _bank(self) -> PatchBank:
        search = Search(stride=2, dimensions=16, variety=self.settings.variety, most=3072, borders=False)
        donors = [donor for match in self.matches for donor in match.donors]
        build = partial(PatchBank, self.matches, lambda donor: Prepared.of(donor, self.context).features, search)
        return donors[0].remember(search, build) if len(donors) == 1 and not self.matches[0].label else build()

    def start(self, pixels: Tensor, shares: Tensor | None) -> Tensor:
        return self._move("start", pixels, shares, 0, partial(transport, ridge=4e-4))

    def _seeded(self, start: Tensor, style: Prepared, origin: tuple[int, int]) -> Tensor:
        """Lay the style's grain where the picture is flat: there, nothing else would tell one patch from another."""
        grey = luma(start)
        busy = _coarse((grey - F.pad(grey[:, :-2, :-2], (2, 0, 2, 0), "replicate")).abs_(), 1.5)
        rows, columns = (
            (torch.arange(n, device=start.device) + at) % style.grain.shape[1]
            for n, at in zip(size_of(start), origin, strict=True)
        )
        amount = resize(self.settings.grain * self.strength * (-busy / 0.025).exp(), size_of(start), "bilinear")
        return start + amount * style.grain.index_select(1, rows).index_select(2, columns)

    def features(self, start: Tensor, shares: Tensor | None, origin: tuple[int, int] = (0, 0)) -> Tensor:
        """Return relu3_1 of the recoloured picture, moved to the style's statistics and mixed with its patches."""
        style = Prepared.of(max(self.matches[0].donors, key=lambda donor: donor.weight), self.context)
        x = self.context.trained.encoder.at(self._seeded(start, style, origin), 3)
        x = self._move("deep", x, shares, 3, partial(_transport_within, style.axes))
        bank = self._hold("bank", self._bank)
        placed, queries = bank.queries(x, None if shares is None else resize(shares, size_of(x), "bilinear"))
        _, chosen = nearest(queries, bank.keys, self._hold("handicap", lambda: bank.handicap(queries)))
        share = min(1.0, self.settings.swap * self.strength ** (0.6 if self.strength > 1 else 1))
        # The outermost features tell the decoder that it is at a border. Swapped, they would leave a line there.
        inside = F.pad(x.new_full((x.shape[1] - 2, x.shape[2] - 2), share), (1, 1, 1, 1))
        return x.lerp_(bank.pasted(chosen, placed, x), inside)

    def decode(self, x: Tensor, start: Tensor, shares: Tensor | None) -> Tensor:
        """Decode, and take the broadest tones mostly from the start: relu3_1 hardly knows those of a plain area."""
        decoder = self.context.trained.decoder("fast")
        x = decoder.descend(x, 3)
        with torch.autocast(x.device.type, enabled=False):  # Training runs the decoder in bfloat16.
            x = self._move("shallow", x, shares, 2, partial(match_channels, ridge=0.02))
        x = decoder.descend(x, 2)
        with torch.autocast(x.device.type, enabled=False):
            return x + resize(self.settings.anchor * _coarse(start - x, 1.5), size_of(x), "bilinear")

    def __call__(self, pixels: Tensor, shares: Tensor | None, origin: tuple[int, int] = (0, 0)) -> Tensor:
        start = self.start(pixels, shares)
        x = self._move(
            "end",
            self.decode(self.features(start, shares, origin), start, shares),
            shares,
            0,
            partial(transport, ridge=4e-4),
        )
        if shares is not None:
            return x
        curves = self._hold("curves", lambda: tone_curves(x, self.matches[0], min(1.0, self.strength)))
        return as_map(curves(as_rows(x)), x)

    def paint(self, pixels: Tensor, shares: Tensor | None) -> Tensor:
        """Paint a picture of any size: if it is large, tile by tile, with statistics from samples all over it."""
        size, cost = size_of(pixels), self.settings.passes
        if size[0] * size[1] <= 3.2 * self.context.tile_pixels:
            return self(pixels, shares)
        pieces = tiles(size, 2 * self.context.tile_pixels, _MARGIN)
        shares = None if shares is None else resize(shares, size, "bilinear")
        if not self.held:
            self(sampler(pixels), None if shares is None else sampler(shares))
        out = pixels.new_empty(*size, 3).permute(2, 0, 1)
        for tile in pieces:
            painted = self(
                tile.with_margins(pixels), None if shares is None else tile.with_margins(shares), tile.origin
            )
            tile.place(out).copy_(tile.without_margins(painted))
            self.context.advance(cost * area(size) / len(pieces))
        return out
