"""The options of a run: one definition for Python, the command, batches, video and the page."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..errors import StyleError, first_problem, suggestion

STORED = {
    "size",
    "strength",
    "effort",
    "auto_masks",
    "region",
    "style_weights",
    "style_scale",
    "keep_colors",
    "seed",
    "backbone",
    "only",
}
"""The options that travel with a recipe. The rest name files or hardware, or are part of the recipe by then."""


PARTS = "subject", "background"
AHEAD = 40
"""How many frames of a clip may be read beyond the one that is due."""


class Options(BaseModel):
    """The keywords of `stylize` and its kin, which are also the command's flags."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    recipe: Any = "art"
    """A name, a chain of names ("wct >> gatys"), a TOML file, or a picture that cascade-style wrote."""
    size: Annotated[int, Field(ge=1, le=1_000_000)] | Literal["full"] | None = None
    """Long side of the output, or "full". Photographic recipes give the full size; the others stop at 1024."""
    strength: float = Field(default=1.0, ge=0, le=2)
    """How much is stylised, from 0 (the content as read) to 2."""
    effort: float = Field(default=1.0, gt=0, le=1000)
    """Multiplies every step count."""
    content_mask: Any = None
    """The content's regions, each painted in one colour. Give it as the content too for a doodle."""
    style_mask: tuple[Any, ...] = ()
    """The style's regions, once for each style. Colours that look alike pair."""
    auto_masks: bool = False
    """Find corresponding regions in the pictures."""
    region: tuple[str, ...] = ()
    """COLOUR=N gives a region of the content mask the Nth style. Repeat it for other regions."""
    style_weights: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """The share of each style, such as 3,1."""
    style_scale: float = Field(default=1.0, ge=0.05, le=8)
    """Size of the style's strokes, against the usual."""
    keep_colors: bool = False
    """Keep the content's colours."""
    only: Any = None
    """Style only the subject, only the background, or only the white part of a mask, and leave the rest as it is."""
    init: Any = None
    """The start: content, style, white, salt-and-pepper, poisson, sroom:RECIPE, rc-sroom:RECIPE or a picture."""
    set: dict[str, Any] = Field(default_factory=dict)
    """KEY=VALUE overrides a setting of the recipe, such as content.weight=3. Repeat it for others."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seeds whatever is random."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps. By default, the best there is."""
    backbone: Literal["vgg16", "vgg19"] = "vgg16"
    """The network that optimising and matching recipes read."""
    weights: Path | None = None
    """A local safetensors file for the backbone."""
    borrowed: frozenset[str] = frozenset()
    """Not for callers: the options that were left to a recipe inside a picture. See `borrowed`."""

    @field_validator("style_mask", "region", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else () if value is None else (value,)

    @field_validator("device", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        return str(value) if hasattr(value, "index") and hasattr(value, "type") else value  # A torch.device.

    @field_validator("style_weights", mode="before")
    @classmethod
    def _numbers(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("set", mode="before")
    @classmethod
    def _assignments(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return value
        pairs = [str(item).partition("=") for item in (value if isinstance(value, list | tuple) else [value])]
        if not all(sign for _, sign, _ in pairs):
            raise ValueError("expected KEY=VALUE")
        return {key.strip(): text for key, _, text in pairs}

    @classmethod
    def of(cls, given: dict[str, Any], source: str | None = None) -> Self:
        """Check options that were given directly, or stored in the recipe called `source`."""

        def called(name: str) -> str:
            return f"{source}: options.{name}" if source else "--" + name.replace("_", "-")

        known = STORED if source else cls.model_fields.keys()
        for name in given.keys() - known:
            raise StyleError(f"{called(name)}: no such option{suggestion(name, known)}")
        if source and given.get("only", PARTS[0]) not in PARTS:  # A recipe names no files.
            raise StyleError(f"{called('only')}: should be subject or background")
        try:
            return cls(**given)
        except ValidationError as error:
            key, text = first_problem(error.errors())
            raise StyleError(f"{called(key.split('.')[0])}: {text}") from None

    @property
    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}

    @property
    def names_a_part(self) -> bool:
        return isinstance(self.only, str) and self.only in PARTS

    def stored(self) -> dict[str, Any]:
        return self.model_dump(
            mode="json", include=STORED if self.names_a_part else STORED - {"only"}, exclude_none=True
        )


def refuse_for_frames(given: dict[str, Any]) -> None:
    for name in ("content_mask", "style_mask", "auto_masks", "region", "init"):
        value = given.get(name)
        if not (value is None or value is False or (isinstance(value, list | tuple) and not value)):
            raise StyleError(f"--{name.replace('_', '-')} belongs to one picture, and a video moves")
