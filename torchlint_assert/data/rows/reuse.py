"""Keeps what was made of a file's texts for the next analysis, of the same program or another.

Results are found by the content that they came from, so each analysis still reads its files. It is
charged what the first one paid, so that no verdict depends on what ran before.
"""

from __future__ import annotations

from array import array
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from torchlint_assert.data.rows import storage
from torchlint_assert.data.rows.storage import Coded, Fields, Lists, Spans
from torchlint_assert.project.limits import MEGABYTE

_MOST_BYTES = 96 * MEGABYTE
_MOST_RESULTS = 512
_FEWEST_ROWS = 500
_ALIKE_IF_EQUAL = frozenset((str, int, bool, type(None)))


class Result(NamedTuple):
    values: Sequence[Any]
    size: int
    work: int = 0
    """What was spent while the values were made."""
    starts: Sequence[int] = ()
    """For records, the line before each."""


_results: OrderedDict[Hashable, Result] = OrderedDict()


def identity(operation: Hashable, texts: Sequence[Any]) -> Hashable:
    """Of what a pure operation makes of some texts. None if it is not worth keeping."""
    if operation is None or len(texts) < _FEWEST_ROWS:
        return None
    content: Hashable
    if isinstance(texts, storage.AWAITED):
        content = texts.work.fingerprint
    elif isinstance(texts, Spans):
        content = Spans, hash(texts.text), storage.digest(texts.starts)
    elif isinstance(texts, Coded):
        content = Coded, hash(tuple(texts.table)), storage.digest(texts.codes)
    else:
        content = (list, hash(tuple(texts))) if type(texts) is list else None
    return None if content is None else (operation, len(texts), content)


def recall(key: Hashable) -> Result | None:
    found = _results.get(key)
    if found is None:
        return None
    _results.move_to_end(key)
    return found._replace(values=_renewed(found.values))


def keep(key: Hashable, result: Result) -> None:
    if key is None or result.size > _MOST_BYTES:
        return
    _results[key] = result._replace(values=_renewed(result.values))
    held = sum(one.size for one in _results.values())
    while held > _MOST_BYTES or len(_results) > _MOST_RESULTS:
        held -= _results.popitem(last=False)[1].size


def forget_all() -> None:
    _results.clear()


def _renewed(values: Sequence[Any]) -> Sequence[Any]:
    """The same stored items, of which no row's container has been made yet."""
    if isinstance(values, Lists):
        return Lists(_renewed(values.items), values.starts)
    if isinstance(values, Fields):
        return Fields(values.build, {key: _renewed(part) for key, part in values.parts.items()})
    return values


def holds_own_objects(values: Sequence[Any]) -> bool:
    """Whether a program could tell two uses of it from two results, by an edit or by a NaN."""
    if isinstance(values, Lists):
        return holds_own_objects(values.items)
    if isinstance(values, Fields):
        return any(map(holds_own_objects, values.parts.values()))
    return not isinstance(values, array) and not storage.types_of(values) <= _ALIKE_IF_EQUAL
