"""Means and second moments of features, and the Gaussian maps that carry one set of them to another."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..kernels import products
from ..kernels.simd import WIDTH


def as_rows(features: Tensor) -> Tensor:
    """View `(C, H, W)` as `(H·W, C)`. Features stored channels last are not copied."""
    return features.permute(1, 2, 0).flatten(0, 1)


def as_map(rows: Tensor, like: Tensor) -> Tensor:
    """Undo `as_rows`, with the height and width of `like`."""
    return rows.unflatten(0, like.shape[-2:]).permute(2, 0, 1)


def _compiled(rows: Tensor, width: int) -> bool:
    return rows.device.type == "cpu" and rows.dtype == torch.float32 and width % WIDTH == 0 and len(rows) > 0


def affine(rows: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """Return `rows @ matrix + bias`."""
    learning = torch.is_grad_enabled() and any(x.requires_grad for x in (rows, matrix, bias))
    if _compiled(rows, matrix.shape[1]) and not learning:
        return products.affine(rows, matrix, bias)
    return torch.addmm(bias, rows, matrix)


class _Sums(torch.autograd.Function):
    """One product in each direction, where autograd would take two on the way back."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(rows)
        return products.moment_sums(rows) if _compiled(rows, rows.shape[1]) else (rows.sum(0), rows.T @ rows)

    @staticmethod
    def backward(ctx: Any, first: Tensor, second: Tensor) -> Tensor:
        return affine(ctx.saved_tensors[0], second + second.T, first)


def moment_sums(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return `rows.sum(0)` and `rows.T @ rows`."""
    return _Sums.apply(rows)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return products.affine(a, b, b.new_zeros(b.shape[1]))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (for_a, for_b) = ctx.saved_tensors, ctx.needs_input_grad
        return product(gradient, b.T) if for_a else None, product(gradient.T, a).T if for_b else None


def product(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b`."""
    return _Product.apply(a, b) if _compiled(a, WIDTH) else a @ b


class _SquaredDistance(torch.autograd.Function):
    """Fewer passes over memory than autograd would take."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, goal: Tensor) -> Tensor:
        difference = x - goal
        ctx.save_for_backward(difference)
        return difference.square().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * (2 * gradient), None


def squared_distance(x: Tensor, goal: Tensor) -> Tensor:
    """Return the sum of squared differences from a constant goal."""
    return _SquaredDistance.apply(x, goal)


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
    """The map `rows @ matrix + bias`."""

    matrix: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        if (
            rows.device.type == "cpu"
            and not self.matrix.requires_grad
            and self.matrix.equal(self.matrix.diagonal().diag())
        ):
            return torch.addcmul(self.bias, rows, self.matrix.diagonal().contiguous())
        return affine(rows, self.matrix, self.bias)

    @classmethod
    def between(cls, source: Moments, target: Moments, matrix: Tensor) -> "Affine":
        """Return the map with this matrix that carries the source's mean to the target's."""
        matrix = matrix.to(source.mean.dtype).to(source.mean.device)
        return cls(matrix, target.mean - source.mean @ matrix)


def whitening(source: Moments, ridge: float, exponent: float = -0.5) -> Tensor:
    """Return the symmetric (ZCA) matrix that whitens, or with an exponent of ½ colours."""
    return power(source.covariance, exponent, ridge).to(source.mean.dtype).to(source.mean.device)


def whiten_and_colour(source: Moments, target: Moments, ridge: float) -> Affine:
    """Return the whitening and colouring transform (Li et al. 2017), with one ridge on both sides."""
    return Affine.between(source, target, whitening(source, ridge) @ whitening(target, ridge, 0.5))


def match_channels(source: Moments, target: Moments, ridge: float) -> Affine:
    """Return adaptive instance normalisation (Huang and Belongie 2017): each channel's mean and deviation."""
    ours, theirs = (m.covariance.diagonal().clamp(min=0) + ridge for m in (source, target))
    return Affine.between(source, target, (theirs / ours).sqrt().diag())


def transport(source: Moments, target: Moments, ridge: float) -> Affine:
    """Return, of all the maps that give the source the target's mean and covariance, the one that moves it least.

    The ridge is added to both covariances, so it limits the gain on flat input and equal moments give the identity.
    """
    values, vectors = spectrum(source.covariance)
    root = (values + ridge).sqrt()
    goal = vectors.T @ target.covariance.detach().cpu().double() @ vectors + ridge * torch.eye(len(values))
    middle = power(root[:, None] * goal * root, 0.5)
    return Affine.between(source, target, (vectors / root) @ middle @ (vectors / root).T)
