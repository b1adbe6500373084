"""Which rows a table has, in what order, and how sure we are of each."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import field
from typing import Any, TypeVar

from torchlint_assert.data.chance import NEGLIGIBLE, Draw, RandomPart
from torchlint_assert.data.rows.storage import AwaitedTexts, taken
from torchlint_assert.data.rows.walks import Standing
from torchlint_assert.domain import shapes
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.selection import SAMPLED, SLICE, Selection
from torchlint_assert.domain.values import Const, Value
from torchlint_assert.immutable import dataclass, replace

T = TypeVar("T")


class Unclear(Exception):
    """The outcome cannot be worked out row by row, so the general model takes over."""


@dataclass(frozen=True, slots=True, eq=False)
class Index:
    """pandas' row labels."""

    labels: Sequence[Any] | None
    is_plain: bool = False
    """They count from 0 in the real order of the rows, which we may not know."""
    name: Hashable = None


@dataclass(frozen=True, slots=True, eq=False)
class Rows(Value):
    count: int
    """How many cells each column lists. `size` is what `len` gives."""
    size: Value
    index: Index
    order: object = field(default_factory=object)
    """The same for columns whose cells line up."""
    is_ordered: bool = True
    is_shuffled: bool = False
    """The order that we don't know is a random one."""
    is_sorted: bool = False
    """The program has sorted them, so a row's place may tell its values."""
    is_complete: bool = True
    """If not, there are more rows than those listed."""
    draw: Draw | None = None
    history: frozenset[object] = frozenset()

    @classmethod
    def counted(cls, count: int, origin: Origin | None = None, *, is_complete: bool = True) -> Rows:
        size = Const(count, origin) if is_complete else shapes.new_size()
        return cls(count, size, Index(range(count), is_plain=True), is_complete=is_complete)

    @property
    def is_all(self) -> bool:
        """Whether the listed rows are the real ones, in any order."""
        return self.is_complete and self.draw is None

    @property
    def is_exact(self) -> bool:
        return self.is_all and self.is_ordered

    def standing(self, about: frozenset[object], *, is_sure: bool = False) -> Standing:
        """For a loop over these rows. `is_sure` says that a part holds each of the values."""
        draw = self.draw
        if draw is None:
            return Standing(about, is_partial=not self.is_complete, is_sorted=self.is_sorted)
        about |= draw.parts
        if is_sure or draw.is_fold:
            # Each value is there, but not each row, so that nothing may be counted.
            return Standing(about, is_partial=True, is_batch=draw.is_fold)
        doubt = draw.doubt if draw.chance else ""
        likely = draw.likely(about)
        likely = None if likely and likely.is_by_place and self.is_sorted else likely
        return Standing(about, bool(draw.chance), doubt, not self.is_complete, likely=likely)

    def need_all(self) -> None:
        if not self.is_all:
            raise Unclear

    def need_exact(self) -> None:
        if not self.is_exact:
            raise Unclear

    def need_labels(self) -> Sequence[Any]:
        if self.index.labels is None:
            raise Unclear
        return self.index.labels

    def sure(self, cells: Sequence[T]) -> set[T]:
        return set(cells) if self.draw is None else self.draw.sure(cells)

    def has_labels_of(self, other: Rows) -> bool:
        """Whether pandas would pair the two row by row."""
        mine, theirs = self.index, other.index
        if self.order is other.order and (mine is theirs or (mine.is_plain and theirs.is_plain)):
            return True
        is_known = self.is_exact and other.is_exact and mine.labels is not None
        return is_known and list(mine.labels or ()) == list(theirs.labels or [None])

    def has_positions_of(self, other: Rows) -> bool:
        is_known = self.is_exact and other.is_exact and self.count == other.count
        return self.order is other.order or is_known

    def renumbered(self) -> Rows:
        labels = range(self.count) if self.is_ordered and self.draw is None else None
        return replace(self, index=Index(labels, is_plain=True))


@dataclass(frozen=True, slots=True, eq=False)
class Pick:
    """Makes one arrangement of rows from another."""

    source: Rows
    rows: Rows
    positions: Sequence[int] | None = None
    """None keeps every listed row."""
    origin: Origin | None = None

    def of(self, cells: Sequence[T]) -> Sequence[T]:
        if self.positions is None:
            return cells
        if isinstance(cells, AwaitedTexts):
            return taken(cells, map(len(cells).__rmod__, self.positions))
        return list(map(cells.__getitem__, self.positions))

    @property
    def keeps_all(self) -> bool:
        is_each = self.positions is None or len(set(self.positions)) == self.source.count
        return is_each and self.rows.draw is None and self.source.is_all

    def renumbered(self) -> Pick:
        return replace(self, rows=self.rows.renumbered())


def at(rows: Rows, positions: Iterable[int], origin: Origin | None = None) -> Pick:
    """These of the listed rows."""
    pick = Pick(rows, rows, list(positions), origin)
    count, labels, draw = len(pick.positions or ()), rows.index.labels, rows.draw
    if draw is not None and draw.strata is not None:
        draw = replace(draw, strata=pick.of(draw.strata))
    picked = replace(
        rows,
        count=count,
        size=Const(count, origin) if rows.is_all else shapes.new_size(),
        index=Index(None if labels is None else pick.of(labels), name=rows.index.name),
        order=object(),
        draw=draw,
    )
    return replace(pick, rows=picked)


def where(rows: Rows, mask: Iterable[object], origin: Origin | None = None) -> Pick:
    return at(rows, (row for row, is_kept in enumerate(mask) if is_kept), origin)


def shuffled(rows: Rows) -> Pick:
    index = Index(rows.index.labels, name=rows.index.name)
    return Pick(
        rows,
        replace(
            rows, index=index, order=object(), is_ordered=False, is_shuffled=True, is_sorted=False
        ),
    )


def drawn(
    rows: Rows,
    chance: float,
    part: RandomPart | None = None,
    strata: Sequence[Hashable] | None = None,
) -> Pick:
    """A random part. With `strata`, it takes that share of each."""
    before = rows.draw or Draw(1)
    parts = before.parts | ({part} if part else set())
    if strata is None or not rows.is_complete:
        draw = Draw(before.chance * chance, parts)
    else:
        sizes = Counter(strata)
        is_same = before.strata is not None and list(before.strata) == list(strata)
        left_out = {}
        for stratum, size in sizes.items():
            gone = 0 if rows.draw is None else before.left_out[stratum] if is_same else size
            left_out[stratum] = size - math.floor(max(size - gone, 0) * chance)
        # Rounding gives a small stratum less than its share.
        least = min((math.floor(size * chance) / size for size in sizes.values()), default=0)
        draw = Draw(before.chance * max(least, NEGLIGIBLE), parts, strata, left_out)
    pick = shuffled(rows)
    draw = replace(draw, doubt=before.doubt, likely=before.likely)
    return replace(pick, rows=replace(pick.rows, size=shapes.new_size(), draw=draw))


def unfollowed(rows: Rows, how: Selection | None = None) -> Pick:
    """Some of the rows, and we don't know which. With `how`, no value had a say."""
    return selected(rows, lambda about: how)


def selected(rows: Rows, treatment: Callable[[frozenset[object]], Selection | None]) -> Pick:
    """The same, for a choice that has looked at only some of the columns."""
    before = rows.draw

    def likely(about: frozenset[object]) -> Selection | None:
        how = treatment(about)
        if how is None or before is None or before.chance or before.is_fold:
            return how
        first = before.likely(about)
        return first and how.after(first)

    pick = drawn(rows, 0)
    draw = replace(pick.rows.draw or Draw(0), likely=likely)
    kept = replace(pick.rows, is_shuffled=False, is_sorted=rows.is_sorted, draw=draw)
    return replace(pick, rows=kept)


def most(rows: Rows, doubt: str) -> Pick:
    """Rows that were chosen by something that has little to do with their values."""
    if rows.draw is not None and not rows.draw.chance:
        return unfollowed(rows, Selection(doubt))
    pick = unfollowed(rows)
    return replace(pick, rows=replace(pick.rows, draw=Draw(NEGLIGIBLE, doubt=doubt)))


def fold(rows: Rows) -> Pick:
    pick = unfollowed(rows, SAMPLED)
    if rows.draw is not None and not rows.draw.is_fold:
        return pick
    return replace(pick, rows=replace(pick.rows, draw=Draw(0, is_fold=True)))


def sliced(
    rows: Rows, ends: slice, origin: Origin | None = None, *, is_repeated: bool = False
) -> Pick:
    if ends == slice(None):
        return Pick(rows, rows)
    if rows.is_exact:
        return at(rows, range(rows.count)[ends], origin)
    if rows.is_ordered and rows.draw is None:
        start, stop = ends.start or 0, ends.stop
        if (ends.step or 1) < 0 or start < 0 or (stop or 0) < 0:
            return unfollowed(rows, SLICE)
        is_within = stop is not None and stop <= rows.count
        pick = at(replace(rows, is_complete=is_within), range(rows.count)[ends], origin)
        return replace(pick, source=rows)
    if not rows.is_all or not rows.count or not rows.is_shuffled:
        # Rows in an order that we don't know may be sorted by their values.
        return unfollowed(rows, SLICE if rows.is_shuffled else None)
    kept = range(rows.count)[ends]
    if len(kept) == rows.count:
        return shuffled(rows)
    # The two sides of one cut through shuffled rows are the parts of a random split.
    part = None
    width = (ends.stop or 0) - (ends.start or 0)
    if is_repeated and ends.start is not None and width > 0 and not kept.start % width:
        # So are the batches that a loop cuts.
        part = RandomPart(
            (rows.order, "batches", width), kept.start // width, math.ceil(rows.count / width)
        )
    elif kept.step == 1 and (kept.start == 0 or kept.stop == rows.count):
        part = RandomPart((rows.order, kept.start or kept.stop), int(kept.start > 0), 2)
    return drawn(rows, len(kept) / rows.count, part)


def by_labels(rows: Rows, wanted: Iterable[Any], origin: Origin | None = None) -> Pick:
    rows.need_all()
    places: dict[Any, list[int]] = {}
    for row, label in enumerate(rows.need_labels()):
        places.setdefault(label, []).append(row)
    try:
        return at(rows, [row for label in wanted for row in places[label]], origin)
    except KeyError as error:
        raise Unclear from error
