"""Train the feed-forward networks. Run it again to carry on after an interruption.

python -m training.train PICTURES OUT
"""

import random
from functools import partial
from pathlib import Path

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

from . import reconstruct, stylise
from .data import Pictures
from .loop import Objective, fit

# Steps with all blocks together, then for each block in turn from the shallowest.
DECODERS = {
    "shared": (6000, 4000, 2500, 1500, 400),
    "wavelet": (2000, 1500, 800, 600),
    "unpool": (1200, 1000, 500, 400),
}
# Then steps for these blocks together.
POLISH = {"shared": [(2400, "34"), (1500, "3")], "wavelet": [(1200, "234")]}
# Steps and learning rate. These start from the shared decoder, or learn through it.
STYLISERS = {"fast": (1200, 1e-3), "adain": (1100, 1.5e-3), "linear": (8200, 7e-4), "attention": (150, 2e-3)}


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


def _validate(name: str, objective: Objective) -> None:
    random.seed(0)
    torch.manual_seed(0)
    with torch.no_grad():
        print(
            f"{name}: validation loss {sum(float(sum(objective(1).values())) for _ in range(24)) / 24:.3f}", flush=True
        )


def train(
    pictures: Path, out: Path, *, device: str = "cpu", effort: float = 1.0, only: list[str] | None = None
) -> None:
    """Train on the pictures under a folder, and write weights and checkpoints to another.

    Parameters
    ----------
    pictures
        Any folder of pictures. Those in a subfolder called paintings serve as styles.
    out
        Copy its .safetensors files into src/cascade_style/nn/weights to use them.
    effort
        Multiplies every step count.
    only
        Train just these networks.
    """
    context = Context(torch.device(device))
    training, validation = Pictures.split(pictures, context.device)
    out.mkdir(parents=True, exist_ok=True)
    encoder = context.trained.encoder = Encoder(context.backbone, _units(context, training, out / "units.safetensors"))
    for name in (name for name in (*DECODERS, *STYLISERS) if not only or name in only):
        random.seed(0)
        torch.manual_seed(0)
        net = context.trained.nets[name] = ARCHITECTURES[name]().to(context.device)
        if name in DECODERS:
            first, *blocks = DECODERS[name]
            phases = [(name, net, partial(reconstruct.together, net, encoder), first, 4e-3)]
            phases += [
                (f"{name}-{k}", net[str(k)], partial(reconstruct.one_block, k, net, encoder), steps, 3e-3)
                for k, steps in enumerate(blocks, 2)
            ]
            for steps, levels in POLISH.get(name, []):
                blocks = nn.ModuleList(net[k] for k in levels)
                objective = partial(reconstruct.polish, int(levels[-1]), net, encoder)
                phases.append((f"{name}-polish-{levels}", blocks, objective, steps, 1.5e-3))
        else:
            _warm_start(name, net, context, training)
            phases = [(name, net, partial(getattr(stylise, name), context), *STYLISERS[name])]
        for phase, part, objective, steps, rate in phases:
            fit(part, partial(objective, training), max(2, round(steps * effort)), rate, out / f"{phase}.pt")
            _validate(phase, partial(objective, validation))
        state = net.state_dict()
        if name == "fast":
            start = context.trained.decoder().state_dict()
            state = {key: start[key].lerp(x, FAST_SHARE) for key, x in state.items()}
        save_file({key: x.half().contiguous() for key, x in state.items()}, out / f"{name}.safetensors")


if __name__ == "__main__":
    cyclopts.run(train)
