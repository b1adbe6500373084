"""Image files, above all segmentation masks. Of many files, a bounded number is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from torchlint_assert.data.places import line_of
from torchlint_assert.immutable import replace
from torchlint_assert.models import file_reading
from torchlint_assert.models.api import (
    ANY_DTYPE,
    BOOL,
    CODE,
    FLOAT32,
    Absence,
    Array,
    Columns,
    Const,
    DType,
    Elements,
    Interpreter,
    Origin,
    Shape,
    Unknown,
    Value,
    aliases,
    as_array,
    describe,
    gaps,
    integer,
    models,
    shapes,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.files import pixels
from torchlint_assert.models.files.pixels import Decoder, Pixels
from torchlint_assert.models.images import Picture, converted, picture, unread_picture
from torchlint_assert.models.published import pictures as published
from torchlint_assert.models.resampling import UINT8, PixelShare
from torchlint_assert.project.data_files import Unavailable

_MOST_MASKS = 256
_MOST_PHOTOGRAPHS = 6
_PHOTOGRAPH_VALUES = 200
_MOST_PIXELS = 60_000_000
_DTYPES = {"1": BOOL, "F": FLOAT32}
_OPENCV_FLAGS = {"IMREAD_GRAYSCALE": 0, "IMREAD_COLOR": 1, "IMREAD_UNCHANGED": -1}
_OPENCV = {0: pixels.opencv_grey, 1: pixels.opencv_colour, -1: pixels.opencv_unchanged}
_TORCHVISION = {
    "UNCHANGED": pixels.torchvision_unchanged,
    "GRAY": pixels.torchvision_as("L"),
    "RGB": pixels.torchvision_as("RGB"),
}

models.harmless.add("imageio")


def _one(it: Interpreter, name: Value, key: Hashable, decoder: Decoder) -> tuple[Path, Pixels]:
    content = file_reading.fetch(it, name)
    found = file_reading.remembered(content, key, lambda: pixels.read_pixels(content.data, decoder))
    if found is None:
        raise file_reading.malformed(it, content.path, "is no image whose values can be read here")
    return content.path, found


def _several(
    it: Interpreter, names: list[Value], key: Hashable, decoder: Decoder
) -> Iterator[tuple[Path, Pixels]]:
    spent = photographs = 0
    failures: list[Unavailable] = []
    for name in names:
        try:
            path, found = _one(it, name, key, decoder)
        except Unavailable as error:
            failures.append(error)
            if len(failures) > _MOST_PHOTOGRAPHS:
                break
            continue
        yield path, found
        spent += found.cost
        photographs += len(found.bands) > 1 and len(found.bands[0]) > _PHOTOGRAPH_VALUES
        if spent > _MOST_PIXELS or photographs >= _MOST_PHOTOGRAPHS:
            break
    if not spent:
        raise failures[0]


def _read(
    it: Interpreter, name: Value, key: Hashable, decoder: Decoder
) -> tuple[Array, str | None]:
    """The pixels as (height, width) or (height, width, channels), and Pillow's mode."""
    files = file_reading.files_named(it, name, _MOST_MASKS)
    memo = it.externals.derived.setdefault(_read, {})
    try:
        full_key = (key, *(file_reading.spelling(it, one) for one in files.names))
        if full_key not in memo:
            memo[full_key] = list(_several(it, files.names, key, decoder))
        file_reading.locate(it, files.names[0])
    except Unavailable as error:
        if known := published.mask(it, name, key, error):
            return known
        return Array("ndarray", elements=el.unknown(origin=file_reading.not_read(it, error))), None
    read: list[tuple[Path, Pixels]] = memo[full_key]
    modes, sizes = {found.mode for _, found in read}, {found.size for _, found in read}
    if len(modes) > 1:
        origin = it.origin(f"`{CODE}` reads images of several modes", maker=gaps.DATA)
        return Array("ndarray", elements=el.unknown(origin=origin)), None
    mode, count = modes.pop(), len(read[0][1].bands)
    shown = it.project.data.name_of(read[0][0] if len(read) == 1 else read[0][0].parent)
    origin = it.origin(f"`{CODE}` reads {shown}", maker=gaps.DATA)
    size = sizes.pop() if len(sizes) == 1 and files.is_all(len(read)) else None
    sides = [Const(side, origin) for side in size] if size else shapes.of_rank(2).sizes
    is_bytes = mode not in _DTYPES and not mode.startswith("I")

    def part(bands: range) -> Elements:
        found = files.standing_for(_elements(read, bands, origin), len(read))
        return (
            replace(found, low=max(found.low, 0), high=min(found.high, 255)) if is_bytes else found
        )

    elements, shape = part(range(count)), Shape(tuple(sides))
    if count > 1:
        channels = Const(count, it.origin(f"the images in {shown} have {count} channels"))
        shape = Shape((*sides, channels))
        elements = elements.by_column(Columns(-1, count, lambda n: part(range(n, n + 1))))
    dtype: DType = UINT8 if is_bytes else _DTYPES.get(mode, ANY_DTYPE)
    return Array("ndarray", shape, dtype, elements), mode


def _elements(read: list[tuple[Path, Pixels]], bands: range, origin: Origin) -> Elements:
    def cite(value: float) -> Origin | None:
        holders = (path for path, found in read if any(value in found.bands[n] for n in bands))
        path = next(holders, None)
        return (
            None
            if path is None
            else line_of(path, 1, f"this image has the value {describe([value])}")
        )

    shares: dict[float, float] = defaultdict(float)
    for (_, found), band in product(read, bands):
        for value, count in found.bands[band].items():
            shares[value] += count / found.cost / len(bands)
    about: frozenset[object] = frozenset([PixelShare(min(shares.values(), default=0))])
    return replace(el.one_of(shares, origin, about=about), cite=cite)


class _Conversions(dict[Hashable, Any]):
    """What `convert` makes of the real pixels, worked out when it is called."""

    def __init__(self, it: Interpreter, name: Value, known: dict[Hashable, Any]) -> None:
        super().__init__(known)
        self._it, self._name = it, name

    def get(self, key: Hashable, default: Any = None) -> Any:
        if isinstance(key, tuple) and key[0] == "convert" and key[1] in ("L", "RGB", "P", "1"):
            mode = key[1]
            array, read = _read(self._it, self._name, key, lambda image: image.convert(mode))
            return picture(array, mode) if read else None
        return super().get(key, default)


def open_picture(it: Interpreter, name: Value) -> Picture:
    array, mode = _read(it, name, "PIL", pixels.unchanged)
    image = picture(array, mode) if mode else unread_picture(array.origin)
    image.derived = _Conversions(it, name, image.derived)
    return image


def read_mask(it: Interpreter, name: Value, mode: str | None = None) -> Array:
    """As `np.array(Image.open(name).convert(mode))`."""
    image = open_picture(it, name)
    return as_array(image if mode is None else converted(it, image, mode), "ndarray")


@models.function("PIL.Image.open")
def _pillow(it: Interpreter, fp: Value, mode: Value | None = None) -> Value:
    return open_picture(it, fp)


@models.function("cv2.imread")
def _opencv(it: Interpreter, filename: Value, flags: Value = Const(1)) -> Value | None:
    name = getattr(flags, "name", None) or ""
    flag = _OPENCV_FLAGS.get(name.rpartition(".")[2], integer(flags))
    if flag not in _OPENCV:
        return None
    array, mode = _read(it, filename, ("cv2", flag), _OPENCV[flag])
    if mode is None and flag != -1:
        bytes_ = el.bounded(0, 255, is_whole=True, about=array.about, origin=array.origin)
        channels = [Const(3, it.origin(f"`{CODE}` gives 3 channels"))] if flag else []
        array = Array("ndarray", Shape((*shapes.of_rank(2).sizes, *channels)), UINT8, bytes_)
    elif mode is not None and integer(array.shape.size(0)) is not None:
        return array  # Only the size of files that were all read is known.
    return replace(array, absence=Absence(filename.about, array.about - filename.about))


@models.function("skimage.io.imread", *(f"imageio.{v}imread" for v in ("", "v2.", "v3.")))
@aliases(uri="fname")
def _with_colours(it: Interpreter, uri: Value) -> Value | None:
    return _read(it, uri, "imageio", pixels.with_colours)[0]


@models.function("scipy.misc.imread")
def _scipy(it: Interpreter, name: Value) -> Value:
    return _read(it, name, "scipy", pixels.grey_or_colour)[0]


@models.function(
    *(f"torchvision.io.{m}{n}_image" for m in ("", "image.") for n in ("read", "decode"))
)
@aliases(path="input")
def _torchvision(it: Interpreter, path: Value, mode: Value = Const("UNCHANGED")) -> Value:
    how = str(getattr(mode, "name", None) or getattr(mode, "value", "")).rpartition(".")[2].upper()
    name = path if how in _TORCHVISION else Unknown()
    array, read = _read(it, name, ("torchvision", how), _TORCHVISION.get(how, pixels.unchanged))
    fixed = {"GRAY": "L", "RGB": "RGB"}.get(how)
    image = picture(array, read) if read else unread_picture(array.origin)
    return (converted(it, image, fixed) if fixed and not read else image).planes
