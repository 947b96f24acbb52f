"""See whether a job fits its device before starting."""

import math
import time

import torch

from ..core.environment import BACKBONE_BYTES, TILE_PIXELS, Environment, seen_at_once
from ..core.method import PICTURE_BYTES, Chain, Method, area, label, layers_of, working_size
from ..errors import StyleError
from ..io.sizes import Size, fitted
from . import quota

_NETWORKS, _PYTHON, _REGION = 0.5e9, 0.4e9, 28e6  # Bytes.
_SMALLEST_TILE = 75_000
_LONG_RUN = 120  # Steps.


def free_memory(device: torch.device) -> float:
    """Return the bytes that this process could still take."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    if device.type == "mps":
        return min(quota.memory(), torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    return quota.memory()


def _peak(method: Method, size: Size, tile_pixels: int) -> float:
    working, least = working_size(method, size), PICTURE_BYTES * math.prod(size)
    if isinstance(method, Chain):  # One stage runs at a time.
        return max(least, *(_peak(stage, working, tile_pixels) for stage in method.stages))
    most = seen_at_once(tile_pixels, method.tiled_layers(working))
    seen = min(math.prod(working), most) if method.works_in_tiles(working) else 0
    return max(least, method.footprint(working) + BACKBONE_BYTES * seen)


def memory_needed(method: Method, size: Size, tile_pixels: int, regions: int = 0) -> float:
    return _peak(method, size, tile_pixels) + (_NETWORKS + _REGION * regions) * bool(method.needs)


def usual_tile(device: torch.device) -> int:
    """Return the pixels in a tile. It is fixed for a device, so that results repeat."""
    return torch.cuda.get_device_properties(device).total_memory // 20_000 if device.type == "cuda" else TILE_PIXELS


def tile_that_fits(method: Method, size: Size, regions: int, device: torch.device) -> int:
    """Return the usual tile, halved as often as the free memory demands, or refuse a run that cannot fit."""
    free, tile = free_memory(device), usual_tile(device)
    while memory_needed(method, size, tile, regions) > free and tile >= 2 * _SMALLEST_TILE:
        tile //= 2
    if (needed := memory_needed(method, size, tile, regions)) <= free:
        return tile
    sides, room = range(min(max(size), 20000) // 64 * 64, 0, -64), 0.95 * free
    fits = next((side for side in sides if memory_needed(method, fitted(size, side), tile, regions) < room), None)
    raise StyleError(
        f"{label(method)} at {size[1]} × {size[0]} needs about {needed / 1e9:.1f} GB of memory "
        f"and {free / 1e9:.1f} GB is free" + (f"; --size {fits} would fit" if fits else "")
    )


def forecast(method: Method, size: Size, steps: float, regions: int, context: Environment) -> str | None:
    """Say what a long run will take, from the time of one small pass through the backbone."""
    if steps < _LONG_RUN or not method.needs - {"dino", "student"}:
        return None
    net = context.backbone if layers_of(method) else context.trained.encoder.vgg
    side = 256 if context.device.type == "cpu" else 768
    probe, times = torch.zeros(3, side, side, device=context.device), []
    for _ in range(3):
        started = time.perf_counter()
        float(net(probe, ["relu5_1"])["relu5_1"].sum())
        times.append(time.perf_counter() - started)
    seconds = 3.3 * min(times) / area((side, side)) * steps
    duration = f"{seconds / 60:.0f} minutes" if seconds > 100 else f"{max(5, 5 * round(seconds / 5))} seconds"
    memory = memory_needed(method, size, context.tile_pixels, regions) + _PYTHON
    return f"This should take about {duration} and {memory / 1e9:.1f} GB of memory."
