"""Which files are checked, and which other programs must be analysed for their sake."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.immutable import dataclass
from torchlint_assert.project.commands.index import Runs
from torchlint_assert.project.discovery import SUFFIXES, Discovery, is_code, states_runs
from torchlint_assert.project.footprint import Footprint
from torchlint_assert.project.importers import Importers
from torchlint_assert.project.paths import absolute
from torchlint_assert.project.patterns import Patterns
from torchlint_assert.project.problem import Problem
from torchlint_assert.project.readers import CONFIG_SUFFIXES, Readers
from torchlint_assert.project.roots import PYPROJECT
from torchlint_assert.project.runs import Run
from torchlint_assert.project.users import users_of
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.records import storage
from torchlint_assert.report.finding import Finding

_EDITOR_FILE = ".vscode/launch.json"


class Exclusion(NamedTuple):
    exclude: Sequence[str] = ()
    force_exclude: bool = False


@dataclass(frozen=True)
class Scope:
    paths: Sequence[Path]
    files: frozenset[Path]
    """The code under the paths."""
    importers: frozenset[Path]
    problems: Sequence[Problem]
    runs: Runs
    readers: frozenset[Path] = frozenset()
    """Programs that may read a path, or get at its code through a config. Analysis tells."""
    is_excluded: Callable[[Path], bool] | None = None
    """For `--force-exclude`."""
    vendored: Sequence[Path] = ()
    """The copies of libraries under the paths, which are not linted."""

    @cached_property
    def _given(self) -> frozenset[Path]:
        return frozenset(self.paths)

    def holds(self, path: Path) -> bool:
        """Excluded code is outside; a config file is inside whenever it is under a path."""
        return path in self.files or (self.is_under_a_path(path) and not is_code(path))

    def names(self, program: Path) -> bool:
        """Whether it is a path itself, and not only under one."""
        return program in self._given and program in self.files

    def is_under_a_path(self, path: Path) -> bool:
        return not self._given.isdisjoint([path, *path.parents])

    def read_by(self, footprint: Footprint) -> list[Path]:
        """The config and data files in it that a program reads, or finds in a folder it reads."""
        inside = [
            path
            for path in self.paths
            if path not in self.files and not footprint.data.isdisjoint(path.parents)
        ]
        return sorted({*filter(self.holds, footprint.data), *inside})

    def concerns(self, finding: Finding) -> bool:
        places = [finding.location, *(fact.location for fact in finding.evidence)]
        return any(self.holds(place.path) for place in places)


def choose(
    workspace: Workspace,
    exclusion: Exclusion,
    paths: Sequence[Path],
    piped: Collection[Path],
    runs: Sequence[Run] = (),
) -> Scope:
    """`paths` are absolute; those in `piped` are read from standard input."""
    exclude = Patterns.from_user(workspace.cwd, exclusion.exclude) if exclusion.exclude else None
    discovery = Discovery(workspace, exclude)
    stubs = [path for path in paths if workspace.is_stub(path)]
    # A stub that has changed may change the findings of any program.
    paths = list(dict.fromkeys(workspace.root(p.parent) if p in stubs else p for p in paths))
    if exclusion.force_exclude:
        paths = [path for path in paths if not discovery.is_excluded(path)]
    folders = {path for path in paths if path not in piped and os.path.isdir(path)}
    named = set(paths) - folders
    files = {path for path in named if is_code(path) or (path in piped and not path.suffix)}
    files |= _without_aliases(file for folder in folders for file in discovery.walk(folder))
    problems, vendored = list(dict.fromkeys(discovery.problems)), sorted(discovery.vendored)

    homes = {path.parent for path in files | named} | folders
    areas = {_area(workspace, home) for home in homes}
    unseen = [area for area in areas if folders.isdisjoint([area, *area.parents])]
    nearby = {file for area in unseen for file in discovery.walk(area, SUFFIXES + CONFIG_SUFFIXES)}
    configs = {file for file in nearby if file.suffix.lower() in CONFIG_SUFFIXES}
    code = _without_aliases(nearby - configs) | files
    graph = Importers(workspace, code)
    importers = graph.with_importers(files)
    idle = importers - users_of(files, graph, workspace)
    stating = {*discovery.stating, *filter(states_runs, named - set(piped))}
    # An editor's settings are often kept out of the repository.
    stating.update(
        file
        for area in areas
        if os.path.isfile(file := area / _EDITOR_FILE) and not discovery.is_excluded(file)
    )
    all_runs = Runs(workspace, runs, stating)
    readers = set()
    if not code <= importers:
        others = sorted((named - files) | set(filter(_holds_data, folders)))
        readers = Readers(workspace, graph, code, configs, all_runs).of(others, importers)
    given = frozenset(paths)
    importers -= idle
    importers |= code & all_runs.scripts_stated_in(lambda f: not given.isdisjoint([f, *f.parents]))
    # A changed `runs` setting can break the script that it names.
    for path in named - files:
        settings = workspace.settings(path.parent)
        if settings.file == path:
            importers |= {run.script for run in settings.runs}
    for root in {workspace.root(home) for home in homes | {f.parent for f in importers}}:
        # Read here, so that a damaged file is one clear error.
        recorded = storage.read(root)
        if recorded.file in named:
            scripts = {absolute(root / entry.script) for entry in recorded.entries}
            importers |= scripts & code
    return Scope(
        paths,
        frozenset(files),
        frozenset(importers - files),
        problems,
        all_runs,
        frozenset(readers - importers),
        discovery.is_excluded if exclusion.force_exclude else None,
        vendored,
    )


def _area(workspace: Workspace, folder: Path) -> Path:
    """Where the users of its files may be: its project, or the one that the user is in."""
    own, current = workspace.root(folder), workspace.root(workspace.cwd)
    if own.is_relative_to(current) and workspace.is_marked(current):
        return current
    roots = () if workspace.is_marked(own) else workspace.project(current / PYPROJECT).data_roots
    return current if any(folder.is_relative_to(root.folder) for root in roots) else own


def _holds_data(folder: Path) -> bool:
    """A folder of nothing but code has importers, and no readers."""
    for place, folders, names in os.walk(folder):
        if any(not name.lower().endswith((*SUFFIXES, ".pyc")) for name in names):
            return True
        if not (folders or names) or any(Path(place, name).is_symlink() for name in folders):
            return True
    return False


def _without_aliases(files: Iterable[Path]) -> set[Path]:
    """Drop links to files that are there under their own name, so that one bug is one finding."""
    found = set(files)
    return {file for file in found if not (file.is_symlink() and file.resolve() in found)}
