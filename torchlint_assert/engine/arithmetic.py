"""Python's operators on constants, unknowns and arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import libcst as cst

from torchlint_assert.domain import elements as el
from torchlint_assert.domain import shapes, sketches
from torchlint_assert.domain.arrays import ANY_DTYPE, BOOL, FLOAT32, FLOAT64, Array, DType, as_array
from torchlint_assert.domain.column_facts import carried
from torchlint_assert.domain.containers import Seq
from torchlint_assert.domain.elements import INF, Elements
from torchlint_assert.domain.provenance import CODE, Origin, combine
from torchlint_assert.domain.sizes import combined
from torchlint_assert.domain.values import COUNT, Const, Unknown, Value, integer, number, text
from torchlint_assert.engine import open_ranks
from torchlint_assert.engine.graph_recording import record, record_product
from torchlint_assert.engine.shape_clashes import check_operands
from torchlint_assert.engine.tiling import adds_its_step, as_slice_end
from torchlint_assert.immutable import replace

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
_UNSIGNED: dict[str | None, int] = {f"uint{bits}": 2**bits for bits in (8, 16, 32)}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ON_ELEMENTS: dict[str, Callable[[Any, Any], Any]] = {
    **OPERATORS,
    **COMPARISONS,
    "**": math.pow,
    "&": lambda a, b: int(a) & int(b),
    "|": lambda a, b: int(a) | int(b),
    "^": lambda a, b: int(a) ^ int(b),
    "<<": lambda a, b: a * math.pow(2, b),
    ">>": lambda a, b: a // math.pow(2, b),
    "min": min,
    "max": max,
}
_KINDS = ("scalar", "ndarray", "series", "tensor")
LARGEST_NUMBER = 2**256
LONGEST_TEXT = 65_536
ORDINARY_OUTPUT = 0.05
"""A size that the output of a freshly built layer passes, with either sign."""


def binary(it: Interpreter, op: str, left: Value, right: Value) -> Value:
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(op, left, right)
    if isinstance(left, Const) and isinstance(left.value, str):
        if op == "%":
            return _format(left.value, right)
        exact = it.models.exactly(it, "operator", op, left, right)
        return exact or Unknown(_as_text(op, left, right, None))
    found = left.binary(it, op, right, False) or right.binary(it, op, left, True)
    if found is not None:
        return found
    if isinstance(left, Array) or isinstance(right, Array):
        # Library models use operators too, on shapes that they only approximate.
        if op == "*" and _may_be_sparse(left) and _may_be_sparse(right):
            # For sparse matrices it is their product.
            return Unknown(about=left.about | right.about, graph=record(it, (left, right)))
        if type(it.node) in (cst.BinaryOperation, cst.AugAssign):
            check_operands(it, op, left, right)
        return elementwise(it, op, left, right)
    return _with_unknown(it, op, left, right)


def _fold(op: str, left: Const, right: Const) -> Value:
    a, b = left.value, right.value
    if op not in OPERATORS or _would_be_huge(op, left, right):
        return Unknown()
    if op == "%" and isinstance(a, str):
        return _format(a, right)
    try:
        result = OPERATORS[op](a, b)
    except (ArithmeticError, TypeError, ValueError):
        return Unknown()
    if isinstance(result, str):
        return Const(result) if len(result) <= LONGEST_TEXT else Unknown()
    if not isinstance(result, (int, float)) or LARGEST_NUMBER < abs(result) < INF:
        return Unknown()
    return Const(result, combine(left.origin, right.origin))


def _would_be_huge(op: str, left: Const, right: Const) -> bool:
    if op in ("**", "<<"):
        return (number(right) or number(left) or 0) > 256
    letters = op == "*" and (text(left) or text(right))
    return bool(letters and len(letters) * (number(right) or number(left) or 0) > LONGEST_TEXT)


def _format(template: str, values: Value) -> Value:
    items = values.exact if isinstance(values, Seq) else (values,)
    constants = [item.value for item in items or () if isinstance(item, Const)]
    if items is None or len(constants) < len(items) or not is_modest_format(template):
        return Unknown(sketches.filled(template, items or ()))
    try:
        result = template % tuple(constants)
    except (TypeError, ValueError, OverflowError):
        return Unknown()
    return Const(result) if len(result) <= LONGEST_TEXT else Unknown()


def is_modest_format(template: str) -> bool:
    """Whether a format cannot ask for a huge width."""
    digits = "".join(letter if letter.isdigit() else " " for letter in template)
    return "*" not in template and all(len(run) < 4 for run in digits.split())


def _as_text(op: str, left: Value, right: Value, cause: Origin | None) -> Origin | None:
    """Either side may be a part of a path."""
    return sketches.joined(op.strip("+"), (left, right), cause) if op in ("+", "/") else cause


def _with_unknown(it: Interpreter, op: str, left: Value, right: Value) -> Value:
    is_count = op in ("+", "-", "*", "//") and all(
        integer(side) is not None or shapes.is_size(side) for side in (left, right)
    )
    return Unknown(
        _as_text(op, left, right, combine(left.origin, right.origin)),
        about=left.about | right.about,
        graph=None if is_count else record(it, (left, right)),
        library=COUNT if is_count else None,
        symbol=combined(op, left, right),
    )


def elementwise(it: Interpreter, op: str, left: Value, right: Value) -> Array:
    if isinstance(exact := it.models.exactly(it, "operator", op, left, right), Array):
        return exact
    a, b = as_array(left), as_array(right)
    kind = max(
        (v.kind for v in (left, right) if isinstance(v, Array)), key=_KINDS.index, default=a.kind
    )
    if kind == "scalar" and (a.kind, b.kind) != ("scalar", "scalar"):
        kind = "tensor"
    if op == "@":
        return _matrix_product(it, a, b, kind)
    shape = shapes.broadcast(a.shape, b.shape)
    dtype = result_dtype(op, a, b)
    origin = _origin(it, a.elements, b.elements)
    elements = _combine(op, a, b, dtype, origin)
    if b.shape.rank == 0 and b.elements.constant is not None:
        elements = carried(
            a, elements, lambda part: _combine(op, replace(a, elements=part), b, dtype, origin)
        )
    if op in ("+", "min") and not (a.shape.sizes or b.shape.sizes):
        elements = as_slice_end(op, left, right, elements)
    node = None
    if op not in COMPARISONS and kind == "tensor" and not adds_its_step(op, left, right):
        reads = [a] if op == "**" and b.elements.constant != 0 else []
        node = record_product(it, a, b) if op in ("*", "/") else record(it, (a, b), reads=reads)
    is_guessed = (a.is_kind_guessed or b.is_kind_guessed) and not any(
        isinstance(v, Array) and v.kind == "tensor" and not v.is_kind_guessed for v in (left, right)
    )
    name = a.name or b.name
    return Array(kind, shape, dtype, elements, node, name=name, is_kind_guessed=is_guessed)


def _may_be_sparse(value: Value) -> bool:
    return isinstance(value, Array) and value.is_kind_guessed and value.shape.rank == 2


def _combine(op: str, a: Array, b: Array, dtype: DType, origin: Origin | None) -> Elements:
    x, y = a.elements, b.elements
    function = _ON_ELEMENTS[op]
    if op in COMPARISONS:
        if (
            "uint8" in (a.dtype.name, b.dtype.name)
            and not 0 <= min(x.low, y.low) <= max(x.high, y.high) < 256
            and not (a.kind == "ndarray" and not a.is_kind_guessed and b.kind == "scalar")
        ):
            # torch wraps the other side around, and NumPy does not.
            return el.bounded(0, 1, is_whole=True, about=x.about | y.about)
        if op in ("==", "!="):
            # A continuous witness is only near a value that occurs.
            x, y = (e if e.is_whole or e.table else e.unwitnessed() for e in (x, y))
        return el.pair(x, y, function, _compared(op, x, y), origin, is_whole=True)
    is_whole = op == "//" or (x.is_whole and y.is_whole and op not in ("/", "**"))
    if dtype == BOOL and op == "+":
        function, op = max, "max"
    result = el.pair(
        x,
        y,
        function,
        _bounds(op, x, y),
        origin,
        is_whole=is_whole,
        is_outer=_is_outer(a.shape, b.shape),
    )
    if (span := _UNSIGNED.get(dtype.name)) and not 0 <= result.low <= result.high < span:
        return el.apply(result, lambda v: v % span, (0, span - 1), origin, is_whole=True)
    shift = y.constant
    if op in "+-" and shift is not None and y.is_whole:
        return _shifted(x, result, int(shift if op == "+" else -shift))
    if op == "+" and x.constant is not None and x.is_whole:
        return _shifted(y, result, int(x.constant))
    return result


def _shifted(old: Elements, result: Elements, amount: int) -> Elements:
    moved = replace(result, peak=old.largest.shifted(amount))
    return moved.tied([tie.shifted(amount) for tie in old.ties])


def _is_outer(a: shapes.Shape, b: shapes.Shape) -> bool:
    if not a.rank or not b.rank:
        return False
    pairs = zip(reversed(a.sizes), reversed(b.sizes), strict=False)
    return max(a.rank, b.rank) > 1 and all(1 in map(integer, pair) for pair in pairs)


def _origin(it: Interpreter, x: Elements, y: Elements) -> Origin | None:
    parents = [e.origin for e in (x, y) if e.constant is None or e.origin is not None]
    return it.origin(f"the values go through `{CODE}`", *parents)


def result_dtype(op: str, a: Array, b: Array) -> DType:
    if op in COMPARISONS:
        return BOOL
    arrays = sorted((a, b), key=_weakness)
    if op == "/" or a.dtype.is_float or b.dtype.is_float:
        return _float_dtype(*arrays)
    if a.dtype.name is None or b.dtype.name is None:
        return ANY_DTYPE
    is_weaker = arrays[1].kind == "scalar" or _weakness(a) != _weakness(b)
    if arrays[0].dtype != BOOL and is_weaker:
        return arrays[0].dtype
    if a.dtype == b.dtype and (a.dtype != BOOL or a.kind != "scalar"):
        return a.dtype
    if BOOL in (a.dtype, b.dtype):
        return next((one.dtype for one in arrays if one.dtype != BOOL), DType("int64"))
    if (a.dtype.name in _UNSIGNED) == (b.dtype.name in _UNSIGNED):
        return max(a.dtype, b.dtype, key=_bits)
    bits = max(_bits(one) * (1 + (one.name in _UNSIGNED)) for one in (a.dtype, b.dtype))
    return DType(f"int{min(bits, 64)}")


def _weakness(array: Array) -> int:
    """A number, and in torch a tensor with no axes, takes the width of the other operand."""
    return 2 if array.kind == "scalar" else int(array.kind == "tensor" and array.shape.rank == 0)


def _bits(dtype: DType) -> int:
    return int("".join(filter(str.isdigit, dtype.name or "")) or 8)


def _float_dtype(strong: Array, other: Array) -> DType:
    floats = [one.dtype for one in (strong, other) if one.dtype.is_float]
    if strong.dtype.is_float and (_weakness(strong) != _weakness(other) or not other.dtype.name):
        return strong.dtype
    if len(floats) == 2:
        is_mixed = floats[0] != floats[1] and _bits(floats[0]) == _bits(floats[1])
        return FLOAT32 if is_mixed else max(floats, key=_bits)
    if "tensor" in (strong.kind, other.kind):
        is_number = other.kind == "scalar"
        return floats[0] if floats and not is_number else FLOAT32
    if not floats or strong.kind == "scalar" or other.kind == "scalar":
        return floats[0] if floats else FLOAT64
    # NumPy takes a float that holds the integers too.
    whole = other.dtype if strong.dtype.is_float else strong.dtype
    bits = min(max(_bits(floats[0]), 2 * _bits(whole)), 64)
    return floats[0] if bits == _bits(floats[0]) else DType(f"float{bits}", floats[0].origin)


def _compared(op: str, x: Elements, y: Elements) -> tuple[float, float]:
    if x.high < y.low or x.low > y.high:
        answer = float(COMPARISONS[op](*((0, 1) if x.high < y.low else (1, 0))))
        return answer, answer
    return 0, 1


def _times(a: float, b: float) -> float:
    return 0.0 if a == 0 or b == 0 else float(a) * float(b)


def _bounds(op: str, x: Elements, y: Elements) -> tuple[float, float]:
    if op == "+":
        return _ordered(x.low + y.low, x.high + y.high)
    if op == "-":
        return _ordered(x.low - y.high, x.high - y.low)
    if op == "*":
        corners = [_times(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
        return min(corners), max(corners)
    if op in ("/", "//") and (y.low > 0 or y.high < 0):
        ends = [(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
        corners = [a / b if math.isfinite(b) else 0.0 for a, b in ends]
        low = min(corners)
        return (math.floor(low) if op == "//" and math.isfinite(low) else low), max(corners)
    if op == "%" and y.low > 0:
        return 0, y.high - (x.is_whole and y.is_whole)
    if op == "**" and y.low >= 0 and x.low >= 0 and x.high <= 1:
        return 0, 1
    if op == "**" and (x.low >= 0 or (y.constant is not None and y.constant % 2 == 0)):
        return 0, INF
    if op in ("&", "|", "^") and min(x.low, y.low) >= 0 and max(x.high, y.high) <= 1:
        return 0, 1
    if op in ("min", "max"):
        pick = min if op == "min" else max
        return pick(x.low, y.low), pick(x.high, y.high)
    return -INF, INF


def _ordered(low: float, high: float) -> tuple[float, float]:
    return (low, high) if low <= high else (-INF, INF)


def _matrix_product(it: Interpreter, a: Array, b: Array, kind: Any) -> Array:
    shape = shapes.ANY_SHAPE
    if len(b.shape.sizes) >= 2:
        shape = a.shape.with_last(b.shape.sizes[-1])
        if b.shape.rank != 2 and len(a.shape.sizes) >= 2:
            batches = (shapes.Shape(x.shape.sizes[:-2], x.shape.is_open) for x in (a, b))
            batch = shapes.broadcast(*batches)
            shape = shapes.Shape((*batch.sizes, *shape.sizes[-2:]), batch.is_open)
        elif b.shape.rank != 2:
            shape = shapes.Shape(shape.sizes[-1:], is_open=True)
        if a.shape.rank == 1:
            shape = b.shape.splice(-2)
    elif b.shape.rank == 1:
        shape = a.shape.splice(-1)
    elif open_ranks.has_features(b):
        shape = open_ranks.without_axis(it, b, 0)
    origin = it.origin(f"`{CODE}` is a matrix product, which has no bounds")
    about = a.about | b.about
    elements = el.bounded(0 if min(a.elements.low, b.elements.low) >= 0 else -INF, INF, about=about)
    # A matrix times its own transpose is negative off the diagonal, and one vector's square is not.
    is_square = not a.about.isdisjoint(b.about) and not (
        shape.rank == 2
        and integer(shape.size(-1)) != 1
        and a.elements.is_centred
        and b.elements.is_centred
    )
    if (a.elements.is_centred or b.elements.is_centred) and not is_square:
        elements = replace(elements, seen=(-ORDINARY_OUTPUT, ORDINARY_OUTPUT), everywhere=True)
    node = record_product(it, a, b) if kind == "tensor" else None
    return Array(kind, shape, result_dtype("*", a, b), elements.because(origin), node)


def unary(it: Interpreter, op: str, value: Value) -> Value:
    if op == "+":
        return value
    if op == "-":
        return binary(it, "*", value, Const(-1)) if number(value) != 0 else value
    if isinstance(value, Array) and value.dtype == BOOL and value.kind != "scalar":
        return elementwise(it, "==", value, Const(0))
    if isinstance(value, Array) and value.dtype.name is None:
        return value.fresh(elements=el.unknown(value.about))
    return binary(it, "-", Const(-1), value)
