"""What is known of the numbers in an array.

Bounds prove safety and witnesses prove a bug, so the two are kept apart: every element lies within
the bounds, and every witness really occurs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from functools import cache

from torchlint_assert.domain import relations
from torchlint_assert.domain.path_conditions import NOTHING, Path, Subject
from torchlint_assert.domain.provenance import Origin, combine
from torchlint_assert.domain.relations import Tie
from torchlint_assert.domain.values import Symbol
from torchlint_assert.immutable import dataclass, replace

INF = math.inf
MOST_ROWS = 1024
Table = tuple[float | None, ...]


class Source(Subject):
    """One arrangement of data. Arrays that share it line up element by element."""

    __slots__ = ("first",)

    def __init__(self, about: frozenset[object] = NOTHING) -> None:
        super().__init__(about)
        self.first: Elements | None = None
        """The table that the others of this source are computed from."""

    def narrowed(self, elements: Elements, path: Path) -> Elements:
        """What conditions on other values of the same rows leave."""
        return elements

    def tested(self, elements: Elements, tests: Sequence[Subject]) -> Elements:
        """What conditions on the same data leave, if we could not follow them."""
        return elements.unwitnessed()


class Cut(Source):
    """Some or all of the values of a column, or of an array that we know nothing of."""

    __slots__ = ("cut_from",)

    def __init__(self, whole: object) -> None:
        super().__init__()
        self.cut_from = whole


class Capped:
    """The subject of a largest value that is known not to pass a number which has only a name."""

    __slots__ = ("ceiling", "subject")

    def __init__(self, subject: object, ceiling: Symbol) -> None:
        self.subject: object = subject.subject if isinstance(subject, Capped) else subject
        self.ceiling = ceiling

    def __eq__(self, other: object) -> bool:
        return self.subject == (other.subject if isinstance(other, Capped) else other)

    def __hash__(self) -> int:
        return hash(self.subject)


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """What is known of each position along one axis, which counts from the end."""

    axis: int
    count: int
    part: Callable[[int], Elements]


@dataclass(frozen=True, slots=True, eq=False)
class Likely:
    """Values that are likely to occur besides the witnesses. No error can rest on them."""

    values: tuple[float, ...]
    doubt: str
    placed: Mapping[float, str]
    """Values that have a place of their own, as padding and a start token have.

    One that need not be there has a doubt of its own."""
    is_filtered: bool
    """Other data has had a say in which values are left."""
    beside: tuple[object, ...]
    """The facts that they were noted with. A copy that changes those has other values."""


@dataclass(frozen=True, slots=True, eq=False)
class Elements:
    low: float = -INF
    high: float = INF
    seen: tuple[float, ...] = ()
    """The witnesses, in order."""
    is_whole: bool = False
    table: Table | None = None
    """For each distinct value of the source, what it has become; None where filtered out.

    With a table, either every row is a witness or none is."""
    source: Source = field(default_factory=Source)
    everywhere: bool = False
    """Each position can take each witness, as in a random draw, so any part keeps them."""
    has_draws: bool = False
    """Some witnesses come from a random part, so one run need not hold them all."""
    is_batch: bool = False
    """The witnesses occur over a whole loop, and not in every pass of it."""
    peak: Symbol | None = None
    """The largest value, where we know it only by name."""
    doubt: str = ""
    """Why the witnesses are likely and not certain."""
    about: frozenset[object] = NOTHING
    origin: Origin | None = None
    cite: Callable[[float], Origin | None] | None = None
    """Finds what gives rise to one witness, such as a row of a data file."""
    is_sorted: bool = False
    """A value's place may tell its size."""
    noted: Likely | None = None
    """Read it through `likely`."""
    tied_to: tuple[tuple[Tie, ...], tuple[float, float, Symbol]] | None = None
    """Read it through `ties`. A copy with other bounds or another peak has other values."""
    columns: Columns | None = field(default=None, init=False)
    """No changed copy inherits them."""

    def by_column(self, columns: Columns) -> Elements:
        copy = replace(self)
        copy.columns = columns  # type: ignore[misc]
        return copy

    def with_columns_of(self, parts: Sequence[Elements]) -> Elements:
        """For rows that were put together from these parts."""
        inner = [part.columns for part in parts if part.columns and part.columns.axis == -1]
        if len(inner) < len(parts) or len({columns.count for columns in inner}) != 1:
            return self
        column = cache(lambda n: union([columns.part(n) for columns in inner]))
        return self.by_column(Columns(-1, inner[0].count, column))

    @property
    def likely(self) -> Likely | None:
        noted = self.noted
        return noted if noted and noted.beside == (self.low, self.high, self.seen) else None

    @property
    def candidates(self) -> tuple[float, ...]:
        """The witnesses and the likely values, in order."""
        likely = self.likely
        return tuple(sorted({*self.seen, *likely.values})) if likely else self.seen

    @property
    def is_traced(self) -> bool:
        """Whether these came from known values, by no filter that we could not follow."""
        return bool(self.seen) or self.likely is not None

    def suspecting(
        self,
        values: Iterable[float],
        doubt: str,
        *,
        placed: Mapping[float, str] | None = None,
        is_filtered: bool = False,
    ) -> Elements:
        others = sorted(set(values).difference(self.seen))
        kept = tuple(others if len(others) <= MOST_ROWS else (others[0], others[-1]))
        beside = (self.low, self.high, self.seen)
        return replace(self, noted=Likely(kept, doubt, placed or {}, is_filtered, beside))

    def where(self, witness: float) -> Origin | None:
        return self.cite(witness) if self.cite and witness in self.candidates else None

    def blame(self, witness: float) -> Origin | None:
        return self.where(witness) or self.origin

    @property
    def constant(self) -> float | None:
        return self.low if self.low == self.high else None

    @property
    def is_blank(self) -> bool:
        """Whether nothing at all is known of the values."""
        return not self.seen and self.peak is None and (self.low, self.high) == (-INF, INF)

    @property
    def possible(self) -> list[float] | None:
        """Every value that may occur, if they are few."""
        return None if self.table is None else sorted({v for v in self.table if v is not None})

    @property
    def is_by_chance(self) -> bool:
        return (self.everywhere or self.has_draws) and self.constant is None

    @property
    def is_centred(self) -> bool:
        """Whether each element is as likely to be negative as positive."""
        return self.everywhere and len(self.seen) > 1 and self.seen[0] == -self.seen[-1]

    @property
    def largest(self) -> Symbol:
        return self.peak or Symbol(self.source)

    @property
    def ties(self) -> tuple[Tie, ...]:
        """How the values relate to the vocabulary, or the larger array, that they came from."""
        found = self.tied_to
        return found[0] if found and found[1] == (self.low, self.high, self.largest) else ()

    @property
    def all_ties(self) -> tuple[Tie, ...]:
        """With that to their own largest value, which a part of them inherits."""
        if self.high < INF or self.everywhere or (self.seen and not self.is_whole):
            return self.ties
        return (*self.ties, relations.own_tie(self.largest, self.low))

    def tied(self, ties: Sequence[Tie]) -> Elements:
        if not ties and not self.tied_to:
            return self
        return replace(self, tied_to=(relations.few(ties), (self.low, self.high, self.largest)))

    def sifted(self) -> Elements:
        """A test of the values themselves may be there to leave out the largest."""
        return self.tied([replace(tie, doubt="") for tie in self.ties])

    @property
    def ceiling(self) -> Symbol | None:
        """A number that no element passes, and that none need reach."""
        # `Capped` has one, and so has what a library's model knows of its ids.
        top = self.peak and getattr(self.peak.subject, "ceiling", None)
        return top.shifted(self.peak.offset) if self.peak and isinstance(top, Symbol) else None

    def capped(self, ceiling: Symbol) -> Symbol:
        """The peak of these values under a ceiling. One that says more than a name is kept."""
        peak = self.largest
        if type(peak.subject) is not object and not isinstance(peak.subject, Source | Capped):
            return peak
        return Symbol(Capped(peak.subject, ceiling.shifted(-peak.offset)), peak.offset)

    def is_position_below(self, size: Symbol) -> bool:
        top = self.ceiling
        is_below = top is not None and top.subject == size.subject and top.offset < size.offset
        return is_below and self.low > -1

    def because(self, origin: Origin | None) -> Elements:
        return replace(self, origin=origin)

    def with_table(self, table: Table, origin: Origin | None) -> Elements:
        values = sorted({value for value in table if value is not None})
        if not values:
            return Elements(about=self.about, origin=origin)
        changed = replace(
            self,
            low=values[0],
            high=values[-1],
            seen=tuple(values) if self.seen else (),
            is_whole=all(math.isfinite(value) and value == int(value) for value in values),
            table=table,
            peak=Symbol(object()),
            origin=origin,
            cite=_cite_through(self, self.table or (), table),
            noted=None,
        )
        return _likely_through(self, changed, self.table or (), table)

    def rearranged(self) -> Elements:
        """The same values, no longer lined up with the arrays they came from."""
        moved = replace(self, source=Source(self.about), peak=self.largest)
        return moved._as_first()

    def _as_first(self) -> Elements:
        """Only a table of several rows is ever asked for, and each cycle costs the collector."""
        if self.table is not None and len(self.table) > 1:
            self.source.first = self
        return self

    def in_order(self) -> Elements:
        """Sorted draws are still chance, but no longer alike: the first is the least."""
        return replace(self, everywhere=False, has_draws=self.is_by_chance)

    def unwitnessed(self) -> Elements:
        """Some of the values, and we don't know which."""
        if self.constant is not None:
            return self
        top = self.peak and self.ceiling
        peak = top and Symbol(Capped(object(), top))
        source = Source(self.about)
        weak = replace(self, seen=(), peak=peak, everywhere=False, source=source, noted=None)
        return weak.tied(self.all_ties)._as_first()

    def part(self) -> Elements:
        """A part that was chosen without looking at the values."""
        if self.everywhere:
            return replace(self.rearranged(), peak=None)
        return self.unwitnessed()

    def on_path(self, path: Path) -> Elements:
        """What the conditions passed so far leave of these values."""
        result = self.source.narrowed(self, path)
        mask = path.get(self.source)
        if mask is not None and self.table is not None:
            rows = tuple(v if mask >> row & 1 else None for row, v in enumerate(self.table))
            result = self if rows == self.table else self.with_table(rows, self.origin)
        tests = [
            subject
            for subject in path
            if not subject.about.isdisjoint(self.about)
            and subject is not self.source
            and not subject.spares(result.about, path[subject])
        ]
        return self.source.tested(result, tests).sifted() if tests else result

    def is_like(self, other: Elements) -> bool:
        if (self.tied_to or other.tied_to) and not relations.are_alike(self.ties, other.ties):
            return False
        return (self.low, self.high, self.seen, self.table, self.doubt) == (
            other.low,
            other.high,
            other.seen,
            other.table,
            other.doubt,
        )


def citing(parts: Sequence[Elements]) -> Callable[[float], Origin | None]:
    """For values that were put together: a witness is put down to the first part that has it."""

    def cite(witness: float) -> Origin | None:
        return next((part.blame(witness) for part in parts if witness in part.candidates), None)

    return cite


def _cite_through(
    before: Elements, old: Sequence[float | None], new: Sequence[float | None]
) -> Callable[[float], Origin | None] | None:
    """Follows a witness back through a change that made each of `old` into one of `new`."""
    if before.cite is None:
        return None

    def cite(witness: float) -> Origin | None:
        causes = (a for a, b in zip(old, new, strict=False) if b == witness and a is not None)
        return next(filter(None, map(before.where, causes)), None)

    return cite


def _likely_through(
    before: Elements, after: Elements, old: Sequence[float | None], new: Sequence[float | None]
) -> Elements:
    """Takes the likely values through a change that made each of `old` into one of `new`."""
    likely = before.likely
    if likely is None:
        return after
    images = [(a, b) for a, b in zip(old, new, strict=False) if a is not None and b is not None]
    present = set(likely.values)
    # A mask's rows come back as values later, and must not bring back one that was left out.
    values = {b for a, b in images if a in present} - {b for a, b in images if a not in present}
    placed = {b: likely.placed[a] for a, b in images if a in likely.placed}
    return after.suspecting(values, likely.doubt, placed=placed, is_filtered=likely.is_filtered)


def new_root() -> frozenset[object]:
    return frozenset((object(),))


def unknown(about: frozenset[object] = NOTHING, origin: Origin | None = None) -> Elements:
    return Elements(about=about or new_root(), origin=origin)


def bounded(
    low: float,
    high: float,
    *,
    is_whole: bool = False,
    about: frozenset[object] = NOTHING,
    origin: Origin | None = None,
) -> Elements:
    if is_whole and 0 <= high - low <= 1:
        return one_of({low, high}, origin, about=about, witnessed=False)
    return Elements(low, high, is_whole=is_whole, about=about, origin=origin)


def one_of(
    values: Iterable[float],
    origin: Origin | None,
    *,
    about: frozenset[object] = NOTHING,
    witnessed: bool = True,
    everywhere: bool = False,
    doubt: str = "",
) -> Elements:
    """Exactly these values."""
    distinct = sorted(set(values))
    if not distinct or any(math.isnan(value) for value in distinct):
        return unknown(about, origin)
    is_constant = len(distinct) == 1
    about = about if is_constant else about or new_root()
    is_few = len(distinct) <= MOST_ROWS
    witnesses = tuple(distinct) if is_few else (distinct[0], distinct[-1])
    result = Elements(
        distinct[0],
        distinct[-1],
        witnesses if witnessed or is_constant else (),
        is_whole=all(math.isfinite(value) and value == int(value) for value in distinct),
        table=tuple(distinct) if is_few else None,
        source=Source(about),
        everywhere=everywhere or is_constant,
        doubt=doubt,
        about=about,
        origin=origin,
    )
    return result._as_first()


def exactly(value: float, origin: Origin | None) -> Elements:
    """As `one_of`, for one finite number."""
    only = (value,)
    return Elements(value, value, only, value == int(value), only, everywhere=True, origin=origin)


def counting(values: range, origin: Origin | None, *, everywhere: bool = False) -> Elements:
    if not values[MOST_ROWS:]:
        return one_of(values, origin, everywhere=everywhere)
    ends = one_of((values[0], values[-1]), origin, everywhere=everywhere)
    return replace(ends, table=None)


def drawn(
    low: float, high: float, seen: tuple[float, ...], origin: Origin, root: object = None
) -> Elements:
    """A continuous random value. Its witnesses are interior points that ordinary draws pass."""
    about = frozenset((root or object(),))
    return Elements(low, high, tuple(sorted(seen)), everywhere=True, about=about, origin=origin)


def apply(
    elements: Elements,
    function: Callable[[float], float],
    bounds: tuple[float, float],
    origin: Origin | None,
    *,
    is_whole: bool = False,
) -> Elements:
    """Apply a function to each element. `bounds` are those of the result."""
    candidates = elements.candidates
    try:
        if elements.table is not None:
            table = tuple(None if v is None else _real(function(v)) for v in elements.table)
            return elements.with_table(table, origin)
        images = {value: _real(function(value)) for value in candidates}
    except (ArithmeticError, ValueError, TypeError):
        images = {}
    mapped = list(images.values())
    seen = tuple(sorted({images[value] for value in elements.seen if images}))
    low, high = bounds
    result = replace(
        elements,
        low=low,
        high=high,
        seen=seen,
        is_whole=is_whole,
        table=None,
        peak=Symbol(object()),
        cite=_cite_through(elements, candidates, mapped),
        noted=None,
        origin=origin,
    )
    result = _likely_through(elements, result, candidates, mapped)
    if is_whole and high - low == 1 and len(seen) in (0, 2):
        # A mask has few enough values to be followed exactly from here on.
        return replace(result, table=(low, high)).rearranged().because(origin)
    return result


def _real(value: float) -> float:
    if math.isnan(value):
        raise ValueError("not a number")
    return value + 0


def pair(
    left: Elements,
    right: Elements,
    function: Callable[[float, float], float],
    bounds: tuple[float, float],
    origin: Origin | None,
    *,
    is_whole: bool = False,
    is_outer: bool = False,
) -> Elements:
    """Combine two arrays element by element, without inventing a witness.

    `is_outer` says that broadcasting brings each element of one together with each of the other.
    """
    if (fixed := right.constant) is not None:
        return apply(left, lambda v: function(v, fixed), bounds, origin, is_whole=is_whole)
    if (first := left.constant) is not None:
        return apply(right, lambda v: function(first, v), bounds, origin, is_whole=is_whole)
    about = left.about | right.about
    plain = bounded(*bounds, is_whole=is_whole, about=about, origin=origin)
    try:
        if (
            not is_outer
            and left.source is right.source
            and left.table is not None
            and right.table is not None
        ):
            rows = zip(left.table, right.table, strict=True)
            table = tuple(
                None if a is None or b is None else _real(function(a, b)) for a, b in rows
            )
            return (left if right.seen else right).with_table(table, origin)
        independent = (left.everywhere or right.everywhere) and left.about.isdisjoint(right.about)
        independent |= is_outer and not any(e.is_batch or e.everywhere for e in (left, right))
        if not (independent and left.seen and right.seen):
            return plain
        ends = [(a, b) for a in _ends(left) for b in _ends(right)]
        seen = tuple(sorted({_real(function(a, b)) for a, b in ends}))
    except (ArithmeticError, ValueError, TypeError):
        return plain
    everywhere = left.everywhere and right.everywhere
    return replace(
        plain, seen=seen, table=None, everywhere=everywhere, doubt=left.doubt or right.doubt
    )


def _ends(elements: Elements) -> tuple[float, float]:
    return elements.seen[0], elements.seen[-1]


def union(parts: Sequence[Elements]) -> Elements:
    """All the parts together, as in a concatenation."""
    if len(parts) == 1:
        return parts[0].rearranged()
    likely = {value for part in parts if part.doubt for value in part.seen}
    # A start token among predictions must not hide them.
    sure = [part for part in parts if not part.doubt and part.constant not in likely]
    seen = {value for part in sure for value in part.seen}
    doubt = "" if seen else next((part.doubt for part in parts if part.doubt), "")
    seen = seen or {value for part in parts for value in part.seen}
    result = _with_likely_of(parts, _enclosing(parts, seen, doubt))
    result = result.tied(_ties_of(parts, is_each=True))
    return replace(result, everywhere=all(p.everywhere and p.is_like(parts[0]) for p in parts))


def _with_likely_of(parts: Sequence[Elements], whole: Elements) -> Elements:
    """Keeps what a part is likely to hold, and notes the constants that were joined to others."""
    notes = [likely for part in parts if (likely := part.likely)]
    doubted = [part for part in parts if part.doubt and part.seen and not whole.doubt]
    placed = {
        part.low: part.likely.doubt if part.likely else part.doubt
        for part in parts
        if part.constant is not None
    }
    if whole.constant is not None or not (notes or doubted or placed):
        return whole
    ordinary = {value for part in parts if part.constant is None for value in part.candidates}
    placed = {value: doubt for value, doubt in placed.items() if value not in ordinary}
    values = [v for likely in notes for v in likely.values] + [v for p in doubted for v in p.seen]
    doubts = [likely.doubt for likely in notes if likely.values] + [p.doubt for p in doubted]
    return whole.suspecting(
        values,
        next(iter(doubts), ""),
        placed=_placed_in(notes) | placed,
        is_filtered=any(n.is_filtered for n in notes) or not all(p.is_traced for p in parts),
    )


def _placed_in(notes: Sequence[Likely]) -> dict[float, str]:
    return {value: doubt for likely in notes for value, doubt in likely.placed.items()}


def hull(parts: Sequence[Elements]) -> Elements:
    """Any one of the parts, so that only the witnesses common to all remain."""
    if all(part is parts[0] for part in parts):
        return parts[0]
    seen = set(parts[0].seen).intersection(*(part.seen for part in parts))
    result = _enclosing(parts, seen, next((part.doubt for part in parts if part.doubt), ""))
    if notes := [likely for part in parts if (likely := part.likely)]:
        common = set(parts[0].candidates).intersection(*(part.candidates for part in parts))
        result = result.suspecting(
            common,
            next((likely.doubt for likely in notes if likely.values), ""),
            placed=_placed_in(notes),
            is_filtered=not common or any(likely.is_filtered for likely in notes),
        )
    result = result.tied(_ties_of(parts, is_each=False))
    return replace(result, everywhere=all(part.everywhere for part in parts) and bool(seen))


def _enclosing(parts: Sequence[Elements], seen: set[float], doubt: str) -> Elements:
    about = NOTHING.union(*(part.about for part in parts))
    origin = combine(*{_origin_key(part): part.origin for part in parts}.values())
    cite = citing(parts)
    if all(part.table is not None for part in parts):
        possible = {value for part in parts for value in part.possible or ()}
        if not seen or seen == possible:
            exact = one_of(possible, origin, about=about, witnessed=bool(seen), doubt=doubt)
            is_batch = any(part.is_batch for part in parts)
            has_draws = any(part.is_by_chance for part in parts)
            is_sorted = any(part.is_sorted for part in parts)
            return replace(
                exact, is_batch=is_batch, has_draws=has_draws, cite=cite, is_sorted=is_sorted
            )
    ordered = sorted(seen)
    return Elements(
        min(part.low for part in parts),
        max(part.high for part in parts),
        tuple(ordered if len(ordered) <= MOST_ROWS else (ordered[0], ordered[-1])),
        is_whole=all(part.is_whole for part in parts),
        doubt=doubt,
        about=about,
        origin=origin,
        cite=cite,
        is_sorted=any(part.is_sorted for part in parts),
    )


def _ties_of(parts: Sequence[Elements], *, is_each: bool) -> list[Tie]:
    """Padding, and the id of an unknown word, leave the relation of the other ids as it is."""
    if all(part.high < INF and not part.ties for part in parts):
        return []
    fillers = {value for part in parts for value in part.possible or ()}
    varying = [part.all_ties for part in parts if part.table is None]
    return [tie.filled(fillers) for tie in relations.merged(varying, is_each=is_each)]


def _origin_key(part: Elements) -> object:
    """Many items made by one line in a loop need that line only once."""
    return part.origin and (part.origin.site or part.origin)


def widened(old: Elements, new: Elements) -> Elements:
    """What holds after any number of passes of a loop that turned `old` into `new`."""
    if old.is_like(new):
        return new
    wide = Elements(
        old.low if new.low >= old.low else -INF,
        old.high if new.high <= old.high else INF,
        new.seen if new.doubt else (),
        is_whole=old.is_whole and new.is_whole,
        doubt=new.doubt,
        about=old.about | new.about,
        origin=new.origin,
    ).tied(relations.lasting(_ties_of([old, new], is_each=True), old.all_ties, new.all_ties))
    before, after = old.likely, new.likely
    if before is None or after is None:
        return wide
    # What a pass has left as it was is likely to outlast the others too.
    lasting = after.values if set(before.values) <= set(after.values) else ()
    return wide.suspecting(lasting, after.doubt, placed=after.placed, is_filtered=True)
