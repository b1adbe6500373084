"""A file's top-level statements, read from its text. Parsing every file would be far slower."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.project import document, lexer
from torchlint_assert.project.document import Document

_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
_ASSIGNMENT = re.compile(r"([\w, \t]+?)\s*(?::[^=\n]+)?=(?!=)")
_IMPORT = re.compile(r"\s*(?:import|from)\s")
_FROM = re.compile(r"\s*from\s+[\w. ]*?(\w*)[\s\\]*\bimport\b")
_IMPORTED = re.compile(r"(\w+|\*)(?:\s+as\s+(\w+))?")
_CHAIN = re.compile(r"(?<![\w.])\w+(?:\.\w+)*")
_CONTINUES = re.compile(r"\s|(?:else|elif|except|finally)\b|$")
_UNINDENTED = re.compile(r"\n\w.*")
_MAIN = re.compile(r"""(?m)^if\b.*["']__main__["']""")
_ACTION = re.compile(r"(?m)^(?:(?:for|while|with)\s|[\w.]+\()")
_CALLING_ASSIGNMENT = re.compile(r"(?m)^(?:[\w.,\[\] ]+(?::[^=\n]+)?=.*[\w\])]\(|if\s|try:)")
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_SEPARATORS = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


class Role(Enum):
    """What a file's top level does."""

    DEFINES = auto()
    CALLS = auto()
    """In an assignment or under a condition, as a module may to set itself up."""
    ACTS = auto()
    MAIN = auto()
    """It is a notebook, or tests for `__main__`."""


class Imported(NamedTuple):
    module: str
    """The last part of the name after `from`. Empty if there is none."""
    name: str
    alias: str


class Statement(NamedTuple):
    binds: frozenset[str]
    mentions: frozenset[str]
    """Its names, each with the attributes that follow it. Imports do not count."""
    imports: tuple[Imported, ...]


def code_of(text: Document) -> str:
    return "\n".join(passage.code for passage in text.everything)


def words(code: str) -> set[bytes]:
    """Comments and strings count."""
    return set(code.encode("utf-8", "replace").translate(_SEPARATORS).split())


def role_of(path: Path, code: str) -> Role:
    code = "".join(_UNINDENTED.findall(f"\n{code}"))
    if document.is_notebook(path) or _MAIN.search(code):
        return Role.MAIN
    if _ACTION.search(code):
        return Role.ACTS
    return Role.CALLS if _CALLING_ASSIGNMENT.search(code) else Role.DEFINES


def statements(code: str) -> Iterator[Statement]:
    lines: list[str] = []
    for line in lexer.logical_lines(code):
        text = _bare(code, line)
        if lines and not _CONTINUES.match(text) and not lines[-1].startswith("@"):
            yield _statement(lines)
            lines = []
        if text.strip():
            lines.append(text)
    if lines:
        yield _statement(lines)


def _bare(code: str, line: lexer.LogicalLine) -> str:
    """Without comments and strings."""
    parts, start = [], line.start
    for first, last in sorted(line.strings + line.comments):
        parts.append(code[start:first])
        start = last
    return "''".join([*parts, code[start : line.end]]).removeprefix("''\n")


def _statement(lines: list[str]) -> Statement:
    rest = " ".join(line for line in lines if not _IMPORT.match(line))
    return Statement(
        frozenset(_bound(lines)),
        frozenset(_CHAIN.findall(rest)),
        tuple(one for line in lines if _IMPORT.match(line) for one in _imported(line)),
    )


def _imported(line: str) -> Iterator[Imported]:
    for part in line.split(";"):
        head = _FROM.match(part)
        for name, alias in _IMPORTED.findall(part, head.end() if head else 0):
            yield Imported(head[1] if head else "", name, alias or name)


def _bound(lines: list[str]) -> Iterator[str]:
    """What is bound inside a function or a class is not the module's."""
    inner = math.inf
    for line in lines:
        text = line.lstrip()
        if (indent := len(line) - len(text)) <= inner:
            definition = _DEFINITION.match(text)
            inner = indent if definition else math.inf
            if found := definition or _ASSIGNMENT.match(text):
                yield from re.findall(r"\w+", found[1])
