"""How fast `check` is on a tree, as ratios to what is measured in the same run.

    python benchmarks/speed.py TREE [--large PROJECT --edit FILE] [--huge FOLDER --commit FILE]
        [--small PROJECT...] [--peers BIN]

Prints one Markdown row for each target. The trees are copied, and never changed.
"""

from __future__ import annotations

import argparse
import ast
import compileall
import importlib.util
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from editing import typing_in
from scaled_projects import PROJECTS

TOOL = (sys.executable, "-m", "torchlint_assert", "--output-format", "concise")
COLD = (*TOOL, "--no-cache", "--jobs", "1")
BARE_PARSE = """
import gc, pathlib
gc.disable()
import libcst
for path in pathlib.Path().rglob("*.py"):
    try:
        libcst.parse_module(path.read_bytes())
    except libcst.ParserSyntaxError:
        pass
"""
PARSE = (sys.executable, "-c", BARE_PARSE)
IMPORT = (sys.executable, "-c", "import libcst")
PEERS = {
    "ruff": ("check", "--no-cache", "--isolated", "."),
    "pyrefly": ("check", "--threads", "1", "."),
    "torchfix": ("--jobs", "1", "."),
    "torch-preflight": ("check", "--jobs", "1", "."),
}
_EDITS = 1000
Row = tuple[str, str, str]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str


def measure(command: Sequence[str], folder: Path) -> Cost:
    """Of one fresh process and its children."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} failed with {process.returncode}:\n{text[-2000:]}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, wall, megabytes, text)


def paired(commands: Mapping[str, Sequence[str]], folder: Path, rounds: int) -> dict[str, str]:
    """CPU time over that of the first command. Each round runs them all, so they share its load."""
    seconds = [[measure(one, folder).cpu for one in commands.values()] for _ in range(rounds)]
    results = {}
    for column, name in enumerate(commands):
        ratio = statistics.median(row[column] / row[0] for row in seconds)
        own = statistics.median(row[column] for row in seconds)
        results[name] = f"{ratio:.2f} times ({own:.2f} s)"
    return results


def copy_of(tree: Path, scratch: Path) -> Path:
    """Of `.git` only the name is kept, since it marks a project."""
    copy = scratch / tree.resolve().name
    skipped = shutil.ignore_patterns(".git", "__pycache__", ".*_cache")
    shutil.copytree(tree, copy, symlinks=True, ignore=skipped)
    for marker in tree.rglob(".git"):
        (copy / marker.relative_to(tree)).mkdir(exist_ok=True)
    return copy


def cold(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    commands: dict[str, Sequence[str]] = {"parse": PARSE, "us": COLD}
    for peer, arguments in PEERS.items():
        if program := shutil.which(peer, path=os.pathsep.join([*given.peers, *os.get_exec_path()])):
            commands[peer] = (program, *arguments)
    results = paired(commands, copy_of(given.tree, scratch), given.rounds)
    yield "The bare parse", results.pop("parse"), ""
    yield "Cold, one process", results.pop("us"), "at most 3 times"
    for peer, result in results.items():
        yield peer, result, ""


def cached(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    tree = copy_of(given.tree, scratch)
    if measure(TOOL, tree).output != measure(TOOL, tree).output:
        sys.exit("the cache changes the output")
    result = paired({"parse": PARSE, "us": TOOL}, tree, given.rounds)["us"]
    yield "Nothing changed", result, "at most 0.2 times the parse"


def script(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    files = sorted(given.tree.rglob("*.py"), key=lambda file: (file.stat().st_size, file))
    median = files[len(files) // 2]
    shutil.copy(median, scratch)
    commands = {"import": IMPORT, "us": (*COLD, median.name)}
    result = paired(commands, scratch, 5 * given.rounds)["us"]
    yield "The median script alone", result, "at most twice `import libcst`"


def editor(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    tree = copy_of(given.tree, scratch)
    files = sorted(tree.rglob("*.py"), key=lambda file: (file.stat().st_size, file))
    seconds, megabytes = typing_in(files[len(files) // 2], tree, _EDITS)
    starts = [measure(IMPORT, tree).wall for _ in range(9)]
    wait = statistics.median(seconds)
    result = f"{wait / statistics.median(starts):.2f} times `import libcst` ({wait:.2f} s)"
    yield "From an edit to its diagnostics", result, "at most 1.5 times"
    early, late = (max(part) for part in (megabytes[:100], megabytes[-100:]))
    result = f"{early:.0f} MB over the first 100, {late:.0f} MB over the last"
    yield f"The server's memory in {_EDITS:,} edits", result, "flat"


def edit(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    project = copy_of(given.large, scratch)
    file = project / given.edit
    lines = file.read_text().splitlines(keepends=True)
    functions = [n for n in ast.walk(ast.parse("".join(lines))) if isinstance(n, ast.FunctionDef)]
    last = functions[-1].body[-1]
    places = {
        "in a method": (last.lineno - 1, last.col_offset),
        "at its top level": (len(lines) + 1, 0),
    }
    full = measure((*TOOL, "--verbose"), project)
    for place, (row, indent) in places.items():
        lines.insert(row, f"{' ' * indent}edited = True\n")
        file.write_text("".join(lines))
        again = measure((*TOOL, "--verbose"), project)
        before, after = (cost.output.count("debug: analysed ") for cost in (full, again))
        result = f"{again.cpu / full.cpu:.2f} of a full run ({again.cpu:.1f} s of {full.cpu:.0f} s)"
        yield f"One file changed {place}", f"{result}; {after} of {before} programs", "at most 0.1"


def jobs(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    tree = copy_of(given.large or given.tree, scratch)
    one, two = (measure((*TOOL, "--no-cache", "--jobs", count), tree) for count in "12")
    if one.output != two.output:
        sys.exit("--jobs changes the output")
    result = f"{one.wall / two.wall:.2f} times as fast ({two.wall:.1f} s elapsed)"
    yield "Two processes", result, "at least 1.7 times"


def scaling(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    for name, (write, count) in PROJECTS.items():
        folders = {size: scratch / f"{name} {size}" for size in (1, count, 10 * count)}
        for size, folder in folders.items():
            folder.mkdir()
            write(folder, size)
        rounds = [[measure(COLD, one) for one in folders.values()] for _ in range(given.rounds)]
        for size, cost in zip(folders, rounds[0], strict=True):
            if "TLA101" not in cost.output:
                sys.exit(f"the bug among {size} {name} was not found:\n{cost.output}")
        start, small, large = (
            statistics.median(cost.cpu for cost in costs) for costs in zip(*rounds, strict=True)
        )
        result = f"{(large - start) / (small - start):.1f} times, start-up aside ({large:.1f} s)"
        yield f"{10 * count:,} {name} against {count:,}", result, "about 10 times"


def hook(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    (scratch / ".git").mkdir()
    file = copy_of(given.huge, scratch) / given.commit
    start = statistics.median(measure(IMPORT, scratch).cpu for _ in range(9))
    cost = measure((*COLD, "--force-exclude", str(file)), scratch)
    result = f"{cost.cpu / start:.0f} times `import libcst` ({cost.cpu:.0f} s)"
    yield f"`{file.name}` of `{given.huge.name}`, uncached", result, "at most 75 times"


def huge(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    (scratch / ".git").mkdir()
    package = copy_of(given.huge, scratch)
    files = sorted(package.rglob("*.py"))
    chosen = files[given.every // 2 :: given.every]
    # A file that git ignores is no program, and is still imported.
    wanted = "".join(f"!/{file.relative_to(scratch).as_posix()}\n" for file in chosen)
    (scratch / ".gitignore").write_text(f"*.py\n{wanted}" if given.every > 1 else "")
    parse, cost = measure(PARSE, scratch), measure((*COLD, package.name), scratch)
    seconds = cost.cpu * len(files) / len(chosen)
    result = f"{seconds / parse.cpu:.0f} times the parse ({seconds:.0f} s), {cost.megabytes:.0f} MB"
    work = f"All of `{package.name}`, from {len(chosen):,} of its {len(files):,} files"
    yield work, result, "at most 25 times, and 1 GB"


def memory(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    peaks = {one.name: measure(COLD, one).megabytes for one in given.small}
    worst = max(peaks, key=peaks.__getitem__)
    result = f"{peaks[worst]:.0f} MB at the most, on {worst}"
    yield f"Peak memory on each of {len(peaks)} projects", result, "at most 500 MB"


MODES: dict[str, Callable[[argparse.Namespace, Path], Iterator[Row]]] = {
    mode.__name__: mode
    for mode in (cold, cached, script, editor, edit, jobs, scaling, hook, huge, memory)
}


def byte_compile() -> None:
    """As an installer does. Compiling at each start would be most of a short run."""
    for package in ("torchlint_assert", "libcst", "click", "pathspec", "yaml"):
        spec = importlib.util.find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            compileall.compile_dir(folder, quiet=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="a folder of training scripts")
    parser.add_argument("--large", type=Path, help="a large project, for `edit` and `jobs`")
    parser.add_argument("--edit", type=Path, help="the file of that project to change")
    parser.add_argument("--huge", type=Path, help="a huge package, for `hook` and `huge`")
    parser.add_argument("--commit", type=Path, help="the file of that package that the hook gets")
    parser.add_argument("--small", type=Path, nargs="*", help="small projects, for `memory`")
    parser.add_argument("--every", type=int, default=1, help="lint every Nth file of that package")
    parser.add_argument("--peers", nargs="*", default=[], help="more folders to find peers in")
    parser.add_argument("--only", nargs="+", choices=MODES)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    lacking = {"edit": not (given.large and given.edit), "memory": not given.small}
    lacking |= {"hook": not (given.huge and given.commit), "huge": not given.huge}
    if any(map(lacking.get, given.only or ())):
        parser.error("a mode lacks its folder or its file: see --help")

    byte_compile()
    files = list(given.tree.rglob("*.py"))
    lines = sum(file.read_bytes().count(b"\n") for file in files)
    machine = f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores"
    print(f"{len(files)} files, {lines:,} lines; {machine}.\n")
    print("| Work | Measured | Target |\n|---|---|---|")
    for name in given.only or [name for name in MODES if not lacking.get(name)]:
        with tempfile.TemporaryDirectory() as scratch:
            for row in MODES[name](given, Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
