"""Random, augmented crops of a folder of pictures, and generated textures."""

import math
import random
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from torch import Tensor

from cascade_style.ops.resample import blur, luma

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff"}
MOST_PICTURES = 4000  # They are held in memory.


def as_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255


@dataclass
class Pictures:
    """Draws use the global generators, which the training loop seeds at every step."""

    photos: list[Image.Image]
    paintings: list[Image.Image]
    device: torch.device

    @classmethod
    def split(cls, folder: Path, device: torch.device) -> tuple["Pictures", "Pictures"]:
        """Return the training and validation sets. One name in twelve is held out; a folder `paintings` is styles."""
        training, validation = cls([], [], device), cls([], [], device)
        paths = sorted(
            (p for p in folder.rglob("*") if p.suffix.lower() in SUFFIXES), key=lambda p: zlib.crc32(p.name.encode())
        )
        if len(paths) < 2:
            raise SystemExit(f"{folder}: at least two pictures are needed")
        for index, path in enumerate(paths[:MOST_PICTURES]):
            image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
            image.thumbnail((1024, 1024))
            part = training if index % 12 else validation
            (part.paintings if "paintings" in path.relative_to(folder).parts else part.photos).append(image)
        return training, validation

    def view(self, image: Image.Image, share: float, long_side: int) -> Tensor:
        """Return a random part of a picture, whose sides are this share of the picture's."""
        left, top = ((1 - share) * side * float(torch.rand(())) for side in image.size)
        part = image.crop((left, top, left + share * image.width, top + share * image.height))
        return as_tensor(ImageOps.contain(part, (long_side, long_side), Image.Resampling.LANCZOS))

    def _crop(self, image: Image.Image, side: int, long_side: float) -> Tensor:
        span = min(side * max(1, max(image.size) / long_side), *image.size)
        left, top = random.uniform(0, image.width - span), random.uniform(0, image.height - span)
        crop = as_tensor(image.resize((side, side), Image.Resampling.LANCZOS, (left, top, left + span, top + span)))
        return (crop.flip(2) if random.random() < 0.5 else crop).to(self.device)

    def content(self, side: int) -> Tensor:
        crop = self._crop(_choose(self.photos or self.paintings), side, random.uniform(side * 1.2, side * 3))
        return _recolor(crop) if random.random() < 0.25 else crop

    def style(self, side: int) -> Tensor:
        draw = random.random()
        if draw < 0.15:
            return _strokes(side, self.content(16)).to(self.device)
        if draw < 0.3:
            return random.choice([_sketched, _posterised])(self.content(side))
        pool = self.paintings if draw < 0.85 and self.paintings else self.photos or self.paintings
        crop = self._crop(_choose(pool), side, random.uniform(side, side * 2.5))
        crop = crop.rot90(random.choice([0, 0, 1, 2, 3]), (1, 2))
        if random.random() < 0.4:
            crop = (
                crop + random.uniform(0.3, 2) * (crop - F.avg_pool2d(crop, 5, 1, 2, count_include_pad=False))
            ).clamp(0, 1)
        return _recolor(crop) if random.random() < 0.6 else crop

    def collage(self, rows: int, columns: int, side: int) -> Tensor:
        """Return many crops as one picture, which is how a batch passes through the backbone."""
        crops = [
            [(self.style if random.random() < 0.25 else self.content)(side) for _ in range(columns)]
            for _ in range(rows)
        ]
        return torch.cat([torch.cat(row, 2) for row in crops], 1)


def _choose(images: list[Image.Image]) -> Image.Image:
    """Prefer large pictures, which have more crops in them."""
    return random.choices(images, [min(image.size) for image in images])[0]


def _sketched(x: Tensor) -> Tensor:
    """Draw what is darker than its surroundings on paper, and shade by hatching."""
    grey = luma(x) + 0.02
    lines = (grey / blur(grey, random.uniform(1.5, 6))).clamp(0, 1) ** random.uniform(1.5, 6)
    streaks = F.avg_pool2d(torch.randn_like(grey), (1, 15), 1, (0, 7)).rot90(random.randrange(2), (1, 2))
    dark = (1 - lines * (1 - random.uniform(0, 0.8) * (1 - grey) * (1 + 2 * streaks))).clamp(0, 1)
    paper, ink = 1 - random.uniform(0, 0.2) * torch.rand(3, 1, 1), random.uniform(0, 0.4) * torch.rand(3, 1, 1)
    return paper.to(x.device).lerp(ink.to(x.device), dark)


def _posterised(x: Tensor) -> Tensor:
    """Give each pixel the nearest of a few colours, and then make those vivid."""
    rows = blur(x, random.uniform(1, 4)).flatten(1).T
    colors = rows[torch.randint(len(rows), (random.randint(3, 9),))]
    vivid = colors.lerp(torch.rand_like(colors), random.uniform(0, 0.7))
    return blur(vivid[torch.cdist(rows, colors).argmin(1)].T.reshape(x.shape), 0.6).clamp(0, 1)


def _recolor(x: Tensor) -> Tensor:
    x = x[torch.randperm(3)] if random.random() < 0.6 else x
    grey = x.mean(0, keepdim=True)
    x = grey + random.choice([0, 0.6, 1, 1.4, 1.8, 2.2]) * (x - grey)
    x = (x - x.mean()) * random.uniform(0.8, 1.5) + x.mean() + 0.06 * torch.randn(3, 1, 1).to(x.device)
    return x.clamp(0, 1) ** math.exp(random.gauss(0, 0.25))


def _strokes(side: int, palette: Tensor) -> Tensor:
    """Paint a texture of brush strokes, dabs or outlined tiles that follow a smooth flow."""
    colors = [tuple(c) for c in (_recolor(palette).flatten(1).T * 255).int().tolist()]
    size = 2 * side
    canvas = Image.new("RGB", (size, size), random.choice(colors))
    draw = ImageDraw.Draw(canvas)
    width, length = random.choice([(2, 40), (4, 30), (8, 30), (12, 12), (20, 50), (40, 30)])
    outline, turn, bend = random.choice([0, 0, 2, 5]), random.uniform(0, math.pi), random.uniform(0, 0.03)
    for _ in range(min(2500, int(random.uniform(0.4, 3) * size**2 / (width * length)))):
        x, y = random.uniform(0, size), random.uniform(0, size)
        angle = turn + math.sin(bend * x) + math.cos(bend * y) + random.gauss(0, 0.2)
        ends = [(x, y), (x + length * math.cos(angle), y + length * math.sin(angle))]
        near = int(16 * y / size) * 16 + int(16 * x / size)
        if outline:
            draw.line(ends, (20, 20, 25), width + 2 * outline)
        draw.line(ends, colors[min(near, 255)] if random.random() < 0.6 else random.choice(colors), width)
    texture = as_tensor(canvas.filter(ImageFilter.GaussianBlur(random.uniform(0, 1))).reduce(2))
    return (texture + random.uniform(0, 0.03) * torch.randn(1, side, side)).clamp(0, 1)
