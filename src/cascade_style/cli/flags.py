"""The fields of `Options` as flags. They arrive as text, and `Options` checks them as it does for Python."""

from dataclasses import asdict, field, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ..api.options import Options
from ..core.settings import meaning

_REPEATED = {"style_mask", "region", "set", "style_weights"}
_METAVARS = {
    "recipe": "RECIPE",
    "region": "COLOUR=N",
    "init": "START",
    "only": "subject|background|MASK",
    "set": "KEY=VALUE",
    "device": "NAME",
    "backbone": "NAME",
}
_METAVARS |= dict.fromkeys(["content_mask", "style_mask", "weights"], "FILE")
_GROUP = Group("Options", sort_key=1)


def flags(*, only: set[str] | None = None, without: tuple[str, ...] = (), **defaults: str) -> Any:
    """Return the annotation for one parameter that stands for these options."""
    fields = []
    for name, info in Options.model_fields.items():
        if name not in (*without, "borrowed") and name in (only or {name}):
            default = defaults.get(name, info.default)
            shown = f" Default: {default}." if type(default) in (str, int, float) and default != "auto" else ""
            kind = bool if info.annotation is bool else list[str] if name in _REPEATED else str
            parameter = Parameter(
                help=f"{meaning(Options, name)}{shown}",
                group=_GROUP,
                show_default=False,
                negative_iterable=(),
                negative_none=(),
                consume_multiple=name == "style_weights",
                json_list=False,
                metavar=None if kind is bool else _METAVARS.get(name, "N"),
            )
            fields.append((name, Annotated[kind | None, parameter], field(default=None)))
    return Annotated[
        make_dataclass("Flags", fields, kw_only=True, namespace={"__module__": __name__}) | None, Parameter(name="*")
    ]


def given(values: Any) -> dict[str, Any]:
    options = {name: value for name, value in asdict(values).items() if value is not None} if values else {}
    return options | ({"style_weights": ",".join(options["style_weights"])} if "style_weights" in options else {})


Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Overwrite = Annotated[bool, Parameter(negative=(), help="Replace files that are already there.", show_default=False)]
Json = Annotated[bool, Parameter(negative=(), help="Print JSON.", show_default=False)]
Repeated = Annotated[list[str] | None, Parameter(negative=(), json_list=False)]
RunFlags: Any = flags()
CompareFlags: Any = flags(without=("recipe",), size="512")
MachineFlags: Any = flags(only={"device", "backbone", "weights"})
DeviceFlag: Any = flags(only={"device"})
VideoFlags: Any = flags(without=("content_mask", "style_mask", "auto_masks", "region", "init"), recipe="fast")
