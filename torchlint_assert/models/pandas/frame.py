"""The data frame itself: its columns and its attributes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from torchlint_assert.data.tables import frames, literals, matrices
from torchlint_assert.data.tables.arrangement import Rows, Unclear
from torchlint_assert.data.tables.columns import Column, column_behind, column_of
from torchlint_assert.data.tables.pending import Pending
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    BOOL,
    CODE,
    NONE,
    Array,
    Call,
    Const,
    Function,
    Instance,
    Interpreter,
    List,
    Native,
    Seq,
    Shape,
    Slice,
    Unknown,
    Value,
    as_array,
    each_position,
    is_same,
    models,
    plain,
    selection,
    shapes,
    text,
)
from torchlint_assert.models.arrays.casting import cast, dtype_from
from torchlint_assert.models.pandas import shared_memory
from torchlint_assert.models.tables import registration
from torchlint_assert.models.tables.subscripts import pick_by

DataFrame = models.define("pandas.DataFrame", also=["pandas.core.frame.DataFrame"])
DataFrame.is_opaque = True
F = TypeVar("F", bound=Callable[..., Any])
ACROSS = (1, "columns")
"""The values of `axis` that mean the columns."""
_NO_COLUMNS = ("T", "dtypes", "ndim", "style", "plot", "attrs", "axes")
_EDITING_METHODS = ("update", "isetitem", "set_value", "_set_value", "_update_inplace")
_METHODS_WITHOUT_A_MODEL = """
    agg aggregate bfill boxplot corr count cov cumsum describe eval explode ffill filter hist info
    interpolate items mask mean median melt memory_usage mode pivot pivot_table quantile rank
    reindex rename_axis rolling shift stack std sum transform transpose unstack update var where
"""


def unknown_part(it: Interpreter, frame: Instance) -> Unknown:
    origin = it.origin(f"what `{CODE}` gives is not known", frames.unseen_of(frame).origin)
    return Unknown(origin, about=frames.about_table(it, frame), library="pandas")


def edit_cells(it: Interpreter, frame: Instance, changed: Instance) -> None:
    with shared_memory.in_place(it, frame, None):
        frames.become(it, frame, changed)


def changing(*names: str, edits_cells: bool = False) -> Callable[[F], F]:
    """Registers a method that gives a changed frame, or makes the change `inplace`.

    The model has the real method's signature, as in `tables.registration`. Where it does not apply,
    the one that was registered before it does, and in the end nothing is known of the frame.
    """

    def register(change: F) -> F:
        for name in names:
            earlier = DataFrame.slots.pop(name, None)
            DataFrame.method(name, takes_choices=False)(
                _changer(registration.attempt(change), earlier, edits_cells)
            )
        return change

    return register


def _changer(
    change: Callable[[Interpreter, Call], Any], earlier: Value | None, edits_cells: bool = False
) -> Callable[[Interpreter, Instance, Call], Value | None]:
    def method(it: Interpreter, frame: Instance, call: Call) -> Value | None:
        plain, is_in_place = registration.without_inplace(call)
        changed: Value | None = None if is_in_place is ... else change(it, plain.prepend(frame))
        if changed is None and isinstance(earlier, Native):
            return earlier.model(it, call.prepend(frame))
        changed = changed or frames.without_knowledge(it, frame)
        if is_in_place is not False and isinstance(changed, Instance):
            (edit_cells if edits_cells else frames.become)(it, frame, changed)
        return changed

    return method


def loosely(*names: str) -> Callable[[Callable[[Interpreter, Instance], Instance]], None]:
    """What a method does to a frame whatever its arguments are."""

    def register(change: Callable[[Interpreter, Instance], Instance]) -> None:
        def model(it: Interpreter, call: Call) -> Instance | None:
            frame = call.args[0]
            return change(it, frame) if isinstance(frame, Instance) else None

        DataFrame.method(*names)(_changer(model, None))

    return register


def table_of(it: Interpreter, rows: Rows, columns: dict[Any, Column]) -> Instance:
    unseen = replace(frames.unseen_column(), shape=shapes.of_rank(1))
    blank = frames.new_table(it, DataFrame, {}, unseen, rows)
    lined_up = {name: Pending.of(replace(one, rows=rows)) for name, one in columns.items()}
    return frames.with_columns(it, blank, {**lined_up})


DataFrame.method("__len__")(lambda it, frame, call: frames.row_count(it, frame))


@DataFrame.method("__getitem__", takes_choices=False)
def select(it: Interpreter, frame: Instance, index: Value, /) -> Value:
    if isinstance(index, Const):
        return shared_memory.taken(it, frames.column(it, frame, index.value))
    if isinstance(index, Function):
        return it.item(frame, it.call_with(index, frame))
    cells = column_behind(index)
    if isinstance(index, Slice) or (
        isinstance(index, Array) and not (cells and str in cells.kinds)
    ):
        if isinstance(index, Slice) or index.dtype == BOOL:
            return some_of(it, frame, index, by_label=False)
        if index.kind == "series" and index.dtype.name is None and _has_each_row(it, frame, index):
            return frames.rows_where(it, frame, index)
        return unknown_part(it, frame)
    names = frames.names_in(it, index)
    if names is None:
        is_mask = isinstance(index, Unknown) and index.test is not None
        return frames.rows_where(it, frame, as_array(index)) if is_mask else unknown_part(it, frame)
    return with_names(it, frame, names)


def _has_each_row(it: Interpreter, frame: Instance, index: Array) -> bool:
    """A series that was computed from the frame's own rows is a mask, and no list of names."""
    is_own = not index.about.isdisjoint(frames.about_table(it, frame))
    count = frames.row_count(it, frame)
    return is_own and (index.shape.is_open or is_same(index.shape.size(0), count))


def with_names(it: Interpreter, frame: Instance, names: list[Any]) -> Instance:
    known = frames.snapshots(it, frame)
    chosen = {name: known.get(name) or frames.column(it, frame, name) for name in names}
    if len(chosen) < len(names):
        return frames.with_other_columns(it, frame, chosen)
    made = frames.with_columns(it, frame, chosen)
    frames.note_names(made, names)
    return made


def some_of(it: Interpreter, frame: Instance, index: Value, *, by_label: bool) -> Instance:
    """The rows that a mask, a slice or a list picks."""
    if isinstance(index, Array) and index.dtype == BOOL and not _is_random(it, frame, index):
        return frames.rows_where(it, frame, index)
    if isinstance(index, Slice) and index.is_whole:
        return frame
    try:
        pick = pick_by(it, frames.need_rows(it, frame), index, by_label=by_label)
    except Unclear:
        if isinstance(index, Array) and index.covers(frames.row_count(it, frame)):
            return frames.every_row_in_turn(it, frame)
        return frames.some_rows(it, frame, _blindly(it, frame, index))
    return frames.with_pick(it, frame, pick)


def _blindly(it: Interpreter, frame: Instance, index: Value) -> selection.Selection | None:
    if isinstance(index, Slice):
        return selection.by_slice(index, is_outermost=True)
    return selection.by_index(each_position(it, index), frames.about_table(it, frame))


def _is_random(it: Interpreter, frame: Instance, mask: Array) -> bool:
    is_drawn = mask.elements.everywhere and mask.elements.constant is None
    return is_drawn and frames.rows_of(it, frame) is not None


@DataFrame.method("__delitem__", takes_choices=False)
def _delete(it: Interpreter, frame: Instance, key: Value, /) -> Value:
    frames.become(it, frame, frames.dropped(it, frame, key))
    return NONE


@DataFrame.method("__setitem__")
def assign(it: Interpreter, frame: Instance, key: Value, value: Value, /) -> Value:
    names = None if isinstance(key, Array) and key.dtype == BOOL else frames.names_in(it, key)
    if names is None:
        edit_cells(it, frame, frames.without_knowledge(it, frame))
    elif isinstance(key, Const):
        frames.set_column(it, frame, key.value, value)
    else:
        for name, part in zip(names, split_up(it, value, names), strict=True):
            frames.set_column(it, frame, name, part)
    return NONE


def split_up(it: Interpreter, value: Value, names: list[Any]) -> list[Value]:
    """What each of several columns gets from one assignment: the parts pair up by position."""
    if isinstance(value, Instance) and frames.is_table(value):
        own = list(frames.snapshots(it, value))
        if len(own) == len(names) and (frames.rows_of(it, value) or own == names):
            return [frames.column(it, value, name) for name in own]
    if isinstance(value, Array) and value.shape.rank == 2:
        return [it.item(value, Seq([Slice(), Const(at)])) for at in range(len(names))]
    return [value if isinstance(value, Const) else Unknown(about=value.about) for _ in names]


@DataFrame.method("__setattr__")
def _assign_attribute(it: Interpreter, frame: Instance, attribute: Value, value: Value, /) -> Value:
    name, columns = text(attribute), frames.snapshots(it, frame)
    rows = frames.rows_of(it, frame)
    if name == "columns":
        names = frames.names_in(it, value) or []
        made = frames.without_knowledge(it, frame)
        has_all = rows is not None or frames.noted_names(it, frame)[1]
        if has_all and len(set(names)) == len(names) == len(columns):
            made = frames.with_columns(it, frame, dict(zip(names, columns.values(), strict=True)))
            frames.note_names(made, names)
        frames.become(it, frame, made)
    elif name == "index":
        frames.become(it, frame, frames.relabelled(it, frame, None))
    elif rows is None or name in columns:
        assign(it, frame, attribute, value)
    return NONE


class Names(List):
    """`frame.columns`: a list, with the methods of a series."""

    __slots__ = ()

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if name == "values":
            return self
        if name in ("tolist", "to_list"):
            return Native(name, lambda it, call: List(self.content))
        if name in ("drop", "difference"):
            return Native(name, lambda it, call: self._without(it, call, name == "difference"))
        return it.attribute(literals.as_cells(it, self).array(), name)

    def item(self, it: Interpreter, index: Value) -> Value:
        if isinstance(index, Const | Slice):
            return super().item(it, index)
        return it.item(literals.as_cells(it, self).array("ndarray"), index)

    def _without(self, it: Interpreter, call: Call, is_sorted: bool) -> Value | None:
        gone = frames.names_in(it, call.value(0))
        if gone is None or len(call.everything()) > 1:
            return None
        kept = [name for name in literals.literal(it, self) if name not in gone]
        is_mixed = len(set(map(type, kept))) > 1
        return None if is_mixed else names_of(sorted(kept) if is_sorted else kept)

    def forget(self, it: Interpreter) -> None:
        """An index cannot be changed."""


def names_of(names: list[Any]) -> Names:
    return Names(Seq(map(Const, names)))


def labels_of(it: Interpreter, rows: Rows) -> Column:
    labels = column_of(it, list(rows.need_labels()))
    return replace(labels, rows=rows, name=rows.index.name)


def _is_method(name: str) -> bool:
    is_listed = name in _EDITING_METHODS or name in _METHODS_WITHOUT_A_MODEL.split()
    return is_listed or name.startswith(("to_", "_"))


@models.function(
    *(
        f"pandas.api.extensions.register_{kind}_accessor"
        for kind in ("dataframe", "series", "index")
    )
)
def _register_accessor(it: Interpreter, name: Value) -> None:
    """It adds code to pandas' classes, which may edit whatever it is used on."""
    it.change_the_rules()


@DataFrame.method("__getattr__")
def _attribute(it: Interpreter, frame: Instance, attribute: Value, /) -> Value:
    name = text(attribute) or ""
    if _is_method(name):
        return _Unfollowed(it, frame, name)
    if name in _NO_COLUMNS:
        return unknown_part(it, frame)
    is_absent = frames.rows_of(it, frame) is not None and name not in frames.snapshots(it, frame)
    # In a frame of unknown columns, a method that has no model looks like one of them.
    if is_absent:
        return _Unfollowed(it, frame, name)
    return shared_memory.taken(it, frames.column(it, frame, name))


class _Unfollowed(Unknown):
    """A method that has no model, or a column that is not there."""

    __slots__ = ("_frame", "_name")

    def __init__(self, it: Interpreter, frame: Instance, name: str) -> None:
        origin = None if _is_method(name) else frames.column(it, frame, name).origin
        super().__init__(origin, about=frames.about_table(it, frame), library="pandas")
        self._frame, self._name = frame, name

    def call(self, it: Interpreter, call: Call) -> Value | None:
        if self._name in _EDITING_METHODS or call.constant(None, "inplace", False) is not False:
            edit_cells(it, self._frame, frames.without_knowledge(it, self._frame))
        return None


@DataFrame.getter("columns")
@DataFrame.method("keys", "__iter__")
def _columns(it: Interpreter, frame: Instance) -> Value:
    if frames.rows_of(it, frame) is None:
        return Unknown(library="pandas")
    return names_of(frames.need_names(it, frame))


@DataFrame.method("__contains__")
def _has_column(it: Interpreter, frame: Instance, key: Value, /) -> Value:
    return it.compare("in", key, _columns(it, frame))


@DataFrame.getter("index")
def _index(it: Interpreter, frame: Instance) -> Value:
    try:
        return labels_of(it, frames.need_rows(it, frame)).array("ndarray")
    except Unclear:
        return unknown_part(it, frame)


@DataFrame.getter("shape")
def _shape(it: Interpreter, frame: Instance) -> Value:
    width: Value = shapes.new_size()
    if frames.rows_of(it, frame) is not None:
        count = len(frames.need_names(it, frame))
        width = Const(count, it.origin(f"the table has {count} columns"))
    return Seq([frames.row_count(it, frame), width], kind="size")


DataFrame.getter("empty")(
    lambda it, frame, call: it.compare("==", frames.row_count(it, frame), Const(0))
)


@DataFrame.getter("values")
def values_of(it: Interpreter, frame: Instance) -> Value:
    rows = frames.rows_of(it, frame)
    if not frames.is_flat(frame):
        return unknown_part(it, frame)
    if rows is not None:
        return shared_memory.as_view(it, matrices.of_columns(it, rows, frames.snapshots(it, frame)))
    if (picked := frames.as_matrix(it, frame)) is not None:
        return picked
    shape = Shape((frames.row_count(it, frame), shapes.new_size()))
    return Array("ndarray", shape, elements=frames.column_by_position(it, frame).elements)


@DataFrame.method("to_numpy", "__array__", takes_choices=False)
def _to_numpy(
    it: Interpreter, frame: Instance, dtype: Value | None = None, copy: Value | None = None
) -> Value | None:
    values = it.attribute(frame, "values")
    if dtype is None:
        return values
    wanted = dtype_from(it, dtype)
    return None if wanted is None else cast(it, as_array(values, "ndarray"), wanted)


@registration.function("numpy.array", "numpy.asarray")
def _as_ndarray(it: Interpreter, data: Value, dtype: Value = NONE) -> Value:
    if not isinstance(data, Instance) or data.cls is not DataFrame:
        raise Unclear
    return it.call_method(data, "to_numpy", dtype)


@DataFrame.method("pop", takes_choices=False)
def _pop(it: Interpreter, frame: Instance, item: Value) -> Value:
    taken = it.item(frame, item)
    frames.become(it, frame, frames.dropped(it, frame, item))
    return taken


@DataFrame.method("insert", takes_choices=False)
def _insert(it: Interpreter, frame: Instance, loc: Value, column: Value, value: Value) -> Value:
    position = plain(loc)
    names = list(frames.snapshots(it, frame))
    assign(it, frame, column, value)
    if isinstance(column, Const) and isinstance(position, int):
        names.insert(position, column.value)
        frames.become(it, frame, with_names(it, frame, list(dict.fromkeys(names))))
    else:
        frames.become(it, frame, frames.without_knowledge(it, frame))
    return NONE


loosely("copy")(frames.copy_of)


@changing("rename")
def _rename(
    it: Interpreter,
    frame: Instance,
    mapper: Value = NONE,
    *,
    columns: Value = NONE,
    axis: int | str = 0,
    errors: str = "ignore",
) -> Instance:
    if (mapper is NONE) == (columns is NONE) or (columns is NONE and axis not in ACROSS):
        raise Unclear
    return frames.renamed(it, frame, mapper if columns is NONE else columns)


@DataFrame.method("assign")
def _with_more(it: Interpreter, frame: Instance, call: Call) -> Instance:
    copy = frames.without_knowledge(it, frame) if call.more_kwargs else frames.copy_of(it, frame)
    for name, value in call.kwargs.items():
        made = it.call_with(value, copy) if isinstance(value, Function) else value
        frames.set_column(it, copy, name, made)
    return copy
