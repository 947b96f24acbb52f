"""Train the feed-forward networks. Run it again to carry on after an interruption.

python -m training.train PICTURES OUT
"""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cyclopts
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from cascade_style.core.context import Context
from cascade_style.nn.decoder import BEFORE_POOLING
from cascade_style.nn.encoder import Encoder, tap
from cascade_style.nn.trained import ARCHITECTURES
from cascade_style.ops.moments import moments
from cascade_style.ops.patches import principal_axes
from cascade_style.ops.rows import as_rows

from . import distil, reconstruct, stylise, transfer
from .batches import Batches
from .data import Pictures
from .loop import fit

# Steps with all blocks together, then for each block in turn from the shallowest.
DECODERS = {
    "shared": (6000, 4000, 2500, 1500, 400),
    "wavelet": (2000, 1500, 800, 600),
    "unpool": (1200, 1000, 500, 400),
}
# Then steps for these blocks together.
POLISH = {"shared": [(2400, "34"), (1500, "3")], "wavelet": [(1200, "234")]}
IMITATION = 4000, 5e-3
# Steps and learning rate of the phase in which a network learns from batches, or from pairs.
# From `fast` on, each starts from an earlier one, or learns through it.
LAST = {
    "shared": (3500, 1.2e-3),
    "wavelet": (2000, 1.5e-3),
    "unpool": (2000, 1.5e-3),
    "fast": (1200, 1e-3),
    "student": (5000, 2.5e-3),
    "adain": (8000, 1e-3),
    "linear": (4000, 7e-4),
    "attention": (150, 2e-3),
}
STYLISING = {
    "shared": transfer.shared,
    "adain": transfer.adain,
    "linear": transfer.linear,
    "fast": stylise.fast,
    "attention": stylise.attention,
}

FAST_SHARE = 0.3
"""Fully tuned, the `fast` decoder lays a hatching of its own over every style. Part of the way, it only sharpens."""


def _units(context: Context, pictures: Pictures, path: Path) -> dict[str, torch.Tensor]:
    """Measure each channel's RMS, with a floor for those that hardly ever fire."""
    if not path.exists():
        random.seed(0)
        torch.manual_seed(0)
        layers, squares = [tap(level) for level in range(1, 6)] + list(BEFORE_POOLING.values()), {}
        for _ in range(32):
            features = context.backbone(pictures.collage(2, 2, 192), layers)
            squares = {k: squares.get(k, 0) + features[k].square().mean((1, 2), keepdim=True) / 32 for k in layers}
        save_file({layer: (x + 0.05 * x.mean()).sqrt().contiguous() for layer, x in squares.items()}, path)
    return load_file(path, str(context.device))


def _warm_start(name: str, net: nn.Module, context: Context, pictures: Pictures) -> None:
    if name in ("fast", "adain"):
        net.load_state_dict(context.trained.decoder().state_dict(), strict=False)
    elif name == "linear":  # With identity matrices between them, these two then keep the main components.
        axes = principal_axes(
            moments(as_rows(context.trained.encoder.at(pictures.collage(6, 6, 96), 3))).covariance, 32
        )
        net.load_state_dict(
            {"compress.weight": axes.T[..., None, None], "expand.weight": axes[..., None, None]}, strict=False
        )


class Phase(NamedTuple):
    name: str
    learning: nn.Module
    objective: Callable[[Batches, float], dict[str, torch.Tensor]]
    steps: int
    rate: float


def _first_phases(name: str, net: nn.Module, context: Context, pictures: Pictures) -> list[Phase]:
    if name == "student":
        objective = partial(distil.imitate, context, distil.main_components(context, pictures))
        return [Phase("student-imitation", net, objective, *IMITATION)]
    if name not in DECODERS:
        return []
    (first, *blocks), parts = DECODERS[name], (net, context.trained.encoder)
    phases = [Phase(f"{name}-together", net, partial(reconstruct.together, *parts), first, 4e-3)]
    for level, steps in enumerate(blocks, 2):
        objective = partial(reconstruct.one_block, level, *parts)
        phases.append(Phase(f"{name}-{level}", net[str(level)], objective, steps, 3e-3))
    for steps, levels in POLISH.get(name, []):
        objective = partial(reconstruct.polish, int(levels[-1]), *parts)
        phases.append(Phase(f"{name}-polish-{levels}", nn.ModuleList(net[k] for k in levels), objective, steps, 1.5e-3))
    return phases


def _last_phase(name: str, net: nn.Module, context: Context) -> Phase:
    if name == "student":
        return Phase(name, nn.ModuleList([net.coarse, net.fine]), partial(distil.paint, context), *LAST[name])
    if name in STYLISING:
        return Phase(name, net, partial(STYLISING[name], context), *LAST[name])
    return Phase(name, net, partial(reconstruct.with_skips, net, context.trained.encoder), *LAST[name])


def train(
    pictures: Path,
    out: Path,
    *,
    start: Path | None = None,
    device: str = "cpu",
    batch: int = 12,
    effort: float = 1.0,
    only: list[str] | None = None,
) -> None:
    """Train on the pictures under a folder, and write weights and checkpoints to another.

    Parameters
    ----------
    pictures
        Any folder of pictures. Those in a subfolder called paintings serve as styles.
    out
        Copy its .safetensors files into src/cascade_style/nn/weights to use them.
    start
        A folder of weights to go on from, such as the shipped ones. Only each network's last phase is run.
    batch
        The pictures in a step of that phase. On a CPU, try 1.
    effort
        Multiplies every step count.
    only
        Train just these networks.
    """
    context = Context(torch.device(device))
    training, validation = Pictures.split(pictures, context.device)
    stock = max(8, round(250 * max(batch, 4) * min(effort, 1)))
    parts = Batches(training, batch, stock), Batches(validation, batch, stock // 8)
    out.mkdir(parents=True, exist_ok=True)
    units = _units(context, training, (start or out) / "units.safetensors")
    context.trained.encoder = Encoder(context.backbone, units)
    for name in (name for name in LAST if not only or name in only):
        random.seed(0)
        torch.manual_seed(0)
        net = context.trained.nets[name] = ARCHITECTURES[name]().to(context.device).requires_grad_(False)
        if start:
            net.load_state_dict(load_file(start / f"{name}.safetensors"))
        else:
            _warm_start(name, net, context, training)
        for phase in [*([] if start else _first_phases(name, net, context, training)), _last_phase(name, net, context)]:
            objectives = (partial(phase.objective, part) for part in parts)
            steps = max(2, round(phase.steps * effort))
            fit(phase.learning, *objectives, steps, phase.rate, out / f"{phase.name}.pt")
        if name == "fast":
            shared = context.trained.decoder().state_dict()
            net.load_state_dict({key: shared[key].lerp(x, FAST_SHARE) for key, x in net.state_dict().items()})
        save_file({key: x.half().contiguous() for key, x in net.state_dict().items()}, out / f"{name}.safetensors")


if __name__ == "__main__":
    cyclopts.run(train)
