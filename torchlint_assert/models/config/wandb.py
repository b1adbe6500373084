"""`wandb.config`, which gives back what `wandb.init` was given, unless a sweep overrides it."""

from __future__ import annotations

from torchlint_assert.models.api import (
    TRUE,
    Call,
    Dict,
    Entries,
    Instance,
    Interpreter,
    StateFlag,
    Unknown,
    Value,
    entries_of,
    gaps,
    models,
)
from torchlint_assert.models.config.attribute_dicts import define, nested
from torchlint_assert.models.config.mappings import NOT_A_DICT, Mapping, method

_Config = define("wandb.Config", nests=False, options=("d", "allow_val_change"))
NOT_A_DICT.start(_Config, TRUE)
_Run = models.define("wandb.Run")
_Run.method("__getattr__")(lambda it, run, call: Unknown(library="wandb"))
_IN_SWEEP = StateFlag("in a sweep")
del _Config.slots["update"]


class _Settings(Mapping):
    """Most programs only log it. One that reads it rests on defaults, which a sweep overrides."""

    __slots__ = ()

    def current(self, it: Interpreter) -> Value:
        it.options.used_defaults |= it.options.run is None
        return super().current(it)


@method(_Config, "update")
def _update(
    it: Interpreter, config: Mapping, d: Value, allow_val_change: Value | None = None
) -> None:
    given = _entries(it, d)
    config.change(it, lambda entries: entries.updated(given))


def _entries(it: Interpreter, given: Value) -> Entries:
    source = it.attribute(given, "__dict__") if isinstance(given, Instance) else given
    return entries_of(it, nested(it, source, None) if isinstance(source, Dict) else source)


@models.function("wandb.init")
def _init(it: Interpreter, *, config: Value | None = None, resume: Value | None = None) -> Value:
    held: Value = Unknown(it.origin("a sweep may set it", maker=gaps.OPTION), library="wandb")
    is_outside = it.root is not None or it.options.are_unknown or _IN_SWEEP.is_set(it.externals)
    if config is not None and not is_outside and not resume:
        # `config-defaults.yaml`, or a sweep that is started elsewhere, may add keys.
        held = _Settings.of(_Config, Entries(_entries(it, config).known, Unknown()))
    it.state.write(it.externals, "wandb.config", held)
    return Instance(_Run, it.node, config=held)


@models.function("wandb.sweep", "wandb.agent")
def _sweep(it: Interpreter, call: Call) -> Value:
    _IN_SWEEP.set(it, it.externals)
    return Unknown(library="wandb")
