"""Runs `check` on the open files, again and again, and keeps what an edit leaves true."""

from __future__ import annotations

import gc
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path

from torchlint_assert.check.baselines import Baselines
from torchlint_assert.check.cache import Cache, keys
from torchlint_assert.check.fixing import Fixing, Rewrite
from torchlint_assert.check.program import Program, Task
from torchlint_assert.check.scheduling import Scheduler
from torchlint_assert.check.scope import Exclusion, Scope, choose
from torchlint_assert.check.survey import Survey, Surveyor
from torchlint_assert.immutable import dataclass
from torchlint_assert.lsp.buffers import Buffer, Form
from torchlint_assert.project import decoding, document
from torchlint_assert.project.footprint import Stamp, Trails
from torchlint_assert.project.kept_trees import KeptTrees
from torchlint_assert.project.problem import Cause, Problem, Rejected
from torchlint_assert.project.project import Project
from torchlint_assert.project.roots import PYPROJECT
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.report.console import Console
from torchlint_assert.report.finding import Finding
from torchlint_assert.report.policy import VOCABULARY, lists_undecided
from torchlint_assert.report.selection import Layer
from torchlint_assert.reveal import Sighting, tensors_in

_GROWTH_BETWEEN_SWEEPS = 1.1


class _Memory(Cache):
    """Results that rest on unsaved text never reach the disk."""

    def __init__(self) -> None:
        self._disk = Cache.unless_switched_off()
        self._programs: dict[str, tuple[Path, Program]] = {}
        self._asked: set[str] = set()

    def load(self, task: Task) -> Program | None:
        key = keys.task(task)
        self._asked.add(key)
        if key in self._programs and _is_current(self._programs[key][1], task.project):
            return self._programs[key][1]
        program = self._disk.load(task) if self._disk else None
        if program:
            self._programs[key] = task.path, program
        return program

    def store(self, task: Task, program: Program) -> None:
        self._programs[keys.task(task)] = task.path, program
        if self._disk:
            self._disk.store(task, program)

    def drop_unasked(self) -> None:
        self._programs = {k: one for k, one in self._programs.items() if k in self._asked}
        self._asked = set()

    def is_current(self, workspace: Workspace) -> bool:
        return all(_is_current(one, workspace.project(p)) for p, one in self._programs.values())


def _is_current(program: Program, project: Project) -> bool:
    return program.stamp is not None and program.stamp == project.stamp(program.footprint)


@dataclass(frozen=True)
class Result:
    buffers: Mapping[Path, Buffer]
    analysed: Mapping[Path, Buffer]
    """The same, with the last text that parsed in place of each one that does not."""
    half_typed: list[Problem]
    overlay: Mapping[Path, bytes]
    surveyor: Surveyor
    survey: Survey
    _tensors: dict[Path, dict[Sighting, str]] = field(default_factory=dict)
    _rewrites: dict[Finding, dict[Path, Rewrite]] = field(default_factory=dict)

    def tensors(self, path: Path) -> dict[Sighting, str]:
        if path not in self._tensors:
            programs = self.survey.analysis.programs
            users = [one for one in programs if path in programs[one].footprint.code]
            runs, workspace = self.surveyor.scope.runs, self.survey.workspace
            self._tensors[path] = tensors_in(path, users, runs, workspace, with_uses=True)
        return self._tensors[path]

    def fixed(self, bug: Finding) -> dict[Path, Rewrite]:
        if bug not in self._rewrites:
            # As for `--fix`, no edit rests on the cache.
            surveyor = replace(self.surveyor, scheduler=Scheduler(jobs=1))
            self._rewrites[bug] = Fixing(surveyor, self.survey, unsafe=True).try_alone(bug)
        return self._rewrites[bug]


class Analyst:
    """For one thread alone."""

    def __init__(self, home: Path, console: Console) -> None:
        self._home = home
        self._console = console
        self._trees = KeptTrees()
        self._memory = _Memory()
        self._last_good: dict[str, str] = {}
        self._scope: Scope | None = None
        self._scoped: set[Path] = set()
        self._watched: dict[Path, Stamp] = {}
        self._next_sweep = 0.0

    def look_again(self) -> None:
        """Who imports an open file does not depend on its text, so only the disk changes that."""
        self._scope = None

    def analyse(self, buffers: Mapping[Path, Buffer]) -> Result:
        """Raises `UsageError` and `Cancelled`."""
        analysed, half_typed = self._without_half_typed(buffers)
        overlay = _unsaved(analysed)

        def open_workspace(edited: Mapping[Path, bytes]) -> Workspace:
            return self._workspace({**overlay, **edited})

        workspace = open_workspace({})
        if self._scope is None or self._scoped != set(buffers):
            self._scope = choose(workspace, Exclusion(force_exclude=True), [*buffers], buffers)
            self._scoped = set(buffers)
            self._watch(workspace, self._scope)
        scope = self._scope
        lists = any(lists_undecided(workspace.settings(path.parent)) for path in scope.files)
        scheduler = Scheduler(self._memory, jobs=1, lists_undecided=lists)
        baselines = Baselines(workspace, scope)
        surveyor = Surveyor(open_workspace, scope, Layer(), baselines, self._console, scheduler)
        survey = surveyor.survey(workspace)
        self._memory.drop_unasked()
        half_typed = [one for one in half_typed if one.location.path in scope.files]
        return Result(buffers, analysed, half_typed, overlay, surveyor, survey)

    def is_stale(self, result: Result) -> bool:
        """Asks the disk, since many editors watch no files, and none watches a data root."""
        stamp = Trails({}).code.stamp
        if any(old is None or stamp(path) != old for path, old in self._watched.items()):
            return True
        return not self._memory.is_current(self._workspace(result.overlay))

    def tidy(self) -> None:
        """An analysis leaves its objects where Python's own collector seldom looks."""
        if sys.getallocatedblocks() > self._next_sweep:
            gc.collect()
            self._next_sweep = _GROWTH_BETWEEN_SWEEPS * sys.getallocatedblocks()

    def _workspace(self, overlay: Mapping[Path, bytes]) -> Workspace:
        return Workspace(VOCABULARY, overlay=overlay, cwd=self._home, trees=self._trees)

    def _watch(self, workspace: Workspace, scope: Scope) -> None:
        """The files that decide the findings, and that no program reads."""
        files = {folder / PYPROJECT for path in self._scoped for folder in path.parents}
        for path in scope.files | scope.importers | scope.readers:
            files.update(file for run in scope.runs.of(path) for file in run.files)
            files.update(filter(None, [workspace.settings(path.parent).baseline]))
        stamp = Trails({}).code.stamp
        self._watched = {file: stamp(file) for file in files}

    def _without_half_typed(
        self, buffers: Mapping[Path, Buffer]
    ) -> tuple[dict[Path, Buffer], list[Problem]]:
        workspace = self._workspace({path: one.saved() for path, one in buffers.items()})
        good: dict[str, str] = {}
        half_typed = []
        for path, buffer in buffers.items():
            problems = workspace.project(path).load(path).problems
            broken = {one.location.cell: one for one in problems if one.cause is not Cause.LIMIT}
            for cell, part in buffer.parts.items():
                if cell not in broken:
                    good[part.uri] = part.text
                elif part.uri in self._last_good:
                    good[part.uri] = self._last_good[part.uri]
                    half_typed.append(broken[cell])
        self._last_good = good
        return {path: one.with_texts(good) for path, one in buffers.items()}, half_typed


def _unsaved(buffers: Mapping[Path, Buffer]) -> dict[Path, bytes]:
    """A file that is open and unchanged can still come from the cache."""
    overlay = {path: buffer.saved() for path, buffer in buffers.items()}
    for path, buffer in buffers.items():
        with suppress(Rejected):
            limit = document.byte_limit(path)
            if buffer.form is not Form.CELLS and decoding.read_bytes(path, limit) == overlay[path]:
                del overlay[path]
    return overlay
