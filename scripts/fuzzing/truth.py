"""Runs a generated program under torch, in many ways, and holds the linter's verdicts against that.

One real run is enough to show a verdict wrong, so no failure that this reports is a guess.
"""

from __future__ import annotations

import ast
import itertools
import random
import re
import sys
import tempfile
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from scripts.fuzzing import unseen
from torchlint_assert import linter
from torchlint_assert.project.project import Project
from torchlint_assert.rules.outcome import Outcome

FILE = "program.py"
# What torch says on a CPU when the contract of a rule is broken.
COMPLAINTS = {
    "TLA101": r"Target \S+ is out of bounds",
    "TLA201": r"all elements of input should be between 0 and 1",
    "TLA202": r"all elements of target should be between 0 and 1",
    "TLA301": r"index out of range in self",
    "TLA302": r"is out of bounds for dimension|Class values must be|tried to access index",
    "TLA401": r"shapes cannot be multiplied",
}
_MOST_LINES = 3000
_MOST_DECISIONS = 12
_RANDOM_RUNS = 24


class _Endless(BaseException):
    pass


@dataclass
class Run:
    decisions: list[int]
    reached: set[int] = field(default_factory=set)
    broken: set[tuple[int, str]] = field(default_factory=set)
    """The row and rule of each contract that broke, even if the program went on."""
    ends_well: bool = False


@dataclass
class Trial:
    errors: int = 0
    in_range: int = 0
    wrong: dict[str, str] = field(default_factory=dict)
    """For each kind of wrong verdict, its row and the run that shows it."""


def broken_rule(error: BaseException) -> str | None:
    return next((code for code, text in COMPLAINTS.items() if re.search(text, str(error))), None)


def run(program: CodeType, decisions: list[int]) -> Run:
    seen, lines = Run(decisions), itertools.count()

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename != FILE:
            return None
        if event == "line":
            seen.reached.add(frame.f_lineno)
            if next(lines) > _MOST_LINES:
                raise _Endless
        elif event == "exception" and (code := broken_rule(argument[1])):
            steps = traceback.walk_tb(argument[2])
            rows = [row for step, row in steps if step.f_code.co_filename == FILE]
            seen.broken.add((rows[-1], code))
        return trace

    unseen.reset(decisions)
    sys.modules["unseen"], before = unseen, sys.gettrace()
    sys.settrace(trace)
    try:
        exec(program, {"__name__": "__main__"})
        seen.ends_well = True
    except (Exception, _Endless):
        pass
    finally:
        sys.settrace(before)
        del sys.modules["unseen"]
    return seen


def runs(code: str) -> Iterator[Run]:
    program, draw = compile(code, FILE, "exec"), random.Random(0)
    short = [list(start) for start in itertools.product(range(3), repeat=3)]
    long = [draw.choices(range(3), [3, 2, 2], k=_MOST_DECISIONS) for _ in range(_RANDOM_RUNS)]
    tried: list[list[int]] = []
    for decisions in (*short, *long):
        padded = decisions + [0] * _MOST_DECISIONS
        if not any(padded[: len(used)] == used for used in tried):
            yield run(program, padded)
            tried.append(padded[: len(padded) - len(list(unseen.decisions))])


def verdicts(code: str) -> list[linter.Verdict]:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, FILE).resolve()
        path.write_text(code, encoding="utf-8")
        said = linter.lint_program(Project.at(path.parent), path, [], explain_all=True).verdicts
    return linter.merge(said)


def trial(code: str) -> Trial:
    try:
        said = verdicts(code)
    except Exception as error:
        return Trial(wrong={"crash": repr(error)})
    claims = [
        (verdict, verdict.location.row)
        for verdict in said
        if verdict.location
        and (
            verdict.outcome is Outcome.ERROR
            or (verdict.outcome is Outcome.FINE and verdict.is_contract)
        )
    ]
    errors = sum(verdict.outcome is Outcome.ERROR for verdict, _ in claims)
    found = Trial(errors, len(claims) - errors)
    real_runs = list(runs(code)) if claims else []
    uncalled = _uncalled_rows(code, real_runs)
    for real in real_runs:
        for verdict, row in claims:
            where = f"{verdict.code} on line {row}, with the decisions {real.decisions[:8]}"
            if verdict.outcome is Outcome.FINE:
                if (row, verdict.code) in real.broken:
                    found.wrong.setdefault('false "in range"', where)
            elif _refutes_error(real, row, verdict.is_reached and row not in uncalled):
                found.wrong.setdefault("false error", where)
    return found


def _uncalled_rows(code: str, real_runs: list[Run]) -> set[int]:
    reached = set().union(*(real.reached for real in real_runs))
    bodies = (
        range(node.lineno + 1, (node.end_lineno or 0) + 1)
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.FunctionDef)
    )
    return {row for rows in bodies if reached.isdisjoint(rows) for row in rows}


def _refutes_error(real: Run, row: int, is_reached: bool) -> bool:
    """An error in a function that nothing is seen to call says only that a call would fail."""
    if not real.ends_well or any(row == broken for broken, _ in real.broken):
        return False
    return not real.broken and (is_reached or row in real.reached)


def shrunk(code: str, kind: str) -> str:
    """The program without what the wrong verdict does not need."""
    start = 0
    while True:
        for number, smaller in itertools.islice(enumerate(_smaller(code)), start, None):
            if _compiles(smaller) and kind in trial(smaller).wrong:
                code, start = smaller, max(number - 1, 1)
                break
        else:
            if not start:
                return code
            start = 0


def _smaller(code: str) -> Iterator[str]:
    """With one statement left out, or replaced by a block of its own."""
    tree = ast.parse(code)
    for node in list(ast.walk(tree)):
        for block in _blocks(node):
            for index, statement in reversed(list(enumerate(block))):
                if isinstance(statement, ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal):
                    continue
                whole = block[:]
                for stand_in in ([], *_blocks(statement)):
                    block[index : index + 1] = stand_in
                    block[:] = block or [ast.Pass()]
                    if (smaller := ast.unparse(tree) + "\n") != code:
                        yield smaller
                    block[:] = whole


def _blocks(node: ast.AST) -> list[list[ast.stmt]]:
    found = (getattr(node, name, None) for name in ("body", "orelse", "finalbody"))
    return [block for block in found if isinstance(block, list) and block]


def _compiles(code: str) -> bool:
    try:
        return bool(compile(code, FILE, "exec"))
    except SyntaxError:
        return False
