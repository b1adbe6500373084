"""The cells of a wide table, kept end to end until a column is asked for. Few ever are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

END = "\0"
"""No cell holds it."""
_CELLS_PER_CHUNK = 100_000
_MOST_ROWS_PER_CHUNK = 2_048


def rows_per_chunk(width: int) -> int:
    return min(_CELLS_PER_CHUNK // width + 1, _MOST_ROWS_PER_CHUNK)


class PackedTexts:
    """A cell takes one byte more than its letters, where a string of its own takes sixty."""

    def __init__(self) -> None:
        self.chunks: list[str] = []
        self.count = 0

    def add(self, texts: Sequence[str]) -> None:
        self.chunks.append(END.join(texts))
        self.count += len(texts)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(chunk.split(END) for chunk in self.chunks)

    def listed(self) -> list[str]:
        """Equal texts near each other share one object."""
        texts: list[str] = []
        shared: dict[str, str] = {}
        for chunk in self.chunks:
            cells = chunk.split(END)
            texts += map(shared.setdefault, cells, cells)
            if len(shared) > _CELLS_PER_CHUNK:
                shared.clear()
        return texts
