"""PyYAML and ruamel.yaml."""

from __future__ import annotations

from torchlint_assert.models.api import (
    NONE,
    AnyModel,
    Assumption,
    Call,
    Class,
    External,
    Instance,
    Interpreter,
    Native,
    Seq,
    StateField,
    Unknown,
    Value,
    models,
    text,
)
from torchlint_assert.models.config import sources, yaml_syntax
from torchlint_assert.models.config.attribute_dicts import Box, Munch, nested
from torchlint_assert.models.config.trees import Tree
from torchlint_assert.models.config.yaml_syntax import Dialect

_LOADS = ("safe_load", "full_load", "unsafe_load", "round_trip_load")
_TYPE = StateField("type", Value)
_RUAMEL = ("ruamel.yaml", "ruamel_yaml")
_SCALAR_TAGS = [f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "str", "null")]
_CONTAINER_TAGS = [f"tag:yaml.org,2002:{name}" for name in ("map", "seq")]
_SAME_CONTENT = Assumption(
    "the program's own YAML loader or constructor keeps the values", "it is not followed"
)
models.harmless.update(("oyaml", "ruamel", "ruamel_yaml"))


def _documents(it: Interpreter, stream: Value, dialect: Dialect) -> Value:
    def parse(source: str) -> Tree:
        return Tree(tuple(yaml_syntax.parse_all(source, dialect)), 1)

    if sources.YAML_REDEFINED.is_set(it.externals):
        return sources.redefined_yaml(it)
    found = sources.parsed_from(it, stream, parse)
    return found.as_kind("generator") if isinstance(found, Seq) else found


def _define_loads(library: str, suffix: str, read: AnyModel, usual: Dialect) -> None:
    @models.function(f"{library}.load{suffix}")
    def _load(it: Interpreter, stream: Value, Loader: Value | None = None) -> Value | None:
        if isinstance(Loader, Class) and not it.assumes(_SAME_CONTENT, for_bounds=True):
            return sources.redefined_yaml(it)
        is_base = isinstance(Loader, External) and Loader.name.endswith("BaseLoader")
        return read(it, stream, Dialect.TEXT if is_base else usual)

    @models.function(*(f"{library}.{name}{suffix}" for name in _LOADS))
    def _load_as_usual(it: Interpreter, stream: Value) -> Value | None:
        return read(it, stream, usual)


for _library in ("yaml", "oyaml", *_RUAMEL):
    _usual = Dialect.RUAMEL if _library in _RUAMEL else Dialect.PYYAML
    _define_loads(_library, "", sources.yaml_from, _usual)
    _define_loads(_library, "_all", _documents, _usual)


def _add_constructor(it: Interpreter, call: Call) -> Value:
    """What has a tag of the program's own is unknown anyway."""
    tag = text(call.value(0, "tag"))
    if tag is None or tag in _CONTAINER_TAGS:
        is_kept = it.assumes(_SAME_CONTENT, for_bounds=True)
    else:
        is_kept = tag not in _SCALAR_TAGS
    if not is_kept:
        sources.YAML_REDEFINED.set(it, it.externals)
    return NONE


def _constructor_adder(name: str) -> Value | None:
    is_ours = name.startswith(("yaml.", "oyaml.", *_RUAMEL)) and name.endswith(".add_constructor")
    return Native(name, _add_constructor) if is_ours else None


models.patterns.append(_constructor_adder)
_Reader = models.define("ruamel.yaml.YAML", also=["ruamel_yaml.YAML"])
_Reader.method("__getattr__")(lambda it, reader, call: Unknown(library="ruamel"))


@_Reader.method("__init__")
def _prepare(
    it: Interpreter,
    reader: Instance,
    *,
    typ: Value = NONE,
    pure: Value | None = None,
    output: Value | None = None,
) -> Value:
    _TYPE.write(it, reader, typ)
    return NONE


@_Reader.method("load", takes_choices=False)
def _read(it: Interpreter, reader: Instance, stream: Value) -> Value:
    dialect = Dialect.TEXT if text(_TYPE.get(reader)) == "base" else Dialect.RUAMEL
    if "version" in reader.slots:
        return Unknown(library="ruamel")
    return sources.yaml_from(it, stream, dialect)


@Munch.class_method("fromYAML")
def _munch_from_yaml(it: Interpreter, cls: Value, /, stream: Value) -> Value:
    return nested(it, sources.yaml_from(it, stream, Dialect.PYYAML), Munch)


@Box.class_method("from_yaml")
def _box_from_yaml(
    it: Interpreter, cls: Value, /, yaml_string: Value, filename: Value | None = None
) -> Value:
    """Box reads with ruamel.yaml or with PyYAML, whichever is installed."""
    if filename is None:
        return nested(it, sources.yaml_from(it, yaml_string, Dialect.PYYAML), Box)
    return nested(it, sources.yaml_file(it, filename, Dialect.PYYAML), Box)
