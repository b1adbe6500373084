"""What a column needs to know of values that are worked out only if something asks for them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

FIRST_ROWS = 32
"""These nearly always show that the rows differ, which is all that is asked of most columns."""
_MOST_PEEKS = 256


class Work:
    """Gives a text, or a list of texts, for each row. It cannot fail."""

    size: int
    letters: int
    """About how many the values hold in all."""
    depth = 0
    """How many other works it waits for, one after the other."""
    lost: object = None
    """Stands for each item of the lists, if there is no room for them."""

    @property
    def fingerprint(self) -> Hashable:
        """Equal only for equal values. None if that cannot be told."""
        return None

    def alone(self, row: int) -> Any:
        """One row's value, at the cost of one row."""
        raise NotImplementedError

    @cached_property
    def whole(self) -> Sequence[Any] | None:
        """All the values, stored. None if there is no room for them."""
        raise NotImplementedError

    def once_through(self) -> Iterable[Any]:
        """For code that keeps none of the values. The cost is counted by this call."""
        raise NotImplementedError

    @cached_property
    def _peeked(self) -> dict[int, Any]:
        return {}

    def is_cheaper_alone(self, row: int) -> bool:
        """True of the first few rows that are asked for."""
        if "whole" in self.__dict__:
            return self.whole is None
        return row in self._peeked or len(self._peeked) < _MOST_PEEKS or self.whole is None

    def peek(self, row: int) -> Any:
        if row in self._peeked:
            return self._peeked[row]
        found = self.alone(row)
        if len(self._peeked) < _MOST_PEEKS:
            self._peeked[row] = found
        return found

    def each(self) -> Iterator[Any]:
        """Nothing is worked out for one who stops within the first rows."""

        def stages() -> Iterator[Iterable[Any]]:
            yield map(self.peek, range(min(self.size, FIRST_ROWS)))
            yield islice(self.once_through(), FIRST_ROWS, None)

        return chain.from_iterable(stages())
