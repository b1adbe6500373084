"""Compares ids with a size where both are known only by name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.events import Trace, on_every_alternative
from torchlint_assert.domain.provenance import ancestry
from torchlint_assert.domain.relations import AtMost, Distinct, family, is_at_most, least_length
from torchlint_assert.domain.values import Symbol, Unknown, Value
from torchlint_assert.models.events import ClassLoss, EmbeddingLookup, FileUnread

_IF_KEYS_DIFFER = (
    "it is in range only if no key repeats and no value is missing: "
    "take the size from the list that was numbered"
)


class Shortfall(NamedTuple):
    amount: int = 0
    doubt: str = ""


def shortfall(ids: Array, size: Value, *, of_numberings_only: bool = False) -> Shortfall:
    """By how much a size is too small for the largest id."""
    if not isinstance(size, Unknown) or ids.dtype.is_float:
        return Shortfall()
    width, largest = size.symbol, ids.elements.largest
    if is_at_most(width.subject, largest.subject) and largest.offset >= width.offset:
        return Shortfall(largest.offset + 1 - width.offset)
    ties = (tie for tie in ids.elements.all_ties if tie.is_numbering or not of_numberings_only)
    found = (Shortfall(amount, tie.doubt) for tie in ties if (amount := tie.shortfall(width)))
    return next(found, Shortfall())


def is_distinct_count(size: Value, ids: Array) -> bool:
    """Whether a size comes from counting the distinct values among these very ids."""
    names = {Distinct(family(tie.top.subject)) for tie in ids.elements.all_ties}
    return isinstance(size, Unknown) and family(size.symbol.subject) in names


def fits(ids: Array, size: Value, ignored: float | None = None) -> bool:
    if not isinstance(size, Unknown):
        return False
    elements, width = ids.elements, size.symbol
    largest = elements.largest
    if width.subject == largest.subject and largest.offset < width.offset and elements.low >= 0:
        return True
    if elements.low >= 0 and elements.high < least_length(size):
        return True
    return elements.is_position_below(width) or any(
        tie.fits(width, ignored) for tie in elements.all_ties
    )


def why_unproven(ids: Array, size: Value) -> str:
    """For a size that would do, but for what the data may hold."""
    if not isinstance(size, Unknown) or not isinstance(count := size.symbol.subject, AtMost):
        return ""
    most = Symbol(count.other, size.symbol.offset)
    return _IF_KEYS_DIFFER if any(tie.fits(most) for tie in ids.elements.all_ties) else ""


class _Use(NamedTuple):
    event: EmbeddingLookup | ClassLoss
    layer: object
    size: object
    ids: frozenset[object]
    """The families of the numbers that the ids run up to."""
    numberings: frozenset[object]
    operands: tuple[Array, Value]


def says_nothing(ids: Array) -> bool:
    """A decoder gets a start token and its own predictions, whatever it is sized by."""
    ties = ids.elements.ties
    is_predicted = bool(ties) and ties[0].low == 0 and not (ties[0].doubt or ties[0].is_numbering)
    return is_predicted or ids.elements.constant is not None


def _uses(trace: Trace) -> Iterator[_Use]:
    found: list[tuple[EmbeddingLookup | ClassLoss, Array, Value]] = []
    found += [(use, use.ids, use.rows) for use in trace.of(EmbeddingLookup)]
    found += [(loss, loss.target, loss.classes) for loss in trace.of(ClassLoss)]
    for event, ids, size in found:
        if ids.dtype.is_float or says_nothing(ids):
            continue
        ties = [tie for tie in ids.elements.all_ties if tie.doubt]
        name = family(size.symbol.subject) if isinstance(size, Unknown) else None
        yield _Use(
            event,
            (size.origin and size.origin.site, name),
            name,
            frozenset(family(tie.top.subject) for tie in ties),
            frozenset(family(tie.top.subject) for tie in ties if tie.is_numbering),
            (ids, size),
        )


def mismatched(trace: Trace) -> list[EmbeddingLookup | ClassLoss]:
    """Uses of a layer that is sized for ids which go elsewhere, and never gets them."""
    uses = list(_uses(trace))
    received: dict[object, set[object]] = defaultdict(set)
    sizes = {use.size for use in uses}
    for use in uses:
        # Ids that we cannot trace may be the right ones.
        is_traced = use.numberings or use.ids & sizes
        received[use.layer] |= use.ids if is_traced else {use.size}
    in_use = {name for use in uses for name in use.ids}
    reads = Counter(unread.origin.message for unread in trace.of(FileUnread))
    return on_every_alternative(
        use.event
        for use in uses
        if use.size in in_use
        and use.size not in received[use.layer]
        and not _may_be_read_again(*use.operands, reads)
    )


def _may_be_read_again(ids: Array, size: Value, reads: Counter[str]) -> bool:
    """Two reads of one absent file or folder give the same count under two names."""
    files = {message for message, count in reads.items() if count > 1}
    for side in (ids, size):
        files &= {one.message for one in ancestry(side.origin) if one.message in reads} or files
    return bool(files) and ids.about.isdisjoint(size.about)
