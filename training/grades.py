"""Train the grader: put a random grade on one photograph, and ask for the same on another.

python -m training.grades PICTURES OUT
"""

from collections.abc import Callable
from pathlib import Path

import cyclopts
import torch
from safetensors.torch import save_file
from torch import Tensor

from cascade_style.nn.grader import Grader
from cascade_style.ops.grade import HUES, from_opponent, graded, terms, to_opponent
from cascade_style.ops.rows import as_rows

from .data import Pictures
from .loop import fit

BATCH, SAMPLES, FEW = 48, 1024, 192
_CROPS = 6
_WARM = torch.tensor([0.7, 0, -1.0])
_VISIBLE = torch.tensor([1, 1.7, 1.4])
"""Roughly how much an error shows, in luma and in the two differences."""


def _uniform(low: float, high: float) -> Tensor:
    return torch.empty(BATCH, 1, 1).uniform_(low, high)


def _normal(deviation: float, width: int = 1) -> Tensor:
    return deviation * torch.randn(BATCH, 1, width)


def _sometimes(chance: float) -> Tensor:
    return (_uniform(0, 1) < chance).float()


def _tint(deviation: float) -> Tensor:
    """Most tints lie between warm and cool."""
    tint = _normal(0.45 * deviation, 3) + _normal(deviation) * _WARM
    return tint - to_opponent(tint)[..., :1] * _uniform(0, 1)


def random_grades() -> Callable[[Tensor], Tensor]:
    """Return a batch of edits, each with some of the controls that a photo editor has."""
    mono = _sometimes(0.14)
    tinted, saturation = 1 - mono * _sometimes(0.45), (1 - mono) * (_sometimes(0.65) * _uniform(-0.95, 0.4)).exp()
    by_hue = _sometimes(0.3) * (1 - mono) * 0.2 * torch.randn(BATCH, HUES, 2)
    gamma = (_sometimes(0.5) * _normal(0.22) + _sometimes(0.2) * _tint(0.12) * tinted).exp()
    gain = (_sometimes(0.25) * _normal(0.12) + _sometimes(0.55) * _tint(0.15) * tinted).exp()
    contrast = _sometimes(0.6) * _uniform(-0.3, 1)
    black, white = _sometimes(0.35) * _uniform(-0.04, 0.2), 1 - _sometimes(0.35) * _uniform(-0.08, 0.2)
    shadows, lights = (_sometimes(0.45) * _tint(deviation) * tinted for deviation in (0.08, 0.1))

    def edit(x: Tensor) -> Tensor:
        luma, chroma = to_opponent(x).split([1, 2], -1)
        x = from_opponent(torch.cat([luma, saturation * (chroma + terms(x)[..., -HUES:] @ by_hue)], -1))
        x = x.clamp(1e-6, 1) ** gamma
        x = gain * x.lerp(x * x * (3 - 2 * x), contrast)
        return (black + (white - black) * x + (1 - luma) ** 2 * shadows + luma**2 * lights).clamp(0, 1)

    return edit


def _is_ungraded(colors: Tensor) -> bool:
    """An ungraded photograph has some colour, some greys, and some contrast."""
    opponent = to_opponent(colors)
    low, high = opponent[:, 1:].norm(dim=1).quantile(torch.tensor([0.05, 0.95]))
    return bool(high > 0.03 and low < 0.08 and opponent[:, 0].std() > 0.06)


def swatches(pictures: Pictures) -> Tensor:
    """Return `(N, 4·SAMPLES, 3)` colours, from several crops of each ungraded photograph."""
    found = []
    for photo in pictures.photos:
        crops = [as_rows(pictures.view(photo, 1 - index / (2 * _CROPS), 256)) for index in range(_CROPS)]
        crops = [rows[torch.randint(len(rows), (4 * SAMPLES,))] for rows in crops]
        found += crops * _is_ungraded(crops[0])
    if not found:
        raise SystemExit("no ungraded colour photograph is among the pictures")
    return torch.stack(found)


def scenes(colors: Tensor) -> Tensor:
    """Draw a batch of scenes: some are mixtures of two, and all vary a little, as cameras' own renderings do."""
    start = int(torch.randint(3 * SAMPLES, ()))
    first, second = (colors[torch.randint(len(colors), (BATCH,)), start : start + SAMPLES] for _ in range(2))
    x = torch.where(torch.rand(BATCH, SAMPLES, 1) < _sometimes(0.3) * _uniform(0, 1), second, first)
    low, high = x.amin((1, 2), keepdim=True), 0.97 * x.amax((1, 2), keepdim=True)
    x = x.lerp((x - low) / (high - low).clamp(min=0.1), _sometimes(0.5)).clamp(0, 1) ** _normal(0.1).exp()
    return to_opponent(x)[..., :1].lerp(x, (_normal(0.15) + 0.05).exp()).clamp(0, 1)


def errors(net: Grader, colors: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean error on a batch, and that of doing nothing. Some contents have a grade, which has to go."""
    content, style, edit = scenes(colors), scenes(colors), random_grades()
    truth = edit(content)
    content = content.lerp(random_grades()(content), _sometimes(0.35) * _uniform(0, 0.8)).lerp(truth, _sometimes(0.06))
    made = graded(content[:, :FEW], net(content, edit(style), FEW))
    ours, idle = (to_opponent(x - truth[:, :FEW]) * _VISIBLE for x in (made, content[:, :FEW]))
    return (ours.square().sum(-1) + 1e-5).sqrt().mean(), idle.norm(dim=-1).mean()


def train(pictures: Path, out: Path, *, steps: int = 6000) -> None:
    """Train on the photographs under a folder, and write grader.safetensors to another. Run it again to carry on."""
    torch.manual_seed(0)
    training, held_out = map(swatches, Pictures.split(pictures, torch.device("cpu")))
    net = Grader()
    out.mkdir(parents=True, exist_ok=True)
    objectives = (lambda done, part=part: {"error": errors(net, part)[0]} for part in (training, held_out))
    fit(net, *objectives, steps, 2e-3, out / "grader.checkpoint")
    save_file({name: x.half() for name, x in net.state_dict().items()}, out / "grader.safetensors")
    ours, idle = torch.tensor([errors(net, held_out) for _ in range(50)]).sum(0)
    print(f"On held-out photographs, it leaves {ours / idle:.2f} of the error of doing nothing.")


if __name__ == "__main__":
    cyclopts.run(train)
