"""Tensors, ndarrays, columns, and Python numbers that are not constants."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from torchlint_assert.domain import elements as el
from torchlint_assert.domain.autograd_graph import Link, Node, all_of, any_of
from torchlint_assert.domain.elements import Elements
from torchlint_assert.domain.path_conditions import Absence
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.relations import IF_USED_AS_AN_ID, Tie, is_length, looked_up_in
from torchlint_assert.domain.shapes import ANY_SHAPE, SCALAR, Shape
from torchlint_assert.domain.values import (
    COUNT,
    PART_OF,
    Bound,
    Choice,
    Const,
    External,
    Mutable,
    Slice,
    Unknown,
    Value,
    alternatives,
    integer,
    is_same,
    number,
)
from torchlint_assert.immutable import dataclass, replace

if TYPE_CHECKING:
    from torchlint_assert.domain.containers import Seq
    from torchlint_assert.engine.interpreter import Interpreter

Kind = Literal["tensor", "ndarray", "series", "scalar"]
SAMPLE_INDEX = "<sample index>"
STRATIFIED = "<stratified>"
"""The name of a mask that keeps some of each value of the arrays that it lines up with."""
_MOST_SOURCES = 8
LENT = "lent"
"""The slot of a memory that code out of sight has had. Its origin names the assumption."""


@dataclass(frozen=True, slots=True)
class DType:
    name: str | None = None
    origin: Origin | None = field(default=None, compare=False)
    is_pythons: bool = field(default=False, compare=False)
    """That of a Python number and not of a NumPy one, so torch stores it in its default width."""

    @property
    def is_float(self) -> bool:
        return self.name is not None and "float" in self.name

    @property
    def is_whole(self) -> bool:
        return self.name is not None and not self.is_float


NARROW_RANGES = {
    "uint8": (0, 255),
    "int8": (-128, 127),
    "int16": (-(2**15), 2**15 - 1),
    "uint16": (0, 2**16 - 1),
    "uint32": (0, 2**32 - 1),
}
ANY_DTYPE = DType()
BOOL = DType("bool")
INT64 = DType("int64")
FLOAT32 = DType("float32")
FLOAT64 = DType("float64")


@dataclass(frozen=True, slots=True, eq=False)
class Update(Value):
    """A change to some weights that autograd notices."""

    step: int
    made: Origin


class Memory(Mutable):
    """Shared by an array and its views: the last write, and whether one changed a shape."""

    __slots__ = ("sources",)
    bookkeeping = (LENT,)

    def __init__(self, sources: Sequence[tuple[Memory, Value | None]] = ()) -> None:
        Mutable.__init__(self)
        self.sources = sources
        """The memories that this one may be, each with the last write that it has taken in."""

    @classmethod
    def any_of(cls, arrays: Sequence[Array]) -> Memory:
        held = [array for array in arrays[-_MOST_SOURCES:] if array.kind != "scalar"]
        sources = {
            source: None
            for array in held
            for source in (*array.memory.sources, (array.memory, array.written))
        }
        return cls(list(sources)[-_MOST_SOURCES:])

    def share(self, array: Array) -> None:
        """From now on it may be that array's. No arm undoes this, which only loses knowledge."""
        if array.memory is not self:
            self.sources = [*self.sources, *Memory.any_of([array]).sources][-_MOST_SOURCES:]

    def unseen_write(self) -> bool:
        """Whether one of its sources has been written to under another name."""
        own = self.slots.get("passed on")
        return any(
            (latest := source.slots.get("latest")) is not taken_in and latest is not own
            for source, taken_in in self.sources
        )

    @property
    def earlier(self) -> list[Elements]:
        """Encloses what the writes before the last one stored."""
        found = self.slots.get("earlier")
        return [] if found is None else [as_array(found).elements]

    def note_write(self, it: Interpreter) -> None:
        """For a library whose arrays are copied on the first write."""


@dataclass(frozen=True, slots=True, eq=False)
class Array(Value):
    kind: Kind
    shape: Shape = ANY_SHAPE
    dtype: DType = ANY_DTYPE
    elements: Elements = field(default_factory=el.unknown)
    node: Node | None = None
    memory: Memory = field(default_factory=Memory)
    layout: object = field(default_factory=object)
    """The same for views that cover the same memory in the same order."""
    written: Value | None = None
    """The last write to the memory that this array has taken in."""
    name: str | None = None
    """A column's name."""
    sweep: tuple[Value, Value] | None = None
    """For a loop index that starts at 0: where it stops, and its step."""
    is_kind_guessed: bool = False
    """It is only stated to be an array, so it need not be a tensor."""
    absence: Absence | None = None
    """For one that may be None. Only a test asks, since any other use of None would raise."""

    @property
    def origin(self) -> Origin | None:
        return self.elements.origin

    @property
    def about(self) -> frozenset[object]:
        return self.elements.about

    @property
    def graph(self) -> Node | None:
        return self.node

    @property
    def is_weights(self) -> bool:
        return self.node is not None and self.node.leaf is not None

    @property
    def may_be_a_table(self) -> bool:
        count = len(self.shape.sizes)
        is_matrix = count == 2 or (count == 1 and self.shape.is_open)
        return self.is_kind_guessed and is_matrix and self.dtype.name is None

    @property
    def may_be_overwritten(self) -> bool:
        """One that autograd has saved cannot be changed without an error of its own."""
        is_saved = self.node is not None and self.node.is_certain and not self.dtype.is_whole
        return self.kind != "scalar" and not is_saved

    def fresh(self, **changes: Any) -> Array:
        """A result in memory of its own."""
        new = Array(
            self.kind, self.shape, self.dtype, self.elements, self.node, Memory(), name=self.name
        )
        for name in changes:
            setattr(new, name, changes[name])
        return new

    def view(self, shape: Shape, elements: Elements, *, is_whole: bool) -> Array:
        layout = self.layout if is_whole else object()
        return replace(
            self, shape=shape, elements=elements, layout=layout, sweep=None, absence=None
        )

    def covers(self, size: Value) -> bool:
        """Whether this index takes every position below `size`, at once or over a loop."""
        if self.sweep is None or integer(self.sweep[1]) != 1:
            return False
        stop = self.sweep[0]
        # A dataset's length is that of each of its columns, unless the numbers say otherwise.
        is_sample = self.name == SAMPLE_INDEX and None in (integer(stop), integer(size))
        return is_sample or is_same(stop, size)

    def unwitnessed(self) -> Array:
        return replace(self, elements=self.elements.unwitnessed(), sweep=None)

    def overwrite(self, it: Interpreter, result: Value) -> Array:
        """Change the array in place, so that each of its aliases changes too."""
        if not isinstance(result, Array):
            result = Array(self.kind, elements=el.unknown(self.about), node=any_of(result.graph))
        node = self.node if self.is_weights or it.gradients is False else result.node
        # A backward pass still goes through what was overwritten, by whichever alias.
        before = alternatives(self.memory.slots.get("latest", self))
        node = node or any_of(self.node, *(one.graph for one in before))
        if self.node and isinstance(self.node.leaf, Mutable) and it.gradients is False:
            update = Update(it.steps, it.origin("those weights are changed in place here"))
            it.state.write(self.node.leaf, "update", update)
        latest = replace(self, elements=result.elements, node=node, written=None)
        if (previous := self.memory.slots.get("latest")) is not None:
            bounds = el.hull([as_array(previous).elements, *self.memory.earlier])
            it.state.write(self.memory, "earlier", Array(self.kind, elements=bounds))
        it.state.write(self.memory, "latest", latest)
        self.memory.note_write(it)
        if self.memory.sources:
            change = Unknown()
            it.state.write(self.memory, "passed on", change)
            for source, _ in self.memory.sources:
                it.state.write(source, "latest", change)
        return replace(latest, written=latest)

    def current(self, it: Interpreter) -> Value:
        memory = self.memory
        array = self._as_changed(it) if memory.slots or memory.sources else self
        if it.state.path and array.elements.about:
            elements = array.elements.on_path(it.state.path)
            if elements is not array.elements:
                return replace(array, elements=elements, sweep=None)
        return array

    def _as_changed(self, it: Interpreter) -> Array:
        latest = self.memory.slots.get("latest")
        array = self if latest is None or latest is self.written else self._after(it, latest)
        if self.memory.sources and self.memory.unseen_write():
            array = replace(array, elements=el.unknown(self.about), sweep=None)
        # What changed the shape in place has given its own result a layout that says so.
        if self.memory.slots.get("shape", self.layout) is not self.layout:
            array = replace(array, shape=ANY_SHAPE)
        if LENT in self.memory.slots:
            array = array._resting_on(alternatives(self.memory.slots[LENT])[0].origin)
        return array

    def _resting_on(self, assumed: Origin | None) -> Array:
        old = self.origin or Origin(None)
        if assumed in old.parents:
            return self
        elements = self.elements.because(replace(old, parents=(*old.parents, assumed)))
        columns = self.elements.columns
        if columns is not None:

            def column(position: int) -> Elements:
                return replace(self, elements=columns.part(position))._resting_on(assumed).elements

            elements = elements.by_column(replace(columns, part=cache(column)))
        return replace(self, elements=elements)

    def _after(self, it: Interpreter, latest: Value) -> Array:
        it.state.is_path_read |= isinstance(latest, Choice)
        write = latest.on_path(it.state.path) if isinstance(latest, Choice) else latest
        if not isinstance(write, Array):
            elements = el.unknown(self.about)
            writes = [one.graph for one in alternatives(write)]
            node = any_of(self.node, *writes, link=Link.BRANCH if all(writes) else Link.UNKNOWN)
            node = self.node if self.is_weights else node
            return replace(self, elements=elements, node=node, written=latest)
        if write.layout is self.layout and "latest" not in self.memory.unsure:
            elements, node = write.elements, write.node or any_of(self.node)
        else:
            elements = el.hull([self.elements, write.elements, *self.memory.earlier]).unwitnessed()
            is_whole = write.layout is self.layout and write.node is not None
            node = any_of(self.node, write.node, link=Link.BRANCH if is_whole else Link.UNKNOWN)
        return replace(
            self, elements=elements, node=self.node if self.is_weights else node, written=latest
        )

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if self.is_kind_guessed:
            return it.guessed_attribute(self, name)
        return it.models.array_attribute(it, self, name)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        it.models.set_array_attribute(it, self, name, value)

    def item(self, it: Interpreter, index: Value) -> Value | None:
        return it.array_item(self, index)

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        it.set_array_item(self, index, value)

    def iterate(self, it: Interpreter) -> Seq | None:
        return it.array_rows(self)

    def length(self, it: Interpreter) -> Value | None:
        return self.shape.size(0)

    def truth(self, it: Interpreter) -> bool | None:
        elements = self.elements
        if elements.low > 0 or elements.high < 0:
            return True
        return False if elements.constant == 0 else None

    def forget(self, it: Interpreter) -> None:
        if self.may_be_a_table:
            # It can gain and lose columns.
            it.state.write(self.memory, "shape", Unknown())

    def type_names(self) -> frozenset[str] | None:
        is_open = self.kind == "scalar" or self.is_kind_guessed
        return None if is_open else frozenset({f"array.{self.kind}"})

    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        return change(self)

    def copy(self, it: Interpreter, deep: bool) -> Value:
        # A tensor's shallow copy shares its memory.
        return self if self.kind == "tensor" and not deep else it.models.copy_array(it, self)


def as_stored(elements: Elements, dtype: DType) -> Elements:
    """The values that an array of this dtype makes of these."""
    if not dtype.is_whole:
        return elements
    if dtype.name == "bool":
        return el.apply(elements, bool, (0, 1), elements.origin, is_whole=True)
    if not elements.is_whole:
        ends = [math.trunc(v) if math.isfinite(v) else v for v in (elements.low, elements.high)]
        whole = el.apply(elements, math.trunc, (ends[0], ends[1]), elements.origin, is_whole=True)
        elements = replace(whole, peak=elements.largest).tied(elements.ties)
    low, high = NARROW_RANGES.get(dtype.name or "", (-el.INF, el.INF))
    if low <= elements.low and elements.high <= high:
        return elements
    span = high - low + 1
    return el.apply(
        elements, lambda v: (v - low) % span + low, (low, high), elements.origin, is_whole=True
    )


def scalar(elements: Elements, dtype: DType = INT64) -> Array:
    return Array("scalar", SCALAR, dtype, elements)


def as_array(value: Value, kind: Kind = "tensor") -> Array:
    """Read a number, or whatever is used as an array, as one."""
    if isinstance(value, Array):
        return value
    known = number(value)
    if known is not None and abs(known) < 2**1000:
        dtype = BOOL if type(known) is bool else INT64 if isinstance(known, int) else FLOAT64
        return scalar(el.exactly(known + 0, value.origin), dtype)
    if isinstance(value, Unknown):
        # One unknown is one array, however often it is used.
        found: Array | None = value.derived.get(("array", kind))
        if found is None:
            elements = _of_unknown(value)
            found = value.derived["array", kind] = Array(kind, elements=elements)
        return replace(found, node=graph_of(value))
    # Another module's tensor, or a method that an unseen decorator has made a property.
    node = Node(-1, is_certain=False) if isinstance(value, External | Bound) else None
    return Array(kind, elements=el.unknown(value.about), node=any_of(value.graph, node))


def _of_unknown(value: Unknown) -> Elements:
    about, symbol = value.about | {value}, value.symbol
    if value.library == COUNT and symbol.offset >= -1 and is_length(value):
        # It may be an id too, as that of padding is in `pad = len(vocab)`.
        elements = el.bounded(0, el.INF, is_whole=True, about=about, origin=value.origin)
        tie = Tie(symbol, 0, max(symbol.offset, 0), doubt=IF_USED_AS_AN_ID, is_numbering=True)
        return elements.tied([tie])
    if value.test is not None:
        return el.bounded(0, 1, is_whole=True, about=about, origin=value.origin)
    whole = value.derived.get(PART_OF)
    elements = replace(el.unknown(about, value.origin), source=el.Cut((whole or value,)))
    return elements.tied(looked_up_in(whole)) if whole else elements


def graph_of(value: Value) -> Node | None:
    """An unknown operand may hang on a graph of its own."""
    if isinstance(value, Unknown) and value.graph is None and value.library is None:
        found: Node = value.derived.setdefault(("graph",), Node(-1, is_certain=False))
        return found
    return value.graph


def as_number(array: Array) -> Value:
    """The Python number that a one-element array holds."""
    known = array.elements.constant
    if known is not None and array.dtype.name is not None:
        convert = bool if array.dtype == BOOL else float if array.dtype.is_float else int
        return Const(convert(known), array.origin) if abs(known) < el.INF else Unknown()
    dtype = array.dtype
    if dtype.name is not None and dtype != BOOL:
        dtype = replace(FLOAT64 if dtype.is_float else INT64, origin=dtype.origin, is_pythons=True)
    return replace(scalar(array.elements, dtype), sweep=array.sweep)


def without_witnesses(value: Value) -> Value:
    return value.map_arrays(Array.unwitnessed)


def is_blind(index: Value) -> bool:
    """Whether an index was certainly chosen without a look at the values that it picks."""
    if not isinstance(index, Array):
        return isinstance(index, Const | Slice)
    is_drawn = index.elements.everywhere and bool(index.elements.seen)
    return index.dtype != BOOL and (is_drawn or index.sweep is not None)


def on_some_paths(array: Array, link: Link = Link.ITEM) -> Array:
    """The array, with a graph that no error may rest on."""
    return array if array.is_weights else replace(array, node=any_of(array.node, link=link))


def taken_together(array: Array) -> Array:
    return replace(array, node=all_of(array.node))
