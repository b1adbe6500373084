"""Texts are worked out when something asks for them, and once for all the analyses."""

import json
import re
from collections import Counter

import pytest

from tests.files.support import compare, write_data
from tests.files.test_idioms import IDIOMS
from tests.tool.support import IMPORTS, Folder
from torchlint_assert.data.rows import ledger, on_demand, packed, reuse, storing

ROWS = 600
HEAD = f"{IMPORTS}import csv, json, re\nimport pandas as pd\n"
LOSS = "F.cross_entropy(torch.randn(len(labels), 4), torch.tensor(labels))\n"
CLEAN = 're.sub("[^a-z0-9 ]", "", {}.lower()).strip()'
DATASET = f"""
class Reviews(torch.utils.data.Dataset):
    def __len__(self):
        return len(rows)
    def __getitem__(self, i):
        return {CLEAN.format('rows[i]["text"]')}.split(), int(rows[i]["label"])
labels = [Reviews()[i][1] for i in range(len(rows))]
"""
JSON_ROWS = 'rows = [json.loads(line) for line in open("d.jsonl")]\n'
READERS = {
    "reader": 'labels = [int(row[-1]) for row in list(csv.reader(open("d.csv")))[1:]]\n',
    "DictReader": 'rows = list(csv.DictReader(open("d.csv")))\n' + DATASET,
    "json": JSON_ROWS + DATASET,
    "split": 'labels = [int(line.split(",")[-1]) for line in open("d.csv").readlines()[1:]]\n',
    "pandas": f"""df = pd.read_csv("d.csv")
df["text"] = df["text"].apply(lambda text: {CLEAN.format("text")})
labels = df[df.label > 0]["label"].tolist()
""",
}
WORDS = """ids = [[len(word) for word in row["text"].lower().split()] for row in rows]
torch.nn.Embedding(99, 2)(torch.tensor(ids))
labels = [row["label"] for row in rows]
"""


@pytest.fixture(autouse=True)
def _from_nothing():
    reuse.forget_all()


@pytest.fixture
def project(tmp_path, monkeypatch):
    names = ["text", *(f"f{n}" for n in range(40)), "label"]
    table = [
        [" ".join(f"Word{row}x{n}!" for n in range(40 + row % 9)), *range(40), row % 5]
        for row in range(ROWS)
    ]
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    folder = Folder(tmp_path.resolve())
    folder.write(
        {
            "d.csv": "".join(",".join(map(str, row)) + "\n" for row in [names, *table]),
            "d.jsonl": "".join(f"{json.dumps(dict(zip(names, r, strict=True)))}\n" for r in table),
        }
    )
    return folder


@pytest.fixture
def stored(monkeypatch):
    """The bytes of each column that is stored."""
    sizes, real = [], storing.stored

    def counting(*args, **options):
        found = real(*args, **options)
        sizes.append(found[1])
        return found

    monkeypatch.setattr(storing, "stored", counting)
    return sizes


@pytest.mark.parametrize("reader", READERS)
def test_a_text_that_reaches_no_contract_is_never_stored(project, stored, reader):
    project.write({"train.py": HEAD + READERS[reader] + LOSS})
    said = project.run().out
    assert "labels reach 4" in said
    assert re.search(r"d\.csv:6|d\.jsonl:5", said)
    assert sum(stored) < ROWS * 100  # The texts have 500 letters.


def test_a_text_that_reaches_a_contract_is_followed(project):
    project.write({"train.py": HEAD + JSON_ROWS + WORDS.replace("99", "11")})
    assert "ids reach 11" in project.run().out


def test_words_that_are_asked_for_past_the_limit_are_unknown(project, monkeypatch):
    monkeypatch.setattr(ledger, "_MOST_BYTES", 300_000)
    project.write({"train.py": HEAD + JSON_ROWS + WORDS + LOSS})
    result = project.run()
    assert "labels reach 4" in result.out
    assert "1 undecided: the data takes more than the limit of 192 MB" in result.out + result.err


@pytest.mark.parametrize("late", [{"text": None, "label": 7}, {"label": 7}, [7]])
def test_a_late_record_of_another_form_is_kept(tmp_path, monkeypatch, late):
    records = [{"text": f"{row}" * 400, "label": 1} for row in range(ROWS)]
    (tmp_path / "d.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in [*records, late]))
    code = """for row in [json.loads(line) for line in open("d.jsonl")]:
    observe(1 if "text" in row else 0)
    if "text" in row:
        observe(1 if row["text"] is None else 0)
"""
    assert compare(code, tmp_path, monkeypatch) == []


@pytest.mark.parametrize("late", [[], ["1"], ["1", "2", "3"], ["a\0b", "9"], ["a\nb", "9"]])
def test_a_late_row_of_a_csv_file_is_kept_as_it_is(late):
    records = [*([str(row), ""] for row in range(11_000)), late, ["last", "4"]]
    assert list(on_demand.by_column(iter(records))) == records


def test_programs_share_the_work_on_a_file(project, stored):
    code = HEAD + JSON_ROWS + WORDS + LOSS
    project.write({"a.py": code, "b.py": f"{code}print()\n"})
    alone = project.run("a.py").out
    large = Counter(size for size in stored if size > ROWS * 100)
    assert set(large.values()) == {1}
    assert project.run("b.py").out == alone.replace("a.py", "b.py")
    assert Counter(size for size in stored if size > ROWS * 100) == large


@pytest.mark.parametrize("limit", [250_000, 600_000, 2_000_000, 2_600_000])
def test_what_ran_before_does_not_move_a_limit(project, monkeypatch, limit):
    project.write({"train.py": HEAD + JSON_ROWS + WORDS + LOSS})
    project.run()
    monkeypatch.setattr(ledger, "_MOST_BYTES", limit)
    after_another = project.run()
    reuse.forget_all()
    first = project.run()
    assert (after_another.out, after_another.err) == (first.out, first.err)


def test_a_program_that_reuses_the_work_still_depends_on_the_file(project, monkeypatch):
    monkeypatch.delenv("TORCHLINT_ASSERT_NO_CACHE")
    code = HEAD + READERS["DictReader"] + LOSS
    project.write({"a.py": code, "b.py": f"{code}print()\n"})
    assert project.run("--jobs", "1").out.count("labels reach 4") == 2
    project.write({"d.csv": (project.path / "d.csv").read_text().replace(",4\n", ",7\n")})
    assert project.run("--jobs", "1").out.count("labels reach 7") == 2


@pytest.fixture(scope="module")
def small_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_data(folder, seed=1, count=45)
    return folder


@pytest.fixture
def all_on_demand(monkeypatch):
    for name in ("_FEWEST_LETTERS", "_SHORTEST_TEXT", "_SHORTEST_FIELD", "_FEWEST_CELLS"):
        monkeypatch.setattr(on_demand, name, 0)
    monkeypatch.setattr(packed, "_MOST_ROWS_PER_CHUNK", 7)
    monkeypatch.setattr(reuse, "_FEWEST_ROWS", 0)


@pytest.mark.parametrize("name", IDIOMS)
@pytest.mark.usefixtures("all_on_demand")
def test_the_linter_sees_as_much_on_demand(name, small_data, monkeypatch):
    for library in re.findall(r"^(?:from|import) (\w+)", IDIOMS[name], re.M):
        pytest.importorskip(library)
    missed = compare(IDIOMS[name], small_data, monkeypatch)
    assert [line for line in missed if not line.endswith("# some")] == []


@pytest.mark.usefixtures("all_on_demand")
def test_a_file_that_is_parsed_twice_gives_records_of_their_own(tmp_path, monkeypatch):
    records = [{"ids": [row], **({"more": 1} if row % 2 else {})} for row in range(40)]
    (tmp_path / "d.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    (tmp_path / "d.csv").write_text("a,b\n" + "".join(f"{row},1\n" for row in range(40)))
    code = """def load():
    return [json.loads(line) for line in open("d.jsonl")], list(csv.DictReader(open("d.csv")))
(old, table), (new, same) = load(), load()
for row in old + table:
    row["ids"] = row["b"] = [99]
observe([row["ids"] for row in new])
observe([int(row["b"]) for row in same])
"""
    assert compare(code, tmp_path, monkeypatch) == []


@pytest.mark.usefixtures("all_on_demand")
def test_a_table_follows_its_texts_on_demand(tmp_path, monkeypatch):
    lines = "".join(f"{' Ab' * (1 + row % 7)} {row},{row % 3}\n" for row in range(4000))
    (tmp_path / "d.csv").write_text(f"text,label\n{lines}Last word of all the long rows in it,9\n")
    code = """import pandas as pd
df = pd.read_csv("d.csv")
df["text"] = df["text"].apply(lambda text: text.lower().strip())
observe([text.count("ab") for text in df[df.label == 9]["text"]])
observe([text.count("ab") for text in df.dropna().iloc[-3:]["text"]])
observe(df["text"].str.split().str.len().tolist())
"""
    assert compare(code, tmp_path, monkeypatch) == []
