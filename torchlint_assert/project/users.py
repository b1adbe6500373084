"""Among the files that import some others, those that can be affected by them."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from torchlint_assert.project import outline
from torchlint_assert.project.importers import Importers
from torchlint_assert.project.imports import ANY, stem_of
from torchlint_assert.project.outline import Imported, Statement
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.project import Project
from torchlint_assert.project.workspace import Workspace

_FEW_IMPORTERS = 8
_ALL = re.compile(r"\n__all__ = [\[(]([^\])]*)[\])]\s*\n")


class _File:
    def __init__(self, path: Path, workspace: Workspace) -> None:
        self.path, self._project = path, workspace.project(path)
        self.is_package = path.stem == "__init__"
        self.name = path.parent.name if self.is_package else path.stem
        self.sources: set[_File] = set()
        """The affected modules that it imports."""
        self.affected: set[str] = set()
        self.is_changed = False

    @property
    def _code(self) -> str:
        with suppress(Rejected):
            return outline.code_of(self._project.read(self.path))
        return ""

    @cached_property
    def statements(self) -> list[Statement]:
        return list(outline.statements(self._code))

    @cached_property
    def _listed(self) -> set[str] | None:
        code = self._code
        listed = _ALL.search(code) if code.count("__all__") == 1 else None
        return set(re.findall(r"\w+", listed[1])) if listed else None

    @property
    def starred(self) -> set[str]:
        """The affected names that `import *` would bring."""
        return self.affected if self._listed is None else self.affected & self._listed

    @property
    def changed_parts(self) -> set[str]:
        """A module becomes an attribute of its package, however that imports it."""
        parts = (one for one in self.sources if one.is_changed and self.is_package)
        return {one.name for one in parts if stem_of(one.path).parent == self.path.parent}

    def _called(self, module: str) -> list[_File]:
        """No name stands for a package around the file."""
        return [
            one for one in self.sources if one.name == module or (one.is_package and not module)
        ]

    def _takes(self, module: str, name: str) -> bool:
        is_itself = any(one.is_changed for one in self._called(name))
        return is_itself or any(name in one.affected for one in self._called(module))

    def may_be_affected(self) -> bool:
        """Told from its imports where that can be, since reading its statements is slow."""
        modules, has_a_module = {one.name for one in self.sources}, False
        for level, parts in self._project.imports(self.path).modules:
            module, name = ("", *parts)[-2:]
            if self._called(module) if name == ANY else self._takes(module, name):
                return True
            has_a_module |= name in modules or (not level and not modules.isdisjoint(parts))
        if not has_a_module:
            return False
        names = (name for one in self.sources for name in one.affected)
        return not outline.words(self._code).isdisjoint(n.encode("utf-8", "replace") for n in names)

    def spread(self) -> bool:
        """Work out which of its own names are affected, and say whether it uses any."""
        imports = [one for statement in self.statements for one in statement.imports]
        # Many files have a `logger` or a `Block` of their own.
        own = {name for one in self.statements for name in one.binds}
        found = {one.alias for one in imports if self._takes(one.module, one.name)}
        stars = [
            source for one in imports if one.name == ANY for source in self._called(one.module)
        ]
        found.update(name for source in stars for name in source.starred - own)
        names = {name for one in self.sources for name in one.affected}
        modules = {one.alias for one in imports if self._may_be_a_module(one)}
        has_star = any(one.name == ANY for one in imports)

        def is_affected(mention: str) -> bool:
            first, *attributes = mention.split(".")
            is_module = first in modules or (has_star and first not in own)
            return first in found or (is_module and not names.isdisjoint(attributes))

        waiting = self.statements
        while using := [one for one in waiting if any(map(is_affected, one.mentions))]:
            found.update(name for one in using for name in one.binds)
            waiting = [one for one in waiting if one not in using]
        self.affected |= found
        return waiting is not self.statements

    def _may_be_a_module(self, imported: Imported) -> bool:
        return not imported.module or bool(self._called(imported.name))


def _is_run(path: Path, graph: Importers, project: Project) -> bool:
    """A part that a package or a script loads only sets itself up, whatever its top level does."""
    if not project.is_script(path):
        return False
    if not project.is_module(path):
        return True
    loaded, seen = [path], {path}
    for module in loaded:
        name = stem_of(module).name
        for file in set(graph.of(module)) - seen:
            if file.stem == "__init__":
                return False
            # The graph also has what a star, or a name made at run time, might import.
            if any(name in one.parts for one in project.imports(file).modules):
                if not project.is_module(file):
                    return False
                seen.add(file)
                loaded.append(file)
    return True


def users_of(changed: Collection[Path], graph: Importers, workspace: Workspace) -> set[Path]:
    """A script may get at anything through a registry, so each one that imports them counts.

    A file that only defines things counts if its code names what a changed file defines, or names
    a definition that does, and so on. A package's `__init__.py` makes all files import each other.
    """
    importers = graph.with_importers(changed)
    if len(importers) <= len(changed) + _FEW_IMPORTERS:
        return importers
    files = {path: _File(path, workspace) for path in importers}
    users = {*changed, *(path for path in files if _is_run(path, graph, workspace.project(path)))}
    sources = [files[path] for path in changed]
    for file in sources:
        file.is_changed = True
        file.affected = {name for one in file.statements for name in one.binds}
        if file.is_package:
            file.affected.update(
                i.alias for one in file.statements for i in one.imports if i.module
            )
        # These may also take from it what it has imported itself.
        users.update(path for path in graph.of(file.path) if path.stem != "__init__")
    while sources:
        reached: dict[_File, None] = {}
        for source in sources:
            for file in (files[path] for path in graph.of(source.path)):
                file.sources.add(source)
                reached[file] = None
        sources = []
        for file in reached:
            count = len(file.affected)
            file.affected |= file.changed_parts
            if file.may_be_affected() and file.spread():
                users.add(file.path)
            sources += [file] if len(file.affected) > count else []
    return users
