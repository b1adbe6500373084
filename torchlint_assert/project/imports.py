"""What a file may import, read from its text. Parsing every file would be far slower."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.immutable import dataclass
from torchlint_assert.project import magics
from torchlint_assert.project.document import Document

ANY = "*"
"""As the last part of a name: every module of that package."""

_STATEMENT = re.compile(
    r"""(?:^|[;:])[ \t]*
    (?:from\b(?P<dots>[. \t]*)(?:(?P<module>\w[\w.]*)[ \t]+)?)?
    import\b[ \t]*(?P<names>\((?:[^)\#]|\#.*\n)*\)|[^\n\#;]+)""",
    re.MULTILINE | re.VERBOSE,
)
_KEYWORD = re.compile(r"import\b")
_COMMENT = re.compile(r"#.*")
_NAME = re.compile(r"(?:^|[,(])\s*([\w.]+|\*)")
_DYNAMIC = re.compile(r"\b(?:import_module|__import__|get_class|get_method)\(|\b_target_\b")
_DYNAMIC_WORDS = "import_module", "__import__", "get_class(", "get_method(", "_target_"
"""A search for plain words is ten times quicker, and spares most files the pattern."""
_PATH_WORDS = "sys.path", "addsitedir", "from sys", "setup_root"
_DOTTED_STRING = re.compile(r"""["'](\.*)([A-Za-z_][\w.]*)?["'{%]""")
_PATH_EDIT = re.compile(r"\bsys\.path\b|\baddsitedir\(|from sys import.*\bpath\b|\bsetup_root\(")
_RUN = re.compile(rf"""{magics.RUN}\(['"](.+)['"]\)""")


class Import(NamedTuple):
    level: int
    """The number of leading dots."""
    parts: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Imports:
    modules: frozenset[Import]
    scripts: frozenset[str]
    """What `%run` names."""
    edits_path: bool


NONE = Imports(frozenset(), frozenset(), edits_path=False)


def package_of(file: Path, level: int) -> Path:
    """The folder that a relative import with this many dots starts from."""
    return file.parents[min(level, len(file.parents)) - 1]


def stem_of(file: Path) -> Path:
    """The path that an import of the file spells out."""
    return file.parent if file.name == "__init__.py" else file.with_suffix("")


def scan(document: Document) -> Imports:
    """Errs towards too many: an import inside a string counts."""
    code = "\n".join(passage.code for passage in document.everything)
    code = code.replace("\r\n", "\n").replace("\r", "\n").replace("\\\n", " ")
    modules = set(_statements(code))
    if any(word in code for word in _DYNAMIC_WORDS) and _DYNAMIC.search(code):
        modules.update(_strings(code))
    edits_path = any(word in code for word in _PATH_WORDS) and bool(_PATH_EDIT.search(code))
    return Imports(frozenset(modules), frozenset(_RUN.findall(code)), edits_path)


def _statements(code: str) -> Iterator[Import]:
    # The pattern is slow, so it starts only on the lines that have the keyword.
    starts = dict.fromkeys(
        code.rfind("\n", 0, word.start()) + 1 for word in _KEYWORD.finditer(code)
    )
    for statement in (one for start in starts for one in _on_the_line(code, start)):
        level = (statement["dots"] or "").count(".")
        package = statement["module"].split(".") if statement["module"] else []
        for name in _NAME.findall(_COMMENT.sub("", statement["names"])):
            yield Import(level, (*package, *name.split(".")))


def _on_the_line(code: str, start: int) -> Iterator[re.Match[str]]:
    end = code.find("\n", start)
    for head in _STATEMENT.finditer(code, start, len(code) if end < 0 else end):
        yield _STATEMENT.match(code, head.start()) or head  # Its names may go on in brackets.


def _strings(code: str) -> Iterator[Import]:
    """Any string may be handed to `import_module`; `"models." + name` may be any model."""
    for dots, name in _DOTTED_STRING.findall(code):
        if name or dots:
            *package, last = name.split(".")
            yield Import(len(dots), (*package, last or ANY))
