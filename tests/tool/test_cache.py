"""The cache may save time, and may do nothing else."""

from __future__ import annotations

import errno
import os
import random
import re
import shutil
import subprocess
import sys
import time
import zlib
from dataclasses import replace
from pathlib import Path

import pytest

from torchlint_assert import linter
from torchlint_assert.check.cache import codec, keys
from torchlint_assert.check.cache.folder import NAME
from torchlint_assert.project import footprint
from torchlint_assert.report.fix import Fix

from .support import BUG, CONFIGURABLE, IMPORTS, LOSS, NARROW, TRAIN, WIDE, notebook

TOOL = (sys.executable, "-m", "torchlint_assert")
FIXABLE = f"{IMPORTS}F.cross_entropy(torch.randn(2, 5), torch.tensor([0, 1], dtype=torch.int32))\n"


@pytest.fixture(autouse=True)
def cache_is_on(monkeypatch):
    monkeypatch.delenv("TORCHLINT_ASSERT_NO_CACHE")


def settle():
    """Files that changed within the clock's last tick are not cached."""
    time.sleep(0.03)


def analysed(folder, *arguments, **options):
    settle()
    return sorted(re.findall(r"analysed (\S+) in", folder.run("-v", *arguments, **options).err))


def entries(folder):
    return sorted((folder.path / NAME).glob("[0-9a-f]*"))


def test_only_what_depends_on_a_change_is_analysed_again(folder):
    folder.write({"model.py": WIDE, "train.py": TRAIN, "other.py": BUG, "bad.py": "x = ("})
    assert analysed(folder) == ["bad.py", "model.py", "other.py", "train.py"]
    assert analysed(folder) == []
    assert folder.run() == folder.run("--no-cache")
    folder.write({"model.py": NARROW, "notes.txt": ""})
    assert analysed(folder) == ["model.py", "train.py"]
    assert analysed(folder, "--select", "TLA2") == analysed(folder, "model.py") == []
    assert len(analysed(folder, "--no-cache")) == 4


ZOO = """import torch
WIDTH = 5
class Unused:
    def forward(self, x):
        return x
"""
"""Of this, a program takes the width and no function."""
FROM_THE_ZOO = f"{IMPORTS}import zoo\nnet = torch.nn.Linear(8, zoo.WIDTH + {{}})\n{LOSS}\n"


@pytest.mark.parametrize("jobs", "12")
def test_an_edit_in_a_function_spares_the_programs_that_use_none_of_that_file(folder, jobs):
    user = "import torch, zoo\nzoo.Unused().forward(torch.ones(1))\nif x: y\n"
    folder.write({"zoo.py": ZOO, "train.py": FROM_THE_ZOO.format(5), "user.py": user})
    assert "train.py" in analysed(folder, "--jobs", jobs)
    for body in ("x += 1\n        return x", "return -x"):
        folder.write({"zoo.py": ZOO.replace("return x", body)})
        assert "user.py" in (again := analysed(folder)) and "train.py" not in again
        assert analysed(folder) == []
    folder.write({"zoo.py": ZOO.replace("5", "4")})
    settle()
    assert folder.found() == ["train.py TLA101"]


BELOW = "def unused():\n    pass\nWIDTH = 5\n"
GROWING = "SIZES = [5]\ndef grow():\n    pass\n"
HANDED_OVER = f"""{IMPORTS}import zoo, elsewhere
elsewhere.run(zoo.grow)
net = torch.nn.Linear(8, zoo.SIZES[-1])
{LOSS}
"""
SWITCHED = "import zoo\ntraining = False\nif training:\n    zoo.unused()\n"
STEP = "import torch; torch.nn.Embedding(3, 2)(torch.tensor([3])).sum().backward()"


@pytest.mark.parametrize(
    ("module", "program", "body"),
    [
        (BELOW, FROM_THE_ZOO.format(0), "a = 1\n    b = 2"),
        (BELOW, FROM_THE_ZOO.format(5), "return ("),
        (BELOW, FROM_THE_ZOO.format(5), "pass\nWIDTH = 1\nfor _ in ():\n    pass\n    "),
        (GROWING, HANDED_OVER, "SIZES.append(10)"),
        (BELOW, SWITCHED, STEP),
    ],
    ids=["cited row", "syntax", "leaves the body", "callback", "behind a switch"],
)
def test_an_edit_in_a_function_that_never_runs_can_still_matter(folder, module, program, body):
    folder.write({"zoo.py": module, "train.py": program})
    analysed(folder, "train.py")
    folder.write({"zoo.py": module.replace("pass", body)})
    assert analysed(folder, "train.py") == ["train.py"]
    assert folder.run("train.py") == folder.run("train.py", "--no-cache")


def test_no_cache_writes_nothing(folder):
    folder.write({"a.py": BUG})
    assert analysed(folder, "--no-cache") == ["a.py"]
    assert not (folder.path / NAME).exists()


def test_a_cached_run_loads_neither_the_parser_nor_the_interpreter(folder):
    folder.write({"a.py": FIXABLE, "b.py": f"{BUG}# noqa\n", "c.ipynb": notebook(BUG, "x = (")})
    settle()
    command = [sys.executable, "-X", "importtime", *TOOL[1:]]
    cold, warm = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert "TLA105" in cold.stdout
    assert warm.stdout == cold.stdout
    for heavy in ("libcst", "torchlint_assert.engine"):
        assert heavy in cold.stderr
        assert heavy not in warm.stderr


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(folder):
    folder.write({"a.py": BUG})
    before = (folder.path / "a.py").stat()
    assert analysed(folder) == ["a.py"]
    folder.write({"a.py": BUG.replace("9", "1")})
    os.utime(folder.path / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    settle()
    assert folder.found() == []


def test_edits_within_one_tick_of_a_coarse_clock_are_seen(folder, monkeypatch):
    monkeypatch.setattr(footprint, "signature", lambda status: str(status.st_size))
    monkeypatch.setattr(footprint, "_FINE_TICK", 60 * 10**9)
    folder.write({"a.py": BUG})
    assert folder.found() == ["a.py TLA101"]
    folder.write({"a.py": BUG.replace("9", "1")})
    assert folder.found() == []


@pytest.mark.parametrize("model", [WIDE, None], ids=["edited", "deleted"])
def test_a_change_during_the_analysis_is_seen_by_the_next_run(folder, monkeypatch, model):
    real = linter.lint_program

    def change_meanwhile(*given, **named):
        verdicts = real(*given, **named)
        folder.write({"model.py": model}) if model else (folder.path / "model.py").unlink()
        settle()
        return verdicts

    folder.write({"model.py": NARROW, "train.py": TRAIN})
    settle()
    with monkeypatch.context() as patch:
        patch.setattr(linter, "lint_program", change_meanwhile)
        assert folder.found("train.py") == ["train.py TLA101"]
    assert folder.found("train.py") == []


def test_standard_input_is_never_mistaken_for_the_file(folder):
    folder.write({"model.py": WIDE, "train.py": TRAIN, "other.py": ""})
    analysed(folder)
    assert folder.found("--stdin-filename", "model.py", stdin=NARROW) == ["train.py TLA101"]
    assert folder.found() == []


def test_another_version_or_reader_starts_afresh(folder, monkeypatch, tmp_path):
    folder.write({"a.py": BUG, "../tool/__init__.py": "", "../site/a_reader.py": ""})
    monkeypatch.setattr("torchlint_assert.__file__", str(tmp_path / "tool/__init__.py"))
    monkeypatch.setattr(keys, "_READERS", ("a_reader",))
    changes = [
        lambda: None,
        lambda: monkeypatch.setattr("torchlint_assert.__version__", "99"),
        lambda: folder.write({"../tool/facts/new.toml": ""}),
        lambda: monkeypatch.syspath_prepend(tmp_path / "site"),
        lambda: folder.write({"../site/a_reader.py": "upgraded = True"}),
        lambda: monkeypatch.setenv("HOME", str(tmp_path)),
        lambda: monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path)),
    ]
    for change in changes:
        change()
        assert (analysed(folder), analysed(folder)) == (["a.py"], [])
    assert len(entries(folder)) == 3


def test_git_ignores_it(folder):
    subprocess.run(["git", "init", "-q"], check=True)
    folder.write({"a.py": BUG})
    analysed(folder)
    assert entries(folder)
    assert subprocess.check_output(["git", "status", "--porcelain"], text=True) == "?? a.py\n"


def test_damage_costs_only_time(folder):
    folder.write({"a.py": FIXABLE})
    analysed(folder)
    expected, [entry], chance = folder.run(), entries(folder), random.Random(0)
    whole = entry.read_bytes()
    seal = whole[:32]
    spoiled = [b"", whole[:40], whole[:-1], seal + zlib.compress(b'[1, 2, {"eval": "3"}]')]
    for place in chance.sample(range(len(whole)), 20):
        spoiled.append(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
    for data in spoiled:
        entry.write_bytes(data)
        assert folder.run() == expected
        assert analysed(folder) == []
    for make in (os.mkfifo, os.mkdir):
        entry.unlink()
        make(entry)
        assert folder.run() == expected
    shutil.rmtree(folder.path / NAME)
    folder.write({NAME: "not a folder"})
    assert folder.run() == expected


@pytest.mark.parametrize("step", ["mkdir", "replace"])
def test_a_folder_that_cannot_be_written_is_no_trouble(folder, monkeypatch, step):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    folder.write({"a.py": BUG})
    settle()
    monkeypatch.setattr(Path, step, refuse)
    assert folder.run() == folder.run("--no-cache")
    assert not entries(folder)


def forge(folder, **changes):
    [entry] = entries(folder)
    data = entry.read_bytes()
    program, lasting = codec.decode(data[32:], Path)
    verdicts = [
        replace(v, finding=replace(v.finding, **changes)) for v in program.verdicts if v.finding
    ]
    entry.write_bytes(data[:32] + codec.encode(replace(program, verdicts=verdicts), lasting))


def test_a_cache_that_was_copied_in_is_not_read(folder, tmp_path):
    folder.write({"a.py": BUG})
    analysed(folder)
    forge(folder, message="forged \x1b[2J")
    assert "forged \\x1b[2J" in folder.run().out
    (folder.path / NAME).rename(tmp_path / "committed")
    shutil.copytree(tmp_path / "committed", folder.path / NAME)
    assert "forged" not in folder.run().out


def test_a_link_in_its_place_is_not_followed(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (folder.path / NAME).symlink_to(tmp_path / "elsewhere")
    folder.write({"a.py": BUG})
    assert analysed(folder) == analysed(folder) == ["a.py"]
    assert not list((tmp_path / "elsewhere").iterdir())


def test_fixes_never_come_from_it(folder):
    folder.write({"a.py": FIXABLE})
    analysed(folder)
    forge(folder, fix=Fix("forged", (), True))
    assert folder.json()[0]["fix"]["message"] == "forged"
    assert "(1 fixed, 0 remaining)" in folder.run("--fix").out
    assert folder.found() == []


def test_old_entries_go_and_nothing_else_does(folder):
    old = [f"{NAME}/{name}" for name in ("0" * 32, f"{'0' * 32}.12.tmp", "mine.txt")]
    folder.write({"a.py": BUG, **dict.fromkeys(old, "")})
    for name in old:
        os.utime(name, (0, 0))
    analysed(folder)
    assert list(map(os.path.exists, old)) == [False, False, True]


def test_runs_at_once_and_a_kill(folder):
    folder.write({f"train{n}.py": BUG for n in range(40)})
    settle()
    command = [*TOOL, "-j1"]
    killed, *others = (subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in "123")
    while killed.poll() is None and not entries(folder):
        time.sleep(0.005)
    killed.kill()
    killed.communicate()
    expected = folder.run("--no-cache").out
    assert [other.communicate()[0] for other in others] == [expected, expected]
    assert folder.run().out == expected
    assert analysed(folder) == []


def labels(source):
    return f"{IMPORTS}{source}\nF.cross_entropy(torch.randn(len(y), 5), torch.tensor(y))\n"


def head(source):
    return f"{IMPORTS}{source}\nnet = torch.nn.Linear(8, n)\n{LOSS}\n"


def hub_config(count):
    return f'{{"model_type": "bert", "vocab_size": {count}}}'


BY_FRAME = "import pandas\ny = [int(open(n).read()) for n in pandas.read_csv('index.csv')['file']]"
PROGRAMS = {
    "train.py": TRAIN,
    "jobs/train.py": TRAIN,
    "train.ipynb": notebook(TRAIN),
    "plain.py": "import helper",
    "options.py": CONFIGURABLE,
    "packaged.py": head("from space.deep.sizes import n"),
    "configured.py": head("import yaml\nn = yaml.safe_load(open('conf.yaml'))['n']"),
    "folders.py": head("import os\nn = len(os.listdir('classes'))"),
    "table.py": labels("import pandas as pd\ny = pd.read_csv('labels.csv')['y'].values"),
    "table_too.py": labels("import pandas as pd\ny = pd.read_csv('labels.csv').y.tolist()"),
    "lines.py": labels("y = [int(line) for line in open('labels.txt')]"),
    "index.py": labels("y = [int(open(n.strip()).read()) for n in open('index.txt')]"),
    "index_too.py": labels("y = [int(open(n.strip()).read()) for n in open('index.txt')]"),
    **dict.fromkeys(["by_frame.py", "by_frame_too.py"], labels(BY_FRAME)),
    "made.py": head(
        "import os\nos.makedirs('classes', exist_ok=True)\nn = len(os.listdir('classes'))"
    ),
    "hub.py": f"{IMPORTS}from transformers import AutoModel\n"
    "AutoModel.from_pretrained('me/tiny')(input_ids=torch.tensor([[1, 70]]))\n",
}
SETTINGS = ["", "src = ['lib']", "runs = ['options.py --classes 3']", "data-roots = ['../store']"]
CHOICES = {
    **dict.fromkeys(
        ["model.py", "model/__init__.py", "jobs/model.py", "src/model.py", "lib/model.py"],
        (NARROW, WIDE, NARROW.replace("5", "6"), "x = ("),
    ),
    "jobs/__init__.py": [""],
    "helper.py": ["x = 1", "import model", "import train"],
    "space/deep/sizes.py": ["n = 3", "n = 4", "n = 10"],
    "conf.yaml": ["n: 3", "n: 4", "n: 10"],
    **{f"classes/{name}/a.png": [""] for name in "abc"},
    **dict.fromkeys(["labels.csv", "../store/labels.csv"], ("y\n0\n4\n", "y\n0\n7\n", "y\n0\n8\n")),
    "labels.txt": ["0\n4\n", "0\n7\n", "0\n8\n"],
    "index.csv": ["file\none.txt\ntwo.txt\n"],
    "index.txt": ["one.txt\ntwo.txt\n"],
    **dict.fromkeys(["one.txt", "two.txt"], ("1", "7", "8")),
    "../hub/models--me--tiny/refs/main": ["a" * 40, "b" * 40],
    **{
        f"../hub/models--me--tiny/snapshots/{name}/config.json": list(map(hub_config, (50, 60, 90)))
        for name in ("a" * 40, "b" * 40)
    },
    "pyproject.toml": [f"[tool.torchlint-assert]\n{table}\n" for table in SETTINGS],
}
COMMANDS = [
    *[()] * 6,
    ("--no-data",),
    ("--data-root", "../store"),
    ("--run", "options.py --classes 4"),
    ("train.py", "jobs"),
    ("options.py", "table.py", "--jobs", "2"),
]


def test_a_program_depends_on_a_file_that_an_earlier_one_has_read(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    folder.write({**PROGRAMS, **{name: CHOICES[name][0] for name in CHOICES}})
    analysed(folder)
    readers = {
        "two.txt": ["by_frame.py", "by_frame_too.py", "index.py", "index_too.py"],
        "labels.csv": ["table.py", "table_too.py"],
        f"../hub/models--me--tiny/snapshots/{'a' * 40}/config.json": ["hub.py"],
    }
    for name, programs in readers.items():
        folder.write({name: CHOICES[name][1]})
        assert analysed(folder) == programs


@pytest.mark.parametrize("seed", range(3))
def test_cached_and_uncached_results_are_always_equal(folder, monkeypatch, tmp_path, seed):
    chance = random.Random(seed)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    folder.write({**PROGRAMS, **{name: chance.choice(CHOICES[name]) for name in CHOICES}})
    outputs, saved = set(), 0
    for _ in range(40):
        changed = chance.sample(sorted(CHOICES), 2)
        for name in changed:
            path = folder.path / name
            path.unlink(missing_ok=True)
            if chance.random() < 0.7:
                folder.write({name: chance.choice(CHOICES[name])})
            elif path.parent.exists() and not any(path.parent.iterdir()):
                path.parent.rmdir()
        for required in (tmp_path / "store", folder.path / "lib"):
            required.mkdir(exist_ok=True)
        if chance.random() < 0.8:
            settle()
        command = chance.choice([*COMMANDS, tuple(filter(os.path.exists, changed))])
        # Forking a process that holds torch is slow, so only one of the commands does it.
        command = ("--jobs", "1", *command)
        cached, fresh = folder.run("-v", *command), folder.run("--no-cache", *command)
        assert (cached.code, cached.out) == (fresh.code, fresh.out), (changed, command)
        assert cached.code < 2, cached.err
        outputs.add(cached.out)
        saved += "come from the cache" in cached.err
    assert min(len(outputs), saved) > 10


def test_a_module_that_is_found_by_its_name_may_come_and_go(folder):
    folder.write({"train.py": TRAIN})
    assert folder.found() == []
    folder.write({"lib/nets/model.py": NARROW})
    assert folder.found() == folder.found("lib/nets/model.py") == ["train.py TLA101"]
    folder.write({"other/model.py": NARROW})
    assert folder.found() == []
