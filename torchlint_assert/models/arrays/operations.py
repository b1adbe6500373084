"""Registers one model as a method and as a function, for torch, NumPy and pandas alike."""

from __future__ import annotations

from collections.abc import Callable

from torchlint_assert.data.packing import array_from
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    NONE,
    NOTHING,
    AnyModel,
    Array,
    Call,
    Elements,
    External,
    Interpreter,
    Kind,
    M,
    Model,
    Reads,
    Seq,
    Shape,
    Unknown,
    Value,
    as_array,
    bound,
    declared,
    is_none,
    is_same,
    leaves,
    models,
    reads_of,
    record,
    record_unseen,
)

Operation = Callable[[Interpreter, Array, Call], "Value | None"]
ARRAYS = "tensor ndarray series"
LIBRARIES: dict[str, Kind] = {"torch": "tensor", "numpy": "ndarray"}
_NUMPY_NAMES = {"dim": "axis", "dims": "axes", "keepdim": "keepdims"}
_MUTATING = ("fill", "put", "sort", "resize", "itemset", "partition", "update")
_RESHAPING = ("squeeze", "unsqueeze", "t", "transpose", "swapaxes", "resize", "resize_as")
"""The other operations keep a tensor's shape when they work in place."""

models.types.update(
    {
        "torch.Tensor": "array.tensor",
        "numpy.ndarray": "array.ndarray",
        "pandas.Series": "array.series",
    }
)
models.mutators.update(
    f"numpy.{name}"
    for name in ("put", "place", "putmask", "copyto", "nditer", "fill_diagonal", "put_along_axis")
)


def operation(
    *names: str,
    on_unknown: bool = False,
    inplace_at: int | None = None,
    shared: int | None = None,
    works_alike_in_place: bool = True,
) -> Callable[[M], M]:
    """`on_unknown` is for names that only arrays have, so that any receiver is taken for one.

    `inplace_at` is the position of that parameter, counted as the model counts its own.
    `shared` is the number of positions on which NumPy and pandas agree with torch, if not all.
    Without `works_alike_in_place`, the form that ends in an underscore needs a model of its own.
    """

    def register(written: M) -> M:
        model = bound(written, 2, _NUMPY_NAMES)
        for name in names:
            if (parameters := declared(model)) is not None:
                models.signatures[f"operation.{name}"] = parameters
            for module in ("torch", "torch.nn.functional", "torch.special"):
                models.function(f"{module}.{name}")(as_model(model, "tensor", inplace_at))
            models.function(f"numpy.{name}")(as_model(model, "ndarray", shared=shared))
            models.method(f"{ARRAYS} {'unknown' * on_unknown}", name)(
                as_model(model, None, shared=shared)
            )
            if works_alike_in_place:
                models.method("tensor", f"{name}_")(as_model(_in_place(model, name), None))
        return written

    return register


def as_model(
    written: AnyModel, kind: Kind | None, inplace_at: int | None = None, shared: int | None = None
) -> Model:
    model = bound(written, 2, _NUMPY_NAMES)

    def call_it(it: Interpreter, call: Call) -> Value | None:
        operand = array_from(it, call.value(0, "input", "a", "x"), kind or "tensor")
        if kind is not None and operand.kind not in (kind, "scalar", "series"):
            operand = replace(operand, kind=kind)
        rest = call.rest()
        if shared is not None and operand.kind != "tensor":
            rest = replace(rest, args=rest.args[:shared])  # The others stay unread.
        chosen = _in_place(model) if rest.constant(inplace_at, "inplace") is True else model
        outcome = chosen(it, operand, rest)
        if not call.kwargs and kind != "ndarray":
            return outcome
        if not is_none(call.kwargs.get("dtype", NONE)) and isinstance(outcome, Array):
            outcome = as_array(
                it.call(models.methods["tensor", "type"], Call([outcome, call.kwargs["dtype"]]))
            )
        # NumPy's functions take `out` by position too, after all that a model reads.
        last = call.args[-1] if kind == "ndarray" and len(call.args) > 2 else None
        is_out = isinstance(last, Array) and (call.discarded or last.memory is operand.memory)
        target = last if is_out else call.kwargs.get("out")
        return (target and written_to(it, target, outcome)) or outcome

    positions, keywords = reads_of(declared(model) or ())
    positions = positions if shared is None else min(positions, shared)
    vars(call_it)["reads"] = Reads(1 + positions, keywords | {"inplace"})
    return call_it


def written_to(it: Interpreter, target: Value | None, outcome: Value | None) -> Array | None:
    """An `out` argument takes the values, and the shape, of the result."""
    if isinstance(target, Seq) and len(target.exact or ()) == 1:
        target = target.each()
    if not isinstance(target, Array):
        for part in leaves([target] if isinstance(target, Seq) else []):
            if isinstance(part, Array):
                part.overwrite(it, Unknown())
        return None
    if not isinstance(outcome, Array) or not _is_same_shape(outcome.shape, target.shape):
        it.state.write(target.memory, "shape", Unknown())
    return as_array(target.overwrite(it, outcome or Unknown()).current(it))


def _in_place(model: Operation, name: str = "") -> Operation:
    def change(it: Interpreter, array: Array, call: Call) -> Value:
        outcome = model(it, array, call)
        return changed_in_place(it, array, outcome or _unfollowed(it, array, call), name)

    return change


def changed_in_place(it: Interpreter, array: Array, outcome: Value, name: str) -> Value:
    """After a change of shape, only the result knows it: a view cannot be told from an alias."""
    changed = array.overwrite(it, outcome)
    may_reshape = name.rstrip("_") in _RESHAPING
    if may_reshape and not _is_same_shape(as_array(outcome).shape, array.shape):
        layout = Unknown()
        it.state.write(array.memory, "shape", layout)
        changed = replace(changed, shape=as_array(outcome).shape, layout=layout)
    return changed.current(it)


def _is_same_shape(new: Shape, old: Shape) -> bool:
    pairs = map(is_same, new.sizes[::-1], old.sizes[::-1])
    return new.rank == old.rank and len(new.sizes) >= len(old.sizes) and all(pairs)


def _unfollowed(it: Interpreter, array: Array, call: Call) -> Unknown:
    return Unknown(graph=record_unseen(it, [array, *call.everything()], always=False))


def result(
    it: Interpreter, array: Array, elements: Elements, shape: Shape | None = None, *others: Value
) -> Array:
    """A new array that is computed from one, differentiably."""
    node = record(it, (array, *others)) if array.kind == "tensor" else None
    return array.fresh(elements=elements, shape=shape or array.shape, node=node)


@models.method(f"{ARRAYS} scalar", "*")
def _unmodelled_member(it: Interpreter, call: Call) -> Value:
    member = call.args[1]
    array, name = as_array(call.args[0]), member.name if isinstance(member, External) else ""
    return _Gradient(array) if name == "grad" else _Member(array, name)


class _Member(Unknown):
    """An attribute or method of an array that has no model."""

    __slots__ = ("_array", "_is_mutator", "_takes_memory")

    def __init__(self, array: Array, name: str) -> None:
        is_about_values = name not in ("grad", "device", "is_cuda", "requires_grad")
        super().__init__(
            array.origin,
            about=array.about if is_about_values else NOTHING,
            graph=array.node if is_about_values else None,
            library={"tensor": "torch", "series": "pandas"}.get(array.kind, "numpy"),
        )
        self._array = array
        self.holds = [array] if models.gives_view(name) else None
        self._is_mutator = name.endswith("_") or (array.kind != "tensor" and name in _MUTATING)
        self._takes_memory = name == "set_"

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        """As in `array.flat[n] = 0`."""
        if self.about:
            self._array.overwrite(it, Unknown())

    def call(self, it: Interpreter, call: Call) -> Value | None:
        if self._is_mutator or call.constant(None, "inplace", False) is not False:
            it.state.write(self._array.memory, "shape", Unknown())
            changed = self._array.overwrite(it, _unfollowed(it, self._array, call))
            if self._takes_memory:
                changed.memory.share(as_array(call.value(0, "source")))
            return changed.current(it)
        return None


class _Gradient(_Member):
    """It may be None. Whatever computes with it has a tensor of the weights' shape."""

    __slots__ = ("_values",)

    def __init__(self, weights: Array) -> None:
        super().__init__(weights, "grad")
        self._values = self.derived["array", "tensor"] = Array("tensor", weights.shape)

    def attribute(self, it: Interpreter, name: str) -> Value:
        return self if name == "data" else super().attribute(it, name)

    def binary(self, it: Interpreter, op: str, other: Value, reflected: bool) -> Value:
        return it.binary(op, *((other, self._values) if reflected else (self._values, other)))
