"""`+`, `*` and slices of each row's list, worked out on the stored form. No list is made."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, cycle, islice, repeat
from operator import add
from typing import Any

from torchlint_assert.data.rows import storage
from torchlint_assert.data.rows.storage import Coded, Lists, Merged, Owners, positions


def concatenated(first: Sequence[Any], second: Sequence[Any]) -> Lists:
    """Each row's two lists as one."""
    counts = positions(storage.lengths(first)), positions(storage.lengths(second))
    starts = _starts(map(add, *counts))
    left, right = storage.items_of(first), storage.items_of(second)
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

    @cache
    def kept(length: int) -> bytes:
        flags = bytearray(length)
        flags[stretch] = b"\1" * len(range(length)[stretch])
        return bytes(flags)

    items, lengths = storage.items_of(lists), positions(storage.lengths(lists))
    shorter = {length: len(range(length)[stretch]) for length in set(lengths)}
    starts = _starts(map(shorter.__getitem__, lengths))
    if starts[-1] < len(items):
        items = storage.compressed(items, storage.joined(map(kept, lengths)))
    return Lists(items, starts)


def _starts(lengths: Iterable[int]) -> Sequence[int]:
    return positions(accumulate(lengths, initial=0))
