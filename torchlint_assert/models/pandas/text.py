"""The `str` accessor of a series. The installed pandas does the work."""

from __future__ import annotations

from operator import methodcaller
from typing import Any

from torchlint_assert.data.formats.sheet import OBJECT
from torchlint_assert.data.tables.arrangement import Unclear
from torchlint_assert.data.tables.columns import Column
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    Array,
    Call,
    Interpreter,
    Native,
    Slice,
    Unknown,
    Value,
    models,
)
from torchlint_assert.models.pandas import installed_pandas
from torchlint_assert.models.pandas.frame import table_of
from torchlint_assert.models.python import patterns
from torchlint_assert.models.tables import registration
from torchlint_assert.project import limits

_WITH_A_PATTERN = "contains count extract findall fullmatch match replace split"
_METHODS = f"""
    {_WITH_A_PATTERN} capitalize casefold endswith find get isalnum isalpha isdigit islower
    isnumeric isspace isupper len lower lstrip removeprefix removesuffix rsplit rstrip slice
    startswith strip title upper
"""
_SPLITTING = ("split", "rsplit", "findall")
_MOST_PARTS = 200
_TEXTS_AT_ONCE = 2_000


def _check_cost(name: str, column: Column, args: list[Any], options: dict[str, Any]) -> None:
    """A pattern can take for ever, and a replacement can fill the memory."""
    texts = [cell for cell in column.distinct if isinstance(cell, str)]
    pattern, new = (*args, None, None)[:2]
    pattern, new = options.get("pat", pattern), options.get("repl", new)
    if len(args) > 1 + (name == "replace") or "flags" in options:
        raise Unclear
    if len(str(new or "")) * sum(map(len, texts)) > 4 * limits.DATA_BYTES:
        raise Unclear
    is_letter = name == "split" and len(str(pattern or "")) < 2
    is_pattern = options.get("regex") is not False and not is_letter
    if is_pattern and not patterns.is_affordable(str(pattern), texts):
        raise Unclear
    # pandas 3 may hand a pattern to Arrow, whose classes hold only ASCII.
    if is_pattern and "\\" in str(pattern) and not all(map(str.isascii, texts)):
        raise Unclear


def _applied(it: Interpreter, column: Column, name: str, /, *args: Any, **options: Any) -> Value:
    if not column.kinds <= {str, tuple}:
        raise Unclear
    if name == "replace":
        options.setdefault("regex", False)
    plain = [tuple(one) if isinstance(one, list) else one for one in args]
    if name in _WITH_A_PATTERN.split():
        _check_cost(name, column, plain, options)
    column, method = replace(column, dtype=OBJECT), methodcaller(name, *plain, **options)
    if options.get("expand", name == "extract"):
        return _expanded(it, column, lambda texts: method(texts.str))
    work = _sharing_words(method) if name in _SPLITTING else lambda texts: method(texts.str)
    made = installed_pandas.by_value(it, column, work)
    # Releases of pandas differ on what a test gives for a missing value.
    if made.kinds <= {bool} and made.has_missing:
        raise Unclear
    return (made.changed(it, made.cells) if made.kinds == {bool} else made).array()


def _sharing_words(method: methodcaller) -> installed_pandas.Work:
    """With a string for each word, a text takes ten times its size."""

    def work(texts: Any) -> Any:
        words: dict[str, str] = {}

        def shared(parts: Any) -> Any:
            return tuple(map(words.setdefault, parts, parts)) if type(parts) is list else parts

        starts = range(0, len(texts) or 1, _TEXTS_AT_ONCE)
        batches = [method(texts.iloc[n : n + _TEXTS_AT_ONCE].str).map(shared) for n in starts]
        with installed_pandas.pandas() as pd:
            return pd.concat(batches)

    return work


def _expanded(it: Interpreter, column: Column, work: installed_pandas.Work) -> Value:
    """The longest row says how many columns there are."""
    texts = [cell for cell in column.values() if cell is not None]
    if len(texts) * max(map(len, texts), default=0) > limits.DATA_BYTES:
        raise Unclear
    with installed_pandas.pandas():
        parts = work(installed_pandas.series(column, column.values()))
    if parts.shape[1] > _MOST_PARTS:
        raise Unclear
    names = parts.columns.tolist()
    made = [
        installed_pandas.for_each_cell(it, column, installed_pandas.result(parts[name]))
        for name in names
    ]
    return table_of(it, column.rows, dict(zip(names, made, strict=True)))


@dataclass(frozen=True, slots=True, eq=False)
class _Accessor(Value):
    array: Array

    def _unknown(self) -> Unknown:
        return Unknown(self.array.origin, about=self.array.about, library="pandas")

    def attribute(self, it: Interpreter, name: str) -> Value:
        def model(it: Interpreter, column: Column, *args: Any, **options: Any) -> Value:
            return _applied(it, column, name, *args, **options)

        def method(it: Interpreter, call: Call) -> Value:
            is_listed = name in _METHODS.split()
            made = registration.attempt(model)(it, call.prepend(self.array)) if is_listed else None
            return made or self._unknown()

        return Native(f"pandas.Series.str.{name}", method)

    def item(self, it: Interpreter, index: Value) -> Value:
        if isinstance(index, Slice):
            return it.call_method(self, "slice", index.start, index.stop, index.step)
        return it.call_method(self, "get", index)


models.array_property("series", "str")(lambda it, array: _Accessor(array))
