import json
import random
from pathlib import Path

import pytest

from torchlint_assert import linter
from torchlint_assert.project.errors import UsageError
from torchlint_assert.report.baseline import storage

from .support import BUG, IMPORTS, LOSS, RISK, SETUP, notebook

SAMPLE = Path(__file__).with_name("baseline-version-1.json").read_bytes()
"""Users have stored files like it. Never regenerate it: a new version gets a new sample."""
FIT = """class Task:
    def fit(self):
        for x in torch.randn(3, 2, 8):
            loss = F.cross_entropy(net(x), torch.tensor([0, 9]), reduction="sum")

Task().fit()
"""
SAMPLED = {"train.ipynb": notebook(SETUP, FIT), "old/broken.py": 'print "é"\n'}
WRITE, USE = ("--write-baseline", "known.json"), ("--baseline", "known.json")


def entries(folder):
    return json.loads((folder.path / "known.json").read_bytes())["findings"]


def rows(folder):
    return [finding["location"]["row"] for finding in folder.json(*USE)]


def test_only_new_findings_are_reported(folder):
    folder.write({"a.py": BUG})
    result = folder.run(*WRITE)
    assert (result.code, result.out) == (0, "Recorded 1 finding in known.json.\n")
    result = folder.run(*USE)
    assert result.code == 0
    assert result.out.startswith("No findings (1 in the baseline) in 1 file.")
    folder.write({"b.py": BUG})
    assert folder.found(*USE) == ["b.py TLA101"]


def test_the_stored_sample_is_still_read_and_written(folder):
    folder.write({**SAMPLED, "known.json": SAMPLE})
    assert (len(folder.found()), folder.found(*USE)) == (2, [])
    folder.run("--write-baseline", "new.json")
    written = json.loads((folder.path / "new.json").read_bytes())
    stored = json.loads(SAMPLE)
    for entry in (*written["findings"], *stored["findings"]):
        del entry["message"]
    assert written == stored


@pytest.mark.parametrize(
    "changed",
    [
        f"# moved\n\n{SETUP}x = 1\n{FIT}",
        (SETUP + FIT).replace("    ", "\t").replace("\n", "\r\n"),
        SETUP + FIT.replace("fit", "train").replace("loss =", "total ="),
        SETUP
        + FIT.replace("(net(x), ", "(\n  (net( x )),  # scores\n  ")
        .replace('"sum")', "u'sum',\n)")
        .replace("9]", "0x9,]"),
        SETUP.replace("5", "6") + FIT,
    ],
    ids=["moved", "indented", "renamed", "reformatted", "other numbers"],
)
def test_an_entry_survives(folder, changed):
    folder.write({"a.py": SETUP + FIT})
    folder.run(*WRITE)
    folder.write({"a.py": changed})
    assert (folder.found(), folder.found(*USE)) == (["a.py TLA101"], [])


def test_moving_code_does_not_change_the_file(folder):
    folder.write({"a.py": SETUP + FIT, "b.ipynb": notebook(SETUP, FIT)})
    folder.run(*WRITE)
    before = entries(folder)
    folder.write({"a.py": f"\n\n{SETUP}\n{FIT}", "b.ipynb": notebook("md:new", SETUP, FIT)})
    folder.run(*WRITE)
    assert entries(folder) == before
    assert [entry["path"] for entry in before] == ["a.py", "b.ipynb"]


@pytest.mark.parametrize(
    ("changed", "row"),
    [
        (f"{BUG}{LOSS}\n", 5),
        (f"{SETUP}def f():\n    {LOSS}\nf()\n{LOSS}\n", 5),
        (SETUP.replace("net =", f"net = torch.nn.Linear(8, 5)\nx = 1\n{LOSS}\nnet =") + LOSS, 5),
    ],
    ids=["after", "in a function", "before"],
)
def test_a_second_copy_is_the_one_reported(folder, changed, row):
    folder.write({"a.py": BUG})
    folder.run(*WRITE)
    folder.write({"a.py": changed})
    assert rows(folder) == [row]


def test_a_renamed_file_keeps_its_entries(folder):
    folder.write({"a.py": BUG})
    folder.run(*WRITE)
    (folder.path / "a.py").rename("b.py")
    assert folder.found(*USE) == []
    folder.write({"c.py": BUG})
    assert folder.found(*USE) == ["c.py TLA101"]


def test_a_warning_that_becomes_an_error_is_new(folder):
    folder.write({"a.py": RISK})
    folder.run(*WRITE)
    folder.write({"a.py": RISK.replace("from elsewhere import net", "net = torch.nn.Linear(8, 1)")})
    assert folder.found(*USE) == ["a.py TLA201"]


def test_the_key_works_from_any_folder_and_the_option_replaces_it(folder, monkeypatch):
    folder.write({"src/a.py": BUG, "src/b.py": ""})
    folder.configure('baseline = "ci/known.json"')
    assert "ci/known.json: no such file: create it with --write-baseline" in folder.run().err
    assert folder.run("--write-baseline", "ci/known.json").code == 0
    assert folder.run("--write-baseline", "none.json", "src/b.py").code == 0
    monkeypatch.chdir("src")
    assert folder.found() == folder.found("--stdin-filename", "a.py", stdin=BUG) == []
    assert folder.found("--baseline", "../none.json") == folder.found("--isolated") != []


def test_rewriting_replaces_only_what_was_checked(folder):
    folder.write({"a.py": BUG, "b.py": BUG, "gone.py": RISK})
    folder.run(*WRITE)
    (folder.path / "gone.py").unlink()
    folder.write({"a.py": ""})
    assert "holds 1 finding that the code no longer has" in folder.run(*USE, "a.py").out
    assert "no longer" not in folder.run(*USE, "b.py").out
    assert "no longer" not in folder.run(*USE, "--select", "TLA5").out
    assert "kept 1 of files that were not checked" in folder.run(*WRITE, "a.py").out
    assert [entry["path"] for entry in entries(folder)] == ["b.py"]


def test_a_finding_in_the_baseline_is_not_fixed(folder):
    call = "F.cross_entropy(torch.randn(2, 3), torch.tensor([0.0, {}]){})\n"
    folder.write({"a.py": IMPORTS + call.format(1, "")})
    folder.run(*WRITE)
    folder.write({"a.py": IMPORTS + call.format(1, "") + call.format(2, "")})
    assert folder.run("--fix", *USE).code == 0
    fixed = IMPORTS + call.format(1, "") + call.format(2, ".long()")
    assert (folder.path / "a.py").read_text() == fixed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (SAMPLE[:200], "line 10 is not valid JSON"),
        (b"<<<<<<< HEAD\n" + SAMPLE, "merge conflict"),
        (b"\xff\x00\xfe\x01\x80", "cannot be read as JSON"),
        (b"[" * 100_000, "JSON"),
        (b'{"name": "package.json"}', "not a baseline"),
        (SAMPLE.replace(b'"version": 1', b'"version": 2'), "version 2, and this release reads up"),
        (SAMPLE.replace(b'"version": 1', b'"version": true'), "`version`"),
        (SAMPLE.replace(b'"findings"', b'"other"'), "no list of `findings`"),
        (SAMPLE.replace(b'"Task.fit"', b"null"), "entry 2 has no text for `scope`"),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("option", [WRITE, USE])
def test_a_file_that_cannot_be_read_is_named_and_left_alone(folder, content, message, option):
    folder.write({"a.py": BUG, "known.json": content})
    result = folder.run(*option)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("error: baseline known.json: ")
    assert message in result.err
    assert (folder.path / "known.json").read_bytes() == content


@pytest.mark.parametrize("letter", [rb"\u0000", rb"\ud800"])
@pytest.mark.parametrize("option", [WRITE, USE])
def test_a_path_that_no_file_can_have_is_no_crash(folder, letter, option):
    folder.write({"a.py": BUG, "known.json": SAMPLE.replace(b'"path": "', b'"path": "' + letter)})
    result = folder.run(*option)
    assert result.code < 2, result.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(folder, encoding):
    folder.write({**SAMPLED, "known.json": SAMPLE.decode().replace("\n", "\r\n").encode(encoding)})
    assert folder.found(*USE) == []


def test_random_damage_gives_entries_or_a_clear_error(tmp_path):
    chance, file, refused = random.Random(0), tmp_path / "known.json", 0
    for _ in range(500):
        start = chance.randrange(len(SAMPLE))
        junk = chance.choice([b"", b'"', b"[]", b"\\u0000", b"1e999", chance.randbytes(2)])
        file.write_bytes(SAMPLE[:start] + junk + SAMPLE[start + chance.randrange(9) :])
        try:
            assert storage.read(file).entries
        except UsageError:
            refused += 1
    assert 0 < refused < 500


def test_incomplete_results_are_not_recorded(folder, monkeypatch):
    folder.write({"a.py": BUG})
    monkeypatch.setattr(linter, "lint_program", lambda *given, **named: 1 / 0)
    assert folder.run(*WRITE).code == 2
    assert not (folder.path / "known.json").exists()


@pytest.mark.parametrize("other", [["--fix"], ["--diff"], ["--baseline", "other.json"]])
def test_recording_does_not_mix_with_other_work(folder, other):
    assert f"--write-baseline and {other[0]} cannot be used" in folder.run(*WRITE, *other).err
