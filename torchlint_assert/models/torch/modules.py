"""`nn.Module`: calling one, and its hooks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TypeGuard

from torchlint_assert.data.events import FloatsAccepted
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    NONE,
    Call,
    CalledUnseen,
    Const,
    Dict,
    Escaped,
    Event,
    Instance,
    Interpreter,
    List,
    Mutable,
    Seq,
    StateField,
    Unknown,
    Value,
    differ,
    is_none,
    models,
    named,
    plain,
    text,
)
from torchlint_assert.models.events import LayerInput, Sized

LAYERS = StateField("layers", List)
"""What a container lists."""
HOOKS = StateField("hooks", Seq)
PRE_HOOKS = StateField("pre_hooks", Seq)
_HOOK_FIELDS = {"forward_pre": PRE_HOOKS, "forward": HOOKS}
NnModule = models.define(
    "torch.nn.Module", also=["torch.nn.modules.Module", "torch.nn.modules.module.Module"]
)
NnModule.hooks = ("_call_impl", "_wrapped_call_impl")


def is_module(value: Value) -> TypeGuard[Instance]:
    return isinstance(value, Instance) and NnModule in value.cls.mro


@NnModule.method("__init__")
def _nothing(it: Interpreter, module: Instance, call: Call) -> Value:
    return NONE


@NnModule.method("__call__")
def _call(it: Interpreter, module: Instance, call: Call) -> Value:
    if module.cls.is_native and LAYERS.key not in module.slots:
        return _forward(it, module, call)
    return it.memo.call(it, module, call, partial(_forward, it, module, call), _is_routine)


def _is_routine(event: Event) -> bool:
    if isinstance(event, LayerInput):
        return not differ(event.needed, event.given.shape.size(event.axis))
    if isinstance(event, Escaped):
        return not event.may_be_users_code and not event.may_be_stored
    return isinstance(event, (CalledUnseen, FloatsAccepted, Sized))


def _forward(it: Interpreter, module: Instance, call: Call) -> Value:
    if PRE_HOOKS.key in module.slots or PRE_HOOKS.key in it.externals.slots:
        call = _before(it, module, call)
    output = it.call(it.attribute(module, "forward"), call)
    is_hooked = HOOKS.key in module.slots or HOOKS.key in it.externals.slots
    return _after(it, module, call, output) if is_hooked else output


def _before(it: Interpreter, module: Instance, call: Call) -> Call:
    for hook in (*_hooks(it, it.externals, PRE_HOOKS), *_hooks(it, module, PRE_HOOKS)):
        if not is_none(it.call_with(hook, module, Seq(call.args), *_keywords(hook, call))):
            args = [Unknown(graph=argument.graph) for argument in call.args]
            is_renamed = isinstance(hook, _WithKeywords)
            call = Call(args, more_kwargs=True) if is_renamed else replace(call, args=args)
    return call


def _after(it: Interpreter, module: Instance, call: Call, output: Value) -> Value:
    for hook in (*_hooks(it, it.externals, HOOKS), *_hooks(it, module, HOOKS)):
        returned = it.call_with(hook, module, Seq(call.args), *_keywords(hook, call), output)
        output = _hooked(it, returned, output)
    return output


@dataclass(frozen=True, slots=True, eq=False)
class _WithKeywords(Value):
    """A hook that is given the call's keywords too."""

    function: Value

    def call(self, it: Interpreter, call: Call) -> Value:
        return it.call(self.function, call)


def _keywords(hook: Value, call: Call) -> list[Value]:
    return [Dict(named(call.kwargs))] if isinstance(hook, _WithKeywords) else []


def _hooks(it: Interpreter, holder: Mutable, field: StateField[Seq]) -> Sequence[Value]:
    """Those for every module are held by `it.externals`."""
    if (held := holder.slots.get(field.key)) is None:
        return ()
    found = it.iterate(held.current(it)).exact
    return [Unknown()] if found is None else found


def _hooked(it: Interpreter, returned: Value, output: Value) -> Value:
    return it.spread(returned, lambda one: output if is_none(one) else one)


_HookHandle = models.define("torch.utils.hooks.RemovableHandle")


def _register_hooks(kind: str, field: StateField[Seq]) -> None:
    def add(
        it: Interpreter, holder: Mutable, hook: Value, is_first: object, has_keywords: object
    ) -> Value:
        if ... in (is_first, has_keywords):
            hook = Unknown()
        hook = _WithKeywords(hook) if has_keywords is True else hook
        others = _hooks(it, holder, field)
        field.write(it, holder, Seq([hook, *others] if is_first is True else [*others, hook]))
        return Instance(_HookHandle, module=holder, kind=Const(kind), hook=hook)

    @NnModule.method(f"register_{kind}_hook")
    def _to_one(
        it: Interpreter,
        module: Instance,
        hook: Value,
        *,
        prepend: Value | None = None,
        with_kwargs: Value | None = None,
    ) -> Value:
        return add(it, module, hook, plain(prepend), plain(with_kwargs))

    @models.function(f"torch.nn.modules.module.register_module_{kind}_hook")
    def _to_all(it: Interpreter, call: Call) -> Value:
        """Only one of the two kinds takes `with_kwargs`."""
        return add(
            it, it.externals, call.value(0, "hook"), False, call.constant(None, "with_kwargs")
        )


for _kind, _field in _HOOK_FIELDS.items():
    _register_hooks(_kind, _field)


@_HookHandle.method("remove")
def _remove_hook(it: Interpreter, handle: Instance) -> Value:
    module, kind = handle.slots.get("module"), text(handle.slots.get("kind"))
    if isinstance(module, Mutable) and (field := _HOOK_FIELDS.get(kind or "")):
        left = (hook for hook in _hooks(it, module, field) if hook is not handle.slots["hook"])
        field.write(it, module, Seq(left))
    return NONE


@NnModule.method(
    "to",
    "cuda",
    "cpu",
    "float",
    "half",
    "double",
    "bfloat16",
    "type",
    "share_memory",
    "to_empty",
    "compile",
)
def _itself(it: Interpreter, module: Instance, call: Call) -> Value:
    return module
