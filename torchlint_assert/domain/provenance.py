"""Where a fact came from. A chain of origins is a finding's evidence."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint_assert.immutable import dataclass
from torchlint_assert.project.location import Location
from torchlint_assert.project.source import Site

CODE = "{code}"
"""Stands for the site's source text in a message, which is slow to work out and seldom needed."""


@dataclass(frozen=True, slots=True, eq=False)
class Origin:
    site: Site | Location | None
    message: str = ""
    parents: tuple[Origin | None, ...] = ()
    maker: object = None
    """The library object behind the fact, such as the layer that fixed a size."""


def combine(*origins: Origin | None) -> Origin | None:
    """An origin that adds nothing to the ones it stands for."""
    present = tuple(dict.fromkeys(filter(None, origins)))
    if len(present) > 1:
        return Origin(None, parents=present)
    return present[0] if present else None


def ancestry(*origins: Origin | None) -> Iterator[Origin]:
    """Each origin once, followed by those it rests on."""
    visited: set[Origin] = set()
    stack = list(reversed(origins))
    while stack:
        origin = stack.pop()
        if origin is not None and origin not in visited:
            visited.add(origin)
            yield origin
            stack.extend(reversed(origin.parents))
