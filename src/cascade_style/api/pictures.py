"""Between decoded files and the tensors that methods work on."""

import torch
from torch import Tensor

from ..core.job import Job
from ..core.picture import Picture, converted
from ..io.cube import Cube
from ..io.sizes import Size
from ..io.source import Source
from ..ops.lut import Lut, fit_lut, lattice
from ..ops.resample import blur, luma, resize


def to_picture(source: Source, size: Size, profile: bytes | None, device: torch.device) -> Picture:
    pixels, alpha = source.pixels(size, profile)
    return Picture(
        torch.from_numpy(pixels).to(device).permute(2, 0, 1),
        None if alpha is None else torch.from_numpy(alpha).to(device),
    )


def prepared_style(source: Source, size: Size, profile: bytes | None, device: torch.device) -> Picture:
    """Return the same picture each time, so that what methods remember about it is kept."""

    def prepare() -> Picture:
        huge = max(source.size) > 4 * max(size) and source.alpha is None  # It is quicker to shrink as integers first.
        return to_picture(source.shrunk(2 * max(size)) if huge else source, size, profile, device)

    return source.prepared.fetch((size, profile, device), prepare)


def to_lut(cube: Cube, profile: bytes | None) -> Lut:
    """Return the table for pixels in this profile. One made for another is restated, to give the same colours."""
    lut = Lut(torch.from_numpy(cube.table), None if cube.curves is None else torch.from_numpy(cube.curves))
    if cube.space is None or cube.space.profile == profile:
        return lut
    colors = lattice().view(-1, 3)
    before, after = (converted(x, cube.space.profile, profile) for x in (colors, lut(colors)))
    if (before - colors).abs().mean() < 0.25 / 255:  # Two makers' profiles of one space.
        return lut
    inside = (converted(before, profile, cube.space.profile) - colors).abs().amax(1) < 1 / 255
    return fit_lut(before[inside], after[inside], smoothness=0.1)[0]


def with_colors_of(content: Tensor, pixels: Tensor) -> Tensor:
    """Return the brightness of the pixels with the content's colour differences, eased where they would clip."""
    brightness, chroma = luma(pixels), content - luma(content)
    room = torch.where(chroma > 0, 1 - brightness, brightness) / (chroma.abs() + 1e-6)
    return chroma.mul_(room.amin(0).clamp_(0, 1)).add_(brightness)


def doodle_canvas(job: Job, generator: torch.Generator) -> Tensor:
    """Stand in for a content: each region in its style's mean colour, with a grain to grow texture from."""
    matches = job.matches()
    colors = torch.stack(
        [torch.stack([d.weight * d.rows(d.pixels).mean(0) for d in match.exemplars]).sum(0) for match in matches]
    )
    canvas = torch.einsum("rc,rhw->chw", colors, job.shares(list(job.content.masks), job.size))
    grain = resize(blur(torch.randn(1, 96, 96, generator=generator), 0.7), job.size).to(canvas.device)
    return (canvas + 0.1 * grain).clamp(0, 1)
