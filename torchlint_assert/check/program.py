"""The unit of work: one program, analysed on its own."""

from __future__ import annotations

import importlib
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from torchlint_assert.check.memory import Collector, with_room_for_frames
from torchlint_assert.immutable import dataclass
from torchlint_assert.interrupts import is_interrupt
from torchlint_assert.project.footprint import Footprint, Stamp
from torchlint_assert.project.location import Location
from torchlint_assert.project.problem import Cause, Problem, Rejected
from torchlint_assert.project.project import Project
from torchlint_assert.project.runs import CannotStart, Run
from torchlint_assert.verdicts import Verdict

if TYPE_CHECKING:
    from torchlint_assert.check.relevance import Relevance

_NO_ROOM_FOR_DATA = "is not read, since memory ran out: give the linter more"
_NO_ROOM = "memory ran out while following it"
_Result = tuple[list[Verdict], frozenset[Path], list[Problem]]
"""The verdicts, the files that are covered, and what could not be read."""


@dataclass(frozen=True)
class Task:
    project: Project
    path: Path
    runs: tuple[Run, ...] = ()
    withheld: tuple[Path, ...] = ()
    """Config and data files to leave unread, to show which findings rest on them."""
    is_thorough: bool = False
    """A program without tensors has no finding, but it may share a line that a fix would edit."""
    with_experiments: bool = False
    lists_undecided: bool = False


@dataclass(frozen=True)
class Program:
    """What the analysis of one program gave, and the paths that this depends on."""

    verdicts: Sequence[Verdict]
    footprint: Footprint
    problems: Sequence[Problem]
    stamp: Stamp
    """Of the footprint, as the analysis found it."""
    missed_a_file: bool = False
    """Whether it asked for a config or data file that could not be had."""
    covers: frozenset[Path] = frozenset()
    """The files that only define things, all of which it has run."""
    seconds: float = 0


@dataclass(frozen=True)
class Crash:
    cause: str
    traceback: str = ""
    is_users_mistake: bool = False
    was_killed: bool = False
    """As the system does to a process when memory runs out."""


class Performer(Collector):
    """Performs tasks in turn, and keeps only the trees of the latest one's project."""

    _project: Project | None = None
    _relevance: Relevance | None = None
    _was_short_of_memory = False

    def perform(self, task: Task) -> Program | Crash:
        project, started = task.project, time.perf_counter()
        if self._project:
            if self._project is not project:
                self._project.release()
            self.tidy()
        self._project = project
        project.take_footprint()
        misses = project.data.misses
        self._was_short_of_memory = False
        try:
            verdicts, covered, problems = with_room_for_frames(lambda: self._within_memory(task))
        except CannotStart as error:
            return Crash(str(error), is_users_mistake=True)
        except Exception as error:
            if is_interrupt(error):
                raise
            return Crash(f"{type(error).__name__}: {error}", traceback.format_exc(limit=-30))
        footprint = project.take_footprint()
        # Another run may have more memory, so this result is not cached.
        stamp = None if self._was_short_of_memory else project.stamp(footprint)
        missed = project.data.misses > misses
        seconds = time.perf_counter() - started
        return Program(verdicts, footprint, problems, stamp, missed, covered, seconds)

    def _within_memory(self, task: Task) -> _Result:
        with suppress(MemoryError):
            return self._lint(task)
        self._was_short_of_memory = True
        self.tidy()
        with suppress(MemoryError), task.project.data.withholding_data(_NO_ROOM_FOR_DATA):
            return self._lint(task)
        self.tidy()
        return (
            [],
            frozenset(),
            [Problem(Cause.LIMIT, _NO_ROOM, Location(task.path, None, 1, 1, 1, 2))],
        )

    def _lint(self, task: Task) -> _Result:
        # Imported here, so that a run which has nothing to analyse does not wait for libcst.
        from torchlint_assert import linter
        from torchlint_assert.check.relevance import Relevance

        if self._relevance is None or self._relevance.project is not task.project:
            self._relevance = Relevance(task.project)
        if not task.is_thorough and self._relevance.can_skip(task.path):
            return [], frozenset(), []
        source = task.project.load(task.path)
        self.keep()
        if not any(unit.tree for unit in source.units):
            return [], frozenset(), source.problems
        try:
            with task.project.data.withholding(task.withheld):
                verdicts, covered = linter.lint_program(
                    task.project,
                    task.path,
                    task.runs,
                    with_experiments=task.with_experiments,
                    with_accounts=task.lists_undecided,
                    may_draft=not task.is_thorough,
                )
        except Rejected as error:
            place = Location(task.path, None, 1, 1, 1, 2)
            return [], frozenset(), [*source.problems, Problem(error.cause, error.message, place)]
        is_usual = not (task.is_thorough or task.withheld)
        return verdicts, covered if is_usual else frozenset(), source.problems


def preload() -> None:
    """Before a fork, so that the processes share the work."""
    with Collector():
        importlib.import_module("torchlint_assert.linter")
