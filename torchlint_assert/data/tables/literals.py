"""The program's values as plain Python, or as the cells of a column."""

from __future__ import annotations

from typing import Any

from torchlint_assert.data.tables import cells
from torchlint_assert.data.tables.arrangement import Unclear
from torchlint_assert.data.tables.columns import Column, column_behind, column_of
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.dicts import Dict
from torchlint_assert.domain.values import Const, External, Value, integer
from torchlint_assert.engine.interpreter import Interpreter

_MOST_COUNTED = 5_000_000
_MISSING = ("numpy.nan", "numpy.NaN", "numpy.NAN", "math.nan", "pandas.NA", "torch.nan")


def literal(it: Interpreter, value: Value) -> Any:
    """The plain Python value. Whatever pandas counts as missing is None."""
    value = value.current(it)
    if isinstance(value, Const):
        return None if value.value != value.value else value.value
    if isinstance(value, External) and value.name in _MISSING:
        return None
    if isinstance(value, Seq | List):
        items = it.iterate(value)
        found = cells.plain(items)
        if found is None and items.exact is None:
            raise Unclear
        return [literal(it, item) for item in items.exact or ()] if found is None else found
    if isinstance(value, Dict):
        return _literal_mapping(it, value)
    column = column_behind(value)
    if column is None:
        raise Unclear
    column.rows.need_exact()
    return list(column.cells)


def _literal_mapping(it: Interpreter, value: Dict) -> dict[Any, Any]:
    entries = value.entries(it)
    pairs = entries.known.values()
    if entries.rest is None:
        plain = [(literal(it, key), literal(it, item)) for key, item in pairs]
    else:
        plain = literal(it, it.call_method(value, "items"))
    try:
        return dict(plain)
    except TypeError as error:
        raise Unclear from error


def as_cells(it: Interpreter, value: Value) -> Column:
    """A column, or the one that a list of plain values would make."""
    column = column_behind(value.current(it))
    if column is not None:
        return column
    if (counted := _counted(it, value)) is not None:
        return column_of(it, counted, dtype="int64")
    if not isinstance(value, Seq | List):
        raise Unclear
    column = cells.column_from(it, it.iterate(value))
    if column is not None:
        return column
    items = [tuple(item) if isinstance(item, list) else item for item in literal(it, value)]
    if not all(map(is_cell, items)):
        raise Unclear
    return column_of(it, items)


def _counted(it: Interpreter, value: Value) -> range | None:
    """What `range(n)` or `arange(n)` holds. A list of it may have been shuffled since."""
    is_range = isinstance(value, Seq) and value.kind == "range" and value.items is None
    counter = it.iterate(value).each() if is_range else value
    if not isinstance(counter, Array) or counter.sweep is None or counter.elements.everywhere:
        return None
    if counter.written is not None:
        return None
    stop, step = map(integer, counter.sweep)
    is_whole = is_range or (counter.shape.rank == 1 and not counter.elements.is_batch)
    return range(stop) if is_whole and step == 1 and stop and stop <= _MOST_COUNTED else None


def is_cell(value: object) -> bool:
    parts = value if isinstance(value, tuple) else (value,)
    return all(issubclass(kind, int | float | str | None) for kind in set(map(type, parts)))
