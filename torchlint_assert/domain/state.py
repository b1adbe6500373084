"""The program's mutable state, with the means to try an arm, undo it, and join the arms."""

from __future__ import annotations

import math

from torchlint_assert.domain.guards import ALWAYS, Reach, merged
from torchlint_assert.domain.joining import join
from torchlint_assert.domain.path_conditions import Path, Subject, beyond, either, latest
from torchlint_assert.domain.values import NONE, Const, Mutable, Unknown, Value, births
from torchlint_assert.immutable import dataclass

_LONGEST_PATH = 32
Slot = tuple[Mutable, str]


class Halt(Exception):
    """This path goes no further here: it raised, or left through a `Confluence`."""


class History:
    """Every value that each slot has had since some moment. None stands for no value."""

    def __init__(self) -> None:
        self._made_before = 0
        self._held_before = 0
        """Later values are still being built, and nothing that outlives the `try` holds them."""
        self.values: dict[Slot, list[Value | None]] = {}

    def note(self, target: Mutable, name: str, value: Value | None) -> None:
        if target.born < self._held_before:
            self.values.setdefault((target, name), [target.slots.get(name)]).append(value)
            if target.born < self._made_before and not isinstance(value, Const | Unknown):
                self._held_before = next(births)

    def start_statement(self) -> None:
        self._made_before = self._held_before = next(births)


class State:
    def __init__(self) -> None:
        self.path: Path = {}
        self.reach: Reach = ALWAYS
        self.histories: tuple[History, ...] = ()
        """One for each `try` around this point."""
        self.pending = 0
        """How many arms and captured arrivals wait to be joined."""
        self.work = 0
        """What joining has cost, in steps."""
        self.version = next(births)
        """Changes when something that a remembered call has read does."""
        self.oldest_written = 0
        self.is_path_read = False
        self._watched = 0
        """Values made later than this are in no arm's past, so their writes need no record."""
        self._journal: list[tuple[Mutable, str, Value | None]] = []

    def write(self, target: Mutable, name: str, value: Value | None) -> None:
        if target.born < self._watched:
            self._journal.append((target, name, target.slots.get(name)))
        if target.born < self.oldest_written:
            self.oldest_written = target.born
        for history in self.histories:
            history.note(target, name, value)
        if value is None or target.relied_on == self.version:
            self._put(target, name, value)
        else:
            target.slots[name] = value

    def write_all(self, target: Mutable, slots: dict[str, Value]) -> None:
        if (
            target.born < self._watched
            or target.born < self.oldest_written
            or target.relied_on == self.version
            or self.histories
        ):
            for name, value in slots.items():
                self.write(target, name, value)
        else:
            target.slots.update(slots)

    def mark(self) -> int:
        """Watch everything made so far, and name this moment."""
        self._watched = next(births)
        return self.position

    @property
    def position(self) -> int:
        return len(self._journal)

    def undo(self, mark: int, made_before: float = math.inf) -> None:
        while len(self._journal) > mark:
            target, name, old = self._journal.pop()
            if target.born < made_before:
                self._put(target, name, old)

    def changed_since(self, mark: int, made_before: float = math.inf) -> dict[Slot, Value | None]:
        """The slots written since the mark, with the values they had at it."""
        self.work += (len(self._journal) - mark) // 16
        before: dict[Slot, Value | None] = {}
        for target, name, old in self._journal[mark:]:
            if target.born < made_before and not target.finished:
                before.setdefault((target, name), old)
        return before

    def visible_writes(self, mark: int, made_before: int) -> list[Slot]:
        """The slots written since the mark that the program itself can read."""
        return [
            (target, name)
            for target, name in self.changed_since(mark, made_before)
            if name.isidentifier() and name not in target.bookkeeping and not target.is_internal
        ]

    def drop_history(self) -> None:
        self._journal.clear()

    def _put(self, target: Mutable, name: str, value: Value | None) -> None:
        if target.relied_on == self.version and name not in target.bookkeeping:
            self.version = next(births)
        if value is None:
            target.slots.pop(name, None)
        else:
            target.slots[name] = value


@dataclass(slots=True)
class _Arrival:
    path: Path
    reach: Reach
    writes: dict[Slot, Value | None]
    value: Value


class Confluence:
    """A point where paths meet: the end of a branch, a loop or a function."""

    def __init__(self, state: State, *, of_arms: bool = False) -> None:
        """`of_arms` says that all the paths part right here, as those of a branch do."""
        self._state = state
        self._mark = state.mark() if of_arms else state.position
        # What one arm makes, no other arm can see, so it needs no undoing and no joining.
        self._made_before = next(births) if of_arms else math.inf
        self._path = state.path
        self._reach = state.reach
        self._pending = state.pending
        self._arrivals: list[_Arrival] = []
        self._only: Value | None = None

    def arrive(self, value: Value = NONE) -> None:
        state = self._state
        if state.pending == self._pending:
            # No other path is under way, so the state can stay as it is.
            self._only = value
            return
        changed = state.changed_since(self._mark, self._made_before)
        writes = {slot: slot[0].slots.get(slot[1]) for slot in changed}
        state.mark()
        state.pending += not self._arrivals
        self._arrivals.append(_Arrival(state.path, state.reach, writes, value))

    @property
    def paths(self) -> list[Path]:
        """Those that have arrived so far."""
        return [arrival.path for arrival in self._arrivals]

    def rewind(self) -> None:
        self._state.undo(self._mark, self._made_before)
        self._state.path, self._state.reach = self._path, self._reach

    def finish(self) -> Value:
        """Go on from the join of all that arrived."""
        if self._only is not None:
            return self._only
        if not self._arrivals:
            raise Halt
        state, arrivals = self._state, self._arrivals
        state.pending -= 1
        self.rewind()
        state.path = latest(either(arrival.path for arrival in arrivals), _LONGEST_PATH)
        state.reach = merged(arrival.reach for arrival in arrivals)
        if len(arrivals) == 1:
            for (target, name), value in arrivals[0].writes.items():
                state.write(target, name, value)
            return arrivals[0].value
        taken = Subject()
        last = len(arrivals) - 1
        guards = [
            {**beyond(arrival.path, state.path), taken: -1 << n if n == last else 1 << n}
            for n, arrival in enumerate(arrivals)
        ]
        for slot in {slot: None for arrival in arrivals for slot in arrival.writes}:
            self._join_slot(slot, guards)
        return join(list(zip(guards, (arrival.value for arrival in arrivals), strict=True)))

    def _join_slot(self, slot: Slot, guards: list[Path]) -> None:
        target, name = slot
        if target.finished:
            return
        self._state.work += len(guards)
        before = target.slots.get(name)
        values = [arrival.writes.get(slot, before) for arrival in self._arrivals]
        if not all(values):
            target.unsure |= {name}
            if any(values):
                values = [value or target.unset(name) for value in values]
        options = [(g, v) for g, v in zip(guards, values, strict=True) if v is not None]
        self._state.write(target, name, join(options) if options else None)
