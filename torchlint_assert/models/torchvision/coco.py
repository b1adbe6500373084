"""`CocoDetection`, which yields the annotations of each image as the file has them."""

from __future__ import annotations

from torchlint_assert.data import rows
from torchlint_assert.models import images
from torchlint_assert.models.api import (
    NONE,
    Const,
    Dict,
    Instance,
    Interpreter,
    List,
    Unknown,
    Value,
    models,
    named,
)
from torchlint_assert.models.torchvision import datasets

_Coco = datasets.define("CocoDetection", has_own_items=True)
_Coco.method("__len__")(lambda it, dataset, call: it.length(it.attribute(dataset, "ids")))


@_Coco.method("__init__", takes_choices=False)
def _index(
    it: Interpreter,
    dataset: Instance,
    root: Value,
    annFile: Value,
    transform: Value = NONE,
    target_transform: Value = NONE,
    transforms: Value = NONE,
) -> Value:
    datasets.keep_transforms(it, dataset, transform, target_transform, transforms)
    coco = it.call_with(models.lookup("pycocotools.coco.COCO"), annFile)
    ids = it.call_with(
        models.lookup("builtins.sorted"), it.call_method(it.attribute(coco, "imgs"), "keys")
    )
    listed = it.iterate(ids)
    if not isinstance(listed, rows.RowSeq) and (plain := rows.plain(listed)):
        # As rows, they lead to each image's own annotations.
        ids = List(rows.sequence(it, plain, lambda row: None, coco.origin))
    it.state.write(dataset, "root", root)
    it.state.write(dataset, "coco", coco)
    it.state.write(dataset, "ids", ids)
    return NONE


@_Coco.method("_load_image")
def _image(it: Interpreter, dataset: Instance, id: Value) -> Value:
    return images.converted(it, images.unread_picture(None), "RGB")


@_Coco.method("_load_target")
def _annotations(it: Interpreter, dataset: Instance, id: Value) -> Value:
    coco = it.attribute(dataset, "coco")
    return it.call_method(coco, "loadAnns", it.call_method(coco, "getAnnIds", id))


def _raw_sample(it: Interpreter, dataset: Value, index: Value) -> tuple[Value, Value]:
    one = it.item(it.attribute(dataset, "ids"), index)
    return it.call_method(dataset, "_load_image", one), it.call_method(dataset, "_load_target", one)


@_Coco.method("__getitem__")
def _sample(it: Interpreter, dataset: Instance, index: Value) -> Value:
    image, target = _raw_sample(it, dataset, index)
    if datasets.IS_WRAPPED.is_set(dataset):
        ids = rows.mapped(it, it.iterate(target), lambda one: it.item(one, Const("category_id")))
        labels = it.call_with(models.lookup("torch.tensor"), List(ids))
        target = Dict(named({"labels": labels, "boxes": Unknown(), "image_id": Unknown()}))
        if datasets.HAS_MORE_KEYS.is_set(dataset):
            target = Dict(named({"labels": labels}, Unknown()))
    return datasets.transformed(it, dataset, image, target)
