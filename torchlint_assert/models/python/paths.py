"""File paths, followed as text. Nothing here looks at the disk."""

from __future__ import annotations

import math
import posixpath
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.immutable import dataclass
from torchlint_assert.models import shell
from torchlint_assert.models.api import (
    LONGEST_TEXT,
    NONE,
    Bound,
    Call,
    Const,
    Interpreter,
    Model,
    Native,
    Seq,
    StateField,
    Unknown,
    Value,
    combine,
    models,
    sketches,
    text,
)

_FOLDER = StateField("working folder", Value)
_PROPERTIES = ("name", "stem", "suffix", "parent", "parts")
_METHODS = (
    "as_posix",
    "joinpath",
    "relative_to",
    "with_name",
    "with_stem",
    "with_suffix",
    "__str__",
)


@dataclass(frozen=True, slots=True)
class FilePath(rows.Wrapped):
    text: str

    @property
    def plain(self) -> PurePosixPath:
        return PurePosixPath(self.text)

    def attribute(self, it: Interpreter, name: str) -> Value:
        if name == "parents":
            return Seq(FilePath(str(parent)) for parent in self.plain.parents)
        return path_member(it, self, name) or Unknown(library="pathlib")

    def binary(self, it: Interpreter, op: str, other: Value, reflected: bool) -> Value | None:
        parts = [other, self] if reflected else [self, other]
        return _make_path(it, Call(parts)) or _unknown_path(other) if op == "/" else None

    def type_names(self) -> frozenset[str]:
        return frozenset(("pathlib.Path",))


rows.wrappers[PurePosixPath] = lambda path: FilePath(str(path))


def _unknown_path(*parts: Value) -> Unknown:
    """It keeps the reason why a part of it is not known."""
    about = frozenset().union(*(part.about for part in parts))
    return Unknown(combine(*(part.origin for part in parts)), about=about, library="pathlib")


def _joining(model: Model) -> Model:
    """What is known of the parts stays known of a path that is not."""

    def join(it: Interpreter, call: Call) -> Value | None:
        found = model(it, call)
        if type(found) is not Unknown:
            return found
        origin = sketches.joined("/", call.args, found.origin)
        return Unknown(origin, about=found.about, library=found.library)

    return join


def path_text(value: Value) -> str | None:
    return value.text if isinstance(value, FilePath) else text(value)


def working_folder(it: Interpreter) -> str | None:
    """Where `os.chdir` has led, from where the program started. None if that is not known."""
    if (entered := _FOLDER.get(it.externals)) is not None:
        return text(entered.current(it))
    run = it.options.run
    folder = run.folder.as_posix() if run and run.folder else ""
    for unit in it.source.units:
        if unit.cell is None or unit.cell > running_cell(it):
            break
        for step in shell.folders_entered(unit.text):
            if step is None:
                return None
            folder = posixpath.join(folder, step)
    return folder


def as_relative(it: Interpreter, path: str) -> str | None:
    """A path that may have come from `getcwd` or `abspath`, which take the script's folder."""
    start = it.main.folder.as_posix()
    is_below = as_relative in it.externals.derived and PurePosixPath(path).is_relative_to(start)
    return posixpath.relpath(path, start) if is_below else None


def running_cell(it: Interpreter) -> float:
    """Code that no cell calls could run after any of them."""
    cell = (it.callers[0].unit if it.callers else it.frame.unit).cell
    return math.inf if cell is None or it.root is not None else cell


@models.function("os.chdir")
def _change_folder(it: Interpreter, path: Value) -> Value:
    old, new = working_folder(it), path_text(path)
    is_known = new is not None and (old is not None or posixpath.isabs(new))
    folder = Const(posixpath.join(old or "", new or "")) if is_known else Unknown()
    _FOLDER.write(it, it.externals, folder)
    return NONE


def _computed(
    it: Interpreter, key: object, function: Callable[..., Any], call: Call
) -> Value | None:
    """A function of paths that are constants, or are known for each row."""
    if call.more_args or call.kwargs:
        return None
    if any(map(rows.is_per_row, call.args)):
        return rows.apply(it, key, function, *call.args) or _unknown_path(*call.args)
    parts = [v.plain if isinstance(v, FilePath) else text(v) for v in call.args]
    if sum(len(str(part)) for part in parts) > LONGEST_TEXT:
        return _unknown_path(*call.args)
    try:
        return _unknown_path(*call.args) if None in parts else _value(function(*parts))
    except (TypeError, ValueError):
        return None


def _value(plain: Any) -> Value:
    if isinstance(plain, tuple):
        return Seq(map(_value, plain))
    return FilePath(str(plain)) if isinstance(plain, PurePosixPath) else Const(plain)


def path_member(it: Interpreter, path: Value, name: str) -> Value | None:
    def member(plain: PurePosixPath, *args: Any) -> Any:
        return getattr(plain, name) if name in _PROPERTIES else getattr(plain, name)(*args)

    if name in _PROPERTIES:
        return _computed(it, name, member, Call([path]))
    if name == "path":
        # The entries of `os.scandir` are followed as paths.
        return _str(it, path)
    if name in _METHODS:
        return Bound(Native(name, lambda it, call: _computed(it, name, member, call)), path)
    return models.method_of(path, "path", name)


rows.members[PurePosixPath] = path_member


def _slashed(path: Any) -> str:
    """Code that was written on Windows is linted elsewhere too."""
    if not isinstance(path, str | PurePosixPath):
        raise TypeError
    return str(path).replace("\\", "/")


def _absolute(make: type) -> Model:
    def model(it: Interpreter, call: Call) -> Value | None:
        folder = working_folder(it)
        if folder is None:
            return None
        start = posixpath.join(it.main.folder.as_posix(), folder)

        def function(path: Any) -> Any:
            path = _slashed(path)
            if not posixpath.isabs(posixpath.join(folder, path)):
                it.externals.derived[as_relative] = True
            return make(
                path if path[:1] == "~" else posixpath.normpath(posixpath.join(start, path))
            )

        return _computed(it, (make, start), function, Call(call.args[:1] or [Const(".")]))

    return model


def _on_text(name: str) -> Model:
    def function(*paths: Any) -> Any:
        return getattr(posixpath, name)(*map(_slashed, paths))

    return lambda it, call: _computed(it, name, function, call)


models.function("os.path.join")(_joining(_on_text("join")))
for _name in ("dirname", "basename", "split", "splitext", "normpath", "isabs"):
    models.function(f"os.path.{_name}")(_on_text(_name))
models.function("os.path.abspath", "os.path.realpath", "os.getcwd")(_absolute(str))
models.function("pathlib.Path.cwd")(_absolute(PurePosixPath))
models.method("path", "resolve", "absolute")(_absolute(PurePosixPath))
models.function("pathlib.Path.home")(lambda it, call: FilePath("~"))
# The door to the files expands a leading `~` by itself.
models.method("path", "expanduser")(lambda it, call: call.args[0])
for _name, _text in (("pardir", ".."), ("curdir", "."), ("sep", "/")):
    models.names.update({f"os.{_name}": Const(_text), f"os.path.{_name}": Const(_text)})


@models.function("pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath")
@_joining
def _make_path(it: Interpreter, call: Call) -> Value | None:
    return _computed(it, PurePosixPath, lambda *p: PurePosixPath(*map(_slashed, p)), call)


@models.function("builtins.str", "os.fspath", "os.path.expanduser")
def _str(it: Interpreter, value: Value, /) -> Value | None:
    if rows.is_per_row(value):
        return rows.apply(it, str, _as_text, value, keeps_place=True, promise=rows.Promise.CHEAP)
    if isinstance(value, FilePath):
        return Const(value.text)
    if type(value) is Unknown and sketches.sketch_of(value) != sketches.HOLE:
        return Unknown(value.origin, about=value.about, library="builtins")
    return Const(str(value.value)) if isinstance(value, Const) else None


def _as_text(value: object) -> str:
    if not isinstance(value, str | int | float | PurePosixPath | None):
        raise TypeError
    return str(value)
