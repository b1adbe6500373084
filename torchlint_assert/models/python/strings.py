"""String methods, worked out when every argument is a constant or is known for each row."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.models.api import (
    LONGEST_TEXT,
    MOST_ITEMS,
    Call,
    Const,
    Interpreter,
    List,
    Model,
    Seq,
    Unknown,
    Value,
    is_modest_format,
    models,
    sketches,
    text,
)

METHODS = """
    capitalize casefold count endswith find format index isalnum isalpha isdecimal isdigit islower
    isnumeric isspace isupper join lower lstrip partition removeprefix removesuffix replace rfind
    rindex rpartition rsplit rstrip split splitlines startswith strip title upper zfill
"""
_TRIMMING = ("strip", "lstrip", "rstrip", "lower", "upper")
_NEVER_FAILING = """
    capitalize casefold lower lstrip removeprefix removesuffix rsplit rstrip split splitlines strip
    title upper
"""
_FANCY_FIELD = re.compile(r"\{[^}:]*[.\[]|\{[^}]*\{")
"""A format field that reaches into its argument, or nests another."""
_WIDEST = 100


def _function(name: str, keywords: list[str]) -> Callable[..., Any]:
    """Takes the values of the keywords after the other arguments."""
    method = getattr(str, name)

    def checked(*values: Any) -> Any:
        split = len(values) - len(keywords)
        if name == "format" and (not is_modest_format(values[0]) or _FANCY_FIELD.search(values[0])):
            raise ValueError
        if name == "zfill" and values[1] > _WIDEST:
            raise ValueError
        is_growing = name == "replace" and len(values[2]) > len(values[1])
        if is_growing and values[0].count(values[1]) * len(values[2]) > LONGEST_TEXT:
            raise ValueError
        if any(isinstance(value, rows.Unordered) for value in values):
            raise ValueError
        return method(*values[:split], **dict(zip(keywords, values[split:], strict=True)))

    return checked if keywords or name in ("format", "zfill", "replace", "join") else method


def _promise(name: str, operands: list[Value]) -> rows.Promise:
    """The text of the rows is the first operand, or for `join` the second."""
    first, *others = map(text, operands)
    if name == "join":
        is_total = first is not None and len(first) < 2
    elif name == "replace" and len(others) > 1 and others[0] is not None and others[1] is not None:
        is_total = len(others[1]) <= len(others[0])
    else:
        is_total = name in _NEVER_FAILING.split() and rows.is_per_row(operands[0])
    return rows.Promise.CHEAP if is_total else rows.Promise.PURE


def _string_method(name: str) -> Model:
    def model(it: Interpreter, call: Call) -> Value | None:
        if call.more_args or call.more_kwargs:
            return None
        operands, function = [*call.args, *call.kwargs.values()], _function(name, [*call.kwargs])
        if any(map(rows.is_per_row, operands)):
            key = (str, name, *call.kwargs)
            return rows.apply(
                it,
                key,
                function,
                *operands,
                keeps_place=name in _TRIMMING,
                promise=_promise(name, operands),
            )
        values = [_plain(it, value) for value in operands]
        is_template = name == "format" and ... in values and not call.kwargs
        if is_template and (sketch := sketches.filled(text(operands[0]) or "", operands[1:])):
            return Unknown(sketch, library="builtins")
        try:
            found = None if ... in values else function(*values)
        except (TypeError, ValueError, LookupError):
            return None
        origin = call.args[0].origin
        if isinstance(found, list | tuple):
            return List(Seq(Const(v, origin) for v in found)) if len(found) <= MOST_ITEMS else None
        if isinstance(found, str):
            return Const(found, origin) if len(found) < LONGEST_TEXT else None
        return None if found is None else Const(found)

    return model


def _plain(it: Interpreter, value: Value) -> Any:
    if isinstance(value, Seq | List):
        items = it.iterate(value).exact
        texts = [text(item) for item in items or ()]
        return ... if items is None or None in texts else tuple(texts)
    if isinstance(value, rows.Wrapped):
        return value.plain
    return value.value if isinstance(value, Const) else ...


for _name in METHODS.split():
    models.method("str", _name)(_string_method(_name))
for _name in ("ascii_letters", "ascii_lowercase", "ascii_uppercase", "digits", "punctuation"):
    models.names[f"string.{_name}"] = Const(getattr(string, _name))
