"""What is left out so that a large project stays quick, and that no finding goes with it."""

import importlib.util
from pathlib import Path

import pytest

from torchlint_assert.project import vendoring

from .support import BUG, IMPORTS, LOSS, NARROW

USES_TIMM = f"""{IMPORTS}{{}}
net = create_model("resnet18", num_classes=5)
F.cross_entropy(net(torch.randn(2, 3, 64, 64)), torch.tensor([0, {{}}]))
"""
FORK = (
    "import torch\ndef create_model(name, num_classes):\n    return lambda x: torch.randn(2, 10)\n"
)


def analysed(folder, *paths):
    log = folder.run("--verbose", *paths).err.splitlines()
    return {line.split()[2] for line in log if line.startswith("debug: analysed ")}


def vendor(folder, home="timm"):
    names = ("models/resnet.py", "data/transforms_factory.py")
    folder.write({f"{home}/__init__.py": FORK, **{f"{home}/{name}": BUG for name in names}})


@pytest.mark.parametrize("home", ["timm", "third/timm"])
def test_a_copy_of_a_library_is_taken_for_it_and_gives_only_a_warning(folder, home):
    vendor(folder, home)
    importing = f"from {home.replace('/', '.')} import create_model"
    folder.write({"train.py": USES_TIMM.format(importing, 9)})
    [finding] = folder.json()
    assert finding["severity"] == "warning" and "copy of a library" in finding["message"]
    assert f"{home} is taken for the library timm: name it" in folder.run().out
    folder.write({"train.py": USES_TIMM.format(importing, 4)})
    assert "0 in range" in folder.run().out


def test_a_copy_is_read_once_a_file_in_it_is_named(folder):
    vendor(folder)
    folder.write({"train.py": USES_TIMM.format("from timm import create_model", 9)})
    assert folder.found("train.py", "timm/__init__.py") == []
    assert len(folder.found("timm")) == 2


def test_a_package_that_only_has_the_name_of_a_library_is_the_users(folder):
    folder.write({"timm/__init__.py": FORK, "timm/models/resnet.py": BUG})
    folder.write({"train.py": USES_TIMM.format("from timm import create_model", 9)})
    assert folder.found() == ["timm/models/resnet.py TLA101"]


@pytest.mark.parametrize("name", vendoring._LANDMARKS)
def test_the_installed_library_is_recognised(name):
    spec = importlib.util.find_spec(name)
    if spec is None:
        pytest.skip(f"{name} is not installed")
    assert vendoring.is_copy(Path(spec.origin).parent)


def test_only_the_files_that_use_a_changed_one_are_analysed(folder):
    idle = {
        f"zoo/idle{n}.py": '"""Like `net`."""\nimport zoo\nlogger = zoo.log()\n' for n in range(9)
    }
    users = {
        "zoo/wrapper.py": "from zoo import net as inner\ndef run(x):\n    return inner(x)\n",
        "zoo/outer.py": f"{IMPORTS}from zoo.wrapper import run\ndef step():\n"
        "    F.cross_entropy(run(torch.randn(2, 8)), torch.tensor([0, 9]))\n",
        "zoo/namesake.py": "import zoo\ndef net(x):\n    return zoo.net(x)\n",
        "train.py": "import sys, zoo\ngetattr(zoo, sys.argv[1])()\n",
    }
    folder.write({"zoo/__init__.py": "from .head import *\n", **idle, **users})
    folder.write({"zoo/head.py": f"{NARROW}logger = None\n"})
    assert analysed(folder, "zoo/head.py") - {"zoo/head.py"} == {*users}
    assert folder.found("zoo/head.py") == ["zoo/outer.py TLA101"]


MODEL = "import torch\ndef build(width):\n    return torch.nn.Linear(8, width)\n"
FAULT = "torch.nn.Embedding(3, 2)(torch.tensor([3]))"
CALLER = f"{IMPORTS}from model import build\nbuild(5)(torch.randn(2, 8))\n"


def test_a_file_that_a_script_has_run_whole_is_no_program(folder):
    folder.write({"model.py": MODEL, "train.py": CALLER})
    assert analysed(folder) == analysed(folder, "model.py") == {"train.py"}


@pytest.mark.parametrize(
    "model",
    [
        MODEL + f"def unused():\n    {FAULT}\n",
        MODEL.replace("    return", f"    if width > 9: {FAULT}\n    return"),
        MODEL + f"if __name__ == '__main__':\n    {FAULT}\n",
    ],
    ids=["function", "branch", "main"],
)
def test_what_a_script_leaves_out_is_still_tried(folder, model):
    folder.write({"model.py": model, "train.py": CALLER})
    assert folder.found() == ["model.py TLA301"]


@pytest.mark.parametrize(
    "use",
    [
        "from zoo.head import net\ndef run():\n    return net\n",
        "from . import net as other\ndef run():\n    return other\n",
        "from . import head\ndef run():\n    return head\n",
        "from zoo import *\ndef run():\n    return net\n",
        "import zoo.idle0\ndef run():\n    return zoo.net\n",
        "from . import wrapper as w\ndef run():\n    return w.wrap\n",
        "def run():\n    from .wrapper import (\n        wrap,\n    )\n    return wrap\n",
        "import os; from .wrapper import wrap\ndef run():\n    return wrap\n",
    ],
)
def test_a_name_is_followed_only_from_the_module_that_has_it(folder, use):
    folder.write({f"zoo/idle{n}.py": "import zoo, torch\n" for n in range(9)})
    folder.write(
        {
            "zoo/__init__.py": "from .head import *\nfrom . import settings\n",
            "zoo/head.py": NARROW,
            "zoo/wrapper.py": "from zoo import net\ndef wrap():\n    return net\n",
            "zoo/twin.py": "def wrap():\n    return 1\n",
            "zoo/of_the_twin.py": "import zoo.idle0\nfrom .twin import wrap\nf = wrap\n",
            "zoo/settings.py": "import zoo\nprint('loaded')\n",
            "zoo/user.py": use,
        }
    )
    assert analysed(folder, "zoo/head.py") == {"zoo/head.py", "zoo/wrapper.py", "zoo/user.py"}


CROWD = {f"zoo/idle{n}.py": "import zoo, torch\n" for n in range(9)}


@pytest.mark.parametrize(
    ("use", "changed"),
    [
        ("import zoo\ndef run():\n    return zoo.head.net\n", "zoo/head.py"),
        ("from zoo import parts\ndef run():\n    return parts.head.net\n", "zoo/parts/head.py"),
        ("from zoo import other\ndef run():\n    return other\n", "zoo/parts/__init__.py"),
    ],
)
def test_a_package_passes_on_its_modules_and_what_it_imports(folder, use, changed):
    packages = {
        "zoo/__init__.py": "from .head import torch\nfrom .parts import other\n",
        "zoo/parts/__init__.py": "from .head import torch as other\n",
    }
    heads = {"zoo/head.py": NARROW, "zoo/parts/head.py": NARROW}
    folder.write({**CROWD, **packages, **heads, "zoo/user.py": use})
    found = analysed(folder, changed)
    assert "zoo/user.py" in found and (changed.endswith("__.py") or "zoo/idle0.py" not in found)


@pytest.mark.parametrize(
    "sibling",
    [
        "from . import *\n",
        "import importlib\ndef load(name):\n    return importlib.import_module('zoo.' + name)\n",
        "def resume():\n    from .train import loss\n",
    ],
)
def test_a_script_in_a_package_stays_one_if_only_a_helper_may_import_it(folder, sibling):
    use = LOSS.replace("net", "NETS[0]")
    folder.write(
        {
            **CROWD,
            "zoo/__init__.py": "from .registry import NETS\nfrom . import head\n",
            "zoo/registry.py": "NETS = []\n",
            "zoo/head.py": f"{NARROW}from .registry import NETS\nNETS.append(net)\n",
            "zoo/train.py": f"{IMPORTS}from zoo import NETS\nfor _ in range(2):\n    {use}\n",
            "zoo/sibling.py": sibling,
        }
    )
    assert folder.found("zoo/head.py") == ["zoo/train.py TLA101"]
