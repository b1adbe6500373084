"""The first pass of a long loop has the state of the first item, and a counter for all of them.

An arm that the counter rules out at 0, as that of `if step:`, is followed for what it changes. It
never meets that state, so only what a later pass finds there counts.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import libcst as cst

from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.values import integer

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter
    from torchlint_assert.engine.loops import Loop

Arm = Callable[[], None]
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    cst.Equal: operator.eq,
    cst.NotEqual: operator.ne,
    cst.LessThan: operator.lt,
    cst.LessThanEqual: operator.le,
    cst.GreaterThan: operator.gt,
    cst.GreaterThanEqual: operator.ge,
    cst.Add: operator.add,
    cst.Subtract: operator.sub,
    cst.Modulo: lambda left, right: left % (right or 1),
}


def arms_of(it: Interpreter, test: cst.BaseExpression, then: Arm, orelse: Arm) -> tuple[Arm, Arm]:
    for loop in it.loops:
        is_first = loop.passes == 1 and loop.is_summarised
        if is_first and (outcome := _at_zero(it, loop, test)) is not None:
            break
    else:
        return then, orelse

    def too_early() -> None:
        started = it.steps
        try:
            (orelse if outcome else then)()
        finally:
            loop.too_early.append(range(started + 1, it.steps + 1))

    return (then, too_early) if outcome else (too_early, orelse)


def _at_zero(it: Interpreter, loop: Loop, node: Any) -> int | None:
    """What an expression over whole numbers gives while the loop's counter is 0."""
    kind = type(node)
    if kind is cst.Integer:
        return int(node.value, 0)
    if kind is cst.Name:
        value = it.frame.scope.find(node.value)
        if isinstance(value, Array) and value.kind == "scalar" and value.sweep is not None:
            return 0 if value.elements.is_sorted and loop.draws(node.value) else None
        return None if value is None else integer(value)
    if kind is cst.UnaryOperation and type(node.operator) is cst.Not:
        inner = _at_zero(it, loop, node.expression)
        return None if inner is None else not inner
    if kind is cst.BooleanOperation:
        left = _at_zero(it, loop, node.left)
        is_settled = left is None or bool(left) is (type(node.operator) is cst.Or)
        return left if is_settled else _at_zero(it, loop, node.right)
    if kind is cst.BinaryOperation:
        symbol, other = node.operator, node.right
    elif kind is cst.Comparison and len(node.comparisons) == 1:
        symbol, other = node.comparisons[0].operator, node.comparisons[0].comparator
    else:
        return None
    function = _OPERATORS.get(type(symbol))
    left, right = _at_zero(it, loop, node.left), _at_zero(it, loop, other)
    return None if function is None or left is None or right is None else function(left, right)
