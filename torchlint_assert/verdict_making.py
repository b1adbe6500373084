"""Makes verdicts, which hold no syntax tree, of the rulings of one run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from torchlint_assert.domain.events import Trace
from torchlint_assert.domain.objects import Class
from torchlint_assert.evidence import evidence_of
from torchlint_assert.privacy import as_printed
from torchlint_assert.project.quoting import Spellings
from torchlint_assert.project.source import Site
from torchlint_assert.report.finding import Finding, Severity
from torchlint_assert.rules.gate import Ruling
from torchlint_assert.rules.judgement import Judgement, Rule
from torchlint_assert.rules.outcome import Outcome
from torchlint_assert.rules.recorded_facts import records_behind
from torchlint_assert.undecided.accounts import Accountant
from torchlint_assert.verdicts import Verdict, merge

SEVERITIES = {Outcome.WARNING: Severity.WARNING, Outcome.ERROR: Severity.ERROR}


def verdicts_of(
    trace: Trace, rulings: Sequence[Ruling], spelled: Spellings, explain_all: bool
) -> list[Verdict]:
    by_operation: dict[tuple[Rule, Site], list[Judgement]] = defaultdict(list)
    for rule, judgement in rulings:
        by_operation[rule, judgement.at.site].append(judgement)
    verdicts = []
    accountant = Accountant(trace)
    for (rule, _), judgements in by_operation.items():
        # A try that is in range on only some of its ways clears nothing.
        doubted = {id(j.at.root) for j in judgements if j.outcome is not Outcome.FINE}
        # Each way of reaching the place is kept once.
        distinct = {
            (j.outcome, j.at.root is None, isinstance(j.at.root, Class)): j
            for j in reversed(judgements)
            if j.outcome is not Outcome.FINE or j.at.root is None or id(j.at.root) not in doubted
        }
        verdicts += merge(
            as_printed(_verdict(rule, trace, judgement, explain_all, accountant), spelled)
            for judgement in distinct.values()
        )
    return verdicts


def _verdict(
    rule: Rule, trace: Trace, judgement: Judgement, explain_all: bool, accountant: Accountant
) -> Verdict:
    site, root, outcome = judgement.at.site, judgement.at.root, judgement.outcome
    # A subclass may complete a class that is broken on its own.
    is_guess = root is not None and (outcome < Outcome.ERROR or isinstance(root, Class))
    is_guess = is_guess and root not in trace.callbacks
    reason, account = accountant.account(judgement) if judgement.is_counted else ("", None)
    verdict = Verdict(
        rule.code,
        site.unit.source.home,
        site.key(),
        outcome,
        judgement.is_counted,
        root is None,
        is_guess or judgement.is_for_want_of_sight,
        reason,
        location=site.locate() if account else None,
        is_only_counted=judgement.is_only_counted,
        kind=rule.kind,
        is_of_beliefs=rule.is_of_beliefs,
        account=account,
        is_likely_fine=outcome is Outcome.UNDECIDED and bool(judgement.premise),
        is_recorded=trace.has_records and bool(records_behind(judgement)),
    )
    if outcome not in SEVERITIES and not explain_all:
        return verdict
    location, evidence = site.locate(), evidence_of(judgement.origins)
    finding = None
    if outcome in SEVERITIES:
        sites = (origin.site for origin in judgement.cause if origin is not None)
        cause = tuple(place.key() for place in sites if isinstance(place, Site))
        severity = Severity.NOTICE if rule.is_notice else SEVERITIES[outcome]
        finding = Finding(
            rule.code, severity, judgement.message, location, evidence, judgement.help, cause=cause
        )
        if proposal := rule.propose(trace, judgement):
            is_safe = proposal.fix.is_safe and not judgement.premise
            finding = replace(finding, fix=replace(proposal.fix, is_safe=is_safe))
            verdict = replace(verdict, change=proposal.change)
    return replace(verdict, finding=finding, location=location, evidence=evidence)
