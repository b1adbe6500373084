"""Lints ways to build a vocabulary without their words, then runs them on awkward ones."""

import itertools
import sys
from types import SimpleNamespace

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project
from torchlint_assert.rules.outcome import Outcome

torch = pytest.importorskip("torch")

HEAD = """
import corpus, torch
from collections import Counter, defaultdict
words, d, names, back, n = corpus.words(), {start}, {names}, {back}, {count}
"""
STARTS = [{}, {"<pad>": 0}, {"<pad>": 1}, {"<pad>": 0, "<unk>": 0}]
GROW = "for w in words:\n  if w not in d:\n"
MISLEADING = [
    "for w in words:\n  if w == 'e':\n    n = 0\n  d[w] = n; n += 1",
    GROW + "    d[w] = n; n += 1\n  if w == 'b':\n    n = 0",
    "names = list(set(words)) * 2; d = {w: i for i, w in enumerate(names)}",
    "names = list(set(words))\nfor i, w in enumerate(names):\n  d[w] = i; d[w + '!'] = i",
]
"""Their keys and numbers are not one for one, so a warning's condition may never hold."""
BUILDS = [
    *MISLEADING,
    GROW + "    names.append(w); d[w] = len(names) - 1\n  if w == 'e':\n    names.clear()",
    "names = sorted(set(words)); d = {w: i for i, w in enumerate(names)}",
    "names = list(words); d = {w: i + 1 for i, w in enumerate(names)}",
    "names += list(set(words)); d = dict(zip(names, range(len(names))))",
    "names = [w.lower() for w in set(words)]; d = {w: i for i, w in enumerate(names)}",
    "names = list(set(words)); d = {w: i for i, w in enumerate(names) if w != 'a'}",
    "names = list(Counter(words)); d.update({w: i + 2 for i, w in enumerate(names)})",
    "names = list(set(words)); d = {**{w: i for i, w in enumerate(names)}, **d}",
    "back = dict(enumerate(words)); d = {w: i for i, w in back.items()}",
    "names = list(set(words))\nfor i, w in enumerate(names):\n  d[w] = i + 1",
    "for w in words:\n  d[w] = len(d)",
    "for w in words:\n  d.setdefault(w, len(d))",
    "for w in words:\n  d[w] = n; back[n] = w; n += 1",
    "for w in words:\n  names.append(w); d[w] = len(names) - 1",
    "for w in words:\n  if w not in d:\n    d[w] = len(d)\n  d[w + '!'] = len(d)",
    "for w in words:\n  if w.lower() not in d:\n    d[w] = len(d)",
    "for w in words:\n  if w in d:\n    d[w] = len(d)\n  else:\n    d[w] = len(d)",
    GROW + "    d[w] = len(d) + 1",
    GROW + "    i = len(d); d[w] = i; back[i] = w",
    GROW + "    d[w] = n; back[n] = w; n += 1",
    GROW + "    back[n] = w; n += 1; d[w] = n",
    GROW + "    d[w] = n; n += 1; n += 1",
    GROW + "    d[w] = n; n += 1\n  else:\n    n -= 1",
    GROW + "    names.append(w); d[w] = len(names) - 1\n  if w == 'b':\n    names.pop()",
    GROW + "    d[w] = len(names); names.append(w)",
    GROW + "    d[w] = len(d)\n  if w == 'b':\n    n = len(d)",
    GROW + "    d[w] = len(d)\n  if w == 'b':\n    d.pop('a', 0)",
    "d = defaultdict(lambda: len(d), d)\nfor w in words:\n  d[w]",
]
ENDINGS = ["", "d['<unk>'] = len(d)", "if '<unk>' not in d:\n  d['<unk>'] = len(d)"]
IDS = "ids = torch.tensor([d[w] for w in corpus.keys(list(d))])"
SIZES = [f"{size} + {k}" for size in ("len(d)", "len(names)", "len(back)", "n") for k in (-1, 0, 1)]
TEXTS = ["a b c d e", "a a b a c b", "A a B b <unk> <pad> c", "<unk> b c d <unk>", "b a c d e f"]
STRIDE = 5
"""Each way meets this share of the starts and endings, to save time."""


def program(start, build, ending):
    head = HEAD.format(
        start=start, names=list(start), back=dict(enumerate(start)), count=len(start)
    )
    return f"{head}{build}\n{ending}\n{IDS}\n"


def fits(code, text, monkeypatch):
    """For each size, whether the ids lie below it."""
    corpus = SimpleNamespace(words=text.split, keys=list)
    monkeypatch.setitem(sys.modules, "corpus", corpus)
    names = {}
    exec(code, names)
    return [int(names["ids"].max()) < eval(size, names) for size in SIZES]


@pytest.mark.parametrize("build", BUILDS)
def test_what_is_said_of_a_vocabulary_holds_for_real_words(build, tmp_path, monkeypatch):
    turn = BUILDS.index(build)
    for number, (start, ending) in enumerate(itertools.product(STARTS, ENDINGS)):
        if (number + turn) % STRIDE:
            continue
        code = program(start, build, ending)
        path = tmp_path / f"main{number}.py"
        path.write_text(code + "".join(f"torch.nn.Embedding({size}, 2)(ids)\n" for size in SIZES))
        verdicts = linter.lint_program(Project.at(tmp_path), path, [], explain_all=True).verdicts
        said = {
            verdict.location.row - code.count("\n") - 1: verdict.outcome
            for verdict in linter.merge(verdicts)
            if verdict.code == "TLA301"
        }
        runs = [fits(code, text, monkeypatch) for text in TEXTS]

        assert sorted(said) == list(range(len(SIZES)))
        for position, outcome in said.items():
            real = [run[position] for run in runs]
            case = f"{code}size: {SIZES[position]}"
            assert outcome is not Outcome.FINE or all(real), case
            assert outcome is not Outcome.ERROR or not any(real), case
            assert outcome is not Outcome.WARNING or not all(real) or build in MISLEADING, case
