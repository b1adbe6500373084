"""The layers of `torch.nn`, and their functional forms."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from torchlint_assert.data.events import FloatsAccepted
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_SHAPE,
    CODE,
    COUNT,
    FLOAT32,
    INF,
    NONE,
    ORDINARY_OUTPUT,
    TRUE,
    USUAL_RANK,
    Absence,
    AnyModel,
    Array,
    Assumption,
    Call,
    Choice,
    Const,
    Elements,
    Instance,
    Interpreter,
    Native,
    NativeClass,
    Origin,
    Reads,
    Seq,
    Shape,
    StateField,
    StateFlag,
    Unknown,
    Value,
    Weights,
    aliases,
    as_array,
    as_size,
    check_operands,
    differ,
    elementwise,
    gaps,
    integer,
    is_none,
    is_same,
    models,
    negate,
    number,
    open_ranks,
    record,
    requires_gradient,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.elementwise import SHAPING
from torchlint_assert.models.arrays.operations import operation
from torchlint_assert.models.events import Activation, LayerInput, OutputLayer, Sized, TableBuilt
from torchlint_assert.models.torch.modules import NnModule
from torchlint_assert.project.source import Site

_OTHER_WEIGHTS = (
    "weight_ih",
    "weight_ih_l0",
    "weight_hh",
    "running_mean",
    "in_proj_weight",
)
"""No layer of ours has these, so the program has set them."""
_WEIGHT_SIZES = {
    "Linear": ("out_features", "in_features"),
    "Embedding": ("num_embeddings", "embedding_dim"),
}
_HOOKS = {
    "_conv_forward": r"Conv\dd",
    "_output_padding": r"ConvTranspose\dd",
    "_check_input_dim": r"(Batch|Instance)Norm\dd",
    "check_forward_args": "RNN|LSTM|GRU",
    "check_input": "RNN|LSTM|GRU",
}
"""The methods that `forward` calls, with the layers that have them."""
BUILT = StateField("built", Unknown)
"""Its origin is the call that built the layer."""
CURE = StateField("cure", Const)
"""What to do about an input that the layer rejects."""
SET_BY_HAND = StateFlag("is_given")
"""Marks a layer, or its bias, whose weights are no ordinary random start."""
LOADED = StateField("loaded", Unknown)
_EITHER_SIGN = Assumption(
    "the weights that are loaded give outputs of either sign", f"`{CODE}` replaces the weights"
)
_SMALL_BIAS = 0.5
_OF_WEIGHTS = ("affine", "elementwise_affine", "padding_idx", "_weight", "_freeze")
Forward = Callable[[Interpreter, Instance, Array], "Value | None"]


@cache
def as_built(attribute: str) -> StateField[Value]:
    """What the constructor gave an attribute, whatever has been assigned to it since."""
    return StateField(attribute, Value)


_WEIGHT = as_built("weight")


class Bias(Unknown):
    """A large constant in it can keep all of a layer's outputs on one side."""

    __slots__ = ()

    def __init__(self) -> None:
        Unknown.__init__(self, library="torch")
        self.key = "bias"

    def fill(self, it: Interpreter, value: Value) -> Value:
        if abs(INF if (known := number(value)) is None else known) > _SMALL_BIAS:
            SET_BY_HAND.set(it, self)
        return self

    def attribute(self, it: Interpreter, name: str) -> Value:
        if name in ("fill_", "copy_", "add_", "sub_"):
            return Native(name, lambda it, call: self.fill(it, call.value(0)))
        return self if name == "data" else super().attribute(it, name)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if name == "data":
            self.fill(it, value)
        super().set_attribute(it, name, value)

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        self.fill(it, value)


def define_layer(
    name: str,
    signature: str,
    forward: AnyModel,
    *,
    has_weights: bool = False,
    per_axis: tuple[str, int] = ("", 0),
    **defaults: object,
) -> NativeClass:
    """`signature` names the constructor's parameters in order. Each becomes an attribute.

    Those after a `|` change nothing that the model says, and any other makes the output unknown.
    `per_axis` names those whose number is stored once for each axis, and counts the axes.
    """
    cls = models.define(f"torch.nn.{name}", NnModule)
    cls.is_strict, cls.signature = name != "Identity", signature.replace("|", "").split()
    cls.hooks = [hook for hook, pattern in _HOOKS.items() if re.fullmatch(pattern, name)]

    def stored(parameter: str) -> tuple[str, str, Value | None, int]:
        axes = per_axis[1] if parameter in per_axis[0].split() else 0
        default: Value | None = Const(defaults[parameter]) if parameter in defaults else None
        default = Seq([default] * axes) if default and axes else default
        return parameter, as_built(parameter).key, default, axes

    parameters = list(map(stored, signature.partition("|")[0].split()))
    reads = Reads(len(cls.signature), frozenset((*cls.signature, "bias", "dtype")))
    weights = _Weighted(name, cls.signature) if has_weights else None

    @cls.method("__init__", reads=reads if cls.is_strict else None)
    def _(it: Interpreter, layer: Instance, call: Call) -> Value:
        slots: dict[str, Value] = {BUILT.key: Unknown(Origin(it.site))}
        given = call.in_order(cls.signature)
        for found, (parameter, key, default, axes) in zip(given, parameters, strict=False):
            if found is None:
                found = default or Unknown()
            elif axes and integer(found) is not None:
                found = Seq((found,) * axes)
            slots[parameter] = slots[key] = found
        if call.kwargs:
            call.get(None, "bias")
            call.get(None, "dtype")
        if weights is not None:
            it.emit(Sized([*filter(None, given), *call.hidden]))
            weights.add(it, layer, given, slots)
        it.state.write_all(layer, slots)
        return NONE

    cls.method("forward", takes_choices=False)(forward)
    return cls


class _Weighted:
    """How the constructor of one kind of layer makes its weights."""

    def __init__(self, name: str, signature: Sequence[str]) -> None:
        self._sizes = _WEIGHT_SIZES.get(name, ())
        self._is_norm = "Norm" in name
        self._trainable = Const(not name.startswith("InstanceNorm"))
        """A norm layer with no weights is held as one whose weights are frozen."""
        self._options = [(n, one) for n, one in enumerate(signature) if one in _OF_WEIGHTS]

    def add(
        self, it: Interpreter, layer: Instance, given: list[Value | None], slots: dict[str, Value]
    ) -> None:
        trainable: Value = self._trainable
        padding = None
        for position, option in self._options:
            if (value := given[position]) is None:
                continue
            if option == "padding_idx":
                padding = None if is_none(value) else value
            elif option != "_weight":
                trainable = negate(it, value) if option == "_freeze" else value
            elif not is_none(value):
                slots[SET_BY_HAND.key] = TRUE
        if not layer.cls.is_native and layer.cls.find("reset_parameters"):
            slots[SET_BY_HAND.key] = TRUE
        shape = ANY_SHAPE
        if self._sizes:
            shape = Shape(tuple(as_size(slots[size]) for size in self._sizes))
        absence = Absence() if self._is_norm and trainable.truth(it) is not True else None
        weight = Array("tensor", shape, FLOAT32, node=Weights.new(trainable), absence=absence)
        slots["weight"] = slots[_WEIGHT.key] = weight
        slots["bias"] = Bias()
        if "num_embeddings" in slots:
            it.emit(TableBuilt(layer, slots["num_embeddings"], padding, it.active_calls()))


def on_input(forward: Forward) -> AnyModel:
    @aliases(input="x")
    def model(it: Interpreter, layer: Instance, input: Value) -> Value | None:
        return forward(it, layer, as_array(input))

    return model


def setting(it: Interpreter, layer: Instance, name: str) -> Value:
    return it.attribute(layer, name)


def built_at(
    layer: Instance, message: str, *parents: Origin | None, maker: object = None
) -> Origin:
    built = layer.slots.get(BUILT.key)
    origin = built.origin if built else None
    return Origin(origin.site if origin else None, message, parents, maker)


def is_as_built(layer: Instance) -> bool:
    weight = layer.slots.get("weight")
    if not isinstance(weight, Array) or weight.node is None or layer.is_tampered:
        return False
    original = layer.slots.get(_WEIGHT.key)
    return (
        isinstance(original, Array)
        and original.layout is weight.layout
        and "shape" not in weight.memory.slots
        and layer.slots.keys().isdisjoint(_OTHER_WEIGHTS)
        and not (isinstance(weight.node.leaf, Weights) and "replaced" in weight.node.leaf.slots)
    )


def _has_ordinary_weights(layer: Instance, weight: Array) -> bool:
    """Weights that were set by hand, as a blur's are, may keep the outputs in any range."""
    bias = layer.slots.get("bias")
    if not isinstance(bias, Bias) or SET_BY_HAND.is_set(layer) or SET_BY_HAND.is_set(bias):
        return False
    return (weight.written is None or weight.elements.is_centred) and is_as_built(layer)


def sized_by(layer: Instance, size: Value, wording: str, maker: object = None) -> Value:
    """The same size, with the line that builds the layer as its origin."""
    origin = built_at(layer, f"{wording} `{CODE}`", size.origin, maker=maker)
    if (known := integer(size)) is not None:
        return Const(known, origin)
    symbol = named.symbol if isinstance(named := as_size(size), Unknown) else None
    return Unknown(origin, library=COUNT, symbol=symbol)


def with_width(
    it: Interpreter, layer: Instance, parameter: str, make: Callable[[Value], Value]
) -> Value:
    """The weights fix the width. Assigning to `out_features` afterwards changes nothing."""

    def with_one(width: Value) -> Value:
        return make(sized_by(layer, width, "the output layer is", OutputLayer(layer, width)))

    return (
        it.spread(as_built(parameter).get(layer) or Unknown(), with_one)
        if is_as_built(layer)
        else make(Unknown())
    )


def expect(
    it: Interpreter,
    layer: Instance,
    parameter: str,
    unit: str,
    x: Array,
    axis: int,
    ranks: tuple[int, ...] = (),
) -> Array:
    """One of the layer's parameters is the size that its input must have along an axis.

    An input that it rejects comes back without a shape, so that one bug is one finding.
    """
    size = as_built(parameter).get(layer)
    if size is None:
        return x
    if not (x.shape.sizes or (x.shape.is_open and it.root is None)):
        return _having(layer, x, axis, size, ranks)
    given = x
    if axis > 0 and ranks:
        x = _of_usual_rank(it, x, ranks)
    elif axis > 0:
        x = open_ranks.settled(it, x, axis)
    # It takes a batch of vectors or one of sequences, and nothing has shown which this is.
    may_be_steps = axis > 0 and len(ranks) > 1 and given.shape.is_open and x.shape.rank == 2
    if not is_as_built(layer):
        gap = gaps.Gap("the layer's weights are replaced, or changed out of sight")
        size, ranks = Unknown(built_at(layer, "", maker=gap)), ()
    name, cure = _kind_of(layer), text(CURE.get(layer)) or ""

    def emit(needed: Value) -> None:
        built = built_at(layer, f"the layer is `{CODE}`", needed.origin)
        it.emit(LayerInput(name, unit, needed, x, axis, built, cure, ranks, may_be_steps))

    it.spread(size, emit)
    fits = integer(size) is not None and is_same(size, x.shape.size(axis))
    if fits and (not ranks or x.shape.rank in ranks):
        return x
    has_wrong_rank = bool(ranks) and x.shape.rank not in (None, *ranks)
    widths = shapes.widths_of(x.shape.size(axis))
    if has_wrong_rank or all(differ(size, one) for one in widths):
        return given if may_be_steps else replace(x, shape=ANY_SHAPE)
    # A rank that was guessed stays only if the sizes bear it out.
    return _having(
        layer, x if any(is_same(size, one) for one in widths) else given, axis, size, ranks
    )


def _kind_of(layer: Instance) -> str:
    cls = layer.cls
    native = cls if cls.is_native else next(base for base in cls.mro if base.is_native)
    return native.name.rpartition(".")[2]


def _of_usual_rank(it: Interpreter, x: Array, ranks: tuple[int, ...]) -> Array:
    """For a layer whose channels are axis 1."""
    if len(ranks) == 1:
        return replace(x, shape=open_ranks.with_rank(x.shape, ranks[0]))
    x = open_ranks.settled(it, x, 1)
    is_rows = open_ranks.has_features(x) and len(x.shape.sizes) < 3 and it.assumes(USUAL_RANK)
    return replace(x, shape=open_ranks.with_rank(x.shape, ranks[0])) if is_rows else x


def _having(layer: Instance, x: Array, axis: int, size: Value, ranks: tuple[int, ...]) -> Array:
    """What gets past a layer has the size that it takes."""
    shape = open_ranks.with_rank(x.shape, ranks[0]) if len(ranks) == 1 else x.shape
    old = shape.size(axis)
    is_news = integer(old) is None and (
        integer(size) or old.origin is None or isinstance(old, shapes.Width)
    )
    if not is_news or isinstance(size, Choice) or not is_as_built(layer):
        return x
    fixed = sized_by(layer, size, "that size is fixed by")
    if axis == -1 and shape.is_open:
        return replace(x, shape=shape.with_last(fixed))
    return x if shape.position(axis) is None else replace(x, shape=shape.splice(axis, fixed))


def raw_output(origin: Origin, root: object, reach: float = ORDINARY_OUTPUT) -> Elements:
    return el.drawn(-INF, INF, (-reach, reach), origin, root)


def layer_output(
    it: Interpreter,
    layer: Instance,
    x: Array,
    shape: Shape,
    *,
    always_reads: bool,
    reach: float = ORDINARY_OUTPUT,
) -> Array:
    weight = it.attribute(layer, "weight")
    origin = built_at(layer, f"`{CODE}` gives raw outputs, of either sign", maker=Activation("raw"))
    elements = raw_output(origin, layer, reach)
    if x.elements.constant == 0 or not _has_ordinary_weights(layer, as_array(weight)):
        elements = elements.unwitnessed()
    elif (loaded := LOADED.get(layer)) is not None:
        site = loaded.origin.site if loaded.origin else None
        is_granted = it.assumes(_EITHER_SIGN, site if isinstance(site, Site) else None)
        elements = elements if is_granted else elements.unwitnessed()
    is_read = always_reads or requires_gradient(it, x.node)
    node = record(it, (x, weight), reads=[weight] if is_read else [], operation=layer)
    return Array("tensor", shape, FLOAT32, elements, node)


def _linear(it: Interpreter, layer: Instance, x: Array) -> Value:
    it.emit(FloatsAccepted(x.about))
    x = expect(it, layer, "in_features", "feature", x, -1)
    return with_width(
        it,
        layer,
        "out_features",
        lambda width: layer_output(it, layer, x, x.shape.with_last(width), always_reads=False),
    )


Linear = define_layer(
    "Linear", "in_features out_features | bias device dtype", on_input(_linear), has_weights=True
)
define_layer("LazyLinear", "out_features | bias", on_input(_linear), has_weights=True)


def _bilinear(it: Interpreter, layer: Instance, input1: Value, input2: Value) -> Value:
    x = expect(it, layer, "in1_features", "feature", as_array(input1), -1)
    y = expect(it, layer, "in2_features", "feature", as_array(input2), -1)
    both = replace(x, node=record(it, [x, y]))

    def output(width: Value) -> Value:
        return layer_output(it, layer, both, x.shape.with_last(width), always_reads=False)

    return with_width(it, layer, "out_features", output)


define_layer(
    "Bilinear", "in1_features in2_features out_features | bias", _bilinear, has_weights=True
)


def functional(name: str, signature: str = "") -> AnyModel:
    """A layer that calls a function with its settings."""

    def forward(it: Interpreter, layer: Instance, input: Value) -> Value:
        return with_settings(it, layer, name, signature, Call([input]))

    return forward


def with_settings(it: Interpreter, layer: Instance, name: str, signature: str, call: Call) -> Value:
    settings = {parameter: it.attribute(layer, parameter) for parameter in signature.split()}
    settings.update(call.kwargs.items())
    function = models.lookup(f"torch.nn.functional.{name}")
    outcome = it.call(function, replace(call, kwargs=settings))
    return outcome.map_arrays(lambda array: _credited(it, layer, array))


def _credited(it: Interpreter, layer: Instance, array: Array) -> Array:
    """Point the evidence at the line that builds the layer, where the user can change it."""
    origin = array.origin
    if origin is None or origin.site != it.site or CODE in origin.message:
        return array
    return replace(
        array,
        elements=array.elements.because(
            built_at(layer, origin.message, *origin.parents, maker=origin.maker)
        ),
    )


def _parametric_relu(it: Interpreter, layer: Instance, x: Array) -> Value:
    """Its slope is learned, so a negative input leaves no bounds."""

    def unbounded(array: Array) -> Array:
        old = array.elements
        # A centred input has witnesses of both signs, and those above 0 do not need the slope.
        is_moved = not x.elements.is_centred and min(x.elements.seen, default=0) < 0
        doubt = old.doubt or ("if PReLU's slope stays near its initial value" if is_moved else "")
        return replace(array, elements=replace(old, low=-INF, high=INF, table=None, doubt=doubt))

    leaky = with_settings(it, layer, "leaky_relu", "", Call([x, setting(it, layer, "init")]))
    return leaky if x.elements.low >= 0 else leaky.map_arrays(unbounded)


for _name in ("Dropout", "Dropout1d", "Dropout2d", "Dropout3d"):
    define_layer(_name, "p inplace", functional("dropout", "p inplace"), p=0.5, inplace=False)
define_layer(
    "Unflatten",
    "dim unflattened_size",
    lambda it, layer, call: it.call_with(
        models.lookup("torch.unflatten"),
        call.value(0, "input"),
        *(setting(it, layer, name) for name in ("dim", "unflattened_size")),
    ),
)
define_layer("Identity", "", lambda it, layer, call: call.value(0, "input"))
define_layer(
    "Flatten",
    "start_dim end_dim",
    functional("flatten", "start_dim end_dim"),
    start_dim=1,
    end_dim=-1,
)
define_layer(
    "PReLU", "num_parameters init", on_input(_parametric_relu), num_parameters=1, init=0.25
)
define_layer("LogSoftmax", "dim", functional("log_softmax", "dim"), dim=None)
define_layer("Softmax2d", "", functional("softmax"))
define_layer("GELU", "| approximate", functional("gelu"))
for _name in ("Softmax", "Softmin"):
    define_layer(_name, "| dim", functional(_name.lower()))
_COPYING = {"inplace": False}
_ACTIVATIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("LogSigmoid", "Sigmoid", "Softsign", "Tanh")},
    **dict.fromkeys(
        ("Hardsigmoid", "Hardswish", "Mish", "ReLU", "ReLU6", "SELU", "SiLU"), _COPYING
    ),
    **{name: SHAPING[name.lower()] | _COPYING for name in ("CELU", "ELU")},
    "Softplus": SHAPING["softplus"],
    "LeakyReLU": {"negative_slope": 0.01, **_COPYING},
    "Hardtanh": {"min_val": -1, "max_val": 1, **_COPYING},
}
for _name, _defaults in _ACTIVATIONS.items():
    _signature, _function = " ".join(_defaults), _name.lower().replace("leaky", "leaky_")
    define_layer(_name, _signature, functional(_function, _signature), **_defaults)


@operation("linear")
def _linear_function(it: Interpreter, x: Array, weight: Value, bias: Value | None = None) -> Value:
    matrix = as_array(weight)
    is_matrix = matrix.shape.rank == 2
    transposed = Shape(matrix.shape.sizes[::-1]) if is_matrix else Shape((Unknown(), Unknown()))
    matrix = matrix if matrix.shape.rank == 1 else replace(matrix, shape=transposed)
    check_operands(it, "@", x, matrix)
    output = elementwise(it, "@", x, matrix)
    return output if bias is None else elementwise(it, "+", output, bias)
