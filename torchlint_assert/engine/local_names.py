"""The names that belong to a function, whether or not they have a value yet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import libcst as cst

from torchlint_assert.engine.syntax import unpacked
from torchlint_assert.project.source import Unit, walk

_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
_CAPTURES = (cst.MatchAs, cst.MatchStar)
_ONE_TARGET = (cst.AnnAssign, cst.AugAssign, cst.For, cst.Del)


def local_names(function: cst.FunctionDef | cst.Lambda, unit: Unit) -> frozenset[str]:
    """Those that its body binds, apart from the ones declared `global` or `nonlocal`."""
    bound: set[str] = set()
    declared: set[str] = set()
    if type(function) is cst.FunctionDef:
        for statement in statements_in(function.body):
            if type(statement) in (cst.Global, cst.Nonlocal):
                declared.update(item.name.value for item in statement.names)
            bound.update(_names_in(targets_of(statement)))
    # Expressions are most of a tree, and only `:=` binds in them.
    if ":=" in unit.text:
        bound.update(_bound_in_expressions(function.body))
    return frozenset(bound - declared)


def statements_in(body: cst.CSTNode) -> Iterator[Any]:
    """Itself, and those in it that belong to the same scope."""
    pending: list[Any] = [body]
    while pending:
        node = pending.pop()
        yield node
        if type(node) not in (cst.FunctionDef, cst.ClassDef):
            for field in _BLOCKS:
                if block := getattr(node, field, None):
                    pending += block if type(block) in (tuple, list) else [block]


def targets_of(statement: Any) -> list[Any]:
    kind = type(statement)
    if kind is cst.Assign:
        return [target.target for target in statement.targets]
    if kind in _ONE_TARGET:
        return [statement.target]
    if kind in (cst.FunctionDef, cst.ClassDef):
        return [statement.name]
    if kind is cst.With:
        return [item.asname.name for item in statement.items if item.asname]
    if kind in (cst.ExceptHandler, cst.ExceptStarHandler) and statement.name:
        return [statement.name.name]
    if kind in (cst.Import, cst.ImportFrom) and type(statement.names) is not cst.ImportStar:
        return [_imported(alias) for alias in statement.names]
    if kind is cst.MatchCase:
        parts: list[Any] = list(walk(statement.pattern))
        rests = [part.rest for part in parts if type(part) is cst.MatchMapping]
        return [*rests, *(part.name for part in parts if type(part) in _CAPTURES)]
    return []


def _imported(alias: cst.ImportAlias) -> cst.BaseExpression:
    name = alias.asname.name if alias.asname else alias.name
    while type(name) is cst.Attribute:
        name = name.value  # type: ignore[assignment]
    return name


def _names_in(targets: Iterable[cst.CSTNode]) -> Iterator[str]:
    return (target.value for target in unpacked(targets) if type(target) is cst.Name)


def _bound_in_expressions(body: cst.CSTNode) -> Iterator[str]:
    nodes = list(walk(body))
    bindings = {node for node in nodes if type(node) is cst.NamedExpr}
    for node in nodes if bindings else ():
        if isinstance(node, cst.FunctionDef | cst.Lambda | cst.ClassDef):
            bindings.difference_update(walk(node.body))
    return _names_in(binding.target for binding in bindings)
