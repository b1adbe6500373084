"""`Dataset`, `DataLoader`, and how samples become batches."""

from __future__ import annotations

from functools import partial

from torchlint_assert.data import chance, rows
from torchlint_assert.data.chance import IF_IN_THIS_PART, RandomPart
from torchlint_assert.data.packing import array_from
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    FALSE,
    NONE,
    SAMPLE_INDEX,
    Array,
    Call,
    Choice,
    Class,
    Const,
    Dict,
    Elements,
    Function,
    Instance,
    Interpreter,
    List,
    NativeClass,
    Seq,
    Sifted,
    StateField,
    StateFlag,
    Unknown,
    Value,
    about_all,
    alternatives,
    ancestry,
    carried,
    each_position,
    gather,
    integer,
    is_blind,
    is_none,
    is_same,
    models,
    number,
    plain,
    selection,
    shapes,
    text,
    without_witnesses,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.project.source import walk

_DROPS_LAST = StateFlag("drops last")
_UNBATCHED = StateFlag("unbatched")
_RANDOM_SIZE = StateField("random", Value)
_PART = StateField("part", RandomPart)
_SOURCE = StateField("source", Value)
_INDICES = StateField("indices", Value)
_NOT_LAST = selection.Selection("unless such samples are all in the batch that is dropped")
SIFTED_SAMPLE = ".sifted sample"
"""The name of a method that gives the samples at positions which were chosen by their labels."""
_DATA = "torch.utils.data"
SURE_PER_CLASS = 14
"""So many random samples for each class miss a given one less than once in a million times."""


@dataclass(frozen=True, slots=True)
class KnownLabels:
    """The maker of the labels of a well-known dataset."""

    is_balanced: bool = True


def _define(name: str, module: str, *bases: Class) -> NativeClass:
    return models.define(f"{_DATA}.{name}", *bases, also=[f"{_DATA}.{module}.{name}"])


Dataset = _define("Dataset", "dataset")
Dataset.method("__init__")(lambda it, dataset, call: NONE)
_Iterable = _define("IterableDataset", "dataset", Dataset)


TensorDataset = _define("TensorDataset", "dataset", Dataset)


@TensorDataset.method("__init__")
def _hold_tensors(it: Interpreter, dataset: Instance, call: Call) -> Value:
    it.state.write(
        dataset, "tensors", Unknown() if call.more_args or call.kwargs else Seq(call.args)
    )
    return NONE


@TensorDataset.method("__getitem__")
def _row(it: Interpreter, dataset: Instance, index: Value) -> Value | None:
    tensors = it.iterate(it.attribute(dataset, "tensors")).exact
    return None if tensors is None else Seq(it.item(t.current(it), index) for t in tensors)


@TensorDataset.method("__len__")
def _row_count(it: Interpreter, dataset: Instance) -> Value:
    return it.length(it.item(it.attribute(dataset, "tensors"), Const(-1)))


def samples(it: Interpreter, dataset: Value) -> Value:
    """A value that stands for each sample of a dataset in turn."""

    def of_one(one: Value) -> Value:
        if isinstance(one, Instance) and one.cls.find("__getitems__"):
            return Unknown()
        if (
            isinstance(one, Instance)
            and one.cls.find("__getitem__")
            and _Iterable not in one.cls.mro
        ):
            return one.by_index(it).each()
        return it.iterate(one).each()

    return it.for_options(dataset, of_one)


def is_balanced_dataset(array: Array) -> bool:
    makers = (origin.maker for origin in ancestry(array.origin))
    return any(isinstance(maker, KnownLabels) and maker.is_balanced for maker in makers)


def in_random_part(
    array: Array, size: Value, part: Value = NONE, *, is_stratified: bool = False
) -> Array:
    """What a random split leaves of the witnesses."""
    old = array.elements
    is_large = (integer(size) or el.INF) >= SURE_PER_CLASS * len(old.seen)
    is_sure = is_stratified or old.everywhere or (is_balanced_dataset(array) and is_large)
    if not is_sure and not old.doubt and (amount := number(size)):
        common = chance.surely_drawn(old, lambda count: amount if amount < 1 else amount / count)
        old, is_sure = common or old, common is not None
    doubt = old.doubt or ("" if is_sure else IF_IN_THIS_PART)
    return replace(
        array,
        elements=replace(old.rearranged(), doubt=doubt, about=old.about | {part} - {NONE}),
        sweep=None,
    )


Subset = _define("Subset", "dataset", Dataset)


@Subset.method("__init__")
def _choose(it: Interpreter, subset: Instance, dataset: Value, indices: Value) -> Value:
    it.state.write_all(subset, {"dataset": dataset, "indices": indices})
    return NONE


@Subset.method("__getitem__")
def _chosen(it: Interpreter, subset: Instance, index: Value, /) -> Value:
    size = _RANDOM_SIZE.get(subset)
    dataset, indices = it.attribute(subset, "dataset"), it.attribute(subset, "indices")
    positions = indices.content if isinstance(indices, List) else None
    if isinstance(dataset, Instance) and isinstance(positions, Sifted):
        found = dataset.invoke(it, SIFTED_SAMPLE, positions) or NONE
        if not is_none(found):
            return _at(it, subset, index, found)
    sample = samples(it, dataset)
    if size is not None:
        sample = sample.map_arrays(lambda a: in_random_part(a, size, _PART.get(subset) or NONE))
    elif not _is_every_sample(indices):
        is_unbiased = _are_unbiased(it, indices, sample)
        sample = sample.map_arrays(partial(_in_subset, indices, it.length(indices), is_unbiased))
    return _at(it, subset, index, sample)


def _at(it: Interpreter, dataset: Instance, index: Value, sample: Value) -> Value:
    if isinstance(index, Array) and index.covers(it.length(dataset)):
        return sample
    how = selection.by_index(index, about_all([sample]))
    return how.of_item(sample) if how else without_witnesses(sample)


def _are_unbiased(it: Interpreter, indices: Value, sample: Value) -> bool:
    """Whether positions were certainly chosen without a look at the samples."""
    data = about_all([sample])
    choices = (selection.by_index(each_position(it, one), data) for one in alternatives(indices))
    return all(how is selection.PICKED for how in choices)


def _in_subset(indices: Value, count: Value, is_unbiased: bool, array: Array) -> Array:
    if isinstance(indices, Array) and is_blind(indices) and indices.elements.everywhere:
        return in_random_part(array, count)
    is_first_few = isinstance(indices, Seq) and indices.kind == "range"
    is_large = (integer(count) or 0) >= SURE_PER_CLASS * len(array.elements.seen)
    if is_first_few and is_large and is_balanced_dataset(array):
        # Some datasets are stored class by class.
        doubt = array.elements.doubt or selection.IN_SUBSET.doubt
        return replace(array, elements=replace(array.elements.rearranged(), doubt=doubt))
    return selection.IN_SUBSET.of_array(array) if is_unbiased else array.unwitnessed()


def _is_every_sample(indices: Value) -> bool:
    return isinstance(indices, Array) and indices.name == SAMPLE_INDEX and indices.sweep is not None


@models.function(f"{_DATA}.random_split", f"{_DATA}.dataset.random_split", takes_choices=True)
def _random_split(
    it: Interpreter, dataset: Value, lengths: Value, generator: Value | None = None
) -> Value | None:
    listed = it.iterate(lengths).exact
    if listed is None:
        return None
    parts = [Instance(Subset, it.node, dataset=dataset) for _ in listed]
    for part, length, share in zip(parts, listed, RandomPart.all_of(len(parts)), strict=True):
        _RANDOM_SIZE.start(part, length)
        _PART.start(part, share)
        position = selection.SAMPLED.of_array(it.index_below(shapes.new_size()))
        it.state.write(part, "indices", List(Seq.of(position)))
    return List(Seq(parts))


_Concatenation = _define("ConcatDataset", "dataset", Dataset)


@_Concatenation.method("__init__")
def _concatenate(it: Interpreter, whole: Instance, datasets: Value) -> Value:
    it.state.write(whole, "datasets", datasets)
    return NONE


def _tied(sources: frozenset[object], array: Array) -> Array:
    def tie(elements: Elements) -> Elements:
        return replace(elements, about=elements.about | sources).rearranged()

    return replace(array, elements=carried(array, tie(array.elements), tie))


@_Concatenation.method("__getitem__")
def _from_any(it: Interpreter, whole: Instance, index: Value, /) -> Value | None:
    parts = it.iterate(it.attribute(whole, "datasets")).exact
    if not parts:
        return None
    # A test of one field tells the datasets apart, and so picks among the other fields' values.
    sample = gather([samples(it, part) for part in parts]).map_arrays(partial(_tied, el.new_root()))
    return _at(it, whole, index, sample)


_FullSampler = models.define(
    f"{_DATA}.RandomSampler",
    also=[
        f"{_DATA}.{name}"
        for name in (
            "SequentialSampler",
            "DistributedSampler",
            "sampler.RandomSampler",
            "sampler.SequentialSampler",
            "distributed.DistributedSampler",
        )
    ],
)
_FullSampler.method("set_epoch")(lambda it, sampler, call: NONE)


@_FullSampler.method("__init__")
def _note_source(it: Interpreter, sampler: Instance, call: Call) -> Value:
    """The processes of a distributed run share the samples, unless the rank is fixed."""
    is_drawn = (
        call.kwargs.keys() & {"replacement", "num_samples"}
        or call.constant(1, "replacement") is True
    )
    is_one_share = (
        integer(call.get(2, "rank")) is not None and integer(call.get(1, "num_replicas")) != 1
    )
    source = Unknown() if is_drawn or is_one_share else call.value(0, "data_source", "dataset")
    _SOURCE.write(it, sampler, source)
    return NONE


def _takes_every_sample(it: Interpreter, sampler: Value, dataset: Value) -> bool:
    if not isinstance(sampler, Instance) or sampler.cls is not _FullSampler:
        return is_none(sampler)
    source = _SOURCE.get(sampler) or dataset
    if any(one is other for one in alternatives(source) for other in alternatives(dataset)):
        return True
    return is_same(it.length(source), it.length(dataset))


@models.function(f"{_DATA}.SubsetRandomSampler", f"{_DATA}.sampler.SubsetRandomSampler")
def _subset_sampler(
    it: Interpreter, indices: Value, generator: Value | None = None
) -> Value | None:
    sampler = Instance(_FullSampler)
    if not _is_every_sample(indices):
        _SOURCE.start(sampler, Unknown())
        _INDICES.start(sampler, indices)
    return sampler


@models.function(f"{_DATA}.BatchSampler", f"{_DATA}.sampler.BatchSampler")
def _batch_sampler(it: Interpreter, sampler: Value, batch_size: Value, drop_last: Value) -> Value:
    batches = Instance(_FullSampler)
    _SOURCE.start(batches, Unknown())
    _INDICES.start(batches, sampler)
    return batches


def _is_unbiased(it: Interpreter, sampler: Value, sample: Value) -> bool:
    """Whether any sample may be drawn. Weights are there to make the rare ones likelier."""
    if isinstance(sampler, Instance) and sampler.cls is _FullSampler:
        indices = _INDICES.get(sampler)
        return indices is None or _is_unbiased(it, indices, sample)
    if isinstance(sampler, Unknown):
        name = (sampler.library or "").rpartition(".")[2]
        return name.endswith("Sampler") and "Subset" not in name
    if isinstance(sampler, Instance):
        # The program's own yields positions, or a list of them for each batch.
        return _are_unbiased(it, it.iterate(sampler).each(), sample)
    return is_none(sampler) or _are_unbiased(it, sampler, sample)


DataLoader = _define("DataLoader", "dataloader")
DataLoader.hooks = ("_get_iterator", "_index_sampler", "_auto_collation")


@DataLoader.method("__iter__")
def _batches(it: Interpreter, loader: Instance) -> Value:
    def batch() -> Value:
        sample = samples(it, it.attribute(loader, "dataset"))
        choosers = [
            v for n in ("sampler", "batch_sampler") for v in alternatives(it.attribute(loader, n))
        ]
        if not all(_takes_every_sample(it, v, it.attribute(loader, "dataset")) for v in choosers):
            is_unbiased = all(_is_unbiased(it, chooser, sample) for chooser in choosers)
            sample = sample.map_arrays(
                selection.SAMPLED.of_array if is_unbiased else Array.unwitnessed
            )
        if _DROPS_LAST.is_set(loader):
            sample = sample.map_arrays(_before_the_end)
        if _UNBATCHED.is_set(loader):
            # A sampler may hand the dataset a whole list of indices.
            is_plain = all(is_none(it.attribute(loader, n)) for n in ("sampler", "collate_fn"))
            return sample if is_plain else Unknown(about=about_all([sample]), library="torch")
        # `squeeze()` drops the axis of a batch of one.
        is_plain = is_none(it.attribute(loader, "batch_sampler"))
        wanted = integer(it.attribute(loader, "batch_size")) if is_plain else None
        size = Const(1) if wanted == 1 else shapes.AtLeast(1 if wanted is None else 2)
        return it.spread(
            it.attribute(loader, "collate_fn"),
            lambda function: batch_of(it, sample, function, size),
        )

    return Seq(None, kind="lazy", make=batch)


@DataLoader.method("__init__")
def _set_up_loader(
    it: Interpreter,
    loader: Instance,
    dataset: Value,
    batch_size: Value = Const(1),
    shuffle: Value = NONE,
    sampler: Value = NONE,
    batch_sampler: Value = NONE,
    num_workers: Value = Const(0),
    collate_fn: Value = NONE,
    pin_memory: Value | None = None,
    drop_last: Value = FALSE,
    timeout: Value | None = None,
    worker_init_fn: Value | None = None,
    multiprocessing_context: Value | None = None,
    generator: Value | None = None,
    *,
    prefetch_factor: Value | None = None,
    persistent_workers: Value | None = None,
    pin_memory_device: Value | None = None,
    in_order: Value | None = None,
) -> Value:
    settings = {
        "dataset": dataset,
        "batch_size": batch_size,
        "shuffle": shuffle,
        "sampler": sampler,
        "batch_sampler": batch_sampler,
        "num_workers": num_workers,
        "collate_fn": collate_fn,
    }
    it.state.write_all(loader, settings)
    if isinstance(worker_init_fn, Function) and any(
        getattr(node, "value", None) == "dataset" for node in walk(worker_init_fn.body)
    ):
        # Through `get_worker_info`, it may change each worker's copy.
        it.forget(dataset)
    if plain(drop_last) is not False and plain(shuffle) is not True:
        _DROPS_LAST.set(it, loader)
    if is_none(batch_size) and is_none(batch_sampler):
        _UNBATCHED.set(it, loader)
    return NONE


def _before_the_end(array: Array) -> Array:
    is_sure = array.elements.everywhere or is_balanced_dataset(array)
    return array if is_sure else _NOT_LAST.of_array(array)


def batch_of(
    it: Interpreter, sample: Value, collate_fn: Value = NONE, size: Value | None = None
) -> Value:
    size = size or shapes.AtLeast(1)
    it.batches_drawn += 1
    if is_none(collate_fn):
        return _collate(it, sample, size)
    return it.call_with(collate_fn, List(Seq.of(sample.map_arrays(_as_batch), size)))


def _as_batch(array: Array) -> Array:
    def batched(elements: Elements) -> Elements:
        return replace(elements, is_batch=True)

    return replace(array, elements=carried(array, batched(array.elements), batched), sweep=None)


def _collate(it: Interpreter, sample: Value, size: Value, depth: int = 4) -> Value:
    sample = sample.current(it)
    options = alternatives(sample)
    if isinstance(sample, Array) or all(number(option) is not None for option in options):
        item = _as_batch(array_from(it, sample, "tensor"))
        return item.fresh(
            kind="tensor",
            shape=item.shape.stacked(size),
            elements=carried(item, item.elements.rearranged(), Elements.rearranged),
        )
    if all(isinstance(option, rows.Cell) or text(option) is not None for option in options):
        return List(Seq.of(sample, size))
    if isinstance(sample, Choice):
        return it.for_options(sample, lambda option: _collate(it, option, size, depth))
    if depth and isinstance(sample, Dict):
        return Dict(
            sample.entries(it).map_values(lambda v: _collate(it, v, size, depth - 1)), sample.kind
        )
    if depth and isinstance(sample, Seq | List) and (items := it.iterate(sample)).exact is not None:
        collated = Seq(
            (_collate(it, item, size, depth - 1) for item in items.exact or ()), fields=items.fields
        )
        return collated if items.fields else List(collated)
    return Unknown(sample.origin, about=about_all([sample]), library="torch")


@models.function(f"{_DATA}.default_collate", f"{_DATA}.dataloader.default_collate")
def default_collate(it: Interpreter, batch: Value) -> Value:
    items = it.iterate(batch)
    return _collate(it, items.each(), items.count)
