"""A module's parameters, and what sets, freezes or zeroes them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    FALSE,
    MOST_ITEMS,
    NONE,
    TRUE,
    UNHANDLED,
    Array,
    Call,
    Choice,
    Const,
    Container,
    Entries,
    Instance,
    Interpreter,
    Native,
    Seq,
    Unknown,
    Value,
    Weights,
    as_array,
    models,
    number,
    reachable,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.creation import as_weights
from torchlint_assert.models.events import GradientsCleared, Sized
from torchlint_assert.models.torch.layers import Bias
from torchlint_assert.models.torch.modules import NnModule, is_module

_DEEPEST_MODULE = 12
_MOST_WEIGHTS = 4 * MOST_ITEMS
_PLAIN = (Const, Unknown, Bias)


def weights_in(
    value: Value, depth: int = _DEEPEST_MODULE, *, certain: bool = True
) -> Iterator[Array]:
    """The parameters that a module, or a container of them, certainly holds, or all that it may."""
    pending = [(value, depth)]
    while pending:
        value, depth = pending.pop()
        if isinstance(value, Array):
            if value.is_weights:
                yield value
        elif depth:
            members = [(one, depth - 1) for one in _held(value, certain) if type(one) not in _PLAIN]
            pending += reversed(members)


def _held(value: Value, certain: bool) -> Iterable[Value]:
    if isinstance(value, Seq):
        return (value.items or ()) if certain else value.listed or value.parts()
    if is_module(value):
        return value.slots.values()
    if isinstance(value, Container):
        return [value.content]
    is_open = isinstance(value, Entries) or (isinstance(value, Choice) and not certain)
    return value.parts() if is_open else ()


@NnModule.method("parameters")
def _parameters(it: Interpreter, module: Instance, recurse: Value = UNHANDLED) -> Seq:
    found = {array.node: array for array in itertools.islice(weights_in(module), MOST_ITEMS)}
    if not found:
        return Seq.of(SomeWeight(module))
    listed = {node.leaf for node in found if node}
    it.freezing.unlisted.update(one for one in _possible_weights(module) if one not in listed)
    return Seq(found.values(), has_gaps=True)


def _possible_weights(holder: Value) -> Iterator[Weights]:
    arrays: Iterable[Value] = itertools.islice(weights_in(holder, certain=False), _MOST_WEIGHTS)
    if holder.graph is not None and holder.graph.site is None:
        nodes = reachable([holder.graph], certain=False)  # It stands for any one of several.
    else:
        nodes = {array.graph for array in arrays if array.graph}
    return (node.leaf for node in nodes if isinstance(node.leaf, Weights))


def _may_set(it: Interpreter, weights: Iterable[Weights], trainable: Value) -> None:
    setting = trainable.truth(it)
    it.freezing.spares_unseen_networks &= setting is True
    for one in weights:
        if one.is_trainable(it) not in (setting, None):
            it.state.write(one, "trainable", Unknown())


def set_trainable(it: Interpreter, holder: Value, trainable: Value) -> None:
    """For a module, one of its parameters, or a tensor of data."""
    write_weights(it, holder, "trainable", trainable)
    if is_module(holder):
        _may_set(it, _possible_weights(holder), trainable)
    elif holder.graph is not None and holder.graph.site is None:
        _may_set(it, [*_possible_weights(holder), *it.freezing.unlisted], trainable)


class SomeWeight(Unknown):
    """A parameter of a known network. To freeze it says nothing of any other network."""

    __slots__ = ("_network",)

    def __init__(self, network: Instance) -> None:
        super().__init__(library="torch")
        self._network = network

    def another(self) -> Unknown:
        return SomeWeight(self._network)

    def attribute(self, it: Interpreter, name: str) -> Value:
        is_setter = name == "requires_grad_"
        return Native(name, self._requires_grad) if is_setter else super().attribute(it, name)

    def _requires_grad(self, it: Interpreter, call: Call) -> Value:
        self.set_attribute(it, "requires_grad", call.get(0, "requires_grad") or TRUE)
        return self

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if name == "requires_grad":
            _may_set(it, _possible_weights(self._network), value)
        else:
            super().set_attribute(it, name, value)


def parameters_within(network: Instance, method: str) -> Seq | None:
    """What that method gives for a part of a network whose layers we do not know."""
    if method == "named_parameters":
        return Seq.of(Seq([Unknown(library="torch"), SomeWeight(network)]))
    return Seq.of(SomeWeight(network)) if method == "parameters" else None


def write_weights(it: Interpreter, holder: Value, slot: str, value: Value) -> None:
    for array in itertools.islice(weights_in(holder), MOST_ITEMS):
        if array.node is not None and isinstance(array.node.leaf, Weights):
            it.state.write(array.node.leaf, slot, value)


@NnModule.method("requires_grad_")
def _freeze(it: Interpreter, module: Instance, requires_grad: Value = TRUE) -> Value:
    set_trainable(it, module, requires_grad)
    return module


@NnModule.method("zero_grad")
def _zero_grad(it: Interpreter, module: Instance, set_to_none: Value | None = None) -> Value:
    it.emit(GradientsCleared(None, frozenset(array.node for array in weights_in(module))))
    write_weights(it, module, "has_gradient", FALSE)
    return NONE


@models.function("torch.nn.Parameter", "torch.nn.parameter.Parameter")
def _parameter(it: Interpreter, data: Value, requires_grad: Value = TRUE) -> Value:
    array = as_array(data)
    parameter = as_weights(array, requires_grad)
    is_known = not (array.elements.is_blank or array.elements.is_centred)
    if is_known and array.node is None and requires_grad.truth(it) is not False:
        array = array.overwrite(it, Unknown())  # Training moves the values under both names.
    parameter.memory.share(array)
    it.emit(Sized(array.shape.sizes))
    return parameter


@models.function("torch.nn.Buffer", "torch.nn.parameter.Buffer")
def _buffer(
    it: Interpreter, data: Value | None = None, *, persistent: Value | None = None
) -> Value | None:
    return it.call_method(data, "detach") if isinstance(data, Array) else None


models.initialisers += ("torch.nn.init.",)


@models.function("torch.nn.init.constant_")
def _set_by_hand(it: Interpreter, tensor: Value, val: Value) -> Value:
    return tensor.fill(it, val) if isinstance(tensor, Bias) else _refilled(it, as_array(tensor))


def _refilled(it: Interpreter, tensor: Array) -> Array:
    return tensor.overwrite(it, replace(tensor, elements=el.unknown(tensor.about)))


@models.function("torch.nn.init.zeros_")
def _set_zeros(it: Interpreter, tensor: Value) -> Value:
    return _set_by_hand(it, tensor, Const(0))


@models.function("torch.nn.init.ones_", "torch.nn.init.eye_", "torch.nn.init.dirac_")
def _set_ones(it: Interpreter, tensor: Value) -> Value:
    return _set_by_hand(it, tensor, Const(1))


@models.function("torch.nn.init.normal_")
def _draw_normal(
    it: Interpreter,
    tensor: Value,
    mean: Value = Const(0),
    std: Value | None = None,
    generator: Value | None = None,
) -> Value | None:
    return None if number(mean) == 0 else _set_by_hand(it, tensor, mean)


@models.function("torch.nn.init.trunc_normal_")
def _draw_truncated(
    it: Interpreter,
    tensor: Value,
    mean: Value = Const(0),
    std: Value | None = None,
    a: Value = Const(-2),
    b: Value = Const(2),
    generator: Value | None = None,
) -> Value | None:
    low, high = number(a), number(b)
    if (low is not None and low >= 0) or (high is not None and high <= 0):
        return _set_by_hand(it, tensor, Unknown())
    return _draw_normal(it, tensor, mean)


@models.function("torch.nn.init.uniform_")
def _draw_uniform(
    it: Interpreter,
    tensor: Value,
    a: Value = Const(0),
    b: Value | None = None,
    generator: Value | None = None,
) -> Value:
    weights, low = as_array(tensor), number(a)
    is_ordinary = weights.is_weights and weights.elements.is_centred and (low is None or low < 0)
    return weights if is_ordinary else _refilled(it, weights)
