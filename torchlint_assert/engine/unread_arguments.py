"""An argument that a model never looks at may change anything, so the result is not trusted."""

from __future__ import annotations

from collections.abc import Collection, ItemsView, Iterator, KeysView, Sequence, ValuesView
from typing import TYPE_CHECKING, Any

from torchlint_assert.domain import gaps
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.autograd_graph import any_of
from torchlint_assert.domain.containers import Container
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.values import (
    Call,
    Const,
    Model,
    Unknown,
    Value,
    about_all,
    is_none,
    leaves,
)
from torchlint_assert.engine.binding import READS_NOTHING, Reads
from torchlint_assert.immutable import replace

if TYPE_CHECKING:
    from torchlint_assert.domain.provenance import Origin
    from torchlint_assert.engine.interpreter import Interpreter

Unread = dict[int | str, Value]
"""Arguments, by position or keyword."""


class _Positional(Sequence[Value]):
    """Strikes each argument off as it is read. What is left after a slice is still watched."""

    __slots__ = ("_start", "_unread", "_values")

    def __init__(self, values: Sequence[Value], unread: Unread, start: int = 0) -> None:
        self._values, self._unread, self._start = values, unread, start

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        found, places = self._values[index], range(self._start, self._start + len(self._values))
        if isinstance(index, slice) and index.stop is None and index.step is None:
            return _Positional(found, self._unread, places[index].start)
        for place in places[index] if isinstance(index, slice) else (places[index],):
            self._unread.pop(place, None)
        return found

    def __iter__(self) -> Iterator[Value]:
        values: Sequence[Value] = self[: len(self._values)]
        return iter(values)


class _Keywords(dict[str, Value]):
    """Strikes each argument off as it is asked for, and all of them when they are listed."""

    __slots__ = ("_unread",)

    def __init__(self, values: dict[str, Value], unread: Unread) -> None:
        super().__init__(values)
        self._unread = unread

    def __contains__(self, name: Any) -> bool:
        self._unread.pop(name, None)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> Value:
        self._unread.pop(name, None)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self._unread.pop(name, None)
        return super().get(name, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> KeysView[str]:  # type: ignore[override]
        for name in super().keys():  # noqa: SIM118 (`super()` is no iterable)
            self._unread.pop(name, None)
        return super().keys()

    def values(self) -> ValuesView[Value]:  # type: ignore[override]
        self.keys()
        return super().values()

    def items(self) -> ItemsView[str, Value]:  # type: ignore[override]
        self.keys()
        return super().items()


def watched(call: Call, harmless: Collection[str], first: int = 1) -> tuple[Call, Unread]:
    """The call, and its arguments that are unread so far. None counts as a default."""
    args, kwargs = tuple(call.args), dict(call.kwargs.items())
    unread: Unread = {n: v for n, v in enumerate(args) if n >= first and not is_none(v)}
    unread |= {name: v for name, v in kwargs.items() if name not in harmless and not is_none(v)}
    return replace(call, args=_Positional(args, unread), kwargs=_Keywords(kwargs, unread)), unread


def blame(it: Interpreter, name: str, unread: Unread) -> Origin:
    first = next(iter(unread))
    argument = f"`{first}`" if isinstance(first, str) else "a positional argument"
    message = f"what {argument} does to `{name}` is not modelled"
    return gaps.told(it, gaps.Gap(message))


def blame_hook(it: Interpreter, name: str, hook: str) -> Origin:
    message = f"what an own `{hook}` does to `{name}` is not modelled"
    return gaps.told(it, gaps.Gap(message))


def is_data(outcome: Value) -> bool:
    """A table is. Other objects and functions are not: their own models still hold."""
    if isinstance(outcome, Const):
        return not is_none(outcome)
    if isinstance(outcome, Instance | Container):
        return bool(list(outcome.parts()))
    parts = (leaf for leaf in leaves([outcome]) if type(leaf) is not Unknown)
    return any(isinstance(part, Array) or part.about for part in parts)


def distrusted(outcome: Value, origin: Origin | None, library: str) -> Unknown:
    """Only the data and the graph that it comes from are kept."""
    node = any_of(*(leaf.graph for leaf in leaves([outcome])))
    return Unknown(origin, about=about_all([outcome]), graph=node, library=library)


def strictly(name: str, library: str, model: Model, reads: Reads = READS_NOTHING) -> Model:
    """A call needs no watching if the model `reads` all its arguments."""
    positions, keywords = max(1, reads.positions), reads.keywords

    def call_it(it: Interpreter, call: Call) -> Value | None:
        if len(call.args) <= positions and keywords.issuperset(call.kwargs):
            return model(it, call)
        given = [*call.args, *leaves(call.kwargs.values(), 1)]
        arrays = [value for value in given if isinstance(value, Array)]
        writes = [array.memory.slots.get("latest") for array in arrays]
        inner, unread = watched(call, it.models.harmless_arguments)
        outcome = model(it, inner)
        if not unread or outcome is None or not is_data(outcome):
            return outcome
        result = distrusted(outcome, blame(it, name, unread), library)
        # A call that is there for its effects has been given a place for its result.
        places = [one for one in unread if call.discarded or one in ("out", "dst")]
        targets = list(leaves(unread[place] for place in places))
        for array, write in zip(arrays, writes, strict=True):
            is_written = array.memory.slots.get("latest") is not write
            if is_written or any(array is one for one in targets):
                it.state.write(array.memory, "shape", Unknown())
                array.overwrite(it, result)
        return result

    return call_it
