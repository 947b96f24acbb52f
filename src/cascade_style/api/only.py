"""Style one part of a picture, and leave the rest as it was read."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from ..core.job import Job, Untouched
from ..core.picture import Picture
from ..core.subject import subject_of
from ..errors import StyleError
from ..io.read import PictureLike, open_picture
from ..io.sizes import Size
from ..io.source import Source
from ..io.write import Output
from ..ops.cutout import filled
from ..ops.resample import luma
from .devices import choose_device, on_device
from .pictures import to_picture

Part = Literal["subject", "background"] | Source
NO_SUBJECT = "no subject stands clear of its background; paint a mask, and give it to --only"


def _subject(content: Picture, name: str) -> Tensor:
    if (share := subject_of(content)) is None:
        raise StyleError(f"{name}: {NO_SUBJECT}")
    return share


def white_part(mask: Source, size: Size, device: torch.device) -> Tensor:
    picture = to_picture(replace(mask, profile=None), size, None, device)
    share = luma(picture.pixels)[0] * (1 if picture.alpha is None else picture.alpha)
    share = share.sub_(0.06).div_(0.88).clamp_(0, 1)  # What compression leaves near black and white is neither.
    if not share.max() > 0.5:
        raise StyleError(f"{mask.name}: the mask has no white part, which is what --only styles")
    return share


def with_only(job: Job, part: Part, name: str, keeps_pixels: bool) -> Job:
    """Return the job of one part. The rest counts as transparent, so that it tints nothing.

    A method that `keeps_pixels` in their places need not have it painted out too.
    """
    content = job.content
    share = white_part(part, job.size, content.pixels.device) if isinstance(part, Source) else _subject(content, name)
    share = share.neg_().add_(1) if part == "background" else share
    pixels = content.pixels if keeps_pixels else filled(content.pixels, share[None])
    alone = Picture(pixels, share if content.alpha is None else share * content.alpha, content.masks)
    return replace(job, content=alone, original=alone, untouched=Untouched(content, share))


def find_subject(
    content: PictureLike, device: str = "auto", on_notice: Callable[[str], None] = lambda text: None
) -> Output:
    """Return a mask of the content's size in which its subject is white, to be corrected and given as `only`."""
    source = open_picture(content, "content")
    for notice in source.notices:
        on_notice(notice)

    def find(place: torch.device) -> Tensor:
        return _subject(to_picture(source, source.size, None, place), source.name).cpu()

    return Output(on_device(find, choose_device(device), device, on_notice)[..., None].expand(-1, -1, 3).numpy())
