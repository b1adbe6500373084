"""Which project, and which settings, each file belongs to. One run can span several."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from torchlint_assert.project import settings, vendoring
from torchlint_assert.project.data_files import DataOptions
from torchlint_assert.project.errors import UsageError
from torchlint_assert.project.kept_trees import KeptTrees
from torchlint_assert.project.project import Project
from torchlint_assert.project.roots import PYPROJECT, Roots
from torchlint_assert.project.settings import Settings, Vocabulary


class Workspace:
    def __init__(
        self,
        vocabulary: Vocabulary,
        paths: Sequence[Path] = (),
        *,
        config: Path | None = None,
        isolated: bool = False,
        overlay: Mapping[Path, bytes] | None = None,
        data: DataOptions | None = None,
        cwd: Path | None = None,
        trees: KeptTrees | None = None,
    ) -> None:
        """`paths` are the absolute paths that the user named."""
        if config and isolated:
            raise UsageError("--config and --isolated cannot be used together")
        self.cwd = cwd or Path.cwd()
        self._trees = trees
        self._vocabulary = vocabulary
        self._overlay = overlay
        self._data = data or DataOptions()
        self._roots = Roots(self.cwd, paths)
        self.own_copies = frozenset(filter(None, map(vendoring.copy_holding, paths)))
        """The copies of libraries that the user has named, or named a file of."""
        self._fixed = Settings() if isolated else None
        if config:
            self._fixed = settings.from_option(config, vocabulary)
        self._settings: dict[Path, Settings] = {}
        self._projects: dict[Path, Project] = {}

    def root(self, folder: Path) -> Path:
        return self._roots.of(folder)

    def settings(self, folder: Path) -> Settings:
        """From the nearest `pyproject.toml` that has our table, within the repository."""
        if self._fixed:
            return self._fixed
        if folder not in self._settings:
            found = settings.from_pyproject(folder / PYPROJECT, self._vocabulary)
            if found is None:
                is_top = folder == folder.parent or os.path.exists(folder / ".git")
                found = Settings() if is_top else self.settings(folder.parent)
            self._settings[folder] = found
        return self._settings[folder]

    def project(self, file: Path) -> Project:
        root = self.root(file.parent)
        if root not in self._projects:
            own = self.settings(root)
            data = replace(self._data, roots=[*self._data.roots, *own.data_roots])
            self._projects[root] = Project(
                root, own.src, self._overlay, data, own.stub_paths, self.own_copies, self._trees
            )
        return self._projects[root]

    def is_stub(self, path: Path) -> bool:
        """Stubs are read for the programs that import their library, and are no programs."""
        folders = self.settings(self.root(path.parent)).stub_paths
        return any(path.is_relative_to(folder) for folder in folders)

    def is_marked(self, folder: Path) -> bool:
        """Whether it has a `pyproject.toml` or `.git` of its own."""
        return self._roots.marked(folder) == folder
