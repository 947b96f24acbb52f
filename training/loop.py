"""The training loop: Muon for the matrices, Adam for the rest, and a checkpoint every minute."""

import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from cascade_style.kernels.buffers import recycling

from .muon import Muon

Objective = Callable[[float], dict[str, Tensor]]
"""Given the share of training that is done, draw a batch and return the terms to add up."""


_CHECKS, _HELD_OUT_BATCHES = 5, 32


@torch.no_grad()
def _held_out_loss(objective: Objective, batches: int) -> float:
    random.seed(0)
    torch.manual_seed(0)
    return sum(float(sum(objective(1).values())) for _ in range(batches)) / batches


def fit(net: nn.Module, objective: Objective, held_out: Objective, steps: int, rate: float, checkpoint: Path) -> None:
    """Train a network, or a part of one, going on from the checkpoint if it exists."""
    net.to(memory_format=torch.channels_last).requires_grad_(True)
    rank = max(p.ndim for p in net.parameters())
    kernels = [p for p in net.parameters() if p.ndim == rank and min(p.shape[:2]) >= 16]
    rest = [p for p in net.parameters() if not any(p is kernel for kernel in kernels)]
    optimisers = [Muon(kernels, rate), torch.optim.Adam(rest, rate, betas=(0.9, 0.99))]
    parts, done = [net, *optimisers], 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, "cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    check = partial(_held_out_loss, held_out, min(steps, _HELD_OUT_BATCHES))
    saved, history = time.monotonic(), {}
    with recycling():
        for step in range(done, steps):
            if steps > 100 and step % (steps // _CHECKS + 1) == 0:
                print(f"{checkpoint.stem} {step}/{steps}  held out {check():.3f}", flush=True)
            random.seed(step)
            torch.manual_seed(step)
            net.zero_grad()
            terms = objective(step / steps)
            sum(terms.values()).backward()
            for name, term in terms.items():
                history.setdefault(name, []).append(term.detach())
            if nn.utils.clip_grad_norm_(net.parameters(), 1.0).isfinite():
                for optimiser, scale in zip(optimisers, (1, 0.3), strict=True):
                    optimiser.param_groups[0]["lr"] = scale * rate * min((step + 1) / 30, 1, 1.5 * (1 - step / steps))
                    optimiser.step()
            if time.monotonic() - saved > 60 or step + 1 == steps:
                torch.save((step + 1, [part.state_dict() for part in parts]), checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
                print(
                    f"{checkpoint.stem} {step + 1}/{steps}",
                    *(f"{k} {torch.stack(v).mean():.3f}" for k, v in sorted(history.items())),
                    sep="  ",
                    flush=True,
                )
                saved, history = time.monotonic(), {}
    print(f"{checkpoint.stem} {steps}/{steps}  held out {check():.3f}", flush=True)
    net.requires_grad_(False)


def reduced_precision(device: torch.device) -> torch.autocast:
    """Run in bfloat16 where the processor has instructions for it."""
    native = (
        torch.cuda.is_bf16_supported()
        if device.type == "cuda"
        else device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
