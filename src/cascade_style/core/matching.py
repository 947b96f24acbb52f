"""Find the correspondence between a content and its styles: like goes to like, and parts of a style may go unused."""

from functools import cache
from typing import Annotated, Any, ClassVar

import torch
import torch.nn.functional as F
from pydantic import BeforeValidator, Field
from torch import Tensor

from ..nn.dino import load_dino
from ..ops.assignment import weak_transport
from ..ops.moments import moments, transport, weighted_moments
from ..ops.outlines import walked
from ..ops.patches import nearest, principal_axes
from ..ops.resample import Size, at_most, blur_within, luma, ramp, resize, spread_by_color, workable
from ..ops.rows import as_map, as_rows, product
from ..ops.segments import cluster
from .context import Context
from .correspondence import Correspondence, Offer, region_means
from .description import SEEN_SIDE, Description, describe
from .job import Exemplar, Job, serves
from .looks import blankness, lightness
from .method import area
from .picture import Picture
from .settings import Part

_COMPONENTS = 48
TEMPERATURE = 0.05
_VIVID = 0.7
"""The share of a style's saturation that is not held against it. At 0, a dull place is drawn to the style's greys."""
_TONE = slice(_COMPONENTS, _COMPONENTS + 1)
"""Where tone lies in the vectors."""
_HEEDLESS = 0.7
"""The share of a difference in tone that a ground overlooks."""
PAPER = 12.0
"""How strongly a ground is drawn to a drawing's bare paper, whatever its own tone."""
_UNRELATED, _RELATED = 0.35, 0.55
"""The mean cosine of each place with its likest in a style of other things, and in one of the same things."""
_OUTLINE_SIDE = 256
"""The long side at which the results are fitted to the content's edges."""
_BROAD = 3.0
"""The blur, in cells, over which a ground is judged as one."""
_JOINED = 10
"""Within this many cells, a ground that no edge divides is matched as one thing: a patch in it would be litter."""
_FORBIDDEN = 40.0
"""The cost of crossing a mask or taking a transparent place. It is more than any difference in looks can be."""


class Cues(Part):
    """What makes a place of the style suit one of the content. Each weight scales a difference between the two."""

    name: ClassVar[str] = "cues"
    key: ClassVar[str] = "kind"
    registry: ClassVar[dict[str, type[Any]]] = {}

    meaning: float = Field(1.4, ge=0, le=3)
    """What the two places are, as DINOv2 sees them: eye to eye, and sky to sky."""
    tone: float = Field(3.1, ge=0, le=5)
    """Light to light, and dark to dark."""
    contrast: float = Field(0.9, ge=0, le=3)
    """Plain to plain, and busy to busy."""
    color: float = Field(0.6, ge=0, le=2)
    """Warm to warm, and cool to cool."""
    subject: float = Field(1.5, ge=0, le=3)
    """Subject to subject, and ground to ground, as far as both pictures have them."""
    calm: float = Field(0.4, ge=0, le=1)
    """How far the ground behind a clear subject seeks a style's plain parts, however busy it is itself."""
    smooth: float = Field(1.0, ge=0, le=1)
    """How far the smooth parts of a subject, such as skin, are kept clear of marks."""
    balance: float = Field(0.6, ge=0, le=1)
    """At 0 each place takes what suits it best; at 1 all of a style is used, in its own proportions."""
    regions: int = Field(4, ge=1, le=16)
    """How many parts the content is cut into, for losses with regions = "matched". Masks add to them."""


AnyCues = Annotated[
    Cues, BeforeValidator(lambda value: Cues.parse({"kind": "cues", **value} if isinstance(value, dict) else value))
]


def corresponding_cost(size: Size) -> float:
    """Estimate the time that `correspond` takes, in steps."""
    return 5 * area(at_most(size, SEEN_SIDE))


def _kinship(content: Description, styles: list[Description]) -> Tensor:
    """Return, from 0 to 1, how far the styles show the same things as the content."""
    likest = nearest(as_rows(content.meaning), torch.cat([as_rows(style.meaning) for style in styles]))[0].mean()
    return ramp(likest, _UNRELATED, _RELATED)


def _vectors(pictures: list[Description], cues: Cues, ground: Tensor, kinship: Tensor, hues: Tensor) -> list[Tensor]:
    """Return `(D, h, w)` maps for the content and then each style, whose distances are the cost of a match."""
    axes = principal_axes(moments(torch.cat([as_rows(each.meaning) for each in pictures])).gram, _COMPONENTS)
    clarity, found = torch.stack([each.clarity for each in pictures]).min(), list[Tensor]()
    for each in pictures:
        meaning = as_map(F.normalize(as_rows(each.meaning) @ axes, dim=1), each.meaning)
        meaning = F.normalize(spread_by_color(meaning, each.colors, 1.2), dim=0)
        tone, busyness, tint, subject = each.tone, each.busyness, each.tint, each.subject
        if not found:
            calm, subject = cues.calm * ground, 1 - ground
            usual = (busyness * ground).sum() / (ground.sum() + 1e-6)
            busyness = busyness.lerp(busyness.minimum(usual), ground)
            tone = tone.lerp((tone * ground).sum() / (ground.sum() + 1e-6), calm / 2)
            busyness, tint = busyness * (1 - calm) * (1 - cues.calm / 2 * each.focus), tint * (1 - calm / 2)
            tint = tint * (1 - ground * (1 - each.creature) / 2)  # A sky may take any of the style's colours.
        parts = cues.meaning * meaning * (1 + kinship) / 2, cues.tone * tone, cues.contrast * busyness, hues * tint
        found.append(torch.cat([*parts, cues.subject * clarity * (1 + kinship) / 2 * subject]))
    return found


def _carried_colors(plans: list[Tensor], styles: list[Description], like: Tensor) -> Tensor:
    """Return each place's mean of the colours that it takes, stretched back to the variety that averaging lost."""
    colors = torch.cat([as_rows(style.colors) for style in styles])
    used = torch.cat([plan.mean(0) for plan in plans])
    means = _carried(plans, [style.colors for style in styles], like)
    stretch = transport(moments(as_rows(means)), weighted_moments(colors, used), 1e-3)
    return as_map(stretch(as_rows(means)), like)


def _carried(plans: list[Tensor], maps: list[Tensor], like: Tensor) -> Tensor:
    return as_map(torch.stack([plan @ as_rows(x) for plan, x in zip(plans, maps, strict=True)]).sum(0), like)


def _regions(looks: Tensor, shares: Tensor, count: int) -> Tensor:
    """Return one-hot `(R, h, w)` clusters of a `(D, h, w)` map, each within one of the masks."""
    owners, rows, found = shares.max(0).indices.flatten(), as_rows(looks), []
    for owner in range(len(shares)):
        inside = (owners == owner).nonzero()[:, 0]
        if len(inside):
            labels = cluster(rows[inside].cpu(), max(1, round(count * len(inside) / len(rows))))
            members = F.one_hot(labels.unique(return_inverse=True)[1]).float().to(rows.device)
            found.append(rows.new_zeros(len(rows), members.shape[1]).index_copy_(0, inside, members))
    return as_map(torch.cat(found, 1), looks).contiguous()


def _uses(plans: list[Tensor], regions: Tensor, blank: Tensor, styles: list[Description]) -> list[Tensor]:
    """Return what each region takes of each style. A blank one shuns places beside a mark: they would litter it."""
    shares, uses = region_means(blank, regions), []
    for plan, style in zip(plans, styles, strict=True):
        shunned = shares[:, None, None] * F.max_pool2d(style.marks, 5, 1, 2)
        uses.append((regions.flatten(1) @ plan).unflatten(1, style.size) * (-shunned).exp())
    total = torch.stack([use.sum((1, 2), keepdim=True) for use in uses]).sum(0)
    return [use / total for use in uses]


def bias(looks: Tensor, tint: Tensor) -> Tensor:
    """Return what turns a product with a style's `looks`, which hold this `tint`, into nearness to them."""
    return (_VIVID * tint.square().sum(0) - looks.square().sum(0))[None] / 2


def _keys(looks: Tensor, style: Description, serving: Tensor, tint: Tensor) -> Tensor:
    """Return the partners of the queries, but for the price, which is added to the last channel."""
    tone = looks[_TONE]
    penalties = tone, tone.square(), style.marks.clamp(max=1.5), PAPER * style.ink, _FORBIDDEN * (1 - serving)
    return torch.cat([looks, -torch.cat(penalties), bias(looks, tint * style.tint)])


def _priced(queries: Tensor, keys: list[Tensor], weights: Tensor, balance: float) -> list[Tensor]:
    """Return each style's `(N, M)` plan, and add to its keys the prices that lead to it."""
    scores = [product(as_rows(queries) / TEMPERATURE, x.flatten(1)) for x in keys]
    plans, prices = weak_transport(scores, weights / weights.sum(), balance)
    for x, price in zip(keys, prices, strict=True):
        x[-1] += TEMPERATURE * price.view_as(x[-1])
    return plans


def _blank(plans: list[Tensor], styles: list[Description], colors: Tensor, ground: Tensor) -> Tensor:
    """Return the ground that takes bare parts."""
    marks = blur_within(_carried(plans, [style.marks.log() for style in styles], ground).exp(), ground, _BROAD)
    return ground * blankness(marks, blur_within(lightness(colors), ground, _BROAD))


def _gain(original: Picture, exemplars: list[Exemplar], weights: Tensor) -> Tensor:
    ours, *theirs = (luma(resize(x.pixels, (128, 128))).std() for x in (original, *(d.style for d in exemplars)))
    return (torch.stack(theirs) @ weights / (ours + 0.01)).clamp(max=1.5)


def correspond(job: Job, context: Context, cues: Cues | None = None) -> Correspondence:
    """Return the job's correspondence, finding it if the job has none. Masks override whatever the pictures suggest."""
    if job.correspondence:
        return job.correspondence
    cues, exemplars, matches = cues or Cues(), job.exemplars, job.matches()
    dino = cache(lambda: load_dino(context.device))
    content, *styles = (
        describe(picture, dino) for picture in (job.original, *(exemplar.style for exemplar in exemplars))
    )
    dino.cache_clear()
    kinship = _kinship(content, styles)
    ground, smooth, focus = (x * (not job.doodle) for x in (content.ground, content.smooth, content.focus))
    smooth = cues.smooth * (1 - kinship / 2) * smooth  # A related style has skin of its own to offer.
    scenery = (1 - content.creature) * (1 - kinship)
    # Between unrelated scenes, meaning is mostly noise, and colour has to tell one thing from another.
    hues = cues.color * (1.4 - 0.4 * kinship + scenery / 2)
    looks, *theirs = _vectors([content, *styles], cues, ground, kinship, hues)
    looks = looks.lerp(walked(looks, torch.full_like(ground, _JOINED**-2), content.colors, 2 * _JOINED), ground)

    labels, ones = [match.label for match in matches if match.label], torch.ones_like(ground)
    shares = job.shares(labels, content.size) if labels else ones
    # A ground heeds tone less, or a sky that pales to one side would be cut in two: this takes back part of that cost.
    heedless = _HEEDLESS * ground * torch.cat([looks[_TONE], -ones / 2])
    queries = torch.cat([looks, heedless, cues.calm * ground.maximum(smooth), cues.calm * ground, shares, ones])
    keys = [
        _keys(x, style, torch.stack([serves(m, exemplar.style, x) for m in matches]), hues)
        for exemplar, style, x in zip(exemplars, styles, theirs, strict=True)
    ]
    weights = torch.tensor([exemplar.weight for exemplar in exemplars]).clamp(min=1e-6).to(context.device)
    plans = _priced(queries, keys, weights, cues.balance)

    colors = _carried_colors(plans, styles, looks)
    blank = _blank(plans, styles, colors, ground)
    colors = colors.lerp(blur_within(colors, blank, _BROAD), blank)
    regions = _regions(torch.cat([looks, 3 * colors, smooth]), shares, cues.regions)
    uses = _uses(plans, regions, blank, styles)
    offers = {exemplar.style: Offer(*offer) for exemplar, *offer in zip(exemplars, keys, uses, strict=True)}
    outlined = job.original.resized(at_most(workable(job.original.size), _OUTLINE_SIDE)).pixels
    planes = torch.cat([colors, luma(content.colors), blank, smooth, focus, ground])
    colors, *fine = spread_by_color(planes, outlined, 0.8).split([3, 1, 1, 1, 1, 1])
    gain = _gain(job.original, exemplars, weights)
    flatness, drawing = weights @ torch.stack([torch.stack([style.flatness, style.drawing]) for style in styles])
    return Correspondence(queries, offers, regions, colors, gain, kinship, scenery, flatness, drawing, *fine)
