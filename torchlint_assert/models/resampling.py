"""What resizing, cropping and padding leave of an image's values, in any library."""

from __future__ import annotations

import math
from collections.abc import Sequence

from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    CODE,
    Array,
    AsPublished,
    Const,
    DType,
    Elements,
    External,
    Interpreter,
    List,
    Seq,
    Shape,
    Value,
    ancestry,
    as_size,
    integer,
    number,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays import rounding
from torchlint_assert.models.torch.data import KnownLabels

UINT8 = DType("uint8")
_MASK_VALUES = 200
_SMALL_SIDE = 32
"""What a side that is not known is taken for."""
_SURE_PIXELS = 30
"""A value that can be expected on so many pixels of the result is among them."""


@dataclass(frozen=True, slots=True)
class Blended:
    """The maker of values that interpolation has mixed, where they were a few separate numbers."""

    below: float
    above: float
    """The ends of the widest gap between those numbers."""


@dataclass(frozen=True, slots=True, eq=False)
class PixelShare:
    """Among the data sources of pixels that were read from files."""

    rarest: float
    """How much of an image the rarest value covers, summed over the files."""


def shrunk(old: Elements, before: Sequence[Value], after: Sequence[Value]) -> Elements:
    """A smaller image may miss a rare value of a mask. The sizes are heights and widths."""
    is_mask = old.is_whole and old.constant is None and 0 < len(old.seen) <= _MASK_VALUES
    if not is_mask or old.everywhere or old.doubt or _is_published(old):
        return old
    sides, new_sides = [integer(size) for size in before], [integer(size) for size in after]
    shares = [source.rarest for source in old.about if isinstance(source, PixelShare)]
    grows = all(a and b and a <= b for a, b in zip(sides, new_sides, strict=True))
    left = min(shares, default=0) * math.prod(side or _SMALL_SIDE for side in new_sides)
    is_sure = grows or left >= _SURE_PIXELS
    return old if is_sure else replace(old, doubt="if the resizing keeps those pixels")


def _is_published(pixels: Elements) -> bool:
    """A well-known dataset has each of its values many times over."""
    return any(isinstance(one.maker, KnownLabels | AsPublished) for one in ancestry(pixels.origin))


def blended(it: Interpreter, old: Elements) -> Elements:
    """Interpolation keeps the inside of each area, and puts new values along its edges."""
    if old.constant is not None:
        return old
    origin = old.origin
    gaps = [(b - a, a, b) for a, b in zip(old.seen, old.seen[1:], strict=False)]
    if old.table is not None and gaps and max(gaps)[0] > 1:
        message = f"`{CODE}` blends neighbouring pixels"
        origin = it.origin(message, origin, maker=Blended(*max(gaps)[1:]))
    seen = () if old.everywhere else old.seen
    return replace(old, table=None, seen=seen, everywhere=False, origin=origin).rearranged()


def overshot(old: Elements, dtype: DType) -> Elements:
    """Cubic interpolation goes past the values that it starts from."""
    if old.constant is not None:
        return old
    low, high = (0, 255) if dtype == UINT8 else (-el.INF, el.INF)
    return replace(old, low=low, high=high, table=None)


def resampled(it: Interpreter, planes: Array, method: str | None) -> Elements:
    """`method` is as `interpolation` gives it."""
    if method == "nearest":
        return planes.elements.rearranged()
    if method is None:
        return overshot(planes.elements.unwitnessed(), planes.dtype)
    mixed = blended(it, planes.elements)
    if not planes.dtype.is_whole and mixed.constant is None:
        mixed = replace(mixed, is_whole=False)
    if planes.dtype.is_float and mixed.high:
        mixed = rounding.loosened(it, mixed)
    return mixed if method == "linear" else overshot(mixed, planes.dtype)


_PIL_FILTERS = {0: "nearest", 1: "cubic", 2: "linear", 3: "cubic", 4: "linear", 5: "linear"}
_FILTER_WORDS = {"nearest": "nearest", "linear": "linear", "box": "linear", "area": "linear"}
_FILTER_WORDS |= {"hamming": "linear", "cubic": "cubic", "lanczos": "cubic", "antialias": "cubic"}


def interpolation(given: Value | None, default: str) -> str | None:
    """`nearest`, `linear` or `cubic`, for a constant of PIL, OpenCV or torchvision."""
    if given is None:
        return default
    name = (given.name.rpartition(".")[2] if isinstance(given, External) else text(given)) or ""
    named = (method for word, method in _FILTER_WORDS.items() if word in name.lower())
    return next(named, None) or _PIL_FILTERS.get(integer(given))  # type: ignore[arg-type]


def cropped(old: Elements) -> Elements:
    """A fixed part of each image."""
    part = old.rearranged()
    is_sure = old.everywhere or not old.seen
    return part if is_sure else replace(part, doubt=old.doubt or "if the crop keeps those pixels")


def filled(old: Elements, fill: Value) -> Elements:
    """The pixels, and perhaps a border of another value."""
    known = number(fill)
    if known is None:
        return replace(old, low=-el.INF, high=el.INF, table=None).rearranged()
    if known in (old.possible or ()) or (old.table is None and old.low <= known <= old.high):
        return old.rearranged()
    border = replace(el.one_of([known], None), seen=(), everywhere=False)
    return el.union([old, border])


def sized(planes: Array, height: Value, width: Value, elements: Elements) -> Array:
    shape = planes.shape
    sizes = (*shape.sizes[:-2], as_size(height), as_size(width))
    return planes.fresh(shape=Shape(sizes, shape.is_open), elements=elements)


def resized(planes: Array, height: Value, width: Value, elements: Elements) -> Array:
    sides = planes.shape.size(-2), planes.shape.size(-1)
    return sized(planes, height, width, shrunk(elements, sides, (height, width)))


def pair_of(it: Interpreter, size: Value) -> tuple[Value, Value]:
    """Two sizes, each remembering the call that set it."""
    items = it.iterate(size).exact if isinstance(size, Seq | List) else None
    first, second = items if items and len(items) == 2 else shapes.of_rank(2).sizes
    return set_here(it, first), set_here(it, second)


def set_here(it: Interpreter, size: Value, unit: str = "pixels") -> Value:
    known = integer(size)
    if known is None:
        return size if shapes.is_size(size) else shapes.new_size()
    return Const(known, it.origin(f"`{CODE}` gives {known} {unit}", size.origin))
