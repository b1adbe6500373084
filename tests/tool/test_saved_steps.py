"""Work that the interpreter spares itself, counted in steps, and that no finding goes with it."""

import pytest

from torchlint_assert.engine import entry_points

from .support import IMPORTS

GUESSES = "".join(f"    if os.getenv('V{n}'):\n        found = os.getenv('W')\n" for n in range(30))
PROBE = f"import os\ndef probe(name):\n    found = None\n{GUESSES}"
LOSS = "F.cross_entropy(torch.randn(2, {}), torch.tensor([0, 5]))\n"


@pytest.fixture
def steps(monkeypatch):
    """Those of each run of the interpreter."""
    counts, follow = [], entry_points.follow

    def counting(it):
        trace = follow(it)
        counts.append(it.work)
        return trace

    monkeypatch.setattr(entry_points, "follow", counting)
    return counts


def severities(folder, program, **others):
    folder.write({"train.py": IMPORTS + program, **{f"{n}.py": text for n, text in others.items()}})
    return [finding["severity"] for finding in folder.json("train.py")]


def test_a_helper_that_only_guesses_is_given_up(folder, steps):
    program = f"{PROBE}    return found\n" + "probe('a')\n" * 200 + LOSS.format(3)
    assert severities(folder, program) == ["error"]
    assert steps[0] < 10_000


def test_a_helper_that_is_given_up_still_changes_what_it_assigns(folder):
    helper = f"{PROBE}    if name == 'last':\n        sizes['out'] = 9\n"
    calls = "sizes = {}\nprobe('last')\n" + "probe('a')\n" * 100
    calls += "sizes['out'] = 3\nprobe('last')\n"
    assert severities(folder, helper + calls + LOSS.format("sizes['out']")) == []


def test_a_helper_that_is_given_a_tensor_is_still_followed(folder):
    program = f"{PROBE}    return name\n" + "probe('a')\n" * 100
    program += "F.cross_entropy(probe(torch.randn(2, 3)), torch.tensor([0, 5]))\n"
    assert severities(folder, program) == ["error"]


def test_an_import_that_strays_among_guesses_is_cut_short(folder, steps):
    helpers = "".join(
        f"def probe{n}():\n    probe{n + 1}()\n{GUESSES}    probe{n + 1}()\n" for n in range(30)
    )
    settings = f"import os\n{helpers}probe0()\ndef count():\n    return 3\nCLASSES = count()\n"
    program = "from settings import CLASSES\n" + LOSS.format("CLASSES")
    assert severities(folder, program, settings=settings) == ["error"]
    assert steps[0] < 12_000


def test_tries_get_few_steps_until_they_meet_a_tensor(folder, steps):
    work = "def work(n):\n" + "    n = n + 1\n" * 100 + "    return n\n"
    chores = "".join(f"def chore{n}():\n" + "    work(1)\n" * 30 for n in range(10))
    train = "def train():\n    head = torch.nn.Linear(4, 3)\n" + "    work(1)\n" * 20
    train += "    def loss():\n        return head(torch.randn(2, 4))\n"
    train += "    F.cross_entropy(loss(), torch.tensor([0, 5]))\n"
    assert severities(folder, work + train + chores) == ["error"]
    assert steps[0] < 40_000


def test_the_try_of_a_method_leaves_nothing_behind_for_other_tries(folder):
    program = (
        "sizes = {'out': 9}\n"
        "class Tool:\n"
        "    def __init__(self, name):\n        self.name = name\n"
        "    def shrink(self):\n        sizes['out'] = 3\n"
        "tool = Tool('a')\n"
        f"def train():\n    {LOSS.format('sizes[KEY]')}"
    )
    assert severities(folder, "KEY = 'out'\n" + program) == []
    assert "1 in range" in folder.run("train.py").out


def test_the_parts_of_a_network_that_returns_a_pair_are_remembered(folder, steps):
    program = (
        "from torch import nn\n"
        "class Net(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.body = nn.Sequential(*[nn.Linear(4, 4) for _ in range(30)])\n"
        "    def forward(self, x):\n"
        "        return self.body(x), x\n"
        "net = Net()\n"
    )
    call = "scores, _ = net(torch.randn(2, 4))\n"
    loss = "F.cross_entropy(scores, torch.tensor([0, 5]))\n"
    counts = []
    for calls in (1, 2, 10, 11):
        steps.clear()
        assert severities(folder, program + call * calls + loss) == ["error"]
        counts.append(steps[0])
    assert counts[3] - counts[2] < (counts[1] - counts[0]) * 0.7
    widened = "net.body[29] = nn.Linear(4, 6)\n"
    assert severities(folder, program + call * 5 + widened + call + loss) == []


@pytest.mark.parametrize(("ending", "runs"), [("", 1), ("print(best)\n", 2)])
def test_a_loop_needs_no_proof_for_a_number_that_nothing_reads(folder, steps, ending, runs):
    program = f"import sys\nbest = 0\nfor _ in sys.argv[1:]:\n    best = 1\n    {LOSS.format(6)}"
    assert severities(folder, program + ending) == []
    assert len(steps) == runs


def test_a_number_that_a_module_keeps_is_no_buffer_of_its_checkpoint(folder, steps):
    program = (
        "net = torch.nn.Linear(4, 6)\n"
        "for width in range(2000):\n    net.width = width\n"
        "net.load_state_dict(torch.load('net.pt'))\n"
    )
    assert severities(folder, program + LOSS.format(6)) == []
    assert len(steps) == 1
