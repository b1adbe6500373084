"""Loops over rows. The body runs for all the rows at once, and what it stores is then replayed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from torchlint_assert.data.rows import filling, lowering, steps
from torchlint_assert.data.rows.columns import GONE, Share, both_flags
from torchlint_assert.data.rows.ledger import MOST_EDITS, ledger
from torchlint_assert.data.rows.lifting import Cell, Held
from torchlint_assert.data.rows.sequences import Nested, RowSeq, as_rows
from torchlint_assert.data.rows.steps import READS, Note, Program, Tally
from torchlint_assert.data.rows.walks import Walk
from torchlint_assert.domain.arrays import Array, Memory, without_witnesses
from torchlint_assert.domain.containers import Container, List, Seq
from torchlint_assert.domain.dicts import Dict, Entries
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.path_conditions import Path
from torchlint_assert.domain.state import Halt, Slot
from torchlint_assert.domain.values import Const, Mutable, Unknown, Value, births, leaves
from torchlint_assert.engine.loops import Loop
from torchlint_assert.immutable import replace
from torchlint_assert.project.source import walk as walk_tree

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

Body = Callable[[Value], object]
_STEPS_TO_GO_ROW_BY_ROW = 60_000
_MOST_UNROLLED_INSIDE = 64
PRUNABLE = object()
"""Among the sources of rows that a change to one of them may cut short, as in `os.walk`."""


class RowLoop(Loop):
    def __init__(self, it: Interpreter, items: RowSeq | Nested) -> None:
        super().__init__(it)
        self.it = it
        self.items = items
        self.goes_through = items
        self.start = it.state.mark()
        self.born = next(births)
        self.walk: Walk = items.new_walk(is_batch=True)
        self.notes: list[Note] = []
        self.first_notes: list[Note] | None = None
        self.touched: set[Container] = set()
        self.breaks: list[Path] = []
        self.tallies: dict[Slot, Tally] = {}
        self.passes = 0
        self.program: Program | None = None
        self.inner_rows = 0
        """How many rows, in all, the longest loop inside it has."""
        self.has_lost_state = False
        """Whether the rows handed something on to each other that one pass cannot follow."""

    def run(self, body: Body, carries_state: bool) -> None:
        account = ledger(self.it)
        edits, work = len(account.edits), account.work
        self.is_summarised = True
        self._pass(body)
        if not carries_state and len(self.touched) < 2:
            self._compile()
        done = self._loosen(self.start, frozenset())
        self.first_notes = self.notes
        while self.program is None and not self.it.is_exhausted:
            # This pass stands for the same rows, so it must not see their edits.
            account.edits[edits:] = [e for e in account.edits[edits:] if not self.owns(e.walk)]
            self.walk, self.notes = self.items.new_walk(is_batch=True), []
            mark = self.it.state.mark()
            self._set_tallies()
            with account.again(since=work):
                self._pass(body)
            self._take_tallies()
            if self.passes > 1 + self.it.watches_carried_state:
                self._compile()
            done |= self._loosen(mark, done)

    def _pass(self, body: Body) -> None:
        earlier = len(self.exit.paths)
        self.passes += 1
        try:
            self.run_pass(lambda: body(self.items.on(self.walk)))
        finally:
            self.breaks = self.exit.paths[earlier:]
        self.it.state.path = self.path
        self._settle_edits()

    def _set_tallies(self) -> None:
        for (target, name), tally in self.tallies.items():
            self.touched.add(tally)
            self.it.state.write(target, name, tally)

    def _take_tallies(self) -> None:
        for (target, name), tally in self.tallies.items():
            if target.slots.get(name) is not tally:
                self.notes.append(new_note(self.it, self, "other", tally))
            self.it.state.write(target, name, Unknown(about=self.walk.about))

    def owns(self, walk: Walk) -> bool:
        return self.walk in walk.lineage()

    def _settle_edits(self) -> None:
        """Work out what the records that this pass has changed in place have become."""
        account, walk = ledger(self.it), self.walk
        loops = {loop.walk for loop in self.it.loops if isinstance(loop, RowLoop)}
        if self.breaks or not walk.standing.is_exact or not set(walk.lineage()) <= {walk, *loops}:
            return
        for edit in account.edits:
            if edit.walk is walk and edit.results is None and not isinstance(edit.read, Cell):
                if (column := lowering.exactly(walk, edit.read)) is None:
                    continue
                pairs = zip(edit.column.values, column.values, strict=True)
                kept = [(old, new) for old, new in pairs if old is not GONE and new is not GONE]
                results = {id(account.original(old)): new for old, new in kept}
                # A record that is in the list twice is changed twice.
                edit.results = results if len(results) == len(kept) else None
                edit.path = {s: m for s, m in self.path.items() if not isinstance(s, Walk)}

    def _loosen(self, mark: int, done: frozenset[object]) -> frozenset[object]:
        """What a pass leaves behind is that of one row, and we don't know which."""
        state = self.it.state
        loosened = self.generalise(mark, done)  # type: ignore[arg-type]
        for (target, name), old in state.changed_since(mark).items():
            value = target.slots.get(name)
            if value is None:
                continue
            if mark == self.start and old is not None and target not in self.touched:
                self._note_carried(target, name, old, value)
            if not any(not leaf.about.isdisjoint(self.walk.about) for leaf in leaves([value])):
                continue
            if isinstance(target, Memory) and isinstance(value, Array) and not value.elements.seen:
                continue  # Each row has had its turn at a buffer.
            if not isinstance(value, Container):
                state.write(target, name, without_witnesses(value))
            elif value.born > self.born:
                state.write(value, "content", without_witnesses(value.content))
        return frozenset(loosened)

    def _note_carried(self, target: Mutable, name: str, old: Value, new: Value) -> None:
        # A record is only what an earlier loop has left in its variable.
        if new is old or not isinstance(old, Const | Container) or isinstance(old, Held):
            return
        is_bound = any(getattr(node, "value", None) == name for node in walk_tree(self.target))
        if is_bound and target is self.it.frame.scope:
            return
        is_outermost = self.walk.parent is None and innermost(self.it) is None
        is_count = isinstance(old, Const) and type(old.value) is int and not _has_graph(new)
        if is_count and is_outermost and isinstance(old, Const):
            self.tallies[target, name] = Tally(name, old, min(target.born, self.born - 1))
        self.has_lost_state = True

    def _compile(self) -> None:
        is_ordered = getattr(self.items, "order", None) is None
        if isinstance(self.items, Nested):
            is_ordered = self.items.has_positions
        program = steps.compiled(self.walk, self.notes, self.path, is_ordered=is_ordered)
        program.spoiled |= self.touched - program.containers()
        if self.first_notes is not None:
            program.spoiled |= _differing(self.first_notes, self.notes)
        if PRUNABLE in self.walk.about and any(self.owns(e.walk) for e in ledger(self.it).edits):
            program.unsure |= self.touched
            self.walk.is_sifted = True
        if self.breaks:
            self._stop_at_first_break(program)
        self.program = program

    def _stop_at_first_break(self, program: Program) -> None:
        masks = [steps.rows_of(self.walk, path, self.path) for path in self.breaks]
        is_known = program.is_ordered and self.walk.standing.is_exact and self.walk.parent is None
        if None in masks or not is_known:
            program.unsure |= self.touched
            return
        count = min((mask & -mask).bit_length() for mask in masks if mask is not None)
        reached = (b"\1" * (count or self.walk.count)).ljust(self.walk.count, b"\0")
        for step in program.steps:
            step.flags = both_flags(step.flags, reached)


def _differing(first: list[Note], last: list[Note]) -> set[Container]:
    """The containers that the first row treats in its own way, as when it is taken for a header."""

    def masks(note: Note) -> list[int]:
        return [mask for subject, mask in note.path.items() if isinstance(subject, Walk)]

    early = {(n.container, n.site): n for n in first if n.kind not in READS}
    late = {(n.container, n.site): n for n in last if n.kind not in READS}
    asks = any(note.kind in READS for note in last)
    odd = [note for key, note in early.items() if key not in late]
    odd += [
        note
        for key, note in late.items()
        if not asks and (key not in early or masks(early[key]) != masks(note))
    ]
    return {container for note in odd for container in steps.written(note)}


def takes(it: Interpreter, items: Seq) -> bool:
    """Whether a loop is better followed for all its items at once than one by one."""
    if isinstance(items, Nested):
        return items.items is None
    if not isinstance(items, RowSeq):
        return False
    most = _MOST_UNROLLED_INSIDE if innermost(it) else 1
    return len(items.column) > most or items.items is None


def for_each_row(
    it: Interpreter, items: Seq, body: Body, orelse: Callable[[], object] | None, carries: bool
) -> None:
    assert isinstance(items, RowSeq | Nested)
    frame, nothing = it.frame, Seq([])
    # What a generator yields is collected like any other list.
    spare = None if frame.yielded else List(nothing)
    frame.yielded = frame.yielded or spare
    try:
        _run(it, items, body, orelse, carries)
    finally:
        if spare is not None and spare.content is nothing:
            frame.yielded = None


def _run(
    it: Interpreter,
    items: RowSeq | Nested,
    body: Body,
    orelse: Callable[[], object] | None,
    carries_state: bool,
) -> None:
    loop, node, began = RowLoop(it, items), it.node, it.steps
    pending, edits = it.state.pending, list(ledger(it).edits)
    try:
        loop.run(body, carries_state)
        after = {container: container.content for container in loop.touched}
        if orelse is not None:
            orelse()
        if loop.program is not None:
            loop.program.spoiled |= {c for c in after if c.content is not after[c]}
        loop.exit.arrive()
    except Halt:
        loop.program = None
    loop.finish()
    it.node = node
    cost = (it.steps - began) // loop.passes
    is_exact = _store(it, loop)
    if (outer := innermost(it)) is not None:
        outer.inner_rows = max(outer.inner_rows, loop.inner_rows, loop.walk.count)
    if not isinstance(items, RowSeq) or not items.has_positions or outer is not None:
        return
    passes = len(items.column) + loop.inner_rows
    is_cheap = cost * passes <= _STEPS_TO_GO_ROW_BY_ROW and it.state.pending == pending
    is_cheap &= len(ledger(it).edits) == len(edits) or len(items.column) <= MOST_EDITS // 4
    is_cheap &= not it.is_exhausted
    if is_cheap and (not is_exact or loop.has_lost_state) and not _trains(it, loop):
        likely = {one: one.content for one in loop.touched if _has_likely_rows(one, loop)}
        it.state.undo(loop.start)
        ledger(it).edits[:] = edits
        _row_by_row(it, items, body, orelse)
        for container, content in likely.items():
            if not isinstance(container.content, Seq) or not (
                container.content.is_rows or container.content.exact is not None
            ):
                it.state.write(container, "content", content)


def _has_likely_rows(container: Container, loop: RowLoop) -> bool:
    """Whether the pass over all rows has found what a list is likely to hold."""
    content = container.content
    if not isinstance(content, RowSeq) or container.born >= loop.born:
        return False
    return bool(content.standing.likely or content.standing.doubt)


def _trains(it: Interpreter, loop: RowLoop) -> bool:
    changed = (target.slots.get(name) for target, name in it.state.changed_since(loop.start))
    return any(_has_graph(value) for value in changed if value is not None)


def _has_graph(value: Value) -> bool:
    return any(leaf.graph is not None and leaf.graph.is_certain for leaf in leaves([value], 2))


def _store(it: Interpreter, loop: RowLoop) -> bool:
    """Says whether all that the loop has stored could be followed."""
    program = loop.program or Program(loop.walk, False, spoiled=set(loop.touched))
    outer, parent = innermost(it), loop.walk.parent
    changes = it.state.changed_since(loop.start)
    own_from = max(outer.born if outer else -1, parent.born if parent else -1)
    handed_on = {container for container in loop.touched if container.born < own_from}
    if outer is not None and (theirs := {c for c in handed_on if c.born < outer.born}):
        outer.touched |= theirs
        inner = program.only_for(theirs)
        outer.notes.append(replace(new_note(it, outer, "loop", None), inner=inner))
    before = {c: changes.get((c, "content")) or c.content for c in loop.touched - handed_on}
    found = filling.contents(it, program.only_for(set(before)), before, object())
    for container, content in found.items():
        it.state.write(container, "content", content)
    for (target, name), tally in loop.tallies.items():
        if tally in found:
            it.state.write(target, name, found[tally])
    for container in before.keys() - found.keys():
        if isinstance(container, Dict) and not _has_graph(container):
            it.state.write(container, "content", Entries({}, Unknown(about=loop.walk.about)))
        elif (
            isinstance(container, List)
            and any(loop.owns(edit.walk) for edit in ledger(it).edits)
            and not _has_graph(container)
        ):
            # It may hold copies of records that were changed afterwards.
            it.state.write(container, "content", Seq.of(Unknown(about=loop.walk.about)))
    holds_layers = any(
        type(value) is Share and isinstance(value.hole.value, Instance)
        for step in program.steps
        for operand in step.operands[-1:]
        for value in getattr(operand, "present", ())[:1]
    )
    return (
        len(found) == len(loop.touched)
        and not (program.unsure or program.doubted)
        and not holds_layers
    )


def _row_by_row(
    it: Interpreter, items: RowSeq, body: Body, orelse: Callable[[], object] | None
) -> None:
    loop, start = Loop(it), it.state.mark()
    try:
        for row in range(len(items.column)):
            loop.run_pass(lambda: body(items.row(row)))  # noqa: B023 (called at once)
        if orelse is not None:
            orelse()
        loop.exit.arrive()
    except Halt:
        pass
    loop.finish()
    born = next(births)
    for target, _ in it.state.changed_since(start, born):
        if isinstance(target, List) and isinstance(target.content, Seq):
            found = as_rows(it, target.content) if target.kind == "list" else None
            if found is not None and Share not in found.column.kinds and len(found.column) > 1:
                it.state.write(target, "content", found)


def innermost(it: Interpreter) -> RowLoop | None:
    return next((loop for loop in reversed(it.loops) if isinstance(loop, RowLoop)), None)


def new_note(
    it: Interpreter, loop: RowLoop, kind: str, container: Container | None, *operands: Value
) -> Note:
    inner = it.loops[it.loops.index(loop) + 1 :] if loop in it.loops else ()
    left = [*loop.next.paths, *(path for one in inner for path in one.next.paths)]
    left += it.frame.exit.paths if it.frame.exit is not None else []
    left = [path for path in left if loop.walk in path or _is_foreign(path, loop)]
    site = (it.node, it.callers)
    return Note(kind, container, operands, site, it.state.path, left, inner)


def _is_foreign(path: Path, loop: RowLoop) -> bool:
    """Whether a path was taken in this pass, under a condition that is not about rows."""
    walks = set(loop.walk.lineage())
    added = [subject for subject in path if subject not in loop.path]
    return bool(added) and not any(isinstance(s, Walk) and s not in walks for s in added)
