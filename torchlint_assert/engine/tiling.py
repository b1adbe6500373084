"""Tells whether the slices that a loop takes, as in `rows[i : i + step]`, leave nothing out."""

from __future__ import annotations

from torchlint_assert.domain.arrays import Array, as_array
from torchlint_assert.domain.elements import Elements
from torchlint_assert.domain.shapes import is_size
from torchlint_assert.domain.values import (
    Slice,
    Symbol,
    Value,
    alternatives,
    integer,
    is_none,
    is_same,
)
from torchlint_assert.immutable import dataclass, replace


@dataclass(frozen=True, slots=True, eq=False)
class _Sum:
    """The subject of a counter plus a width that is not a constant."""

    counter: Symbol
    width: Value


@dataclass(frozen=True, slots=True, eq=False)
class _Least:
    """The subject of `min(number, limit)`."""

    number: Symbol
    limit: Value


def tiles(part: Slice, size: Value) -> bool:
    """Whether this is `i:i + step` in a loop over `range(0, size, step)`."""
    start = part.start
    if not isinstance(start, Array) or start.sweep is None or not is_same(start.sweep[0], size):
        return False
    # The last slice may be made to stop at the end.
    stops = [one for one in alternatives(part.stop) if not (is_same(one, size) or is_none(one))]
    first, step = start.elements.largest, start.sweep[1]
    is_wide = all(_reaches_the_next(first, step, stop, size) for stop in stops)
    return bool(stops) and is_wide and is_none(part.step)


def _reaches_the_next(first: Symbol, step: Value, stop: Value, size: Value) -> bool:
    if not isinstance(stop, Array):
        return False
    last = stop.elements.largest
    if isinstance(last.subject, _Least) and last.offset >= 0 and is_same(last.subject.limit, size):
        last = last.subject.number
    if isinstance(last.subject, _Sum):
        is_wide = last.offset >= 0 and _spans(last.subject.width, step)
        return is_wide and last.subject.counter == first
    known = integer(step)
    return (
        known is not None and first.subject == last.subject and last.offset - first.offset >= known
    )


def as_slice_end(op: str, left: Value, right: Value, result: Elements) -> Elements:
    """Names the result of `i + width`, or of a `min`, so that `tiles` can tell how it was made."""
    for one, other in ((left, right), (right, left)):
        if not isinstance(one, Array):
            continue
        if op == "+" and one.sweep is not None and as_array(other).elements.constant is None:
            return replace(result, peak=Symbol(_Sum(one.elements.largest, other)))
        if op == "min" and one.elements.peak and (integer(other) is not None or is_size(other)):
            return replace(result, peak=Symbol(_Least(one.elements.peak, other)))
    return result


def adds_its_step(op: str, left: Value, right: Value) -> bool:
    """Then both are Python's integers, however little else is known of the step."""
    return op == "+" and any(
        isinstance(one, Array) and one.sweep is not None and one.sweep[1] is other
        for one, other in ((left, right), (right, left))
    )


def _spans(width: Value, step: Value) -> bool:
    least = max(as_array(width).elements.low, is_size(width))
    return is_same(width, step) or least >= (integer(step) or float("inf"))
