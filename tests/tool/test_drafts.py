"""A module of a large package is drafted first, which must change nothing that the user sees."""

import pytest

from torchlint_assert.project import parsing
from torchlint_assert.reruns import drafts

HEAD = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
PACKAGE = {
    "zoo/__init__.py": "from . import others, plugin\nfrom .blocks import *\n",
    "zoo/others/__init__.py": "".join(f"from .m{n} import *\n" for n in range(55)),
    **{f"zoo/others/m{n}.py": f"def other{n}():\n    return {n}\n" for n in range(55)},
    "zoo/plugin.py": "from .sizes import SIZES\nSIZES['head'] = 10\n",
    "zoo/optional.py": "try:\n    from .blocks import Base\nexcept ImportError:\n    Base = None\n",
    "zoo/stated.py": "import lib\nY = lib.load()  # torchlint: assume Y is (2,) int64 in 0..9\n",
    "zoo/steps.py": f"""{HEAD}class Learner(nn.Module):
    def step(self, x, y):
        return F.binary_cross_entropy(self(x), y)
""",
    "zoo/acts.py": """ACTS = {}
def register(function):
    ACTS[function.__name__] = function
    return function
@register
def relu(): ...
def get(name):
    if name not in ACTS:
        raise KeyError(name)
    return ACTS[name]
""",
    "zoo/heads.py": f"""{HEAD}HEADS = []
def register(cls):
    HEADS.append(cls)
    return cls
@register
class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = nn.Linear(8, 5)
    def forward(self, x):
        return self.last(x)
def build(number):
    return HEADS[number]()
width = 5
FIRST = width
width = 10
""",
    "zoo/sizes.py": """import os
SIZES = {"head": 5}
SIZES.update(body=8)
if os.environ.get("SMALL") or True:
    WIDTH = 3
if __name__ == "__main__":
    WIDTH = 100
""",
    "zoo/blocks.py": f"""{HEAD}from . import sizes
def documented(thing):
    thing.__doc__ = "".join(str(n) for n in range(9))
    return thing
def linear(width):
    return nn.Linear(8, width)
def train(width):
    for _ in range(30):
        print(width + 1, width + 2, width + 3)
    return F.cross_entropy(linear(width)(torch.randn(2, 8)), torch.tensor([0, 9]))
@documented
class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = linear(sizes.WIDTH)
    def forward(self, x):
        return self.head(x)
""",
}
LOSS = "F.cross_entropy({}(torch.randn(2, 8)), torch.tensor([0, {}]))"
SUBCLASS = """from {} import Base, documented
@documented
class Net(Base):
    def forward(self, x, y):
        return F.binary_cross_entropy(super().forward(x), y)
"""
MODULES = {
    "base": (SUBCLASS.format(".blocks"), "TLA201"),
    "star": (SUBCLASS.format("zoo"), "TLA201"),
    "factory": (
        f"import zoo.blocks\ndef step():\n    {LOSS.format('zoo.blocks.linear(5)', 9)}\n",
        "1 broken",
    ),
    "optional import": (
        f"from .optional import Base\ndef step():\n    {LOSS.format('Base()', 3)}\n",
        "TLA101",
    ),
    "in range": (
        f"from . import linear\ndef step():\n    {LOSS.format('linear(5)', 4)}\n",
        "1 in range",
    ),
    "changed by another import": (
        "from . import sizes, linear\n"
        "def step():\n    " + LOSS.format("linear(sizes.SIZES['head'])", 9),
        "No findings",
    ),
    "registry": (
        "from .acts import get\ndef step():\n    get('relu')\n    "
        + LOSS.format("nn.Linear(8, 5)", 9),
        "TLA101",
    ),
    "own test of a registry": (
        "from .acts import ACTS\ndef step():\n    if 'relu' not in ACTS:\n        raise KeyError\n"
        f"    {LOSS.format('nn.Linear(8, 5)', 9)}\n",
        "TLA101",
    ),
    "inherited step": (
        "from .steps import Learner\nclass Net(Learner):\n"
        "    def forward(self, x):\n        return nn.Linear(8, 1)(x)\n",
        "TLA201",
    ),
    "stated": (
        "from .stated import Y\ndef step():\n    F.cross_entropy(torch.randn(2, 5), Y)\n",
        "TLA101",
    ),
    "built by a registry": (
        f"from .heads import build\ndef step():\n    {LOSS.format('build(0)', 9)}\n",
        "TLA101",
    ),
    "shape behind a registry": (
        "from .heads import build\ndef step():\n    build(0)(torch.randn(2, 7))\n",
        "TLA401",
    ),
    "variable that is rebound": (
        f"from .heads import FIRST\ndef step():\n    {LOSS.format('nn.Linear(8, FIRST)', 9)}\n",
        "TLA101",
    ),
    "top level": ("from . import train\nloss = train(5)\n", "TLA101"),
    "undecided": (
        "from . import linear\ndef step(x, y):\n    F.cross_entropy(linear(5)(x), y)\n",
        "1 undecided",
    ),
}


@pytest.mark.parametrize("name", MODULES)
def test_the_result_is_that_of_a_full_analysis(folder, monkeypatch, name):
    module, expected = MODULES[name]
    folder.write({**PACKAGE, "zoo/net.py": f"{HEAD}import zoo\n{module}"})
    drafted = folder.run("zoo/net.py")
    assert expected in drafted.out
    monkeypatch.setattr(drafts, "_MODULES_OF_A_LARGE_PACKAGE", 1000)
    assert folder.run("zoo/net.py") == drafted


PARSER = """import argparse
parser = argparse.ArgumentParser()
group = parser.add_argument_group("model")
group.add_argument("--width", type=int, default=5)
WIDTH = parser.parse_args().width
"""
FILLED = "class Sizes: ...\ndef fill(sizes):\n    sizes.head = 5\nS = Sizes()\nfill(S)\n"
SETTINGS = {
    "first of many stars": "from .others import other5\nWIDTH = other5()",
    "star of stars": "from .others import *\nWIDTH = other5()",
    "star without it": "from .five import *\nfrom .listed import *",
    "optional star": "try:\n    from .five import *\nexcept ImportError:\n    from .none import *",
    "function named as its module": "from .parts import head\nWIDTH = head()",
    "module named as its function": "from zoo.parts.tail import WIDTH",
    "with": "import json\nwith open('width.json') as file:\n    WIDTH = json.load(file)",
    "import in a with": "with quietly():\n    from .five import WIDTH",
    "for": "T = {}\nfor key in 'ab':\n    T[key] = 5\nWIDTH = T['a']",
    "run once": "T = [1, 2, 3]\nfor n in (1, 2):\n    T.append(n)\nWIDTH = n * 0 + len(T)",
    "else": "DATA = 'b'\nif DATA == 'a':\n    WIDTH = None\nelse:\n    WIDTH = 5",
    "match": "match 'b':\n    case 'a':\n        WIDTH = None\n    case _:\n        WIDTH = 5",
    "set together": "A, B = 0, None\nB = 5\nWIDTH = A + B",
    "deleted": "A = 5\nWIDTH = A\ndel A",
    "filled by a call": f"{FILLED}WIDTH = S.head",
    "filled through a part": PARSER,
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_of_another_module_is_found(folder, name):
    loss = LOSS.format("nn.Linear(8, WIDTH)", 9)
    files = {
        "zoo/five.py": "WIDTH = 5\n",
        "zoo/none.py": "WIDTH = None\n",
        "zoo/listed.py": "__all__ = ['DEPTH']\nDEPTH = WIDTH = None\n",
        "zoo/parts/__init__.py": "from .head import *\nfrom .tail import tail\n",
        "zoo/parts/head.py": "def head():\n    return 5\n",
        "zoo/parts/tail.py": "WIDTH = 5\ndef tail(): ...\n",
        "width.json": "5",
        "zoo/settings.py": SETTINGS[name],
        "zoo/net.py": f"{HEAD}import zoo\nfrom .settings import WIDTH\ndef step():\n    {loss}\n",
    }
    folder.write(PACKAGE | files)
    assert folder.found("zoo/net.py") == ["zoo/net.py TLA101"]


@pytest.mark.parametrize(("ending", "is_drafted"), [("", True), ("step(x, y)\n", False)])
def test_only_the_modules_that_are_used_are_parsed(folder, monkeypatch, ending, is_drafted):
    folder.write({**PACKAGE, "zoo/net.py": f"{HEAD}{MODULES['undecided'][0]}{ending}"})
    parsed, parse = [], parsing.parse
    monkeypatch.setattr(parsing, "parse", lambda code: parsed.append(code) or parse(code))
    assert "1 undecided" in folder.run("zoo/net.py").out
    assert (PACKAGE["zoo/others/m7.py"] not in parsed) is is_drafted


def test_modules_that_import_each_other_end(folder):
    cycle = {"zoo/a.py": "from .b import *\nfrom .b import x\n", "zoo/b.py": "from .a import *\n"}
    module = "import zoo\nfrom .a import x, y\ndef step():\n    F.cross_entropy(x, y)\n"
    folder.write({**PACKAGE, **cycle, "zoo/net.py": HEAD + module})
    result = folder.run("zoo/net.py")
    assert (result.code, result.err) == (0, "") and "1 undecided" in result.out


def test_a_long_chain_of_names_is_no_limit(folder):
    chain = "n0 = 5\n" + "".join(f"n{n + 1} = n{n}\n" for n in range(3000))
    module = f"from .chain import n3000\ndef step():\n    {LOSS.format('nn.Linear(8, n3000)', 9)}\n"
    folder.write({**PACKAGE, "zoo/chain.py": chain, "zoo/net.py": f"{HEAD}import zoo\n{module}"})
    assert folder.found("zoo/net.py") == ["zoo/net.py TLA101"]
