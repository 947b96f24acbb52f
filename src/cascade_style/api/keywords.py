"""The options as typed keywords, for type checkers and for `help`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict, TypeVar, get_args

from ..io.read import PictureLike
from .options import Options

F = TypeVar("F", bound=Callable[..., Any])


class MachineKeywords(TypedDict, total=False):
    device: str
    backbone: Literal["vgg16", "vgg19"]
    weights: str | PathLike[str] | None


class Keywords(MachineKeywords, total=False):
    size: int | Literal["full"] | None
    strength: float
    effort: float
    content_mask: PictureLike | None
    style_mask: PictureLike | Sequence[PictureLike] | None
    auto_masks: bool
    region: str | Sequence[str]
    style_weights: str | Sequence[float]
    style_scale: float
    keep_colors: bool
    only: Literal["subject", "background"] | PictureLike | None
    init: Any
    set: Mapping[str, Any] | Sequence[str]
    seed: int


def spelled_out(function: F) -> F:
    """Show each keyword of a function's `**options: Unpack[...]` in its signature, with its default."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    keywords = [
        inspect.Parameter(
            name,
            rest.KEYWORD_ONLY,
            default=Options.model_fields[name].get_default(call_default_factory=True),
            annotation=kind,
        )
        for name, kind in get_args(rest.annotation)[0].__annotations__.items()
    ]
    function.__signature__ = signature.replace(parameters=own + keywords)  # type: ignore[attr-defined]
    return function
