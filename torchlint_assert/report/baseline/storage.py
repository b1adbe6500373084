"""The baseline file. Users commit it, so every released version must stay readable."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from pathlib import Path

from torchlint_assert.immutable import dataclass
from torchlint_assert.project import committed, decoding, writing
from torchlint_assert.project.credentials import masked
from torchlint_assert.project.errors import UsageError
from torchlint_assert.project.paths import shown
from torchlint_assert.project.problem import Rejected
from torchlint_assert.report import catalog
from torchlint_assert.report.finding import Severity

_LARGEST = 64 * 2**20
_FORMAT = committed.Format(
    "torchlint-assert baseline",
    version=1,
    key="findings",
    if_foreign="it is not a baseline of torchlint-assert: name another file",
    if_conflicted="resolve that first",
    if_damaged="restore it, or delete it and run --write-baseline",
)


@dataclass(frozen=True, slots=True, order=True)
class Entry:
    """One finding. It has no row, so that moving code does not change the file."""

    path: str
    """Relative to the baseline's folder, with forward slashes."""
    scope: str
    code: str
    source: str
    after: str
    """The statement before it, which tells apart two copies in one scope."""
    severity: str
    message: str


_KEYS = tuple(field.name for field in fields(Entry))
_SEVERITIES = tuple(severity.value for severity in Severity)


@dataclass(frozen=True)
class Stored:
    file: Path
    entries: tuple[Entry, ...] = ()
    data: bytes | None = None
    """None if there is no such file yet."""


def read(file: Path, *, must_exist: bool = True) -> Stored:
    """Raises `UsageError`."""
    name = shown(file, Path.cwd())
    if not os.path.exists(file):
        if must_exist:
            raise UsageError(f"baseline {name}: no such file: create it with --write-baseline")
        return Stored(file)
    try:
        data = decoding.read_bytes(file, _LARGEST)
        return Stored(file, _entries(data), data)
    except Rejected as error:
        raise UsageError(f"baseline {name}: {error.message}") from error
    except UsageError as error:
        raise UsageError(f"baseline {name}: {error}") from error


def write(stored: Stored, entries: Iterable[Entry]) -> None:
    """Raises `UsageError`."""
    listed = [asdict(entry) for entry in sorted(map(_without_values, entries))]
    text = json.dumps(_FORMAT.document(listed), indent=2, ensure_ascii=False) + "\n"
    if b"\r\n" in (stored.data or b""):
        text = text.replace("\n", "\r\n")
    name = shown(stored.file, Path.cwd())
    try:
        stored.file.parent.mkdir(parents=True, exist_ok=True)
        # A file name that is not UTF-8 holds lone surrogates, and their escapes are JSON's.
        writing.replace_content(stored.file, stored.data, text.encode("utf-8", "backslashreplace"))
    except writing.Changed as error:
        raise UsageError(f"baseline {name} changed during the run, and is left alone") from error
    except OSError as error:
        raise UsageError(f"cannot write {name}: {(error.strerror or '').lower()}") from error


def _without_values(entry: Entry) -> Entry:
    """A finding's message can quote the user's data, so the rule's name stands in for it."""
    rule = catalog.rules().get(entry.code)
    source, after = masked(entry.source), masked(entry.after)
    return replace(entry, source=source, after=after, message=rule.name if rule else "")


def _entries(data: bytes) -> tuple[Entry, ...]:
    return tuple(_entry(number, item) for number, item in enumerate(_FORMAT.entries(data), 1))


def _entry(number: int, item: object) -> Entry:
    """Other keys are allowed, and so are the codes of rules that a later release adds."""
    if not isinstance(item, dict):
        raise _FORMAT.damaged(f"entry {number} is not an object")
    for key in _KEYS:
        if not isinstance(item.get(key), str):
            raise _FORMAT.damaged(f"entry {number} has no text for `{key}`")
    if item["severity"] not in _SEVERITIES:
        raise _FORMAT.damaged(f"entry {number} has an unknown `severity`")
    return Entry(**{key: item[key] for key in _KEYS})
