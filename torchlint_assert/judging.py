"""Analyses one program under given options, and turns what the rules say into verdicts."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from torchlint_assert.belief_making import beliefs_of
from torchlint_assert.domain.assumptions import Assumptions, Reliance
from torchlint_assert.domain.events import Trace
from torchlint_assert.engine.command_line import Options
from torchlint_assert.engine.entry_points import analyse
from torchlint_assert.engine.model_table import models
from torchlint_assert.fixes.agreement import Need
from torchlint_assert.privacy import spellings
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.project import Project
from torchlint_assert.project.runs import Run
from torchlint_assert.project_beliefs import Shared
from torchlint_assert.records.replay import Records
from torchlint_assert.reruns.alike_runs import Conduct, conduct
from torchlint_assert.reruns.any_options import premises_in, swayed_in
from torchlint_assert.reruns.covered_files import covered_by
from torchlint_assert.reruns.discovered_runs import Judged
from torchlint_assert.reruns.drafts import Drafted, has_work_at_the_top, is_in_range, nearly_decided
from torchlint_assert.reruns.without_stand_ins import keeping_proofs
from torchlint_assert.rules import gate
from torchlint_assert.rules.gate import Ruling
from torchlint_assert.rules.proof import proven
from torchlint_assert.rules.published_data import naming_datasets
from torchlint_assert.rules.recorded_facts import weighed
from torchlint_assert.rules.registry import RULES, fix_needs
from torchlint_assert.verdict_making import SEVERITIES, verdicts_of
from torchlint_assert.verdicts import Verdict, carrier


class Judge:
    """It also gathers, over all the runs, what the program has to tell other programs."""

    def __init__(
        self,
        project: Project,
        path: Path,
        *,
        explain_all: bool,
        with_accounts: bool,
        for_findings: bool,
    ) -> None:
        """`for_findings` spares the runs that only tell "in range" from "undecided"."""
        self._for_findings = for_findings
        self._project = project
        self._source = project.load(path)
        self._records = Records(project, self._source)
        self._explain_all = explain_all
        self._with_accounts = with_accounts
        self._needs: set[Need] = set()
        self._beliefs: list[Shared] = []
        self.covered: set[Path] = set()

    def judge(self, options: Options, only: frozenset[str] | None = None) -> Judged:
        """With `only`, just those uncalled definitions are tried after the program's own run."""
        assumptions = Assumptions(parts=only)
        trace, rulings = self._analyse(options, assumptions, self._with_accounts)
        conducted = conduct(options.uses, rulings)
        rulings = self._proven(rulings, options, assumptions)
        spelled = spellings(trace, self._source, options)
        verdicts = verdicts_of(trace, rulings, spelled, self._explain_all)
        if only is None:
            self.covered.update(covered_by(trace, self._project))
        # With every option unknown, a call that is out of sight is no news.
        self._needs.update(n for n in fix_needs(trace) if n.value or not options.are_unknown)
        if not options.are_unknown:
            self._beliefs += beliefs_of(trace, self._source.home, spelled)
        swayed = swayed_in(rulings) if options.lacks_a_value else frozenset()
        parts = frozenset(one.at.part for _, one in rulings if one.outcome in SEVERITIES)
        premises = premises_in(rulings)
        trace.release()
        if not (options.are_unknown or self._for_findings):
            verdicts = keeping_proofs(verdicts, assumptions, partial(self._refusing, options))
        return Judged(options, verdicts, conducted, swayed, parts, premises)

    def draft(self) -> Drafted | None:
        """None if all of the file needs a full analysis."""
        options = Options(is_draft=True)
        try:
            trace, rulings = self._analyse(options, Assumptions(), self._with_accounts)
        except (Rejected, RecursionError):
            return None  # Names that are worked out on demand nest deeper than in a full analysis.
        drafted = None
        has_findings = any(one.outcome in SEVERITIES for _, one in rulings)
        if not (has_findings or has_work_at_the_top(trace)):
            in_range = [one.at for _, one in rulings if is_in_range(one)]
            places = {at.site for at in in_range}
            others = [one for one in rulings if one.judgement.at.site not in places]
            spelled = spellings(trace, self._source, options)
            verdicts = verdicts_of(trace, others, spelled, self._explain_all)
            close = nearly_decided(trace, (one.judgement for one in others))
            drafted = Drafted(verdicts, frozenset(at.part for at in (*in_range, *close)))
            self._beliefs += beliefs_of(trace, self._source.home, spelled)
            self._needs.update(fix_needs(trace))
        trace.release()
        return drafted

    def observe(self, run: Run) -> Conduct:
        options = Options(run, uses=set())
        trace, rulings = self._analyse(options, Assumptions(parts=()))
        trace.release()
        return conduct(options.uses, rulings)

    def for_other_programs(self) -> list[Verdict]:
        if not (self._needs or self._beliefs):
            return []
        return [carrier(self._source.home, self._needs, dict.fromkeys(self._beliefs))]

    def _refusing(self, like: Options, refused: frozenset[Reliance]) -> list[Verdict]:
        """The verdicts of the program's own run, without those assumptions."""
        options, assumptions = like.afresh(), Assumptions(refused, parts=())
        trace, rulings = self._analyse(options, assumptions)
        rulings = self._proven(rulings, options, assumptions)
        spelled = spellings(trace, self._source, options)
        verdicts = verdicts_of(trace, rulings, spelled, self._explain_all)
        trace.release()
        return verdicts

    def _analyse(
        self, options: Options, assumptions: Assumptions, keeps_trail: bool = False
    ) -> tuple[Trace, list[Ruling]]:
        draws = self._records.draws(options)
        trace = analyse(
            self._project,
            self._source,
            models,
            options,
            assumptions,
            draws,
            keeps_trail=keeps_trail,
        )
        rulings, stop = weighed(trace, gate.judge(trace, RULES)), options.stopped_at
        if stop is not None and options.run and options.run.is_discovered:
            rulings = [ruling for ruling in rulings if ruling.judgement.at.step <= stop]
        return trace, rulings

    def _proven(self, rulings: list[Ruling], options: Options, made: Assumptions) -> list[Ruling]:
        is_for_findings = self._for_findings or (options.are_unknown and made.parts is not None)
        rulings = proven(
            rulings,
            made,
            partial(self._analyse, options.afresh()),
            with_bounds=not is_for_findings,
            cites_all=self._with_accounts,
        )
        return naming_datasets(rulings, made)
