"""Operations that move elements about, and leave their values alone."""

from __future__ import annotations

from collections.abc import Callable

from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_DTYPE,
    ANY_SHAPE,
    CODE,
    SEVERAL_SAMPLES,
    SQUEEZED_SIZE_IS_ONE,
    Array,
    Call,
    Const,
    Interpreter,
    List,
    Model,
    Origin,
    Seq,
    Shape,
    Unknown,
    Value,
    as_array,
    as_size,
    carried,
    check_reshape,
    columns_of,
    integer,
    is_same,
    leaves,
    models,
    open_ranks,
    plain,
    record,
    shapes,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import dtype_from
from torchlint_assert.models.arrays.creation import shape_from
from torchlint_assert.models.arrays.operations import ARRAYS, Operation, operation, result
from torchlint_assert.models.events import Reshaping


def _viewed(it: Interpreter, array: Array, shape: Shape, column_axis: int | None = None) -> Array:
    """`column_axis` says where the array's columns are now."""
    is_lined_up = shape.rank == array.shape.rank == 1
    elements = array.elements if is_lined_up else array.elements.rearranged()
    if column_axis is not None:
        elements = carried(array, elements, lambda part: part, column_axis)
    node = record(it, [array]) if array.node is not None else None
    return replace(array.view(shape, elements, is_whole=True), node=node)


@models.array_property(ARRAYS, "shape")
def _shape(it: Interpreter, array: Array) -> Value:
    if not array.shape.is_open:
        return Seq(array.shape.sizes, kind="size")
    sizes = Seq(None, kind="size", make=shapes.new_size)
    sizes.tail = array.shape.sizes
    return sizes


@models.method("tensor", "size")
def _size(it: Interpreter, tensor: Value, /, dim: Value | None = None) -> Value | None:
    array = as_array(tensor)
    if dim is None:
        return _shape(it, array)
    # The first size says nothing, whatever the rank.
    return open_ranks.settled(it, array, integer(dim) or None).shape.size(integer(dim))


@models.array_property(ARRAYS, "ndim")
def _rank(it: Interpreter, array: Array) -> Value:
    return Unknown() if array.shape.rank is None else Const(array.shape.rank)


@models.array_property("ndarray", "size")
def _count(it: Interpreter, array: Array) -> Value:
    return Unknown() if array.shape.is_open else shapes.product(array.shape.sizes)


models.method("tensor", "dim", "ndimension")(lambda it, call: _rank(it, as_array(call.args[0])))
models.method("tensor", "numel")(lambda it, call: _count(it, as_array(call.args[0])))


@operation("reshape", "view")
def _reshape(it: Interpreter, array: Array, call: Call) -> Value:
    if len(call.args) == 1 and dtype_from(it, call.args[0]) is not None:
        # The same bytes, read anew.
        bytes_read = array.view(ANY_SHAPE, el.unknown(array.about), is_whole=False)
        return replace(bytes_read, dtype=ANY_DTYPE, node=None)
    if call.more_args:
        call.ignore_all()
        wanted = Shape(shape_from(it, call.tail).sizes, is_open=True)
    else:
        wanted = shape_from(it, call.args or [call.value(None, "shape", "newshape", "size")])
    if array.kind == "tensor":
        check_reshape(it, array.shape, wanted)
    others = [size for size in wanted.sizes if integer(size) != -1]
    origin = Reshaping(it.site, f"`{CODE}` reshapes {array.shape} to {wanted}")
    is_per_sample = (wanted.rank or 0) > 1 and integer(wanted.sizes[-1]) == -1
    old = open_ranks.per_sample(it, array, wanted.sizes[0]) if is_per_sample else None
    if old is not None:
        origin = replace(origin, parents=tuple(old.origins()[1:]))
    rest = Unknown() if wanted.is_open else shapes.remaining(old or array.shape, others, origin)
    sizes = [rest if integer(size) == -1 else _given_here(size, origin) for size in wanted.sizes]
    # A number written in the reshape says less than the layer that it agrees with.
    if sizes and is_same(sizes[-1], array.shape.size(-1)):
        sizes[-1] = array.shape.sizes[-1]
    columns = columns_of(array)
    is_kept = columns and sizes and (columns.axis, columns.count) == (-1, integer(sizes[-1]))
    return _viewed(it, array, Shape(tuple(sizes), wanted.is_open), -1 if is_kept else None)


@models.method("unknown", "view")
def _view_of_unknown(it: Interpreter, call: Call) -> Value | None:
    """Much else has a `view`, but only a tensor's takes a number."""
    has_size = any(integer(argument) is not None for argument in call.args[1:])
    is_like_sizes = has_size and (len(call.args) > 2 or integer(call.args[1]) == -1)
    return _reshape(it, as_array(call.args[0]), call.rest()) if is_like_sizes else None


@models.method("unknown", "reshape")
def _reshape_of_unknown(it: Interpreter, call: Call) -> Value | None:
    """Whatever kind of array it is, it then has this shape."""
    sizes = call.args[1:]
    if len(sizes) < 2 or call.more_args or (len(sizes) < 4 and (integer(sizes[-1]) or 0) < 2):
        return None
    shaped = as_array(_reshape(it, as_array(call.args[0]), call.rest()))
    return replace(shaped, is_kind_guessed=True)


def _given_here(size: Value, origin: Origin) -> Value:
    known = integer(size)
    return size if known is None else Const(known, replace(origin, parents=(size.origin,)))


@operation("view_as", "reshape_as", "expand_as")
def _view_as(it: Interpreter, array: Array, other: Value) -> Value:
    return _viewed(it, array, as_array(other).shape)


@operation("ravel")
def _ravel(it: Interpreter, array: Array, order: Value | None = None) -> Value:
    return _flatten(it, array)


@operation("flatten")
def _flatten(
    it: Interpreter, array: Array, start_dim: Value = Const(0), end_dim: Value = Const(-1)
) -> Value:
    first, last = plain(start_dim), plain(end_dim)
    shape = open_ranks.settled(it, array, integer(start_dim) or None, integer(end_dim)).shape
    if (first, last) == (1, -1) and shape.is_open and open_ranks.has_features(array):
        # Whatever else it merges, the result has a multiple of the features.
        origin = it.origin(f"`{CODE}` flattens {shape}", shape.sizes[-1].origin)
        merged = shapes.product([shapes.new_size(), shape.sizes[-1]], origin)
        return _viewed(it, array, Shape((shapes.Batch(), merged)))
    start, end = (shape.position(axis) if type(axis) is int else None for axis in (first, last))
    if start is None or end is None:
        if shape.rank == 0:
            return _viewed(it, array, Shape((Const(1),)))
        is_known = type(first) is int and 0 <= first < 8 and last == -1
        return _viewed(it, array, shapes.of_rank(first + 1) if is_known else ANY_SHAPE)
    origin = it.origin(f"`{CODE}` flattens {shape}", *shape.origins()[start : end + 1])
    merged = shapes.product(shape.sizes[start : end + 1], origin)
    return _viewed(
        it, array, Shape((*shape.sizes[:start], merged, *shape.sizes[end + 1 :]), shape.is_open)
    )


@operation("unflatten")
def _unflatten(it: Interpreter, array: Array, dim: Value, sizes: Value) -> Value:
    axis, wanted = integer(dim), shape_from(it, [sizes])
    others = [size for size in wanted.sizes if integer(size) != -1]
    rest = shapes.remaining(Shape((array.shape.size(axis),)), others)
    parts = [rest if integer(size) == -1 else size for size in wanted.sizes]
    return _viewed(it, array, ANY_SHAPE if wanted.is_open else array.shape.splice(axis, *parts))


@operation("squeeze")
def _squeeze(it: Interpreter, array: Array, call: Call) -> Value:
    shape = array.shape
    last = shape.sizes[-1:] if (integer(shape.size(-1)) or 1) != 1 else ()
    if call.given(0, "dim", "axis") is None:
        # A size that we don't know may be 1, apart from the batch's.
        if any(integer(size) is None for size in shape.sizes[not shape.is_open :]):
            return _viewed(it, array, Shape(last, is_open=True))
        batch = shape.size(0)
        may_be_one = bool(shape.sizes) and integer(batch) is None and shapes.least(batch) < 2
        if may_be_one and not shape.is_open and not it.assumes(SEVERAL_SAMPLES):
            return _viewed(it, array, Shape(last, is_open=True))
        return _viewed(
            it, array, Shape(tuple(s for s in shape.sizes if integer(s) != 1), shape.is_open)
        )
    given = call.value(0, "dim", "axis")
    listed = it.iterate(given).exact if isinstance(given, Seq | List) else [given, *call.args[1:]]
    axes = [integer(axis) for axis in listed or ()]
    if listed is None or None in axes or call.more_args:
        return _viewed(it, array, ANY_SHAPE)
    if len(axes) == 1 and _is_pooled_away(it, array, axes[0]):
        return _viewed(it, array, shape.splice(axes[0]))
    if any(integer(shape.size(axis)) is None for axis in axes):
        return _viewed(it, array, Shape(last, is_open=True))
    gone = [shape.position(axis) for axis in axes if integer(shape.size(axis)) == 1]
    sizes = (size for n, size in enumerate(shape.sizes) if n not in gone)
    return _viewed(it, array, Shape(tuple(sizes), shape.is_open))


def _is_pooled_away(it: Interpreter, array: Array, axis: int | None) -> bool:
    """Whether it is a spatial axis of feature maps, whose size we have lost."""
    shape = array.shape
    if shape.is_open or (shape.position(axis) or 0) < 2 or not array.dtype.is_float:
        return False
    size = shape.size(axis)
    is_lost = integer(size) is None and size.origin is None and shapes.least(size) < 2
    return is_lost and shape.size(1).origin is not None and it.assumes(SQUEEZED_SIZE_IS_ONE)


@operation("unsqueeze", on_unknown=True)
@operation("expand_dims")
def _unsqueeze(it: Interpreter, array: Array, dim: Value) -> Value:
    axis = integer(dim)
    is_hidden = axis == 0 and array.shape.is_open
    one = Const(1, it.origin(f"`{CODE}` adds a dimension"))
    return _viewed(
        it, array, array.shape if is_hidden else open_ranks.with_axis(it, array, axis, one)
    )


@operation("permute")
def _permute(it: Interpreter, array: Array, call: Call) -> Value:
    listed = call.args if len(call.args) > 1 else it.iterate(call.value(0, "dims")).exact
    if not listed or call.more_args:
        call.ignore_all()
        return _viewed(it, array, ANY_SHAPE)
    rank = len(listed)
    axes = [integer(axis) for axis in listed]
    sizes = [array.shape.size(None if axis is None else axis % rank - rank) for axis in axes]
    return _viewed(it, array, Shape(tuple(sizes)))


@operation("swapaxes")
def _swap(it: Interpreter, array: Array, first: Value, second: Value, /) -> Value:
    axes = integer(first), integer(second)
    array = open_ranks.settled(it, array, *axes, is_told=True)
    a, b = map(array.shape.position, axes)
    if a is None or b is None:
        return _viewed(it, array, open_ranks.spared(array) if {*axes} == {0, 1} else ANY_SHAPE)
    sizes = list(array.shape.sizes)
    sizes[a], sizes[b] = sizes[b], sizes[a]
    moved = _mirrored(array) if a != b else None
    return _viewed(it, array, Shape(tuple(sizes), array.shape.is_open), moved)


def _mirrored(array: Array) -> int | None:
    """The axis of a matrix's columns, once it is transposed."""
    columns = columns_of(array)
    return -3 - columns.axis if columns and array.shape.rank == 2 else None


@operation("movedim", "moveaxis")
def _move(it: Interpreter, array: Array, source: Value, destination: Value) -> Value:
    def positions(axes: Value) -> list[int | None]:
        listed = it.iterate(axes).exact if isinstance(axes, Seq | List) else [axes]
        return [None] if listed is None else [array.shape.position(integer(a)) for a in listed]

    old, new = positions(source), positions(destination)
    moves = sorted(
        (b, a) for a, b in zip(old, new, strict=False) if a is not None and b is not None
    )
    if not len(moves) == len(old) == len(new):
        return _viewed(it, array, ANY_SHAPE)
    sizes = [size for n, size in enumerate(array.shape.sizes) if n not in old]
    for place, axis in moves:
        sizes.insert(place, array.shape.sizes[axis])
    return _viewed(it, array, Shape(tuple(sizes), array.shape.is_open))


@operation("transpose")
def _transpose(it: Interpreter, array: Array, call: Call) -> Value | None:
    if array.kind == "tensor":
        return _swap(it, array, call.value(0, "dim0"), call.value(1, "dim1"))
    return _permute(it, array, call) if call.everything() else _reversed_axes(it, array)


@models.array_property(ARRAYS, "T")
def _reversed_axes(it: Interpreter, array: Array) -> Value:
    shape = ANY_SHAPE if array.shape.is_open else Shape(array.shape.sizes[::-1])
    return _viewed(it, array, shape, _mirrored(array))


@models.array_property("tensor", "mT")
def _last_two_swapped(it: Interpreter, array: Array) -> Value:
    return _swap(it, array, Const(-2), Const(-1))


operation("t")(lambda it, array, call: _reversed_axes(it, array))


def _repeat(it: Interpreter, array: Array, call: Call, shape: Shape = ANY_SHAPE) -> Value:
    counts = list(leaves(call.everything()))
    is_chosen = any(isinstance(count, Array) for count in counts)
    is_chosen |= any(integer(count) == 0 for count in leaves([call.value(0, "repeats", "reps")]))
    elements = array.elements.unwitnessed() if is_chosen else array.elements.rearranged()
    return result(it, array, elements, shape)


def _stretching(stretch: Callable[[Value, Value], Value]) -> Operation:
    """`stretch` makes a size of the old one and of an argument."""

    def model(it: Interpreter, array: Array, call: Call) -> Value:
        given = shape_from(it, call.args) if call.args and not call.more_args else ANY_SHAPE
        if array.kind != "tensor" or given.is_open:
            return _repeat(it, array, call)
        rank, old = len(given.sizes), array.shape
        padded = [
            Const(1) if n < rank - len(old.sizes) and not old.is_open else old.size(n - rank)
            for n in range(rank)
        ]
        return _repeat(it, array, call, Shape(tuple(map(stretch, padded, given.sizes))))

    return model


def _expanded(old: Value, given: Value) -> Value:
    # A number that we don't know may be -1.
    is_size = shapes.is_size(given) or integer(given) is not None
    return old if integer(given) == -1 else given if is_size else shapes.new_size()


@operation("tile")
def _tile(it: Interpreter, array: Array, call: Call) -> Value:
    counts = shape_from(it, call.args or [call.value(None, "dims", "reps")])
    shape = array.shape
    if counts.is_open or call.more_args:
        return _repeat(it, array, call)
    if not shape.is_open:
        shape = Shape((Const(1),) * (len(counts.sizes) - len(shape.sizes)) + shape.sizes)
    for back, count in enumerate(counts.sizes[::-1][: len(shape.sizes)], 1):
        shape = shape.splice(-back, shapes.product([shape.size(-back), count]))
    return _repeat(it, array, call, shape)


@operation("repeat_interleave")
def _repeat_each(it: Interpreter, array: Array, call: Call) -> Value:
    repeats, dim = call.get(0, "repeats"), call.given(1, "dim")
    if repeats is None:
        # The tensor then holds the counts, of its own positions.
        positions = el.bounded(0, el.INF, is_whole=True, about=array.about)
        return array.fresh(shape=shapes.of_rank(1), elements=positions, node=None)
    shape = array.shape if dim else Shape((as_size(_count(it, array) or Unknown()),))
    axis, is_even = integer(dim or Const(0)), integer(repeats) or shapes.is_size(repeats)
    size = shapes.product([shape.size(axis), repeats]) if is_even else shapes.new_size()
    return _repeat(it, array, call, shape.splice(axis, size))


@operation("expand", "broadcast_to")
def _expand(it: Interpreter, array: Array, call: Call) -> Value:
    wide = as_array(_stretching(_expanded)(it, array, call) or Unknown())
    return replace(array.view(wide.shape, wide.elements, is_whole=False), node=wide.node)


operation("repeat")(_stretching(lambda old, times: shapes.product([old, times])))


def _copying(name: str) -> Model:
    def model(it: Interpreter, call: Call) -> Value:
        seen = it.call(models.methods["tensor", name], call)
        return it.call_with(models.methods["tensor", "clone"], seen)

    return model


for _name in ("view", "expand", "permute", "squeeze", "unsqueeze", "t"):
    models.function(f"torch.{_name}_copy")(_copying(_name))


@operation("flip")
def _flipped(it: Interpreter, array: Array, call: Call) -> Value:
    flipped = as_array(_reordered(it, array, call))
    # NumPy's is a view, and torch's a copy.
    is_view = array.kind == "ndarray"
    return array.view(array.shape, flipped.elements, is_whole=False) if is_view else flipped


@operation("roll")
def _reordered(it: Interpreter, array: Array, call: Call) -> Value:
    call.ignore_all()
    return result(it, array, array.elements.rearranged())
