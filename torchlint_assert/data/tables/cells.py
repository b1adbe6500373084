"""Hands the cells of columns to the program as Python values, and takes its results back."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from torchlint_assert.data import places
from torchlint_assert.data import rows as per_row
from torchlint_assert.data.formats.sheet import OBJECT, Cell
from torchlint_assert.data.packing import array_from
from torchlint_assert.data.rows import RowSeq, lowering, storage
from torchlint_assert.data.rows.columns import Hole
from torchlint_assert.data.rows.numbers import linked
from torchlint_assert.data.rows.walks import Standing, Walk, reads_numbers
from torchlint_assert.data.tables.arrangement import Rows, Unclear
from torchlint_assert.data.tables.columns import CATEGORY, Column
from torchlint_assert.domain import elements as el
from torchlint_assert.domain import shapes
from torchlint_assert.domain.arrays import Array, DType
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.values import Const, Unknown, Value
from torchlint_assert.engine.interpreter import Interpreter
from torchlint_assert.immutable import replace

_PYTHON_DTYPES = ("int64", "float64", "bool", OBJECT, CATEGORY, None)
_SCALARS = {int, float, bool, str, type(None)}


def _python(column: Column, *, has_nulls: bool) -> per_row.Column:
    """pandas hands out NaN for a missing value, where Arrow `has_nulls`."""
    key = ("python", has_nulls)
    if key not in column.memo:
        values = column.cells
        if column.has_missing and not has_nulls and column.dtype != "int64":
            # Each NaN of a float column is an object of its own, which a set counts apart.
            is_shared = not column.is_float
            values = [
                cell if cell is not None else math.nan if is_shared else float("nan")
                for cell in values
            ]
        if column.is_nested:
            is_full = set(map(type, values)) == {tuple}
            listed = (list(cell) if isinstance(cell, tuple) else cell for cell in values)
            values = storage.Converted(values, list) if is_full else list(listed)
        column.memo[key] = per_row.Column(values, column.place, column.origin)
    found: per_row.Column = column.memo[key]
    return found


def _listed(
    it: Interpreter, rows: Rows, values: per_row.Column, standing: Standing, **more: Any
) -> RowSeq:
    items = RowSeq(it, values, standing, order=None if rows.is_ordered else rows.order, **more)
    items.count = rows.size
    return items


def sequence(it: Interpreter, column: Column, *, has_nulls: bool = False) -> RowSeq:
    rows = column.rows
    if "is_sure" not in column.memo:
        column.memo["is_sure"] = len(rows.sure(column.cells)) == len(column.distinct)
    standing = rows.standing(column.about, is_sure=column.memo["is_sure"])
    return _listed(it, rows, _python(column, has_nulls=has_nulls), standing)


def is_better_as_array(column: Column) -> bool:
    """Python's numbers would lose a narrow dtype, NaN, or which values of a part are certain."""
    is_special = column.dtype not in _PYTHON_DTYPES or column.has_missing
    return column.is_numeric and (is_special or column.rows.draw is not None)


def as_list(it: Interpreter, column: Column, *, has_nulls: bool = False) -> List:
    return List(sequence(it, column, has_nulls=has_nulls))


def one(it: Interpreter, column: Column, row: int) -> Value:
    if column.is_numeric and column.dtype not in _PYTHON_DTYPES:
        raise Unclear
    return sequence(it, column).row(row)


def item(it: Interpreter, column: Column, index: Array, *, by_label: bool) -> Value:
    """The cell at an index that takes many values in turn."""
    rows = column.rows
    if is_better_as_array(column) and (linked(index) is None or column.has_missing):
        raise Unclear
    position: Value | None = index
    if by_label and not rows.index.is_plain:
        rows.need_exact()
        found = {label: row for row, label in enumerate(rows.need_labels())}
        is_unique = len(found) == rows.count and linked(index) is not None
        position = per_row.apply(it, rows.index, found.__getitem__, index) if is_unique else None
    if position is None:
        raise Unclear
    items = sequence(it, column)
    if linked(index) is not None:
        items = _listed(it, rows, items.column, rows.standing(column.about))
    cell = it.item(items, position)
    if isinstance(cell, Array) and (dtype := column.array_dtype()) is not None:
        return replace(cell, dtype=DType(dtype, column.dtype_origin))
    return cell


def unknown_values(count: int, about: frozenset[object]) -> Sequence[Any]:
    return Hole(Unknown(about=about, library="pandas"), count).shares()


def of_rows(it: Interpreter, rows: Rows, values: Sequence[Any], about: frozenset[object]) -> RowSeq:
    """Some plain value for each of the listed rows."""
    return _listed(it, rows, per_row.Column(values), rows.standing(about))


def mapped(
    it: Interpreter, column: Column, function: Callable[[Value], Value]
) -> Sequence[Cell] | Array:
    """What the program's function makes of each cell: cells again, or what is known of them."""
    return _results(it, column, _python(column, has_nulls=False), function)


def by_position(
    it: Interpreter, like: Column, function: Callable[[Value], Value]
) -> Sequence[Cell] | Array:
    return _results(it, like, per_row.Column(range(like.rows.count)), function)


def _results(
    it: Interpreter, like: Column, values: per_row.Column, function: Callable[[Value], Value]
) -> Sequence[Cell] | Array:
    results = per_row.mapped(it, RowSeq(it, values, Standing(like.about)), function)
    found = as_cells(_awaited(results) or per_row.plain(results))
    if found is not None and len(found) == like.rows.count:
        return found
    return loosened(array_from(it, results, "series"), like.rows)


def _awaited(items: Seq) -> Sequence[str] | None:
    values = items.column.values if isinstance(items, RowSeq) and items.has_positions else None
    return values if isinstance(values, storage.AwaitedTexts) else None


def loosened(array: Array, rows: Rows) -> Array:
    """Results that were worked out for all the listed rows, as they hold for the real ones."""
    old, draw = array.elements, rows.draw
    if not rows.is_complete:
        old = replace(old, low=-el.INF, high=el.INF, table=None, everywhere=False)
    if draw is not None and not draw.is_fold:
        doubt = old.doubt or ("" if old.everywhere else draw.doubt)
        old = replace(old, doubt=doubt, about=old.about | draw.parts)
        if not draw.chance:
            old = how.of(old) if (how := draw.likely(old.about)) else old.unwitnessed()
    shape = array.shape if array.shape.is_open else array.shape.splice(0, rows.size)
    return replace(array, elements=old, shape=shape)


def as_cells(values: Sequence[Any] | None) -> Sequence[Cell] | None:
    if values is None or isinstance(values, storage.AwaitedTexts):
        return values
    kinds = set(map(type, values))
    if kinds <= _SCALARS:
        return (
            [None if value != value else value for value in values] if float in kinds else [*values]
        )
    is_flat = kinds <= {list, tuple} and all(_SCALARS.issuperset(map(type, v)) for v in values)
    return list(map(tuple, values)) if is_flat else None


def plain(items: Seq) -> list[Any] | None:
    found = per_row.plain(items) if isinstance(items, RowSeq) else None
    return found and [None if value != value else value for value in found]


def column_from(it: Interpreter, items: Seq) -> Column | None:
    """The column that a sequence of rows makes."""
    if not isinstance(items, RowSeq) or not items.standing.is_exact:
        return None

    def make() -> Column | None:
        found = as_cells(items.column.values)
        if found is None:
            return None
        rows = Rows.counted(len(found), items.count.origin)
        if items.order is not None:
            rows = replace(rows, order=items.order, is_ordered=False).renumbered()
        made = Column(rows, found, None, items.about, items.origin, place=items.column.place)
        return replace(made.changed(it, found), origin=items.origin)

    return items.column.memo(("cells", items.order, items.about), make)


def field(it: Interpreter, records: Seq, key: Hashable) -> List:
    return List(per_row.mapped(it, records, lambda record: it.item(record, Const(key))))


def tuples(it: Interpreter, columns: Sequence[Column]) -> Seq:
    return _combined(it, columns, tuple, range(len(columns)))


def lists(it: Interpreter, columns: Sequence[Column]) -> Seq:
    return _combined(it, columns, list, range(len(columns)))


def is_listed(value: Value) -> bool:
    return isinstance(value, List) and isinstance(value.content, RowSeq)


def records(it: Interpreter, columns: dict[Any, Column]) -> Seq:
    names = list(columns)
    return _combined(it, [*columns.values()], lambda row: dict(zip(names, row, strict=True)), names)


def _combined(
    it: Interpreter,
    columns: Sequence[Column],
    make: Callable[[Sequence[Any]], Any],
    keys: Sequence[Hashable],
) -> Seq:
    if not columns:
        raise Unclear
    rows, parts = columns[0].rows, [_python(column, has_nulls=False) for column in columns]

    def position(key: Hashable) -> int:
        if isinstance(keys, range) and isinstance(key, int):
            return key
        return keys.index(key) if key in keys else 0

    def place(row: int) -> per_row.Place:
        whole = places.derived(columns[-1].place(row))
        return per_row.Parts(whole, lambda key: columns[position(key)].place(row))

    values = storage.Fields(make, dict(zip(keys, (part.values for part in parts), strict=True)))
    about = frozenset().union(*(column.about for column in columns))
    return _listed(
        it, rows, per_row.Column(values, place, columns[-1].origin), rows.standing(about)
    )


def computed(blank: Column, source: Column | None) -> Column:
    """A column of values that are computed from whole rows, and so cite no single cell."""
    if source is None:
        return blank
    return replace(blank, place=lambda row: places.derived(source.place(row)))


class Visit:
    """One call of the program's function that stands for a call on each of the listed rows."""

    def __init__(
        self, it: Interpreter, rows: Rows, about: frozenset[object], batch_size: object
    ) -> None:
        self._it = it
        self._rows = rows
        is_one_batch = rows.is_all and isinstance(batch_size, int) and rows.count <= batch_size
        self._size = None if is_one_batch else shapes.new_size()
        self._standing = Standing(about)
        self._walk = Walk(it, rows.count, self._standing)

    def has_sifted(self, test: Value) -> bool:
        """Whether a test that we could not work out may have looked at a label."""
        return self._walk.is_sifted or reads_numbers([test])

    def cell(self, column: Column) -> Value:
        return self._whole(column).on(self._walk)

    def batch(self, column: Column) -> Value:
        items = self._whole(column)
        items.count = self._size or items.count
        return List(items)

    def _whole(self, column: Column) -> RowSeq:
        return RowSeq(self._it, _python(column, has_nulls=True), self._standing)

    def result(self, value: Value, *, is_batch: bool) -> Column | None:
        """The cells that the function has given, with no dtype yet."""
        if is_batch:
            items = self._it.iterate(value) if isinstance(value, Seq | List) else None
            is_known = isinstance(items, RowSeq) and items.has_positions
            made = items.column if isinstance(items, RowSeq) and is_known else None
        else:
            made = lowering.exactly(self._walk, value)
        found = None if made is None else as_cells(made.values)
        if made is None or found is None or len(found) != self._rows.count:
            return None
        return Column(self._rows, found, None, self._standing.about, made.origin, place=made.place)
