"""Large symmetric linear systems."""

from collections.abc import Callable

from torch import Tensor


def conjugate_gradients(
    apply: Callable[[Tensor], Tensor], goal: Tensor, start: Tensor, tolerance: float, most: int
) -> Tensor:
    """Solve apply(x) = goal until the residual's RMS is within the tolerance, or for at most so many rounds."""
    x, residual = start.clone(), goal - apply(start)
    direction, size = residual.clone(), residual.square().sum()
    for _ in range(most):
        if size <= tolerance**2 * x.numel():
            break
        pushed = apply(direction)
        length = size / (direction * pushed).sum()
        x.addcmul_(direction, length)
        size, before = residual.addcmul_(pushed, -length).square().sum(), size
        direction = residual.addcmul(direction, size / before)
    return x
