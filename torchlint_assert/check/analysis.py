"""Runs the linter over each program, so that a crash in one spares the others."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import field, replace
from pathlib import Path

from torchlint_assert.check.program import Crash, Program, Task
from torchlint_assert.check.scheduling import Scheduler
from torchlint_assert.check.scope import Scope
from torchlint_assert.check.sharing import Sharing
from torchlint_assert.immutable import dataclass
from torchlint_assert.project.errors import UsageError
from torchlint_assert.project.footprint import Footprint
from torchlint_assert.project.location import Location
from torchlint_assert.project.paths import shown
from torchlint_assert.project.problem import Problem
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.report.console import Console
from torchlint_assert.report.finding import Evidence, Finding, Tally
from torchlint_assert.verdicts import Verdict, assess, merge, undecided_in


@dataclass
class Analysis:
    findings: list[Finding] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    undecided: list[Verdict] = field(default_factory=list)
    """The operations that the tally counts as such, if they are to be listed."""
    problems: list[Problem] = field(default_factory=list)
    crashed: bool = False
    programs: dict[Path, Program] = field(default_factory=dict)
    readers: set[Path] = field(default_factory=set)
    """Those of the scope's possible readers that do depend on one of its paths."""


def analyse(
    workspace: Workspace,
    scope: Scope,
    console: Console,
    scheduler: Scheduler,
    earlier: Mapping[Path, Program] | None = None,
) -> Analysis:
    """The programs in `earlier` are not analysed again."""
    earlier = earlier or {}
    paths = scope.files | scope.importers | scope.readers
    projects = {path: workspace.project(path) for path in paths}
    for root in sorted({project.root for project in projects.values()}):
        console.debug(f"project root: {root}")
        console.debug(f"settings: {workspace.settings(root).file or 'defaults'}")
    order = sorted(paths, key=lambda path: (projects[path].root, path))
    tasks = []
    for path in order:
        if path not in earlier:
            task = Task(
                projects[path],
                path,
                scope.runs.of(path),
                is_thorough=scheduler.is_thorough,
                lists_undecided=scheduler.lists_undecided,
            )
            tasks.append(replace(task, with_experiments=scope.runs.discovers(path)))
    batches = _Batches(scheduler, scope, console, workspace.cwd)
    programs = batches.run(tasks)
    retrials = [
        replace(task, withheld=tuple(files))
        for task in tasks
        if (program := programs.get(task.path))
        and not scope.names(task.path)
        and _outside(program, scope)
        and (files := scope.read_by(program.footprint))
    ]
    for path, without in batches.run(retrials).items():
        programs[path] = _with_dependence(programs[path], without, scope)

    programs.update(earlier)
    result = Analysis(problems=list(scope.problems), crashed=batches.has_crashed)
    result.programs = {path: programs[path] for path in order if path in programs}
    _assess(result, scope)
    return result


@dataclass
class _Batches:
    """Has tasks performed, and tells the user how that goes."""

    scheduler: Scheduler
    scope: Scope
    console: Console
    cwd: Path
    has_crashed: bool = False

    def run(self, tasks: Sequence[Task]) -> dict[Path, Program]:
        compact, cached = Sharing().compact, self.scheduler.cached
        programs = {task.path: compact(known) for task in tasks if (known := cached(task))}
        if programs:
            self.console.debug(f"{len(programs)} of {len(tasks)} programs come from the cache")
        crashes: dict[Path, Crash] = {}

        def left() -> list[Task]:
            covered = {path for program in programs.values() for path in program.covers}
            programs.update((t.path, _idle(t.path)) for t in tasks if t.path in covered)
            return [t for t in tasks if t.path not in programs and t.path not in crashes]

        def perform(chosen: Sequence[Task]) -> None:
            with closing(self.scheduler.perform(chosen)) as outcomes:
                for task, outcome in outcomes:
                    name = shown(task.path, self.cwd)
                    if isinstance(outcome, Crash) and outcome.is_users_mistake:
                        raise UsageError(outcome.cause)
                    if isinstance(outcome, Crash):
                        crashes[task.path] = outcome
                    else:
                        programs[task.path] = compact(outcome)
                        self.console.debug(self._log_line(task, name, outcome.seconds))
                    self.console.progress(len(programs) + len(crashes), len(tasks), name)

        try:
            perform([task for task in left() if task.project.is_script(task.path)])
            perform(left())
        finally:
            self.console.clear()
        for path in sorted(crashes):
            self.has_crashed = True
            _report_crash(self.console, shown(path, self.cwd), crashes[path])
        return programs

    def _log_line(self, task: Task, name: str, seconds: float) -> str:
        if task.withheld:
            return f"tried {name} without the named files in {seconds:.2f} s"
        role = ", as a possible reader" if task.path in self.scope.readers else ", as an importer"
        return f"analysed {name} in {seconds:.2f} s{'' if task.path in self.scope.files else role}"


def _idle(path: Path) -> Program:
    """That of a file which a script covers."""
    return Program((), Footprint(frozenset([path]), frozenset()), (), None)


def _outside(program: Program, scope: Scope) -> list[Verdict]:
    """A finding that is under a path and does not concern the scope is in excluded code."""
    return [
        v
        for v in program.verdicts
        if v.finding and not scope.concerns(v.finding) and not scope.is_under_a_path(v.path)
    ]


def _with_dependence(program: Program, without: Program, scope: Scope) -> Program:
    """A finding that goes when the scope's files are withheld rests on them."""
    files, verdicts = scope.read_by(program.footprint), list(program.verdicts)
    others = {(v.code, v.place): v for v in merge(without.verdicts)}
    for verdict in _outside(program, scope):
        other = others.get((verdict.code, verdict.place))
        if other is None or other.outcome < verdict.outcome:
            verdicts[verdicts.index(verdict)] = _resting_on(verdict, files)
    return replace(program, verdicts=verdicts)


def _resting_on(verdict: Verdict, files: Sequence[Path]) -> Verdict:
    """A file can decide a finding with no number of its own: it may choose the data set."""
    assert verdict.finding is not None
    first = next(filter(os.path.isfile, files), files[0])
    which = "this file" if len(files) == 1 else "this file and the others that were named"
    fact = Evidence(Location(first, None, 1, 1, 1, 1), f"the finding depends on {which}")
    evidence = (*verdict.finding.evidence, fact)
    return replace(verdict, finding=replace(verdict.finding, evidence=evidence), evidence=evidence)


def _assess(result: Analysis, scope: Scope) -> None:
    verdicts: list[Verdict] = []
    for path, program in result.programs.items():
        if path in scope.files:
            result.problems += program.problems
        if path in scope.readers:
            if not scope.read_by(program.footprint) and scope.files.isdisjoint(
                program.footprint.code
            ):
                continue
            result.readers.add(path)
        verdicts += program.verdicts
    # Of the programs that find the same bug, one that ties it to the scope speaks for all.
    verdicts.sort(key=lambda v: v.finding is None or not scope.concerns(v.finding))
    findings, result.tally = assess(verdicts)
    met = _met_by_named(result.programs, scope)
    result.findings = [f for f in findings if scope.concerns(f) or (f.code, f.location) in met]
    if len(result.findings) < len(findings):
        # The tally must not count as broken what is left out of the report.
        kept = scope.files | {finding.location.path for finding in result.findings}
        verdicts = [verdict for verdict in verdicts if verdict.path in kept]
        _, result.tally = assess(verdicts)
    result.undecided = undecided_in(verdicts)


def _met_by_named(programs: Mapping[Path, Program], scope: Scope) -> set[tuple[str, Location]]:
    """What the run of a script that the user has named meets, in whichever file."""
    return {
        (verdict.code, verdict.finding.location)
        for path, program in programs.items()
        if scope.names(path)
        for verdict in program.verdicts
        if verdict.finding and (verdict.is_reached or not verdict.is_tentative)
        if not (scope.is_excluded and scope.is_excluded(verdict.path))
    }


def _report_crash(console: Console, name: str, crash: Crash) -> None:
    if crash.was_killed:
        console.error(
            f"stopped while analysing {name}: {crash.cause}, as when memory runs out. "
            "Lower --jobs, or pass --no-data."
        )
        return
    console.error(
        f"internal error while analysing {name}: {crash.cause}. "
        "This is a bug in torchlint-assert: --verbose shows where, and --exclude skips the file."
    )
    console.debug(crash.traceback)
