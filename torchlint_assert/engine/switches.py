"""Code that a setting switches off: `TRAIN = False`, `--train`, `mode == "train"`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import libcst as cst

from torchlint_assert.domain.objects import Function
from torchlint_assert.domain.values import Const, Value
from torchlint_assert.project.source import Site, walk

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

Evaluators = dict[type, Callable[["Interpreter", Any], Value]]
_SETTINGS = (cst.Name, cst.Attribute, cst.Subscript)
_NO_SETTING = re.compile(r"__\w+__|TYPE_CHECKING|True|False")
_MOST_CALLEES = 30


class Switch(NamedTuple):
    key: str
    """The last part of its name, by which each use of it is known."""
    present: object
    other: object


class Hidden(NamedTuple):
    switch: Switch
    setting: Site
    block: cst.CSTNode


class Conditions:
    """Which arms of each `if` the program's own run has taken."""

    def __init__(self) -> None:
        self._hidden: dict[cst.If, tuple[bool, Hidden | None]] = {}

    def note(self, it: Interpreter, node: cst.If, test: Value) -> None:
        taken = bool(test.value) if type(test) is Const else None
        known = self._hidden.get(node)
        if known is None and taken is not None:
            self._hidden[node] = taken, _hidden_by(it, node, taken)
        elif known is None or known[0] is not taken:
            self._hidden[node] = False, None

    def hidden(self) -> Iterator[Hidden]:
        return (hidden for _, hidden in self._hidden.values() if hidden)


def _hidden_by(it: Interpreter, node: cst.If, taken: bool) -> Hidden | None:
    block, function = node.orelse if taken else node.body, it.frame.function
    # A method's flags choose between forms of one object, which another value would mix up.
    if block is None or it.frame.unit.stub or (function and function.class_scope is not None):
        return None
    setting, other = _setting(node.test, not taken)
    key = setting and _last_name(setting)
    if setting is None or not key or _NO_SETTING.fullmatch(key):
        return None
    if (
        function
        and type(setting) is cst.Name
        and key in (p.name.value for p in function.parameters)
    ):
        return None
    here = it.node
    value, it.node = it.evaluate(setting), here
    if type(value) is not Const or type(value.value) is not type(other) or value.value == other:
        return None
    return Hidden(Switch(key, value.value, other), Site(it.frame.unit, setting), block)


def _setting(test: cst.BaseExpression, wanted: bool) -> tuple[cst.BaseExpression | None, object]:
    """The setting in a test, and the value for which the test comes out as wanted."""
    if isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
        return _setting(test.expression, not wanted)
    if isinstance(test, cst.BooleanOperation):
        return _setting(test.left, wanted)
    if isinstance(test, cst.Comparison) and len(test.comparisons) == 1:
        [comparison] = test.comparisons
        is_equal = isinstance(comparison.operator, cst.Equal | cst.Is)
        word = comparison.comparator
        if is_equal and isinstance(word, cst.Name) and word.value in ("True", "False"):
            return _setting(test.left, wanted == (word.value == "True"))
        if is_equal and wanted and isinstance(word, cst.SimpleString):
            return _setting(test.left, True)[0], word.evaluated_value
    return (test, wanted) if _is_plain(test) else (None, None)


def _is_plain(node: cst.BaseExpression) -> bool:
    if isinstance(node, cst.Attribute | cst.Subscript):
        return _last_name(node) is not None and _is_plain(node.value)
    return isinstance(node, cst.Name)


def _last_name(node: cst.CSTNode) -> str | None:
    if type(node) is cst.Subscript:
        index = getattr(node.slice[0].slice, "value", None)
        return index.raw_value if type(index) is cst.SimpleString else None
    name = node.attr if type(node) is cst.Attribute else node
    return name.value if type(name) is cst.Name else None


def worth_trying(it: Interpreter, is_telling: Callable[[str], bool]) -> list[Hidden]:
    """Those whose code calls something telling, itself or through functions that nothing ran."""
    hidden = list(it.conditions.hidden())
    if not hidden:
        return []
    functions = _unentered(it)
    found: dict[Switch, Hidden] = {}
    for one in hidden:
        blocks, seen = [one.block], set[str]()
        for block in blocks:
            called = {_last_name(n.func) or "" for n in walk(block) if type(n) is cst.Call} - seen
            if any(map(is_telling, called)):
                found.setdefault(one.switch, one)
                break
            seen |= called
            if len(blocks) < _MOST_CALLEES:
                blocks += (one.body for name in sorted(called) for one in functions[name])
    return list(found.values())


def _unentered(it: Interpreter) -> dict[str, list[Function]]:
    functions = defaultdict(list)
    for module in (it.main, *it.importer.modules):
        for value in module.scope.slots.values():
            for member in (
                (value, *getattr(value, "slots", {}).values()) if value.is_definition else ()
            ):
                if isinstance(member, Function) and member.node not in it.entered:
                    functions[member.name].append(member)
    return functions


def flipping(switch: Switch, evaluators: Evaluators) -> Evaluators:
    """Evaluators under which each use of the setting gives its other value."""

    def flipped(kind: type) -> Callable[[Interpreter, Any], Value]:
        def evaluate(it: Interpreter, node: cst.BaseExpression) -> Value:
            value = evaluators[kind](it, node)
            if type(value) is not Const or value.value != switch.present:
                return value
            is_it = type(value.value) is type(switch.present) and _last_name(node) == switch.key
            return Const(switch.other) if is_it and it.frame.unit.stub is None else value

        return evaluate

    return evaluators | {kind: flipped(kind) for kind in _SETTINGS}
