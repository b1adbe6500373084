"""A column whose cells are known, and the array that stands for it.

The array is an ordinary one. Its source holds the column, so the cells are at hand for as long as
the array lines up with them, and are gone after any operation that we don't follow.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property
from itertools import compress, count, groupby, repeat
from operator import eq
from typing import Any

from torchlint_assert.data.events import FloatsAccepted
from torchlint_assert.data.formats.inference import from_values
from torchlint_assert.data.formats.sheet import OBJECT, Cell
from torchlint_assert.data.places import quoted
from torchlint_assert.data.rows import Place
from torchlint_assert.data.rows.storage import AwaitedTexts
from torchlint_assert.data.tables.arrangement import Pick, Rows, Unclear
from torchlint_assert.domain import elements as el
from torchlint_assert.domain import shapes
from torchlint_assert.domain.arrays import Array, DType, Kind
from torchlint_assert.domain.containers import describe
from torchlint_assert.domain.elements import Elements
from torchlint_assert.domain.provenance import CODE, Origin
from torchlint_assert.domain.shapes import Shape
from torchlint_assert.domain.values import Value, is_same
from torchlint_assert.engine.interpreter import Interpreter
from torchlint_assert.immutable import dataclass, replace

CATEGORY = "category"
DATES = "datetime64"
_WITNESSES_AT_EACH_END = 4
_ROWS_PER_STEP = 2_000


@dataclass(frozen=True, eq=False)
class Column:
    rows: Rows
    cells: Sequence[Cell]
    dtype: str | None
    """NumPy's name, `object`, `category`, or a nullable `Int64`. None if unlisted rows decide."""
    about: frozenset[object]
    origin: Origin | None = None
    dtype_origin: Origin | None = None
    place: Callable[[int], Place | None] = lambda row: None
    name: Hashable = None
    categories: Sequence[Cell] | None = None
    history: frozenset[object] = frozenset()

    @cached_property
    def distinct(self) -> Collection[Cell]:
        """In the order of their first rows."""
        return dict.fromkeys(self.cells).keys()

    @property
    def is_awaited(self) -> bool:
        """Whether the cells are texts that need not have been worked out yet."""
        return isinstance(self.cells, AwaitedTexts)

    @cached_property
    def kinds(self) -> set[type]:
        return {str} if self.is_awaited else set(map(type, self.distinct)) - {type(None)}

    @property
    def has_missing(self) -> bool:
        return not self.is_awaited and None in self.distinct

    @property
    def is_numeric(self) -> bool:
        return self.kinds <= {int, float, bool}

    @property
    def is_nested(self) -> bool:
        return tuple in self.kinds

    @property
    def is_float(self) -> bool:
        return "float" in (self.dtype or "")

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        """What was worked out from the cells, for the many passes of a loop."""
        return {}

    def values(self) -> list[Cell]:
        """The distinct cells, where they are certainly all there and there are no others."""
        rows = self.rows
        if not rows.is_complete or (rows.draw and len(rows.sure(self.cells)) < len(self.distinct)):
            raise Unclear
        return list(self.distinct)

    def cite(self, row: int, message: str = "") -> Origin | None:
        place = self.place(row)
        if place is not None and message:
            return place.origin(message)
        return None if place is None else place.having(quoted(self.cells[row]))

    def picked(self, pick: Pick) -> Column:
        positions, place = pick.positions, self.place
        origin = self.origin
        if pick.origin is not None and not pick.keeps_all:
            origin = replace(pick.origin, parents=(origin,))
        return replace(
            self,
            rows=pick.rows,
            cells=pick.of(self.cells),
            origin=origin,
            place=place if positions is None else lambda row: place(positions[row]),
        )

    def changed(
        self, it: Interpreter, cells: Sequence[Cell], dtype: str | None = "", verb: str = "gives"
    ) -> Column:
        """Other cells for the same rows. With no `dtype`, pandas infers it from them."""
        it.state.work += len(cells) // _ROWS_PER_STEP
        why = None
        if dtype == "":
            cells, dtype, culprit = from_values(cells)
            dtype = self._if_certain(cells, dtype)
            why = None if culprit is None or cells[culprit] is not None else self.cite(culprit)
        made = replace(self, cells=cells, dtype=dtype, categories=None)
        if self.is_float and dtype == "int64":
            it.emit(FloatsAccepted(self.about))
        dtype_origin = self.dtype_origin
        if dtype != self.dtype and not (made.is_float and self.is_float):
            cause = "leaves a value missing, which makes the column" if why else "gives"
            dtype_origin = it.origin(f"`{CODE}` {cause} {dtype}", why)
        origin = it.origin(f"`{CODE}` {verb} {summary(made)}", self.origin)
        return replace(made, origin=origin, dtype_origin=dtype_origin)

    def _if_certain(self, cells: Sequence[Cell], dtype: str) -> str | None:
        if self.rows.is_all or dtype == OBJECT:
            return dtype
        if dtype != "float64":
            return dtype if self.rows.is_complete else None
        is_proof = (cell is None or not cell.is_integer() for cell in self.rows.sure(cells))
        return dtype if any(is_proof) else None

    def each(self, function: Callable[[Cell], Cell]) -> list[Cell]:
        """What a pure function makes of each cell. One that fails would stop the program too."""
        try:
            results = {cell: function(cell) for cell in self.distinct}
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise Unclear from error
        return list(map(results.__getitem__, self.cells))

    def array(self, kind: Kind = "series") -> Array:
        sizes = (self.rows.size, *[shapes.new_size()] * self.is_nested)
        name = self.name if isinstance(self.name, str) else None
        dtype = DType(self.array_dtype(), self.dtype_origin)
        return Array(kind, Shape(sizes), dtype, _elements(self), name=name)

    def array_dtype(self) -> str | None:
        if self.is_nested or self.dtype in (None, OBJECT, DATES):
            return None
        if self.dtype == CATEGORY:
            dtype = from_values([*(self.categories or ())]).dtype
            return None if dtype == OBJECT or self.has_missing else dtype
        return None if self.has_missing and not self.is_float else (self.dtype or "").lower()


def summary(column: Column) -> str:
    if not column.kinds or not column.is_numeric:
        return "these values"
    present = [cell for cell in column.distinct if cell is not None]
    return describe(present) + (", and missing values" if column.has_missing else "")


def column_of(
    it: Interpreter, cells: Sequence[Cell], like: Column | None = None, dtype: str | None = ""
) -> Column:
    """A new column, with rows of its own."""
    rows = Rows.counted(len(cells), it.origin(f"`{CODE}` has {len(cells)} values"))
    about, origin = (like.about, like.origin) if like else (el.new_root(), None)
    return Column(rows, cells, None, about, origin).changed(it, cells, dtype)


class Cells(el.Source):
    """The source of the arrays that line up with a column."""

    __slots__ = ("column",)

    def __init__(self, column: Column, about: frozenset[object]) -> None:
        super().__init__(about)
        self.column = column


def _elements(column: Column) -> Elements:
    draw = column.rows.draw
    about = column.about | (draw.parts if draw else set())
    source = Cells(column, about)
    numbers = _numbers(column)
    is_batch = draw is not None and draw.is_fold
    found = Elements(is_batch=is_batch, about=about, origin=column.origin, source=source)
    if numbers:
        found = _with_numbers(found, column, numbers)
    source.first = found
    return found


def _numbers(column: Column) -> list[float]:
    if str in column.kinds:
        return []
    cells = column.distinct
    if column.is_nested:
        if column.kinds != {tuple}:
            return []
        if str in map(type, next(filter(None, cells), ())):
            return []
        cells = {part for cell in cells for part in cell or ()}
    if not {int, float, bool, type(None)}.issuperset(map(type, cells)):
        return []
    return sorted(cell + 0 for cell in cells if cell is not None)


def _with_numbers(blank: Elements, column: Column, numbers: list[float]) -> Elements:
    rows = column.rows
    seen, doubt = _witnesses(column, numbers)
    # NaN lies within no bounds, and neither do the rows that were not read.
    is_bounded = rows.is_complete and not column.has_missing
    is_few = len(numbers) <= el.MOST_ROWS
    if len(seen) > el.MOST_ROWS:
        seen = seen[:_WITNESSES_AT_EACH_END] + seen[-_WITNESSES_AT_EACH_END:]
    is_whole = all(math.isfinite(number) and number == int(number) for number in numbers)

    def cite(witness: float) -> Origin | None:
        holds = _holds if column.is_nested else eq
        holders = compress(count(), map(holds, column.cells, repeat(witness)))
        place = next(filter(None, map(column.place, holders)), None)
        return None if place is None else place.having(quoted(witness))

    found = replace(
        blank,
        low=numbers[0] if is_bounded else -el.INF,
        high=numbers[-1] if is_bounded else el.INF,
        seen=tuple(seen),
        is_whole=is_whole and not (column.has_missing and column.is_float),
        table=tuple(numbers) if is_bounded and is_few and len(seen) in (0, len(numbers)) else None,
        doubt=doubt,
        cite=cite,
        is_sorted=rows.is_sorted and _is_in_order(column),
    )
    how = rows.draw.likely(column.about) if rows.draw and not seen else None
    likely = how and how.of(replace(el.one_of(numbers, None), is_sorted=found.is_sorted)).likely
    return found.suspecting(likely.values, likely.doubt) if likely else found


def _holds(cell: Cell, number: float) -> bool:
    return bool(cell == number or (isinstance(cell, tuple) and number in cell))


def _is_in_order(column: Column) -> bool:
    """Whether the equal values stand together, as labels do in rows that are sorted by class."""
    return sum(1 for _ in groupby(column.cells)) == len(column.distinct)


def _witnesses(column: Column, numbers: list[float]) -> tuple[list[float], str]:
    draw = column.rows.draw
    if draw is None or draw.is_fold:
        return numbers, ""
    if not draw.chance:
        return [], ""
    if column.is_nested:
        parts = [part for cell in column.cells for part in set(cell or ())]
        sure = replace(draw, strata=None).sure(parts)
    else:
        sure = draw.sure(column.cells)
    # There is one doubt for all, so it goes by the values that could break a contract.
    if numbers[-1] in sure and (numbers[0] in sure or numbers[0] >= 0):
        return [number for number in numbers if number in sure], ""
    return numbers, draw.doubt


def column_behind(value: Value | None) -> Column | None:
    """The cells of an array, if it still lines up with a column."""
    if not isinstance(value, Array) or not isinstance(value.elements.source, Cells):
        return None
    now, column = value.elements, value.elements.source.column
    first = now.source.first
    if first is None or value.shape.rank != 1 + column.is_nested or now.is_batch > first.is_batch:
        return None
    if not is_same(value.shape.sizes[0], column.rows.size):
        return None
    name = column.name if value.name is None else value.name
    # A change in place keeps an array's dtype, but not that of a series.
    is_retyped = value.dtype.name not in (None, column.array_dtype())
    is_own = not is_retyped or (value.kind == "series" and value.written is not None)
    dtype = column.dtype if is_own else value.dtype.name
    if now.peak is None and now.is_like(first):
        if (name, dtype, now.origin, now.about) == (
            column.name,
            column.dtype,
            first.origin,
            first.about,
        ):
            return column
        cells = column.cells
    elif first.table is None or now.table is None or None in now.table or column.is_nested:
        return None
    else:
        dtype = value.dtype.name
        convert: Any = bool if dtype == "bool" else float if value.dtype.is_float else lambda v: v
        images = dict(zip(first.table, map(convert, now.table), strict=True))
        cells = list(map(images.__getitem__, column.cells))
    return replace(
        column,
        cells=cells,
        dtype=dtype,
        name=name,
        about=now.about,
        origin=now.origin,
        dtype_origin=value.dtype.origin,
    )


def need_column(value: Value | None) -> Column:
    column = column_behind(value)
    if column is None:
        raise Unclear
    return column


def paired(rows: Rows, other: Column, *, by_label: bool) -> Column:
    """`other`, lined up with these rows as pandas does for a series, or by position."""
    if rows.has_labels_of(other.rows) if by_label else rows.has_positions_of(other.rows):
        return other if other.rows is rows else replace(other, rows=rows)
    if not by_label or not other.rows.is_all:
        raise Unclear
    places = {label: row for row, label in enumerate(other.rows.need_labels())}
    # True equals 1 in Python, but not as a label.
    is_mixed = (bool in map(type, places)) != (bool in map(type, rows.need_labels()))
    if len(places) < other.rows.count or is_mixed:
        raise Unclear
    return gathered(other, rows, list(map(places.get, rows.need_labels())))


def gathered(column: Column, rows: Rows, positions: Sequence[int | None]) -> Column:
    """The cells at some positions. None stands for a row that has no partner."""
    cells = [None if row is None else column.cells[row] for row in positions]
    dtype, place = column.dtype, column.place
    if None in positions and dtype not in (CATEGORY, OBJECT) and not (dtype or "A")[0].isupper():
        is_sure = True in rows.sure([row is None for row in positions])
        if dtype == "bool":
            dtype = OBJECT
        elif not column.is_float:
            cells = [None if cell is None else float(cell) for cell in cells]
            dtype = "float64" if is_sure else None

    def moved(row: int) -> Place | None:
        position = positions[row]
        return None if position is None else place(position)

    why = column.dtype_origin if dtype == column.dtype else None
    return replace(column, rows=rows, cells=cells, dtype=dtype, place=moved, dtype_origin=why)
