"""The modules inside a module: listing them, replacing them, and their training mode."""

from __future__ import annotations

from torchlint_assert.models.api import (
    FALSE,
    NONE,
    TRUE,
    Array,
    Assumption,
    Call,
    Class,
    Const,
    Function,
    Instance,
    Interpreter,
    Native,
    Seq,
    Unknown,
    Value,
    aliases,
    for_each,
    is_none,
    leaves,
    models,
    text,
)
from torchlint_assert.models.torch.containers import held_layers, may_be_layer, register
from torchlint_assert.models.torch.layers import BUILT, LOADED, SET_BY_HAND, as_built
from torchlint_assert.models.torch.modules import HOOKS, PRE_HOOKS, NnModule, is_module
from torchlint_assert.models.torch.parameters import SomeWeight

_SAVED_AS_BUILT = Assumption(
    "a checkpoint holds the buffers that the model was built with", "this loads the model's buffers"
)
_SAME_SHAPE = Assumption(
    "new weights have the shape of the old ones", "this replaces the weights of some layers"
)
_MOST_SUBMODULES = 1024
_ADDERS = (
    "append",
    "extend",
    "insert",
    "pop",
    "add_module",
    "register_module",
    "register_parameter",
)


@NnModule.method("train")
def _train(it: Interpreter, module: Instance, mode: Value = TRUE) -> Value:
    for member in _members(module):
        if _asks_for_its_mode(member.cls) and member.slots.get("training") is not mode:
            it.state.write(member, "training", mode)
        if member is not module and _overrides_train(member.cls):
            it.call_method(member, "train", mode)
    return module


@NnModule.method("eval")
def _eval(it: Interpreter, module: Instance) -> Value:
    set_mode(it, module, FALSE)
    return module


def set_mode(it: Interpreter, module: Instance, mode: Value) -> None:
    if _overrides_train(module.cls):
        it.call_method(module, "train", mode)
    else:
        _train(it, module, mode)


def _overrides_train(cls: Class) -> bool:
    """Many a model has a `train` method that is its training loop."""
    method = cls.find("train")
    return isinstance(method, Function) and [p.name.value for p in method.parameters[1:]] == [
        "mode"
    ]


def _asks_for_its_mode(cls: Class) -> bool:
    if cls.is_native:
        return False
    methods = (m for base in cls.mro if not base.is_native for m in base.slots.values())
    return any(isinstance(m, Function) and m.unit.uses("training") for m in methods)


@NnModule.getter("training")
def _first_mode(it: Interpreter, module: Instance) -> Value:
    is_known = it.root is None and not module.is_tampered and _asks_for_its_mode(module.cls)
    return TRUE if is_known else module.missing.part("training")


@NnModule.method("load_state_dict")
def _load(it: Interpreter, module: Instance, call: Call) -> Value:
    # A trained layer nearly always gives outputs of either sign, but a table can hold anything.
    for member in _members(module):
        if as_built("weight").is_set(member):
            LOADED.write(it, member, Unknown(it.origin("")))
        for buffer in known_tensors(member):
            if not it.assumes(_SAVED_AS_BUILT, for_bounds=True):
                buffer.overwrite(it, Unknown())
        if member.cls.find("_load_from_state_dict"):
            _raw_members(it, member, call)
        if as_built("num_embeddings").is_set(member):
            SET_BY_HAND.set(it, member)
    return Unknown(library="torch")


def known_tensors(module: Instance) -> list[Array]:
    """Its own buffers and parameters whose values are no random start."""
    arrays = (one for one in module.fields().values() if isinstance(one, Array))
    tensors = (one for one in arrays if one.kind != "scalar")
    return [one for one in tensors if not one.elements.is_blank and not one.elements.is_by_chance]


@NnModule.method("state_dict", "buffers", "named_buffers", "get_buffer", "get_parameter")
def _tensors(it: Interpreter, module: Instance, call: Call) -> Value:
    held = (one for member in _members(module) for one in known_tensors(member))
    return Unknown(library="torch").holding(held)


@NnModule.method("get_submodule")
def _submodule(it: Interpreter, module: Instance, target: Value) -> Value:
    if (path := text(target)) is None:
        return Unknown().holding([module])
    found: Value = module
    for name in filter(None, path.split(".")):
        found = it.item(found, Const(int(name))) if name.isdecimal() else it.attribute(found, name)
    return found


@NnModule.method(
    "register_full_backward_hook", "register_full_backward_pre_hook", "register_backward_hook"
)
def _add_backward_hook(it: Interpreter, module: Instance, hook: Value) -> Value:
    it.implicit_calls.watch(hook)
    return Unknown(library="torch")


@NnModule.method(
    "register_load_state_dict_pre_hook",
    "register_load_state_dict_post_hook",
    "_register_load_state_dict_pre_hook",
)
def _add_load_hook(it: Interpreter, module: Instance, call: Call) -> Value:
    return _raw_members(it, module, call)


@NnModule.method("apply")
def _apply(it: Interpreter, module: Instance, fn: Value) -> Value:
    for_each(it, _submodules(it, module), lambda member: it.call_with(fn, member))
    return module


@NnModule.method("set_submodule")
@NnModule.getter("_modules")
@NnModule.getter("_parameters")
@NnModule.getter("_buffers")
def _raw_members(it: Interpreter, module: Instance, call: Call) -> Value:
    """Any of its layers and tensors may be replaced."""
    it.forget(module)
    for name, member in module.fields().items():
        if isinstance(member, Array):
            it.state.write(module, name, Unknown(library="torch"))
    return Unknown()


_PRUNING = (
    "identity random_unstructured l1_unstructured random_structured ln_structured custom_from_mask"
)


@models.function(*(f"torch.nn.utils.prune.{name}" for name in _PRUNING.split()))
def _prune(it: Interpreter, call: Call) -> Value:
    module = call.value(0, "module")
    if isinstance(module, Instance):
        SET_BY_HAND.set(it, module)
    return module


@models.function(
    "torch.nn.utils.parametrize.register_parametrization",
    "torch.nn.utils.parametrize.remove_parametrizations",
)
def _parametrise(it: Interpreter, call: Call) -> Value:
    it.forget(call.value(0, "module"))
    if name := text(call.value(1, "tensor_name")):
        call.value(0, "module").set_attribute(it, name, Unknown(library="torch"))
    return call.value(0, "module")


@NnModule.method("add_module", "register_module")
def _add_module(it: Interpreter, parent: Instance, name: Value, module: Value) -> Value | None:
    is_held = register(it, parent, name, module)
    return NONE if is_held else _register(it, parent, name, module)


@NnModule.method("register_buffer", "register_parameter")
@aliases(tensor="param")
def _register(it: Interpreter, module: Instance, name: Value, tensor: Value) -> Value:
    if key := text(name):
        it.state.write(module, key, tensor)
    elif any(map(is_module, module.slots.values())):
        it.forget(module)
    return NONE


def children(it: Interpreter, module: Instance) -> Seq:
    if (held := held_layers(it, module)) is not None:
        if held.exact is None:
            return held
        # A layer that is held twice is one child, and an empty place is none.
        once = {id(m) if is_module(m) else at: m for at, m in enumerate(held.exact)}
        return Seq(m for m in once.values() if not is_none(m))
    members = dict.fromkeys(filter(may_be_layer, module.fields().values()))
    return Seq(
        (m if is_module(m) else Unknown() for m in members),
        has_gaps=not all(map(is_module, members)),
    )


@NnModule.method("children")
def _children(it: Interpreter, module: Instance) -> Value:
    return children(it, module)


@NnModule.method("named_children")
def _named_children(it: Interpreter, module: Instance) -> Value:
    found = children(it, module)
    if found.items is None:
        return Seq(None, make=lambda: Seq([Unknown(), found.each()]), count=found.count)
    names = {id(member): Const(name) for name, member in reversed(module.fields().items())}
    pairs = (Seq([names.get(id(child)) or Unknown(), child]) for child in found.items)
    return Seq(pairs, has_gaps=found.has_gaps)


class _AnyLayer(Unknown):
    """What a loop over modules does to one layer, it may have done to any."""

    __slots__ = ("_layers", "network")

    def __init__(self, whole: Instance) -> None:
        super().__init__(library="torch")
        self.network = whole
        self._layers = [one for one in _members(whole) if BUILT.is_set(one)]

    def attribute(self, it: Interpreter, name: str) -> Value:
        if name in _ADDERS:
            it.forget(self.network)
        if name == "weight":
            return _AnyWeight(self)
        is_hook = name in ("register_forward_hook", "register_forward_pre_hook")
        return Native(name, self._add_hook) if is_hook else super().attribute(it, name)

    def _add_hook(self, it: Interpreter, call: Call) -> Value:
        def fire(layer: Value) -> None:
            returned = it.call(call.value(0, "hook"), Call([layer], more_args=True))
            for changed in () if is_none(returned) else self._layers:
                HOOKS.write(it, changed, Seq([Unknown()]))
                PRE_HOOKS.write(it, changed, Seq([Unknown()]))

        for_each(it, Seq.of(Unknown(library="torch")), fire)
        return Unknown(library="torch")

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        for layer in self._layers:
            if name in layer.slots and name not in ("bias", "inplace"):
                it.state.write(layer, name, Unknown(library="torch"))
        for layer in self._layers if name in ("forward", "__class__") else ():
            it.state.write(layer, "forward", Unknown())
        super().set_attribute(it, name, value)


class _AnyWeight(SomeWeight):
    __slots__ = ("_layer",)

    def __init__(self, layer: _AnyLayer) -> None:
        super().__init__(layer.network)
        self._layer = layer

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if name == "data" and not it.assumes(_SAME_SHAPE, for_bounds=True):
            self._layer.set_attribute(it, "weight", value)
        super().set_attribute(it, name, value)


def _members(module: Instance) -> list[Instance]:
    found: dict[Instance, None] = {}
    pending: list[Value] = [module]
    while pending and len(found) < _MOST_SUBMODULES:
        member = pending.pop()
        if is_module(member) and member not in found:
            found[member] = None
            if not BUILT.is_set(member) or not member.cls.is_native:
                pending += leaves(member.slots.values())
    return list(found)


def _submodules(it: Interpreter, module: Instance) -> Seq:
    """The user's own modules, whose attributes a loop may set, and one that stands for layers."""
    found = _members(module)
    own = [member for member in found if not member.cls.is_native]
    return Seq([_AnyLayer(module), *own], has_gaps=True)


NnModule.method("modules")(lambda it, module, call: _submodules(it, module))


@NnModule.method("named_parameters")
def _named_parameters(it: Interpreter, module: Instance, call: Call) -> Value:
    # Code that picks parameters by name may freeze any of them.
    pair = Seq([Unknown(library="torch"), _AnyWeight(_AnyLayer(module))])
    return Seq(None, make=lambda: pair)


@NnModule.method("named_modules")
def _named_modules(it: Interpreter, module: Instance, call: Call) -> Value:
    return Seq((Seq([Unknown(), m]) for m in _submodules(it, module).items or ()), has_gaps=True)
