"""A finding cites the line of the file that holds the bad value."""

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project

ROWS = "rows = [[int(word) for word in line.split(){}] for line in open('ids.txt')]"


@pytest.mark.parametrize("other", ["1 2 3", "1 2 3 4"], ids=["even", "ragged"])
@pytest.mark.parametrize("pick", ["row[1]", "row[-2]", "row[1:][0]", "max(row)", "sum(row) - 4"])
@pytest.mark.parametrize("clause", ["", " if word != '4'"], ids=["all", "filtered"])
def test_a_value_picked_from_each_row(clause, pick, other, tmp_path):
    lines = [other] * 3000
    lines[2500] = "1 9 3"
    (tmp_path / "ids.txt").write_text("\n".join(lines))
    use = f"torch.nn.Embedding(7, 2)(torch.tensor([{pick} for row in rows]))"
    (tmp_path / "main.py").write_text(f"import torch\n{ROWS.format(clause)}\n{use}\n")

    verdicts = linter.lint_program(Project.at(tmp_path), tmp_path / "main.py", []).verdicts

    (finding,) = linter.assess(verdicts)[0]
    cited = [fact for fact in finding.evidence if fact.message == "this row gives 9"]
    assert [(fact.location.path.name, fact.location.row) for fact in cited] == [("ids.txt", 2501)]
