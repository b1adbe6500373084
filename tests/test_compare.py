"""`scripts/compare.py`, on a copy of the project whose working tree has lost a rule."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
BUG = "import torch\ntorch.nn.functional.cross_entropy(torch.randn(2, 3), torch.tensor([0, 3]))\n"


def test_it_prints_what_changed_and_lints_each_side_once(tmp_path):
    project, script = tmp_path / "project", tmp_path / "repos" / "study" / "train.py"
    for part in ("torchlint_assert", "rules_docs", "scripts"):
        shutil.copytree(ROOT / part, project / part, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@a.test", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "-m", "start"]):
        subprocess.run([*git, *words], cwd=project, check=True, capture_output=True)
    with (project / "torchlint_assert" / "judging.py").open("a") as module:
        module.write("\nRULES = [rule for rule in RULES if rule.code != 'TLA101']\n")
    script.parent.mkdir(parents=True)
    script.write_text(BUG)

    def compare(*options):
        command = [sys.executable, project / "scripts" / "compare.py", tmp_path / "repos", *options]
        return subprocess.run(command, capture_output=True, text=True)

    first = compare()
    assert first.returncode == 1, first.stdout + first.stderr
    assert "study: errors 1 -> 0, warnings 0, in range 0, broken 1 -> 0," in first.stdout
    assert "  - train.py:2:1: TLA101 error: " in first.stdout
    assert "steps 0" not in first.stdout

    (project / "scripts" / "measured_lint.py").write_text("raise SystemExit('linted again')")
    assert compare().stdout == first.stdout
    assert compare("--new", "HEAD").returncode == 0
    script.write_text(f"{BUG}\n")
    edited = compare()
    assert (edited.returncode, "! old: linted again" in edited.stdout) == (2, True)
