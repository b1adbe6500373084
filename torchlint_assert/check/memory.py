"""Python's defaults for memory cost a third of a run. These suit trees and a deep interpreter."""

from __future__ import annotations

import atexit
import gc
import sys
from collections.abc import Callable
from types import FunctionType
from typing import TypeVar

T = TypeVar("T")
C = TypeVar("C", bound="Collector")
_YOUNG_OBJECTS = 1_000_000
_BLOCKS_BEFORE_A_SWEEP = 3_000_000
_GROWTH_BETWEEN_SWEEPS = 2
_STACK_WORDS = 2**17


class Collector:
    """A program's values die with it, while trees live on and need not be walked each time."""

    def __enter__(self: C) -> C:
        self._thresholds = gc.get_threshold()
        self._next_sweep = _blocks_at_next_sweep()
        gc.set_threshold(_YOUNG_OBJECTS)
        # The collection at exit frees nothing that the system would not.
        atexit.unregister(gc.freeze)
        atexit.register(gc.freeze)
        return self

    def __exit__(self, *_: object) -> None:
        gc.freeze()  # So that none of it counts as young.
        gc.unfreeze()
        gc.set_threshold(*self._thresholds)

    def keep(self) -> None:
        """What exists now is left alone until memory has doubled."""
        gc.freeze()

    def tidy(self) -> None:
        is_due = sys.getallocatedblocks() > self._next_sweep
        if is_due:
            gc.unfreeze()
        gc.collect()
        if is_due:
            self._next_sweep = _blocks_at_next_sweep()


def _blocks_at_next_sweep() -> float:
    """Counted from what the process holds, which is much if it has imported torch."""
    return max(_GROWTH_BETWEEN_SWEEPS * sys.getallocatedblocks(), _BLOCKS_BEFORE_A_SWEEP)


def with_room_for_frames(action: Callable[[], T]) -> T:
    """CPython maps and unmaps 16 KB whenever a recursion crosses the end of its stack.

    For one outsized frame it maps twice the size, and later frames use the rest.
    """
    code = _call.__code__.replace(co_stacksize=_STACK_WORDS)
    result: T = FunctionType(code, {})(action)
    return result


def _call(action: Callable[[], T]) -> T:
    return action()
