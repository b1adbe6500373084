"""Which baseline each finding is compared with, and recording a new one."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from torchlint_assert.check.coverage import Coverage
from torchlint_assert.check.scope import Scope
from torchlint_assert.immutable import dataclass
from torchlint_assert.project.discovery import SUFFIXES
from torchlint_assert.project.paths import absolute
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.report import notices
from torchlint_assert.report.baseline import storage
from torchlint_assert.report.baseline.describing import code_at, essence, holds, relative
from torchlint_assert.report.baseline.matching import compare
from torchlint_assert.report.baseline.storage import Entry, Stored
from torchlint_assert.report.finding import Finding, Severity
from torchlint_assert.report.policy import Policy
from torchlint_assert.report.report import Files


@dataclass(frozen=True)
class Sight:
    """What a run saw, and so what it can say of an entry that has no finding."""

    files: Files
    policy: Policy
    coverage: Coverage


class Baselines:
    def __init__(
        self,
        workspace: Workspace,
        scope: Scope,
        given: Path | None = None,
        rewritten: Path | None = None,
    ) -> None:
        """Raises `UsageError` for a bad file now, and not after a long analysis."""
        self._workspace = workspace
        self._scope = scope
        self._given = given and absolute(given)
        self._stored: dict[Path, Stored] = {}
        self._rewritten: Stored | None = None
        if rewritten:
            self._rewritten = storage.read(absolute(rewritten), must_exist=False)
        for path in sorted({*scope.paths, *scope.files}):
            self._for(path)

    def sift(self, findings: Sequence[Finding], sight: Sight) -> tuple[list[Finding], int]:
        """The findings that are new, and how many entries have lost theirs."""
        groups: dict[Path | None, list[Finding]] = defaultdict(list)
        for finding in findings:
            groups[self._for(finding.location.path)].append(finding)
        new, outdated = set(map(id, groups[None])), 0
        for file, stored in self._stored.items():
            comparison = compare(stored, groups[file], sight.files)
            new.update(map(id, comparison.new))
            checked = self._checked(stored)
            unused = [entry for entry in comparison.unused if entry.path in checked]
            outdated += len(unused) - len(_not_decided(unused, checked, sight))
        return [finding for finding in findings if id(finding) in new], outdated

    def record(self, findings: Sequence[Finding], sight: Sight) -> tuple[int, int]:
        """Returns how many old entries were kept as not checked, and as not decided."""
        stored = self._rewritten
        assert stored is not None
        checked = self._checked(stored)
        comparison = compare(stored, findings, sight.files)
        entries = list(comparison.entries)
        # What is an error with the data at hand may be only a warning without it.
        for number, old in comparison.recorded.items():
            path = findings[number].location.path
            if old.severity == Severity.ERROR and sight.coverage.is_partial(path):
                entries[number] = replace(entries[number], severity=old.severity)
        elsewhere = [
            entry
            for entry in comparison.unused
            if entry.path not in checked and not _is_deleted(stored.file.parent / entry.path)
        ]
        unused = [entry for entry in comparison.unused if entry.path in checked]
        undecided = _not_decided(unused, checked, sight)
        storage.write(stored, [*entries, *elsewhere, *undecided])
        return len(elsewhere), len(undecided)

    def _for(self, path: Path) -> Path | None:
        if self._rewritten:
            return None
        folder = path if os.path.isdir(path) else path.parent
        file = self._given or self._workspace.settings(folder).baseline
        if file is not None and file not in self._stored:
            self._stored[file] = storage.read(file)
        return file

    def _checked(self, stored: Stored) -> dict[str, Path]:
        return {relative(path, stored.file.parent): path for path in self._scope.files}


def _is_deleted(path: Path) -> bool:
    """A missing data file, or code in a submodule that is not checked out, is only absent."""
    if os.path.exists(path) or path.suffix.lower() not in (*SUFFIXES, ""):
        return False
    try:
        folder = next(filter(os.path.isdir, path.resolve().parents))
    except ValueError:
        return False  # This system cannot spell it.
    has_submodules = any(os.path.isfile(above / ".gitmodules") for above in folder.parents)
    return not has_submodules or any(folder.iterdir())  # Git leaves an empty folder for each.


def _not_decided(unused: Iterable[Entry], checked: dict[str, Path], sight: Sight) -> list[Entry]:
    """Those whose finding may still be there, for a machine that has what this run lacked."""
    groups: dict[tuple[Path, str], list[Entry]] = defaultdict(list)
    for entry in unused:
        groups[checked[entry.path], entry.code].append(entry)
    return [
        entry
        for (path, code), entries in groups.items()
        for entry in _not_decided_in(path, code, entries, sight)
    ]


def _not_decided_in(path: Path, code: str, entries: list[Entry], sight: Sight) -> list[Entry]:
    coverage, files = sight.coverage, sight.files
    if code not in sight.policy.enabled(path):
        return entries
    if code in (*notices.UNCHECKED_CODE, notices.INVALID_SUPPRESSION):
        return []
    if coverage.is_unparsed(path):
        return entries
    undecided = [essence(code_at(place, files)) for place in coverage.undecided(path, code)]
    cleared = [essence(code_at(place, files)) for place in coverage.cleared(path, code)]
    kept = []
    for entry in entries:
        source = essence(entry.source)
        if source in undecided:
            undecided.remove(source)
            kept.append(entry)
        elif source in cleared:
            cleared.remove(source)
        elif coverage.is_partial(path) and holds(path, entry.source, files):
            kept.append(entry)
    return kept
