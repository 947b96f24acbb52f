"""Write reference.md from the docstrings: `make reference`."""

import ast
import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

import cascade_style as cs
from cascade_style.core.settings import Part, field_docs, meaning
from cascade_style.methods.optimize.variables import Variable

PAGE = Path(__file__).with_suffix(".md")


def _text(thing: Any) -> str:
    """Return a docstring as Markdown."""
    text = inspect.cleandoc(thing.__doc__ or "")
    text = re.sub(r"^(L = .*(?:\n.+)*)", lambda found: found[1].replace("*", r"\*"), text, flags=re.MULTILINE)
    return re.sub(r"^(>>> .*(?:\n.+)*)", r"```pycon\n\1\n```", text, flags=re.MULTILINE)


def _call(function: Any, name: str) -> str:
    """Show a signature without its annotations, and without defaults that are functions."""
    shown = [
        each.replace(
            annotation=each.empty,
            default=... if callable(each.default) and each.default is not each.empty else each.default,
        )
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return f"`{name}{inspect.Signature(shown)}`".replace("Ellipsis", "…")


def _table(head: str, rows: list[list[str]]) -> str:
    lines = [" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in rows]
    return "".join(f"| {line} |\n" for line in (head, " | ".join(["---"] * len(rows[0])), *lines)) if rows else ""


def _default(info: FieldInfo) -> str:
    if info.is_required():
        return "required"
    value = info.get_default(call_default_factory=True)
    return f"`{value.name if isinstance(value, Part) else repr(value)}`"


def _settings(model: type[BaseModel], inherited: Any = None) -> str:
    known = inherited or cs.Options
    shared = {k: meaning(known, k) for k in (known.model_fields if inherited else ["borrowed"])}
    rows = [[k, _default(x), meaning(model, k)] for k, x in model.model_fields.items()]
    return _table("Setting | Default | Meaning", [[f"`{k}`", x, text] for k, x, text in rows if shared.get(k) != text])


def _members(kind: type) -> str:
    """List a class's own fields, properties and methods that have a docstring."""
    rows = [] if issubclass(kind, BaseModel) else [[f"`{name}`", text] for name, text in field_docs(kind).items()]
    for node in ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body:
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) and not re.match(r"_(?!_call__)", node.name):
            member = getattr(kind, node.name)
            rows.append([_call(member, node.name) if callable(member) else f"`{node.name}`", ast.get_docstring(node)])
    return _table("Member | Meaning", rows)


def _entry(name: str, thing: Any) -> str:
    parts = [f"### {name}"]
    if inspect.isfunction(thing) or thing is cs.Stylizer:
        parts.append(_call(thing, name))
    parts.append(_text(thing))
    if inspect.isclass(thing):
        parts += [_settings(thing)] if issubclass(thing, BaseModel) else []
        parts += [_members(kind) for kind in thing.__mro__[: 2 if thing is cs.Result else 1]]
    return "\n\n".join(part.strip() for part in parts if part)


def _part(kind: type[Part], base: type[Part]) -> str:
    heading = f'### {kind.__name__}\n\n`{kind.key} = "{kind.name}"`'
    return "\n\n".join(part.strip() for part in (heading, _text(kind), _settings(kind, base)) if part)


def reference() -> str:
    cs.load_recipe("art")
    kinds = {"Methods": cs.Method, "Losses": cs.Loss, "Variables": Variable}
    ours = {
        title: sorted(
            (x for x in base.registry.values() if x.__module__.startswith("cascade_style.")), key=lambda x: x.name
        )
        for title, base in kinds.items()
    }
    listed = {kind for found in ours.values() for kind in found}
    public = {name: getattr(cs, name) for name in cs.__all__ if name != "nn"}
    parts = ["# Reference", "`make reference` writes this page from the docstrings.", "## cascade_style"]
    parts += [
        _entry(name, x)
        for name, x in sorted(public.items(), key=lambda x: (x[0][0].isupper(), x[0]))
        if x not in listed
    ]
    for title, found in ours.items():
        parts += [f"## {title}", *(_part(kind, kinds[title]) for kind in found)]
    parts += ["## cascade_style.nn", _text(cs.nn)]
    for name in cs.nn.__all__:
        parts += [f"### nn.{name}", _call(getattr(cs.nn, name), name), _text(getattr(cs.nn, name))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
