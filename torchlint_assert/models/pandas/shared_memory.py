"""What a frame shares with the series and arrays that are taken from it.

Up to pandas 2, `frame["y"]` is a view, and a change in place to either shows in both. From pandas 3
on it is copied on the first write. Its `values` are a view in both.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from torchlint_assert.data.tables import frames
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    NONE,
    Array,
    Call,
    External,
    Instance,
    Interpreter,
    Memory,
    Unknown,
    Value,
    alternatives,
    as_array,
    models,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.project.releases import Change

COPY_ON_WRITE = Change("pandas", 3)
_OPTIONS = External("pandas.options.mode")


def _copies_on_write(it: Interpreter) -> bool:
    if not it.project.releases.is_before(COPY_ON_WRITE, it.main.folder):
        return True
    return it.attribute(_OPTIONS, "copy_on_write").truth(it) is True


@models.function("pandas.set_option")
def _set_option(it: Interpreter, call: Call) -> Value:
    for name, value in zip(call.args[::2], call.args[1::2], strict=False):
        if (text(name) or "").endswith("copy_on_write"):
            _OPTIONS.set_attribute(it, "copy_on_write", value)
    return NONE


class _Borrowed(Memory):
    """That of a series which has a frame's values until it is written to."""

    __slots__ = ("column",)

    def __init__(self, column: Array) -> None:
        super().__init__()
        self.column = column

    def note_write(self, it: Interpreter) -> None:
        column = as_array(self.column.current(it))
        if not column.elements.is_blank:
            it.project.releases.note_felt(COPY_ON_WRITE, it.main.folder)
        why = it.origin("pandas 3 makes this change to a copy, not to the frame", column.origin)
        column.overwrite(it, replace(column, elements=column.elements.because(why)))


def taken(it: Interpreter, column: Value) -> Value:
    """A column as the program gets it."""
    if not _copies_on_write(it):
        return column
    return it.spread(
        column,
        lambda one: (
            replace(one, memory=_Borrowed(one), written=None) if isinstance(one, Array) else one
        ),
    )


def _viewed(it: Interpreter) -> set[Memory]:
    found: set[Memory] = it.externals.derived.setdefault(_viewed, set())
    return found


def _in_frame(it: Interpreter, series: Array) -> Array:
    memory = series.memory
    if not isinstance(memory, _Borrowed) or "latest" in memory.slots:
        return series
    _viewed(it).add(memory.column.memory)
    return replace(series, memory=memory.column.memory, written=memory.column.written)


def _matrices(it: Interpreter) -> list[Array]:
    found: list[Array] = it.externals.derived.setdefault(_matrices, [])
    return found


def as_view(it: Interpreter, values: Array) -> Array:
    """Whether a frame's `values` are a view, and of which frames, depends on pandas' blocks."""
    _matrices(it).append(values)
    return values


_to_numpy = models.methods.pop(("series", "to_numpy")).model
models.array_property("series", "values")(
    lambda it, series: replace(_in_frame(it, series), kind="ndarray")
)
models.method("series", "to_numpy")(
    lambda it, call: _to_numpy(it, call.rest().prepend(_in_frame(it, as_array(call.args[0]))))
)


@contextmanager
def in_place(it: Interpreter, frame: Instance, names: Iterable[Any] | None) -> Iterator[None]:
    """Around a change to cells. Views see it, unless a column needs a wider dtype for it."""
    # The releases differ only for values that the program took from the frame before.
    taken_before = (
        view for name, view in frames.arrays_in_use(it, frame) if names is None or name in names
    )
    if any(not view.elements.is_blank for view in taken_before):
        it.project.releases.note_felt(COPY_ON_WRITE, it.main.folder)
    is_shared = not _copies_on_write(it)
    views = [
        (name, view)
        for name, view in frames.arrays_in_use(it, frame)
        if (names is None or name in names) and (is_shared or view.memory in _viewed(it))
    ]
    about = frames.about_table(it, frame)
    yield
    for matrix in _matrices(it):
        if not about.isdisjoint(matrix.about):
            matrix.overwrite(it, Unknown())
    for name, view in views:
        after = [as_array(one) for one in alternatives(frames.column(it, frame, name))]
        if all(one.memory is not view.memory for one in after):
            either = el.hull([view.elements, *(one.elements for one in after)])
            view.overwrite(it, replace(view, elements=either.unwitnessed()))
