"""Libraries of dicts whose keys are attributes too: EasyDict, addict, Munch, Box, ConfigDict."""

from __future__ import annotations

from functools import partial

from torchlint_assert.models.api import (
    TRUE,
    Call,
    Choice,
    Class,
    Dict,
    Entries,
    Interpreter,
    List,
    NativeClass,
    Seq,
    Unknown,
    Value,
    aliases,
    entries_of,
    models,
    named,
    text,
)
from torchlint_assert.models.config.mappings import (
    GET_ITEM,
    NOT_A_DICT,
    BuiltinDict,
    Mapping,
    method,
)
from torchlint_assert.models.config.trees import DEEPEST


def nested(it: Interpreter, value: Value, cls: Class | None, depth: int = 0) -> Value:
    """A copy in which every dict, however deep, is a `cls`, or is plain if that is None."""
    if isinstance(value, Choice):
        return Choice([(path, nested(it, one, cls, depth)) for path, one in value.options])
    if not isinstance(value, Dict | List) or value.kind == "set":
        return value
    it.steps += 1
    if depth > DEEPEST or it.is_exhausted:
        return Unknown()
    if isinstance(value, Dict):
        content = value.entries(it).map_values(lambda inner: nested(it, inner, cls, depth + 1))
        return Dict(content) if cls is None else Mapping.of(cls, content)
    items = it.iterate(value)
    if items.exact is None:
        return value
    return List(Seq((nested(it, item, cls, depth + 1) for item in items.exact), count=items.count))


def define(
    name: str,
    *also: str,
    nests: bool = True,
    options: tuple[str, ...] = (),
    copies: tuple[str, ...] = (),
) -> NativeClass:
    """`options` are the keywords of its constructor that are not entries.

    `copies` names the methods that copy a value of its own class, which the others share.
    """
    cls = models.define(name, BuiltinDict, also=also)
    models.harmless.add(name.partition(".")[0])
    cls.slots["__getattr__"] = GET_ITEM

    def stored(it: Interpreter, table: Mapping, value: Value, by: str) -> Value:
        is_own = cls in (value.lineage() or ()) and by not in copies
        return nested(it, value, table.cls) if nests and not is_own else value

    def _update(by: str, it: Interpreter, table: Mapping, call: Call) -> None:
        keywords = {key: value for key, value in call.kwargs.items() if key not in options}
        given = call.given(0, *options[:1])
        entries = entries_of(it, given) if given else Entries({})
        entries = entries.updated(named(keywords, Unknown() if call.more_kwargs else None))
        is_deep = name != "easydict.EasyDict" and nests
        for key, value in entries.known.values():
            old = table.entries(it).get(text(key) or "")
            # Some merge a dict into a dict, and others replace it.
            if is_deep and isinstance(old, Dict) and isinstance(value, Dict):
                entries = entries.put(key, Unknown())
        entries = entries.map_values(lambda value: stored(it, table, value, by))
        table.change(it, lambda old: old.updated(entries))

    for by in ("__init__", "update"):
        method(cls, by)(partial(_update, by))

    @method(cls, "__setattr__", "__setitem__")
    def _set(it: Interpreter, table: Mapping, key: Value, value: Value, /) -> None:
        Dict.set_item(table, it, key, stored(it, table, value, "__setitem__"))

    return cls


def _to_dict(it: Interpreter, table: Mapping) -> Value:
    return nested(it, table, None)


def _grow(it: Interpreter, table: Mapping, key: Value, /) -> Value:
    """A missing key gives an empty dict, so that `cfg.a.b = 1` works."""
    if table.contains(it, key) is False and table.cls is not None:
        Dict.set_item(table, it, key, Mapping.of(table.cls, Entries({})))
    return Dict.item(table, it, key)


define("easydict.EasyDict", options=("d",))
define("attrdict.AttrDict")

for _cls in (
    define("addict.Dict", "addict.Addict", copies=("__init__",)),
    define("dotmap.DotMap", options=("_dynamic",), copies=("__init__",)),
):
    del _cls.slots["__getattr__"]
    method(_cls, "__getattr__", "__getitem__")(_grow)
    method(_cls, "to_dict", "toDict")(_to_dict)

Munch = define("munch.Munch", "bunch.Bunch", nests=False)
method(Munch, "toDict")(_to_dict)


@Munch.class_method("fromDict")
def _from_dict(it: Interpreter, cls: Value, /, d: Value) -> Value:
    return nested(it, d, Munch)


@models.function("munch.munchify", "munch.DefaultMunch.fromDict", "bunch.bunchify")
@aliases(x="d", factory="default")
def _munchify(it: Interpreter, x: Value, factory: Value | None = None) -> Value:
    return nested(it, x, Munch)


@models.function("munch.unmunchify")
def _unmunchify(it: Interpreter, x: Value) -> Value:
    return nested(it, x, None)


Box = define(
    "box.Box",
    "box.ConfigBox",
    copies=("__init__", "update", "__setitem__"),
    options=("", "default_box", "default_box_attr", "frozen_box", "box_dots", "conversion_box"),
)
method(Box, "to_dict")(_to_dict)

_ConfigDict = define(
    "ml_collections.ConfigDict",
    "ml_collections.config_dict.ConfigDict",
    "ml_collections.FrozenConfigDict",
    "ml_collections.config_dict.FrozenConfigDict",
    options=("initial_dictionary", "type_safe", "convert_dict"),
)
NOT_A_DICT.start(_ConfigDict, TRUE)
method(_ConfigDict, "to_dict")(_to_dict)
method(_ConfigDict, "lock", "unlock", "unlocked")(lambda it, table, call: table)
models.function("ml_collections.config_dict.create")(lambda it, call: it.call(_ConfigDict, call))


def _unfollowed(it: Interpreter, table: Mapping, call: Call) -> Value:
    it.forget(table)
    return Unknown()


method(Box, "merge_update")(_unfollowed)
method(_ConfigDict, "get_ref", "get_oneway_ref", "update_from_flattened_dict")(_unfollowed)
