"""A model's forward pass: the shapes of its outputs, and the loss that each head computes."""

from __future__ import annotations

from collections.abc import Callable

from torchlint_assert.contracts import class_targets
from torchlint_assert.data.packing import array_from
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.models.api import (
    FLOAT32,
    Array,
    Call,
    Columns,
    Const,
    Elements,
    IndexLookup,
    Instance,
    Interpreter,
    Node,
    Shape,
    Unknown,
    Value,
    alternatives,
    as_array,
    as_size,
    blame,
    columns_of,
    gaps,
    integer,
    is_none,
    is_same,
    record_unseen,
    shapes,
    text,
)
from torchlint_assert.models.api import elements as el
from torchlint_assert.models.arrays.casting import cast, dtype_here
from torchlint_assert.models.events import (
    Activation,
    ClassifierUsed,
    ClassLoss,
    FloatLoss,
    LabelsUnseen,
    LayerInput,
)
from torchlint_assert.models.huggingface import configs, inputs
from torchlint_assert.models.huggingface.architectures import CHANNELS, HIDDEN, SIDE
from torchlint_assert.models.huggingface.events import NamedClassesTrained
from torchlint_assert.models.huggingface.outputs import Output
from torchlint_assert.models.huggingface.positions import feed_sequence
from torchlint_assert.models.huggingface.pretrained import (
    MAY_BE_PROMPTED,
    REPLACED,
    TRUNK,
    UNPOOLED,
    TaskModel,
    architecture_of,
    creation_of,
    has_new_head,
    kind_of,
    size_of,
)
from torchlint_assert.models.huggingface.token_ids import tokenized_in
from torchlint_assert.models.torch.layers import raw_output
from torchlint_assert.models.torch.losses import loss_value

_LOSS = "the model's loss"
_IGNORED = Const(class_targets.DEFAULT_IGNORE_INDEX)
_VOID = 255
LOSS_OPTIONS = ("ignore_index", "shift_labels")
"""Keywords that change the loss in some families and releases, and not in others."""
# In both tables, "" is an Auto class whose checkpoint we don't know.
_VOID_OPTIONS = {
    "": "semantic_loss_ignore_index",
    "segformer": "semantic_loss_ignore_index",
    "beit": "semantic_loss_ignore_index",
    "dpt": "semantic_loss_ignore_index",
    "mobilevit": "semantic_loss_ignore_index",
    "upernet": "loss_ignore_index",
}
_NO_OBJECT_CLASSES = {
    **dict.fromkeys(("", "maskformer", "mask2former", "detr", "yolos", "tabletransformer"), 1),
    **dict.fromkeys(("conditionaldetr", "deformabledetr", "rtdetr"), 0),
}
"""How many outputs a family adds to `num_labels`."""
_ENDS_IN_CLASSIFIER = ("bert", "distilbert", "albert", "vit", "swin", "convnext", "deit", "beit")
"""Families whose logits are what `classifier` makes of one vector for each sample or token."""


@dataclass(frozen=True, slots=True)
class _Pass:
    it: Interpreter
    model: Instance
    call: Call
    ids: Array | None
    survives: bool
    """Whether the model may get as far as its loss."""
    node: Node | None

    @property
    def config(self) -> Value:
        return self.it.attribute(self.model, "config")

    @property
    def family(self) -> str:
        prefix = kind_of(self.model).prefix
        name = text(self.it.attribute(self.config, "model_type")) if prefix == "Auto" else prefix
        return (name or "").lower().replace("_", "").replace("-", "")

    def leading(self, count: int) -> tuple[Value, ...]:
        """The batch size, and the length."""
        is_batch = self.ids is not None and self.ids.shape.rank == 2
        batch, length = (self.ids.shape if self.ids and is_batch else shapes.of_rank(2)).sizes
        may_be_longer = inputs.VIRTUAL_TOKENS in self.call.kwargs or MAY_BE_PROMPTED.is_set(
            self.model
        )
        return (batch, shapes.new_size() if may_be_longer else length)[:count]

    def classes(self) -> Value:
        is_new = has_new_head(self.model)
        return Unknown() if is_new else size_of(self.it, self.model, "num_labels")

    def logits(self, *sizes: Value) -> Array:
        origin = self.it.origin(
            "the model's logits are raw outputs, of either sign", maker=Activation("raw")
        )
        elements = el.unknown() if has_new_head(self.model) else raw_output(origin, self.model)
        return Array("tensor", Shape(tuple(map(as_size, sizes))), FLOAT32, elements, self.node)

    def labels(self, name: str = "labels") -> Array | None:
        found = inputs.argument(self.it, self.call, None, name)
        if found is not None and (options := self.call.kwargs.keys() & LOSS_OPTIONS):
            origin = blame(self.it, _LOSS, dict.fromkeys(sorted(options), found))
            return found.fresh(elements=el.unknown(found.about, origin))
        return found if found is None or self.survives else found.unwitnessed()

    def output(self, fields: dict[str, Value], loss: Value | None) -> Output:
        is_open = self.call.more_kwargs or self.call.more_args or len(self.call.args) > 4
        first = {} if loss is None else {"loss": loss}
        return Output(first | fields, self.node, loss is None and is_open)

    def class_loss(
        self,
        logits: Array,
        labels: Array,
        classes: Value,
        cure: str = "",
        ignored: Value = _IGNORED,
    ) -> Value:
        self.it.emit(
            ClassLoss(_LOSS, logits, labels, classes, ignored, True, None, self.model, cure)
        )
        self.note_stray_class(labels, classes)
        return loss_value(self.it, logits)

    def note_stray_class(self, labels: Array, classes: Value) -> None:
        stray, count = classes.origin and classes.origin.maker, integer(classes)
        if isinstance(stray, configs.StrayClass) and count is not None:
            self.it.emit(NamedClassesTrained(labels, count, stray.key, stray.origin))


def _base(step: _Pass) -> Value:
    architecture, model = architecture_of(step.model), step.model
    if architecture is None or model.is_tampered:
        return _other(step)
    has_decoder = architecture.has_decoder and kind_of(model).task != "encoder"
    # OPT may project its last hidden state to another width.
    width = Unknown() if architecture.model_type == "opt" else size_of(step.it, model, HIDDEN)
    batch, length = step.leading(2)
    is_aligned = not has_decoder and architecture.model_type != "layoutlmv3"
    shape = Shape((batch, length if is_aligned else shapes.new_size(), as_size(width)))
    fields: dict[str, Value] = {
        "last_hidden_state": Array("tensor", shape, FLOAT32, node=step.node)
    }
    if architecture.has_pooler and not UNPOOLED.is_set(model) and kind_of(model).task == "base":
        fields["pooler_output"] = Array("tensor", shape.splice(1), FLOAT32, node=step.node)
    return Output(fields, step.node)


def _other(step: _Pass) -> Value:
    reason = "what this model of transformers returns is not modelled"
    origin = step.it.origin(reason, maker=gaps.Gap(reason))
    return Unknown(origin, graph=step.node, library="transformers")


def _classifier(step: _Pass) -> Value:
    is_per_token = kind_of(step.model).task == "token"
    labels = step.labels()
    how = "settled" if has_new_head(step.model) else "predicted" if labels is None else "scored"
    step.it.emit(ClassifierUsed(step.model, how, step.node))

    _check_image(step)
    if labels is None and (own := _own_head(step)) is not None:
        return step.output({"logits": own}, None)

    def with_width(width: Value) -> Value:
        logits = step.logits(*step.leading(1 + is_per_token), width)
        loss = labels and _classifier_loss(step, logits, labels, is_per_token)
        return step.output({"logits": logits}, loss)

    return step.it.spread(step.classes(), with_width)


def _own_head(step: _Pass) -> Value | None:
    """What a layer gives that the program has put in the place of `classifier`."""
    model = step.model
    is_in_place = text(REPLACED.get(model)) == "classifier" and "classifier" not in model.unsure
    if not is_in_place or model.is_tampered or step.family not in _ENDS_IN_CLASSIFIER:
        return None
    leading = step.leading(1 + (kind_of(model).task == "token"))
    features = Array("tensor", Shape((*leading, shapes.new_size())), FLOAT32, node=step.node)
    return step.it.call_with(model.slots["classifier"], features)


def _check_image(step: _Pass) -> None:
    """ViT has one position for each patch of an image of its own size."""
    pixels = inputs.argument(step.it, step.call, 0, "pixel_values")
    if step.family != "vit" or pixels is None or pixels.shape.rank != 4:
        return
    is_fixed = step.call.constant(None, "interpolate_pos_encoding") in (None, False)
    is_fixed &= len(step.call.args) < 3
    creation = creation_of(step.model)
    for axis, name, unit in ((1, CHANNELS, "channel"), (2, SIDE, "row"), (3, SIDE, "column")):
        needed = size_of(step.it, step.model, name)
        if integer(needed) and creation and (is_fixed or name == CHANNELS):
            cure = f"give it images of that size, or build it with another {name}"
            step.it.emit(LayerInput("ViT", unit, needed, pixels, axis, creation.made, cure))


def _skips_negative_labels(step: _Pass) -> bool:
    """For a checkpoint whose configuration is not at hand, its name only keeps a finding quiet."""
    architecture, creation = architecture_of(step.model), creation_of(step.model)
    if architecture is not None:
        return architecture.skips_negative_labels
    title = creation.checkpoint.title if creation and creation.checkpoint else ""
    return kind_of(step.model).prefix == "Auto" and "deberta" in title.lower()


def _lenient_loss(step: _Pass, logits: Array, labels: Array) -> Value:
    """One output means regression, and a row for each sample means soft labels."""
    it, width = step.it, logits.shape.size(-1)
    is_one_each = labels.shape.rank == 1 or integer(labels.shape.size(-1)) == 1
    if integer(width) == 1 or not (is_one_each or labels.dtype.is_whole):
        it.emit(ClassifierUsed(step.model, "settled"))
        return loss_value(it, logits)
    whole = cast(it, labels, dtype_here(it, "int64"))
    if whole.elements.low < 0:
        whole = as_array(it.call(it.attribute(whole, "clamp"), Call((), {"min": Const(0)})))
    whole = whole if is_one_each or labels.shape.rank is None else whole.unwitnessed()
    return step.class_loss(logits, whole, width)


def _classifier_loss(step: _Pass, logits: Array, labels: Array, is_per_token: bool) -> Value:
    it, width = step.it, logits.shape.size(-1)
    problem = it.attribute(step.config, "problem_type")
    is_single = is_per_token or text(problem) == "single_label_classification"
    if is_none(problem) and not is_per_token and _skips_negative_labels(step):
        return _lenient_loss(step, logits, labels)
    is_guessed = is_none(problem) and integer(width) != 1
    has_columns = labels.shape.rank == 2 and is_same(labels.shape.size(-1), width)
    if is_guessed and labels.dtype.name == "uint8":
        # Only int64 and int32 are taken for classes, so this is not the loss that was meant.
        labels = labels.fresh(elements=el.unknown(labels.about))
    if is_guessed and (labels.dtype.is_float or (labels.dtype.name is None and has_columns)):
        # Float labels are taken for one column per class, which one number per sample is not.
        is_guessed = labels.shape.rank == 1 and (integer(width) or 0) > 1
    if is_single or is_guessed:
        return step.class_loss(logits, labels, width)
    is_regression = text(problem) == "regression" or (is_none(problem) and integer(width) == 1)
    name = "mse_loss" if is_regression and integer(width) == 1 else ""
    it.emit(FloatLoss(logits, labels, name, width.origin, step.model))
    it.emit(ClassifierUsed(step.model, "settled"))
    return loss_value(it, logits)


def _choice(step: _Pass) -> Value:
    is_known = step.ids is not None and step.ids.shape.rank == 3 and not has_new_head(step.model)
    batch, choices, _ = (step.ids.shape if step.ids and is_known else shapes.of_rank(3)).sizes
    if (count := integer(choices)) is not None:
        choices = Const(count, step.it.origin(f"each sample has {count} choices", choices.origin))
    logits, labels = step.logits(batch, choices), step.labels()
    cure = "number the choices from 0"
    return step.output(
        {"logits": logits}, labels and step.class_loss(logits, labels, choices, cure=cure)
    )


def _span(step: _Pass) -> Value:
    """Positions outside the sequence are clamped and ignored, so the loss cannot fail."""
    logits = step.logits(*step.leading(2))
    is_labelled = step.labels("start_positions") and step.labels("end_positions")
    loss = loss_value(step.it, logits) if is_labelled else None
    return step.output({"start_logits": logits, "end_logits": logits.fresh()}, loss)


def _predicted(model: Instance, labels: Array) -> Array:
    """The labels that reach the loss of a language model."""
    elements = labels.elements
    if tokenized_in(labels) and elements.low == _IGNORED.value:
        # Only a collator's padding is negative.
        elements = replace(elements, low=0, seen=tuple(v for v in elements.seen if v >= 0))
    elif kind_of(model).task == "causal":
        # Most families predict the next token, and so never look at the first label.
        later = _past_the_first(elements, columns_of(labels))
        if not later.issuperset(elements.seen):
            joined = [v for v in elements.seen if v not in later and not columns_of(labels)]
            seen = tuple(v for v in elements.seen if v in later)
            elements = replace(elements, seen=seen, table=None, peak=None)
            elements = elements.suspecting(joined, "if that is not just the first label")
    return replace(labels, elements=elements)


def _past_the_first(elements: Elements, columns: Columns | None) -> set[float]:
    """The witnesses that are known to occur after the first place of the last axis."""
    if columns is None:
        # A constant that was joined to the others may be a start token.
        placed = elements.likely.placed if elements.likely else {}
        return {value for value in elements.seen if placed.get(value) != ""}
    parts = [columns.part(n) for n in range(columns.axis == -1, columns.count)]
    if columns.axis == -1:
        return {value for part in parts for value in part.seen}
    return {value for part in parts for value in _past_the_first(part, part.columns)}


def _language_model(step: _Pass) -> Value:
    it, model, architecture = step.it, step.model, architecture_of(step.model)
    labels = step.labels()
    if architecture is None and labels is None:
        return _other(step)
    is_aligned = kind_of(model).task != "seq2seq" and "logits_to_keep" not in step.call.kwargs
    batch, length = step.leading(2)
    has_decoder = architecture is not None and architecture.has_decoder
    if labels is not None and has_decoder and "decoder_input_ids" not in step.call.kwargs:
        feed_sequence(it, model, labels)
        inputs.check_decoder_start(it, model)

    def with_rows(rows: Value) -> Value:
        logits = step.logits(batch, length if is_aligned else shapes.new_size(), rows)
        if labels is None:
            return step.output({"logits": logits}, None)
        targets = inputs.without_new_tokens(it, model, _predicted(model, labels), rows)
        cure = "give the model a vocab_size that covers the labels, or mark them with -100"
        width = logits.shape.size(-1)
        return step.output({"logits": logits}, step.class_loss(logits, targets, width, cure=cure))

    is_own = not has_new_head(model) and (architecture is None or architecture.prefix != "Marian")
    return it.spread(inputs.rows_of(it, model) if is_own else Unknown(), with_rows)


def _pixel(step: _Pass) -> Value:
    option, labels = _VOID_OPTIONS.get(step.family), step.labels()
    if option is None:
        return _other(step)

    def with_width(width: Value) -> Value:
        logits = step.logits(shapes.new_size(), width, shapes.new_size(), shapes.new_size())
        if labels is None or integer(width) == 1:
            return step.output({"logits": logits}, labels and loss_value(step.it, logits))
        ignored = configs.option(step.it, step.config, option, _VOID)
        cure = f"number the mask's classes from 0, count them all in num_labels, or set {option}"
        loss = step.class_loss(logits, labels, logits.shape.size(1), ignored=ignored, cure=cure)
        return step.output({"logits": logits}, loss)

    return step.it.spread(step.classes(), with_width)


def _matched(step: _Pass) -> Value:
    """The matcher of a detector or a mask classifier indexes the class scores by the labels."""
    it, extra = step.it, _NO_OBJECT_CLASSES.get(step.family)
    given = step.call.kwargs.get("labels" if kind_of(step.model).task == "box" else "class_labels")
    if extra is None or given is None or is_none(given):
        return _other(step)
    each = it.iterate(given).each()
    each = it.item(each, Const("class_labels")) if kind_of(step.model).task == "box" else each
    labels = array_from(it, each, "tensor")

    def with_classes(classes: Value) -> None:
        size, count = it.binary("+", classes, Const(extra)), integer(classes)
        if count is not None and extra:
            size = Const(count + 1, it.origin('one more output means "no object"', classes.origin))
        cure = "number the classes from 0 without gaps, in the labels and in id2label"
        it.emit(IndexLookup("the model's matcher", labels, size, True, "the class scores", cure))
        step.note_stray_class(labels, classes)

    it.spread(step.classes(), with_classes)
    return _other(step)


_HEADS: dict[str, Callable[[_Pass], Value]] = {
    **dict.fromkeys(("base", "encoder"), _base),
    **dict.fromkeys(("sequence", "token"), _classifier),
    **dict.fromkeys(("masked", "causal", "seq2seq"), _language_model),
    **dict.fromkeys(("mask", "box"), _matched),
    "choice": _choice,
    "span": _span,
    "pixel": _pixel,
}


def _run(it: Interpreter, model: Instance, call: Call, head: Callable[[_Pass], Value]) -> Value:
    ids, survives = inputs.check_inputs(it, model, call)
    node = record_unseen(it, call.everything(), always=True, is_network=True)
    step = _Pass(it, model, call, ids, survives, node)
    output = head(step)
    if call.more_kwargs and "labels" not in call.kwargs and head not in (_base, _span):
        _count_unseen_labels(step, output)
    return output


def _count_unseen_labels(step: _Pass, output: Value) -> None:
    def is_loss_read() -> bool:
        return any(
            "loss" in (one.asked if isinstance(one, Output) else getattr(one, "derived", ()))
            for one in alternatives(output)
        )

    is_language = _HEADS.get(kind_of(step.model).task) is _language_model
    classes = inputs.rows_of(step.it, step.model) if is_language else step.classes()
    step.it.emit(LabelsUnseen(inputs.among_unseen_keywords(step.call), classes, is_loss_read))


@TaskModel.method("forward", takes_choices=False)
def _forward(it: Interpreter, model: Instance, call: Call) -> Value:
    return _run(it, model, call, _HEADS.get(kind_of(model).task, _other))


@TaskModel.method(TRUNK, takes_choices=False)
def _forward_without_head(it: Interpreter, model: Instance, call: Call) -> Value:
    return _run(it, model, call, _base)
