"""The `check` command, from request to exit code."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

from torchlint_assert.check.baselines import Baselines
from torchlint_assert.check.cache import Cache
from torchlint_assert.check.fixing import Fixing
from torchlint_assert.check.request import Request
from torchlint_assert.check.scheduling import Scheduler
from torchlint_assert.check.scope import Exclusion, Scope, choose
from torchlint_assert.check.survey import Survey, Surveyor
from torchlint_assert.fixes import diffs
from torchlint_assert.project import document
from torchlint_assert.project.commands.index import declared_runs
from torchlint_assert.project.data_files import DataOptions
from torchlint_assert.project.errors import UsageError
from torchlint_assert.project.paths import absolute, shown
from torchlint_assert.project.workspace import Workspace
from torchlint_assert.report.closing import closing_lines, diff_line, fixable_lines
from torchlint_assert.report.console import Console
from torchlint_assert.report.exit_code import ExitCode
from torchlint_assert.report.finding import Finding
from torchlint_assert.report.output import Output, default_format, echo_bytes
from torchlint_assert.report.policy import VOCABULARY, fails, lists_undecided
from torchlint_assert.report.report import Report
from torchlint_assert.report.selection import Layer
from torchlint_assert.report.text import count, plain

_STDIN = Path("-")
_CHUNK = 2**20


def run_check(request: Request) -> ExitCode:
    """Raises `UsageError`."""
    _check_options(request)
    console = Console(quiet=request.quiet, verbose=request.verbose)
    paths, piped = _inputs(request)

    def open_workspace(overlay: Mapping[Path, bytes]) -> Workspace:
        return Workspace(
            VOCABULARY,
            paths,
            config=request.config,
            isolated=request.isolated,
            overlay={**piped, **overlay},
            data=DataOptions(request.data_roots, not request.no_data),
        )

    workspace = open_workspace({})
    home = _common_folder(paths)
    settings = workspace.settings(home)
    fallback = "full" if request.statistics else settings.output_format or default_format()
    output = Output(
        request.output_format or fallback, request.output_file, request.quiet, request.statistics
    )
    runs = declared_runs(request.runs, workspace, home)

    scope = choose(workspace, Exclusion(request.exclude, request.force_exclude), paths, piped, runs)
    if not (scope.files or scope.readers) and any(map(os.path.isdir, scope.paths)):
        console.warning("no Python file or notebook was found")
    for script in sorted(
        {run.script for run in runs} - scope.files - scope.importers - scope.readers
    ):
        name = shown(script, workspace.cwd)
        console.warning(f"--run has no effect: {name} is not checked, and imports nothing that is")
    selection = Layer(request.select, request.extend_select, request.ignore)
    baselines = Baselines(workspace, scope, request.baseline, request.write_baseline)
    # No edit ever rests on what a file in the project says was found earlier.
    edits = request.fix or request.diff
    fail_on = request.fail_on or settings.fail_on
    lists = request.show_undecided or lists_undecided(settings, request.fail_on)
    scheduler = Scheduler(
        None if request.no_cache or edits else Cache.unless_switched_off(),
        request.jobs,
        edits,
        lists,
    )
    surveyor = Surveyor(open_workspace, scope, selection, baselines, console, scheduler)
    survey = surveyor.survey(workspace)

    # A program that crashed the analysis cannot say what it needs of the code that it shares.
    crashed = survey.analysis.crashed
    fixing = Fixing(surveyor, survey, unsafe=request.unsafe_fixes)
    if edits and not crashed:
        fixing.run()
    elif edits:
        console.warning("nothing is fixed, because an analysis did not finish")
    if request.diff:
        failed = _show_diff(fixing, output)
    elif request.write_baseline:
        _record(request.write_baseline, survey, baselines, output)
        failed = False
    else:
        if request.fix:
            fixing.save(but=piped)
        takes_stdout = request.fix and bool(piped)
        if takes_stdout:
            _pass_on(piped, fixing)
        findings = _report(
            fixing, scope, request, output, sys.stderr if takes_stdout else sys.stdout
        )
        failed = fails(findings, fail_on)
    if crashed:
        return ExitCode.TROUBLE
    return ExitCode.FINDINGS if failed and not request.exit_zero else ExitCode.CLEAN


def _check_options(request: Request) -> None:
    others = {"--fix": request.fix, "--diff": request.diff}
    if request.baseline and request.write_baseline:
        others["--baseline"] = absolute(request.baseline) != absolute(request.write_baseline)
    for flag, is_given in others.items():
        if request.write_baseline and is_given:
            raise UsageError(f"--write-baseline and {flag} cannot be used together")
    files = [
        os.path.realpath(file) for file in (request.output_file, request.write_baseline) if file
    ]
    if len(set(files)) < len(files):
        raise UsageError("--output-file and --write-baseline name the same file")
    if request.diff and request.statistics:
        raise UsageError("--diff and --statistics cannot be used together")


def _report(
    fixing: Fixing, scope: Scope, request: Request, output: Output, stream: TextIO
) -> list[Finding]:
    survey, findings = fixing.survey, fixing.remaining()
    closing = _closing(survey, scope, findings, fixing.fixed)
    closing += fixable_lines(findings, unsafe=request.unsafe_fixes)
    output.write(Report(findings, survey.files, closing), stream)
    return findings


def _closing(
    survey: Survey, scope: Scope, findings: Sequence[Finding], fixed: Sequence[Finding] = ()
) -> list[str]:
    lines = closing_lines(
        findings,
        survey.analysis.tally,
        files=len(scope.files),
        importers=len(scope.importers),
        readers=len(survey.analysis.readers),
        silenced=len(survey.silenced),
        baselined=len(survey.baselined),
        fixed=fixed,
        are_listed=survey.sight.policy.lists_undecided,
    )
    for copy in scope.vendored:
        name = plain(shown(copy, survey.workspace.cwd))
        lines.append(f"{name} is taken for the library {copy.name}: name it to lint it too.")
    if survey.outdated:
        lines.append(
            f"The baseline holds {count(survey.outdated, 'finding')} that the code no longer has: "
            "update it with --write-baseline."
        )
    if survey.analysis.crashed:
        lines.append("These results are incomplete, because an analysis did not finish.")
    return lines


def _show_diff(fixing: Fixing, output: Output) -> bool:
    diff = "".join(
        diffs.unified(path, shown(path, Path.cwd()), rewrite.old, rewrite.new)
        for path, rewrite in sorted(fixing.rewrites.items())
    )
    output.write_diff(diff, diff_line(len(fixing.fixed), len(fixing.rewrites), fixing.remaining()))
    return bool(diff)


def _record(file: Path, survey: Survey, baselines: Baselines, output: Output) -> None:
    if survey.analysis.crashed:
        raise UsageError(f"{file} is not written, because the results are incomplete")
    unchecked, undecided = baselines.record(survey.findings, survey.sight)
    kept = [f"{unchecked:,} of files that were not checked"] if unchecked else []
    kept += [f"{undecided:,} that this run could not decide"] if undecided else []
    line = f"Recorded {count(len(survey.findings), 'finding')} in {plain(str(file))}"
    line += f", and kept {' and '.join(kept)}." if kept else "."
    output.write(Report([], survey.files, [line]), sys.stdout)


def _pass_on(piped: Mapping[Path, bytes], fixing: Fixing) -> None:
    """An editor replaces its buffer with our output, so all of the input must come back."""
    for path, data in piped.items():
        rewrite = fixing.rewrites.get(path)
        echo_bytes(rewrite.new if rewrite else data)
        if len(data) > document.byte_limit(path):
            while rest := sys.stdin.buffer.read(_CHUNK):
                echo_bytes(rest)


def _inputs(request: Request) -> tuple[list[Path], dict[Path, bytes]]:
    """The absolute paths to check, and the content of the one that is standard input."""
    on_disk = [path for path in request.paths if path != _STDIN]
    for path in on_disk:
        if not os.path.lexists(path):
            raise UsageError(f"{path}: no such file or folder")
    piped = {}
    if request.stdin_filename or _STDIN in request.paths:
        if sys.stdin is None:
            raise UsageError("there is no standard input: name the file")
        name = absolute(request.stdin_filename or _STDIN)
        piped[name] = sys.stdin.buffer.read(document.byte_limit(name) + 1)
    return [*map(absolute, on_disk), *piped] or [Path.cwd()], piped


def _common_folder(paths: Sequence[Path]) -> Path:
    """Its settings decide what holds for the whole run: the format, and what fails."""
    try:
        common = Path(os.path.commonpath(paths))
    except ValueError:  # On Windows, paths on several drives.
        return Path.cwd()
    return common if os.path.isdir(common) else common.parent
