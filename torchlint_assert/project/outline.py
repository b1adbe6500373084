"""A file's top-level statements, read from its text. Parsing every file would be far slower."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.project import document, lexer
from torchlint_assert.project.document import Document

_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
_ASSIGNMENT = re.compile(r"([\w, \t]+?)\s*(?::[^=\n]+)?=(?!=)")
_IMPORT = re.compile(r"\s*(?:import|from)\s")
_IMPORTED = re.compile(r"(\w+|\*)(?:\s+as\s+(\w+))?")
_CHAIN = re.compile(r"(?<![\w.])\w+(?:\.\w+)*")
_CONTINUES = re.compile(r"\s|(?:else|elif|except|finally)\b|$")
_UNINDENTED = re.compile(r"\n\w.*")
_MAIN = re.compile(r"""(?m)^if\b.*["']__main__["']""")
_ACTION = re.compile(r"(?m)^(?:(?:for|while|with)\s|[\w.]+\()")
_CALLING_ASSIGNMENT = re.compile(r"(?m)^(?:[\w.,\[\] ]+(?::[^=\n]+)?=.*[\w\])]\(|if\s|try:)")
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_SEPARATORS = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


class Statement(NamedTuple):
    binds: frozenset[str]
    mentions: frozenset[str]
    """Its names, each with the attributes that follow it. Imports do not count."""
    imports: tuple[tuple[str, str], ...]
    """Each name, and what it is imported as."""


def code_of(text: Document) -> str:
    return "\n".join(passage.code for passage in text.everything)


def words(code: str) -> set[bytes]:
    """Comments and strings count."""
    return set(code.encode("utf-8", "replace").translate(_SEPARATORS).split())


def is_script(path: Path, code: str, is_file: Callable[[Path], bool]) -> bool:
    """Whether it may do more than define things."""
    code = "".join(_UNINDENTED.findall(f"\n{code}"))
    if document.is_notebook(path) or tests_main(code) or _ACTION.search(code):
        return True
    return bool(_CALLING_ASSIGNMENT.search(code)) and not is_file(path.with_name("__init__.py"))


def tests_main(code: str) -> bool:
    return bool(_MAIN.search(code))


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
    imports = " ".join(filter(_IMPORT.match, lines))
    rest = " ".join(line for line in lines if not _IMPORT.match(line))
    return Statement(
        frozenset(_bound(lines)),
        frozenset(_CHAIN.findall(rest)),
        tuple((name, alias or name) for name, alias in _IMPORTED.findall(imports)),
    )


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
