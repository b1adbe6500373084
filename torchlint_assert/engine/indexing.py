"""Reading parts of an array."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from torchlint_assert.domain import elements as el
from torchlint_assert.domain import selection
from torchlint_assert.domain.arrays import BOOL, STRATIFIED, Array, as_array, is_blind
from torchlint_assert.domain.column_facts import carried, columns_of, with_columns
from torchlint_assert.domain.containers import List, Seq, describe
from torchlint_assert.domain.elements import Elements
from torchlint_assert.domain.path_conditions import NOTHING
from torchlint_assert.domain.provenance import CODE
from torchlint_assert.domain.selection import IF_IT_STAYS
from torchlint_assert.domain.shapes import Shape
from torchlint_assert.domain.values import Const, Slice, Value, about_all, integer
from torchlint_assert.engine.graph_recording import record
from torchlint_assert.engine.subscripts import (
    axes_of,
    emit_lookups,
    indexed_shape,
    is_integer,
    is_number,
    keeps_everything,
    parts_of,
)
from torchlint_assert.engine.tiling import tiles
from torchlint_assert.immutable import replace

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_MOST_UNPACKED = 8
_MOST_ENTRIES = 256


def read_item(it: Interpreter, array: Array, index: Value) -> Value:
    parts = parts_of(it, index)
    emit_lookups(it, array, parts)
    array, parts = _in_columns(array, parts)
    shape = indexed_shape(it, array, parts)
    node = record(it, [array]) if array.node is not None else None
    if all(keeps_everything(part) for part in parts) and (
        shape.rank != 0 or array.kind == "tensor"
    ):
        return replace(array.view(shape, _lined_up(array, shape), is_whole=True), node=node)
    elements = _selected(it, array, parts) if parts else array.elements
    if parts and _drops_only_ones(array.shape, parts):
        elements = array.elements.rearranged()
    if len(parts) == 1 and len(array.shape.sizes) > 1 and _has_last_columns(array):
        elements = carried(array, elements, partial(_rows_of_column, it, array, parts))
    is_view = all(isinstance(part, Slice | Const) or is_number(part) for part in parts)
    if shape.rank == 0 and array.kind != "tensor":
        return array.fresh(kind="scalar", shape=shape, elements=elements)
    result = array.view(shape, elements, is_whole=False) if is_view else array.fresh()
    if array.kind == "series" and len(parts) == 1 and is_number(parts[0]):
        result = replace(result, kind="ndarray")  # One cell, which may be a number or a list.
    return replace(result, shape=shape, elements=elements, node=node)


def _drops_only_ones(shape: Shape, parts: Sequence[Value]) -> bool:
    ones = {n for n, axis in axes_of(parts) if integer(shape.size(axis)) == 1}
    return all(
        keeps_everything(part) or (n in ones and integer(part) in (0, -1))
        for n, part in enumerate(parts)
    )


def _has_last_columns(array: Array) -> bool:
    columns = columns_of(array)
    return columns is not None and columns.axis == -1


def _rows_of_column(
    it: Interpreter, array: Array, parts: Sequence[Value], column: Elements
) -> Elements:
    alone = replace(array, shape=array.shape.splice(-1), elements=column, layout=column)
    return _selected(it, alone, parts)


def _in_columns(array: Array, parts: Sequence[Value]) -> tuple[Array, Sequence[Value]]:
    """Take the columns that an index names, and leave the rest of the index."""
    columns, rank = columns_of(array), array.shape.rank
    if columns is None or rank is None:
        return array, parts
    found = (n for n, axis in axes_of(parts) if axis % rank == columns.axis % rank)
    position = next(found, None)
    if position is None or keeps_everything(part := parts[position]):
        return array, parts
    before, after = list(parts[:position]), list(parts[position + 1 :])
    known = integer(part)
    if known is not None and -columns.count <= known < columns.count:
        column = columns.part(known % columns.count)
        return array.view(array.shape.splice(columns.axis), column, is_whole=False), before + after
    bounds = part.constant() if isinstance(part, Slice) else None
    if bounds is None or not (chosen := range(columns.count)[bounds]):
        return array, parts
    shape = array.shape.splice(columns.axis, Const(len(chosen)))
    narrowed = array.view(shape, array.elements, is_whole=False)
    taken = with_columns(narrowed, [columns.part(n) for n in chosen], columns.axis)
    return taken, [*before, Slice(), *after]


def _lined_up(array: Array, shape: Shape) -> Elements:
    return array.elements if shape.rank == array.shape.rank else array.elements.rearranged()


def _selected(it: Interpreter, array: Array, parts: Sequence[Value]) -> Elements:
    elements, first = array.elements, parts[0]
    others_whole = all(keeps_everything(part) for part in parts[1:])
    if others_whole and isinstance(first, Array):
        if first.name == STRATIFIED and first.elements.source is elements.source:
            return elements.rearranged()
        if (rows := _masked(elements, first)) is not None:
            return elements.with_table(rows, elements.origin).rearranged()
        if first.covers(array.shape.size(0)):
            each = it.once_per(first, array.layout, lambda: as_array(_each(array)))
            return each.elements if isinstance(each, Array) else elements.unwitnessed()
        if (found := _looked_up(it, array, first)) is not None:
            return found
        if selection.is_look_up(array, first):
            return _any_entry(it, elements)
    if others_whole and isinstance(first, Slice) and tiles(first, array.shape.size(0)):
        return _each(array).elements
    if any(isinstance(part, Slice) and integer(part.stop) == 0 for part in parts):
        return elements.unwitnessed()  # It may be empty.
    is_unrelated = about_all(parts).isdisjoint(array.about)
    is_unbiased = is_unrelated and (elements.is_centred or all(map(is_blind, parts)))
    some = elements.part() if is_unbiased else elements.unwitnessed()
    if not selection.are_unrelated(about_all(parts), array.about):
        some = some.sifted()
        if array.shape.rank is None and not elements.is_traced:
            origin = it.origin("some are left out here", some.origin, maker=selection.FILTERED)
            some = replace(some, origin=origin)
    steps = _selections(it, array, parts) if elements.is_traced and not some.seen else None
    for how, chooser in steps or ():
        elements = how.of(replace(elements, everywhere=False), chooser)
    return _read_from(array, replace(elements, peak=some.peak) if steps else some)


def _selections(
    it: Interpreter, array: Array, parts: Sequence[Value]
) -> list[tuple[selection.Selection, frozenset[object]]] | None:
    """How each part of an index chooses. None if one may tell the values apart."""
    found = []
    for position, part in enumerate(parts):
        if keeps_everything(part):
            continue
        is_first = position == 0
        if not is_first and position == len(parts) - 1 and _has_fields(array):
            return None
        how: selection.Selection | None
        if isinstance(part, Slice):
            how = selection.by_slice(part, is_outermost=is_first)
        elif integer(part) is not None:
            how = selection.by_position(array, part, is_outermost=is_first)
        else:
            part = each_position(it, part)
            how = selection.by_index(part, array.about)
            if how in (selection.PICKED, selection.PICKED_LATER) and _is_key(part, array):
                how = None
        if how is None:
            return None
        found.append((how, part.about if how is selection.MASKED else NOTHING))
    return found


def each_position(it: Interpreter, index: Value) -> Value:
    """What stands for a list of positions. A list that was picked stays as it is."""
    if not isinstance(index, Seq | List):
        return index
    positions = it.iterate(index)
    return positions.each() if positions.is_unpicked else index


def _looked_up(it: Interpreter, array: Array, index: Array) -> Elements | None:
    """For a table whose every entry is known, as in `train_ids[mask]`."""
    columns, keys = columns_of(array), index.elements.possible
    if columns is None or keys is None or array.shape.rank != 1 or not is_integer(index):
        return None
    if index.elements.is_by_chance or not index.about.isdisjoint(array.about):
        return None  # One draw need not meet a rare entry, and `argsort` has seen the entries.
    if not all(-columns.count <= key < columns.count for key in keys):
        return None
    entries = {key: columns.part(int(key) % columns.count) for key in keys}
    if any(entry.constant is None for entry in entries.values()):
        return None
    table = tuple(None if key is None else entries[key].low for key in index.elements.table or ())
    values = describe(entry.low for entry in entries.values())
    origin = it.origin(f"the values become {values} here", index.origin, array.origin)
    return replace(index.elements.with_table(table, origin), about=index.about | array.about)


def _any_entry(it: Interpreter, table: Elements) -> Elements:
    values, some = [value for value in table.candidates if value % 1 == 0], table.unwitnessed()
    if not values:
        return some
    # What was last written to the table says nothing of its other entries.
    origin = it.origin(f"`{CODE}` picks from a table that holds {describe(values)}")
    doubt = "if the data ever picks that entry of the look-up table"
    return replace(some, origin=origin, cite=None).suspecting(values, doubt, is_filtered=True)


def _is_key(index: Value, table: Array) -> bool:
    """Whether data picks among a table's first entries, so that the others may never be used."""
    if not isinstance(index, Array) or index.elements.is_by_chance or index.elements.is_sorted:
        return False
    return index.elements.high < (integer(table.shape.size(0)) or 0) - 1 < _MOST_ENTRIES


def _has_fields(array: Array) -> bool:
    """Whether the last axis may hold different things, as a user, an item and a rating."""
    return 1 < (integer(array.shape.size(-1)) or 0) <= selection.MOST_FIELDS


def _read_from(array: Array, elements: Elements) -> Elements:
    """A buffer is among the sources of what is read from it, so that a rewrite can be told."""
    likely = array.elements.likely
    if likely is None or likely.doubt != IF_IT_STAYS:
        return elements
    return replace(elements, about=elements.about | {array.memory})


def _each(array: Array) -> Array:
    elements = _read_from(array, array.elements).rearranged()
    return replace(array, elements=replace(elements, is_batch=True))


def _masked(elements: Elements, mask: Array) -> el.Table | None:
    """The rows that a mask computed from the same values keeps."""
    table = mask.elements.table
    if mask.dtype != BOOL or mask.elements.source is not elements.source:
        return None
    if table is None or elements.table is None:
        return None
    rows = zip(elements.table, table, strict=True)
    return tuple(value if chosen else None for value, chosen in rows)


def rows(it: Interpreter, array: Array) -> Seq | None:
    if array.shape.rank == 0:
        return None
    count, columns = array.shape.size(0), columns_of(array)
    if columns and -columns.axis == array.shape.rank and 1 < columns.count <= _MOST_UNPACKED:
        return Seq((it.item(array, Const(n)) for n in range(columns.count)), kind="iterator")

    def make() -> Value:
        now = array.current(it)
        if array.shape.is_open:
            return replace(_each(as_array(now)), shape=Shape(array.shape.sizes[-1:], True))
        return it.item(now, it.index_below(count))

    return Seq(None, kind="lazy", make=make, count=count)
