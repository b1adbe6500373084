"""Lints one program, in each way in which it may be started."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torchlint_assert.models  # noqa: F401 (fills the table of models)
from torchlint_assert.engine.command_line import Options
from torchlint_assert.judging import Judge
from torchlint_assert.project import parsing
from torchlint_assert.project.project import Project
from torchlint_assert.project.runs import CannotStart, Run
from torchlint_assert.reruns.any_options import against_any_options, unproven
from torchlint_assert.reruns.citing import cited
from torchlint_assert.reruns.discovered_runs import DiscoveredRuns, with_stated
from torchlint_assert.reruns.drafts import completed, is_worth_a_draft
from torchlint_assert.reruns.environments import wherever_it_runs
from torchlint_assert.reruns.switched_runs import behind_switches
from torchlint_assert.reruns.without_data import keeping_warnings
from torchlint_assert.verdicts import Verdict, assess, merge

__all__ = ["Linted", "Verdict", "assess", "lint_program", "merge"]


class Linted(NamedTuple):
    verdicts: list[Verdict]
    covered: frozenset[Path] = frozenset()
    """The files that need no analysis of their own after this one."""


def lint_program(
    project: Project,
    path: Path,
    runs: Sequence[Run],
    *,
    explain_all: bool = False,
    with_experiments: bool = False,
    with_accounts: bool = False,
    may_draft: bool = False,
) -> Linted:
    """`explain_all` gives every verdict its location and evidence, and `with_accounts` says where
    the value of each undecided operation was lost. Both are slow. `may_draft` saves time in a
    large package.

    Raises `CannotStart` for a declared run.
    """
    covered: set[Path] = set()

    def lint(for_findings: bool) -> list[Verdict]:
        judge = Judge(
            project,
            path,
            explain_all=explain_all,
            with_accounts=with_accounts,
            for_findings=for_findings,
        )
        in_full = partial(_with_defaults, judge, path, project.root, runs, with_experiments)
        with parsing.deep_recursion():
            if any(not run.is_discovered for run in runs):
                verdicts = [one for run in runs for one in _as_declared(judge, run, project.root)]
            elif may_draft and not runs and is_worth_a_draft(project, path):
                verdicts = completed(judge.draft(), in_full)
            else:
                verdicts = in_full(None)
        covered.update(judge.covered)
        return [*verdicts, *judge.for_other_programs()]

    verdicts = keeping_warnings(
        project.data,
        partial(wherever_it_runs, project, partial(lint, for_findings=False)),
        partial(wherever_it_runs, project, partial(lint, for_findings=True)),
    )
    return Linted(verdicts, frozenset(covered))


def _as_declared(judge: Judge, run: Run, root: Path) -> list[Verdict]:
    try:
        verdicts = judge.judge(Options(run)).verdicts
    except CannotStart as error:
        raise error.of(run) from error
    # Another command line may work as the code is.
    return [unproven(cited(verdict, run, (), root)) for verdict in verdicts]


def _with_defaults(
    judge: Judge,
    script: Path,
    root: Path,
    runs: Sequence[Run],
    with_experiments: bool,
    parts: frozenset[str] | None,
) -> list[Verdict]:
    given = Options(
        experiments=[] if with_experiments else None, uses=set() if runs else None, hidden=[]
    )
    defaults = judge.judge(given, parts)
    verdicts = defaults.verdicts
    if given.has_failed or (given.used_defaults and any(v.finding for v in verdicts)):
        only = parts if given.has_failed else defaults.parts
        verdicts = against_any_options(defaults, judge.judge(Options(are_unknown=True), only))
    # What no run calls has been tried with the defaults.
    own_run = partial(judge.judge, only=frozenset())
    more = DiscoveredRuns(script, root, own_run, judge.observe).verdicts(
        [*runs, *(given.experiments or ())], replace(defaults, verdicts=verdicts)
    )
    verdicts = with_stated(given, verdicts, list(map(unproven, more)))
    switched = behind_switches(given.hidden or (), verdicts, lambda o: own_run(o).verdicts)
    return [*verdicts, *switched]
