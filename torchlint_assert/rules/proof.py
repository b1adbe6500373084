"""The proof run: an error, or "in range", stands only if it recurs without the assumptions."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Container, Sequence
from functools import partial

from torchlint_assert.domain.assumptions import Assumptions, Everything, Moment, Reliance
from torchlint_assert.domain.events import Trace
from torchlint_assert.project.problem import Rejected
from torchlint_assert.rules import gate
from torchlint_assert.rules.gate import Ruling
from torchlint_assert.rules.judgement import Judgement
from torchlint_assert.rules.outcome import Outcome

_MOST_ROUNDS = 3
_Operation = tuple[str, tuple[str, int, int]]
_Outcomes = dict[_Operation, Outcome]
Analysis = Callable[[Assumptions], tuple[Trace, list[Ruling]]]


_IN_GENERAL = "loops run, and code that is not followed changes nothing"


def proven(
    rulings: Sequence[Ruling],
    first: Assumptions,
    analyse: Analysis,
    *,
    with_bounds: bool = True,
    cites_all: bool = False,
) -> list[Ruling]:
    """`first` are the assumptions of the run that gave the rulings.

    With `cites_all`, further runs find the assumption that a lost "in range" needed too.
    """
    result = list(rulings)
    worst = _outcomes(rulings) if first.made else {}
    bounding = _bounding(first) if with_bounds else []
    for outcome, made in ((Outcome.ERROR, list(first.made)), (Outcome.FINE, bounding)):
        claims = {
            position: Moment(one.judgement.at.part, one.judgement.at.step)
            for position, one in enumerate(rulings if made else ())
            if one.is_claim_of_proof and one.judgement.outcome is outcome is worst[_operation(one)]
        }
        last = {moment.part: moment for moment in sorted(claims.values())}
        made = [one for one in made if any(first.may_affect(one, at) for at in last.values())]
        parts = {part for part, at in last.items() if any(first.may_affect(r, at) for r in made)}
        every = Everything(first.made) if outcome is Outcome.ERROR else frozenset(made)
        trials: dict[frozenset[Reliance], _Trial] = {}
        for position, moment in claims.items():
            rule, judgement = ruling = rulings[position]
            given = _implied(first, judgement)
            if given not in trials:
                refused = every - given if isinstance(every, frozenset) else every
                others = [one for one in made if one not in given]
                trials[given] = _Trial(analyse, others, refused, parts, given)
            trial = trials[given]
            if moment.part in parts and trial.made and trial.loses(_operation(ruling), outcome):
                result[position] = Ruling(
                    rule, trial.weakened(_operation(ruling), judgement, cites_all)
                )
    return result


def _implied(assumptions: Assumptions, judgement: Judgement) -> frozenset[Reliance]:
    """An operation in a module runs only if that module is the one imported. It need not run."""
    if judgement.outcome is not Outcome.FINE:
        return frozenset()
    file = judgement.at.site.unit.source.path
    return frozenset(one for one, home in assumptions.modules.items() if file.is_relative_to(home))


class _Trial:
    def __init__(
        self,
        analyse: Analysis,
        made: list[Reliance],
        every: Container[Reliance],
        parts: set[str],
        given: frozenset[Reliance],
    ) -> None:
        self._given = given
        self.made = made
        self._analyse = analyse
        self._every = every
        self._parts = parts
        self._runs: dict[int, _Outcomes] = {}

    def loses(self, operation: _Operation, outcome: Outcome, last: int | None = None) -> bool:
        last = len(self.made) - 1 if last is None else last
        return self._without_those_up_to(last).get(operation) is not outcome

    def weakened(self, operation: _Operation, judgement: Judgement, cites_all: bool) -> Judgement:
        """A finding cites the first assumption without which it does not recur."""
        if judgement.outcome is Outcome.FINE and not cites_all:
            premises = {one.assumption.premise for one in self.made}
            return gate.assuming(
                judgement, min(premises) if len(premises) == 1 else _IN_GENERAL, None
            )
        is_lost = partial(self.loses, operation, judgement.outcome)
        needed = self.made[bisect_left(range(len(self.made) - 1), True, key=is_lost)]
        return gate.assuming(judgement, needed.assumption.premise, needed.origin)

    def _without_those_up_to(self, last: int) -> _Outcomes:
        if last not in self._runs:
            is_all = last == len(self.made) - 1
            refused = self._every if is_all else frozenset(self.made[: last + 1])
            self._runs[last] = self._without(refused, _MOST_ROUNDS if is_all else None)
        return self._runs[last]

    def _without(self, refused: Container[Reliance], rounds: int | None) -> _Outcomes:
        """A run without some assumptions may need others. With `rounds`, those are refused too."""
        assumptions = Assumptions(
            refused, self._parts, grants_bounds=rounds is None, given=self._given
        )
        try:
            trace, rulings = self._analyse(assumptions)
        except Rejected:
            return {}
        outcomes, others = _outcomes(rulings), _bounding(assumptions)
        trace.release()
        if rounds is None or not others or not isinstance(refused, frozenset):
            return outcomes
        return self._without(refused.union(others), rounds - 1) if rounds else {}


def _bounding(assumptions: Assumptions) -> list[Reliance]:
    return [reliance for reliance, for_bounds in assumptions.made.items() if for_bounds]


def _operation(ruling: Ruling) -> _Operation:
    return ruling.rule.code, ruling.judgement.at.site.key()


def _outcomes(rulings: Sequence[Ruling]) -> _Outcomes:
    """The worst for each operation."""
    return {_operation(r): r.judgement.outcome for r in sorted(rulings, key=lambda r: r[1].outcome)}
