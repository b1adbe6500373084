"""What flake8 calls."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from torchlint_assert.flake8_plugin.screening import may_use_torch
from torchlint_assert.project.paths import absolute

if TYPE_CHECKING:
    from torchlint_assert.flake8_plugin.complaints import Found

_PREFIX = "TLA"


class Plugin:
    """One `check` of all that flake8 was given runs before its processes start."""

    _is_wanted: ClassVar[bool] = True
    _reads_stdin: ClassVar[bool] = False
    _checked: ClassVar[list[Path]] = []
    _found: ClassVar[Found] = {}

    def __init__(self, tree: object, filename: str, lines: Sequence[str]) -> None:
        """flake8 runs a plugin once for each file only if it asks for the `tree`."""
        self._path = absolute(Path(filename))
        self._lines = lines

    @classmethod
    def parse_options(cls, options: Namespace) -> None:
        selected = [*(options.select or [_PREFIX]), *(options.extend_select or ())]
        cls._is_wanted = any(
            code.startswith(_PREFIX) or _PREFIX.startswith(code) for code in selected
        )
        cls._reads_stdin = "-" in options.filenames
        names = filter(os.path.exists, options.filenames or ["."])
        cls._checked = [absolute(Path(name)) for name in names]
        cls._found = _check(cls._checked, {}) if cls._is_wanted and cls._checked else {}

    def run(self) -> Iterator[tuple[int, int, str, type[Plugin]]]:
        path, found = self._path, self._found
        if self._is_wanted and self._reads_stdin:
            found = _check([path], {path: "".join(self._lines)})
        elif self._is_wanted and not any(map(path.is_relative_to, self._checked)):
            found = _check([path], {})  # A caller of flake8's API names its files later.
        for row, offset, text in found.get(path, ()):
            yield row, offset, text, Plugin


def _check(paths: Sequence[Path], piped: Mapping[Path, str]) -> Found:
    if not may_use_torch(paths, piped.values()):
        return {}
    from torchlint_assert.flake8_plugin.complaints import complaints

    return complaints(paths, piped)
