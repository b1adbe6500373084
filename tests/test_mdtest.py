"""Runs the Markdown files in `mdtest/`. `docs/architecture.md` describes their format."""

import ast
import re
import runpy
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from torchlint_assert import linter
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.values import NONE, Const, alternatives
from torchlint_assert.engine.model_table import models
from torchlint_assert.project.project import Project
from torchlint_assert.project.runs import Run
from torchlint_assert.report.grouping import one_per_bug
from torchlint_assert.rules.outcome import Outcome

FOLDER = Path(__file__).parent / "mdtest"
BLOCK = re.compile(r"^(?:`(?P<name>[^`\n]+)`:\n\n)?```(?P<info>.*)\n(?P<code>(?:.*\n)*?)```$", re.M)
MARK = re.compile(
    r'# (error|warning): \[(TLA\d+)\](?: "([^"]*)")?|# (fine|undecided)\b(?:: \[(TLA\d+)\])?'
)
REVEALED = re.compile(r"# revealed: (.*)")
GROWS_WITHOUT_RAISING = "TLA501"
revelations = []


@models.function("builtins.reveal", takes_choices=True)
def reveal(it, call):
    place = it.site.locate()
    text = " | ".join(sorted(map(show, alternatives(call.args[0]))))
    if not it.project.data.withholds_data:
        revelations.append((place.path.name, place.row, text))
    return NONE


def show(value):
    if isinstance(value, Const):
        return repr(value.value)
    if not isinstance(value, Array):
        return type(value).__name__
    elements = value.elements
    seen = f" seen {elements.seen[0]:g}..{elements.seen[-1]:g}" if elements.seen else ""
    return f"{value.dtype.name} {value.shape} in [{elements.low:g}, {elements.high:g}]{seen}"


@dataclass
class Case:
    name: str
    page: str
    files: dict = field(default_factory=dict)
    command_lines: list = field(default_factory=list)
    is_runnable: bool = False

    def write(self, root):
        for name, code in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(code)

    def lines(self):
        for name, code in self.files.items():
            for row, line in enumerate(code.splitlines(), 1):
                yield Path(name).name, row, line


def read_cases():
    for page in sorted(FOLDER.glob("*.md")):
        for section in re.split(r"^## ", page.read_text(), flags=re.M)[1:]:
            case = Case(f"{page.stem}: {section.splitlines()[0]}", page.read_text())
            for block in BLOCK.finditer(section):
                if block["info"] == "sh":
                    case.command_lines += map(shlex.split, block["code"].splitlines())
                else:
                    case.files[block["name"] or "main.py"] = block["code"]
                    case.is_runnable |= block["info"] == "py run"
            yield case


CASES = list(read_cases())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_linter_says_what_the_comments_say(case, tmp_path):
    case.write(tmp_path)
    revelations.clear()
    project = Project.at(tmp_path)
    verdicts = []
    for name in case.files:
        runs = [Run(tmp_path / name, tuple(c[1:])) for c in case.command_lines if c[0] == name]
        verdicts += linter.lint_program(project, tmp_path / name, runs, explain_all=True).verdicts
    findings = one_per_bug(linter.assess(verdicts)[0])
    found = {
        (f.location.path.name, f.location.row, f.severity.value, f.code): f.message
        for f in findings
        # Short programs train wrongly in many ways, and only some pages are about that.
        if not f.code.startswith("TLA9") or f.code in case.page
    }
    marks = [(name, row, mark) for name, row, line in case.lines() for mark in MARK.finditer(line)]
    wanted = {(name, row, m[1], m[2]): m[3] or "" for name, row, m in marks if m[1]}
    revealed = {(n, row, m[1]) for n, row, line in case.lines() if (m := REVEALED.search(line))}

    assert marks or revealed or "# silent" in "".join(case.files.values()), "it asserts nothing"
    assert found.keys() == wanted.keys(), found
    for key, words in wanted.items():
        assert words in found[key]
    assert set(revelations) == revealed
    for name, row, mark in marks:
        if mark[4]:
            here = [
                verdict
                for verdict in linter.merge(verdicts)
                if (verdict.location.path.name, verdict.location.row) == (name, row)
                and (not verdict.code.startswith("TLA9") or verdict.code in case.page)
                and mark[5] in (None, verdict.code)
            ]
            # A layer or a position table of unknown size is meant only if it is alone there.
            meant = [verdict for verdict in here if not verdict.is_only_counted] or here
            assert max(verdict.outcome for verdict in meant) is Outcome[mark[4].upper()], (
                name,
                row,
            )


@pytest.mark.parametrize("case", [c for c in CASES if c.is_runnable], ids=lambda case: case.name)
def test_torch_agrees(case, tmp_path, monkeypatch):
    """A program with an error fails on a marked line, and any other runs to its end."""
    torch = pytest.importorskip("torch")
    claims = {(n, row): m[1] for n, row, line in case.lines() if (m := REVEALED.search(line))}

    def reveal_truly(value):
        """A constant that the linter infers must be the real value."""
        caller = sys._getframe(1)
        claim = claims.get((Path(caller.f_code.co_filename).name, caller.f_lineno), "")
        if re.fullmatch(r"-?[\d.]+|'[^']*'|True|False|None", claim):
            assert value == ast.literal_eval(claim)

    names = {
        "torch": torch,
        "nn": torch.nn,
        "F": torch.nn.functional,
        "np": pytest.importorskip("numpy"),
        "pd": pytest.importorskip("pandas"),
        "reveal": reveal_truly,
    }
    case.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", case.command_lines[0] if case.command_lines else ["main.py"])
    torch.manual_seed(0)
    names["np"].random.seed(0)
    failing = {
        (name, row)
        for name, row, line in case.lines()
        if "# error" in line and GROWS_WITHOUT_RAISING not in line
    }
    if not failing:
        runpy.run_path("main.py", names, "__main__")
        return
    with pytest.raises((IndexError, RuntimeError, ValueError)) as raised:
        runpy.run_path("main.py", names, "__main__")
    assert failing & {(Path(entry.path).name, entry.lineno + 1) for entry in raised.traceback}
