"""Each way to change a container of layers, then each way to read it, against real torch."""

import itertools
import warnings

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project
from torchlint_assert.report.finding import Severity

pytest.importorskip("torch")

# The width of `x` tells which layers it went through. `unseen` is `Grow`, hidden from the linter.
HEAD = """
import copy, torch
from collections import OrderedDict
from torch import nn
class Grow(nn.Module):
    def __init__(self, by):
        super().__init__()
        self.by = by
    def forward(self, x):
        return torch.cat([x, torch.zeros(2, self.by)], 1)
unseen = eval("Grow")
x = torch.zeros(2, 1)
"""
CONTAINERS = [
    "nn.Sequential(Grow(1), Grow(2))",
    "nn.Sequential(OrderedDict(a=Grow(1), b=Grow(2)))",
    "nn.ModuleList([Grow(1), Grow(2)])",
    "nn.ModuleDict({'a': Grow(1), 'b': Grow(2)})",
    "nn.ModuleDict()",
    "nn.Module(); c.a = Grow(1); c.b = Grow(2)",
]
CHANGES = """
    pass | c.add_module('n', new) | c.add_module('b', new) | c.add_module('1', new)
    c.add_module('2', new) | c.register_module('n', new) | c.register_module('1', new)
    nn.Module.add_module(c, 'n', new) | c.add_module(f'n{torch.initial_seed()}', new)
    c.add_module('n', unseen(4)) | c.n = unseen(4) | c.b = unseen(4) | c.b = None | c.n = c.a
    c.n = new | c.b = new | setattr(c, '1', new) | c._modules['n'] = new | c.set_submodule('b', new)
    del c.b | delattr(c, '1') | del c[1] | del c['b'] | c.pop(1) | c.pop('b') | c.clear()
    c[-1] = new | c['n'] = new | c.append(new) | c.append(c[0]) | c.insert(0, new) | c *= 2
    c.update({'n': new}) | c = copy.deepcopy(c); c.add_module('n', new)
"""
READS = """
    x = c(x) | for m in c: x = m(x) | for m in c.children(): x = m(x) | for k in c: x = c[k](x)
    for m in c.values(): x = m(x) | for _, m in c.named_children(): x = m(x) | x = Grow(len(c))(x)
    x = c.b(x) | x = c['b'](x) | x = c[-1](x) | x = getattr(c, '1')(x)
    if 'n' in c: x = Grow(1)(x) | if c: x = Grow(1)(x)
"""


def choices(table):
    return [choice.strip() for line in table.strip().splitlines() for choice in line.split(" | ")]


def real_width(source):
    names = {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(source, names)
    except (AttributeError, LookupError, NotImplementedError, TypeError, ValueError):
        return None
    return names["x"].shape[1]


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_real_width_is_never_an_error(container, tmp_path):
    ran = decided = 0
    program = tmp_path / "program.py"
    for change, read in itertools.product(choices(CHANGES), choices(READS)):
        source = f"{HEAD}new = Grow(4); c = {container}\n{change}\n{read}\n"
        if (width := real_width(source)) is None:
            continue
        program.write_text(f"{source}nn.Linear({width}, 1)(x)\nnn.Linear(99, 1)(x)\n")
        findings = linter.assess(linter.lint_program(Project.at(tmp_path), program, []).verdicts)[0]
        rows = {f.location.row for f in findings if f.severity is Severity.ERROR}
        assert rows <= {source.count("\n") + 2}, f"{change}\n{read}"
        ran += 1
        decided += bool(rows)
    assert decided > ran / 2 > 20, "too few widths are known for this to prove anything"
