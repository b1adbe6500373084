"""The `stub-paths` setting, and what a stub's body means."""

import re

import pytest

from .support import BUG, IMPORTS, ROOT, notebook
from .test_cache import analysed

HEAD = f"""{IMPORTS}
CLASSES = 5

class Head(torch.nn.Module):
    def __init__(self, width, verbose=False, extra=0):
        del verbose
        self.out = torch.nn.Linear(width, CLASSES)

    def forward(self, x, labels, offset=0):
        return F.cross_entropy(self.out(x), labels)

    def describe(self, anything):
        pass

    def prepare(self, x): ...

    @classmethod
    def relabel(cls, y): ...

    @classmethod
    def score(cls, x, y):
        return F.cross_entropy(torch.nn.Linear(8, CLASSES)(x), y)

def unused():
    F.cross_entropy(torch.randn(2, 3), torch.tensor([0, 9]).int())
"""
DATA = "import torch\nx, y = torch.randn(2, 8), torch.tensor([0, 9])\n"
WITH_CLASS_METHOD = (
    "class Own(kit.Head):\n    @classmethod\n    def relabel(cls, y): return y % 5\n"
)
USE = f"{DATA}import kit\nkit.Head(8)(x, y)\n"


@pytest.fixture
def kit(folder):
    folder.configure('stub-paths = ["stubs"]')
    folder.write({"stubs/kit.py": HEAD})
    return folder


def levels(folder, *arguments):
    return [finding["severity"] for finding in folder.json(*arguments)]


def test_the_recipe_works_as_printed(folder):
    page = (ROOT / "docs" / "stubs.md").read_text()
    folder.write(dict(re.findall(r"^`([^`\n]+)`:\n\n```.*\n((?:.*\n)*?)```$", page, re.M)))
    command, printed = re.search(r"```console\n\$ (.*)\n((?:.*\n)*?)```", page).groups()
    result = folder.run(*command.split()[1:])
    assert (result.code, result.out + result.err) == (1, printed)


def test_a_finding_and_its_evidence_are_in_the_users_file(kit):
    kit.write({"train.py": USE})
    result = kit.run()
    assert "train.py:4:1" in result.out
    assert "train.py:4: in the stub of `kit`, " in result.out
    assert "kit.py" not in result.out
    assert "1 error in 1 file" in result.out + result.err


def test_each_call_has_its_own_verdict_and_can_be_silenced(kit):
    calls = "head(x, y)\nhead(x, y % 5)\nhead(x, y + 1)  # noqa: TLA101\n"
    kit.write({"a.ipynb": notebook(DATA, "from kit import *\nhead = Head(8)", calls)})
    assert [(f["cell"], f["location"]["row"]) for f in kit.json()] == [(3, 1)]


@pytest.mark.parametrize("arguments", [[], ["stubs"], ["stubs/kit.py"]])
def test_a_stub_is_neither_linted_nor_fixed(kit, arguments):
    kit.write({"train.py": USE, "narrow.py": USE.replace("(x, y)", "(x, (y % 5).int())")})
    kit.run("--fix", "--unsafe-fixes", *arguments)
    assert (kit.path / "stubs/kit.py").read_text() == HEAD
    assert {line.split()[0] for line in kit.found(*arguments)} - {"narrow.py"} == {"train.py"}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("kit.Head(8, verbose=True, extra=0)(x, y)", ["error"]),
        ("kit.Head(8, extra=5)(x, y)", []),
        ("kit.Head(8, False, 0, 1)(x, y)", []),
        ("kit.Head(8, colour=1)(x, y)", []),
        ("kit.Head(8)(x, y, offset=-5)", []),
        ("import json\nkit.Head(8, **json.loads(input()))(x, y)", ["warning"]),
        ("head = kit.Head(8)\nhead.describe(y)\nhead(x, y)", ["error"]),
        ("head = kit.Head(8)\nhead.prepare(x)\nhead(x, y)", []),
        ("head = kit.Head(8)\nhead.add_classes(5)\nhead(x, y)", []),
        ("class Own(kit.Head):\n    def more(self): return 1\nOwn(8)(x, y)", ["error"]),
        ("class Own(kit.Head):\n    def prepare(self, x): return x\nOwn(8)(x, y)", []),
        (f"{WITH_CLASS_METHOD}Own(8)(x, y)", []),
        (f"{WITH_CLASS_METHOD}Own.score(x, y)", []),
        ("kit.Head.score(x, y)", ["error"]),
        ("head = kit.Head(8)\nif not hasattr(head, 'bias'):\n    head(x, y)", ["warning"]),
    ],
)
def test_only_what_the_stub_handles_is_followed(kit, code, expected):
    kit.write({"train.py": f"{DATA}import kit\n{code}\n"})
    assert levels(kit) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = y", ["error"]),
        ("y = some(y)", []),
        ("y = y if assume('nothing is dropped') else some(y)", ["warning"]),
        ("y = y if certainly(unknown()) else y % 5", []),
        ("escape(y)", []),
        ("y = y if is_known(y) and not overrides(y, 'fit') else y % 5", ["error"]),
    ],
)
def test_helpers(kit, body, expected):
    names = "assume, certainly, escape, is_known, overrides, some, unknown"
    loss = "F.cross_entropy(torch.randn(2, 5), y)"
    stub = f"{IMPORTS}from torchlint_stubs import {names}\ndef fit(y):\n    {body}\n    {loss}\n"
    kit.write({"stubs/kit.py": stub, "train.py": f"{DATA}import kit\nkit.fit(y)\n"})
    assert levels(kit) == expected


@pytest.mark.parametrize("names", ["Head", "*"])
def test_a_package_passes_names_on(folder, names):
    folder.configure('stub-paths = ["stubs"]')
    files = {"stubs/kit/__init__.py": f"from .heads import {names}", "stubs/kit/heads.py": HEAD}
    folder.write({**files, "train.py": USE})
    assert folder.found() == ["train.py TLA101"]


def test_a_program_that_imports_only_a_stubbed_library_is_analysed(kit):
    kit.write({"train.py": "import kit\nkit.unused()\n"})
    assert set(kit.found()) == {"train.py TLA101", "train.py TLA105"}


def test_the_projects_own_module_wins(kit):
    kit.write({"train.py": USE, "kit.py": "def Head(width):\n    return print\n"})
    assert kit.found() == []


def test_a_users_stub_replaces_a_shipped_one(kit):
    kit.write({"stubs/accelerate.py": HEAD, "train.py": USE.replace("kit", "accelerate")})
    assert kit.found() == ["train.py TLA101"]


def test_both_arms_of_a_branch_get_the_same_class(kit):
    arms = "if input():\n    a = kit.Head(8)\nelse:\n    a = kit.Head(8)\n"
    kit.write({"train.py": f"{DATA}import kit\n{arms}if isinstance(a, kit.Head):\n    a(x, y)\n"})
    assert levels(kit) == ["error"]


def test_the_cache_follows_the_stubs(kit, monkeypatch):
    monkeypatch.delenv("TORCHLINT_ASSERT_NO_CACHE")
    (kit.path / "stubs/kit.py").unlink()
    kit.write({"train.py": USE, "other.py": BUG})
    assert analysed(kit) == ["other.py", "train.py"]
    for stub, found in ((HEAD, 2), (HEAD.replace("= 5", "= 10"), 1)):
        kit.write({"stubs/kit.py": stub})
        assert analysed(kit) == ["train.py"]
        assert (analysed(kit), len(kit.found())) == ([], found)
    kit.write({"other/kit.py": HEAD})
    kit.configure('stub-paths = ["other", "stubs"]')
    assert len(kit.found()) == 2


def test_a_stub_as_windows_saves_it(kit):
    kit.write({"stubs/kit.py": HEAD.replace("\n", "\r\n").encode("utf-8-sig"), "train.py": USE})
    assert kit.found() == ["train.py TLA101"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('["absent"]', "`absent` is not a folder"),
        ('["."]', "a folder of their own"),
        ('["broken"]', "kit.py:2: "),
    ],
)
def test_a_bad_setting_is_a_usage_error(folder, setting, words):
    folder.write({"broken/kit.py": "import torch\ndef f(:\n", "train.py": USE})
    folder.configure(f"stub-paths = {setting}")
    result = folder.run()
    assert result.code == 2
    assert words in result.err


def test_facts_of_a_table_that_is_not_shipped_are_no_crash(folder):
    folder.write({"main.py": "import torch, torchlint_stubs\ntorchlint_stubs.facts('other')\n"})
    result = folder.run()
    assert (result.code, result.err) == (0, "")
