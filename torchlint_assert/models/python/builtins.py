"""Built-in functions, apart from those that iterate."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Callable
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.data.events import FloatsAccepted
from torchlint_assert.data.rows.lifting import HeldDict, HeldList
from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ABSENT,
    CODE,
    FALSE,
    FLOAT64,
    INT64,
    LONGEST_TEXT,
    NONE,
    RECEIVER,
    SCALAR,
    TRUE,
    TUPLE_IS_PLAIN,
    AnyModel,
    Array,
    Bound,
    Call,
    Class,
    Const,
    Descriptor,
    Dict,
    DType,
    External,
    Function,
    Globals,
    Halt,
    Instance,
    Interpreter,
    List,
    Model,
    Module,
    Native,
    Seq,
    Slice,
    Super,
    Unknown,
    Value,
    aliases,
    as_array,
    as_number,
    delete_attribute,
    is_instance,
    key_of,
    models,
    negate,
    number,
    text,
    undecided,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import cast
from torchlint_assert.project.location import Location

_PLAIN_TYPES = {f"builtins.{t.__name__}": t for t in (str, int, float, bool, list, tuple, dict)}


@models.function("builtins.print", "builtins.display", takes_choices=True)
def _print(it: Interpreter, call: Call) -> Value:
    return NONE


@models.function("builtins.len")
def _len(it: Interpreter, value: Value, /) -> Value:
    found = it.length(value)
    if isinstance(found, Const) and (found.origin is None or found.origin.site is None):
        return Const(found.value, it.origin(f"`{CODE}` is {found.value}", found.origin))
    return found


def _converted(value: Const, result: float) -> Const:
    origin = value.origin
    if isinstance(value.value, str) and origin is not None and isinstance(origin.site, Location):
        origin = replace(origin, message=f"this row gives {result}")
    return Const(result, origin)


def _as_number(
    it: Interpreter, value: Value, convert: type[int | float], dtype: DType
) -> Value | None:
    if isinstance(value, Const):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return _converted(value, convert(value.value))
        return None
    if rows.is_per_row(value):
        if convert is int:
            it.emit(FloatsAccepted(value.about))
        exact = rows.apply(
            it, convert.__name__, convert, value, keeps_place=True, promise=rows.Promise.PURE
        )
        what = "a whole number" if convert is int else "a number"
        if exact := exact or rows.failure(it, convert, value, what):
            return exact
    if isinstance(value, Unknown):
        value = value.derived.get(int, value)
    if isinstance(value, Unknown) and convert is int:
        it.emit(FloatsAccepted(value.about))
        return Unknown(value.origin, about=value.about, symbol=value.symbol)
    wanted = replace(dtype, origin=it.origin(f"`{CODE}` gives a Python {convert.__name__}"))
    return as_number(cast(it, replace(as_array(value), shape=SCALAR), wanted))


@models.function("builtins.int")
def _int(it: Interpreter, value: Value = Const(0), /, base: Value | None = None) -> Value | None:
    if base is not None:
        return Unknown(value.origin, about=value.about)
    return _as_number(it, value, int, INT64)


@models.function("builtins.float")
def _float(it: Interpreter, value: Value = Const(0), /) -> Value | None:
    return _as_number(it, value, float, FLOAT64)


models.function("builtins.bool")(lambda it, call: negate(it, negate(it, call.get(0) or NONE)))


@models.function("builtins.abs")
def _abs(it: Interpreter, value: Value, /) -> Value | None:
    if (known := number(value)) is not None:
        return Const(abs(known), value.origin)
    if rows.is_per_row(value):
        return rows.apply(it, abs, abs, value)
    if not isinstance(value, Array):
        return None
    return it.call_with(
        models.lookup("torch.abs" if value.kind == "tensor" else "numpy.abs"), value
    )


@models.function("builtins.round")
@aliases(value="number")
def _round(it: Interpreter, value: Value, ndigits: Value | None = None) -> Value | None:
    if rows.is_per_row(value):
        return rows.apply(it, round, round, value, *([] if ndigits is None else [ndigits]))
    known = number(value)
    is_plain = known is not None and abs(known) < el.INF and ndigits is None
    return Const(round(known or 0), value.origin) if is_plain else None


def _on_characters(function: Callable[[Any], Any]) -> Model:
    return lambda it, call: rows.apply(it, function, function, call.value(0))


models.function("builtins.ord")(_on_characters(ord))
models.function("builtins.chr")(_on_characters(chr))


@models.function("builtins.pow")
def _pow(it: Interpreter, base: Value, exp: Value, mod: Value | None = None) -> Value | None:
    return it.binary("**", base, exp) if mod is None else None


@models.function("builtins.slice")
def _slice(it: Interpreter, call: Call) -> Value | None:
    return Slice(NONE, call.args[0]) if len(call.args) == 1 else Slice(*call.args[:3])


def _plain_types(kind: Value) -> tuple[type, ...]:
    names = [getattr(one, "name", "") for one in (isinstance(kind, Seq) and kind.exact) or [kind]]
    found = tuple(_PLAIN_TYPES[name] for name in names if name in _PLAIN_TYPES)
    return found if len(found) == len(names) else ()


def _is_of(value: object, types: tuple[type, ...]) -> bool:
    return isinstance(value, types) and type(value) is not rows.Members


@models.function("builtins.isinstance")
def _isinstance(it: Interpreter, value: Value, kind: Value, /) -> Value:
    if rows.is_per_row(value) and (types := _plain_types(kind)):
        exact = rows.apply(it, (isinstance, types), lambda v: _is_of(v, types), value)
        if exact is not None:
            return exact
    known = is_instance(it, value, kind)
    if isinstance(value, Array) and value.absence and known is not None:
        as_none = is_instance(it, NONE, kind)
        if bool(as_none) != known:
            return undecided(value.absence, ~1 if known else 1)
    if known is None and isinstance(value, Unknown):
        return undecided(value.subject(("isinstance", key_of(kind) or kind)))
    return Unknown() if known is None else Const(known)


@models.function("builtins.callable")
def _callable(it: Interpreter, value: Value, /) -> Value | None:
    if isinstance(value, Function | Class | Native | Bound):
        return TRUE
    if isinstance(value, Instance) and value.cls.find("__call__"):
        return TRUE
    return FALSE if isinstance(value, Const | Seq | List) else None


@models.function("builtins.type")
def _type(it: Interpreter, value: Value, bases: Value | None = None, /) -> Value | None:
    if bases is not None:
        return None
    if isinstance(value, Instance) and not value.cls.is_opaque:
        return value.cls
    if isinstance(value, Const):
        found = models.lookup(f"builtins.{type(value.value).__name__}")
        return found if isinstance(found, Native) else None
    # The containers of libraries are subclasses.
    is_plain = type(value) in (List, Dict, HeldList, HeldDict)
    if is_plain and isinstance(value, List | Dict) and value.kind in ("list", "set", "dict"):
        return models.lookup(f"builtins.{value.kind}")
    is_tuple = type(value) is Seq and value.kind == "tuple" and not value.fields
    if is_tuple and it.assumes(TUPLE_IS_PLAIN, for_bounds=True):
        return models.lookup("builtins.tuple")
    return None


def _has(it: Interpreter, owner: Value, name: str) -> Value:
    if isinstance(owner, Unknown):
        return undecided(owner.subject(("has", name)))
    known = owner.has_attribute(name)
    if isinstance(owner, Class | Module | External):
        known = not isinstance(owner.attribute(it, name), External | None) or None
    return Unknown() if known is None else Const(known)


@models.function("builtins.hasattr")
def _hasattr(it: Interpreter, owner: Value, attribute: Value, /) -> Value | None:
    name = text(attribute)
    return None if name is None else _has(it, owner, name)


@models.function("builtins.getattr")
def _getattr(
    it: Interpreter, owner: Value, attribute: Value, default: Value = ABSENT, /
) -> Value | None:
    name = text(attribute)
    if name is None:
        return Unknown(attribute.origin)
    if default is ABSENT:
        return it.attribute(owner, name)
    return it.branch(_has(it, owner, name), lambda: it.attribute(owner, name), lambda: default)


@models.function("builtins.setattr", takes_choices=True)
def _setattr(it: Interpreter, target: Value, attribute: Value, value: Value, /) -> Value:
    name = text(attribute)
    if not name:
        it.forget(target)
    else:
        it.for_options(target, lambda owner: owner.set_attribute(it, name, value))
    return NONE


@models.function("builtins.object.__setattr__", takes_choices=True)
def _store(it: Interpreter, owner: Value, attribute: Value, value: Value, /) -> Value:
    name = text(attribute)
    if name and isinstance(owner, Instance):
        owner.store(it, name, value)
    else:
        it.forget(owner)
    return NONE


@models.function("builtins.delattr", takes_choices=True)
def _delattr(it: Interpreter, owner: Value, attribute: Value, /) -> Value:
    if name := text(attribute):
        delete_attribute(it, owner, name)
    else:
        it.forget(owner)
    return NONE


@models.function("builtins.vars", "builtins.locals")
def _vars(it: Interpreter, object: Value | None = None, /) -> Value | None:
    scope = it.frame.scope
    owner = object or (scope.module if scope.parent is None else None)
    return owner and it.attribute(owner, "__dict__")


models.function("builtins.globals")(
    lambda it, call: it.attribute(it.frame.scope.module, "__dict__")
)


def _parse_literal(source: str) -> object:
    if len(source) > LONGEST_TEXT:
        raise ValueError
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = ast.literal_eval(source.strip())
    except (SyntaxError, MemoryError) as error:
        raise ValueError from error
    return rows.Members(sorted(found)) if isinstance(found, set) else found


@models.function("ast.literal_eval")
def _literal(it: Interpreter, node_or_string: Value) -> Value | None:
    """A literal is parsed. Nothing in it is run."""
    return rows.apply(
        it,
        _parse_literal,
        _parse_literal,
        node_or_string,
        keeps_place=True,
        promise=rows.Promise.PURE,
    )


@models.function("builtins.eval")
def _eval(it: Interpreter, source: Value, /, globals: Value | None = None) -> Value:
    """A dotted name is looked up. Nothing else is evaluated."""
    if rows.is_per_row(source):
        return _literal(it, source) or Unknown(about=source.about)
    first, *rest = (text(source) or "").split(".")
    if globals is not None or not all(part.isidentifier() for part in (first, *rest)):
        if "(" in (written := text(source) or ""):
            # It makes a call, which may change whatever the text names.
            named = map(it.frame.scope.find, dict.fromkeys(re.findall(r"(?<![.\w])\w+", written)))
            it.call(Unknown(), Call([one.current(it) for one in (*named, globals) if one]))
        return Unknown()
    found = it.frame.scope.find(first) or Unknown()
    for name in rest:
        found = it.attribute(found, name)
    return found.current(it)


@models.function("builtins.exec")
def _exec(it: Interpreter, call: Call) -> Value:
    Globals(it.frame.scope.module).forget(it)
    return NONE


@models.function("builtins.__torchlint_run__")
def _run_script(it: Interpreter, path: Value, /) -> Value:
    it.importer.run_script(text(path) or "")
    return NONE


@models.function("builtins.super")
def _super(
    it: Interpreter, owner: Value | None = None, receiver: Value | None = None, /
) -> Value | None:
    owner = owner or it.frame.scope.find("__class__")
    receiver = receiver or it.frame.scope.find(RECEIVER.key)
    return Super(owner, receiver) if isinstance(owner, Class) and receiver else None


@models.function("builtins.exit", "builtins.quit", "sys.exit", "os._exit")
@aliases(code="status")
def _exit(it: Interpreter, code: Value = NONE) -> Value:
    if code.truth(it):
        it.fail()
    raise Halt


def _descriptor(kind: str) -> AnyModel:
    def model(it: Interpreter, function: Value, /) -> Value:
        return Descriptor(kind, function, None)

    return model


@models.function("builtins.property")
def _property(
    it: Interpreter,
    fget: Value,
    fset: Value | None = None,
    fdel: Value | None = None,
    doc: Value | None = None,
) -> Value:
    return Descriptor("property", fget, fset)


models.function("functools.cached_property")(_descriptor("cached_property"))
models.function("builtins.staticmethod")(_descriptor("staticmethod"))
models.function("builtins.classmethod")(_descriptor("classmethod"))
