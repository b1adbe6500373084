"""Dtypes, devices, copies, and the moves between libraries."""

from __future__ import annotations

from torchlint_assert.data.events import FloatsAccepted
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_DTYPE,
    BOOL,
    CODE,
    INT64,
    NARROW_RANGES,
    Array,
    Call,
    Choice,
    Const,
    DType,
    External,
    Interpreter,
    Kind,
    List,
    Model,
    Native,
    Seq,
    Shape,
    Unknown,
    Value,
    Weights,
    aliases,
    alternatives,
    as_array,
    as_number,
    as_stored,
    carried,
    models,
    record,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays import rounding
from torchlint_assert.models.arrays.operations import ARRAYS, as_model, operation
from torchlint_assert.models.events import ColumnCastToFloat

TENSOR_TYPES = {
    "Tensor": "float32",
    "FloatTensor": "float32",
    "DoubleTensor": "float64",
    "HalfTensor": "float16",
    "LongTensor": "int64",
    "IntTensor": "int32",
    "ShortTensor": "int16",
    "CharTensor": "int8",
    "ByteTensor": "uint8",
    "BoolTensor": "bool",
}
_METHODS = {name[:-6].lower(): dtype for name, dtype in TENSOR_TYPES.items() if name[:-6]}
_SIZED = ("float16", "bfloat16", "float32", "float64", "int32", "int64", "bool", *NARROW_RANGES)
_NUMPY_NAMES = {"float": "float64", "double": "float64", "int": "int64", "long": "int64"}


def dtype_here(it: Interpreter, name: str) -> DType:
    return DType(name, it.origin(f"`{CODE}` gives {name}"))


def dtype_from(it: Interpreter, value: Value | None) -> DType | None:
    """The dtype that a value names. None if it names none."""
    if isinstance(value, _DTypeOf):
        return value.dtype
    if isinstance(value, Choice):
        first, *others = (dtype_from(it, option) for option in alternatives(value))
        return first if all(other == first for other in others) else ANY_DTYPE
    spelled = value.name if isinstance(value, External | Native) else text(value)
    if spelled is None:
        return None
    last = spelled.rpartition(".")[2].rstrip("_")
    short = _METHODS if spelled.startswith("torch.") else _NUMPY_NAMES
    name = TENSOR_TYPES.get(last) or short.get(last) or last.lower()
    return dtype_here(it, name) if name in _SIZED else None


def cast(it: Interpreter, array: Array, dtype: DType) -> Array:
    if dtype.name is not None and dtype == array.dtype:
        return array
    if isinstance(exact := it.models.exactly(it, "cast", array, dtype), Array):
        return exact
    elements = array.elements
    if dtype.is_whole:
        it.emit(FloatsAccepted(array.about))
        elements = carried(array, as_stored(elements, dtype), lambda part: as_stored(part, dtype))
    elif dtype.name is None and not elements.is_whole:
        # It may be an integer type, which would move the values towards 0.
        low, high = min(elements.low, 0), max(elements.high, 0)
        elements = el.bounded(low, high, about=array.about, origin=array.origin)
    elif dtype.name == "float32":
        elements = rounding.in_float32(elements)
    if dtype.is_float and array.dtype.is_float:
        dtype = replace(dtype, origin=array.dtype.origin or dtype.origin)
    node = None if dtype.is_whole or array.node is None else record(it, [array])
    return replace(array.fresh(dtype=dtype, elements=elements, node=node), sweep=array.sweep)


def _to_fixed(name: str, kind: Kind | None = None) -> Model:
    return as_model(lambda it, array, call: cast(it, array, dtype_here(it, name)), kind)


for _method, _dtype in {**_METHODS, "bfloat16": "bfloat16"}.items():
    models.method("tensor unknown", _method)(_to_fixed(_dtype))
for _dtype in _SIZED:
    models.function(f"numpy.{_dtype}")(_to_fixed(_dtype, "ndarray"))


@models.method("tensor unknown", "to", takes_choices=True)
def _to(it: Interpreter, call: Call) -> Value:
    call.ignore(None, "copy")
    given = [*call.args[1:], *filter(None, [call.kwargs.get("dtype")])]
    found = [v.dtype if isinstance(v, Array) else dtype_from(it, v) for v in given]
    is_asked = "dtype" in call.kwargs or any(
        isinstance(v, Unknown)
        and (v.key in ("dtype", "weight", "bias") or v.library == "torch.get_default_dtype")
        for v in given
    )
    dtype = next(filter(None, found), ANY_DTYPE if is_asked else None)
    return call.args[0] if dtype is None else cast(it, as_array(call.args[0]), dtype)


@models.method("tensor unknown", "type", "type_as", takes_choices=True)
@aliases(dtype="other")
def _type(it: Interpreter, tensor: Value, /, dtype: Value | None = None) -> Value | None:
    if dtype is None:
        return None
    wanted = dtype.dtype if isinstance(dtype, Array) else dtype_from(it, dtype)
    return cast(it, as_array(tensor), wanted or ANY_DTYPE)


@models.method("ndarray series scalar unknown", "astype")
def _astype(
    it: Interpreter,
    value: Value,
    /,
    dtype: Value,
    *,
    copy: Value | None = None,
    order: Value | None = None,
) -> Value | None:
    wanted = dtype_from(it, dtype)
    if wanted is None:
        return None
    array = as_array(value, "ndarray")
    if isinstance(value, Unknown):
        array = replace(array, name=value.key, node=None)
    return cast_column(it, array, wanted)


def cast_column(it: Interpreter, column: Array, dtype: DType) -> Array:
    converted = cast(it, column, dtype)
    if column.kind == "series" and column.shape.is_open:
        converted = replace(converted, shape=shapes.of_rank(1))
    if not dtype.is_float or column.name is None or column.dtype.is_float:
        return converted
    event = ColumnCastToFloat(column.name, dtype.name or "float")
    it.emit(event)
    return replace(converted, elements=replace(converted.elements, about=converted.about | {event}))


@models.method("tensor unknown", "cuda", "cpu", "contiguous", "pin_memory", "share_memory_")
def _same(it: Interpreter, call: Call) -> Value:
    call.ignore_all()
    return call.value(0, "data")


@models.array_property("tensor", "data")
def detached(it: Interpreter, array: Array) -> Array:
    it.graphs.note_detached(array.node, it.steps)
    return replace(array, node=None)


operation("detach", works_alike_in_place=False)(lambda it, array, call: detached(it, array))


@models.method("unknown", "detach", "item", "numpy", "tolist")
def _off_the_graph(it: Interpreter, call: Call) -> Value:
    value = call.args[0]
    it.graphs.note_detached(value.graph, it.steps)
    symbol = value.symbol if isinstance(value, Unknown) else None
    return Unknown(value.origin, about=value.about, library="torch", symbol=symbol)


@operation("clone", on_unknown=True)
def _clone(it: Interpreter, array: Array) -> Value:
    return array.fresh(node=record(it, [array]) if array.node else None)


@operation("copy", works_alike_in_place=False)
@aliases(order="deep")
def _copy(it: Interpreter, array: Array, order: Value | None = None) -> Value:
    return _clone(it, array)


@models.method("tensor", "copy_")
def _copy_in_place(
    it: Interpreter, tensor: Value, /, src: Value, non_blocking: Value | None = None
) -> Value:
    array, source = as_array(tensor), as_array(src)
    copied = replace(source, elements=source.elements.rearranged())
    return array.overwrite(it, cast(it, copied, array.dtype))


@models.method(ARRAYS, "__deepcopy__")
def _deepcopy(it: Interpreter, original: Value, memo: Value | None = None, /) -> Value:
    array = as_array(original)
    weights = array.node.leaf if array.node else None
    if not isinstance(weights, Weights):
        return array.fresh(node=None)
    known = weights.is_trainable(it)
    return array.fresh(node=Weights.new(Unknown() if known is None else Const(known)))


models.method("tensor ndarray scalar", "item")(lambda it, call: as_number(as_array(call.args[0])))


@models.method("tensor", "numpy")
def _as_ndarray(it: Interpreter, tensor: Value, /, *, force: Value | None = None) -> Array:
    return replace(as_array(tensor), kind="ndarray", node=None)


@models.method("series", "to_numpy")
def _to_numpy(
    it: Interpreter, series: Value, /, dtype: Value | None = None, copy: Value | None = None
) -> Value:
    array = _as_ndarray(it, series)
    return array if dtype is None else cast_column(it, array, dtype_from(it, dtype) or ANY_DTYPE)


models.method(ARRAYS, "tolist", "to_list")(lambda it, call: as_list(as_array(call.args[0])))


def as_list(array: Array) -> Value:
    if array.shape.rank == 0:
        return as_number(array)
    if array.shape.is_open:
        # Python's integers have no width.
        dtype = INT64 if array.dtype.is_whole and array.dtype != BOOL else array.dtype
        return List(Seq.of(array.fresh(kind="ndarray", dtype=dtype, node=None)))
    row = array.fresh(kind="ndarray", shape=Shape(array.shape.sizes[1:]), node=None)
    return List(Seq.of(as_list(row), array.shape.size(0)))


models.setters["ndarray", "shape"] = lambda it, array, value: it.state.write(
    array.memory, "shape", Unknown()
)


class _DTypeOf(Unknown):
    """The width of a float is often a guess, so only tests that do not turn on it are decided."""

    __slots__ = ("dtype",)

    def __init__(self, dtype: DType) -> None:
        super().__init__(library="torch")
        self.dtype = dtype

    def equals(self, it: Interpreter, other: Value) -> bool | None:
        named = dtype_from(it, other)
        if named is None or None in (named.name, self.dtype.name):
            return None
        if named.is_float != self.dtype.is_float:
            return False
        return True if named == self.dtype and named.is_whole else None


models.array_property(ARRAYS, "dtype")(lambda it, array: _DTypeOf(array.dtype))


@operation("is_floating_point")
def _is_floating_point(it: Interpreter, array: Array) -> Value | None:
    return None if array.dtype.name is None else Const(array.dtype.is_float)


@models.function("torch.is_tensor")
def _is_tensor(it: Interpreter, value: Value, /) -> Value | None:
    if isinstance(value, Array) and value.is_kind_guessed:
        return None
    if isinstance(value, Array | Const | Seq | List):
        return Const(isinstance(value, Array) and value.kind == "tensor")
    return None
