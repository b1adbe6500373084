"""A module of a large package gets a draft first. Only what that shows is analysed in full."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.domain import gaps
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.events import Context, Escaped, RulesChanged, Trace
from torchlint_assert.domain.remarks import Remark
from torchlint_assert.domain.values import Value, integer
from torchlint_assert.project import reach
from torchlint_assert.project.project import Project
from torchlint_assert.rules.judgement import Judgement
from torchlint_assert.rules.outcome import Outcome
from torchlint_assert.undecided.causes import without_a_trail
from torchlint_assert.verdicts import Verdict

_MODULES_OF_A_LARGE_PACKAGE = 50
_Parts = frozenset[str]


class Drafted(NamedTuple):
    verdicts: list[Verdict]
    """None of them is a finding, or counts as in range."""
    parts: _Parts
    """The definitions whose tries seem to show an operation in range, or nearly decide one."""


def is_worth_a_draft(project: Project, path: Path) -> bool:
    return not project.is_script(path) and reach.reaches(project, path, _MODULES_OF_A_LARGE_PACKAGE)


def has_work_at_the_top(trace: Trace) -> bool:
    """Then the file is a script after all."""
    return any(
        event.at.root is None and not isinstance(event, Remark | RulesChanged)
        for event in trace.events
        if not event.is_by_the_way
    )


def is_in_range(judgement: Judgement) -> bool:
    return judgement.outcome is Outcome.FINE and judgement.is_counted


def nearly_decided(trace: Trace, judgements: Iterable[Judgement]) -> Iterator[Context]:
    """Where only what the draft has left out may be missing."""
    for one in judgements:
        missing = [side for side in one.sides if side.is_unknown or side.lacks_witnesses]
        causes = {without_a_trail(side).reason for side in missing}
        if 0 < len(missing) < len(one.sides) and gaps.UNREACHED.reason not in causes:
            yield one.at
    for escaped in trace.of(Escaped):
        if escaped.may_be_users_code and any(map(_is_a_known_batch, escaped.values)):
            yield escaped.at


def _is_a_known_batch(value: Value) -> bool:
    if not isinstance(value, Array) or value.shape.is_open:
        return False
    return len(value.shape.sizes) > 1 and all(map(integer, value.shape.sizes))


def completed(
    draft: Drafted | None, lint: Callable[[_Parts | None], list[Verdict]]
) -> list[Verdict]:
    """`lint` analyses the program in full, and tries only the definitions that it is given."""
    if draft is None:
        return lint(None)
    verdicts = lint(draft.parts) if draft.parts else []
    done = {(verdict.code, verdict.place) for verdict in verdicts}
    return [*verdicts, *(one for one in draft.verdicts if (one.code, one.place) not in done)]
