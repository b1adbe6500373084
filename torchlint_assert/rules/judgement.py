"""What a rule says about one operation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

import libcst as cst

from torchlint_assert.contracts.offence import Offence
from torchlint_assert.domain.elements import Elements
from torchlint_assert.domain.events import Context, Event, Trace
from torchlint_assert.domain.provenance import Origin, ancestry
from torchlint_assert.domain.sides import Side
from torchlint_assert.domain.values import Value
from torchlint_assert.fixes.agreement import Need
from torchlint_assert.fixes.proposal import Proposal, Unfixable
from torchlint_assert.immutable import dataclass
from torchlint_assert.rules.outcome import Kind, Outcome

_Event = TypeVar("_Event", bound=Event)


@dataclass(frozen=True, slots=True)
class Breach:
    """An operation that breaks its contract. The gate decides what that is worth."""

    at: Context
    message: str
    origins: Sequence[Origin | None]
    help: str
    sides: Sequence[Side] = ()
    doubt: str = ""
    """Why the evidence is only likely, worded to follow the message."""
    is_for_want_of_sight: bool = False
    cause: Sequence[Origin | None] = ()


@dataclass(frozen=True, slots=True)
class Judgement:
    """A rule makes any but an error, which only the gate makes of a breach."""

    at: Context
    outcome: Outcome
    message: str = ""
    origins: Sequence[Origin | None] = ()
    help: str = ""
    sides: Sequence[Side] = ()
    """What the contract compares. With these, or with a reason, the operation is counted."""
    reason: str = ""
    """Why it is not decided, where its sides do not say."""
    is_for_want_of_sight: bool = False
    """The warning only says that a fact is out of sight, so a program that shows it clears it."""
    cause: Sequence[Origin | None] = ()
    """Errors with the same cause are one bug."""
    lost: Origin | None = None
    """The place that the reason speaks of, if it is not the operation's own."""
    is_only_counted: bool = False
    """It is undecided, and says nothing against what a try of the same code has found."""
    premise: str = ""
    """The guard or assumption without which it would be an error, or in range."""

    @property
    def is_counted(self) -> bool:
        """Whether the closing lines count it as an operation."""
        return bool(self.sides or self.reason)


Claim = Judgement | Breach


@dataclass(frozen=True, slots=True)
class Fixer:
    propose: Callable[[Trace, Judgement], Proposal | None]
    """Called for findings only. May raise `Unfixable`."""
    needs: Callable[[Trace], Iterable[Need]] = lambda trace: ()
    """Called for every program, so it must not ask for positions."""


@dataclass(frozen=True, slots=True)
class Rule:
    code: str
    check: Callable[[Trace], Iterable[Claim]]
    kind: Kind = Kind.OTHER
    fixers: tuple[Fixer, ...] = ()
    """The first that has a proposal is taken."""
    is_notice: bool = False
    """Whether it is about the tool's own comments, and fails no run."""
    is_of_beliefs: bool = False
    """Whether its findings give way to whatever the values themselves show of the same place."""

    def propose(self, trace: Trace, judgement: Judgement) -> Proposal | None:
        for fixer in self.fixers:
            with suppress(Unfixable):
                if proposal := fixer.propose(trace, judgement):
                    return proposal
        return None


def event_of(trace: Trace, kind: type[_Event], judgement: Judgement) -> _Event | None:
    return next((event for event in trace.of(kind) if event.at is judgement.at), None)


def called_from(at: Context) -> Origin | None:
    """A helper that many lines call is broken by only some of them."""
    is_call = at.caller is not None and isinstance(at.caller.node, cst.Call)
    return Origin(at.caller, "this call leads there") if is_call else None


def root_of(origin: Origin | None) -> Origin | None:
    """The first fact of a chain."""
    while origin is not None and (parent := next(filter(None, origin.parents), None)):
        origin = parent
    return origin


def rests_on(value: Value, origin: Origin | None) -> bool:
    return any(ancestor is origin for ancestor in ancestry(value.origin))


def offence_of(
    values: Elements, bad: Sequence[float], size: int | None, ignored: float | None = None
) -> Offence:
    """`bad` are the witnesses that break a contract. Of an unknown size, only negative ones can."""
    lowest = next(value for value in values.seen if value != ignored)
    distinct = None if values.table is None else len(values.seen)
    return Offence(bad[0], bad[-1], size or 0, lowest, False, distinct)


def plural(count: float, noun: str) -> str:
    return f"{count:.10g} {noun}{'s' * (count != 1)}"
