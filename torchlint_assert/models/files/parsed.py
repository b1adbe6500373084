"""JSON, and how parsed data of any format becomes abstract values that know their lines."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Hashable
from functools import cached_property
from pathlib import Path
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.data.places import child_of
from torchlint_assert.immutable import dataclass
from torchlint_assert.models import file_reading
from torchlint_assert.models.api import (
    MOST_ITEMS,
    Call,
    Const,
    Dict,
    Entries,
    Interpreter,
    List,
    Origin,
    Seq,
    Unknown,
    Value,
    models,
)
from torchlint_assert.models.files.opened import FileText, OpenFile
from torchlint_assert.models.files.text import Opening, decoded
from torchlint_assert.models.python.cursors import Cursor
from torchlint_assert.project import quoting
from torchlint_assert.project.data_files import Content, Unavailable
from torchlint_assert.project.location import Location

_DEEPEST = 24
_CONFIG_BYTES = 256 * 1024
_MOST_SETTINGS = 400
_CONFIG_NAME = re.compile(r"conf|cfg|param|setting|option|args|\bopts?\b", re.I)
_SETTING = re.compile(r"[^\W\d][\w-]*")
_TEXT_VALUE = re.compile(r':\s*"([^"\n]*)"')
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_LIBRARIES = ("json", "ujson", "simplejson", "orjson")

models.harmless.update((*_LIBRARIES, "jsonlines"))


def from_plain(
    it: Interpreter,
    data: Any,
    place: rows.Place | None,
    wrap: Callable[[Value], Value] = lambda table: table,
    depth: int = _DEEPEST,
) -> Value:
    """Exact values. Each dict goes through `wrap`, and each number says where it is written."""
    if isinstance(data, dict | list | tuple) and (len(data) > MOST_ITEMS or not depth):
        return rows.value_of(it, data, place, None) if depth else Unknown()

    def part(key: Any) -> Value:
        return from_plain(it, data[key], child_of(place, key), wrap, depth - 1)

    if isinstance(data, dict):
        return wrap(Dict(Entries({(key,): (Const(key), part(key)) for key in data})))
    if isinstance(data, list | tuple):
        return List(Seq(map(part, range(len(data)))))
    if type(data) in (int, float) and abs(data) < 2**256 and place is not None:
        name = quoting.name(place.name, place.name, "the value") if place.name else "the value"
        return Const(data, place.origin(f"{name} is {data:.10g}"))
    return Const(data) if data is None or isinstance(data, str | int | float) else Unknown()


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    data: Any

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    @cached_property
    def _children(self) -> dict[int, dict[Hashable, int]]:
        return {}

    def location(self, keys: tuple[Hashable, ...]) -> Location:
        offset = self._skip(0)
        for key in keys:
            if offset not in self._children:
                self._children[offset] = self._scan(offset)
            children = self._children[offset]
            offset = children.get(
                key + len(children) if type(key) is int and key < 0 else key, offset
            )
        row = bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[row - 1] + 1
        return Location(self.path, None, row, column, row, column)

    def _skip(self, offset: int) -> int:
        gap = _GAP.match(self.text, offset)
        return gap.end() if gap else offset

    def _scan(self, offset: int) -> dict[Hashable, int]:
        """Where each item of the array or object at an offset starts."""
        found: dict[Hashable, int] = {}
        opener, offset = self.text[offset], self._skip(offset + 1)
        while opener in "[{" and self.text[offset] not in "]}":
            key: Hashable = len(found)
            if opener == "{":
                key, end = _DECODER.raw_decode(self.text, offset)
                offset = self._skip(end)
            found[key] = offset
            offset = self._skip(_DECODER.raw_decode(self.text, offset)[1])
        return found


@dataclass(frozen=True, eq=False)
class JsonPlace(rows.Place):
    document: Document
    keys: tuple[Hashable, ...] = ()
    name: str | None = None

    def child(self, key: Hashable) -> rows.Place:
        return JsonPlace(
            self.document, (*self.keys, key), key if isinstance(key, str) else self.name
        )

    def origin(self, message: str) -> Origin:
        return Origin(self.document.location(self.keys), message)


def read_json(it: Interpreter, content: Content, opening: Opening | None = None) -> Document:
    """Raises `Unavailable`."""
    text = decoded(it, content, opening or Opening())
    if not text.is_complete:
        raise file_reading.malformed(it, content.path, "is too large to read whole")

    def parse() -> Document:
        return Document(content.path, text.text, json.loads(text.text))

    try:
        return file_reading.remembered(content, (json, opening), parse)
    except (ValueError, RecursionError) as error:
        raise file_reading.malformed(it, content.path, "is not valid JSON") from error


def _is_config(document: Document) -> bool:
    """A small table of named settings. A list of records, or a table of file names, is data."""
    is_named = bool(_CONFIG_NAME.search("/".join(document.path.parts[-2:])))
    if not isinstance(document.data, dict):
        return False
    waiting: list[Any] = [document.data]
    count = 0
    while waiting and count <= _MOST_SETTINGS * (10 if is_named else 1):
        value = waiting.pop()
        parts = list(value.values()) if isinstance(value, dict) else value
        inner = [part for part in parts if isinstance(part, dict | list)]
        if not is_named and isinstance(value, list) and (inner or len(value) > 16):
            return False
        waiting += inner
        count += len(parts)
    return not waiting and (is_named or all(map(_SETTING.fullmatch, document.data)))


def _config(it: Interpreter, file: OpenFile) -> Document | None:
    try:
        path = file_reading.locate(it, file, is_config=True)
        document = read_json(it, it.project.data.read(path, _CONFIG_BYTES), file.opening)
    except Unavailable:
        return None
    if not _is_config(document):
        return None
    # A small table of labels has the same form, and its keys are data.
    if _CONFIG_NAME.search("/".join(path.parts[-2:])):
        it.trace.settings.append(document.text)
    else:
        it.trace.settings += _TEXT_VALUE.findall(document.text)
    return document


def _from_file(it: Interpreter, file: OpenFile, hook: Value | None) -> Value:
    def one(name: Value) -> tuple[Any, rows.Place]:
        document = read_json(it, file_reading.fetch(it, name), file.opening)
        return document.data, JsonPlace(document)

    if hook is None and (each := file_reading.for_each_file(it, file, (json, file.opening), one)):
        return each
    if (config := _config(it, file)) is not None:
        wrap = (lambda table: table) if hook is None else (lambda table: it.call_with(hook, table))
        return from_plain(it, config.data, JsonPlace(config), wrap)
    try:
        document = read_json(it, file_reading.fetch(it, file), file.opening)
    except Unavailable as error:
        return file_reading.unread(it, error)
    if hook is not None:
        return file.another()
    return rows.value_of(it, document.data, JsonPlace(document), file.reads(it, document.path))


@models.function(*(f"{library}.{name}" for library in _LIBRARIES for name in ("load", "loads")))
def _load(it: Interpreter, call: Call) -> Value:
    source, hook = call.value(0, "fp", "s"), call.given(None, "object_hook")
    others = call.kwargs.keys() - {"fp", "s", "object_hook", "encoding"}
    if getattr(call.kwargs.get("object_pairs_hook"), "name", "") == "collections.OrderedDict":
        others.remove("object_pairs_hook")
    found = None
    if isinstance(source, FileText) and all("strip" in name for name, _ in source.edits):
        source = source.file
    if others or call.more_kwargs:
        found = None
    elif isinstance(source, OpenFile):
        found = _from_file(it, source, hook) if source.taken(it) == 0 else None
    elif hook is None:
        found = rows.apply(
            it, json, json.loads, source, keeps_place=True, promise=rows.Promise.PURE
        )
        found = found or rows.failure(it, json.loads, source, "JSON")
    return found or Unknown(source.origin, about=source.about, library="builtins")


@models.function("jsonlines.open", "jsonlines.Reader")
def _json_lines(it: Interpreter, file: Value, mode: Value = Const("r")) -> Value:
    if not isinstance(file, OpenFile):
        opener = Call([file, mode], {"encoding": Const("utf-8-sig")})
        file = it.call(models.lookup("builtins.open"), opener)
    records = rows.mapped(it, it.iterate(file), lambda line: _load(it, Call([line])) or Unknown())
    return Cursor(it, lambda: records, file.origin)
