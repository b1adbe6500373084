"""Which variables no code is seen to read once a loop is over."""

from __future__ import annotations

from typing import TYPE_CHECKING

import libcst as cst

from torchlint_assert.project.source import walk

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_READING_BY_NAME = ("globals", "locals", "vars", "eval", "exec")
_RUN_LATER = (cst.FunctionDef, cst.Lambda, cst.GeneratorExp)


def dead_after(it: Interpreter, target: cst.CSTNode | None, names: set[str]) -> set[str]:
    """Among the present scope's names, after the `for` statement that binds `target`."""
    frame, unit = it.frame, it.frame.unit
    is_script = frame.scope is it.main.scope and not unit.source.is_notebook
    body = frame.function.node.body if frame.function else unit.tree if is_script else None
    is_last_time = len(it.loops) == frame.outer_loops
    if not (names and body and is_last_time) or unit.stub or unit.stated:
        return set()
    nodes = list(walk(body))
    loop = next((one for one in nodes if type(one) is cst.For and one.target is target), None)
    if loop is None or unit.uses(*_READING_BY_NAME):
        return set()
    end = nodes.index(list(walk(loop.body))[-1]) + 1
    later = nodes[end:] + [part for one in nodes if type(one) in _RUN_LATER for part in walk(one)]
    return names - {one.value for one in later if type(one) is cst.Name}
