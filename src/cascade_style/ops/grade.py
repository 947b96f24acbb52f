"""A grade: one smooth map of colours, as `(TERMS, 3)` weights on fixed functions of the colour.

It adds to luma and to the differences of red and blue from luma, so a grade of zeros changes nothing. Its first terms
are a polynomial in luma: the tone curve and the tints. The next are linear in chroma and vary with luma: saturation and
white balance. The last vary with hue.
"""

import math

import torch
from torch import Tensor

TONES, _BANDS, HUES = 8, 3, 3
TERMS = TONES + 2 * _BANDS + HUES
_OPPONENT = torch.tensor([[0.299, 0.701, -0.299], [0.587, -0.587, -0.587], [0.114, -0.114, 0.886]])
_RGB = _OPPONENT.inverse()
_GREYISH = 0.03
"""Within this much chroma, hue fades out."""
_ROUNDS = 6


def to_opponent(colors: Tensor) -> Tensor:
    """Turn `(..., 3)` RGB into luma, red less luma, and blue less luma."""
    return colors @ _OPPONENT


def from_opponent(colors: Tensor) -> Tensor:
    return colors @ _RGB


def bernstein(x: Tensor, count: int) -> Tensor:
    """Return `(..., count)` polynomials that sum to 1. With rising weights, their sum rises."""
    x, power = x[..., None].clamp(0, 1), torch.arange(count)
    return torch.tensor([math.comb(count - 1, k) for k in range(count)]) * x**power * (1 - x) ** power.flip(0)


def terms(colors: Tensor) -> Tensor:
    """Return `(..., TERMS)` for `(..., 3)` RGB."""
    opponent = to_opponent(colors)
    luma, red, blue = opponent.unbind(-1)
    radius = (red**2 + blue**2 + _GREYISH**2).sqrt()
    banded = (bernstein(luma, _BANDS)[..., None] * opponent[..., None, 1:]).flatten(-2)
    by_hue = torch.stack([(red**2 - blue**2) / radius, 2 * red * blue / radius, radius - _GREYISH], -1)
    return torch.cat([bernstein(luma, TONES), banded, by_hue], -1)


def graded(colors: Tensor, grade: Tensor) -> Tensor:
    return colors + from_opponent(terms(colors) @ grade)


def rising(grade: Tensor) -> Tensor:
    """Return the grade with a tone curve that nowhere falls, so that no lighter grey comes out darker."""
    levels = torch.linspace(0, 1, TONES)
    curve, grade = levels + grade[:TONES, 0], grade.clone()
    grade[:TONES, 0] = (curve.cummax(0).values + curve.flip(0).cummin(0).values.flip(0)) / 2 - levels
    return grade


def _doubt() -> Tensor:
    """Return the covariance of a guessed grade's error. It is smooth, so what matches teach reaches other colours."""
    at = torch.linspace(0, 1, TONES)
    tones = 0.04**2 * (1 + at.outer(at) + (-((at[:, None] - at) ** 2) / 0.15).exp() + 0.3 * torch.eye(TONES))
    bands = 0.15**2 * torch.kron(1 + 0.5 * torch.eye(_BANDS), torch.eye(2))
    return torch.block_diag(tones, bands, 0.06**2 * torch.eye(HUES))


def corrected(guess: Tensor, before: Tensor, after: Tensor, precision: Tensor, outlier: float) -> Tensor:
    """Return the likeliest grade, given a guess and `(N, 3)` pairs of colours, each with its inverse variance.

    A pair counts for half when it misses by `outlier`, and is not missed where both it and the grade are clipped.
    """
    design, grade, weights = terms(before).double(), guess, precision
    stiffness = _doubt().double().inverse()
    for _ in range(_ROUNDS):
        now = graded(before, grade)
        goal = torch.where((now.clamp(0, 1) - after).abs() < 0.01, after + now - now.clamp(0, 1), after)
        weighted, errors = design.T * weights, to_opponent(goal - graded(before, guess)).double()
        grade = guess + torch.linalg.solve(weighted @ design + stiffness, weighted @ errors).float()
        weights = precision / (1 + (graded(before, grade) - goal).square().mean(1) / outlier**2)
    return grade


def curve_through(
    x: Tensor, y: Tensor, count: int, weights: Tensor | None = None, *, stiffness: float, restraint: float = 1e-7
) -> Tensor:
    """Fit `(count, C)` weights on `bernstein(x)` to `(N, C)` values. The last two are costs of slope and of size."""
    design, steps = bernstein(x, count), torch.eye(count).diff(dim=0)
    weighted = design.T / len(x) * (1 if weights is None else weights)
    return torch.linalg.solve(
        weighted @ design + stiffness * steps.T @ steps + restraint * torch.eye(count), weighted @ y
    )


def toning(colors: Tensor) -> tuple[Tensor, Tensor]:
    """Fit the chroma of `(N, 3)` colours to their luma, and say how much chroma that leaves."""
    opponent = to_opponent(colors)
    tints = curve_through(opponent[:, 0], opponent[:, 1:], TONES, stiffness=1e-4)
    return tints, to_opponent(toned(colors, tints) - colors).norm(dim=1).quantile(0.98)


def toned(colors: Tensor, tints: Tensor) -> Tensor:
    """Keep the luma of some colours, and give them the chroma that `toning` found for it."""
    luma = to_opponent(colors)[..., 0]
    return from_opponent(torch.cat([luma[..., None], bernstein(luma, TONES) @ tints], -1))
