"""Note what DINOv2 sees in human heads, from two photographs of the corpus, at several scales.

python -m training.heads PICTURES OUT
"""

from pathlib import Path

import cyclopts
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from safetensors.torch import save_file
from torch import Tensor

from cascade_style.core.context import Context
from cascade_style.core.picture import Picture
from cascade_style.core.sight import SIDE, sights
from cascade_style.ops.segments import cluster

from .data import as_tensor

HEADS = {
    "python3-skimage-astronaut-png": (0.44, 0.21, 0.125, 0.143),
    "python3-skimage-camera-png": (0.425, 0.25, 0.085, 0.1),
}
"""The ellipse of each: its centre and its radii, across and down, as shares of the picture (model-labelled)."""
MARGINS, COUNT = (1.45, 2.2, 3.6, 9), 24


def _features(image: Image.Image, ellipse: tuple[float, ...], margin: float) -> Tensor:
    centre, radii = torch.tensor(ellipse).view(2, 2)
    low, high = (centre - margin * radii[1]).clamp(min=0), (centre + margin * radii[1]).clamp(max=1)
    part = image.crop((torch.stack([low, high]) * torch.tensor(image.size)).flatten().tolist())
    pixels, found = as_tensor(ImageOps.contain(part, (SIDE, SIDE))), []
    for flipped in ([], [2]):
        features = sights([Picture(pixels.flip(flipped))], Context())[0].features.flip(flipped)
        places = torch.stack(
            torch.meshgrid(*((torch.arange(n) + 0.5) / n for n in features.shape[:0:-1]), indexing="xy"), -1
        )
        found.append(features[:, ((low.lerp(high, places) - centre) / radii).norm(dim=-1) < 1].T)
    return torch.cat(found)


def note(pictures: Path, out: Path) -> None:
    """Write heads.safetensors, from the folder that `training.gather` made."""
    images = {name: Image.open(pictures / f"photos/{name}.jpg") for name in HEADS}
    rows = torch.cat([_features(images[name], HEADS[name], margin) for name in HEADS for margin in MARGINS])
    out.mkdir(parents=True, exist_ok=True)
    save_file(
        {"heads": F.normalize(F.one_hot(cluster(rows, COUNT)).float().T @ rows).half()}, out / "heads.safetensors"
    )


if __name__ == "__main__":
    cyclopts.run(note)
