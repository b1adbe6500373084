"""Sums, means, extremes and the like."""

from __future__ import annotations

from itertools import accumulate

from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_SHAPE,
    BOOL,
    CODE,
    FALSE,
    INF,
    INT64,
    ORDINARY_OUTPUT,
    SCALAR,
    AnyModel,
    Array,
    Call,
    Const,
    Elements,
    Interpreter,
    Seq,
    Shape,
    ShapeClash,
    Unknown,
    Value,
    aliases,
    as_array,
    as_size,
    columns_of,
    distinct,
    elementwise,
    fitting,
    integer,
    models,
    numbering,
    open_ranks,
    plain,
    relations,
    result_dtype,
    selection,
    shapes,
    with_columns,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.operations import as_model, operation, result

_ORDINARY_MEAN = 1e-3
_FEW = (2, 3, 4)


def _reduced_shape(it: Interpreter, array: Array, dim: Value | None, keeps: object) -> Shape:
    if dim is None:
        return ANY_SHAPE if keeps is True else SCALAR
    listed = (dim,) if isinstance(dim, Const) else it.iterate(dim).exact or [Unknown()]
    array = open_ranks.settled(it, array, *map(integer, listed))
    positions = [array.shape.position(integer(axis)) for axis in listed]
    if keeps is not ... and positions == [None]:
        return open_ranks.without_axis(it, array, integer(listed[0]), keeps=bool(keeps))
    if keeps is ... or None in positions:
        return ANY_SHAPE
    sizes = enumerate(array.shape.sizes)
    kept = [
        Const(1) if n in positions else size for n, size in sizes if keeps or n not in positions
    ]
    return Shape(tuple(kept), array.shape.is_open)


def _reduced(
    it: Interpreter, array: Array, dim: Value | None, keepdim: Value, elements: Elements
) -> Array:
    shape = _reduced_shape(it, array, dim, plain(keepdim))
    reduced = replace(result(it, array, elements, shape), name=None)
    return (
        replace(reduced, kind="scalar") if shape.rank == 0 and array.kind != "tensor" else reduced
    )


def within(old: Elements, low: float, high: float, centred_reach: float = 0) -> Elements:
    found = Elements(low, high, about=old.about, origin=old.origin)
    if not centred_reach or not old.is_centred:
        return found
    reach = min(centred_reach, old.seen[-1])
    return replace(found, seen=(-reach, reach), everywhere=True)


def averaged(old: Elements) -> Elements:
    return within(old, old.low, old.high, _ORDINARY_MEAN)


@operation("mean", shared=1)
def _mean(it: Interpreter, array: Array, dim: Value | None = None, keepdim: Value = FALSE) -> Value:
    old, elements = array.elements, averaged(array.elements)
    count = integer(array.shape.size(integer(dim)))
    if old.everywhere and len(old.seen) > 1 and not elements.seen and count in _FEW:
        # A few draws often all fall on one side.
        margin = (old.seen[-1] - old.seen[0]) / 4
        seen = (old.seen[0] + margin, old.seen[-1] - margin)
        elements = replace(elements, seen=seen, everywhere=True, doubt=old.doubt)
    mean = _reduced(it, array, dim, keepdim, elements)
    return mean if array.dtype.is_float else replace(mean, dtype=result_dtype("/", array, array))


@operation("sum", shared=1)
def _sum(it: Interpreter, array: Array, dim: Value | None = None, keepdim: Value = FALSE) -> Value:
    old = array.elements
    low, high = 0 if old.low >= 0 else -INF, 0 if old.high <= 0 else INF
    total = _reduced(it, array, dim, keepdim, within(old, low, high, ORDINARY_OUTPUT))
    return replace(total, dtype=INT64) if array.dtype.is_whole else total


@operation("prod", shared=1)
def _prod(it: Interpreter, array: Array, dim: Value | None = None, keepdim: Value = FALSE) -> Value:
    old = array.elements
    high = 1 if old.low >= 0 and old.high <= 1 else INF
    return _reduced(it, array, dim, keepdim, within(old, 0 if old.low >= 0 else -INF, high))


@operation("cumsum")
def _running_sum(it: Interpreter, array: Array, dim: Value | None = None) -> Value:
    running = _running(it, array, dim)
    terms = _listed(array)
    if (
        terms is None
        or not array.dtype.is_whole
        or (dim is not None and integer(dim) not in (0, -1))
    ):
        return running
    origin = it.origin(f"`{CODE}` adds up to {sum(terms):g}", array.origin)
    return with_columns(running, [el.one_of([total], origin) for total in accumulate(terms)])


def _listed(array: Array) -> list[float] | None:
    """The values of a short vector, if each is known."""
    count, columns = integer(array.shape.size(0)) or 0, columns_of(array)
    if array.shape.rank != 1 or not 0 < count <= el.MOST_ROWS:
        return None
    parts = [columns.part(n) if columns else array.elements for n in range(count)]
    return None if any(part.constant is None for part in parts) else [part.low for part in parts]


@operation("cumprod")
def _running(it: Interpreter, array: Array, dim: Value | None = None) -> Array:
    old = array.elements
    is_flattened = array.kind != "tensor" and dim is None and array.shape.rank != 1
    elements = replace(within(old, 0 if old.low >= 0 else -INF, INF), is_whole=old.is_whole)
    running = result(it, array, elements, ANY_SHAPE if is_flattened else None)
    return replace(running, dtype=INT64 if array.dtype.is_whole else array.dtype)


def _spread(it: Interpreter, array: Array, call: Call) -> Value:
    shape = ANY_SHAPE if call.everything() else SCALAR
    return replace(
        result(it, array, within(array.elements, 0, INF), shape),
        dtype=result_dtype("/", array, array),
    )


models.function("numpy.std", "numpy.var")(as_model(_spread, "ndarray"))
models.method("ndarray series", "std", "var")(as_model(_spread, None))


@operation("any", "all", shared=1)
def _quantifier(
    it: Interpreter, array: Array, dim: Value | None = None, keepdim: Value = FALSE
) -> Value:
    elements = el.bounded(0, 1, is_whole=True, about=array.about)
    return replace(_reduced(it, array, dim, keepdim, elements), dtype=BOOL, node=None)


def is_complete(elements: Elements) -> bool:
    """Whether the array certainly holds every one of its witnesses, and nothing else."""
    is_sure = not (elements.is_by_chance or elements.is_batch or elements.doubt)
    return elements.table is not None and bool(elements.seen) and is_sure


def extreme(it: Interpreter, array: Array, name: str) -> Value:
    """The largest or smallest element, as a number that can size a layer."""
    old = array.elements
    if is_complete(old) and array.dtype.is_whole:
        value = int(old.high if name == "max" else old.low)
        return Const(value, it.origin(f"`{CODE}` is {value}", old.origin))
    is_named = name == "max" and not old.is_batch and not array.dtype.is_float
    origin = it.origin(f"`{CODE}` is the {'largest' if name == 'max' else 'smallest'} value")
    symbol = old.largest if is_named else None
    return Unknown(origin, about=old.about, graph=array.node, library="builtins", symbol=symbol)


@models.function("numpy.linalg.norm")
def _norm(it: Interpreter, call: Call) -> Value | None:
    x, axis = call.value(0, "x"), call.given(2, "axis")
    if not isinstance(x, Array) or call.more_kwargs:
        return None
    values = Array("ndarray", x.shape, elements=within(x.elements, 0, INF))
    return _reduced(it, values, axis, call.get(3, "keepdims") or FALSE, values.elements)


def is_from_a_layer(array: Array) -> bool:
    """Whether any of the scores can turn out to be the highest."""
    elements = array.elements
    return elements.is_centred or (
        elements.everywhere and array.node is not None and elements.constant is None
    )


def picks(it: Interpreter, array: Array, width: Value, *, is_open: bool) -> Elements:
    """Positions along an axis of this width. `is_open` says that each can be picked."""
    size, about = integer(width), array.about | el.new_root()
    claim = f"`{CODE}` picks one of {size or 'the'} positions"
    origin = it.origin(claim, width.origin, maker=selection.BEST)
    if not is_open or not size or size == 1:
        high = INF if size is None else max(size - 1, 0)
        found = el.bounded(0, high, is_whole=True, about=about, origin=origin)
        if isinstance(width, Unknown):
            floor = max(relations.least_length(width) - 1, 0)
            return found.tied([relations.Tie(width.symbol.shifted(-1), 0, floor)])
        return found
    doubt = "if the model ever predicts that"
    return replace(el.counting(range(size), origin), about=about, doubt=doubt)


@operation("argmax", "argmin", shared=1)
def _positions(
    it: Interpreter, array: Array, dim: Value | None = None, keepdim: Value = FALSE
) -> Array:
    width = array.shape.size(integer(dim))
    if dim is None and array.shape.rank and all(integer(s) == 1 for s in array.shape.sizes[:-1]):
        width = array.shape.size(-1)
    elements = picks(it, array, width, is_open=is_from_a_layer(array))
    row, has_rows = (
        array.shape.size(-1),
        any(isinstance(s, fitting.Several) for s in array.shape.sizes),
    )
    last = integer(row)
    if last and has_rows and dim is None and is_from_a_layer(array):
        origin = it.origin(f"`{CODE}` has no dim, so it counts through every row", row.origin)
        doubt = "if the highest score is not in the first row"
        # It has no data source, so that a test for the last token leaves the witness.
        elements = el.Elements(0, INF, (last,), is_whole=True, doubt=doubt, origin=origin)
    return replace(_reduced(it, array, dim, keepdim, elements), dtype=INT64, node=None)


def _extremes(name: str, *, with_indices: bool) -> AnyModel:
    @aliases(dim="axis other")
    def model(
        it: Interpreter, array: Array, dim: Value | None = None, keepdim: Value = FALSE
    ) -> Value:
        if isinstance(dim, Array):
            return elementwise(it, name, array, dim)
        if dim is None and not array.dtype.is_float:
            return extreme(it, array, name)
        old = array.elements
        values = _reduced(
            it, array, dim, keepdim, replace(within(old, old.low, old.high), is_whole=old.is_whole)
        )
        if dim is None or array.kind != "tensor" or not with_indices:
            return values
        if isinstance(dim, Unknown):
            return Unknown(about=array.about, graph=values.node)
        return Seq([values, _positions(it, array, dim, keepdim)], fields=("values", "indices"))

    return model


for _name in ("max", "min"):
    operation(_name, shared=1)(_extremes(_name, with_indices=True))
    operation(f"a{_name}", shared=1)(_extremes(_name, with_indices=False))


@models.method("unknown", "max")
def _largest_of_unknown(it: Interpreter, call: Call) -> Value | None:
    is_of_all = len(call.everything()) == 1 and not call.more_args and not call.more_kwargs
    return extreme(it, as_array(call.args[0]), "max") if is_of_all else None


def count_distinct(it: Interpreter, array: Array, *, skips_missing: bool = False) -> Value:
    if is_complete(array.elements):
        count = len(array.elements.seen)
        return Const(count, it.origin(f"there are {count} distinct values", array.origin))
    return distinct.count_of(array.elements, skips_missing=skips_missing)


operation("nunique")(lambda it, array, call: count_distinct(it, array, skips_missing=True))


@operation("unique")
def _unique(it: Interpreter, array: Array, call: Call) -> Value | None:
    if list(call.kwargs) == ["return_inverse"] and call.constant(None, "return_inverse") is True:
        return _with_inverse(it, array) if not call.args else None
    if call.everything():
        return None
    old = array.elements
    elements = replace(old.rearranged(), everywhere=False, is_batch=old.is_batch or old.everywhere)
    elements = replace(elements, is_sorted=True)
    kind = "tensor" if array.kind == "tensor" else "ndarray"
    shape = Shape((count_distinct(it, array),))
    found = array.fresh(kind=kind, shape=shape, elements=elements, node=None, name=None)
    return distinct.as_member(found, shape.size(0))


def _with_inverse(it: Interpreter, array: Array) -> Value:
    names = as_array(_unique(it, array, Call()) or Unknown())
    count = names.shape.size(0)
    origin = it.origin(f"`{CODE}` numbers the distinct values from 0", array.origin)
    codes = replace(it.index_below(count).elements, is_batch=False, origin=origin)
    # Releases of NumPy differ on whether the codes of a matrix are flat.
    shape = array.shape if array.shape.rank == 1 or array.kind == "tensor" else ANY_SHAPE
    return Seq([names, Array(names.kind, shape, INT64, numbering.as_codes(codes, count))])


_product_of_elements = models.names.pop("numpy.prod")


@models.function("numpy.prod", "math.prod")
def _product(it: Interpreter, call: Call) -> Value | None:
    """Mostly that of a shape."""
    sizes = it.iterate(call.value(0)).exact if len(call.everything()) == 1 else None
    if sizes is not None and all(integer(size) is not None for size in sizes):
        return shapes.product(sizes)
    if any(type(factor) is Array and factor.node for factor in sizes or ()):
        return None  # The product of tensors is a tensor, with their graphs.
    return it.call(_product_of_elements, call)


@operation("topk")
def _largest_few(
    it: Interpreter,
    array: Array,
    k: Value,
    dim: Value = Const(-1),
    largest: Value | None = None,
    sorted: Value | None = None,
) -> Value:
    axis = integer(dim)
    shape, old = array.shape.splice(axis, as_size(k)), array.elements
    wanted, size = integer(k), array.shape.size(axis)
    if wanted is not None and wanted > (integer(size) or INF):
        problem = f"topk asks for {wanted} of only {integer(size)} values"
        it.emit(
            ShapeClash(
                problem,
                [k.origin, size.origin],
                f"keep k at {integer(size)} or below",
            )
        )
    positions = _positions(it, array, None if axis is None else dim)
    values = result(it, array, within(old, old.low, old.high), shape)
    return Seq([values, replace(positions, shape=shape)], fields=("values", "indices"))
