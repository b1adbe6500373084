"""How pandas gives a column its dtype."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from datetime import datetime

from torchlint_assert.data.formats.sheet import OBJECT, Cell, Typed
from torchlint_assert.data.rows.storage import types_of

DEFAULT_MISSING = frozenset(
    {
        *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND"),
        *("1.#QNAN", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
    }
)
"""`pandas._libs.parsers.STR_NA_VALUES`."""
INT64_LIMIT = 2**63
_WHOLE = re.compile(r"\s*[+-]?\d{1,99}\s*", re.ASCII)
_REAL = re.compile(
    r"\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?\s*|[+-]?inf(?:inity)?", re.ASCII | re.IGNORECASE
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?", re.ASCII)
_TRUTHS = {"true": True, "false": False}


def as_number(text: str) -> float | None:
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _REAL.fullmatch(text) else None


def as_date(text: str) -> datetime:
    """Only ISO 8601 with no time zone, which nobody reads in another way. Raises ValueError."""
    if not _DATE.fullmatch(text):
        raise ValueError(text)
    return datetime.fromisoformat(text)


def from_texts(
    texts: Sequence[str], missing: Collection[str], *, is_text: bool = False, decimal: str = "."
) -> Typed | None:
    """A column of a delimited file. Each distinct text is converted once."""
    distinct = set(texts)
    absent = distinct.intersection(missing)
    distinct -= absent
    numbers = None if is_text or not texts else _numbers(distinct, decimal)
    if numbers is not None:
        return _numeric(texts, numbers, missing, has_gaps=bool(absent))
    if not is_text and texts and all(text.lower() in _TRUTHS for text in distinct):
        truths = {text: _TRUTHS[text.lower()] for text in distinct}
        return Typed(list(map(truths.get, texts)), OBJECT if absent else "bool")
    return Typed([None if text in absent else text for text in texts] if absent else texts, OBJECT)


def _numbers(texts: Collection[str], decimal: str) -> dict[str, float] | None:
    swap = str.maketrans({decimal: ".", ".": decimal})
    numbers = {}
    for text in texts:
        number = as_number(text if decimal == "." else text.translate(swap))
        if number is None:
            return None
        numbers[text] = number
    return numbers


def _numeric(
    texts: Sequence[str], numbers: dict[str, float], missing: Collection[str], *, has_gaps: bool
) -> Typed | None:
    whole = [number for number in numbers.values() if isinstance(number, int)]
    if any(abs(number) >= INT64_LIMIT for number in whole):
        return None
    if not has_gaps and len(whole) == len(numbers):
        return Typed(list(map(numbers.get, texts)), "int64")
    # Once a column is read as floats, "-1.0" is missing wherever "-1" is.
    absent = {as_number(text) for text in missing}
    reals = {text: float(number) for text, number in numbers.items() if number not in absent}
    cells = list(map(reals.get, texts))
    if None in cells:
        return Typed(cells, "float64", cells.index(None))
    return Typed(
        cells, "float64", next(n for n, t in enumerate(texts) if type(numbers[t]) is float)
    )


def from_values(values: Sequence[Cell], *, has_nulls: bool = False) -> Typed:
    """A column of Python values. Without `has_nulls`, a missing number makes it float."""
    kinds = types_of(values)
    present = kinds - {type(None)}
    if kinds == {bool} or (has_nulls and present == {bool}):
        return Typed(values, "bool")
    if not kinds or not present <= {int, float}:
        return Typed(values, OBJECT)
    if int in kinds and any(type(v) is int and abs(v) >= INT64_LIMIT for v in set(values)):
        return Typed(values, OBJECT)
    if kinds == {int} or (has_nulls and present == {int}):
        return Typed(values, "int64")
    cells = [None if value is None or value != value else float(value) for value in values]
    culprit = cells.index(None) if None in cells else [*map(type, values)].index(float)
    return Typed(cells, "float64", culprit)
