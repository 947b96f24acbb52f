"""Dense correspondences. A field is `(H, W, 2)`: for each position of one map, a row and a column in another."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.patchmatch import sweep
from ..kernels.simd import WIDTH
from .moments import moments
from .patches import describe, nearest, patch_positions, principal_axes, project
from .resample import Size, resize, size_of
from .rows import as_map, as_rows

_DIMENSIONS = 64


def _grid(size: Size) -> Tensor:
    return torch.stack(torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="ij"), 2)


def comparable(ours: list[Tensor], theirs: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Stack each side's `(C, H, W)` maps as `(H, W, 64)` unit vectors on shared main axes, on the CPU."""
    a, b = (torch.cat([F.normalize(as_rows(x), dim=1, eps=1e-8) for x in maps], 1) for maps in (ours, theirs))
    axes = principal_axes(moments(a).gram + moments(b).gram, _DIMENSIONS)
    a, b = (F.normalize(project(rows, axes), dim=1, eps=1e-8).cpu() for rows in (a, b))
    return a.unflatten(0, size_of(ours[0])), b.unflatten(0, size_of(theirs[0]))


def tinted(
    a: Tensor, b: Tensor, pictures: tuple[Tensor, Tensor], weight: float, factor: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Lengthen `comparable` maps so that their products lose `weight` times the squared difference in colour.

    A `(1, H, W)` factor scales that weight for each position of the first map.
    """
    longer = []
    for x, pixels, turn in zip((a, b), pictures, (1, -1), strict=True):
        colors = (2 * weight) ** 0.5 * resize(pixels, (len(x), x.shape[1])).permute(1, 2, 0).cpu()
        ends = [torch.ones_like(colors[..., :1]), -colors.square().sum(2, keepdim=True) / 2][::turn]
        longer.append(F.pad(torch.cat([x, colors, *ends], 2), (0, WIDTH - 5)))
    if factor is not None:
        longer[0][..., a.shape[2] :] *= resize(factor, (len(a), a.shape[1]), "bilinear").permute(1, 2, 0).cpu()
    return longer[0], longer[1]


def exhaustive(a: Tensor, b: Tensor, side: int, bias: Tensor | None = None) -> Tensor:
    """Return the best field between two small `(H, W, C)` maps, by the search that the patch loss uses."""
    padded = (F.pad(x.permute(2, 0, 1), (side // 2,) * 4, "replicate") for x in (a, b))
    queries, keys = (describe(as_rows(x), patch_positions(size_of(x), side)) for x in padded)
    _, found = nearest(queries, keys, None if bias is None else bias.flatten())
    return torch.stack([found // b.shape[1], found % b.shape[1]], 1).unflatten(0, a.shape[:2])


def refine(
    a: Tensor,
    b: Tensor,
    field: Tensor,
    side: int,
    radius: int,
    sweeps: int,
    generator: torch.Generator,
    bias: Tensor | None = None,
) -> Tensor:
    """Improve a field by PatchMatch, with random jumps from `radius` down to 1."""
    radii = torch.tensor([radius >> halvings for halvings in range(radius.bit_length())])[:, None]
    bias = torch.zeros(b.shape[:2]) if bias is None else bias.contiguous()
    for index in range(sweeps):
        jumps = torch.rand(*a.shape[:2], len(radii), 2, generator=generator).sub_(0.5).mul_(2 * radii + 1).round_()
        field = sweep(a, b, bias, field, jumps, side, 8 >> index % 3)
    return field


def enlarged(field: Tensor, target: Size, size: Size, new_target: Size) -> Tensor:
    """Carry a field into a map of size `target` over to larger versions of both maps."""
    old, new = torch.tensor(field.shape[:2]), torch.tensor(size)
    exact = (_grid(size) + 0.5) * old / new
    parent, scale = exact.long().minimum(old - 1), torch.tensor(new_target) / torch.tensor(target)
    within = (exact - parent - 0.5) * new / old
    return (
        ((field[parent[..., 0], parent[..., 1]] + 0.5) * scale + within)
        .long()
        .clamp(min=0)
        .minimum(torch.tensor(new_target) - 1)
    )


def vote(field: Tensor, source: Tensor, side: int) -> Tensor:
    """Rebuild a map from a `(C, H, W)` source: each position is the mean of what the patches over it bring there."""
    (height, width), half, (rows, columns) = field.shape[:2], side // 2, size_of(source)
    moves = (
        F.pad((field - _grid((height, width))).permute(2, 0, 1).float(), (half,) * 4, "replicate")
        .int()
        .to(source.device)
    )
    y, x = _grid((height, width)).int().to(source.device).unbind(2)
    taken = [
        (y + moves[0, i : i + height, j : j + width]).clamp_(0, rows - 1) * columns
        + (x + moves[1, i : i + height, j : j + width]).clamp_(0, columns - 1)
        for i in range(side)
        for j in range(side)
    ]
    return as_map(F.embedding_bag(torch.stack(taken, 2).flatten(0, 1), as_rows(source).contiguous(), mode="mean"), y)


def uses(field: Tensor, target: Size) -> Tensor:
    """Return how often each position of the target is matched, where its fair share is 1."""
    counts = torch.bincount(
        (field[..., 0] * target[1] + field[..., 1]).flatten(), minlength=target[0] * target[1]
    ).float()
    return (counts / counts.mean()).view(target)
