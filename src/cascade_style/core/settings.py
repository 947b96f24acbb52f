"""Settings are values: frozen, validated, free of tensors, and the one source of defaults and help."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from ..errors import suggestion


@cache
def field_docs(kind: type) -> dict[str, str]:
    """Return the strings that follow a class's own fields. pydantic could, but slowly and at import."""
    try:
        (source,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    except (OSError, TypeError):  # It was defined at a prompt.
        return {}
    docs = {}
    for pair in pairwise(getattr(source, "body", [])):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docs[name] = inspect.cleandoc(text)
    return docs


def meaning(kind: type[BaseModel], name: str) -> str:
    """Return the help for a setting."""
    docs = (field_docs(parent).get(name) for parent in kind.__mro__ if name in inspect.get_annotations(parent))
    return kind.model_fields[name].description or next(filter(None, docs), "")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def changed(self, **changes: Any) -> Self:
        """Return a copy with these fields changed, and checked."""
        return type(self)(**{**dict(self), **changes})


class Part(Settings):
    """Something that a recipe can name. Defining a subclass registers it."""

    name: ClassVar[str]
    registered: ClassVar[str]
    """What recipes call it: its own `name`, or without one, its class's."""
    key: ClassVar[str]
    """The key that holds the name in a recipe's table."""
    registry: ClassVar[dict[str, type[Any]]]

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "name" in vars(cls):
            cls.registered = cls.name
        elif cls.__module__.startswith("cascade_style."):  # One of our base classes.
            return
        else:  # Under its parent's name, it would come back from a recipe as its parent.
            cls.registered = f"{cls.__module__}.{cls.__qualname__}".removeprefix("__main__.")
        taken = cls.registry.get(cls.registered, cls)
        if (taken.__module__, taken.__qualname__) != (cls.__module__, cls.__qualname__):
            raise TypeError(f"the name {cls.registered!r} already belongs to {taken.__qualname__}")
        cls.registry[cls.registered] = cls

    @classmethod
    def parse(cls, value: Any) -> Any:
        """Turn a recipe's table into the part that it names."""
        if isinstance(value, cls):
            return value
        if not isinstance(value, dict):
            raise ValueError(f'expected a table with {cls.key} = "..."')
        fields = dict(value)
        name = str(fields.pop(cls.key, ""))
        if name not in cls.registry:
            hint = suggestion(name, cls.registry) or f"; choose from {', '.join(sorted(cls.registry))}"
            raise ValueError(f"unknown {cls.key} {name!r}{hint}")
        known = cls.registry[name].model_fields
        if unknown := [key for key in fields if key not in known]:
            raise ValueError(
                f"{name} has no setting {unknown[0]!r}"
                + (suggestion(unknown[0], known) or f"; it has {', '.join(known)}")
            )
        return cls.registry[name].model_validate(fields)

    def table(self, unset: bool = False) -> dict[str, Any]:
        """Return the table that `parse` would turn back into this part, with every default spelled out.

        TOML has no None, so settings that are None are left out, unless `unset` asks for them.
        """
        return {
            self.key: getattr(self, "registered", type(self).__name__),
            **{key: _plain(value, unset) for key, value in self if unset or value is not None},
        }


def _plain(value: Any, unset: bool) -> Any:
    if isinstance(value, Part):
        return value.table(unset)
    return [_plain(item, unset) for item in value] if isinstance(value, tuple) else value
