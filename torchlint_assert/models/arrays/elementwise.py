"""Functions that are applied to each element."""

from __future__ import annotations

import math
from collections.abc import Callable

from torchlint_assert.data.packing import array_from
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    BOOL,
    FLOAT32,
    INF,
    ORDINARY_OUTPUT,
    TRUE,
    AnyModel,
    Array,
    Call,
    Const,
    DType,
    Elements,
    Interpreter,
    Unknown,
    Value,
    aliases,
    as_array,
    as_stored,
    check_operands,
    choose,
    elementwise,
    integer,
    is_among,
    models,
    number,
    plain,
    result_dtype,
    shapes,
    stored_in,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays import rounding
from torchlint_assert.models.arrays.operations import (
    Operation,
    as_model,
    operation,
    result,
)
from torchlint_assert.models.arrays.reductions import is_from_a_layer
from torchlint_assert.models.events import Activation


def _sigmoid(x: float) -> float:
    return 0.5 * (1 + math.tanh(x / 2))


def _softplus(x: float) -> float:
    return x if x > 30 else math.log1p(math.exp(x))


def _hardsigmoid(x: float) -> float:
    return min(max(x / 6 + 0.5, 0), 1)


def _elu(x: float) -> float:
    return x if x > 0 else math.expm1(x)


@dataclass(frozen=True, slots=True)
class _Function:
    apply: Callable[[float], float]
    low: float = -INF
    high: float = INF
    is_rising: bool = True


_FUNCTIONS = {
    "sigmoid": _Function(_sigmoid, 0, 1),
    "hardsigmoid": _Function(_hardsigmoid, 0, 1),
    "logsigmoid": _Function(lambda x: -_softplus(-x), high=0),
    "tanh": _Function(math.tanh, -1, 1),
    "softsign": _Function(lambda x: x / (1 + abs(x)), -1, 1),
    "relu": _Function(lambda x: max(x, 0), 0),
    "relu6": _Function(lambda x: min(max(x, 0), 6), 0, 6),
    "softplus": _Function(_softplus, 0, is_rising=False),
    "elu": _Function(_elu, is_rising=False),
    "celu": _Function(_elu, is_rising=False),
    "selu": _Function(lambda x: 1.0507 * (x if x > 0 else 1.6733 * _elu(x)), is_rising=False),
    "gelu": _Function(lambda x: 0.5 * x * (1 + math.erf(x / math.sqrt(2))), -0.2, is_rising=False),
    "silu": _Function(lambda x: x * _sigmoid(x), -0.3, is_rising=False),
    "mish": _Function(lambda x: x * math.tanh(_softplus(x)), -0.4, is_rising=False),
    "hardswish": _Function(lambda x: x * _hardsigmoid(x), -0.4, is_rising=False),
    "exp": _Function(math.exp, 0),
    "log": _Function(math.log),
    "log1p": _Function(math.log1p),
    "sqrt": _Function(math.sqrt, 0),
    "sin": _Function(math.sin, -1, 1, is_rising=False),
    "cos": _Function(math.cos, -1, 1, is_rising=False),
    "sign": _Function(lambda x: (x > 0) - (x < 0), -1, 1),
    "round": _Function(round),
    "floor": _Function(math.floor),
    "ceil": _Function(math.ceil),
}
_ROUNDING = ("sign", "round", "floor", "ceil")
SHAPING = {
    "elu": {"alpha": 1},
    "celu": {"alpha": 1},
    "softplus": {"beta": 1, "threshold": 20},
}
"""Parameters, with the defaults that the functions above are written for."""
_TAKING_INPLACE = ("relu", "relu6", "selu", "silu", "mish", "hardswish", "hardsigmoid")


def _bounds(function: _Function, elements: Elements) -> tuple[float, float]:
    def at(x: float, otherwise: float) -> float:
        try:
            return function.apply(x) if function.is_rising and math.isfinite(x) else otherwise
        except (ArithmeticError, ValueError):
            return otherwise

    return at(elements.low, function.low), at(elements.high, function.high)


def _applied(it: Interpreter, array: Array, name: str, *shaping: Value) -> Value:
    function = _FUNCTIONS[name]
    origin = it.origin(f"the values go through {name}", array.origin, maker=Activation(name))
    bounds = _bounds(function, array.elements)
    is_whole = name in _ROUNDING or (name == "relu" and array.elements.is_whole)
    elements = el.apply(array.elements, function.apply, bounds, origin, is_whole=is_whole)
    if shaping and [*map(plain, shaping)] != [*SHAPING[name].values()]:
        elements = el.bounded(function.low, function.high, about=array.about, origin=origin)
    is_kept = name in (*_ROUNDING, "relu", "relu6") or array.dtype.is_float
    return replace(result(it, array, elements), dtype=array.dtype if is_kept else _floating(array))


def _floating(array: Array) -> DType:
    return result_dtype("/", array, array)


def _applying(name: str) -> AnyModel:
    def model(it: Interpreter, array: Array) -> Value:
        return _applied(it, array, name)

    return model


@operation("elu", inplace_at=1)
def _elu_of(it: Interpreter, array: Array, alpha: Value = Const(1)) -> Value:
    return _applied(it, array, "elu", alpha)


@operation("celu", inplace_at=1)
def _celu_of(it: Interpreter, array: Array, alpha: Value = Const(1)) -> Value:
    return _applied(it, array, "celu", alpha)


@operation("softplus")
def _softplus_of(
    it: Interpreter, array: Array, beta: Value = Const(1), threshold: Value = Const(20)
) -> Value:
    return _applied(it, array, "softplus", beta, threshold)


@operation("gelu")
def _gelu(it: Interpreter, array: Array, *, approximate: Value | None = None) -> Value:
    return _applied(it, array, "gelu")


@operation("round")
def _round(it: Interpreter, array: Array, decimals: Value | None = None) -> Value | None:
    if decimals is None:
        return _applied(it, array, "round")
    return result(it, array, el.unknown(array.about)) if array.kind == "tensor" else None


for _name in _FUNCTIONS:
    if _name not in (*SHAPING, "gelu", "round"):
        _is_own = _name in ("sigmoid", "tanh", "exp", "relu")
        _inplace_at = 0 if _name in _TAKING_INPLACE else None
        operation(_name, on_unknown=_is_own, inplace_at=_inplace_at)(_applying(_name))
models.function("scipy.special.expit")(as_model(_applying("sigmoid"), "ndarray"))
models.aliases["torch.special.expit"] = "torch.sigmoid"


@operation("leaky_relu", inplace_at=1)
def _leaky_relu(it: Interpreter, array: Array, negative_slope: Value = Const(0.01)) -> Value:
    slope = number(negative_slope)
    if slope is None or slope < 0:
        return result(it, array, el.unknown(array.about))
    low, high = array.elements.low, array.elements.high
    bounds = (low if low >= 0 else low * slope if slope else 0, max(high, 0))
    origin = it.origin("leaky_relu lets negative values through", array.origin)
    return result(
        it, array, el.apply(array.elements, lambda x: max(x, 0) + min(x, 0) * slope, bounds, origin)
    )


@operation("abs", "absolute")
def _abs(it: Interpreter, array: Array) -> Value:
    old = array.elements
    bounds = (max(old.low, -old.high, 0), max(-old.low, old.high))
    return result(it, array, el.apply(old, abs, bounds, old.origin, is_whole=old.is_whole))


def _clamped(it: Interpreter, array: Array, low: Value | None, high: Value | None) -> Value:
    for op, limit in (("max", low), ("min", high)):
        if limit is not None:
            clamped = elementwise(it, op, array, limit)
            # A float limit makes integers float.
            dtype = clamped.dtype if clamped.dtype.is_float else array.dtype
            array = replace(clamped, dtype=dtype, shape=array.shape)
    return array


@operation("clamp", "clip", on_unknown=True)
@aliases(min="a_min lower", max="a_max upper")
def _clamp(
    it: Interpreter, array: Array, min: Value | None = None, max: Value | None = None
) -> Value:
    return _clamped(it, array, min, max)


@operation("hardtanh", inplace_at=2)
def _hardtanh(
    it: Interpreter, array: Array, min_val: Value = Const(-1), max_val: Value = Const(1)
) -> Value:
    clamped = as_array(_clamped(it, array, min_val, max_val))
    return replace(clamped, dtype=array.dtype, elements=as_stored(clamped.elements, array.dtype))


def _binary(op: str) -> Operation:
    def model(it: Interpreter, array: Array, call: Call) -> Value | None:
        mode = call.constant(None, "rounding_mode")
        if mode is ... or len(call.args) > 1:
            return None
        other = call.value(0, "other", "exponent", "mat2")
        operand = array_from(it, other, array.kind)
        check_operands(it, op, array, operand)
        if "alpha" in call.kwargs:
            operand = elementwise(it, "*", operand, call.kwargs["alpha"])
        outcome = elementwise(it, "//" if mode else op, array, operand)
        # Rounding towards 0 is rounding down, unless the quotient is negative.
        is_floor = mode != "trunc" or outcome.elements.low >= 0
        return outcome if is_floor else replace(outcome, elements=el.unknown(outcome.about))

    return model


_OPERATORS = {
    "+": "add",
    "-": "sub subtract",
    "*": "mul multiply",
    "/": "div divide true_divide",
    "//": "floor_divide",
    "%": "remainder mod",
    "**": "pow power",
    "@": "matmul mm bmm",
    "==": "eq",
    "!=": "ne not_equal",
    "<": "lt less",
    "<=": "le",
    ">": "gt greater",
    ">=": "ge",
    "max": "maximum clamp_min",
    "min": "minimum clamp_max",
}
for _op, _names in _OPERATORS.items():
    operation(*_names.split())(_binary(_op))
operation("neg", "negative")(lambda it, array, call: elementwise(it, "*", array, Const(-1)))
operation("square")(lambda it, array, call: elementwise(it, "**", array, Const(2)))
operation("logical_not")(lambda it, array, call: elementwise(it, "==", array, Const(0)))


@operation("isin")
@aliases(test_elements="values")
def _is_in(
    it: Interpreter,
    array: Array,
    test_elements: Value,
    *,
    assume_unique: Value | None = None,
    invert: Value | None = None,
    kind: Value | None = None,
) -> Value:
    return is_among(it, array, test_elements if invert is None else Unknown())


@operation("isnan", "isinf", "isfinite", "isna", "isnull", "notna", "notnull")
def _test(it: Interpreter, array: Array) -> Value:
    return array.fresh(
        dtype=BOOL, elements=el.bounded(0, 1, is_whole=True, about=array.about), node=None
    )


@operation("nan_to_num", shared=0)
def _nan_to_num(
    it: Interpreter,
    array: Array,
    nan: Value | None = None,
    posinf: Value | None = None,
    neginf: Value | None = None,
) -> Value:
    fills = [as_array(value).elements for value in (nan or Const(0), posinf, neginf) if value]
    bounds = el.hull([array.elements, *fills])
    return result(it, array, replace(bounds, seen=array.elements.seen, table=None))


@models.function("torch.where", "numpy.where")
def _where(it: Interpreter, call: Call) -> Value | None:
    if len(call.args) != 3:
        return None
    mask = as_array(call.args[0])
    mask = replace(mask, kind="ndarray") if mask.kind == "series" else mask
    a, b = (array_from(it, side, mask.kind) for side in call.args[1:])
    shape = shapes.broadcast(mask.shape, shapes.broadcast(a.shape, b.shape))
    chosen = choose(it, mask, a, b)
    if mask.kind == "ndarray" and not mask.elements.seen and len(chosen.candidates) < 2:
        # Classes are made so, one for each condition.
        is_class = a.elements.constant is not None and a.dtype.is_whole and b.dtype.is_whole
        codes = [*a.elements.candidates, *b.elements.candidates] if is_class else []
        if len(codes) > 1 and min(codes) >= 0:
            chosen = chosen.suspecting(codes, "if the data takes every branch that makes them")
    dtype = result_dtype("*", a, b)
    if mask.kind == "tensor" and a.kind == b.kind == "scalar" and dtype.is_float:
        dtype = FLOAT32
    return replace(result(it, mask, chosen, shape, a, b), dtype=dtype)


@operation("masked_fill")
def _masked_fill(it: Interpreter, array: Array, mask: Value, value: Value) -> Value:
    where, fill = as_array(mask), stored_in(array, value)
    elements = choose(it, where, fill, array)
    return result(it, array, elements, shapes.broadcast(array.shape, where.shape), fill)


@operation("gumbel_softmax", on_unknown=True)
def _gumbel_softmax(
    it: Interpreter,
    array: Array,
    tau: Value | None = None,
    hard: Value | None = None,
    eps: Value | None = None,
    dim: Value | None = None,
) -> Value | None:
    return _softmax(it, array)


@operation("softmax", "softmin", on_unknown=True)
def _softmax(it: Interpreter, array: Array, dim: Value | None = None) -> Value:
    origin = it.origin(
        "softmax turns the scores into probabilities",
        array.origin,
        maker=Activation("softmax", is_from_a_layer(array)),
    )
    return replace(
        result(it, array, el.bounded(0, 1, about=array.about, origin=origin)),
        dtype=_floating(array),
    )


@operation("log_softmax", on_unknown=True)
def _log_softmax(it: Interpreter, array: Array, dim: Value | None = None) -> Value:
    origin = it.origin(
        "log_softmax gives log-probabilities, which are negative", maker=Activation("log_softmax")
    )
    elements = Elements(high=0, seen=(-0.5,), about=array.about, origin=origin)
    if integer(array.shape.size(integer(dim))) == 1:
        elements = el.one_of([0], origin)
    return replace(result(it, array, elements), dtype=_floating(array))


@operation("dropout", "dropout1d", "dropout2d", "dropout3d", inplace_at=2)
@aliases(training="train")
def _dropout(it: Interpreter, array: Array, p: Value = Const(0.5), training: Value = TRUE) -> Value:
    """While training, it zeroes some values and scales the others up."""
    rate, old = plain(p), array.elements
    if plain(training) is False or rate == 0:
        return array
    scale = 1 / (1 - rate) if isinstance(rate, float) and 0 < rate < 1 else INF
    low, high = (bound * scale if bound else 0 for bound in (min(old.low, 0), max(old.high, 0)))
    origin = old.origin
    if old.high <= 1:
        origin = it.origin("while training, dropout scales up the values that it keeps", origin)
    # Only the sign of a value is the same in training and in evaluation.
    seen = old.seen if old.is_centred else ()
    elements = replace(
        old, low=low, high=high, seen=seen, table=None, is_whole=False, origin=origin
    )
    dropped = result(it, array, elements)
    dropped.memory.share(array)  # In evaluation it gives back its input.
    return dropped


@models.function("torch.nn.functional.cosine_similarity", "torch.cosine_similarity")
def _cosine_similarity(
    it: Interpreter, x1: Value, x2: Value, dim: Value = Const(1), eps: Value | None = None
) -> Value:
    a, b = as_array(x1), as_array(x2)
    origin = it.origin("a cosine similarity lies between -1 and 1, and rounding takes it past them")
    high = 1 + rounding.OF_FLOAT32
    low = 0 if min(a.elements.low, b.elements.low) >= 0 else -high
    elements = el.bounded(low, high, about=a.about | b.about, origin=origin)
    if a.elements.is_centred and a.about.isdisjoint(b.about):
        elements = replace(elements, seen=(-ORDINARY_OUTPUT, ORDINARY_OUTPUT), everywhere=True)
    shape = shapes.broadcast(a.shape, b.shape).splice(integer(dim))
    return result(it, replace(a, dtype=FLOAT32), elements, shape, b)


@models.function("torch.nn.functional.normalize")
def _normalize(
    it: Interpreter,
    input: Value,
    p: Value | None = None,
    dim: Value | None = None,
    eps: Value | None = None,
) -> Value:
    array = as_array(input)
    # Only a norm of positive order is at least as large as each element.
    high = 1 if p is None or (number(p) or 0) > 0 else INF
    low = 0 if array.elements.low >= 0 else -high
    return result(it, array, el.bounded(low, high, about=array.about, origin=array.origin))


@operation("tril", "triu")
@aliases(diagonal="k")
def _triangle(it: Interpreter, array: Array, diagonal: Value | None = None) -> Value:
    return result(it, array, el.hull([array.elements, el.one_of([0], None)]).unwitnessed())
