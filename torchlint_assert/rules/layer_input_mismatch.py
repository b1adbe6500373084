"""TLA401: what arrives at a layer is not what it was built for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from torchlint_assert.domain import shapes
from torchlint_assert.domain.events import Trace, on_every_alternative
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.sides import Side
from torchlint_assert.domain.sizes import differ, ratio, step_of
from torchlint_assert.domain.values import Value, integer, is_same
from torchlint_assert.immutable import replace
from torchlint_assert.models.events import LayerInput, Sized
from torchlint_assert.project.source import Site
from torchlint_assert.rules.host_errors import on_the_host
from torchlint_assert.rules.judgement import Claim, Judgement, Rule, plural
from torchlint_assert.rules.outcome import Kind, Outcome

_LOOK_AHEAD = 8
_OF_SEQUENCES = re.compile(r"RNN|LSTM|GRU|Conv1d|MultiheadAttention|Transformer\w*")


def check(trace: Trace) -> Iterator[Claim]:
    uses = _without_stand_ins(trace)
    for use in uses:
        # A model that is only tried has no input, so its layers are not counted.
        sides = _sides(use) if use.at.root is None else ()
        if is_same(use.needed, _size(use)) and not _has_wrong_rank(use):
            yield Judgement(use.at, Outcome.FINE, sides=sides)
        elif sides and not use.at.is_caught:
            yield Judgement(use.at, Outcome.UNDECIDED, sides=sides, is_only_counted=True)
    uses = [
        use for n, use in enumerate(uses, 1) if not _fits_sequences(use, uses[n : n + _LOOK_AHEAD])
    ]
    # One layer is one bug, however many inputs it rejects. The program's own run comes first.
    layers: dict[object, object] = {}
    for use in on_every_alternative(filter(_is_broken, uses)):
        place = use.built.site if use.built else use
        if layers.get(place, use.at.root) is use.at.root:
            for claim in _claims(use, *_explain(use)):
                layers[place] = use.at.root
                yield claim
    for use in on_every_alternative(filter(_fits_no_image, uses)):
        step = step_of(_size(use))
        message = (
            f"{use.layer} takes {_count(use, use.needed)}, but a batch of any size or length "
            f"gives it a multiple of {step}"
        )
        cure = "`torchlint-assert probe SCRIPT` prints the size that really arrives"
        yield from _claims(use, message, cure, is_likely=True)
    for use in on_every_alternative(filter(_fits_no_width, uses)):
        yield from _claims(use, *_explain_widths(use), is_likely=True)


def _without_stand_ins(trace: Trace) -> list[LayerInput]:
    """One layer stands for all that a loop of unknown length builds, so it meets its own output."""
    built = (one.at for one in trace.of(Sized) if one.at.passes)
    sites = {at.site for at in built if any(one.loop.is_summarised for one in at.passes)}

    def is_fed_by_itself(use: LayerInput) -> bool:
        source = _size(use).origin
        is_own = use.built is not None and source is not None and source.site == use.built.site
        return is_own and source is not None and source.site in sites and _is_broken(use)

    uses = trace.of(LayerInput)
    return [use for use in uses if not sites or integer(use.needed) or not is_fed_by_itself(use)]


def _fits_sequences(use: LayerInput, later: Sequence[LayerInput]) -> bool:
    """Whether only a guess at vectors speaks against it, and the next layers gainsay the guess."""
    size = _size(use)
    options = shapes.widths_of(size)
    is_joined = isinstance(size, shapes.Width) and size.usual is not None
    if not use.may_be_steps and not (is_joined and any(is_same(use.needed, o) for o in options)):
        return False
    flattened = (integer(use.needed) or 0) * (integer(size) or 0)
    for following in later:
        given = _size(following)
        is_pooled = isinstance(given, shapes.Width) and given.is_vector
        is_flattened = integer(following.needed) == flattened
        if is_pooled or is_flattened or _OF_SEQUENCES.fullmatch(following.layer):
            return True
        if not following.given.shape.sizes:
            break
    return False


def _widths(use: LayerInput) -> Sequence[Value]:
    """Sequences that were joined go on into other layers than vectors do."""
    size = _size(use)
    if not isinstance(size, shapes.Width):
        return ()
    return [size.usual] if size.usual and use.layer == "Linear" else size.options


def _fits_no_width(use: LayerInput) -> bool:
    widths = _widths(use)
    return bool(widths) and all(differ(use.needed, width) for width in widths)


def _explain_widths(use: LayerInput) -> tuple[str, str]:
    widths = _widths(use)
    if integer(use.needed) is None:
        message = f"{use.layer} gets another number of {use.unit}s than it was built for"
        cure = "size the layer from the width of what comes before it"
    else:
        listed = " or ".join(str(integer(width)) for width in widths)
        message = f"{use.layer} takes {_count(use, use.needed)}, but its input has {listed}"
        cure = f"build the layer for {listed} {use.unit}s"
    is_joined = len(widths) < len(shapes.widths_of(_size(use)))
    premise = "the tensors are joined along their last axis" if is_joined else "it is a batch"
    return f"{message}, if {premise}", use.cure or cure


def _size(use: LayerInput) -> Value:
    return use.given.shape.size(use.axis)


def _sides(use: LayerInput) -> tuple[Side, Side]:
    given = Side.size("the input has", _size(use), use.unit, use.given)
    return given, Side.size(f"{use.layer} takes", use.needed, use.unit)


def _has_wrong_rank(use: LayerInput) -> bool:
    shape = use.given.shape
    if not use.ranks:
        return False
    return len(shape.sizes) > max(use.ranks) if shape.is_open else shape.rank not in use.ranks


def _is_broken(use: LayerInput) -> bool:
    return _has_wrong_rank(use) or differ(use.needed, _size(use))


def _fits_no_image(use: LayerInput) -> bool:
    """Flattened maps have channels times pixels features, unless they were one unbatched image."""
    needed = integer(use.needed)
    return needed is not None and not _is_broken(use) and needed % step_of(_size(use)) != 0


def _count(use: LayerInput, size: Value) -> str:
    return plural(integer(size) or 0, use.unit)


def _explain(use: LayerInput) -> tuple[str, str]:
    shape, needed, size = use.given.shape, integer(use.needed), integer(_size(use))
    if _has_wrong_rank(use):
        ranks = " or ".join(map(str, use.ranks))
        message = f"{use.layer} takes {ranks} dimensions, but its input has shape {shape}"
        return (
            message,
            "reshape the input to (batch, channels, ...), with the layer's spatial sizes",
        )
    if needed is None or size is None:
        times = ratio(_size(use), use.needed)
        message = f"{use.layer} gets another number of {use.unit}s than it was built for"
        if times is not None:
            message = f"{use.layer} gets {times} times the {use.unit}s that it was built for"
        return message, use.cure or "size the layer from the width of what comes before it"
    message = (
        f"{use.layer} takes {_count(use, use.needed)}, but its input of shape {shape} has {size}"
    )
    return message, _rearranging(
        use, needed
    ) or use.cure or f"build the layer for {_count(use, _size(use))}"


def _rearranging(use: LayerInput, needed: int) -> str:
    """The cure, where the input has the right size in the wrong place."""
    shape = use.given.shape
    if (
        use.axis == -1
        and len(shape.sizes) > 2
        and integer(shapes.product(shape.sizes[1:])) == needed
    ):
        return "flatten each sample first: `.flatten(1)`"
    sizes = [integer(size) for size in shape.sizes]
    if shape.rank is None or not use.ranks:
        return ""
    if shape.rank == min(use.ranks) and use.axis < 0 and needed == 1:
        return "add a dimension for the one channel: `.unsqueeze(1)`"
    return "move the channels to dimension 1: `.movedim(-1, 1)`" if sizes[-1] == needed else ""


def _claims(
    use: LayerInput, message: str, cure: str, *, is_likely: bool = False
) -> Iterator[Claim]:
    sizes = use.given.shape.origins() if _has_wrong_rank(use) else [_size(use).origin]
    origins = [
        use.built,
        next(filter(None, [*sizes, *use.given.shape.origins()]), use.given.origin),
    ]
    at = use.at
    if isinstance(at.root, Instance) and use.built and isinstance(use.built.site, Site):
        at = replace(at, site=use.built.site)  # Nothing calls this model.
    return on_the_host(at, message, origins, cure, is_likely=is_likely, cause=[use.built])


RULE = Rule("TLA401", check, Kind.SHAPES)
