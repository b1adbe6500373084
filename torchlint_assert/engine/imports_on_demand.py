"""Imports in a draft: of another module, only the statements behind a name that is used are run."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import libcst as cst

from torchlint_assert.domain.dicts import Dict, Entries
from torchlint_assert.domain.objects import Function, Instance, Module
from torchlint_assert.domain.state import Halt
from torchlint_assert.domain.values import Mutable, Unknown, Value, births
from torchlint_assert.engine.imports import Importer
from torchlint_assert.engine.syntax import dotted_name
from torchlint_assert.engine.top_level import IMPORTS, STAR, binders_in, bound_name
from torchlint_assert.project import outline, reach
from torchlint_assert.project.imports import Import
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.source import Site, Source

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_MOST_STARS = 12
"""Parsed in search of one name. A package may pass on the names of hundreds of modules."""
_STAR_IMPORT = re.compile(r"import\s*\*")


class OnDemand(Importer):
    def __init__(self, it: Interpreter, entry: Path) -> None:
        super().__init__(it, entry)
        self._sources: dict[Module, Source] = {it.main: it.source}
        self._asked: set[tuple[Module, str]] = set()
        self._run: set[cst.CSTNode] = set()
        self._stars_left: int | None = None
        self._words: dict[Path, set[bytes] | None] = {}
        """None for a module that may pass on any name."""

    def run(self, module: Module, source: Source) -> None:
        if module is self._it.main:
            super().run(module, source)
        else:
            self._sources[module] = source
            self._note_source(source)
            module.scope.born = self._it.main.scope.born

    def _remember(self, path: Path, module: Value) -> None:
        """It stays loaded in every arm and try."""
        self._loaded.slots[str(path)] = module

    def run_import(self, node: cst.Import) -> None:
        if not self._can_wait():
            super().run_import(node)

    def run_import_from(self, node: cst.ImportFrom) -> None:
        if not self._can_wait():
            super().run_import_from(node)

    def _can_wait(self) -> bool:
        frame = self._it.frame
        return frame.scope is self._it.main.scope and frame.unit.stub is None

    def is_the_projects(self, module: Module, name: str) -> bool:
        """Whether a global name stands for the project's own code, without running any."""
        for node in self._binders(module, name)[-1:]:
            if type(node) is cst.ImportFrom:
                return bool(node.relative) or self._is_here(dotted_name(node.module))
            if type(node) is cst.Import:
                aliases = (one for one in node.names if bound_name(one) == name)
                return self._is_here(dotted_name(next(aliases).name))
            return True
        return False

    def _is_here(self, dotted: str) -> bool:
        return self._it.project.find_module(dotted.partition(".")[0], self._folders()) is not None

    def _binders(self, module: Module, name: str) -> list[cst.CSTNode]:
        source = self._sources.get(module)
        nodes = binders_in(source).get(name, []) if source else []
        # The file's own statements run in their turn.
        return [one for one in nodes if type(one) in IMPORTS] if module is self._it.main else nodes

    def member(self, module: Module, name: str) -> Value | None:
        found = self._bound(module, name)
        # `from .resnet import *` puts a function `resnet` in the place of that submodule.
        for node in self._binders(module, STAR) if found is None and module.is_package else ():
            if isinstance(node, cst.ImportFrom) and dotted_name(node.module).split(".")[-1] == name:
                part = self.submodule(module, name)
                if isinstance(part, Module) and self._exports(part, name):
                    found = self._bound(part, name)
        return found or super().member(module, name)

    def unbound(self, module: Module, name: str) -> Value:
        found = self._bound(module, name)
        return found.current(self._it) if found else super().unbound(module, name)

    def starred(self, module: Module, name: str) -> Value | None:
        left = self._stars_left
        self._stars_left = _MOST_STARS if left is None else left
        try:
            for node in reversed(self._binders(module, STAR)):
                if self._stars_left and (found := self._through_star(module, node, name)):
                    return found
        finally:
            self._stars_left = None if left is None else self._stars_left
        return super().starred(module, name)

    def _through_star(self, module: Module, node: cst.CSTNode, name: str) -> Value | None:
        assert isinstance(node, cst.ImportFrom)
        if not self._may_offer(module, node, name):
            return None
        it, self._stars_left = self._it, (self._stars_left or 1) - 1
        with it.beforehand(Site(self._sources[module].units[0], node), module.scope):
            other = self.origin_of(node)
            if isinstance(other, Module):
                return other.attribute(it, name) if self._exports(other, name) else None
            self._star(other)
        return None

    def _may_offer(self, module: Module, node: cst.ImportFrom, name: str) -> bool:
        """Told from the text, which is far quicker than parsing it."""
        project, parts = self._it.project, dotted_name(node.module).split(".")
        wanted = Import(len(node.relative), tuple(filter(None, parts)))
        *_, path = module.path, *reach.modules_of(project, module.path, wanted, self._folders())
        if reach.is_package(path) or path == module.path:
            return True
        if path not in self._words:
            try:
                code = outline.code_of(project.read(path))
            except Rejected:
                return False
            self._words[path] = None if _STAR_IMPORT.search(code) else outline.words(code)
        words = self._words[path]
        return words is None or name.encode() in words

    def _exports(self, module: Module, name: str) -> bool:
        listed = self._listed(self._bound(module, "__all__"))
        return not name.startswith("_") if listed is None else name in listed

    def _bound(self, module: Module, name: str) -> Value | None:
        """Each name is worked out once. So `from . import part` goes on to the submodule."""
        it, nodes = self._it, self._binders(module, name)
        if not nodes or (module, name) in self._asked:
            return module.scope.slots.get(name)
        self._asked.add((module, name))
        slots = module.scope.slots
        started, earlier = next(births), set(slots)
        nodes = [one for one in nodes if one not in self._run]
        self._run.update(one for one in nodes if type(one) not in IMPORTS)
        self._importing += 1
        try:
            for node in nodes:
                with it.beforehand(Site(self._sources[module].units[0], node), module.scope):
                    self._run_binder(node, name)
        except Halt:
            slots[name] = Unknown()
        finally:
            self._importing -= 1
        for made in [slots[key] for key in slots if key not in earlier]:
            _open_registries(made)
            _backdate(made, started, it.main.scope.born)
        return slots.get(name)

    def _run_binder(self, node: cst.CSTNode, name: str) -> None:
        if type(node) is not cst.Import and type(node) is not cst.ImportFrom:
            self._it.execute(node)
            return
        for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
            if bound_name(alias) == name and type(node) is cst.ImportFrom:
                self.take(self.origin_of(node), alias)
            elif bound_name(alias) == name:
                self.take_module(alias)


def _open_registries(made: Value) -> None:
    """An empty table is there to be filled, by decorators and imports that a draft leaves out."""
    for table in (made, *made.slots.values()) if isinstance(made, Instance) else [made]:
        if type(table) is Dict and type(content := table.content) is Entries and not content.known:
            table.slots["content"] = Entries({}, Unknown())


def _backdate(made: Value, started: int, born: int) -> None:
    """Make what is new in it that old, so that an arm's writes to it are undone like any other."""
    pending, seen = [made], {}
    while pending:
        value = pending.pop()
        if not isinstance(value, Mutable):
            if id(value) not in seen:
                seen[id(value)] = value
                pending += value.parts()
        elif value.born > started:
            value.born = born
            pending += value.slots.values()
            if isinstance(value, Function):
                pending += (value.scope, *value.defaults.values())
