"""Give the pictures their regions: from masks, or found in the pictures themselves."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.picture import Picture
from ..core.regions import with_like_regions, with_masks
from ..errors import StyleError
from ..io.masks import Mask, pair
from ..io.read import open_picture
from ..io.source import Source
from ..io.write import Output
from ..nn.dino import load_dino
from ..ops.resample import at_most, resize
from ..styles import located
from .devices import choose_device, on_device
from .pictures import to_picture
from .plan import Plan


def _planes(mask: Mask) -> Tensor:
    return torch.from_numpy(mask.labels == np.arange(len(mask.names))[:, None, None]).float()


def _from_masks(plan: Plan, mask: Mask, content: Picture, styles: list[Picture]) -> list[Picture]:
    pictures = [with_masks(content, _planes(mask), mask.names, 0 if plan.doodle else 0.012)]
    for theirs, style in zip(plan.style_masks, styles, strict=False):
        partners = pair(mask, theirs)
        labels = [
            mask.names[partners[i]] if i in partners else f"{name} (style)" for i, name in enumerate(theirs.names)
        ]
        pictures.append(with_masks(style, _planes(theirs), labels, 0))
    if not (plan.assigned or any(label in mask.names for style in pictures[1:] for label in style.masks)):
        theirs_all = ", ".join(name for each in plan.style_masks for name in each.names)
        raise StyleError(
            f"the masks have no region in common: the content's are {', '.join(mask.names)}; the style's {theirs_all}"
        )
    return pictures + styles[len(plan.style_masks) :]


def _found(pictures: list[Picture]) -> list[Picture]:
    dino = load_dino(pictures[0].pixels.device)
    small = [picture.resized(at_most(picture.size, 448)).pixels for picture in pictures]
    return with_like_regions(pictures, [dino(pixels).features for pixels in small], small, 8, 0.035)


def with_regions(plan: Plan, content: Picture, styles: list[Picture], notify: Callable[[str], None]) -> list[Picture]:
    """Return the content and the styles with their masks, and say what paired."""
    if plan.content_mask is None and not plan.options.auto_masks:
        return [content, *styles]
    content, *styles = (
        _from_masks(plan, plan.content_mask, content, styles) if plan.content_mask else _found([content, *styles])
    )
    notify(_pairing(content, styles, plan.assigned))
    return [content, *styles]


def _pairing(content: Picture, styles: list[Picture], assigned: dict[str, int]) -> str:
    theirs = [label for style in styles for label in style.masks]
    groups = {
        "paired": [label for label in content.masks if label in theirs and label not in assigned],
        "given a style": [f"{label} style {index + 1}" for label, index in assigned.items()],
        "only in the content": [label for label in content.masks if label not in theirs and label not in assigned],
        "only in the style": list(
            dict.fromkeys(label.removesuffix(" (style)") for label in theirs if label not in content.masks)
        ),
    }
    return "Regions " + "; ".join(f"{kind}: {', '.join(labels)}" for kind, labels in groups.items() if labels) + "."


def masks_for(sources: list[Source], device: str, on_notice: Callable[[str], None] = lambda text: None) -> list[Output]:
    """Return the masks of a content and of each of its styles."""

    def find(place: torch.device) -> list[Picture]:
        return _found([to_picture(source, at_most(source.size, 2048), None, place) for source in sources])

    pictures, masks = on_device(find, choose_device(device), device, on_notice), []
    on_notice(_pairing(pictures[0], pictures[1:], {}))
    for picture, source in zip(pictures, sources, strict=True):
        size = picture.size if max(source.size) > 2048 else source.size
        regions = resize(torch.stack(list(picture.masks.values())), size, "bilinear").max(0).indices.cpu().numpy()
        palette = np.array([list(bytes.fromhex(label[1:])) for label in picture.masks], np.float32) / 255
        masks.append(Output(palette[regions]))
    return masks


def find_masks(
    content: Any, style: Any, device: str = "auto", on_notice: Callable[[str], None] = lambda text: None
) -> tuple[Output, Output]:
    """Find corresponding regions, and return the content's and the style's masks in flat colours."""
    sources = [open_picture(content, "content"), open_picture(located(style), "style")]
    for notice in (text for source in sources for text in source.notices):
        on_notice(notice)
    ours, theirs = masks_for(sources, device, on_notice)
    return ours, theirs
