"""The interpreter's state, and the operations that statements and library models share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NoReturn

import libcst as cst

from torchlint_assert.domain import elements, guards
from torchlint_assert.domain.arrays import Array, scalar
from torchlint_assert.domain.assumptions import Assumption, Assumptions, Moment, Reliance
from torchlint_assert.domain.containers import MOST_ITEMS, Container, Seq
from torchlint_assert.domain.dicts import Dict, Entries
from torchlint_assert.domain.events import Context, Event, Pass, RulesChanged, Split, Trace
from torchlint_assert.domain.graph_notes import GraphNotes
from torchlint_assert.domain.guards import Fork, Guard
from torchlint_assert.domain.joining import collapse, join
from torchlint_assert.domain.objects import Class, Function, Instance, Module, Scope
from torchlint_assert.domain.path_conditions import Attempt, Path, beyond, both
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.remarks import ActiveCall
from torchlint_assert.domain.selection import MASKED, NOT_SKIPPED
from torchlint_assert.domain.shapes import Between
from torchlint_assert.domain.state import Confluence, Halt, Slot, State
from torchlint_assert.domain.statements_of_fact import BY_POSITION
from torchlint_assert.domain.values import (
    NONE,
    Call,
    Choice,
    Const,
    Mutable,
    Native,
    Slice,
    Unknown,
    Value,
    integer,
    is_none,
    leaves,
)
from torchlint_assert.engine import (
    arithmetic,
    array_kinds,
    calls,
    conditions,
    escape,
    exceptions,
    indexing,
    item_assignment,
    statements,
    vocabularies,
)
from torchlint_assert.engine.call_summaries import Memo
from torchlint_assert.engine.calls import Frame
from torchlint_assert.engine.command_line import Options
from torchlint_assert.engine.drafting import Draft
from torchlint_assert.engine.draws import Draws
from torchlint_assert.engine.escape import Escapes, call_unseen
from torchlint_assert.engine.expressions import EVALUATORS
from torchlint_assert.engine.generators import Feeding
from torchlint_assert.engine.graph_recording import Freezing
from torchlint_assert.engine.implicit_calls import ImplicitCalls
from torchlint_assert.engine.imports import STEPS_FOR_AN_IMPORTED_STATEMENT, Importer
from torchlint_assert.engine.loops import Loop
from torchlint_assert.engine.model_table import Models
from torchlint_assert.engine.progress import Progress
from torchlint_assert.engine.row_tracking import RowTracking
from torchlint_assert.engine.stated.hooks import apply_comments
from torchlint_assert.engine.stubs import Stubs
from torchlint_assert.engine.switches import Conditions, flipping
from torchlint_assert.immutable import replace
from torchlint_assert.interrupts import Cancelled
from torchlint_assert.project import limits
from torchlint_assert.project.problem import Cause, Rejected
from torchlint_assert.project.project import Project
from torchlint_assert.project.source import Clauses, Site, Source, Unit

_DEEPEST_COPY = 12
_AT_THE_START: dict[str, object] = {
    **dict.fromkeys(("callers", "loops", "passes", "_alternatives"), ()),
    **dict.fromkeys(("root", "on_next_yield", "feeding")),
    **{"catches": False, "expects_failure": False, "gradients": True, "part": ""},
}
Arm = Callable[[], "Value | None"]


def _past_the_limit() -> Rejected:
    """Past its allowance the analysis gets coarse. This ends one that still does not finish."""
    return Rejected(Cause.LIMIT, f"following it takes more than {limits.STEPS:,} steps")


class Interpreter:
    def __init__(
        self,
        project: Project,
        source: Source,
        models: Models,
        options: Options,
        assumptions: Assumptions,
        draws: Draws | None = None,
    ) -> None:
        self.project = project
        self.source = source
        self.models = models
        self.rows: RowTracking = models.rows
        self.options = options
        self.assumptions = assumptions
        self.draws = draws or Draws()
        self._evaluators = flipping(options.switch, EVALUATORS) if options.switch else EVALUATORS
        self.conditions = Conditions()
        self.state = State()
        self.trace = Trace()
        self.memo = Memo()
        self.progress = Progress()
        self.main = Module("__main__", source.path)
        self.draft = Draft(self) if options.is_draft else None
        self.importer: Importer = self.draft.importer if self.draft else Importer(self, source.path)
        self.stubs = Stubs(self)
        self.externals = Unknown()
        """What the program has assigned to attributes of libraries."""

        self.frame = Frame(source.units[0], self.main.scope)
        self.node: cst.CSTNode = cst.Pass()
        """The operation in progress, which new facts name as their origin."""
        self._site = Site(self.frame.unit, self.node)
        self.callers: tuple[Site, ...] = ()
        self.active: dict[cst.CSTNode, int] = {}
        self.loops: tuple[Loop, ...] = ()
        self.passes: tuple[Pass, ...] = ()
        self.gradients: bool | None = True
        self.freezing = Freezing()
        self.graphs = self.trace.graphs
        self.watches_carried_state = False
        """Whether loops get a further pass, to show if what they carry is ever dropped."""
        self.expects_failure = False
        self.catches = False
        self.on_next_yield: Callable[[Value], None] | None = None
        """Handed to the next function that is entered."""
        self.modes: dict[str, Value] = {}
        """What the libraries' context managers around this point have switched on."""
        self.root: object = None
        self.part = ""
        """The name of the outermost root."""

        self.steps = 0
        self._last_step = self._promised = 0
        self.entered: set[cst.CSTNode] = set()
        self.asserts: dict[cst.Assert, str] = {}
        """The test of each, or nothing if it cannot state a fact."""
        self.has_annotations = False
        """Whether a module that has run mentions jaxtyping."""
        self.awaited: set[cst.CSTNode] = set()
        """The calls whose coroutines are run as soon as they are made."""
        self.consumed: set[cst.CSTNode] = set()
        """The expressions whose items are taken as soon as they are made."""
        self.feeding: Feeding | None = None
        """The generators that have run for the `for` statement whose items are being made."""
        self.escapes = Escapes()
        self.implicit_calls = ImplicitCalls(self)
        self.raised: list[Value] = []
        """The exceptions that a handler may have caught."""
        self.instances: dict[tuple[Class, object], Instance] = {}
        """The first object that the program's own run built of each class at each place."""
        self.factories: set[cst.CSTNode] = set()
        """The functions that have returned a model."""
        self.taken_apart: set[Value] = set()
        """The containers that a layer has been picked from."""
        self.definitions: list[Function | Class] = []
        self.bindings: dict[tuple[Scope, str], dict[cst.CSTNode, Unit]] = {}
        """The statements that have bound each global name."""
        self._alternatives: tuple[tuple[Split, int], ...] = ()
        self.counters: set[Slot] = set()
        """The variables that hold the next free number of a vocabulary."""
        self.undecided_conditions = 0
        self.batches_drawn = 0
        self._fetched: dict[tuple[object, object], Value] = {}
        self._copies: dict[int, tuple[Value, Value]] = {}
        self._visiting: list[Value] = []

    @property
    def site(self) -> Site:
        """One operation asks many times, and its facts then share one object."""
        site = self._site
        if site[1] is not self.node or site[0] is not self.frame.unit:
            site = self._site = tuple.__new__(Site, (self.frame.unit, self.node))
        return site

    @property
    def is_exhausted(self) -> bool:
        return self.steps + self.state.work > self._last_step

    @property
    def work(self) -> int:
        return self.steps + self.state.work

    @contextmanager
    def apart(self, steps: int, promised: int = 0) -> Iterator[None]:
        """An allowance that takes nothing from the present one."""
        outer = self._last_step - self.work, self._promised
        self.allow(steps, promised)
        try:
            yield
        finally:
            self.allow(*outer)

    @contextmanager
    def beforehand(self, site: Site, scope: Scope) -> Iterator[None]:
        """For a module's top level that runs late. It is outside all arms, calls and tries."""
        kept = *_AT_THE_START, "frame", "node", "active", "state", "_last_step", "_promised"
        outer = {name: getattr(self, name) for name in kept}
        names, steps = self.memo.names, self.steps
        for name, value in _AT_THE_START.items():
            setattr(self, name, value)
        self.frame, self.node = Frame(site.unit, scope), site.node
        self.active, self.state = {}, State()
        self.state.work, self.memo.names = outer["state"].work, None
        self.allow(STEPS_FOR_AN_IMPORTED_STATEMENT)
        try:
            yield
        finally:
            for name, value in outer.items():
                setattr(self, name, value)
            self.state.work -= self.steps - steps  # It takes nothing from the code around.
            self.memo.names = names

    def allow(self, steps: int, promised: int = 0) -> None:
        """The `promised` steps are added when a tensor is met."""
        self._last_step = self.steps + self.state.work + steps
        self._promised = promised

    def origin(self, message: str, *parents: Origin | None, maker: object = None) -> Origin:
        return Origin(self.site, message, parents, maker)

    def emit(self, event: Event) -> None:
        if not event.is_by_the_way:
            self.progress.met_tensor = self.steps + self.state.work
            self._last_step += self._promised
            self._promised = 0
        if not self.expects_failure:
            event.at = Context(
                self.site,
                self.passes,
                self._alternatives,
                self.root,
                self.steps,
                self.catches,
                self._caller(),
                self.state.reach,
                self.part,
            )
            self.trace.add(event)

    def active_calls(self) -> list[ActiveCall]:
        """This one first."""
        calls, frame = [], self.frame
        for site in (self.site, *reversed(self.callers)):
            calls.append(ActiveCall(site, frame.scope, frame.function))
            if frame.function is None or frame.caller is None:
                break
            frame = frame.caller
        return calls

    def _caller(self) -> Site | None:
        """The call of the user's function that this point is in."""
        frame, callers = self.frame, self.callers
        while frame.unit.stub is not None and frame.caller is not None:
            frame, callers = frame.caller, callers[:-1]
        return callers[-1] if callers else None

    def assumes(
        self, assumption: Assumption, site: Site | None = None, *, for_bounds: bool = False
    ) -> bool:
        """Whether it may be taken for granted here. `for_bounds`: "in range" would need it too."""
        reliance = Reliance(assumption, site or self.site)
        return self.assumptions.grant(
            reliance, Moment(self.part, self.steps), for_bounds=for_bounds
        )

    def check_limit(self) -> None:
        if self.work > limits.STEPS:
            raise _past_the_limit()

    def note_definition(self, definition: Function | Class) -> None:
        if self.frame.scope.module is self.main:
            self.definitions.append(definition)

    def release(self) -> None:
        """Cut the cycles that hold most values, which then go without the slower collector."""
        for module in (self.main, *self.importer.modules):
            module.scope.slots.clear()
        self.state.drop_history()
        self.trace, self.memo, self.graphs = Trace(), Memo(), GraphNotes()
        self.escapes, self.freezing = Escapes(), Freezing()
        for table in (self.instances, self.bindings, self.taken_apart, self._fetched, self._copies):
            table.clear()

    # Syntax

    def evaluate(self, node: cst.BaseExpression) -> Value:
        self.steps += 1
        evaluator = self._evaluators.get(type(node))
        return Unknown() if evaluator is None else evaluator(self, node)

    def execute(self, node: cst.CSTNode) -> None:
        executor, stated = statements.EXECUTORS.get(type(node)), self.frame.unit.stated
        assumed = stated and stated.get(node)
        if assumed:
            self.assume(assumed.before)
        if executor is not None:
            executor(self, node)
        if assumed:
            self.assume(assumed.after)

    def assume(self, clauses: Clauses) -> None:
        apply_comments(self, clauses)

    def assign(self, target: cst.BaseExpression, value: Value) -> None:
        statements.assign(self, target, value)

    # Control flow

    def with_cleanup(self, block: Callable[[], object], clean: Callable[[], object]) -> None:
        exceptions.with_cleanup(self, [block], clean)

    def suppress(self, block: Callable[[], object]) -> None:
        """Run a block whose exceptions are swallowed."""
        exceptions.attempt(self, [block], [exceptions.Handler()])

    def fail(self) -> NoReturn:
        """The program raises an exception here."""
        self.note_stop()
        guards.close(self.state.reach)
        raise Halt

    def note_stop(self) -> None:
        if self.is_certain and self.options.stopped_at is None:
            self.options.stopped_at = self.steps

    @property
    def is_certain(self) -> bool:
        """Whether every run gets here, and an exception would end it."""
        return self.root is None and not (self.state.reach or self.catches or self.expects_failure)

    def fork(self, arms: Sequence[tuple[Path, Arm]], kind: Fork = Fork.CHOICE) -> Value:
        """Run each arm under its assumptions, from the same state, and join them."""
        state, node = self.state, self.node
        meeting = Confluence(state, of_arms=True)
        guard = Guard(kind, self.site, state.reach, len(arms))
        state.pending += 1
        try:
            for number, (assumed, arm) in enumerate(arms):
                meeting.rewind()
                path = both(state.path, assumed)
                if path is None:
                    guard.live.discard(number)
                    continue
                state.path, state.reach, self.node = path, guard.way(number), node
                try:
                    meeting.arrive(arm() or NONE)
                except Halt:
                    continue
        finally:
            state.pending -= 1
            self.node = node
        guard.ended = self.steps
        self.check_limit()
        return meeting.finish()

    def branch(self, condition: Value, then: Arm, otherwise: Arm) -> Value:
        yes, no = conditions.split(self, condition)
        if yes is not None and no is not None:
            self.undecided_conditions += 1
            return self.fork([(yes, then), (no, otherwise)], Fork.BRANCH)
        return (otherwise if yes is None else then)() or NONE

    def spread(
        self, value: Value, action: Callable[[Value], Value | None], *, always: bool = False
    ) -> Value:
        """Do something to each alternative of a value. `always`: even when the steps are spent."""
        if isinstance(value, Choice):
            value = value.current(self)
        if not isinstance(value, Choice):
            return action(value) or NONE
        if self.is_exhausted and not always:
            return action(collapse([option for _, option in value.options])) or NONE
        split, outer = Split(value.options), self._alternatives

        def arm(position: int, option: Value) -> Value | None:
            self.steps += 2
            self._alternatives = (*outer, (split, position))
            try:
                return action(option.current(self))
            finally:
                self._alternatives = outer

        return self.fork([(g, partial(arm, n, v)) for n, (g, v) in enumerate(value.options)])

    def for_options(self, value: Value, action: Callable[[Value], Value | None]) -> Value:
        """As `spread`, for an operation that None would not survive."""
        if isinstance(value, Choice):
            usable = [option for option in value.options if not is_none(option[1])]
            value = Choice(usable) if len(usable) > 1 else usable[0][1] if usable else NONE
        return self.spread(value, action)

    @contextmanager
    def recording_gradients(self, enabled: bool | None) -> Iterator[None]:
        outer, self.gradients = self.gradients, enabled
        try:
            yield
        finally:
            self.gradients = outer

    # Operations on values

    def step(self) -> None:
        self.steps += 1
        if self.steps + self.state.work > limits.STEPS:
            raise _past_the_limit()
        if Cancelled.is_asked:
            raise Cancelled

    def call(self, callee: Value, call: Call) -> Value:
        self.step()
        if type(callee) is Choice:
            return self.for_options(callee, lambda option: self.call(option, call))
        first = call.args[0] if call.args else call.kwargs.get("root")
        if type(first) is Const and first.value is None and first.origin is not None:
            self._note_missing_option(callee)
        if isinstance(callee, Native):
            return calls.call_native(self, callee, call)
        return callee.call(self, call) or call_unseen(self, callee, call)

    def _note_missing_option(self, callee: Value) -> None:
        """An option that was left at None, and is now opened or loaded, had to be given."""
        if not isinstance(callee, Function | Class):
            name = getattr(callee, "name", "builtins.")
            is_inspection = name.startswith("builtins.") and name != "builtins.open"
            self.options.needs_arguments |= "." in name and not is_inspection

    def call_with(self, callee: Value, *args: Value) -> Value:
        return self.call(callee, Call(args))

    def call_method(self, receiver: Value, name: str, *args: Value) -> Value:
        return self.call(self.attribute(receiver, name), Call(args))

    def enter(self, function: Function, call: Call) -> Value | None:
        if self.draft is not None:
            return self.draft.call(function, call, partial(calls.enter, self, function, call))
        return calls.enter(self, function, call)

    def attribute(self, owner: Value, name: str) -> Value:
        if type(owner) is Choice:
            return self.for_options(owner, lambda option: self.attribute(option, name))
        found = owner.attribute(self, name)
        return found.current(self) if found else self._derived_from(owner, name)

    def item(self, owner: Value, index: Value) -> Value:
        if isinstance(owner, Choice):
            return self.for_options(owner, lambda option: self.item(option, index))
        if isinstance(index, Choice):
            return self.spread(index, lambda option: self.item(owner, option))
        if self.options.uses is not None and self.root is None:
            self._note_subscript(owner, index)
        found = owner.item(self, index)
        return found.current(self) if found else self._derived_from(owner, None)

    def _note_subscript(self, owner: Value, index: Value) -> None:
        """A name may pick a class or a function, as in `models.__dict__[name]`."""
        if isinstance(owner, Array) or (isinstance(index, Const) and isinstance(index.value, str)):
            self.options.note_use(self.node, "[]", [(0, index)])

    def _note_operands(self, op: str, *operands: Value) -> None:
        if any(isinstance(one, Array) and one.kind != "scalar" for one in operands):
            self.options.note_use(self.node, op, enumerate(operands))

    def _derived_from(self, owner: Value, key: str | None) -> Unknown:
        library = "builtins" if isinstance(owner, Const) else None
        result = Unknown(about=owner.about, graph=owner.graph, library=library)
        result.key = key
        if key is not None and isinstance(owner, Container):
            result.holding([owner])
        return result

    def set_item(self, owner: Value, index: Value, value: Value) -> None:
        index = collapse([v for _, v in index.options]) if isinstance(index, Choice) else index
        self.for_options(owner, lambda option: option.set_item(self, index, value.current(self)))

    def numbered(
        self, table: Dict, key: Value, number: Value, factory: Value | None
    ) -> Entries | None:
        return vocabularies.numbered(self, table, key, number, factory)

    def guessed_attribute(self, array: Array, name: str) -> Value | None:
        return array_kinds.attribute(self, array, name)

    def array_item(self, array: Array, index: Value) -> Value:
        if array.is_kind_guessed:
            return array_kinds.item(self, array, index)
        exact = self.models.exactly(self, "item", array, index)
        return exact or indexing.read_item(self, array, index)

    def set_array_item(self, array: Array, index: Value, value: Value) -> None:
        if array.is_kind_guessed and not isinstance(index, Array | Seq | Slice):
            self.forget(array)
        if self.models.exactly(self, "set_item", array, index, value) is None:
            item_assignment.write_item(self, array, index, value)

    def array_rows(self, array: Array) -> Seq | None:
        exact = self.models.exactly(self, "iterate", array)
        return indexing.rows(self, array) if exact is None else exact.iterate(self)

    def letters(self, text: Const) -> Seq:
        if len(text.value) > MOST_ITEMS:
            return self.rows.letters(self, text)
        return Seq([Const(letter) for letter in text.value])

    def binary(self, op: str, left: Value, right: Value) -> Value:
        if self.options.uses is not None and self.root is None:
            self._note_operands(op, left, right)
        if type(left) is Const and type(right) is Const:
            return arithmetic.binary(self, op, left, right)
        exact = self.rows.binary(self, op, left, right)
        return exact or self._on_pairs(partial(arithmetic.binary, self, op), left, right)

    def compare(self, op: str, left: Value, right: Value) -> Value:
        exact = self.rows.compare(self, op, left, right)
        return exact or self._on_pairs(partial(conditions.compare, self, op), left, right)

    def _on_pairs(
        self, action: Callable[[Value, Value], Value], left: Value, right: Value
    ) -> Value:
        if isinstance(left, Choice) or isinstance(right, Choice):
            return self.spread(left, lambda a: self.spread(right, lambda b: action(a, b)))
        return action(left, right)

    def iterate(self, value: Value) -> Seq:
        if isinstance(value, Choice):
            merged = collapse([self.iterate(v) for _, v in value.options if not is_none(v)])
            return merged if isinstance(merged, Seq) else Seq.of(merged)
        found = value.iterate(self)
        if found is not None:
            return found
        item = value if isinstance(value, Unknown) else self._derived_from(value, None)
        return Seq.of(item, self.length(value))

    def unpack(self, value: Value, count: int) -> list[Value]:
        if isinstance(value, Choice):
            options = [(g, self.unpack(v, count)) for g, v in value.options if not is_none(v)]
            return [join([(g, row[n]) for g, row in options]) for n in range(count)]
        if isinstance(value, Unknown):
            return [value.part(n) for n in range(count)]
        if isinstance(value, Dict) and value.kind == BY_POSITION:
            known = value.entries(self).known
            keys = (n - count if (n - count,) in known else n for n in range(count))
            return [self.item(value, Const(key)) for key in keys]
        items = self.iterate(value)
        if items.exact is None:
            last = items.tail[-count:] if items.kind == "size" else ()
            return [*(items.some() for _ in range(count - len(last))), *last]
        if len(items.exact) != count:
            return [Unknown() for _ in range(count)]
        return [item.current(self) for item in items.exact]

    def length(self, value: Value) -> Value:
        return self.spread(value, lambda v: v.length(self) or Unknown(about=v.about))

    def index_below(self, count: Value) -> Array:
        """An index that takes each position of a sequence in turn."""
        known = integer(count)
        if known is not None and known > 0:
            origin = self.origin(f"the index counts from 0 to {known - 1}", count.origin)
            found = elements.counting(range(known), origin)
        elif isinstance(count, Between) and count.ceiling > 0:
            origin = self.origin(f"the index counts up to {count.ceiling - 1}", count.origin)
            found = elements.counting(range(count.ceiling), origin)
            found = replace(found, peak=count.symbol.shifted(-1))
        else:
            origin = self.origin("the index counts from 0 up to the length", count.origin)
            found = elements.bounded(0, elements.INF, is_whole=True, about=elements.new_root())
            peak = count.symbol.shifted(-1) if isinstance(count, Unknown) else None
            found = replace(found, seen=(0,), peak=peak, origin=origin)
        return replace(
            scalar(replace(found, is_batch=True, is_sorted=True)), sweep=(count, Const(1))
        )

    def once_per(self, index: Array, owner: object, fetch: Callable[[], Value]) -> Value:
        """One index fetches the same item each time, so two reads of it line up."""
        key = (index.elements.source, owner)
        if key not in self._fetched:
            self._fetched[key] = fetch()
        return self._fetched[key]

    def skipping(self, into: Mutable | None = None) -> Path:
        """The conditions that let a pass of a loop add nothing to a list that is older than it."""
        loop = next((one for one in self.loops if into is None or one.born > into.born), None)
        return {} if loop is None else beyond(self.state.path, loop.path)

    def as_collected(self, value: Value, into: Mutable | None = None) -> Value:
        """A value as a list gets it. Under a condition, a loop may skip any of its values."""
        skipping = self.skipping(into)
        if not skipping:
            return value

        def filtered(array: Array) -> Value:
            now = array.current(self)
            is_exact = all(subject is array.elements.source for subject in skipping)
            if is_exact or not isinstance(now, Array):
                return now
            # A counter that passes a test is a list of the places where the test holds.
            is_position = now.elements.is_sorted or now.elements.everywhere
            tests = [s for s, mask in skipping.items() if type(s) is not Attempt or mask != 1]
            if is_position or not all(subject.about for subject in tests):
                return now.unwitnessed()
            how = MASKED if tests else NOT_SKIPPED
            return how.of_array(now, frozenset().union(*(subject.about for subject in tests)))

        return value.map_arrays(filtered)

    def write_through(self, unknown: Unknown) -> None:
        if unknown.holds:
            escape.write_through(self, unknown)

    def hand_over(self, library: str | None, value: Value) -> None:
        """The program stores a value in something of a library's."""
        if library is not None and not self.models.is_harmless(library):
            escape.keep(self, library.partition(".")[0], list(leaves([value], 1)))

    def import_unseen(self) -> Value:
        escape.import_unseen(self)
        return Unknown()

    def skip(self, function: Function, receiver: Value | None = None) -> None:
        escape.skip(self, function, receiver)

    def change_the_rules(self) -> None:
        """The program changes how Python or a library works, so nothing after it is proven."""
        self.emit(RulesChanged())

    def forget(self, value: Value) -> None:
        self._visit(value, lambda: value.forget(self))

    def deep_copy(self, value: Value) -> Value:
        """What the original holds twice, the copy holds twice."""
        if not self._visiting:
            self._copies.clear()
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        copy = self._visit(value, lambda: value.current(self).copy(self, True)) or Unknown()
        self._copies[id(value)] = value, copy
        return copy

    def _visit(self, value: Value, action: Arm) -> Value | None:
        if len(self._visiting) >= _DEEPEST_COPY or any(value is v for v in self._visiting):
            return None
        self.steps += 1
        self._visiting.append(value)
        try:
            return action()
        finally:
            self._visiting.pop()
