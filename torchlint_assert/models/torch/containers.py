"""`Sequential`, `ModuleList` and `ModuleDict`.

A container lists its layers in order. A named one is listed by its name and kept as an attribute,
so that assigning to the attribute replaces it.
"""

from __future__ import annotations

from torchlint_assert.models.api import (
    NONE,
    Call,
    Const,
    Dict,
    Entries,
    Instance,
    Interpreter,
    List,
    Method,
    Seq,
    Slice,
    StateField,
    Unknown,
    Value,
    aliases,
    alternatives,
    integer,
    models,
    text,
)
from torchlint_assert.models.torch.modules import LAYERS, NnModule, is_module

_TABLE = StateField("table", Value)
ModuleList = models.define("torch.nn.ModuleList", NnModule, also=["torch.nn.ParameterList"])
Sequential = models.define("torch.nn.Sequential", NnModule)
Sequential.hooks = ("__iter__",)
ModuleDict = models.define("torch.nn.ModuleDict", NnModule, also=["torch.nn.ParameterDict"])


def _listed(container: Instance) -> List:
    found = container.slots.get(LAYERS.key) or container.slots.setdefault(LAYERS.key, List(Seq([])))
    return found if isinstance(found, List) else List(Seq.of(Unknown()))


def _resolved(it: Interpreter, container: Instance, content: Value) -> Seq:
    listed = it.iterate(content)
    if listed.exact is None:
        return listed
    names = list(map(text, listed.exact))
    layers = [
        it.attribute(container, n) if n else m for n, m in zip(names, listed.exact, strict=True)
    ]
    others = [m for name, m in container.fields().items() if name not in (*names, "training")]
    later = [member for member in others if may_be_layer(member)]
    return Seq(layers + later, has_gaps=any(map(_may_be_unseen_layer, later)))


def may_be_layer(member: Value) -> bool:
    return any(map(is_module, alternatives(member))) or _may_be_unseen_layer(member)


def _may_be_unseen_layer(member: Value) -> bool:
    return any(isinstance(one, Unknown) for one in alternatives(member))


def _layers(it: Interpreter, container: Instance) -> Value:
    return it.spread(_listed(container).content, lambda content: _resolved(it, container, content))


@ModuleList.method("__init__")
@aliases(modules="values")
def _from_list(it: Interpreter, container: Instance, modules: Value | None = None) -> Value:
    given = it.call_with(models.lookup("builtins.list"), modules or Seq([]))
    contents = it.spread(
        given, lambda one: one.content if isinstance(one, List) else it.iterate(one)
    )
    LAYERS.write(it, container, List(contents))
    return NONE


@Sequential.method("__init__")
def _from_arguments(it: Interpreter, container: Instance, call: Call) -> Value:
    layers = Seq(call.args)
    if call.more_args:
        layers = layers + Seq.of(Unknown(library="torch")) + Seq(call.tail)
    elif len(call.args) == 1 and isinstance(call.args[0], Dict):
        entries = call.args[0].entries(it)
        for name, layer in entries.by_name().items():
            it.state.write(container, name or "_", layer)
        layers = entries.iterate(it)
    LAYERS.write(it, container, List(layers))
    return NONE


@Sequential.method("forward")
def _run_in_order(it: Interpreter, container: Instance, input: Value) -> Value:
    def run(content: Value) -> Value:
        layers, value = _resolved(it, container, content), input
        # Containers that hold each other can double the work at every level.
        if it.is_exhausted and any(map(LAYERS.is_set, layers.parts())):
            return it.call(Unknown(library="torch"), Call([value]))
        if layers.exact is None:
            value = it.call(Unknown(library="torch"), Call([value]))
        for layer in layers.tail if layers.exact is None else layers.exact:
            value = it.call(layer.current(it), Call([value]))
        return value

    return it.spread(_listed(container).content, run)


def _get(it: Interpreter, container: Instance, index: Value, /) -> Value:
    found = it.item(_layers(it, container), index)
    if not isinstance(index, Slice):
        it.taken_apart.add(container)
        return found
    part = Instance(Sequential if Sequential in container.cls.mro else ModuleList, it.node)
    listed = it.iterate(it.item(_listed(container), index)).exact or ()
    names = [name for layer in listed if (name := text(layer))]
    is_named = bool(names) and len(names) == len(it.iterate(found).exact or ())
    part.slots.update({name: it.attribute(container, name) for name in names if is_named})
    LAYERS.start(part, List(Seq(listed) if is_named else found))
    return part


def _set(it: Interpreter, container: Instance, index: Value, layer: Value, /) -> Value:
    name = text(it.item(_listed(container), index))
    if name:
        it.state.write(container, name, layer)
    else:
        it.set_item(_listed(container), index, layer)
    return NONE


def _position(it: Interpreter, container: Instance, name: str | None) -> Value | None:
    """A layer that was given no name is called by its position."""
    count = integer(it.length(_listed(container)))
    if not name or not name.isdecimal() or int(name) >= (count or 0):
        return None
    position = Const(int(name))
    return None if text(it.item(_listed(container), position)) else position


def _add_named(it: Interpreter, container: Instance, name: str | None, layer: Value) -> None:
    if position := _position(it, container, name):
        it.set_item(_listed(container), position, layer)
    elif name and name in container.slots:
        it.state.write(container, name, layer)
    elif name and not it.state.path:
        it.state.write(container, name, layer)
        _listed(container).append(it, Const(name))
    else:
        _listed(container).append(it, layer)


def register(it: Interpreter, module: Instance, name: Value, layer: Value) -> bool:
    """Add a layer to a container. False if the module is none."""
    if ModuleDict in module.cls.mro:
        it.set_item(_table(module), name, layer)
    elif Sequential in module.cls.mro or ModuleList in module.cls.mro:
        _add_named(it, module, text(name), layer)
    else:
        return False
    return True


def held_layers(it: Interpreter, module: Instance) -> Seq | None:
    """What a container holds, whatever a subclass makes of iteration."""
    if ModuleDict in module.cls.mro:
        return it.iterate(it.call_method(_table(module), "values"))
    return it.iterate(_layers(it, module)) if LAYERS.is_set(module) else None


def _pop(it: Interpreter, container: Instance, call: Call) -> Value:
    # torch numbers the remaining layers anew, so they lose their names.
    layers = _layers(it, container)
    for name, member in container.fields().items():
        if any(map(is_module, alternatives(member))):
            it.state.write(container, name, None)
    LAYERS.write(it, container, List(layers))
    return it.call(it.attribute(_listed(container), "pop"), call)


def _delete_member(it: Interpreter, container: Instance, name: Value, /) -> Value:
    it.forget(_table(container) if ModuleDict in container.cls.mro else _listed(container))
    it.state.write(container, text(name) or "_", Unknown())
    return NONE


def _set_member(it: Interpreter, container: Instance, key: Value, member: Value, /) -> Value:
    name = text(key) or "_"
    is_new = is_module(member) and name not in container.slots and not it.state.path
    if is_new or _position(it, container, name):
        _add_named(it, container, name, member)
    else:
        it.state.write(container, name, member)
    return NONE


def _as_list_does(name: str) -> Method:
    def model(it: Interpreter, container: Instance, call: Call) -> Value:
        it.call(it.attribute(_listed(container), name), call)
        return container

    return model


for _container in (ModuleList, Sequential):
    _container.method("__iter__")(_layers)
    _container.method("__len__")(lambda it, container, call: it.length(_layers(it, container)))
    _container.method("__getitem__")(_get)
    _container.method("__setitem__")(_set)
    _container.method("__setattr__")(_set_member)
    _container.method("__delattr__")(_delete_member)
    _container.method("pop")(_pop)
    _container.method("__iadd__")(_as_list_does("extend"))
    for _name in ("append", "extend", "insert"):
        _container.method(_name)(_as_list_does(_name))


@ModuleDict.method("__setattr__")
def _set_entry(it: Interpreter, container: Instance, name: Value, member: Value, /) -> Value:
    is_entry = it.compare("in", name, _table(container)).truth(it)
    if is_entry or any(map(is_module, alternatives(member))):
        return _put(it, container, name, member)
    if _may_be_unseen_layer(member):
        it.forget(_table(container))
    it.state.write(container, text(name) or "_", member)
    return NONE


@ModuleDict.method("__init__")
@aliases(modules="parameters")
def _from_dict(it: Interpreter, container: Instance, modules: Value | None = None) -> Value:
    table = it.call_with(models.lookup("builtins.dict"), modules or Seq([]))
    _TABLE.write(it, container, table)
    return NONE


def _table(container: Instance) -> Value:
    return container.slots.setdefault(_TABLE.key, Dict(Entries({})))


def _as_dict_does(name: str) -> Method:
    return lambda it, container, call: it.call(it.attribute(_table(container), name), call)


for _name in ("items", "keys", "values", "update", "pop", "clear", "__getitem__"):
    ModuleDict.method(_name)(_as_dict_does(_name))
ModuleDict.method("__len__")(lambda it, container, call: it.length(_table(container)))
ModuleDict.method("__delattr__")(_delete_member)
ModuleDict.method("__iter__")(_as_dict_does("keys"))
ModuleDict.method("__getattr__")(_as_dict_does("__getitem__"))
ModuleDict.method("__contains__")(
    lambda it, box, call: it.compare("in", call.value(0), _table(box))
)


@ModuleDict.method("__setitem__")
def _put(it: Interpreter, container: Instance, key: Value, layer: Value, /) -> Value:
    it.set_item(_table(container), key, layer)
    return NONE
