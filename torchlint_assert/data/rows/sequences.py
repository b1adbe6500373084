"""Sequences whose items are rows: one for the whole program, or one for each row of another."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, compress, islice
from typing import TYPE_CHECKING, Any

from torchlint_assert.data.chance import IF_IN_THIS_PART, Shuffled
from torchlint_assert.data.places import Parts, Place, Placer, child_of_row
from torchlint_assert.data.rows import storage
from torchlint_assert.data.rows.awaited import FIRST_ROWS
from torchlint_assert.data.rows.columns import Column, Share, Unordered
from torchlint_assert.data.rows.ledger import ledger
from torchlint_assert.data.rows.numbers import NUMBERS, linked
from torchlint_assert.data.rows.protocol import operations
from torchlint_assert.data.rows.walks import Standing, Walk, single, without_marks
from torchlint_assert.domain.arrays import Array, without_witnesses
from torchlint_assert.domain.containers import MOST_ITEMS, Seq, key_of
from torchlint_assert.domain.provenance import Origin, combine
from torchlint_assert.domain.selection import (
    Selection,
    are_evenly_spaced,
    by_index,
    by_slice,
    is_rising,
)
from torchlint_assert.domain.values import COUNT, Const, Slice, Unknown, Value, about_all, integer
from torchlint_assert.engine.tiling import tiles
from torchlint_assert.immutable import replace

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

ROW_COUNT = object()
"""The maker of the length of a sequence of rows."""
_PLAIN = NUMBERS | {str, type(None)}
_SMALLEST_SPLIT = 0.05
"""A smaller part of shuffled rows is a quick look at them."""
_MOST_LISTED = 16
"""So many containers, or values of each row, can also be had one by one."""


class RowSeq(Seq):
    __slots__ = ("column", "it", "order", "standing", "sweep")
    is_rows = True

    def __init__(
        self,
        it: Interpreter,
        column: Column,
        standing: Standing,
        *,
        kind: str = "tuple",
        order: object = None,
        sweep: tuple[Value, Value] | None = None,
    ) -> None:
        count: Value = Unknown(column.origin, about=standing.about, library=COUNT)
        if standing.is_exact:
            count = Const(len(column), Origin(None, parents=(column.origin,), maker=ROW_COUNT))
        super().__init__(None, kind=kind, count=count)
        ledger(it)
        self.it = it
        self.column = column
        self.standing = standing
        self.order = order
        """None if the rows are in their real order. Else the same for sequences that line up."""
        self.sweep = sweep

    @property
    def items(self) -> tuple[Value, ...] | None:
        if self.listed is None and (self.has_positions or self._is_all_one_place):
            most = MOST_ITEMS if self.column.kinds <= _PLAIN else _MOST_LISTED
            if len(self.column) <= most and Share not in self.column.kinds:
                self.listed = tuple(map(self.row, range(len(self.column))))
        return self.listed

    @property
    def _is_all_one_place(self) -> bool:
        return self.standing.is_exact and len(self.column) < 2

    @property
    def has_positions(self) -> bool:
        return self.order is None and self.standing.is_exact

    @property
    def origin(self) -> Origin | None:
        return self.column.origin

    @property
    def about(self) -> frozenset[object]:
        return self.standing.about

    def place(self, row: int) -> Place:
        """The place of the sequence as a whole."""
        count = len(self.column)
        return Parts(None, lambda n: self.column.place(n) if n in range(count) else None)

    def but(self, column: Column | None = None, **changes: Any) -> RowSeq:
        settings = {"standing": self.standing, "kind": self.kind, "order": self.order}
        sweep = self.sweep if column is None and changes.keys() <= {"kind"} else None
        return RowSeq(self.it, column or self.column, sweep=sweep, **settings | changes)  # type: ignore[arg-type]

    def lose_some(self) -> None:
        """For an iterator that has been advanced. No arm undoes it."""
        self.standing, self.listed = self.standing.unwitnessed(), None
        self.count = Unknown(self.origin, about=self.about, library=COUNT)

    def without(self, value: object) -> RowSeq:
        """As `list.remove`."""
        if Share in self.column.kinds or not self.standing.is_exact:
            return self.but(standing=self.standing.unwitnessed())
        values = self.column.values
        position = values.index(value) if value in values else None
        return self.but(self.column.take([n for n in range(len(values)) if n != position]))

    def row(self, position: int) -> Value:
        return operations(self.it).lift_one(self.it, self.column, position, self.standing)

    def new_walk(self, *, is_batch: bool = False) -> Walk:
        standing = replace(self.standing, is_batch=True) if is_batch else self.standing
        return Walk(self.it, len(self.column), standing)

    def on(self, walk: Walk) -> Value:
        found = operations(walk.it).lift(walk, self.column)
        if self.sweep is not None and isinstance(found, Array) and walk.live() is None:
            return replace(found, sweep=self.sweep)
        return found

    def each(self) -> Value:
        return self.on(self.new_walk())

    def some(self) -> Value:
        return self.but(standing=self.standing.unwitnessed()).each()

    @property
    def is_unpicked(self) -> bool:
        column = self.column
        is_counted = column.memo("evenly spaced", lambda: are_evenly_spaced(column.present))
        return is_counted and not (self.standing.likely and self.standing.likely.may_skip_fillers)

    def selected(self, how: Selection) -> Value:
        return self.but(standing=self._left_by(how)).each()

    def _left_by(self, how: Selection | None) -> Standing:
        if how is None:
            return self.standing.unwitnessed()
        column = self.column
        is_ranked = how.is_by_place and self.order is None and column.kinds == {int}
        if is_ranked and column.memo("rising", lambda: is_rising(column.present)):
            how = replace(how, is_by_value=True)
        return self.standing.selected(how)

    def picked(self, index: Value) -> Value:
        return self.but(standing=self._left_by(by_index(index, self.about))).each()

    def as_kind(self, kind: str) -> Seq:
        return self if kind == self.kind else self.but(kind=kind)

    def unordered(self) -> Seq:
        return self.but(order=object())

    def concatenated(self, other: Seq, reflected: bool) -> Seq | None:
        if other.items == ():
            return self
        rows = as_rows(self.it, other)
        if rows is None:
            return None
        first, second = (rows, self) if reflected else (self, rows)

        def make() -> Column | None:
            is_affordable = ledger(self.it).afford((len(first.column) + len(second.column)) // 2)
            return stacked([first.column, second.column]) if is_affordable else None

        if (column := first.column.memo(("+", second.column), make)) is None:
            return None
        orders = (first.order, second.order)
        return RowSeq(
            self.it,
            column,
            first.standing & second.standing,
            kind=first.kind,
            order=None if orders == (None, None) else (*orders, len(first.column)),
        )

    def item(self, it: Interpreter, index: Value) -> Value | None:
        if isinstance(index, Slice):
            return self._slice(index)
        position, count = integer(index), len(self.column)
        if position is not None and self.order is None and self.standing.is_witnessed:
            is_known = self.standing.is_exact or (not self.standing.doubt and position >= 0)
            if is_known and -count <= position < count:
                return self.row(position % count)
        if isinstance(index, Array) and (found := self._picked(index)) is not None:
            return found
        return self.picked(index)

    def _picked(self, index: Array) -> Value | None:
        count, source = len(self.column), linked(index)
        if source is not None and self.has_positions:
            walk, picks = source
            if picks.kinds != {int} or not all(-count <= n < count for n in set(picks.present)):
                return None
            walk.include(self.about)
            return operations(walk.it).lift(walk, picks.memo(self.column, lambda: self._at(picks)))
        if source is not None and source[1].values == range(count):
            standing = source[0].standing & self.standing
            if source[0].live() is not None or standing != source[0].standing:
                return None
            return self.on(source[0].cache.setdefault(self.order, Walk(self.it, count, standing)))
        elements = index.elements
        is_every = elements.table == tuple(range(min(count, MOST_ITEMS + 1))) and elements.seen
        if index.shape.rank != 0 or not (index.covers(self.count) or is_every):
            return None
        # One index fetches the same row from each of several sequences.
        standing = self.standing & Standing(index.about, doubt=elements.doubt, is_batch=True)
        key = (elements.source, count, self.order, replace(standing, about=frozenset()))
        walks = ledger(self.it).indexed
        if key not in walks:
            walks[key] = Walk(self.it, count, standing)
        walks[key].include(standing.about)
        return self.on(walks[key])

    def _at(self, picks: Column) -> Column:
        count = len(self.column)
        taken = storage.taken(self.column.values, (row % count for row in picks.present))
        found = storage.scattered(taken, picks.alive)

        def place(row: int) -> Place | None:
            return self.column.place(picks.values[row] % count) or picks.place(row)

        return Column(found, place, combine(self.column.origin, picks.origin))

    def _slice(self, index: Slice) -> Seq:
        known = index.constant()
        if index.is_whole:
            return self
        standing = self.standing
        if tiles(index, self.count):
            return Seq(None, kind=self.kind, make=lambda: self.on(self.new_walk(is_batch=True)))
        if known is not None and isinstance(self.order, Shuffled) and standing.is_exact:
            share = len(range(len(self.column))[known]) / max(len(self.column), 1)
            part = replace(standing, doubt=IF_IN_THIS_PART, share=share)
            if share >= _SMALLEST_SPLIT:
                return self.but(
                    standing=part if share < 1 else standing, order=(self.order, repr(known))
                )
        if known is not None and self.order is None and standing.is_witnessed:
            is_from_start = min(known.start or 0, known.stop or 0, known.step or 0) >= 0
            if not standing.doubt and (is_from_start or not standing.is_partial):
                picks = range(len(self.column))[known]
                return self.but(self.column.memo(picks, lambda: self.column.take(picks)))
        standing = self._left_by(by_slice(index, is_outermost=True))
        return self.but(standing=standing, order=(self.order, repr(known)))

    def truth(self, it: Interpreter) -> bool | None:
        is_there = self.standing.is_witnessed and len(self.column)
        return True if is_there else False if self.standing.is_exact else None

    def contains(self, it: Interpreter, member: Value) -> bool | None:
        if not isinstance(member, Const) or key_of(member) is None:
            return None
        try:
            is_there = member.value in self.column.values
        except TypeError:
            return None
        is_sure = self.standing.is_exact or not (is_there or self.standing.is_partial)
        return is_there if is_sure else None

    def binary(self, it: Interpreter, op: str, other: Value, reflected: bool) -> Value | None:
        times = integer(other)
        if op == "*" and times is not None and times > 0:
            if not ledger(it).afford(times * len(self.column)):
                return None
            return self.but(self.column.take(storage.positions(range(len(self.column))) * times))
        return super().binary(it, op, other, reflected)

    def parts(self) -> Iterable[Value]:
        return ()

    def map_arrays(self, change: Callable[[Any], Value]) -> Seq:
        standing = self.standing.changed(change)
        return self if standing == self.standing else self.but(standing=standing)

    def forget(self, it: Interpreter) -> None:
        if not self.column.kinds <= _PLAIN:
            it.forget(self.each())


class Length(Unknown):
    """The length of each row's list."""

    __slots__ = ("column", "walk")

    def __init__(self, walk: Walk, column: Column) -> None:
        super().__init__(column.origin, about=walk.about, library=COUNT)
        self.walk = walk
        self.column = column

    @property
    def most(self) -> int | None:
        return None if self.walk.standing.is_partial else max(_lengths(self.column), default=0)

    def padded(self) -> Length:
        """That of the longest list in a batch."""
        return Length(self.walk, self.column)

    def counted(self, it: Interpreter, index: Array) -> Array:
        """An index below it. A size outlives a choice of rows, so the longest may be gone."""
        column, standing = self.column, self.walk.standing
        if not self.most or not standing.is_witnessed or self.walk.is_suspect:
            return index

        def cite(position: float) -> Origin | None:
            lengths = storage.lengths(column.present)
            place = column.place(next(compress(column.rows, (n > position for n in lengths))))
            return None if place is None else place.origin(f"this row gives {self.most} items")

        old, last = index.elements, self.most - 1
        about = old.about | self.about | self.walk.marks()
        new = replace(old, high=last, seen=tuple(sorted({0, last})), about=about, cite=cite)
        return replace(index, elements=replace(new, doubt="if the longest row gets this far"))


class Nested(Seq):
    """The list, tuple or set in each row of a walk."""

    __slots__ = ("column", "walk")
    is_rows = True

    def __init__(self, walk: Walk, column: Column, kind: str = "tuple") -> None:
        length = None if walk.standing.is_partial else common_length(column)
        count = _length(walk, column) if length is None else Const(length, column.origin)
        super().__init__(None, kind=kind, count=count)
        self.walk = walk
        self.column = column

    @property
    def items(self) -> tuple[Value, ...] | None:
        length, column = integer(self.count), self.column
        if length is None or length > _MOST_LISTED or not (length < 2 or self.has_positions):
            return None
        return tuple(
            operations(self.walk.it).lift(self.walk, column.child(n)) for n in range(length)
        )

    @property
    def has_positions(self) -> bool:
        return not any(issubclass(kind, Unordered) for kind in self.column.kinds)

    @property
    def origin(self) -> Origin | None:
        return self.column.origin

    @property
    def about(self) -> frozenset[object]:
        return self.walk.about

    def current(self, it: Interpreter) -> Value:
        column = self.column.only(self.walk.live())
        return self if column is self.column else Nested(self.walk, column, self.kind)

    def new_walk(self, *, is_batch: bool = True) -> Walk:
        items, owners = self.column.flattened()
        standing = replace(self.walk.standing, is_batch=True)
        return Walk(self.walk.it, len(items), standing, self.walk, owners)

    def on(self, walk: Walk) -> Value:
        return operations(walk.it).lift(walk, self.column.flattened()[0])

    def each(self) -> Value:
        return self.on(self.new_walk())

    def as_kind(self, kind: str) -> Seq:
        return Nested(self.walk, self.column, kind)

    def unordered(self) -> Seq:
        return Nested(self.walk, self.column.converted(Unordered), self.kind)

    def concatenated(self, other: Seq, reflected: bool) -> Seq | None:
        if any(
            walk not in self.walk.lineage() for walk in operations(self.walk.it).walks_in(other)
        ):
            return None

        def add(a: Any, b: Any) -> list[Any]:
            return (Unordered if Unordered in (*type(a).mro(), *type(b).mro()) else list)([*a, *b])

        operands = (other, self) if reflected else (self, other)
        found = operations(self.walk.it).computed(self.walk.it, "concatenated", add, operands)
        return None if found is None else Nested(*found, self.kind)

    def item(self, it: Interpreter, index: Value) -> Value | None:
        found = it.rows.subscript(it, self, index)
        if isinstance(index, Slice):
            how = by_slice(index, is_outermost=False)
            some = partial(self.selected, how) if how else self.some
            return it.iterate(found) if found else Seq(None, kind=self.kind, make=some)
        how = None if found else by_index(index, self.about)
        return found or (self.selected(how) if how else without_witnesses(self.some()))

    def length(self, it: Interpreter) -> Value:
        found = (
            None if integer(self.count) is not None else operations(it).apply(it, len, len, self)
        )
        return found or self.count

    def truth(self, it: Interpreter) -> bool | None:
        return self.walk.truth(self.column)

    def contains(self, it: Interpreter, member: Value) -> bool | None:
        return None

    def parts(self) -> Iterable[Value]:
        return ()

    def map_arrays(self, change: Callable[[Any], Value]) -> Seq:
        walk = self.walk.changed(change)
        if walk is self.walk:
            return self
        return Nested(walk, self.column.only(self.walk.live()), self.kind)

    def forget(self, it: Interpreter) -> None:
        is_texts = isinstance(self.column.present, storage.AwaitedLists)
        if not is_texts and not self.column.flattened()[0].kinds <= _PLAIN:
            it.forget(self.each())


def _lengths(column: Column) -> set[int]:
    return column.memo("lengths", lambda: storage.distinct_lengths(column.present))


def _length(walk: Walk, column: Column) -> Length:
    """Lists that are as long as each other in every row have one length."""
    alike: list[Length] = walk.cache.setdefault((Length, column.alive, _first_lengths(column)), [])
    for known in alike:
        if known.column is column or _length_key(known.column) == _length_key(column):
            return known
    alike.append(Length(walk, column))
    return alike[-1]


def _first_lengths(column: Column) -> tuple[int, ...]:
    """They tell most columns apart, with no look at the other rows."""
    return column.memo(
        "first lengths", lambda: tuple(map(len, islice(storage.copies(column.present), FIRST_ROWS)))
    )


def _length_key(column: Column) -> Hashable:
    return column.memo(
        "length", lambda: storage.digest(storage.positions(storage.lengths(column.present)))
    )


def common_length(column: Column) -> int | None:
    if isinstance(column.present, storage.AwaitedLists) and len(set(_first_lengths(column))) > 1:
        return None
    lengths = _lengths(column)
    return next(iter(lengths)) if len(lengths) == 1 else None


class _Stack:
    """The places of columns end to end. It stays flat, however often a list is added to."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.placers: list[Placer] = []
        self.counts: list[int] = []
        for column in columns:
            inner = column.place if isinstance(column.place, _Stack) else None
            self.placers += inner.placers if inner else [column.place]
            self.counts += inner.counts if inner else [len(column)]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(self.counts)]

    def __call__(self, row: int) -> Place | None:
        which = bisect_right(self._starts, row) - 1
        return self.placers[which](row - self._starts[which])


def stacked(columns: Sequence[Column]) -> Column:
    values = list(chain.from_iterable(column.values for column in columns))
    return Column(values, _Stack(columns), combine(*(column.origin for column in columns)))


def as_rows(it: Interpreter, items: Seq) -> RowSeq | None:
    """A sequence whose items are known one by one, and are the same in every pass."""
    if isinstance(items, RowSeq):
        return items
    if items.exact is None or operations(it).walks_in(items):
        return None
    walk = single(it)
    walk.born = -1
    whole = operations(it).exactly(walk, Seq(items.exact))
    if whole is None or any(part.graph for item in items.exact for part in (item, *item.parts())):
        return None
    places = child_of_row(whole.place, 0, range(len(items.exact)))
    column = whole.memo("items", lambda: Column(whole.values[0], places, whole.origin))
    return RowSeq(
        it, column, Standing(without_marks(about_all(items.exact)) | {column}), kind=items.kind
    )
