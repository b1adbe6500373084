"""CSV and its kin, split into cells as `pandas.read_csv` splits them."""

from __future__ import annotations

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import chain, islice

from torchlint_assert.data.formats.inference import DEFAULT_MISSING, from_texts
from torchlint_assert.data.formats.sheet import Malformed, Sheet, Typed, lines_of
from torchlint_assert.data.rows.packed import END, PackedTexts, rows_per_chunk
from torchlint_assert.immutable import dataclass
from torchlint_assert.project import limits
from torchlint_assert.project.data_files import Content

WHITESPACE = r"\s+"
_PLAIN_PATTERN = re.compile(r"(?:\\[st|]|[^\\()\[\]{}.^$|*+?])+|(?:\\s\*| \*)?[,;](?:\\s| )[*+]")
"""Separators that match in linear time."""
Record = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Dialect:
    """The arguments of `read_csv`, under pandas' names."""

    sep: str = ","
    header: int | None = 0
    names: tuple[Hashable, ...] | None = None
    index_col: Hashable = None
    usecols: tuple[Hashable, ...] | None = None
    skiprows: range | frozenset[int] = range(0)
    nrows: int | None = None
    encoding: str = "utf-8"
    encoding_errors: str = "strict"
    quotechar: str = '"'
    quoting: int = csv.QUOTE_MINIMAL
    doublequote: bool = True
    escapechar: str | None = None
    skipinitialspace: bool = False
    skip_blank_lines: bool = True
    comment: str | None = None
    decimal: str = "."
    skips_bad_lines: bool = False
    missing: frozenset[str] = DEFAULT_MISSING
    missing_by_column: tuple[tuple[Hashable, frozenset[str]], ...] = ()
    text_columns: frozenset[Hashable] | bool = False
    """Those whose dtype is given as text, or True for all."""


def read(content: Content, dialect: Dialect) -> Sheet:
    lines = lines_of(content, dialect.encoding, dialect.encoding_errors)
    if any(END in line for line in lines):
        raise Malformed("holds zero bytes", "pass its encoding to the reader")
    if lines:
        lines[0] = lines[0].removeprefix("\ufeff")
    usual_limit = csv.field_size_limit(limits.DATA_BYTES)
    try:
        records = _records(lines, dialect, content.is_complete)
        if lines and lines[-1][-1] not in "\r\n":
            records = _unless_cut_off(records, len(lines))
        return _sheet(records, dialect, content.is_complete)
    except (csv.Error, TypeError, ValueError) as error:
        raise Malformed("cannot be split into cells with the arguments of the call") from error
    finally:
        csv.field_size_limit(usual_limit)


def _records(lines: list[str], dialect: Dialect, is_complete: bool) -> Iterator[Record]:
    """Each row that is not skipped, with the line that it starts on."""
    blank = " \t\r\n".replace(dialect.sep, "")
    commented = _strip_comments(lines, dialect)
    split = _by_letter if len(dialect.sep) == 1 else _by_pattern
    skipped = dialect.skiprows
    for position, (line, cells) in enumerate(split(lines, dialect, is_complete)):
        if skipped and position in skipped:
            continue
        is_blank = len(cells) < 2 and not lines[line - 1].strip(blank)
        if not is_blank or not (dialect.skip_blank_lines or line in commented):
            yield line, cells
        elif line in commented and lines[line - 1] != "\n":
            raise Malformed(f"has an indented comment on line {line}")


def _unless_cut_off(records: Iterator[Record], last_line: int) -> Iterator[Record]:
    """A download that broke off leaves one short row, with no line end after it."""
    widths: Counter[int] = Counter()
    for line, cells in records:
        if line == last_line and widths.total() > 1 and len(cells) < min(widths):
            remedy = "download it again, or complete that row"
            raise Malformed(f"ends in the middle of the row on line {line}", remedy)
        widths[len(cells)] += 1
        yield line, cells


def _strip_comments(lines: list[str], dialect: Dialect) -> set[int]:
    found = set()
    for number, line in enumerate(lines if dialect.comment else ()):
        before, mark, _ = line.partition(dialect.comment or "")
        if mark and dialect.quotechar in before:
            raise Malformed(f"mixes quotes and comments on line {number + 1}", "drop the comment")
        if mark:
            lines[number] = before + "\n"
            found.add(number + 1)
    return found


def _by_letter(lines: list[str], dialect: Dialect, is_complete: bool) -> Iterator[Record]:
    reader = csv.reader(
        # A quote that is never closed swallows the last, empty line.
        chain(lines, ["\n", ""]) if lines and lines[-1][-1:] not in "\r\n" else chain(lines, [""]),
        delimiter=dialect.sep,
        quotechar=dialect.quotechar,
        quoting=csv.QUOTE_NONE if dialect.quoting == csv.QUOTE_NONE else csv.QUOTE_MINIMAL,
        doublequote=dialect.doublequote,
        escapechar=dialect.escapechar,
        skipinitialspace=dialect.skipinitialspace,
    )
    start, last = 1, len(lines)
    for cells in reader:
        if reader.line_num > last:
            if start <= last and is_complete:
                raise Malformed(f"has a quote on line {start} that is never closed")
            return
        yield start, cells
        start = reader.line_num + 1


def _by_pattern(lines: list[str], dialect: Dialect, is_complete: bool) -> Iterator[Record]:
    if dialect.sep == WHITESPACE:
        if dialect.quoting != csv.QUOTE_NONE and any(dialect.quotechar in line for line in lines):
            raise Malformed("has quotes between its spaces", "save it as CSV")
        pattern = re.compile(r"[ \t]+")
        return ((n, pattern.split(line.strip(" \t\r\n"))) for n, line in enumerate(lines, 1))
    if not _PLAIN_PATTERN.fullmatch(dialect.sep):
        raise Malformed("is split by a pattern that is not followed", "use a plain separator")
    pattern = re.compile(dialect.sep)
    records = [(n, pattern.split(line.strip())) for n, line in enumerate(lines, 1)]
    # pandas parses such a file with other code, which has its own rules for what is irregular.
    widths = {len(cells) for _, cells in records if cells != [""] or dialect.skiprows}
    if len(widths) > 1 or "" not in dialect.missing or not dialect.skip_blank_lines:
        raise Malformed("has irregular rows for its separator", "use a one-letter separator")
    return iter(records)


def _sheet(records: Iterator[Record], dialect: Dialect, is_complete: bool) -> Sheet:
    titles = None
    if dialect.header is not None:
        found = next(islice(records, dialect.header, None), None)
        if found is None or not found[1]:
            raise Malformed("has no header row")
        titles = _unique_titles(found[1])
    first = next(records, None)
    if first is None:
        raise Malformed("has no rows")
    names, leading = _layout(titles, len(first[1]), dialect)
    width = max(len(first[1]), max(names, default=0) + 1, len(titles or ()))
    rows = islice(chain([first], _fitted(records, width, dialect)), dialect.nrows)
    texts, lines = _transposed(rows, width, list(range(leading)) + list(names))
    columns = {name: _converter(texts[at], name, at, dialect) for at, name in names.items()}
    index: Callable[[], Typed | None] | None = None
    key = None
    if leading:
        index = _converter(texts[0], None, 0, dialect) if leading == 1 else lambda: None
    elif dialect.index_col is not None and dialect.index_col is not False:
        key = dialect.index_col
        key = next(islice(columns, key, None), None) if isinstance(key, int) else key
        if key not in columns:
            raise Malformed(f"has no column {dialect.index_col!r} to index by")
        index = columns.pop(key)
    is_complete = is_complete or len(lines) == dialect.nrows
    index_name = None if str(key).startswith("Unnamed: ") else key
    return Sheet(columns, len(lines), lines, is_complete, index, index_name)


def _unique_titles(cells: list[str]) -> list[Hashable]:
    titles = [cell or f"Unnamed: {at}" for at, cell in enumerate(cells)]
    taken, counts = set(titles), dict[str, int]()
    for at, title in enumerate(list(titles)):
        count = counts.get(title, 0)
        while count and f"{title}.{count}" in taken:
            count += 1
        counts[title] = count + 1
        titles[at] = f"{title}.{count}" if count else title
        taken.add(titles[at])
    return list(titles)


def _layout(
    titles: list[Hashable] | None, cells: int, dialect: Dialect
) -> tuple[dict[int, Hashable], int]:
    """The name at each position that is kept, and how many cells before them are the index."""
    names, wanted = list(dialect.names or titles or range(cells)), dialect.usecols
    by_position = wanted is not None and all(isinstance(one, int) for one in wanted)
    if dialect.names and wanted and by_position and len(wanted) == len(names):
        positions = sorted(one for one in wanted if isinstance(one, int))
        if positions[0] < 0 or positions[-1] >= max(cells, len(titles or ())):
            raise Malformed("has fewer columns than usecols asks for")
        return dict(zip(positions, names, strict=True)), 0
    leading = 0 if dialect.index_col is False else max(cells - len(names), 0)
    is_uneven = titles is not None and len(titles) != len(names)
    is_unclear = wanted is not None and (leading or (dialect.names and cells != len(names)))
    if is_uneven or is_unclear or (leading and dialect.index_col is not None):
        raise Malformed(f"has rows of {cells} cells under {len(names)} column names")
    if len(set(names)) < len(names):
        raise Malformed("is given a column name twice")
    kept = {
        at + leading: name
        for at, name in enumerate(names)
        if wanted is None or (at if by_position else name) in wanted
    }
    if wanted is not None and len(kept) != len(set(wanted)):
        raise Malformed("lacks a column of usecols", "check the call's separator and header")
    return kept, leading


def _fitted(records: Iterator[Record], width: int, dialect: Dialect) -> Iterator[Record]:
    for record in records:
        if len(record[1]) <= width or dialect.usecols is not None:
            yield record
        elif not dialect.skips_bad_lines:
            problem = f"has {len(record[1])} cells on line {record[0]}, where {width} are expected"
            raise Malformed(problem, "check the call's separator and header")


def _transposed(
    rows: Iterator[Record], width: int, kept: list[int]
) -> tuple[dict[int, PackedTexts], Sequence[int]]:
    columns = {at: PackedTexts() for at in kept}
    lines, padding = array("L"), [""] * width
    while chunk := list(islice(rows, rows_per_chunk(width))):
        starts, records = zip(*chunk, strict=True)
        lines.extend(starts)
        if len(lines) * width > limits.DATA_BYTES:
            raise Malformed("has too many empty cells to hold", "read fewer columns")
        full = (cells if len(cells) == width else (cells + padding)[:width] for cells in records)
        for at, texts in enumerate(zip(*full, strict=True)):
            if at in columns:
                columns[at].add(texts)
    return columns, lines


def _converter(
    texts: PackedTexts, name: Hashable, position: int, dialect: Dialect
) -> Callable[[], Typed | None]:
    own = dict(dialect.missing_by_column)
    missing = dialect.missing | own.get(name, own.get(position, frozenset()))
    chosen = dialect.text_columns
    is_text = chosen if isinstance(chosen, bool) else name in chosen or position in chosen

    @cache
    def convert() -> Typed | None:
        typed = from_texts(texts.listed(), missing, is_text=is_text, decimal=dialect.decimal)
        texts.chunks.clear()
        return typed

    return convert
