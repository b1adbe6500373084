"""Which findings the user wants to see, and which of them fail the run."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from torchlint_assert.project.document import Document
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.settings import Settings, Vocabulary
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.report import formats, notices, selection
from torchlint_assert.report.finding import Finding, Severity
from torchlint_assert.report.selection import Layer
from torchlint_assert.report.suppression import Suppressions

FAIL_ON_UNDECIDED = "undecided"
FAIL_LEVELS = (FAIL_ON_UNDECIDED, Severity.WARNING.value, Severity.ERROR.value)
VOCABULARY = Vocabulary(selection.prefix, tuple(formats.RENDERERS), FAIL_LEVELS)


class Policy:
    """Applies selection, `per-file-ignores` and comments, each from the finding's own file."""

    def __init__(
        self, workspace: Workspace, command_line: Layer, *, lists_undecided: bool = False
    ) -> None:
        self._workspace = workspace
        self.lists_undecided = lists_undecided
        self._command_line = command_line
        self.enabled = cache(self._read_enabled)
        self.not_ignored = cache(partial(self._read_enabled, may_select=False))
        self._suppressions = cache(self._read_suppressions)

    def allows(self, finding: Finding) -> bool:
        path = finding.location.path
        return finding.code in self.enabled(path) and not self._suppressions(path).silences(finding)

    def comment_notices(self, path: Path, *, fully_analysed: bool) -> list[Finding]:
        """Call it last, once `allows` has seen every finding."""
        comments = self._suppressions(path)
        found = list(filter(self.allows, comments.invalid()))
        if fully_analysed:
            found += filter(self.allows, list(comments.unused(self.enabled(path))))
        return found

    def _read_enabled(self, path: Path, may_select: bool = True) -> frozenset[str]:
        settings = self._workspace.settings(path.parent)
        configured = Layer(settings.select, settings.extend_select, settings.ignore)
        layers = [configured, self._command_line]
        if not may_select:
            layers = [layer._replace(select=None) for layer in layers]
        codes = selection.enabled(layers, {*notices.UNCHECKED_CODE, notices.UNDECIDED})
        if not self.lists_undecided:
            codes -= {notices.UNDECIDED}
        for patterns, ignored in settings.per_file_ignores:
            if patterns.decide(path):
                codes -= selection.codes(ignored)
        return codes

    def _read_suppressions(self, path: Path) -> Suppressions:
        try:
            return Suppressions(path, self._workspace.project(path).read(path))
        except Rejected:
            return Suppressions(path, Document(()))


def lists_undecided(settings: Settings, fail_on: str | None = None) -> bool:
    """`fail_on` is the command line's, which overrides the setting."""
    return settings.show_undecided or (fail_on or settings.fail_on) == FAIL_ON_UNDECIDED


def fails(findings: Iterable[Finding], fail_on: str | None) -> bool:
    levels = {Severity.ERROR} if fail_on == Severity.ERROR else {Severity.ERROR, Severity.WARNING}
    codes = {notices.UNDECIDED} if fail_on == FAIL_ON_UNDECIDED else set()
    return any(
        f.severity in levels or f.code in codes or notices.is_unchecked_file(f) for f in findings
    )
