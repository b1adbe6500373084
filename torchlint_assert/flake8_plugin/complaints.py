"""The findings of `check`, one line each."""

from __future__ import annotations

import multiprocessing
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchlint_assert.check.baselines import Baselines
from torchlint_assert.check.cache import Cache
from torchlint_assert.check.scheduling import Scheduler
from torchlint_assert.check.scope import Exclusion, choose
from torchlint_assert.check.survey import Surveyor
from torchlint_assert.project import decoding
from torchlint_assert.project.errors import UsageError
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.report import notices, text
from torchlint_assert.report.console import Console
from torchlint_assert.report.policy import FAIL_ON_UNDECIDED, VOCABULARY, fails
from torchlint_assert.report.report import Report
from torchlint_assert.report.selection import Layer

Found = dict[Path, list[tuple[int, int, str]]]
_CRASHED = (
    f"{notices.UNREADABLE_FILE} not checked: internal error; see `torchlint-assert --verbose`"
)


def complaints(paths: Sequence[Path], piped: Mapping[Path, str]) -> Found:
    """Any line fails flake8, so there is none for a notice that would not fail `check`."""
    try:
        return _complaints(paths, {path: decoding.encode_python(piped[path]) for path in piped})
    except UsageError as error:
        sys.exit(f"torchlint-assert: {error}")


def _complaints(paths: Sequence[Path], piped: Mapping[Path, bytes]) -> Found:
    workspace = Workspace(VOCABULARY, paths, overlay=piped)
    scope = choose(workspace, Exclusion(force_exclude=True), paths, piped)
    is_strict = workspace.settings(workspace.cwd).fail_on == FAIL_ON_UNDECIDED
    jobs = 1 if multiprocessing.current_process().daemon else None
    scheduler = Scheduler(Cache.unless_switched_off(), jobs, lists_undecided=is_strict)
    baselines, console = Baselines(workspace, scope), Console(quiet=True)
    surveyor = Surveyor(lambda _: workspace, scope, Layer(), baselines, console, scheduler)
    survey = surveyor.survey(workspace)
    report = Report(survey.findings, survey.files).without_credentials()
    found: Found = defaultdict(list)
    for finding in report.findings:
        if fails([finding], FAIL_ON_UNDECIDED):
            line = f"{finding.code} {finding.message}" + (finding.help and f"; {finding.help}")
            place = finding.location
            found[place.path].append((place.row, place.column - 1, text.plain(line)))
    for path in scope.files - survey.analysis.programs.keys():
        found[path].append((1, 0, _CRASHED))
    return found
