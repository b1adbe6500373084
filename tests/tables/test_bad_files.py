"""A file that cannot be read in full never gives a crash or an invented finding, and says why."""

import io
import random
import sys

import pytest

from tests.tables.support import infer, np, pd
from torchlint_assert.domain import gaps
from torchlint_assert.domain.arrays import as_array
from torchlint_assert.domain.values import Const
from torchlint_assert.project import limits
from torchlint_assert.project.data_files import DataFiles
from torchlint_assert.project.quoting import Spellings

CSV = "pd.read_csv('t')['label']"


def saved(save, *values):
    file = io.BytesIO()
    save(file, *values)
    return file.getvalue()


def reason(folder, content, expression):
    (folder / "t").write_bytes(content)
    labels = as_array(infer(folder, f"y = {expression}", ["y"])["y"])
    assert not labels.elements.seen
    return Spellings(lambda: [expression], []).resolve(gaps.why_unknown(labels.origin).reason)


@pytest.mark.parametrize(
    "content, expression, words",
    [
        (b"x;label\n1;9\n", CSV, "t gives no column 'label': check the reader's separator"),
        (b"Labels\nx,label\n1,9\n", CSV, "t gives no column 'label'"),
        (b"x,label\n1,9\n1,2,3\n", CSV, "t has 3 cells on line 3, where 2 are expected"),
        (b'x,label\n1,9\n"a,2\n', CSV, "t has a quote on line 3 that is never closed"),
        (b"x,label\n\xe9,9\n", CSV, "t is not utf-8 text"),
        (b"", CSV, "t is empty"),
        (b"label\n1\n#N/V\n9\n", CSV, "t:3 has text among the numbers of column 'label'"),
        (b"x,label\n1,9\n2", CSV, "t ends in the middle of the row on line 3"),
        (b"label\n9\n", "pd.read_csv('t', thousands=',').label", "`thousands`"),
        (b"label\n9\n", "pd.read_csv('t', encoding='zlib').label", "t is not zlib text"),
        (b"label\n9\n", "pd.read_csv('t', sep='(a+)+b').label", "a pattern that is not followed"),
        (b"label\n9\n", "pd.read_csv('u').label", "u is missing"),
        (b"a,label\n1,9\n2,\n", f"{CSV}.astype(int)", "drop or fill them"),
        (b'{"label": 9}\n{', "pd.read_json('t', lines=True).label", "no JSON record on line 2"),
        (b"[" * 100_000, "pd.read_json('t').label", "t is not one JSON document"),
        (b"PAR1", "pd.read_parquet('t').label", "t is no Parquet file"),
        (saved(np.save, np.array([{}, 9], object)), "np.load('t')", "t holds no plain numbers"),
        (saved(np.save, np.arange(9))[:-8], "np.load('t')", "t is cut short"),
        (b"x,label\n1,9\n", "np.loadtxt('t')", "check its delimiter and header"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_reason_is_given(content, expression, words, tmp_path):
    assert words in reason(tmp_path, content, expression)


def test_parquet_says_how_to_get_pyarrow(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    said = reason(tmp_path, b"x", "pd.read_parquet('t').label")
    assert "`python -m pip install pyarrow`" in said


def test_a_file_past_the_limit_gives_witnesses_and_nothing_more(tmp_path, monkeypatch):
    read = DataFiles.read
    monkeypatch.setattr(DataFiles, "read", lambda self, path, limit=0: read(self, path, 11))
    (tmp_path / "t").write_text("label\n1\n9\n255\n\n0.5\n")
    code = f"y = {CSV}\ncount, classes, top = len(y), y.nunique(), y.max()"
    found = infer(tmp_path, code, ["y", "count", "classes", "top"])
    labels = found.pop("y")
    assert labels.elements.seen == (1, 9)
    assert (labels.elements.high, labels.dtype.name) == (float("inf"), None)
    assert not any(isinstance(value, Const) for value in found.values())


def test_a_small_archive_cannot_unpack_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DATA_BYTES", 100)
    pd.DataFrame({"label": [1] * 200 + [9]}).to_csv(tmp_path / "t.gz", index=False)
    labels = infer(tmp_path, "y = pd.read_csv('t.gz').label", ["y"])["y"]
    assert (labels.elements.seen, labels.elements.high) == ((1,), float("inf"))


FRAME = pd.DataFrame({"label": [2, 0, 1], "text": ["a", "b,c", None]})


@pytest.mark.parametrize(
    "name, make, expression",
    [
        ("t", lambda: FRAME.to_csv().encode(), CSV),
        ("t", lambda: FRAME.to_json().encode(), "pd.read_json('t').label"),
        ("t", lambda: FRAME.to_json(orient="records").encode(), "pd.read_json('t').label"),
        ("t", FRAME.to_parquet, "pd.read_parquet('t').label"),
        ("t", lambda: saved(np.save, np.eye(3)), "np.load('t')"),
        ("t.npz", lambda: saved(np.savez_compressed, np.eye(3)), "np.load('t.npz')['arr_0']"),
        ("t", lambda: b"1 2\n3 4\n", "np.genfromtxt('t')"),
    ],
)
def test_damaged_files_do_not_crash_the_analysis(name, make, expression, tmp_path):
    whole, rng = make(), random.Random(0)
    for _ in range(60):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 10, 34, 44, 57, 91, 255])
        (tmp_path / name).write_bytes(data)
        assert "y" in infer(tmp_path, f"y = {expression}", ["y"])
