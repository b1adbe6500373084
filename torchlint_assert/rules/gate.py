"""Decides what a rule's claims are worth. Nothing else makes an error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torchlint_assert.domain import gaps
from torchlint_assert.domain.assumptions import LOOP_RUNS, TOP_TO_BOTTOM, Assumption
from torchlint_assert.domain.events import RulesChanged, Trace, on_every_alternative
from torchlint_assert.domain.guards import Fork, Way, covered_by, ways_around
from torchlint_assert.domain.provenance import CODE, Origin, ancestry
from torchlint_assert.immutable import replace
from torchlint_assert.rules.doubts import is_too_early
from torchlint_assert.rules.judgement import Breach, Claim, Judgement, Rule
from torchlint_assert.rules.likely_witnesses import LikelyWitnesses
from torchlint_assert.rules.outcome import Outcome

_AFRESH = "if the run starts afresh, with no saved file to load"


class Ruling(NamedTuple):
    rule: Rule
    judgement: Judgement

    @property
    def is_claim_of_proof(self) -> bool:
        outcome = self.judgement.outcome
        return outcome is Outcome.ERROR or (outcome is Outcome.FINE and bool(self.judgement.sides))


def judge(trace: Trace, rules: Sequence[Rule]) -> list[Ruling]:
    rulings, likely = [], LikelyWitnesses(trace)
    for rule in rules:
        claims = _with_shared_doubts(_unless_resumed(list(rule.check(trace))))
        # If each arm of a condition breaks the contract, it does not matter which one is taken.
        covered = covered_by(c.at.reach for c in claims if isinstance(c, Breach) and not c.doubt)
        for claim in claims:
            if isinstance(claim, Breach) and is_too_early(claim.at):
                continue
            ruling = Ruling(rule, _weighed(claim, covered) if isinstance(claim, Breach) else claim)
            if trace.is_tainted and ruling.is_claim_of_proof:
                ruling = Ruling(rule, _unless_tainted(ruling.judgement))
            if ruling.is_claim_of_proof and ruling.judgement.outcome is Outcome.FINE:
                ruling = Ruling(rule, _unless_partly_blind(ruling.judgement, trace))
            if trace.of(RulesChanged) and ruling.is_claim_of_proof:
                ruling = Ruling(rule, _unless_patched(ruling.judgement, trace))
            rulings.append(ruling)
        for breach in likely.breaches(rule, claims):
            # No edit is proposed on evidence that is only likely.
            rulings.append(Ruling(replace(rule, fixers=()), _weighed(breach, covered)))
    return rulings


def _unless_resumed(claims: list[Claim]) -> list[Claim]:
    """A run that loads what an earlier one saved need not meet the breach."""
    breaches = [claim for claim in claims if isinstance(claim, Breach)]
    if not any(split.resumed for breach in breaches for split, _ in breach.at.alternatives):
        return claims
    sure = set(map(id, on_every_alternative(breaches, even_if_resumed=True)))
    return [
        replace(claim, doubt=claim.doubt or _AFRESH)
        if isinstance(claim, Breach) and id(claim) not in sure
        else claim
        for claim in claims
    ]


def _with_shared_doubts(claims: list[Claim]) -> list[Claim]:
    """A breach on one alternative of a value is no surer than those on the others."""
    breaches = [claim for claim in claims if isinstance(claim, Breach)]
    doubts = {split: b.doubt for b in breaches if b.doubt for split, _ in b.at.alternatives}
    if not doubts:
        return claims
    sure = set(map(id, on_every_alternative(b for b in breaches if not b.doubt)))

    def shared(claim: Claim) -> Claim:
        if not isinstance(claim, Breach) or claim.doubt or id(claim) in sure:
            return claim
        found = (doubts[split] for split, _ in claim.at.alternatives if split in doubts)
        return replace(claim, doubt=next(found, ""))

    return list(map(shared, claims))


def assuming(judgement: Judgement, premise: str, why: Origin | None) -> Judgement:
    """What is left of an error, or of "in range", that holds only if the premise does."""
    judgement = replace(judgement, origins=[*judgement.origins, why], premise=premise, lost=why)
    if judgement.outcome is Outcome.FINE:
        reason = f"it is in range only if {premise}"
        reason += ": run it so, and save it" * (premise == TOP_TO_BOTTOM.premise)
        return replace(judgement, outcome=Outcome.UNDECIDED, reason=reason)
    return replace(
        judgement,
        outcome=Outcome.WARNING,
        message=f"{judgement.message}, if {premise}",
        reason=f"it is broken only if {premise}" if judgement.sides else "",
    )


def _weighed(breach: Breach, covered: set[Way]) -> Judgement:
    judgement = Judgement(
        breach.at,
        Outcome.WARNING if breach.doubt else Outcome.ERROR,
        f"{breach.message}, {breach.doubt}" if breach.doubt else breach.message,
        breach.origins,
        breach.help,
        breach.sides,
        "",
        breach.is_for_want_of_sight,
        breach.cause,
    )
    way = None if breach.doubt else next(ways_around(breach.at.reach, covered), None)
    if way is None:
        return judgement
    premise, evidence = _wording(way, breach.at.step)
    return assuming(judgement, premise, Origin(way[0].site, evidence))


def _wording(way: Way, step: int) -> tuple[str, str]:
    guard, number = way
    if guard.kind is Fork.LOOP:
        return LOOP_RUNS.premise, LOOP_RUNS.evidence
    if guard.kind is Fork.CALL:
        return "this method is called", "nothing is seen to call this method"
    if guard.kind is Fork.STOP:
        return "the run gets this far", "the run seems to end here"
    if guard.kind is Fork.TRY:
        premise = "the handler runs" if number else "no earlier exception skips it"
        return premise, "an exception is caught here"
    premise = "this branch is taken" if step <= guard.ended else "the run gets this far"
    return premise, f"the outcome of `{CODE}` is not known"


def _unless_partly_blind(judgement: Judgement, trace: Trace) -> Judgement:
    """An operation that is in range here may also run on something unknown."""
    for root in (judgement.at.root, *trace.callbacks):
        if (unknown := trace.blind.get((judgement.at.site.node, root))) is not None:
            gap, lost = gaps.where_lost(unknown.origin)
            reason = "the same line also runs on an object that is not known"
            reason += "" if isinstance(gap, gaps.Symptom) else f", as {gap.reason}"
            return replace(judgement, outcome=Outcome.UNDECIDED, reason=reason, lost=lost)
    return judgement


def _unless_tainted(judgement: Judgement) -> Judgement:
    for origin in ancestry(*judgement.origins):
        if isinstance(origin.maker, Assumption):
            return assuming(judgement, origin.maker.premise, origin)
    return judgement


def _unless_patched(judgement: Judgement, trace: Trace) -> Judgement:
    at = judgement.at
    for patch in trace.of(RulesChanged):
        if patch.at.step <= at.step and patch.at.root in (None, at.root):
            why = Origin(patch.at.site, "what this changes is not followed")
            return assuming(judgement, "a patch of Python or a library leaves it alone", why)
    return judgement
