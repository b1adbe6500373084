"""A text in a data file that is too long for the model."""

import json

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project

TEXTS = [f"note {n}" for n in range(40)]
TEXTS[30] = " ".join(["word"] * 600)
FILES = {
    "notes.txt": "\n".join(TEXTS),
    "notes.csv": "\n".join(["text,label", *(f"{text},{n % 2}" for n, text in enumerate(TEXTS))]),
    "notes.jsonl": "\n".join(json.dumps({"text": text, "label": 0}) for text in TEXTS),
}
SET_UP = """
import json
import pandas as pd
import torch
from datasets import load_dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, pipeline
tokenizer = AutoTokenizer.from_pretrained("roberta-base")
model = AutoModelForSequenceClassification.from_pretrained("roberta-base", num_labels=2)
def run(texts):
    return model(**tokenizer(texts, padding=True, return_tensors="pt", **OPTIONS))
"""
DATASET = """
class Notes(torch.utils.data.Dataset):
    def __init__(self, texts):
        self.texts = texts
    def __len__(self):
        return len(self.texts)
    def __getitem__(self, n):
        return tokenizer(str(self.texts[n]), padding="max_length", **OPTIONS)
Trainer(model, train_dataset=Notes(pd.read_csv("notes.csv").text.values)).train()
"""
MAPPED = """
data = load_dataset("json", data_files="notes.jsonl")["train"]
data = data.map(lambda rows: tokenizer(rows["text"], **OPTIONS), batched={})
Trainer(model, train_dataset=data, processing_class=tokenizer).train()
"""
PROGRAMS = [
    ("run(open('notes.txt').read().splitlines())", "notes.txt", 31),
    ("for line in open('notes.txt'): run(line.strip())", "notes.txt", 31),
    ("run(open('notes.txt').read())", "notes.txt", 1),
    ("run(pd.read_csv('notes.csv')['text'].tolist())", "notes.csv", 32),
    ("run(list(pd.read_csv('notes.csv').text))", "notes.csv", 32),
    ("pd.read_csv('notes.csv').text.apply(run)", "notes.csv", 32),
    ("for _, row in pd.read_csv('notes.csv').iterrows(): run(row['text'])", "notes.csv", 32),
    (
        "run([f\"Note: {json.loads(line)['text']}\" for line in open('notes.jsonl')])",
        "notes.jsonl",
        31,
    ),
    ("pipeline('sentiment-analysis')(open('notes.txt').readlines(), **OPTIONS)", "notes.txt", 31),
    (DATASET, "notes.csv", 32),
    (MAPPED.format(True), "notes.jsonl", 31),
    (MAPPED.format(False), "notes.jsonl", 31),
]


def lint(folder, program, options="{}"):
    for name, content in FILES.items():
        (folder / name).write_text(content + "\n")
    (folder / "main.py").write_text(f"OPTIONS = {options}{SET_UP}{program}\n")
    return linter.assess(linter.lint_program(Project.at(folder), folder / "main.py", []).verdicts)[
        0
    ]


@pytest.mark.parametrize(("program", "file", "row"), PROGRAMS)
def test_the_row_is_cited_and_truncation_cures_it(program, file, row, tmp_path):
    (finding,) = lint(tmp_path, program)
    assert (finding.code, finding.severity.value) == ("TLA307", "error")
    assert (file, row) in [(e.location.path.name, e.location.row) for e in finding.evidence]
    assert lint(tmp_path, program, "{'truncation': True}") == []


@pytest.mark.parametrize(
    "program",
    [
        "run(open('notes.txt').readlines()[:8])",
        "run([line[:200] for line in open('notes.txt')])",
        "run([line for line in open('notes.txt') if len(line.split()) < 100])",
        "run([' '.join(line.split()[:100]) for line in open('notes.txt')])",
        "notes = pd.read_csv('notes.csv'); run(notes[notes.text.str.len() < 500].text.tolist())",
        "run(pd.read_csv('notes.csv').query('label == 1').text.tolist())",
        "for line in open('notes.txt'):\n"
        "    ids = tokenizer(line, return_tensors='pt').input_ids\n"
        "    if len(line) < 500: model(ids)",
        "for line in open('notes.txt'):\n"
        "    ids = tokenizer.encode(line)\n"
        "    if len(ids) > 512: continue\n"
        "    model(torch.tensor([ids]))",
        "for line in open('notes.txt'):\n"
        "    ids = tokenizer.encode(line)\n"
        "    for n in range(0, len(ids), 512): model(torch.tensor([ids[n : n + 512]]))",
        "rows = [tokenizer.encode(line) for line in open('notes.txt')]\n"
        "for ids in [ids for ids in rows if len(ids) <= 512]: model(torch.tensor([ids]))",
        "for line in open('notes.txt'):\n"
        "    ids = tokenizer.encode(line)\n"
        "    del ids[512:]\n"
        "    model(torch.tensor([ids]))",
        "for line in open('notes.txt'):\n"
        "    ids = tokenizer.encode(line)\n"
        "    while len(ids) > 512: ids.pop()\n"
        "    model(torch.tensor([ids]))",
        "for line in open('notes.txt'):\n"
        "    batch = tokenizer(line, return_tensors='pt')\n"
        "    for key in batch: batch[key] = batch[key][:, :512]\n"
        "    model(**batch)",
        "for line in open('notes.txt'):\n    if len(tokenizer.tokenize(line)) < 500: run(line)",
        "for line in open('notes.txt'):\n    if len(tokenizer(line)['input_ids']) < 500: run(line)",
        "run([line for line in open('notes.txt') if len(tokenizer.encode(line)) < 500])",
        "ids = tokenizer(open('notes.txt').read(), return_tensors='pt').input_ids\n"
        "for part in ids.split(512, 1): model(part)",
        MAPPED.format(True).replace(
            "Trainer(", "data = data.filter(lambda row: len(row['input_ids']) < 512)\nTrainer("
        ),
        MAPPED.format(False).replace(
            "Trainer(",
            "data = data.map(lambda row: {'input_ids': row['input_ids'][:512]})\nTrainer(",
        ),
    ],
)
def test_a_text_that_is_left_out_or_cut_is_no_witness(program, tmp_path):
    assert lint(tmp_path, program) == []
