"""Which statements of a module's top level give each name its value, read from their text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import libcst as cst

from torchlint_assert.engine.syntax import dotted_name, root_name, unpacked
from torchlint_assert.project.source import Source, walk

STAR = "*"
Binders = dict[str, list[cst.CSTNode]]
_KNOWN: WeakKeyDictionary[Source, Binders] = WeakKeyDictionary()


def binders_in(source: Source) -> Binders:
    """Of a branch, the likelier arm counts, and the other for the names that it leaves open."""
    if source not in _KNOWN:
        _KNOWN[source] = _binders(source.units[0].top_level or ())
    return _KNOWN[source]


def bound_name(alias: cst.ImportAlias) -> str:
    return dotted_name((alias.asname or alias).name).partition(".")[0]


def _binders(statements: Sequence[cst.CSTNode]) -> Binders:
    found: Binders = {}
    for statement in statements:
        inner: Binders = {name: [statement] for name in _names(statement)}
        for arm in _arms(statement):
            inner = _binders(arm) | inner
        for name, nodes in inner.items():
            found.setdefault(name, []).extend(nodes)
    return found


def _arms(node: cst.CSTNode) -> list[Sequence[cst.CSTNode]]:
    """The likelier first: an optional package is there, and the module is not run as a script."""
    if type(node) is cst.SimpleStatementLine:
        return [node.body]
    if type(node) is cst.Else:
        return [node.body.body]
    if type(node) is cst.Try:
        ends = [part.body.body for part in (node, node.orelse, node.finalbody) if part]
        return [[one for end in ends for one in end], *(one.body.body for one in node.handlers)]
    if type(node) is not cst.If:
        return []
    otherwise = [node.orelse] if node.orelse else []
    if any(type(one) is cst.Name and one.value == "__name__" for one in walk(node.test)):
        return [otherwise]
    is_denial = type(node.test) is cst.UnaryOperation
    return [otherwise, node.body.body] if is_denial else [node.body.body, otherwise]


def _names(node: cst.CSTNode) -> Iterator[str]:
    """A statement that fills a table counts as one that binds it."""
    if type(node) is cst.FunctionDef or type(node) is cst.ClassDef:
        yield node.name.value
    elif type(node) is cst.Import or type(node) is cst.ImportFrom:
        yield from [STAR] if isinstance(node.names, cst.ImportStar) else map(bound_name, node.names)
    elif type(node) is cst.Assign:
        yield from map(root_name, unpacked([one.target for one in node.targets]))
    elif type(node) is cst.AnnAssign or type(node) is cst.AugAssign:
        yield root_name(node.target)
    elif type(node) is cst.Expr and type(getattr(node.value, "func", None)) is cst.Attribute:
        yield root_name(node.value)
