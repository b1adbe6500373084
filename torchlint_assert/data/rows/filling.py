"""Gives the containers that a loop over rows has filled their exact content."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from torchlint_assert.data.places import Cited, Parts, Place, Placer, derived
from torchlint_assert.data.rows import lifting, lowering, mappings, replay, sequences, storage
from torchlint_assert.data.rows.appending import Appended, appended
from torchlint_assert.data.rows.columns import GONE, Column, Hole, Unordered
from torchlint_assert.data.rows.ledger import ledger
from torchlint_assert.data.rows.operators import FAILURES
from torchlint_assert.data.rows.steps import READS, Program, Recalled, Tally
from torchlint_assert.data.rows.walks import Standing, Walk, single
from torchlint_assert.domain import elements as el
from torchlint_assert.domain.arrays import scalar
from torchlint_assert.domain.containers import Container, List, Seq, describe
from torchlint_assert.domain.dicts import Dict
from torchlint_assert.domain.provenance import Origin, combine
from torchlint_assert.domain.selection import NOT_SKIPPED
from torchlint_assert.domain.values import Const, Value
from torchlint_assert.immutable import replace

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_IF_NOTHING_SKIPS = "if that row is not skipped"


def contents(
    it: Interpreter, program: Program, before: dict[Container, Value], order: object
) -> dict[Container, Value]:
    """The new content of each container that could be followed."""
    home = program.walk.parent or single(it)
    is_read = {step.note.container for step in program.all_steps() if step.note.kind in READS}
    starts: dict[Container, Column] = {}
    for container, old in before.items():
        is_plain_list = container.kind == "list" and container not in is_read
        start = List(Seq([])) if is_plain_list else _as(container, old)
        column = lowering.exactly(home, start)
        is_weak = container in program.unsure | program.doubted
        if program.walk.parent is None:
            # A list or set of its own can say that it holds only some of the rows.
            is_weak |= not program.walk.standing.is_exact
            is_weak &= not isinstance(container, List) or container in is_read
        if column is None or is_weak:
            program.spoiled.add(container)
        else:
            starts[container] = column
    program.spoil_dependants()
    starts = {
        container: start for container, start in starts.items() if container not in program.spoiled
    }
    program = program.only_for(set(starts))
    results: dict[Container, Value] = {}
    for container, column in starts.items():
        if (found := appended(program, container)) is not None:
            results[container] = _listed(it, program, container, column, found, order)
    rest = {container: start for container, start in starts.items() if container not in results}
    results |= _filled(it, program.only_for(set(rest)), home, rest, order)
    for container, content in results.items():
        if container.kind == "list" and container not in is_read:
            old, new = it.iterate(before[container]), it.iterate(content)
            is_new = isinstance(new, sequences.Nested) and old.exact == ()
            results[container] = new.as_kind(old.kind) if is_new else old + new
    return results


def _listed(
    it: Interpreter,
    program: Program,
    container: Container,
    start: Column,
    found: Appended,
    order: object,
) -> Value:
    column, home, owners = found.column, program.walk.parent, program.walk.owners
    origin = _origin(program, container, start)

    def place(position: int) -> Place | None:
        return column.place(column.rows[position])

    if home is None or owners is None:
        order = None if found.is_ordered else _order(program, container, order)
        items = Column(column.present, place, origin)
        return sequences.RowSeq(it, items, _standing(program, container), order=order)

    def make() -> Column:
        starts = found.starts(owners)
        lists: Sequence[Any] = storage.Lists(column.present, starts)
        if not found.is_ordered:
            lists = storage.Converted(lists, Unordered)
        return Column(lists, _in_lists(place, starts), origin)

    cut = column.memo((owners, *found.levels, found.is_ordered, it.node, it.callers), make)
    return sequences.Nested(home, cut.only(start.alive))


def _in_lists(item_place: Placer, starts: Sequence[int]) -> Placer:
    def place(row: int) -> Place:
        span = range(starts[row], starts[row + 1])

        def part(key: Hashable) -> Place | None:
            is_there = type(key) is int and -len(span) <= key < len(span)
            return item_place(span[key]) if is_there else None  # type: ignore[call-overload]

        return Parts(_as_a_whole(part(0)), part)

    return place


def _as_a_whole(first: Place | None) -> Place | None:
    """What is made of one row's items is written where the first of them is."""
    return None if isinstance(first, Cited) else derived(first)


def _filled(
    it: Interpreter, program: Program, home: Walk, starts: dict[Container, Column], order: object
) -> dict[Container, Value]:
    work = sum((step.note.inner or program).walk.count for step in program.all_steps())
    account = ledger(it)
    if not starts or not account.afford(2 * work + 4 * home.count):
        return {}
    gathered = {container: _EachRow() for container in starts}
    results: dict[Container, Value | None] = {}
    try:
        for targets in _replayed(program, starts):
            filled = targets.values() if targets else ()
            if not account.afford(0, sum(one.size() for one in filled)):
                return {}
            for container in starts if program.walk.parent is not None else ():
                gathered[container].add(targets[container] if targets else None)
    except FAILURES:
        return {}
    for container, start in starts.items():
        origin = _origin(program, container, start)
        if program.walk.parent is not None:
            results[container] = gathered[container].content(home, origin)
        elif targets:
            results[container] = _once(it, program, container, targets[container], origin, order)
    return {container: content for container, content in results.items() if content is not None}


def _as(container: Container, content: Value) -> Value:
    if isinstance(container, Tally):
        return Seq([content])
    return Dict(content) if isinstance(container, Dict) else List(content, container.kind)


def _replayed(
    program: Program, starts: dict[Container, Column]
) -> Iterator[dict[Container, replay.Filled] | None]:
    """The containers of each row of the outer loop. None for a row that is gone."""
    for row, olds in enumerate(zip(*(start.values for start in starts.values()), strict=True)):
        if any(old is GONE for old in olds):
            yield None
            continue
        targets = {
            container: replay.Filled.of(
                "dict" if isinstance(container, Dict) else container.kind,
                old,
                start.place(row) if len(old) else None,
            )
            for (container, start), old in zip(starts.items(), olds, strict=True)
        }
        replay.run(program, replay.span(program, row), targets, {})
        for filled, old in zip(targets.values(), olds, strict=True):
            filled.check_numbering(len(old))
        replay.check_tallies(list(targets.values()))
        yield targets


def _origin(program: Program, container: Container, start: Column) -> Origin | None:
    operands = [o for s in program.all_steps() if s.note.container is container for o in s.operands]
    origins = [o.reading.origin if isinstance(o, Recalled) else o.origin for o in operands]
    return combine(*reversed(origins), start.origin)


class _EachRow:
    """What an inner loop has made of one container, in each row of the outer one."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._spots = replay.Spots()
        self._starts = storage.positions([0])
        self._keyed: dict[int, Place] = {}
        """The places of the rows that hold more than a flat list or set."""
        self._is_numbered = False

    def add(self, filled: replay.Filled | None) -> None:
        plain, place = (GONE, None) if filled is None else filled.whole()
        if filled is not None and place is not None:
            self._is_numbered |= replay.Numbered in map(type, filled.values)
            if filled.kind == "dict":
                self._keyed[len(self._values)] = place
            else:
                self._spots.extend(filled.spots)
        self._values.append(plain)
        self._starts.append(len(self._spots))

    def content(self, home: Walk, origin: Origin | None) -> Value | None:
        if self._is_numbered:
            return None
        listed, keyed = _in_lists(self._spots.place, self._starts), self._keyed

        def place(row: int) -> Place | None:
            if row in keyed:
                return Parts(_as_a_whole(keyed[row].child(0)), keyed[row].child)
            return listed(row)

        column = Column(self._values, place, origin)
        if dict not in column.kinds:
            return sequences.Nested(home, column)
        lifted = lifting.lift(home, column, is_held=False)
        return lifted.content if isinstance(lifted, Dict) else None


def _standing(program: Program, container: Container) -> Standing:
    standing = replace(program.walk.standing, is_batch=False)
    if container in program.unsure:
        # A test such as `exists(path)` is not there to leave out a label.
        standing = (
            standing.unwitnessed() if program.walk.is_sifted else standing.selected(NOT_SKIPPED)
        )
    if container in program.doubted:
        standing = replace(standing, doubt=standing.doubt or _IF_NOTHING_SKIPS, share=0)
    return standing


def _order(program: Program, container: Container, order: object) -> object:
    """Lists that the same rows were added to line up with each other."""
    steps = [step for step in program.all_steps() if step.note.container is container]
    return (order, *((step.flags, tuple(step.guards), step.note.kind) for step in steps))


def _once(
    it: Interpreter,
    program: Program,
    container: Container,
    filled: replay.Filled,
    origin: Origin | None,
    order: object,
) -> Value | None:
    standing = _standing(program, container)
    if isinstance(container, Tally):
        total = filled.values[0]
        counted = it.origin(f"this loop counts {container.name} up to {total}", origin)
        return Const(total, counted) if type(total) is int else None
    if filled.kind == "set":
        order = object()
    else:
        order = None if filled.is_ordered else _order(program, container, order)
    values = Column(_in_any_order(it, filled.values, standing, origin), filled.place, origin)
    if filled.kind != "dict":
        return sequences.RowSeq(it, values, standing, order=order)
    keys = Column(list(filled.keys), filled.place, origin)
    return mappings.keyed(it, keys, values, standing, order)


def _in_any_order(
    it: Interpreter, values: list[Any], standing: Standing, origin: Origin | None
) -> list[Any]:
    numbers = set(map(int, replay.numbered_in(values)))
    if not numbers:
        return values
    shares = dict(zip(numbers, permuted(it, sorted(numbers), standing, origin), strict=True))
    return [shares[value] if type(value) is replay.Numbered else value for value in values]


def permuted(
    it: Interpreter, numbers: list[int], standing: Standing, origin: Origin | None
) -> list[Any]:
    """Each row gets one of the numbers, and we don't know which."""
    counted = it.origin(f"the items are numbered {describe(numbers)} here", origin)
    every = scalar(el.one_of(numbers, counted, about=standing.about))
    return Hole(every, len(numbers), is_numbering=True).shares()
