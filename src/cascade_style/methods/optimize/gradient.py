"""The value and gradient of a sum of losses, on one backbone pass: over the whole picture, or exactly by tiles."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...core.context import Context
from ...core.features import add_up, cut, extract, views
from ...core.loss import Additive, Objective
from ...core.view import View
from ...nn.vgg import PIXELS
from ...ops.resample import size_of
from ...ops.tiles import Tile
from .variables import Bound


@dataclass(frozen=True)
class Term:
    weight: float
    layers: tuple[str, ...]
    objective: Objective


def _largest(terms: dict[str, Term]) -> float:
    return max(term.weight for term in terms.values())


def _backward(values: dict[str, Tensor], terms: dict[str, Term], inputs: list[Tensor]) -> list[Tensor]:
    """Return the gradients of the weighted sum over its largest weight, so that only ratios of weights matter."""
    total = sum(terms[name].weight / _largest(terms) * value for name, value in values.items())
    if not (isinstance(total, Tensor) and total.requires_grad):
        return [torch.zeros_like(x) for x in inputs]
    return [x.detach() for x in torch.autograd.grad(total, inputs, materialize_grads=True)]


def evaluate(pixels: Tensor, terms: dict[str, Term], context: Context, step: int) -> tuple[dict[str, Tensor], Tensor]:
    """Return each weighted term, and the direction in which their sum rises."""
    layers = sorted({layer for term in terms.values() for layer in term.layers})
    additive = {name: t.objective for name, t in terms.items() if isinstance(t.objective, Additive)}
    needs_whole = not additive or any(term.layers for name, term in terms.items() if name not in additive)
    x = pixels.detach().requires_grad_()
    if needs_whole or context.fits_whole(size_of(pixels), layers):
        with torch.enable_grad():
            view = View(extract(x, layers, context), step)
            values = {name: term.objective(view) for name, term in terms.items()}
            del view
            (gradient,) = _backward(values, terms, [x])
    else:
        values, gradient = _by_tiles(x, terms, additive, layers, context, step)
    return {name: terms[name].weight * value.detach() for name, value in values.items()}, gradient


def evaluate_variable(
    x: Tensor, bound: Bound, terms: dict[str, Term], context: Context, step: int
) -> tuple[Tensor, dict[str, Tensor], Tensor]:
    """Return a variable's picture, and what `evaluate` does, with the variable's own penalty and for the variable."""
    with torch.enable_grad():
        variable = x.detach().requires_grad_()
        pixels, penalty = bound.render(variable), bound.penalty and bound.penalty(variable)
    values, gradient = evaluate(pixels.detach(), terms, context, step)
    with torch.enable_grad():  # Given the gradient as an argument, torch would take a third of a second to load sympy.
        total = torch.dot(pixels.flatten(), gradient.flatten())
        if penalty is not None:
            values["variable"], total = penalty.detach(), total + penalty / _largest(terms)
    return pixels.detach(), values, torch.autograd.grad(total, variable)[0]


def _by_tiles(
    x: Tensor, terms: dict[str, Term], additive: dict[str, Additive], layers: list[str], context: Context, step: int
) -> tuple[dict[str, Tensor], Tensor]:
    """One pass gathers the whole picture's sums.

    A second carries their gradient back through each tile (Galerne et al. 2024). One tile serves both.
    """
    counts: dict[str, int] = {}

    def all_sums(view: View) -> list[Tensor]:
        parts = {name: objective.sums(view) for name, objective in additive.items()}
        counts.update({name: len(part) for name, part in parts.items()})
        context.progress.advance(0)
        return [tensor for part in parts.values() for tensor in part]

    def forwards(tile: Tile, keep: bool) -> tuple[Tensor, list[Tensor]]:
        with torch.set_grad_enabled(keep):
            part = tile.with_margins(x.detach()).requires_grad_(keep)
            return part, all_sums(View(extract(part, layers, context), step, tile))

    for objective in additive.values():
        objective.survey(views(x.detach(), layers, context, step), step)
    *others, last = filter(None, cut(size_of(x), layers, context))
    totals = add_up(forwards(tile, False)[1] for tile in others)
    part, sums = forwards(last, True)
    totals = [(total + own.detach()).requires_grad_() for total, own in zip(totals, sums, strict=True)]
    with torch.enable_grad():
        remaining = iter(totals)
        values = {
            name: objective.value([next(remaining) for _ in range(counts[name])])
            for name, objective in additive.items()
        }
        values |= {
            name: term.objective(View({PIXELS: x}, step)) for name, term in terms.items() if name not in additive
        }
        gradient, *slopes = _backward(values, terms, [x, *totals])
        for tile in (last, *others):
            part, sums = (part, sums) if tile is last else forwards(tile, True)
            tile.with_margins(gradient).add_(torch.autograd.grad(sums, part, slopes)[0])
            sums.clear()
    return values, gradient
