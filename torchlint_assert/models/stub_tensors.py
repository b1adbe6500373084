"""The part of `torchlint_stubs` that makes tensors, and states a library's own contracts."""

from __future__ import annotations

from typing import Any

from torchlint_assert.contracts.class_targets import DEFAULT_IGNORE_INDEX
from torchlint_assert.immutable import replace
from torchlint_assert.models import facts, own_losses, resampling
from torchlint_assert.models.api import (
    BOOL,
    COUNT,
    FALSE,
    FLOAT32,
    INT64,
    NONE,
    STRATIFIED,
    Array,
    Bound,
    Call,
    Category,
    Const,
    Dict,
    Elements,
    EveryLabel,
    Function,
    IndexLookup,
    Interpreter,
    Origin,
    Seq,
    Shape,
    Unknown,
    Value,
    about_all,
    as_array,
    as_size,
    integer,
    is_none,
    models,
    named,
    numbering,
    plain,
    record,
    relations,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.events import LayerInput
from torchlint_assert.models.torch.data import KnownLabels

_NO_WORDS = Const("")


def _size(given: Value) -> Value:
    return shapes.new_size() if is_none(given) else as_size(given)


def _shape(it: Interpreter, sizes: Value) -> Shape:
    """None stands for an unknown size, and a first `...` for any number of axes."""
    if isinstance(sizes, Array):
        return sizes.shape
    listed = it.iterate(sizes).exact
    if listed is None:
        return shapes.ANY_SHAPE
    is_open = bool(listed) and isinstance(listed[0], Const) and listed[0].value is ...
    return Shape(tuple(map(_size, listed[is_open:])), is_open)


@models.function("torchlint_stubs.count")
def _count(it: Interpreter, value: Value, fact: Value) -> Value:
    known = integer(value)
    words = (text(fact) or "").replace("{}", str(known))
    origin = it.origin(words, value.origin)
    if known is not None:
        return Const(known, origin)
    symbol = value.symbol if isinstance(value, Unknown) else None
    return Unknown(origin, library=COUNT, symbol=symbol)


@models.function("torchlint_stubs.floats")
def _floats(it: Interpreter, call: Call) -> Value:
    operands = call.args[1:]
    elements = el.unknown(about_all(operands))
    dtypes = (one.dtype for one in operands if isinstance(one, Array) and one.dtype.is_float)
    dtype = next(dtypes, FLOAT32)
    return Array("tensor", _shape(it, call.value(0)), dtype, elements, record(it, operands))


def _below(size: Value, origin: Origin, doubt: Value) -> Elements:
    """The largest is one less than a size that has only a name, and any part stays below it."""
    is_sure = text(doubt) == ""
    condition = relations.IF_THE_LARGEST_ARRIVES if is_sure else text(doubt) or ""
    number = numbering.number_below(size, origin, condition)
    if number is None or not isinstance(size, Unknown):
        return el.unknown(origin=origin)
    found = number.elements
    return replace(found, peak=size.symbol.shifted(-1)).tied(found.ties) if is_sure else found


@models.function("torchlint_stubs.ids")
def _ids(
    it: Interpreter,
    shape: Value,
    below: Value,
    fact: Value,
    doubt: Value = _NO_WORDS,
    most: Value = NONE,
    first: Value = Const(0),
) -> Value:
    size, known, limit = as_size(below), integer(below), integer(most)
    words = (text(fact) or "").replace("{}", str((known or 0) - 1))
    sizes = _shape(it, shape)
    rows = Origin(None, maker=EveryLabel(sizes.size(0))) if sizes.rank == 1 else None
    origin = it.origin(words, below.origin, rows, maker=KnownLabels(is_balanced=False))
    if known is not None and known > 0:
        start = integer(first) or 0
        found = el.counting(range(start, start + known), origin)
        found = found.unwitnessed() if is_none(doubt) else replace(found, doubt=text(doubt) or "")
    else:
        found = _below(size, origin, doubt)
    if known is None and limit is not None:
        found = replace(found, high=limit - 1).tied(found.ties)
        if text(doubt):
            found = found.suspecting([limit - 1], f"if the data has {limit} different values")
    return Array("tensor", sizes, INT64, found)


@models.function("torchlint_stubs.category")
def _category(it: Interpreter, names: Value, samples: Value, fact: Value) -> Value | None:
    listed = [name for one in it.iterate(names).exact or () if (name := text(one))]
    return Category(listed, samples, it.origin(text(fact) or "")) if listed else None


@models.function("torchlint_stubs.stratified_mask")
def _stratified_mask(it: Interpreter, labels: Value) -> Value:
    """A mask that keeps some of each value of `labels`."""
    given = as_array(labels)
    either = Elements(0, 1, is_whole=True, source=given.elements.source, about=el.new_root())
    return Array("tensor", given.shape, BOOL, either, name=STRATIFIED)


@models.function("torchlint_stubs.is_below")
def _is_below(it: Interpreter, indices: Value, size: Value) -> Value:
    found, known = as_array(indices).elements, integer(size)
    if isinstance(size, Unknown):
        is_tied = any(tie.fits(size.symbol) for tie in found.all_ties)
        return Const(is_tied or found.is_position_below(size.symbol))
    return Const(known is not None and found.low >= 0 and found.high < known)


@models.function("torchlint_stubs.resized")
def _resized(it: Interpreter, tensor: Value, dim: Value, size: Value = NONE) -> Value:
    array = as_array(tensor)
    shape = array.shape.splice(integer(dim), _size(size))
    return array.fresh(shape=shape, elements=array.elements.part(), node=record(it, [array]))


@models.function("torchlint_stubs.reshaped")
def _reshaped(it: Interpreter, tensor: Value, shape: Value) -> Value:
    array = as_array(tensor)
    elements = array.elements.rearranged()
    return array.fresh(kind="tensor", shape=_shape(it, shape), elements=elements)


@models.function("torchlint_stubs.interpolated")
def _interpolated(it: Interpreter, tensor: Value, mode: Value) -> Value:
    """A number would be the order of a spline."""
    array = as_array(tensor)
    method = None if integer(mode) is not None else resampling.interpolation(mode, "")
    return array.fresh(elements=resampling.resampled(it, array, method))


@models.function("torchlint_stubs.padded")
def _padded(it: Interpreter, tensor: Value) -> Value:
    array = as_array(tensor)
    return array.fresh(elements=resampling.filled(array.elements, Const(0)))


@models.function("torchlint_stubs.ranked")
def _ranked(it: Interpreter, tensor: Value, rank: Value) -> Value:
    array, wanted = as_array(tensor), integer(rank)
    known = array.shape.sizes
    if wanted is None or not array.shape.is_open or len(known) > wanted:
        return array
    return replace(array, shape=Shape((*shapes.of_rank(wanted - len(known)).sizes, *known)))


@models.function("torchlint_stubs.doubted")
def _doubted(it: Interpreter, tensor: Value, doubt: Value) -> Value:
    def weaken(array: Array) -> Array:
        old = array.elements
        return replace(array, elements=replace(old, doubt=old.doubt or text(doubt) or ""))

    return tensor.map_arrays(weaken)


@models.function("torchlint_stubs.look_up")
def _look_up(
    it: Interpreter,
    name: Value,
    indices: Value,
    size: Value,
    indexed: Value,
    cure: Value = _NO_WORDS,
    wraps: Value = FALSE,
) -> Value:
    operation, place, advice = (text(one) or "" for one in (name, indexed, cure))
    index, may_wrap = as_array(indices), plain(wraps) is not False
    negative = [value for value in index.elements.candidates if value < 0]
    if may_wrap and integer(size) is None and negative and max(negative) <= DEFAULT_IGNORE_INDEX:
        # That is the mark of an ignored place, and would count from the end only in a long table.
        doubt = index.elements.doubt or f"if {place} has fewer than {-max(negative):g} rows"
        index, may_wrap = replace(index, elements=replace(index.elements, doubt=doubt)), False
    it.emit(IndexLookup(operation, index, as_size(size), may_wrap, place, advice))
    return NONE


@models.function("torchlint_stubs.check_width")
def _check_width(it: Interpreter, name: Value, tensor: Value, size: Value, cure: Value) -> Value:
    width, given = as_size(size), as_array(tensor)
    it.emit(
        LayerInput(text(name) or "", "feature", width, given, -1, size.origin, text(cure) or "")
    )
    return NONE


@models.function("torchlint_stubs.check_labels")
def _check_labels(
    it: Interpreter,
    name: Value,
    labels: Value,
    classes: Value,
    ignore_index: Value = NONE,
    cure: Value = _NO_WORDS,
) -> Value:
    ignored = own_losses.NOTHING_IGNORED if is_none(ignore_index) else ignore_index
    given = own_losses.as_indices(as_array(labels))
    own_losses.check_labels(
        it, text(name) or "", given, as_size(classes), ignored, text(cure) or ""
    )
    return NONE


def _as_value(fact: Any) -> Value:
    if isinstance(fact, dict):
        return Dict(named({key: _as_value(one) for key, one in fact.items()}))
    return Seq(map(_as_value, fact)) if isinstance(fact, list) else Const(fact)


@models.function("torchlint_stubs.facts")
def _facts(it: Interpreter, call: Call) -> Value:
    """A table of `models/facts`. Where a key is unknown or missing, the result is None."""
    name = text(call.value(0)) or ""
    found: Any = facts.load(name) if name in facts.names() else None
    for key in call.args[1:]:
        found = (found or {}).get((text(key) or "").lower())
    return _as_value(found)


@models.function("torchlint_stubs.parameters")
def _parameters(it: Interpreter, method: Value) -> Value | None:
    """The names after `self`."""
    if not isinstance(method, Bound) or not isinstance(method.function, Function):
        return None
    return Seq(Const(one.name.value) for one in method.function.parameters[1:])
