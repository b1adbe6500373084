"""Tells which runs need no analysis of their own, since they differ only in idle options.

An option is idle if the program, analysed with that option unknown, hands every library call and
every tensor the same operands, and gets the same rulings.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from torchlint_assert.engine.command_line import Options, Use
from torchlint_assert.immutable import dataclass
from torchlint_assert.models.idle_calls import is_idle
from torchlint_assert.project.runs import BLANK, Run
from torchlint_assert.rules.gate import Ruling

Conduct = frozenset[Hashable]
_FLAG = re.compile(r"--?[A-Za-z]")
_OVERRIDE = re.compile(r"\+{0,2}([\w.]+)=(.*)", re.S)
_NUMBER = re.compile(r"-?[\d.]+(?:e-?\d+)?|true|false", re.I)


def conduct(uses: Iterable[Use] | None, rulings: Iterable[Ruling]) -> Conduct:
    if uses is None:
        return frozenset()
    own = [(rule.code, one) for rule, one in rulings if one.at.root is None]
    said = {(code, one.at.site.node, one.outcome, one.message) for code, one in own}
    return frozenset({use for use in uses if not is_idle(use.operation, use.keyword)} | said)


@dataclass(frozen=True)
class _Line:
    frame: tuple[object, ...]
    """All but the values of options."""
    values: dict[str, str]
    """By `--flag`, or by `key=` for an override."""
    positions: dict[str, int]


def _read(run: Run) -> _Line:
    if run.config is not None:
        frame, settings = run.config
        return _Line((frame, run.folder), {f"{key}=": value for key, value in settings}, {})
    words, rest, values, positions = run.arguments, [], {}, {}
    taken = -1
    for index, (word, after) in enumerate(zip(words, [*words[1:], "--x"], strict=False)):
        if index == taken:
            continue
        if override := _OVERRIDE.fullmatch(word):
            key, value = f"{override[1]}=", override[2]
        elif _FLAG.match(word) and "=" in word:
            key, _, value = word.partition("=")
        elif _FLAG.match(word) and not _FLAG.match(after) and "=" not in after:
            key, value, taken = word, after, index + 1
        else:
            rest.append(word)
            continue
        if key in values:
            return _Line((words, run.folder), {}, {})
        values[key], positions[key] = value, max(index, taken)
    return _Line((*rest, run.folder), values, positions)


class AlikeRuns:
    def __init__(self, runs: Sequence[Run], observe: Callable[[Run], Conduct | None]) -> None:
        """`observe` analyses a run, and gives None if it cannot start."""
        self._read = cache(_read)
        self._observe = observe
        # A run that sets an option can speak for one that does not.
        self.pending = sorted(runs, key=lambda run: -len(self._read(run).values))
        self._felt: set[str] = set()
        self._failed: list[frozenset[str]] = []
        """Sets of options of which at least one is felt."""

    def take_those_like(self, base: Run, options: Options, expected: Conduct) -> list[Run]:
        """`base` has been analysed with these options."""
        if options.lacks_a_value:
            return []
        differences = {
            run: found
            for run in self.pending
            if (found := self._difference(base, run, options)) is not None
        }

        @cache
        def are_idle(keys: frozenset[str]) -> bool:
            if any(keys >= failed for failed in self._failed):
                return False
            is_alike = self._observe(self._blanked(base, keys)) == expected
            self._failed += [] if is_alike else [keys]
            return is_alike

        alike = [run for run, keys in differences.items() if not keys]
        for _ in range(2):
            others = [run for run, keys in differences.items() if keys and not keys & self._felt]
            keys = frozenset().union(*(differences[run] for run in others))
            # A trial costs an analysis too, so it must be able to spare several. Lines that say
            # the same, as in a README and its translation, share one anyway.
            spared = len({frozenset(self._read(run).values.items()) for run in others})
            if spared > 1 and are_idle(keys):
                alike += others
                break
            if spared <= len(keys):
                break
            self._felt.update(key for key in sorted(keys) if not are_idle(frozenset([key])))
        self.pending = [run for run in self.pending if run not in alike]
        return alike

    def _difference(self, base: Run, run: Run, options: Options) -> set[str] | None:
        """The options that differ, or None if more does."""
        asked = options.variables and {*options.variables, BLANK}
        given = [{pair for pair in one.environment if pair[0] in asked} for one in (base, run)]
        ours, theirs = self._read(base), self._read(run)
        if ours.frame != theirs.frame or given[0] != given[1] or base.is_guess > run.is_guess:
            return None
        keys = {key for key, _ in ours.values.items() ^ theirs.values.items()}
        for key in keys:
            # A trial cannot lose what the base does not know, such as a name or a path.
            value = ours.values.get(key)
            if value is None and not _NUMBER.fullmatch(theirs.values[key]):
                return None
            if value is not None and re.search(rf"{BLANK}|\$\{{|\?\?\?|^None$", value):
                return None
        return keys

    def _blanked(self, base: Run, keys: Iterable[str]) -> Run:
        words, positions = list(base.arguments), self._read(base).positions
        for key in sorted(keys):
            if key in positions:
                name, equals, _ = words[positions[key]].partition("=")
                words[positions[key]] = (name + equals if equals else "") + BLANK
            else:
                words += [f"++{key}{BLANK}"] if key.endswith("=") else [key, BLANK]
        return replace(base, arguments=tuple(words))
