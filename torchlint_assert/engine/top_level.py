"""Which statements of a module's top level give each name its value, read from their text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import libcst as cst

from torchlint_assert.engine.local_names import statements_in, targets_of
from torchlint_assert.engine.syntax import dotted_name, root_name, unpacked
from torchlint_assert.project.source import Source, walk

STAR = "*"
IMPORTS = (cst.Import, cst.ImportFrom)
Binders = dict[str, list[cst.CSTNode]]
_Pairs = list[tuple[str, cst.CSTNode]]
_KNOWN: WeakKeyDictionary[Source, Binders] = WeakKeyDictionary()
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
_COSTLY = (*IMPORTS, *_DEFINITIONS)
"""A statement that holds one is taken apart, since it would pull in other modules."""


def binders_in(source: Source) -> Binders:
    """In the order of the file. Names that a statement sets together share all their statements."""
    if source not in _KNOWN:
        _KNOWN[source] = _shared(_binders(source.units[0].top_level or ()))
    return _KNOWN[source]


def bound_name(alias: cst.ImportAlias) -> str:
    return dotted_name((alias.asname or alias).name).partition(".")[0]


def _binders(statements: Sequence[cst.CSTNode]) -> _Pairs:
    """Of a branch that is taken apart, an arm counts for the names that no likelier one sets."""
    found: _Pairs = []
    for statement in statements:
        arms, taken = _arms(statement), set[str]()
        if arms is None:
            found += ((name, statement) for name in dict.fromkeys(_names(statement)) if name)
        for arm in arms or ():
            pairs = [pair for pair in _binders(arm) if pair[0] not in taken]
            taken.update(name for name, _ in pairs)
            found += pairs
    return found


def _shared(pairs: _Pairs) -> Binders:
    groups = {name: {name} for name, _ in pairs}
    filled = {name for node in {node for _, node in pairs} for name in _filled(node)}
    first: dict[cst.CSTNode, str] = {}
    for name, node in pairs:
        if type(node) not in _COSTLY:
            # What fills `group = parser.add_argument_group()` fills the parser.
            owner = _owner(node) if name in filled else ""
            for other in (first.setdefault(node, name), owner):
                if other in groups and groups[other] is not groups[name]:
                    merged = groups[name] | groups[other]
                    groups.update(dict.fromkeys(merged, merged))
    found: dict[str, dict[cst.CSTNode, None]] = {name: {} for name in groups}
    for name, node in pairs:
        for member in [name] if type(node) in IMPORTS else groups[name]:
            found[member][node] = None
    return {name: list(nodes) for name, nodes in found.items()}


def _owner(line: Any) -> str:
    """The variable of which an assignment takes a part, or a second name."""
    if type(line) is not cst.SimpleStatementLine or type(line.body[0]) is not cst.Assign:
        return ""
    value = line.body[0].value
    return "" if type(getattr(value, "func", None)) is cst.Name else root_name(value)


def _arms(node: Any) -> list[Sequence[cst.CSTNode]] | None:
    """The likelier first: an optional package is there, and the module is not run as a script.

    None for a statement that is run whole.
    """
    kind = type(node)
    if kind is cst.Else:
        return [node.body.body]
    if kind is cst.Try:
        ends = [part.body.body for part in (node, node.orelse, node.finalbody) if part]
        return [[one for end in ends for one in end], *(one.body.body for one in node.handlers)]
    otherwise = [node.orelse] if kind is cst.If and node.orelse else []
    if kind is cst.If and any(
        type(n) is cst.Name and n.value == "__name__" for n in walk(node.test)
    ):
        return [otherwise]
    if kind in _COSTLY or not any(type(one) in _COSTLY for one in statements_in(node)):
        return None
    if kind is cst.If:
        is_denial = type(node.test) is cst.UnaryOperation
        return [otherwise, node.body.body] if is_denial else [node.body.body, otherwise]
    if kind is cst.Match:
        return [case.body.body for case in node.cases]
    return [node.body if kind is cst.SimpleStatementLine else node.body.body]


def _names(statement: cst.CSTNode) -> Iterator[str]:
    """A statement that may fill an object counts as one that binds it."""
    for node in statements_in(statement):
        if type(node) is cst.ImportFrom and isinstance(node.names, cst.ImportStar):
            yield STAR
        elif type(node) is not cst.Del:
            yield from map(root_name, unpacked(targets_of(node)))
    yield from _filled(statement)


def _filled(statement: cst.CSTNode) -> Iterator[str]:
    """By `table[key] = ...`, `table.update(...)` or `fill(table)`."""
    for node in statements_in(statement):
        if type(node) is cst.Expr and type(node.value) is cst.Call:
            if type(node.value.func) is cst.Attribute:
                yield root_name(node.value)
            elif root_name(node.value) != "print":
                yield from (dotted_name(one.value) for one in node.value.args[:1])
        elif type(node) not in _COSTLY:
            targets = unpacked(targets_of(node))
            yield from (root_name(one) for one in targets if type(one) is not cst.Name)
