"""A module of a large package gets a draft first. Only what that shows is analysed in full."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.domain.events import RulesChanged, Trace
from torchlint_assert.domain.remarks import Remark
from torchlint_assert.project import reach
from torchlint_assert.project.project import Project
from torchlint_assert.rules.judgement import Judgement
from torchlint_assert.rules.outcome import Outcome
from torchlint_assert.verdicts import Verdict

_MODULES_OF_A_LARGE_PACKAGE = 50
_Parts = frozenset[str]


class Drafted(NamedTuple):
    verdicts: list[Verdict]
    """None of them is a finding, or counts as in range."""
    parts: _Parts
    """The definitions whose tries have more to say."""


def is_worth_a_draft(project: Project, path: Path) -> bool:
    return not project.is_script(path) and reach.reaches(project, path, _MODULES_OF_A_LARGE_PACKAGE)


def has_work_at_the_top(trace: Trace) -> bool:
    return any(
        event.at.root is None and not isinstance(event, Remark | RulesChanged)
        for event in trace.events
        if not event.is_by_the_way
    )


def is_shown(judgement: Judgement) -> bool:
    """Whether the user would see it as a finding, or as an operation that is in range."""
    if judgement.outcome is Outcome.FINE:
        return bool(judgement.sides or judgement.reason)
    return judgement.outcome is not Outcome.UNDECIDED


def completed(
    draft: Drafted | None, lint: Callable[[_Parts | None], list[Verdict]]
) -> list[Verdict]:
    """`lint` analyses the program in full, and tries only the definitions that it is given."""
    if draft is None:
        return lint(None)
    verdicts = lint(draft.parts) if draft.parts else []
    done = {(verdict.code, verdict.place) for verdict in verdicts}
    return [*verdicts, *(one for one in draft.verdicts if (one.code, one.place) not in done)]
