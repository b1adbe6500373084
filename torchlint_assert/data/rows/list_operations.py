"""`+`, `*` and slices of each row's list, worked out on the stored form. No list is made."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, chain, cycle, islice, pairwise, repeat
from operator import add
from typing import Any

from torchlint_assert.data.rows import reuse, storage
from torchlint_assert.data.rows.storage import Coded, Lists, Merged, Owners, positions
from torchlint_assert.data.rows.storing import CODE

_FEWEST_ITEMS = 10_000
_BYTES_PER_ITEM = 8


def _by_layout(name: Hashable, operation: Callable[..., Lists], *sides: Sequence[Any]) -> Lists:
    """Where the items go does not depend on what they are, so a later pass or analysis knows."""
    lists = [one if isinstance(one, Lists) else _flat(one) for one in sides]
    coded = [one.items for one in lists if isinstance(one.items, Coded)]
    if len(coded) < len(lists) or sum(map(len, coded)) < _FEWEST_ITEMS:
        return operation(*lists)
    layouts = ((len(one.table), len(one), storage.digest(one.codes)) for one in coded)
    key = (name, *layouts, *(storage.digest(one.starts) for one in lists))
    if (known := reuse.recall(key)) is None:
        ends = list(accumulate((len(one.table) for one in coded), initial=0))
        numbered = (
            Lists(Coded(range(start, stop), items.codes), one.starts)
            for one, items, (start, stop) in zip(lists, coded, pairwise(ends), strict=True)
        )
        made = operation(*numbered)
        known = reuse.Result(made, _BYTES_PER_ITEM * (len(made) + len(made.items)))
        reuse.keep(key, known)
    assert isinstance(known.values, Lists)
    value_of = list(chain.from_iterable(one.table for one in coded)).__getitem__
    numbers, starts = known.values.items, known.values.starts
    if isinstance(numbers, Coded):
        return Lists(Coded(list(map(value_of, numbers.table)), numbers.codes), starts)
    return Lists(list(map(value_of, numbers)), starts)


def bytes_per_item(*sides: Sequence[Any]) -> int:
    """What an item takes in a result that is made of these items."""
    if not all(isinstance(side, Coded) for side in sides):
        return CODE
    values = sum(len(side.table) for side in sides if isinstance(side, Coded))
    return array(storage.code_type(values)).itemsize


def _flat(lists: Sequence[Any]) -> Lists:
    return Lists(storage.items_of(lists), _starts(storage.lengths(lists)))


def in_each_row(items: Sequence[Any], rows: int) -> Lists:
    codes = array(storage.code_type(len(items)), range(len(items))) * rows
    return Lists(Coded(items, codes), _starts(repeat(len(items), rows)))


def concatenated(first: Sequence[Any], second: Sequence[Any]) -> Lists:
    """Each row's two lists as one."""
    return _by_layout("+", _concatenated, first, second)


def _concatenated(first: Lists, second: Lists) -> Lists:
    counts = positions(first.lengths()), positions(second.lengths())
    starts = _starts(map(add, *counts))
    left, right = first.items, second.items
    if not left or not right:
        return Lists(left or right, starts)
    if isinstance(left, Coded) and isinstance(right, Coded):
        return Lists(_in_turn(left, right, counts), starts)
    flags = storage.each_so_often(cycle((0, 1)), chain.from_iterable(zip(*counts, strict=True)))
    return Lists(Merged(left, right, flags), starts)


def _in_turn(left: Coded, right: Coded, counts: Sequence[Sequence[int]]) -> Coded:
    """So many of the one, then so many of the other, for each row."""
    table = [*left.table, *right.table]
    kind, shift = storage.code_type(len(table)), len(left.table)
    if len(right.table) == 1:
        shifted = array(kind, [shift]) * len(right)
    else:
        shifted = array(kind, map(shift.__add__, right.codes))
    sides = map(_runs, (array(kind, iter(left.codes)), shifted), counts)
    return Coded(table, array(kind, storage.joined(chain.from_iterable(zip(*sides, strict=True)))))


def _runs(codes: array[int], counts: Sequence[int]) -> Iterator[array[int]]:
    starts = _starts(counts)
    return map(codes.__getitem__, map(slice, starts, islice(starts, 1, None)))


def multiplied(items: Sequence[Any], times: Iterable[int]) -> Lists:
    """`[item] * times` in each row."""
    starts = _starts(map(max, times, repeat(0)))
    return Lists(storage.taken(items, Owners(starts)), starts)


def sliced(lists: Sequence[Any], stretch: slice) -> Lists:
    """The slice has no step."""
    return _by_layout(repr(stretch), partial(_sliced, stretch), lists)


def _sliced(stretch: slice, lists: Lists) -> Lists:
    @cache
    def kept(length: int) -> bytes:
        flags = bytearray(length)
        flags[stretch] = b"\1" * len(range(length)[stretch])
        return bytes(flags)

    items, lengths = lists.items, positions(lists.lengths())
    shorter = {length: len(range(length)[stretch]) for length in set(lengths)}
    starts = _starts(map(shorter.__getitem__, lengths))
    if starts[-1] < len(items):
        items = storage.compressed(items, storage.joined(map(kept, lengths)))
    return Lists(items, starts)


def _starts(lengths: Iterable[int]) -> Sequence[int]:
    return positions(accumulate(lengths, initial=0))
