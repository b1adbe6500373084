"""Categories and their codes: `Categorical`, `factorize`, `cut` and dummies."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from torchlint_assert.data.events import FloatsAccepted
from torchlint_assert.data.formats.sheet import OBJECT, Cell
from torchlint_assert.data.tables import frames, literals
from torchlint_assert.data.tables.arrangement import Unclear
from torchlint_assert.data.tables.columns import CATEGORY, Column, column_behind, column_of
from torchlint_assert.data.tables.pending import Pending
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    CODE,
    NONE,
    Array,
    Call,
    Elements,
    Instance,
    Interpreter,
    Kind,
    Native,
    Origin,
    Seq,
    Unknown,
    Value,
    aliases,
    as_array,
    distinct,
    is_none,
    models,
    numbering,
    shapes,
    text,
)
from torchlint_assert.models.arrays.casting import dtype_here
from torchlint_assert.models.arrays.reductions import count_distinct
from torchlint_assert.models.pandas import (
    installed_pandas,
    series,  # noqa: F401 (for its `astype`)
)
from torchlint_assert.models.pandas.frame import DataFrame
from torchlint_assert.models.tables import registration
from torchlint_assert.models.tables.summaries import firsts, in_order, numbered

_CODE_DTYPES = ((2**7 - 1, "int8"), (2**15 - 1, "int16"), (math.inf, "int32"))
_MOST_BINS = 1024
_MOST_DUMMIES = 512


def present_values(column: Column) -> list[Cell]:
    if column.is_nested:
        raise Unclear
    return [cell for cell in column.values() if cell is not None]


def categorical(it: Interpreter, column: Column, given: Column | None = None) -> Column:
    it.emit(FloatsAccepted(column.about))
    if given is None:
        categories = column.categories or in_order(present_values(column))
        return replace(column, dtype=CATEGORY, categories=categories)
    given.rows.need_exact()
    known = set(given.cells)
    if None in known or len(known) < given.rows.count:
        raise Unclear
    kept = column.each(lambda cell: cell if cell in known else None)
    origin = it.origin(
        "a value outside the categories given here goes missing", column.origin, given.origin
    )
    is_lossy = not known.issuperset(set(column.distinct) - {None})
    return replace(
        column,
        cells=kept,
        dtype=CATEGORY,
        categories=given.cells,
        origin=origin if is_lossy else column.origin,
    )


@dataclass(frozen=True, slots=True, eq=False)
class _CategoricalDtype(Value):
    categories: Value


@models.function("pandas.CategoricalDtype", "pandas.api.types.CategoricalDtype")
def _categorical_dtype(
    it: Interpreter, categories: Value = NONE, ordered: Value | None = None
) -> Value:
    return _CategoricalDtype(categories)


_as_other_type = models.methods.pop(("series", "astype"))


@models.method("series", "astype")
def _any_astype(it: Interpreter, call: Call) -> Value | None:
    if len(call.everything()) == 2 and text(call.value(1, "dtype")) == CATEGORY:
        return _any_categorical(it, call.args[0], "series")
    return _as_other_type.model(it, call)


@models.function("pandas.Categorical")
def _of_any_values(it: Interpreter, values: Value, *, ordered: Value | None = None) -> Value | None:
    return _any_categorical(it, values, "ndarray")


@registration.array_method("series", "astype")
def _astype(it: Interpreter, column: Column, dtype: Value) -> Column:
    if isinstance(dtype, _CategoricalDtype):
        return _from_values(it, column, dtype.categories)
    if text(dtype) != CATEGORY:
        raise Unclear
    return categorical(it, column)


@registration.function("pandas.Categorical")
def _from_values(
    it: Interpreter, values: Column, categories: Value = NONE, ordered: bool = False
) -> Column:
    return categorical(
        it, values, None if is_none(categories) else literals.as_cells(it, categories)
    )


@dataclass(frozen=True, slots=True, eq=False)
class _Categories:
    """The maker of the origin of a categorical column whose cells we don't know."""

    values: Array
    count: Value

    def member(self, it: Interpreter, array: Array, name: str, kind: Kind) -> Value:
        if name == "categories":
            names = Array("ndarray", shapes.Shape((self.count,)), elements=self.values.elements)
            return distinct.as_member(names, self.count)
        codes = _codes(it, self.values, self.count)
        own = array.elements
        is_whole = own.largest == self.values.elements.largest and not (own.doubt or own.is_batch)
        elements = codes if is_whole else codes.unwitnessed()
        shape = array.shape if array.shape.rank == 1 else shapes.of_rank(1)
        return Array(kind, shape, dtype_here(it, "int32"), elements, name=array.name)


def _any_categorical(it: Interpreter, values: Value, kind: Kind) -> Value | None:
    if not isinstance(values, Array) or column_behind(values) is not None:
        return None
    if not isinstance(values.origin and values.origin.maker, _Categories):
        made = _Categories(values, count_distinct(it, values, skips_missing=True))
        origin = Origin(None, parents=(values.origin,), maker=made)
        values = replace(values, elements=values.elements.because(origin))
    return values.fresh(kind=kind)


def _member(it: Interpreter, array: Array, name: str, kind: Kind) -> Value | None:
    column = column_behind(array)
    made = array.origin and array.origin.maker
    if column is None and isinstance(made, _Categories) and name in ("codes", "categories"):
        return made.member(it, array, name, kind)
    if column is None or column.categories is None:
        return Unknown(array.origin, about=array.about, library="pandas")
    categories = column.categories
    if name == "categories":
        return column_of(it, categories, column).array("ndarray")
    if name == "codes":
        dtype = next(dtype for limit, dtype in _CODE_DTYPES if len(categories) < limit)
        return numbered(it, column, categories, dtype).array(kind)
    if name == "remove_unused_categories":
        used = [one for one in categories if one in column.distinct]
        made = replace(column, categories=used).array(kind)
        return Native(name, lambda it, call: made if column.rows.is_all else None)
    if name in ("set_categories", "reorder_categories"):
        setter = registration.attempt(_from_values)

        def with_categories(it: Interpreter, call: Call) -> Value | None:
            made = setter(it, call.prepend(array))
            return made.array(kind) if isinstance(made, Column) else None

        return Native(name, with_categories)
    return Unknown(array.origin, about=array.about, library="pandas")


@dataclass(frozen=True, slots=True, eq=False)
class _Accessor(Value):
    array: Array

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        return _member(it, self.array, name, "series")


models.array_property("series", "cat")(lambda it, array: _Accessor(array))
for _name in ("codes", "categories"):
    models.array_property("ndarray", _name)(
        lambda it, array, name=_name: _member(it, array, name, "ndarray")  # type: ignore[misc]
    )


def _codes(it: Interpreter, values: Array, count: Value) -> Elements:
    origin = it.origin(f"`{CODE}` numbers the distinct values from 0", values.origin)
    elements = replace(it.index_below(count).elements, is_batch=False, origin=origin)
    if values.elements.table is None and not values.elements.is_whole:
        # A missing value would get -1.
        elements = replace(elements, low=-1, table=None)
    return numbering.as_codes(elements, count)


@models.method("series", "factorize")
@models.function("pandas.factorize")
@aliases(values="self")
def _factorize_any(it: Interpreter, values: Value, sort: Value | None = None) -> Value:
    values = as_array(values, "series")
    it.emit(FloatsAccepted(values.about))
    count = count_distinct(it, values, skips_missing=True)
    elements = _codes(it, values, count)
    codes = Array(
        "ndarray", shapes.Shape((values.shape.size(0),)), dtype_here(it, "int64"), elements
    )
    return Seq(
        [codes, Array("ndarray", shapes.Shape((count,)), elements=values.elements.rearranged())]
    )


@registration.array_method("series", "factorize")
@registration.function("pandas.factorize")
def _factorize(it: Interpreter, values: Column, sort: bool = False) -> Value:
    distinct = present_values(values)
    if sort and values.categories is None:
        distinct = in_order(distinct)
    elif sort or not values.rows.is_ordered:
        raise Unclear
    it.emit(FloatsAccepted(values.about))
    parts = numbered(it, values, distinct), firsts(it, values, distinct)
    return Seq(part.array("ndarray") for part in parts)


def _binning(name: str) -> Callable[..., Value]:
    def model(it: Interpreter, x: Value, *args: Any, **options: Any) -> Value:
        column = literals.as_cells(it, x)
        bins = args[0] if args else options.get("bins", options.get("q"))
        count = len(bins) if isinstance(bins, list) else bins
        if type(count) is not int or count > _MOST_BINS or column.dtype == CATEGORY:
            raise Unclear

        def work(values: Any) -> Any:
            with installed_pandas.pandas() as pd:
                return getattr(pd, name)(values, *args, **options)

        # Even bins depend on the extremes, and quantiles on every row.
        if not isinstance(bins, list):
            column.values()
        made = (installed_pandas.as_a_whole if name == "qcut" else installed_pandas.by_value)(
            it, column, work
        )
        it.emit(FloatsAccepted(column.about))
        return made.array("series" if isinstance(x, Array) and x.kind == "series" else "ndarray")

    return model


for _name in ("cut", "qcut"):
    registration.function(f"pandas.{_name}")(_binning(_name))


@registration.function("pandas.get_dummies")
def _dummies(
    it: Interpreter,
    data: Value,
    *,
    columns: Any = None,
    drop_first: bool = False,
    dtype: Value = NONE,
) -> Value:
    if isinstance(data, Instance):
        rows, kept = frames.need_rows(it, data), frames.snapshots(it, data)
        sources = {
            n: frames.need_cells(it, data, n) for n in (kept if columns is None else columns)
        }
        if columns is None:
            sources = {n: c for n, c in sources.items() if c.dtype in (OBJECT, CATEGORY)}
        unseen = frames.unseen_of(data)
    else:
        source = literals.as_cells(it, data)
        rows, kept, sources = source.rows, {}, {None: source}
        unseen = replace(frames.unseen_column(), shape=shapes.of_rank(1))
    made = {name: value for name, value in kept.items() if name not in sources}
    for name, column in sources.items():
        categories = categorical(it, column).categories or ()
        if len(made) + len(categories) > _MOST_DUMMIES:
            raise Unclear
        for one in categories[drop_first:]:
            flags = Pending.of(column.changed(it, column.each(lambda c, one=one: c == one), "bool"))  # type: ignore[misc]
            value = flags if is_none(dtype) else it.call_method(flags.array, "astype", dtype)
            made[one if name is None else f"{name}_{one}"] = value
    return frames.with_columns(it, frames.new_table(it, DataFrame, {}, unseen, rows), made)
