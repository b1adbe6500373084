"""What an analysis looked at, and a way to tell later whether any of it has changed."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeVar

from torchlint_assert.immutable import dataclass
from torchlint_assert.project import limits, namesakes
from torchlint_assert.project.data_files import DataOptions, Unavailable
from torchlint_assert.project.paths import absolute
from torchlint_assert.project.withholding import WithholdingFiles

_SECOND = 10**9
_FINE_TICK = _SECOND // 50
_COARSE_TICK = 2 * _SECOND + _FINE_TICK
_NAMESPACE_DEPTH = 4

P = TypeVar("P", bound=Path | str)
_ANYWHERE_BELOW = "\0"
FILE, FOLDER = "file", "folder"
Stamp = str | None
"""Differs whenever what it stands for does. None if a change could pass unseen."""


@dataclass(frozen=True, slots=True)
class Footprint:
    """The paths that one program's analysis looked at, whether or not they exist."""

    code: frozenset[Path]
    data: frozenset[Path]
    """Config and data files, and the folders that were looked up or listed."""
    listed: frozenset[Path] = frozenset()
    tested: frozenset[str] = frozenset()
    """Of these only the kind mattered. They are many, and a `Path` is slow to make."""
    skimmed: frozenset[Path] = frozenset()
    """The modules among `code` of which only the surface mattered."""


class Trail(set[P]):
    """Stamps each path before its first use, so that a change during the analysis is seen too."""

    def __init__(self, stamp: Callable[[P], Stamp]) -> None:
        super().__init__()
        self.stamp: Callable[[P], Stamp] = cache(stamp)

    def add(self, path: P) -> None:
        self.stamp(path)
        super().add(path)

    def update(self, *groups: Iterable[P]) -> None:
        for group in groups:
            for path in group:
                self.add(path)

    def take(self) -> frozenset[P]:
        taken = frozenset(self)
        self.clear()
        return taken


class Trails:
    def __init__(self, unsaved: Mapping[Path, bytes]) -> None:
        """The content of the files in `unsaved` is not what is on disk."""
        self._unsaved = unsaved
        self.code = Trail(self._code_stamp)
        self.data = Trail(_data_stamp)
        self.listed = Trail(_listing_stamp)
        names = set(map(str, unsaved))
        self._modules = cache(lambda root: namesakes.by_name(Path(root)))
        self._files = cache(lambda root: namesakes.files_by_name(Path(root)))
        self.tested = Trail[str](lambda name: FILE if name in names else self._test(name))

    def _code_stamp(self, path: Path) -> Stamp:
        return _hash(self._unsaved[path]) if path in self._unsaved else _code_stamp(path)

    def has_changed(self, code: Path) -> bool:
        """Whether it may have, since it was first looked at."""
        now = self._code_stamp(code)
        return now is None or now != self.code.stamp(code)

    def _test(self, name: str) -> Stamp:
        root, is_search, module = name.partition(_ANYWHERE_BELOW)
        if module.startswith("/"):
            return repr(self._files(root).get(module[1:]))
        return repr(self._modules(root).get(module)) if is_search else _kind(name)

    def homes_of(self, module: str, root: Path) -> list[Path]:
        """The folders of a project from which a module of this name could be imported."""
        self.tested.add(f"{root}{_ANYWHERE_BELOW}{module}")
        return self._modules(str(root)).get(module, [])

    def files_called(self, name: str, root: Path) -> list[Path]:
        """Those of a project, whatever their case. The slash tells the search from a module's."""
        self.tested.add(f"{root}{_ANYWHERE_BELOW}/{name.lower()}")
        return self._files(str(root)).get(name.lower(), [])

    def kind(self, path: Path) -> Stamp:
        self.tested.add(str(path))
        return self.tested.stamp(str(path))

    def repeat(self, footprint: Footprint) -> None:
        """For an answer that was remembered. Its paths are stamped already."""
        self.code |= footprint.code
        self.data |= footprint.data
        self.listed |= footprint.listed
        self.tested |= footprint.tested

    @contextmanager
    def aside(self) -> Iterator[None]:
        """The block starts with an empty footprint."""
        earlier = self.take()
        try:
            yield
        finally:
            self.repeat(earlier)

    def take(self) -> Footprint:
        return Footprint(self.code.take(), self.data.take(), self.listed.take(), self.tested.take())

    def stamp(self, footprint: Footprint) -> Stamp:
        """Of all its paths, each as it was when this project first looked at it."""
        lines = []
        for name in ("code", "data", "listed", "tested"):
            trail = getattr(self, name)
            for path in getattr(footprint, name):
                if (stamp := trail.stamp(path)) is None:
                    return None
                lines.append(f"{name} {path} {stamp}")
        return digest(sorted(lines))


class RecordedFiles(WithholdingFiles):
    def __init__(self, root: Path, options: DataOptions, trails: Trails) -> None:
        super().__init__(root, options, trails.data)
        self._trails = trails
        self.misses = 0
        """How often a file or folder could not be had."""

    def locate(self, name: str, start: Path, *, is_config: bool = False) -> Path:
        with self._counting_misses():
            return super().locate(name, start, is_config=is_config)

    def open(self, path: Path) -> BinaryIO:
        with self._counting_misses():
            return super().open(path)

    def listing(self, folder: Path) -> dict[str, bool]:
        with self._counting_misses():
            self._admit(folder)  # What is outside the project is not listed for a stamp either.
            self._trails.listed.add(folder)
            return super().listing(folder)

    @contextmanager
    def _counting_misses(self) -> Iterator[None]:
        try:
            yield
        except Unavailable:
            self.misses += 1
            raise

    def is_file(self, path: Path) -> bool:
        return self._trails.kind(path) == FILE

    def is_folder(self, path: os.PathLike[str]) -> bool:
        return self._trails.kind(absolute(Path(path))) == FOLDER


def digest(lines: Iterable[str]) -> str:
    return _hash("\0".join(lines).encode(errors="surrogatepass"))


def _hash(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()


def signature(status: os.stat_result) -> str:
    """The time of the last change of status is there because no program can set it back."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def holds_python(folder: Path, depth: int = _NAMESPACE_DEPTH) -> bool:
    """Tells a namespace package from a folder of data that shares a library's name."""
    subfolders = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(".py"):
                    return True
                if entry.name.isidentifier() and entry.is_dir(follow_symlinks=False):
                    subfolders.append(Path(entry.path))
    except OSError:
        return False
    return depth > 1 and any(holds_python(subfolder, depth - 1) for subfolder in subfolders)


def _stamp(path: Path) -> Stamp:
    now = time.time_ns()
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        return f"error {getattr(error, 'errno', '')}"
    if not stat.S_ISREG(status.st_mode):
        return FOLDER if stat.S_ISDIR(status.st_mode) else "special"
    # A second edit within one tick of the file system's clock may leave the same times.
    changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
    tick = _FINE_TICK if changed % _SECOND else _COARSE_TICK
    return None if abs(now - changed) < tick else signature(status)


def _code_stamp(path: Path) -> Stamp:
    stamp = _stamp(path)
    return "package" if stamp == FOLDER and holds_python(path) else stamp


def _data_stamp(path: Path) -> Stamp:
    """Where links lead decides whether a file may be read."""
    stamp = _stamp(path)
    return stamp if "\0" in str(path) else stamp and f"{stamp} {os.path.realpath(path)}"


def _listing_stamp(folder: Path) -> Stamp:
    try:
        with os.scandir(folder) as entries:
            listed = islice(entries, limits.FOLDER_ENTRIES + 1)
            return digest(sorted(f"{e.name} {e.is_dir()} {e.is_symlink()}" for e in listed))
    except OSError as error:
        return f"error {error.errno}"


def _kind(name: str) -> Stamp:
    try:
        mode = os.stat(name).st_mode  # noqa: PTH116
    except (OSError, ValueError):
        return "nothing"
    return FILE if stat.S_ISREG(mode) else FOLDER if stat.S_ISDIR(mode) else "nothing"
