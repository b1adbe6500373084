"""Registers models that work on the cells, in front of the general ones.

Such a model is written with the signature of the real function. A parameter that is annotated
`Value` or `Column` gets that, and any other gets a plain Python value. A call that does not fit
the signature, or a model that raises `Unclear`, goes to the general model.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

from torchlint_assert.data.tables.arrangement import Unclear
from torchlint_assert.data.tables.columns import Column, column_behind
from torchlint_assert.data.tables.literals import as_cells, literal
from torchlint_assert.immutable import replace
from torchlint_assert.models import (
    arrays,  # noqa: F401 (the general models go first)
    python,  # noqa: F401 (the general models go first)
)
from torchlint_assert.models.api import (
    Array,
    Call,
    Const,
    External,
    Instance,
    Interpreter,
    Kind,
    Model,
    Native,
    NativeClass,
    Value,
    models,
)

F = TypeVar("F", bound=Callable[..., Any])
Hook = TypeVar("Hook", bound=Callable[..., "Value | None"])
_signature = cache(inspect.signature)


def attempt(model: Callable[..., Any]) -> Callable[[Interpreter, Call], Any]:
    """Calls a model with its arguments converted, and gives None where it does not apply."""

    def convert(it: Interpreter, value: Value, annotation: str) -> Any:
        if "Column" in annotation:
            return as_cells(it, value)
        if "Value" in annotation or (annotation == "Instance" and isinstance(value, Instance)):
            return value
        found = literal(it, value)
        allowed = (
            annotation.replace("float", "float | int").replace("bool", "bool | int").split(" | ")
        )
        if annotation != "Any" and type(found).__name__.removesuffix("Type") not in allowed:
            raise Unclear
        return found

    def call_it(it: Interpreter, call: Call) -> Any:
        if call.more_args or call.more_kwargs:
            return None
        signature = _signature(model)
        try:
            bound = signature.bind(it, *call.args, **call.kwargs)
        except TypeError:
            return None
        try:
            for name, value in list(bound.arguments.items())[1:]:
                plain = partial(convert, it, annotation=signature.parameters[name].annotation)
                if isinstance(value, dict):
                    bound.arguments[name] = {key: plain(one) for key, one in value.items()}
                elif isinstance(value, tuple):
                    bound.arguments[name] = tuple(map(plain, value))
                else:
                    bound.arguments[name] = plain(value)
            return model(*bound.args, **bound.kwargs)
        except Unclear:
            return None

    return call_it


def without_inplace(call: Call) -> tuple[Call, Any]:
    rest = {name: value for name, value in call.kwargs.items() if name != "inplace"}
    return replace(call, kwargs=rest), call.constant(None, "inplace", False)


def array_method(kinds: str, *names: str) -> Callable[[F], F]:
    """A `Column` that the model returns becomes an array of the receiver's kind."""

    def register(model: F) -> F:
        for kind in kinds.split():
            for name in names:
                general = models.methods.pop((kind, name), None)
                models.method(kind, name)(_on_array(attempt(model), name, general))
        return model

    return register


def _on_array(
    model: Callable[[Interpreter, Call], Any], name: str, general: Native | None
) -> Model:
    def method(it: Interpreter, call: Call) -> Value | None:
        array = call.args[0]
        plain, is_in_place = without_inplace(call)
        if not isinstance(array, Array):
            return None
        outcome = None
        if column_behind(array) is not None and array.node is None and is_in_place is not ...:
            outcome = model(it, plain)
        if outcome is None and general is not None:
            return general.model(it, call)
        if outcome is None:
            member = it.call_with(models.methods[array.kind, "*"], array, External(name))
            return it.call(member, call.rest())
        result: Value = outcome.array(array.kind) if isinstance(outcome, Column) else outcome
        if is_in_place and isinstance(result, Array):
            if result.shape.sizes != array.shape.sizes:
                it.state.write(array.memory, "shape", Const(None))
            return array.overwrite(it, result)
        return result

    return method


def function(*names: str, kind: Kind = "ndarray") -> Callable[[F], F]:
    def register(model: F) -> F:
        for name in names:
            general = models.names.pop(name, None)
            takes_choices = isinstance(general, Native) and general.takes_choices
            models.function(name, takes_choices=takes_choices)(
                _before(attempt(model), general, kind)
            )
        return model

    return register


def class_method(cls: NativeClass, *names: str, kind: Kind = "series") -> Callable[[F], F]:
    def register(model: F) -> F:
        for name in names:
            chained = _before(attempt(model), cls.slots.pop(name, None), kind)
            cls.add(name, Native(f"{cls.name}.{name}", chained, is_method=True))
        return model

    return register


def _before(model: Callable[[Interpreter, Call], Any], general: Value | None, kind: Kind) -> Model:
    def chained(it: Interpreter, call: Call) -> Value | None:
        outcome: Column | Value | None = model(it, call)
        if outcome is None:
            return general.model(it, call) if isinstance(general, Native) else None
        return outcome.array(kind) if isinstance(outcome, Column) else outcome

    return chained


def hook(operation: str) -> Callable[[Hook], Hook]:
    """Registers a model of an operator, a subscript or a cast."""

    def register(model: Hook) -> Hook:
        def guarded(*arguments: Any) -> Value | None:
            try:
                return model(*arguments)
            except Unclear:
                return None

        models.on_data[operation] = guarded
        return model

    return register
