"""The names that a table's size goes by, from the layer back through assignments and calls."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import libcst as cst

from torchlint_assert.domain.objects import Function
from torchlint_assert.domain.remarks import ActiveCall
from torchlint_assert.fixes.editing import last_name
from torchlint_assert.models.events import TableBuilt
from torchlint_assert.project.source import Site, Source, walk
from torchlint_assert.rules.beliefs import subjects

_MOST_STEPS = 12


class Step(NamedTuple):
    """An expression that the size came through."""

    site: Site
    names: Sequence[str]
    """Those in `len(data.vocab["src"]) + 1`, from the left. The first is a variable."""
    depth: int
    """The position among the table's calls of the one that it stands beside."""

    @property
    def spelled(self) -> str:
        return "_".join(self.names)


class Holder(NamedTuple):
    """A name of the table, or of a part of the model that holds it."""

    name: str
    depth: int


class Assignment(NamedTuple):
    target: cst.BaseExpression
    value: Site | None
    """None where it is one of several results, or is changed in place."""
    statement: Site


def names_in(node: cst.CSTNode) -> list[str]:
    """Nothing, unless it only reads or measures a variable, and perhaps adds a constant."""
    if type(node) is cst.Name:
        return [node.value]
    if type(node) is cst.Attribute:
        return (owner := names_in(node.value)) and [*owner, node.attr.value]
    if type(node) is cst.Subscript and type(index := node.slice[0].slice) is cst.Index:
        key = index.value
        keys = [key.raw_value] if type(key) is cst.SimpleString else names_in(key)
        return (owner := names_in(node.value)) and [*owner, *keys]
    if type(node) is cst.BinaryOperation and type(node.operator) in (cst.Add, cst.Subtract):
        varying = [side for side in (node.left, node.right) if type(side) is not cst.Integer]
        return names_in(varying[0]) if len(varying) == 1 else []
    if type(node) is cst.Call and len(node.args) == 1:
        return names_in(node.args[0].value) if last_name(node.func) in ("len", "int", "set") else []
    if type(node) is cst.Call and not node.args and type(node.func) is cst.Attribute:
        return names_in(node.func)
    return []


def assignments(call: ActiveCall) -> Sequence[Assignment]:
    """Those of the function, or of the top level, that a call stands in."""
    if call.function is None:
        return _at_top_level(call.site.unit.source)
    return _in_function(Site(call.function.unit, call.function.node.body))


@lru_cache(maxsize=8)
def _at_top_level(source: Source) -> Sequence[Assignment]:
    bodies = (Site(unit, unit.tree) for unit in source.units if unit.tree is not None)
    return [one for body in bodies for one in _assignments_in(body)]


@lru_cache(maxsize=16)
def _in_function(body: Site) -> Sequence[Assignment]:
    return list(_assignments_in(body))


def _assignments_in(body: Site) -> Iterator[Assignment]:
    for node in _statements(body.node):
        statement = Site(body.unit, node)
        if type(node) is cst.Assign:
            for target in node.targets:
                yield from _paired(target.target, node.value, statement)
        elif type(node) is cst.AnnAssign and node.value is not None:
            yield from _paired(node.target, node.value, statement)
        elif type(node) is cst.AugAssign or type(node) is cst.For:
            yield from _paired(node.target, None, statement)


def _statements(node: object) -> Iterator[cst.CSTNode]:
    """Without those of the functions and classes that it defines."""
    if isinstance(node, tuple | list):
        for one in node:
            yield from _statements(one)
    elif node is not None and type(node) not in (cst.FunctionDef, cst.ClassDef):
        yield node  # type: ignore[misc]
        for field in ("body", "orelse", "handlers", "finalbody"):
            yield from _statements(getattr(node, field, None))


def _paired(
    target: cst.BaseExpression, value: cst.BaseExpression | None, statement: Site
) -> Iterator[Assignment]:
    if type(target) is not cst.Tuple and type(target) is not cst.List:
        yield Assignment(target, Site(statement.unit, value) if value else None, statement)
        return
    parts = value.elements if type(value) is cst.Tuple else ()
    for position, element in enumerate(target.elements):
        part = parts[position].value if len(parts) == len(target.elements) else None
        yield from _paired(element.value, part, statement)


def holders(table: TableBuilt) -> list[Holder]:
    found = []
    for depth, call in enumerate(table.calls):
        node = call.site.node
        if depth and type(node) is cst.Call:
            found.append(Holder(last_name(node.func) or "", depth))
        for one in assignments(call):
            if one.value and type(one.value.node) is cst.Call and node in walk(one.value.node):
                found.append(Holder("_".join(names_in(one.target)), depth))
    return found


def steps(table: TableBuilt) -> list[Step]:
    found: list[Step] = []
    site, depth = _argument(table.calls[0].site, 0, "num_embeddings"), 0
    while site and site.unit.stub is None and len(found) < _MOST_STEPS:
        found.append(Step(site, names_in(site.node), depth))
        site, depth = _before(found[-1], table.calls)
    return found


def _before(step: Step, calls: Sequence[ActiveCall]) -> tuple[Site | None, int]:
    """The one expression that gave it its value, or gave it the vocabulary that it measures."""
    call, names = calls[step.depth], list(step.names)
    for end in range(len(names), 0, -1):
        made = [one for one in assignments(call) if names_in(one.target) == names[:end]]
        is_parameter = end == 1 and names[0] in _parameters(call.function)
        if is_parameter and not made and step.depth + 1 < len(calls) and call.function:
            return _given(calls[step.depth + 1].site, call.function, names[0]), step.depth + 1
        if made:
            return made[0].value if len(made) == 1 and not is_parameter else None, step.depth
        if end == len(names) and (outside := _set_outside(step, calls)):
            return outside
        if set(subjects.particular(names[end - 1])) - {"word"}:
            break  # What owns `n_items` may be named for anything.
    return None, step.depth


def _set_outside(step: Step, calls: Sequence[ActiveCall]) -> tuple[Site | None, int] | None:
    """For a global, and for a setting such as `args.n_users` that a caller has filled in."""
    own, is_setting = calls[step.depth], len(step.names) > 1
    if step.names[0] == "self" or (not is_setting and step.names[0] in own.scope.locals):
        return None
    for depth, call in enumerate(calls[step.depth + 1 :], step.depth + 1):
        if is_setting or (call.function is None and call.scope.module is own.scope.module):
            made = [
                one
                for one in assignments(call)
                if (names := names_in(one.target))[-1:] == [step.names[-1]]
                and (len(names) > 1) == is_setting
                and (names[:-1] != ["self"] or _hands_itself_on(call))
            ]
            if made:
                return made[0].value if len(made) == 1 else None, depth
    return None


def _hands_itself_on(call: ActiveCall) -> bool:
    """Otherwise its own attributes are no settings of what it builds."""
    return any(names_in(one.value) == ["self"] for one in getattr(call.site.node, "args", ()))


def _parameters(function: Function | None) -> list[str]:
    return [parameter.name.value for parameter in function.parameters] if function else []


def _given(call: Site, function: Function, name: str) -> Site | None:
    parameters = _parameters(function)
    has_receiver = parameters[0] in ("self", "cls")
    first = next(iter(getattr(call.node, "args", ())), None)
    if has_receiver and first and last_name(first.value) == "self":
        return _argument(call, -1, name)  # `Base.__init__(self, ...)`, or an owner passed on.
    return _argument(call, parameters.index(name) - has_receiver, name)


def _argument(call: Site, position: int, keyword: str) -> Site | None:
    for number, argument in enumerate(call.node.args if type(call.node) is cst.Call else ()):
        if argument.star:
            position = -1
        elif argument.keyword.value == keyword if argument.keyword else number == position:
            return Site(call.unit, argument.value)
    return None
