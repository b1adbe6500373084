"""A program's results as compressed JSON. The compression's checksum shows any damage."""

from __future__ import annotations

import dataclasses
import json
import zlib
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from torchlint_assert.check.program import Program
from torchlint_assert.fixes.agreement import Change, Need, Setting
from torchlint_assert.project.footprint import Footprint, Stamp
from torchlint_assert.project.location import Location
from torchlint_assert.project.problem import Cause, Problem
from torchlint_assert.project_beliefs import StatedCount, TrainedHead
from torchlint_assert.report.finding import Evidence, Finding, Severity, Suspect
from torchlint_assert.report.fix import Edit, Fix
from torchlint_assert.rules.outcome import Kind, Outcome
from torchlint_assert.verdicts import Account, Verdict

_RECORDS = (
    Verdict,
    Account,
    Finding,
    Evidence,
    Suspect,
    Location,
    Fix,
    Edit,
    Change,
    Need,
    Setting,
    Problem,
    StatedCount,
    TrainedHead,
)
_FIELDS = {kind: [field.name for field in dataclasses.fields(kind)] for kind in _RECORDS}
_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (*_RECORDS, Outcome, Kind, Severity, Cause, tuple, frozenset)
}
"""Nothing else is ever built from a file."""


def encode(program: Program, lasting: Sequence[Stamp]) -> bytes:
    """`lasting` are stamps of its footprint that survive more edits than its own."""
    seen = program.footprint
    groups = seen.code - seen.skimmed, seen.skimmed, seen.data, seen.listed, seen.tested
    paths = [sorted(map(str, group)) for group in groups]
    lists = tuple(program.verdicts), tuple(program.problems)
    results = _plain((*lists, program.missed_a_file, program.covers))
    return zlib.compress(json.dumps([program.stamp, lasting, paths, results]).encode(), 1)


def decode(data: bytes, path: Callable[[str], Path]) -> tuple[Program, list[Stamp]]:
    """Raises `ValueError`, `TypeError`, `LookupError` or `zlib.error`."""

    def built(tagged: dict[str, Any]) -> object:
        [(name, content)] = tagged.items()
        if name == "Path":
            return path(content)
        kind = _KINDS[name]
        if kind in _FIELDS:
            return kind(**dict(zip(_FIELDS[kind], content, strict=True)))
        return kind(content)

    stamp, lasting, paths, results = json.loads(zlib.decompress(data), object_hook=built)
    verdicts, problems, missed_a_file, covers = results
    code, skimmed, data_files, listed = (frozenset(map(path, names)) for names in paths[:-1])
    footprint = Footprint(code | skimmed, data_files, listed, frozenset(paths[-1]), skimmed)
    program = Program(
        verdicts, footprint, problems, str(stamp), bool(missed_a_file), frozenset(covers)
    )
    return program, list(lasting)


def _plain(value: Any) -> object:
    kind = type(value)
    if value is None or kind in (str, int, bool):
        return value
    if isinstance(value, Path):
        return {"Path": str(value)}
    if isinstance(value, Enum):
        return {kind.__name__: value.value}
    parts = value if kind in (tuple, frozenset) else [getattr(value, n) for n in _FIELDS[kind]]
    return {kind.__name__: [_plain(part) for part in parts]}
