"""Lints a small project, and runs code under a library that patches too much to import here."""

import importlib.util
import os
import subprocess
import sys

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project
from torchlint_assert.rules.outcome import Outcome


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def said(folder):
    """Of the labels in `main.py`: the findings, or else `fine`, `undecided` or `nothing`."""
    verdicts = linter.lint_program(Project.at(folder), folder / "main.py", []).verdicts
    if findings := linter.assess(verdicts)[0]:
        return "; ".join(f"{one.message} ({one.help})" for one in findings)
    outcomes = {one.outcome for one in verdicts if one.code == "TLA101"}
    return "fine" if outcomes == {Outcome.FINE} else "undecided" if outcomes else "nothing"


def run_apart(library, code, folder, **environment):
    """Gives the lines that the code prints after `>`."""
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return [line[2:] for line in done.stdout.splitlines() if line.startswith("> ")]
