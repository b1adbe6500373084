"""A module of a large package gets a draft first. Only what that shows is analysed in full."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.project import reach
from torchlint_assert.project.project import Project
from torchlint_assert.verdicts import Verdict

_MODULES_OF_A_LARGE_PACKAGE = 50


class Drafted(NamedTuple):
    undecided: list[Verdict]
    parts: frozenset[str]
    """The definitions whose tries have more to say; "" stands for the top level."""


def is_worth_a_draft(project: Project, path: Path) -> bool:
    return project.is_module(path) and reach.reaches(project, path, _MODULES_OF_A_LARGE_PACKAGE)


def completed(draft: Drafted, lint: Callable[[frozenset[str]], list[Verdict]]) -> list[Verdict]:
    """`lint` analyses the program in full, and tries only those definitions."""
    verdicts = lint(draft.parts) if draft.parts else []
    done = {(verdict.code, verdict.place) for verdict in verdicts}
    return [*verdicts, *(one for one in draft.undecided if (one.code, one.place) not in done)]
