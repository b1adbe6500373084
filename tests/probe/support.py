from __future__ import annotations

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

HEADER = (
    "import torch; import torch.nn.functional as F; from torch import nn; "
    "from torch.utils.data import DataLoader, Dataset, TensorDataset; torch.manual_seed(0)"
)
LIGHTNING_MODULE = """
import lightning as L
class Module(L.LightningModule):
    def __init__(self, net):
        super().__init__()
        self.net = net
    def training_step(self, batch, _):
        return F.cross_entropy(self.net(batch[0]), batch[1])
    def validation_step(self, batch, _):
        F.cross_entropy(self.net(batch[0]), batch[1])
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)
"""


def environment(**more: str) -> dict[str, str]:
    """The tests may themselves run in GitHub Actions, or under a launcher."""
    dropped = ("GITHUB_", "FORCE_COLOR", "RANK", "WORLD_SIZE", "SLURM_", "OMPI_", "PMI_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return kept | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"} | more


def snapshot(folder: Path) -> dict[Path, object]:
    """What is in a folder, and when each part was last changed."""
    return {
        path.relative_to(folder): (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


@dataclass
class Result:
    code: int
    out: str
    err: str
    findings: list[dict]

    @property
    def only(self) -> dict:
        assert len(self.findings) == 1, self.err
        return self.findings[0]


@dataclass
class Project:
    path: Path
    launcher: subprocess.Popen

    def write(self, source: str, name: str = "train.py", header: bool = True) -> None:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text((HEADER if header else "") + textwrap.dedent(source), encoding="utf-8")

    def write_notebook(self, *cells: str, name: str = "train.ipynb") -> None:
        code = [{"cell_type": "code", "source": textwrap.dedent(c).strip()} for c in cells]
        title = {"cell_type": "markdown", "source": "# Title"}
        self.write(json.dumps({"cells": [title, *code]}), name, header=False)

    def row(self, fragment: str, name: str = "train.py") -> int:
        lines = (self.path / name).read_text(encoding="utf-8").splitlines()
        (row,) = [number for number, line in enumerate(lines, 1) if fragment in line]
        return row

    def text(self, *arguments: str) -> Result:
        outputs = [self.path.parent / name for name in ("out", "err")]
        request = {
            "folder": str(self.path),
            "outputs": list(map(str, outputs)),
            "arguments": ["probe", *arguments],
        }
        print(json.dumps(request), file=self.launcher.stdin, flush=True)
        code = int(self.launcher.stdout.readline())
        return Result(code, *(file.read_text(encoding="utf-8") for file in outputs), [])

    def probe(self, *arguments: str) -> Result:
        report = self.path.parent / "report.json"
        report.unlink(missing_ok=True)
        result = self.text("--output-format", "json", "--output-file", str(report), *arguments)
        assert report.exists(), result.err
        result.findings = json.loads(report.read_text(encoding="utf-8"))
        return result

    def run(self, source: str, *options: str) -> Result:
        self.write(source)
        return self.probe(*options, "train.py")

    def python(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess:
        """A real new process, where that matters."""
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=self.path,
            env=environment(**variables),
            capture_output=True,
            text=True,
            timeout=200,
        )


def rows(finding: dict, fragment: str = "") -> list[int]:
    return [f["location"]["row"] for f in finding["evidence"] if fragment in f["message"]]
