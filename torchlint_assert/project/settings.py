"""The `[tool.torchlint-assert]` table."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchlint_assert.immutable import dataclass
from torchlint_assert.project import cpython, decoding, document, lexer, limits
from torchlint_assert.project.data_files import DataRoot
from torchlint_assert.project.errors import UsageError, unknown
from torchlint_assert.project.location import Location
from torchlint_assert.project.paths import absolute, shown
from torchlint_assert.project.patterns import Patterns
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.roots import PYPROJECT
from torchlint_assert.project.runs import Run, parse_run

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TABLE = "torchlint-assert"

RuleCheck = Callable[[str], object]
"""Raises `UsageError` for a word that selects no rule."""


@dataclass(frozen=True)
class Vocabulary:
    """The words that settings may use. They belong to `report`, which this package cannot see."""

    check_rule: RuleCheck
    output_formats: Sequence[str]
    fail_levels: Sequence[str]


@dataclass(frozen=True)
class Settings:
    file: Path | None = None
    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: Patterns | None = None
    per_file_ignores: tuple[tuple[Patterns, tuple[str, ...]], ...] = ()
    src: tuple[Path, ...] = ()
    stub_paths: tuple[Path, ...] = ()
    runs: tuple[Run, ...] = ()
    discover_runs: bool = True
    data_roots: tuple[DataRoot, ...] = ()
    baseline: Path | None = None
    fail_on: str | None = None
    show_undecided: bool = False
    output_format: str | None = None


def from_pyproject(file: Path, vocabulary: Vocabulary) -> Settings | None:
    """None if the file has no table of ours. Faults in such a file are not our business."""
    try:
        data = decoding.read_bytes(file, limits.CODE_BYTES)
    except Rejected:
        return None
    if b"torchlint" not in data.replace(b"\0", b""):
        return None
    reader = _Reader(file, data, file.parent, vocabulary)
    table = reader.table()
    return None if table is None else reader.settings(table)


def from_option(file: Path, vocabulary: Vocabulary) -> Settings:
    """For `--config`: a `pyproject.toml`, or any TOML file with the keys at its top level."""
    try:
        data = decoding.read_bytes(file, limits.CODE_BYTES)
    except Rejected as error:
        raise UsageError(f"{file}: {error.message}") from error
    file = absolute(file)
    is_pyproject = file.name == PYPROJECT
    reader = _Reader(file, data, file.parent if is_pyproject else Path.cwd(), vocabulary)
    table = reader.table()
    if table is None:
        table = {} if is_pyproject else reader.document
    return reader.settings(table)


class _Reader:
    """Checks one file's values. Paths in it are relative to `base`."""

    def __init__(self, file: Path, data: bytes, base: Path, vocabulary: Vocabulary) -> None:
        self._file = file
        self._name = shown(file, Path.cwd())
        self._base = base
        self._vocabulary = vocabulary
        try:
            self._text = data.decode("utf-8-sig")
            self.document = tomllib.loads(self._text)
        except UnicodeDecodeError as error:
            raise UsageError(f"{self._name}: TOML must be saved as UTF-8") from error
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self._name}: invalid TOML: {error}") from error

    def table(self) -> dict[str, Any] | None:
        tools = self.document.get("tool")
        if not isinstance(tools, dict):
            return None
        for name in tools:
            if name != TABLE and re.fullmatch(r"torchlint\W?_?asserts?", name, re.IGNORECASE):
                raise UsageError(f"{self._name}: write `[tool.{TABLE}]`, not `[tool.{name}]`")
        table = tools.get(TABLE)
        if table is not None and not isinstance(table, dict):
            raise UsageError(f"{self._name}: `tool.{TABLE}` must be a table")
        return table

    def settings(self, table: dict[str, Any]) -> Settings:
        readers: dict[str, Callable[[object], Any]] = {
            "select": self._rules,
            "extend-select": self._rules,
            "ignore": self._rules,
            "exclude": lambda value: Patterns.from_user(self._base, _strings(value)),
            "per-file-ignores": self._per_file_ignores,
            "src": self._folders,
            "stub-paths": self._stub_paths,
            "runs": lambda value: self._runs(value, self._folders(table.get("src", []))),
            "discover-runs": _switch,
            "data-roots": self._data_roots,
            "baseline": self._file_name,
            "fail-on": lambda value: _choice(value, self._vocabulary.fail_levels),
            "show-undecided": _switch,
            "output-format": lambda value: _choice(value, self._vocabulary.output_formats),
        }
        settings = Settings(self._file)
        for key in sorted(table, key=lambda key: key == "runs"):
            try:
                if key not in readers:
                    raise unknown("key", key, readers)
                settings = replace(settings, **{key.replace("-", "_"): readers[key](table[key])})
            except UsageError as error:
                row, _ = lexer.position(self._text, self._offset_of(key))
                context = f"in `{key}`: " if key in readers else ""
                raise UsageError(f"{self._name}:{row}: {context}{error}") from error
        return settings

    def _rules(self, value: object) -> tuple[str, ...]:
        words = _strings(value)
        for word in words:
            self._vocabulary.check_rule(word)
        return words

    def _per_file_ignores(self, value: object) -> tuple[tuple[Patterns, tuple[str, ...]], ...]:
        if not isinstance(value, dict):
            raise UsageError('expected a table, such as { "tests/*" = ["TLA101"] }')
        return tuple(
            # Alone, `!pattern` would match nothing; as in ruff, it means every other file.
            (
                Patterns.from_user(self._base, ["*", key] if key.startswith("!") else [key]),
                self._rules(rules),
            )
            for key, rules in value.items()
        )

    def _file_name(self, value: object) -> Path:
        if not isinstance(value, str) or not value or "\0" in value:
            raise UsageError('expected the name of a file, such as "torchlint-baseline.json"')
        return absolute(self._base / value)

    def _folders(self, value: object) -> tuple[Path, ...]:
        folders = {name: absolute(self._base / name) for name in _strings(value)}
        for name, folder in folders.items():
            if not os.path.isdir(folder):
                raise UsageError(f"`{name}` is not a folder")
        return tuple(folders.values())

    def _stub_paths(self, value: object) -> tuple[Path, ...]:
        """A stub is never linted, so nothing else would tell of one that cannot be read."""
        folders = self._folders(value)
        for folder in folders:
            if self._base.is_relative_to(folder):
                raise UsageError("stubs are not linted, so give them a folder of their own")
            for stub in sorted(folder.rglob("[!.]*.py")):
                name = shown(stub, Path.cwd())
                try:
                    data = decoding.read_bytes(stub, limits.CODE_BYTES)
                    cpython.parse(document.from_bytes(stub, data).passages[0].code)
                except Rejected as error:
                    raise UsageError(f"{name}: {error.message}") from error
                except SyntaxError as error:
                    raise UsageError(f"{name}:{error.lineno}: {error.msg}") from error
        return folders

    def _data_roots(self, value: object) -> tuple[DataRoot, ...]:
        # A missing folder is no error: the setting is shared with machines that lack the data.
        return tuple(DataRoot.parse(text, self._base) for text in _strings(value))

    def _runs(self, value: object, src: Sequence[Path]) -> tuple[Run, ...]:
        folders = [self._base, *(src or [self._base / "src"])]
        runs, offset = [], self._offset_of("runs")
        for command in _strings(value):
            # A quote or a line break may be spelled differently in the file.
            head = re.split(r"[\"\\\n]", command.strip())[0]
            comment_or_head = re.compile(rf"#.*|({re.escape(head)})")
            spans = (m.span() for m in comment_or_head.finditer(self._text, offset) if m[1])
            start, end = next(spans, (offset, offset + 1))
            offset = end
            row, column = lexer.position(self._text, start)
            place = Location(self._file, None, row, column, row, column + end - start)
            runs.append(parse_run(command, folders, place))
        return tuple(runs)

    def _offset_of(self, key: str) -> int:
        """Where the line that sets a key starts. The TOML parser keeps no places."""
        header = re.search(rf"(?m)^[^#\n]*tool\W+{TABLE}", self._text)
        start = header.start() if header else 0
        setter = re.compile(rf"(?m)^(?:[^#\n]*[^#\n\w-])?{re.escape(key)}[\"']?[ \t]*[=\].]")
        found = setter.search(self._text, start)
        return found.start() if found else start


def _strings(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        # A command line may hold a password.
        shown = "..." if " " in value else value
        raise UsageError(f'expected a list, such as ["{shown}"]')
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError("expected a list of strings")
    return tuple(value)


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError("expected true or false")
    return value


def _choice(value: object, valid: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise unknown("value", str(value), valid)
    return value
