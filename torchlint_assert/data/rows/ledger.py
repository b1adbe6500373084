"""What one program has spent on its rows, and the records that it has changed in place."""

from __future__ import annotations

import gc
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from torchlint_assert.data.events import RowsDropped
from torchlint_assert.data.rows import reuse, storing
from torchlint_assert.data.rows.columns import Column, Flags, Hole, Record, Share
from torchlint_assert.data.rows.storage import repeated
from torchlint_assert.data.rows.walks import Walk
from torchlint_assert.domain.path_conditions import Path
from torchlint_assert.domain.values import Unknown, Value
from torchlint_assert.immutable import dataclass
from torchlint_assert.project.limits import MEGABYTE

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_MOST_WORK = 20_000_000
"""Values computed for rows, in one program."""
_MOST_BYTES = 192 * MEGABYTE
"""What they take. It is reckoned and not measured, so that every machine gives the same result."""
_RESERVE = 8
"""A further eighth of each limit is for small columns: long texts must not crowd out the labels."""
_SMALL = 64
_FEW_ROWS = 256
_WORTH_A_SWEEP = 16 * MEGABYTE
_TOO_MUCH_WORK = f"the data takes more than the limit of {_MOST_WORK:,} values to follow"
_TOO_MUCH_MEMORY = f"the data takes more than the limit of {_MOST_BYTES // MEGABYTE} MB to follow"
_RECORD_BYTES = 200
MOST_EDITS = 256


@dataclass(eq=False)
class Edit:
    """A change to the containers of a column. Whoever else holds them sees it too."""

    walk: Walk
    column: Column
    keys: frozenset[Any] | None
    """The entries that changed, if that is all."""
    read: Any = None
    """The abstract value through which they were changed."""
    results: dict[int, Any] | None = None
    """What each container has become, if that is known."""
    path: Path = field(default_factory=dict)

    def holds_on(self, path: Path) -> bool:
        return all(not path.get(subject, -1) & ~mask for subject, mask in self.path.items())


class _Litter:
    """A program is run several times, the later ones while the first one's values are held."""

    def __init__(self) -> None:
        self.size = 0
        self.ledgers: WeakSet[Ledger] = WeakSet()

    def sweep(self) -> None:
        if self.size > _WORTH_A_SWEEP:
            self.size = 0
            while self.ledgers:
                self.ledgers.pop().drop_caches()
            gc.collect()


_LITTER = _Litter()


class Ledger:
    def __init__(self, it: Interpreter) -> None:
        self._it = it
        self.work = 0
        self.bytes = 0
        self._reasons: set[str] = set()
        self._stored: set[Hashable] = set()
        self._large: set[Column] = set()
        self._walks: set[Walk] = set()
        self.edits: list[Edit] = []
        self.lost: frozenset[object] = frozenset()
        """The data that was edited too often to keep track of."""
        self.constants: dict[Hashable, Column] = {}
        self.indexed: dict[Hashable, Walk] = {}
        """The walk of each index that takes every position."""
        self.copied: dict[int, tuple[Any, Value]] = {}
        """The plain copies of the program's own containers, with those containers."""
        self._originals: dict[int, tuple[Any, Any]] = {}
        """For each edited copy: the container that it is a copy of, and itself, to keep its id."""

    def afford(self, work: int, size: int = 0) -> bool:
        """Spends so many values and bytes, unless that would pass a limit."""
        if not self.has_room(work):
            return self._refuse(_TOO_MUCH_WORK)
        if size and size > _room(self.bytes, _MOST_BYTES):
            return self._refuse(_TOO_MUCH_MEMORY)
        self.work += work
        self._keep(size)
        return True

    def has_room(self, work: int) -> bool:
        return work <= _room(self.work, _MOST_WORK)

    def refuse_work(self) -> None:
        self._refuse(_TOO_MUCH_WORK)

    def spend(self, work: int) -> None:
        """On what was promised while there was room. It leaves less for what can be refused."""
        self.work += work

    @contextmanager
    def again(self, *, since: int) -> Iterator[None]:
        """For a further pass over the same rows. Of all the passes, only the dearest counts."""
        dearest, self.work = self.work, since
        try:
            yield
        finally:
            self.work = max(self.work, dearest)

    def _keep(self, size: int) -> None:
        self.bytes += size
        _LITTER.size += size

    def _refuse(self, reason: str) -> bool:
        if reason not in self._reasons:
            self._reasons.add(reason)
            self._it.emit(RowsDropped(f"{reason}: pass --data-root with a smaller copy of it"))
        return False

    def store(
        self, values: Iterable[Any], *, new_levels: float = 1, identity: Hashable = None
    ) -> Sequence[Any] | None:
        """As `storing.stored`. None if there is no room for them.

        With the `identity` of values that were stored before, they are not gone through.
        """
        room, work = _room(self.bytes, _MOST_BYTES), self.work
        found = reuse.recall(identity)
        if found is not None and self._may_reuse(identity, found, room):
            self.work += found.work
        else:
            try:
                found = reuse.Result(*storing.stored(values, room, new_levels=new_levels))
            except storing.TooLarge:
                self._refuse(_TOO_MUCH_MEMORY)
                return None
            reuse.keep(identity, found._replace(work=self.work - work))
        self._stored.add(identity)
        self._keep(found.size)
        return found.values

    def _may_reuse(self, identity: Hashable, found: reuse.Result, room: int) -> bool:
        if found.size > room or found.work > max(_MOST_WORK - self.work, 0):
            return False
        return identity not in self._stored or not reuse.holds_own_objects(found.values)

    def narrowed(self, walk: Walk, column: Column, flags: Flags | None) -> Column:
        """As `Column.only`, which cannot be refused but leaves less room for what can."""
        found = column.only(flags)
        if len(column) > _FEW_ROWS:
            if found is not column and found not in self._large:
                each = storing.POINTER if type(found.present) is list else storing.CODE
                self._keep(len(found) + each * len(found.present))
            self._large.update((column, found))
            self._walks.add(walk)
        return found

    def drop_caches(self) -> None:
        """For a run that is over. Its values then hold only the columns that they cite."""
        while self._large:
            self._large.pop().forget_derived()
        while self._walks:
            self._walks.pop().cache.clear()
        self.constants.clear()

    def note(self, edit: Edit) -> None:
        if len(self.edits) >= MOST_EDITS:
            self.lost |= edit.walk.about
        if not any(
            old.read is edit.read and old.column is edit.column and old.keys == edit.keys
            for old in self.edits
        ):
            self.edits += [edit] * (len(self.edits) < MOST_EDITS)
            for key in self.copied.keys() & map(id, edit.column.present) if self.copied else ():
                edit.walk.it.forget(self.copied.pop(key)[1])

    def original(self, container: Any) -> Any:
        return self._originals.get(id(container), (container,))[0]

    def _ids(self, column: Column) -> frozenset[int]:
        return column.memo("ids", lambda: frozenset(id(self.original(v)) for v in column.present))

    def up_to_date(self, walk: Walk, column: Column) -> Column:
        """A column of containers, after all the edits so far."""

        def reaches(edit: Edit) -> bool:
            other = edit.column
            return column.memo(("meets", other), lambda: bool(self._ids(column) & self._ids(other)))

        if not self.lost.isdisjoint(walk.about):
            unknown = Share(Hole(Unknown(about=walk.about), 0))
            return _all(column, unknown)
        path = walk.it.state.path
        edits = tuple(
            (edit, edit.results is not None and edit.holds_on(path))
            for edit in self.edits
            if not edit.walk.about.isdisjoint(walk.about) and reaches(edit)
        )
        return column.memo(edits, lambda: self._edited(walk, column, edits)) if edits else column

    def _edited(self, walk: Walk, column: Column, edits: tuple[tuple[Edit, bool], ...]) -> Column:
        lost = Share(Hole(Unknown(about=walk.about), 0))
        is_all_lost = any(
            not is_exact and edit.keys is None and self._ids(column) <= self._ids(edit.column)
            for edit, is_exact in edits[-1:]
        )
        size = len(column) * _RECORD_BYTES
        if is_all_lost or not self.afford(len(column) * (2 + len(edits)), size):
            return _all(column, lost)
        originals = [self.original(value) for value in column.values]
        values = list(originals)
        for edit, is_exact in edits:
            touched = self._ids(edit.column)
            for row, original in enumerate(originals):
                if id(original) in touched:
                    if is_exact and edit.results is not None:
                        values[row] = edit.results.get(id(original), values[row])
                    else:
                        values[row] = _blanked(values[row], edit.keys, lost)
        changed = [(new, old) for new, old in zip(values, originals, strict=True) if new is not old]
        self._originals.update((id(new), (old, new)) for new, old in changed if new is not lost)
        return Column(values, column.place, column.origin) if changed else column


def _room(spent: int, limit: int) -> int:
    return max(limit - spent, min(limit // _SMALL, limit + limit // _RESERVE - spent), 0)


def _all(column: Column, lost: Share) -> Column:
    return column.memo("lost", lambda: column.with_present(repeated(lost, len(column.present))))


def _blanked(container: Any, keys: frozenset[Any] | None, lost: Share) -> Any:
    if keys is not None and isinstance(container, dict):
        return container | dict.fromkeys(keys, lost)
    if keys is not None and isinstance(container, Record):
        return Record(container.cls, container.fields | dict.fromkeys(keys, lost))
    return lost if isinstance(container, list | dict | Record | Share) else container


def ledger(it: Interpreter) -> Ledger:
    found: Ledger | None = it.externals.derived.get(Ledger)
    if found is None:
        _LITTER.sweep()
        found = it.externals.derived[Ledger] = Ledger(it)
        _LITTER.ledgers.add(found)
    return found


def has_rows(it: Interpreter) -> bool:
    """False for most programs, which then pay nothing more."""
    return Ledger in it.externals.derived
