"""No damage to a file makes the linter fail."""

import json
import random

import pytest

from tests.files.support import HEADER, write_data
from tests.files.test_idioms import IDIOMS
from torchlint_assert import linter
from torchlint_assert.project.project import Project

ODD = [None, True, "", "x", -1, 1.5, float("nan"), 10**400, [], {}, [[]], {"a": {}}, [None, "x"]]


def damaged_value(value, draw):
    if draw.random() < 0.04:
        return draw.choice(ODD)
    if isinstance(value, dict):
        return {k: damaged_value(v, draw) for k, v in value.items() if draw.random() > 0.02}
    return [damaged_value(v, draw) for v in value] if isinstance(value, list) else value


def damaged(path, draw):
    text = path.read_text()
    if path.suffix == ".json" and draw.random() < 0.8:
        return json.dumps(damaged_value(json.loads(text), draw))
    lines = text.splitlines(keepends=True)
    cut = draw.randrange(len(text) + 1)
    noise = draw.choice(["\n", '"', "\0", "nan", "9" * 5000, "1e999", " ", "\ufeff"])
    return draw.choice(["", "\n", "".join(lines[:1]), text[:cut], text[:cut] + noise + text[cut:]])


@pytest.mark.parametrize("seed", range(3))
def test_damaged_files_give_no_crash(seed, tmp_path):
    draw = random.Random(seed)
    write_data(tmp_path, seed, 12)
    for path in sorted(path for path in tmp_path.rglob("*") if path.is_file()):
        path.write_text(damaged(path, draw))
    for name, code in IDIOMS.items():
        (tmp_path / "main.py").write_text(HEADER + code)
        verdicts = linter.lint_program(Project.at(tmp_path), tmp_path / "main.py", []).verdicts
        assert linter.assess(verdicts)[0] == [], name
