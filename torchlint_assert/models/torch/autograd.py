"""Backward passes, optimizers, and the switches that turn gradients off."""

from __future__ import annotations

from collections.abc import Callable

from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    CODE,
    FALSE,
    NONE,
    TRUE,
    Array,
    Call,
    Const,
    Decorated,
    Function,
    Instance,
    Interpreter,
    List,
    Origin,
    Seq,
    StateField,
    Unknown,
    Update,
    Value,
    Weights,
    alternatives,
    any_of,
    as_array,
    call_unseen,
    drop_stated_parts,
    graph_of,
    leaves,
    models,
    reachable,
    record_unseen,
)
from torchlint_assert.models.events import Backward, GradientsCleared, Stepped
from torchlint_assert.models.torch.parameters import (
    SomeWeight,
    set_trainable,
    weights_in,
    write_weights,
)


def backward(
    it: Interpreter,
    loss: Value,
    retain_graph: Value | None = None,
    create_graph: Value | None = None,
    inputs: Value | None = None,
    *,
    is_query: bool = False,
) -> Value:
    roots = [node for leaf in leaves([loss]) if (node := graph_of(leaf)) is not None]
    is_partial = is_query or inputs is not None or isinstance(loss, Seq | List)
    possible = reachable(roots, certain=False)
    certain = set() if is_partial else reachable(roots, certain=True)
    retains = (retain_graph or FALSE).truth(it) is True
    frees = not is_partial and (retain_graph or create_graph or FALSE).truth(it) is False
    frees &= (create_graph or FALSE).truth(it) is False
    is_query = is_query or (create_graph or FALSE).truth(it) is not False
    it.steps += len(possible) // 8
    stale = [
        (node, update)
        for node in sorted(certain, key=lambda node: -node.born)
        for weights in (node.needs if node.is_certain else ())
        if isinstance(weights, Weights) and (update := _update_since(it, weights, node.born))
    ]
    it.watches_carried_state |= retains
    root, path = None if is_partial else loss.graph, it.state.path
    it.emit(Backward(certain, possible, retains, is_query, stale, it.callers, root, frees, path))
    for node in certain:
        if isinstance(node.leaf, Weights) and node.leaf.slots["has_gradient"] is not TRUE:
            it.state.write(node.leaf, "has_gradient", TRUE)
    return NONE


def _update_since(it: Interpreter, weights: Weights, step: int) -> Origin | None:
    options = alternatives(weights.slots["update"].current(it))
    updates = [option for option in options if isinstance(option, Update) and option.step > step]
    is_known = len(updates) == len(options) and weights.is_trainable(it) is not None
    return updates[0].made if is_known else None


@models.function("torch.Tensor.backward")
@models.method("tensor unknown", "backward")
def _backward_method(it: Interpreter, call: Call) -> Value:
    receiver, gradient = call.value(0), call.given(1, "gradient")
    if isinstance(receiver, Unknown) and gradient and gradient.graph is not None:
        # An engine or accelerator that we cannot see takes the loss as its argument.
        receiver = gradient
    return backward(
        it, receiver, _retains(call), call.given(3, "create_graph"), call.given(4, "inputs")
    )


@models.function("torch.autograd.backward")
def _backward_function(it: Interpreter, call: Call) -> Value:
    create_graph, inputs = call.given(3, "create_graph"), call.given(5, "inputs")
    return backward(it, call.value(0, "tensors"), _retains(call), create_graph, inputs)


def _retains(call: Call) -> Value | None:
    """Early releases called it `retain_variables`, and later ones reject that."""
    is_open = call.more_args or call.more_kwargs or "retain_variables" in call.kwargs
    return call.given(2, "retain_graph") or (Unknown() if is_open else None)


@models.function("torch.autograd.grad")
def _grad(
    it: Interpreter,
    outputs: Value,
    inputs: Value,
    grad_outputs: Value | None = None,
    retain_graph: Value | None = None,
    create_graph: Value | None = None,
) -> Value:
    backward(it, outputs, retain_graph, create_graph, is_query=True)
    return Unknown(library="torch", graph=record_unseen(it, [outputs], always=False))


def _set_trainable(it: Interpreter, array: Array, value: Value) -> None:
    set_trainable(it, array, value)
    if array.node is None and value.truth(it) is not False:
        array.overwrite(it, replace(array, node=Weights.new(value)))


@models.method("tensor", "requires_grad_")
def _requires_grad(it: Interpreter, tensor: Value, /, requires_grad: Value = TRUE) -> Value:
    _set_trainable(it, as_array(tensor), requires_grad)
    return tensor.current(it)


@models.function("torch.autograd.Variable", "torch.autograd.variable.Variable")
def _variable(
    it: Interpreter, data: Value, requires_grad: Value = FALSE, volatile: Value | None = None
) -> Value:
    """It starts a graph of its own, whatever its data hangs on."""
    if data.graph is not None:
        data = it.call_method(data, "detach")
    if isinstance(data, Array) and requires_grad.truth(it) is not False:
        return replace(data, node=any_of(Weights.new()))
    return data


@models.method("unknown", "requires_grad_")
def _requires_grad_unseen(it: Interpreter, call: Call) -> Value:
    value, setting = call.args[0], (call.get(1, "requires_grad") or TRUE).truth(it)
    is_set = setting is True
    is_torchs = isinstance(value, Unknown) and value.library is not None
    if not is_set or (is_torchs and call.discarded):
        it.freezing.out_of_sight(setting)
    if is_set and is_torchs and value.graph is None:
        return Unknown(value.origin, about=value.about, graph=any_of(Weights.new()))
    return value


@models.method("tensor", "detach_")
def _detach_in_place(it: Interpreter, tensor: Value, /) -> Value:
    array = as_array(tensor)
    it.graphs.note_detached(array.node, it.steps, in_place=True)
    set_trainable(it, array, FALSE)
    return array.overwrite(it, replace(array, node=None))


@models.method("unknown", "detach_")
def _detach_unseen_in_place(it: Interpreter, value: Value, /) -> Value:
    it.graphs.note_detached(value.graph, it.steps, in_place=True)
    if isinstance(value, SomeWeight):
        value.set_attribute(it, "requires_grad", FALSE)
    return it.call_method(value, "detach")


def _replace_data(it: Interpreter, array: Array, value: Value) -> None:
    it.state.write(array.memory, "shape", Unknown())
    # It may stand for any one of a model's parameters.
    for node in array.node.maybe if array.node else ():
        for weights in (one.leaf for one in reachable([node], certain=False)):
            if isinstance(weights, Weights):
                it.state.write(weights, "replaced", TRUE)
    with it.recording_gradients(None):
        array.overwrite(it, replace(as_array(value), node=array.node))
    array.memory.share(as_array(value))


models.setters["tensor", "requires_grad"] = _set_trainable
models.setters["tensor", "data"] = _replace_data
models.setters["tensor", "grad"] = lambda it, array, value: write_weights(
    it, array, "has_gradient", Unknown()
)
models.watched["grad"] = lambda it: it.emit(GradientsCleared())
models.freezers.add("requires_grad")


@dataclass(frozen=True, slots=True, eq=False)
class _GradientMode(Value):
    """`no_grad` and its kin, as a context manager and as a decorator."""

    enabled: bool | None
    function: Value | None = None

    def within(self, it: Interpreter, body: Callable[[Value], None]) -> None:
        with it.recording_gradients(self.enabled):
            body(NONE)

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if name == "__enter__":
            it.gradients = None
        return None

    def call(self, it: Interpreter, call: Call) -> Value:
        if self.function is None:
            return Decorated(call.value(0), replace(self, function=call.value(0)))
        with it.recording_gradients(self.enabled):
            return it.call(self.function, call)


@dataclass(frozen=True, slots=True, eq=False)
class _Switched(_GradientMode):
    """`set_grad_enabled` acts at once, and takes that back if it is entered or decorates."""

    before: bool | None = None

    def within(self, it: Interpreter, body: Callable[[Value], None]) -> None:
        it.gradients = self.before
        _GradientMode(self.enabled).within(it, body)

    def call(self, it: Interpreter, call: Call) -> Value:
        it.gradients = self.before
        return _GradientMode(self.enabled).call(it, call)


@models.function("torch.no_grad", "torch.inference_mode", "torch.autograd.no_grad")
def _no_grad(it: Interpreter, call: Call) -> Value:
    given = call.get(0, "mode")
    if isinstance(given, Function):
        return _GradientMode(False).call(it, call)
    return _GradientMode(False if given is None or given.truth(it) else None)


@models.function("torch.enable_grad", "torch.autograd.enable_grad")
def _enable_grad(it: Interpreter, call: Call) -> Value:
    mode = _GradientMode(True)
    return mode.call(it, call) if call.args else mode


@models.function("torch.set_grad_enabled", "torch.autograd.set_grad_enabled", takes_choices=True)
def _set_grad_enabled(it: Interpreter, call: Call) -> Value:
    enabled = call.value(0, "mode").truth(it)
    before = it.gradients
    if before is not enabled:
        # It holds until the `with` around it ends. The arms of a branch do not undo it.
        it.gradients = True if enabled and not it.state.reach else None
    return _Switched(enabled, before=before)


@models.method("unknown", "enter_context")
def _enter_context(it: Interpreter, call: Call) -> Value:
    if any(isinstance(one, _GradientMode) for one in leaves(call.args[1:])):
        it.gradients = None
    return call_unseen(it, call.args[0], call.rest())


@models.function("torch.is_grad_enabled")
def _is_grad_enabled(it: Interpreter) -> Value | None:
    return None if it.gradients is None or it.root is not None else Const(it.gradients)


Optimizer = models.define("torch.optim.Optimizer", also=["torch.optim.optimizer.Optimizer"])
Optimizer.is_opaque = True
_WEIGHTS = StateField("weights", Seq)
_Stepping = models.define("torch.optim.SGD", Optimizer)
_OTHERS = "Adam AdamW Adadelta Adagrad Adamax ASGD NAdam RAdam RMSprop Rprop LBFGS"
for _name in _OTHERS.split():
    models.names[f"torch.optim.{_name}"] = _Stepping


@Optimizer.method("__init__")
def _take_parameters(it: Interpreter, optimizer: Instance, call: Call) -> Value:
    # A fused step changes the weights without autograd noticing.
    is_seen = call.constant(None, "fused", False) in (False, None)
    _WEIGHTS.write(it, optimizer, Seq(weights_in(call.value(0, "params")) if is_seen else []))
    return NONE


@Optimizer.method("zero_grad")
def _zero_grad(it: Interpreter, optimizer: Instance, set_to_none: Value | None = None) -> Value:
    it.emit(GradientsCleared(optimizer, _stepped_by(optimizer)))
    write_weights(it, _WEIGHTS.get(optimizer) or NONE, "has_gradient", FALSE)
    return NONE


def _stepped_by(optimizer: Instance) -> frozenset[object]:
    return frozenset(array.node for array in weights_in(_WEIGHTS.get(optimizer) or NONE))


@Optimizer.method("register_step_post_hook", "register_step_pre_hook")
def _add_step_hook(it: Interpreter, optimizer: Instance, call: Call) -> Value:
    it.emit(GradientsCleared())
    return Unknown(library="torch")


@models.method("unknown", "zero_grad")
def _zero_grad_unseen(it: Interpreter, call: Call) -> Value:
    it.emit(GradientsCleared())
    return NONE


@_Stepping.method("step")
def _step(it: Interpreter, optimizer: Instance, closure: Value | None = None) -> Value:
    if closure is not None:
        it.call(closure, Call())
    it.emit(Stepped(optimizer, _stepped_by(optimizer)))
    update = Update(it.steps, it.origin(f"`{CODE}` changes those weights in place"))
    for array in weights_in(_WEIGHTS.get(optimizer) or NONE):
        weights = array.node.leaf if array.node else None
        if isinstance(weights, Weights) and weights.slots["has_gradient"].current(it).truth(it):
            it.state.write(weights, "update", update)
    return Unknown(library="torch")


@models.method("unknown", "step")
def _step_unseen(it: Interpreter, call: Call) -> Value:
    it.emit(Stepped())
    if isinstance(receiver := call.args[0], Unknown):
        drop_stated_parts(it, receiver, call)  # It may be an environment.
    return call_unseen(it, call.args[0], call.rest())


@Optimizer.getter("param_groups")
def _parameter_groups(it: Interpreter, optimizer: Instance) -> Value:
    for array in weights_in(_WEIGHTS.get(optimizer) or NONE):
        if array.elements.seen:
            with it.recording_gradients(None):
                array.overwrite(it, array.unwitnessed())
    return Unknown(library="torch")


_Scaler = models.define(
    "torch.amp.GradScaler", also=["torch.cuda.amp.GradScaler", "torch.GradScaler"]
)
_Scaler.method("__init__", "update", "unscale_")(lambda it, scaler, call: NONE)
_Scaler.method("step")(lambda it, scaler, call: it.call_method(call.value(0, "optimizer"), "step"))


@_Scaler.method("scale")
def _scale(it: Interpreter, scaler: Instance, outputs: Value) -> Value:
    return outputs
