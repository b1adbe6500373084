"""Loops: unrolled when short and known, else run twice and generalised."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING

from torchlint_assert.domain.arrays import Array, Memory
from torchlint_assert.domain.assumptions import LOOP_RUNS, Reliance
from torchlint_assert.domain.containers import Container, Seq
from torchlint_assert.domain.dicts import Entries
from torchlint_assert.domain.events import Pass
from torchlint_assert.domain.growth import at_the_last_pass
from torchlint_assert.domain.guards import Fork
from torchlint_assert.domain.joining import any_of_values, widen
from torchlint_assert.domain.numbering import Numbering
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.path_conditions import Subject
from torchlint_assert.domain.relations import is_growing
from torchlint_assert.domain.selection import UNTIL_BREAK
from torchlint_assert.domain.shapes import ANY_SHAPE, least
from torchlint_assert.domain.state import Confluence, Halt, Slot
from torchlint_assert.domain.values import (
    Const,
    Mutable,
    Unknown,
    Value,
    alternatives,
    births,
    integer,
    is_none,
    is_same,
    leaves,
)
from torchlint_assert.engine.liveness import dead_after
from torchlint_assert.immutable import replace
from torchlint_assert.project.source import walk

if TYPE_CHECKING:
    import libcst as cst

    from torchlint_assert.engine.interpreter import Interpreter

_ALWAYS_UNROLLED = 2
_MOST_REPEATS = 3
_DEEPEST_UNROLLED = 8
_STEPS_TO_UNROLL_NUMBERS = 1_500
_STEPS_TO_UNROLL_OBJECTS = 40_000
"""Layers and the like differ from each other, so summarising them loses more."""


class Loop:
    def __init__(self, it: Interpreter) -> None:
        self._it = it
        self._mark = it.state.mark()
        self.born = next(births)
        self.passes = 0
        self.exit = Confluence(it.state)
        self.next = self.exit
        self.path = it.state.path
        self.target: cst.CSTNode | None = None
        """What a `for` statement binds anew in each pass."""
        self.goes_through: Seq | None = None
        """Nothing for a `while` loop."""
        self.is_summarised = False
        self.was_left_early = False
        self.too_early: list[range] = []
        """The steps of the first pass that only a later one really takes."""
        self._stated: set[Slot] = set()
        self.has_batches = False
        """Its body states what its data is, so it is a loop over a loader."""
        self.may_stop_early = False
        """It holds a `break`, a `return`, or a `yield` that the caller need not resume."""

    def draws(self, name: str) -> bool:
        return any(getattr(node, "value", None) == name for node in walk(self.target))

    def note_statement_of(self, scope: Mutable, name: str) -> None:
        """The program states what a variable holds, which the first pass may have bound."""
        if self.passes == 1 and not self.has_batches and (scope, name) not in self._stated:
            self._stated.add((scope, name))
            changed = self._it.state.changed_since(self._mark)
            self.has_batches = scope.born > self.born or (scope, name) in changed

    def counted(self, items: Seq) -> Value:
        """An item that stands for all. A counter names its loop among its sources."""
        each = items.each()
        if items.kind != "range" or not isinstance(each, Array):
            return each
        return replace(each, elements=replace(each.elements, about=each.about | {self}))

    def run_pass(self, body: Callable[[], object]) -> None:
        it = self._it
        it.state.mark()
        self.next = Confluence(it.state)
        outer = it.loops, it.passes
        it.loops = (*it.loops, self)
        it.passes = (*it.passes, Pass(self, self.passes, it.steps))
        self.passes += 1
        try:
            body()
            self.next.arrive()
        except Halt:
            pass
        finally:
            it.loops, it.passes = outer
        self.next.finish()

    def generalise(
        self, mark: int, done: frozenset[Slot] = frozenset(), later: Collection[Slot] = ()
    ) -> frozenset[Slot]:
        """Widen what changed since the mark, and say which slots that loosened."""
        state = self._it.state
        self.is_summarised = True
        state.path = self.path
        loosened = set()
        for slot, old in state.changed_since(mark).items():
            target, name = slot
            new = target.slots.get(name)
            if old is None or new is None or slot in later:
                continue
            if slot in done and not isinstance(target, Container) and not is_growing(old):
                continue
            wide = widen(old, new)
            if is_growing(wide) and slot not in self._it.counters:
                # It is the size of a vocabulary in some pass, which need not be the last.
                wide = Unknown(wide.origin, about=wide.about)
            elif self.passes > 1 and _are_unlike_objects(old, new):
                # The passes may take turns, so the last one does not stand for all.
                wide = any_of_values([old, new])
            elif self.passes > 1 and _drifts(old, new):
                wide = any_of_values([new, Unknown()])
            if wide is not new:
                state.write(target, name, wide)
                loosened.add(slot)
        return frozenset(loosened)

    def summarise(self, body: Callable[[], object], count: int | None = None) -> None:
        """After a first pass, let one more stand for all the others. `count` is their number."""
        fed = self._fed_after_a_start_token()
        done = self.generalise(self._mark, later=fed)
        left = 1 + self._it.watches_carried_state + bool(fed)
        for _ in range(_MOST_REPEATS):
            if left > 0 and not self._it.is_exhausted:
                mark, conditions = self._it.state.mark(), self._it.undecided_conditions
                self.run_pass(body)
                if (
                    count
                    and not self.was_left_early
                    and conditions == self._it.undecided_conditions
                ):
                    self._run_last_pass(body, mark, count)
                    count = None
                left -= not self._filled_a_none(mark)
                done |= self.generalise(mark, done)

    def _fed_after_a_start_token(self) -> list[Slot]:
        """A decoder's input. Only a second pass can tell its ids from a growing sum of them."""
        changed = {} if self._it.is_exhausted else self._it.state.changed_since(self._mark)
        return [
            (target, name)
            for (target, name), old in changed.items()
            if isinstance(old, Array)
            and old.elements.constant is not None
            and all(_holds_ids(new, old) for new in alternatives(target.slots.get(name, old)))
        ]

    def _filled_a_none(self, mark: int) -> bool:
        """A history of two steps is first used in the third pass."""
        return any(
            old is not None and is_none(old) and not is_none(target.slots.get(name, old))
            for (target, name), old in self._it.state.changed_since(mark, self.born).items()
        )

    def _run_last_pass(self, body: Callable[[], object], mark: int, count: int) -> None:
        """If arrays grow in each pass, see what their final lengths lead to."""
        state = self._it.state
        starts = state.changed_since(self._mark)
        grown = {
            slot: last
            for slot, before in state.changed_since(mark).items()
            if (
                last := at_the_last_pass(
                    starts.get(slot), before, slot[0].slots.get(slot[1]), count
                )
            )
        }
        if grown:
            trial = Confluence(state, of_arms=True)
            for (target, name), last in grown.items():
                state.write(target, name, last)
            with contextlib.suppress(Halt):
                self.run_pass(body)
            trial.rewind()

    def finish(self) -> None:
        state = self._it.state
        self.exit.finish()
        if self.is_summarised and self.was_left_early:
            for target, name in state.changed_since(self._mark):
                if isinstance(target, Container):
                    state.write(target, name, target.content.map_arrays(_collected_so_far))


def _holds_ids(new: Value, old: Array) -> bool:
    if not isinstance(new, Array) or not new.shape.is_like(old.shape):
        return False
    return any(tie.is_bound for tie in new.elements.ties)


def _collected_so_far(array: Array) -> Array:
    """A counter that is cut short never gets to its largest values."""
    return UNTIL_BREAK.of_array(array) if not array.elements.everywhere else array.unwitnessed()


def _are_unlike_objects(old: Value, new: Value) -> bool:
    both = isinstance(old, Instance) and isinstance(new, Instance)
    return both and old.birthplace != new.birthplace


def _drifts(old: Value, new: Value) -> bool:
    """Whether each pass builds its object with other numbers than the pass before."""
    if not isinstance(old, Instance) or not isinstance(new, Instance):
        return False
    pairs = ((integer(held), integer(old.slots.get(name))) for name, held in new.slots.items())
    return any(None not in pair and pair[0] != pair[1] for pair in pairs)


def for_each(
    it: Interpreter,
    items: Seq,
    body: Callable[[Value], object],
    orelse: Callable[[], object] | None = None,
    *,
    carries_state: bool = True,
) -> None:
    """Run a body for each item."""
    if it.rows.takes(it, items):
        it.rows.for_each_row(it, items, body, orelse, carries_state)
        return
    loop = _MaybeEmpty(it, body)
    run = partial(_run_loop, it, items, loop.run_body, partial(loop.end, orelse), carries_state)
    if items.items is not None or least(items.count) > 0:
        _run_loop(it, items, body, orelse, carries_state)
    elif Reliance(LOOP_RUNS, it.site) in it.assumptions.refused:
        loop.run_or_skip(run, orelse)
    else:
        loop.run_on_trust(run)


class _MaybeEmpty:
    """A loop whose length is not known. Its first item may show that it has one."""

    def __init__(self, it: Interpreter, body: Callable[[Value], object]) -> None:
        self._it, self._body, self._site = it, body, it.site
        self._batches = it.batches_drawn
        self._has_items: bool | None = None
        self._has_ended = False
        self._target: cst.CSTNode | None = None

    def end(self, orelse: Callable[[], object] | None) -> None:
        self._has_ended = True
        if orelse is not None:
            orelse()

    def run_body(self, item: Value) -> None:
        if self._has_items is None:
            # A loader that is not known to be empty yields a batch, and witnesses do occur.
            self._has_items = self._it.batches_drawn > self._batches or any(
                _does_occur(self._it, leaf) for leaf in leaves([item])
            )
        loop = self._it.loops[-1]
        try:
            self._body(item)
        finally:
            self._has_items |= loop.has_batches
            self._target = loop.target

    def run_or_skip(self, run: Callable[[], None], orelse: Callable[[], object] | None) -> None:
        def skip() -> None:
            if self._has_items:
                self._it.fail()
            if orelse is not None:
                orelse()

        runs = Subject()
        self._it.fork([({runs: 1}, run), ({runs: ~1}, skip)], Fork.LOOP)

    def run_on_trust(self, run: Callable[[], None]) -> None:
        state, for_bounds = self._it.state, True
        mark, born = state.mark(), next(births)
        try:
            run()
            # If every pass leaves the loop, only a run with no item gets to its `else`.
            for_bounds = not self._has_ended or self._leaves_a_trace(
                state.changed_since(mark, born)
            )
        finally:
            if not self._has_items:
                self._it.assumes(LOOP_RUNS, self._site, for_bounds=for_bounds)

    def _leaves_a_trace(self, changed: dict[Slot, Value | None]) -> bool:
        """Whether what follows could tell that the loop has run. Unused numbers are dropped."""
        it, scope = self._it, self._it.frame.scope
        slots = [] if self._has_items else [one for one in changed if _matters(one, changed[one])]
        if not all(holder is scope and _is_numeric(scope.slots.get(n)) for holder, n in slots):
            return True
        names = {name for _, name in slots}
        if names != dead_after(it, self._target, names):
            return True
        for _, name in slots:
            # Whatever reads it after all then learns nothing that rests on the loop.
            it.state.write(scope, name, Unknown())
        return False


def _is_numeric(value: Value | None) -> bool:
    return value is not None and all(
        isinstance(one, Const | Array | Unknown) for one in alternatives(value)
    )


def _does_occur(it: Interpreter, value: Value) -> bool:
    if not isinstance(value, Array):
        return it.rows.is_per_row(value)
    return len(value.elements.seen) > 1 or (value.elements.is_batch and value.shape.rank != 0)


def _matters(slot: Slot, old: Value | None) -> bool:
    """Whether a loop has left in a slot what does not also stand for the value before it."""
    target, name = slot
    old, new = old or target.unset(name), target.slots.get(name)
    if old is new or isinstance(new, Unknown) or name in target.bookkeeping or target.is_internal:
        return False
    if isinstance(old, Seq) and isinstance(new, Seq) and old.items == ():
        return new.items is not None
    if isinstance(new, Seq) and is_growing(new.count):
        return False
    if isinstance(new, Numbering) and isinstance(old, Entries):
        return new.merged([old, new]) is None
    if isinstance(old, Entries) and isinstance(new, Entries) and new.rest is not None:
        return not all(
            key in old.known and (isinstance(value, Unknown) or is_same(value, old.known[key][1]))
            for key, (_, value) in new.known.items()
        )
    return isinstance(target, Memory) if old is None else not is_none(old)


def _run_loop(
    it: Interpreter,
    items: Seq,
    body: Callable[[Value], object],
    orelse: Callable[[], object] | None,
    carries_state: bool,
) -> None:
    loop, catches = Loop(it), it.catches
    loop.goes_through = items
    # A handler around a whole loop over data only reports that the run has failed.
    it.catches = catches and items.kind != "lazy"
    try:
        if items.items is not None:
            _over_known(it, loop, items, body)
        else:
            _over_unknown(it, loop, items, body, carries_state)
        if orelse is not None:
            orelse()
        loop.exit.arrive()
    except Halt:
        pass
    finally:
        it.catches = catches
    loop.finish()


def _over_known(it: Interpreter, loop: Loop, items: Seq, body: Callable[[Value], object]) -> None:
    known = items.items or ()
    is_plain = all(isinstance(item, Const) for item in known[:4])
    budget = _STEPS_TO_UNROLL_NUMBERS if is_plain else _STEPS_TO_UNROLL_OBJECTS
    started = it.steps
    for done, item in enumerate(known):
        cost = (it.steps - started) * (len(known) - 1) // max(done, 1)
        is_short = len(known) <= _ALWAYS_UNROLLED and len(it.loops) < _DEEPEST_UNROLLED
        if done and not is_short and (cost > budget or it.is_exhausted):
            loop.summarise(lambda: body(loop.counted(items)), integer(items.count))
            return
        mark = it.state.position
        loop.run_pass(lambda: body(item))  # noqa: B023 (called at once)
        if items.has_gaps:
            _forget_carried_shapes(it, mark)


def _forget_carried_shapes(it: Interpreter, mark: int) -> None:
    """An item that we cannot see may come next, and reshape what the passes hand on."""
    for (target, name), old in it.state.changed_since(mark).items():
        new = target.slots.get(name)
        if old is not None and isinstance(new, Array) and new.shape.rank != 0:
            it.state.write(target, name, replace(new, shape=ANY_SHAPE))


def _over_unknown(
    it: Interpreter, loop: Loop, items: Seq, body: Callable[[Value], object], carries_state: bool
) -> None:
    mark, born = it.state.mark(), next(births)
    loop.is_summarised = True
    loop.run_pass(lambda: body(loop.counted(items)))
    if not carries_state and not _has_side_effects(it, mark, born):
        loop.generalise(mark)
        return
    loop.summarise(lambda: body(loop.counted(items)), integer(items.count))
    for item in items.tail:
        if isinstance(item, Instance):
            loop.run_pass(lambda: body(item))  # noqa: B023 (called at once)


def _has_side_effects(it: Interpreter, mark: int, born: int) -> bool:
    """Whether a comprehension has changed more than its own names and the list of its results."""
    changed = {target for target, _ in it.state.visible_writes(mark, born)} - {it.frame.scope}
    return len(changed) > 1 or any(not isinstance(target, Container) for target in changed)


def while_true(
    it: Interpreter,
    test: Callable[[], Value],
    body: Callable[[], None],
    orelse: Callable[[], object],
) -> None:
    loop = Loop(it)
    loop.is_summarised = True

    def leave() -> None:
        orelse()
        loop.exit.arrive()
        raise Halt

    def one_pass() -> None:
        it.branch(test(), body, leave)

    try:
        loop.run_pass(one_pass)
        loop.summarise(one_pass)
        # An endless loop is left by an exception, such as the end of an iterator.
        last = test()
        if last.truth(it) is None:
            # The runs that go on are those that the passes above stand for.
            it.branch(last, it.fail, leave)
        loop.exit.arrive()
    except Halt:
        pass
    loop.finish()
