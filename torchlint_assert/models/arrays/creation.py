"""Making arrays: from lists, filled with a constant, counted, or drawn at random."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

from torchlint_assert.data.packing import array_from
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_DTYPE,
    ANY_SHAPE,
    CODE,
    FLOAT32,
    FLOAT64,
    INT64,
    NONE,
    TRUE,
    AnyModel,
    Array,
    Call,
    Columns,
    Const,
    DType,
    Elements,
    External,
    Interpreter,
    Kind,
    List,
    Model,
    Seq,
    Shape,
    Unknown,
    Value,
    Weights,
    aliases,
    any_of,
    as_array,
    as_size,
    carried,
    integer,
    is_none,
    models,
    number,
    plain,
    record_unseen,
    scalar,
    selection,
    shapes,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import TENSOR_TYPES, cast, dtype_from, dtype_here
from torchlint_assert.models.arrays.draws import (
    constant,
    from_data_file,
    normal,
    uniform,
    whole_draw,
)
from torchlint_assert.models.arrays.operations import LIBRARIES
from torchlint_assert.models.events import Sized

Fill = Callable[[Interpreter], Elements]
_FILLS: dict[str, Fill] = {
    "zeros": lambda it: constant(it, Const(0)),
    "ones": lambda it: constant(it, Const(1)),
    "empty": lambda it: el.unknown(),
    "rand": lambda it: uniform(it, Const(0), Const(1)),
    "randn": lambda it: normal(it, Const(0), Const(1)),
}


def shape_from(it: Interpreter, sizes: Sequence[Value]) -> Shape:
    """Sizes given one by one, or as one sequence. A `-1` is left for the caller."""
    if len(sizes) == 1 and isinstance(sizes[0], Seq | List):
        items = it.iterate(sizes[0])
        listed = items.tail if items.exact is None else items.exact
        return Shape(tuple(map(_size, listed)), is_open=items.exact is None)
    if len(sizes) == 1 and integer(sizes[0]) is None and not shapes.is_size(sizes[0]):
        return ANY_SHAPE
    return Shape(tuple(map(_size, sizes)))


def _size(value: Value) -> Value:
    return value if integer(value) == -1 else as_size(value)


def _shape_argument(it: Interpreter, call: Call, position: int, spread: bool = False) -> Shape:
    keyword = call.given(None, "size", "shape")
    sizes = [keyword] if keyword else [*call.args[position : None if spread else position + 1]]
    return ANY_SHAPE if call.more_args else made_here(it, shape_from(it, sizes))


def _sized(it: Interpreter, size: Value | None) -> Shape:
    return made_here(it, shape_from(it, [] if size is None else [size]))


def made_here(it: Interpreter, shape: Shape) -> Shape:
    """Let each known size say that this call gave it."""
    message = f"`{CODE}` has shape {shape}"
    sizes = (
        size if integer(size) is None else Const(integer(size), it.origin(message, size.origin))
        for size in shape.sizes
    )
    return Shape(tuple(sizes), shape.is_open)


def _made(
    it: Interpreter,
    kind: Kind,
    shape: Shape,
    elements: Elements,
    dtype: DType,
    wanted: Value | None = None,
    requires_grad: Value | None = None,
) -> Array:
    """Apply the `dtype` and `requires_grad` arguments."""
    if dtype.is_float and dtype.origin is None:
        dtype = dtype_here(it, "float32" if kind == "tensor" else "float64")
    elif dtype.is_pythons:
        dtype = DType(
            "float32" if dtype.is_float and kind == "tensor" else dtype.name, dtype.origin
        )
    array = Array(kind if shape.rank != 0 or kind == "tensor" else "scalar", shape, dtype, elements)
    if wanted is not None:
        array = cast(it, array, dtype_from(it, wanted) or ANY_DTYPE)
    return as_weights(array) if plain(requires_grad) is True else array


def _options(call: Call, dtype_at: int | None = None) -> tuple[Value | None, Value | None]:
    """`dtype` and `requires_grad`, where the sizes before them are open."""
    call.ignore(None, "order")
    return call.given(dtype_at, "dtype"), call.given(None, "requires_grad")


def as_weights(array: Array, trainable: Value = TRUE) -> Array:
    """Training moves the values, so only an ordinary random start says anything about them."""
    old = array.elements
    elements = replace(old, low=-el.INF, high=el.INF) if old.is_centred else el.unknown()
    return array.fresh(kind="tensor", elements=elements, node=Weights.new(trainable))


def _filled(kind: Kind, fill: Fill, *, spread: bool) -> Model:
    def model(it: Interpreter, call: Call) -> Value:
        shape = _shape_argument(it, call, 0, spread)
        if fill is _FILLS["randn"]:
            it.emit(Sized(shape.sizes))
        return _made(it, kind, shape, fill(it), FLOAT32, *_options(call, None if spread else 1))

    return model


def _like(kind: Kind, fill: Fill | None, *, takes_shape: bool = False) -> Model:
    def model(it: Interpreter, call: Call) -> Value:
        other = array_from(it, call.value(0, "input"), kind)
        shape = _shape_argument(it, call, 1, fill is not None) if takes_shape else other.shape
        elements = fill(it) if fill else constant(it, call.value(1 + takes_shape, "fill_value"))
        dtype_at = 1 + (fill is None) if kind == "ndarray" else None
        if other.dtype.is_whole and call.given(dtype_at, "dtype") is None:
            elements = cast(it, Array(kind, shape, FLOAT32, elements), other.dtype).elements
        return _made(it, kind, shape, elements, other.dtype, *_options(call, dtype_at))

    return model


def _full(kind: Kind) -> AnyModel:
    @aliases(size="shape")
    def model(
        it: Interpreter,
        size: Value,
        fill_value: Value,
        dtype: Value | None = None,
        *,
        order: Value | None = None,
        requires_grad: Value | None = None,
    ) -> Value:
        elements, usual = constant(it, fill_value), as_array(fill_value).dtype
        return _made(it, kind, _sized(it, size), elements, usual, dtype, requires_grad)

    return model


def _from_data(
    it: Interpreter,
    kind: Kind,
    data: Value,
    dtype: Value | None = None,
    copy: Value | None = None,
    requires_grad: Value | None = None,
) -> Value:
    array = array_from(it, data, kind)
    elements = array.elements
    if elements.origin is None and elements.seen:
        origin = it.origin("the values are written out here")
        elements = carried(array, elements.because(origin), lambda part: part.because(origin))
    own = array.dtype
    if isinstance(data, Array) and data.kind != "scalar" and own.is_float and own.origin is None:
        own = dtype_here(it, own.name or "")  # Only Python's numbers get the default width.
    made = _made(it, kind, array.shape, elements, own, dtype, requires_grad)
    if plain(copy) is True or made.dtype != array.dtype:
        return replace(made, sweep=array.sweep)
    is_same_tensor = array.kind == kind == "tensor" and not isinstance(data, Seq | List)
    return replace(array, kind=kind, node=array.node if is_same_tensor else None)


@models.function("torch.tensor")
def _tensor(
    it: Interpreter, data: Value, *, dtype: Value | None = None, requires_grad: Value | None = None
) -> Value:
    return _from_data(it, "tensor", data, dtype, TRUE, requires_grad)


@models.function("torch.as_tensor")
def _as_tensor(
    it: Interpreter, data: Value, dtype: Value | None = None, device: Value | None = None
) -> Value:
    return _from_data(it, "tensor", data, dtype)


@models.function("torch.from_numpy")
def _from_numpy(it: Interpreter, ndarray: Value, /) -> Value:
    return _from_data(it, "tensor", ndarray)


@models.function("numpy.array")
def _array(
    it: Interpreter,
    object: Value,
    dtype: Value | None = None,
    *,
    copy: Value = TRUE,
    order: Value | None = None,
) -> Value:
    return _from_data(it, "ndarray", object, dtype, copy)


@models.function("numpy.asarray")
def _as_array(
    it: Interpreter,
    a: Value,
    dtype: Value | None = None,
    order: Value | None = None,
    *,
    copy: Value | None = None,
) -> Value:
    return _from_data(it, "ndarray", a, dtype, copy)


@models.function("numpy.ascontiguousarray")
def _contiguous(it: Interpreter, a: Value, dtype: Value | None = None) -> Value:
    return _from_data(it, "ndarray", a, dtype)


def _typed_tensor(dtype: str) -> Model:
    def model(it: Interpreter, call: Call) -> Value:
        data = call.value(0)
        is_size = integer(data) is not None or (isinstance(data, Seq) and data.kind == "size")
        if len(call.args) != 1 or call.more_args or is_size:
            shape = _shape_argument(it, call, 0, True) if call.args else ANY_SHAPE
            return Array("tensor", shape, dtype_here(it, dtype))
        array = array_from(it, data, "tensor")
        if array.shape.rank == 0:
            return Array("tensor", ANY_SHAPE, dtype_here(it, dtype))
        made = cast(it, array, dtype_here(it, dtype))
        if data is array and array.dtype.name in (dtype, None):
            # It shares the memory of an array of its own type.
            return replace(
                made,
                kind="tensor",
                memory=array.memory,
                layout=array.layout,
                written=array.written,
                name=None,
            )
        # A tensor keeps its graph, and a list of tensors is read as numbers.
        return made.fresh(kind="tensor", node=made.node if data is array else None, name=None)

    return model


def _counted(kind: Kind) -> Model:
    def model(it: Interpreter, call: Call) -> Value | None:
        named = [call.kwargs[n] for n in ("start", "end", "stop", "step") if n in call.kwargs]
        ends = [*call.args, *named]
        if "step" in call.kwargs and len(ends) == 2:
            ends.insert(0, Const(0))
        if not ends or not all(integer(v) is not None or isinstance(v, Unknown) for v in ends):
            return None
        if len(ends) > 1 and not all(integer(v) is not None for v in (ends[0], *ends[2:])):
            return None
        items = it.iterate(it.call(models.lookup("builtins.range"), Call(ends)))
        elements = replace(as_array(items.each()).elements, is_batch=False, is_sorted=True)
        made = _made(it, kind, Shape((items.count,)), elements, INT64, *_options(call))
        return replace(made, sweep=(items.count, Const(1)) if len(ends) == 1 else None)

    return model


def _random_whole(kind: Kind) -> Model:
    def model(it: Interpreter, call: Call) -> Value | None:
        position = 2 if kind != "tensor" else len(call.args) - ("size" not in call.kwargs)
        ends = [
            *call.args[:position],
            *(call.kwargs[n] for n in ("low", "high") if n in call.kwargs),
        ]
        ends = [end for end in ends if not is_none(end)]
        if not ends or call.more_args or call.more_kwargs or "endpoint" in call.kwargs:
            return None
        low, high = [Const(0), *ends][-2:]
        return _made(
            it,
            kind,
            _shape_argument(it, call, position),
            whole_draw(it, low, high),
            INT64,
            *_options(call),
        )

    return model


def _spaced(kind: Kind) -> AnyModel:
    @aliases(end="stop", steps="num")
    def model(
        it: Interpreter,
        start: Value,
        end: Value,
        steps: Value | None = None,
        *,
        endpoint: Value | None = None,
        dtype: Value | None = None,
        requires_grad: Value | None = None,
    ) -> Value | None:
        first, last = number(start), number(end)
        if first is None or last is None:
            # NumPy's ends may be arrays, which add axes.
            shape = Shape((as_size(steps or Unknown()),))
            values = el.unknown(start.about | end.about)
            made = _made(it, kind, shape, values, FLOAT32, dtype, requires_grad)
            return made if kind == "tensor" else None
        origin = it.origin(f"`{CODE}` runs from {first:g} to {last:g}")
        elements = Elements(
            min(first, last), max(first, last), (first,), about=el.new_root(), origin=origin
        )
        count = as_size(steps or Unknown())
        points = integer(count) or 0
        if points > 1 and endpoint is None:
            point = cache(lambda n: el.one_of([first + (last - first) * n / (points - 1)], origin))
            elements = elements.by_column(Columns(-1, points, point))
        return _made(
            it, kind, made_here(it, Shape((count,))), elements, FLOAT32, dtype, requires_grad
        )

    return model


def _identity_matrix(kind: Kind) -> AnyModel:
    @aliases(n="N", m="M")
    def model(
        it: Interpreter,
        n: Value,
        m: Value | None = None,
        *,
        dtype: Value | None = None,
        order: Value | None = None,
        requires_grad: Value | None = None,
    ) -> Value:
        height = as_size(n)
        shape = Shape((height, as_size(m or height)))
        return _made(
            it, kind, shape, el.bounded(0, 1, is_whole=True), FLOAT32, dtype, requires_grad
        )

    return model


def _normal(kind: Kind) -> AnyModel:
    @aliases(mean="loc", std="scale")
    def model(
        it: Interpreter,
        mean: Value = Const(0),
        std: Value = Const(1),
        size: Value | None = None,
        *,
        dtype: Value | None = None,
        requires_grad: Value | None = None,
    ) -> Value:
        shape = _sized(it, size)
        if shape.rank == 0 and None in (number(mean), number(std)):
            shape = shapes.broadcast(as_array(mean).shape, as_array(std).shape)
        made = _made(it, kind, shape, normal(it, mean, std), FLOAT64, dtype, requires_grad)
        node = any_of(mean.graph, std.graph) if kind == "tensor" else None
        return replace(made, node=made.node or node)

    return model


@models.function("torch.logspace")
def _powers(
    it: Interpreter,
    start: Value,
    end: Value,
    steps: Value,
    base: Value = Const(10),
    *,
    dtype: Value | None = None,
) -> Value:
    low = 0 if (number(base) or 0) > 0 else -el.INF
    values = el.bounded(low, el.INF, about=el.new_root())
    return _made(it, "tensor", Shape((as_size(steps),)), values, FLOAT32, dtype)


@models.function("torch.randperm")
def _random_order(it: Interpreter, n: Value, *, dtype: Value | None = None) -> Array:
    index = it.index_below(n)
    elements = replace(index.elements, is_batch=False, everywhere=True, is_sorted=False)
    made = replace(index, kind="tensor", shape=Shape((as_size(n),)), elements=elements)
    return cast(it, made, dtype_from(it, dtype) or made.dtype)


@models.function("numpy.random.permutation")
def _permutation(it: Interpreter, x: Value) -> Value | None:
    is_count = integer(x) is not None or shapes.is_size(x)
    return replace(_random_order(it, x), kind="ndarray") if is_count else None


for _library, _kind in LIBRARIES.items():
    _random = "torch" if _kind == "tensor" else "numpy.random"
    for _name, _fill in _FILLS.items():
        _module = _random if _name.startswith("rand") else _library
        models.function(f"{_module}.{_name}")(_filled(_kind, _fill, spread=_module != "numpy"))
        models.function(f"{_library}.{_name}_like")(_like(_kind, _fill))
    models.function(f"{_library}.full")(_full(_kind))
    models.function(f"{_library}.full_like")(_like(_kind, None))
    models.function(f"{_library}.arange")(_counted(_kind))
    models.function(f"{_library}.linspace")(_spaced(_kind))
    models.function(f"{_library}.eye")(_identity_matrix(_kind))
    models.function(f"{_random}.randint", f"{_random}.integers")(_random_whole(_kind))
    models.function(f"{_random}.normal")(_normal(_kind))
for _name in ("zeros", "ones", "empty", "full"):
    models.method("tensor", f"new_{_name}")(_like("tensor", _FILLS.get(_name), takes_shape=True))
for _name, _dtype in TENSOR_TYPES.items():
    models.function(f"torch.{_name}")(_typed_tensor(_dtype))
    models.aliases[f"torch.cuda.{_name}"] = f"torch.{_name}"
models.function("numpy.random.random", "numpy.random.random_sample")(
    _filled("ndarray", _FILLS["rand"], spread=False)
)
models.function("numpy.random.default_rng", "numpy.random.RandomState")(
    lambda it, call: External("numpy.random")
)
models.names.update({"numpy.newaxis": NONE, "numpy.pi": Const(math.pi)})


@models.function("numpy.random.uniform")
def _numpy_uniform(
    it: Interpreter, low: Value = Const(0), high: Value = Const(1), size: Value | None = None
) -> Value:
    elements = uniform(it, low, high)
    return _made(it, "ndarray", _sized(it, size), elements, FLOAT64)


@models.function("numpy.random.beta")
def _numpy_beta(it: Interpreter, a: Value, b: Value, size: Value | None = None) -> Value:
    elements = el.bounded(0, 1, about=el.new_root())
    return _made(it, "ndarray", _sized(it, size), elements, FLOAT64)


@models.function("numpy.random.choice")
def _numpy_choice(
    it: Interpreter,
    a: Value,
    size: Value | None = None,
    replace: Value | None = None,
    p: Value | None = None,
) -> Value:
    is_count = integer(a) is not None or shapes.is_size(a)
    pool = scalar(whole_draw(it, Const(0), a)) if is_count else array_from(it, a, "ndarray")
    return _made(it, "ndarray", _sized(it, size), _drawn_from(pool, is_even=p is None), pool.dtype)


def _drawn_from(pool: Array, *, is_even: bool) -> Elements:
    elements = replace(pool.elements.rearranged(), everywhere=True)
    return elements if is_even else selection.MASKED.of(replace(elements, everywhere=False))


def _refill(name: str, fill: Callable[[Interpreter, Call], Elements]) -> None:
    @models.method("tensor", name)
    def _(it: Interpreter, call: Call) -> Value:
        array = as_array(call.args[0])
        node = record_unseen(it, [array, *call.rest().everything()], always=False)
        filled = Array("tensor", array.shape, FLOAT32, fill(it, call.rest()), node)
        return array.overwrite(it, cast(it, filled, array.dtype))


def _random_in_place(it: Interpreter, call: Call) -> Elements:
    low, high = [Const(0), *call.args][-2:] if call.args else (Unknown(), Unknown())
    return whole_draw(it, low, high)


_refill("fill_", lambda it, call: constant(it, call.value(0, "value")))
_refill("zero_", lambda it, call: constant(it, Const(0)))
_refill("random_", _random_in_place)
_refill(
    "uniform_", lambda it, c: uniform(it, c.get(0, "from") or Const(0), c.get(1, "to") or Const(1))
)
_refill(
    "normal_", lambda it, c: normal(it, c.get(0, "mean") or Const(0), c.get(1, "std") or Const(1))
)


@models.function("torch.load", "pickle.load")
def _read(it: Interpreter, call: Call) -> Value:
    return Unknown(from_data_file(it).origin, library="builtins")
