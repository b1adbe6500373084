"""Random draws whose chances come from a tensor."""

from __future__ import annotations

from torchlint_assert.models.api import (
    CODE,
    INT64,
    Array,
    Const,
    Interpreter,
    Value,
    any_of,
    as_array,
    as_size,
    models,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.operations import operation
from torchlint_assert.models.arrays.reductions import picks
from torchlint_assert.models.events import Activation, Sampled


@operation("bernoulli", works_alike_in_place=False)
def _bernoulli(it: Interpreter, array: Array, p: Value | None = None) -> Value:
    given = as_array(p or array)
    it.emit(Sampled("bernoulli", given))
    chance = given.elements
    is_open = any(0 < value < 1 for value in chance.seen)
    origin = it.origin(f"`{CODE}` draws 0 or 1")
    about = el.new_root() | chance.about
    elements = el.one_of(
        (0, 1), origin, about=about, witnessed=is_open, everywhere=chance.everywhere
    )
    return array.fresh(elements=elements, node=any_of(given.node))


@models.method("tensor", "bernoulli_")
def _bernoulli_in_place(it: Interpreter, tensor: Value, /, p: Value = Const(0.5)) -> Value:
    """Unlike `bernoulli`, it never takes its chances from the tensor itself."""
    array = as_array(tensor)
    return array.overwrite(it, _bernoulli(it, array, p))


@operation("multinomial", on_unknown=True)
def _multinomial(
    it: Interpreter, array: Array, num_samples: Value, replacement: Value | None = None
) -> Value:
    it.emit(Sampled("multinomial", array))
    is_open = array.origin is not None and array.origin.maker == Activation("softmax", is_open=True)
    elements = picks(it, array, array.shape.size(-1), is_open=is_open)
    shape = array.shape.with_last(as_size(num_samples))
    return Array("tensor", shape, INT64, elements)


@operation("poisson")
def _poisson(it: Interpreter, array: Array, generator: Value | None = None) -> Value:
    it.emit(Sampled("poisson", array))
    return array.fresh(
        elements=el.bounded(0, el.INF, is_whole=True, about=el.new_root()), node=any_of(array.node)
    )
