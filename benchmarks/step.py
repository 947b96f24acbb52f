"""Time one step of Gatys's loss on VGG-16 at 512 × 384. In ordinary PyTorch, that time is the unit P.

python -m benchmarks.step [--ours] [--device cuda]
"""

import statistics
import subprocess
import sys
import time

import cyclopts
import torch
import torch.nn.functional as F

STYLE, CONTENT = [f"relu{block}_1" for block in range(1, 6)], "relu4_2"


def _plain(device: str):
    shapes, inputs = {}, 3
    for block, (width, count) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 1)], 1):
        for index in range(1, count + 1):
            shapes[f"relu{block}_{index}"], inputs = (width, inputs, 3, 3), width
    weights = {name: torch.nn.init.kaiming_normal_(torch.empty(shape, device=device)) for name, shape in shapes.items()}

    def loss(x: torch.Tensor) -> torch.Tensor:
        x, total = x[None], 0
        for name, weight in weights.items():
            x = F.conv2d(
                F.max_pool2d(x, 2) if name in STYLE[1:] else x, weight, weight.new_zeros(len(weight)), padding=1
            ).relu_()
            if name in STYLE:
                total += (x[0].flatten(1) @ x[0].flatten(1).T / x.numel()).square().mean()
            total += x.square().mean() if name == CONTENT else 0
        return total

    return loss


def _ours(device: str):
    from cascade_style.nn.vgg import load_vgg
    from cascade_style.ops.moments import moments
    from cascade_style.ops.rows import as_rows

    net = load_vgg("vgg16", None, torch.device(device))

    def loss(x: torch.Tensor) -> torch.Tensor:
        features = net(x, [*STYLE, CONTENT])
        return (
            sum(moments(as_rows(features[name])).gram.square().mean() for name in STYLE)
            + features[CONTENT].square().mean()
        )

    return loss


def step(*, ours: bool = False, device: str = "cpu") -> None:
    """Print the median seconds."""
    from cascade_style.kernels.buffers import recycling

    loss, times = (_ours if ours else _plain)(device), []
    with recycling():
        for _ in range(7):
            x, started = torch.rand(3, 384, 512, device=device, requires_grad=True), time.perf_counter()
            float(torch.autograd.grad(loss(x), x)[0].sum())
            times.append(time.perf_counter() - started)
    print(statistics.median(times[2:]))


def measure(*arguments: str) -> float:
    """Run this in a process of its own, so that the allocator is as it comes."""
    return float(subprocess.check_output([sys.executable, "-m", "benchmarks.step", *arguments]))


if __name__ == "__main__":
    cyclopts.run(step)
