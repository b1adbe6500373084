"""Lints the project's files that a traceback names."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from torchlint_assert import linter
from torchlint_assert.explain.checks import Checks, checks_of
from torchlint_assert.interrupts import is_interrupt
from torchlint_assert.project.commands.index import Runs
from torchlint_assert.project.discovery import Discovery
from torchlint_assert.project.errors import UsageError
from torchlint_assert.project.paths import shown
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.runs import CannotStart, Run
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.report.console import Console
from torchlint_assert.report.finding import Finding
from torchlint_assert.report.grouping import one_per_bug
from torchlint_assert.report.policy import Policy
from torchlint_assert.report.selection import Layer


def _runs(workspace: Workspace, files: Sequence[Path], declared: Sequence[Run]) -> Runs:
    discovery = Discovery(workspace)
    for root in {workspace.root(file.parent) for file in files}:
        # Faulty settings elsewhere in the project are no reason to leave a log unexplained.
        with suppress(UsageError):
            list(discovery.walk(root))
    return Runs(workspace, declared, discovery.stating)


def lint(
    workspace: Workspace, files: Sequence[Path], console: Console, declared: Sequence[Run] = ()
) -> tuple[list[Finding], Checks, list[Path]]:
    """What `check` would report by the same settings and comments, what else it has decided, and
    the files that it could lint."""
    verdicts: list[linter.Verdict] = []
    linted = []
    runs = _runs(workspace, files, declared)
    for number, path in enumerate(files, 1):
        name, project = shown(path, workspace.cwd), workspace.project(path)
        console.debug(f"linting {name}")
        console.progress(number, len(files), name)
        try:
            if any(unit.tree for unit in project.load(path).units):
                verdicts += linter.lint_program(
                    project,
                    path,
                    runs.of(path),
                    with_experiments=runs.discovers(path),
                    with_accounts=True,
                ).verdicts
                linted.append(path)
        except Rejected as error:
            console.warning(f"{name} is not checked: {error.message}")
        except CannotStart as error:
            console.warning(str(error))
        except Exception as error:
            if is_interrupt(error):
                raise
            # The explanation of the log is still worth having.
            console.warning(f"internal error while linting {name}: --verbose shows where")
            console.debug(traceback.format_exc(limit=-30))
    console.clear()
    findings, _ = linter.assess(verdicts)
    allowed = one_per_bug(filter(Policy(workspace, Layer()).allows, findings))
    # What a file that was not linted does is not ruled out.
    checks = checks_of(linter.merge(verdicts)) if len(linted) == len(files) else Checks()
    return allowed, checks, linted
