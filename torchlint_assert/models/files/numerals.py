"""NumPy parses the strings of a split line when it is given a numeric dtype."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    Call,
    Interpreter,
    List,
    Model,
    Native,
    Seq,
    Value,
    models,
    text,
)
from torchlint_assert.models.arrays import creation  # noqa: F401 (models the plain functions)
from torchlint_assert.models.arrays.casting import dtype_from

_DEEPEST = 3


def _holds_text(it: Interpreter, value: Value, depth: int = _DEEPEST) -> bool:
    if isinstance(value, Seq | List):
        items = it.iterate(value)
        first = items.exact[0] if items.exact and not items.is_rows else items.each()
        return depth > 0 and _holds_text(it, first, depth - 1)
    return isinstance(value, rows.Cell) or text(value) is not None


def _parsed(it: Interpreter, value: Value, convert: Value) -> Value:
    if not isinstance(value, Seq | List):
        return it.call_with(convert, value)
    return List(rows.mapped(it, it.iterate(value), lambda item: _parsed(it, item, convert)))


def _parsing(plain: Callable[[Interpreter, Call], Any]) -> Model:
    def model(it: Interpreter, call: Call) -> Value | None:
        given = call.given(1, "dtype")
        dtype = dtype_from(it, given) if given and call.args and rows.has_rows(it) else None
        if dtype and dtype.name not in (None, "bool") and _holds_text(it, call.args[0]):
            convert = models.lookup("builtins.float" if dtype.is_float else "builtins.int")
            call = replace(call, args=[_parsed(it, call.args[0], convert), *call.args[1:]])
        found: Value | None = plain(it, call)
        return found

    return model


for _name in ("numpy.array", "numpy.asarray"):
    if isinstance(_plain := models.names.pop(_name), Native):
        models.function(_name, takes_choices=_plain.takes_choices)(_parsing(_plain.model))
