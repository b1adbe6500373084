"""The programs of `hidden_changes.txt` run to their end, and get no error."""

import multiprocessing
import os
import re
import runpy
import sys
from pathlib import Path

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project
from torchlint_assert.report.finding import Severity

HEAD = """\
import numpy as np, torch, torch.nn.functional as F
from torch import nn
def head(n): F.cross_entropy(torch.randn(2, n), torch.tensor([0, 3]))
def labels(y): F.cross_entropy(torch.randn(len(y), 4), torch.as_tensor(y))
"""
UNSEEN = """\
import torch
STATE = {}
def bump(): STATE["c"]["n"] = 4
def widen_model(model): model.e.weight = torch.nn.Parameter(torch.randn(20, 2))
class Base:
    def __setattr__(self, name, value): object.__setattr__(self, name, value + 1)
class Field:
    def __get__(self, instance, owner): return 4
    def __set__(self, instance, value): pass
class Mod(torch.nn.Module):
    def __call__(self, ids): return self.forward(ids % 3)
class DS(torch.utils.data.Dataset):
    def __getitems__(self, indices): return [self[index] - 1 for index in indices]
class Holder:
    def go(self): self.c["n"] = 4
class Job:
    def __init__(self): self.prepare()
"""
"""An installed package, which only the real run has."""
FILE = re.compile(r"(?ms)^@@ (\S+)\n(.*?)^@@\n")
SECTIONS = Path(__file__).with_name("hidden_changes.txt").read_text().split("\n## ")[1:]
PROGRAMS = dict(section.split("\n", 1) for section in SECTIONS)


def write(folder, program):
    for name, content in [*FILE.findall(program), ("main.py", HEAD + FILE.sub("", program))]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    return folder / "main.py"


def errors(path):
    findings, _ = linter.assess(linter.lint_program(Project.at(path.parent), path, []).verdicts)
    return [finding.message for finding in findings if finding.severity is Severity.ERROR]


def run(path):
    import torch

    torch.set_num_threads(1)
    multiprocessing.set_start_method("fork", force=True)
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    Path("unseen.py").write_text(UNSEEN)
    sys.argv = [path.name]
    runpy.run_path(path.name, run_name="__main__")


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_gets_no_error(name, tmp_path):
    assert errors(write(tmp_path, PROGRAMS[name])) == []


@pytest.mark.parametrize("program", ["head(3)", "labels([4])"])
def test_the_checks_can_fail(program, tmp_path):
    assert errors(write(tmp_path, program))


@pytest.mark.parametrize("name", PROGRAMS)
def test_torch_agrees(name, tmp_path):
    """Each has a process, since some patch Python or torch."""
    if name == "f-chdir" and sys.version_info < (3, 11):
        pytest.skip("contextlib.chdir is new in Python 3.11")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "torch._dynamo"])
    process = context.Process(target=run, args=(write(tmp_path, PROGRAMS[name]),))
    process.start()
    process.join(60)
    assert process.exitcode == 0
