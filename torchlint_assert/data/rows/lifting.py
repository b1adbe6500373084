"""Makes the abstract value that stands for a column's value in each row of a walk."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from itertools import repeat
from operator import is_not
from typing import TYPE_CHECKING, Any

from torchlint_assert.data.places import child_of_row
from torchlint_assert.data.rows import mappings, sequences, storage
from torchlint_assert.data.rows.columns import (
    Column,
    Hole,
    Members,
    Record,
    Share,
    Unordered,
    shares_in,
    spread_flags,
    wrappers,
)
from torchlint_assert.data.rows.ledger import Edit, ledger
from torchlint_assert.data.rows.numbers import NUMBERS, as_number, constant_at
from torchlint_assert.data.rows.protocol import operations
from torchlint_assert.data.rows.walks import Standing, Walk, single
from torchlint_assert.domain import containers, gaps
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.column_facts import carried
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.copying import once_per_holder
from torchlint_assert.domain.dicts import Dict, Entries
from torchlint_assert.domain.elements import Elements
from torchlint_assert.domain.joining import gather
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.path_conditions import NOTHING
from torchlint_assert.domain.values import Call, Const, External, Unknown, Value
from torchlint_assert.immutable import replace
from torchlint_assert.project import quoting
from torchlint_assert.project.location import Location

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

LISTS = frozenset((list, Unordered, Members))
_MUTABLE = LISTS | {dict, Record}
_MOST_FIELDS = 64
_MOST_PLAIN_ENTRIES = 16
_DEEPEST = 5


class Cell(Unknown):
    """A string, or values of mixed types. To code that knows nothing of rows, it is unknown."""

    __slots__ = ("column", "walk")

    def __init__(self, walk: Walk, column: Column) -> None:
        super().__init__(column.origin, about=walk.about, library="builtins")
        self.walk = walk
        self.column = column

    def current(self, it: Interpreter) -> Value:
        return lift(self.walk, self.column) if self.walk.live() is not None else self

    def attribute(self, it: Interpreter, name: str) -> Value:
        member = it.models.methods["cell", "*"].model(it, Call([self, External(name)]))
        if member is None:
            self.forget(it)
        return member or super().attribute(it, name)

    def item(self, it: Interpreter, index: Value) -> Value:
        return it.rows.subscript(it, self, index) or self.another()

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        keys = frozenset([index.value]) if isinstance(index, Const) else None
        ledger(it).note(Edit(self.walk, self.column, keys, self))
        self._refresh(it)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        self.set_item(it, Const(name), value)

    def forget(self, it: Interpreter) -> None:
        if self.column.kinds & _MUTABLE:
            ledger(it).note(Edit(self.walk, self.column, None, self))
            self._refresh(it)

    def _refresh(self, it: Interpreter) -> None:
        self.column = ledger(it).up_to_date(self.walk, self.column)

    def realigned(self, walks: dict[object, Any]) -> Value:
        fresh = Walk(self.walk.it, self.walk.count, self.walk.standing)
        return Cell(walks.setdefault(self.walk, fresh), self.column)

    def length(self, it: Interpreter) -> Value:
        return operations(it).apply(it, len, len, self) or super().length(it)

    def iterate(self, it: Interpreter) -> Seq | None:
        column, account = self.column, ledger(it)

        def listed() -> Column | None:
            lists = map(list, storage.copies(column.present))
            found = account.store(lists) if account.afford(len(column)) else None
            return None if found is None else column.with_present(found)

        found = column.memo("listed", listed) if column.kinds <= {str, list, tuple, dict} else None
        return None if found is None else sequences.Nested(self.walk, found)

    def truth(self, it: Interpreter) -> bool | None:
        return self.walk.truth(self.column)

    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        walk = self.walk.changed(change)
        return self if walk is self.walk else Cell(walk, self.column.only(self.walk.live()))


class Ragged(Entries):
    """Each row's record, where only some rows have some of the keys."""

    walk: Walk
    column: Column

    def __init__(
        self, known: Mapping[Hashable, tuple[Value, Value]], walk: Walk, column: Column
    ) -> None:
        super().__init__(known, Unknown(column.origin, about=walk.about))
        self.__dict__.update(walk=walk, column=column)

    def put(self, key: Value, value: Value) -> Entries:
        if not isinstance(key, Const):
            return super().put(key, value)
        return Ragged({**self.known, (key.value,): (key, value)}, self.walk, self.column)

    def added_to(self, other: Entries) -> Entries | None:
        return None if other.known or other.rest else self

    def updated(self, other: Entries) -> Entries:
        if other.rest is not None or isinstance(other, mappings.Keyed):
            return super().updated(other)
        return Ragged({**self.known, **other.known}, self.walk, self.column)

    def item(self, it: Interpreter, index: Value) -> Value | None:
        if isinstance(index, Const) and (index.value,) not in self.known:
            return it.rows.subscript(it, Cell(self.walk, self.column), index)
        return super().item(it, index)


class Held:
    """A container that others may hold too, through the rows that it was taken from."""

    source: tuple[Walk, Column, Value | None] | None = None
    """The walk and column, and the content that it started with."""

    @property
    def about(self) -> frozenset[object]:
        content = getattr(self, "content", None)
        own: frozenset[object] = NOTHING if content is None else content.about
        return own if self.source is None else own | self.source[0].about

    @property
    def is_intact(self) -> bool:
        if self.source is None or getattr(self, "content", None) is not self.source[2]:
            return False
        return all(edit.read is not self for edit in ledger(self.source[0].it).edits)

    def _edited(self, it: Interpreter, keys: frozenset[Any] | None = None) -> None:
        if self.source is not None:
            walk, column, _ = self.source
            ledger(it).note(Edit(walk, column, keys, self))


class HeldList(Held, List):
    def change(self, it: Interpreter, edit: Callable[[Seq], Seq]) -> None:
        self._edited(it)
        super().change(it, edit)

    def forget(self, it: Interpreter) -> None:
        self._edited(it)
        super().forget(it)


class HeldDict(Held, Dict):
    def item(self, it: Interpreter, index: Value) -> Value:
        found = super().item(it, index)
        if type(found) is Unknown and isinstance(index, Const) and self.source and self.is_intact:
            return _missing(it, self.source[1], index.value, found) or found
        return found

    def change(self, it: Interpreter, edit: Callable[[Entries], Entries]) -> None:
        old = self.entries(it)
        super().change(it, edit)
        new = self.entries(it)
        is_open = new.rest is not None and not isinstance(new, Ragged)
        if is_open or mappings.Keyed in (type(old), type(new)):
            self._edited(it)
        else:
            names = old.known.keys() | new.known.keys()
            changed = [n for n in names if old.known.get(n) is not new.known.get(n)]
            self._edited(it, frozenset(n[0] for n in changed if isinstance(n, tuple)))

    def forget(self, it: Interpreter) -> None:
        self._edited(it)
        super().forget(it)


def _missing(it: Interpreter, column: Column, key: Hashable, found: Unknown) -> Unknown | None:
    """A title row or another separator leaves a file without the column that the code asks for."""
    place = column.place(column.first_row) if key not in column.present[0] else None
    cited = place.origin("") if place else None
    if cited is None or not isinstance(cited.site, Location):
        return None
    field = quoting.name(str(key), f"field {key!r}", "such field")
    fact = f"{it.project.data.name_of(cited.site.path)} gives no {field}"
    gap = gaps.Gap(f"{fact}: check the name, and a table's header row and separator")
    return Unknown(it.origin(fact, maker=gap), about=found.about)


class HeldInstance(Held, Instance):
    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        self._edited(it, frozenset([name]))
        super().set_attribute(it, name, value)

    def forget(self, it: Interpreter) -> None:
        self._edited(it)
        super().forget(it)

    @once_per_holder(Unknown)
    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        changed = HeldInstance(self.cls)
        changed.slots = {name: value.map_arrays(change) for name, value in self.slots.items()}
        return changed


def lift(walk: Walk, column: Column, *, is_held: bool = True, depth: int = 0) -> Value:
    """`is_held` is false for containers that were made just now, as by `split`."""
    column = ledger(walk.it).narrowed(walk, column, walk.live())
    key = ("value", column)
    if not is_held and column.kinds & _MUTABLE:
        return _lift(walk, column, False, depth)
    if key not in walk.cache:
        is_mutable = column.kinds & _MUTABLE or Share in column.kinds
        latest = ledger(walk.it).up_to_date(walk, column) if is_mutable else column
        found = _lift(walk, latest, True, depth)
        if isinstance(found, Array) or (Share in column.kinds and not isinstance(found, Held)):
            # It depends on the conditions passed so far.
            return found
        walk.cache[key] = found
    cached: Value = walk.cache[key]
    return cached


def lift_one(it: Interpreter, column: Column, row: int, standing: Standing) -> Value:
    value = column.values[row]
    if value is None or type(value) is str or type(value) in NUMBERS:
        return constant_at(column, row)
    one = column.memo(("row", row), lambda: column.take([row]))
    return lift(single(it, Standing(standing.about)), one)


def _lift(walk: Walk, column: Column, is_held: bool, depth: int) -> Value:
    kinds = column.kinds
    if not kinds:
        return Unknown(column.origin, about=walk.about, library="builtins")
    if Share in kinds:
        return _from_shares(walk, column)
    if kinds <= NUMBERS:
        return as_number(walk, column) or Cell(walk, column)
    first = column.present[0]
    is_fixed = not walk.standing.is_partial and column.is_uniform
    if is_fixed and (first is None or type(first) is str):
        return constant_at(column, column.first_row)
    if is_fixed and type(first) in wrappers:
        return wrappers[type(first)](first)
    found = _container(walk, column, is_fixed, is_held, depth) if depth < _DEEPEST else None
    if is_held and isinstance(found, Held):
        found.source = walk, column, found.slots.get("content")
    return found or Cell(walk, column)


def _container(
    walk: Walk, column: Column, is_fixed: bool, is_held: bool, depth: int
) -> Value | None:
    kinds, first, row = column.kinds, column.present[0], column.first_row
    standing = Standing(walk.about)

    def part(key: Any) -> Value:
        return lift(walk, column.child(key), is_held=is_held, depth=depth + 1)

    def inside(keys: Any, values: list[Any]) -> Column:
        return Column(values, child_of_row(column.place, row, keys), column.origin)

    if kinds <= LISTS:
        kind = "set" if kinds == {Members} else "list"
        if not is_fixed:
            return HeldList(sequences.Nested(walk, column), kind)
        items = column.memo("items", lambda: inside(range(len(first)), first))
        order = items if isinstance(first, Unordered) else None
        return HeldList(sequences.RowSeq(walk.it, items, standing, order=order), kind)
    if kinds == {tuple}:
        width = sequences.common_length(column)
        if width is None or width > _MOST_FIELDS:
            return sequences.Nested(walk, column)
        return Seq(map(part, range(width)))
    if kinds == {dict} and is_fixed and len(first) > _MOST_PLAIN_ENTRIES:
        keys = list(first)
        pair = column.memo("pair", lambda: (inside(keys, keys), inside(keys, [*first.values()])))
        return HeldDict(mappings.keyed(walk.it, *pair, standing))
    names = column.memo("names", lambda: _common_names(column))
    if not names:
        return None
    if kinds == {dict}:
        known: dict[Hashable, Any] = {(name,): (Const(name), part(name)) for name in names}
        is_even = sequences.common_length(column) == len(names)
        return HeldDict(Entries(known) if is_even else Ragged(known, walk, column))
    if first.cls is None:
        return Seq(map(part, names), fields=names)
    instance = HeldInstance(first.cls)
    instance.slots = {name: part(name) for name in names}
    return instance


def _common_names(column: Column) -> list[Any] | None:
    """The keys that every row's dict has, or the fields of records that are all alike."""
    tables, first = column.present, column.present[0]
    is_even = storage.are_alike(tables)
    if column.kinds == {Record}:
        is_alike = is_even or all(
            r.cls is first.cls and r.fields.keys() == first.fields.keys() for r in tables
        )
        return list(first.fields) if is_alike else None
    if column.kinds != {dict} or len(first) > _MOST_FIELDS:
        return None
    shared = set(first) if is_even else set(first).intersection(*storage.sample(tables))
    return [name for name in first if name in shared and isinstance(name, str | int | float)]


def _from_shares(walk: Walk, column: Column) -> Value:
    """A hole's witnesses hold only while all the rows that it was made for are there."""

    def sort_out() -> tuple[dict[Hole, int], Column]:
        counts = shares_in(column.present)
        if column.kinds == {Share}:
            return counts, Column([])
        known = bytes(map(is_not, storage.each_type(column.present), repeat(Share)))
        flags = known if column.alive is None else spread_flags(known, column.alive)
        return counts, column.only(flags)

    counts, others = column.memo("shares", sort_out)
    if len(counts) == len(column.present) == 1 == next(iter(counts)).count:
        return next(iter(counts)).value
    standing, about = walk.standing, walk.about | walk.marks()

    def moved(old: Elements) -> Elements:
        doubt, is_batch = old.doubt or standing.doubt, old.is_batch or standing.is_batch
        return replace(old.rearranged(), doubt=doubt, is_batch=is_batch, about=old.about | about)

    def restated(array: Array) -> Array:
        return replace(array, elements=carried(array, moved(array.elements), moved))

    parts = [lift(walk, others)] if others.kinds else []
    for hole, count in counts.items():
        value = containers.realigned(hole.value).map_arrays(restated)
        is_whole = count == hole.count and standing.is_witnessed
        how = standing.likely if count == hole.count else None
        parts.append(
            value if is_whole else value.map_arrays(how.of_array if how else Array.unwitnessed)
        )
    is_numbers = all(isinstance(part, Array | Const) for part in parts)
    if standing.is_partial or (others.kinds and not is_numbers):
        parts.append(Unknown(column.origin, about=walk.about))
    if len(parts) > 1 and any(isinstance(part, Unknown) for part in parts):
        return Unknown(parts[-1].origin, about=walk.about)
    found = gather(parts)
    if type(found) in (List, Dict) and isinstance(found, List | Dict):
        found = (HeldList if isinstance(found, List) else HeldDict)(found.content, found.kind)
        found.source = walk, column, found.content
    return found
