"""Python's operators, and any other pure function, applied to each row."""

from __future__ import annotations

import json
import operator
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence, Sized
from itertools import repeat
from math import inf
from typing import TYPE_CHECKING, Any

from torchlint_assert.data.places import Place, child_of, derived
from torchlint_assert.data.rows import (
    lifting,
    list_operations,
    lowering,
    on_demand,
    reuse,
    sequences,
    storage,
)
from torchlint_assert.data.rows.columns import (
    Column,
    Members,
    Record,
    Share,
    Unordered,
    Wrapped,
    both_flags,
    by_distinct_value,
)
from torchlint_assert.data.rows.ledger import Ledger, has_rows, ledger
from torchlint_assert.data.rows.numbers import NUMBERS, distinct
from torchlint_assert.data.rows.on_demand import Promise
from torchlint_assert.data.rows.storing import CODE as CODE_BYTES
from torchlint_assert.data.rows.walks import Standing, Walk, deepest, single, without_marks
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.containers import Container, List, Seq, describe
from torchlint_assert.domain.dicts import Entries
from torchlint_assert.domain.path_conditions import NOTHING, Path
from torchlint_assert.domain.provenance import CODE, combine
from torchlint_assert.domain.values import Const, Slice, Value, about_all
from torchlint_assert.engine.arithmetic import (
    COMPARISONS,
    LONGEST_TEXT,
    OPERATORS,
    is_modest_format,
)
from torchlint_assert.engine.conditions import negate

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

FAILURES = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_THROUGH = f"the values go through `{CODE}`"
_LONGEST_PADDING = 4096
_PADDED_PER_UNIT = 16
_ADDING = ("+", "concatenated")
_LONGEST_FIXED = 16
_SPELLED_OUT = (str, int, bool, slice, type(None))


def apply(
    it: Interpreter,
    key: Hashable,
    function: Callable[..., Any],
    *operands: Value,
    is_held: bool = False,
    keeps_place: bool = False,
    promise: Promise = Promise.NONE,
) -> Value | None:
    """None if an operand is not known, or if the function fails for one of the rows.

    `is_held` says that the result may be a part of an operand, and `keeps_place` that it is the
    first operand in another form."""
    found = computed(
        it, key, function, operands, is_held=is_held, keeps_place=keeps_place, promise=promise
    )
    return None if found is None else lifting.lift(*found, is_held=is_held)


def looked_up(
    it: Interpreter,
    key: Hashable,
    function: Callable[..., Any],
    operands: Sequence[Value],
    source: Value,
    place: Callable[[Any], Place | None],
) -> Value | None:
    """As `apply`, for a function that fetches from other data, whose places `place` knows."""
    found = computed(it, key, function, operands, is_held=True)
    if found is None:
        return None
    walk, column = found
    walk.include(without_marks(source.about))

    def placed() -> Column:
        origin = combine(source.origin, column.origin)
        return Column(column.values, lambda r: place(column.values[r]) or column.place(r), origin)

    return lifting.lift(walk, column.memo("placed", placed))


def computed(
    it: Interpreter,
    key: Hashable,
    function: Callable[..., Any],
    operands: Sequence[Value],
    *,
    is_held: bool = False,
    keeps_place: bool = False,
    promise: Promise = Promise.NONE,
) -> tuple[Walk, Column] | None:
    operands = [operand.current(it) for operand in operands]
    walks = [lowering.walks_in(operand) for operand in operands]
    one = single(it, Standing(without_marks(about_all(operands)) if not any(walks) else NOTHING))
    walk = deepest([walk for found in walks for walk in found]) if any(walks) else one
    if walk is None:
        return None
    columns = []
    for operand, found in zip(operands, walks, strict=True):
        if (column := lowering.exactly(walk if found else one, operand)) is None:
            return None
        columns.append(column)
    varying = [c for c, found in zip(columns, walks, strict=True) if found] or columns
    live = walk.live()
    # A record that is fetched from other rows and then changed is changed there too.
    walk.include(
        without_marks(about_all([o for o in operands if isinstance(o, Container | Seq | Entries)]))
    )

    def make() -> Column | None:
        alive = live
        for column in varying:
            alive = both_flags(alive, column.alive)
        account = ledger(it)
        given = {n: account.narrowed(walk, c, alive) for n, c in enumerate(columns) if c in varying}
        fixed = {n: c.values[0] for n, c in enumerate(columns) if n not in given}
        try:
            results = _on_stored_lists(account, key, given, fixed)
            operation = _operation(key, given, fixed) if promise and not is_held else None
            if results is None and operation is not None:
                (column,), one = given.values(), _with_fixed(function, fixed)
                results = on_demand.deferred(account, operation, one, column, promise, walk.about)
                if results is None and function is json.loads:
                    results = on_demand.without_long_fields(account, operation, one, column)
            results = results or _results(account, function, given, fixed, is_held, operation)
        except FAILURES:
            return None
        if results is None:
            return None
        values = storage.scattered(results, alive)

        def place(row: int) -> Place | None:
            found = next(filter(None, (column.place(row) for column in varying)), None)
            return found if keeps_place else derived(found)

        result = Column(values, place)
        origins = [column.origin for column in varying] + [o.origin for o in operands]
        result.origin = combine(*origins)
        if result.kinds and result.kinds <= NUMBERS - {bool}:
            is_read = not any(column.kinds <= NUMBERS for column in varying)
            numbers = distinct(result) if is_read and result.kinds == {int} else None
            wording = f"`{CODE}` gives {describe(numbers)}" if numbers else _THROUGH
            result.origin = it.origin(wording, *origins)
        return result

    result = varying[0].memo((key, live, *columns), make)
    return None if result is None else (walk, result)


def _operation(key: Hashable, given: dict[int, Column], fixed: dict[int, Any]) -> Hashable:
    """Names what is done to one column of texts, or of their parts. None for anything else."""
    column, *others = given.values()
    is_text = column.kinds == {str} or isinstance(column.present, storage.AwaitedLists)
    is_plain = all(type(value) in _SPELLED_OUT for value in fixed.values())
    return (key, repr(fixed)) if is_text and is_plain and not others else None


def _with_fixed(function: Callable[..., Any], fixed: dict[int, Any]) -> Callable[[Any], Any]:
    """A function of the one argument that is left."""
    if not fixed:
        return function
    position = next(n for n in range(len(fixed) + 1) if n not in fixed)
    values = list(fixed.values())
    before, after = values[:position], values[position:]
    return lambda value: function(*before, value, *after)


def _on_stored_lists(
    account: Ledger, key: Hashable, given: dict[int, Column], fixed: dict[int, Any]
) -> Sequence[Any] | None:
    """Padding and cutting need no row's list. None leaves it to the general way."""
    if key in _ADDING:
        return _concatenated(account, key, given, fixed)
    if key == "*":
        return _multiplied(account, given, fixed)
    if key == "item" and type(stretch := fixed.get(1)) is slice and 0 in given:
        return _sliced(account, given[0], stretch)
    if key == "item" and type(fixed.get(1)) in (int, str) and _are_fields(given[0]):
        storage.copy_of(given[0].present, 0)[fixed[1]]  # It fails for all the rows or for none.
        return storage.part_of(given[0].present, fixed[1])
    if (
        key in ("in", "not in")
        and 0 in fixed
        and given[1].kinds == {dict}
        and _are_fields(given[1])
    ):
        is_there = fixed[0] in storage.copy_of(given[1].present, 0)
        return storage.repeated(is_there is (key == "in"), len(given[1].present))
    if key is len and isinstance(lists := given[0].present, storage.Containers | storage.Merged):
        return account.store(storage.lengths(lists)) if account.afford(len(lists)) else None
    return None


def _are_fields(column: Column) -> bool:
    return bool(column.kinds & {dict, list, tuple}) and storage.are_alike(column.present)


def _multiplied(
    account: Ledger, given: dict[int, Column], fixed: dict[int, Any]
) -> Sequence[Any] | None:
    rows = len(next(iter(given.values())).present)
    lists, times = (given.get(n) or Column(storage.repeated(fixed[n], rows)) for n in (0, 1))
    if rows < 2 or lists.kinds != {list} or times.kinds != {int}:
        return None
    if sequences.common_length(lists) != 1 or max(storage.sample(times.present)) > _LONGEST_PADDING:
        return None
    items = sum(filter((0).__lt__, times.present))
    item = storage.part_of(lists.present, 0)
    size = rows * CODE_BYTES + items * list_operations.bytes_per_item(item)
    if not account.afford(rows + items // _PADDED_PER_UNIT, size):
        return None
    return list_operations.multiplied(item, times.present)


def _sliced(account: Ledger, column: Column, stretch: slice) -> Sequence[Any] | None:
    lists = column.present
    if not isinstance(lists, storage.Lists) or len(lists) < 2 or stretch.step is not None:
        return None
    items = sum(len(range(n)[stretch]) * rows for n, rows in Counter(lists.lengths()).items())
    items *= items < len(lists.items)  # If nothing is cut off, the items are shared.
    size = len(lists) * CODE_BYTES + items * list_operations.bytes_per_item(lists.items)
    if not account.afford(column.weight, size):
        return None
    return list_operations.sliced(lists, stretch)


def _concatenated(
    account: Ledger, key: Hashable, given: dict[int, Column], fixed: dict[int, Any]
) -> Sequence[Any] | None:
    rows = len(next(iter(given.values())).present)
    kinds = (list,) if key == "+" else (list, tuple)
    if rows < 2 or any(column.kinds != {list} for column in given.values()):
        return None
    if any(type(one) not in kinds or len(one) > _LONGEST_FIXED for one in fixed.values()):
        return None
    sides = [
        given[n].present if n in given else list_operations.in_each_row(fixed[n], rows)
        for n in (0, 1)
    ]
    if max(map(storage.depth_of, sides)) >= storage.MOST_MERGES:
        return None
    items = sum(map(storage.item_count, sides))
    stored = (side.items if isinstance(side, storage.Lists) else () for side in sides)
    size = items * list_operations.bytes_per_item(*stored)
    if not account.afford(rows + items // _PADDED_PER_UNIT, size):
        return None
    return list_operations.concatenated(*sides)


def _results(
    account: Ledger,
    function: Callable[..., Any],
    given: dict[int, Column],
    fixed: dict[int, Any],
    is_held: bool,
    operation: Hashable,
) -> Sequence[Any] | None:
    """For the rows that are left. The arguments are those of either dict, by their positions."""
    order = range(len(given) + len(fixed))
    first, weight = next(iter(given.values())), max(column.weight for column in given.values())
    # The texts would be worked out for nothing.
    if isinstance(first.present, storage.AWAITED) and not account.has_room(weight):
        account.refuse_work()
        return None
    # A later operand may itself be the result, as the default of `dict.get` is.
    streams = {
        n: column.present if is_held and n else storage.once_through(column.present)
        for n, column in given.items()
    }
    if len(given) == 1 and isinstance(coded := next(iter(streams.values())), storage.Coded):
        if not account.afford(weight * len(coded.table) // max(len(first), 1)):
            return None
        found = by_distinct_value(coded, _with_fixed(function, fixed), is_held=is_held)
        if found is not None:
            return found
    if not account.afford(weight):
        return None
    results = map(function, *(repeat(fixed[n]) if n in fixed else streams[n] for n in order))
    is_text = all(column.kinds <= {str} for column in given.values())
    if is_text and type(first.present) is list:
        results = map(_unless_equal, results, first.present)
    is_parsed = is_text and all(v is None or isinstance(v, str | int) for v in fixed.values())
    levels = 0 if is_held else inf if is_parsed else 1
    return account.store(
        results, new_levels=levels, identity=reuse.identity(operation, first.present)
    )


def _unless_equal(result: Any, text: str) -> Any:
    """Cleaning leaves many texts as they were."""
    return text if type(result) is str and result == text else result


def is_per_row(value: Value) -> bool:
    return type(value) is not Const and bool(lowering.walks_in(value, 2))


def binary(it: Interpreter, op: str, left: Value, right: Value) -> Value | None:
    if not has_rows(it) or op not in OPERATORS:
        return None
    is_set = isinstance(left, Container) and left.kind == "set"
    if not (is_set or is_per_row(left) or is_per_row(right)):
        return None
    account = ledger(it)

    def function(a: Any, b: Any) -> Any:
        if type(a) is Members and type(b) is Members:
            return _in_order(OPERATORS[op](set(a), set(b)), [*a, *b])
        if op == "*" and not (type(a) in NUMBERS and type(b) in NUMBERS):
            times, items = (a, b) if type(a) in NUMBERS else (b, a)
            size = times * len(items)
            if size > _LONGEST_PADDING or not account.afford(max(size, 0) // _PADDED_PER_UNIT):
                raise ValueError
        elif (op in ("**", "<<") and b > 64) or (type(a) is str and not _is_modest(op, a)):
            raise ValueError
        result = OPERATORS[op](a, b)
        if type(result) not in NUMBERS and op != "*" and not account.afford(_weight(result)):
            raise ValueError
        if isinstance(a, Unordered) or isinstance(b, Unordered):
            return Unordered(result)
        if type(result) is complex or (type(result) is int and result.bit_length() > 256):
            raise ValueError
        return result

    return apply(it, op, function, left, right)


def _weight(value: Any) -> int:
    """What it costs to keep, so that a text or list that is doubled again and again is dropped."""
    return len(value) // (16 if type(value) is str else 4) if isinstance(value, Sized) else 0


def _is_modest(op: str, text: str) -> bool:
    return is_modest_format(text) if op == "%" else len(text) < 100 * LONGEST_TEXT


def _in_order(members: set[Any], order: list[Any]) -> Members:
    """Sets of strings have a new order in each process, and our output must not."""
    return Members(value for value in dict.fromkeys(order) if value in members)


def compare(it: Interpreter, op: str, left: Value, right: Value) -> Value | None:
    if not has_rows(it):
        return None
    found = _compared(it, op, left, right)
    if found is None:
        for side in filter(is_per_row, (left, right)):
            for walk in (outer for own in lowering.walks_in(side) for outer in own.lineage()):
                walk.is_sifted = True
    return found


def _compared(it: Interpreter, op: str, left: Value, right: Value) -> Value | None:
    wanted = op == "in"
    if op in ("in", "not in") and (question := it.rows.presence(it, right, left)) is not None:
        return question if wanted else negate(it, question)
    if not (is_per_row(left) or is_per_row(right)):
        return None
    if op in ("in", "not in"):
        contains = _membership() if not is_per_row(right) else operator.contains
        return apply(it, op, lambda a, b: contains(b, a) is wanted, left, right)
    if op in ("is", "is not"):
        if not isinstance(right, Const) or not (right.value is None or type(right.value) is bool):
            return None
        return apply(it, op, operator.is_ if op == "is" else operator.is_not, left, right)

    def function(a: Any, b: Any) -> Any:
        if isinstance(a, Unordered | Record) or isinstance(b, Unordered | Record):
            raise ValueError
        return COMPARISONS[op](a, b)

    return apply(it, op, function, left, right)


def _membership() -> Callable[[Any, Any], bool]:
    """For one container that many rows are looked for in."""
    hashed: list[Any] = []

    def contains(container: Any, member: Any) -> bool:
        if not hashed:
            hashed.append(set(container) if isinstance(container, list) else container)
        return member in hashed[0]

    return contains


def subscript(it: Interpreter, owner: Value, index: Value) -> Value | None:
    source = lowering.source_of(owner)
    is_held = not isinstance(index, Slice)
    found = computed(it, "item", _item, (owner, index), is_held=is_held, promise=Promise.CHEAP)
    if found is None:
        return None
    walk, column = found
    if source is not None and source[0] is walk and isinstance(index, Const):
        place, key = source[1].place, index.value
        placed = column.memo(
            "placed",
            lambda: Column(column.values, lambda r: child_of(place(r), key), column.origin),
        )
        column = placed if str not in source[1].kinds else column
    return lifting.lift(walk, column, is_held=is_held)


def _item(owner: Any, index: Any) -> Any:
    if isinstance(owner, Unordered):
        raise ValueError
    return owner[index]


def test(value: Value) -> tuple[Walk, int] | None:
    """The rows for which a value is true."""
    source = lowering.source_of(value)
    if source is None or source[1].truthy is None:
        return None
    walk, column = source
    return walk, (column.truthy or 0) | walk.unseen_rows(column)


def joined(arms: Sequence[tuple[Path, Value]]) -> Value | None:
    """Arms that share out the rows, as in `0 if name == "cat" else 1`, give one column again."""
    guards = [subject for guard, _ in arms for subject in guard if isinstance(subject, Walk)]
    if not guards:
        return None
    values = [value for _, value in arms]
    is_content = all(isinstance(value, Seq) for value in values)
    if is_content and not any(isinstance(value, sequences.Nested) for value in values):
        return None
    born = min(walk.born for guard in guards for walk in guard.lineage())
    is_lists = any(map(lowering.source_of, values)) and all(
        isinstance(value, List) and value.born > born for value in values
    )
    if not (is_content or is_lists or all(map(_is_simple, values))):
        return None
    walk = deepest(guards + [walk for value in values for walk in lowering.walks_in(value)])
    column = None if walk is None else lowering.by_guards(walk, arms)
    if walk is None or column is None or Share in column.kinds:
        return None
    return sequences.Nested(walk, column) if is_content else lifting.lift(walk, column)


def _is_simple(value: Value) -> bool:
    if isinstance(value, Container | Seq) or (isinstance(value, Array) and value.kind != "scalar"):
        return False
    return isinstance(value, Const | Wrapped) or lowering.source_of(value) is not None


def formatted(it: Interpreter, template: str, values: Sequence[Value]) -> Value | None:
    """The template is that of `str.format`."""
    fields = "".join(re.findall(r"\{:[^}]*\}", template))
    if not is_modest_format(fields) or not all(map(_is_simple, values)):
        return None
    if any(map(is_per_row, values)):
        return apply(it, ("format", template), template.format, *values)
    try:
        found = template.format(*(v.value if isinstance(v, Const) else v.plain for v in values))  # type: ignore[attr-defined]
    except FAILURES:
        return None
    return Const(found) if len(found) < LONGEST_TEXT else None
