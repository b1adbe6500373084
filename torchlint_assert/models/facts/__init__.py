"""Facts about libraries, kept as TOML with their sources."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def names() -> frozenset[str]:
    return frozenset(file.stem for file in Path(__file__).parent.glob("*.toml"))
