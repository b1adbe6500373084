"""What the runs that a project states add to the one with defaults."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from torchlint_assert.engine.command_line import Options
from torchlint_assert.fixes.agreement import Place
from torchlint_assert.immutable import dataclass
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.runs import BLANK, CannotStart, Run
from torchlint_assert.reruns.alike_runs import AlikeRuns, Conduct
from torchlint_assert.reruns.citing import cited, doubted
from torchlint_assert.rules.outcome import Outcome
from torchlint_assert.verdicts import Verdict

Operation = tuple[str, Place]


@dataclass(frozen=True)
class Judged:
    options: Options
    verdicts: list[Verdict]
    conduct: Conduct
    swayed: frozenset[Operation]
    """The findings on which a required option, which is left unknown, may have a bearing."""
    parts: frozenset[str]
    """The parts of the program that have a finding."""
    premises: dict[Operation, str]
    """The operations that are broken but for an assumption, each with its premise."""

    def is_in_doubt(self, verdict: Verdict) -> bool:
        """Whether the arguments that it must be given may well change this finding."""
        return self.options.needs_arguments or (verdict.code, verdict.place) in self.swayed


@dataclass(frozen=True)
class DiscoveredRuns:
    script: Path
    root: Path
    judge: Callable[[Options], Judged]
    observe: Callable[[Run], Conduct]

    def verdicts(self, runs: Sequence[Run], defaults: Judged) -> Iterator[Verdict]:
        given = defaults.options
        alike = AlikeRuns([r for r in dict.fromkeys(runs) if _is_felt(r, given)], self._observed)
        is_whole = not (given.needs_arguments or given.reads_argv or given.stopped_at)
        if is_whole and not any(v.finding and v.is_reached for v in defaults.verdicts):
            alike.take_those_like(Run(self.script, ()), given, defaults.conduct)
        reached = {(v.code, v.place) for v in defaults.verdicts if v.is_reached}
        known = {_gist(v) for v in defaults.verdicts if v.finding}
        while alike.pending:
            run = alike.pending.pop(0)
            try:
                judged = self.judge(Options(run, uses=set() if alike.pending else None))
            except (CannotStart, Rejected):
                continue
            others = alike.take_those_like(run, judged.options, judged.conduct)
            is_example = BLANK in "".join(run.arguments)
            for verdict in judged.verdicts:
                # A line with a value left open is no run in which something went unchecked.
                is_open = is_example and verdict.outcome is Outcome.UNDECIDED
                if _gist(verdict) in known or (
                    is_open and (verdict.code, verdict.place) in reached
                ):
                    continue
                verdict = cited(verdict, run, others, self.root)
                if run.config and judged.is_in_doubt(verdict):
                    verdict = doubted(verdict, "if the arguments that it needs do not change that")
                yield verdict

    def _observed(self, run: Run) -> Conduct | None:
        try:
            return self.observe(replace(run, is_discovered=True))
        except (CannotStart, Rejected):
            return None


def with_stated(defaults: Options, own: list[Verdict], stated: list[Verdict]) -> list[Verdict]:
    """Without a required option there is no run, so what that leaves undecided gives way."""
    reached = {(v.code, v.place) for v in stated if defaults.lacks_a_value}
    kept = [
        v for v in own if v.outcome is not Outcome.UNDECIDED or (v.code, v.place) not in reached
    ]
    return [*kept, *stated]


def _is_felt(run: Run, defaults: Options) -> bool:
    """Whether the program is seen to read anything that the run gives it."""
    is_asked = not defaults.variables.isdisjoint(dict(run.environment))
    return defaults.is_parsed or defaults.reads_argv or is_asked or run.folder is not None


def _gist(verdict: Verdict) -> tuple[object, ...]:
    """A finding that holds whatever the options are needs no second telling."""
    return verdict.code, verdict.place, verdict.outcome, verdict.finding and verdict.finding.message
