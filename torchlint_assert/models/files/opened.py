"""Open files, their lines and their text. Nothing is read until the program uses it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.immutable import replace
from torchlint_assert.models import file_reading, file_writing
from torchlint_assert.models.api import (
    CODE,
    NONE,
    Call,
    Const,
    Escaped,
    Interpreter,
    List,
    Native,
    Origin,
    Seq,
    Slice,
    StateField,
    Unknown,
    Value,
    aliases,
    gaps,
    integer,
    models,
    plain,
)
from torchlint_assert.models.files.text import MOST_LINES, Opening, Text, read_text
from torchlint_assert.models.published import lines as published
from torchlint_assert.models.python.cursors import Cursor
from torchlint_assert.project.data_files import Unavailable

_PLAIN = Opening()
_REWRITING = ("strip", "rstrip", "lstrip", "lower", "upper", "replace")
_POSITION = StateField("position", Value)
"""Of the next byte."""
Edit = tuple[str, tuple[Any, ...]]
"""A string method and its arguments."""


def reads(it: Interpreter, path: Path) -> Origin:
    return it.origin(f"`{CODE}` reads {it.project.data.name_of(path)}", maker=gaps.DATA)


def lines_of(path: Path) -> rows.Place:
    """The place of a list of all the lines of a file."""
    return rows.Parts(
        rows.Line(path, 1), lambda n: rows.Line(path, n + 1) if type(n) is int else None
    )


class OpenFile(Cursor):
    __slots__ = ("_escapes_before", "file_name", "opened", "opening")

    def __init__(self, it: Interpreter, name: Value, opening: Opening) -> None:
        self.opened = it.origin(f"`{CODE}` reads a data file", maker=gaps.DATA)
        super().__init__(it, cache(partial(self._lines, it)), self.opened)
        self.file_name = name
        self.opening = opening
        _POSITION.start(self, Const(0))
        self._escapes_before = len(it.trace.of(Escaped))

    def take_bytes(self, it: Interpreter, count: int | None = None) -> int | None:
        """Gives where they start, and moves on."""
        start = integer((_POSITION.get(self) or Unknown()).current(it))
        escapes = it.trace.of(Escaped)[self._escapes_before :]
        if self.is_repeated(it) or any(value is self for call in escapes for value in call.values):
            start = None
        end = None if start is None or count is None or count < 0 else start + count
        _POSITION.write(it, self, Unknown() if end is None else Const(end))
        return start

    def iterate(self, it: Interpreter) -> Seq:
        if self.opening.is_binary:
            self.take_bytes(it)
        return super().iterate(it)

    def advance(self, it: Interpreter) -> Value:
        if self.opening.is_binary:
            self.take_bytes(it)
        return super().advance(it)

    def reads(self, it: Interpreter, path: Path, limit: str | None = None) -> Origin:
        """`limit` is the one that has cut the reading short."""
        origin = replace(reads(it, path), site=self.opened.site)
        if limit is None:
            return origin
        return replace(origin, maker=file_reading.cut_short(it.project.data.name_of(path), limit))

    def _lines(self, it: Interpreter) -> Seq:
        def one(name: Value) -> tuple[list[str], rows.Place]:
            found = whole_text(it, name, self.opening)
            return list(found.lines), lines_of(found.path)

        if self.opening.is_binary:
            return Seq.of(Unknown(self.opened, library="builtins"))
        if (each := file_reading.for_each_file(it, self, ("lines", self.opening), one)) is not None:
            return it.iterate(each)
        try:
            found = read_text(it, self, self.opening)
        except Unavailable as error:
            return published.lines(it, self, error) or it.iterate(file_reading.unread(it, error))
        return rows.sequence(
            it,
            found.lines,
            lambda row: rows.Line(found.path, row + 1),
            self.reads(it, found.path, _limit_met(found, len(found.lines), "lines")),
            is_complete=found.has_all_lines,
        )

    def attribute(self, it: Interpreter, name: str) -> Value:
        if name == "name":
            return self.file_name
        if name in ("readinto", "readinto1", "read1", "raw", "fileno"):
            self.take_bytes(it)
        return models.method_of(self, "file", name) or super().attribute(it, name)


def _limit_met(text: Text, count: int, unit: str) -> str | None:
    if count > MOST_LINES:
        return f"{MOST_LINES:,} {unit}"
    return None if text.is_complete else file_reading.FILE_LIMIT


def whole_text(it: Interpreter, name: Value, opening: Opening) -> Text:
    """For the file of one row."""
    found = read_text(it, name, opening, may_be_empty=True)
    if not found.has_all_lines:
        raise file_reading.malformed(it, found.path, "is too large to read whole")
    return found


class FileBytes(Unknown):
    """A stretch of a binary file. With no `size`, it runs to the end."""

    __slots__ = ("file", "size", "start")

    def __init__(self, file: OpenFile, start: int, size: int | None) -> None:
        super().__init__(file.opened, library="builtins")
        self.file = file
        self.start = start
        self.size = size


class FileText(Unknown):
    """All the text of a file, and what the program has done to it so far."""

    __slots__ = ("edits", "file", "file_name")

    def __init__(self, file: OpenFile, edits: tuple[Edit, ...] = ()) -> None:
        super().__init__(file.opened, library="builtins")
        self.file = file
        self.file_name = file.file_name
        self.edits = edits

    def read(self, it: Interpreter) -> tuple[Text, str, int]:
        """The file, its text after the edits, and the line on which that starts."""
        found = read_text(it, self.file, self.file.opening)
        result, first = found.text, 1
        for name, arguments in self.edits:
            if name in ("strip", "lstrip"):
                first += result.count("\n", 0, len(result) - len(result.lstrip(*arguments)))
            result = getattr(result, name)(*arguments)
        return found, result, first

    def pieces(
        self, it: Interpreter, split: Callable[[str], list[str]], unit: str = "parts"
    ) -> Value:
        try:
            found, whole, first = self.read(it)
            parts = split(whole)
        except Unavailable as error:
            known = published.lines(it, self, error) if self._gives_lines(split) else None
            return file_reading.unread(it, error) if known is None else List(known)
        except (TypeError, ValueError):
            return self.another()
        limit = _limit_met(found, len(parts), unit)
        parts = parts if limit is None else parts[:-1][:MOST_LINES]

        @cache
        def lines() -> list[int]:
            def after(state: tuple[int, int], part: str) -> tuple[int, int]:
                start = whole.find(part, state[0])
                return start + len(part), state[1] + whole.count("\n", state[0], start + len(part))

            ends = accumulate(parts, after, initial=(0, first))
            return [
                line - part.count("\n") for (_, line), part in zip([*ends][1:], parts, strict=True)
            ]

        def place(row: int) -> rows.Place:
            return rows.Line(found.path, lines()[row])

        origin = self.file.reads(it, found.path, limit)
        return List(rows.sequence(it, parts, place, origin, is_complete=limit is None))

    def _gives_lines(self, split: Callable[[str], list[str]]) -> bool:
        with suppress(TypeError, ValueError):
            is_whole = all(name.endswith("strip") for name, _ in self.edits)
            return is_whole and split("a b\nc") == ["a b", "c"]
        return False

    def attribute(self, it: Interpreter, name: str) -> Value:
        def method(it: Interpreter, call: Call) -> Value | None:
            arguments = tuple(value.value for value in call.args if isinstance(value, Const))
            if len(arguments) < len(call.everything()) or call.more_args:
                return None
            if name not in _REWRITING:
                return self.pieces(it, lambda whole: getattr(whole, name)(*arguments))
            is_growing = (
                name == "replace" and len(str(arguments[1:2])) > len(str(arguments[:1])) + 8
            )
            return None if is_growing else FileText(self.file, (*self.edits, (name, arguments)))

        if name == "decode" and self.file.opening.is_binary:
            return Native(name, self._decoded)
        is_followed = (
            name in (*_REWRITING, "split", "splitlines") and not self.file.opening.is_binary
        )
        return Native(name, method) if is_followed else super().attribute(it, name)

    def _decoded(self, it: Interpreter, call: Call) -> Value | None:
        encoding, errors = call.constant(0, "encoding"), call.constant(1, "errors")
        if ... in (encoding, errors):
            return None
        opening = replace(self.file.opening, encoding=encoding, errors=errors, is_binary=False)
        return FileText(OpenFile(it, self.file_name, opening))

    def iterate(self, it: Interpreter) -> Seq | None:
        if self.file.opening.is_binary:
            return None
        if "letters" not in self.derived:
            self.derived["letters"] = self.pieces(
                it, lambda whole: list(whole[: MOST_LINES + 2]), "letters"
            )
        return it.iterate(self.derived["letters"])

    def length(self, it: Interpreter) -> Value:
        letters = self.iterate(it)
        return super().length(it) if letters is None else letters.count

    def item(self, it: Interpreter, index: Value) -> Value:
        return self.another() if isinstance(index, Slice) else it.iterate(self).some()


@models.method("file", "read")
def _read(it: Interpreter, file: OpenFile, size: Value | None = None, /) -> Value:
    def one(name: Value) -> tuple[str, rows.Place]:
        found = whole_text(it, name, file.opening)
        return found.text, rows.Line(found.path, 1)

    count = integer(size)
    start = file.take_bytes(it, count) if file.opening.is_binary else 0
    if size is not None or start != 0 or file.taken(it) != 0:
        it.forget(file)
        if not file.opening.is_binary or start is None or (size is not None and (count or 0) < 1):
            return file.another()
        _POSITION.write(it, file, Unknown() if count is None else Const(start + count))
        return FileBytes(file, start, count)
    each = file_reading.for_each_file(it, file, ("text", file.opening), one)
    return FileText(file) if each is None else file.another() if file.opening.is_binary else each


@models.method("file", "readlines")
def _read_lines(it: Interpreter, file: OpenFile, hint: Value | None = None, /) -> Value:
    lines = file.iterate(it)
    return List(Seq(None, make=lines.some) if hint else lines)


@models.method("file", "readline")
def _read_line(it: Interpreter, file: OpenFile, size: Value | None = None, /) -> Value:
    """At the end of the file it gives an empty string, which is among no rows."""
    line = file.advance(it)
    return (
        line
        if (file.taken(it) is not None or isinstance(line, published.Line)) and size is None
        else Unknown(file.opened, about=line.about)
    )


@models.method("file", "seek")
def _seek(it: Interpreter, file: OpenFile, offset: Value, whence: Value | None = None, /) -> Value:
    file.rewind(it) if integer(offset) == 0 and whence is None else it.forget(file)
    if whence is None or integer(whence) == 0:
        _POSITION.write(it, file, offset)
    return Unknown()


models.method("file", "close")(lambda it, call: NONE)


def _opened(
    it: Interpreter, name: Value, mode: Value | None, base: Opening, *given: Value | None
) -> Value:
    """`given` is the encoding, the errors and the newline."""
    how = plain(mode) or "r"
    if not isinstance(how, str) or set(how) & set("wax+"):
        file_writing.note_written(it, name)
        return Unknown(library="builtins")
    encoding, errors, newline = settings = [plain(value) for value in given]
    if not all(value is None or isinstance(value, str) for value in settings):
        return Unknown(
            it.origin(f"`{CODE}` reads a data file", maker=gaps.DATA), library="builtins"
        )
    opening = replace(base, encoding=encoding, errors=errors, newline=newline, is_binary="b" in how)
    if opening.is_zipped:
        opening = replace(opening, is_binary="t" not in how)
    if opening.splits_everywhere and opening.encoding:
        opening = replace(opening, is_binary=False, newline="")
    elif opening.splits_everywhere:
        # With no encoding it is the built-in `open`.
        opening = Opening(is_binary=opening.is_binary)
    return OpenFile(it, name, replace(opening, newline="\n") if opening.is_binary else opening)


@models.function("builtins.open", "io.open")
@models.method("path", "open")
@aliases(file="self")
def _open(
    it: Interpreter,
    file: Value,
    mode: Value | None = None,
    buffering: Value | None = None,
    encoding: Value | None = None,
    errors: Value | None = None,
    newline: Value | None = None,
) -> Value:
    return _opened(it, file, mode, _PLAIN, encoding, errors, newline)


@models.function("codecs.open")
def _open_with_codec(
    it: Interpreter,
    filename: Value,
    mode: Value | None = None,
    encoding: Value | None = None,
    errors: Value | None = None,
    buffering: Value | None = None,
) -> Value:
    return _opened(it, filename, mode, Opening(splits_everywhere=True), encoding, errors, None)


@models.function("gzip.open")
def _open_zipped(
    it: Interpreter,
    filename: Value,
    mode: Value | None = None,
    compresslevel: Value | None = None,
    encoding: Value | None = None,
    errors: Value | None = None,
    newline: Value | None = None,
) -> Value:
    return _opened(it, filename, mode, Opening(is_zipped=True), encoding, errors, newline)


def _whole(it: Interpreter, file: Value) -> Value:
    return _read(it, file) if isinstance(file, OpenFile) else file


@models.method("path", "read_text")
def _read_text(
    it: Interpreter,
    path: Value,
    /,
    encoding: Value | None = None,
    errors: Value | None = None,
    newline: Value | None = None,
) -> Value:
    return _whole(it, _open(it, path, encoding=encoding, errors=errors, newline=newline))


@models.method("path", "read_bytes")
def _read_bytes(it: Interpreter, path: Value, /) -> Value:
    return _whole(it, _open(it, path, Const("rb")))
