"""SAM 2.1 tiny (Ravi et al. 2024) for still pictures: given points or a box, it outlines the thing that they mark."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops.resample import size_of
from ..ops.rows import as_rows
from .pretrained import Pretrained
from .vgg import standardised

OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = range(4)
"""What a point of a prompt marks."""
TILE = 224
"""The encoder's windows fit a picture whose sides are multiples of this."""
_WINDOWS = 8, 8, 4, 4, 14, None, 14, None, 14, None, 14, 7
"""The side within which each block attends, or None for the whole picture."""
_HALVING, _HEAD_WIDTH, _DECODER_HEADS = (1, 3, 10), 96, 8


class Embedded(NamedTuple):
    coarse: Tensor
    """`(256, H / 16, W / 16)`."""
    middle: Tensor
    fine: Tensor


def _halved(x: Tensor) -> Tensor:
    return F.max_pool2d(x.movedim(-1, -3), 2).movedim(-3, -1)


def _attended(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    parts = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    return F.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)


class Sam(Pretrained):
    def __init__(self) -> None:
        super().__init__("sam2")

    def _block(self, x: Tensor, index: int) -> Tensor:
        """Attend within windows of an `(h, w, C)` map. A block that halves the map pools its queries."""
        name, side = f"vision_encoder.backbone.blocks.{index}", _WINDOWS[index]
        y, window = self.norm(x, f"{name}.layer_norm1"), (side, side) if side else x.shape[:2]
        parts = self.linear(y, f"{name}.attn.qkv").unflatten(1, (-1, window[1])).unflatten(0, (-1, window[0]))
        query, key, value = parts.transpose(1, 2).flatten(0, 1).chunk(3, -1)
        if index in _HALVING:
            x, query = _halved(self.linear(y, f"{name}.proj")), _halved(query)
        y = _attended(query.flatten(1, 2), key.flatten(1, 2), value.flatten(1, 2), x.shape[-1] // _HEAD_WIDTH)
        y = y.reshape(len(parts), -1, *query.shape[1:]).transpose(1, 2).reshape(x.shape)
        x = x + self.linear(y, f"{name}.attn.proj")
        y = F.gelu(self.linear(self.norm(x, f"{name}.layer_norm2"), f"{name}.mlp.proj_in"))
        return x + self.linear(y, f"{name}.mlp.proj_out")

    def forward(self, pixels: Tensor) -> Embedded:
        """Encode `(3, H, W)` sRGB whose sides are multiples of `TILE`."""
        name = "vision_encoder.backbone"
        x = F.conv2d(standardised(pixels), *self.pair(f"{name}.patch_embed.projection"), stride=4, padding=3)
        x = x + F.interpolate(self.weight(f"{name}.pos_embed"), size_of(x), mode="bicubic")[0]
        x = (x + self.weight(f"{name}.pos_embed_window")[0].tile([side // 8 for side in size_of(x)])).movedim(0, -1)
        levels: list[Tensor] = []
        for index in range(len(_WINDOWS)):
            x = self._block(x, index)
            if index + 1 in (*_HALVING, len(_WINDOWS)):
                levels.append(self.linear(x, f"vision_encoder.neck.convs.{3 - len(levels)}"))
        fine, middle = (self.linear(levels[k], f"mask_decoder.conv_s{k}") for k in (0, 1))
        coarse = levels[2] + levels[3].repeat_interleave(2, 0).repeat_interleave(2, 1)
        coarse = coarse + self.weight("no_memory_embedding") + self.weight("prompt_encoder.no_mask_embed.weight")
        return Embedded(*(x.movedim(-1, 0) for x in (coarse, middle, fine)))

    def _placed(self, points: Tensor) -> Tensor:
        angles = (2 * points.flip(-1) - 1) @ self.weight("shared_image_embedding.positional_embedding") * math.tau
        return torch.cat([angles.sin(), angles.cos()], -1)

    def _attend(self, name: str, *given: Tensor) -> Tensor:
        query, key, value = (self.linear(x, f"{name}.{part}_proj") for x, part in zip(given, "qkv", strict=True))
        return self.linear(_attended(query, key, value, _DECODER_HEADS), f"{name}.o_proj")

    def _perceptron(self, x: Tensor, name: str, *hidden: str) -> Tensor:
        for layer in ("proj_in", *hidden):
            x = self.linear(x, f"{name}.{layer}").relu()
        return self.linear(x, f"{name}.proj_out")

    def _exchanged(self, prompts: Tensor, cells: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Let the prompts and the picture's cells attend to each other."""
        x, top = prompts, "mask_decoder.transformer"
        for index in range(2):
            name = f"{top}.layers.{index}"
            told = self._attend(f"{name}.self_attn", *[x + prompts if index else x] * 2, x)
            x = self.norm(x + told if index else told, f"{name}.layer_norm1")
            told = self._attend(f"{name}.cross_attn_token_to_image", x + prompts, cells + places, cells)
            x = self.norm(x + told, f"{name}.layer_norm2")
            x = self.norm(x + self._perceptron(x, f"{name}.mlp"), f"{name}.layer_norm3")
            told = self._attend(f"{name}.cross_attn_image_to_token", cells + places, x + prompts, x)
            cells = self.norm(cells + told, f"{name}.layer_norm4")
        told = self._attend(f"{top}.final_attn_token_to_image", x + prompts, cells + places, cells)
        return self.norm(x + told, f"{top}.layer_norm_final_attn"), cells

    def outline(self, picture: Embedded, points: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(4, H / 4, W / 4)` log odds: the likeliest thing meant, then three readings of an unclear prompt.

        With them comes the network's guess at how well each overlaps the true thing, from 0 to 1.
        `points` are `(N, 2)`, down and across from 0 to 1, and `kinds` says what each marks.
        """
        points, kinds, name = points.to(picture.coarse), kinds.to(picture.coarse.device), "mask_decoder"
        tokens = [self.weight(f"{name}.{token}.weight") for token in ("obj_score_token", "iou_token", "mask_tokens")]
        tokens += [self._placed(points) + self.weight("prompt_encoder.point_embed.weight")[kinds]]
        tokens += [self.weight("prompt_encoder.not_a_point_embed.weight")]
        places = torch.cartesian_prod(*((torch.arange(n).to(points) + 0.5) / n for n in size_of(picture.coarse)))
        answers, x = self._exchanged(torch.cat(tokens)[None], as_rows(picture.coarse)[None], self._placed(places))
        x = x[0].T.reshape(picture.coarse.shape)
        x = F.conv_transpose2d(x, *self.pair(f"{name}.upscale_conv1"), stride=2) + picture.middle
        x = F.gelu(self.norm(x.movedim(0, -1), f"{name}.upscale_layer_norm")).movedim(-1, 0)
        x = F.gelu(F.conv_transpose2d(x, *self.pair(f"{name}.upscale_conv2"), stride=2) + picture.fine)
        mixes = [
            self._perceptron(answers[:, 2 + k], f"{name}.output_hypernetworks_mlps.{k}", "layers.0") for k in range(4)
        ]
        overlaps = self._perceptron(answers[:, 1], f"{name}.iou_prediction_head", "layers.0").sigmoid()
        return torch.tensordot(torch.cat(mixes), x, 1), overlaps[0]
