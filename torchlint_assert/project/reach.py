"""The project's modules that a file may import, found from text alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from torchlint_assert.project import imports
from torchlint_assert.project.imports import ANY, Import

if TYPE_CHECKING:
    from torchlint_assert.project.project import Project


def reaches(project: Project, program: Path, count: int) -> bool:
    """Whether it imports that many, directly or not."""
    search = project.search_path(program)
    files, seen = [program], {program}
    for file in files:
        for one in sorted(project.imports(file).modules):
            for module in modules_of(project, file, one, search):
                if module.suffix == ".py" and module not in seen:
                    seen.add(module)
                    files.append(module)
            if len(files) > count:
                return True
    return False


def modules_of(project: Project, file: Path, one: Import, search: Sequence[Path]) -> Iterator[Path]:
    """Those that one import runs, the outermost package first."""
    folders = [imports.package_of(file, one.level)] if one.level else search
    names = [part for part in one.parts if part != ANY]
    for name in ["", *names] if one.level else names:
        module = project.find_module(name, folders)
        if module is not None:
            yield module
            if not is_package(module):
                return
            folders = [module.parent if module.suffix == ".py" else module]
        elif name:
            return


def is_package(module: Path) -> bool:
    return module.suffix != ".py" or module.name == "__init__.py"
