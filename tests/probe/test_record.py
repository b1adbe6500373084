"""`probe --record` on real runs, and what the linter then decides without the data."""

from __future__ import annotations

import json
import pickle

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project as Linted
from torchlint_assert.project.runs import Run
from torchlint_assert.records.storage import NAME

from .support import HEADER, LIGHTNING_MODULE, Project

DATA = """
import pickle

class Rows(Dataset):
    def __init__(self, path="train.pkl"):
        self.rows = pickle.load(open(path, "rb"))
    def __len__(self):
        return len(self.rows)
    def __getitem__(self, i):
        return torch.tensor(self.rows[i][0]), self.rows[i][1]

net = nn.Linear(3, 7)
optimizer = torch.optim.SGD(net.parameters(), 0.1)

def step(x, y):
    optimizer.zero_grad()
    F.cross_entropy(net(x), y).backward()
    optimizer.step()
"""
LOOP = DATA + "for x, y in DataLoader(Rows(), 4, shuffle=True):\n    step(x, y)\n"


def save(project: Project, labels, name="train.pkl") -> None:
    (project.path / name).write_bytes(pickle.dumps([([0.5, 1.5, 2.5], y) for y in labels]))


def record(project: Project, source: str, *options: str, labels=(*range(7),) * 4) -> str:
    save(project, labels)
    project.write(source)
    result = project.text("--record", *options, "train.py")
    assert result.code == 0, result.err
    (project.path / "train.pkl").unlink()
    return result.err


def loaders(project: Project) -> list[dict]:
    return json.loads((project.path / NAME).read_text())["loaders"]


def edit(project: Project, old: str, new: str, name="train.py") -> None:
    file = project.path / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def verdicts(project: Project, *arguments: str, name="train.py", code="TLA101") -> list:
    script = project.path / name
    runs = [Run(script, arguments)] if arguments else []
    found = linter.merge(linter.lint_program(Linted.at(project.path), script, runs).verdicts)
    return sorted((v for v in found if v.code == code), key=lambda v: v.place)


def outcomes(project: Project, *arguments: str, **options) -> list[str]:
    return [verdict.outcome.name for verdict in verdicts(project, *arguments, **options)]


def assert_decides(project: Project, name="train.py") -> None:
    assert outcomes(project, name=name) == ["FINE"]
    edit(project, "Linear(3, 7)", "Linear(3, 6)", name)
    assert outcomes(project, name=name) == ["ERROR"]


def test_a_record_decides_until_the_data_code_changes(project: Project) -> None:
    said = record(project, LOOP)
    assert "batch[0]: (4, 3) float32\n" in said
    assert "batch[1]: (4,) int64 in 0 to 6" in said
    assert "range" not in loaders(project)[0]["fields"]["batch[0]"]
    assert_decides(project)
    (verdict,) = verdicts(project)
    assert verdict.is_recorded
    assert verdict.finding.evidence[0].location.path.name == NAME
    edit(project, "self.rows[i][1]", "self.rows[i][1] - 1")
    (verdict,) = verdicts(project)
    assert (verdict.outcome.name, verdict.is_recorded) == ("UNDECIDED", False)
    assert "record again" in verdict.reason


LOOPS = {
    "enumerate and tqdm": """
from tqdm import tqdm
for epoch in range(2):
    bar = tqdm(DataLoader(Rows(), 4), desc=f"{epoch}")
    for n, (x, y) in enumerate(bar):
        step(x, y)
        bar.set_postfix(weight=net.weight.sum().item())
""",
    "drop_last": """
for x, y in DataLoader(Rows(), 5, shuffle=True, drop_last=True):
    step(x, y)
""",
    "generator": """
def batches():
    rows = pickle.load(open("train.pkl", "rb"))
    while rows:
        chunk, rows = rows[:4], rows[4:]
        yield torch.tensor([r[0] for r in chunk]), torch.tensor([r[1] for r in chunk])
for x, y in batches():
    step(x, y)
""",
    "stream": """
class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        for x, y in pickle.load(open("train.pkl", "rb")):
            yield {"x": torch.tensor(x), "y": y}
for batch in DataLoader(Stream(), 4, num_workers=1):
    step(batch["x"], batch["y"])
""",
    "object": """
class Pack:
    def __init__(self, rows):
        self.x, self.y = torch.utils.data.default_collate(rows)
for batch in DataLoader(Rows(), 4, collate_fn=Pack):
    step(batch.x, batch.y)
""",
    "comprehension": """
[step(*batch) for batch in DataLoader(Rows(), 4)]
""",
    "next": """
loader = DataLoader(Rows(), 4, shuffle=True)
batches = iter(loader)
for _ in range(20):
    try:
        x, y = next(batches)
    except StopIteration:
        batches = iter(loader)
        x, y = next(batches)
    step(x, y)
""",
    "cycle": """
import itertools
for n, (x, y) in enumerate(itertools.cycle(DataLoader(Rows(), 4))):
    step(x, y)
    if n > 30:
        raise SystemExit
""",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_loops(project: Project, loop: str) -> None:
    record(project, DATA + LOOPS[loop])
    assert_decides(project)
    edit(project, '"train.pkl"', '"other.pkl"')
    for code in ("TLA101", "TLA401"):
        (verdict,) = verdicts(project, code=code)
        assert (verdict.outcome.name, "record again" in verdict.reason) == ("UNDECIDED", True)


@pytest.mark.parametrize("loop", LOOPS)
def test_a_scan_gives_bounds(project: Project, loop: str) -> None:
    record(project, DATA + LOOPS[loop], "--scan", labels=[0, 1] * 20 + [6, 2, 3, 4, 5])
    assert_decides(project)


def test_steps_give_witnesses_but_no_bounds(project: Project) -> None:
    said = record(project, LOOP, "--steps", "1", labels=[6, 0] * 2)
    assert "without bounds" in said
    (verdict,) = verdicts(project)
    assert verdict.outcome.name == "UNDECIDED"
    assert "--scan" in verdict.reason
    assert outcomes(project, code="TLA401") == ["UNDECIDED"]
    edit(project, "Linear(3, 7)", "Linear(3, 6)")
    assert outcomes(project) == ["ERROR"]


def test_a_short_run_keeps_a_whole_record_that_it_agrees_with(project: Project) -> None:
    record(project, LOOP)
    whole = loaders(project)
    record(project, LOOP, "--steps", "1")
    assert loaders(project) == whole


@pytest.mark.parametrize(
    "loop",
    [
        "for x, y in DataLoader(Rows(), 4):\n    step(x, y)\n    break",
        "for _, (x, y) in zip(range(2), DataLoader(Rows(), 4, shuffle=True)):\n    step(x, y)",
        """
weights = torch.utils.data.WeightedRandomSampler([1e9] * 27 + [1e-9], 28)
for x, y in DataLoader(Rows(), 4, sampler=weights):
    step(x, y)
""",
    ],
)
def test_samples_that_were_not_drawn_are_not_taken_to_fit(project: Project, loop: str) -> None:
    record(project, DATA + loop, labels=[0] * 27 + [6])
    edit(project, "Linear(3, 7)", "Linear(3, 6)")
    assert outcomes(project) != ["FINE"]


def test_a_scan_hands_the_script_a_bad_batch(project: Project) -> None:
    save(project, [0, 1] * 20 + [9])
    result = project.run(LOOP.replace(", shuffle=True", ""), "--record", "--scan")
    assert (result.code, result.only["code"]) == (1, "TLA101")
    assert loaders(project)[0]["fields"]["batch[1]"]["values"] == [0, 1, 9]


PICKS = {
    "a helper": """
def run(loader, head):
    for x, y in loader:
        F.cross_entropy(head(x), y)
run(make("train.pkl"), net)
run(make("few.pkl"), small)
""",
    "a name": """
both = {"train": make("train.pkl"), "few": make("few.pkl")}
for phase in ("train", "few"):
    for x, y in both[phase]:
        F.cross_entropy((net if phase == "train" else small)(x), y)
""",
    "a counter": """
for task, loader in enumerate([make("train.pkl"), make("few.pkl")]):
    for x, y in loader:
        F.cross_entropy([net, small][task](x), y)
""",
}


@pytest.mark.parametrize("way", PICKS)
def test_the_loaders_of_one_loop_are_kept_apart(project: Project, way: str) -> None:
    save(project, [0, 1], "few.pkl")
    helper = "small = nn.Linear(3, 2)\ndef make(path):\n    return DataLoader(Rows(path), 4)\n"
    record(project, DATA.partition("def step")[0] + helper + PICKS[way])
    assert sorted(one["fields"]["batch[1]"]["range"] for one in loaders(project)) == [
        [0, 1],
        [0, 6],
    ]
    assert_decides(project)


def test_runs_and_scripts_have_entries_of_their_own(project: Project) -> None:
    options = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--data", default="train.pkl")
parser.add_argument("--token")
args = parser.parse_args()
"""
    source = options + LOOP.replace("Rows()", "Rows(args.data)")
    save(project, [0, 1], "few.pkl")
    project.write(LOOP.replace("Rows()", "Rows('few.pkl')"), "other.py")
    project.text("--record", "other.py")
    record(project, source)
    said = project.text("--record", "train.py", "--data", "few.pkl", "--token", "s3cret").err
    assert "declare it" in said
    assert [one["script"] for one in loaders(project)] == ["other.py", "train.py", "train.py"]
    assert "s3cret" not in (project.path / NAME).read_text()
    assert_decides(project)
    assert outcomes(project, "--data", "few.pkl") == ["FINE"]
    assert outcomes(project, "--data", "new.pkl") == ["UNDECIDED"]
    # A lapsed entry is replaced, and not kept beside the new one.
    record(project, source.replace("4, shuffle", "2, shuffle"))
    assert len(loaders(project)) == 3


def test_a_variable_is_a_setting_unless_it_holds_a_path(project: Project) -> None:
    save(project, range(7))
    for name, value, expected in (("SET", "train", "UNDECIDED"), ("HOME_OF", ".", "FINE")):
        path = f"os.environ.get({name!r}, 'x') + {'.pkl' if name == 'SET' else '/train.pkl'!r}"
        project.write("\nimport os" + LOOP.replace("Rows()", f"Rows({path})"))
        run = project.python(
            "-m", "torchlint_assert", "probe", "--record", "train.py", **{name: value}
        )
        assert run.returncode == 0, run.stderr
        assert outcomes(project) == [expected]


def test_a_checkout_may_lack_a_file_that_describes_the_data(project: Project) -> None:
    project.write('{"size": 4}', "data/meta.json", header=False)
    size = "json.load(open('data/meta.json'))['size']"
    record(project, "\nimport json" + LOOP.replace("Rows(), 4", f"Rows(), {size}"))
    edit(project, "4", "2", "data/meta.json")
    assert outcomes(project) == ["UNDECIDED"]
    (project.path / "data/meta.json").unlink()
    assert_decides(project)


def test_what_is_traced_wins(project: Project) -> None:
    rows = "[(torch.ones(3), int(line)) for line in open('labels.txt')]"
    project.write("0\n6\n", "labels.txt", header=False)
    record(project, LOOP.replace("Rows()", rows))
    edit(project, "6", "5", "labels.txt")
    edit(project, "Linear(3, 7)", "Linear(3, 6)")
    assert [(v.outcome.name, v.is_recorded) for v in verdicts(project)] == [("FINE", False)]
    (project.path / "labels.txt").unlink()
    assert [(v.outcome.name, v.is_recorded) for v in verdicts(project)] == [("ERROR", True)]


def test_no_text_and_no_idle_value_is_stored(project: Project) -> None:
    (project.path / "extra.pkl").write_bytes(pickle.dumps({"mallory": 31337, "note": "diabetic"}))
    source = LOOP.replace("[i][1]", "[i][1], pickle.load(open('extra.pkl', 'rb')), 27182")
    said = record(project, source.replace("for x, y in", "for x, y, _, _ in"))
    stored = json.dumps([one["fields"] for one in loaders(project)])
    assert not [word for word in ("mallory", "31337", "diabetic", "27182") if word in said + stored]
    assert_decides(project)


@pytest.mark.parametrize("options", [[], ["--scan"]])
def test_the_probe_warns_of_a_batch_that_contradicts(project: Project, options: list[str]) -> None:
    record(project, LOOP.replace(", shuffle=True", ""), labels=[0, 1, 2])
    before = (project.path / NAME).read_bytes()
    save(project, [2, 1] * 10)
    assert project.probe(*options, "train.py").findings == []
    save(project, [2, 1] * 10 + [5])
    result = project.probe(*options, "train.py")
    assert (result.code, result.only["code"]) == (1, "TLA012")
    assert result.only["message"] == "batch[1] holds 5, but the record says 0 to 2"
    assert (project.path / NAME).read_bytes() == before


def test_a_damaged_file_stops_the_probe_before_the_script(project: Project) -> None:
    project.write("\nprint('ran')")
    project.write("{", NAME, header=False)
    result = project.text("--record", "train.py")
    assert (result.code, result.out, (project.path / NAME).read_text()) == (2, "", "{")


def test_a_notebook(project: Project) -> None:
    save(project, range(7))
    project.write_notebook(HEADER, DATA, "%%time\n" + LOOP.removeprefix(DATA))
    assert project.text("--record", "train.ipynb").code == 0
    assert_decides(project, "train.ipynb")


def test_a_loop_in_a_module_leaves_no_compiled_file(project: Project) -> None:
    project.write(
        DATA + "def fit(loader):\n    for x, y in loader:\n        step(x, y)\n", "work.py"
    )
    record(project, "\nfrom work import *\nfit(DataLoader(Rows(), 4))")
    assert not list(project.path.rglob("work*.pyc"))
    assert outcomes(project) == ["FINE"]


def test_ranks_are_merged(project: Project) -> None:
    save(project, [0, 6] * 8)
    shared = """
torch.distributed.init_process_group("gloo")
rows = Rows()
for x, y in DataLoader(rows, 4, sampler=torch.utils.data.DistributedSampler(rows, shuffle=False)):
    step(x, y)
"""
    project.write(DATA + shared)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
    run = project.python(*launcher, "-m", "torchlint_assert", "probe", "--record", "train.py")
    assert run.returncode == 0, run.stderr
    assert loaders(project)[0]["fields"]["batch[1]"]["values"] == [0, 6]
    assert not list(project.path.glob(".torchlint-*"))
    assert_decides(project)


@pytest.mark.parametrize("options", [[], ["--scan"]])
def test_lightning(project: Project, options: list[str]) -> None:
    pytest.importorskip("lightning")
    save(project, [0, 1] * 10 + [2], "val.pkl")
    module = """
trainer = L.Trainer(max_epochs=1, logger=False, enable_checkpointing=False)
trainer.fit(Module(nn.Linear(3, 7)), DataLoader(Rows(), 4), DataLoader(Rows("val.pkl"), 4))
"""
    record(project, DATA.partition("net = ")[0] + LIGHTNING_MODULE + module, *options)
    assert outcomes(project) == ["FINE", "FINE"]
    edit(project, "Linear(3, 7)", "Linear(3, 6)")
    assert outcomes(project) == ["ERROR", "FINE"]


def test_the_transformers_trainer(project: Project) -> None:
    pytest.importorskip("transformers")
    source = """
import pickle, transformers as tf
def collate(rows):
    ids = nn.utils.rnn.pad_sequence([torch.arange(1, 50 * y + 3) for _, y in rows], True)
    return {"input_ids": ids, "labels": ids.masked_fill(ids == 0, -100)}
config = tf.GPT2Config(vocab_size=303, n_positions=302, n_embd=4, n_layer=1, n_head=1)
args = tf.TrainingArguments("out", per_device_train_batch_size=4, report_to=[], save_strategy="no")
rows = pickle.load(open("train.pkl", "rb"))
tf.Trainer(tf.GPT2LMHeadModel(config), args, collate, rows).train()
"""
    record(project, source, "--scan", labels=[0, 1, 2, 6, 0, 0, 0, 0])
    codes = "TLA101", "TLA301", "TLA307"
    assert [outcomes(project, code=code) for code in codes] == [["FINE"]] * 3
    edit(project, "vocab_size=303, n_positions=302", "vocab_size=302, n_positions=301")
    assert [outcomes(project, code=code) for code in codes[1:]] == [["ERROR"]] * 2


def test_what_another_user_left_among_the_ranks_is_not_loaded(tmp_path, monkeypatch) -> None:
    from torchlint_assert.probe.record import meeting

    monkeypatch.setattr(meeting.ranks, "count", lambda: 1)
    seen = meeting.Seen({}, is_complete=True)
    assert meeting.Meeting(tmp_path, 0, "plan").join(seen) == seen
    monkeypatch.setattr(meeting.os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(PermissionError, match="another user"):
        meeting.Meeting(tmp_path, 0, "plan").join(seen)
