"""The `csv` module. The real one parses the lines, with the program's own settings."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.data.rows import on_demand, reuse, storage
from torchlint_assert.models import file_reading
from torchlint_assert.models.api import (
    Call,
    Const,
    Interpreter,
    List,
    Seq,
    Unknown,
    Value,
    integer,
    models,
)
from torchlint_assert.models.published.lines import Line
from torchlint_assert.models.python.cursors import Cursor
from torchlint_assert.project.data_files import Unavailable

_SETTINGS = """
    delimiter dialect doublequote escapechar lineterminator quotechar quoting skipinitialspace
    strict
"""


for _name in ("QUOTE_ALL", "QUOTE_MINIMAL", "QUOTE_NONE", "QUOTE_NONNUMERIC"):
    models.names[f"csv.{_name}"] = Const(getattr(csv, _name))
models.names.update({"csv.excel": Const("excel"), "csv.excel_tab": Const("excel-tab")})


def _settings(call: Call, dialect_position: int) -> dict[str, Any] | None:
    given = {name: call.constant(None, name) for name in _SETTINGS.split() if name in call.kwargs}
    if len(call.args) > dialect_position:
        given["dialect"] = call.constant(dialect_position, "dialect")
    return None if ... in given.values() or call.more_kwargs or call.more_args else given


def _parsed(
    column: rows.Column, settings: dict[str, Any], is_complete: bool, skips_blank: bool
) -> reuse.Result:
    """The records, and the line that each starts on."""
    lines, is_text = column.values, column.kinds == {str}
    reader, starts = csv.reader(storage.once_through(lines), **settings), storage.positions()
    key = (
        reuse.identity((csv, repr(settings), is_complete, skips_blank), lines) if is_text else None
    )
    if known := reuse.recall(key):
        return known

    def each() -> Iterator[list[Any]]:
        start = 0
        # The cut may have fallen inside a quoted field.
        for record, end in _unless_last(((r, reader.line_num) for r in reader), is_complete):
            if record or not skips_blank or not start:
                starts.append(start)
                yield record
            start = end

    records = on_demand.by_column(each())
    result = reuse.Result(records, 2 * storage.item_count(lines), starts=starts)
    if isinstance(records, storage.Fields):
        reuse.keep(key, result)
    return result


def _unless_last(items: Iterator[Any], keeps_last: bool) -> Iterator[Any]:
    return items if keeps_last else (item for item, _ in pairwise(items))


def _lines(it: Interpreter, source: Value) -> Seq:
    """A reader takes lines from its file only as they are asked for."""
    return source.remaining(it) if isinstance(source, Cursor) else it.iterate(source)


def _of_published(
    lines: Seq, settings: dict[str, Any], parse: Callable[[Line, str], Value | None]
) -> Seq | None:
    line = lines.each()
    if not isinstance(line, Line) or not settings.keys() <= {"delimiter"}:
        return None
    return Seq(None, make=lambda: parse(line, settings.get("delimiter", ",")) or line.another())


def _records(
    it: Interpreter, lines: Seq, settings: dict[str, Any], *, skips_blank: bool = False
) -> Seq:
    def parse(some: Sequence[str]) -> Any:
        try:
            return list(csv.reader(some, **settings))
        except csv.Error as error:
            raise ValueError from error

    key = ("csv", *settings.items())
    if isinstance(lines, rows.Nested):
        return it.iterate(rows.apply(it, key, parse, lines) or Unknown(about=lines.about))
    if not isinstance(lines, rows.RowSeq) or lines.order or not lines.standing.is_witnessed:
        known = _of_published(lines, settings, lambda line, mark: line.fields(it, mark))
        return known or Seq.of(Unknown(lines.each().origin, about=lines.about, library="builtins"))
    column, is_complete = lines.column, not lines.standing.is_partial

    def make() -> rows.Column:
        found = _parsed(column, settings, is_complete, skips_blank)
        return rows.Column(found.values, lambda row: column.place(found.starts[row]), column.origin)

    try:
        return lines.but(column.memo((key, skips_blank), make))
    except (csv.Error, TypeError, ValueError):
        path = getattr(column.place(0), "path", None) if len(column) else None
        error = (
            file_reading.malformed(it, path, "is not valid CSV")
            if path
            else Unavailable("the lines are not valid CSV")
        )
        return it.iterate(file_reading.unread(it, error))


@models.function("csv.reader")
def _reader(it: Interpreter, call: Call) -> Value | None:
    source, settings = call.value(0), _settings(call, 1)
    if settings is None:
        return None
    return Cursor(it, lambda: _records(it, _lines(it, source), settings), source.origin)


class _DictReader(Cursor):
    __slots__ = ("field_names",)
    field_names: Callable[[], Value]

    def attribute(self, it: Interpreter, name: str) -> Value:
        return self.field_names() if name == "fieldnames" else super().attribute(it, name)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        self.everything = lambda: Seq.of(self.another())


@models.function("csv.DictReader")
def _dict_reader(it: Interpreter, call: Call) -> Value | None:
    source, settings, given = call.value(0, "f"), _settings(call, 4), call.given(1, "fieldnames")
    spare, missing = call.constant(2, "restkey"), call.constant(3, "restval")
    names = None if given is None else rows.plain(it.iterate(given))
    if settings is None or ... in (spare, missing) or (given is not None and names is None):
        return None

    @cache
    def dicts(records: rows.Column) -> rows.Column:
        header = names if names is not None else records.values[0] if len(records) else []
        table = records.values
        is_named = all(type(name) is str for name in header) and len(set(header)) == len(header)
        if isinstance(table, storage.Fields) and is_named and len(header) == len(table.parts):
            fields = storage.Fields(
                lambda row: dict(zip(header, row, strict=True)),
                dict(zip(header, table.parts.values(), strict=True)),
            )
            return records.with_present(fields).take(range(names is None, len(records)))
        kept = [
            n for n, record in enumerate(storage.copies(table)) if record and n >= (names is None)
        ]

        def as_dict(record: list[str]) -> dict[Any, Any]:
            found: dict[Any, Any] = dict(zip(header, record, strict=False))
            if len(record) > len(header):
                found[spare] = record[len(header) :]
            return found | dict.fromkeys(header[len(record) :], missing)

        return records.take(kept).map(dict, as_dict)

    def everything() -> Seq:
        records = _records(it, _lines(it, source), settings, skips_blank=True)
        if isinstance(records, rows.RowSeq):
            return records.but(dicts(records.column))
        lines = _lines(it, source)
        if names is None and (
            known := _of_published(lines, settings, lambda a, b: a.record(it, b))
        ):
            return known
        return Seq.of(Unknown(records.each().origin, about=records.about, library="builtins"))

    def field_names() -> Value:
        records = _records(it, _lines(it, source), settings, skips_blank=True)
        return given or (it.item(records, Const(0)) if integer(records.count) else List(records))

    reader = _DictReader(it, everything, source.origin)
    reader.field_names = field_names
    return reader
