"""Calling the user's functions, library models, and code that we cannot see."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import libcst as cst

from torchlint_assert.domain import gaps
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.assumptions import (
    COROUTINE_RUNS_AT_ONCE,
    GENERATOR_INPUTS_STAY,
    Reliance,
)
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.dicts import Dict, named
from torchlint_assert.domain.objects import DEFINED_CLASS, Function, Instance, Scope
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.state import Confluence, Halt
from torchlint_assert.domain.state_fields import StateField
from torchlint_assert.domain.values import NONE, Call, Choice, Const, Native, Unknown, Value
from torchlint_assert.engine import remarking, stub_calls
from torchlint_assert.engine.escape import call_unseen, skip
from torchlint_assert.engine.function_facts import FunctionFacts, facts_of
from torchlint_assert.engine.generators import generate
from torchlint_assert.engine.inputs import Inputs, inputs_of
from torchlint_assert.engine.stated.hooks import annotate_parameters, annotated_result
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.project.source import Site, StubUnit, Unit

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter
    from torchlint_assert.engine.jumps import Barrier
    from torchlint_assert.engine.loops import Loop

RECEIVER = StateField("self", Value)
"""In the scope of a method."""
_DEEPEST_CALL = 40
_MOST_RECURSIONS = 2
_DEEPEST_WALK = 8
_MOST_SPLIT_ARGUMENTS = 2


@dataclass(slots=True)
class Frame:
    unit: Unit
    scope: Scope
    exit: Confluence | None = None
    yielded: List | None = None
    outer_loops: int = 0
    on_yield: Callable[[Value], None] | None = None
    """Runs the body of a `with` statement, for a generator that is a context manager."""
    barrier: Barrier | None = None
    function: Function | None = None
    caller: Frame | None = None
    unsteady: Callable[[], Inputs] = dict
    """What may change while a generator waits at a `yield`."""

    def may_leave(self, loops: Sequence[Loop]) -> None:
        for loop in loops[self.outer_loops :]:
            loop.may_stop_early = True


def call_native(it: Interpreter, native: Native, call: Call, splits: int = 0) -> Value:
    choice = None
    if not native.takes_choices and splits < _MOST_SPLIT_ARGUMENTS:
        for value in call.everything():
            if type(value) is Choice:
                choice = value
                break
    if choice is None:
        if it.options.uses is not None and it.root is None:
            it.options.note_call(it.node, native.name, call)
        return native.model(it, call) or call_unseen(it, native, call)

    def with_option(option: Value) -> Value:
        args = [option if value is choice else value.current(it) for value in call.args]
        kwargs = {k: option if v is choice else v.current(it) for k, v in call.kwargs.items()}
        return call_native(it, native, replace(call, args=args, kwargs=kwargs), splits + 1)

    return it.spread(choice, with_option)


def _walks_a_dict(it: Interpreter, call: Call) -> bool:
    """Recursion over a nested dict, such as a config, ends where the dict does."""
    given = call.everything()
    if any(isinstance(value, Unknown | Array | Choice) for value in given):
        return False
    tables = [value.entries(it) for value in given if isinstance(value, Dict)]
    if tables and all(table.rest is not None and not table.known for table in tables):
        return False
    scope = it.frame.scope
    # The caller may be inside a comprehension.
    outer = scope.parent if scope.parent and scope.parent.parent else scope
    held = (*given, *scope.slots.values(), *outer.slots.values())
    return any(isinstance(value, Dict) for value in held)


def enter(it: Interpreter, function: Function, call: Call) -> Value | None:
    stub = function.unit.stub
    if stub is not None and (result := stub_calls.unfollowed(it, stub, function, call)):
        return result
    depth = it.active.get(function.node, 0)
    is_dispatch = function.name in ("forward", "__call__")
    is_too_deep = depth >= _MOST_RECURSIONS * (3 if is_dispatch else 1)
    if is_too_deep and depth < _DEEPEST_WALK:
        is_too_deep = not _walks_a_dict(it, call)
    if it.is_exhausted or is_too_deep or len(it.callers) >= _DEEPEST_CALL:
        skip(it, function)
        return None
    if stub is None and it.progress.is_futile(it, function, call):
        with it.apart(-1):
            skip(it, function)
            return call_unseen(it, function, call)
    facts = facts_of(function)
    if _is_put_off(it, function) and not it.assumes(COROUTINE_RUNS_AT_ONCE, for_bounds=True):
        it.change_the_rules()
    if facts.is_generator and it.on_next_yield is None:
        is_used = function.name == "__iter__" or it.node in it.consumed
        reads = partial(inputs_of, it, function, call.everything())
        is_disturbed = Reliance(GENERATOR_INPUTS_STAY, it.site) in it.assumptions.refused
        run = partial(_run, it, function, call, facts, reads if is_disturbed else dict)
        return generate(it, run, is_used_at_once=is_used, reads=reads)
    return it.progress.watch(it, function, partial(_run, it, function, call, facts))


def _is_put_off(it: Interpreter, function: Function) -> bool:
    """Whether it is a coroutine that may take turns with other code."""
    if isinstance(function.node, cst.Lambda) or not function.node.asynchronous:
        return False
    return type(it.node) is cst.Call and it.node not in it.awaited


def _run(
    it: Interpreter,
    function: Function,
    call: Call,
    facts: FunctionFacts,
    unsteady: Callable[[], Inputs] | None = None,
) -> Value:
    """`unsteady` is given for a generator."""
    depth = it.active.get(function.node, 0)
    it.entered.add(function.node)
    scope = Scope(function.scope.module, function.scope)
    stub = function.unit.stub
    unit = function.unit if stub is None else StubUnit(stub, it.site)
    scope.slots = _bind(it, function, facts, unit, call)
    scope.locals = facts.locals
    remarking.entered(it, function, scope.slots)
    if function.class_scope is not None and (owner := DEFINED_CLASS.get(function.class_scope)):
        scope.slots["__class__"] = owner
        RECEIVER.start(scope, call.value(0))
    outer = it.frame, it.callers, it.node
    # Made before any branch, since one arm may yield and another not.
    yielded = unsteady and List(Seq([]))
    exit_ = Confluence(it.state)
    frame = it.frame = Frame(unit, scope, exit_, yielded, outer_loops=len(it.loops))
    frame.unsteady = unsteady or dict
    frame.function, frame.caller = function, outer[0]
    frame.on_yield, it.on_next_yield = it.on_next_yield, None
    it.callers = (*it.callers, Site(outer[0].unit, it.node))
    it.active[function.node] = depth + 1
    try:
        if type(function.node) is cst.Lambda:
            exit_.arrive(it.evaluate(function.node.body))
        else:
            if it.has_annotations:
                annotate_parameters(it, function)
            it.execute(function.node.body)
            exit_.arrive(NONE)
    except Halt:
        pass
    finally:
        it.frame, it.callers, it.node = outer
        it.active[function.node] = depth
    scope.has_ended = True
    result = exit_.finish()
    if it.has_annotations:
        result = annotated_result(it, function, result)
    if isinstance(result, Instance) and result.cls.find("forward"):
        it.factories.add(function.node)
    return result if frame.yielded is None else it.iterate(frame.yielded).as_kind("generator")


def _bind(
    it: Interpreter, function: Function, facts: FunctionFacts, unit: Unit, call: Call
) -> dict[str, Value]:
    params = function.node.params
    positional, names = facts.positional, facts.parameters
    bound = dict(zip(positional, call.args, strict=False))
    if call.kwargs:
        bound.update((name, value) for name, value in call.kwargs.items() if name in names)
    for name, value in bound.items():
        if type(value) is Const:
            bound[name] = named_value(it.site, value, f"{name} is given as")
    # With a required argument missing, a decorator that we cannot see must be supplying them.
    is_open = call.more_kwargs or not function.defaults.keys() >= names - bound.keys()
    for param in function.parameters if len(bound) < len(names) else ():
        name = param.name.value
        if name in bound:
            continue
        site = Site(unit, param)
        if is_open or (call.more_args and name in positional):
            bound[name] = Unknown(gaps.unknown_parameter(site, name, function.name))
        else:
            bound[name] = named_value(site, function.defaults[name], f"{name} keeps its default of")
    if type(params.star_arg) is cst.Param:
        extra = Seq(call.args[len(positional) :])
        if call.more_args:
            extra = extra + Seq.of(Unknown()) + Seq(call.tail)
        bound[params.star_arg.name.value] = extra
    if params.star_kwarg is not None:
        others = {name: value for name, value in call.kwargs.items() if name not in names}
        rest = Unknown() if call.more_kwargs else None
        bound[params.star_kwarg.name.value] = Dict(named(others, rest))
    return bound


def named_value(site: Site, value: Value, wording: str) -> Value:
    """Give a whole number its origin at the first place that names it."""
    if type(value) is not Const or type(value.value) is not int:
        return value
    if value.origin is not None and value.origin.message:
        return value
    return Const(value.value, Origin(site, f"{wording} {value.value}", (value.origin,)))
