"""The runs that a project states are checked, and their findings cite them."""

from __future__ import annotations

import json

import pytest

from torchlint_assert import judging

from .hydra_project import HYDRA_PROJECT
from .support import BUG, notebook

TRAIN = """import argparse
import os
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--classes", type=int, default=10)
parser.add_argument("--width", type=int, default=4)
parser.add_argument("--labels", default="digits", choices=["digits", "letters"])
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--epochs", type=int, default=50)
parser.add_argument("--name", default="run")
args = parser.parse_args()
torch.manual_seed(args.seed)
print(f"{args.name}: {args.lr:.2f}")
os.makedirs(os.path.join("out", args.name))
net = torch.nn.Linear(4, args.classes)
optimizer = torch.optim.SGD(net.parameters(), lr=args.lr * 2)
labels = torch.arange(10) + (16 if args.labels == "letters" else 0)
for epoch in range(args.epochs):
    optimizer.zero_grad()
    features = torch.randn(10, 4) + torch.zeros(args.width)
    torch.nn.functional.cross_entropy(net(features), labels).backward()
    optimizer.step()
"""
LOGGING = "print(OmegaConf.to_yaml(cfg), cfg.get('tags'), [*cfg.items()])"
EXPERIMENT = "# @package _global_\nmodel:\n  outputs: {}\n"


def cited(finding):
    return [(fact["filename"].rpartition("/")[2], fact["message"]) for fact in finding["evidence"]]


@pytest.fixture
def analyses(monkeypatch):
    """The arguments of each analysis."""
    real, seen = judging.analyse, []

    def counted(project, source, models, options, *rest, **named):
        seen.append(options.run and options.run.arguments)
        return real(project, source, models, options, *rest, **named)

    monkeypatch.setattr(judging, "analyse", counted)
    return seen


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("run.sh", "N=5\npython train.py --classes $N\n", "run.sh:2"),
        ("jobs/a.sbatch", "#SBATCH -N 1\nsrun python train.py --classes 5", "jobs/a.sbatch:2"),
        ("Makefile", "a:\n\tpython train.py --labels letters\n", "Makefile:2"),
        ("README.md", "Do:\n```\npython train.py --labels letters\n```", "README.md:3"),
        (
            ".vscode/launch.json",
            json.dumps({"configurations": [{"program": "train.py", "args": ["--classes=5"]}]}),
            ".vscode/launch.json:1",
        ),
        ("go.ipynb", notebook("1", "!python train.py --classes 5"), "go.ipynb:cell 2:1"),
    ],
)
def test_a_finding_cites_the_line_that_states_its_run(folder, name, text, place):
    folder.write({"train.py": TRAIN, name: text, "unrelated.py": "", ".gitignore": ".vscode"})
    for path in (".", name, "train.py"):
        result = folder.run(path)
        assert result.code == 1
        assert f"error[TLA101]: with the command in {name}, labels reach" in result.out
        assert f"= {place}: this line runs train.py\n" in result.out
    assert folder.found("unrelated.py") == []


def test_a_script_with_no_suffix_is_known_by_its_first_line(folder):
    folder.write({"train.py": TRAIN, "bin/go": "#!/usr/bin/env bash\n./train.py --classes 5"})
    (folder.path / "bin/go").chmod(0o755)
    assert folder.found() == folder.found("bin/go") == ["train.py TLA101"]


def test_the_defaults_are_still_a_run(folder):
    narrow = TRAIN.replace("default=10", "default=9")
    folder.write({"train.py": narrow, "run.sh": "python train.py --classes 10"})
    [finding] = folder.json()
    assert finding["message"].startswith("with default options")
    assert folder.found("run.sh") == []


def test_a_bug_that_no_option_decides_is_not_laid_at_a_run(folder):
    folder.write({"train.py": BUG, "run.sh": "python train.py --fast"})
    assert "run.sh" not in folder.run().out
    assert folder.found("run.sh") == []


def test_each_file_that_breaks_a_call_is_cited(folder):
    lines = {"a.sh": 5, "b.sh": 6, "c.sh": 10, "d.sh": 5}
    folder.write({name: f"python train.py --classes {n}" for name, n in lines.items()})
    folder.write({"train.py": TRAIN})
    [finding] = folder.json()
    assert {name for name, _ in cited(finding)} == {"train.py", "a.sh", "b.sh", "d.sh"}
    assert [name for name in lines if folder.found(name)] == ["a.sh", "b.sh", "d.sh"]
    assert "has 6 outputs" in folder.json("b.sh")[0]["message"]


def test_a_file_of_variables_is_cited(folder):
    folder.write(
        {"train.py": TRAIN, "vars.sh": "N=5", "a.sh": ". vars.sh\n./train.py --classes $N"}
    )
    assert folder.found("vars.sh") == ["train.py TLA101"]


def test_a_run_finds_its_config_from_where_it_starts(folder):
    program = "import sys, torch, yaml\nn = yaml.safe_load(open(sys.argv[1]))['n']\n"
    program += "torch.nn.functional.cross_entropy(torch.randn(5, n), torch.arange(5))"
    folder.write({"train.py": program, "c.yaml": "n: 3", "jobs/c.yaml": "n: 5"})
    folder.write({"jobs/go.sh": "python ../train.py c.yaml"})
    assert folder.found() == []
    folder.write({"jobs/c.yaml": "n: 4"})
    assert "has 4 outputs" in folder.json("jobs/c.yaml")[0]["message"]


def test_a_run_whose_script_is_a_guess_gives_a_warning(folder):
    folder.write({"train.py": TRAIN, "run.sh": "cd $WORK\npython train.py --classes 5"})
    [finding] = folder.json()
    assert finding["severity"] == "warning"
    assert finding["message"].endswith("if that command means train.py")


@pytest.mark.parametrize(
    "setting",
    ["discover-runs = false", 'runs = ["train.py --classes 12"]', 'exclude = ["run.sh"]'],
)
def test_settings_replace_what_is_discovered(folder, setting):
    folder.write({"train.py": TRAIN, "run.sh": "python train.py --classes 5"})
    assert folder.found("--run", "train.py") == []
    folder.configure(setting)
    assert folder.found() == folder.found("--force-exclude", "run.sh") == []


@pytest.mark.parametrize(
    "arguments", ["--labels letters --classes $1", "--classes 5 $MORE", '--classes 5 "$@"']
)
def test_what_is_not_known_gives_no_finding_and_undoes_no_verdict(folder, arguments):
    folder.write({"train.py": TRAIN})
    alone = folder.run().out
    folder.write({"run.sh": f"python train.py {arguments}"})
    assert folder.run().out == alone


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("--clases 10", "it has no option --clases; the nearest is --classes"),
        ("--classes ten", "the value of --classes is no int"),
        ("--labels hunter2", "the value of --labels is not among its choices"),
        ("--lr", "--lr has the wrong number of values"),
        ("--l 1", "--l fits several options"),
        ("hunter2", "it has no place for one of the arguments"),
        ("-phunter2", "it has no option -p"),
    ],
)
def test_a_run_that_cannot_start(folder, arguments, why):
    command = f"train.py --width 3 {arguments}"
    folder.write({"train.py": TRAIN, "run.sh": f"python {command}"})
    assert folder.found() == []
    result = folder.run("--run", command)
    assert (result.code, result.err) == (2, f"error: --run: train.py cannot start: {why}\n")
    folder.configure(f'runs = [\n"{command}"]')
    assert f"pyproject.toml:3: in `runs`: train.py cannot start: {why}" in folder.run().err


PARSER = "import argparse, sys, torch\np = argparse.ArgumentParser()\np.add_argument('--n')\n"


@pytest.mark.parametrize(
    ("code", "arguments", "why"),
    [
        ("p.add_argument('--key', required=True); p.parse_args()", "--n 1", "it needs --key"),
        ("p.add_argument('data'); p.parse_args()", "--n 1", "it needs the argument `data`"),
        ("p.add_subparsers().add_parser('fit'); p.parse_args()", "fit --m 1", "no option --m"),
        ("import yaml; yaml.safe_load(open(p.parse_args().n))", "--n bse.yaml", "is base.yaml"),
        (
            "import click\n@click.command()\n@click.option('--classes')\ndef go(classes): 0\ngo()",
            "--clases 1",
            "the nearest is --classes",
        ),
    ],
)
def test_other_declared_runs_that_cannot_start(folder, code, arguments, why):
    folder.write({"train.py": PARSER + code, "base.yaml": ""})
    result = folder.run("--run", f"train.py {arguments}")
    assert result.code == 2
    assert why in result.err


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        ("p.parse_known_args()", "--other 1"),
        ("import plugin; plugin.extend(p); p.parse_args()", "--other 1"),
        ("import plugin; plugin.extend(p.add_argument_group()); p.parse_args()", "--other 1"),
        ("import lightning; lightning.Trainer.add_argparse_args(p); p.parse_args()", "--gpus 1"),
        ("import timm; timm.add_arguments(p); p.parse_args()", "--other 1"),
        ("import x; argparse.ArgumentParser(parents=[x.base]).parse_args()", "--other 1"),
        ("import x\nfor name in x.names: p.add_argument(f'--{name}')\np.parse_args()", "--other 1"),
        ("import x\nif x.on: p.add_argument('--other')\np.parse_args()", "--other 1"),
        ("import x\nif x.on: p.parse_args()", "--other 1"),
        ("try: p.parse_args()\nexcept SystemExit: pass", "--other 1"),
        ("p.add_argument('f', nargs='*'); p.parse_intermixed_args()", "a --n 1 b"),
        ("p.add_subparsers().add_parser('fit'); p.parse_args()", "--n fit fit"),
        (
            "p = argparse.ArgumentParser(allow_abbrev=False)\np.add_argument('--ab', type=int)\n"
            "p.parse_known_args()",
            "--a x",
        ),
        ("sys.argv.remove('--other'); p.parse_args()", "--other"),
        ("sys.argv = sys.argv[:1]; p.parse_args()", "--other"),
        ("p.add_argument('--local_rank', required=True); p.parse_args()", "--n 1"),
        ("p.add_argument('--k', type=int); p.parse_args()", "--k $K $REST"),
    ],
)
def test_a_declared_run_that_may_start_is_no_mistake(folder, code, arguments):
    folder.write({"train.py": PARSER + code})
    assert folder.found("--run", f"train.py {arguments}") == []


def test_a_stated_run_decides_what_a_required_option_leaves_open(folder):
    folder.write({"train.py": TRAIN.replace("default=10", "required=True")})
    assert "labels: 1 undecided" in folder.run().out
    folder.write({"run.sh": "python train.py --classes 10"})
    assert "labels: 1 in range" in folder.run().out


def test_what_only_one_run_leaves_undecided_names_that_run(folder):
    program = TRAIN.replace("(16 if", "(torch.load('shift.pt') if")
    folder.write({"train.py": program, "run.sh": "\npython train.py --labels letters"})
    out = folder.run("--show-undecided").out
    assert "= run.sh:2: it is undecided in the run that is stated here" in out


def test_a_program_that_is_not_seen_to_read_its_arguments_is_analysed_once(folder, analyses):
    folder.write({"train.py": BUG, "run.sh": "python train.py a.cfg; python train.py b.cfg"})
    assert folder.found() == ["train.py TLA101"]
    assert not any(analyses)


def test_a_discovered_run_that_the_script_itself_rejects_is_passed_over(folder):
    checked = TRAIN.replace("torch.manual", "assert args.classes > 9\ntorch.manual")
    folder.write({"train.py": checked, "run.sh": "python train.py --classes 5"})
    assert folder.found() == []


@pytest.mark.parametrize("form", ["full", "concise", "json", "sarif", "github"])
def test_nothing_but_numbers_is_printed_from_the_line(folder, form):
    program = TRAIN.replace("4, args.classes", "4, args.classes + 0 * len(args.name)")
    line = "WANDB=hunter2 python train.py --name hunter2 --classes 5 # hunter2"
    folder.write({"train.py": program, "run.sh": line})
    result = folder.run("--output-format", form, "--verbose")
    assert "TLA101" in result.out
    assert "hunter2" not in result.out + result.err


def test_the_cache_sees_a_changed_line(folder):
    folder.write({"train.py": TRAIN, "run.sh": "python train.py --classes 10"})
    assert folder.found() == []
    folder.write({"run.sh": "python train.py --classes 5"})
    assert folder.found() == ["train.py TLA101"]


def test_no_trial_is_spent_on_lines_that_say_the_same(folder, analyses):
    readme = "```\npython train.py --classes 12\n```"
    folder.write({"train.py": TRAIN, "README.md": readme, "README_FR.md": readme})
    assert folder.found() == []
    assert [words for words in analyses if words] == [("--classes", "12")]


@pytest.mark.parametrize(
    ("classes", "count"), [("3", 1), ("wandb.config.n", 2), ("run.config['n']", 2)]
)
def test_a_config_that_is_only_logged_has_no_defaults_to_doubt(folder, analyses, classes, count):
    program = "import torch, wandb\nrun = wandb.init(config={'n': 3})\nrun.log({})\n"
    program += f"torch.nn.functional.cross_entropy(torch.randn(5, {classes}), torch.arange(5))"
    folder.write({"train.py": program})
    [finding] = folder.json()
    assert ("with default options" in finding["message"], len(analyses)) == (count == 2, count)


def test_runs_that_differ_only_in_idle_options_are_analysed_once(folder, analyses):
    grid = """for c in 10 12 5; do for lr in 0.1 0.2 0.3; do for s in 1 2 3 4; do
        python train.py --classes $c --lr $lr --seed $s --name n$lr-$s --epochs ${s}0
    done; done; done"""
    folder.write({"train.py": TRAIN, "run.sh": grid.replace(" 5;", ";")})
    assert folder.found() == []
    assert len({words for words in analyses if words and "\ufffc" not in words}) == 2
    folder.write({"run.sh": grid})
    assert folder.found() == ["train.py TLA101"]


@pytest.mark.parametrize(
    ("option", "good", "bad", "code"),
    [
        ("classes", 10, 9, "TLA101"),
        ("width", 4, 3, "TLA403"),
        ("labels", "digits", "letters", "TLA101"),
    ],
)
def test_one_run_among_many_alike_is_not_lost(folder, option, good, bad, code):
    lines = [f"python train.py --lr 0.{n} --{option} {bad if n == 7 else good}" for n in range(9)]
    folder.write({"train.py": TRAIN, "run.sh": "\n".join(lines)})
    assert folder.found() == [f"train.py {code}"]


def test_a_file_that_is_there_is_not_taken_for_those_that_are_missing(folder):
    program = PARSER + "from omegaconf import OmegaConf\nn = OmegaConf.load(p.parse_args().n).n\n"
    program += "torch.nn.functional.cross_entropy(torch.randn(5, n), torch.arange(5))"
    folder.write({"train.py": program, "there.yaml": "n: 4"})
    folder.write({"run.sh": "for c in a.conf b.conf there.yaml; do ./train.py --n $c; done"})
    assert folder.found() == ["train.py TLA101"]


def test_a_program_that_ends_by_raising_its_exit_code(folder):
    program = PARSER + "def main():\n    n = int(p.parse_args().n or 5)\n"
    program += "    torch.nn.functional.cross_entropy(torch.randn(5, n), torch.arange(5))\n"
    folder.write({"train.py": f"{program}raise SystemExit(main())", "a.sh": "./train.py --n 4"})
    assert folder.json()[0]["severity"] == "error"


def test_a_variable_that_the_program_reads_sets_runs_apart(folder):
    program = "import os, torch\nn = int(os.environ['N'])\n"
    program += "torch.nn.functional.cross_entropy(torch.randn(5, n), torch.arange(5))"
    folder.write({"train.py": program, "run.sh": "for n in 5 6 4; do N=$n ./train.py; done"})
    assert "has 4 outputs" in folder.json()[0]["message"]


@pytest.mark.parametrize("listed", ["", "  - experiment: null\n"])
def test_each_hydra_experiment_is_a_run(folder, listed):
    primary = HYDRA_PROJECT["conf/config.yaml"].replace("digits", f"{listed}digits")
    folder.write(HYDRA_PROJECT | {"conf/config.yaml": primary})
    folder.write({"conf/experiment/wide.yaml": EXPERIMENT.format(12)})
    folder.write({"conf/experiment/_part.yaml": EXPERIMENT.format(2)})
    folder.write({"conf/experiment/stale.yaml": "defaults:\n  - override /model: gone\n"})
    assert folder.found() == []
    folder.write({"conf/experiment/more/thin.yaml": EXPERIMENT.format(9)})
    [finding] = folder.json("conf/experiment/more/thin.yaml")
    assert finding["severity"] == "error"
    assert finding["message"].startswith(f"with {'' if listed else '+'}experiment=more/thin, ")
    assert ("thin.yaml", "this experiment is a run of train.py") in cited(finding)
    assert folder.found("conf/experiment/wide.yaml") == []
    folder.configure("discover-runs = false")
    assert folder.found() == []


def test_experiments_that_differ_only_in_idle_values_are_analysed_once(folder, analyses):
    script = HYDRA_PROJECT["train.py"].replace("    net =", f"    {LOGGING}\n    net =")
    folder.write(HYDRA_PROJECT | {"train.py": f"from omegaconf import OmegaConf\n{script}"})
    for n in range(20):
        text = EXPERIMENT.format(9 if n == 13 else 12) + f"lr: 0.{n}\ntags: [t{n}]\n"
        folder.write({f"conf/experiment/e{n}.yaml": text})
    [finding] = folder.json()
    assert "experiment=e13" in finding["message"]
    assert len({words for words in analyses if words and len(words) == 1}) <= 3


@pytest.mark.parametrize(
    ("override", "why"),
    [
        ("model=mpl", "the group `model` has no config `mpl`; the nearest is `mlp`"),
        ("model.output=3", "the config has no `model.output` to override"),
    ],
)
def test_a_hydra_run_that_cannot_start(folder, override, why):
    folder.write(HYDRA_PROJECT | {"run.sh": f"python train.py digits=99 {override}"})
    assert "0 undecided" in folder.run().out
    result = folder.run("--run", f"train.py {override}")
    assert result.code == 2
    assert why in result.err


def test_naming_a_script_reports_what_its_run_meets(folder):
    engine = BUG.replace("loss =", "def run():\n    return").replace("\nnet", "\n\nnet")
    folder.write({"main.py": "import engine\nengine.run()", "engine.py": engine})
    folder.write({"other.py": "import engine"})
    assert folder.found("main.py") == ["engine.py TLA101"]
    assert "1 broken" in folder.run("main.py").out
    assert folder.found("other.py") == []
    folder.configure('exclude = ["engine.py"]')
    assert folder.found("main.py") == ["engine.py TLA101"]
    assert folder.found("--force-exclude", "main.py") == folder.found() == []
