"""Binds a call to a model that is written with the real function's signature.

    def _pad(it, input: Value, pad: Value, mode: Value = UNHANDLED, value: Value | None = None): ...

An argument that is absent gets the default, and one that may be among unseen `*args` or `**kwargs`
is unknown. Where the default is None, so is an explicit None. A parameter that the model declares
and does not use is one that changes nothing it says. Any other argument makes the result unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

from torchlint_assert.domain.values import Call, Const, Unknown, Value, is_none

AnyModel = Callable[..., "Value | None"]
M = TypeVar("M", bound=AnyModel)
_F = TypeVar("_F", bound=Callable[..., object])
UNHANDLED: Value = Const(None)
"""The default of a parameter that only holds a position. Giving it makes the result unknown."""
ABSENT: Value = Const(None)
"""The default of a parameter for which an explicit None means something else. Test it with `is`."""
_REQUIRED: Value = Const(None)
_VARARGS, _VARKEYWORDS = 0x04, 0x08


class Parameter(NamedTuple):
    names: tuple[str, ...]
    """Its own first, and then its aliases."""
    position: int | None
    takes_keyword: bool
    default: Value | None


def aliases(**others: str) -> Callable[[_F], _F]:
    """Further names of parameters, as in `dim="axis"`. Several are split on spaces."""

    def note(model: _F) -> _F:
        vars(model)["aliases"] = others
        return model

    return note


def parameters_of(
    model: object, leading: int, usual: Mapping[str, str] | None = None
) -> tuple[Parameter, ...] | None:
    """Those after the first `leading`. None for a model that takes the whole call instead."""
    if (
        not isinstance(model, FunctionType)
        or model.__name__ == "<lambda>"
        or declared(model) is not None
    ):
        return None
    code = model.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if "call" in names or "Call" in model.__annotations__.values():
        return None
    if code.co_flags & (_VARARGS | _VARKEYWORDS):
        raise TypeError(f"{model.__qualname__} must take a `Call`, as its arguments are open")
    last = zip(names[: code.co_argcount][::-1], (model.__defaults__ or ())[::-1], strict=False)
    defaults = dict(last) | (model.__kwdefaults__ or {})
    others = {**(usual or {}), **vars(model).get("aliases", {})}
    return tuple(
        Parameter(
            (name, *others.get(name, "").split()),
            number - leading if number < code.co_argcount else None,
            number >= code.co_posonlyargcount,
            defaults.get(name, _REQUIRED),
        )
        for number, name in enumerate(names)
        if number >= leading
    )


def bound(model: AnyModel, leading: int, usual: Mapping[str, str] | None = None) -> AnyModel:
    """The model as one that takes `leading` values, the interpreter first, and then the call."""
    parameters = parameters_of(model, leading, usual)
    if parameters is None:
        return model
    by_position = [one for one in parameters if one.position is not None]
    by_keyword = [one for one in parameters if one.position is None]
    # Between these counts, Python's own binding of positional arguments does the same.
    most = sum(takewhile(bool, (one.default not in (UNHANDLED, None) for one in by_position)))
    least = sum(one.default is _REQUIRED for one in by_position)
    if any(one.default is _REQUIRED for one in by_keyword):
        most = -1

    def call_it(*given: Any) -> Value | None:
        call = given[-1]
        if least <= len(call.args) <= most and not (
            call.kwargs or call.more_args or call.more_kwargs
        ):
            return model(*given[:-1], *call.args)
        keywords = {one.names[0]: _argument(call, one) for one in by_keyword}
        return model(*given[:-1], *[_argument(call, one) for one in by_position], **keywords)

    vars(call_it)["parameters"] = parameters
    return call_it


def declared(model: object) -> tuple[Parameter, ...] | None:
    """The parameters of a model that `bound` has made."""
    return getattr(model, "parameters", None)


def always_read(parameters: Sequence[Parameter]) -> int:
    """How many leading positions a model reads whatever it is given."""
    handled = (one.position is not None and one.default is not UNHANDLED for one in parameters)
    return sum(takewhile(bool, handled))


class Reads(NamedTuple):
    """The arguments that a model reads whenever it is given them."""

    positions: int
    keywords: frozenset[str]


READS_NOTHING = Reads(0, frozenset())


def reads_of(parameters: Sequence[Parameter]) -> Reads:
    handled = (one for one in parameters if one.takes_keyword and one.default is not UNHANDLED)
    return Reads(always_read(parameters), frozenset(one.names[0] for one in handled))


def _argument(call: Call, parameter: Parameter) -> Value | None:
    names, position, takes_keyword, default = parameter
    if default is UNHANDLED:
        return default  # It stays unread, which `unread_arguments` notices.
    found = call.get(position, *names) if takes_keyword else call.get(position)
    if found is None or (default is None and is_none(found)):
        return Unknown() if default is _REQUIRED else default
    return found


def plain(value: Value | None) -> Any:
    """An argument's Python value, or `...` if it is not known."""
    return None if value is None else value.value if isinstance(value, Const) else ...
