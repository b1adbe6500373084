"""The protocol that every abstract value follows, and the simplest values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, TypeVar

from torchlint_assert.domain.autograd_graph import Node, one_of_many
from torchlint_assert.domain.path_conditions import NOTHING, Path, Subject, compatible
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.immutable import dataclass

if TYPE_CHECKING:
    from torchlint_assert.domain.containers import Seq
    from torchlint_assert.engine.interpreter import Interpreter


_NO_NAMES: frozenset[str] = frozenset()
_Kind = TypeVar("_Kind", bound="Value")
births = itertools.count()
"""Numbers mutable values in the order of their making."""


class Value:
    """A method that returns None says "I don't know"; the interpreter then goes on with Unknown."""

    __slots__ = ()

    is_definition = False
    """Whether it is a function, class or module, and so equal only to itself."""

    @property
    def birthplace(self) -> object:
        """For an object, the call that built it."""
        return None

    @property
    def origin(self) -> Origin | None:
        return None

    @property
    def about(self) -> frozenset[object]:
        """The data sources that this value was computed from."""
        return NOTHING

    @property
    def graph(self) -> Node | None:
        return None

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        return None

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        return None

    def call(self, it: Interpreter, call: Call) -> Value | None:
        return None

    def call_on(self, it: Interpreter, receiver: Value, call: Call) -> Value:
        """Call it as a method."""
        return it.call(self, call.prepend(receiver))

    def item(self, it: Interpreter, index: Value) -> Value | None:
        return None

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        return None

    def iterate(self, it: Interpreter) -> Seq | None:
        return None

    def length(self, it: Interpreter) -> Value | None:
        return None

    def truth(self, it: Interpreter) -> bool | None:
        return True

    def contains(self, it: Interpreter, member: Value) -> bool | None:
        return None

    def binary(self, it: Interpreter, op: str, other: Value, reflected: bool) -> Value | None:
        return None

    def type_names(self) -> frozenset[str] | None:
        """The dotted names of all the library and built-in types that this is an instance of."""
        return None

    def equals(self, it: Interpreter, other: Value) -> bool | None:
        """For a value that knows more of its equality than its identity tells."""
        return None

    def lineage(self) -> Sequence[Value] | None:
        """Its classes, for a value that is no `Instance`."""
        return None

    def has_attribute(self, name: str) -> bool | None:
        return None

    def within(self, it: Interpreter, body: Callable[[Value], None]) -> None:
        """Run the body of a `with` statement."""
        body(self)

    def current(self, it: Interpreter) -> Value:
        """This value as it is now, on this path."""
        return self

    def parts(self) -> Iterable[Value]:
        """The values that plain containers hold."""
        return ()

    def wrapped(self) -> Sequence[Value] | None:
        """For a partial call, the function and the arguments that it already has."""
        return None

    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        """A copy with `change` applied to each array in it."""
        return self

    def collapsed(self, values: Sequence[Value]) -> Value | None:
        """For a holder that is the first of `values`: `joining.collapse`, part by part."""
        return None

    def gathered(self, values: Sequence[Value]) -> Value | None:
        """The same for `joining.gather`."""
        return None

    def widened(self, old: Value, depth: int) -> Value:
        """For a holder that a loop's pass has made of `old`: `joining.widen`, part by part."""
        return self

    def widened_choice(
        self, old: Sequence[Value], new: Sequence[Value], depth: int
    ) -> Value | None:
        """The same between alternatives, of which this is the first new one."""
        return None

    def forget(self, it: Interpreter) -> None:
        """Drop whatever code that we cannot see could have changed."""

    def copy(self, it: Interpreter, deep: bool) -> Value:
        return self


class Mutable(Value):
    """A value with state. Only `State.write` changes its slots, so that arms can be undone."""

    __slots__ = ("born", "relied_on", "slots", "unsure")

    def __init__(self, slots: dict[str, Value] | None = None) -> None:
        self.slots: dict[str, Value] = slots or {}
        self.born = next(births)
        self.relied_on = -1
        """The version of the state in which a remembered call has read it."""
        self.unsure: frozenset[str] = _NO_NAMES
        """Slots that only some arms of a branch have set."""

    bookkeeping: tuple[str, ...] = ()
    """Slots that no result of a call depends on."""
    is_internal = False
    """Whether the analysis keeps it for itself, so that the program cannot see it change."""

    @property
    def finished(self) -> bool:
        """Whether nothing can read the slots any more."""
        return False

    def unset(self, name: str) -> Value | None:
        """What a read of an empty slot gives. None if it fails."""
        return None


@dataclass(slots=True)
class Call:
    args: Sequence[Value] = ()
    kwargs: dict[str, Value] = field(default_factory=dict)
    more_args: bool = False
    """An unknown `*args` follows `args`."""
    more_kwargs: bool = False
    hidden: Sequence[Value] = ()
    """Arguments whose position or name is not known."""
    tail: Sequence[Value] = ()
    """The last positional arguments, after an unknown `*args`."""
    discarded: bool = False
    """The call is a statement, so it is there for its effects."""

    def get(self, position: int | None, *names: str) -> Value | None:
        """An argument, None if it is certainly absent."""
        if position is not None and position < len(self.args):
            return self.args[position]
        for name in names:
            if name in self.kwargs:
                return self.kwargs[name]
        if (self.more_kwargs and names) or (self.more_args and position is not None):
            return Unknown()
        return None

    def in_order(self, names: Sequence[str]) -> list[Value | None]:
        """The arguments for the leading parameters, which have these names."""
        if self.more_args or self.more_kwargs:
            return list(map(self.get, range(len(names)), names))
        return [*self.args[: len(names)], *map(self.kwargs.get, names[len(self.args) :])]

    def value(self, position: int | None, *names: str) -> Value:
        """A required argument."""
        return self.get(position, *names) or Unknown()

    def constant(self, position: int | None, name: str, default: object = None) -> Any:
        """An argument's Python value, or `...` if it is not known."""
        found = self.get(position, name)
        if found is None:
            return default
        return found.value if isinstance(found, Const) else ...

    def given(self, position: int | None, *names: str) -> Value | None:
        """An optional argument, with an explicit None counted as absent."""
        found = self.get(position, *names)
        return None if found is None or is_none(found) else found

    def ignore(self, position: int | None, names: str) -> None:
        """Declare parameters, in order from a position, that change nothing the model says.

        `dim/axis` is one parameter with two names.
        """
        for offset, name in enumerate(names.split()):
            self.get(None if position is None else position + offset, *name.split("/"))

    def ignore_all(self) -> None:
        self.everything()

    def prepend(self, first: Value) -> Call:
        return self._with_args((first, *self.args))

    def rest(self, skip: int = 1) -> Call:
        return self._with_args(self.args[skip:])

    def _with_args(self, args: Sequence[Value]) -> Call:
        return Call(
            args,
            self.kwargs,
            self.more_args,
            self.more_kwargs,
            self.hidden,
            self.tail,
            self.discarded,
        )

    def everything(self) -> list[Value]:
        return [*self.args, *self.kwargs.values(), *self.hidden]


class Const(Value):
    """A number, string, bool, None or Ellipsis."""

    __slots__ = ("_origin", "value")

    def __init__(self, value: Any, origin: Origin | None = None) -> None:
        self.value = value
        self._origin = origin

    @property
    def origin(self) -> Origin | None:
        return self._origin

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        return it.models.method_of(self, type(self.value).__name__, name)

    def item(self, it: Interpreter, index: Value) -> Value | None:
        key = index.constant() if isinstance(index, Slice) else integer(index)
        try:
            return Const(self.value[key])
        except (TypeError, IndexError, ValueError):
            return None

    def iterate(self, it: Interpreter) -> Seq | None:
        return it.letters(self) if isinstance(self.value, str) else None

    def length(self, it: Interpreter) -> Value | None:
        return Const(len(self.value)) if isinstance(self.value, str) else None

    def truth(self, it: Interpreter) -> bool | None:
        return bool(self.value)

    def contains(self, it: Interpreter, member: Value) -> bool | None:
        part = text(member)
        return part in self.value if isinstance(self.value, str) and part is not None else None

    def type_names(self) -> frozenset[str]:
        return frozenset(f"builtins.{kind.__name__}" for kind in type(self.value).__mro__)


COUNT = "builtins.len"
"""The library of an unknown that is a length or a size."""
PART_OF = ("part of",)
"""Among what is derived from an unknown: the one that it was picked from."""
NONE = Const(None)
TRUE = Const(True)
FALSE = Const(False)


@dataclass(frozen=True, slots=True)
class Symbol:
    """A whole number that we know only by name: `len(vocab) + 1`."""

    subject: object
    offset: int = 0

    def shifted(self, amount: int) -> Symbol:
        return Symbol(self.subject, self.offset + amount)


_OFF_THE_GRAPH = frozenset({"shape", "size", "ndim", "dtype", "device", "grad", "requires_grad"})


class Unknown(Mutable):
    """Any value. Its identity still ties together the places that use the same one."""

    __slots__ = (
        "_about",
        "_graph",
        "_origin",
        "_symbol",
        "derived",
        "holds",
        "key",
        "library",
        "test",
        "whole",
    )

    def __init__(
        self,
        origin: Origin | None = None,
        *,
        about: frozenset[object] = NOTHING,
        graph: Node | None = None,
        library: str | None = None,
        symbol: Symbol | None = None,
    ) -> None:
        Mutable.__init__(self)  # Quicker than `super()`, for the commonest value.
        self._origin = origin
        self._about = about
        self._graph = graph
        self._symbol = symbol
        self.library = library
        """The dotted name of the library call that made it."""
        self.key: str | None = None
        """The attribute or string subscript that it was read by."""
        self.whole: Unknown | None = None
        """What it is an attribute or an item of."""
        self.test: tuple[Subject, int] | None = None
        """The outcomes for which it is true."""
        self.derived: dict[Hashable, Any] = {}
        self.holds: list[Value] | None = None
        """The program's values that it may be or lead to, shared with all that comes of it."""

    @property
    def origin(self) -> Origin | None:
        return self._origin

    @property
    def about(self) -> frozenset[object]:
        return self._about

    @property
    def graph(self) -> Node | None:
        return self._graph

    @property
    def symbol(self) -> Symbol:
        return self._symbol or Symbol(self)

    def subject(self, question: Hashable) -> Subject:
        found: Subject | None = self.derived.get(("?", question))
        if found is None:
            found = self.derived["?", question] = Subject(self._about)
        return found

    def part(self, key: Hashable) -> Unknown:
        """An attribute or item: the same one each time it is asked for."""
        found: Unknown | None = self.derived.get(key)
        if found is None:
            found = self.derived[key] = self.another()
            found.key, found.whole = key if isinstance(key, str) else None, self
            if key in _OFF_THE_GRAPH:
                found._graph = None
        return found

    def unset(self, name: str) -> Value | None:
        return None if name[0] == "." else self.part(name)

    def another(self) -> Unknown:
        other = Unknown(self._origin, about=self._about, graph=self._graph, library=self.library)
        other.holds = self.holds
        return other

    def as_an_item(self) -> Unknown:
        self._graph = one_of_many(self._graph)
        return self

    def holding(self, values: Iterable[Value]) -> Unknown:
        self.holds = list(values)
        return self

    def attribute(self, it: Interpreter, name: str) -> Value:
        if name == "data":
            it.graphs.note_detached(self._graph, it.steps)
            return Unknown(self._origin, about=self._about).holding(self.holds or ())
        return self.slots.get(name) or it.models.method_of(self, "unknown", name) or self.part(name)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if name not in it.models.freezers:
            it.write_through(self)
        it.hand_over(self.library, value)
        it.state.write(self, name, value)
        it.models.stored_out_of_sight(it, name, value)

    def item(self, it: Interpreter, index: Value) -> Value:
        if isinstance(index, Const):
            return self.slots.get(f"[{index.value!r}]") or self.part(index.value)
        is_blind = type(index) is Unknown or index.about.isdisjoint(self._about | {self})
        return self.another().picked_from(self if is_blind else None)

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        it.write_through(self)
        it.hand_over(self.library, value)
        if isinstance(index, Const):
            it.state.write(self, f"[{index.value!r}]", value)

    @property
    def item_count(self) -> Unknown:
        found: Unknown | None = self.derived.get(("len",))
        if found is None:
            found = self.derived["len",] = Unknown(about=self._about, library=COUNT)
        return found

    def length(self, it: Interpreter) -> Value:
        return self.item_count

    def picked_from(self, whole: Value | None) -> Unknown:
        if isinstance(whole, Unknown):
            self.derived[PART_OF] = whole.derived.get(PART_OF, whole)
        return self

    def truth(self, it: Interpreter) -> bool | None:
        return None

    def forget(self, it: Interpreter) -> None:
        for name in list(self.slots):
            it.state.write(self, name, Unknown())

    def within(self, it: Interpreter, body: Callable[[Value], None]) -> None:
        # It could be `no_grad` under another name.
        harmless = it.models.is_harmless(self.library)
        with it.recording_gradients(it.gradients if harmless or not it.gradients else None):
            body(self)


class Handle(Unknown):
    """An unmodelled part of a library object. A write to it, however deep, changes the object."""

    __slots__ = ("_on_write",)

    def __init__(self, library: str, on_write: Callable[[], object]) -> None:
        super().__init__(library=library)
        self._on_write = on_write

    def another(self) -> Unknown:
        return Handle(self.library or "", self._on_write)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if name not in it.models.freezers:
            self._on_write()
        super().set_attribute(it, name, value)

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        self._on_write()


class Choice(Value):
    """One of several values, each with the path on which it applies."""

    __slots__ = ("options",)

    def __init__(self, options: Sequence[tuple[Path, Value]]) -> None:
        self.options = options

    @property
    def about(self) -> frozenset[object]:
        return NOTHING.union(*(value.about for _, value in self.options))

    def on_path(self, path: Path) -> Value:
        possible = [option for option in self.options if compatible(option[0], path)]
        if len(possible) > 1:
            return Choice(possible) if len(possible) < len(self.options) else self
        return possible[0][1] if possible else Unknown(about=self.about)

    def current(self, it: Interpreter) -> Value:
        it.state.is_path_read = True
        narrowed = self.on_path(it.state.path)
        return narrowed if isinstance(narrowed, Choice) else narrowed.current(it)

    def parts(self) -> Iterable[Value]:
        return (value for _, value in self.options)

    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        return Choice([(guard, value.map_arrays(change)) for guard, value in self.options])

    def truth(self, it: Interpreter) -> bool | None:
        answers = {value.truth(it) for _, value in self.options}
        return answers.pop() if len(answers) == 1 else None

    def forget(self, it: Interpreter) -> None:
        for _, value in self.options:
            it.forget(value)


@dataclass(frozen=True, slots=True)
class Slice(Value):
    start: Value = NONE
    stop: Value = NONE
    step: Value = NONE

    def constant(self) -> slice | None:
        ends = (self.start, self.stop, self.step)
        if all(is_none(end) or integer(end) is not None for end in ends):
            return slice(*map(integer, ends)) if integer(self.step) != 0 else None
        return None

    @property
    def is_whole(self) -> bool:
        return self.constant() in (slice(None), slice(0, None))


Model = Callable[["Interpreter", Call], "Value | None"]


class Native(Value):
    """A library function that we model. A method gets its receiver as its first argument."""

    __slots__ = ("is_method", "model", "name", "takes_choices")
    is_definition = True

    def __init__(
        self, name: str, model: Model, *, is_method: bool = False, takes_choices: bool = False
    ) -> None:
        self.name = name
        self.model = model
        self.is_method = is_method
        self.takes_choices = takes_choices
        """If false, the model is called once for each alternative of an argument."""

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        return it.models.lookup(f"{self.name}.{name}")


@dataclass(frozen=True, slots=True)
class Bound(Value):
    function: Value
    receiver: Value

    def call(self, it: Interpreter, call: Call) -> Value:
        return self.function.call_on(it, self.receiver, call)


@dataclass(frozen=True, slots=True)
class External(Value):
    """A dotted name outside the project that has no model."""

    name: str

    def attribute(self, it: Interpreter, name: str) -> Value:
        dotted = f"{self.name}.{name}"
        found = it.externals.slots.get(dotted) or it.stubs.member(self.name, name)
        return found or it.models.lookup(dotted)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if self.name == "builtins" and name not in ("print", "input"):
            it.change_the_rules()
        it.hand_over(self.name, value)
        it.state.write(it.externals, f"{self.name}.{name}", value)

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        it.hand_over(self.name, value)

    def truth(self, it: Interpreter) -> bool | None:
        return None


def is_none(value: Value) -> bool:
    return isinstance(value, Const) and value.value is None


def integer(value: Value | None) -> int | None:
    return value.value if isinstance(value, Const) and type(value.value) is int else None


def number(value: Value | None) -> float | None:
    if isinstance(value, Const) and isinstance(value.value, (int, float)):
        return value.value
    return None


def text(value: Value | None) -> str | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else None


def alternatives(value: Value) -> list[Value]:
    return [option for _, option in value.options] if isinstance(value, Choice) else [value]


def all_of_kind(values: Sequence[Value], kind: type[_Kind]) -> list[_Kind] | None:
    found = [value for value in values if isinstance(value, kind)]
    return found if len(found) == len(values) else None


def leaves(values: Iterable[Value], depth: int = 4) -> Iterable[Value]:
    """The values themselves, and those in the containers among them."""
    for value in values:
        yield value
        if depth and (parts := value.parts()):
            yield from leaves(parts, depth - 1)


def about_all(values: Iterable[Value]) -> frozenset[object]:
    return NOTHING.union(*[leaf.about for leaf in leaves(values)])


def is_same(first: Value, second: Value) -> bool:
    """Whether two values are certainly equal."""
    if first is second:
        return True
    if isinstance(first, Const):
        return (
            isinstance(second, Const)
            and type(first.value) is type(second.value)
            and first.value == second.value
        )
    if isinstance(first, Unknown):
        if not isinstance(second, Unknown) or not (first._symbol or second._symbol):
            return False
        return first.symbol == second.symbol
    return isinstance(first, (External, Bound)) and first == second
