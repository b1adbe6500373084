"""The command line that a program is analysed with."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import field
from typing import NamedTuple

from torchlint_assert.domain import gaps
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.containers import Container
from torchlint_assert.domain.dicts import Dict
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.provenance import ancestry
from torchlint_assert.domain.values import Call, Const, Slice, Unknown, Value, integer, leaves
from torchlint_assert.engine.switches import Hidden, Switch
from torchlint_assert.immutable import dataclass
from torchlint_assert.project.runs import Run


class Use(NamedTuple):
    """An operand of a library call, a subscript or an operator, as far as it is known."""

    node: object
    operation: str
    keyword: str | int
    operand: Hashable


@dataclass(slots=True)
class Options:
    run: Run | None = None
    """The command line. Without one, options take their defaults."""
    are_unknown: bool = False
    """Leave every option unknown, to see which findings hold whatever the user passes."""
    used_defaults: bool = False
    lacks_a_value: bool = False
    """Whether a required option is left unknown. The others still have their defaults."""
    needs_arguments: bool = False
    """Whether the script cannot run on its defaults alone, in a way that puts them all in doubt."""
    has_failed: bool = False
    stopped_at: int | None = None
    """The step at which every run raises an exception."""
    is_parsed: bool = False
    """Whether the program hands its command line to a parser."""
    reads_argv: bool = False
    variables: set[str] = field(default_factory=set)
    """The environment variables that it has asked for."""
    experiments: list[Run] | None = None
    """If a list is given, it gets the runs that the program's own configs state."""
    uses: set[Use] | None = None
    """If a set is given, it gets all that the run hands to libraries and tensors."""
    hidden: list[Hidden] | None = None
    """If a list is given, it gets the settings that switch off code worth checking."""
    switch: Switch | None = None
    """One of those, which is to have its other value."""
    is_draft: bool = False
    """Follow little but the file itself."""

    def afresh(self) -> Options:
        """The same command line, without what an analysis has noted."""
        return Options(self.run, self.are_unknown, switch=self.switch)

    def note_failure(self) -> None:
        """The program stops for certain, which with default options means that it needs others."""
        self.has_failed |= self.used_defaults
        self.needs_arguments |= self.used_defaults

    def note_use(
        self, node: object, operation: str, operands: Iterable[tuple[str | int, Value]]
    ) -> None:
        assert self.uses is not None
        self.uses.update(Use(node, operation, key, _outline(value)) for key, value in operands)

    def note_call(self, node: object, name: str, call: Call) -> None:
        """A method of a text or a config shows in what it returns, unless it picks by key."""
        operands: list[tuple[str | int, Value]] = [*enumerate(call.args), *call.kwargs.items()]
        if "." not in name and isinstance(call.get(0), Const | Container | Unknown):
            operands = operands[1:2] if name in ("get", "pop") else []
        self.note_use(node, name, operands)


def _outline(value: Value) -> Hashable:
    """A whole config is handed to loggers, so its entries count only where they are taken out."""
    return tuple(map(_described, leaves([value], 0 if isinstance(value, Dict) else 2)))


def _described(value: Value) -> Hashable:
    if isinstance(value, Const):
        return repr(value.value)
    if isinstance(value, Slice):
        return tuple(map(integer, (value.start, value.stop, value.step)))
    if isinstance(value, Array):
        known = value.elements
        return value.dtype, str(value.shape), known.low, known.high, bool(known.seen)
    if isinstance(value, Unknown):
        return any(origin.maker is gaps.OPTION for origin in ancestry(value.origin))
    named = value.cls if isinstance(value, Instance) else value
    return type(value).__name__, str(getattr(named, "name", ""))
