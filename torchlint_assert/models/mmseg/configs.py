"""mmengine's configs: Python files that are merged into the ones that their `_base_` names."""

from __future__ import annotations

import posixpath
import re

from torchlint_assert.models import file_reading
from torchlint_assert.models.api import (
    NONE,
    Call,
    Const,
    Dict,
    Entries,
    Interpreter,
    List,
    Module,
    Seq,
    Unknown,
    Value,
    is_none,
    models,
    named,
    text,
)
from torchlint_assert.models.config.attribute_dicts import define, nested
from torchlint_assert.models.config.mappings import Mapping, method
from torchlint_assert.models.config.trees import DEEPEST
from torchlint_assert.models.python.paths import path_text
from torchlint_assert.project.data_files import Unavailable

_BASE, _DELETE = "_base_", "_delete_"
_UNFOLLOWED = re.compile(r"\bread_base\b|\{\{ *\$")
_REACHES_INTO_BASES = re.compile(r"(?m)^[ \t]*_base_[.\[]")
_MOST_FILES = 24

ConfigDict = define("mmengine.ConfigDict", "mmengine.config.ConfigDict")
del ConfigDict.slots["__setattr__"], ConfigDict.slots["__setitem__"]
Config = models.define("mmengine.Config", ConfigDict, also=["mmengine.config.Config"])


class Inherited(Unknown):
    """A setting that only a base which is not read can have."""

    __slots__ = ()


def _stored(it: Interpreter, value: Value, depth: int = 0) -> Value:
    """Plain dicts and lists are copied, and a `ConfigDict` is shared."""
    if isinstance(value, Mapping) or not isinstance(value, Dict | List):
        return value
    items = it.iterate(value).exact if isinstance(value, List) else ()
    if depth > DEEPEST or items is None:
        return Unknown()
    if isinstance(value, List):
        return List(Seq(_stored(it, one, depth + 1) for one in items))
    entries = value.entries(it).map_values(lambda one: _stored(it, one, depth + 1))
    return Mapping.of(ConfigDict, entries)


@method(ConfigDict, "__setattr__", "__setitem__")
def _set(it: Interpreter, table: Mapping, name: Value, value: Value, /) -> None:
    if table.cls is Config and isinstance(value, Dict):
        value = Dict(value.entries(it))
    Dict.set_item(table, it, name, _stored(it, value))


method(Config, "dump")(lambda it, config, call: Unknown(library="mmengine"))


@method(Config, "merge_from_dict")
def _merge_options(it: Interpreter, config: Mapping, call: Call) -> None:
    it.forget(config)


def _merged(it: Interpreter, own: Entries, base: Entries, depth: int = 0) -> Entries:
    if own.rest is not None or depth > DEEPEST:
        return named({}, Unknown())
    result = base.by_name()
    for name, value in own.by_name().items():
        old = result.get(name, base.rest or NONE)
        if isinstance(value, Dict):
            entries = value.entries(it)
            is_whole = is_none(old) or (entries.get(_DELETE) or NONE).truth(it)
            below = old.entries(it) if isinstance(old, Dict) else named({}, old)
            entries = entries.without(Const(_DELETE))
            value = Dict(entries if is_whole else _merged(it, entries, below, depth + 1))
        result[name] = value
    return named(result, base.rest)


def _read(it: Interpreter, file: Value, opened: list[Value]) -> Entries:
    """Raises `Unavailable`."""
    opened.append(file)
    path = file_reading.locate(it, file, is_config=True)
    source = it.project.load(path) if path.suffix == ".py" else None
    code = "".join(unit.text for unit in source.units) if source else ""
    is_parsed = source and all(unit.tree is not None for unit in source.units)
    if not source or not is_parsed or _UNFOLLOWED.search(code) or len(opened) > _MOST_FILES:
        raise file_reading.malformed(it, path, "is a kind of config that is not followed")
    module = Module(path.stem, path)
    it.importer.run(module, source)
    own = {name: one for name, one in module.scope.slots.items() if name[:2] != "__"}
    listed = own.pop(_BASE, Seq([]))
    names = [listed] if text(listed) else it.iterate(listed).exact
    if names is None or _REACHES_INTO_BASES.search(code):
        return _merged(it, named(own), named({}, Unknown()))
    inherited: dict[str, Value] = {}
    rest: Value | None = None
    for name in map(text, names):
        # One of an installed package, as `mmseg::`, has the usual settings.
        if name is None or "::" in name:
            rest = rest or (Unknown() if name is None else Inherited())
            continue
        try:
            beside = posixpath.join(posixpath.dirname(path_text(file) or ""), name)
            base = _read(it, Const(posixpath.normpath(beside)), opened)
        except Unavailable as error:
            base = named({}, Inherited(file_reading.not_read(it, error)))
        inherited |= base.by_name()
        rest = rest or base.rest
    return _merged(it, named(own), named(inherited, rest))


@Config.class_method("fromfile")
def _from_file(it: Interpreter, cls: Value, /, filename: Value) -> Value:
    try:
        entries = _read(it, filename, [])
    except Unavailable as error:
        return Unknown(file_reading.not_read(it, error), library="mmengine")
    return Mapping.of(Config, entries.map_values(lambda one: nested(it, one, ConfigDict)))
