"""A file that only defines things needs no analysis of its own once a script has run all of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import libcst as cst

from torchlint_assert.domain import class_words
from torchlint_assert.domain.events import Trace
from torchlint_assert.project.project import Project
from torchlint_assert.project.source import Source, walk

_IDLE = (cst.Raise, cst.Pass)


def covered_by(trace: Trace, project: Project) -> Iterator[Path]:
    script, *modules = trace.sources
    if trace.lines_run and project.is_script(script.home):
        for module in dict.fromkeys(modules):
            is_whole = module.is_read and _has_run(module, trace.lines_run)
            if is_whole and not project.is_script(module.home):
                yield module.path


def _has_run(source: Source, lines_run: set[int]) -> bool:
    # Only a try with unknown arguments shows that a head ignores its class count.
    words = (word for unit in source.units for word in set(re.findall(r"\w+", unit.text)))
    nodes = (node for unit in source.units for node in walk(unit.tree))
    lines = (
        n
        for n in nodes
        if type(n) is cst.SimpleStatementLine or type(n) is cst.SimpleStatementSuite
    )
    is_whole = all(id(n) in lines_run or type(n.body[0]) in _IDLE for n in lines)
    return is_whole and not source.problems and not any(map(class_words.is_count, words))
