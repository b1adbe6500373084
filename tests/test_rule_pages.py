"""Each linter rule's page tells the truth: its examples are linted, and run under real torch."""

import re
from pathlib import Path

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project
from torchlint_assert.report import catalog
from torchlint_assert.rules.registry import RULES

ROOT = Path(__file__).parent.parent
CODES = [rule.code for rule in RULES if not rule.code.startswith("TLA0")]
NEED_CUDA = {"TLA205"}


def examples(code):
    page = catalog.lookup(code).page
    bad, good = re.findall(r"```python\n(.*?)```", page.partition("## Example")[2], re.S)[:2]
    raised = re.search(r"(?:Torch|Python) raises `([^`]+)`\. Use instead", page)
    return bad, good, raised and raised[1]


def codes_in(source, folder):
    (folder / "example.py").write_text(source)
    verdicts = linter.lint_program(Project.at(folder), folder / "example.py", []).verdicts
    return [finding.code for finding in linter.assess(verdicts)[0]]


def run(source):
    pytest.importorskip("torch").manual_seed(0)
    for library in re.findall(r"^from (torchvision|PIL)\b", source, re.M):
        pytest.importorskip(library)
    names = {}
    exec(source, names)
    return names


@pytest.mark.parametrize("code", CODES)
def test_only_the_bad_example_is_reported(code, tmp_path):
    bad, good, _ = examples(code)
    assert codes_in(bad, tmp_path) == [code]
    assert codes_in(good, tmp_path) == []


@pytest.mark.parametrize("code", CODES)
def test_torch_does_what_the_page_says(code):
    bad, good, raised = examples(code)
    if code in NEED_CUDA:
        pytest.skip("tests/probe/test_pages.py runs it under `probe --cpu`")
    try:
        cured = run(good)
    except OSError:
        if "from_pretrained" not in good:
            raise
        pytest.skip("the example's tokenizer cannot be downloaded")
    if raised is not None:
        with pytest.raises((AssertionError, IndexError, RuntimeError, ValueError), match=raised):
            run(bad)
    elif code.startswith("TLA9"):
        assert not run(bad)["loss"].equal(cured["loss"])
    else:
        assert run(bad)["model"].weight.equal(cured["model"].weight)
