"""Finds the files that import given ones, directly or not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path

from torchlint_assert.project import imports
from torchlint_assert.project.imports import ANY
from torchlint_assert.project.paths import absolute
from torchlint_assert.project.workspace import Workspace


class Importers:
    """Who may import whom among some files. One too many costs time, never a finding."""

    def __init__(self, workspace: Workspace, files: Collection[Path]) -> None:
        self._workspace = workspace
        self._files = files

    @cached_property
    def _imported_by(self) -> dict[Path, list[Path]]:
        graph = _Graph(self._workspace, self._files)
        imported_by = defaultdict(list)
        for file in self._files:
            for module in set(graph.imported(file)):
                imported_by[module].append(file)
        return imported_by

    def of(self, module: Path) -> list[Path]:
        """The files that import it directly."""
        return self._imported_by.get(module, [])

    def with_importers(self, targets: Iterable[Path]) -> set[Path]:
        found = set(targets)
        pending = [] if found.issuperset(self._files) else list(found)
        while pending:
            new = set(self.of(pending.pop())) - found
            found |= new
            pending += new
        return found


class _Graph:
    def __init__(self, workspace: Workspace, files: Collection[Path]) -> None:
        self._workspace = workspace
        self._by_name: dict[str, list[tuple[Path, Path]]] = defaultdict(list)
        self._by_package: dict[Path, list[Path]] = defaultdict(list)
        self._relative = cache(self._find_relative)
        for file in files:
            stem = imports.stem_of(file)
            self._by_name[stem.name].append((stem, file))
            self._by_package[stem.parent].append(file)

    def imported(self, file: Path) -> Iterator[Path]:
        project = self._workspace.project(file)
        found = project.imports(file)
        search = cache(partial(project.search_path, file))
        for script in found.scripts:
            for folder in (file.parent, project.root):
                yield from (absolute(folder / f"{script}{end}") for end in ("", ".py", ".ipynb"))
        package = cache(partial(imports.package_of, file))
        absolutes: set[tuple[str, ...]] = set()
        for level, parts in found.modules:
            if level:
                # Most are names in a module, and that leaves the same few to look for.
                is_a_file = parts[-1] == ANY or parts[-1] in self._by_name
                yield from self._relative(package(level), parts if is_a_file else parts[:-1])
            else:
                # Importing `a.b.c` runs `a` and `a.b` too.
                absolutes.update(parts[: length + 1] for length in range(len(parts)))
        for parts in absolutes:
            if parts[-1] == ANY or parts[-1] in self._by_name:
                yield from self._absolute(file, parts, search(), found.edits_path)

    def _find_relative(self, stem: Path, parts: tuple[str, ...]) -> list[Path]:
        if not parts:
            return [stem / "__init__.py"]
        *package, name = parts
        above, home = self._relative(stem, tuple(package)), stem.joinpath(*package)
        if name == ANY:
            return [*above, *self._by_package.get(home, ())]
        return [*above, home / name / "__init__.py", home / f"{name}.py"]

    def _absolute(
        self, file: Path, parts: tuple[str, ...], search: list[Path], edits_path: bool
    ) -> Iterator[Path]:
        if parts[-1] == ANY:
            for folder in search:
                yield from self._by_package.get(folder.joinpath(*parts[:-1]), ())
            return
        namesakes = [
            (stem.parents[len(parts) - 1], module)
            for stem, module in self._by_name.get(parts[-1], ())
            if stem.parts[-len(parts) :] == parts
        ]
        if not namesakes:
            return
        resolved = self._workspace.project(file).find_module(".".join(parts), search)
        for folder, module in namesakes:
            if (
                module == resolved
                or edits_path
                # A script in a folder above puts that folder first on the path.
                or folder in file.parents
                or resolved is None
            ):
                yield module
