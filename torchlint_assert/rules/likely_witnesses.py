"""Shows the rules the values that are only likely to occur. What those break is a warning."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, cast

from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.elements import INF
from torchlint_assert.domain.events import Event, Trace
from torchlint_assert.domain.selection import STEP
from torchlint_assert.immutable import replace
from torchlint_assert.rules.judgement import Breach, Claim, Rule
from torchlint_assert.rules.outcome import Kind

_ON_VALUES = (Kind.LABELS, Kind.IDS, Kind.INDICES, Kind.PROBABILITIES)
_Suspects = tuple[Sequence[float], str]
"""Values that are not witnesses, and the condition on which they occur."""


class LikelyWitnesses:
    def __init__(self, trace: Trace) -> None:
        kinds: set[Any] = set(map(type, trace.events))
        events: list[Event] = [one for k in kinds if _array_fields(k) for one in trace.of(k)]
        self._readings = [_Reading(trace, events, one) for one in (_of_data, _of_padding)]

    def breaches(self, rule: Rule, found: Sequence[Claim]) -> Iterator[Breach]:
        """Those that the rule has not `found` without them."""
        if rule.kind not in _ON_VALUES:
            return
        known = {id(claim.at) for claim in found if isinstance(claim, Breach)}
        for reading in self._readings:
            new = [breach for breach in reading.breaches(rule) if id(breach.at) not in known]
            known.update(id(breach.at) for breach in new)
            yield from new


class _Reading:
    """A copy of a trace in which some likely values are witnesses, with their doubts."""

    def __init__(
        self, trace: Trace, with_arrays: list[Event], suspects: Callable[[Array], _Suspects | None]
    ) -> None:
        self._suspects = suspects
        self._doubts: dict[int, str] = {}
        """By the identity of each changed event's context."""
        promoted = dict(zip(map(id, with_arrays), map(self._promoted, with_arrays), strict=True))
        events = (promoted.get(id(event), event) for event in trace.events)
        self._trace = trace.with_events(events) if self._doubts else trace

    def _promoted(self, event: Event) -> Event:
        changed = event
        for name in _array_fields(cast("Any", type(event))):
            array = getattr(event, name)
            if isinstance(array, Array) and (found := self._suspects(array)):
                changed = copy.copy(changed)
                setattr(changed, name, _with_witnesses(array, *found))
                self._doubts[id(event.at)] = found[1]
        return changed

    def breaches(self, rule: Rule) -> Iterator[Breach]:
        claims = list(rule.check(self._trace)) if self._doubts else []
        faults = {id(claim.at): claim.message for claim in claims if isinstance(claim, Breach)}
        steps: dict[object, set[str]] = {}
        for claim in claims:
            if self._doubts.get(id(claim.at)) == STEP.doubt:
                steps.setdefault(claim.at.site, set()).add(faults.get(id(claim.at), ""))
        for claim in claims:
            doubt = self._doubts.get(id(claim.at))
            # A table's columns meet another size in each pass, and a sequence's steps do not.
            is_column = doubt == STEP.doubt and len(steps[claim.at.site]) > 1
            if isinstance(claim, Breach) and doubt and not is_column:
                yield replace(claim, doubt=claim.doubt or doubt)


@cache
def _array_fields(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if "Array" in str(field.type)]


def _of_data(array: Array) -> _Suspects | None:
    old = array.elements
    likely = old.likely
    if likely and (values := [value for value in likely.values if not likely.placed.get(value)]):
        return values, likely.doubt
    is_mixed = old.seen and not old.is_whole and (old.low, old.high) == (-INF, INF)
    if is_mixed and not array.dtype.is_float and all(value % 1 == 0 for value in old.seen):
        return (), old.doubt or "if the values beside it are whole numbers too"
    return None


def _of_padding(array: Array) -> _Suspects | None:
    likely = array.elements.likely
    if likely and (values := [value for value in likely.values if likely.placed.get(value)]):
        return values, likely.placed[max(values, key=abs)]
    return None


def _with_witnesses(array: Array, values: Sequence[float], doubt: str) -> Array:
    old = array.elements
    seen = tuple(sorted({*old.seen, *values}))
    # Whole numbers among values of an unknown type are taken for a sample of them.
    is_whole = old.is_whole or (not array.dtype.is_float and all(v % 1 == 0 for v in seen))
    table = old.table if old.possible == list(seen) else None
    elements = replace(old, seen=seen, doubt=doubt, table=table, is_whole=is_whole)
    return replace(array, elements=elements)
