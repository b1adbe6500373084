"""Keeps the text of cells and configs, and credentials, out of all that a verdict says."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from torchlint_assert.domain.events import Trace
from torchlint_assert.engine.command_line import Options
from torchlint_assert.project.credentials import masked
from torchlint_assert.project.quoting import Spellings
from torchlint_assert.project.source import Source
from torchlint_assert.report.finding import Evidence
from torchlint_assert.verdicts import Verdict


def spellings(trace: Trace, source: Source, options: Options) -> Spellings:
    settings = [*trace.settings, str(source.home)]
    if run := options.run:
        settings += [*run.arguments, *(value for _, value in run.environment)]
    return Spellings(lambda: trace.code, settings)


def as_shown(evidence: Iterable[Evidence], spelled: Spellings) -> tuple[Evidence, ...]:
    facts = (replace(fact, message=masked(spelled.resolve(fact.message))) for fact in evidence)
    return tuple(dict.fromkeys(facts))


def as_printed(verdict: Verdict, spelled: Spellings) -> Verdict:
    def printed(message: str) -> str:
        return masked(spelled.resolve(message))

    if not (verdict.reason or verdict.evidence or verdict.finding or verdict.account):
        return verdict
    evidence, finding = as_shown(verdict.evidence, spelled), verdict.finding
    if finding is not None:
        message, cure = printed(finding.message), printed(finding.help)
        finding = replace(finding, message=message, help=cure, evidence=evidence)
    if (account := verdict.account) is not None:
        lost = tuple(replace(fact, message=printed(fact.message)) for fact in account.lost)
        verdict = replace(
            verdict, account=replace(account, known=printed(account.known), lost=lost)
        )
    return replace(verdict, reason=printed(verdict.reason), finding=finding, evidence=evidence)
