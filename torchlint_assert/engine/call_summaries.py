"""Remembers what a call made of some arrays, so that the same call on alike ones is not run again.

Training loops run their networks many times over, and that is most of the work of an analysis.
A call is remembered only if it changed nothing, and is forgotten when anything it may have read
changes. Where a network cannot be remembered whole, its parts are.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.autograd_graph import Node
from torchlint_assert.domain.containers import Seq
from torchlint_assert.domain.events import Event
from torchlint_assert.domain.objects import Instance, Module, Scope
from torchlint_assert.domain.path_conditions import Path
from torchlint_assert.domain.remarks import Remark
from torchlint_assert.domain.shapes import Shape, new_size
from torchlint_assert.domain.sizes import Product, product_of
from torchlint_assert.domain.values import (
    Call,
    Const,
    Mutable,
    Symbol,
    Unknown,
    Value,
    about_all,
    births,
    integer,
)
from torchlint_assert.engine.graph_recording import requires_gradient
from torchlint_assert.immutable import dataclass, replace

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_WORTH_REMEMBERING = 40
"""In steps."""
_MOST_SETBACKS = 2
"""A first call may fill a cache, or size a layer."""
_MOST_RELIED_ON = 50_000


@dataclass(frozen=True, slots=True)
class _Entry:
    arguments: Sequence[Array]
    result: Array
    nodes: Sequence[Node]
    """What it added to the graph, oldest first."""
    names: Sequence[tuple[Scope, str, Value | None]]
    """The globals that it read."""
    path: Path | None
    """The assumptions that it ran under, if it looked at them."""
    version: int
    callers: int


class Memo:
    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._setbacks: Counter[Value] = Counter()
        """By callee, how many of its latest calls could not be remembered."""
        self.is_in_network = False
        self.names: list[tuple[Scope, str, Value | None]] | None = None
        """Collects the names that are read, while a call is being recorded."""

    def call(
        self,
        it: Interpreter,
        callee: Value,
        call: Call,
        run: Callable[[], Value],
        is_routine: Callable[[Event], bool],
    ) -> Value:
        """`is_routine` tells the events that no rule needs to see twice."""
        arguments = [value for value in call.args if isinstance(value, Array)]
        is_plain = len(arguments) == len(call.everything()) and not call.more_args
        if self.names is not None or not is_plain or call.more_kwargs or it.is_exhausted:
            return run()
        setting = (it.gradients, it.freezing.stage, it.catches, it.root, *it.modes.values())
        key = (callee, setting, *(_signature(it, array, arguments) for array in arguments))
        entry = self._entries.get(key)
        if entry is not None and _still_holds(it, entry):
            return _replayed(it, entry, arguments)
        outer, self.is_in_network = self.is_in_network, True
        try:
            if self._setbacks[callee] >= _MOST_SETBACKS:
                return run()
            return self._record(it, key, callee, arguments, run, is_routine)
        finally:
            self.is_in_network = outer

    def _record(
        self,
        it: Interpreter,
        key: Hashable,
        callee: Value,
        arguments: Sequence[Array],
        run: Callable[[], Value],
        is_routine: Callable[[Event], bool],
    ) -> Value:
        state = it.state
        started, path, events, start = it.steps, state.path, len(it.trace.events), next(births)
        state.oldest_written, state.is_path_read = start, False
        names = self.names = []
        try:
            result = run()
        finally:
            self.names = None
        is_pure = state.oldest_written == start and state.path == path and not it.is_exhausted
        if it.steps - started < _WORTH_REMEMBERING:
            return result
        self._setbacks[callee] += 1 if isinstance(result, Array) else _MOST_SETBACKS
        if not is_pure or not isinstance(result, Array):
            return result
        # Values that rest on the arguments' would need their evidence worked out again.
        is_new = result.memory.born > start and result.about.isdisjoint(about_all(arguments))
        told = (event for event in it.trace.events[events:] if not isinstance(event, Remark))
        if not is_new or not all(map(is_routine, told)):
            return result
        names = [read for read in dict.fromkeys(names) if read[0].born < start]
        if _rely_on(state.version, [callee, *(value for _, _, value in names if value)]):
            del self._setbacks[callee]
            nodes = _added(result.node, started)
            self._entries[key] = _Entry(
                arguments,
                result,
                nodes,
                names,
                path if state.is_path_read else None,
                state.version,
                len(it.callers),
            )
        return result


def _signature(it: Interpreter, array: Array, among: Sequence[Array]) -> Hashable:
    elements, shape = array.elements, array.shape
    # Of the sizes with no number, only the last is compared with anything that a layer holds.
    last = shape.sizes[-1] if shape.sizes and len(shape.sizes) < 4 else None
    return (
        (array.kind, array.dtype, shape.is_open, *map(integer, shape.sizes)),
        last.symbol if isinstance(last, Unknown) and last.origin else None,
        (elements.low, elements.high, elements.seen, elements.everywhere, elements.doubt),
        elements.candidates,
        (array.node and array.node.leaf, requires_gradient(it, array.node)),
        next(n for n, other in enumerate(among) if other.node is array.node),
    )


def _still_holds(it: Interpreter, entry: _Entry) -> bool:
    return (
        entry.version == it.state.version
        and entry.path in (None, it.state.path)
        and all(scope.slots.get(name) is value for scope, name, value in entry.names)
    )


def _rely_on(version: int, values: Iterable[Value]) -> bool:
    """Have a change to anything that the values hold end this version of the state."""
    pending = list(values)
    for _ in range(_MOST_RELIED_ON):
        if not pending:
            return True
        value = pending.pop()
        if type(value) is Const:
            continue
        if isinstance(value, Mutable):
            if value.relied_on != version:
                value.relied_on = version
                pending += value.slots.values()
                pending += (
                    value.cls.mro if isinstance(value, Instance) and not value.cls.is_native else ()
                )
        elif isinstance(value, Array):
            pending += (value.memory, *(source for source, _ in value.memory.sources))
            if value.node is not None and isinstance(value.node.leaf, Mutable):
                pending.append(value.node.leaf)
        elif isinstance(value, Module):
            pending.append(value.scope)
        elif isinstance(value, Seq):
            pending += value.items or ()
        else:
            pending += value.parts()
    return False


def _added(last: Node | None, started: int) -> list[Node]:
    """Parents come before their children."""
    ordered: dict[Node, None] = {}
    pending = [(last, False)] if last else []
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            ordered[node] = None
        elif node.born > started and node not in ordered:
            pending += [(node, True), *((one, False) for one in (*node.parents, *node.maybe))]
    return list(ordered)


def _replayed(it: Interpreter, entry: _Entry, arguments: Sequence[Array]) -> Array:
    pairs = list(zip(entry.arguments, arguments, strict=True))
    nodes = {old.node: new.node for old, new in pairs if old.node and new.node}
    for node in entry.nodes:
        it.steps += 1
        place = node.place
        if isinstance(place, tuple) and len(place[0]) > entry.callers:
            place = ((*it.callers, it.site, *place[0][entry.callers + 1 :]), *place[1:])
        elif isinstance(place, tuple):
            place = (it.callers, it.node, *place[2:])
        nodes[node] = replace(
            node,
            born=it.steps,
            parents=tuple(map(nodes.get, node.parents, node.parents)),
            maybe=tuple(map(nodes.get, node.maybe, node.maybe)),
            site=it.site if isinstance(place, tuple) and place[0] == it.callers else node.site,
            place=place,
            passes=it.passes,
            reach=it.state.reach,
        )
    for old, new in nodes.items():
        if old in it.graphs.detached:
            it.graphs.note_detached(new, it.steps)
    result = entry.result
    renamed = {
        old.symbol: new
        for before, now in pairs
        for old, new in zip(before.shape.sizes, now.shape.sizes, strict=True)
        if isinstance(old, Unknown)
    }
    sizes = tuple(_renamed(size, renamed) for size in result.shape.sizes)
    return result.fresh(
        shape=Shape(sizes, result.shape.is_open),
        elements=result.elements.rearranged(),
        node=result.node and nodes.get(result.node, result.node),
    )


def _renamed(size: Value, names: dict[Symbol, Value]) -> Value:
    """A layer's own width keeps its name, and what came of the input's sizes gets theirs."""
    product = Product.of(size)
    if not isinstance(size, Unknown) or product is None:
        return size
    if size.symbol in names:
        return names[size.symbol]
    if size.origin is not None and size.origin.maker is not None:
        return size
    if not all(symbol in names and power == 1 for symbol, power in product.powers):
        return new_size()
    factors = product_of(names[symbol] for symbol, _ in product.powers)
    return factors.times(Product(product.number)).as_size(size.origin) if factors else new_size()
