"""Array shapes. A size is an ordinary value, so it keeps its origin and its identity."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from torchlint_assert.domain import fitting
from torchlint_assert.domain.path_conditions import NOTHING
from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.sizes import Room, combined, product_of
from torchlint_assert.domain.values import (
    COUNT,
    Const,
    External,
    Symbol,
    Unknown,
    Value,
    integer,
    is_same,
)
from torchlint_assert.immutable import dataclass


@dataclass(frozen=True, slots=True)
class Shape:
    sizes: tuple[Value, ...] = ()
    is_open: bool = False
    """Any number of sizes may come before the known ones."""

    @property
    def rank(self) -> int | None:
        return None if self.is_open else len(self.sizes)

    def position(self, axis: int | None) -> int | None:
        """Where an axis is in `sizes`."""
        if axis is None or (axis >= 0 and self.is_open):
            return None
        return axis % len(self.sizes) if -len(self.sizes) <= axis < len(self.sizes) else None

    def size(self, axis: int | None) -> Value:
        sizes = self.sizes
        is_known = axis is not None and -len(sizes) <= axis < (0 if self.is_open else len(sizes))
        return sizes[axis or 0] if is_known else new_size()

    def splice(self, axis: int | None, *sizes: Value) -> Shape:
        """Put any number of sizes in the place of one."""
        position = self.position(axis)
        if position is None:
            return ANY_SHAPE if self.is_open or len(sizes) != 1 else of_rank(len(self.sizes))
        return Shape((*self.sizes[:position], *sizes, *self.sizes[position + 1 :]), self.is_open)

    def with_last(self, size: Value) -> Shape:
        return Shape((*self.sizes[:-1], size), self.is_open)

    def stacked(self, size: Value) -> Shape:
        return self if self.is_open else Shape((size, *self.sizes))

    def inserted(self, axis: int | None, size: Value) -> Shape:
        count = len(self.sizes)
        if axis is None or (axis >= 0 and self.is_open) or not -count - 1 <= axis <= count:
            return ANY_SHAPE
        at = axis % (count + 1)
        return Shape((*self.sizes[:at], size, *self.sizes[at:]), self.is_open)

    def is_like(self, other: Shape) -> bool:
        """Whether the two agree on every size that either knows."""
        return (self.is_open, len(self.sizes)) == (other.is_open, len(other.sizes)) and all(
            integer(a) == integer(b) for a, b in zip(self.sizes, other.sizes, strict=True)
        )

    def origins(self) -> list[Origin | None]:
        return [size.origin for size in self.sizes]

    def __str__(self) -> str:
        sizes = ["?" if integer(size) is None else str(integer(size)) for size in self.sizes]
        sizes = ["...", *sizes] if self.is_open else sizes
        return f"({', '.join(sizes)}{',' if len(sizes) == 1 else ''})"


_MOST_WIDTHS = 8
LOOKED_UP = object()
"""The maker of the width of an embedding's vectors."""
ONE = Const(1)
SCALAR = Shape()
ANY_SHAPE = Shape(is_open=True)


def of_rank(rank: int) -> Shape:
    return Shape(tuple(new_size() for _ in range(rank)))


def new_size(about: frozenset[object] = NOTHING) -> Unknown:
    return Unknown(about=about, library=COUNT)


class AtLeast(Unknown):
    """A size that has a floor, as the first batch of a loader has."""

    __slots__ = ("floor",)

    def __init__(self, floor: int) -> None:
        super().__init__(library=COUNT)
        self.floor = floor


class Between(AtLeast):
    """A size that differs from batch to batch, and reaches both ends."""

    __slots__ = ("ceiling",)

    def __init__(self, floor: int, ceiling: int, origin: Origin) -> None:
        super().__init__(floor)
        self.ceiling, self._origin = ceiling, origin


def least(size: Value) -> int:
    return size.floor if isinstance(size, AtLeast) else integer(size) or 0


class Batch(Unknown):
    """A leading size that came with the rank, and that the program has never named."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__(library=COUNT)


class Steps(Unknown):
    """An axis between the batch's and the features', in a tensor of unknown rank."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__(library=COUNT)


class Width(Unknown):
    """A last size that is one of a few, by the rank. Or it is the batch's, which no layer takes."""

    __slots__ = ("is_vector", "options", "usual")

    def __init__(
        self, options: Sequence[Value], origin: Origin | None, usual: Value | None, is_vector: bool
    ) -> None:
        super().__init__(origin, library=COUNT)
        self.options, self.usual = options, usual
        self.is_vector = is_vector
        """Whether it is what is left of a sequence."""


def width(
    options: Sequence[Value],
    origin: Origin | None,
    usual: Value | None = None,
    *,
    is_vector: bool = False,
) -> Value:
    distinct = [a for n, a in enumerate(options) if not any(is_same(a, b) for b in options[:n])]
    return (
        Width(distinct, origin, usual, is_vector) if len(distinct) <= _MOST_WIDTHS else new_size()
    )


def widths_of(size: Value) -> Sequence[Value]:
    return size.options if isinstance(size, Width) else (size,)


def is_size(value: Value) -> bool:
    """Whether an unknown is one whole number, and not a tuple of them."""
    return isinstance(value, Unknown) and value.library == COUNT


def as_size(value: Value) -> Value:
    if type(value) is External:
        return Unknown(symbol=Symbol(value))  # An imported setting is one number throughout.
    known = integer(value)
    return value if isinstance(value, Unknown) or (known is not None and known >= 0) else Unknown()


def product(sizes: Iterable[Value], origin: Origin | None = None) -> Value:
    factors = [size for size in sizes if integer(size) != 1]
    if len(factors) == 1:
        return factors[0]
    if any(integer(factor) == 0 for factor in factors):
        return Const(0)
    total = product_of(factors)
    return Unknown() if total is None else total.as_size(origin)


def remaining(old: Shape, others: Sequence[Value], origin: Origin | None = None) -> Value:
    """The size that `-1` stands for in a reshape."""
    whole, divisor = product_of(old.sizes), product_of(others)
    if old.is_open or whole is None or divisor is None:
        return new_size()
    rest = whole.times(divisor, -1).as_size(origin)
    # A size that was there before says more of where it came from.
    kept = [size for size in old.sizes if not any(is_same(size, other) for other in others)]
    return next((size for size in reversed(kept) if is_same(size, rest)), rest)


def _is_room(size: Value) -> bool:
    return isinstance(size, Unknown) and isinstance(size.symbol.subject, Room)


def total(sizes: Sequence[Value], origin: Origin | None = None) -> Value:
    result = sizes[0]
    for size in sizes[1:]:
        a, b = integer(result), integer(size)
        if a is not None and b is not None:
            result = Const(a + b, origin)
        elif _is_room(result) or _is_room(size):
            # `pad` crops by a negative amount, so a longer sequence may not stay longer.
            fitted = fitting.joined(result, size)
            result = fitting.loosened(fitted) or fitted or new_size()
        elif isinstance(result, Width) or isinstance(size, Width):
            sums = [total([x, y], origin) for x in widths_of(result) for y in widths_of(size)]
            result = width(sums, origin)
        else:
            result = Unknown(origin, library=COUNT, symbol=combined("+", result, size))
    return result


def broadcast(first: Shape, second: Shape) -> Shape:
    sizes: list[Value] = []
    for back in range(1, max(len(first.sizes), len(second.sizes)) + 1):
        present = [shape.sizes[-back] for shape in (first, second) if back <= len(shape.sizes)]
        hidden = any(s.is_open and back > len(s.sizes) for s in (first, second))
        wide = [size for size in present if integer(size) != 1]
        known = [size for size in wide if integer(size) is not None]
        if known:
            sizes.append(known[0])
        elif hidden or (len(wide) == 2 and not is_same(*wide)):
            sizes.append(_stretched(wide))
        else:
            sizes.append((wide or present)[0])
    return Shape(tuple(reversed(sizes)), first.is_open or second.is_open)


def _stretched(sizes: Sequence[Value]) -> Value:
    """One of sizes that are not known, unless it is 1 and meets a larger one."""
    for size in sizes:
        if isinstance(size, Width) and all((integer(one) or 0) > 1 for one in size.options):
            return width(size.options, size.origin, size.usual, is_vector=size.is_vector)
    kinds = {type(size) for size in sizes}
    return Steps() if Steps in kinds else Batch() if kinds == {Batch} else new_size()


def shared(parts: Sequence[Shape]) -> Shape:
    """The shape of parts that must agree, with each size from a part that knows it."""
    if len({part.rank for part in parts}) != 1 or parts[0].is_open:
        return common(parts)
    columns = zip(*(part.sizes for part in parts), strict=True)
    return Shape(tuple(map(_best_known, columns, common(parts).sizes)))


def _best_known(sizes: Sequence[Value], otherwise: Value) -> Value:
    known = [size for size in sizes if integer(size) is not None]
    if known:
        return known[0] if all(is_same(size, known[0]) for size in known) else otherwise
    return Batch() if all(type(size) is Batch for size in sizes) else otherwise


def common(shapes: Sequence[Shape]) -> Shape:
    """What all of the shapes have in common."""
    count = min(len(shape.sizes) for shape in shapes)
    sizes = []
    for back in range(count, 0, -1):
        each = [shape.sizes[-back] for shape in shapes]
        is_one = all(is_same(size, each[-1]) for size in each)
        sizes.append(each[-1] if is_one else fitting.either(each) or Unknown())
    return Shape(tuple(sizes), any(shape.rank != count for shape in shapes))
