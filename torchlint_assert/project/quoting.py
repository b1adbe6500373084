"""Strings that may have come from a cell or a config, on their way into a message.

The analysis does not know where a string came from, so a message marks it. It is printed only if
the program spells it out too, and other words stand in for it if not.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property

_LONGEST_NAME = 40
_LONGEST_PATH = 300
_MARK = re.compile("\x02(.)([^\x1f\x03]*)\x1f([^\x1f\x03]*)\x1f([^\x1f\x03]*)\x03")
_IN_CODE, _NAME, _PATH = "c", "n", "p"
_LOCAL_PATH = re.compile(r"(?![/\\]{2})(?:[A-Za-z]:)?(?:[\w ./\\~+=,()\[\]{}*$%#&'!-]|\?(?!\w+=))*")
_SETTINGS = re.compile(r"=\S*[ &]\w+=")
"""As in the string that connects to a database."""
_STEP = re.compile(r"[^/\\]+")
_WORD = re.compile(r"[^\W\d_]+|\d{4,}")
"""A shorter number in a path is a fold or an epoch."""
_USUAL_NAMES = "label labels target targets class category y text"
"""Libraries look for these columns by themselves."""
_HIDDEN_STEP = "<name from the data>"


def constant(value: object, wording: str, instead: str) -> str:
    """Puts a value into the wording's `{}`: a string, only if the program's code has it."""
    wording = wording.replace("{}", f"{value!r:.{_LONGEST_NAME + 2}}")
    if not isinstance(value, str):
        return wording
    return _marked(_IN_CODE, value, wording, instead) if len(value) <= _LONGEST_NAME else instead


def name(text: str, wording: str, instead: str) -> str:
    """For a wording that names a column, a field or a token, which a config may give too."""
    return _marked(_NAME, text, wording, instead) if len(text) <= _LONGEST_NAME else instead


def path(text: str) -> str:
    """For a path that was not found, and so may be any string at all."""
    if len(text) > _LONGEST_PATH or not _is_local_path(text):
        return "a path that the program names"
    return _marked(_PATH, text, "", "a file")


def _is_local_path(text: str) -> bool:
    return _LOCAL_PATH.fullmatch(text) is not None and not _SETTINGS.search(text)


def _marked(kind: str, text: str, wording: str, instead: str) -> str:
    is_plain = text.isprintable() and wording.isprintable()
    return f"\x02{kind}{text}\x1f{wording}\x1f{instead}\x03" if is_plain else instead


class Spellings:
    """What one program spells out."""

    def __init__(self, code: Callable[[], Sequence[str]], settings: Sequence[str]) -> None:
        """`settings` are its configs, its command line and its own place."""
        self._read_code, self._settings = code, settings

    @cached_property
    def _code(self) -> Sequence[str]:
        return self._read_code()

    @cached_property
    def _all(self) -> Sequence[str]:
        return [*self._code, *self._settings, _USUAL_NAMES]

    def resolve(self, message: str) -> str:
        return _MARK.sub(self._resolved, message)

    def _resolved(self, mark: re.Match[str]) -> str:
        kind, text, wording, instead = mark.groups()
        if kind == _PATH:
            return _STEP.sub(self._step, text)
        whole = re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")
        sources = self._code if kind == _IN_CODE else self._all
        return wording if any(text in one and whole.search(one) for one in sources) else instead

    def _step(self, step: re.Match[str]) -> str:
        """Programs put paths together from pieces, and change their case."""
        return step[0] if self._words.issuperset(_WORD.findall(step[0].lower())) else _HIDDEN_STEP

    @cached_property
    def _words(self) -> set[str]:
        return {word for source in self._all for word in _WORD.findall(source.lower())}
