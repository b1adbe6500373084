"""One plain Python value for each row. Columns and their values never change."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, count, repeat
from typing import Any, NoReturn, TypeVar

from torchlint_assert.data.places import Place, Placer, child_of, nowhere
from torchlint_assert.data.rows import storage
from torchlint_assert.data.rows.storage import GONE as GONE
from torchlint_assert.data.rows.storage import Coded, Gone, Owners, Scattered, positions, scattered
from torchlint_assert.data.rows.storage import Flags as Flags
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.values import Value
from torchlint_assert.immutable import dataclass

T = TypeVar("T")
_ITEMS_PER_ROW = 128
_SHARED = frozenset((int, float, bool, str, type(None)))
_TO_DIGITS = bytes.maketrans(b"\0\1", b"01")
_FROM_DIGITS = bytes.maketrans(b"01", b"\0\1")


@dataclass(frozen=True, slots=True, eq=False)
class Hole:
    """An abstract value, such as a tensor, that stands for some rows' values together."""

    value: Value
    count: int
    is_numbering: bool = False
    """Whether each row has a number of its own."""

    def shares(self) -> list[Share]:
        return [Share(self) for _ in range(self.count)]


class Share:
    """One row's part of a hole. Any computation that looks at it fails."""

    __slots__ = ("hole", "last_count")

    def __init__(self, hole: Hole) -> None:
        self.hole = hole
        self.last_count: object = None

    def _refuse(self, *others: object) -> NoReturn:
        raise TypeError("the value is not known")

    __eq__ = __ne__ = __bool__ = __hash__ = __repr__ = __str__ = __format__ = _refuse


class AllShares(Coded):
    """One share in the place of all of a hole's. No copy or part of it counts as the whole."""

    def __init__(self, hole: Hole) -> None:
        super().__init__([Share(hole)], bytes(hole.count))
        self.hole = hole


def shares_in(values: Sequence[Any]) -> Counter[Hole]:
    """How many different ones each hole has. A set of them would outweigh the column."""
    if isinstance(values, AllShares):
        return Counter({values.hole: len(values)})
    counts: Counter[Hole] = Counter()
    this_count = object()
    for value in _may_be_shares(values):
        if type(value) is Share and value.last_count is not this_count:
            value.last_count = this_count
            counts[value.hole] += 1
    return counts


def _may_be_shares(values: Sequence[Any]) -> Iterable[Any]:
    if isinstance(values, storage.Merged):
        return chain.from_iterable(map(_may_be_shares, values.sides))
    return () if isinstance(values, storage.Containers) else storage.sample(values)


class Unordered(list[Any]):
    """A list whose real order is not known, such as that of `os.listdir`."""


class Members(Unordered):
    """A set."""


@dataclass(frozen=True, slots=True, eq=False)
class Record:
    """An instance of one of the program's classes or, with no class, a named tuple."""

    cls: Any
    fields: dict[str, Any]


class Wrapped(Value):
    """A library's value that is a plain Python object, such as a path."""

    __slots__ = ()

    @property
    def plain(self) -> Hashable:
        raise NotImplementedError

    @property
    def plain_key(self) -> Hashable:
        return self.plain


wrappers: dict[type, Callable[[Any], Value]] = {}
"""Makes the `Wrapped` value of an object of each such type."""
members: dict[type, Callable[[Any, Value, str], Value | None]] = {}
"""Gives an attribute of a value that is of such a type in each row."""


class Column:
    def __init__(
        self, values: Sequence[Any], place: Placer = nowhere, origin: Origin | None = None
    ) -> None:
        self.values = values
        self.place = place
        self.origin = origin
        self._derived: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.values)

    def __bool__(self) -> bool:
        return True

    def memo(self, key: Hashable, make: Callable[[], T]) -> T:
        """Every pass of a loop computes the same columns, so only the first one pays."""
        if key not in self._derived:
            self._derived[key] = make()
        found: T = self._derived[key]
        return found

    def forget_derived(self) -> None:
        self._derived.clear()

    @cached_property
    def _types(self) -> frozenset[type]:
        values = self.values
        return storage.types_of(values.present if isinstance(values, Scattered) else values)

    @cached_property
    def kinds(self) -> frozenset[type]:
        """The types of the rows that are left."""
        return self._types - {Gone}

    @cached_property
    def alive(self) -> Flags | None:
        """None if no row is gone."""
        if isinstance(self.values, Scattered):
            return self.values.alive
        return bytes([v is not GONE for v in self.values]) if Gone in self._types else None

    @cached_property
    def present(self) -> Sequence[Any]:
        if isinstance(self.values, Scattered):
            return self.values.present
        return self.values if self.alive is None else list(compress(self.values, self.alive))

    @cached_property
    def item_count(self) -> int:
        is_sized = self.kinds and all(issubclass(kind, str | list | tuple) for kind in self.kinds)
        return storage.item_count(self.present) if is_sized else 0

    @property
    def weight(self) -> int:
        """What it may cost to go through each row's value, in rows."""
        return len(self) + self.item_count // _ITEMS_PER_ROW

    @cached_property
    def rows(self) -> Sequence[int]:
        """The positions of `present`."""
        return range(len(self)) if self.alive is None else positions(compress(count(), self.alive))

    @property
    def first_row(self) -> int:
        return 0 if self.alive is None else self.alive.index(1)

    @cached_property
    def is_uniform(self) -> bool:
        first = self.present[0]
        values = self.present.table if isinstance(self.present, Coded) else self.present
        if isinstance(first, str | int | float) or type(first) in wrappers:
            return len(self.kinds) == 1 and all(value == first for value in values)
        return all(value is first for value in values)

    @cached_property
    def truthy(self) -> int | None:
        """The mask of the rows whose value is true."""
        if Share in self.kinds or Record in self.kinds:
            return None
        present = self.present
        is_made = isinstance(present, storage.Containers)
        flags = bytes(map(bool, storage.lengths(present) if is_made else storage.copies(present)))
        return mask_of(flags if self.alive is None else spread_flags(flags, self.alive))

    def with_present(self, present: Sequence[Any]) -> Column:
        """Other values for the same rows."""
        return Column(scattered(present, self.alive), self.place, self.origin)

    def only(self, flags: Flags | None) -> Column:
        if flags is None:
            return self

        def make() -> Column:
            alive = both_flags(self.alive, flags)
            if alive == (self.alive or b"\1" * len(flags)):
                return self
            kept = flags if self.alive is None else bytes(compress(flags, self.alive))
            values = scattered(storage.compressed(self.present, kept), alive)
            return Column(values, self.place, self.origin)

        return self.memo(flags, make)

    def take(self, picks: Sequence[int]) -> Column:
        if isinstance(self.values, Scattered):
            alive = bytes(map(self.values.alive.__getitem__, picks))
            ranks = map(self.values.before.__getitem__, compress(picks, alive))
            values = scattered(storage.taken(self.present, ranks), alive)
        else:
            values = storage.taken(self.values, picks)
        return Column(values, lambda row: self.place(picks[row]), self.origin)

    def map(self, key: Hashable, function: Callable[[Any], Any]) -> Column:
        def make() -> Column:
            found = by_distinct_value(self.present, function)
            return self.with_present(list(map(function, self.present)) if found is None else found)

        return self.memo(key, make)

    def converted(self, kind: type) -> Column:
        """Each row's items in a new list of this type."""
        return self.memo(
            ("as", kind), lambda: self.with_present(storage.Converted(self.present, kind))
        )

    def child(self, key: Hashable) -> Column:
        """One item of each row's container, which all of them must have."""

        def make() -> Column:
            present = self.present
            if Record in self.kinds and not storage.are_alike(present):
                present = [record.fields for record in storage.copies(present)]
            found = storage.part_of(present, key)
            values = scattered(found, self.alive)
            return Column(values, lambda row: child_of(self.place(row), key), self.origin)

        return self.memo(("child", key), make)

    def flattened(self) -> tuple[Column, Owners]:
        """The items of all the rows' lists, and the row that each of them is in."""

        def make() -> tuple[Column, Owners]:
            items = storage.items_of(self.present)
            lengths = iter(storage.lengths(self.present))
            if self.alive is not None:
                lengths = map(next, map((repeat(0), lengths).__getitem__, self.alive))
            owners = Owners(array("Q", accumulate(lengths, initial=0)))

            def place(position: int) -> Place | None:
                row = owners[position]
                return child_of(self.place(row), position - owners.starts[row])

            return Column(items, place, self.origin), owners

        return self.memo("flattened", make)


def by_distinct_value(
    values: Sequence[Any], function: Callable[[Any], Any], *, is_held: bool = False
) -> Coded | None:
    """None unless rows with one value can share its result. A new list or NaN is a row's own."""
    if not isinstance(values, Coded):
        return None
    table = []
    for result in map(function, values.table):
        if not (is_held or (type(result) in _SHARED and result == result)):
            return None
        table.append(result)
    return Coded(table, values.codes)


def spread_flags(flags: Flags, alive: Flags) -> Flags:
    """From a flag for each row that is left, to one for each row."""
    return bytes(map(next, map((repeat(0), iter(flags)).__getitem__, alive)))


def mask_of(flags: Flags) -> int:
    return int(flags[::-1].translate(_TO_DIGITS) or b"0", 2)


def flags_of(mask: int, count: int) -> Flags:
    digits = format(mask & ((1 << count) - 1), f"0{count}b").encode()
    return digits[::-1].translate(_FROM_DIGITS)[:count]


def both_flags(first: Flags | None, second: Flags | None) -> Flags | None:
    if first is None or second is None:
        return second if first is None else first
    common = int.from_bytes(first, "big") & int.from_bytes(second, "big")
    return common.to_bytes(len(first), "big")
