"""Among the files that import some others, those that can be affected by them."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from torchlint_assert.project import outline
from torchlint_assert.project.importers import Importers
from torchlint_assert.project.outline import Statement
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.workspace import Workspace

_FEW_IMPORTERS = 8
_ALL = re.compile(r"\n__all__ = [\[(]([^\])]*)[\])]\s*\n")


class _File:
    def __init__(self, path: Path, workspace: Workspace) -> None:
        self.path, self.code = path, ""
        with suppress(Rejected):
            self.code = outline.code_of(workspace.project(path).read(path))
        self.name = path.parent.name if path.stem == "__init__" else path.stem
        self.given: set[str] = set()
        """The affected names of the modules that it imports."""
        self.starred: set[str] = set()
        """Those of them that `import *` would bring."""
        self.affected: set[str] = set()

    @cached_property
    def statements(self) -> list[Statement]:
        return list(outline.statements(self.code))

    @cached_property
    def public(self) -> set[str] | None:
        listed = _ALL.search(self.code) if self.code.count("__all__") == 1 else None
        return set(re.findall(r"\w+", listed[1])) if listed else None

    @cached_property
    def _words(self) -> bytes:
        """As one text, which takes a tenth of a set's memory."""
        return b" ".join(outline.words(self.code))

    def may_take(self, names: set[str]) -> bool:
        wanted = {name.encode("utf-8", "replace") for name in names}
        return "import *" in self.code or not wanted.isdisjoint(self._words.split())


def users_of(changed: Collection[Path], graph: Importers, workspace: Workspace) -> set[Path]:
    """A script may get at anything through a registry, so each one that imports them counts.

    A file that only defines things counts if its code names what a changed file defines, or names
    a definition that does, and so on. A package's `__init__.py` makes all files import each other.
    """
    importers = graph.with_importers(changed)
    if len(importers) <= len(changed) + _FEW_IMPORTERS:
        return importers
    files = {path: _File(path, workspace) for path in importers}
    users = {*changed, *(path for path in files if workspace.project(path).is_script(path))}
    sources = [files[path] for path in changed]
    for file in sources:
        file.affected = {name for one in file.statements for name in one.binds}
        file.affected.add(file.name)
        # These may also take from it what it has imported itself.
        users.update(path for path in graph.of(file.path) if path.stem != "__init__")
    while sources:
        reached: dict[_File, None] = {}
        for source in sources:
            public = source.affected if source.public is None else source.affected & source.public
            for file in (files[path] for path in graph.of(source.path)):
                if not (source.affected <= file.given and public <= file.starred):
                    file.given |= source.affected
                    file.starred |= public
                    reached[file] = None
        sources = []
        for file in reached:
            if file.may_take(file.given):
                is_user, names = _affected_in(file.statements, file.given, file.starred)
                users |= {file.path} if is_user else set()
                sources += [file] if names - file.affected else []
                file.affected |= names
    return users


def _affected_in(
    statements: list[Statement], names: set[str], public: set[str]
) -> tuple[bool, set[str]]:
    """Whether a file uses one of the names, and which of its own that affects."""
    imports = [pair for one in statements for pair in one.imports]
    found = {alias for name, alias in imports if name in names}
    imported = {alias for _, alias in imports}
    # Many files have a `logger` or a `Block` of their own.
    own = {name for one in statements for name in one.binds}
    found |= public - own if "*" in imported else set()

    def is_affected(mention: str) -> bool:
        first, *attributes = mention.split(".")
        is_module = first in imported or ("*" in imported and first not in own)
        return first in found or (is_module and not names.isdisjoint(attributes))

    waiting = statements
    while using := [one for one in waiting if any(map(is_affected, one.mentions))]:
        found.update(name for one in using for name in one.binds)
        waiting = [one for one in waiting if one not in using]
    return waiting is not statements, found
