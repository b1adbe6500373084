"""Arithmetic on sizes that are known only by name, such as `2 * hidden` or `batch * 384`."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

from torchlint_assert.domain.provenance import Origin
from torchlint_assert.domain.values import COUNT, Const, Symbol, Unknown, Value, integer
from torchlint_assert.immutable import dataclass

_MOST_FACTORS = 8
_LARGEST = 2**256


@dataclass(frozen=True, slots=True)
class Product:
    """A number times some unknown sizes, each of which is 1 or more."""

    number: Fraction | int
    powers: frozenset[tuple[Symbol, int]] = frozenset()

    @classmethod
    def of(cls, size: Value) -> Product | None:
        if (known := integer(size)) is not None:
            return cls(known) if known > 0 else None
        if not isinstance(size, Unknown):
            return None
        symbol = size.symbol
        if isinstance(symbol.subject, Product) and not symbol.offset:
            return symbol.subject
        return cls(1, frozenset({(symbol, 1)}))

    def times(self, other: Product, power: Literal[1, -1] = 1) -> Product:
        powers = dict(self.powers)
        for symbol, count in other.powers:
            powers[symbol] = powers.get(symbol, 0) + count * power
        left = frozenset((symbol, count) for symbol, count in powers.items() if count)
        return Product(
            self.number * other.number if power > 0 else Fraction(self.number, other.number), left
        )

    @property
    def symbol(self) -> Symbol | None:
        counts = [count for _, count in self.powers]
        if min(counts, default=0) <= 0 or sum(counts) > _MOST_FACTORS or self.number > _LARGEST:
            return None
        return next(iter(self.powers))[0] if self.number == 1 and counts == [1] else Symbol(self)

    def as_size(self, origin: Origin | None = None) -> Value:
        if not self.powers and self.number.denominator == 1 and self.number < _LARGEST:
            return Const(int(self.number), origin)
        return Unknown(origin, library=COUNT, symbol=self.symbol)


@dataclass(frozen=True, slots=True)
class Room:
    """The negative of a size, so that `limit - len(ids)` has a name."""

    beside: object


def product_of(sizes: Iterable[Value]) -> Product | None:
    number: Fraction | int = 1
    powers: dict[Symbol, int] = {}
    for size in sizes:
        factor = Product.of(size)
        if factor is None:
            return None
        number *= factor.number
        for symbol, count in factor.powers:
            powers[symbol] = powers.get(symbol, 0) + count
    return Product(number, frozenset(item for item in powers.items() if item[1]))


def combined(op: str, left: Value, right: Value) -> Symbol | None:
    """The name of the result of arithmetic on a size that has only a name."""
    amount = integer(right)
    if isinstance(left, Unknown) and op in ("+", "-") and amount is not None:
        return left.symbol.shifted(amount if op == "+" else -amount)
    if isinstance(right, Unknown) and op == "+" and integer(left) is not None:
        return combined(op, right, left)
    if isinstance(right, Unknown) and op == "-" and (limit := integer(left)) is not None:
        return Symbol(Room(right.symbol.subject), limit - right.symbol.offset)
    a, b = Product.of(left), Product.of(right)
    if a is None or b is None:
        return None
    if op == "*":
        return a.times(b).symbol
    if op == "//" and amount is not None and a.number % amount == 0:
        return a.times(b, -1).symbol
    if op == "+" and a.powers == b.powers:
        return Product(a.number + b.number, a.powers).symbol
    return None


def ratio(first: Value, second: Value) -> Fraction | None:
    a, b = Product.of(first), Product.of(second)
    return Fraction(a.number, b.number) if a and b and a.powers == b.powers else None


def differ(first: Value, second: Value) -> bool:
    """Whether two sizes are unequal, whatever their unknown parts are."""
    one, other = integer(first), integer(second)
    if one is not None or other is not None:
        return one != other and (one or 0) > 0 and (other or 0) > 0
    a, b = Product.of(first), Product.of(second)
    if a is None or b is None or a == b:
        return False
    quotient = a.times(b, -1)
    if not quotient.powers:
        return quotient.number != 1
    # As `batch * (length - 1)` and `batch * length`.
    subjects = {symbol.subject for symbol, _ in quotient.powers}
    counts = sorted(count for _, count in quotient.powers)
    return quotient.number == 1 and len(subjects) == 1 and counts == [-1, 1]


def step_of(size: Value) -> int:
    """A number that a size is a multiple of."""
    product = Product.of(size)
    return int(product.number) if product and product.number.denominator == 1 else 1
