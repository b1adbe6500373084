"""Import statements, and running a module's top level."""

from __future__ import annotations

import builtins
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import libcst as cst

from torchlint_assert.domain.assumptions import (
    COPY_IS_UNEDITED,
    MODULE_BY_NAME,
    STAR_IMPORT_HIDES_NOTHING,
    TOP_TO_BOTTOM,
    Reliance,
)
from torchlint_assert.domain.containers import List, Seq
from torchlint_assert.domain.guards import Fork, Guard
from torchlint_assert.domain.objects import Globals, Module
from torchlint_assert.domain.state import Confluence, Halt
from torchlint_assert.domain.values import External, Mutable, Unknown, Value, text
from torchlint_assert.engine.calls import Frame
from torchlint_assert.engine.syntax import dotted_name
from torchlint_assert.project import notebook
from torchlint_assert.project.paths import absolute
from torchlint_assert.project.source import Site, Source, Unit

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_NO_STATEMENT = cst.Pass()
_DEEPEST_IMPORT = 60
STEPS_FOR_AN_IMPORTED_STATEMENT = 20_000
STEPS_FOR_ALL_IMPORTS = 40_000
_MOST_RUNS = 200
"""Each arm that imports a module runs it anew, so a chain of such imports doubles at each link."""
_BOUND_NAMES = re.compile(
    r"^[ \t]*(?:(?:def|class)\s+(\w+)|(\w[\w, \t]*)(?:[.\[][^=\n]*|[-+*/])?=(?!=))", re.MULTILINE
)


class _Loaded(Mutable):
    __slots__ = ()
    is_internal = True


class Importer:
    def __init__(self, it: Interpreter, entry: Path) -> None:
        self._it = it
        self._entry = entry
        self._search = it.project.search_path(entry)
        self._guessed: list[Path] = []
        self._loaded = _Loaded()
        self.modules: list[Module] = []
        """All that were run, in any arm."""
        self._stars: dict[str, Site] = {}
        self._copies: dict[str, Site] = {}
        self._depth = self._importing = 0
        self._spent = 0
        self._runs: Counter[Path] = Counter()
        self.sys_path = List(Seq([]))
        """What the program has added to `sys.path`."""

    @property
    def is_importing(self) -> bool:
        """Whether the top level of another module than the program's is running."""
        return self._importing > 0

    def run_import(self, node: cst.Import) -> None:
        self._it.node = node
        for alias in node.names:
            self.take_module(alias)

    def take_module(self, alias: cst.ImportAlias) -> None:
        dotted = dotted_name(alias.name)
        module = self.module(dotted)
        if alias.asname is not None:
            self._it.assign(alias.asname.name, module)
        else:
            top = dotted.partition(".")[0]
            self._bind(top, self.module(top))

    def run_import_from(self, node: cst.ImportFrom) -> None:
        self._it.node = node
        module = self.origin_of(node)
        if isinstance(node.names, cst.ImportStar):
            self._it.node = node
            self._star(module)
            return
        for alias in node.names:
            self.take(module, alias)

    def origin_of(self, node: cst.ImportFrom) -> Value:
        dotted = dotted_name(node.module)
        return self.relative(len(node.relative), dotted) if node.relative else self.module(dotted)

    def take(self, module: Value, alias: cst.ImportAlias) -> None:
        it = self._it
        it.assign((alias.asname or alias).name, it.attribute(module, dotted_name(alias.name)))

    def _bind(self, name: str, value: Value) -> None:
        scope = self._it.frame.scope
        self._it.state.write(scope.rebound.get(name, scope), name, value)

    def _star(self, module: Value) -> None:
        here = self._it.frame.scope.module
        if isinstance(module, External) and self._it.frame.unit.stub is not None:
            module = self._it.stubs.module(module.name) or module
        if isinstance(module, External):
            here.stars.append(module.name)
            if self._may_hide_names(module.name):
                Globals(here).forget(self._it)
        elif isinstance(module, Module):
            here.stars += [name for name in module.stars if name not in here.stars]
            listed = self._listed(module.scope.slots.get("__all__"))
            public = [name for name in module.scope.slots if not name.startswith("_")]
            for name in public if listed is None else listed:
                self._bind(name, self._it.attribute(module, name))

    def _listed(self, declared: Value | None) -> list[str] | None:
        """The names in a module's `__all__`, if it has one that is known."""
        items = self._it.iterate(declared).exact if declared else None
        return None if items is None else list(filter(None, map(text, items)))

    def _may_hide_names(self, library: str) -> bool:
        it = self._it
        if it.models.is_harmless(library) or library.partition(".")[0] in it.models.known_stars:
            return False
        return not it.assumes(STAR_IMPORT_HIDES_NOTHING, self._stars.setdefault(library, it.site))

    def module(self, dotted: str) -> Value:
        top, *rest = dotted.split(".")
        is_in_stub = self._it.frame.unit.stub is not None
        path = None if is_in_stub else self._it.project.find_module(top, self._folders())
        if path is None and not is_in_stub:
            path = self._by_name(top, dotted)
        if top == "__main__":
            found: Value = self._it.main
        elif path is None or self._is_library(top, dotted, path):
            found = self._it.models.lookup(top)
        else:
            found = self._load(top, path)
        for name in rest:
            child = self.submodule(found, name) if isinstance(found, Module) else None
            found = child or self._it.attribute(found, name)
        return found

    def _by_name(self, top: str, dotted: str) -> Path | None:
        """PYTHONPATH, an editable install or a folder on a mounted drive may lead to it."""
        it, project = self._it, self._it.project
        is_library = it.models.is_harmless(top) or top in sys.stdlib_module_names
        if is_library or project.has_stubs_for(top):
            return None
        home = project.find_by_name(dotted, self._entry)
        path = home and project.find_module(top, [home])
        if home is None or path is None or path == self._entry or it.models.knows(top):
            return None
        if not it.assumes(MODULE_BY_NAME, for_bounds=True):
            return None
        meant = path.parent if path.name == "__init__.py" else path
        it.assumptions.modules[Reliance(MODULE_BY_NAME, it.site)] = meant
        self._guessed.append(home)
        return path

    def _is_library(self, top: str, dotted: str, path: Path) -> bool:
        """Whether an installed library wins over the project's module of the same name.

        It does over a folder without `__init__.py`, and over a file in `src` for a script outside.
        """
        it, folders = self._it, self._folders()
        if not (it.models.is_harmless(top) or it.project.has_stubs_for(top)):
            return False
        if "." in dotted and it.project.find_module(dotted, folders):
            return False
        home = path.parent.parent if path.name == "__init__.py" else path.parent
        is_beside = self._entry.is_relative_to(home) or home not in self._search
        return path.suffix != ".py" or not (is_beside or path.is_relative_to(self._entry))

    def relative(self, level: int, dotted: str) -> Value:
        here = self._it.frame.scope.module
        if self._it.frame.unit.stub is not None:
            parts = here.name.split(".")
            package = parts[: max(0, len(parts) + here.is_package - level)]
            return self.module(".".join(filter(None, [*package, dotted]))) if package else Unknown()
        folder = here.folder
        for _ in range(level - 1):
            folder = folder.parent
        path = self._it.project.find_module(dotted, [folder])
        return Unknown() if path is None else self._load(dotted or folder.name, path)

    def member(self, module: Module, name: str) -> Value | None:
        """An attribute that no statement has bound so far."""
        return self.submodule(module, name) or self.starred(module, name)

    def submodule(self, package: Module, name: str) -> Value | None:
        if not package.is_package:
            return None
        path = self._it.project.find_module(name, [package.folder])
        return None if path is None else self._load(f"{package.name}.{name}", path)

    def _folders(self) -> list[Path]:
        added = self._it.iterate(self.sys_path)
        names = filter(None, map(text, added.items if added.items is not None else added.tail))
        bases = (self._entry.parent, self._it.project.root)
        extra = [absolute(base / name) for name in names if "\0" not in name for base in bases]
        return [*self._search[:1], *extra, *self._search[1:], *self._guessed]

    def _load(self, name: str, path: Path) -> Value:
        it = self._it
        found = self._loaded.slots.get(str(path))
        if found is not None:
            return found.current(it)
        if (library := it.project.vendored_name(path, self._entry)) is not None:
            return self._as_library(library)
        if not self._may_run(path):
            return Unknown()
        module = Module(name, path)
        self.modules.append(module)
        self._remember(path, module)
        if path.suffix == ".py":
            source = it.project.load(path)
            if all(unit.top_level is None for unit in source.units):
                self._remember(path, unreadable := Unknown())
                return unreadable
            self.run(module, source)
        return module

    def _remember(self, path: Path, module: Value) -> None:
        self._it.state.write(self._loaded, str(path), module)

    def _as_library(self, dotted: str) -> Value:
        it, (top, *rest) = self._it, dotted.split(".")
        if not it.assumes(COPY_IS_UNEDITED, self._copies.setdefault(top, it.site), for_bounds=True):
            return Unknown()
        return reduce(it.attribute, rest, it.models.lookup(top))

    def _may_run(self, path: Path) -> bool:
        self._runs[path] += 1
        return self._depth < _DEEPEST_IMPORT and self._runs[path] <= _MOST_RUNS

    def run(self, module: Module, source: Source) -> None:
        it = self._it
        outer = it.frame, it.node, it.loops, it.passes
        it.loops, it.passes = (), ()
        self._note_source(source)
        self._depth += 1
        try:
            for unit in self._in_order(source.units):
                it.frame = Frame(unit, module.scope)
                self._run_unit(unit, module)
        finally:
            self._depth -= 1
            it.frame, it.node, it.loops, it.passes = outer

    def _note_source(self, source: Source) -> None:
        self._it.trace.sources.append(source)
        self._it.has_annotations |= source.names_jaxtyping

    def _in_order(self, units: Sequence[Unit]) -> Sequence[Unit]:
        as_run = [units[n] for n in notebook.order_of_execution([unit.execution for unit in units])]
        moved = next((b for a, b in zip(units, as_run, strict=False) if a is not b), None)
        if len(as_run) > len(units):
            moved = moved or as_run[len(units)]
        if moved is None:
            return units
        first = moved.tree.body[0] if moved.tree and moved.tree.body else _NO_STATEMENT
        is_assumed = self._it.assumes(TOP_TO_BOTTOM, Site(moved, first), for_bounds=True)
        return units if is_assumed else as_run

    def _run_unit(self, unit: Unit, module: Module) -> None:
        it = self._it
        if unit.top_level is None:
            for definition, targets in _BOUND_NAMES.findall(unit.text):
                for name in re.findall(r"\w+", definition or targets):
                    it.state.write(module.scope, name, Unknown())
            return
        for statement in unit.top_level:
            before = Confluence(it.state, of_arms=True)
            try:
                with self._allowance(module):
                    it.execute(statement)
            except Halt:
                # It always fails. What follows is still worth checking.
                before.rewind()
                it.options.note_failure()
                it.state.reach = Guard(Fork.STOP, Site(unit, statement), it.state.reach, 2).way(0)

    @contextmanager
    def _allowance(self, module: Module) -> Iterator[None]:
        """Imports have steps of their own, so that a large package leaves the program its share."""
        if module is self._it.main:
            yield
            return
        is_spent = self._spent > STEPS_FOR_ALL_IMPORTS
        steps, before = (
            0 if is_spent else STEPS_FOR_AN_IMPORTED_STATEMENT,
            self._spent,
        )
        started = self._it.work
        self._importing += 1
        with self._it.apart(steps):
            try:
                yield
            finally:
                self._importing -= 1
                self._spent = before + self._it.work - started

    def run_script(self, name: str) -> None:
        """A notebook's `%run`, which leaves the script's names behind."""
        dotted = name.removesuffix(".py").removeprefix("./").replace("/", ".")
        path = self._it.project.find_module(dotted, self._folders())
        if path is not None and path.suffix == ".py" and self._may_run(path):
            self.run(self._it.frame.scope.module, self._it.project.load(path))

    def starred(self, module: Module, name: str) -> Value | None:
        for library in reversed(module.stars):
            stubbed = None if name.startswith("_") else self._it.stubs.member(library, name)
            if stubbed is not None:
                return stubbed
            found = self._it.models.lookup(f"{library}.{name}")
            if not isinstance(found, External):
                return found
        return None

    def unbound(self, module: Module, name: str) -> Value:
        """A name that no statement in sight has bound."""
        models = self._it.models
        if hasattr(builtins, name) or f"builtins.{name}" in models.names:
            return models.lookup(f"builtins.{name}")
        if (found := self.starred(module, name)) is not None:
            return found
        if name in models.conventions and not any(map(self._may_hide_names, module.stars)):
            return models.lookup(models.conventions[name])
        unknown = module.scope.slots[name] = Unknown()
        return unknown
