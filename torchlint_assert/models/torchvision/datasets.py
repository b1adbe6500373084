"""torchvision's datasets: the labels, masks and images that they yield."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from torchlint_assert.immutable import replace
from torchlint_assert.models import facts, images
from torchlint_assert.models.api import (
    INT64,
    NONE,
    TRUE,
    Array,
    Call,
    Const,
    Dict,
    Elements,
    Entries,
    External,
    Instance,
    Interpreter,
    Kind,
    List,
    Native,
    NativeClass,
    Seq,
    Shape,
    Sifted,
    StateField,
    StateFlag,
    Unknown,
    Value,
    as_number,
    distinct,
    integer,
    is_none,
    models,
    numbering,
    shapes,
    text,
    without_witnesses,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import as_list
from torchlint_assert.models.images import Picture
from torchlint_assert.models.resampling import UINT8
from torchlint_assert.models.torch.data import SIFTED_SAMPLE, SURE_PER_CLASS, Dataset, KnownLabels

DATASETS = "torchvision.datasets"
Entry = Mapping[str, Any]
_ARRAY_KINDS: dict[str, Kind] = {"tensor": "tensor", "ndarray": "ndarray"}
_IMAGE_LISTS = {"data", "train_data"}
_LABEL_LISTS = {
    "samples",
    "imgs",
    "labels",
    "_labels",
    "_samples",
    "train_labels",
    "test_labels",
    "y",
}
SOURCE_HOOKS = (
    *("_load_data", "_load_legacy_data", "resources", "training_file"),
    *("images_file", "labels_file"),
    *("base_folder", "train_list", "test_list", "split_list", "url", "filename"),
    *("_RESOURCES", "_URL", "_DATASET_URL", "_FILES", "_ARCHIVES", "_file_dict"),
)
"""A subclass that has one of these of its own reads other data."""
_TRANSFORMS = ("transform", "target_transform")
IMAGE = StateField("image", Seq)
_MASK = StateField("mask", Seq)
"""The planes and the mode of the picture that stands for each sample's."""
ORIGINAL = StateField("original", Value)
_ATTRIBUTE = StateField("attribute", Const)
"""The labels as they were built, and the name of the attribute that they are read from."""
_NAMELESS_LABELS = StateField("labels", Value)
_PIXELS = StateField("pixels", Array)
_IS_JOINT = StateFlag("is joint")
IS_WRAPPED = StateFlag("is wrapped")
HAS_MORE_KEYS = StateFlag("has more keys")


def define(name: str, *, has_own_items: bool = False) -> NativeClass:
    """With `has_own_items`, the caller models `__len__` and `__getitem__`."""
    cls = models.define(f"{DATASETS}.{name}", Dataset)
    cls.is_opaque, cls.hooks = True, SOURCE_HOOKS
    cls.method("__len__")(lambda it, dataset, call: it.length(_targets(it, dataset)))
    cls.method("__getitem__")(_sample)
    cls.method(SIFTED_SAMPLE)(partial(_sifted_sample, cls.slots["__getitem__"]))
    if has_own_items:
        del cls.slots["__len__"], cls.slots["__getitem__"]
    return cls


def argument(parameters: Sequence[str], call: Call, name: str) -> Value | None:
    return call.get(parameters.index(name) if name in parameters else None, name)


def keep_transforms(
    it: Interpreter, dataset: Instance, own: Value, of_target: Value, joint: Value | None = None
) -> None:
    """`joint` is absent for a dataset that takes no `transforms`."""
    it.state.write(dataset, "transform", own)
    it.state.write(dataset, "target_transform", of_target)
    # torchvision joins the two when the dataset is built, and some datasets use only the result.
    both = Native("StandardTransform", partial(_apply_both, own, of_target), takes_choices=True)
    default = NONE if is_none(own) and is_none(of_target) else both
    joined = it.spread(joint or NONE, lambda f: default if is_none(f) else f)
    it.state.write(dataset, "transforms", joined)
    if joint is not None:
        _IS_JOINT.set(it, dataset)


def _apply_both(own: Value, of_target: Value, it: Interpreter, call: Call) -> Value:
    def apply(transform: Value, value: Value) -> Value:
        return it.spread(transform, lambda f: value if is_none(f) else it.call_with(f, value))

    return Seq([apply(own, call.value(0)), apply(of_target, call.value(1))])


def photographs(
    it: Interpreter, name: str, channels: int, size: Sequence[int], *, has_full_range: bool = False
) -> Picture:
    origin = it.origin(f"{name}'s pixels run from 0 to 255", maker=KnownLabels())
    doubt = "" if has_full_range else "if the images have black and white pixels"
    pixels = Elements(0, 255, (0, 255), True, doubt=doubt, about=el.new_root(), origin=origin)
    bands = Const(
        channels, it.origin(f"{name}'s images have {channels} channel{'s' * (channels > 1)}")
    )
    sides = it.origin(f"{name}'s images are {' by '.join(map(str, size))} pixels")
    sizes = [Const(side, sides) for side in size] or shapes.of_rank(2).sizes
    planes = Array("tensor", Shape((bands, *sizes)), UINT8, pixels)
    return Picture(planes, images.MODE_BY_BANDS.get(channels))


def hold_labels(it: Interpreter, dataset: Instance, targets: Value, *attributes: str) -> None:
    for attribute in attributes:
        it.state.write(dataset, attribute, targets)
    _ATTRIBUTE.write(it, dataset, Const(attributes[0]))
    ORIGINAL.write(it, dataset, targets)


def count_classes(it: Interpreter, dataset: Instance, count: Value) -> None:
    name = distinct.as_member(Unknown(library="builtins"), count)
    it.state.write(dataset, "classes", List(Seq.of(name, count)))
    numbers = numbering.Numbering.of(it, it.index_below(count), count)
    it.state.write(dataset, "class_to_idx", Dict(numbers or Entries({}, Unknown(), count)))


def _constant(entry: Entry, call: Call, name: str, default: object) -> object:
    """An argument's value. A list of one thing means that thing."""
    given = argument(entry["parameters"], call, name)
    if isinstance(given, List) and isinstance(given.content, Seq):
        given = given.content
    if isinstance(given, Seq) and len(given.exact or ()) == 1:
        given = given.each()
    return default if given is None else given.value if isinstance(given, Const) else ...


def _variant(entry: Entry, call: Call) -> Entry | None:
    if any(
        _constant(entry, call, n, value) != value for n, value in entry.get("plain", {}).items()
    ):
        return None
    if "variant_by" not in entry:
        return entry
    key = _constant(entry, call, entry["variant_by"], entry.get("variant_default"))
    variant = entry["variants"].get(str(key))
    return None if variant is None else {**entry, **variant}


def _label(it: Interpreter, dataset: Instance, name: str, known: Entry) -> None:
    first, last = known["first"], known["last"]
    origin = it.origin(f"{name} yields labels {first} to {last}", maker=KnownLabels())
    kind = _ARRAY_KINDS.get(known.get("targets_are", ""))
    elements = el.counting(range(first, last + 1), origin)
    labels = Array(kind or "ndarray", shapes.of_rank(1), INT64, elements)
    hold_labels(
        it,
        dataset,
        labels if kind else as_list(labels),
        *known.get("targets", [_NAMELESS_LABELS.key]),
    )
    if known.get("has_classes"):
        count = last - first + 1
        count_classes(it, dataset, Const(count, it.origin(f"{name} has {count} classes")))


def _mask(it: Interpreter, name: str, entry: Entry) -> Picture:
    values = [*range(entry["first"], entry["last"] + 1), *filter(None, [entry.get("void")])]
    void = f", and {entry['void']} for void pixels" if "void" in entry else ""
    message = f"{name}'s masks hold {entry['first']} to {entry['last']}{void}"
    elements = el.one_of(values, it.origin(message, maker=KnownLabels()))
    planes = photographs(it, name, 1, entry.get("size", ())).planes
    return Picture(planes.fresh(elements=elements), entry["mode"])


def set_up(name: str, it: Interpreter, dataset: Instance, call: Call) -> Value:
    labelled, masked = (facts.load(f"torchvision_{k}").get(name) for k in ("datasets", "masks"))
    entry: Entry = labelled or masked or {}
    parameters = entry["parameters"]
    own, of_target = (argument(parameters, call, name) or NONE for name in _TRANSFORMS)
    joint = argument(parameters, call, "transforms") or NONE
    keep_transforms(it, dataset, own, of_target, joint if "transforms" in parameters else None)
    if any(isinstance(c, NativeClass) and c.overridden_hook(dataset) for c in dataset.cls.mro):
        return NONE
    channels = entry.get("channels") if labelled else 3
    if channels and call.given(None, "loader") is None:
        size, has_full_range = entry.get("size", ()), entry.get("full_range", False)
        show_images(
            it, dataset, photographs(it, name, channels, size, has_full_range=has_full_range)
        )
    if labelled and (known := _variant(labelled, call)) is not None:
        _label(it, dataset, name, known)
    if masked and all(
        _constant(masked, call, key, masked["defaults"][key]) in allowed
        for key, allowed in masked["when"].items()
    ):
        mask = _mask(it, name, masked)
        _MASK.write(it, dataset, Seq([mask.planes, Const(mask.mode)]))
    return NONE


def _targets(it: Interpreter, dataset: Instance) -> Value:
    attribute = text(_ATTRIBUTE.get(dataset))
    if attribute is None:
        return dataset.missing
    targets, original = it.attribute(dataset, attribute), ORIGINAL.get(dataset)
    if dataset.slots[attribute] is not original:
        return targets
    replaced = {name for name, value in dataset.slots.items() if value is not original}
    if replaced & _LABEL_LISTS:
        return dataset.missing
    return without_witnesses(targets) if replaced & _IMAGE_LISTS else targets


def show_images(it: Interpreter, dataset: Instance, image: Picture) -> None:
    IMAGE.write(it, dataset, Seq([image.planes, Const(image.mode)]))


def opened(it: Interpreter, dataset: Instance, field: StateField[Seq]) -> Picture | None:
    """A new picture for each sample, so that drawing on one does not change the others."""
    kept = field.get(dataset)
    planes, mode = it.unpack(kept, 2) if kept else (NONE, NONE)
    if not isinstance(planes, Array):
        return None
    if dataset.slots.keys() & {"data", "train_data", "test_data", "loader"}:
        return images.unread_picture(None)
    return Picture(planes.fresh(elements=planes.elements.rearranged()), text(mode))


def _sample(it: Interpreter, dataset: Instance, index: Value, /) -> Value:
    label = opened(it, dataset, _MASK) or it.item(_targets(it, dataset), index)
    return _with_image(it, dataset, label)


def _sifted_sample(own: Value, it: Interpreter, dataset: Instance, call: Call) -> Value:
    positions = call.value(0)
    is_plain = dataset.cls.find("__getitem__") is own and not dataset.cls.find("__getitems__")
    if not is_plain or _MASK.is_set(dataset) or not isinstance(positions, Sifted):
        return NONE
    label = positions.among(it, _targets(it, dataset))
    return NONE if label is None else _with_image(it, dataset, label)


def _with_image(it: Interpreter, dataset: Instance, label: Value) -> Value:
    label = it.spread(label, lambda one: as_number(one) if isinstance(one, Array) else one)
    if isinstance(label, Picture) and IS_WRAPPED.is_set(dataset):
        label = it.call_with(models.lookup("torchvision.tv_tensors.Mask"), label)
    return transformed(it, dataset, opened(it, dataset, IMAGE) or Unknown(), label)


@models.function(f"{DATASETS}.wrap_dataset_for_transforms_v2")
def _wrap(it: Interpreter, dataset: Value, target_keys: Value | None = None) -> Value | None:
    """The wrapper turns masks and annotations into tensors, before the transforms run."""
    if not isinstance(dataset, Instance) or not dataset.cls.name.startswith(DATASETS):
        return None
    wrapped = Instance(dataset.cls, it.node, **dataset.slots)
    IS_WRAPPED.start(wrapped, TRUE)
    if target_keys is not None:
        HAS_MORE_KEYS.start(wrapped, TRUE)
    return wrapped


def transformed(it: Interpreter, dataset: Instance, image: Value, target: Value) -> Value:
    def with_joint(joint: Value) -> Value:
        pair = Seq([image, target]) if is_none(joint) else it.call_with(joint, image, target)
        return Seq(it.unpack(pair, 2))

    if _IS_JOINT.is_set(dataset):
        return it.spread(it.attribute(dataset, "transforms"), with_joint)
    own, of_target = (it.attribute(dataset, name) for name in _TRANSFORMS)
    return _apply_both(own, of_target, it, Call([image, target]))


def _data(entry: Entry, it: Interpreter, dataset: Instance, call: Call) -> Value:
    """MNIST and its kin keep all their images in one tensor of bytes, and CIFAR in an array."""
    image, name = opened(it, dataset, IMAGE), text(call.value(0))
    pixels = images.pixels_of(image or NONE)
    if pixels is None or name not in entry.get("images", ()):
        return dataset.missing.part(name)
    if (whole := _PIXELS.get(dataset)) is None:
        shape = pixels.shape.stacked(it.length(ORIGINAL.get(dataset) or dataset.missing))
        whole = pixels.fresh(kind=_ARRAY_KINDS[entry["images_are"]], shape=shape)
        _PIXELS.write(it, dataset, whole)
    return whole.current(it)


def _city_classes(train_ids: Sequence[int]) -> Seq:
    fields = (
        "name",
        "id",
        "train_id",
        "category",
        "category_id",
        "has_instances",
        "ignore_in_eval",
        "color",
    )

    def row(number: int, train_id: int) -> Seq:
        known = {"id": number, "train_id": train_id, "ignore_in_eval": train_id in (255, -1)}
        cells = (Const(known[f]) if f in known else External(f"{DATASETS}.{f}") for f in fields)
        return Seq(cells, fields=fields)

    return Seq(row(*pair) for pair in [*enumerate(train_ids), (-1, -1)])


def _dataset_named(dotted: str) -> Value | None:
    name = dotted.rpartition(".")[2]
    if not dotted.startswith(f"{DATASETS}."):
        return None
    if (defined := models.names.get(f"{DATASETS}.{name}")) is not None:
        return defined
    entry = facts.load("torchvision_datasets").get(name) or facts.load("torchvision_masks").get(
        name
    )
    if entry is None:
        return None
    cls = define(name)
    cls.method("__init__")(partial(set_up, name))
    if "images" in entry:
        cls.method("__getattr__")(partial(_data, entry))
    if "train_ids" in entry:
        cls.slots["classes"] = _city_classes(entry["train_ids"])
    return cls


models.patterns.append(_dataset_named)

_FakeData = define("FakeData")


@_FakeData.method("__init__", takes_choices=False)
def _make_up(
    it: Interpreter,
    dataset: Instance,
    size: Value = Const(1000),
    image_size: Value | None = None,
    num_classes: Value = Const(10),
    transform: Value = NONE,
    target_transform: Value = NONE,
    random_offset: Value = Const(0),
) -> Value:
    keep_transforms(it, dataset, transform, target_transform)
    given = image_size or Seq(map(Const, (3, 224, 224)))
    channels, *sides = (integer(one) or 0 for one in it.unpack(given, 3))
    if channels:
        shown = photographs(
            it, "FakeData", channels, sides if all(sides) else (), has_full_range=True
        )
        show_images(it, dataset, shown)
    if (classes := integer(num_classes)) is not None and classes > 0:
        origin = it.origin(f"FakeData yields labels 0 to {classes - 1}", num_classes.origin)
        is_sure = (integer(size) or 0) >= SURE_PER_CLASS * classes
        doubt = "" if is_sure else "if so few random labels include it"
        elements = replace(el.counting(range(classes), origin), doubt=doubt)
        labels = Array("ndarray", Shape((shapes.as_size(size),)), INT64, elements)
        hold_labels(it, dataset, as_list(labels), _NAMELESS_LABELS.key)
    it.state.write(dataset, "num_classes", num_classes)
    return NONE
