"""Where an optimiser starts (Cascade Style Transfer, section 3)."""

from typing import Literal

import torch
from torch import Tensor

from ...core.context import Context
from ...core.job import Job
from ...ops.resample import resize

Start = Literal["content", "style", "white", "salt-and-pepper", "poisson", "grey"]


def start(kind: Start, job: Job, context: Context) -> Tensor:
    """Return the named start. The noises are white (uniform), black or white, Poisson counts, and faint around grey."""
    if kind == "content":
        return job.content.pixels
    if kind == "style":
        return resize(job.matches("ignore")[0].exemplars[0].style.pixels, job.size)
    generator = context.generator("start")
    noise = torch.rand(3, *job.size, generator=generator)
    if kind == "salt-and-pepper":
        noise = noise[:1].round().expand(3, -1, -1)
    elif kind == "poisson":
        noise = (torch.poisson(torch.full_like(noise, 4), generator) / 12).clamp(max=1)
    elif kind == "grey":
        noise = 0.45 + 0.02 * (noise - 0.5)
    return noise.to(context.device)
