"""What each kind of transform does to one image: a PIL image, or a tensor of (..., C, H, W)."""

from __future__ import annotations

from collections.abc import Callable

from torchlint_assert.immutable import replace
from torchlint_assert.models import images, resampling
from torchlint_assert.models.api import (
    ANY_DTYPE,
    BOOL,
    CODE,
    FALSE,
    FLOAT32,
    NONE,
    Array,
    Const,
    DType,
    Elements,
    Interpreter,
    List,
    Seq,
    Shape,
    Unknown,
    Value,
    as_array,
    elementwise,
    integer,
    is_none,
    number,
    shapes,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import cast, dtype_from
from torchlint_assert.models.callable_objects import Settings
from torchlint_assert.models.events import LayerInput
from torchlint_assert.models.images import Picture
from torchlint_assert.models.resampling import UINT8, filled, pair_of, set_here, sized
from torchlint_assert.models.torch.data import is_balanced_dataset

Effect = Callable[[Interpreter, Value, Settings], "Value | None"]
OnPlanes = Callable[[Interpreter, Array, Settings], "Array | None"]
KEEPS_VALUES = "keeps values"
"""Among the settings for a mask or a palette image, which are never interpolated."""
_ZERO = Const(0)


def _as_image(value: Value) -> Picture | Array | None:
    if isinstance(value, Picture):
        return value
    if isinstance(value, Array):
        return value if value.kind == "tensor" else None
    if not isinstance(value, Unknown):
        return None
    planes = replace(as_array(value), shape=shapes.of_rank(3))
    return Picture(planes, None, is_pil=False)


def _of_either_type(change: OnPlanes) -> Effect:
    """An effect whose result is of the same type as its input."""

    def effect(it: Interpreter, value: Value, settings: Settings) -> Value | None:
        image = _as_image(value)
        if not isinstance(image, Picture):
            return image and change(it, image, settings)
        if image.mode in ("1", "P"):
            settings = {**settings, KEEPS_VALUES: NONE}
        planes = change(it, image.planes, settings)
        return planes and image.with_planes(planes)

    return effect


def _resampled(it: Interpreter, x: Array, settings: Settings, default: str) -> Elements:
    method = resampling.interpolation(settings.get("interpolation"), default)
    return resampling.resampled(it, x, "nearest" if KEEPS_VALUES in settings else method)


def _listed(it: Interpreter, value: Value) -> tuple[Value, ...]:
    items = it.iterate(value).exact if isinstance(value, Seq | List) else None
    return items or (value,)


def _square(it: Interpreter, settings: Settings) -> tuple[Value, Value]:
    """One number stands for both sides."""
    sizes = _listed(it, settings.get("size") or settings.get("output_size") or Unknown())
    return pair_of(it, Seq(sizes * 2 if len(sizes) == 1 else sizes))


@_of_either_type
def resize(it: Interpreter, x: Array, settings: Settings) -> Array:
    sizes = _listed(it, settings.get("size", NONE))
    old = integer(x.shape.size(-2)), integer(x.shape.size(-1))
    height, width = pair_of(it, Seq(sizes))
    side = integer(sizes[0]) if len(sizes) == 1 else None
    if side and old[0] and old[1] and is_none(settings.get("max_size", NONE)):
        # One number is the length of the shorter side.
        scaled = (int(side * length / min(old[0], old[1])) for length in (old[0], old[1]))
        height, width = (set_here(it, Const(n, sizes[0].origin)) for n in scaled)
    is_same_size = None not in old and old == (integer(height), integer(width))
    elements = x.elements if is_same_size else _resampled(it, x, settings, "linear")
    return resampling.resized(x, height, width, elements)


@_of_either_type
def resized_crop(it: Interpreter, x: Array, settings: Settings) -> Array:
    return resampling.resized(x, *_square(it, settings), _resampled(it, x, settings, "linear"))


@_of_either_type
def rescale(it: Interpreter, x: Array, settings: Settings) -> Array:
    elements = filled(_resampled(it, x, settings, "linear"), _fill(settings))
    return sized(x, shapes.new_size(), shapes.new_size(), elements)


def _fill(settings: Settings) -> Value:
    given = settings.get("fill", NONE)
    return _ZERO if is_none(given) else given


def _padded(x: Array, height: Value, width: Value, elements: Elements) -> Elements:
    """A crop that is larger than the image is filled with 0."""
    pairs = zip((height, width), (x.shape.size(-2), x.shape.size(-1)), strict=True)
    fits = all((integer(new) or el.INF) <= (integer(old) or 0) for new, old in pairs)
    return elements if fits else filled(elements, _ZERO)


@_of_either_type
def center_crop(it: Interpreter, x: Array, settings: Settings) -> Array:
    height, width = _square(it, settings)
    kept = x.elements.rearranged() if is_balanced_dataset(x) else resampling.cropped(x.elements)
    return sized(x, height, width, _padded(x, height, width, kept))


@_of_either_type
def crop(it: Interpreter, x: Array, settings: Settings) -> Array:
    height, width = (set_here(it, settings.get(name, NONE)) for name in ("height", "width"))
    return sized(x, height, width, filled(resampling.cropped(x.elements), _ZERO))


@_of_either_type
def random_crop(it: Interpreter, x: Array, settings: Settings) -> Array:
    pads = any(settings.get(n, NONE).truth(it) is not False for n in ("padding", "pad_if_needed"))
    elements = filled(x.elements, _fill(settings)) if pads else x.elements.rearranged()
    return sized(x, *_square(it, settings), elements)


@_of_either_type
def pad(it: Interpreter, x: Array, settings: Settings) -> Array:
    margins = [integer(margin) for margin in _listed(it, settings.get("padding", NONE))]
    if len(margins) not in (1, 2, 4) or any(margin is None or margin < 0 for margin in margins):
        some = filled(x.elements.part(), _fill(settings))
        return sized(x, shapes.new_size(), shapes.new_size(), some)
    left, top, right, bottom = (margin or 0 for margin in (margins * 4)[:4])
    height, width = (
        set_here(it, it.binary("+", x.shape.size(axis), Const(extra)))
        for axis, extra in ((-2, top + bottom), (-1, left + right))
    )
    return sized(x, height, width, filled(x.elements, _fill(settings)))


@_of_either_type
def flip(it: Interpreter, x: Array, settings: Settings) -> Array:
    return x.fresh(elements=x.elements.rearranged())


def warp(default_interpolation: str) -> Effect:
    @_of_either_type
    def effect(it: Interpreter, x: Array, settings: Settings) -> Array:
        # Older releases had other names, and gave a tensor zeros whatever its `fillcolor`.
        if not is_none(resample := settings.get("resample", NONE)):
            settings = {**settings, "interpolation": resample}
        elements = filled(_resampled(it, x, settings, default_interpolation), _fill(settings))
        if not is_none(colour := settings.get("fillcolor", NONE)):
            elements = filled(elements, colour)
        if settings.get("expand", FALSE).truth(it) is False:
            return x.fresh(elements=elements)
        return sized(x, shapes.new_size(), shapes.new_size(), elements)

    return effect


@_of_either_type
def erase(it: Interpreter, x: Array, settings: Settings) -> Array:
    return x.fresh(elements=filled(x.elements, settings.get("value", _ZERO)))


def _recoloured(x: Array) -> Elements:
    old = x.elements
    if x.dtype == UINT8:
        return images.any_bytes(old)
    if x.dtype.is_float and old.low >= 0 and old.high <= 1:
        return el.bounded(0, 1, about=old.about, origin=old.origin)
    return el.unknown(old.about, old.origin)


@_of_either_type
def recolour(it: Interpreter, x: Array, settings: Settings) -> Array:
    return x.fresh(elements=_recoloured(x))


@_of_either_type
def add_noise(it: Interpreter, x: Array, settings: Settings) -> Array:
    return x.fresh(elements=el.unknown(x.about, x.origin))


def _with_channels(shape: Shape, channels: Value) -> Shape:
    return Shape((*shape.sizes[:-3], channels, shape.size(-2), shape.size(-1)), shape.is_open)


def grayscale(it: Interpreter, value: Value, settings: Settings) -> Value | None:
    image, count = _as_image(value), integer(settings.get("num_output_channels", Const(1)))
    if image is None:
        return None
    x = image.planes if isinstance(image, Picture) else image
    is_pil = isinstance(image, Picture) and image.is_pil
    if is_pil and isinstance(image, Picture):
        x = images.converted(it, image, "L").planes
    elif integer(x.shape.size(-3)) != 1:
        x = x.fresh(elements=_recoloured(x))
    channels = images.channel_count(it, count) if count else shapes.new_size()
    x = x.fresh(shape=_with_channels(x.shape, channels), elements=x.elements.rearranged())
    if not isinstance(image, Picture):
        return x
    return Picture(x, images.MODE_BY_BANDS.get(count or 0) if is_pil else None, is_pil=is_pil)


def to_rgb(it: Interpreter, value: Value, settings: Settings) -> Value | None:
    if isinstance(value, Picture) and value.is_pil:
        return images.converted(it, value, "RGB")
    if not isinstance(value, Array) or integer(value.shape.size(-3)) not in (1, 3):
        return None
    shape = _with_channels(value.shape, images.channel_count(it, 3))
    return value.fresh(shape=shape, elements=value.elements.rearranged())


def to_planes(it: Interpreter, value: Value, settings: Settings) -> Array | None:
    """Channels come first, and the values stay as they are."""
    if isinstance(value, Array) and value.kind == "ndarray":
        return images.picture(value, None).planes if value.shape.rank in (2, 3) else _lost(value)
    image = _as_image(value)
    if not isinstance(image, Picture):
        return image
    return image.planes.fresh()


def _lost(x: Array) -> Array:
    return x.fresh(kind="tensor", shape=shapes.of_rank(3), elements=x.elements.rearranged())


def to_image(it: Interpreter, value: Value, settings: Settings) -> Array | None:
    """It also takes tensors, which may be batches."""
    x = to_planes(it, value, settings)
    if x is None or (isinstance(value, Picture) and value.is_pil):
        return x
    if isinstance(value, Unknown):
        return replace(x, shape=replace(x.shape, is_open=True))
    return replace(x, shape=x.shape.stacked(Const(1))) if x.shape.rank == 2 else x


def _scaled_down(it: Interpreter, x: Array, dtype: DType) -> Array:
    origin = it.origin(f"`{CODE}` divides the pixels by 255", x.origin)
    low, high = max(x.elements.low, 0) / 255, min(x.elements.high, 255) / 255
    elements = el.apply(x.elements, lambda v: v / 255, (low, high), origin)
    return x.fresh(elements=elements, dtype=replace(dtype, origin=origin))


def to_tensor(it: Interpreter, value: Value, settings: Settings) -> Array | None:
    """Only bytes are scaled."""
    x = to_planes(it, value, settings)
    if x is None or (isinstance(value, Array) and value.kind == "tensor"):
        return x
    if x.dtype.name is None:
        return x.fresh(elements=el.unknown(x.about, x.origin))
    if x.dtype == BOOL and isinstance(value, Picture):
        return cast(it, x, FLOAT32)
    return _scaled_down(it, x, FLOAT32) if x.dtype == UINT8 else x


def to_dtype(it: Interpreter, value: Value, settings: Settings) -> Value | None:
    if isinstance(value, Picture) and value.is_pil:
        return value
    if not isinstance(value, Array):
        return None
    given, scales = settings.get("dtype"), settings.get("scale", FALSE).truth(it)
    dtype = FLOAT32 if given is None else dtype_from(it, given) or ANY_DTYPE
    if dtype.name and (scales is False or (dtype.is_float and value.dtype.is_float)):
        return cast(it, value, dtype)
    if scales and dtype.is_float and value.dtype == UINT8:
        return _scaled_down(it, value, dtype)
    return value.fresh(dtype=dtype, elements=el.unknown(value.about, value.origin))


def to_scaled_dtype(it: Interpreter, value: Value, settings: Settings) -> Value | None:
    return to_dtype(it, value, {**settings, "scale": Const(True)})


def to_pil(it: Interpreter, value: Value, settings: Settings) -> Value | None:
    if isinstance(value, Picture) and value.is_pil:
        return value
    x = to_image(it, value, settings)
    if x is None or not is_none(settings.get("mode", NONE)):
        return images.unread_picture(value.origin)
    x = replace(x, shape=Shape(tuple(x.shape.size(axis) for axis in (-3, -2, -1))), node=None)
    if x.dtype.is_float:
        x = x.fresh(dtype=UINT8, elements=images.any_bytes(x.elements))
    if x.dtype != UINT8:
        return Picture(x.fresh(dtype=ANY_DTYPE, elements=el.unknown(x.about, x.origin)), None)
    return Picture(x, images.MODE_BY_BANDS.get(integer(x.shape.size(0)) or 0))


def _shifted(
    it: Interpreter, x: Array, means: tuple[Value, ...], stds: tuple[Value, ...]
) -> Elements:
    count = max(len(means), len(stds))
    pairs = {(number(means[n % len(means)]), number(stds[n % len(stds)])) for n in range(count)}
    if any(mean is None or not std for mean, std in pairs):
        return el.unknown(x.about, x.origin)
    parts = [
        elementwise(it, "/", elementwise(it, "-", x, Const(mean)), Const(std)).elements
        for mean, std in sorted(pairs)
    ]
    # A value may occur in only one channel, unless the images are many and ordinary.
    is_in_each = len(parts) == 1 or x.elements.everywhere or is_balanced_dataset(x)
    whole = parts[0] if len(parts) == 1 else el.union(parts)
    elements = whole if is_in_each else whole.unwitnessed()
    return elements.because(it.origin(f"`{CODE}` shifts and scales the pixels", x.origin))


def normalize(*, in_place: bool) -> Effect:
    """The first version subtracts in place. The second lets one channel broadcast to several."""

    def effect(it: Interpreter, value: Value, settings: Settings) -> Value | None:
        x = value if isinstance(value, Array) else to_image(it, value, settings)
        if x is None:
            return None
        means, stds = (_listed(it, settings.get(name) or Unknown()) for name in ("mean", "std"))
        count, channels = max(len(means), len(stds)), integer(x.shape.size(-3))
        is_in_place = in_place or settings.get("inplace", FALSE).truth(it) is True
        shape = x.shape
        if count > 1 and channels == 1 and not is_in_place:
            shape = _with_channels(shape, images.channel_count(it, count))
        elif count > 1 and channels is not None:
            needed = Const(count, it.origin(f"`{CODE}` has numbers for {count} channels"))
            cure = f"give one mean and one std a channel, or give the images {count} channels"
            it.emit(LayerInput("Normalize", "channel", needed, x, -3, cure=cure))
            if count != channels:
                return Array("tensor", _with_channels(shape, shapes.new_size()), FLOAT32)
        elif not is_in_place and number(means[0]) is None and channels == 1:
            shape = _with_channels(shape, shapes.new_size())
        dtype = x.dtype if x.dtype.is_float else FLOAT32
        return x.fresh(shape=shape, elements=_shifted(it, x, means, stds), dtype=dtype)

    return effect
