"""NumPy's ways to turn known columns into one another's shape, and to cut them up."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from torchlint_assert.data.tables import arrangement, literals, matrices, pending
from torchlint_assert.data.tables.arrangement import Unclear
from torchlint_assert.data.tables.columns import Column, column_behind, column_of
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    NONE,
    Array,
    Const,
    Interpreter,
    List,
    Seq,
    Slice,
    Value,
    as_array,
    models,
)
from torchlint_assert.models.tables import registration

_MOST_SUMMARISED = 64


def _refine(name: str, model: Callable[..., Value]) -> None:
    """As `registration.array_method`, for a receiver that may be a matrix."""
    general, exact = models.methods.pop(("ndarray", name)), registration.attempt(model)
    models.method("ndarray", name)(lambda it, call: exact(it, call) or general.model(it, call))


def _as_view(whole: Array, made: Array) -> Array:
    return replace(whole.view(made.shape, made.elements, is_whole=False), name=None)


def _reshape(it: Interpreter, array: Value, first: Any, second: Any = None) -> Value:
    sizes, whole = first if isinstance(first, list) else [first, second], as_array(array)
    column = column_behind(array)
    if sizes in ([-1], [-1, None]):
        return _flatten(it, array)
    if column is None or column.is_nested or sizes not in ([-1, 1], [column.rows.count, 1]):
        raise Unclear
    return _as_view(whole, matrices.matrix(it, column.rows, [pending.copied(array)], whole.dtype))


def _flatten(it: Interpreter, array: Value) -> Value:
    grid = matrices.grid_behind(array)
    if grid is None or len(grid.parts) != 1 or grid.rows.count < 2:
        raise Unclear
    return it.item(array, Seq([Slice(), Const(0)]))


def _flat_copy(it: Interpreter, array: Value) -> Value:
    return as_array(_flatten(it, array)).fresh()


def _to_lists(it: Interpreter, array: Value) -> Value:
    return List(matrices.as_lists(it, array))


_refine("reshape", _reshape)
_refine("ravel", _flatten)
_refine("squeeze", _flatten)
_refine("flatten", _flat_copy)
_refine("tolist", _to_lists)


@models.array_property("ndarray", "values")
def _values(it: Interpreter, array: Array) -> Value | None:
    """An index is modelled as an ndarray, which has no such attribute."""
    return array if column_behind(array) else None


models.method("ndarray", "to_numpy")(
    lambda it, call: None if call.rest().everything() else call.args[0]
)


@registration.function("numpy.split")
def _split(it: Interpreter, data: Value, cuts: Any) -> Value:
    is_known = column_behind(data) or matrices.grid_behind(data)
    if not is_known or not isinstance(cuts, list) or not all(type(cut) is int for cut in cuts):
        raise Unclear
    ends = pairwise([None, *cuts, None])
    return List(Seq(it.item(data, Slice(Const(start), Const(stop))) for start, stop in ends))


@registration.function("numpy.select")
def _select(it: Interpreter, condlist: Value, choicelist: Value, default: Value = NONE) -> Value:
    conditions, choices = (it.iterate(side).exact or () for side in (condlist, choicelist))
    if not conditions or len(conditions) != len(choices):
        raise Unclear
    result = Const(0) if default is NONE else default
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = it.call_with(models.lookup("numpy.where"), condition, choice, result)
    return result


def _shuffled(it: Interpreter, data: Value) -> Array:
    if not isinstance(data, Array):
        raise Unclear
    if (grid := matrices.grid_behind(data)) is not None:
        return matrices.picked(it, data, grid, arrangement.shuffled(grid.rows))
    column = literals.as_cells(it, data)
    return column.picked(arrangement.shuffled(column.rows)).array("ndarray")


@registration.function("numpy.random.permutation")
def _permuted(it: Interpreter, x: Value) -> Value:
    return _shuffled(it, x)


@registration.function("numpy.random.shuffle", "random.shuffle")
def _shuffle(it: Interpreter, x: Value) -> Value:
    as_array(x).overwrite(it, _shuffled(it, x))
    return NONE


def _extremes(name: str) -> Callable[..., Value]:
    def model(it: Interpreter, array: Value, axis: int) -> Value:
        grid = matrices.grid_behind(array)
        if grid is None or axis != 0 or as_array(array).kind != "ndarray":
            raise Unclear
        if len(grid.parts) > _MOST_SUMMARISED:
            raise Unclear
        columns = (it.item(array, Seq([Slice(), Const(at)])) for at in range(len(grid.parts)))
        ends = [literals.literal(it, it.call_method(column, name)) for column in columns]
        like = pending.exact(grid.parts[0])
        return column_of(it, ends, like, as_array(array).dtype.name).array("ndarray")

    return model


for _name in ("max", "min"):
    _refine(_name, _extremes(_name))
    registration.function(f"numpy.{_name}", f"numpy.a{_name}")(_extremes(_name))


@registration.array_method("tensor", "split")
def _pieces(it: Interpreter, column: Column, sizes: Value) -> Value:
    piece = column.picked(arrangement.fold(column.rows)).array("tensor")
    return Seq.of(piece)
