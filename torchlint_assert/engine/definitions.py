"""`def` and `class` statements, and their decorators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import libcst as cst

from torchlint_assert.domain.assumptions import DEFINITION_UNCHANGED
from torchlint_assert.domain.joining import any_of_values
from torchlint_assert.domain.objects import (
    DEFINED_CLASS,
    Class,
    Descriptor,
    Function,
    Instance,
    Scope,
)
from torchlint_assert.domain.state_fields import StateField
from torchlint_assert.domain.values import Call, Const, External, Native, Unknown, Value
from torchlint_assert.engine.escape import call_unseen
from torchlint_assert.engine.expressions import function_of
from torchlint_assert.engine.implicit_calls import calls_back
from torchlint_assert.project.source import Site, walk

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_STEPS_FOR_A_DECORATOR = 500
FINISH_CLASS = StateField("finish", Native)
_METACLASS = StateField("metaclass", Value)
_EMPTY_BASES = ("builtins.object", "abc.", "typing.")


def define_function(it: Interpreter, node: cst.FunctionDef) -> None:
    function = function_of(it, node)
    if not it.frame.scope.is_class:
        it.note_definition(function)
    it.assign(node.name, _decorated(it, node.decorators, function))


def define_class(it: Interpreter, node: cst.ClassDef) -> None:
    bases = [found for base in node.bases if (found := _base(it, base.value))]
    cls = Class(node.name.value, bases)
    cls.has_unseen_base |= any(
        isinstance(base, Unknown | External) and not _is_well_known(it, base) for base in bases
    )
    stub, outer = it.frame.unit.stub, it.frame.scope
    cls.stub_module = stub and stub.module
    scope = it.frame.scope = Scope(outer.module, outer, is_class=True)
    DEFINED_CLASS.start(scope, cls)
    try:
        it.execute(node.body)
    finally:
        it.frame.scope = outer
    cls.slots.update({scope.mangled(name): value for name, value in scope.slots.items()})
    names = (part for base in node.bases for part in walk(base) if type(part) is cst.Name)
    cls.has_virtual_members = any(name.value == "Protocol" for name in names)
    cls.is_called_back |= any(map(calls_back, bases))
    del cls.slots[DEFINED_CLASS.key]
    for line in node.body.body:
        for statement in line.body if isinstance(line, cst.SimpleStatementLine) else [line]:
            if isinstance(statement, cst.AnnAssign) and isinstance(statement.target, cst.Name):
                cls.fields.append(statement.target.value)
                cls.annotations[statement.target.value] = Site(it.frame.unit, statement), outer
    it.note_definition(cls)
    _announce(it, node, cls)
    # A library's base class may make something else of the class, as a metaclass does.
    it.node, finish = node.name, cls.find(FINISH_CLASS.key)
    made = cls if finish is None else it.call_with(finish, cls, *bases)
    site = Site(it.frame.unit, node.name)
    if _has_unseen_hook(it, node, cls) and not it.assumes(
        DEFINITION_UNCHANGED, site, for_bounds=True
    ):
        # If it is left as it is, its methods still have their effects.
        made = any_of_values([made, Unknown()])
    it.assign(node.name, _decorated(it, node.decorators, made))


def _announce(it: Interpreter, node: cst.ClassDef, cls: Class) -> None:
    """Python tells a new class's descriptors their names, and then its bases of it."""
    it.node = node.name
    for name, member in list(cls.slots.items()):
        if isinstance(member, Instance):
            cls.has_descriptors |= member.cls.find("__set__") is not None
            member.invoke(it, "__set_name__", cls, Const(name))
    hook = cls.find("__init_subclass__", after=cls)
    hook = hook.function if isinstance(hook, Descriptor) else hook
    if isinstance(hook, Function):
        given = {one.keyword.value: one.value for one in node.keywords if one.keyword}
        keywords = {name: it.evaluate(one) for name, one in given.items() if name != "metaclass"}
        it.node = node.name
        it.call(hook, Call([cls], keywords))


def _base(it: Interpreter, node: cst.BaseExpression) -> Value | None:
    base = it.evaluate(node.value if isinstance(node, cst.Subscript) else node)
    if isinstance(base, Native):
        return it.models.bases.get(base.name, base)
    return None if isinstance(base, External) and base.name.startswith(_EMPTY_BASES) else base


def _has_unseen_hook(it: Interpreter, node: cst.ClassDef, cls: Class) -> bool:
    """An unseen base, a metaclass or `__getattribute__` may make anything of a class."""
    for keyword in node.keywords:
        if keyword.keyword is not None and keyword.keyword.value == "metaclass":
            _METACLASS.start(cls, it.evaluate(keyword.value))
    metaclass = cls.find(_METACLASS.key)
    for base in metaclass.mro if isinstance(metaclass, Class) else ():
        for method in () if base.is_native else base.slots.values():
            it.implicit_calls.watch(method, metaclass)
    hooks = [cls.find("__getattribute__"), metaclass]
    return cls.has_unseen_base or any(
        hook is not None and not _is_well_known(it, hook) for hook in hooks
    )


def _is_well_known(it: Interpreter, wrapper: Value) -> bool:
    if isinstance(wrapper, Unknown):
        return it.models.is_harmless(wrapper.library)
    if isinstance(wrapper, External):
        return it.models.is_harmless(wrapper.name)
    return isinstance(wrapper, Native) or (isinstance(wrapper, Class) and wrapper.is_native)


def _decorated(it: Interpreter, decorators: Sequence[cst.Decorator], value: Value) -> Value:
    for decorator in reversed(decorators):
        if it.draft is not None and it.draft.leaves_out(decorator.decorator):
            continue
        wrapper = it.evaluate(decorator.decorator)
        it.node = decorator.decorator
        result = None if isinstance(wrapper, Unknown | External) else _applied(it, wrapper, value)
        it.node = decorator.decorator
        if result is not None:
            value = result
        elif not _is_well_known(it, wrapper) and not it.assumes(
            DEFINITION_UNCHANGED, for_bounds=True
        ):
            value = call_unseen(it, Unknown(), Call([value]))
    return value


def _applied(it: Interpreter, wrapper: Value, value: Value) -> Value | None:
    is_followed = not it.is_exhausted
    with it.apart(_STEPS_FOR_A_DECORATOR if is_followed else 0):
        result = it.call(wrapper, Call([value]))
        return None if isinstance(result, Unknown) or (is_followed and it.is_exhausted) else result
