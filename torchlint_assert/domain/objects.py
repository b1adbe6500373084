"""Scopes, modules, functions, classes and instances."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import libcst as cst

from torchlint_assert.domain import elements as el
from torchlint_assert.domain.arrays import SAMPLE_INDEX, Array, as_array
from torchlint_assert.domain.assumptions import LENGTH_COVERS_SAMPLES, WEIGHTS_KEEP_THEIR_SHAPE
from torchlint_assert.domain.containers import Seq
from torchlint_assert.domain.copying import once_per_holder
from torchlint_assert.domain.dicts import Dict, Entries, View, named
from torchlint_assert.domain.joining import any_of_values, gather
from torchlint_assert.domain.state_fields import StateField, StateFlag
from torchlint_assert.domain.values import (
    NONE,
    Bound,
    Call,
    Const,
    External,
    Mutable,
    Native,
    Unknown,
    Value,
    all_of_kind,
    alternatives,
    integer,
    is_none,
)
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.project.source import Site, Unit, walk

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_PICKLING = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")
TABLE_COLUMNS = StateField("columns", Dict)
RESTATED_ITEMS = StateField("restated items", Native)
"""Adds what the program states of each item of a dataset or a loader."""
_TAMPERED = StateFlag("tampered")
_LONGEST_LINEAGE = 32
_OPERATOR_METHODS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "@": "matmul"}


class Scope(Mutable):
    __slots__ = (
        "has_ended",
        "is_captured",
        "is_class",
        "is_comprehension",
        "locals",
        "module",
        "parent",
        "rebound",
    )

    def __init__(self, module: Module, parent: Scope | None, *, is_class: bool = False) -> None:
        super().__init__()
        self.module = module
        self.parent = parent
        self.is_class = is_class
        self.is_comprehension = False
        self.is_captured = False
        self.has_ended = False
        self.locals: Collection[str] = ()
        """The names that hide outer ones, even before they have a value."""
        self.rebound: dict[str, Scope] = {}
        """Where the names declared `global` or `nonlocal` live."""

    @property
    def finished(self) -> bool:
        return self.has_ended and not self.is_captured

    def mangled(self, name: str) -> str:
        """An attribute's name as Python spells it inside a class."""
        if not name.startswith("__") or name.endswith("__"):
            return name
        owner = DEFINED_CLASS.get(self) or self.find("__class__")
        return f"_{owner.name.lstrip('_')}{name}" if isinstance(owner, Class) else name

    def closure(self) -> Scope:
        """The scope that a function defined here sees."""
        scope = self
        while scope.is_class and scope.parent is not None:
            scope = scope.parent
        outer: Scope | None = scope
        while outer is not None:
            outer.is_captured = True
            outer = outer.parent
        return scope

    def home_of(self, name: str) -> Scope:
        """The scope that a name is read from."""
        scope = self
        while scope.parent is not None and name not in scope.slots and name not in scope.locals:
            scope = scope.rebound.get(name, scope.parent)
        return scope

    def find(self, name: str) -> Value | None:
        found = self.slots.get(name)
        if found is None:
            home = self.home_of(name)
            found = home.slots.get(name)
            if found is None and name in home.locals:
                return Unknown()
        return found


class Module(Value):
    __slots__ = ("name", "path", "scope", "stars")
    is_definition = True

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path
        self.scope = Scope(self, None)
        self.scope.slots.update(__name__=Const(name), __file__=Const(str(path)))
        self.stars: list[str] = []
        """The libraries imported with `*`."""

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py" or self.path.suffix not in (".py", ".ipynb")

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path.suffix in (".py", ".ipynb") else self.path

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if name == "__dict__":
            return Dict(Globals(self))
        return self.scope.slots.get(name) or it.importer.member(self, name)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        it.state.write(self.scope, name, value)

    def forget(self, it: Interpreter) -> None:
        Globals(self).forget(it)


@dataclass(frozen=True, slots=True)
class Globals(View):
    """The content of `globals()`, which writes through to the module."""

    module: Module

    def current(self, it: Interpreter) -> Entries:
        return named(dict(self.module.scope.slots), Unknown() if self.module.stars else None)

    def forget(self, it: Interpreter) -> None:
        scope = self.module.scope
        for name, value in list(scope.slots.items()):
            if not (name.startswith("__") or value.is_definition or isinstance(value, External)):
                it.forget(value)
                it.state.write(scope, name, Unknown())

    def store(self, it: Interpreter, entries: Entries) -> None:
        scope = self.module.scope
        if entries.rest is not None:
            self.forget(it)
        for name, value in entries.by_name().items():
            if value is not scope.slots.get(name) and not isinstance(value, Unknown):
                it.state.write(scope, name, value)


class Function(Mutable):
    __slots__ = ("class_scope", "defaults", "name", "node", "scope", "unit")
    is_definition = True

    def __init__(
        self,
        node: cst.FunctionDef | cst.Lambda,
        unit: Unit,
        home: Scope,
        defaults: dict[str, Value],
    ) -> None:
        self.name = node.name.value if isinstance(node, cst.FunctionDef) else "<lambda>"
        super().__init__({"__name__": Const(self.name)})
        self.node = node
        self.unit = unit
        self.scope = home.closure()
        self.class_scope = home if home.is_class else None
        self.defaults = defaults

    @property
    def body(self) -> cst.CSTNode:
        """For a reader of its code."""
        self.unit.source.is_read = True
        return self.node.body

    @property
    def parameters(self) -> list[cst.Param]:
        params = self.node.params
        return [*params.posonly_params, *params.params, *params.kwonly_params]

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if name in ("__kwdefaults__", "__globals__", "__closure__"):
            it.change_the_rules()
        return self.slots.get(name)

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if name in ("__defaults__", "__kwdefaults__", "__code__"):
            it.change_the_rules()
        it.state.write(self, name, value)

    def call(self, it: Interpreter, call: Call) -> Value | None:
        return it.enter(self, call)


@dataclass(frozen=True, slots=True, eq=False)
class Descriptor(Value):
    kind: str
    """`property`, `cached_property`, `staticmethod` or `classmethod`."""
    function: Value
    setter: Value | None = None

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        def with_setter(it: Interpreter, call: Call) -> Value:
            setter = call.value(0) if name == "setter" else self.setter
            return Descriptor(self.kind, self.function, setter)

        return Native(name, with_setter) if name in ("setter", "deleter") else None


@dataclass(frozen=True, slots=True, eq=False)
class Decorated(Value):
    """A function that a library has wrapped. It still binds as a method."""

    function: Value
    wrapper: Value

    def call(self, it: Interpreter, call: Call) -> Value:
        return it.call(self.wrapper, call)

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        return None if isinstance(self.wrapper, Native) else self.wrapper.attribute(it, name)


class Class(Mutable):
    __slots__ = (
        "annotations",
        "fields",
        "has_descriptors",
        "has_unseen_base",
        "has_virtual_members",
        "is_called_back",
        "is_native",
        "is_opaque",
        "mro",
        "name",
        "stub_module",
    )
    is_definition = True

    def __init__(self, name: str, bases: Sequence[Value], *, is_native: bool = False) -> None:
        super().__init__()
        self.name = name
        self.is_native = is_native
        self.stub_module: str | None = None
        known = [base for base in bases if isinstance(base, Class)]
        self.is_opaque: bool = len(known) < len(bases) or any(base.is_opaque for base in known)
        """Whether it inherits from something that we cannot see."""
        self.has_unseen_base: bool = any(base.has_unseen_base for base in known)
        """Whether that is from a package that we know nothing of, and may call any method."""
        self.has_virtual_members = False
        """Whether objects count as its instances without inheriting from it, as a protocol's do."""
        self.has_descriptors: bool = any(base.has_descriptors for base in known)
        self.is_called_back: bool = any(base.is_called_back for base in known)
        """Whether it is from the standard library, and may call what the class overrides."""
        # Keeping the last mention of each base gives C3's order for ordinary hierarchies.
        inherited = [cls for base in known for cls in base.mro]
        self.mro: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        if len(self.mro) > _LONGEST_LINEAGE:
            self.mro, self.is_opaque = self.mro[:_LONGEST_LINEAGE], True
        self.fields: list[str] = []
        """The annotated names of its body."""
        self.annotations: dict[str, tuple[Site, Scope]] = {}
        """The statement that declares each of them, and the scope around the class."""

    @property
    def is_stub(self) -> bool:
        return self.stub_module is not None

    @property
    def is_library(self) -> bool:
        """Then the real class has more members and bases than we know."""
        return self.is_native or self.is_stub

    def find(self, name: str, after: Class | None = None) -> Value | None:
        mro = self.mro
        if after is not None and after in mro:
            mro = mro[mro.index(after) + 1 :]
        for cls in mro:
            if name in cls.slots:
                return cls.slots[name]
        return None

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if name == "__name__":
            return Const(self.name.rpartition(".")[2])
        if name in ("__annotations__", "__dataclass_fields__") and not self.is_opaque:
            classes = [self] if name == "__annotations__" else reversed(self.mro)
            return Dict(named({field: Unknown() for cls in classes for field in cls.fields}))
        found = self.find(name)
        if found is None and name == "register":
            self.has_virtual_members = True
        if isinstance(found, Instance) and found.cls.find("__get__"):
            return found.invoke(it, "__get__", NONE, self)
        if isinstance(found, Descriptor) and not found.kind.endswith("property"):
            return Bound(found.function, self) if found.kind == "classmethod" else found.function
        return found

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        # Library classes are shared by all the programs of a run.
        if not self.is_native:
            it.state.write(self, name, value)
        elif self.find(name) is not None:
            it.change_the_rules()

    def call(self, it: Interpreter, call: Call) -> Value | None:
        if (new := self.find("__new__")) is not None:
            for method in (new, self.find("__init__")):
                if isinstance(method, Function):
                    it.skip(method, self if method is new else None)
            return it.call(new, call.prepend(self)) if isinstance(new, Native) else None
        instance = Instance(self, it.node)
        if not self.is_library:
            it.implicit_calls.note_instance(instance)
            if any(map(self.find, it.models.interceptors)):
                it.change_the_rules()
            if it.root is None and not it.importer.is_importing:
                it.instances.setdefault((self, it.node), instance)
        if (initialise := self.find("__init__")) is not None:
            initialise.call_on(it, instance, call)
            return instance
        if call.everything() or call.more_args or call.more_kwargs:
            # Something unseen, such as `@attrs.define`, takes the arguments and sets the fields.
            for name in (*(name for cls in self.mro for name in cls.fields), *call.kwargs):
                if call.get(0, name) is not None and self.find(name) is not None:
                    instance.slots[name] = Unknown()
        if self.is_opaque:
            it.call(instance.inherited("__init__") if self.has_unseen_base else Unknown(), call)
        return instance

    def forget(self, it: Interpreter) -> None:
        for cls in self.mro:
            for name, value in () if cls.is_library else list(cls.slots.items()):
                if name.isidentifier() and not name.startswith("__"):
                    _forget_slot(it, cls, name, value)


def _forget_slot(it: Interpreter, owner: Mutable, name: str, value: Value) -> None:
    options = alternatives(value)
    is_weights = isinstance(value, Array) and value.is_weights
    if is_weights and not it.assumes(WEIGHTS_KEEP_THEIR_SHAPE, for_bounds=True):
        it.state.write(as_array(value).memory, "shape", Unknown())
    if name[0] != "." and any(isinstance(option, Const) for option in options):
        it.state.write(owner, name, Unknown(options[0].origin))
    elif isinstance(value, Array) and not (value := as_array(value.current(it))).elements.is_blank:
        is_kept = value.is_weights or name[0] == "."
        blank = replace(value, elements=el.unknown(value.about, value.origin), sweep=None)
        it.state.write(owner, name, value.unwitnessed() if is_kept else blank)
    elif name[0] != "." and len(options) > 1 and any(type(one) is Array for one in options):
        it.state.write(owner, name, Unknown(about=value.about))
    if not isinstance(value, Const | Array | Class | Module):
        it.forget(value)


def _bind(it: Interpreter, found: Value, receiver: Value, cls: Class) -> Value:
    if found.is_method if isinstance(found, Native) else isinstance(found, (Function, Decorated)):
        return Bound(found, receiver)
    if isinstance(found, Unknown) and (found.library or "").startswith("functools."):
        # Such as a `partialmethod`, which is given the object.
        return _Unlisted(receiver, "") if isinstance(receiver, Instance) else found
    if not isinstance(found, Descriptor):
        got = found.invoke(it, "__get__", receiver, cls) if isinstance(found, Instance) else None
        return got or found
    if found.kind == "property":
        return it.call(found.function, Call([receiver]))
    if found.kind == "cached_property":
        result = it.call(found.function, Call([receiver]))
        if isinstance(receiver, Instance) and isinstance(found.function, Function):
            it.state.write(receiver, found.function.name, result)
        return result
    return Bound(found.function, cls) if found.kind == "classmethod" else found.function


def _is_data_descriptor(member: Value | None) -> bool:
    """Such a one comes before an instance's own attribute."""
    return isinstance(member, Instance) and all(map(member.cls.find, ("__get__", "__set__")))


DEFINED_CLASS = StateField("class", Class)
"""In the scope of a class body."""


class Instance(Mutable):
    """Slots whose name starts with a dot are the private state of a library model."""

    __slots__ = ("_birthplace", "_missing", "cls")

    def __init__(self, cls: Class, birthplace: object = None, **slots: Value) -> None:
        Mutable.__init__(self, slots)
        self.cls = cls
        self._birthplace = birthplace
        self._missing: Unknown | None = None

    @property
    def missing(self) -> Unknown:
        """Stands for what it has that we know nothing of."""
        self._missing = self._missing or Unknown()
        return self._missing

    @property
    def birthplace(self) -> object:
        return self._birthplace

    @property
    def is_tampered(self) -> bool:
        """Whether unseen code has had the chance to change it."""
        return _TAMPERED.key in self.slots

    def parts(self) -> Iterable[Value]:
        """A table's columns count as its parts."""
        columns = TABLE_COLUMNS.get(self)
        return () if columns is None else [columns]

    @property
    def is_sample(self) -> bool:
        """A stub's class says with `_is_sample` that its objects hold one sample or batch."""
        return self.cls.find("_is_sample") is not None

    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        return self._mapped(change) if self.is_sample else self

    @once_per_holder(Unknown)
    def _mapped(self, change: Callable[[Any], Value]) -> Value:
        return _StandIn([self], {name: v.map_arrays(change) for name, v in self.slots.items()})

    def gathered(self, values: Sequence[Value]) -> Value | None:
        samples = all_of_kind(values, Instance) if self.is_sample else None
        kind = self.cls, self.slots.keys()
        if not samples or any((one.cls, one.slots.keys()) != kind for one in samples):
            return None

        def merged(name: str) -> Value:
            parts = [one.slots[name] for one in samples]
            # They may refer to each other.
            is_flat = all(isinstance(part, Array | Const) for part in parts)
            return gather(parts) if is_flat else any_of_values(parts)

        return _StandIn(samples, {name: merged(name) for name in self.slots})

    def unset(self, name: str) -> Value | None:
        if name[0] == "." or self.cls.is_native:
            return None
        found = self.cls.find(name)
        if isinstance(found, Function | Decorated):
            return Bound(found, self)
        if found is None:
            return self.inherited(name) if self.is_tampered or self.cls.has_unseen_base else None
        return None if isinstance(found, Descriptor | Native) else found

    def fields(self) -> dict[str, Value]:
        return {name: value for name, value in self.slots.items() if name[0] != "."}

    def method(self, it: Interpreter, name: str) -> Value | None:
        found = self.cls.find(name)
        return found and _bind(it, found, self, self.cls)

    def invoke(self, it: Interpreter, name: str, *args: Value) -> Value | None:
        method = self.method(it, name)
        return method and it.call(method, Call(args))

    def attribute(self, it: Interpreter, name: str) -> Value:
        is_managed = self.cls.has_descriptors and _is_data_descriptor(self.cls.find(name))
        found = (None if is_managed else self.slots.get(name)) or self.method(it, name)
        if found is not None:
            return found
        if name == "__class__":
            return self.cls
        if name == "__dict__":
            return Dict(Attributes(self))
        return self.invoke(it, "__getattr__", Const(name)) or self._unlisted(it, name)

    def _unlisted(self, it: Interpreter, name: str) -> Unknown:
        stubs = (cls.stub_module for cls in self.cls.mro if cls.is_stub)
        if not all(map(it.models.is_harmless, stubs)) and name not in self.missing.derived:
            self.missing.derived[name] = _Unlisted(self, name)
        return self.inherited(name)

    def inherited(self, name: str) -> Unknown:
        if self.cls.has_unseen_base and name not in self.missing.derived:
            member = self.missing.derived[name] = Inherited(self)
            member.key = name
        return self.missing.part(name)

    def has_attribute(self, name: str) -> bool | None:
        if name in self.slots or self.cls.find(name) is not None:
            return None if name in self.unsure else True
        is_open = self.cls.is_opaque or self.is_tampered or self.cls.find("__getattr__")
        is_partial = self.cls.is_native or any(cls.is_stub for cls in self.cls.mro)
        return None if is_open or is_partial or name.startswith("__") else False

    def set_attribute(self, it: Interpreter, name: str, value: Value) -> None:
        if name == "__class__":
            # From here on, any of its methods may do something else.
            own = (base.slots.items() for base in self.cls.mro if not base.is_native)
            methods = [n for members in own for n, m in members if isinstance(m, Function)]
            for method in ("forward", "__call__", "__getitem__", *methods):
                it.state.write(self, method, Unknown())
        elif name == "__dict__" and isinstance(value, Dict):
            if self._takes_over(it, value):
                return
            it.change_the_rules()
        if isinstance(hook := self.cls.find("__setattr__"), Function):
            self.invoke(it, "__setattr__", Const(name), value)
        else:
            self.store(it, name, value, hook)

    def _takes_over(self, it: Interpreter, table: Dict) -> bool:
        """For `self.__dict__ = table`, which is followed until the table is used again."""
        entries = table.content
        is_plain = not (self.cls.is_opaque or self.cls.find("__setattr__") or table.is_given_away)
        if not is_plain or type(table) is not Dict or type(entries) is not Entries:
            return False
        if entries.rest is not None or any(cls.is_library for cls in self.cls.mro):
            return False
        for name in self.fields():
            it.state.write(self, name, None)
        it.state.write_all(self, entries.by_name())
        it.state.write(table, "content", Entries({}, Unknown()))
        table.is_given_away = True
        return True

    def store(self, it: Interpreter, name: str, value: Value, hook: Value | None = None) -> None:
        """As `object.__setattr__` does, or a library's `hook` in its place."""
        declared = self.cls.find(name)
        if isinstance(declared, Descriptor) and declared.setter is not None:
            it.call(declared.setter, Call([self, value]))
        elif isinstance(declared, Instance) and declared.cls.find("__set__"):
            declared.invoke(it, "__set__", self, value)
        elif (
            type(declared) is Unknown
            and declared.library
            and not it.models.is_harmless(declared.library)
        ):
            it.state.write(self, name, Unknown())  # It may be a descriptor.
        elif isinstance(hook, Native):
            it.call(hook, Call([self, Const(name), value]))
        else:
            if isinstance(value, Instance) and is_none(self.slots.get(name, value)):
                # A module takes its place among its siblings only when it is assigned.
                it.state.write(self, name, None)
            it.state.write(self, name, value)

    def call(self, it: Interpreter, call: Call) -> Value | None:
        own = self.cls.find("__call__")
        if isinstance(own, Native) and own.is_method:
            it.steps += 1
            return own.call_on(it, self, call)
        method = self.method(it, "__call__")
        if method is None and self.cls.is_opaque:
            method = self.method(it, "forward")
        return method and it.call(method, call)

    def item(self, it: Interpreter, index: Value) -> Value | None:
        found = self.invoke(it, "__getitem__", index)
        restate = self.slots.get(RESTATED_ITEMS.key)
        return found if restate is None else it.call_with(restate, found or Unknown())

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        self.invoke(it, "__setitem__", index, value)

    def length(self, it: Interpreter) -> Value | None:
        return self.invoke(it, "__len__") or self.missing.length(it)

    def iterate(self, it: Interpreter) -> Seq | None:
        items, restate = self._items(it), self.slots.get(RESTATED_ITEMS.key)
        if restate is None:
            return items
        every = items or Seq.of(Unknown())
        return Seq(
            None, kind="lazy", count=every.count, make=lambda: it.call_with(restate, every.each())
        )

    def _items(self, it: Interpreter) -> Seq | None:
        iterator = self.invoke(it, "__iter__")
        if isinstance(iterator, Instance) and iterator.cls.find("__next__"):
            return Seq(None, kind="lazy", make=lambda: iterator.invoke(it, "__next__") or Unknown())
        if iterator is not None:
            return None if iterator is self else it.iterate(iterator)
        return self.by_index(it) if self.cls.find("__getitem__") else None

    def by_index(self, it: Interpreter) -> Seq:
        """Its items, fetched by each index below its length."""
        count = it.length(self)
        own = self.cls.find("__len__")
        is_whole = (
            not isinstance(own, Function)
            or integer(count) is not None
            or _gives_a_length(own)
            or it.assumes(LENGTH_COVERS_SAMPLES, Site(own.unit, own.node))
        )
        name = SAMPLE_INDEX if is_whole else None

        def fetch() -> Value:
            it.batches_drawn += 1
            return it.item(self, replace(it.index_below(count), name=name))

        return Seq(None, kind="lazy", count=count, make=fetch)

    def truth(self, it: Interpreter) -> bool | None:
        if self.cls.find("__len__"):
            count = integer(self.length(it))
            return None if count is None else count > 0
        return None if self.cls.is_opaque or self.cls.find("__bool__") else True

    def contains(self, it: Interpreter, member: Value) -> bool | None:
        answer = self.invoke(it, "__contains__", member)
        return answer.truth(it) if answer else None

    def binary(self, it: Interpreter, op: str, other: Value, reflected: bool) -> Value | None:
        name = _OPERATOR_METHODS.get(op)
        return self.invoke(it, f"__{'r' * reflected}{name}__", other) if name else None

    def within(self, it: Interpreter, body: Callable[[Value], None]) -> None:
        if self.cls.is_native:
            body(self)
            return
        entered = self.invoke(it, "__enter__") or Unknown()

        def block() -> None:
            Unknown().within(it, lambda _: body(entered))

        leave = self.cls.find("__exit__")
        swallows = isinstance(leave, Function) and _may_return_true(leave)
        it.with_cleanup(
            (lambda: it.suppress(block)) if swallows else block,
            lambda: self.invoke(it, "__exit__", NONE, NONE, NONE),
        )

    def forget(self, it: Interpreter) -> None:
        is_again = self.is_tampered
        if not is_again:
            _TAMPERED.set(it, self)
            # It may be given its own value for a setting of its class.
            for cls in self.cls.mro:
                for name, value in () if cls.is_library else cls.slots.items():
                    if type(value) is Const and name[0] not in "._" and name not in self.slots:
                        it.state.write(self, name, Unknown(value.origin))
        for name, value in list(self.slots.items()):
            # The second time, only what has been stored since is new.
            if not (is_again and (name[0] == "." or _TAMPERED.is_set(value))):
                _forget_slot(it, self, name, value)

    def copy(self, it: Interpreter, deep: bool) -> Value:
        hooks = ("__deepcopy__" if deep else "__copy__", *_PICKLING)
        if any(isinstance(self.cls.find(hook), Function) for hook in hooks):
            return Unknown()
        slots = {name: it.deep_copy(v) if deep else v for name, v in self.slots.items()}
        duplicate = Instance(self.cls, it.node)
        duplicate.slots = slots
        return duplicate


class _StandIn(Instance):
    """A copy that stands for some samples, so that a change to it is one to any of them."""

    __slots__ = ("_originals",)

    def __init__(self, originals: Sequence[Instance], slots: dict[str, Value]) -> None:
        super().__init__(originals[0].cls, originals[0].birthplace)
        self.slots, self._originals = slots, originals

    def store(self, it: Interpreter, name: str, value: Value, hook: Value | None = None) -> None:
        super().store(it, name, value, hook)
        for original in self._originals:
            original.store(it, name, Unknown(), hook)

    def forget(self, it: Interpreter) -> None:
        super().forget(it)
        for original in self._originals:
            it.forget(original)


class _Unlisted(Unknown):
    """A member that a stub leaves out. If it is a method, it may change its object."""

    __slots__ = ("_owner",)

    def __init__(self, owner: Instance, name: str) -> None:
        super().__init__()
        self._owner, self.key = owner, name

    def call(self, it: Interpreter, call: Call) -> None:
        it.forget(self._owner)


class Inherited(Unknown):
    """A member of a base class that we cannot see."""

    __slots__ = ("receiver",)

    def __init__(self, receiver: Instance) -> None:
        super().__init__()
        self.receiver = receiver


def _returned(function: Function) -> list[cst.BaseExpression]:
    returns = (node for node in walk(function.body) if type(node) is cst.Return)
    return [node.value for node in returns if node.value is not None]


def _may_return_true(function: Function) -> bool:
    return any(getattr(node, "value", "") not in ("False", "None") for node in _returned(function))


def _gives_a_length(function: Function) -> bool:
    """Whether it only returns `len(...)`, `x.shape[0]` or `x.size(0)`: all of something."""

    def is_length(node: cst.BaseExpression) -> bool:
        inner = getattr(node, "func", None) or getattr(node, "value", None)
        name = inner.attr if type(inner) is cst.Attribute else inner
        return type(name) is cst.Name and name.value in ("len", "shape", "size")

    return all(map(is_length, _returned(function)))


@dataclass(frozen=True, slots=True)
class Attributes(View):
    """The content of `vars(instance)`, which writes through to the instance."""

    instance: Instance

    def current(self, it: Interpreter) -> Entries:
        is_open = self.instance.is_tampered or self.instance.cls.is_opaque
        return named(self.instance.fields(), Unknown() if is_open else None)

    def forget(self, it: Interpreter) -> None:
        self.instance.forget(it)

    def store(self, it: Interpreter, entries: Entries) -> None:
        if entries.rest is not None:
            self.forget(it)
        for name, value in entries.by_name().items():
            it.state.write(self.instance, name, value)


@dataclass(frozen=True, slots=True)
class Super(Value):
    owner: Class
    receiver: Value

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        cls = self.receiver.cls if isinstance(self.receiver, Instance) else self.owner
        found = cls.find(name, after=self.owner)
        if name == "__setattr__" and isinstance(self.receiver, Instance) and found is None:
            return Bound(it.models.lookup("builtins.object.__setattr__"), self.receiver)
        if found is None and name == "__call__":
            return it.attribute(self.receiver, "forward")
        if found is None and isinstance(self.receiver, Instance) and cls.has_unseen_base:
            return self.receiver.inherited(name)
        return found and _bind(it, found, self.receiver, cls)
