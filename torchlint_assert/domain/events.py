"""What the analysis saw happen. Rules read these, and nothing else."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, ClassVar, Protocol, TypeVar, cast

from torchlint_assert.domain import gaps
from torchlint_assert.domain.graph_notes import GraphNotes
from torchlint_assert.domain.guards import ALWAYS, Fork, Reach, ways_around
from torchlint_assert.domain.path_conditions import Path, Subject
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.values import Unknown, Value
from torchlint_assert.immutable import dataclass
from torchlint_assert.project.source import Site, Source

if TYPE_CHECKING:
    from torchlint_assert.domain.arrays import Array
    from torchlint_assert.domain.autograd_graph import Node
    from torchlint_assert.domain.objects import Instance
    from torchlint_assert.domain.shapes import Shape
    from torchlint_assert.engine.loops import Loop


@dataclass(frozen=True, slots=True, eq=False)
class Split:
    """One operation, run once for each alternative of a value."""

    options: Sequence[tuple[Path, Value]]

    @property
    def count(self) -> int:
        return len(self.options)

    @property
    def resumed(self) -> list[int]:
        """The alternatives that come from a file which an earlier run may have left."""
        return [n for n, option in enumerate(self.options) if _is_resumed(*option)]


class FileIsThere(Subject):
    """The outcome 1 says that a file which the project lacks exists when the program runs."""

    __slots__ = ()


def _is_resumed(guard: Path, value: Value) -> bool:
    if any(isinstance(subject, FileIsThere) and mask == 1 for subject, mask in guard.items()):
        return True
    return isinstance(value, Unknown) and gaps.why_unknown(value.origin) is gaps.DATA


@dataclass(frozen=True, slots=True)
class Pass:
    """One pass of a loop."""

    loop: Loop
    index: int
    started: int
    """The interpreter's step count at its start."""


@dataclass(frozen=True, slots=True)
class Context:
    site: Site
    passes: tuple[Pass, ...]
    alternatives: tuple[tuple[Split, int], ...]
    root: object
    """The unreached function or class being tried, or None in the program's own run."""
    step: int
    is_caught: bool = False
    """Whether a `try` around it handles errors. That is no help against a device-side assert."""
    caller: Site | None = None
    reach: Reach = ALWAYS
    part: str = ""

    @property
    def is_conditional(self) -> bool:
        """Whether a condition that we could not decide can lead a run around it."""
        return any(guard.kind is Fork.BRANCH for guard, _ in ways_around(self.reach))


@dataclass(slots=True, eq=False)
class Event:
    at: Context = field(init=False)
    is_by_the_way: ClassVar[bool] = False
    """Whether code that has nothing to do with tensors emits it too."""


@dataclass(slots=True, eq=False)
class Escaped(Event):
    """Values entered code that we don't follow."""

    is_by_the_way = True
    values: Sequence[Value]
    library: str | None
    may_be_users_code: bool
    may_be_stored: bool = False


@dataclass(slots=True, eq=False)
class CalledUnseen(Event):
    """A library's function, or an object that one has made, was called and not followed."""

    is_by_the_way = True
    callee: Value
    library: str
    arguments: int
    has_keywords: bool
    result: Unknown


@dataclass(slots=True, eq=False)
class RulesChanged(Event):
    """The program patched a library's class, or the workings of one of its own objects."""


@dataclass(slots=True, eq=False)
class NumberNamed(Event):
    """A module's top level gave a name to a whole number."""

    is_by_the_way = True
    name: str
    value: int
    origin: Origin


@dataclass(slots=True, eq=False)
class GraphKept(Event):
    """In a loop, a tensor with a graph was appended to a list, or a sum was assigned."""

    holder: Site
    node: Node
    items: Value | None = None
    """The list, if it is one."""


@dataclass(slots=True, eq=False)
class ModelTried(Event):
    """An object with a `forward` method was built and called with unknown arguments."""

    instance: Instance
    arguments: dict[str, Value]
    output: Value
    members: Sequence[Instance]


@dataclass(slots=True, eq=False)
class IndexLookup(Event):
    operation: str
    index: Array
    size: Value
    wraps: bool = False
    """Whether negative indices count from the end."""
    indexed: str = "the indexed dimension"
    cure: str = ""
    shape: Shape | None = None
    """That of the indexed tensor."""


@dataclass(slots=True, eq=False)
class ShapeClash(Event):
    """An operation got tensors whose shapes it rejects."""

    problem: str
    origins: Sequence[Origin | None]
    cure: str


E = TypeVar("E", bound=Event)


class Trace:
    """The events of one program, in order."""

    def __init__(self) -> None:
        self._events: dict[type[Event], list[Event]] = defaultdict(list)
        self.events: list[Event] = []
        self.sources: list[Source] = []
        """Each module that has run, the program's own first."""
        self.lines_run: set[int] = set()
        """The ids of the statements that the program's own run has followed with steps to spare."""
        self.settings: list[str] = []
        """The text of its configs. A message may quote what these or the code spell."""
        self.callbacks: set[object] = set()
        """The functions whose try stands for the calls that code out of sight may make."""
        self.blind: dict[tuple[object, object], Value] = {}
        """The unknown that a call or a subscript met, by its node and the root of the run."""
        self.graphs = GraphNotes()
        self.is_tainted = False
        """Whether any origin names an assumption."""
        self.has_records = False
        """Whether any batch came from `probe --record`."""
        self.trail: object = None
        """What each expression gave, if the run was asked to keep that."""
        self.release: Callable[[], None] = lambda: None
        """Frees the program's values, once the rules are done with them."""

    @property
    def code(self) -> list[str]:
        return [text for source in self.sources for text in source.seen]

    def add(self, event: Event) -> None:
        self._events[type(event)].append(event)
        self.events.append(event)

    def with_events(self, events: Iterable[Event]) -> Trace:
        other = copy.copy(self)
        other._events, other.events = defaultdict(list), []
        for event in events:
            other.add(event)
        return other

    def of(self, kind: type[E]) -> Sequence[E]:
        return cast("list[E]", self._events[kind])


class _Placed(Protocol):
    @property
    def at(self) -> Context: ...


P = TypeVar("P", bound=_Placed)


def on_every_alternative(events: Iterable[P], *, even_if_resumed: bool = False) -> list[P]:
    """The events that leave no way out: each alternative of each value that led to them has one.

    We don't know which alternative a program takes, so one that is broken proves nothing.
    What a run resumes from is no way out, since some run has to start afresh.
    """
    events = list(events)
    covered = {event.at.alternatives for event in events}
    if not any(covered):
        return events
    for chain in () if even_if_resumed else list(covered):
        for depth, (split, position) in enumerate(chain):
            if position not in (resumed := split.resumed):
                covered.update((*chain[:depth], (split, n)) for n in resumed)
    for depth in range(max((len(chain) for chain in covered), default=0), 0, -1):
        for chain in [chain for chain in covered if len(chain) == depth]:
            split = chain[-1][0]
            if all((*chain[:-1], (split, n)) in covered for n in range(split.count)):
                covered.add(chain[:-1])

    def is_covered(chain: tuple[tuple[Split, int], ...]) -> bool:
        return all(
            (*chain[:depth], (split, n)) in covered
            for depth, (split, _) in enumerate(chain)
            for n in range(split.count)
        )

    return [event for event in events if is_covered(event.at.alternatives)]
