"""Puts values into a compact form as they are made, so that they never all exist at once."""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate, chain, islice
from math import isnan
from sys import getsizeof
from typing import Any

from torchlint_assert.data.rows.columns import Share
from torchlint_assert.data.rows.storage import Coded, Fields, Lists, code_type, positions

POINTER = 8
CODE = 4
_ROWS_AT_ONCE = 512
_BYTES_AT_ONCE = 1_000_000
_MOST_LOOKED_UP = 200_000
"""Past so many distinct values the search for repeats starts again, to bound its own size."""
MOST_FIELDS = 64
_CODED = frozenset((str, int, type(None), Share))
"""Unlike 1 and 1.0, or two lists, two of these that are equal cannot be told apart."""


class TooLarge(Exception):
    pass


def stored(
    values: Iterable[Any], room: float, *, new_levels: float = 1
) -> tuple[Sequence[Any], int]:
    """The values, and about how many bytes they take. Raises `TooLarge` past the room.

    Containers are taken apart as far down as they are new: nothing else can hold those yet.
    """
    store, rest = _Store(new_levels), iter(values)
    chunk = list(islice(rest, 2))
    if len(chunk) < 2:
        return chunk, 0
    most = 0
    while chunk:
        store.add(chunk)
        most = max(most, store.size())
        if most > room:
            raise TooLarge
        fitting = _BYTES_AT_ONCE // max(getsizeof(chunk[0]), getsizeof(chunk[-1]))
        chunk = list(islice(rest, min(fitting + 1, _ROWS_AT_ONCE)))
    return store.values(), most


class _Store:
    """Takes the form that fits the first values, and gives it up if later ones differ."""

    def __init__(self, new_levels: float) -> None:
        self._new_levels = new_levels
        self._form: _Plain | _Coding | _Reals | _Listing | _Recording | None = None

    def add(self, chunk: list[Any]) -> None:
        kinds = set(map(type, chunk))
        if not kinds:
            return
        self._form = self._form or self._first_form(chunk[0])
        if not self._form.fits(chunk, kinds):
            earlier, self._form = list(self.values()), _Plain(self._new_levels)
            chunk = earlier + chunk
        self._form.add(chunk)

    def _first_form(self, value: Any) -> _Plain | _Coding | _Reals | _Listing | _Recording:
        if type(value) in _CODED:
            return _Coding()
        if type(value) is float:
            return _Reals()
        if self._new_levels and type(value) is list:
            return _Listing(self._new_levels - 1)
        if self._new_levels and type(value) is dict and 0 < len(value) <= MOST_FIELDS:
            is_named = all(type(key) is str for key in value)
            if is_named:
                return _Recording(list(value), self._new_levels - 1)
        return _Plain(self._new_levels)

    def size(self) -> int:
        return self._form.size() if self._form else 0

    def values(self) -> Sequence[Any]:
        return self._form.values() if self._form else []


class _Plain:
    def __init__(self, new_levels: float) -> None:
        self._new_levels = new_levels
        self._values: list[Any] = []
        self._size = 0

    def fits(self, chunk: list[Any], kinds: set[type]) -> bool:
        return True

    def add(self, chunk: list[Any]) -> None:
        self._values += chunk
        self._size += POINTER * len(chunk)
        if self._new_levels:
            some = chunk[:: len(chunk) // 8 + 1]
            self._size += (
                sum(_size(one, self._new_levels) for one in some) * len(chunk) // len(some)
            )

    def size(self) -> int:
        return self._size

    def values(self) -> Sequence[Any]:
        return self._values


def _size(value: Any, levels: float) -> int:
    if value is None or type(value) is bool:
        return 0
    parts: Iterable[Any] = ()
    if levels > 1 and isinstance(value, list | tuple | dict):
        parts = chain(value, value.values()) if isinstance(value, dict) else value
    return getsizeof(value) + sum(_size(part, levels - 1) for part in parts)


class _Coding(dict[Hashable, int]):
    """From a value to its place in the table."""

    def __init__(self) -> None:
        self._table: list[Any] = []
        self._by_id: dict[int, int] = {}
        self._codes = array(code_type(0))
        self._size = 0

    def __bool__(self) -> bool:
        return True

    def __missing__(self, value: Hashable) -> int:
        code = self[value] = len(self._table)
        self._table.append(value)
        return code

    def fits(self, chunk: list[Any], kinds: set[type]) -> bool:
        return kinds <= _CODED

    def add(self, chunk: list[Any]) -> None:
        if len(self) + len(self._by_id) > _MOST_LOOKED_UP:
            self.clear()
            self._by_id.clear()
        known = len(self._table)
        has_shares = Share in map(type, chunk)
        codes = self._by_identity(chunk) if has_shares else list(map(self.__getitem__, chunk))
        if self._codes.typecode != (wider := code_type(len(self._table))):
            self._codes = array(wider, self._codes)
        self._codes.fromlist(codes)
        new = self._table[known:]
        self._size += POINTER * len(new) + (0 if has_shares else sum(map(getsizeof, new)))

    def _by_identity(self, chunk: list[Any]) -> list[int]:
        """A share refuses to be compared."""
        ids = list(map(id, chunk))
        for key, value in dict(zip(ids, chunk, strict=True)).items():
            if key not in self._by_id:
                self._by_id[key] = len(self._table)
                self._table.append(value)
        return list(map(self._by_id.__getitem__, ids))

    def size(self) -> int:
        return self._size + self._codes.itemsize * len(self._codes)

    def values(self) -> Sequence[Any]:  # type: ignore[override]
        is_unique = len(self._table) == len(self._codes)
        return self._table if is_unique else Coded(self._table, self._codes)


class _Reals:
    def __init__(self) -> None:
        self._values = array("d")

    def fits(self, chunk: list[Any], kinds: set[type]) -> bool:
        # A NaN is found in a set only as the same object.
        return kinds == {float} and not any(map(isnan, chunk))

    def add(self, chunk: list[Any]) -> None:
        self._values.fromlist(chunk)

    def size(self) -> int:
        return self._values.itemsize * len(self._values)

    def values(self) -> Sequence[Any]:
        return self._values


class _Listing:
    def __init__(self, new_levels: float) -> None:
        self._items = _Store(new_levels)
        self._starts = positions([0])

    def fits(self, chunk: list[Any], kinds: set[type]) -> bool:
        return kinds == {list}

    def add(self, chunk: list[Any]) -> None:
        self._starts.extend(accumulate(map(len, chunk), initial=self._starts.pop()))
        self._items.add(list(chain.from_iterable(chunk)))

    def size(self) -> int:
        return self._items.size() + CODE * len(self._starts)

    def values(self) -> Sequence[Any]:
        return Lists(self._items.values(), self._starts)


class _Recording:
    def __init__(self, names: list[str], new_levels: float) -> None:
        self._names = names
        self._parts = [_Store(new_levels) for _ in names]

    def fits(self, chunk: list[Any], kinds: set[type]) -> bool:
        return kinds == {dict} and all(map(self._names.__eq__, map(list, chunk)))

    def add(self, chunk: list[Any]) -> None:
        for part, values in zip(
            self._parts, zip(*map(dict.values, chunk), strict=True), strict=True
        ):
            part.add(list(values))

    def size(self) -> int:
        return sum(part.size() for part in self._parts)

    def values(self) -> Sequence[Any]:
        names = self._names
        parts: dict[Hashable, Sequence[Any]] = {
            name: part.values() for name, part in zip(names, self._parts, strict=True)
        }
        return Fields(lambda row: dict(zip(names, row, strict=True)), parts)
