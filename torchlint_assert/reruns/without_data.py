"""More knowledge hides no bug: a warning that needs no data stays, unless the data clears it."""

from __future__ import annotations

from dataclasses import replace

from torchlint_assert.project.footprint import RecordedFiles
from torchlint_assert.reruns.environments import Lint
from torchlint_assert.rules.outcome import Kind, Outcome
from torchlint_assert.verdicts import Verdict, merge, operations

_FROM_DATA = (Kind.LABELS, Kind.IDS, Kind.POSITIONS, Kind.PROBABILITIES)


def keeping_warnings(files: RecordedFiles, lint: Lint, for_findings: Lint) -> list[Verdict]:
    """A program whose data leaves something undecided is linted once more, without it."""
    found = files.data_found
    verdicts = lint()
    if files.data_found == found:
        return verdicts
    merged = merge(verdicts)
    counted = {(v.place, v.kind): v for v in operations(merged) if v.kind in _FROM_DATA}
    left_open = {v.kind for v in counted.values() if _is_open(v) and v.is_reached}
    if not left_open:
        return verdicts
    misses = files.misses
    with files.withholding_data():
        warnings = [
            v for v in merge(for_findings()) if v.outcome is Outcome.WARNING and v.is_reached
        ]
    files.misses = misses
    settled = {(v.code, v.place) for v in merged if not _is_open(v)}
    found_with_data = {v.kind for v in merged if v.finding}
    for warning in warnings:
        if warning.finding is None or (warning.code, warning.place) in settled:
            continue
        # Some warnings stand where the layer is built, and not at an operation.
        own = counted.get((warning.place, warning.kind))
        if _is_open(own) if own else warning.kind in left_open - found_with_data:
            kept = replace(warning, finding=replace(warning.finding, fix=None), change=None)
            verdicts.append(replace(kept, reason=own.reason, account=own.account) if own else kept)
    return verdicts


def _is_open(verdict: Verdict) -> bool:
    return verdict.outcome is Outcome.UNDECIDED and not verdict.is_likely_fine
