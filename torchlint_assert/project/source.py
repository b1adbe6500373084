"""Parsed files, and places in their trees."""

from __future__ import annotations

import dataclasses
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import libcst

from torchlint_assert.project import lexer, limits, parsing
from torchlint_assert.project.document import ASSUME, Passage, is_notebook
from torchlint_assert.project.location import Location
from torchlint_assert.project.positions import Positions
from torchlint_assert.project.problem import Problem, Rejected
from torchlint_assert.project.surface import surface_of

if TYPE_CHECKING:
    from torchlint_assert.project.clauses import Clause

_LAYOUT_FIELD = re.compile(r"whitespace|lines|header|footer|^(?:[lr]par|comma|semicolon)$")
_START_A_LINE = {
    *(libcst.SimpleStatementLine, libcst.FunctionDef, libcst.ClassDef, libcst.With),
    *(libcst.If, libcst.Else, libcst.For, libcst.While, libcst.Match, libcst.MatchCase),
    *(libcst.Try, libcst.TryStar, libcst.ExceptHandler, libcst.ExceptStarHandler, libcst.Finally),
}
Clauses = list[tuple[libcst.Comment, "Clause"]]


class Assumed(NamedTuple):
    """The clauses that hold before a statement runs, and those that hold after it."""

    before: Clauses
    after: Clauses


class Source:
    """A Python file or a notebook.

    `home` is the file that holds the text. It differs from `path` only for a module that a
    notebook's `%%writefile` cell creates.
    """

    def __init__(
        self, path: Path, content: Sequence[Passage] | Rejected, home: Path | None = None
    ) -> None:
        self.path = path
        self.home = home or path
        self.content = content
        self.is_notebook = is_notebook(path)
        self.is_read = False
        """Whether the present program has looked below its surface, or for a place in it."""
        if isinstance(content, Rejected):
            self.units: tuple[Unit, ...] = (Unit(self, Passage(None, "", ""), content),)
        else:
            self.units = tuple(Unit(self, passage) for passage in content)
        texts = [] if isinstance(content, Rejected) else [passage.text for passage in content]
        self.lines = sum(map(limits.count_lines, texts or [""]))
        self.names_jaxtyping = any("jaxtyping" in text for text in texts)

    @property
    def problems(self) -> list[Problem]:
        return [unit.problem for unit in self.units if unit.problem]

    @property
    def is_skimmed(self) -> bool:
        """Whether nothing but its surface has mattered so far."""
        return not (self.is_read or self.is_notebook or self.home != self.path or self.problems)

    @property
    def seen(self) -> list[str]:
        """The text of each unit, as far as it has mattered."""
        return [self._surface] if self.is_skimmed else [unit.text for unit in self.units]

    @cached_property
    def _surface(self) -> str:
        return "" if isinstance(self.content, Rejected) else surface_of(self.content[0].code)

    def __repr__(self) -> str:
        return f"Source({str(self.path)!r})"


class Unit:
    """One Python file or one code cell. Without a tree, `problem` says why."""

    stub: Stub | None = None
    stated: dict[libcst.CSTNode, Assumed] | None = None
    """What `assume` comments say, by statement. The tree stands in where it has none."""

    def __init__(self, source: Source, passage: Passage, rejected: Rejected | None = None) -> None:
        self.source = source
        self.cell = passage.cell
        self.execution = passage.execution
        self._text = passage.text
        self._tree: libcst.Module | None = None
        self.problem: Problem | None = None
        self._facts: dict[int, Any] = {}
        self._code = passage.code
        self._shifts = passage.shifts
        if rejected is None:
            try:
                self._tree = parsing.parse(passage.code)
            except Rejected as error:
                rejected = error
        if rejected is not None:
            row, column = rejected.row, rejected.column + self._shifts.get(rejected.row, 0)
            place = Location(source.home, self.cell, row, column, row, column + 1)
            self.problem = Problem(rejected.cause, rejected.message, place)
        self._clauses: dict[libcst.CSTNode, Location] = {}
        if self._tree is not None and ASSUME.search(passage.code):
            self.stated = self._read_comments(self._tree)

    @property
    def top_level(self) -> Sequence[libcst.CSTNode] | None:
        """For running it. All other ways to its code count as reading the whole file."""
        # A cell may hold nothing but an `assume` comment.
        return None if self._tree is None else self._tree.body or [self._tree]

    @property
    def text(self) -> str:
        self.source.is_read = True
        return self._text

    @property
    def tree(self) -> libcst.Module | None:
        self.source.is_read = True
        return self._tree

    @property
    def facts(self) -> dict[int, Any]:
        """What the engine has read from the text of a function, by the id of its node."""
        self.source.is_read = True
        return self._facts

    def _read_comments(self, tree: libcst.Module) -> dict[libcst.CSTNode, Assumed]:
        """Each clause gets a node of its own, so that it is a place like any other."""
        from torchlint_assert.project import assume_comments

        heads: list[Any] = [node for node in walk(tree) if type(node) in _START_A_LINE]
        found: dict[libcst.CSTNode, Assumed] = {}
        for one in assume_comments.read(self._code).stated:
            if not isinstance(one.clause, Exception):
                head: Any = tree if one.line is None else heads[one.line]
                if one.moment in ("inside", "end") and type(head) is not libcst.SimpleStatementLine:
                    head = head.cases[0] if type(head) is libcst.Match else head
                    head = head.body.body[-(one.moment == "end")]
                node, shift = libcst.Comment(f"# {one.clause.text}"), self._shifts.get(one.row, 0)
                span = one.row, one.column + shift, one.row, one.end_column + shift
                self._clauses[node] = Location(self.source.home, self.cell, *span)
                before, after = found.setdefault(head, Assumed([], []))
                (after if one.moment in ("after", "end") else before).append((node, one.clause))
        return found

    def locate(self, node: libcst.CSTNode) -> Location:
        self.source.is_read = True
        if type(node) is libcst.Comment and node in self._clauses:
            return self._clauses[node]
        before = bisect_right(self._statements, self.ordinal(node))
        statement = before - 1 if before else None
        span = self._positions.of(node, statement) if self._positions else None
        if span is None:
            return Location(self.source.home, self.cell, 1, 1, 1, 1)
        column = self._column(span.row, span.offset)
        end_column = self._column(span.end_row, span.end_offset)
        return Location(self.source.home, self.cell, span.row, column, span.end_row, end_column)

    def ordinal(self, node: libcst.CSTNode) -> int:
        self.source.is_read = True
        if type(node) is libcst.Comment and node in self._clauses:
            return -2 - list(self._clauses).index(node)
        return self._ordinals.get(id(node), -1)

    def uses(self, *names: str) -> bool:
        """Whether its code has one of these identifiers. Comments and strings do not count."""
        return any(name in self.text and name in self._names for name in names)

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(node.value for node in walk(self.tree) if type(node) is libcst.Name)

    def _column(self, row: int, offset: int) -> int:
        if self.cell is not None and row <= len(self._widths):
            # What stands in for a magic can be longer than the magic.
            offset = min(offset + self._shifts.get(row, 0), self._widths[row - 1])
        return offset + 1

    @cached_property
    def _widths(self) -> list[int]:
        return [len(line) for line in lexer.split_lines(self.text)]

    @cached_property
    def _positions(self) -> Positions | None:
        return Positions(self.tree, self._code) if self.tree else None

    @cached_property
    def _statements(self) -> list[int]:
        """The ordinal of each top-level statement."""
        return list(map(self.ordinal, self.tree.body if self.tree else ()))

    @cached_property
    def _ordinals(self) -> dict[int, int]:
        return {id(node): ordinal for ordinal, node in enumerate(walk(self.tree))}


class Stub(NamedTuple):
    module: str
    unit: Unit
    is_shipped: bool


class StubUnit(Unit):
    """A stub as one call of the user's runs it. Each of its nodes has that call's place."""

    def __init__(self, stub: Stub, call: Site) -> None:
        self.stub = stub
        self.call = call.in_users_code()
        self.source, self.cell = self.call.unit.source, self.call.unit.cell
        self._text, self._tree = stub.unit.text, stub.unit.tree

    def locate(self, node: libcst.CSTNode) -> Location:
        return self.call.locate()

    def ordinal(self, node: libcst.CSTNode) -> int:
        return self.call.unit.ordinal(self.call.node)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StubUnit) and (self.stub, self.call) == (other.stub, other.call)

    def __hash__(self) -> int:
        return hash(self.call)


def walk(root: libcst.CSTNode | None) -> Iterator[libcst.CSTNode]:
    """Every node that can hold code, in source order. Much faster than a libcst visitor."""
    pending: list[Any] = [root]
    while pending:
        item = pending.pop()
        kind: type = type(item)
        if kind in (tuple, list):
            pending += reversed(item)
        elif (children := _children(kind)) is not None:
            yield item
            pending += children(item)


@cache
def _children(kind: type) -> Callable[[Any], Iterable[Any]] | None:
    """Reads the fields that can hold code, last first. None for anything but a node."""
    if not issubclass(kind, libcst.CSTNode):
        return None
    names = [field.name for field in dataclasses.fields(kind)]
    names = [name for name in reversed(names) if not _LAYOUT_FIELD.search(name)]
    if len(names) > 1:
        return attrgetter(*names)
    return (lambda node: (getattr(node, names[0]),)) if names else lambda node: ()


class Site(NamedTuple):
    """A node, and the unit whose tree holds it."""

    unit: Unit
    node: libcst.CSTNode

    def locate(self) -> Location:
        """Slow on first use in a statement, so ask only for what is reported."""
        return self.unit.locate(self.node)

    def in_users_code(self) -> Site:
        """For a place in a stub, the call that led there."""
        return self.unit.call if isinstance(self.unit, StubUnit) else self

    def key(self) -> tuple[str, int, int]:
        """Names this place without holding its tree, and survives parsing the file again."""
        return str(self.unit.source.home), self.unit.cell or 0, self.unit.ordinal(self.node)

    def code(self) -> str:
        """The node's source on one line, without comments."""
        with parsing.deep_recursion():
            text = (self.unit.tree or libcst.Module([])).code_for_node(self.node)
        if not lexer.NEWLINE.search(text):
            return text
        for line in reversed(list(lexer.logical_lines(text))):
            for start, end in reversed(line.comments):
                text = text[:start] + text[end:]
        joined = ""
        for part in filter(None, (row.strip().rstrip("\\ ") for row in lexer.split_lines(text))):
            if part[0] in ")]}":
                joined = joined.removesuffix(",")
            elif joined and joined[-1] not in "([{" and part[0] != ".":
                joined += " "
            joined += part
        return joined
