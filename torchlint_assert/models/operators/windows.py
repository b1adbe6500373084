"""Operators that slide a window over a signal, an image or a volume."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from torchlint_assert.models.api import Const, Shape, Value, as_size, integer, is_same, shapes, text
from torchlint_assert.models.operators.geometry import (
    ONE,
    NotKnown,
    PerAxis,
    Size,
    Sizes,
    computed,
    ending,
    must_agree,
    of,
    times,
)
from torchlint_assert.models.operators.outcomes import (
    ANY,
    COUNTS,
    PICKED,
    REAL,
    TOTAL,
    WITH_ZEROS,
)
from torchlint_assert.models.operators.table import operator

_UNIT, _NONE = (ONE,), (Const(0),)


def slid(
    size: Value, kernel: int, stride: int, padding: int, dilation: int, rounds_up: int = 0
) -> Value:
    change = 2 * padding - dilation * (kernel - 1)
    known = integer(size)
    if known is None:
        return size if (stride, change) == (1, 0) else shapes.new_size()
    count = (known + change - 1 + rounds_up * (stride - 1)) // stride + 1
    # A window that rounding adds must still start inside the image.
    count -= bool(rounds_up) and (count - 1) * stride >= known + padding
    return Const(count, size.origin) if count > 0 else shapes.new_size()


def spread(size: Value, kernel: int, stride: int, padding: int, dilation: int, extra: int) -> Value:
    known = integer(size)
    if known is None:
        return shapes.new_size()
    count = (known - 1) * stride - 2 * padding + dilation * (kernel - 1) + extra + 1
    return as_size(Const(count, size.origin))


def for_each_axis(setting: Sequence[Value], axes: int) -> Sequence[Value]:
    if len(setting) == axes:
        return setting
    return [
        setting[0] if len(setting) == 1 and integer(setting[0]) is not None else shapes.new_size()
        for _ in range(axes)
    ]


def resized(
    shape: Shape, axes: int, rule: Callable[..., Value], *settings: Sequence[Value]
) -> list[Value]:
    """`rule` takes a spatial size, and each setting for its axis as a number."""
    sizes: list[Value] = []
    windows = zip(*[for_each_axis(setting, axes) for setting in settings], strict=True)
    for axis, window in enumerate(windows, -axes):
        size, numbers = shape.size(axis), list(map(integer, window))
        if rule is slid and numbers[2:4] == [0, 1] and is_same(window[0], size):
            sizes.append(ONE)  # One window covers it all.
        else:
            is_known = None not in numbers and numbers[1] != 0
            sizes.append(rule(size, *numbers) if is_known else shapes.new_size())
    return sizes


def _check_channels(input: Shape, weight: Shape, needed: Value, axes: int) -> None:
    must_agree(
        needed,
        input.size(-axes - 1),
        f"weights of shape {weight} do not fit the channels of an input of shape {input}",
        "give the weights as many input channels as the input has",
    )


def _define(axes: int) -> None:
    def kernel_of(weight: Shape) -> list[Value]:
        return [weight.size(axis) for axis in range(-axes, 0)]

    @operator(f"F.conv{axes}d torch.conv{axes}d", ANY)
    def convolve(
        input: Shape,
        weight: Shape,
        bias: object = None,
        stride: PerAxis = _UNIT,
        padding: PerAxis = _NONE,
        dilation: PerAxis = _UNIT,
        groups: Size | None = None,
    ) -> Shape:
        _check_channels(input, weight, times(weight.size(-axes - 1), groups or ONE), axes)
        kernel: Sequence[Value] = kernel_of(weight)
        if padding and text(padding[0]):
            kernel, padding = _UNIT if text(padding[0]) == "same" else kernel, _NONE
        sizes = resized(input, axes, slid, kernel, stride, padding, dilation)
        return ending(input, axes + 1, weight.size(-axes - 2), *sizes)

    @operator(f"F.conv_transpose{axes}d torch.conv_transpose{axes}d", ANY)
    def transpose(
        input: Shape,
        weight: Shape,
        bias: object = None,
        stride: PerAxis = _UNIT,
        padding: PerAxis = _NONE,
        output_padding: PerAxis = _NONE,
        groups: Size | None = None,
        dilation: PerAxis = _UNIT,
    ) -> Shape:
        _check_channels(input, weight, weight.size(-axes - 2), axes)
        settings = kernel_of(weight), stride, padding, dilation, output_padding
        channels = times(weight.size(-axes - 1), groups or ONE)
        return ending(input, axes + 1, channels, *resized(input, axes, spread, *settings))

    @operator(f"F.max_unpool{axes}d", WITH_ZEROS)
    def unpool(
        input: Shape,
        indices: object,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = _NONE,
        output_size: PerAxis | None = None,
    ) -> Shape:
        if output_size is not None:
            sizes = output_size[-axes:] if len(output_size) >= axes else shapes.of_rank(axes).sizes
            return ending(input, axes, *sizes)
        settings = kernel_size, stride or kernel_size, padding, _UNIT, _NONE
        return ending(input, axes, *resized(input, axes, spread, *settings))

    @operator(f"F.lp_pool{axes}d", REAL)
    def pool_by_norm(
        input: Shape,
        norm_type: object,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        ceil_mode: bool = False,
    ) -> Shape:
        settings = kernel_size, stride or kernel_size, _NONE, _UNIT, (Const(int(ceil_mode)),)
        return ending(input, axes, *resized(input, axes, slid, *settings))

    @operator(f"F.fractional_max_pool{axes}d" * (axes > 1), PICKED, COUNTS)
    def pool_at_random(
        input: Shape,
        kernel_size: object,
        output_size: PerAxis | None = None,
        output_ratio: object = None,
        return_indices: bool = False,
    ) -> Shape | tuple[Shape, ...]:
        pooled = ending(input, axes, *for_each_axis(output_size or (), axes))
        return (pooled, pooled) if return_indices else pooled


for _axes in (1, 2, 3):
    _define(_axes)


@operator("F.unfold", WITH_ZEROS)
def _patches(
    input: Shape,
    kernel_size: PerAxis,
    dilation: PerAxis = _UNIT,
    padding: PerAxis = _NONE,
    stride: PerAxis = _UNIT,
) -> Shape:
    count = times(*resized(input, 2, slid, kernel_size, stride, padding, dilation))
    return ending(input, 3, times(input.size(-3), *for_each_axis(kernel_size, 2)), count)


@operator("F.fold", TOTAL)
def _from_patches(
    input: Shape,
    output_size: PerAxis,
    kernel_size: PerAxis,
    dilation: object = 1,
    padding: object = 0,
    stride: object = 1,
) -> Shape:
    area = times(*for_each_axis(kernel_size, 2))
    channels = computed(int.__floordiv__, input.size(-2), area)
    return ending(input, 2, channels, *for_each_axis(output_size, 2))


@operator("F.grid_sample", REAL)
def _sample(
    input: Shape,
    grid: Shape,
    mode: object = None,
    padding_mode: object = None,
    align_corners: object = None,
) -> Shape:
    rank = input.rank or grid.rank
    if rank is None:
        raise NotKnown
    sides = (grid.size(axis) for axis in range(1 - rank, -1))
    return of(input.size(-rank), input.size(1 - rank), *sides)


@operator("F.affine_grid", REAL)
def _grid(theta: Shape, size: Sizes, align_corners: object = None) -> Shape:
    return of(*size[:1], *size[2:], Const(len(size[2:])))
