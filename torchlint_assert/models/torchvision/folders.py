"""The datasets that read the user's own class folders."""

from __future__ import annotations

from functools import partial

from torchlint_assert.immutable import replace
from torchlint_assert.models import facts, file_reading
from torchlint_assert.models.api import (
    FALSE,
    INT64,
    NONE,
    Array,
    Call,
    Const,
    Instance,
    Interpreter,
    List,
    Origin,
    Seq,
    Shape,
    Unknown,
    Value,
    as_array,
    gaps,
    models,
    numbering,
    scalar,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import as_list
from torchlint_assert.models.files import folders
from torchlint_assert.models.published import pictures as published
from torchlint_assert.models.torchvision import datasets
from torchlint_assert.project.data_files import Unavailable

_HOOKS = ("find_classes", "_find_classes", "make_dataset")

_AnyFiles = datasets.define("DatasetFolder", has_own_items=True)
_Images = datasets.define("ImageFolder", has_own_items=True)


@_AnyFiles.method("__init__", takes_choices=False)
def _of_any_files(
    it: Interpreter,
    dataset: Instance,
    root: Value,
    loader: Value,
    extensions: Value = NONE,
    transform: Value = NONE,
    target_transform: Value = NONE,
    is_valid_file: Value | None = None,
    allow_empty: Value = FALSE,
) -> Value:
    datasets.keep_transforms(it, dataset, transform, target_transform)
    listed = it.iterate(extensions).exact if isinstance(extensions, Seq | List) else [extensions]
    suffixes = tuple(filter(None, map(text, listed or ())))
    is_known = bool(suffixes) and len(suffixes) == len(listed or ())
    _scan(it, dataset, root, suffixes if is_known else None)
    return NONE


@_Images.method("__init__", takes_choices=False)
def _of_images(
    it: Interpreter,
    dataset: Instance,
    root: Value,
    transform: Value = NONE,
    target_transform: Value = NONE,
    loader: Value | None = None,
    is_valid_file: Value | None = None,
    allow_empty: Value = FALSE,
) -> Value:
    datasets.keep_transforms(it, dataset, transform, target_transform)
    if loader is None:
        datasets.show_images(it, dataset, datasets.photographs(it, "ImageFolder", 3, ()))
    _scan(it, dataset, root, None if is_valid_file else folders.IMAGE_SUFFIXES)
    return NONE


def _scan(
    it: Interpreter, dataset: Instance, root: Value, suffixes: tuple[str, ...] | None
) -> None:
    """With no suffixes, we don't know which files count."""
    if any(dataset.cls.find(hook) for hook in _HOOKS):
        return
    origin = it.origin("the dataset numbers its folders from 0", maker=gaps.DATA)
    try:
        if suffixes is not None:
            _hold(it, dataset, folders.class_folders(it, root, suffixes))
            return
    except Unavailable as error:
        if count := published.class_count(it, root, error):
            labels = scalar(el.counting(range(count.value), count.origin))
            _keep(it, dataset, Seq.of(Seq([Unknown(library="builtins"), labels])), labels)
            datasets.count_classes(it, dataset, count)
            return
        origin = file_reading.not_read(it, error)
    _hold_unread(it, dataset, origin)


def _keep(it: Interpreter, dataset: Instance, samples: Seq, labels: Array) -> None:
    """Only `samples` is read afterwards. `imgs` is the same list, and `targets` a copy."""
    elements = replace(labels.elements.rearranged(), is_batch=False)
    targets = as_list(Array("ndarray", Shape((samples.count,)), INT64, elements))
    listed = List(samples)
    for name, value in {"samples": listed, "imgs": listed, "targets": targets}.items():
        it.state.write(dataset, name, value)


def _hold(it: Interpreter, dataset: Instance, found: folders.Classes) -> None:
    _keep(it, dataset, found.items, found.labels)
    names = [Const(name) for name in found.names]
    numbers = Seq(Seq([name, Const(n, found.count.origin)]) for n, name in enumerate(names))
    it.state.write(dataset, "classes", List(Seq(names, count=found.count)))
    it.state.write(dataset, "class_to_idx", it.call_with(models.lookup("builtins.dict"), numbers))


def _hold_unread(it: Interpreter, dataset: Instance, origin: Origin) -> None:
    count = shapes.new_size()
    positions = replace(it.index_below(count).elements, is_batch=False, origin=origin)
    labels = scalar(numbering.as_codes(positions, count))
    _keep(it, dataset, Seq.of(Seq([Unknown(origin, library="builtins"), labels])), labels)
    datasets.count_classes(it, dataset, count)


def _sample(it: Interpreter, dataset: Instance, index: Value) -> Value:
    _, label = it.unpack(it.item(it.attribute(dataset, "samples"), index), 2)
    image = datasets.opened(it, dataset, datasets.IMAGE) or Unknown()
    return datasets.transformed(it, dataset, image, label)


def _of_known_images(name: str, it: Interpreter, dataset: Instance, call: Call) -> Value:
    """Its classes are the folders on disk. Where those are absent, they are the published ones."""
    entry = facts.load("torchvision_datasets")[name]
    datasets.set_up(name, it, dataset, call)
    listed = datasets.ORIGINAL.get(dataset)
    it.state.write(dataset, "targets", None)
    if listed is None or any(dataset.cls.find(hook) for hook in _HOOKS):
        return NONE
    split = datasets.argument(entry["parameters"], call, "split") or Const("train")
    below = (split if part is None else Const(part) for part in _KNOWN_FOLDERS[name])
    root = it.call_with(models.lookup("os.path.join"), call.value(0, "root"), *below)
    try:
        _hold(it, dataset, folders.class_folders(it, root, folders.IMAGE_SUFFIXES))
    except Unavailable:
        elements = as_array(it.iterate(listed).each()).elements
        if "download" not in entry["parameters"]:
            # The user fills the folder, often with some of the classes.
            elements = replace(elements, doubt=f"if the folder holds all of {name}'s classes")
            datasets.count_classes(it, dataset, shapes.new_size())
        labels = scalar(replace(elements, is_batch=False))
        _keep(it, dataset, Seq.of(Seq([Unknown(library="builtins"), labels])), labels)
    return NONE


_KNOWN_FOLDERS: dict[str, list[str | None]] = {
    "ImageNet": [None],
    "Country211": ["country211", None],
    "EuroSAT": ["eurosat", "2750"],
}
"""Where below its root each keeps its class folders. None is the name of the split."""
_known = {name: datasets.define(name, has_own_items=True) for name in _KNOWN_FOLDERS}
for _name, _cls in _known.items():
    _cls.method("__init__", takes_choices=False)(partial(_of_known_images, _name))

for _cls in (_AnyFiles, _Images, *_known.values()):
    _cls.method("__getitem__")(_sample)
    _cls.method("__len__")(lambda it, dataset, call: it.length(it.attribute(dataset, "samples")))
