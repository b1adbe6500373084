"""Where the project of a folder starts. It is cheap to import."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

PYPROJECT = "pyproject.toml"


class Roots:
    def __init__(self, cwd: Path, paths: Sequence[Path]) -> None:
        """`paths` are the absolute paths that the user named."""
        self._fallbacks = cwd, *sorted(path for path in paths if os.path.isdir(path))
        self._markers: dict[Path, Path | None] = {}

    def of(self, folder: Path) -> Path:
        """The nearest folder with a `pyproject.toml` or `.git`, else the working directory.

        Code that is outside the working directory is rooted at the folder that the user named.
        """
        if marked := self.marked(folder):
            return marked
        for candidate in self._fallbacks:
            if folder.is_relative_to(candidate):
                return candidate
        while folder.name and os.path.isfile(folder / "__init__.py"):
            folder = folder.parent
        return folder

    def marked(self, folder: Path) -> Path | None:
        if folder not in self._markers:
            if any(os.path.exists(folder / name) for name in (PYPROJECT, ".git")):
                self._markers[folder] = folder
            else:
                self._markers[folder] = self.marked(folder.parent) if folder.name else None
        return self._markers[folder]
