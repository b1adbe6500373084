"""The lint step that comes before a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchlint_assert import linter
from torchlint_assert.probe.confirming import Explanation
from torchlint_assert.project.project import Project
from torchlint_assert.project.runs import CannotStart, Run
from torchlint_assert.report.finding import Finding, Tally
from torchlint_assert.verdicts import Verdict, undecided_in


@dataclass
class Suspicions:
    findings: list[Finding] = field(default_factory=list)
    explanations: list[Explanation] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    undecided: list[Verdict] = field(default_factory=list)


def lint(
    project: Project,
    entry: Path,
    arguments: Sequence[str],
    runs: Sequence[Run] = (),
    with_accounts: bool = False,
) -> Suspicions:
    if not any(unit.tree for unit in project.load(entry).units):
        return Suspicions()
    runs = [Run(entry, tuple(arguments))] if arguments else runs
    try:
        verdicts = linter.lint_program(
            project, entry, runs, explain_all=True, with_accounts=with_accounts
        ).verdicts
    except CannotStart:
        return Suspicions()  # The script will say so itself.
    findings, tally = linter.assess(verdicts)
    explanations = [Explanation(v.code, v.location, v.evidence) for v in verdicts if v.location]
    project.release()
    return Suspicions(findings, explanations, tally, undecided_in(verdicts))
