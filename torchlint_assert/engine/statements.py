"""Runs statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import libcst as cst

from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.assumptions import NOTHING_SWALLOWED
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.dicts import Dict, entries_of
from torchlint_assert.domain.events import NumberNamed
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Choice,
    Const,
    Slice,
    Unknown,
    Value,
    alternatives,
    integer,
)
from torchlint_assert.engine import definitions, first_passes, remarking
from torchlint_assert.engine.calls import named_value
from torchlint_assert.engine.escape import updated
from torchlint_assert.engine.exceptions import run_try
from torchlint_assert.engine.expressions import SYMBOLS, call_of, index_of
from torchlint_assert.engine.generators import feeding_a_loop
from torchlint_assert.engine.graph_recording import note_assigned
from torchlint_assert.engine.inputs import loosen
from torchlint_assert.engine.jumps import BREAK, CONTINUE, RETURN, jump
from torchlint_assert.engine.loops import for_each, while_true
from torchlint_assert.engine.stated.hooks import annotated_value, pass_assert
from torchlint_assert.project.source import Site, walk

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_PLAIN_TARGETS = (cst.Name, cst.Attribute)
_IN_PLACE = {
    "+": "__iadd__",
    "-": "__isub__",
    "*": "__imul__",
    "/": "__itruediv__",
    "//": "__ifloordiv__",
    "%": "__imod__",
    "|": "__ior__",
    "&": "__iand__",
    "@": "__imatmul__",
}


def _block(it: Interpreter, node: cst.IndentedBlock | cst.SimpleStatementLine) -> None:
    line = id(node)
    it.progress.lines.add(line)
    if it.root is None and line not in it.trace.lines_run and not it.is_exhausted:
        it.trace.lines_run.add(line)
    for statement in node.body:
        it.execute(statement)
        if it.implicit_calls.watched:
            it.implicit_calls.run()


def _expression(it: Interpreter, node: cst.Expr) -> None:
    if type(node.value) is cst.Call:
        result = call_of(it, node.value, discarded=True)
        if type(result) is Array and result.memory.slots.get("shape") is result.layout:
            _keep_new_shape(it, node.value, result)
    elif type(node.value) is not cst.SimpleString:
        it.evaluate(node.value)


def _keep_new_shape(it: Interpreter, call: cst.Call, result: Array) -> None:
    """Methods that work in place return their tensor, so `x.resize_(n).zero_()` is `x`."""
    receiver: cst.BaseExpression = call
    while type(receiver) is cst.Call and type(receiver.func) is cst.Attribute:
        if not receiver.func.attr.value.endswith("_"):
            return
        receiver = receiver.func.value
    if type(receiver) is cst.Name:
        held = it.frame.scope.slots.get(receiver.value)
        if type(held) is Array and held.memory is result.memory:
            it.state.write(it.frame.scope, receiver.value, result)


def assign(it: Interpreter, target: cst.BaseExpression, value: Value) -> None:
    # `isinstance` is slow on libcst's classes, which are abstract.
    if type(target) is cst.Name:
        scope = it.frame.scope
        home = scope.rebound.get(target.value, scope)
        if home.parent is None:
            it.bindings.setdefault((home, target.value), {})[target] = it.frame.unit
        it.state.write(home, target.value, value)
        note_assigned(it, target, value)
        remarking.assigned(it, target, target.value, value, home)
    elif type(target) is cst.Attribute:
        name = it.frame.scope.mangled(target.attr.value)
        if (listener := it.models.watched.get(name)) is not None:
            listener(it)
        owner = it.evaluate(target.value)
        if type(owner) is Choice:
            it.for_options(owner, lambda option: option.set_attribute(it, name, value))
        else:
            owner.set_attribute(it, name, value)
        note_assigned(it, target, value)
        remarking.assigned(it, target, name, value, owner)
    elif type(target) is cst.Subscript:
        owner, index = it.evaluate(target.value), index_of(it, target)
        it.node = target
        it.set_item(owner, index, value)
        remarking.item_written(it, owner)
        remarking.number_written(it, target, owner, value)
    elif isinstance(target, cst.Tuple | cst.List):
        _unpack_into(it, target.elements, value)


def _unpack_into(it: Interpreter, targets: Sequence[cst.BaseElement], value: Value) -> None:
    star = next((n for n, t in enumerate(targets) if type(t) is cst.StarredElement), None)
    if star is None:
        values = it.unpack(value, len(targets))
    else:
        items, after = it.iterate(value), len(targets) - star - 1
        if items.exact is not None and len(items.exact) >= len(targets) - 1:
            end = len(items.exact) - after
            values = [*items.exact[:star], List(Seq(items.exact[star:end])), *items.exact[end:]]
        elif items.is_rows:
            ends = [*range(star), *range(-after, 0)]
            values = [it.item(items, Const(position)) for position in ends]
            middle = Slice(Const(star), Const(-after or None))
            values.insert(star, List(it.item(items, middle)))
        else:
            values = [items.some() for _ in targets]
            values[star] = List(Seq(None, make=items.some))
    for target, item in zip(targets, values, strict=True):
        assign(it, target.value, item)


def _assign_named(
    it: Interpreter, node: cst.CSTNode, target: cst.BaseExpression, value: Value
) -> None:
    if integer(value) is not None and (type(target) is cst.Name or type(target) is cst.Attribute):
        name = target.value if isinstance(target, cst.Name) else target.attr.value
        value = named_value(Site(it.frame.unit, node), value, f"{name} is")
        known = integer(value)
        if it.frame.scope.parent is None and value.origin is not None and known is not None:
            it.node = node
            it.emit(NumberNamed(name, known, value.origin))
    assign(it, target, value)


def _assignment(it: Interpreter, node: cst.Assign) -> None:
    if type(node.targets[0].target) is cst.Tuple:
        it.consumed.add(node.value)
    if type(node.value) is cst.Call and type(node.targets[0].target) in _PLAIN_TARGETS:
        it.steps += 1
        value = call_of(it, node.value, stored=True)
    else:
        value = it.evaluate(node.value)
    for target in node.targets:
        _assign_named(it, node, target.target, value)


def _annotated(it: Interpreter, node: cst.AnnAssign) -> None:
    if node.value is not None:
        value = it.evaluate(node.value)
        value = annotated_value(it, node, value) if it.has_annotations else value
        _assign_named(it, node, node.target, value)


def _augmented(it: Interpreter, node: cst.AugAssign) -> None:
    op = SYMBOLS[type(node.operator).__name__.removesuffix("Assign")]
    target = node.target
    if type(target) is cst.Subscript:
        owner, index = it.evaluate(target.value), index_of(it, target)
        it.node = target
        before = it.item(owner, index)
    else:
        before = it.evaluate(target)
    operand = it.evaluate(node.value)
    it.node = node
    remarking.operated(it, op, before, operand)

    def update(old: Value) -> Value:
        if isinstance(old, List) and op == "+":
            old.extend(it, operand)
            return old
        if isinstance(old, Dict) and op == "|":
            old.change(it, lambda entries: entries.updated(entries_of(it, operand)))
            return old
        if isinstance(old, List):
            new = it.binary(op, old, operand)
            old.change(it, lambda _: it.iterate(new))
            return old
        if isinstance(old, Unknown):
            it.write_through(old)
        if isinstance(old, Instance) and old.cls.find(name := _IN_PLACE.get(op, "")):
            return it.call_method(old, name, operand)
        # A part of a matrix is written back whole, which says more than a write to its view.
        is_part = isinstance(node.target, cst.Subscript) and len(node.target.slice) > 1
        if isinstance(old, Array) and old.kind != "scalar" and not is_part:
            return it.spread(operand, lambda v: old.overwrite(it, it.binary(op, old, v)))
        result = it.binary(op, old, operand)
        return updated(it, old, result) if isinstance(old, Unknown) else result

    after = it.spread(before, update)
    if type(target) is cst.Subscript:
        # The index is worked out only once.
        it.node = target
        it.set_item(owner.current(it), index, after)
        remarking.item_written(it, owner)
    else:
        assign(it, target, after)


def _delete(it: Interpreter, node: cst.Del) -> None:
    targets = [node.target]
    if isinstance(node.target, cst.Tuple | cst.List):
        targets = [element.value for element in node.target.elements]  # type: ignore[misc]
    for target in targets:
        if isinstance(target, cst.Subscript):
            owner, index = it.evaluate(target.value), index_of(it, target)
            if isinstance(owner, Dict):
                owner.change(it, lambda entries: entries.without(index))  # noqa: B023
            elif isinstance(owner, List) and owner.kind == "list" and integer(index) is not None:
                it.call_method(owner, "pop", index)
            elif isinstance(owner, Instance) and owner.cls.find("__delitem__"):
                owner.invoke(it, "__delitem__", index)
            else:
                it.forget(owner)
        elif isinstance(target, cst.Attribute):
            delete_attribute(it, it.evaluate(target.value), target.attr.value)
        else:
            assign(it, target, Unknown())


def delete_attribute(it: Interpreter, owner: Value, name: str) -> None:
    def delete(one: Value) -> None:
        if not (isinstance(one, Instance) and one.invoke(it, "__delattr__", Const(name))):
            one.set_attribute(it, name, Unknown())

    if (listener := it.models.watched.get(name)) is not None:
        listener(it)
    it.for_options(owner, delete)


def _return(it: Interpreter, node: cst.Return) -> None:
    jump(it, RETURN, NONE if node.value is None else it.evaluate(node.value))


def _raise(it: Interpreter, node: cst.Raise) -> None:
    match node.exc:
        # `raise SystemExit(main())` runs the whole program, which may well end with 0.
        case cst.Call(func=cst.Name(value="SystemExit"), args=[cst.Arg(value=cst.Call() as code)]):
            if it.frame.function is None and not it.state.histories:
                it.call_with(it.models.lookup("sys.exit"), it.evaluate(code))
    if node.exc is not None and it.state.histories:
        it.raised[:] = [*it.raised[-7:], it.evaluate(node.exc)]
    it.fail()


def _assert(it: Interpreter, node: cst.Assert) -> None:
    """One that fails says how to run."""
    test = it.evaluate(node.test)
    if test.truth(it) is False:
        it.options.note_failure()
        it.note_stop()
    elif it.catches and it.loops:
        # The loop goes on without this item, so the assert is a filter.
        it.branch(test, partial(pass_assert, it, node), it.fail)
    else:
        pass_assert(it, node)


def _if(it: Interpreter, node: cst.If) -> None:
    test, it.node = it.evaluate(node.test), node.test
    if it.options.hidden is not None and it.root is None:
        it.conditions.note(it, node, test)
    then, orelse = partial(it.execute, node.body), partial(_orelse, it, node)
    if it.loops and type(test) is not Const:
        it.branch(test, *first_passes.arms_of(it, node.test, then, orelse))
    else:
        it.branch(test, then, orelse)


def _orelse(it: Interpreter, node: cst.If | cst.For | cst.While) -> None:
    if node.orelse is not None:
        it.execute(node.orelse if type(node.orelse) is cst.If else node.orelse.body)


def _for(it: Interpreter, node: cst.For) -> None:
    def body(item: Value) -> None:
        it.loops[-1].target = node.target
        loosen(it, unsteady)
        assign(it, node.target, item.current(it))
        it.execute(node.body)

    def orelse() -> None:
        loosen(it, unsteady)
        _orelse(it, node)

    with feeding_a_loop(it, node) as (items, unsteady):
        it.node = node.iter
        source = it.frame.scope.find(node.iter.value) if type(node.iter) is cst.Name else None
        length = integer(it.length(source)) if isinstance(source, List) else None
        for_each(it, items, body, orelse)
        if source is not None and length not in (None, integer(it.length(source))):
            # The loop also meets what its body adds, and skips what follows a removal.
            it.forget(source)
            for_each(it, it.iterate(source), body)
            it.forget(source)


def _while(it: Interpreter, node: cst.While) -> None:
    def test() -> Value:
        found, it.node = it.evaluate(node.test), node.test
        return found

    while_true(it, test, partial(it.execute, node.body), partial(_orelse, it, node))


def _with(it: Interpreter, node: cst.With, position: int = 0) -> None:
    if position == len(node.items):
        it.execute(node.body)
        return
    item = node.items[position]

    def body(entered: Value) -> None:
        if item.asname is not None:
            assign(it, item.asname.name, entered)
        _with(it, node, position + 1)

    manager = it.evaluate(item.item)
    # A generator made into a context manager, or one of several managers, may do anything.
    block = partial((Unknown() if isinstance(manager, Seq | Choice) else manager).within, it, body)
    it.node = item.item
    is_unseen = any(
        type(one) is Unknown and not it.models.is_harmless(one.library)
        for one in alternatives(manager)
    )
    if is_unseen and not it.assumes(NOTHING_SWALLOWED, for_bounds=True):
        it.suppress(block)
    else:
        block()


def _match(it: Interpreter, node: cst.Match) -> None:
    subject = it.evaluate(node.subject)

    def attempt(cases: Sequence[cst.MatchCase]) -> None:
        if not cases:
            return
        case = cases[0]
        test = _matches(it, case.pattern, subject)
        if (guard := case.guard) is not None:
            test = it.branch(test, lambda: it.evaluate(guard), lambda: FALSE)
        it.branch(test, lambda: it.execute(case.body), lambda: attempt(cases[1:]))

    attempt(node.cases)


def _matches(it: Interpreter, pattern: cst.CSTNode, subject: Value) -> Value:
    if isinstance(pattern, cst.MatchValue | cst.MatchSingleton):
        return it.compare("==", subject, it.evaluate(pattern.value))
    if isinstance(pattern, cst.MatchAs):
        if pattern.name is not None:
            assign(it, pattern.name, subject)
        return TRUE if pattern.pattern is None else _matches(it, pattern.pattern, subject)
    if isinstance(pattern, cst.MatchOr):
        result: Value = FALSE
        for option in pattern.patterns:
            result = it.branch(result, lambda: TRUE, partial(_matches, it, option.pattern, subject))
        return result
    for child in walk(pattern):
        if isinstance(child, cst.MatchAs | cst.MatchStar) and child.name is not None:
            assign(it, child.name, Unknown())
    return Unknown(about=subject.about)


def _declaration(it: Interpreter, node: cst.Global | cst.Nonlocal) -> None:
    scope = it.frame.scope
    for item in node.names:
        name, outer = item.name.value, scope.parent
        is_nonlocal = isinstance(node, cst.Nonlocal)
        scope.rebound[name] = outer.home_of(name) if outer and is_nonlocal else scope.module.scope


EXECUTORS: dict[type, Callable[[Interpreter, Any], None]] = {
    cst.IndentedBlock: _block,
    cst.SimpleStatementLine: _block,
    cst.SimpleStatementSuite: _block,
    cst.Expr: _expression,
    cst.Assign: _assignment,
    cst.AnnAssign: _annotated,
    cst.AugAssign: _augmented,
    cst.Del: _delete,
    cst.Return: _return,
    cst.Raise: _raise,
    cst.Break: lambda it, node: jump(it, BREAK),
    cst.Continue: lambda it, node: jump(it, CONTINUE),
    cst.Assert: _assert,
    cst.If: _if,
    cst.For: _for,
    cst.While: _while,
    cst.With: _with,
    cst.Try: run_try,
    cst.TryStar: run_try,
    cst.Match: _match,
    cst.Global: _declaration,
    cst.Nonlocal: _declaration,
    cst.FunctionDef: definitions.define_function,
    cst.ClassDef: definitions.define_class,
    cst.Import: lambda it, node: it.importer.run_import(node),
    cst.ImportFrom: lambda it, node: it.importer.run_import_from(node),
}
