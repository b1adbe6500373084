"""Tells from its text alone that a project has nothing to do with torch."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchlint_assert.project import limits
from torchlint_assert.project.copies import is_tools_folder
from torchlint_assert.project.roots import Roots

WRAPPERS = """
    accelerate detectron2 diffusers fastai kornia lightning mmengine mmseg monai peft
    sentence_transformers simpletransformers timm transformers trl ultralytics
"""
"""A program can train with one of these, and never name torch."""
_IMPORT = re.compile(rf"(?:import|from)\s[\w\s,.]*?\b(?:{'|'.join(WRAPPERS.split())})\b")
_CODE = (".py", ".pyw", ".ipynb")


def may_use_torch(paths: Sequence[Path], piped: Iterable[str]) -> bool:
    """A file that never names torch may still get tensors from another, so all are read."""
    if any(map(_has_a_sign, piped)):
        return True
    named = [path for path in paths if os.path.isfile(path)]
    folders, roots = (
        {path.parent if path in named else path for path in paths},
        Roots(Path.cwd(), paths),
    )
    tops = {_repository(folder) or roots.of(folder) for folder in folders}
    return any(map(_file_has_a_sign, named)) or any(map(_file_has_a_sign, _code_under(tops)))


def _repository(folder: Path) -> Path | None:
    """It holds any other project that may use this folder's code."""
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


def _code_under(tops: Iterable[Path]) -> Iterator[Path]:
    """Shallow files come first, so that a training script is met before its data."""
    pending = deque(tops)
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if entry.name.lower().endswith(_CODE) and entry.is_file():
                    yield Path(entry.path)
                elif entry.is_dir(follow_symlinks=False) and not is_tools_folder(Path(entry.path)):
                    pending.append(Path(entry.path))


def _file_has_a_sign(file: Path) -> bool:
    try:
        with file.open(encoding="latin-1") as text:
            return _has_a_sign(text.read(limits.NOTEBOOK_BYTES))
    except OSError:
        return False


def _has_a_sign(text: str) -> bool:
    is_named = any(name in text for name in WRAPPERS.split())
    return "torch" in text or (is_named and bool(_IMPORT.search(text)))
