"""Data that is too much to follow leaves a check undecided, and the reason says why."""

import pytest

from torchlint_assert import linter
from torchlint_assert.data.rows import ledger
from torchlint_assert.models.files import opened, text
from torchlint_assert.project.data_files import DataFiles

from .support import BUG, IMPORTS

TRAIN = f"""{IMPORTS}
lines = open("train.txt").readlines()
ids = [[len(word) for word in line.split()[1:]] for line in lines]
torch.nn.Embedding(99, 2)(torch.tensor(ids))
labels = torch.tensor([int(line[0]) for line in lines])
F.cross_entropy(torch.randn(len(labels), 2), labels)
"""
DATA = "".join(f"{row % 3} {' '.join(f'w{row}x{n}' for n in range(90))}\n" for row in range(50))


@pytest.fixture
def project(folder):
    folder.write({"train.py": TRAIN, "train.txt": DATA})
    return folder


def test_within_the_limits_all_is_decided(project):
    assert "1 in range, 1 broken, 0 undecided" in _said(project.run())


@pytest.mark.parametrize(
    ("limit", "value", "named"),
    [("_MOST_BYTES", 200_000, "192 MB"), ("_MOST_WORK", 3_000, "20,000,000 values")],
)
def test_the_texts_pass_a_limit_and_the_labels_are_still_checked(
    project, monkeypatch, limit, value, named
):
    monkeypatch.setattr(ledger, limit, value)
    said = _said(project.run())
    assert "labels reach 2" in said
    assert f"1 undecided: the data takes more than the limit of {named} to follow" in said


def test_the_passes_of_a_loop_count_once(folder, monkeypatch):
    """Each pass pads with another unknown value, so none finds the columns of the one before."""
    code = f"""{IMPORTS}
padded, labels = [], []
for line in open("train.txt"):
    padded.append([torch.randn(3)] * (4000 + int(line)))
    labels.append(int(line))
ids = [len(one) for one in padded]
torch.nn.Embedding(4002, 2)(torch.tensor(ids))
"""
    folder.write({"train.py": code, "train.txt": "0\n1\n2\n" * 100})
    monkeypatch.setattr(ledger, "_MOST_WORK", 110_000)  # One pass takes 75,000.
    assert "ids reach 4002" in folder.run().out


def test_padding_counts_a_byte_for_each_item(folder, monkeypatch):
    code = f"""{IMPORTS}
ids = [[int(n) for n in line.split()] for line in open("train.txt")]
padded = [(row + [0] * (1000 - len(row)))[:999] for row in ids]
torch.nn.Embedding(2, 2)(torch.tensor(padded))
"""
    folder.write({"train.py": code, "train.txt": "0\n1 1\n2\n" * 100})
    monkeypatch.setattr(ledger, "_MOST_BYTES", 4 * 300 * 1000)
    assert "ids reach 2" in folder.run().out


@pytest.mark.parametrize(
    ("items", "limit"),
    [("f", "40 lines"), ("f.read()", "40 letters"), ("f.read().split()", "40 parts")],
)
def test_a_file_that_is_cut_short_names_the_limit_that_it_met(folder, monkeypatch, items, limit):
    code = f"""{IMPORTS}
f = open("train.txt")
torch.nn.Embedding(9999, 2)(torch.tensor([len(item) for item in {items}]))
"""
    folder.write({"train.py": code, "train.txt": DATA})
    monkeypatch.setattr(opened, "MOST_LINES", 40)
    monkeypatch.setattr(text, "MOST_LINES", 40)
    assert f"train.txt is read only up to the size limit of {limit}\n" in _said(folder.run())


def test_data_that_memory_cannot_hold_is_left_out_for_one_run(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(DataFiles, "read", _out_of_memory)
        result = project.run()
    assert result.code == 0
    assert "train.txt is not read, since memory ran out" in _said(result)
    assert "labels reach 2" in project.run().out


def test_code_that_memory_cannot_hold_is_no_internal_error(folder, monkeypatch):
    folder.write({"train.py": BUG})
    monkeypatch.setattr(linter, "lint_program", _out_of_memory)
    said = _said(folder.run())
    assert "memory ran out while following it" in said
    assert "internal error" not in said


def _out_of_memory(*_, **__):
    raise MemoryError


def _said(result):
    return result.out + result.err
