"""Entry points: a file's top level, then whatever in it was not reached."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import libcst as cst

from torchlint_assert.domain import gaps
from torchlint_assert.domain.assumptions import Assumptions
from torchlint_assert.domain.events import ModelTried, Trace
from torchlint_assert.domain.guards import ALWAYS, Fork
from torchlint_assert.domain.joining import join
from torchlint_assert.domain.objects import Class, Decorated, Descriptor, Function, Instance
from torchlint_assert.domain.path_conditions import Subject
from torchlint_assert.domain.state import Confluence, Halt
from torchlint_assert.domain.values import TRUE, Call, External, Unknown, Value, leaves
from torchlint_assert.engine import inputs
from torchlint_assert.engine.command_line import Options
from torchlint_assert.engine.draws import Draws
from torchlint_assert.engine.function_facts import facts_of
from torchlint_assert.engine.interpreter import Interpreter
from torchlint_assert.engine.model_table import Models
from torchlint_assert.engine.switches import worth_trying
from torchlint_assert.engine.trail import TrailingInterpreter
from torchlint_assert.immutable import replace
from torchlint_assert.project.project import Project
from torchlint_assert.project.source import Site, Source

STEPS_FOR_THE_PROGRAM = 200_000
STEPS_FOR_EACH_UNREACHED = 20_000
STEPS_FOR_ALL_UNREACHED = 100_000
STEPS_FOR_BUILT_INSTANCES = 10_000
STEPS_WITHOUT_A_TENSOR = 8_000
STEPS_WHEN_SPENT = 1_000
_MOST_INSTANCES = 2
_MOST_INHERITED = 20
_ESSENTIAL = ("__init__", "forward")
_UNKNOWN_ARGUMENTS = Call(more_args=True, more_kwargs=True)


def analyse(
    project: Project,
    source: Source,
    models: Models,
    options: Options,
    assumptions: Assumptions | None = None,
    draws: Draws | None = None,
    *,
    keeps_trail: bool = False,
) -> Trace:
    if not source.units:
        return Trace()
    kind = TrailingInterpreter if keeps_trail else Interpreter
    it = kind(project, source, models, options, assumptions or Assumptions(), draws)
    if isinstance(it, TrailingInterpreter):
        it.trace.trail = it.keep_trail()
    return follow(it)


def follow(it: Interpreter) -> Trace:
    source = it.source
    it.trace.release = it.release
    it.allow(STEPS_FOR_THE_PROGRAM)
    it.importer.run(it.main, source)
    if it.options.hidden is not None:
        it.options.hidden += worth_trying(it, lambda name: bool(it.models.telling.search(name)))
    it.state.path, it.state.reach = {}, ALWAYS
    _forget_rebound_globals(it)
    inputs.loosen(it, inputs.changed(it.escapes.inputs))
    words = Counter(word for unit in source.units for word in re.findall(r"\w+", unit.text))
    unreached = _Unreached(it, words)
    unreached.try_built_instances()
    unreached.try_definitions()
    unreached.try_global_models()
    return it.trace


def _forget_rebound_globals(it: Interpreter) -> None:
    """We don't know which of a name's values an uncalled function was meant to see."""
    for (scope, name), statements in it.bindings.items():
        value = scope.slots.get(name)
        is_data = value is not None and not value.is_definition and not isinstance(value, External)
        if is_data and len(statements) > 1:
            it.state.write(scope, name, Unknown())


class _Unreached:
    def __init__(self, it: Interpreter, mentions: Counter[str]) -> None:
        self._it = it
        self._mentions = mentions
        self._started = it.work
        self._tried: set[object] = set()

    def try_definitions(self) -> None:
        it = self._it
        definitions, it.definitions = it.definitions, []
        # Callers go first, since they give their callees real arguments.
        definitions.reverse()
        for definition in sorted(definitions, key=lambda d: self._mentions[d.name] > 1):
            if isinstance(definition, Class):
                self._try_class(definition)
            elif definition.node in it.escapes.callbacks:
                it.trace.callbacks.add(definition)
                self._attempt(definition, partial(self._try_function, definition))
            elif definition.node not in it.entered or definition.node in it.factories:
                self._attempt(definition, partial(self._try_function, definition))

    def try_built_instances(self) -> None:
        """An object that the program built shows what its uncalled methods would meet."""
        it, tries = self._it, Counter[Class]()
        last_step = it.work + STEPS_FOR_BUILT_INSTANCES
        # These get tries of their own, and not as a part of the first method's.
        definitions, it.definitions = it.definitions, []
        for instance in it.instances.values():
            methods = dict(_methods(instance.cls))
            initialise = methods.get("__init__")
            # With no arguments, it is the object that the class is tried with anyway.
            if initialise is None or len(initialise.parameters) < 2:
                continue
            tries[instance.cls] += 1
            unreached = [
                name
                for name, method in methods.items()
                if method.node not in it.entered and not name.startswith("__")
            ]
            if len(unreached) > _MOST_INHERITED or tries[instance.cls] > _MOST_INSTANCES:
                continue
            entered, it.entered = it.entered, set(it.entered)
            for name in sorted(unreached, key=lambda name: self._mentions[name] > 1):
                if it.work < last_step and methods[name].node not in it.entered:
                    action = partial(self._try_method, instance, methods, name, entered)
                    self._attempt(instance, action)
            it.entered = entered
        it.definitions = definitions

    def _try_method(
        self, instance: Instance, methods: dict[str, Function], name: str, run: set[cst.CSTNode]
    ) -> None:
        it, is_called = self._it, Subject()
        _loosen_attributes(it, instance, methods, run)
        self._move_to(methods[name])

        def call() -> None:
            it.call(it.attribute(instance, name), _UNKNOWN_ARGUMENTS)

        it.fork([({is_called: 1}, call), ({is_called: ~1}, lambda: None)], Fork.CALL)

    def try_global_models(self) -> None:
        it, scope = self._it, self._it.main.scope
        for name, value in list(scope.slots.items()):
            if isinstance(value, Instance) and value.cls.is_native:
                if bound := it.bindings.get((scope, name)):
                    it.node, it.frame.unit = next(reversed(bound.items()))
                self._attempt(value, partial(self._try_global_model, value))

    def _try_global_model(self, model: Instance) -> None:
        # A `Sequential` may only hold layers that the program calls one by one.
        is_run = Unknown() if model in self._it.taken_apart else TRUE
        self._it.branch(is_run, partial(self._try_model, model, {}), lambda: None)

    def _try_function(self, function: Function) -> None:
        arguments = _unknown_arguments(function, function.parameters)
        self._move_to(function)
        result = self._it.call(function, replace(_UNKNOWN_ARGUMENTS, kwargs=dict(arguments)))
        if isinstance(result, Instance):
            self._try_model(result, arguments)

    def _try_model(self, model: Instance, arguments: dict[str, Value]) -> None:
        # A library's ready-made model has no layers of the user's, and a try would count as a use.
        has_layers = any(member.cls.find("forward") for member in _members(model))
        forward = model.method(self._it, "forward")
        if forward and (has_layers or not model.cls.is_library):
            output = self._it.call(forward, _UNKNOWN_ARGUMENTS)
            self._it.emit(ModelTried(model, arguments, output, list(_members(model))))

    def _attempt(self, root: Value, action: Callable[[], object]) -> None:
        it = self._it
        if it.root is None:
            named = root.cls if isinstance(root, Instance) else root
            it.part = getattr(named, "name", "?")
            if it.assumptions.parts is not None and it.part not in it.assumptions.parts:
                return
        start = Confluence(it.state, of_arms=True)
        outer, it.root = it.root, root
        if it.work - self._started > STEPS_FOR_ALL_UNREACHED:
            it.allow(STEPS_WHEN_SPENT)
        elif it.work - max(self._started, it.progress.met_tensor) > STEPS_WITHOUT_A_TENSOR:
            it.allow(STEPS_WHEN_SPENT, STEPS_FOR_EACH_UNREACHED - STEPS_WHEN_SPENT)
        else:
            it.allow(STEPS_FOR_EACH_UNREACHED)
        try:
            action()
        except Halt:
            pass
        else:
            self.try_definitions()
        finally:
            it.root = outer
            start.rewind()

    def _try_class(self, cls: Class) -> None:
        methods = dict(_methods(cls))
        own = {
            n: f for n, f in methods.items() if f.unit.source is self._it.source or n in _ESSENTIAL
        }
        # A framework's base class has many methods, and is tried where it is defined.
        is_framework = len(methods) - len(own) > _MOST_INHERITED
        is_framework |= self._it.draft is not None and "forward" not in methods
        identity = frozenset(function.node for function in methods.values())
        is_reached = all(function.node in self._it.entered for function in methods.values())
        if identity not in self._tried and ("forward" in methods or not is_reached):
            self._tried.add(identity)
            self._attempt(
                cls, partial(self._build_and_call, cls, methods, own if is_framework else methods)
            )

    def _build_and_call(
        self, cls: Class, methods: dict[str, Function], tried: dict[str, Function]
    ) -> None:
        it = self._it
        unreached = [name for name, f in tried.items() if f.node not in it.entered]
        initialise = methods.get("__init__")
        arguments = _unknown_arguments(initialise, initialise.parameters[1:]) if initialise else {}
        self._move_to(next(iter(methods.values())))
        entered, it.entered = it.entered, set()
        try:
            instance = it.call(cls, Call(kwargs=dict(arguments), more_kwargs=True))
        finally:
            constructors, it.entered = it.entered, entered | it.entered
        if not isinstance(instance, Instance):
            return
        _loosen_attributes(it, instance, methods, constructors)

        def call(name: str) -> None:
            self._move_to(methods[name])
            if name == "forward":
                self._try_model(instance, arguments)
            else:
                it.call(instance.attribute(it, name), _UNKNOWN_ARGUMENTS)

        for name in sorted(unreached, key=lambda name: self._mentions[name] > 1):
            if name not in ("__init__", "forward") and methods[name].node not in it.entered:
                self._attempt(cls, partial(call, name))
        if "forward" in methods:
            self._attempt(cls, partial(call, "forward"))

    def _move_to(self, function: Function) -> None:
        self._it.frame.unit = function.unit
        self._it.node = function.node


def _methods(cls: Class) -> Iterator[tuple[str, Function]]:
    """The user's methods that the class has, its own and inherited."""
    nearest = {name: value for base in reversed(cls.mro) for name, value in base.slots.items()}
    for name in dict.fromkeys(
        name for base in cls.mro if not base.is_library for name in base.slots
    ):
        found = nearest[name]
        found = found.function if isinstance(found, Descriptor | Decorated) else found
        if isinstance(found, Function) and found.unit.stub is None:
            yield name, found


def _unknown_arguments(function: Function, parameters: Sequence[cst.Param]) -> dict[str, Value]:
    return {
        param.name.value: Unknown(
            gaps.unknown_parameter(Site(function.unit, param), param.name.value, function.name)
        )
        for param in parameters
    }


def _loosen_attributes(
    it: Interpreter,
    instance: Instance,
    methods: dict[str, Function],
    constructors: set[cst.CSTNode],
) -> None:
    """Any method but those that built it may have run before the one that we try."""
    stored = {
        name
        for function in methods.values()
        if function.node not in constructors
        for name in facts_of(function).assigned_attributes
    }
    for name in sorted(stored & instance.slots.keys()):
        value = instance.slots[name]
        changed = Subject()
        it.state.write(instance, name, join([({changed: 1}, value), ({changed: ~1}, Unknown())]))


def _members(instance: Instance, depth: int = 3) -> Iterator[Instance]:
    for member in leaves(instance.slots.values()):
        if isinstance(member, Instance):
            yield member
            if depth and member.cls.is_native:
                yield from _members(member, depth - 1)
