"""Batches of crops that are kept on the device, so that a GPU never waits for pictures, and their statistics."""

import random
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from cascade_style.api.quota import cores
from cascade_style.ops.moments import Moments, moments, whiten_and_color
from cascade_style.ops.rows import as_map, as_rows

from .data import Pictures

_SIDE = 416


def _stock_crop(pictures: Pictures, kind: str, index: int) -> Tensor:
    random.seed(f"{kind} {index}")
    torch.manual_seed(index)
    return getattr(pictures, kind)(_SIDE).mul(255).round().byte()


@dataclass
class Batches:
    pictures: Pictures
    size: int
    stock: int
    """How many crops of each kind are kept."""

    def _stocked(self, kind: str) -> Tensor:
        crop = partial(_stock_crop, replace(self.pictures, device=torch.device("cpu")), kind)
        loader = DataLoader(range(self.stock), None, collate_fn=crop, num_workers=min(cores(), 1 + self.stock // 200))
        return torch.stack([x.to(self.pictures.device, copy=True) for x in loader])

    @cached_property
    def _contents(self) -> Tensor:
        return self._stocked("content")

    @cached_property
    def _styles(self) -> Tensor:
        return self._stocked("style")

    def _draw(self, stock: Tensor, side: int, share: float) -> Tensor:
        top, left = (random.randint(0, _SIDE - side) for _ in range(2))
        chosen = random.choices(range(len(stock)), k=max(1, round(share * self.size)))
        x = torch.stack([stock[i, :, top : top + side, left : left + side] for i in chosen]) / 255
        return x.flip(3) if random.random() < 0.5 else x

    def contents(self, side: int, share: float = 1.0) -> Tensor:
        return self._draw(self._contents, side, share)

    def styles(self, side: int, share: float = 1.0) -> Tensor:
        """Return styles, half the time with other colours."""
        x = self._draw(self._styles, side, share).rot90(random.randrange(4), (2, 3))
        return torch.stack([x[:, i] for i in random.sample(range(3), 3)], 1) if random.random() < 0.5 else x

    def mixed(self, side: int) -> Tensor:
        if self.size < 3:
            return (self.styles if random.random() < 1 / 3 else self.contents)(side)
        return torch.cat([self.contents(side, 2 / 3), self.styles(side, 1 / 3)])


def each_moments(x: Tensor) -> Moments:
    """Return the moments of each `(C, H, W)` map of a batch, for functions under `torch.vmap`."""
    columns = x.flatten(2)
    return Moments(columns.mean(2), columns @ columns.mT / columns.shape[2])


def carried(x: Tensor, matrices: Tensor, styles: Tensor) -> Tensor:
    """Multiply each map's centred vectors by its matrix, and give them its style's mean."""
    centred = (x - x.mean((2, 3), keepdim=True)).flatten(2)
    return (centred.mT @ matrices.mT).mT.unflatten(2, x.shape[2:]) + styles.mean((2, 3), keepdim=True)


def whitened_and_colored(x: Tensor, styles: Tensor) -> Tensor:
    """Give each picture of a batch its style's mean colour and covariance."""
    maps = (whiten_and_color(moments(as_rows(a)), moments(as_rows(b)), 1e-3) for a, b in zip(x, styles, strict=True))
    return torch.stack([as_map(move(as_rows(a)), a) for move, a in zip(maps, x, strict=True)])
