"""Keeps each program's results between runs. Trouble with the cache only ever costs time."""

from __future__ import annotations

import operator
import os
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from torchlint_assert.check.cache import codec, keys
from torchlint_assert.check.cache.folder import Folder
from torchlint_assert.check.program import Program, Task
from torchlint_assert.project.footprint import Footprint, Stamp
from torchlint_assert.project.project import Project


class Cache:
    @classmethod
    def unless_switched_off(cls) -> Cache | None:
        word = os.environ.get("TORCHLINT_ASSERT_NO_CACHE", "").strip().lower()
        return cls() if word in ("", "0", "f", "false", "n", "no", "off") else None

    def __init__(self) -> None:
        self._folder = cache(Folder)
        self._path = cache(Path)
        self._tool = cache(keys.tool)

    def load(self, task: Task) -> Program | None:
        project = task.project
        data = self._folder(project.root).read(keys.task(task), self._tool())
        if not data:
            return None
        try:
            program, lasting = codec.decode(data, self._path)
        except (ValueError, TypeError, LookupError, zlib.error):
            return None
        stamp = project.stamp(program.footprint)
        if stamp == program.stamp:
            return program
        # An edit may have changed only functions that the program never looked into.
        now = _lasting_stamps(project, program.footprint)
        if not lasting or not all(map(operator.eq, lasting, now)):
            return None
        self.store(task, program := replace(program, stamp=stamp))
        return program

    def store(self, task: Task, program: Program) -> None:
        project, footprint = task.project, program.footprint
        if program.stamp is not None and project.is_saved(footprint):
            # Another process may have found the files in another state.
            can_last = footprint.skimmed and program.stamp == project.stamp(footprint)
            lasting = list(_lasting_stamps(project, footprint)) if can_last else []
            data = codec.encode(program, lasting if all(lasting) else [])
            self._folder(project.root).write(keys.task(task), self._tool(), data)


def _lasting_stamps(project: Project, footprint: Footprint) -> Iterator[Stamp]:
    """The slow one comes last."""
    yield project.stamp(replace(footprint, code=footprint.code - footprint.skimmed))
    yield project.surface_stamp(footprint.skimmed)
