"""Batch, instance, layer and group norms."""

from __future__ import annotations

from torchlint_assert.models.api import (
    Array,
    Instance,
    Interpreter,
    List,
    Seq,
    Unknown,
    Value,
    integer,
    shapes,
)
from torchlint_assert.models.torch.layers import (
    Forward,
    as_built,
    define_layer,
    expect,
    layer_output,
    on_input,
    setting,
)

_ORDINARY_NORMALISED = 0.5


def _normalised(it: Interpreter, layer: Instance, x: Array) -> Value:
    is_affine = setting(it, layer, "affine").truth(it) is True
    return layer_output(it, layer, x, x.shape, always_reads=is_affine, reach=_ORDINARY_NORMALISED)


def _by_channel(parameter: str, ranks: tuple[int, ...] = (), axis: int = 1) -> Forward:
    def forward(it: Interpreter, layer: Instance, x: Array) -> Value:
        # With neither weights nor running statistics, it has no use for its size.
        is_affine = setting(it, layer, "affine").truth(it)
        if is_affine or setting(it, layer, "track_running_stats").truth(it):
            x = expect(it, layer, parameter, "channel", x, axis, ranks)
        return _normalised(it, layer, x)

    return forward


def _by_feature(it: Interpreter, layer: Instance, x: Array) -> Value:
    size = as_built("normalized_shape").get(layer) or Unknown()
    if not isinstance(size, Seq | List):
        checked = expect(it, layer, "normalized_shape", "feature", x, -1)
        # What is not known to be a number may be a tuple.
        x = checked if integer(size) or shapes.is_size(size) or not checked.shape.sizes else x
    return _normalised(it, layer, x)


_SIGNATURE = "num_features eps momentum affine track_running_stats"
for _axes in (1, 2, 3):
    _forwards = {
        "Batch": _by_channel("num_features", (2, 3) if _axes == 1 else (_axes + 2,)),
        "Instance": _by_channel("num_features", (_axes + 1, _axes + 2), -_axes - 1),
    }
    for _name, _forward in _forwards.items():
        define_layer(
            f"{_name}Norm{_axes}d",
            _SIGNATURE,
            on_input(_forward),
            has_weights=True,
            affine=_name == "Batch",
            track_running_stats=_name == "Batch",
        )
        define_layer(
            f"Lazy{_name}Norm{_axes}d",
            _SIGNATURE.removeprefix("num_features "),
            on_input(_normalised),
            has_weights=True,
            affine=True,
        )
define_layer(
    "LayerNorm",
    "normalized_shape | eps elementwise_affine bias",
    on_input(_by_feature),
    has_weights=True,
)
define_layer(
    "RMSNorm", "normalized_shape | eps elementwise_affine", on_input(_by_feature), has_weights=True
)
SyncBatchNorm = define_layer(
    "SyncBatchNorm",
    f"{_SIGNATURE} | process_group",
    on_input(_by_channel("num_features")),
    has_weights=True,
    affine=True,
    track_running_stats=True,
)
define_layer(
    "GroupNorm",
    "num_groups num_channels eps affine",
    on_input(_by_channel("num_channels")),
    has_weights=True,
    affine=True,
)
