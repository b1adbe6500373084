"""A module's surface: its text without the bodies of its functions. An import runs no more."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from torchlint_assert.project import cpython, lexer, limits
from torchlint_assert.project.document import ASSUME
from torchlint_assert.project.problem import Rejected

_BLOCKS = (ast.stmt, ast.ExceptHandler, ast.match_case)


def surface_of(code: str) -> str:
    """All of it, if it states facts or cannot be parsed."""
    if "def" not in code or ASSUME.search(code):
        return code
    try:
        limits.check_shape(code)
        tree = cpython.parse(code)
    except (Rejected, *cpython.FAILURES):
        return code
    lines = lexer.split_lines(code)
    for first, last in reversed(list(_bodies(tree))):
        if not lines[first.lineno - 1].encode()[: first.col_offset].strip():
            del lines[first.lineno - 1 : last.end_lineno]
    return "\n".join(lines)


def _bodies(node: ast.AST) -> Iterator[tuple[ast.stmt, ast.stmt]]:
    """The first and the last statement of each function that is in no other, in order."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield child.body[0], child.body[-1]
        elif isinstance(child, _BLOCKS):
            yield from _bodies(child)
