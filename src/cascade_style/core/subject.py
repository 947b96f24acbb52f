"""Find a photograph's subject. DINOv2 says roughly where it is, and SAM outlines what lies there."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ..nn.dino import load_dino
from ..nn.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TILE, TOP_LEFT, Sam
from ..ops.cutout import Matte, joined, stands_clear, subject_cells
from ..ops.resample import Size, at_most, blur, ramp, resize, size_of, workable
from .picture import Picture
from .sight import heads

_SEEN_SIDE, _SMALL_SIDE = 448, 1024
_PORTRAIT = 0.1
"""The share of a picture from which a head is a sitter's."""
_MOST_THINGS, _LEAST_GAIN = 6, 0.025
"""A thing is added if it covers this share of the rough subject, less what it takes of the ground."""
_LEAST_OVERLAP = 0.6
_NO, _PRIOR = -20.0, 3.0
"""Log odds: of what was never outlined, and in favour of what lies deep in the subject, which closes pinholes."""
_SPILL, _DOUBT = 1.5, 0.5
"""The cost of covering ground, and of a place that SAM is unsure of, against the gain of covering the subject."""


def _spread(depth: Tensor, count: int) -> Tensor:
    """Return points that lie deep in an `(h, w)` map and far from each other, the deepest first."""
    places = torch.cartesian_prod(*((torch.arange(n) + 0.5) / n for n in depth.shape))
    room, chosen = torch.ones(len(places)), []
    for _ in range(count):
        chosen.append(places[(depth.flatten() * room).argmax()])
        room = room.minimum((places - chosen[-1]).norm(dim=1))
    return torch.stack(chosen)


def _depth(cells: Tensor) -> Tensor:
    return cells * blur(cells, 1.0) ** 3 * blur(cells, 3.0)


def _thickest(cells: Tensor) -> Tensor:
    """Return, as 0 or 1, the connected part that holds the deepest cell."""
    depth = _depth(cells)
    return joined((depth == depth.max()).float(), (cells > 0.2 * cells.max()).float())


def _prompts(part: Tensor, ground: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Point at a part in several ways: by a box, by points, and by both."""
    cells = part[0].nonzero()
    corners = torch.stack([cells.amin(0), cells.amax(0) + 1]) / torch.tensor(size_of(part))
    marks = {
        TOP_LEFT: corners[:1],
        BOTTOM_RIGHT: corners[1:],
        INSIDE: _spread(_depth(part)[0], 6),
        OUTSIDE: _spread(ground[0] ** 4 * blur(part, 3.0)[0], 4),
    }
    for counts in ((1, 1, 0, 0), (1, 1, 4, 0), (0, 0, 1, 0), (0, 0, 6, 4)):
        points = torch.cat([x[:count] for x, count in zip(marks.values(), counts, strict=True)])
        yield points, torch.tensor(list(marks)).repeat_interleave(torch.tensor(counts))


def _outlined(cells: Tensor, sitter: Tensor, pixels: Tensor) -> Tensor | None:
    """Return `(1, H / 4, W / 4)` log odds for the things that cover the cells best, or None if no clear ones do."""
    sam = Sam().to(pixels.device)
    picture, shares = sam(pixels), partial(F.adaptive_avg_pool2d, output_size=size_of(cells))
    ground, left = ramp(blur(cells, 0.7), 0.4, 0.1), ramp(blur(cells, 0.5), 0.5, 0.9)
    found, whole = torch.full((1, *size_of(picture.fine)), _NO), left.sum()
    for _ in range(_MOST_THINGS):
        part = _thickest(left)
        answers = [sam.outline(picture, *prompt) for prompt in _prompts(part, ground)]
        things, overlaps = (torch.cat(x).cpu() for x in zip(*answers, strict=True))
        covers, doubts = (shares((x & (found < 0)).float()) for x in (things > 0, things.abs() < 1.5))
        gains = (covers * (left * overlaps[:, None, None] - _SPILL * ground) - _DOUBT * doubts).sum((1, 2))
        if sitter.any():  # What holds no head, and reaches a side above the shoulders, is the floor or a wall.
            beside = covers[:, : covers.shape[1] * 7 // 10, [0, -1]].amax((1, 2)) > 0.5
            gains[beside & ((covers * sitter).sum((1, 2)) < sitter.sum() / 10)] = 0
        best = gains.argmax()
        if gains[best] > _LEAST_GAIN * whole and overlaps[best] > _LEAST_OVERLAP:
            found = found.maximum(things[best])
            left = left * ramp(blur(shares((found > 0).float()), 0.5), 0.25, 0.0)
        else:
            left = left * (1 - part)
        if (left > 0.5).sum() < 2 * _LEAST_GAIN * whole:
            break
    if not (found > 0).any():
        return None
    found = found.maximum(F.pad(found[:, 1:-1, 1:-1], (1, 1, 1, 1), "replicate"))  # SAM doubts a picture's rim.
    within = ramp(blur(shares((found > -_PRIOR / 2).float()) * cells, 0.8), 0.8, 0.97)
    return blur(found, 0.5) + _PRIOR * resize(within, size_of(found), "bilinear")


def _framed(cells: Tensor, size: Size) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """Return the part of the cells that holds the subject and a margin, and that part of a picture."""
    inside = (cells[0] > 0.5).nonzero()
    low, high, grid = inside.amin(0), inside.amax(0) + 1, torch.tensor(size_of(cells))
    margin = 2 + (high - low).max() // 3
    ends = torch.stack([(low - margin).clamp(min=0), (high + margin).minimum(grid)])
    rows, columns, down, across = (
        slice(*x) for x in torch.cat([ends, ends * torch.tensor(size) // grid], 1).T.tolist()
    )
    return (rows, columns), (down, across)


def subject_of(content: Picture, near: Tensor | None = None) -> Tensor | None:
    """Return the subject's `(H, W)` share of each pixel, or None if no subject stands clear of the rest.

    `near` is a rough map of it, of any size, such as an earlier frame gave.
    """
    small = content.resized(workable(at_most(content.size, _SMALL_SIDE))).pixels
    seen = load_dino(small.device)(resize(small, workable(content.size, _SEEN_SIDE / max(content.size))))
    features, attention = (x.cpu() for x in seen)
    people = heads(features).view(1, *size_of(features))
    is_portrait = bool(people.mean() > _PORTRAIT)
    cells = (
        subject_cells(features, attention, is_portrait)
        if near is None
        else resize(near[None], size_of(features), "bilinear")
    )
    if cells is None or cells.max() <= 0.5:
        return None
    close, part = _framed(cells, size_of(small))
    pixels, odds = small[:, *part], torch.full((1, *size_of(small)), _NO)
    tiles = (3, 2) if pixels.shape[1] > pixels.shape[2] else (2, 3)
    found = _outlined(
        cells[:, *close], people[:, *close] * is_portrait, resize(pixels, (tiles[0] * TILE, tiles[1] * TILE))
    )
    if found is None:
        return None
    odds[:, *part] = resize(found, size_of(pixels))
    if not (is_portrait or near is not None or stands_clear(features, small.cpu(), odds[0] > 0)):
        return None
    return Matte.of(odds, small.cpu())(content.pixels)
