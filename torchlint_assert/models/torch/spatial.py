"""Convolutions, pooling and resampling: the layers that change the size of an image."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from torchlint_assert.immutable import replace
from torchlint_assert.models.api import (
    ANY_SHAPE,
    FALSE,
    INF,
    INPUT_IS_A_BATCH,
    INT64,
    ORDINARY_OUTPUT,
    TRUE,
    AnyModel,
    Array,
    Call,
    Const,
    Elements,
    Instance,
    Interpreter,
    List,
    Seq,
    Shape,
    Unknown,
    Value,
    as_array,
    as_size,
    integer,
    is_none,
    models,
    number,
    plain,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays import rounding
from torchlint_assert.models.arrays.operations import operation, result
from torchlint_assert.models.arrays.reductions import averaged, within
from torchlint_assert.models.operators import windows
from torchlint_assert.models.torch.layers import (
    define_layer,
    expect,
    functional,
    is_as_built,
    layer_output,
    setting,
    with_width,
)


def _per_axis(it: Interpreter, value: Value, axes: int) -> Sequence[Value]:
    if type(value) is Seq and value.listed and len(value.listed) == axes and not value.has_gaps:
        return value.listed
    listed = it.iterate(value).exact if isinstance(value, (Seq, List)) else [value]
    if listed is not None and len(listed) == axes:
        return listed
    return [listed[0] if listed and len(listed) == 1 else Unknown()] * axes


def _resized(
    it: Interpreter, x: Array, axes: int, settings: Sequence[Value], rule: Callable[..., Value]
) -> list[Value]:
    return windows.resized(x.shape, axes, rule, *[_per_axis(it, one, axes) for one in settings])


def _spatial(
    it: Interpreter, shape: Shape, axes: int, channels: Value, sizes: Sequence[Value]
) -> Shape:
    if shape.is_open and len(shape.sizes) < axes + 2 and not it.assumes(INPUT_IS_A_BATCH):
        return Shape((channels, *sizes), is_open=True)
    is_missing = shape.position(-axes - 2) is None
    batch = (
        () if shape.rank == axes + 1 else (shapes.Batch() if is_missing else shape.size(-axes - 2),)
    )
    return Shape((*batch, channels, *sizes))


def _convolution(axes: int, *, is_transposed: bool) -> AnyModel:
    def either(
        it: Interpreter, layer: Instance, input: Value, output_size: Value | None = None
    ) -> Value | None:
        x = as_array(input)
        x = expect(it, layer, "in_channels", "channel", x, -axes - 1, (axes + 1, axes + 2))
        kernel, stride = it.attribute(layer, "kernel_size"), it.attribute(layer, "stride")
        padding, dilation = it.attribute(layer, "padding"), it.attribute(layer, "dilation")
        if text(padding) is not None:
            kernel, padding = Const(1) if text(padding) == "same" else kernel, Const(0)
        settings = [kernel if is_as_built(layer) else Unknown(), stride, padding, dilation]
        if is_transposed:
            settings.append(Unknown() if output_size else setting(it, layer, "output_padding"))
        sizes = _resized(it, x, axes, settings, windows.spread if is_transposed else windows.slid)

        def output(width: Value) -> Value:
            return layer_output(
                it, layer, x, _spatial(it, x.shape, axes, width, sizes), always_reads=True
            )

        return with_width(it, layer, "out_channels", output)

    def forward(it: Interpreter, layer: Instance, input: Value) -> Value | None:
        return either(it, layer, input)

    return either if is_transposed else forward


def _pooled(it: Interpreter, x: Array, sizes: Sequence[Value], elements: Elements) -> Array:
    axes = len(sizes)
    shape = _spatial(it, x.shape, axes, x.shape.size(-axes - 1), sizes)
    # Rows of features are often pooled as if they were one unbatched signal.
    is_unsure = axes == 1 and x.shape.is_open
    return result(it, x, elements, x.shape.with_last(sizes[0]) if is_unsure else shape)


def _maxima(it: Interpreter, x: Array, sizes: Sequence[Value], with_indices: Value) -> Value | None:
    wanted = with_indices.truth(it)
    if wanted is None:
        return None
    values = _pooled(it, x, sizes, within(x.elements, x.elements.low, x.elements.high))
    if not wanted:
        return values
    positions = el.bounded(0, INF, is_whole=True, about=x.about)
    return Seq([values, values.fresh(dtype=INT64, elements=positions, node=None)])


def _poolings(axes: int) -> dict[str, AnyModel]:
    def slid(it: Interpreter, x: Array, window: Sequence[Value], ceil_mode: Value) -> list[Value]:
        rounds_up = ceil_mode.truth(it)
        last = Unknown() if rounds_up is None else Const(int(rounds_up))
        return _resized(it, x, axes, [*window, last], windows.slid)

    def adapted(it: Interpreter, x: Array, output_size: Value) -> list[Value]:
        return [
            x.shape.size(axis - axes) if is_none(size) else _count(size)
            for axis, size in enumerate(_per_axis(it, output_size, axes))
        ]

    def largest(
        it: Interpreter,
        x: Array,
        kernel_size: Value,
        stride: Value | None = None,
        padding: Value = Const(0),
        dilation: Value = Const(1),
        ceil_mode: Value = FALSE,
        return_indices: Value = FALSE,
    ) -> Value | None:
        sizes = slid(it, x, [kernel_size, stride or kernel_size, padding, dilation], ceil_mode)
        return _maxima(it, x, sizes, return_indices)

    def mean(
        it: Interpreter,
        x: Array,
        kernel_size: Value,
        stride: Value | None = None,
        padding: Value = Const(0),
        ceil_mode: Value = FALSE,
        count_include_pad: Value | None = None,
        divisor_override: Value | None = None,
    ) -> Value:
        sizes = slid(it, x, [kernel_size, stride or kernel_size, padding, Const(1)], ceil_mode)
        old = el.unknown(x.about) if divisor_override else x.elements
        return _pooled(
            it, x, sizes, replace(averaged(old), low=min(old.low, 0), high=max(old.high, 0))
        )

    def adaptive_largest(
        it: Interpreter, x: Array, output_size: Value, return_indices: Value = FALSE
    ) -> Value | None:
        return _maxima(it, x, adapted(it, x, output_size), return_indices)

    def adaptive_mean(it: Interpreter, x: Array, output_size: Value) -> Value:
        return _pooled(it, x, adapted(it, x, output_size), averaged(x.elements))

    return {
        "max": largest,
        "avg": mean,
        "adaptive_max": adaptive_largest,
        "adaptive_avg": adaptive_mean,
    }


def _count(size: Value) -> Value:
    """An unknown argument may be a tuple of sizes."""
    return as_size(size) if shapes.is_size(size) or integer(size) else shapes.new_size()


_WINDOW = "kernel_size stride padding dilation"
_POOLS = {
    "max": f"{_WINDOW} return_indices ceil_mode",
    "avg": "kernel_size stride padding ceil_mode",
    "adaptive_max": "output_size return_indices",
    "adaptive_avg": "output_size",
}
_CONVOLUTIONS = {
    "Conv": f"{_WINDOW} | groups bias padding_mode",
    "ConvTranspose": (
        "kernel_size stride padding output_padding groups bias dilation | padding_mode"
    ),
}
for _axes in (1, 2, 3):
    for _name, _signature in _CONVOLUTIONS.items():
        for _prefix, _sizes in (("", "in_channels out_channels"), ("Lazy", "out_channels")):
            define_layer(
                f"{_prefix}{_name}{_axes}d",
                f"{_sizes} {_signature}",
                _convolution(_axes, is_transposed=_name != "Conv"),
                has_weights=True,
                per_axis=(_WINDOW, _axes),
                stride=1,
                padding=0,
                dilation=1,
                output_padding=0,
            )
    for _kind, _signature in _POOLS.items():
        _function = f"{_kind}_pool{_axes}d"
        operation(_function)(_poolings(_axes)[_kind])
        define_layer(
            f"{_kind.title().replace('_', '')}Pool{_axes}d",
            f"{_signature} | count_include_pad" if _kind == "avg" else _signature,
            functional(_function, _signature),
            stride=None,
            padding=0,
            dilation=1,
            return_indices=False,
            ceil_mode=False,
        )


_AVERAGING = ("nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear")
"""Other modes overshoot."""


@operation("upsample")
def _upsample(
    it: Interpreter,
    x: Array,
    size: Value | None = None,
    scale_factor: Value | None = None,
    mode: Value = Const("nearest"),
    align_corners: Value | None = None,
) -> Value:
    return _interpolate(it, x, size, scale_factor, mode, align_corners)


@operation("upsample_nearest")
def _upsample_nearest(
    it: Interpreter, x: Array, size: Value | None = None, scale_factor: Value | None = None
) -> Value:
    return _interpolate(it, x, size, scale_factor)


@operation("upsample_bilinear")
def _upsample_bilinear(
    it: Interpreter, x: Array, size: Value | None = None, scale_factor: Value | None = None
) -> Value:
    return _interpolate(it, x, size, scale_factor, Const("bilinear"), TRUE)


@operation("interpolate")
def _interpolate(
    it: Interpreter,
    x: Array,
    size: Value | None = None,
    scale_factor: Value | None = None,
    mode: Value = Const("nearest"),
    align_corners: Value | None = None,
    recompute_scale_factor: Value | None = None,
    antialias: Value | None = None,
) -> Value:
    old, rank = x.elements, x.shape.rank
    method = plain(mode)
    elements = averaged(old) if method in _AVERAGING else within(old, -INF, INF, ORDINARY_OUTPUT)
    # Doubling weighs by quarters, which add up exactly.
    is_exact = number(scale_factor) in (2, 4, 8) and not plain(align_corners)
    if method in ("linear", "bilinear", "trilinear") and not is_exact:
        elements = rounding.loosened(it, elements)
    if method in ("nearest", "nearest-exact") and not old.is_centred:
        elements = old.part()
    if rank is None or rank < 3:
        return result(it, x, elements, ANY_SHAPE)
    if size is not None:
        sizes = list(map(_count, _per_axis(it, size, rank - 2)))
    else:
        factors = _per_axis(it, scale_factor or Unknown(), rank - 2)
        sizes = list(map(_scaled, x.shape.sizes[2:], factors))
    return result(it, x, elements, Shape((*x.shape.sizes[:2], *sizes)))


def _scaled(size: Value, factor: Value) -> Value:
    known, times = integer(size), number(factor)
    if known is None or times is None or not 0 < times < 2**20:
        return shapes.new_size()
    return Const(math.floor(known * times), size.origin)


for _name, _mode in {
    "Upsample": "nearest",
    "UpsamplingNearest2d": "nearest",
    "UpsamplingBilinear2d": "bilinear",
}.items():
    _signature = "size scale_factor mode align_corners"
    define_layer(
        _name,
        f"{_signature} | recompute_scale_factor",
        functional("interpolate", _signature),
        size=None,
        scale_factor=None,
        mode=_mode,
        align_corners=True if _mode == "bilinear" else None,
    )


def _padding(axes: int, mode: str) -> AnyModel:
    def forward(it: Interpreter, layer: Instance, input: Value) -> Value:
        widths = Seq(_per_axis(it, setting(it, layer, "padding"), 2 * axes))
        arguments = [input, widths, Const(mode), setting(it, layer, "value")]
        return it.call(models.lookup("torch.nn.functional.pad"), Call(arguments))

    return forward


_PADDINGS = {
    "Zero": "constant",
    "Constant": "constant",
    "Reflection": "reflect",
    "Replication": "replicate",
    "Circular": "circular",
}
for _axes in (1, 2, 3):
    for _name, _mode in _PADDINGS.items():
        define_layer(f"{_name}Pad{_axes}d", "padding value", _padding(_axes, _mode), value=0)
