"""Why a bad value that is there may still never reach the operation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from torchlint_assert.data.chance import IF_IN_THIS_PART, RandomPart
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.events import Context
from torchlint_assert.domain.path_conditions import NOTHING
from torchlint_assert.domain.values import integer
from torchlint_assert.immutable import replace
from torchlint_assert.models.torch.data import is_balanced_dataset


def doubt_about(values: Array, bad: Sequence[float], at: Context, alike: Iterable[Array]) -> str:
    """`alike` are all the arrays that break such a contract with the same values."""
    if 0 in map(integer, values.shape.sizes):
        return "if it ever holds an element"
    is_sure = not values.elements.doubt or _all_parts_arrive(values, alike)
    return _cut_short(values, at) if is_sure else values.elements.doubt


def is_superseded(values: Array, at: Context) -> bool:
    """A loop's first pass pairs every count with the state of the first. The next pass does not."""
    return any(not p.index and p.loop.passes > 1 and p.loop in values.about for p in at.passes)


def is_too_early(at: Context) -> bool:
    """Whether a loop's first pass got here only because its counter stands for all."""
    return any(
        not one.index and one.loop.passes > 1 and at.step in steps
        for one in at.passes
        for steps in one.loop.too_early
    )


def _all_parts_arrive(values: Array, alike: Iterable[Array]) -> bool:
    """Whichever part of a random split gets the bad sample, that part meets the contract."""
    own = [source for source in values.about if isinstance(source, RandomPart)]
    if len(own) != 1 or values.elements.doubt != IF_IN_THIS_PART:
        return False
    arrived = NOTHING.union(*(other.about for other in alike))
    return all(replace(own[0], position=position) in arrived for position in range(own[0].count))


def _cut_short(values: Array, at: Context) -> str:
    """A loop with a `break` may never get to the last samples of ordered data."""
    elements = values.elements
    is_ordered = elements.is_batch and not elements.everywhere and not is_balanced_dataset(values)
    has_break = any(one.loop.was_left_early for one in at.passes[-1:])
    counted = [one.loop for one in at.passes if one.loop in values.about]
    if any(loop.may_stop_early for loop in counted):
        return "if the loop gets that far"
    if counted and at.is_conditional:
        return "if this branch is still taken that late in the loop"
    return "if the loop gets that far" if is_ordered and has_break else ""
