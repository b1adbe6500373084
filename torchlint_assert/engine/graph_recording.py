"""Adds operations to the autograd graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import libcst as cst

from torchlint_assert.domain.arrays import graph_of
from torchlint_assert.domain.autograd_graph import Link, Node
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.events import GraphKept
from torchlint_assert.domain.graph_notes import Naming
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.values import FALSE, NONE, TRUE, Choice, Const, Mutable, Value, leaves
from torchlint_assert.project.source import Site

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_WITHOUT_A_GRAPH = (Const, Instance)


class Weights(Mutable):
    """A tensor that an optimizer can update."""

    __slots__ = ()
    newest = 0
    """When the last one was born."""
    bookkeeping = ("has_gradient", "update")

    @staticmethod
    def new(trainable: Value = TRUE) -> Node:
        weights = Weights({"trainable": trainable, "has_gradient": FALSE, "update": NONE})
        Weights.newest = weights.born
        return Node(-1, leaf=weights)

    def is_trainable(self, it: Interpreter) -> bool | None:
        known = self.slots["trainable"].current(it).truth(it)
        return None if self.born <= (it.freezing.frozen if known else it.freezing.thawed) else known


class Freezing:
    """What `requires_grad` may have been set on, through objects that we cannot see."""

    def __init__(self) -> None:
        self.frozen = self.thawed = -1
        """Weights that were born later than this cannot have been meant."""
        self.spares_unseen_networks = True
        self.unlisted: set[Weights] = set()
        """Weights that a module may hold, and that were left out of its `parameters()`."""

    @property
    def stage(self) -> tuple[int, int, bool]:
        return self.frozen, self.thawed, self.spares_unseen_networks

    def out_of_sight(self, trainable: bool | None) -> None:
        if trainable is not True:
            self.frozen, self.spares_unseen_networks = Weights.newest, False
        if trainable is not False:
            self.thawed = Weights.newest


def note_assigned(it: Interpreter, target: cst.BaseExpression, value: Value) -> None:
    if type(value) in _WITHOUT_A_GRAPH:
        return
    node = value.graph
    if node and node.is_live and it.passes and not it.memo.is_in_network and _is_sum(node):
        it.emit(GraphKept(Site(it.frame.unit, target), node))
    _note_name(it, target, value)


def _note_name(it: Interpreter, target: cst.BaseExpression, value: Value) -> None:
    """A finding calls a tensor what the program does."""
    if (node := value.graph) is not None:
        if node.is_live and node.leaf is None and it.frame.unit.stub is None:
            it.graphs.names[node].append(Naming(it.steps, Site(it.frame.unit, target), it.loops))
    elif type(value) is Choice or (type(value) is Seq and len(value.listed or ()) in (1, 2, 3)):
        for part in value.parts():
            if type(part) is not Seq or type(value) is Choice:
                _note_name(it, target, part)


def note_appended(it: Interpreter, items: List, value: Value) -> None:
    """What a network lists for its own use is of no interest."""
    call = it.node
    if not it.memo.is_in_network and type(call) is cst.Call and type(call.func) is cst.Attribute:
        _note_name(it, call.func.value, value)
        if it.passes and value.graph and value.graph.is_live and it.frame.unit.stub is None:
            holder = Site(it.frame.unit, call.func.value)
            it.emit(GraphKept(holder, value.graph, items))


def _is_sum(node: Node) -> bool:
    operator = getattr(node.site and node.site.node, "operator", None)
    return type(operator) in (cst.Add, cst.AddAssign)


def requires_gradient(it: Interpreter, node: Node | None) -> bool | None:
    if node is None:
        return False
    if isinstance(node.leaf, Weights):
        return node.leaf.is_trainable(it)
    return node.is_certain or None


def record(
    it: Interpreter,
    operands: Iterable[Value],
    *,
    reads: Sequence[Value] = (),
    operation: object = None,
) -> Node | None:
    """The node of a differentiable operation whose backward pass needs the operands in `reads`."""
    if it.gradients is False:
        return None
    sure: list[Node] = []
    unsure: list[Node] = []
    is_certain = is_likely = False
    for operand in operands:
        node = graph_of(operand)
        required = requires_gradient(it, node)
        if node is not None and required is not False:
            is_certain = is_certain or required is True
            is_likely = is_likely or (node.is_likely and it.gradients is True)
            is_sure = it.gradients and (required or node.leaf is None)
            (sure if is_sure else unsure).append(node)
    if not sure and not unsure:
        return None
    needs: tuple[object, ...] = ()
    for value in reads:
        if value.graph is not None and value.graph.leaf is not None:
            needs += (value.graph.leaf,)
    return Node(
        it.steps,
        tuple(sure),
        tuple(unsure),
        it.site,
        (it.callers, it.node, operation),
        is_certain=is_certain and it.gradients is True,
        needs=needs,
        is_likely=is_likely,
        is_layer=operation is not None,
        passes=it.passes,
        reach=it.state.reach,
    )


def record_product(it: Interpreter, left: Value, right: Value) -> Node | None:
    """Each factor is needed for the gradient of the other."""
    pairs = ((left, right), (right, left))
    reads = [one for one, other in pairs if requires_gradient(it, other.graph)]
    return record(it, (left, right), reads=reads)


def record_unseen(
    it: Interpreter,
    operands: Iterable[Value],
    *,
    always: bool,
    is_network: bool = False,
    is_differentiable: bool = False,
) -> Node | None:
    """The node of a call that we cannot follow. `always` says that it may be a model."""
    if it.gradients is False:
        return None
    nodes = tuple(node for leaf in leaves(operands) if (node := graph_of(leaf)) is not None)
    if not nodes and not always:
        return None
    passes_on = (is_network or is_differentiable) and it.gradients is True
    is_likely = passes_on and (
        (is_network and it.freezing.spares_unseen_networks)
        or any(node.is_likely or requires_gradient(it, node) for node in nodes)
    )
    return Node(
        it.steps,
        maybe=nodes,
        site=it.site,
        is_certain=False,
        is_opaque=always,
        link=Link.CALL if passes_on else Link.UNKNOWN,
        is_likely=is_likely,
        is_layer=is_network,
        passes=it.passes,
        reach=it.state.reach,
    )
