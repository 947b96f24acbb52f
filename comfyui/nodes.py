"""The nodes. An IMAGE is `(N, H, W, C)` and a MASK `(N, H, W)`, both floats from 0 to 1."""

import logging
from typing import Any

import torch
import torch.nn.functional as F
from comfy import model_management
from comfy.utils import ProgressBar
from torch import Tensor

import cascade_style as cs
from cascade_style.recipes.documents import names

_RECIPE = "CASCADE_RECIPE"
_TICKS = 100


def _help(option: str) -> str | None:
    return cs.Options.model_fields[option].description


def _common(**inputs: Any) -> dict[str, Any]:
    strength = {"default": 1.0, "min": 0.0, "max": 2.0, "step": 0.05, "tooltip": _help("strength")}
    return {
        "image": ("IMAGE",),
        "style": ("IMAGE", {"tooltip": "A batch is mixed."}),
        **inputs,
        "strength": ("FLOAT", strength),
    }


def _each(mask: Tensor | None, count: int) -> list[Tensor]:
    """Return a mask for each picture, or none. Load Image gives an empty mask for a picture that has none."""
    if mask is None or not mask.any():
        return []
    masks = mask.reshape(-1, *mask.shape[-2:])
    if len(masks) not in (1, count):
        raise ValueError(f"there are {len(masks)} masks for {count} pictures; give one, or one for each")
    return list(masks.expand(count, -1, -1))


def _regions(mask: Tensor) -> Any:
    return (mask > 0.5).to(torch.uint8).mul(255).cpu().numpy()


def _styled(image: Tensor, style: Tensor, recipe: Any, masks: list[Tensor], **options: Any) -> Tensor:
    bar, device = ProgressBar(_TICKS * len(image)), model_management.get_torch_device()
    styles, made = [cs.open_picture(x.permute(2, 0, 1).clamp(0, 1), "style") for x in style], list[Tensor]()

    def follow(progress: cs.Progress) -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(_TICKS * (len(made) + progress.fraction)))

    options |= {"device": str(device) if device.type in ("cuda", "mps") else "cpu"}
    for index, x in enumerate(image):
        own = {"content_mask": _regions(masks[index])} if masks else {}
        content = x.permute(2, 0, 1).clamp(0, 1)
        result = cs.stylize(content, styles, recipe, on_progress=follow, on_notice=logging.info, **options, **own)
        pixels = torch.from_numpy(result.pixels)
        alpha = torch.ones(pixels.shape[:2]) if result.alpha is None else torch.from_numpy(result.alpha)
        made.append(torch.dstack([pixels, alpha]) if len(content) == 4 else pixels)
    return torch.stack(made).to(image)


class Stylize:
    CATEGORY, FUNCTION, RETURN_TYPES = "image/cascade-style", "run", ("IMAGE",)
    DESCRIPTION = "Gives each picture the style of another."

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        paired = {"tooltip": "What this masks pairs with what the other mask does, and the rest with the rest."}
        return {
            "required": _common(recipe=(names(), {"default": "art"}))
            | {
                "size": ("INT", {"default": 0, "min": 0, "max": 16384, "tooltip": "The long side. 0 keeps the size."}),
                "effort": (
                    "FLOAT",
                    {"default": 1.0, "min": 0.05, "max": 20.0, "step": 0.05, "tooltip": _help("effort")},
                ),
                "keep_colors": ("BOOLEAN", {"default": False, "tooltip": _help("keep_colors")}),
                "seed": ("INT", {"default": 0, "min": 0, "max": 2**32 - 1, "control_after_generate": True}),
            },
            "optional": {
                "chain": (_RECIPE, {"tooltip": "It takes the place of the recipe."}),
                "content_mask": ("MASK", paired),
                "style_mask": ("MASK", paired),
            },
        }

    def run(
        self,
        image: Tensor,
        style: Tensor,
        recipe: str,
        size: int,
        chain: cs.Method | None = None,
        content_mask: Tensor | None = None,
        style_mask: Tensor | None = None,
        **options: Any,
    ) -> tuple[Tensor]:
        options |= {"size": size or "full", "style_mask": [_regions(mask) for mask in _each(style_mask, len(style))]}
        return (_styled(image, style, chain or recipe, _each(content_mask, len(image)), **options),)


class ApplyLook:
    CATEGORY, FUNCTION, RETURN_TYPES = "image/cascade-style", "run", ("IMAGE",)
    DESCRIPTION = "Gives each photograph the grade of another, and changes nothing but its colours."

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": _common(), "optional": {"mask": ("MASK", {"tooltip": "Where the look is applied."})}}

    def run(self, image: Tensor, style: Tensor, strength: float, mask: Tensor | None = None) -> tuple[Tensor]:
        masks, graded = _each(mask, len(image)), _styled(image, style, "look", [], strength=strength)
        if not masks:
            return (graded,)
        share = F.interpolate(torch.stack(masks)[:, None].to(image), image.shape[1:3], mode="bilinear")
        return (image.lerp(graded, share.permute(0, 2, 3, 1)),)


class ChainRecipe:
    CATEGORY, FUNCTION, RETURN_TYPES, RETURN_NAMES = "image/cascade-style", "run", (_RECIPE,), ("chain",)
    DESCRIPTION = "Adds a stage to a chain. Each stage's output is the next one's content."

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        settings = {"default": "", "multiline": True, "tooltip": "One KEY=VALUE a line, such as swap=0.8."}
        return {
            "required": {"recipe": (names(), {"default": "fast"}), "settings": ("STRING", settings)},
            "optional": {"chain": (_RECIPE, {"tooltip": "The stages before this one."})},
        }

    def run(self, recipe: str, settings: str, chain: cs.Method | None = None) -> tuple[cs.Method]:
        stage = cs.load_recipe(recipe, set=cs.Options(set=list(filter(str.strip, settings.splitlines()))).set)
        return (chain >> stage if chain else stage,)
