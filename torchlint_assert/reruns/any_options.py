"""Tells a finding that holds whatever the user passes from one that rests on the defaults."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from torchlint_assert.domain import gaps
from torchlint_assert.domain.assumptions import LOOP_RUNS
from torchlint_assert.domain.provenance import ancestry
from torchlint_assert.report.finding import Finding
from torchlint_assert.reruns.discovered_runs import Judged, Operation
from torchlint_assert.rules.gate import Ruling
from torchlint_assert.rules.outcome import Outcome
from torchlint_assert.verdict_making import SEVERITIES
from torchlint_assert.verdicts import Verdict, merge


def swayed_in(rulings: Sequence[Ruling]) -> frozenset[Operation]:
    """The findings that cite an unknown option, or that vary with something undecided."""
    forms: dict[Operation, set[object]] = defaultdict(set)
    swayed = set()
    for rule, one in rulings:
        if one.outcome in SEVERITIES:
            operation, origins = (rule.code, one.at.site.key()), list(ancestry(*one.origins))
            if one.at.alternatives:
                forms[operation].add((one.message, *(o.site for o in origins if o.message)))
            is_cited = any(origin.maker is gaps.OPTION for origin in origins)
            if is_cited or one.at.is_conditional or len(forms[operation]) > 1:
                swayed.add(operation)
    return frozenset(swayed)


def premises_in(rulings: Sequence[Ruling]) -> dict[Operation, str]:
    return {
        (rule.code, one.at.site.key()): one.premise
        for rule, one in rulings
        if one.premise and one.outcome is Outcome.WARNING
    }


def against_any_options(judged: Judged, for_any: Judged) -> list[Verdict]:
    """A finding that goes when the options are unknown rests on their defaults."""
    general = {(v.code, v.place): v for v in merge(for_any.verdicts)}
    defaults, result = judged.options, []
    for verdict in judged.verdicts:
        other = general.pop((verdict.code, verdict.place), None)
        premise = for_any.premises.get((verdict.code, verdict.place))
        # Whatever else a user must pass, it is not a count of zero epochs.
        is_sure = premise == LOOP_RUNS.premise or not (
            defaults.needs_arguments or defaults.lacks_a_value
        )
        if verdict.finding and premise and is_sure:
            result.append(verdict)
        elif (
            other is not None
            and other.is_reached
            and not other.is_only_counted
            and not verdict.is_reached
            and other.outcome < Outcome.ERROR
            and (defaults.has_failed or verdict.finding is not None)
        ):
            result.append(other)
        elif verdict.finding is None or (other is not None and other.outcome >= verdict.outcome):
            fix = other and other.finding and other.finding.fix
            result.append(verdict if fix and fix.is_safe else unproven(verdict))
        else:
            result.append(
                _with_default_options(verdict, verdict.finding, judged.is_in_doubt(verdict))
            )
    return result + list(general.values()) if defaults.has_failed else result


def unproven(verdict: Verdict) -> Verdict:
    """Its fix is not known to be safe under other options."""
    finding = verdict.finding
    if finding is None or finding.fix is None:
        return verdict
    return replace(verdict, finding=replace(finding, fix=replace(finding.fix, is_safe=False)))


def _with_default_options(verdict: Verdict, finding: Finding, is_in_doubt: bool) -> Verdict:
    outcome = Outcome.WARNING if is_in_doubt else verdict.outcome
    finding = replace(
        finding,
        severity=SEVERITIES[outcome],
        message=f"with default options, {finding.message}",
        help=f"{finding.help}; if you run it with other options, declare them with --run",
        fix=finding.fix and replace(finding.fix, is_safe=False),
    )
    return replace(verdict, outcome=outcome, finding=finding, reason=gaps.OPTION.reason)
