"""Works out an abstract value's plain Python value in each row. What has none becomes a hole."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from itertools import compress
from operator import or_
from typing import Any

from torchlint_assert.data.places import Cited, Parts, Place, Placer, nowhere
from torchlint_assert.data.rows import lifting, mappings, sequences, storage
from torchlint_assert.data.rows.columns import (
    AllShares,
    Column,
    Hole,
    Members,
    Record,
    Share,
    Unordered,
    Wrapped,
    both_flags,
    flags_of,
    mask_of,
)
from torchlint_assert.data.rows.ledger import ledger
from torchlint_assert.data.rows.numbers import linked
from torchlint_assert.data.rows.storage import Coded, repeated, scattered
from torchlint_assert.data.rows.storing import POINTER
from torchlint_assert.data.rows.walks import Walk, on_path
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.containers import Container, List, Seq
from torchlint_assert.domain.dicts import Dict, Entries
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.path_conditions import Path, both
from torchlint_assert.domain.provenance import combine
from torchlint_assert.domain.values import Choice, Const, Slice, Unknown, Value, leaves
from torchlint_assert.project.location import Location

_DEEPEST = 6
_LOOKED_AT = 16
_FEW_SHARES = 4096
_SHARE_BYTES = 56
_CONTAINER_BYTES = 64


def source_of(value: Value) -> tuple[Walk, Column] | None:
    """The rows behind a value that is one column."""
    if isinstance(value, List):
        value = value.content
    if isinstance(value, lifting.Cell | sequences.Nested):
        return value.walk, value.column
    if isinstance(value, Unknown) and value.test and isinstance(walk := value.test[0], Walk):
        flags = flags_of(value.test[1], walk.count)
        if ("test", flags) not in walk.cache:
            walk.cache["test", flags] = Column(_truths(flags))
        return walk, walk.cache["test", flags]
    return linked(value)


def _truths(flags: bytes) -> Sequence[bool]:
    if 0 in flags and 1 in flags:
        return Coded([False, True], flags)
    return repeated(1 in flags, len(flags))


def walks_in(value: Value, depth: int = 3) -> list[Walk]:
    """The walks on whose rows a value depends."""
    if type(value) is Const or isinstance(value, sequences.RowSeq | mappings.Keyed):
        return []
    if isinstance(value, lifting.Ragged):
        return [value.walk]
    if (source := source_of(value)) is not None:
        return [source[0]]
    walks: list[Walk] = []
    parts: Sequence[Value] = ()
    if isinstance(value, Container):
        parts = [value.content]
    elif isinstance(value, Choice):
        walks = [s for guard, _ in value.options for s in guard if isinstance(s, Walk)]
        parts = list(value.parts())
    elif isinstance(value, Slice):
        parts = (value.start, value.stop, value.step)
    elif isinstance(value, Entries) or (isinstance(value, Seq) and value.items is not None):
        parts = list(value.parts())[:_LOOKED_AT]
    return walks + [walk for part in parts if depth for walk in walks_in(part, depth - 1)]


def lower(walk: Walk, value: Value, depth: int = _DEEPEST) -> Column:
    value = value.current(walk.it)
    # A container of the rows stays the same object, so that edits to it reach every holder.
    found = _originals(walk, value) or (_lower(walk, value, depth) if depth else None)
    return _hole(walk, value) if found is None else _live(walk, found)


def _live(walk: Walk, column: Column) -> Column:
    return ledger(walk.it).narrowed(walk, column, walk.live())


def exactly(walk: Walk, value: Value) -> Column | None:
    """As `lower`, unless the value itself would be a hole."""
    found = _lower(walk, value.current(walk.it), _DEEPEST)
    found = None if found is None else _live(walk, found)
    return None if found is None or Share in found.kinds else found


def _hole(walk: Walk, value: Value) -> Column:
    it, live = walk.it, walk.live()
    if value.about or isinstance(value, Seq):
        value = value.map_arrays(lambda array: array.current(it))
    hole = Hole(value, walk.count if live is None else live.count(1))
    is_shared = hole.count > _FEW_SHARES and not any(map(_says_what_occurs, leaves([value])))
    if is_shared or not ledger(it).afford(hole.count, hole.count * _SHARE_BYTES):
        return Column(scattered(AllShares(hole) if hole.count else [], live))
    return Column(scattered(hole.shares(), live))


def _says_what_occurs(value: Value) -> bool:
    """That holds only while every row is there, which takes a share for each to tell."""
    if not isinstance(value, Array):
        return isinstance(value, lifting.Cell) or getattr(value, "is_rows", False)
    elements = value.elements
    return bool(elements.seen or elements.likely or elements.peak or elements.columns)


def _lower(walk: Walk, value: Value, depth: int) -> Column | None:
    if isinstance(value, Const | Wrapped):
        plain = value.value if isinstance(value, Const) else value.plain
        origin = value.origin
        is_cited = origin is not None and isinstance(origin.site, Location)
        place: Placer = (lambda row: Cited(origin)) if origin and is_cited else nowhere
        return _repeated(walk, (type(plain).__name__, plain, origin), plain, place, value)
    if isinstance(value, Choice):
        return by_guards(walk, value.options, depth)
    if isinstance(value, lifting.Held) and value.is_intact and (held := _originals(walk, value)):
        return held
    if isinstance(value, Container):
        column = _content(walk, value.content.current(walk.it), value.kind, depth)
        if column is not None and depth < _DEEPEST and walk.count == 1 and value.born < walk.born:
            ledger(walk.it).copied[id(column.values[0])] = column.values[0], value
        return column
    if isinstance(value, Seq | Entries):
        return _content(walk, value, "tuple", depth)
    if isinstance(value, Slice):
        ends = [exactly(walk, end) for end in (value.start, value.stop, value.step)]
        known = [end for end in ends if end is not None]
        return zipped(walk, slice, lambda row: slice(*row), known) if len(known) == 3 else None
    if isinstance(value, Instance):
        is_plain = not value.cls.is_opaque and not any(cls.is_native for cls in value.cls.mro)
        if not is_plain or value.is_tampered or value.born < walk.born:
            return None
        return _record(walk, value.cls, value.fields(), depth)
    source = source_of(value)
    return source and walk.spread(source[1], source[0])


def _originals(walk: Walk, value: Value) -> Column | None:
    if not isinstance(value, lifting.Held) or value.source is None:
        return None
    home, column, _ = value.source
    if home.count > 1 or home in walk.lineage():
        return walk.spread(column, home)
    return _repeated(walk, column, column.values[0], lambda row: column.place(0), value)


def _repeated(walk: Walk, key: Hashable, plain: Any, place: Placer, value: Value) -> Column:
    constants = ledger(walk.it).constants
    if (walk.count, key) not in constants:
        origin = value.origin
        if origin is not None and isinstance(origin.site, Location) and origin.parents:
            # One row's line is no evidence for the others.
            origin = combine(*origin.parents)
        constants[walk.count, key] = Column(repeated(plain, walk.count), place, origin)
    return constants[walk.count, key]


def _content(walk: Walk, content: Value, kind: str, depth: int) -> Column | None:
    if isinstance(content, Choice):
        wrap = Dict if kind not in ("list", "set", "tuple") else List
        return by_guards(walk, [(g, wrap(v, kind)) for g, v in content.options], depth)
    if isinstance(content, mappings.Keyed):
        return _repeated(walk, content, content.plain, content.place, content)
    if isinstance(content, lifting.Ragged):
        return _ragged(walk, content, depth)
    if isinstance(content, Entries):
        return _dict(walk, content, depth) if kind in ("dict", "tuple") else None
    if isinstance(content, sequences.RowSeq):
        if not content.standing.is_exact:
            return None
        make = Members if kind == "set" else list if content.order is None else Unordered
        plain = content.column.memo(make, lambda: make(content.column.values))
        return _repeated(walk, (make, content.column), plain, content.place, content)
    if isinstance(content, sequences.Nested):
        column = content.column
        if kind == "set" and column.kinds != {Members}:
            return None
        if kind == "list" and (column.kinds == {tuple} or column.kinds == {Members}):
            column = column.converted(list if tuple in column.kinds else Unordered)
        elif kind == "list" and not column.kinds <= {list, Unordered}:
            column = column.map("list", lambda v: (Unordered if type(v) is Members else list)(v))
        return walk.spread(column, content.walk)
    if not isinstance(content, Seq) or content.exact is None:
        return None
    if content.fields:
        return _record(walk, None, dict(zip(content.fields, content.exact, strict=True)), depth)
    build: type = {"list": list, "set": Members}.get(kind, tuple)
    if kind == "set" and any(map(walks_in, content.exact)):
        return None
    return zipped(walk, build, build, [lower(walk, item, depth - 1) for item in content.exact])


def _ragged(walk: Walk, content: lifting.Ragged, depth: int) -> Column | None:
    old, new = walk.spread(content.column, content.walk), _dict(walk, Entries(content.known), depth)
    merged = old and new and zipped(walk, "|", lambda pair: pair[0] | pair[1], [old, new])
    if old is None or merged is None:
        return None
    # As a list, since the two halves are not the record's fields.
    return merged.memo("placed", lambda: Column([*merged.values], old.place, merged.origin))


def _dict(walk: Walk, entries: Entries, depth: int) -> Column | None:
    keys = [key for key, _ in entries.known.values()]
    names = [k.value if isinstance(k, Const) else k.plain for k in keys if _is_fixed(k)]  # type: ignore[attr-defined]
    if entries.rest is not None or len(names) < len(keys):
        return None
    columns = [lower(walk, value, depth - 1) for _, value in entries.known.values()]
    return zipped(
        walk, (dict, *names), lambda row: dict(zip(names, row, strict=True)), columns, names
    )


def _is_fixed(value: Value) -> bool:
    return isinstance(value, Const | Wrapped)


def _record(walk: Walk, cls: object, fields: dict[str, Value], depth: int) -> Column | None:
    names = list(fields)
    columns = [lower(walk, value, depth - 1) for value in fields.values()]
    return zipped(
        walk, (cls, *names), lambda r: Record(cls, dict(zip(names, r, strict=True))), columns, names
    )


def zipped(
    walk: Walk,
    key: Hashable,
    build: Callable[[tuple[Any, ...]], Any],
    columns: Sequence[Column],
    names: Sequence[Hashable] | None = None,
) -> Column | None:
    """A container for each row, made of that row's values in some columns."""
    if not columns:
        return Column(storage.Converted(repeated((), walk.count), build))

    def make() -> Column | None:
        size = walk.count * (_CONTAINER_BYTES + POINTER * len(columns))
        if not ledger(walk.it).afford(walk.count * len(columns), size):
            return None
        alive = reduce(both_flags, (column.alive for column in columns))
        parts = dict(zip(names or range(len(columns)), columns, strict=True))
        fields = {name: column.only(alive).present for name, column in parts.items()}
        values = scattered(storage.Fields(build, fields), alive)

        def place(row: int) -> Place:
            # A value that all the rows share cites only the first of them.
            found = [one for column in columns if (one := column.place(row))]
            whole = min(found, key=lambda one: isinstance(one, Cited), default=None)
            return Parts(whole, lambda key: parts[key].place(row) if key in parts else None)

        return Column(values, place, combine(*(column.origin for column in columns[:_LOOKED_AT])))

    return columns[0].memo((key, *columns[1:]), make)


def by_guards(
    walk: Walk, arms: Sequence[tuple[Path, Value]], depth: int = _DEEPEST
) -> Column | None:
    """Each row's value from the one arm that the row takes."""
    it, taken = walk.it, 0
    columns: list[Column] = []
    for guard, value in arms:
        path = both(it.state.path, guard)
        if path is None:
            continue
        live = walk.live(path)
        mask = mask_of(live or b"\1" * walk.count)
        if mask & taken:
            return None
        taken |= mask
        with on_path(it, path):
            columns.append(lower(walk, value, depth))

    def make() -> Column | None:
        return _overlaid(columns) if ledger(it).afford(walk.count, walk.count * POINTER) else None

    return columns[0].memo(("either", *columns[1:]), make) if columns else None


def _overlay(first: Column, second: Column) -> Column:
    """The two have no row in common."""
    if first.alive is None or second.alive is None:
        return first if first.alive is None else second
    alive = bytes(map(or_, first.alive, second.alive))
    flags = bytes(compress(second.alive, alive))
    merged = storage.Merged(first.present, second.present, flags)
    is_lazy = any(isinstance(side, storage.Containers | storage.Merged) for side in merged.sides)
    is_shallow = merged.depth <= 2 * storage.MOST_MERGES
    return Column(scattered(merged if is_lazy and is_shallow else list(merged), alive))


def _overlaid(columns: Sequence[Column]) -> Column:
    values = reduce(_overlay, columns).values

    def place(row: int) -> Place | None:
        chosen = sorted(columns, key=lambda column: bool(column.alive and not column.alive[row]))
        return next(filter(None, (column.place(row) for column in chosen[:1])), None)

    return Column(values, place, combine(*(column.origin for column in columns)))
