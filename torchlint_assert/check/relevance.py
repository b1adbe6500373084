"""Tells, from text alone, the programs in which no tensor can occur. When in doubt, one can."""

from __future__ import annotations

import re
import sys
from functools import cache
from pathlib import Path

import torchlint_assert.models  # noqa: F401 (fills the table of models)
from torchlint_assert.engine.model_table import models
from torchlint_assert.project import cpython, document, limits, reach
from torchlint_assert.project.imports import ANY, Import
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.project import Project

_WITHOUT_TENSORS = """
    attr attrs click colorama loguru lxml matplotlib orjson pydantic pytest rich termcolor toml
    tomli tqdm typer yaml
"""
_HIDDEN_IMPORT = r"\b(?:importlib|__import__|runpy|modules)\b|\bsys\s+as\b"


class Relevance:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._imports: dict[Path, frozenset[Import] | None] = {}

    def can_skip(self, program: Path) -> bool:
        """Whether it is valid Python, and neither it nor what it imports has to do with tensors."""
        if document.is_notebook(program):
            return False
        search = self.project.search_path(program)
        seen, pending = {program}, [program]
        while pending:
            file = pending.pop()
            found = self._harmless_imports(file)
            if found is None:
                return False
            for one in found:
                if not one.level and self.project.has_stubs_for(one.parts[0]):
                    return False
                modules = [*reach.modules_of(self.project, file, one, search)]
                # `__all__` can name the modules of a package.
                if ANY in one.parts and modules and reach.is_package(modules[-1]):
                    return False
                new = {module for module in modules if module.suffix == ".py"} - seen
                seen |= new
                pending += sorted(new)
        return _is_valid(self.project.read(program).passages[0].code)

    def _harmless_imports(self, file: Path) -> frozenset[Import] | None:
        """None for a file that may itself deal with tensors."""
        self.project.recall(file)
        if file not in self._imports:
            self._imports[file] = self._scan(file)
        return self._imports[file]

    def _scan(self, file: Path) -> frozenset[Import] | None:
        try:
            text = self.project.read(file)
        except Rejected:
            return None
        if _signs().search(text.passages[0].code):
            return None
        found = self.project.imports(file)
        names = {one.parts[0] for one in found.modules if not one.level}
        return None if found.edits_path or not names.isdisjoint(_libraries()) else found.modules


@cache
def _libraries() -> frozenset[str]:
    """Those that have a model. Any other gives only unknown values."""
    names = (*models.names, *models.harmless, *models.deferred, *models.stubs)
    tops = {name.partition(".")[0] for name in names}
    return frozenset(tops - sys.stdlib_module_names - set(_WITHOUT_TENSORS.split()))


@cache
def _signs() -> re.Pattern[str]:
    """A tensor needs no import: it may be an argument, or `nn` may come from a star import."""
    methods = "|".join(name for kind, name in models.methods if kind == "unknown")
    names = "|".join(models.conventions)
    return re.compile(rf"""\b(?:{names})\b|[."'][ \t]*(?:{methods})\b|{_HIDDEN_IMPORT}""")


def _is_valid(code: str) -> bool:
    try:
        limits.check_shape(code)
        cpython.parse(code)
    except (Rejected, *cpython.FAILURES):
        return False
    return True
