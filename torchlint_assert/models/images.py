"""PIL images, and what resizing and cropping leave of an image's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_DTYPE,
    ANY_SHAPE,
    BOOL,
    CODE,
    FALSE,
    FLOAT32,
    UNHANDLED,
    Array,
    Const,
    DType,
    Elements,
    External,
    Interpreter,
    Native,
    Origin,
    Seq,
    Shape,
    StateFlag,
    Unknown,
    Value,
    aliases,
    as_array,
    integer,
    models,
    plain,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.resampling import (
    UINT8,
    cropped,
    filled,
    interpolation,
    pair_of,
    resampled,
    resized,
    sized,
)

_BANDS = {"1": 1, "L": 1, "P": 1, "I": 1, "I;16": 1, "F": 1, "LA": 2, "RGBA": 4, "CMYK": 4}
_BANDS |= dict.fromkeys(("RGB", "HSV", "LAB", "YCbCr"), 3)
_WIDE_MODES = {"1": BOOL, "I": DType("int32"), "I;16": ANY_DTYPE, "F": FLOAT32}
MODE_BY_BANDS = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_MUTATORS = ("paste", "putpixel", "putdata", "putalpha", "putpalette", "thumbnail", "load")
_CHANGED = StateFlag("changed")


class Picture(Unknown):
    """A PIL image. Being an unknown, it turns into its pixels wherever it is used as an array."""

    __slots__ = ("is_pil", "mode", "planes")

    def __init__(self, planes: Array, mode: str | None, *, is_pil: bool = True) -> None:
        super().__init__(planes.origin, about=planes.about, library="PIL" if is_pil else None)
        self.planes = planes
        """The pixels as a tensor of (channels, height, width)."""
        self.mode = mode
        self.is_pil = is_pil
        """If false, a transform made it of an unknown value, and it may as well be a tensor."""
        channels, *size = planes.shape.sizes
        if is_pil:
            bands = integer(channels)
            sizes = size if bands == 1 else [*size, channels]
            shape = ANY_SHAPE if bands is None else Shape(tuple(sizes))
            self.derived["array", "ndarray"] = planes.fresh(kind="ndarray", shape=shape)
        else:
            self.derived["array", "tensor"] = planes.fresh(shape=Shape(tuple(size), is_open=True))

    def with_planes(self, planes: Array) -> Picture:
        same = integer(planes.shape.size(0)) == integer(self.planes.shape.size(0))
        return Picture(planes, self.mode if same else None, is_pil=self.is_pil)

    def current(self, it: Interpreter) -> Value:
        return unread_picture(self.origin) if _CHANGED.is_set(self) else self

    def map_arrays(self, change: Callable[[Any], Value]) -> Value:
        elements = as_array(change(self.planes)).elements
        return self.with_planes(replace(self.planes, elements=elements))

    def forget(self, it: Interpreter) -> None:
        _CHANGED.set(it, self)

    def type_names(self) -> frozenset[str] | None:
        return frozenset({"object.PIL.Image"}) if self.is_pil else None

    def attribute(self, it: Interpreter, name: str) -> Value:
        _, height, width = self.planes.shape.sizes
        if not self.is_pil:
            return super().attribute(it, name)
        if name in _MUTATORS:
            return Native(name, lambda it, call: _draw_on(it, self))
        if name == "mode" and self.mode:
            return Const(self.mode)
        sizes = {"size": Seq([width, height]), "width": width, "height": height}
        return sizes.get(name) or it.models.method_of(self, "picture", name) or self.part(name)


models.types["PIL.Image.Image"] = "object.PIL.Image"


def picture(pixels: Array, mode: str | None) -> Picture:
    """`pixels` are as `np.array(image)` gives them: (height, width), and channels if several."""
    shape, bands = pixels.shape, _BANDS.get(mode or "")
    channels = Const(bands) if bands else Const(1) if shape.rank == 2 else shape.size(2)
    dtype = pixels.dtype if mode is None or pixels.dtype.name else _WIDE_MODES.get(mode, UINT8)
    planes = Shape((channels, shape.size(0), shape.size(1)))
    return Picture(pixels.fresh(kind="tensor", shape=planes, dtype=dtype, node=None), mode)


def unread_picture(origin: Origin | None) -> Picture:
    return picture(Array("ndarray", elements=el.unknown(origin=origin)), None)


def pixels_of(value: Value) -> Array | None:
    return as_array(value, "ndarray") if isinstance(value, Picture) and value.is_pil else None


def any_bytes(old: Elements) -> Elements:
    return el.bounded(0, 255, is_whole=True, about=old.about or el.new_root(), origin=old.origin)


def channel_count(it: Interpreter, count: int) -> Const:
    return Const(count, it.origin(f"`{CODE}` gives {count} channel{'s' * (count != 1)}"))


def converted(it: Interpreter, image: Picture, mode: str | None) -> Picture:
    if mode is not None and mode == image.mode:
        return image
    if isinstance(from_file := image.derived.get(("convert", mode)), Picture):
        return from_file
    old = image.planes.elements
    bands = _BANDS.get(mode or "")
    if image.mode == "L" and mode in ("RGB", "P", "I", "F"):
        elements = old.rearranged()
    elif mode == "1":
        elements = el.bounded(0, 1, is_whole=True, about=old.about, origin=old.origin)
    elif bands is None or mode in _WIDE_MODES:
        elements = el.unknown(old.about, old.origin)
    else:
        elements = any_bytes(old)
    channels = channel_count(it, bands) if bands else shapes.new_size()
    dtype = _WIDE_MODES.get(mode or "", UINT8) if bands else ANY_DTYPE
    shape = image.planes.shape.splice(0, channels)
    planes = image.planes.fresh(shape=shape, elements=elements, dtype=dtype)
    return Picture(planes, mode if bands else None)


@models.method("picture", "convert")
def _convert(it: Interpreter, image: Picture, /, mode: Value | None = None) -> Value:
    return converted(it, image, text(mode))


@models.method("unknown", "convert")
def _convert_unknown(it: Interpreter, image: Value, /, mode: Value | None = None) -> Value | None:
    """Nothing but a PIL image is converted to "RGB"."""
    return converted(it, unread_picture(image.origin), text(mode)) if text(mode) in _BANDS else None


def resampled_picture(it: Interpreter, image: Picture, method: str | None) -> Elements:
    """PIL never interpolates palette indices or single bits."""
    return resampled(it, image.planes, "nearest" if image.mode in ("1", "P") else method)


@models.method("picture", "resize")
def _resize(
    it: Interpreter,
    image: Picture,
    /,
    size: Value,
    resample: Value | None = None,
    box: Value = UNHANDLED,
    reducing_gap: Value | None = None,
) -> Value:
    width, height = pair_of(it, size)
    elements = resampled_picture(it, image, interpolation(resample, "cubic"))
    return image.with_planes(resized(image.planes, height, width, elements))


@models.method("picture", "crop")
def _crop(it: Interpreter, image: Picture, /, box: Value) -> Value:
    corners, old = it.iterate(box).exact, image.planes.elements
    is_fixed = corners is not None and all(isinstance(corner, Const) for corner in corners)
    elements = filled(old.part() if is_fixed else cropped(old), Const(0))
    return image.with_planes(sized(image.planes, shapes.new_size(), shapes.new_size(), elements))


@models.method("picture", "transpose")
def _transpose(it: Interpreter, image: Picture, /, method: Value) -> Value:
    planes = image.planes
    is_flip = isinstance(method, External) and "FLIP" in method.name
    height, width = planes.shape.sizes[1:] if is_flip else shapes.of_rank(2).sizes
    return image.with_planes(sized(planes, height, width, planes.elements.rearranged()))


@models.method("picture", "rotate")
def _rotate(
    it: Interpreter,
    image: Picture,
    /,
    angle: Value,
    resample: Value | None = None,
    expand: Value = FALSE,
    center: Value = UNHANDLED,
    translate: Value = UNHANDLED,
    fillcolor: Value | None = None,
) -> Value:
    turned = resampled_picture(it, image, interpolation(resample, "nearest"))
    elements = filled(turned, fillcolor or Const(0))
    height, width = shapes.of_rank(2).sizes if plain(expand) else image.planes.shape.sizes[1:]
    return image.with_planes(sized(image.planes, height, width, elements))


@models.function("PIL.ImageOps.mirror", "PIL.ImageOps.flip")
def _mirror(it: Interpreter, image: Value) -> Value:
    return it.call_method(image, "transpose", External("PIL.Image.FLIP_TOP_BOTTOM"))


@models.function("PIL.ImageOps.grayscale")
def _grayscale(it: Interpreter, image: Value) -> Value:
    return it.call_method(image, "convert", Const("L"))


@models.function("PIL.ImageOps.expand")
def _expand(
    it: Interpreter, image: Value, border: Value = Const(0), fill: Value = Const(0)
) -> Value | None:
    if not isinstance(image, Picture):
        return None
    elements = filled(image.planes.elements, fill)
    return image.with_planes(sized(image.planes, shapes.new_size(), shapes.new_size(), elements))


@models.method("picture", "copy")
def _copy(it: Interpreter, image: Picture, /) -> Value:
    return image.with_planes(image.planes)


@models.function("PIL.ImageDraw.Draw", "PIL.ImageDraw.floodfill")
@aliases(im="image")
def _draw_on(it: Interpreter, im: Value) -> Value:
    it.forget(im)
    return Unknown(library="PIL")


@models.function("PIL.Image.fromarray")
def from_array(it: Interpreter, obj: Value, mode: Value | None = None) -> Value:
    pixels = as_array(obj, "ndarray")
    bands = 1 if pixels.shape.rank == 2 else integer(pixels.shape.size(2))
    if mode or pixels.dtype.name in (None, "bool"):
        # A mode that is given makes PIL read the same bytes in another way.
        name = text(mode)
        if pixels.dtype != UINT8 or _BANDS.get(name or "") != bands or name in _WIDE_MODES:
            return unread_picture(pixels.origin)
        return picture(pixels, name)
    return picture(pixels, MODE_BY_BANDS.get(bands or 0) if pixels.dtype == UINT8 else None)


@models.function("PIL.Image.new")
def _new(it: Interpreter, mode: Value, size: Value, color: Value = Const(0)) -> Value:
    blank = converted(it, unread_picture(None), text(mode))
    width, height = pair_of(it, size)
    return blank.with_planes(sized(blank.planes, height, width, blank.planes.elements))
