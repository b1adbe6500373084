"""Long texts seldom reach a contract, so what is made of them waits until something asks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import islice
from math import inf
from typing import Any

from torchlint_assert.data.rows import reuse, storage, storing
from torchlint_assert.data.rows.awaited import FIRST_ROWS, Work
from torchlint_assert.data.rows.columns import Column, Hole, Share
from torchlint_assert.data.rows.ledger import Ledger
from torchlint_assert.data.rows.packed import END, PackedTexts, rows_per_chunk
from torchlint_assert.data.rows.storage import AwaitedLists, AwaitedTexts, Coded, Fields
from torchlint_assert.domain.values import Unknown

_FEWEST_LETTERS = 200_000
_SHORTEST_TEXT = 40
_SHORTEST_FIELD = 200
"""A field of a record is worth parsing the record again only if it is long."""
_FEWEST_CELLS = 20_000
_DEEPEST = 12
_FREE_PASSES = 2
"""To work a cheap column out twice costs less than to store it once."""


class Promise(IntEnum):
    """What a model knows of the function that it applies to each row. Each includes those above."""

    NONE = 0
    PURE = 1
    """Its result depends on its key and its arguments alone."""
    TOTAL = 2
    """If it gives a text, or a list of texts, for one text, it gives one for each, of like size."""
    CHEAP = 3


class _Derived(Work):
    def __init__(
        self,
        account: Ledger,
        operation: Hashable,
        function: Callable[[Any], Any],
        source: Column,
        *,
        letters: int,
        free_passes: int = 0,
    ) -> None:
        self._account = account
        self._operation = operation
        self._function = function
        self._source = source.present
        self._unpaid = source.weight
        self._free_passes = free_passes
        self.size, self.letters = len(self._source), letters
        self.depth = 1 + _depth(self._source)

    @property
    def fingerprint(self) -> Hashable:
        return reuse.identity(self._operation, self._source)

    def alone(self, row: int) -> Any:
        return self._function(storage.copy_of(self._source, row))

    def _results(self) -> Iterator[Any]:
        # Only the first pass counts: to wait must never cost more than not to.
        self._account.spend(self._unpaid)
        self._unpaid = 0
        return map(self._function, storage.once_through(self._source))

    @cached_property
    def whole(self) -> Sequence[Any] | None:
        self._free_passes = 0
        return self._account.store(self._results(), new_levels=inf, identity=self.fingerprint)

    def once_through(self) -> Iterable[Any]:
        if self._free_passes:
            self._free_passes -= 1
            return self._results()
        return self._results() if self.whole is None else storage.copies(self.whole)


def _depth(values: Sequence[Any]) -> int:
    return values.work.depth if isinstance(values, storage.AWAITED) else 0


def _is_long(column: Column) -> bool:
    values = column.present
    if isinstance(values, storage.AWAITED):
        letters = values.work.letters
    elif column.kinds == {str}:
        is_repetitive = isinstance(values, Coded) and 2 * len(values.table) < len(values)
        letters = 0 if is_repetitive else column.item_count
    else:
        return False
    is_long = letters > max(_FEWEST_LETTERS, _SHORTEST_TEXT * len(values))
    return is_long and len(values) > 1 and _depth(values) < _DEEPEST


def deferred(
    account: Ledger,
    operation: Hashable,
    function: Callable[[Any], Any],
    column: Column,
    promise: Promise,
    about: frozenset[object],
) -> Sequence[Any] | None:
    """What the function gives for each row that is left. None if it is as well done at once."""
    if promise < Promise.TOTAL or not _is_long(column) or not account.has_room(column.weight):
        return None
    source = column.present
    first = storage.copy_of(source, 0)
    result = function(first)
    if (kind := type(result)) not in (str, list):
        return None
    letters = source.work.letters if isinstance(source, storage.AWAITED) else column.item_count
    if kind is type(first):
        letters *= max(round(len(result) / (len(first) + 1)), 1)
    passes = _FREE_PASSES if promise is Promise.CHEAP else 0
    work = _Derived(account, operation, function, column, letters=letters, free_passes=passes)
    work.lost = Share(Hole(Unknown(about=about), 0))
    return AwaitedTexts(work) if kind is str else AwaitedLists(work)


class _Irregular(Exception):
    pass


def without_long_fields(
    account: Ledger, operation: Hashable, parse: Callable[[str], Any], lines: Column
) -> Sequence[Any] | None:
    """The record of each line. Its long texts stay in the line until they are asked for.

    None unless the records have such texts, and are all alike.
    """
    if lines.kinds != {str} or not _is_long(lines):
        return None
    first = list(map(parse, islice(lines.present, FIRST_ROWS)))
    names = list(first[0]) if type(first[0]) is dict else []
    if not names or not all(type(record) is dict and list(record) == names for record in first):
        return None
    lengths = {
        name: sum(len(record[name]) for record in first) // len(first)
        for name in names
        if all(type(record[name]) is str for record in first)
    }
    long = [name for name, length in lengths.items() if length >= _SHORTEST_FIELD]
    if not long or len(names) > storing.MOST_FIELDS or not account.afford(lines.weight):
        return None

    def shortened(line: str) -> dict[str, Any]:
        record = parse(line)
        if type(record) is not dict or list(record) != names:
            raise _Irregular
        for name in long:
            if type(record[name]) is not str:
                raise _Irregular
            record[name] = None
        return record

    def field(name: str) -> AwaitedTexts:
        letters = lengths[name] * len(lines.present)
        return AwaitedTexts(
            _Derived(account, (operation, name), lambda t: parse(t)[name], lines, letters=letters)
        )

    identity = reuse.identity((operation, without_long_fields), lines.present)
    try:
        records = map(shortened, storage.once_through(lines.present))
        found = account.store(records, new_levels=inf, identity=identity)
    except _Irregular:
        return None
    if not isinstance(found, Fields):
        return None
    return Fields(found.build, {**found.parts, **{name: field(name) for name in long}})


class _Cells(Work):
    """One column of a file. It is held like the file itself, outside any program's limits."""

    def __init__(self, texts: PackedTexts, rows_at_once: int) -> None:
        self._texts = texts
        self._rows_at_once = rows_at_once
        self._open: tuple[int, list[str]] = (-1, [])
        self._hash = hash(tuple(texts.chunks))
        self.size = texts.count
        self.letters = sum(map(len, texts.chunks)) + len(texts.chunks) - self.size

    @property
    def fingerprint(self) -> Hashable:
        return _Cells, self.size, self._hash

    def alone(self, row: int) -> str:
        if "whole" in self.__dict__:
            return str(self.whole[row])
        chunk, position = divmod(row, self._rows_at_once)
        if self._open[0] != chunk:
            self._open = chunk, self._texts.chunks[chunk].split(END)
        return self._open[1][position]

    @cached_property
    def whole(self) -> Sequence[str]:
        found = storing.stored(self._texts, inf)[0]
        del self._texts, self._open
        return found

    def once_through(self) -> Iterable[str]:
        return self.whole


def by_column(records: Iterator[list[Any]]) -> Sequence[list[Any]]:
    """Those of a `csv.reader`. If they are many and alike, no column is taken apart yet."""
    first = next(records, None)
    if not first:
        return [] if first is None else [first, *records]
    at_once = rows_per_chunk(len(first))
    columns = [PackedTexts() for _ in first]
    chunk = [first, *islice(records, at_once - 1)]
    while chunk and _are_texts(chunk, len(first)):
        for column, texts in zip(columns, zip(*chunk, strict=True), strict=True):
            column.add(texts)
        chunk = list(islice(records, at_once))
    if chunk or columns[0].count * len(first) < _FEWEST_CELLS:
        return [*map(list, zip(*columns, strict=True)), *chunk, *records]
    return Fields(list, {n: AwaitedTexts(_Cells(one, at_once)) for n, one in enumerate(columns)})


def _are_texts(records: list[list[Any]], width: int) -> bool:
    try:
        return set(map(len, records)) == {width} and not any(END in "".join(r) for r in records)
    except TypeError:  # `csv.QUOTE_NONNUMERIC` gives floats.
        return False
