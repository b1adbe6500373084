"""Checkpoints whose files are in the project, or in the local HuggingFace cache."""

import json

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project
from torchlint_assert.report.grouping import one_per_bug

IMPORTS = (
    "import torch\n"
    "from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer\n"
)
CONFIG = {
    "architectures": ["BertForSequenceClassification"],
    "model_type": "bert",
    "id2label": {"0": "a", "1": "b", "2": "c"},
    "max_position_embeddings": 16,
    "vocab_size": 7,
}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "dog"]
CLASSIFY = "AutoModelForSequenceClassification.from_pretrained({!r})(labels=torch.tensor([0, {}]))"
COMMIT = "0123456789abcdef" * 2 + "01234567"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def save(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if name == "vocab":
            (folder / "vocab.txt").write_text("\n".join(content) + "\n")
        else:
            text = content if isinstance(content, str) else json.dumps(content, indent=2)
            (folder / f"{name}.json").write_text(text)


def lint(project, *lines):
    (project / "main.py").write_text(IMPORTS + "\n".join(lines) + "\n")
    verdicts = linter.lint_program(Project.at(project), project / "main.py", []).verdicts
    return one_per_bug(linter.assess(verdicts)[0])


def summary(findings):
    return [(finding.severity.value, finding.code) for finding in findings]


def test_the_head_of_a_local_checkpoint_is_cited(project):
    save(project / "tuned", config=CONFIG)
    assert lint(project, CLASSIFY.format("tuned", 2)) == []
    (finding,) = lint(project, CLASSIFY.format("./tuned", 3))
    assert finding.message == "labels reach 3, but the checkpoint's head has 3 outputs"
    assert ("config.json", 6) in [(e.location.path.name, e.location.row) for e in finding.evidence]


def test_the_tables_of_a_local_checkpoint(project):
    save(project / "tuned", config=CONFIG)
    call = "AutoModel.from_pretrained('tuned')(torch.randint(0, {}, (2, {})))"
    assert lint(project, call.format(7, 16)) == []
    assert summary(lint(project, call.format(8, 16))) == [("error", "TLA301")]
    assert summary(lint(project, call.format(7, 17))) == [("error", "TLA307")]


@pytest.mark.parametrize(
    "change",
    [
        {"auto_map": {"AutoModel": "own.Model"}},
        {"model_type": "deberta-v2", "position_biased_input": False},
        {"model_type": "not-known"},
    ],
)
def test_a_configuration_that_lifts_the_limit(project, change):
    save(project / "tuned", config=CONFIG | change)
    assert lint(project, "AutoModel.from_pretrained('tuned')(torch.randint(0, 7, (2, 99)))") == []


def test_a_local_folder_hides_a_well_known_name(project):
    save(project / "bert-base-uncased", config=CONFIG)
    assert lint(project, CLASSIFY.format("bert-base-uncased", 2)) == []


@pytest.mark.parametrize(
    "saving",
    [
        "AutoModel.from_pretrained(name).save_pretrained('./runs/best')",
        "AutoModel.from_pretrained(name).save_pretrained(folder)",
        "build().save_pretrained('runs/best')",
        "import transformers as t; t.Trainer(model, t.TrainingArguments('runs')).train()",
    ],
)
def test_a_folder_that_the_program_saves_to_is_not_read(project, saving):
    save(project / "runs" / "best", config=CONFIG)
    assert summary(lint(project, CLASSIFY.format("runs/best", 5))) == [("error", "TLA102")]
    assert lint(project, saving, CLASSIFY.format("runs/best", 5)) == []


@pytest.mark.parametrize(
    "setting", ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE", "cache_dir"]
)
def test_each_way_to_name_the_cache(project, tmp_path, monkeypatch, setting):
    cache = project / "downloads" if setting == "cache_dir" else tmp_path / "elsewhere"
    stored = cache / "models--someone--tuned"
    save(stored / "snapshots" / COMMIT, config=CONFIG)
    (stored / "refs").mkdir()
    (stored / "refs" / "main").write_text(COMMIT)
    line = CLASSIFY.format("someone/tuned", 3)
    assert lint(project, line) == []
    monkeypatch.delenv("HF_HUB_CACHE")
    if setting == "cache_dir":
        line = line.replace("tuned'", "tuned', cache_dir='./downloads'")
    else:
        monkeypatch.setenv(setting, str(cache))
    assert summary(lint(project, line)) == [("error", "TLA102")]


@pytest.mark.parametrize(
    ("name", "other", "is_covered"),
    [
        ("./weights", "model.save_pretrained(settings.folder)", True),
        ("./weights", "print('no model is written')", False),
        ("./my-gpt2", "OUTPUT_DIR = 'my-gpt2'", True),
        ("./my-gpt2", "Model.from_pretrained('./my-gpt2', output_attentions=True)", False),
        ("./my-gpt2", "model.save_pretrained('elsewhere')", False),
    ],
)
def test_another_program_may_have_saved_the_tokens(project, name, other, is_covered):
    (project / "prepare.py").write_text(other)
    found = lint(
        project,
        f"AutoTokenizer.from_pretrained({name!r}).add_tokens(['<turn>'])",
        f"AutoModel.from_pretrained({name!r})(**load())",
    )
    assert summary(found) == ([] if is_covered else [("warning", "TLA306")])


def test_the_cache_is_read_through_its_links(project, tmp_path):
    assert lint(project, CLASSIFY.format("someone/tuned", 3)) == []
    stored = tmp_path / "cache" / "models--someone--tuned"
    save(stored / "blobs", config=CONFIG)
    (stored / "refs").mkdir()
    (stored / "refs" / "main").write_text(COMMIT)
    (stored / "snapshots" / COMMIT).mkdir(parents=True)
    (stored / "snapshots" / COMMIT / "config.json").symlink_to("../../blobs/config.json")
    assert summary(lint(project, CLASSIFY.format("someone/tuned", 3))) == [("error", "TLA102")]
    other = CLASSIFY.format("someone/tuned", 3).replace("')(", "', revision='v2')(")
    assert lint(project, other) == []


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[1, 2]",
        "{",
        "[" * 100_000,
        '{"id2label": 3, "num_labels": "x", "vocab_size": -1, "model_type": [], "__class__": 1}',
        '{"model": {"vocab": [[], 3]}, "added_tokens": [4], "added_tokens_decoder": {"x": 1}}',
    ],
)
def test_malformed_files_give_no_error(project, content):
    save(project / "tuned", config=content, tokenizer=content, tokenizer_config=content)
    call = "AutoModel.from_pretrained('tuned')(**AutoTokenizer.from_pretrained('tuned')('cat'))"
    assert lint(project, call) == []


def test_a_local_vocabulary_says_which_words_are_new(project):
    save(project / "tuned", config=CONFIG, vocab=WORDS)
    lines = (
        "tokenizer = AutoTokenizer.from_pretrained('tuned')",
        "tokenizer.add_tokens(['{0}'])",
        "AutoModel.from_pretrained('tuned')(**tokenizer('a {0}', return_tensors='pt'))",
    )
    assert lint(project, *(line.format("dog") for line in lines)) == []
    (finding,) = lint(project, *(line.format("fox") for line in lines))
    assert finding.message.startswith("the added token `fox` has id 7")


def test_a_saved_tokenizer_that_outgrew_the_model(project):
    tokens = {word: number for number, word in enumerate(WORDS)}
    save(project / "base", config=CONFIG | {"max_position_embeddings": 64})
    save(
        project / "words",
        tokenizer={"model": {"vocab": tokens}, "added_tokens": [{"id": 7, "content": "<pad>"}]},
        tokenizer_config={"pad_token": "<pad>", "model_max_length": 64},
    )
    call = "AutoModel.from_pretrained('base')(**AutoTokenizer.from_pretrained('words')(text, {}))"
    assert summary(lint(project, call.format("return_tensors='pt'"))) == [("warning", "TLA308")]
    padded = call.format("padding='max_length', return_tensors='pt'")
    assert summary(lint(project, padded)) == [("error", "TLA301")]
