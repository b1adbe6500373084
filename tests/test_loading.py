"""Models that are loaded on first use must not let one program change another's result."""

from __future__ import annotations

import json
import subprocess
import sys

import pytest

from torchlint_assert.engine.model_table import Models
from torchlint_assert.models.registration import DEFERRED

LIBRARIES = sorted({name for names in DEFERRED.values() for name in names.split()})
OWN_KINDS = ("DictConfig", "encoding")
"""Kinds of value that only deferred models make."""
SNAPSHOTS = """
import json, sys
from torchlint_assert import linter
from torchlint_assert.engine.model_table import NativeClass, models

def snapshot():
    facts = {}
    for table, content in vars(models).items():
        unnamed = "_resolved", "deferred", "patterns", "rows", "signatures", "standalone", "telling"
        if table in unnamed:
            continue
        for key in content:
            value = content[key] if isinstance(content, dict) else None
            parts = [value, *value.slots.values()] if isinstance(value, NativeClass) else [value]
            name = ".".join(key) if isinstance(key, tuple) else key
            facts[f"{name} in {table}"] = list(map(id, parts))
    return facts

for library in sys.argv[1:]:
    before, patterns = snapshot(), len(models.patterns)
    models.lookup(library)
    after = snapshot()
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    for top in ("torch", "torch.nn", "torchvision.models", "timm", "peft", "builtins"):
        names = [f"{top}.{name}" for name in ("BertModel", "BertTokenizer", "BertConfig")]
        changed += [name for name in names if any(p(name) for p in models.patterns[patterns:])]
    print(json.dumps(changed))
print(json.dumps(sorted(sys.modules)))
"""


def changes(*libraries):
    output = subprocess.check_output([sys.executable, "-c", SNAPSHOTS, *libraries], text=True)
    return list(map(json.loads, output.splitlines()))


@pytest.mark.parametrize("library", ["hydra", "datasets", "sklearn", "transformers"])
def test_loading_adds_only_names_that_call_for_it(library):
    """If it fails, add the library to `DEFERRED`, or the module to `_NEVER_DEFERRED`."""
    others = [name for name in LIBRARIES if name != library]
    first, *later, _ = changes(library, *others)
    assert first

    def top(key):
        name = key.split()[0]
        return name if name in LIBRARIES else name.partition(".")[0]

    assert [key for key in first if top(key) not in (*LIBRARIES, *OWN_KINDS)] == []
    assert [key for keys in later for key in keys if top(key) == library] == []
    for count, name in enumerate(others, 1):
        assert [key for keys in later[count:] for key in keys if top(key) == name] == []


def test_nothing_heavy_is_loaded_before_it_is_needed():
    [modules] = changes()
    unneeded = ("config.hydra", "huggingface.trainer", "huggingface.datasets", "sklearn")
    unneeded = {f"torchlint_assert.models.{name}" for name in unneeded}
    assert not {*unneeded, "numpy", "pandas", "yaml", "PIL", "pyarrow"} & {*modules}


LINT = """
import sys
from torchlint_assert.cli import main
try:
    main()
finally:
    print(*sorted({"numpy", "pandas", "PIL", "pyarrow"} & {*sys.modules}), file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("labels", "imported"),
    [
        ("np.array([0, 7])", ""),
        ("pd.read_csv('absent.csv').label.fillna(7).values", ""),
        ("np.array(Image.open('absent.png'))", ""),
        ("[int(line) for line in open('labels.txt')]", ""),
        ("pd.read_csv('labels.txt', names=['label']).label.values", ""),
        ("pd.read_csv('labels.txt', names=['n']).n.clip(1).values", "numpy pandas"),
        ("np.loadtxt('labels.txt', dtype=int)", "numpy"),
    ],
)
def test_a_run_imports_only_the_readers_that_it_needs(tmp_path, labels, imported):
    (tmp_path / "labels.txt").write_text("0\n7\n")
    (tmp_path / "train.py").write_text(
        "import torch, numpy as np, pandas as pd\nfrom PIL import Image\n"
        f"y = torch.tensor({labels})\ntorch.nn.functional.cross_entropy(torch.randn(2, 3), y)\n"
    )
    command = [sys.executable, "-c", LINT, "--no-cache", "train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Operations checked" in done.stdout + done.stderr
    said = done.stderr.splitlines()[-1]
    # pandas loads pyarrow by itself, where that is installed.
    assert said.replace("pandas pyarrow", "pandas") == imported


def test_a_name_cannot_get_a_second_model():
    table = Models()
    first = table.function("dice.draw")(lambda it, call: None)
    table.method("tensor", "roll")(first)
    table.array_property("tensor", "faces")(first)
    cup = table.define("dice.Cup")
    cup.method("shake")(lambda it, cup, call: None)
    for again in (
        lambda: table.function("dice.draw")(first),
        lambda: table.define("dice.Bag", also=["dice.draw"]),
        lambda: table.method("tensor", "roll")(first),
        lambda: table.array_property("tensor", "faces")(first),
        lambda: cup.getter("shake")(lambda it, cup, call: None),
        lambda: cup.class_method("shake")(first),
    ):
        with pytest.raises(ValueError, match="has a model already"):
            again()
