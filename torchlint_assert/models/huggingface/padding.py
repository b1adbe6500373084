"""Padding token ids into batches, as `tokenizer.pad` and `pad_sequence` do."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from torchlint_assert.data.packing import array_from
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    NONE,
    TRUE,
    Array,
    Call,
    Const,
    Dict,
    Entries,
    Instance,
    Interpreter,
    List,
    Origin,
    Seq,
    Shape,
    Symbol,
    Unknown,
    Value,
    alternatives,
    as_array,
    collapse,
    combine,
    integer,
    is_none,
    models,
    named,
    require_items,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays import reshaping  # noqa: F401 (models pad_sequence)
from torchlint_assert.models.huggingface.token_ids import (
    IF_RAGGED,
    IF_SHORT,
    lengths_of,
    tokenized_in,
)
from torchlint_assert.models.huggingface.tokenizers import NO_LIMIT, Tokenizer
from torchlint_assert.models.torch.data import default_collate

_PADDED_ALONG = ("attention_mask", "token_type_ids")


def stacked(it: Interpreter, features: Value, prepare: Callable[[Entries], Entries]) -> Value:
    """Unlike torch's collation, it takes a list in a sample for a row of numbers."""

    def with_tensors(sample: Value) -> Value:
        if not isinstance(sample, Dict):
            return sample
        entries = sample.entries(it)
        for name, value in entries.by_name().items():
            if is_none(value):
                entries = entries.without(Const(name))
        return Dict(prepare(entries).map_values(partial(_as_tensor, it)), "encoding")

    samples = it.iterate(features)
    sample = it.spread(samples.each(), with_tensors)
    return default_collate(it, Seq.of(sample, samples.count))


def _as_tensor(it: Interpreter, value: Value) -> Value:
    return array_from(it, value, "tensor") if isinstance(value, List) else value


def rebuilt(it: Interpreter, labels: Value) -> Value:
    """Through Python's numbers, of which torch makes int64 or float32."""
    array = array_from(it, labels, "tensor")
    if array.dtype.name is None:
        return labels
    return replace(
        array, dtype=replace(array.dtype, name="float32" if array.dtype.is_float else "int64")
    )


def with_id(ids: Array, token_id: Value, how: Origin, doubt: str) -> Array:
    """The ids, and one more that the collator writes among them."""
    old, number, tokenized = ids.elements, integer(token_id), tokenized_in(ids)
    peak = None
    if tokenized is not None:
        possible = [*tokenized.possible_additions, *tokenized.vocabulary.additions_behind(token_id)]
        is_own = tokenized.are_all_its_own and tokenized.vocabulary.holds(token_id)
        peak = Symbol(replace(tokenized, possible_additions=possible, are_all_its_own=is_own))
    if number is None:
        return ids.fresh(elements=replace(old, high=el.INF, table=None, peak=peak).rearranged())
    # The witnesses share one doubt, so a likely one is added only if it is the first to offend.
    is_seen = not doubt or not 0 <= number <= max(old.seen, default=-1)
    elements = replace(
        old,
        low=min(old.low, number),
        high=max(old.high, number),
        seen=tuple(sorted({*old.seen, number})) if is_seen else old.seen,
        is_whole=True,
        table=None,
        peak=peak,
        doubt=old.doubt or (doubt if is_seen else ""),
        origin=combine(old.origin, replace(how, parents=(token_id.origin,))),
    )
    return ids.fresh(elements=elements.rearranged())


def _padded(it: Interpreter, ids: Value, pad: Value, count: Value, how: Origin) -> Value:
    if not isinstance(ids, Array) or not tokenized_in(ids):
        return ids
    lengths = lengths_of(ids)
    if ids.shape.is_open:
        ids = replace(ids, shape=Shape((count, ids.shape.size(-1))))
    if is_even(ids, count):
        return ids
    if lengths is not None and lengths.is_uniform:
        return ids
    return with_id(ids, pad, how, "" if lengths is not None else IF_RAGGED)


@dataclass(frozen=True, slots=True)
class PadRequest:
    """What `tokenizer.pad` is asked for."""

    tokenizer: Value
    how: Origin
    strategy: Value
    max_length: Value
    multiple: Value

    @property
    def is_to_longest(self) -> bool:
        return is_none(self.multiple) and self._strategy in (True, "longest")

    @property
    def is_off(self) -> bool:
        return self._strategy in (False, "do_not_pad")

    @property
    def _strategy(self) -> object:
        return self.strategy.value if isinstance(self.strategy, Const) else ...

    def least(self, it: Interpreter, size: Value) -> int:
        """A length that each batch is padded to, for samples of that size. 0 if we know none."""
        length = integer(size) or 0
        if self._strategy == "max_length":
            own = it.attribute(self.tokenizer, "model_max_length")
            length = integer(own if is_none(self.max_length) else self.max_length) or 0
        step = 1 if is_none(self.multiple) else integer(self.multiple)
        is_known = self._strategy in (True, "longest", "max_length") and length < NO_LIMIT
        return -(-length // step) * step if step and is_known else 0


def _lengthened(it: Interpreter, ids: Array, padding: PadRequest) -> Array:
    """For padding that goes on past the longest sample."""
    tokenized, lengths, size = tokenized_in(ids), lengths_of(ids), ids.shape.size(-1)
    least, most = padding.least(it, size), integer(size) or (lengths and lengths.most)
    origin = replace(padding.how, message=f"the batch is padded to {least} tokens")
    size = Const(least, origin) if most and most <= least else shapes.new_size()
    ids = replace(ids, shape=ids.shape.with_last(size))
    if tokenized is None or lengths is None:
        return ids
    lengths = replace(lengths, padded_to=max(least, lengths.padded_to))
    made = replace(
        tokenized, lengths=lengths, size=size, origin=origin if least else tokenized.origin
    )
    return replace(ids, elements=replace(ids.elements, peak=Symbol(made)))


def may_hold(it: Interpreter, array: Array, pad: Value, how: Origin) -> Value:
    """No error rests on padding that a batch may lack, and no "in range" ignores it."""
    filler = as_array(pad).elements.because(replace(how, parents=(pad.origin,)))
    filler = replace(filler, doubt=array.elements.doubt)
    elements = replace(el.union([array.elements, filler]), peak=array.elements.peak)
    return it.branch(Unknown(), lambda: array, lambda: array.fresh(elements=elements))


def is_even(array: Array, count: Value) -> bool:
    return integer(count) == 1 or integer(array.shape.size(-1)) is not None


def _padded_ids(it: Interpreter, ids: Value, count: Value, padding: PadRequest) -> Value:
    if not isinstance(ids, Array):
        return ids
    pad = it.attribute(padding.tokenizer, "pad_token_id")
    if padding.is_to_longest:
        is_as_it_was = tokenized_in(ids) or is_even(ids, count)
        return (
            _padded(it, ids, pad, count, padding.how)
            if is_as_it_was
            else may_hold(it, ids, pad, padding.how)
        )
    if not tokenized_in(ids):
        return may_hold(it, _lengthened(it, ids, padding), pad, padding.how)
    if ids.shape.is_open:
        ids = replace(ids, shape=Shape((count, ids.shape.size(-1))))
    return with_id(_lengthened(it, ids, padding), pad, padding.how, IF_SHORT)


def pad_batch(it: Interpreter, features: Value, padding: PadRequest) -> Entries | None:
    batch = stacked(it, features, lambda entries: entries)
    if isinstance(batch, Array):
        batch = Dict(named({"input_ids": batch}))
    if not isinstance(batch, Dict):
        return None
    entries, count = batch.entries(it), it.length(features)
    entries = entries.map_values(lambda value: value.map_arrays(partial(rebuilt, it)))
    if padding.is_off or (ids := entries.get("input_ids")) is None:
        return entries
    padded = it.spread(ids, lambda one: _padded_ids(it, one, count, padding))
    for name in entries.by_name().keys() & _PADDED_ALONG:
        along = entries.by_name()[name].map_arrays(partial(_with_zeros, padding, padded))
        entries = entries.put(Const(name), along)
    return entries.put(Const("input_ids"), padded)


def as_long_as(ids: Value, array: Array) -> Array:
    size = as_array(collapse(alternatives(ids))).shape.size(-1)
    return replace(array, shape=array.shape.with_last(size))


def _with_zeros(padding: PadRequest, ids: Value, array: Array) -> Array:
    old = array.elements
    if old.low > 0:
        elements = el.bounded(0, old.high, is_whole=True, about=old.about, origin=old.origin)
        array = array.fresh(elements=elements)
    return array if padding.is_to_longest else as_long_as(ids, array)


@Tokenizer.method("pad")
def _pad(
    it: Interpreter,
    tokenizer: Instance,
    encoded_inputs: Value,
    padding: Value = TRUE,
    max_length: Value = NONE,
    pad_to_multiple_of: Value = NONE,
    *,
    padding_side: Value | None = None,
    return_attention_mask: Value | None = None,
    return_tensors: Value | None = None,
    verbose: Value = TRUE,
) -> Value | None:
    if isinstance(encoded_inputs, Dict) or text(return_tensors) != "pt":
        return None
    how = it.origin("the batch is padded here")
    request = PadRequest(tokenizer, how, padding, max_length, pad_to_multiple_of)
    entries = pad_batch(it, encoded_inputs, request)
    return entries and Dict(entries, "encoding")


_PAD_SEQUENCE = "torch.nn.utils.rnn.pad_sequence"
_pad_any_sequences = models.names.pop(_PAD_SEQUENCE)


@models.function(_PAD_SEQUENCE)
def _pad_sequences(it: Interpreter, call: Call) -> Value:
    """Tokenized texts are known to differ in length, which other sequences are not."""
    require_items(it, call.value(0, "sequences"))
    items = it.iterate(call.value(0, "sequences"))
    ids = array_from(it, items.each(), "tensor")
    is_plain = ids.shape.rank == 1 and call.constant(1, "batch_first") is True
    if not is_plain or items.exact is not None or lengths_of(ids) is None:
        return it.call(_pad_any_sequences, call)
    batch = ids.fresh(shape=ids.shape.stacked(items.count), elements=ids.elements.rearranged())
    pad = call.get(2, "padding_value") or Const(0)
    return _padded(it, batch, pad, items.count, it.origin("pad_sequence adds padding"))
