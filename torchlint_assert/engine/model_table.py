"""The table through which libraries tell the interpreter what they do."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.objects import Class, Descriptor, Instance
from torchlint_assert.domain.state_fields import StateField
from torchlint_assert.domain.values import (
    Bound,
    Call,
    Choice,
    External,
    Model,
    Native,
    Unknown,
    Value,
)
from torchlint_assert.engine import unread_arguments
from torchlint_assert.engine.binding import (
    M,
    Parameter,
    Reads,
    bound,
    declared,
    reads_of,
)
from torchlint_assert.engine.escape import call_unseen
from torchlint_assert.engine.row_tracking import RowTracking

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

Method = Callable[["Interpreter", Instance, Call], "Value | None"]
Property = Callable[["Interpreter", Array], "Value | None"]
Setter = Callable[["Interpreter", Array, Value], None]
K = TypeVar("K")
V = TypeVar("V")


class Registry(dict[K, V]):
    """A name has one model. Whoever wraps or replaces it must first take it out."""

    def __setitem__(self, name: K, model: V) -> None:
        if name in self:
            raise ValueError(f"{name} has a model already")
        super().__setitem__(name, model)

    def update(self, more: Mapping[K, V]) -> None:  # type: ignore[override]
        for name, model in more.items():
            self[name] = model


class Models:
    def __init__(self) -> None:
        self.names: Registry[str, Value] = Registry()
        self.telling = re.compile("(?!)")
        """The names of the calls that show code to be worth a run of its own."""
        self.aliases: dict[str, str] = {}
        """Dotted prefixes that are other names for the same thing."""
        self.patterns: list[Callable[[str], Value | None]] = []
        """Models for families of names."""
        self.methods: Registry[tuple[str, str], Native] = Registry()
        self.properties: Registry[tuple[str, str], Property] = Registry()
        self.setters: Registry[tuple[str, str], Setter] = Registry()
        self.types: dict[str, str] = {
            f"{module}.{name}": "builtins.Mapping"
            for module in ("collections", "collections.abc", "typing")
            for name in ("Mapping", "MutableMapping")
        }
        """Library types, by the name that `Value.type_names` gives them."""
        self.conventions: dict[str, str] = {}
        """What a name that nothing binds is taken to mean, as `nn` after a star import."""
        self.harmless = set(sys.stdlib_module_names) - {"heapq", "bisect", "ctypes", "operator"}
        """Libraries that leave their arguments as they are, unless a name says otherwise."""
        self.strict: dict[str, str] = {}
        """Libraries, and kinds of array, whose models must read every argument that they get.

        Each comes with the library that a result is then from."""
        self.harmless_arguments: set[str] = set()
        """Keywords that change nothing known of a result, whatever function takes them."""
        self.known_stars: set[str] = set()
        """Other libraries whose star import leaves the usual names their meaning."""
        self.standalone: set[Class] = set()
        """Library classes that inherit from no built-in type."""
        self.mutators: set[str] = set()
        self.changing_methods = {
            *("append", "extend", "insert", "update", "add", "remove", "pop", "clear", "fill"),
            *("setdefault", "__setitem__", "__delitem__", "__iadd__", "__isub__", "__ior__"),
        }
        self.in_place_switches: dict[str, bool] = {}
        """Keywords, each with the value that makes a library overwrite its operand."""
        self.switched_by_position: tuple[str, ...] = ()
        """Prefixes of the names whose last positional argument may be such a switch."""
        self.views: list[str] = []
        """Patterns for the last name of an array function whose result may share its memory."""
        self.interceptors: set[str] = set()
        """Methods with which an object can change what any function of a library does."""
        self.fillers: list[str] = []
        """Patterns for the functions that may write their result into an argument."""
        self.initialisers: tuple[str, ...] = ()
        """Prefixes of functions that only swap one ordinary random start for another."""
        self.freezers: set[str] = set()
        """Attributes whose assignment can stop weights from being trained."""
        self.watched: dict[str, Callable[[Interpreter], None]] = {}
        """Attributes whose every use a library wants to hear of, whatever has them."""
        self.bases: dict[str, Class] = {}
        """What a subclass of a built-in type inherits from."""
        self.on_data: Registry[str, Callable[..., Value | None]] = Registry()
        """Operations on arrays whose values are known row by row. None leaves it to the engine."""
        self.signatures: dict[str, Sequence[Parameter]] = {}
        """What each model declares, which a test compares with the installed library."""
        self.rows: RowTracking
        """Set when the models are loaded."""
        self.deferred: dict[str, list[Callable[[], None]]] = {}
        """By library or name, what adds those of its models that are not loaded yet."""
        self.stubs: dict[str, Path] = {}
        """The shipped stubs, by module."""
        self.one_stub: dict[str, str] = {}
        """Packages that give the same names under many modules, each with the stub for all."""
        self._resolved: dict[str, Value] = {}

    def function(self, *names: str, takes_choices: bool = False) -> Callable[[M], M]:
        def register(model: M) -> M:
            taking_call = bound(model, 1)
            for name in names:
                checked = self.checked(name.partition(".")[0], name, taking_call)
                self.names[name] = Native(name, checked, takes_choices=takes_choices)
            return model

        return register

    def method(self, kinds: str, *names: str, takes_choices: bool = False) -> Callable[[M], M]:
        """Model methods of built-in values, arrays or unknowns. `kinds` is split on spaces."""

        def register(model: M) -> M:
            taking_call = bound(model, 1)
            for kind in kinds.split():
                for name in names:
                    checked = self.checked(kind, name, taking_call)
                    self.methods[kind, name] = Native(name, checked, takes_choices=takes_choices)
            return model

        return register

    def checked(self, owner: str, name: str, model: Model) -> Model:
        parameters = declared(model)
        if parameters is not None:
            self.signatures[name if "." in name else f"{owner}.{name}"] = parameters
        elif owner not in self.strict:
            return model
        library = self.strict.get(owner, owner if "." in name else "builtins")
        reads = getattr(model, "reads", None) or reads_of(parameters or ())
        return unread_arguments.strictly(name, library, model, reads)

    def array_property(self, kinds: str, *names: str) -> Callable[[Property], Property]:
        def register(model: Property) -> Property:
            self.properties.update({(kind, n): model for kind in kinds.split() for n in names})
            return model

        return register

    def define(self, name: str, *bases: Class, also: Sequence[str] = ()) -> NativeClass:
        cls = NativeClass(name, bases, is_native=True)
        self.names.update(dict.fromkeys((name, *also), cls))
        return cls

    def load(self, library: str) -> None:
        for add_models in self.deferred.pop(library, ()):
            add_models()

    def lookup(self, dotted: str) -> Value:
        found = self._resolved.get(dotted)
        if found is None:
            name = self.aliases.get(dotted, dotted)
            self.load(name.partition(".")[0])
            self.load(name)
            matches = (pattern(name) for pattern in self.patterns)
            found = self.names.get(name) or next(filter(None, matches), None) or External(name)
            self._resolved[dotted] = found
        return found

    def exactly(self, it: Interpreter, operation: str, *operands: object) -> Value | None:
        model = self.on_data.get(operation)
        return None if model is None else model(it, *operands)

    def is_harmless(self, library: str | None) -> bool:
        if library is None:
            return False
        top = library.partition(".")[0]
        if top not in self.harmless:
            self.load(top)
        return top in self.harmless

    def knows(self, library: str) -> bool:
        self.load(library)
        return any(name.partition(".")[0] == library for name in (*self.names, *self.stubs))

    def gives_view(self, name: str) -> bool:
        return re.fullmatch("|".join(self.views), name.rpartition(".")[2]) is not None

    def method_of(self, receiver: Value, kind: str, name: str) -> Value | None:
        found = self.methods.get((kind, name))
        return found and Bound(found, receiver)

    def array_attribute(self, it: Interpreter, array: Array, name: str) -> Value | None:
        if (model := self.properties.get((array.kind, name))) is not None:
            return model(it, array)
        fallback = self.methods.get((array.kind, "*"))
        return self.method_of(array, array.kind, name) or (
            fallback and it.call(fallback, Call([array, External(name)]))
        )

    def set_array_attribute(self, it: Interpreter, array: Array, name: str, value: Value) -> None:
        if (setter := self.setters.get((array.kind, name))) is not None:
            setter(it, array, value)

    def stored_out_of_sight(self, it: Interpreter, name: str, value: Value) -> None:
        if name in self.freezers:
            it.freezing.out_of_sight(value.truth(it))

    def copy_array(self, it: Interpreter, array: Array) -> Value:
        copier = self.method_of(array, array.kind, "__deepcopy__")
        return it.call(copier, Call()) if copier else array.fresh()


class NativeClass(Class):
    """A library class that user classes can inherit from."""

    __slots__ = ("hooks", "is_strict", "signature", "unread")

    def __init__(self, name: str, bases: Sequence[Value], *, is_native: bool = True) -> None:
        super().__init__(name, bases, is_native=is_native)
        self.unread = StateField(f"unread by {name}", Unknown)
        self.is_strict = False
        """Whether its own methods must read every argument that they get."""
        self.signature: Sequence[str] = ()
        """The constructor's first parameters, where it declares them."""
        self.hooks: Sequence[str] = ()
        """Members that the real class relies on, and that the model does not look at."""

    def overridden_hook(self, instance: Instance) -> str | None:
        """A hook that the program has replaced, after which the model does not hold."""
        for name in self.hooks:
            if name in instance.slots:
                return name
            for cls in instance.cls.mro:
                if name in cls.slots and not cls.is_native:
                    return name
        return None

    def add(self, name: str, member: Value) -> None:
        """As in a `Registry`, an earlier member must first be taken out."""
        if name in self.slots:
            raise ValueError(f"{self.name}.{name} has a model already")
        self.slots[name] = member

    def method(
        self, *names: str, takes_choices: bool = True, reads: Reads | None = None
    ) -> Callable[[M], M]:
        """`reads` spares a hot model that takes the whole call the watch on those arguments."""

        def register(model: M) -> M:
            taking_call = bound(model, 2)
            parameters = declared(taking_call)
            known = reads if parameters is None else reads_of(parameters)
            for name in names:
                if parameters is not None:
                    models.signatures[f"{self.name}.{name}"] = parameters
                self.add(name, _Method(self, name, taking_call, known, takes_choices))
            return model

        return register

    def getter(self, name: str) -> Callable[[M], M]:
        def register(model: M) -> M:
            self.method(name)(model)
            self.add(name, Descriptor("property", self.slots.pop(name)))
            return model

        return register

    def class_method(self, *names: str) -> Callable[[M], M]:
        def register(model: M) -> M:
            taking_call = bound(model, 1)
            for name in (f"{self.name}.{name}" for name in names):
                library = name.partition(".")[0]
                checked = (
                    taking_call
                    if declared(taking_call) is None
                    else models.checked(library, name, taking_call)
                )
                self.add(name.rpartition(".")[2], Descriptor("classmethod", Native(name, checked)))
            return model

        return register


class _Method(Native):
    __slots__ = ("_first", "_is_constructor", "_owner", "_reads", "_written")

    def __init__(
        self, owner: NativeClass, name: str, model: Method, reads: Reads | None, takes_choices: bool
    ) -> None:
        super().__init__(
            f"{owner.name}.{name}", self._unbound, is_method=True, takes_choices=takes_choices
        )
        self._owner, self._written, self._reads = owner, model, reads
        self._is_constructor = name == "__init__"
        self._first = int(not self._is_constructor and reads is None)
        """How many arguments need no watching."""

    def call_on(self, it: Interpreter, receiver: Value, call: Call) -> Value:
        """Layers are most of what runs, so the usual case spares them the general way."""
        if not isinstance(receiver, Instance) or it.options.uses is not None:
            return super().call_on(it, receiver, call)
        if not self.takes_choices and Choice in map(type, call.everything()):
            return super().call_on(it, receiver, call)
        it.step()
        return self._run(it, receiver, call) or call_unseen(it, self, call.prepend(receiver))

    def _unbound(self, it: Interpreter, call: Call) -> Value | None:
        receiver = call.args[0] if call.args else None
        return self._run(it, receiver, call.rest()) if isinstance(receiver, Instance) else None

    def _run(self, it: Interpreter, receiver: Instance, call: Call) -> Value | None:
        """After a constructor has left an argument unread, no result of the class is trusted."""
        owner, reads = self._owner, self._reads
        may_be_hooked = owner.hooks and not self._is_constructor and not receiver.cls.is_native
        if may_be_hooked and (hook := owner.overridden_hook(receiver)) is not None:
            return Unknown(unread_arguments.blame_hook(it, owner.name, hook))
        unread: unread_arguments.Unread = {}
        if reads is not None:
            is_watched = len(call.args) > reads.positions or not reads.keywords.issuperset(
                call.kwargs
            )
        else:
            is_watched = owner.is_strict and bool(call.kwargs or len(call.args) > self._first)
        if is_watched:
            call, unread = unread_arguments.watched(call, models.harmless_arguments, self._first)
        outcome = self._written(it, receiver, call)
        if unread and self._is_constructor:
            owner.unread.write(
                it, receiver, Unknown(unread_arguments.blame(it, owner.name, unread))
            )
        built = receiver.slots.get(owner.unread.key)
        if outcome is None or not (unread or built) or not unread_arguments.is_data(outcome):
            return outcome
        origin = built.origin if built else unread_arguments.blame(it, owner.name, unread)
        return unread_arguments.distrusted(outcome, origin, owner.name.partition(".")[0])


models = Models()
