"""Compact forms of a column's values. Each reads like the list that it stands for.

A row's container is made when it is first asked for, and is the same object from then on, since
edits are tracked by identity. The functions at the end answer without making any.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import cached_property
from itertools import accumulate, chain, compress, count, islice, repeat
from operator import eq, indexOf, itemgetter, mul, sub
from typing import Any

from torchlint_assert.data.rows.awaited import Work

Flags = bytes
"""A 0 or 1 for each row."""


class Gone:
    """Stands in for the value of a row that a condition has left out."""


GONE = Gone()
MOST_MERGES = 3
"""Each one inside another makes reading slower."""
_MOST_COPIED = 1_000_000
_FEW_VALUES = 256
_LETTERS_PER_ITEM = 6
_RUNS_AT_ONCE = 4096
_NEGATED = bytes.maketrans(b"\0\1", b"\1\0")


def positions(numbers: Iterable[int] = ()) -> array[int]:
    return array("I", numbers)


def code_type(count: int) -> str:
    """The narrowest type of array for the numbers below it."""
    return "B" if count <= 2**8 else "H" if count <= 2**16 else "I"


class Compact(Sequence[Any]):
    size: int

    def at(self, row: int) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, row: Any) -> Any:
        if type(row) is slice:
            return list(map(self.at, range(self.size)[row]))
        return self.at(row if row >= 0 else range(self.size)[row])

    def __iter__(self) -> Iterator[Any]:
        return map(self.at, range(self.size))

    def index(self, value: Any, *_: int) -> int:
        return indexOf(self, value)


class Coded(Compact):
    """By distinct value. Each entry of the table is that of some row, and none is `GONE`."""

    def __init__(self, table: Sequence[Any], codes: Sequence[int]) -> None:
        self.table = table
        self.codes = codes
        self.size = len(codes)

    def at(self, row: int) -> Any:
        return self.table[self.codes[row]]

    def __getitem__(self, row: Any) -> Any:
        if type(row) is slice:
            return list(map(self.table.__getitem__, self.codes[row]))
        return self.table[self.codes[row]]

    def __iter__(self) -> Iterator[Any]:
        return map(self.table.__getitem__, self.codes)

    def recoded(self, codes: Iterable[int]) -> Coded:
        kept = array(code_type(len(self.table)), codes)
        if len(self.table) <= _FEW_VALUES:
            # A search of bytes is a hundred times as fast as filling a set.
            used = list(filter(kept.tobytes().__contains__, range(len(self.table))))
        else:
            used = sorted(set(kept))
        if len(used) == len(self.table):
            return Coded(self.table, kept)
        renumbered = dict(zip(used, count()))
        table = list(map(self.table.__getitem__, used))
        return Coded(table, array(code_type(len(table)), map(renumbered.__getitem__, kept)))


def repeated(value: Any, times: int) -> Sequence[Any]:
    return Coded([value], bytes(times)) if times > 1 else [value] * times


class Scattered(Compact):
    """The values of the rows that are left, among rows that are gone."""

    def __init__(self, present: Sequence[Any], alive: Flags) -> None:
        self.present = present
        self.alive = alive
        self.size = len(alive)

    @cached_property
    def before(self) -> Sequence[int]:
        """How many rows are left before each one, and in all."""
        return positions(accumulate(self.alive, initial=0))

    def at(self, row: int) -> Any:
        return self.present[self.before[row]] if self.alive[row] else GONE

    def __iter__(self) -> Iterator[Any]:
        sources = repeat(GONE), iter(self.present)
        return map(next, map(sources.__getitem__, self.alive))


def scattered(present: Sequence[Any], alive: Flags | None) -> Sequence[Any]:
    return present if alive is None or len(present) == len(alive) else Scattered(present, alive)


class Merged(Compact):
    """The values of two sequences, each in its order. A flag says that the second one is next."""

    def __init__(self, first: Sequence[Any], second: Sequence[Any], flags: Flags) -> None:
        self.sides = first, second
        self.flags = flags
        self.size = len(flags)
        self.depth: int = 1 + max(map(depth_of, self.sides))

    @cached_property
    def seconds(self) -> Sequence[int]:
        """How many values of the second come before each place."""
        return positions(accumulate(self.flags, initial=0))

    def at(self, row: int) -> Any:
        seconds = self.seconds[row] if row else 0
        return self.sides[1][seconds] if self.flags[row] else self.sides[0][row - seconds]

    def __iter__(self) -> Iterator[Any]:
        return self.in_turn(self.sides)

    def in_turn(self, sides: Iterable[Iterable[Any]]) -> Iterator[Any]:
        return map(next, map(tuple(map(iter, sides)).__getitem__, self.flags))

    def taken(self, picks: Iterable[int]) -> Merged:
        rows, rank = positions(picks), self.seconds.__getitem__
        flags = bytes(map(self.flags.__getitem__, rows))
        firsts = positions(compress(rows, flags.translate(_NEGATED)))
        first = taken(self.sides[0], map(sub, firsts, map(rank, firsts)))
        return Merged(first, taken(self.sides[1], map(rank, compress(rows, flags))), flags)

    def compressed(self, kept: Flags) -> Merged:
        first, second = (
            compressed(side, bytes(compress(kept, is_own)))
            for side, is_own in zip(self.sides, self._own_flags(), strict=True)
        )
        return Merged(first, second, bytes(compress(self.flags, kept)))

    def _own_flags(self) -> tuple[Flags, Flags]:
        return self.flags.translate(_NEGATED), self.flags


def depth_of(values: Sequence[Any]) -> int:
    """How many merges it is made of, one inside the other."""
    if isinstance(values, Lists):
        return depth_of(values.items)
    if isinstance(values, Picked | Converted):
        return depth_of(values.source)
    return values.depth if isinstance(values, Merged) else 0


class Containers(Compact):
    """A list, tuple or record for each row, kept as its parts."""

    def make(self, row: int) -> Any:
        raise NotImplementedError

    def copies(self) -> Iterator[Any]:
        """Like the rows' containers, with the same items, but not the same objects."""
        return map(self.make, range(self.size))

    def lengths(self) -> Iterable[int]:
        raise NotImplementedError

    @cached_property
    def _made(self) -> list[Any]:
        return [None] * self.size

    def at(self, row: int) -> Any:
        found = self._made[row]
        if found is None:
            found = self._made[row] = self.make(row)
        return found


class Lists(Containers):
    """The items of all the rows end to end, and where each row starts and the last one ends."""

    def __init__(self, items: Sequence[Any], starts: Sequence[int]) -> None:
        self.items = items
        self.starts = _as_range(starts) or starts
        self.size = len(starts) - 1

    @property
    def width(self) -> int | None:
        """The length of all the lists, if they have one and are not empty."""
        return self.starts.step if isinstance(self.starts, range) else None

    def make(self, row: int) -> list[Any]:
        return list(self.items[self.starts[row] : self.starts[row + 1]])

    def copies(self) -> Iterator[list[Any]]:
        return map(list, map(islice, repeat(iter(self.items)), self.lengths()))

    def lengths(self) -> Iterable[int]:
        if self.width:
            return repeat(self.width, self.size)
        return map(sub, islice(self.starts, 1, None), self.starts)


def _as_range(starts: Sequence[int]) -> range | None:
    width = starts[1] if len(starts) > 1 else 0
    if not width or starts[-1] != width * (len(starts) - 1):
        return None
    even = range(0, starts[-1] + 1, width)
    return even if isinstance(starts, range) or all(map(eq, starts, even)) else None


class Fields(Containers):
    """Containers that have the same keys in every row, as one column for each key."""

    def __init__(
        self, build: Callable[[tuple[Any, ...]], Any], parts: Mapping[Hashable, Sequence[Any]]
    ) -> None:
        self.build = build
        self.parts = parts
        self.size = len(next(iter(parts.values())))

    def make(self, row: int) -> Any:
        return self.build(tuple([part[row] for part in self.parts.values()]))

    def copies(self) -> Iterator[Any]:
        return map(self.build, zip(*self.parts.values(), strict=True))

    def lengths(self) -> Iterable[int]:
        return repeat(len(self.parts), self.size)


class Converted(Containers):
    """Each row's items in a new container of another type."""

    def __init__(self, source: Sequence[Any], kind: Callable[[Any], Any]) -> None:
        self.source = source
        self.kind = kind
        self.size = len(source)

    def make(self, row: int) -> Any:
        return self.kind(copy_of(self.source, row))

    def copies(self) -> Iterator[Any]:
        return map(self.kind, copies(self.source))

    def lengths(self) -> Iterable[int]:
        return lengths(self.source)


class Picked(Containers):
    """Some rows of other containers."""

    def __init__(self, source: Containers, picks: Sequence[int]) -> None:
        self.source = source
        self.picks = picks
        self.size = len(picks)

    def at(self, row: int) -> Any:
        return self.source.at(self.picks[row])

    def make(self, row: int) -> Any:
        return self.source.make(self.picks[row])

    def copies(self) -> Iterator[Any]:
        if not isinstance(source := self.source, Fields):
            return super().copies()
        parts = (
            taken(part, self.picks)
            if isinstance(part, AwaitedTexts)
            else map(part.__getitem__, self.picks)
            for part in source.parts.values()
        )
        return map(source.build, zip(*parts, strict=True))

    def lengths(self) -> Iterable[int]:
        if are_even(self.source):
            return repeat(next(iter(self.source.lengths()), 0), self.size)
        return map(positions(self.source.lengths()).__getitem__, self.picks)


class Owners(Compact):
    """For items that are end to end, the row that each one is in."""

    def __init__(self, starts: Sequence[int]) -> None:
        self.starts = starts
        self.size = starts[-1]

    def at(self, row: int) -> int:
        return bisect_right(self.starts, row) - 1

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(map(repeat, count(), self.lengths()))

    def lengths(self) -> Iterable[int]:
        return map(sub, islice(self.starts, 1, None), self.starts)

    def spread(self, flags: Flags) -> Flags:
        """Each row's flag, for each of its items."""
        return each_so_often(flags, self.lengths())

    def holding(self, flags: Flags) -> Flags:
        """The rows that have a flagged item."""
        return bytes(map(bool, self.counts(flags)))

    def counts(self, flags: Flags) -> Iterable[int]:
        """How many items of each row are flagged."""
        return map(flags.count, repeat(1), self.starts, islice(self.starts, 1, None))


class Chained(Compact):
    """The items of lists that exist already. Many rows may hold the same long one."""

    def __init__(self, lists: Sequence[Sequence[Any]]) -> None:
        self.lists = lists
        self.starts = array("Q", accumulate(map(len, lists), initial=0))
        self.size = self.starts[-1]

    def at(self, row: int) -> Any:
        which = bisect_right(self.starts, row) - 1
        return self.lists[which][row - self.starts[which]]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.lists)

    def sample(self) -> Iterable[Any]:
        return chain.from_iterable({id(one): one for one in self.lists}.values())


class ItemOfEach(Compact):
    """One item of each of some containers that exist already."""

    def __init__(self, containers: Sequence[Any], key: Hashable) -> None:
        self.containers = containers
        self.key = key
        self.size = len(containers)

    def at(self, row: int) -> Any:
        return self.containers[row][self.key]

    def __iter__(self) -> Iterator[Any]:
        return map(itemgetter(self.key), self.containers)


class Spans(Compact):
    """Stretches of one text that follow each other."""

    def __init__(self, text: str, starts: Sequence[int]) -> None:
        self.text = text
        self.starts = starts
        self.size = len(starts) - 1

    def at(self, row: int) -> str:
        return self.text[self.starts[row] : self.starts[row + 1]]

    def __iter__(self) -> Iterator[str]:
        return map(self.text.__getitem__, map(slice, self.starts, islice(self.starts, 1, None)))


class AwaitedTexts(Compact):
    def __init__(self, work: Work) -> None:
        self.work = work
        self.size = work.size

    def at(self, row: int) -> Any:
        return _one(self.work, row)

    def __iter__(self) -> Iterator[Any]:
        return self.work.each()


class AwaitedLists(Containers):
    """Lists of texts. With a `home`, they are some rows of other such lists."""

    def __init__(self, work: Work, home: Picked | None = None) -> None:
        self.work = work
        self.home = home
        self.size = work.size

    def at(self, row: int) -> Any:
        return super().at(row) if self.home is None else self.home.at(row)

    def make(self, row: int) -> list[Any]:
        return list(_one(self.work, row))

    def copies(self) -> Iterator[Any]:
        return self.work.each()

    @cached_property
    def _lengths(self) -> Sequence[int]:
        if "whole" in vars(self.work) and self.work.whole is not None:
            return positions(lengths(self.work.whole))
        return positions(map(len, self.work.once_through()))

    def lengths(self) -> Iterable[int]:
        return self._lengths


AWAITED = AwaitedTexts, AwaitedLists


def _one(work: Work, row: int) -> Any:
    return work.peek(row) if work.is_cheaper_alone(row) else copy_of(work.whole or (), row)


class _SomeRows(Work):
    def __init__(self, source: Work, picks: Sequence[int]) -> None:
        if isinstance(source, _SomeRows):
            picks = positions(map(source.picks.__getitem__, picks))
            source = source.source
        self.source: Work = source
        self.picks: Sequence[int] = picks
        self.size, self.depth, self.lost = len(picks), source.depth, source.lost
        self.letters = source.letters * self.size // source.size

    @property
    def fingerprint(self) -> Hashable:
        # What single rows of a source without room cost depends on whether they are gone through.
        content = None if self.whole is None else self.source.fingerprint
        return content and (content, digest(self.picks))

    def alone(self, row: int) -> Any:
        return _one(self.source, self.picks[row])

    @cached_property
    def whole(self) -> Sequence[Any] | None:
        return self.source.whole and taken(self.source.whole, self.picks)

    def once_through(self) -> Iterable[Any]:
        return map(self.source.alone, self.picks) if self.whole is None else copies(self.whole)


def _some_awaited(values: AwaitedTexts | AwaitedLists, picks: Iterable[int]) -> Sequence[Any]:
    rows = picks if isinstance(picks, range) else positions(picks)
    if not rows:
        return []
    work = _SomeRows(values.work, rows)
    if isinstance(values, AwaitedTexts):
        return AwaitedTexts(work)
    return AwaitedLists(work, Picked(values.home.source if values.home else values, work.picks))


def digest(numbers: Sequence[int]) -> Hashable:
    if isinstance(numbers, range):
        return numbers
    return hash(numbers.tobytes() if isinstance(numbers, array) else bytes(numbers))


def taken(values: Sequence[Any], picks: Iterable[int]) -> Sequence[Any]:
    """No pick is negative."""
    if isinstance(values, AWAITED):
        return _some_awaited(values, picks)
    if isinstance(picks, range) and picks and picks.step == 1 and isinstance(values, Spans):
        return Spans(values.text, values.starts[picks.start : picks.stop + 1])
    if isinstance(values, Coded) and len(values.table) == 1 and isinstance(picks, Sized):
        return repeated(values.table[0], len(picks))
    if isinstance(picks, range) and picks.step > 0 and isinstance(values, Coded):
        return values.recoded(values.codes[picks.start : picks.stop : picks.step])
    if isinstance(values, Merged):
        return values.taken(picks)
    if isinstance(values, Coded):
        return values.recoded(map(values.codes.__getitem__, picks))
    if isinstance(values, Picked):
        return Picked(values.source, positions(map(values.picks.__getitem__, picks)))
    if isinstance(values, Containers):
        return Picked(values, positions(picks))
    return list(map(values.at if isinstance(values, Compact) else values.__getitem__, picks))


def compressed(values: Sequence[Any], flags: Flags) -> Sequence[Any]:
    if isinstance(values, Coded) and len(values.table) == 1:
        return repeated(values.table[0], flags.count(1))
    if isinstance(values, Coded):
        return values.recoded(compress(values.codes, flags))
    if isinstance(values, Merged):
        return values.compressed(flags)
    if isinstance(values, Containers | AwaitedTexts):
        return taken(values, compress(count(), flags))
    return list(compress(values, flags))


def sample(values: Sequence[Any]) -> Iterable[Any]:
    """At least each distinct value. They are only to be looked at."""
    if isinstance(values, Merged):
        return chain.from_iterable(map(sample, values.sides))
    if isinstance(values, Chained):
        return values.sample()
    return values.table if isinstance(values, Coded) else copies(values)


def copies(values: Sequence[Any]) -> Iterable[Any]:
    """For code that keeps no row's container itself."""
    if isinstance(values, Merged):
        return values.in_turn(map(copies, values.sides))
    return values.copies() if isinstance(values, Containers) else values


def copy_of(values: Sequence[Any], row: int) -> Any:
    return values.make(row) if isinstance(values, Containers) else values[row]


def once_through(values: Sequence[Any]) -> Iterable[Any]:
    """As `copies`, for code that goes through them all."""
    return values.work.once_through() if isinstance(values, AWAITED) else copies(values)


def item_count(values: Sequence[Any]) -> int:
    """About how many letters or items the rows have in all."""
    if isinstance(values, AWAITED):
        return values.work.letters // (_LETTERS_PER_ITEM if isinstance(values, Containers) else 1)
    if isinstance(values, Spans | Lists):
        return values.starts[-1] - values.starts[0]
    return sum(lengths(values))


def types_of(values: Sequence[Any]) -> frozenset[type]:
    if isinstance(values, Merged):
        return frozenset().union(*map(types_of, values.sides))
    is_one = isinstance(values, Containers | AwaitedTexts | Spans | Owners | range | array)
    return frozenset(map(type, values[:1] if is_one else sample(values)))


def each_type(values: Sequence[Any]) -> Iterable[type]:
    if isinstance(values, Merged):
        return values.in_turn(map(each_type, values.sides))
    if isinstance(values, Containers) and values:
        return repeat(type(values.make(0)), len(values))
    return map(type, values)


def lengths(values: Sequence[Any]) -> Iterable[int]:
    if isinstance(values, Merged):
        return values.in_turn(map(lengths, values.sides))
    return values.lengths() if isinstance(values, Containers) else map(len, values)


def distinct_lengths(values: Sequence[Any]) -> set[int]:
    if isinstance(values, Merged):
        return set().union(*map(distinct_lengths, values.sides))
    if are_even(values):
        return set(islice(lengths(values), 1))
    return set(lengths(values.table if isinstance(values, Coded) else values))


def are_even(values: Sequence[Any]) -> bool:
    """Whether the form tells that all the rows are as long as each other."""
    whole = values.source if isinstance(values, Picked) else values
    return isinstance(whole, Fields) or (isinstance(whole, Lists) and whole.width is not None)


def are_alike(values: Sequence[Any]) -> bool:
    """Whether the form tells that all the rows have the same keys."""
    return isinstance(values.source if isinstance(values, Picked) else values, Fields)


def part_of(values: Sequence[Any], key: Hashable) -> Sequence[Any]:
    """An item that each row's container has."""
    if isinstance(values, Merged):
        first, second = (part_of(side, key) if side else side for side in values.sides)
        return Merged(first, second, values.flags)
    if isinstance(values, Fields) and key in values.parts:
        return values.parts[key]
    if isinstance(values, Fields) and values.build in (list, tuple) and type(key) is int:
        return list(values.parts.values())[key]
    if isinstance(values, Lists) and type(key) is int and values.width:
        return taken(values.items, range(key % values.width, len(values.items), values.width))
    if isinstance(values, Lists) and type(key) is int and key >= 0:
        return taken(values.items, map(key.__add__, islice(values.starts, values.size)))
    if isinstance(values, Picked) and are_even(values):
        return taken(part_of(values.source, key), values.picks)
    if isinstance(values, Containers):
        return list(map(itemgetter(key), once_through(values)))
    if isinstance(values, Coded):
        return Coded(list(map(itemgetter(key), values.table)), values.codes)
    return ItemOfEach(values, key)


def items_of(values: Sequence[Any]) -> Sequence[Any]:
    """Those of all the rows' lists, end to end."""
    if isinstance(values, Merged):
        first, second = map(items_of, values.sides)
        return Merged(first, second, each_so_often(values.flags, lengths(values)))
    if isinstance(values, Lists):
        return values.items
    if isinstance(values, AwaitedLists):
        whole = values.work.whole
        return (
            repeated(values.work.lost, sum(values.lengths())) if whole is None else items_of(whole)
        )
    if isinstance(values, Picked) and isinstance(values.source, Lists):
        starts = values.source.starts
        spans = (range(starts[row], starts[row + 1]) for row in values.picks)
        return taken(values.source.items, chain.from_iterable(spans))
    if isinstance(values, Converted):
        return items_of(values.source)
    if isinstance(values, Picked) and isinstance(values.source, Converted):
        return items_of(taken(values.source.source, values.picks))
    if isinstance(values, Containers) or sum(lengths(values)) <= _MOST_COPIED:
        return list(chain.from_iterable(copies(values)))
    return Chained(values)


def each_so_often(flags: Iterable[int], counts: Iterable[int]) -> Flags:
    runs = map(mul, map((b"\0", b"\1").__getitem__, flags), counts)
    return joined(runs)


def joined(runs: Iterator[Any]) -> bytes:
    """`bytes.join` would hold all the runs at once."""
    return b"".join(map(b"".join, iter(lambda: list(islice(runs, _RUNS_AT_ONCE)), [])))
