"""The files that were parsed last."""

from __future__ import annotations

from collections import OrderedDict
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torchlint_assert.project.source import Source

_KEPT_LINES = 150_000
"""Trees cost about 1 KB a line."""


class KeptTrees:
    def __init__(self) -> None:
        self._sources: OrderedDict[Path, Source] = OrderedDict()
        self._lines = 0

    def get(self, path: Path) -> Source | None:
        return self._sources.get(path)

    def keep(self, source: Source) -> None:
        older = self._sources.pop(source.path, None)
        self._sources[source.path] = source
        self._lines += source.lines - (older.lines if older else 0)
        while self._lines > _KEPT_LINES and len(self._sources) > 1:
            self._lines -= self._sources.popitem(last=False)[1].lines
