"""A draft follows a file's own code, and little of the package around it. It proves nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import libcst as cst

from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.objects import Function, Instance
from torchlint_assert.domain.state import Confluence, Halt
from torchlint_assert.domain.values import Call, Unknown, Value, integer, leaves
from torchlint_assert.engine.escape import skip
from torchlint_assert.engine.imports_on_demand import OnDemand
from torchlint_assert.engine.syntax import root_name

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

_STEPS_FOR_A_HELPER = 150
_STEPS_FROM_THE_TOP_LEVEL = 2_000
_STEPS_WITH_A_TENSOR = 5_000
_Run = Callable[[], "Value | None"]
_BUILD_AND_RUN = ("__init__", "forward", "__call__")


class Draft:
    def __init__(self, it: Interpreter) -> None:
        self._it = it
        self.importer = OnDemand(it, it.source.path)
        self._idle: set[cst.CSTNode] = set()
        """The helpers that have used up their steps, or shown nothing new."""
        self._is_helping = False

    def call(self, function: Function, call: Call, run: _Run) -> Value | None:
        it = self._it
        if it.is_exhausted or (function.node in self._idle and not _has_tensors(call)):
            skip(it, function)
            return Unknown()
        if function.unit.source is it.source or function.unit.stub is not None:
            return run()
        if it.on_next_yield is None:
            run = partial(self._unless_it_raises, run)
        if self._is_helping or (function.name in _BUILD_AND_RUN and _is_layer(call.get(0))):
            return run()
        return self._helped(function, run)

    def _unless_it_raises(self, run: _Run) -> Value | None:
        """It may only miss an entry of a registry, which the draft has left out."""
        before = Confluence(self._it.state, of_arms=True)
        try:
            return run()
        except Halt:
            before.rewind()
            return Unknown()

    def _helped(self, function: Function, run: _Run) -> Value | None:
        """A helper of another file gets few steps, unless it meets a tensor."""
        it = self._it
        lines, started = len(it.progress.lines), it.work
        is_at_the_top = it.root is None and not it.importer.is_importing
        steps = _STEPS_FROM_THE_TOP_LEVEL if is_at_the_top else _STEPS_FOR_A_HELPER
        self._is_helping = True
        try:
            with it.apart(steps, _STEPS_WITH_A_TENSOR):
                result = run()
        finally:
            self._is_helping = False
        is_news = it.progress.met_tensor > started and len(it.progress.lines) > lines
        if it.work - started > steps and not (is_news or _is_layer(result)):
            self._idle.add(function.node)
        return result

    def leaves_out(self, decorator: cst.BaseExpression) -> bool:
        """One of the project's is taken to leave its function or class as it is."""
        return self.importer.is_the_projects(self._it.frame.scope.module, root_name(decorator))


def _has_tensors(call: Call) -> bool:
    """Whether anything is known of them."""
    return any(
        isinstance(one, Array) and (any(map(integer, one.shape.sizes)) or not one.elements.is_blank)
        for one in leaves(call.everything(), 2)
    )


def _is_layer(value: Value | None) -> bool:
    return isinstance(value, Instance) and (
        value.cls.is_opaque or any(base.is_library for base in value.cls.mro)
    )
