"""Which values an image file holds, as each library decodes it. Pillow does the decoding."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from typing import Any

from torchlint_assert.immutable import dataclass

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "GIF", "PPM", "WEBP")
"""Not all that Pillow knows: it hands some to other programs."""
MOST_PIXELS = 40_000_000
_MOST_COLOURS = 65_536
_WIDE = ("I", "I;16", "I;16B", "I;16L")
Decoder = Callable[[Any], Any]
"""Makes a Pillow image with the pixels that a library would give. None if we can't tell."""


@dataclass(frozen=True, slots=True)
class Pixels:
    mode: str
    size: tuple[int, int] | None
    """Height and width."""
    bands: tuple[dict[float, int], ...]
    """For each value, how many pixels have it."""
    cost: int


def read_pixels(data: bytes, decoder: Decoder) -> Pixels | None:
    """None for a file that is damaged or too large."""
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(io.BytesIO(data), formats=_FORMATS) as original:
                cost = original.width * original.height
                image = decoder(original) if cost <= MOST_PIXELS else None
                if image is None:
                    return None
                # Some libraries turn a photograph upright.
                size = None if "exif" in original.info else (image.height, image.width)
                return Pixels(image.mode, size, _bands(image), cost)
    except Exception:  # Each of Pillow's decoders fails in its own way.
        return None


def _bands(image: Any) -> tuple[dict[float, int], ...]:
    if image.mode in (*_WIDE, "F"):
        wide = image if image.mode == "F" else image.convert("I")
        return ({value: count for count, value in wide.getcolors(_MOST_COLOURS)},)
    counts = image.histogram()
    found: list[dict[float, int]] = [
        {value: count for value, count in enumerate(counts[start : start + 256]) if count}
        for start in range(0, len(counts), 256)
    ]
    if image.mode == "1":
        return ({min(value, 1): count for value, count in found[0].items()},)
    return tuple(found)


def unchanged(image: Any) -> Any:
    return image


def with_colours(image: Any) -> Any:
    """imageio and scikit-image look a palette's colours up."""
    if getattr(image, "n_frames", 1) > 1 or image.format == "GIF":
        return None
    if image.mode != "P":
        return image
    return None if image.format == "TIFF" else image.convert(image.palette.mode)


def grey_or_colour(image: Any) -> Any:
    """SciPy's releases differ in what they make of palettes and of single bits."""
    return image if image.mode in ("L", "RGB", "RGBA") else None


def _is_plain(image: Any) -> bool:
    """Pillow reads 16 bits of colour as 8."""
    is_deep = "16" in str(image.tile[0][3] if image.tile else "")
    return image.mode in ("1", "L", "P", "RGB", "RGBA") and not is_deep


def opencv_colour(image: Any) -> Any:
    from PIL import Image

    return Image.merge("RGB", image.convert("RGB").split()[::-1]) if _is_plain(image) else None


def opencv_grey(image: Any) -> Any:
    """OpenCV rounds the mix of a colour in another way than Pillow, so only PNG's is followed."""
    from PIL import Image

    if not _is_plain(image):
        return None
    if image.mode in ("1", "L"):
        return image.convert("L")
    colours = [colour for _, colour in image.convert("RGB").getcolors(256) or ()]
    is_grey = all(red == green == blue for red, green, blue in colours)
    has_gamma = not image.info.keys().isdisjoint(("gamma", "srgb", "icc_profile"))
    if not colours or not (is_grey or (image.format == "PNG" and not has_gamma)):
        return None
    greys = [(9797 * red + 19234 * green + 3737 * blue) >> 15 for red, green, blue in colours]
    # Only the size and the set of values count.
    result = Image.new("L", image.size, greys[0])
    result.putdata(greys)
    return result


def opencv_unchanged(image: Any) -> Any:
    if image.mode in _WIDE:
        return image
    if image.mode == "RGBA" or "transparency" in image.info or image.format != "PNG":
        return image if image.mode == "L" else None
    return opencv_grey(image) if image.mode in ("1", "L") else opencv_colour(image)


def torchvision_unchanged(image: Any) -> Any:
    is_packed = ";" in str(image.tile[0][3] if image.tile else "")
    is_known = image.format in ("PNG", "JPEG") and image.mode != "1" and not is_packed
    return image if is_known and _is_plain(image) else None


def torchvision_as(mode: str) -> Decoder:
    def decode(image: Any) -> Any:
        is_exact = image.mode == mode or (mode == "RGB" and image.mode in ("L", "P"))
        return image.convert(mode) if is_exact and _is_plain(image) else None

    return decode
