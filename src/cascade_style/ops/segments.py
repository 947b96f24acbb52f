"""Regions: finding those that correspond in several pictures, and fitting their outlines to a picture's edges."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .local_affine import evaluate, guided_maps
from .resample import Size, box, luma, resize, size_of
from .rows import as_rows

_SMALLEST, _LOPSIDED = 0.015, 0.1
"""A cluster has no partner if its share of one picture is under the first,
or under the second times its share of the other.
"""
_ALIKE, _UNLIKE = 0.55, 0.15
"""The cosine from which two clusters merge, and that from which one with no partner joins another."""
_SLIVER = 0.05
"""A cluster with no partner that covers less than this joins another, however unlike."""
_OWN_TRAITS = 0.7
"""How much of a picture's mean feature is taken off."""
_LIKE_NEIGHBOURS = 0.06
_FAINT = 0.03
"""A spread of colour that is mere noise."""
_NEVER = 4
"""Taken off a cosine, it rules a choice out."""


def snap(masks: Tensor, pixels: Tensor, reach: float) -> Tensor:
    """Move `(R, H, W)` outlines, by up to about `reach` of the long side, to where the colours change.

    Near an outline a pixel goes to the region whose nearby colours explain it best. Where both do, the masks fade into
    each other, so a rough outline leaves no line.
    """
    if len(masks) < 2:
        return masks
    size, radius = size_of(pixels), max(1, round(reach * max(size_of(pixels))))
    small = max(1, size[0] // 4), max(1, size[1] // 4)
    prior, belief = box(box(masks, radius), radius), masks
    for _ in range(2):
        scores = []
        for plane, near in zip(belief, prior, strict=True):
            sums = (
                torch.cat([pixels, pixels.square().sum(0, keepdim=True), torch.ones_like(pixels[:1])]) * plane.square()
            )
            sums = resize(box(F.adaptive_avg_pool2d(sums, small), radius), size, "bilinear")
            mean = sums[:3] / (sums[4] + 1e-6)
            variance = ((sums[3] / (sums[4] + 1e-6) - mean.square().sum(0)) / 3).clamp(min=0) + _FAINT**2
            fit = -3 * torch.log1p((pixels - mean).square().sum(0) / (3 * variance)) - 1.5 * variance.log()
            scores.append(fit + 1.5 * (near - 0.01).clamp(min=1e-12).log())
        belief = torch.stack(scores).softmax(0)
    belief = evaluate(guided_maps(pixels, belief, max(1, radius // 2), 2e-3), pixels).clamp(min=0) + 1e-3 * masks
    return belief / belief.sum(0)


def nearest_centre(rows: Tensor, centres: Tensor) -> Tensor:
    return (rows @ centres.T - centres.square().sum(1) / 2).argmax(1)


def kmeans(rows: Tensor, labels: Tensor, empty: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
    """Return centres and labels after Lloyd's rounds from these labels. A cluster with no member is put at `empty`."""
    for _ in range(rounds):
        member = torch.eye(len(empty), device=rows.device)[labels]
        counts = member.sum(0)[:, None]
        centres = (member.T @ rows / counts.clamp(min=1)).where(counts > 0, empty)
        labels = nearest_centre(rows, centres)
    return centres, labels


def cluster(rows: Tensor, count: int) -> Tensor:
    """Return labels from k-means, grown by splitting the loosest cluster along its main axis: nothing is random."""
    labels = rows.new_zeros(len(rows), dtype=torch.long)
    for new in range(1, count + 1):
        centres, labels = kmeans(rows, labels, rows.new_zeros(new, rows.shape[1]), 8)
        member = F.one_hot(labels, new).float()
        errors = rows - centres[labels]
        loosest = labels == (errors.square().sum(1) @ member).argmax()
        if new < count:
            axis = errors[loosest][errors[loosest].norm(dim=1).argmax()]
            for _ in range(8):
                axis = F.normalize(errors[loosest].T @ (errors[loosest] @ axis), dim=0)
            labels[loosest & (errors @ axis > 0)] = new
    return labels


def _links(pixels: Tensor, size: Size) -> tuple[Tensor, Tensor, Tensor]:
    """Return each pair of neighbouring positions, both ways round, and how alike they look, from 0 to 1."""
    grey = luma(pixels)
    looks = as_rows(resize(torch.cat([pixels, 4 * (grey - box(grey, 2)).abs()]), size, "bilinear")).cpu()
    index = torch.arange(size[0] * size[1]).view(size)
    a = torch.cat([index[1:].flatten(), index[:, 1:].flatten()])
    b = torch.cat([index[:-1].flatten(), index[:, :-1].flatten()])
    a, b = torch.cat([a, b]), torch.cat([b, a])
    return a, b, (-(looks[a] - looks[b]).square().sum(1) / _LIKE_NEIGHBOURS**2).exp()


def _described(features: Tensor, links: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    rows, (a, b, alike) = F.normalize(as_rows(features).cpu(), dim=1), links
    # What all of one picture has in common, such as night or being a painting, should not decide the clusters.
    rows = F.normalize(rows - _OWN_TRAITS * rows.mean(0), dim=1)
    for _ in range(8):  # In a plain area the features wander, so there they are shared between neighbours.
        rows = F.normalize(rows.index_add(0, a, 0.5 * alike[:, None] * rows[b]), dim=1)
    return rows


def _seamless(member: Tensor, links: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    """Return, for two regions, about what share of the shorter outline divides them where no edge does."""
    a, b, alike = links
    border, hidden = (member[a].T @ (weight[:, None] * member[b]) for weight in (torch.ones_like(alike), alike))
    outline = border.fill_diagonal_(0).sum(1)
    return hidden.fill_diagonal_(0) / (outline.minimum(outline[:, None]) + 10)


def corresponding_regions(features: list[Tensor], pictures: list[Tensor], most: int) -> list[Tensor]:
    """Return one-hot `(R, h, w)` masks for the content and each style, in which like things share an index."""
    links = [_links(pixels, size_of(x)) for x, pixels in zip(features, pictures, strict=True)]
    units = [_described(x, own) for x, own in zip(features, links, strict=True)]
    rows = torch.cat(units)
    labels, ours = cluster(rows, most), torch.arange(len(rows)) < len(units[0])
    while True:
        member = F.one_hot(labels, most).float()
        shares = torch.stack([member[ours].mean(0), member[~ours].mean(0)])
        alive = shares.amax(0) > 0
        lonely = alive & ((shares.amin(0) < _SMALLEST) | (shares.amin(0) < _LOPSIDED * shares.amax(0)))
        centres = F.normalize(member.T @ rows, dim=1)
        likeness = (centres @ centres.T).fill_diagonal_(-1) - 2 * ~(alive & alive[:, None])
        likeness += 2 * _seamless(member, links[0])
        wanted = torch.where(lonely[:, None], _UNLIKE - (shares.amax(0) < _SLIVER)[:, None].float(), _ALIKE)
        source, target = divmod(int((likeness - wanted).argmax()), most)
        if likeness[source, target] < wanted[source, 0]:
            break
        labels[labels == source] = target
    for region in lonely.nonzero()[:, 0]:  # Its few positions in the other picture are strays.
        strays = (labels == region) & (ours if shares[0, region] < shares[1, region] else ~ours)
        labels[strays] = (
            (rows[strays] @ centres.T - _NEVER * (lonely | ~alive)).argmax(1) if (alive & ~lonely).any() else region
        )
    planes = F.one_hot(labels.unique(return_inverse=True)[1]).float().T.split([len(x) for x in units], 1)
    return [plane.unflatten(1, size_of(x)) for plane, x in zip(planes, features, strict=True)]
