"""Methods of a series that change its values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from torchlint_assert.data.events import FloatsAccepted
from torchlint_assert.data.formats.sheet import OBJECT, Cell
from torchlint_assert.data.packing import array_from
from torchlint_assert.data.tables import cells, literals
from torchlint_assert.data.tables.arrangement import Index, Unclear
from torchlint_assert.data.tables.columns import CATEGORY, Column, column_of
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_DTYPE,
    FALSE,
    NONE,
    SCALAR,
    AnyModel,
    Array,
    Call,
    Const,
    Dict,
    Interpreter,
    List,
    Native,
    Seq,
    Unknown,
    Value,
    as_array,
    integer,
    models,
    number,
    numbering,
    plain,
    scalar,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.binning import likely_codes
from torchlint_assert.models.arrays.casting import cast_column, dtype_here
from torchlint_assert.models.tables import registration
from torchlint_assert.models.tables.cell_assignment import refilled
from torchlint_assert.models.tables.operators import operand

_OPERATORS = {"add": "+", "sub": "-", "subtract": "-", "mul": "*", "floordiv": "//", "mod": "%"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ABSENT: Any = object()


def is_text_dtype(dtype: Value) -> bool:
    name = dtype.name.removeprefix("builtins.") if isinstance(dtype, Native) else text(dtype)
    return (
        name in ("str", "string", "object", "O") or getattr(dtype, "name", "") == "builtins.object"
    )


@models.method("series", "map", "apply")
def _map_any(it: Interpreter, call: Call) -> Value | None:
    series, how = as_array(call.args[0]), call.value(1, "arg", "func")
    cell = series.fresh(kind="scalar", shape=SCALAR, name=None)
    if isinstance(how, Dict) and isinstance(table := how.entries(it), numbering.Numbering):
        elements = table.looked_up(series.elements)
        mapped: Value = scalar(replace(elements, about=elements.about | series.about))
    elif isinstance(how, Dict):
        is_traced = cell.elements.table is not None
        mapped = it.item(
            how.entries(it), cell if is_traced else Unknown(cell.origin, about=cell.about)
        )
    elif len(call.everything()) == 2 and not isinstance(how, Array):
        # Cells of an untraced column may be text.
        is_numeric = cell.dtype.name is not None
        mapped = it.call_with(
            how, cell if is_numeric else Unknown(cell.origin, about=cell.about, library="pandas")
        )
    else:
        return None
    each = array_from(it, mapped, "series")
    made = each.fresh(
        kind="series", shape=each.shape.stacked(series.shape.size(0)), name=series.name
    )
    if isinstance(how, Dict) and not made.dtype.is_float:
        # One value that is no key would make it float.
        return replace(made, dtype=ANY_DTYPE)
    if isinstance(how, Native) and how.name == "builtins.float":
        return cast_column(it, series, made.dtype)
    return made


@registration.array_method("series", "map", "apply")
def _map(
    it: Interpreter, column: Column, func: Value, na_action: Any = None, *, args: Value = NONE
) -> Value | Column:
    if (isinstance(func, Native) and func.name == "builtins.float") or na_action is not None:
        raise Unclear
    if isinstance(func, Array | Dict):
        mapping = _mapping(it, func)
        if (bool in column.kinds) != (bool in set(map(type, mapping))):
            return Unknown(column.origin, about=column.about, library="pandas")
        return _recoded(it, column, column.each(mapping.get))
    extra = () if args is NONE else it.iterate(args).exact
    if extra is None:
        raise Unclear
    results = cells.mapped(it, column, lambda cell: it.call_with(func, cell, *extra))
    if isinstance(results, Array):
        return results.fresh(kind="series", name=column.array().name)
    return _recoded(it, column, results)


def _mapping(it: Interpreter, table: Value) -> dict[Cell, Cell]:
    if isinstance(table, Dict):
        mapping: dict[Cell, Cell] = literals.literal(it, table)
        if table.kind != "dict" or not all(map(literals.is_cell, mapping.values())):
            raise Unclear
        return mapping
    column = literals.as_cells(it, table)
    column.rows.need_all()
    return dict(zip(column.rows.need_labels(), column.cells, strict=True))


def _recoded(it: Interpreter, column: Column, results: Sequence[Cell]) -> Column:
    made = column.changed(it, results)
    if column.dtype == CATEGORY:
        # It stays categorical if no two categories meet, and either way has these values.
        is_plain = set(column.categories or ()) == set(column.distinct) and not made.has_missing
        return made if is_plain else replace(made, dtype=None)
    return made


@models.method("series", "replace")
def _replace_any(
    it: Interpreter,
    array: Value,
    /,
    to_replace: Value,
    value: Value = NONE,
    *,
    inplace: Value = FALSE,
) -> Value | None:
    series = as_array(array)
    if isinstance(to_replace, Dict) and value is NONE:
        pairs = to_replace.entries(it).known.values()
        old, new = [key for key, _ in pairs], [one for _, one in pairs]
    elif isinstance(to_replace, Dict) or isinstance(value, Dict):
        return None
    else:
        old, new = (list(_listed(it, side)) for side in (to_replace, value))
    is_plain = all(isinstance(key, Const) for key in old) and bool(old)
    gone = set(map(number, old))
    kept = [one for one in series.elements.candidates if is_plain and one not in gone]
    # What a missing cell is marked with is usually filtered out later.
    made = [found for one in new if (found := integer(one)) is not None and found >= 0]
    doubt = "if the column has each value that is replaced"
    result = series.fresh(elements=likely_codes(it, series, [*kept, *made], doubt), dtype=ANY_DTYPE)
    return result if plain(inplace) is False else series.overwrite(it, result)


def _listed(it: Interpreter, value: Value) -> Sequence[Value]:
    return (it.iterate(value).exact or ()) if isinstance(value, List | Seq) else [value]


@registration.array_method("series", "replace")
def _replace(it: Interpreter, column: Column, to_replace: Any, value: Any = _ABSENT) -> Column:
    if isinstance(to_replace, dict) and value is _ABSENT:
        pairs = list(to_replace.items())
    elif isinstance(to_replace, list) and isinstance(value, list) and len(value) == len(to_replace):
        pairs = list(zip(to_replace, value, strict=True))
    else:
        olds = to_replace if isinstance(to_replace, list) else [to_replace]
        pairs = [(old, value) for old in olds]
    if not all(literals.is_cell(side) for pair in pairs for side in pair):
        raise Unclear
    # True equals 1 in Python, but pandas tells them apart.
    is_bool = column.kinds == {bool}
    changes = {old: new for old, new in pairs if old is None or isinstance(old, bool) == is_bool}
    if changes.keys().isdisjoint(column.distinct):
        return column
    return refilled(it, column, column.each(lambda cell: changes.get(cell, cell)))


@models.method("series", "fillna")
def _fill_any(
    it: Interpreter, array: Value, /, value: Value, *, inplace: Value = FALSE
) -> Value | None:
    series = as_array(array)
    filler = as_array(value).elements
    elements = el.union([series.elements, replace(filler, seen=(), everywhere=False)])
    made = series.fresh(
        elements=elements, dtype=series.dtype if series.dtype.is_float else ANY_DTYPE
    )
    is_in_place = plain(inplace) is not False
    return series.overwrite(it, made) if is_in_place else made


@registration.array_method("series", "fillna")
def _fillna(it: Interpreter, column: Column, value: Value) -> Column:
    if not column.has_missing and column.rows.is_complete:
        return column
    fillers = operand(it, value, column, by_label=True)
    filled = [b if a is None else a for a, b in zip(column.cells, fillers, strict=True)]
    return refilled(it, column, filled)


def _keeping(keeps_true: bool) -> Callable[..., Column]:
    def model(it: Interpreter, column: Column, cond: Value, other: Value = NONE) -> Column:
        tests, others = (operand(it, side, column, by_label=True) for side in (cond, other))
        if set(map(type, tests)) != {bool}:
            raise Unclear
        rows = zip(column.cells, tests, others, strict=True)
        kept = [own if test == keeps_true else new for own, test, new in rows]
        return refilled(it, replace(column, about=column.about | cond.about | other.about), kept)

    return model


registration.array_method("series", "where")(_keeping(True))
registration.array_method("series", "mask")(_keeping(False))


def _operator(op: str) -> AnyModel:
    def model(it: Interpreter, series: Value, /, other: Value) -> Value | None:
        operate = it.compare if op in _COMPARISONS.values() else it.binary
        return operate(op, series, other)

    return model


for _name, _op in (_OPERATORS | _COMPARISONS).items():
    # The general model does not line the operands up by their labels.
    models.methods.pop(("series", _name), None)
    models.method("series", _name)(_operator(_op))


@registration.array_method("series ndarray", "astype")
def _astype(it: Interpreter, column: Column, dtype: Value) -> Column | Value:
    if text(dtype) in ("Int64", "Int32"):
        if str in column.kinds:
            return Unknown(column.origin, about=column.about, library="pandas")
        it.emit(FloatsAccepted(column.about))
        if any(isinstance(cell, float) and cell % 1 for cell in column.distinct):
            raise Unclear
        return column.changed(it, column.each(lambda c: c if c is None else int(c)), text(dtype))
    if text(dtype) in ("object", "O") or getattr(dtype, "name", "") == "builtins.object":
        return column.changed(it, column.cells, OBJECT)
    # Releases of pandas differ on whether a missing value becomes "nan".
    is_unsure = column.has_missing or column.dtype in (None, "float32") or column.is_nested
    if not is_text_dtype(dtype) or is_unsure:
        raise Unclear
    it.emit(FloatsAccepted(column.about))
    return column.changed(it, column.each(str), OBJECT)


@models.function("pandas.to_numeric")
def _any_to_numeric(
    it: Interpreter, arg: Value, errors: Value | None = None, downcast: Value | None = None
) -> Value | None:
    if plain(downcast) != "float":
        return None
    return cast_column(it, as_array(arg, "series"), dtype_here(it, "float32"))


@registration.array_method("series", "value_counts")
def _value_counts(it: Interpreter, column: Column, *, dropna: bool = True) -> Column:
    column.rows.need_all()
    counts = Counter(dict.fromkeys(column.categories or (), 0))
    counts.update(cell for cell in column.cells if cell is not None or not dropna)
    ranked = counts.most_common()
    made = column_of(it, [count for _, count in ranked], column, "int64")
    is_ordered = len(made.distinct) == len(ranked)
    index = Index([cell for cell, _ in ranked], name=column.name)
    return replace(made, rows=replace(made.rows, index=index, is_ordered=is_ordered), name="count")


@registration.array_method("series ndarray", "tolist", "to_list")
def _to_list(it: Interpreter, column: Column) -> Value:
    return cells.as_list(it, column)


@registration.array_method("series", "items")
def _items(it: Interpreter, column: Column) -> Value:
    labels = replace(column_of(it, list(column.rows.need_labels())), rows=column.rows)
    return cells.tuples(it, [labels, column])


@registration.array_method("series", "to_dict")
def _to_dict(it: Interpreter, column: Column) -> Value:
    return it.call_with(models.lookup("builtins.dict"), _items(it, column))


@registration.array_method("series", "rename")
def _rename(it: Interpreter, column: Column, index: Any) -> Column:
    if not isinstance(index, str):
        raise Unclear
    return replace(column, name=index)


models.array_property("series", "size")(lambda it, array: array.shape.size(0))
