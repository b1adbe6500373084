"""Methods that choose or reorder rows, for frames and series alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

from torchlint_assert.data.chance import RandomPart
from torchlint_assert.data.formats.sheet import OBJECT
from torchlint_assert.data.tables import arrangement, frames, literals, pending, seeded
from torchlint_assert.data.tables.arrangement import Index, Pick, Rows, Unclear
from torchlint_assert.data.tables.columns import Column, column_behind, need_column, paired
from torchlint_assert.data.tables.frames import filter_origin
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    FALSE,
    NONE,
    Array,
    Call,
    Const,
    Instance,
    Interpreter,
    Unknown,
    Value,
    is_none,
    models,
    plain,
    selection,
)
from torchlint_assert.models.pandas import installed_pandas
from torchlint_assert.models.pandas.frame import ACROSS, DataFrame, changing, labels_of, loosely
from torchlint_assert.models.tables import registration

Chooser = Callable[..., Pick]

loosely("nlargest", "nsmallest")(frames.some_rows)
loosely("dropna", "drop_duplicates")(partial(frames.some_rows, how=selection.NOT_SKIPPED))
loosely("head", "tail")(partial(frames.some_rows, how=selection.FIRST))
loosely("sort_index")(frames.all_rows_reordered)
loosely("sort_values")(partial(frames.all_rows_reordered, is_sorted=True))
loosely("set_index", "reset_index")(
    lambda it, frame: frames.with_other_columns(it, frame, frames.snapshots(it, frame))
)
models.method("series", "reset_index")(
    lambda it, call: (
        call.args[0] if "drop" in call.kwargs and not column_behind(call.args[0]) else None
    )
)


def _rows(it: Interpreter, data: Value) -> Rows:
    return frames.need_rows(it, data) if isinstance(data, Instance) else need_column(data).rows


def _keys(it: Interpreter, data: Value, names: Any) -> list[Column]:
    if not isinstance(data, Instance):
        return [need_column(data)]
    listed = frames.need_names(it, data) if names is None else names
    if listed == []:
        raise Unclear
    return [
        frames.need_cells(it, data, n) for n in (listed if isinstance(listed, list) else [listed])
    ]


def _choosing(*names: str) -> Callable[[Chooser], Chooser]:
    def register(choose: Chooser) -> Chooser:
        @wraps(choose)
        def model(it: Interpreter, data: Value, *args: Any, **kwargs: Any) -> Value | Column:
            pick = choose(it, data, *args, **kwargs)
            pick = pick.renumbered() if kwargs.get("ignore_index") else pick
            if isinstance(data, Instance):
                return frames.with_pick(it, data, pick)
            return need_column(data).picked(pick)

        changing(*names)(model)
        registration.array_method("series", *names)(model)
        return choose

    return register


@_choosing("head")
def _head(it: Interpreter, data: Value, n: int = 5) -> Pick:
    if not isinstance(n, int):
        raise Unclear
    return arrangement.sliced(_rows(it, data), slice(n), filter_origin(it))


@_choosing("tail")
def _tail(it: Interpreter, data: Value, n: int = 5) -> Pick:
    if not isinstance(n, int) or not n:
        raise Unclear
    return arrangement.sliced(_rows(it, data), slice(-n, None), filter_origin(it))


@_choosing("dropna")
def _dropna(
    it: Interpreter,
    data: Value,
    *,
    axis: int | str = 0,
    how: str = "any",
    subset: Any = None,
    ignore_index: bool = False,
) -> Pick:
    if axis in ACROSS:
        raise Unclear
    rows, (keys, is_every_key) = _rows(it, data), _known_keys(it, data, subset)
    if not is_every_key and how == "all":
        raise Unclear
    pick = _without_gaps(it, rows, keys, how)
    return pick if is_every_key else _and_others(pick, "unless dropna drops all such rows")


def _known_keys(it: Interpreter, data: Value, names: Any) -> tuple[list[Column], bool]:
    if names is not None or not isinstance(data, Instance):
        return _keys(it, data, names), True
    parts = [pending.exact(part) for part in frames.snapshots(it, data).values()]
    keys = [paired(_rows(it, data), part, by_label=False) for part in parts if part]
    return keys, len(keys) == len(parts)


def _and_others(pick: Pick, doubt: str) -> Pick:
    """A column whose cells are not known may cost further rows."""
    return replace(pick, rows=arrangement.most(pick.rows, doubt).rows)


def _without_gaps(it: Interpreter, rows: Rows, keys: list[Column], how: str) -> Pick:
    gappy = [key.cells for key in keys if key.has_missing]
    if not gappy or (how == "all" and len(gappy) < len(keys)):
        return Pick(rows, rows)
    limit = len(gappy) if how == "all" else 1
    kept = (row.count(None) < limit for row in zip(*gappy, strict=True))
    return arrangement.where(rows, kept, it.origin("the rows with missing values are dropped here"))


def _repeated(keys: Sequence[Column], keep: str | bool) -> list[bool]:
    with installed_pandas.pandas():
        flags: list[bool] = installed_pandas.frame(keys).duplicated(keep=keep).tolist()
    # A row that was not read may repeat any of these.
    if any(flags) or not keys[0].rows.is_complete:
        keys[0].rows.need_exact()
    return flags


@_choosing("drop_duplicates")
def _drop_duplicates(
    it: Interpreter,
    data: Value,
    subset: Any = None,
    *,
    keep: str | bool = "first",
    ignore_index: bool = False,
) -> Pick:
    rows, (keys, is_every_key) = _rows(it, data), _known_keys(it, data, subset)
    # A row that was not read may take the place of any of these.
    if not rows.is_complete and (keep != "first" or not rows.is_ordered):
        return arrangement.unfollowed(rows)
    if len(set(zip(*(key.cells for key in keys), strict=True))) == rows.count:
        return Pick(rows, rows)
    if not is_every_key or not rows.is_exact:
        return arrangement.most(rows, "unless all such rows are dropped as duplicates")
    repeated = _repeated(keys, keep)
    return arrangement.where(_rows(it, data), (not one for one in repeated), filter_origin(it))


@registration.class_method(DataFrame, "duplicated")
@registration.array_method("series", "duplicated")
def _duplicated(it: Interpreter, data: Value, subset: Any = None, *, keep: Any = "first") -> Column:
    keys = _keys(it, data, subset)
    return keys[0].changed(it, _repeated(keys, keep), "bool")


@_choosing("sort_values")
def _sort_values(
    it: Interpreter,
    data: Value,
    by: Any = None,
    *,
    ascending: Any = True,
    kind: str = "quicksort",
    na_position: str = "last",
    ignore_index: bool = False,
) -> Pick:
    rows, keys = _rows(it, data), _keys(it, data, by)
    is_stable = len(keys) > 1 or kind in ("stable", "mergesort")
    return _sorted(rows, keys, is_stable=is_stable, ascending=ascending, na_position=na_position)


@_choosing("sort_index")
def _sort_index(it: Interpreter, data: Value, *, ascending: bool = True) -> Pick:
    rows = _rows(it, data)
    return _sorted(rows, [labels_of(it, rows)], is_stable=False, ascending=ascending)


def _sorted(rows: Rows, keys: list[Column], *, is_stable: bool, **options: Any) -> Pick:
    with installed_pandas.pandas():
        table = installed_pandas.frame(keys)
        order = table.sort_values([*table.columns], kind="stable", **options).index.tolist()
        has_ties = table.duplicated().any()
    pick = arrangement.at(rows, order)
    is_known = rows.is_complete and (not has_ties or (is_stable and rows.is_ordered))
    return replace(
        pick, rows=replace(pick.rows, is_ordered=is_known, is_shuffled=False, is_sorted=True)
    )


@DataFrame.method("sample")
def _any_sample(
    it: Interpreter,
    frame: Instance,
    n: Value | None = None,
    frac: Value | None = None,
    replace: Value = FALSE,
) -> Instance:
    is_shuffle = plain(frac) == 1 and plain(replace) is False
    return (
        frames.all_rows_reordered(it, frame)
        if is_shuffle
        else frames.some_rows(it, frame, selection.SAMPLED)
    )


@_choosing("sample")
def _sample(
    it: Interpreter,
    data: Value,
    n: int | None = None,
    frac: float | None = None,
    replace: bool = False,
    *,
    random_state: Value = NONE,
    ignore_index: bool = False,
) -> Pick:
    rows = _rows(it, data)
    if replace or not 0 <= (frac or 0) <= 1:
        raise Unclear
    size = round(frac * rows.count) if frac is not None else 1 if n is None else n
    if not 0 < size <= rows.count or (frac is None and not rows.is_all):
        raise Unclear
    seed = random_state.value if isinstance(random_state, Const) else None
    if rows.is_exact and seeded.is_seed(seed):
        order = seeded.Generator(seed).shuffled(range(rows.count))[:size]
        return arrangement.at(rows, order, seeded.origin(it))
    if size == rows.count:
        return arrangement.shuffled(rows)
    return arrangement.drawn(rows, size / rows.count, RandomPart((rows.order, object()), 0, 2))


@DataFrame.method("drop")
def _drop_anything(it: Interpreter, frame: Instance, call: Call) -> Instance:
    axis = call.constant(1, "axis", 0)
    made = frame
    if "columns" in call.kwargs or axis in (*ACROSS, ...):
        made = frames.dropped(it, frame, call.value(0, "columns", "labels"))
    if "index" in call.kwargs or axis is ... or made is frame:
        made = frames.some_rows(it, made)
    if call.constant(None, "inplace", False) is not False:
        frames.become(it, frame, made)
    return made


@_choosing("drop")
def _drop(
    it: Interpreter, data: Value, labels: Value = NONE, *, axis: Any = 0, index: Value = NONE
) -> Pick:
    if axis in ACROSS:
        raise Unclear
    rows, given = _rows(it, data), index if is_none(labels) else labels
    own = rows.need_labels()
    if isinstance(given, Const):
        gone = {given.value}
    elif (listed := literals.as_cells(it, given)).rows.draw is None:
        gone = set(listed.values())
    else:
        return _other_part(rows, listed)
    return arrangement.where(rows, (label not in gone for label in own), filter_origin(it))


def _other_part(rows: Rows, labels: Column) -> Pick:
    """`frame.drop(sample.index)` is the rest of a random split."""
    draw = labels.rows.draw
    is_whole = rows.is_all and list(labels.cells) == list(rows.need_labels())
    if draw is None or not is_whole or len(labels.distinct) < rows.count or len(draw.parts) != 1:
        raise Unclear
    (part,) = draw.parts
    pick = arrangement.drawn(rows, 1 - draw.chance, replace(part, position=1 - part.position))
    return replace(pick, rows=replace(pick.rows, is_shuffled=False))


@changing("reset_index")
def _reset_index(it: Interpreter, frame: Instance, *, drop: bool = False) -> Instance:
    if drop and frames.rows_of(it, frame) is None:
        return frames.copy_of(it, frame)
    rows = frames.need_rows(it, frame)
    made = frames.relabelled(it, frame, rows.renumbered().index)
    if not drop:
        name = "index" if rows.index.name is None else rows.index.name
        if name in frames.need_names(it, frame):
            raise Unclear
        it.call_method(made, "insert", Const(0), Const(name), it.attribute(frame, "index"))
    return made


@registration.array_method("series", "reset_index")
def _renumber(it: Interpreter, column: Column, *, drop: bool = False) -> Column:
    if not drop:
        raise Unclear
    return replace(column, rows=column.rows.renumbered())


@changing("set_index")
def _set_index(it: Interpreter, frame: Instance, keys: str | int, *, drop: bool = True) -> Instance:
    labels = frames.need_cells(it, frame, keys)
    made = frames.relabelled(it, frame, Index(labels.cells, name=keys))
    return frames.dropped(it, made, Const(keys)) if drop else made


@models.array_property("series", "index")
def _series_index(it: Interpreter, series: Array) -> Value:
    try:
        return labels_of(it, need_column(series).rows).array("ndarray")
    except Unclear:
        return Unknown(about=series.about, library="pandas")


@registration.array_method("series", "explode")
def _explode(it: Interpreter, column: Column) -> Column:
    column.rows.need_all()
    lists = [cell or (None,) if isinstance(cell, tuple) else (cell,) for cell in column.cells]
    pick = arrangement.at(column.rows, (row for row, items in enumerate(lists) for _ in items))
    return column.picked(pick).changed(it, [item for items in lists for item in items], OBJECT)
