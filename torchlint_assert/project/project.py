"""The one door to the user's files."""

from __future__ import annotations

import os
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from torchlint_assert.project import decoding, document, imports, vendoring
from torchlint_assert.project.data_files import DataOptions
from torchlint_assert.project.document import Document
from torchlint_assert.project.footprint import (
    FILE,
    FOLDER,
    Footprint,
    RecordedFiles,
    Stamp,
    Trails,
    digest,
    holds_python,
)
from torchlint_assert.project.imports import Imports
from torchlint_assert.project.kept_trees import KeptTrees
from torchlint_assert.project.outline import Role, code_of, role_of
from torchlint_assert.project.paths import absolute
from torchlint_assert.project.problem import Rejected
from torchlint_assert.project.releases import Releases

if TYPE_CHECKING:
    from torchlint_assert.project.source import Source

_KEPT_DOCUMENTS = 16


class Project:
    """Reads files and resolves imports, and records every path that it looks at."""

    def __init__(
        self,
        root: Path,
        src: Sequence[Path] = (),
        overlay: Mapping[Path, bytes] | None = None,
        data: DataOptions | None = None,
        stub_paths: Sequence[Path] = (),
        own_copies: Collection[Path] = (),
        shared: KeptTrees | None = None,
    ) -> None:
        """`overlay` gives content that replaces what is on disk, such as standard input.

        `shared` are trees that outlive this view of the files.
        """
        self.root = absolute(root)
        self._src = list(src) or [self.root / "src"]
        self._stub_paths = tuple(stub_paths)
        self._overlay = dict(overlay or {})
        self._data_options = data or DataOptions()
        self.trails = Trails(self._overlay)
        self.data = RecordedFiles(self.root, self._data_options, self.trails)
        self.releases = Releases(self.data)
        self.data_roots = self._data_options.roots
        self._trees = {self.root, *self._src, *self._stub_paths}
        self._own_copies = sorted(own_copies)
        self._shared = shared
        self._kept = shared or KeptTrees()
        self._alive: WeakValueDictionary[Path, Source] = WeakValueDictionary()
        self._documents: OrderedDict[Path, Document] = OrderedDict()
        self._loaded: dict[Path, Source] = {}
        self._read: set[Path] = set()
        """The files that were parsed, and those whose text was taken, for the present footprint."""
        self._surfaces: dict[Path, Stamp] = {}
        self._outlines: dict[Path, tuple[Imports, Role]] = {}
        self._lookups: dict[tuple[Path, str], tuple[Path | None, bool, Footprint]] = {}

    @classmethod
    def at(cls, root: Path) -> Project:
        """A project with default settings."""
        return cls(root)

    def __reduce__(self) -> tuple[object, ...]:
        """Another process gets the same project, and none of what this one remembers."""
        folders = self._stub_paths, self._own_copies
        return Project, (self.root, self._src, self._overlay, self._data_options, *folders)

    @cached_property
    def options(self) -> str:
        """All that decides an analysis here and is not in its footprint."""
        home = os.path.expanduser("~")  # noqa: PTH111 (pathlib's can raise)
        folders = self.root, self._src, self._stub_paths, self._own_copies
        return repr((folders, self._data_options, self.data.hub_caches, home))

    def take_footprint(self) -> Footprint:
        """What has been looked at since the last call, even if the answer was remembered."""
        skimmed = {path for path, source in self._loaded.items() if source.is_skimmed} - self._read
        self._loaded, self._read = {}, set()
        return replace(self.trails.take(), skimmed=frozenset(skimmed))

    @contextmanager
    def reading(self, files: RecordedFiles) -> Iterator[None]:
        """Within the block, config and data files are read through another door."""
        before = self.data, self.releases
        self.data, self.releases = files, Releases(files)
        try:
            yield
        finally:
            self.data, self.releases = before

    def recall(self, path: Path) -> None:
        """For a caller that remembers what it has read from the file."""
        self.trails.code.add(path)
        self._read.add(path)

    def stamp(self, footprint: Footprint) -> Stamp:
        return self.trails.stamp(footprint)

    def surface_stamp(self, modules: Iterable[Path]) -> Stamp:
        """Stays the same while only the bodies of their functions change."""
        stamps = []
        for path in sorted(modules):
            if path not in self._surfaces:
                self._surfaces[path] = self._stamp_of_surface(path)
            if (stamp := self._surfaces[path]) is None:
                return None
            stamps.append(stamp)
        return digest(stamps)

    def _stamp_of_surface(self, path: Path) -> Stamp:
        from torchlint_assert.project.surface import surface_of  # A cached run needs no parser.

        try:
            code = document.from_bytes(path, self.read_bytes(path)).passages[0].code
        except Rejected:
            return None
        return None if self.trails.has_changed(path) else digest([surface_of(code)])

    def is_saved(self, footprint: Footprint) -> bool:
        return footprint.code.isdisjoint(self._overlay)

    def read_bytes(self, path: Path) -> bytes:
        """Raises `Rejected`."""
        self.recall(path)
        return self._bytes(path)

    def _bytes(self, path: Path) -> bytes:
        self.trails.code.add(path)
        if path in self._overlay:
            return self._overlay[path]
        return decoding.read_bytes(path, document.byte_limit(path))

    def read(self, path: Path) -> Document:
        """A file's code, unparsed. Raises `Rejected`."""
        self.recall(path)
        return self._document(path)

    def _document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = document.from_bytes(path, self._bytes(path))
            if len(self._documents) > _KEPT_DOCUMENTS:
                self._documents.popitem(last=False)
        return self._documents[path]

    def imports(self, path: Path) -> Imports:
        """Empty if it cannot be read."""
        return self._outline(path)[0]

    def is_script(self, path: Path) -> bool:
        """Whether it may do more than define things."""
        role = self._outline(path)[1]
        return not self._is_in_a_package(path) if role is Role.CALLS else role is not Role.DEFINES

    def is_module(self, path: Path) -> bool:
        """Whether it is there to be imported: it only defines things, or is a package's part."""
        role = self._outline(path)[1]
        return role is Role.DEFINES or (role is not Role.MAIN and self._is_in_a_package(path))

    def _is_in_a_package(self, path: Path) -> bool:
        return self._is_file(path.with_name("__init__.py"))

    def _outline(self, path: Path) -> tuple[Imports, Role]:
        self.recall(path)
        if path not in self._outlines:
            try:
                text = self.read(path)
            except Rejected:
                return imports.NONE, Role.MAIN
            self._outlines[path] = imports.scan(text), role_of(path, code_of(text))
        return self._outlines[path]

    def load(self, path: Path) -> Source:
        """A file's trees. Never raises: a unit that has no tree has a `problem`."""
        path = absolute(path)
        source = self._alive.get(path)
        if source is None:
            source = self._alive[path] = self._parse(path)
        self.trails.code.add(source.home)
        self._kept.keep(source)
        if path not in self._loaded:
            self._loaded[path], source.is_read = source, False
        return source

    def release(self) -> None:
        """Let go of the trees kept for reuse."""
        self._kept = self._shared or KeptTrees()

    def search_path(self, entry: Path) -> list[Path]:
        """Where the imports of a program are looked for, in order.

        A notebook comes last in its own list, standing for the files that its cells write.
        """
        entry = absolute(entry)
        above_package = entry.parent
        while self._is_file(above_package / "__init__.py") and above_package.name:
            above_package = above_package.parent
        if not entry.is_relative_to(self.root):
            self._trees.add(above_package)
        src = [folder for folder in self._src if self.trails.kind(folder) == FOLDER]
        folders = [entry.parent, self.root, *src, above_package]
        return list(dict.fromkeys([*folders, *([entry] if document.is_notebook(entry) else [])]))

    def find_module(self, dotted: str, search: Sequence[Path]) -> Path | None:
        """A module's file, a package's `__init__.py`, or the folder of a namespace package."""
        parts = dotted.split(".") if dotted else []
        if not all(part and not {"/", "\\", "\0"} & set(part) for part in parts):
            return None
        namespace = None
        for folder in search:
            if (folder, dotted) not in self._lookups:
                with self.trails.aside():
                    answer = self._look(absolute(folder.joinpath(*parts)), parts)
                    self._lookups[folder, dotted] = *answer, self.trails.take()
            found, is_namespace, looked_at = self._lookups[folder, dotted]
            self.trails.repeat(looked_at)
            if found is None or not any(found.is_relative_to(tree) for tree in self._trees):
                continue
            if not is_namespace:
                return found
            namespace = namespace or found
        return namespace

    def find_by_name(self, dotted: str, entry: Path) -> Path | None:
        """The folder to import a module from, if just one of that name is nearest to a program."""
        homes = self.trails.homes_of(dotted.partition(".")[0], self.root)
        homes = [home for home in dict.fromkeys(homes) if self.find_module(dotted, [home])]
        for above in entry.parents if homes else ():
            if near := [home for home in homes if home.is_relative_to(above)]:
                return near[0] if len(near) == 1 else None
        return None

    def vendored_name(self, module: Path, entry: Path) -> str | None:
        """Its name in the library that it is a copy of, unless the user works on that copy."""
        copy = vendoring.copy_holding(module, self._is_file)
        if copy is None or copy in self._own_copies or entry.is_relative_to(copy):
            return None
        parts = module.with_suffix("").relative_to(copy.parent).parts
        return ".".join(parts).removesuffix(".__init__")

    def find_stub(self, dotted: str) -> Path | None:
        """The file that stands in for an installed module, from the `stub-paths` setting."""
        path = self.find_module(dotted, self._stub_paths) if self._stub_paths else None
        return path if path is not None and path.suffix == ".py" else None

    def has_stubs_for(self, library: str) -> bool:
        return bool(self._stub_paths) and self.find_module(library, self._stub_paths) is not None

    def _look(self, stem: Path, parts: Sequence[str]) -> tuple[Path | None, bool]:
        files = [stem / "__init__.py", *([stem.with_name(f"{stem.name}.py")] if parts else [])]
        if written := self._written_by(stem):
            home, names = written
            paths = [home / name for name in names]
            if file := next((file for file in files if file in paths), None):
                return file, False
            return (stem if any(path.is_relative_to(stem) for path in paths) else None), True
        if file := next(filter(self._is_file, files), None):
            return file, False
        if self.trails.kind(stem) != FOLDER:
            return None, True
        self.trails.code.add(stem)
        return (stem if holds_python(stem) else None), True

    def _is_file(self, path: Path) -> bool:
        return self.trails.kind(path) == FILE

    def _written_by(self, path: Path) -> tuple[Path, Mapping[str, document.Passage]] | None:
        """The notebook that `path` lies "under", and the files that its cells write."""
        for home in (path, *path.parents):
            if document.is_notebook(home) and self._is_file(home):
                try:
                    return home, self.read(home).written
                except Rejected:
                    return home, {}
        return None

    def _parse(self, path: Path) -> Source:
        # Imported here because libcst takes 0.3 s to load, and not every run parses.
        from torchlint_assert.project.source import Source

        if written := self._written_by(path.parent):
            home, files = written
            if passage := files.get(path.relative_to(home).as_posix()):
                return Source(path, [passage], home)
        try:
            passages = self._document(path).passages
        except Rejected as error:
            return Source(path, error)
        kept = self._kept.get(path)
        return kept if kept and kept.content == passages else Source(path, passages)
