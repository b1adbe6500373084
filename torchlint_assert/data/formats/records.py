"""Tables in JSON, JSON Lines and plain text."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from math import inf
from typing import Any

from torchlint_assert.data.formats.inference import INT64_LIMIT, from_values
from torchlint_assert.data.formats.sheet import OBJECT, Cell, Malformed, Sheet, Typed, lines_of
from torchlint_assert.data.rows.storage import Fields, types_of
from torchlint_assert.data.rows.storing import stored
from torchlint_assert.project.data_files import Content

_SPACE = re.compile(r"\s*")
_DATE_COLUMN = re.compile(r".*_(?:at|time)|timestamp.*|modified|date|datetime", re.IGNORECASE)
"""`read_json` takes these for dates, whatever they hold."""
_MOST_COLUMNS = 4096
_AS_RECORDS = "save it with orient='records'"
Convert = Callable[[str, Sequence[Any]], "Typed | None"]


def for_pandas(content: Content, is_lines: bool, encoding: str, nrows: int | None) -> Sheet:
    lines = lines_of(content, encoding)
    if is_lines and any(line.endswith("\r") for line in lines[:-1]):
        raise Malformed("ends its lines with a bare carriage return")
    if is_lines:
        return _of_records(*_one_a_line(lines[:nrows]), content.is_complete, _as_pandas)
    document, starts = _document(lines, content)
    if isinstance(document, list):
        return _of_records(document, starts, True, _as_pandas)
    if not isinstance(document, dict) or not all(isinstance(v, dict) for v in document.values()):
        return _of_lists(document, _as_pandas)
    # pandas' own default layout: a column maps each row's label to its cell.
    labels = list(next(iter(document.values()), ()))
    if any(list(cells) != labels for cells in document.values()):
        raise Malformed("has columns with different rows", _AS_RECORDS)
    sheet = _of_lists({name: [*cells.values()] for name, cells in document.items()}, _as_pandas)
    return Sheet(sheet.columns, sheet.count, None, index=lambda: _as_pandas("", labels))


def for_datasets(content: Content, field: str | None) -> Sheet:
    lines = lines_of(content, "utf-8-sig")
    if field is None and not next(filter(str.strip, lines), "").lstrip().startswith("["):
        return _of_records(*_one_a_line(lines), content.is_complete, _as_arrow)
    document, starts = _document(lines, content)
    if field is not None:
        document, starts = document.get(field) if isinstance(document, dict) else None, None
    if isinstance(document, list):
        return _of_records(document, starts, True, _as_arrow)
    return _of_lists(document, _as_arrow)


def text_lines(content: Content) -> Sheet:
    texts = [line.rstrip("\r\n") for line in lines_of(content)]
    starts = range(1, len(texts) + 1)
    return Sheet({"text": lambda: Typed(texts, OBJECT)}, len(texts), starts, content.is_complete)


def _one_a_line(lines: list[str]) -> tuple[Sequence[Any], list[int]]:
    starts = [number for number, line in enumerate(lines, 1) if line.strip()]

    def record(number: int) -> Any:
        try:
            return json.loads(lines[number - 1])
        except (ValueError, RecursionError) as error:
            raise Malformed(f"has no JSON record on line {number}") from error

    # By column, or each record would hold its own copy of every key.
    return stored(map(record, starts), inf)[0], starts


def _document(lines: list[str], content: Content) -> tuple[Any, list[int] | None]:
    """The document and, for a list, the line on which each item starts."""
    if not content.is_complete:
        raise Malformed("is too large to parse", "save it as JSON Lines")
    text = "".join(lines).replace("\r\n", "\n").replace("\r", "\n")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Malformed("is not one JSON document") from error
    return document, _item_lines(text, len(document)) if isinstance(document, list) else None


def _item_lines(text: str, count: int) -> list[int]:
    decoder, starts = json.JSONDecoder(), []
    end, line, counted = text.index("["), 1, 0
    for _ in range(count):
        start = _past_space(text, _past_space(text, end) + 1)
        line, counted = line + text.count("\n", counted, start), start
        starts.append(line)
        end = decoder.raw_decode(text, start)[1]
    return starts


def _past_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _of_records(
    records: Sequence[Any], starts: list[int] | None, is_complete: bool, convert: Convert
) -> Sheet:
    if types_of(records) != {dict}:
        raise Malformed("is no list of records", _AS_RECORDS)
    parts = records.parts if isinstance(records, Fields) else None
    names = dict.fromkeys(records[0] if parts else (name for one in records for name in one))
    _check_names(list(names))

    def column(name: str) -> Typed | None:
        return convert(name, [*parts[name]] if parts else [record.get(name) for record in records])

    columns: dict[Hashable, Callable[[], Typed | None]] = {
        name: cache(partial(column, name)) for name in names
    }
    return Sheet(columns, len(records), starts, is_complete)


def _of_lists(document: Any, convert: Convert) -> Sheet:
    lists: list[Any] = list(document.values()) if isinstance(document, dict) else [None]
    if not all(isinstance(one, list) for one in lists) or len(set(map(len, lists))) != 1:
        raise Malformed("is no list of records", _AS_RECORDS)
    _check_names(list(document))
    columns: dict[Hashable, Callable[[], Typed | None]] = {
        name: cache(partial(convert, name, cells)) for name, cells in document.items()
    }
    return Sheet(columns, len(lists[0]), None)


def _check_names(names: list[str]) -> None:
    # pandas would turn such keys into numbers or dates.
    if len(names) > _MOST_COLUMNS or all(name[:1].isdigit() for name in names):
        raise Malformed("has keys that are no column names", _AS_RECORDS)


def plain_cells(values: Sequence[Any]) -> Sequence[Cell] | None:
    """Lists become tuples. Anything nested more deeply is not represented."""
    scalars = {int, float, bool, str, type(None)}
    kinds = set(map(type, values))
    if kinds <= scalars:
        return values
    if not kinds <= {list, type(None)}:
        return None
    is_flat = all(scalars.issuperset(map(type, value)) for value in values if value)
    return [value if value is None else tuple(value) for value in values] if is_flat else None


def _as_arrow(name: str, values: Sequence[Any]) -> Typed | None:
    cells = plain_cells(values)
    if cells is None:
        return None
    typed = from_values(cells, has_nulls=True)
    is_mixed = typed.dtype == OBJECT and len(set(map(type, cells)) - {type(None)}) > 1
    return None if is_mixed else typed


def _as_pandas(name: str, values: Sequence[Any]) -> Typed | None:
    """`read_json` makes numbers of whatever it can, and integers of whole floats."""
    cells = plain_cells(values)
    if cells is None or _DATE_COLUMN.fullmatch(name):
        return None
    typed = from_values(cells)
    if typed.dtype == OBJECT:
        try:
            typed = from_values([None if cell is None else float(cell) for cell in cells])
        except (TypeError, ValueError, OverflowError):
            return typed
    if typed.dtype == "float64" and all(
        cell is not None and cell.is_integer() and abs(cell) < INT64_LIMIT for cell in typed.cells
    ):
        return Typed(list(map(int, typed.cells)), "int64")
    return typed
