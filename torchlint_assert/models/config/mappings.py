"""Subclasses of `dict`, which is how most programs get `cfg.model.depth` from a parsed file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torchlint_assert.models.api import (
    NONE,
    Bound,
    Call,
    Class,
    Const,
    Decorated,
    Descriptor,
    Dict,
    Entries,
    Function,
    Instance,
    Interpreter,
    M,
    Native,
    NativeClass,
    StateField,
    StateFlag,
    Unknown,
    Value,
    alternatives,
    bound,
    models,
    once_per_holder,
    text,
)

_CLASS = StateField("class", Class)
_ATTRIBUTES = StateField("attributes", Value)
"""Its `__dict__`, which is the dict itself after `self.__dict__ = self`."""
NOT_A_DICT = StateFlag("not_a_dict")
"""Marks a library class that behaves as a dict and does not inherit from it."""
_UNFOLLOWED = (
    *("__len__", "__iter__", "__contains__", "__missing__", "__getattribute__"),
    *("__call__", "__enter__", "__bool__", "__or__", "__deepcopy__"),
)
_DICT_METHODS = (
    "update",
    "items",
    "keys",
    "values",
    "pop",
    "setdefault",
    "clear",
    "popitem",
    "move_to_end",
)

BuiltinDict = NativeClass("builtins.dict", (), is_native=True)
models.bases.update({"builtins.dict": BuiltinDict, "collections.OrderedDict": BuiltinDict})


class Mapping(Dict):
    __slots__ = ()

    @classmethod
    def of(cls, kind: Class, content: Value) -> Mapping:
        made = cls(content, "mapping")
        _CLASS.start(made, kind)
        _ATTRIBUTES.start(made, Dict(Entries({})))
        return made

    @property
    def cls(self) -> Class | None:
        """None for what stands for several mappings at once."""
        return _CLASS.known(self)

    def method(self, it: Interpreter, name: str) -> Value | None:
        found = self.cls and self.cls.find(name)
        if isinstance(found, Descriptor):
            if found.kind == "property":
                return it.call_with(found.function, self)
            return self.cls and self.cls.attribute(it, name)
        binds = isinstance(found, Function | Decorated) or getattr(found, "is_method", False)
        return Bound(found, self) if found and binds else found

    def invoke(self, it: Interpreter, name: str, *args: Value) -> Value | None:
        method = self.method(it, name)
        return method and it.call(method, Call(args))

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if self.cls is None:
            return None
        own = _ATTRIBUTES.get(self) or Unknown()
        if name in ("__dict__", "__class__"):
            return own if name == "__dict__" else self.cls
        held = own.entries(it) if isinstance(own, Dict) else Entries({}, Unknown())
        if held.get(name) is not None and isinstance(own, Dict):
            return Dict.item(own, it, Const(name))
        if (found := self.method(it, name)) is not None or held.rest is not None:
            return found
        return self.invoke(it, "__getattr__", Const(name))

    def has_attribute(self, name: str) -> bool | None:
        if self.cls is None:
            return None
        if self.cls.find(name) is not None:
            return True
        fallback = self.cls.find("__getattr__")
        if fallback is GET_ITEM:
            return has_entry(self, name)
        return has_entry(_ATTRIBUTES.get(self) or Unknown(), name) if fallback is None else None

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if self.invoke(it, "__setattr__", Const(name), value) is None:
            self.forget(it)

    def item(self, it: Interpreter, index: Value) -> Value:
        return self.invoke(it, "__getitem__", index) or super().item(it, index)

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        if self.invoke(it, "__setitem__", index, value) is None:
            super().set_item(it, index, value)

    def lineage(self) -> Sequence[Value] | None:
        return self.cls.mro if self.cls else None

    def type_names(self) -> frozenset[str] | None:
        is_dict = self.cls is not None and self.cls.find(NOT_A_DICT.key) is None
        return frozenset({"builtins.dict", "builtins.Mapping"}) if is_dict else None

    def _like(self, content: Value, attributes: Callable[[Value], Value]) -> Mapping:
        made = Mapping(content, self.kind)
        if self.cls is not None:
            own = _ATTRIBUTES.get(self) or Unknown()
            _CLASS.start(made, self.cls)
            _ATTRIBUTES.start(made, made if own is self else attributes(own))
        return made

    @once_per_holder(Unknown)
    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        return self._like(self.content.map_arrays(change), lambda own: own.map_arrays(change))

    def copy(self, it: Interpreter, deep: bool) -> Value:
        entries = self.entries(it)
        content = entries.map_values(it.deep_copy) if deep else entries
        return self._like(content, lambda own: own.copy(it, deep))

    def forget(self, it: Interpreter) -> None:
        super().forget(it)
        it.forget(_ATTRIBUTES.get(self) or NONE)


def has_entry(table: Value, name: str) -> bool | None:
    answers = {
        (content.get(name) is not None or (None if content.rest else False))
        if isinstance(content, Entries)
        else None
        for content in alternatives(table.content if isinstance(table, Dict) else table)
    }
    return answers.pop() if len(answers) == 1 else None


MappingMethod = Callable[[Interpreter, Mapping, Call], "Value | None"]


def method(cls: NativeClass, *names: str) -> Callable[[M], M]:
    """Model a method of a library's dict. One that returns nothing returns None."""

    def register(written: M) -> M:
        model = bound(written, 2)

        def on_mapping(it: Interpreter, call: Call) -> Value | None:
            receiver = call.value(0)
            if not isinstance(receiver, Mapping):
                it.forget(receiver)
                return None
            return model(it, receiver, call.rest()) or NONE

        for name in names:
            cls.add(name, Native(name, on_mapping, is_method=True, takes_choices=True))
        return written

    return register


def _new(it: Interpreter, call: Call) -> Value | None:
    cls = call.value(0)
    if not isinstance(cls, Class):
        return None
    is_mixed = any(base.is_native and BuiltinDict not in base.mro for base in cls.mro)
    made: Mapping | Instance = Mapping.of(cls, Entries({}))
    if cls.is_opaque or is_mixed or any(map(cls.find, _UNFOLLOWED)):
        cls.is_opaque = True
        made = Instance(cls, it.node)
    it.call(cls.find("__init__") or NONE, call.rest().prepend(made))
    return made


BuiltinDict.slots["__new__"] = Native("__new__", _new, takes_choices=True)


def _inherited(name: str) -> MappingMethod:
    return lambda it, table, call: it.call(models.method_of(table, "dict", name) or NONE, call)


for _name in _DICT_METHODS:
    method(BuiltinDict, _name)(_inherited(_name))
method(BuiltinDict, "__init__")(_inherited("update"))
method(BuiltinDict, "copy")(lambda it, table, call: Dict(table.entries(it)))
method(BuiltinDict, "get")(lambda it, t, call: it.call(it.attribute(Dict(t.content), "get"), call))
method(BuiltinDict, "__getitem__")(lambda it, t, call: it.item(Dict(t.content), call.value(0)))
GET_ITEM = BuiltinDict.slots["__getitem__"]


@method(BuiltinDict, "__setitem__")
def _set_item(it: Interpreter, table: Mapping, key: Value, value: Value, /) -> None:
    Dict.set_item(table, it, key, value)


@method(BuiltinDict, "__delitem__")
def _delete_item(it: Interpreter, table: Mapping, key: Value, /) -> None:
    table.change(it, lambda entries: entries.without(key))


@method(BuiltinDict, "__setattr__")
def _set_attribute(it: Interpreter, table: Mapping, name: Value, value: Value, /) -> None:
    own = _ATTRIBUTES.get(table) or table
    if text(name) == "__dict__":
        _ATTRIBUTES.write(it, table, value)
    elif isinstance(own, Dict):
        Dict.set_item(own, it, name, value)


# As in `__getattr__ = dict.get`.
for _name in (
    "__init__",
    "__getitem__",
    "__setitem__",
    "__delitem__",
    "__setattr__",
    "get",
    "update",
    "pop",
    "setdefault",
):
    models.names[f"builtins.dict.{_name}"] = BuiltinDict.slots[_name]
