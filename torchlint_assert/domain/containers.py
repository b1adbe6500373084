"""Tuples, lists and sets. A mutable one holds an immutable content in one slot."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from torchlint_assert.domain import distinct, fitting
from torchlint_assert.domain import elements as el
from torchlint_assert.domain.arrays import Array, is_blind, on_some_paths, without_witnesses
from torchlint_assert.domain.autograd_graph import one_of_many
from torchlint_assert.domain.column_facts import carried
from torchlint_assert.domain.copying import once_per_holder
from torchlint_assert.domain.joining import Merge, any_of_values, collapse, doubted, gather, widen
from torchlint_assert.domain.relations import kept_step
from torchlint_assert.domain.selection import (
    IF_IT_STAYS,
    QUEUED,
    Selection,
    are_evenly_spaced,
    by_index,
    by_slice,
    is_rising,
)
from torchlint_assert.domain.shapes import total
from torchlint_assert.domain.values import (
    COUNT,
    Const,
    External,
    Mutable,
    Slice,
    Unknown,
    Value,
    about_all,
    all_of_kind,
    alternatives,
    integer,
    is_same,
    number,
)
from torchlint_assert.immutable import replace

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter


MOST_ITEMS = 1024
"""Longer sequences are kept as one item that stands for all."""
QUEUE, BOUNDED_QUEUE = "deque", "bounded_deque"
_SHORTEST_LIMIT = 16
_READ_BACK = object()
"""Among the sources of a filled list's items, so that a rewrite can be told."""


class Seq(Value):
    """An immutable sequence: its items, or one item that stands for each of them in turn."""

    __slots__ = ("count", "fields", "has_gaps", "kind", "listed", "make", "tail")
    is_rows = False
    """Whether it is one of the sequences of `rows`, which know each item however many there are."""

    def __init__(
        self,
        items: Iterable[Value] | None,
        *,
        kind: str = "tuple",
        make: Callable[[], Value] | None = None,
        count: Value | None = None,
        fields: Sequence[str] = (),
        has_gaps: bool = False,
    ) -> None:
        self.listed = None if items is None else tuple(items)
        self.kind = kind
        self.make = make
        """Makes the item that stands for all, anew for each pass of a loop."""
        self.fields = fields
        self.has_gaps = has_gaps
        """There may be more items than these, so positions mean nothing."""
        self.tail: tuple[Value, ...] = ()
        """The last items of a sequence whose other items are not known one by one."""
        self.count = count or (
            Unknown(library=COUNT) if self.listed is None or has_gaps else Const(len(self.listed))
        )

    @classmethod
    def of(cls, item: Value, count: Value | None = None, kind: str = "tuple") -> Seq:
        return cls(None, kind=kind, make=lambda: realigned(item), count=count)

    @property
    def items(self) -> tuple[Value, ...] | None:
        return self.listed

    @property
    def exact(self) -> tuple[Value, ...] | None:
        return None if self.has_gaps else self.items

    @property
    def is_unpicked(self) -> bool:
        """For positions: whether they were counted or drawn, as far as the list itself can tell."""
        if self.listed is None:
            return True
        return not self.has_gaps and are_evenly_spaced([integer(item) for item in self.listed])

    def each(self) -> Value:
        """One value that stands for each item in turn."""
        if self.make is not None:
            return self.make()
        return gather(self.items) if self.items else Unknown()

    def some(self) -> Value:
        """One of the items, and we don't know which."""
        return self.each().map_arrays(
            lambda a: replace(on_some_paths(a), elements=a.elements.part(), sweep=None)
        )

    def selected(self, how: Selection) -> Value:
        """One of the items, chosen without a look at them."""
        numbers = [number(item) for item in self.exact or ()]
        if how.is_by_place and numbers and None not in numbers and is_rising(numbers):
            how = replace(how, is_by_value=True)
        return how.of_item(self.each())

    def picked(self, index: Value) -> Value:
        """The item at a position that we don't know."""
        is_record = self.exact is not None and len(self.exact) < _SHORTEST_LIMIT
        how = None if is_record else by_index(index, about_all([self]))
        if how is not None:
            return self.selected(how)
        return self.some() if is_blind(index) else without_witnesses(self.some())

    def as_kind(self, kind: str) -> Seq:
        same = Seq(self.items, kind=kind, make=self.make, count=self.count, has_gaps=self.has_gaps)
        same.tail = self.tail
        return same

    def unordered(self) -> Seq:
        return Seq(None, kind=self.kind, make=self.each, count=self.count)

    def concatenated(self, other: Seq, reflected: bool) -> Seq | None:
        return None

    def __add__(self, other: Seq) -> Seq:
        if found := self.concatenated(other, False) or other.concatenated(self, True):
            return found
        if self.items is not None and other.items is not None:
            items = self.items + other.items
            if len(items) <= MOST_ITEMS:
                return Seq(items, kind=self.kind, has_gaps=self.has_gaps or other.has_gaps)
        parts = [part for part in (self, other) if part.items != ()]
        if len(parts) == 1:
            return parts[0].as_kind(self.kind)
        counts = [integer(part.count) for part in parts]
        count = fitting.joined(self.count, other.count) if None in counts else None
        if count is None and counts.count(None) < 2:
            count = total([self.count, other.count])
        first, second = self.each(), other.each()
        # What one line builds in a loop's later passes stands for the earlier ones too.
        is_repeat = first.birthplace is not None and first.birthplace == second.birthplace
        result = Seq.of(second if is_repeat else gather([first, second]), count, self.kind)
        result.tail = other.tail if other.exact is None else (self.tail + other.exact)[-16:]
        return result

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        if name in self.fields and self.items is not None:
            return self.items[self.fields.index(name)]
        return it.models.method_of(self, "tuple", name)

    def item(self, it: Interpreter, index: Value) -> Value | None:
        if self.exact and (found := for_each_row(it, self, index)) is not None:
            return found
        if isinstance(index, Slice):
            taken = self._slice(index)
            if taken is not self and type(taken) is Seq and integer(taken.count) is None:
                taken.count = fitting.sliced(self.count, index) or taken.count
            return taken
        position = integer(index)
        if isinstance(index, Const) and type(index.value) is bool:
            position = int(index.value)
        if position is not None and self.exact is not None:
            return self.exact[position] if -len(self.exact) <= position < len(self.exact) else None
        if position is not None and -len(self.tail) <= position < 0:
            return self.tail[position]
        if isinstance(index, Array):
            if (found := look_up(it, dict(enumerate(self.exact or ())), index)) is not None:
                return found
            if index.covers(self.count):
                return it.once_per(index, self, self.each)
        return self.picked(index)

    def _slice(self, index: Slice) -> Seq:
        if index.is_whole:
            return self
        known = index.constant()
        if known is not None and self.exact is not None:
            return Seq(self.exact[known], kind=self.kind)
        is_prefix = known is not None and not known.start and known.step is None
        stop = known.stop if known is not None and is_prefix else None
        if (stop or 0) >= _SHORTEST_LIMIT and integer(self.count) is None and self.kind != "lazy":
            return Seq(None, kind=self.kind, make=lambda: self.each().map_arrays(_cut_at(stop)))
        how = by_slice(index, is_outermost=True)
        return Seq(None, kind=self.kind, make=partial(self.selected, how) if how else self.some)

    def iterate(self, it: Interpreter) -> Seq:
        return self

    def length(self, it: Interpreter) -> Value:
        return self.count

    def truth(self, it: Interpreter) -> bool | None:
        count = integer(self.count)
        return None if count is None else count > 0

    def contains(self, it: Interpreter, member: Value) -> bool | None:
        key = key_of(member)
        if self.exact is None or key is None:
            return False if self.exact == () else None
        keys = [key_of(item) for item in self.exact]
        return True if key in keys else None if None in keys else False

    def binary(self, it: Interpreter, op: str, other: Value, reflected: bool) -> Value | None:
        if op == "+" and isinstance(other, Seq | List):
            right = it.iterate(other)
            return right + self if reflected else self + right
        if op != "*" or isinstance(other, Array):
            return None
        times = integer(other)
        if (
            self.exact is not None
            and times is not None
            and abs(times) * max(len(self.exact), 1) <= MOST_ITEMS
        ):
            return Seq(self.exact * times, kind=self.kind)
        count = it.binary("*", self.count, other) if integer(self.count) != 1 else other
        return Seq(None, kind=self.kind, make=self.each, count=count)

    def type_names(self) -> frozenset[str] | None:
        return frozenset({f"builtins.{self.kind}"}) if self.kind in ("tuple", "range") else None

    def parts(self) -> Iterable[Value]:
        if self.items is not None:
            return self.items[:64]
        return () if self.kind == "lazy" else (self.each(),)

    @once_per_holder(lambda: Seq.of(Unknown()))
    def map_arrays(self, change: Callable[[Any], Value]) -> Seq:
        if self.items is None:
            return Seq(
                None, kind=self.kind, make=lambda: self.each().map_arrays(change), count=self.count
            )
        items = [item.map_arrays(change) for item in self.items]
        return Seq(items, kind=self.kind, fields=self.fields, has_gaps=self.has_gaps)

    def collapsed(self, values: Sequence[Value]) -> Value | None:
        sequences = all_of_kind(values, Seq)
        return _merge_sequences(sequences, any_of_values, collapse) if sequences else None

    def gathered(self, values: Sequence[Value]) -> Value | None:
        sequences = all_of_kind(values, Seq)
        return _merge_sequences(sequences, gather, gather) if sequences else None

    def widened(self, old: Value, depth: int) -> Value:
        return _widen_sequence(old, self, depth) if isinstance(old, Seq) else self

    def widened_choice(
        self, old: Sequence[Value], new: Sequence[Value], depth: int
    ) -> Value | None:
        sequences = all_of_kind([*old, *new], Seq)
        if not sequences:
            return None
        if not all(is_same(one.count, sequences[0].count) for one in sequences):
            appended = [s.each().map_arrays(doubted) for s in sequences if s.items != ()]
            count = _widened_count(sequences[: len(old)], sequences[len(old) :])
            return Seq.of(gather(appended).map_arrays(doubted), count)
        return widen(collapse(old), collapse(new), depth)

    def forget(self, it: Interpreter) -> None:
        for part in self.parts():
            it.forget(part)


class Sifted(Seq):
    """The positions at which some labels passed a test."""

    __slots__ = ("_labels", "_passed")

    def __init__(self, positions: Seq, labels: Value, passed: Value) -> None:
        super().__init__(None, make=positions.make, count=positions.count)
        self._labels, self._passed = labels, passed

    @staticmethod
    def state_of(it: Interpreter, labels: Value) -> Value:
        """It is another object after any change to them."""
        return labels.content if isinstance(labels, List) else labels.current(it)

    def among(self, it: Interpreter, labels: Value) -> Value | None:
        """What these labels have at the positions, if they are the ones that were tested."""
        is_tested = self.state_of(it, labels) is self._labels
        return realigned(self._passed) if is_tested else None


def all_different(items: Seq) -> Seq:
    def make() -> Value:
        return distinct.as_member(items.each(), items.count)

    return Seq(None, kind=items.kind, make=make, count=items.count)


def _merge_sequences(sequences: Sequence[Seq], by_position: Merge, overall: Merge) -> Value:
    last = sequences[-1]
    rows = [one.exact for one in sequences if one.exact is not None]
    if len(rows) == len(sequences) and len({len(row) for row in rows}) == 1:
        columns = [by_position(column) for column in zip(*rows, strict=True)]
        return Seq(columns, kind=last.kind, fields=last.fields)
    filled = [one for one in sequences if one.items != ()]
    if not filled:
        return last

    def make() -> Value:
        each = overall([one.each() for one in filled])
        return each if overall is gather or len(filled) > 1 else without_witnesses(each)

    if any(one.kind == "lazy" for one in filled):
        return Seq(None, kind="lazy", make=make)
    return Seq.of(make(), fitting.either([one.count for one in sequences]), last.kind)


def _widen_sequence(old: Seq, new: Seq, depth: int) -> Value:
    if old.items is not None and new.items is not None and len(old.items) == len(new.items):
        items = [widen(a, b, depth) for a, b in zip(old.items, new.items, strict=True)]
        return Seq(items, kind=new.kind, fields=new.fields, has_gaps=new.has_gaps)
    if new.kind in ("lazy", "range") or (old.items is new.items and is_same(old.count, new.count)):
        return new
    grown = new if new.items != () else old.map_arrays(on_some_paths)
    return Seq.of(grown.each(), _widened_count([old], [new]), new.kind)


def _widened_count(old: Sequence[Seq], new: Sequence[Seq]) -> Value | None:
    before, after = [one.count for one in old], [one.count for one in new]
    return kept_step(before, after) or fitting.loosened(fitting.either([*before, *after]))


def for_each_row(it: Interpreter, owner: Value, index: Value) -> Value | None:
    """An item, by an index that is known for each row of a file."""
    if type(index) is Const:
        return None
    is_per_row = it.rows.has_rows(it) and it.rows.is_per_row(index)
    return it.rows.subscript(it, owner, index) if is_per_row else None


def realigned(item: Value, walks: dict[object, Any] | None = None) -> Value:
    """Two walks over one sequence are at different places in it."""
    walks = {} if walks is None else walks
    if isinstance(item, Unknown):
        move = getattr(item, "realigned", None)
        return distinct.another(item).as_an_item() if move is None else move(walks)
    if isinstance(item, Array):
        moved = carried(item, item.elements.rearranged(), el.Elements.rearranged)
        return replace(item, elements=moved, node=one_of_many(item.node))
    if isinstance(item, Seq) and item.listed is not None and not item.is_rows:
        parts = [realigned(part, walks) for part in item.listed]
        return Seq(parts, kind=item.kind, fields=item.fields)
    return item


def _cut_at(stop: int | None) -> Callable[[Array], Array]:
    """`items[:limit]` on a list of unknown length is a cap, which most such lists stay under."""

    def cut(array: Array) -> Array:
        kept = array.elements.part()
        if not kept.seen:
            doubt = array.elements.doubt or f"unless it always comes after the first {stop}"
            kept = replace(array.elements.rearranged(), doubt=doubt, peak=None)
            kept = kept.tied(array.elements.all_ties)
        return replace(on_some_paths(array), elements=kept, sweep=None)

    return cut


def look_up(it: Interpreter, table: dict[Any, Value], key: Array) -> Array | None:
    """Look numbers up in a table of numbers, exactly."""
    rows = key.elements.table
    if rows is None or not table:
        return None
    found = [None if row is None else table.get(row, Unknown()) for row in rows]
    numbers = [v.value for v in found if isinstance(v, Const) and isinstance(v.value, int | float)]
    if len(numbers) != sum(value is not None for value in found):
        return None
    mapped = tuple(value.value if isinstance(value, Const) else None for value in found)
    origin = it.origin(f"the values become {describe(numbers)} here", key.origin)
    elements = key.elements.with_table(mapped, origin)
    dtype = "float64" if any(isinstance(value, float) for value in numbers) else "int64"
    return key.fresh(elements=elements, dtype=replace(key.dtype, name=dtype, origin=origin))


def _as_filler(it: Interpreter, items: Seq) -> Seq:
    """A finding about the -1 of `[-1] * n` cites this place."""
    only = items.exact[0] if items.exact and len(items.exact) == 1 else None
    if not isinstance(only, Const) or only.origin is not None or (integer(only) or 0) >= 0:
        return items
    return Seq([Const(only.value, it.origin(f"{only.value} is filled in here"))], kind=items.kind)


def describe(values: Iterable[float]) -> str:
    distinct = sorted(set(values))
    if len(distinct) > 3:
        return f"{distinct[0]:.10g} to {distinct[-1]:.10g}"
    return ", ".join(f"{value:.10g}" for value in distinct)


class Container(Mutable):
    """A list, set or dict."""

    __slots__ = ("kind",)

    def __init__(self, content: Value, kind: str) -> None:
        super().__init__({"content": content})
        self.kind = kind

    @property
    def content(self) -> Value:
        return self.slots["content"]

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        return it.models.method_of(self, self.kind, name)

    @property
    def about(self) -> frozenset[object]:
        return self.content.about

    def note(self, it: Interpreter) -> None:
        """Tell a loop over rows of a change."""
        if it.loops:
            it.rows.note_change(it, self)

    def describe(self, it: Interpreter, kind: str, *operands: Value) -> None:
        """Say what the last change was, so that it can be replayed for each row."""
        if it.loops and self.kind not in (QUEUE, BOUNDED_QUEUE):
            it.rows.describe_change(it, self, kind, operands)

    def length(self, it: Interpreter) -> Value:
        return (it.loops and it.rows.measured(it, self)) or it.length(self.content.current(it))

    def iterate(self, it: Interpreter) -> Seq:
        return it.iterate(self.content.current(it))

    def truth(self, it: Interpreter) -> bool | None:
        return self.content.current(it).truth(it)

    def contains(self, it: Interpreter, member: Value) -> bool | None:
        answers = {option.contains(it, member) for option in alternatives(self.content.current(it))}
        return answers.pop() if len(answers) == 1 else None

    def type_names(self) -> frozenset[str] | None:
        return frozenset({f"builtins.{self.kind}"})

    def parts(self) -> Iterable[Value]:
        return self.content.parts()


class List(Container):
    __slots__ = ()

    def __init__(self, content: Value, kind: str = "list") -> None:
        super().__init__(content, kind)

    def change(self, it: Interpreter, edit: Callable[[Seq], Seq]) -> None:
        self.note(it)

        def edited(content: Value) -> Seq:
            items = edit(it.iterate(content))
            return newest(it, items) if self.kind == BOUNDED_QUEUE else items

        it.state.write(self, "content", it.spread(self.content.current(it), edited))

    def iterate(self, it: Interpreter) -> Seq:
        items = super().iterate(it)
        is_untold = self.kind == "set" and type(items) is Seq and items.listed is None
        return all_different(items) if is_untold else items

    def append(self, it: Interpreter, value: Value) -> None:
        self.change(it, lambda items: items + Seq([it.rows.collected(it, value, self)]))
        self.describe(it, "append", value)

    def extend(self, it: Interpreter, values: Value) -> None:
        items = it.iterate(values)
        self.change(it, lambda old: old + it.iterate(it.rows.collected(it, items, self)))
        self.describe(it, "extend", items)

    def item(self, it: Interpreter, index: Value) -> Value:
        if not isinstance(index, Slice):
            require_items(it, self)
        found = it.item(self.content.current(it), index)
        return List(found) if isinstance(index, Slice) else found

    def set_item(self, it: Interpreter, index: Value, value: Value) -> None:
        def edit(items: Seq) -> Seq:
            position = integer(index)
            if items.exact and position is not None and abs(position + 0.5) < len(items.exact):
                changed = list(items.exact)
                changed[position] = value
                return Seq(changed)
            if isinstance(index, Slice):
                if index.is_whole:
                    return it.iterate(value)
                return Seq.of(_stored(items, it.iterate(value).each()))
            return Seq.of(_stored(items, value), items.count)

        self.change(it, edit)

    def binary(self, it: Interpreter, op: str, other: Value, reflected: bool) -> Value | None:
        if self.kind != "list" or op not in ("+", "*") or isinstance(other, Array):
            return None

        is_unseen = op == "+" and type(other) in (Unknown, External)
        operand = it.iterate(other) if is_unseen else other

        def combine(content: Value) -> Value:
            items = _as_filler(it, it.iterate(content)) if op == "*" else it.iterate(content)
            return items.binary(it, op, operand, reflected) or Seq.of(Unknown())

        return List(it.spread(self.content.current(it), combine))

    @once_per_holder(Unknown)
    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        return List(self.content.map_arrays(change), self.kind)

    def collapsed(self, values: Sequence[Value]) -> Value | None:
        lists = all_of_kind(values, List)
        return type(self)(collapsed_content(lists), self.kind) if lists else None

    def gathered(self, values: Sequence[Value]) -> Value | None:
        lists = all_of_kind(values, List)
        return List(gather([one.content for one in lists]), self.kind) if lists else None

    def widened(self, old: Value, depth: int) -> Value:
        if not isinstance(old, List):
            return self
        return List(widen(old.content, self.content, depth), self.kind)

    def forget(self, it: Interpreter) -> None:
        self.note(it)
        it.forget(self.content)
        it.state.write(self, "content", Seq.of(Unknown(about=about_all([self]))))

    def copy(self, it: Interpreter, deep: bool) -> Value:
        items = self.iterate(it)
        if deep and items.is_rows:
            return List(it.rows.detached(items), self.kind)
        if deep and items.items is not None:
            return List(Seq(map(it.deep_copy, items.items), has_gaps=items.has_gaps), self.kind)
        if deep and isinstance(each := items.each(), Array | Container):
            return List(Seq.of(it.deep_copy(each), items.count), self.kind)
        return List(self.content, self.kind)


def newest(it: Interpreter, items: Seq) -> Seq:
    """What a queue of limited length keeps."""
    _forget_containers(it, items)
    return items if items.exact == () else Seq.of(items.selected(QUEUED))


def _forget_containers(it: Interpreter, value: Value) -> None:
    """A selection copies them, and a change to one would not show in the other."""
    for option in alternatives(value):
        if isinstance(option, Container):
            it.forget(option)
        elif isinstance(option, Seq) and not option.is_rows:
            for part in option.parts():
                _forget_containers(it, part)


def _stored(items: Seq, value: Value) -> Value:
    """Each item, once a value has taken the place of some. A blank list keeps what is put in."""
    old = items.each()
    each = without_witnesses((items + Seq([value])).each())
    if not isinstance(each, Array) or not isinstance(value, Array):
        return each
    before = old.elements.likely if isinstance(old, Array) else None
    is_blank = number(old) is not None or bool(before and before.doubt == IF_IT_STAYS)
    is_rewrite = any(source is _READ_BACK for source in value.about)
    if not is_blank or is_rewrite:
        return each
    values = [*value.elements.candidates, *(before.values if before else ())]
    marked = replace(each.elements, about=each.about | {_READ_BACK})
    return replace(each, elements=marked.suspecting(values, IF_IT_STAYS, is_filtered=True))


def collapsed_content(containers: Sequence[Container]) -> Value:
    return collapse([content for one in containers for content in alternatives(one.content)])


def require_items(it: Interpreter, value: Value) -> None:
    """For an operation that raises on an empty list: the runs that go on have filled it."""
    content = value.content.current(it) if isinstance(value, List) else value

    def is_empty(option: Value) -> bool:
        return isinstance(option, Seq) and option.listed == () and not option.has_gaps

    if len({is_empty(option) for option in alternatives(content)}) > 1:
        it.spread(content, lambda option: it.fail() if is_empty(option) else None)


def key_of(value: Value, room: int = MOST_ITEMS) -> Hashable | None:
    """What a value is looked up by, if we can tell it from every other."""
    if isinstance(value, Const):
        return (value.value,)
    if (plain := getattr(value, "plain_key", None)) is not None:
        return (plain,)
    if isinstance(value, Seq) and value.exact is not None and room:
        keys = tuple(key_of(item, room // max(len(value.exact), 2)) for item in value.exact)
        return None if None in keys else ("tuple", keys)
    return value if value.is_definition else None
