"""Packs nested sequences, of rows or of any values, into one array."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from torchlint_assert.data.rows import is_per_row
from torchlint_assert.domain import elements as el
from torchlint_assert.domain.arrays import Array, Kind, as_array
from torchlint_assert.domain.column_facts import carried, columns_of
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.elements import Columns, Elements
from torchlint_assert.domain.joining import InTurn, collapse, doubted, gather
from torchlint_assert.domain.selection import NO_LABEL, beside_unknown
from torchlint_assert.domain.shapes import SCALAR
from torchlint_assert.domain.values import Choice, Const, Value, alternatives, number, text
from torchlint_assert.engine.interpreter import Interpreter
from torchlint_assert.immutable import replace


def array_from(it: Interpreter, value: Value, kind: Kind, depth: int = 5) -> Array:
    """Read nested sequences as one array."""
    value = value.current(it)
    if isinstance(value, Array):
        return value
    if isinstance(value, Choice):
        options = alternatives(value)
        if all(number(option) is not None for option in options):
            return doubted(as_array(gather(options)))
        return as_array(collapse([array_from(it, option, kind, depth) for option in options]))
    if text(value) is not None:
        return Array(kind, SCALAR)
    if not isinstance(value, Seq | List) or not depth:
        return as_array(value, kind)
    items = it.iterate(value)
    rows = items.exact
    parts = None
    if rows and not all(isinstance(row, Const) for row in rows):
        # `[row] * 500` holds one row, and so may each row in it.
        distinct = {id(row): row for row in rows}
        read = {key: array_from(it, row, kind, depth - 1) for key, row in distinct.items()}
        parts = [read[id(row)] for row in rows]
        each = as_array(gather(parts))
    else:
        each = item_array(it, items.each(), kind, depth - 1)
    elements = each.elements.rearranged()
    if parts is not None:
        elements = stacked_columns(parts, elements, are_records=any(map(is_per_row, rows or ())))
    elif rows and all(number(row) is not None for row in rows):
        origin = each.origin
        column = cache(lambda n: as_array(rows[n]).elements.because(rows[n].origin or origin))
        elements = elements.by_column(Columns(-1, len(rows), column))
    else:
        elements = carried(each, elements, Elements.rearranged)
    shape = each.shape.stacked(items.count)
    return each.fresh(kind=kind, shape=shape, elements=elements, name=None)


def item_array(it: Interpreter, item: Value, kind: Kind, depth: int = 5) -> Array:
    """For what stands for each item. Known items are likely to be there beside unknown ones."""
    item = item.current(it)
    array = array_from(it, item, kind, depth)
    if not isinstance(item, Choice) or array.elements.seen:
        return array
    known = [
        as_array(option).elements
        for guard, option in item.options
        if number(option) == NO_LABEL or (guard and all(isinstance(s, InTurn) for s in guard))
        if isinstance(option, Array) or number(option) is not None
    ]
    return replace(array, elements=beside_unknown(array.elements, known))


def stacked_columns(
    parts: Sequence[Array], whole: Elements, *, are_records: bool = False
) -> Elements:
    """The parts are the columns, unless they have their own and are not a few long rows."""
    inner = [found for part in parts if (found := columns_of(part)) is not None]
    forms = {(columns.axis, columns.count) for columns in inner}
    is_alike = len(inner) == len(parts) and len(forms) == 1
    if is_alike and (are_records or not 1 < len(parts) < min(inner[0].count, 4)):
        column = cache(lambda n: el.union([columns.part(n) for columns in inner]))
        return whole.by_column(Columns(inner[0].axis, inner[0].count, column))
    rank = parts[0].shape.rank
    if rank is None or any(part.shape.rank != rank for part in parts):
        return whole
    return whole.by_column(Columns(-rank - 1, len(parts), lambda n: parts[n].elements))
