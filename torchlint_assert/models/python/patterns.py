"""Regular expressions on the text of rows. Only patterns that cannot run away are tried."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from torchlint_assert.data import rows
from torchlint_assert.data.rows.ledger import ledger
from torchlint_assert.immutable import dataclass
from torchlint_assert.models.api import (
    Bound,
    Call,
    Const,
    Interpreter,
    Model,
    Native,
    Value,
    integer,
    models,
    text,
)

_FUNCTIONS = {"search": 1, "match": 1, "fullmatch": 1, "findall": 1, "split": 1, "sub": 2}
"""Each with the count of its arguments after the pattern."""
_ATOM = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.S)
_REPEAT = re.compile(r"[*+{]|(?<![(*+}])\?")
_MOST_REPEATS = 6
_MOST_TRIES = 100_000_000
_LONGEST_REPLACEMENT = 16
_FLAGS = {"I": re.I, "IGNORECASE": re.I, "S": re.S, "DOTALL": re.S, "U": re.U, "UNICODE": re.U}

models.names.update({f"re.{name}": Const(int(flag)) for name, flag in _FLAGS.items()})


@dataclass(frozen=True, slots=True)
class _Pattern(Value):
    compiled: re.Pattern[str]
    power: int
    """Matching a text costs at most about its length to this power."""

    def attribute(self, it: Interpreter, name: str) -> Value | None:
        return (
            Native(name, lambda it, call: self.run(it, name, call)) if name in _FUNCTIONS else None
        )

    def run(self, it: Interpreter, name: str, call: Call) -> Value | None:
        if call.kwargs or len(call.args) != _FUNCTIONS[name]:
            return None
        method, account = getattr(self.compiled, name), ledger(it)

        def function(*arguments: Any) -> Any:
            tries = len(arguments[-1]) ** self.power
            is_growing = len(arguments) > 1 and len(arguments[0]) > _LONGEST_REPLACEMENT
            if tries > _MOST_TRIES or is_growing or not account.afford(tries // 200_000):
                raise ValueError
            try:
                return method(*arguments)
            except re.error as error:
                raise ValueError from error

        key = self.compiled, name
        if self._is_total(name, call):
            return rows.apply(it, key, method, *call.args, promise=rows.Promise.TOTAL)
        return rows.apply(it, key, function, *call.args, promise=rows.Promise.PURE)

    def _is_total(self, name: str, call: Call) -> bool:
        """Whether it takes linear time, and gives texts that are about as long as the one given."""
        if name == "sub":
            new = text(call.args[0])
            return self.power == 1 and new is not None and len(new) < 2 and new != "\\"
        return self.power == 1 and name in ("split", "findall") and not self.compiled.groups


def _pattern(source: Value, flags: Value | None) -> _Pattern | None:
    if isinstance(source, _Pattern):
        return source
    spelled, bits = text(source), integer(flags or Const(0))
    if spelled is None or bits is None or len(spelled) > 500:
        return None
    outline = _ATOM.sub("x", spelled)
    repeats = _REPEAT.findall(outline)
    # A repeated group can take exponential time.
    if re.search(r"\)[*+{]", outline) or len(repeats) + outline.count("(") > 2 * _MOST_REPEATS:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compiled = re.compile(spelled, bits & sum(set(_FLAGS.values())))
    except (re.error, OverflowError, ValueError):
        return None
    # A repeat at the end of an alternative is never taken back.
    open_ended = len(re.findall(r"[*+{](?!\)?(?:\||$))", outline))
    return (
        None
        if bits & ~compiled.flags or compiled.flags & re.X
        else _Pattern(compiled, 1 + open_ended)
    )


def is_affordable(spelled: str, texts: Iterable[str]) -> bool:
    pattern = _pattern(Const(spelled), None)
    return pattern is not None and sum(len(one) ** pattern.power for one in texts) <= _MOST_TRIES


@models.function("re.compile")
def _compile(it: Interpreter, pattern: Value, flags: Value | None = None) -> Value | None:
    return _pattern(pattern, flags)


def _function(name: str) -> Model:
    def model(it: Interpreter, call: Call) -> Value | None:
        pattern = _pattern(call.value(0), call.get(None, "flags"))
        if pattern is None or call.kwargs.keys() - {"flags"}:
            return None
        return pattern.run(it, name, Call(call.args[1:]))

    return model


for _name in _FUNCTIONS:
    models.function(f"re.{_name}")(_function(_name))


def _match_member(it: Interpreter, match: Value, name: str) -> Value | None:
    if name not in ("group", "groups", "groupdict", "start", "end"):
        return None
    method: Callable[..., Any] = getattr(re.Match, name)
    return Bound(Native(name, lambda it, call: rows.apply(it, method, method, *call.args)), match)


rows.members[re.Match] = _match_member
