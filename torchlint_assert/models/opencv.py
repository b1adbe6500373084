"""What OpenCV does to an image that has been read: arrays of (height, width), and any channels."""

from __future__ import annotations

from torchlint_assert.models import images, resampling
from torchlint_assert.models.api import (
    ANY_DTYPE,
    ANY_SHAPE,
    Array,
    Const,
    External,
    Interpreter,
    Seq,
    Shape,
    Unknown,
    Value,
    as_array,
    elementwise,
    integer,
    models,
    shapes,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import cast
from torchlint_assert.models.resampling import UINT8

_INTERPOLATIONS = ("nearest", "linear", "cubic", "area", "lanczos")


def _constant(value: Value | None) -> str:
    return value.name.rpartition(".")[2] if isinstance(value, External) else ""


@models.function("cv2.resize")
def _resize(
    it: Interpreter,
    src: Value,
    dsize: Value,
    dst: Value | None = None,
    fx: Value | None = None,
    fy: Value | None = None,
    interpolation: Value | None = None,
) -> Value | None:
    """The third argument is `dst`, so an interpolation that is given there has no effect."""
    if isinstance(dst, Array) and dst.kind != "scalar":
        return None
    x, given = as_array(src, "ndarray"), interpolation
    if (code := integer(given)) is not None:
        given = Const(dict(enumerate(_INTERPOLATIONS)).get(code, ""))
    width, height = resampling.pair_of(it, dsize)
    if 0 in (integer(width), integer(height)):
        width, height = shapes.of_rank(2).sizes
    old = [integer(x.shape.size(axis)) for axis in (0, 1)]
    is_same_size = None not in old and old == [integer(height), integer(width)]
    method = "nearest" if is_same_size else resampling.interpolation(given, "linear")
    channels = 1 if x.shape.rank == 2 else integer(x.shape.size(2))
    sizes = (height, width) if channels == 1 else (height, width, x.shape.size(2))
    return x.fresh(
        shape=Shape(sizes) if channels else ANY_SHAPE,
        elements=resampling.shrunk(
            resampling.resampled(it, x, method), (x.shape.size(0), x.shape.size(1)), (height, width)
        ),
        dtype=ANY_DTYPE if x.dtype.name == "int64" else x.dtype,
    )


@models.function("cv2.cvtColor")
def _convert_colours(
    it: Interpreter, src: Value, code: Value, dst: Value | None = None
) -> Value | None:
    x = as_array(src, "ndarray")
    old, _, new = _constant(code).removeprefix("COLOR_").partition("2")
    if dst or not {old, new} <= {"BGR", "RGB", "BGRA", "RGBA", "GRAY"}:
        return None
    channels = [] if new == "GRAY" else [images.channel_count(it, len(new))]
    elements = x.elements.rearranged()
    if new == "GRAY" or {old, new} & {"BGRA", "RGBA"}:
        elements = images.any_bytes(elements) if x.dtype == UINT8 else el.unknown(x.about, x.origin)
    return x.fresh(shape=Shape((x.shape.size(0), x.shape.size(1), *channels)), elements=elements)


@models.function("cv2.flip")
def _flip(it: Interpreter, src: Value, flipCode: Value, dst: Value | None = None) -> Value | None:
    if dst:
        return None
    x = as_array(src, "ndarray")
    is_kept = x.shape.rank == 2 or (integer(x.shape.size(2)) or 0) > 1
    return x.fresh(shape=x.shape if is_kept else ANY_SHAPE, elements=x.elements.rearranged())


@models.function("cv2.threshold")
def _threshold(
    it: Interpreter, src: Value, thresh: Value, maxval: Value, type: Value, dst: Value | None = None
) -> Value | None:
    op = {"THRESH_BINARY": ">", "THRESH_BINARY_INV": "<="}.get(_constant(type))
    if op is None or not isinstance(src, Array) or src.dtype != UINT8 or dst:
        return None
    if integer(maxval) not in range(256):
        return None
    chosen = cast(it, elementwise(it, op, src, thresh), UINT8)
    return Seq([Unknown(), elementwise(it, "*", chosen, maxval).fresh(dtype=UINT8)])
