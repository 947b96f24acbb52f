"""Entropic transport that is exact for the places that take, and only weak for those that give."""

import torch
from torch import Tensor

_ROUNDS, _GROUP_ROUNDS = 4, 30
_NEGLIGIBLE = -30.0  # In logarithms. Anything less would become a denormal number, and those are slow.


def _group_prices(totals: Tensor, shares: Tensor) -> Tensor:
    """Return what to add to `(N, G)` logits for the mean of their softmax to be these shares."""
    prices = torch.zeros_like(shares)
    for _ in range(_GROUP_ROUNDS if len(shares) > 1 else 0):
        taken = (totals + prices).log_softmax(1).logsumexp(0).log_softmax(0)
        prices = prices + shares.log() - taken
    return prices


def weak_transport(scores: list[Tensor], shares: Tensor, balance: float) -> tuple[list[Tensor], list[Tensor]]:
    """Share out N takers among groups of givers, by `(N, M)` logits for each group, which are overwritten.

    Each taker's row sums to 1 over all the groups, and each group gives its share of the whole. Within a group,
    Sinkhorn's price for being overused is scaled by `balance` (Chizat et al. 2018): at 0 each taker has its
    favourites, and at 1 all givers give alike. Return the plans, and the prices to add to the logits to get them.

    >>> (plan,), _ = weak_transport([torch.tensor([[9.0, 0], [9, 0]])], torch.ones(1), 0)
    >>> plan.round().tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    """
    peaks = [x.amax(1) for x in scores]
    kernels = [x.sub_(peak[:, None]).clamp_(min=_NEGLIGIBLE).exp_() for x, peak in zip(scores, peaks, strict=True)]
    prices = [x.new_zeros(x.shape[1]) for x in scores]
    for remaining in reversed(range(_ROUNDS + 1)):
        sums = torch.stack([kernel @ price.exp() for kernel, price in zip(kernels, prices, strict=True)], 1)
        totals = torch.stack(peaks, 1) + sums.log()
        by_group = _group_prices(totals, shares)
        scales = ((totals + by_group).log_softmax(1).clamp(min=_NEGLIGIBLE).exp() / sums).T
        if remaining:
            demands = [scale @ kernel for scale, kernel in zip(scales, kernels, strict=True)]
            prices = [(-balance * demand.log()).clamp(max=-_NEGLIGIBLE / 3) for demand in demands]
    plans = [k.mul_(p.exp()).mul_(s[:, None]) for k, p, s in zip(kernels, prices, scales, strict=True)]
    return plans, [price + extra - by_group.max() for price, extra in zip(prices, by_group, strict=True)]
