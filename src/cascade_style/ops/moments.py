"""Means and second moments of features, and the Gaussian maps that carry one set of them to another."""

from typing import NamedTuple

import torch
from torch import Tensor

from .rows import affine, blank, moment_sums

_MOST_GAIN = 4.0


class Moments(NamedTuple):
    mean: Tensor
    gram: Tensor
    """The mean outer product, not centred."""

    @property
    def covariance(self) -> Tensor:
        return self.gram - self.mean.outer(self.mean)

    def towards(self, other: "Moments", amount: float) -> "Moments":
        """Return the moments of a mixture that holds `amount` of the other."""
        return Moments(self.mean.lerp(other.mean, amount), self.gram.lerp(other.gram, amount))


def moments(rows: Tensor) -> Moments:
    """Return the moments of `(N, C)` vectors.

    >>> moments(torch.ones(35, 2)).gram.tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    first, second = moment_sums(rows)
    return Moments(first / len(rows), second / len(rows))


def weighted_moments(rows: Tensor, shares: Tensor) -> Moments:
    """Return the moments of a few `(N, C)` vectors, whose shares sum to 1."""
    return Moments(shares @ rows, (rows.T * shares) @ rows)


def mixture(parts: list[Moments], weights: list[float]) -> Moments:
    """Return the moments of a mixture of distributions."""
    mixed, so_far = parts[0], weights[0]
    for part, weight in zip(parts[1:], weights[1:], strict=True):
        so_far += weight
        mixed = mixed.towards(part, weight / so_far if so_far else 0.0)
    return mixed


def spectrum(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """Return eigenvalues (rising, at least 0) and eigenvectors, in float64 on the CPU: not every device has it."""
    values, vectors = torch.linalg.eigh(symmetric.detach().cpu().double())
    return values.clamp(min=0), vectors


def power(covariance: Tensor, exponent: float, ridge: float = 0.0) -> Tensor:
    """Return (Σ + ridge·I) to a power, as `spectrum` does."""
    values, vectors = spectrum(covariance)
    return (vectors * (values + ridge) ** exponent) @ vectors.T


class Affine(NamedTuple):
    """The map `rows @ matrix + bias`. A matrix of one dimension is a diagonal: a gain for each channel."""

    matrix: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        if self.matrix.ndim == 1:
            out = None if torch.is_grad_enabled() else blank(rows, *rows.shape)
            return torch.addcmul(self.bias, rows, self.matrix, out=out)
        return affine(rows, self.matrix, self.bias)

    def partly(self, amount: float) -> "Affine":
        """Return the map that goes `amount` of the way to where this one does."""
        ones = torch.ones_like(self.bias)
        return Affine((ones if self.matrix.ndim == 1 else ones.diag()).lerp(self.matrix, amount), amount * self.bias)

    @classmethod
    def between(cls, source: Moments, target: Moments, matrix: Tensor) -> "Affine":
        """Return the map with this matrix that carries the source's mean to the target's."""
        matrix = matrix.to(source.mean.dtype).to(source.mean.device)
        return cls(matrix, target.mean - (source.mean * matrix if matrix.ndim == 1 else source.mean @ matrix))


def whitening(source: Moments, ridge: float, exponent: float = -0.5) -> Tensor:
    """Return the symmetric (ZCA) matrix that whitens, or with an exponent of ½ colours."""
    return power(source.covariance, exponent, ridge).to(source.mean.dtype).to(source.mean.device)


def whiten_and_color(source: Moments, target: Moments, ridge: float) -> Affine:
    """Return the whitening and colouring transform (Li et al. 2017), with one ridge on both sides."""
    return Affine.between(source, target, whitening(source, ridge) @ whitening(target, ridge, 0.5))


def match_channels(source: Moments, target: Moments, ridge: float) -> Affine:
    """Return adaptive instance normalisation (Huang and Belongie 2017): each channel's mean and deviation."""
    ours, theirs = (m.covariance.diagonal().clamp(min=0) + ridge for m in (source, target))
    return Affine.between(source, target, (theirs / ours).sqrt())


def transport(source: Moments, target: Moments, ridge: float) -> Affine:
    """Return, of all the maps that give the source the target's mean and covariance, the one that moves it least.

    The ridge is added to both covariances, so it limits the gain on flat input and equal moments give the identity.
    """
    values, vectors = spectrum(source.covariance)
    root = (values + ridge).sqrt()
    goal = vectors.T @ target.covariance.detach().cpu().double() @ vectors + ridge * torch.eye(len(values))
    middle = power(root[:, None] * goal * root, 0.5)
    return Affine.between(source, target, (vectors / root) @ middle @ (vectors / root).T)


def recoloring(source: Moments, target: Moments, ridge: float) -> Affine:
    """Return the `transport` of colours, but with no stretch from magenta to green: that turns a face green."""
    gains, axes = spectrum(transport(source, target, ridge).matrix)
    most = 1 + _MOST_GAIN * (1 - (axes[0] - 2 * axes[1] + axes[2]).square() / 6) ** 3
    return Affine.between(source, target, (axes * gains.minimum(most)) @ axes.T)
