"""Cast class labels to int64. TLA104 and TLA105 share this fix."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

import libcst as cst

from torchlint_assert.data.tables.columns import Column
from torchlint_assert.data.tables.events import ColumnRead
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.elements import INF
from torchlint_assert.domain.events import Escaped, Trace
from torchlint_assert.domain.provenance import ancestry
from torchlint_assert.domain.values import integer
from torchlint_assert.fixes import reach, syntax
from torchlint_assert.fixes.agreement import Need
from torchlint_assert.fixes.editing import Editor, argument, call_at, last_name
from torchlint_assert.fixes.proposal import Proposal, change, need, site_of
from torchlint_assert.models.events import Backward, ClassLoss, ColumnCastToFloat, FloatLoss
from torchlint_assert.project.source import Site
from torchlint_assert.report.fix import Edit, Fix
from torchlint_assert.rules.judgement import Fixer, Judgement, event_of
from torchlint_assert.rules.outcome import Outcome

_PASSED = "the dtype of the target that a call passes"
_MADE = "the dtype that a cast makes"
_INT64 = "int64"
_MESSAGE = "cast the labels to int64"
_NARROW_CASTS = frozenset({"int", "short", "char"})
_CASTS = _NARROW_CASTS | {"float", "double", "half", "bfloat16"}
_LARGEST_EXACT = {"float16": 2**11, "bfloat16": 2**8}
"""Larger labels have been rounded to other labels."""
_DTYPE = re.compile(r"b?float\d*_?|double|half|int\d*|short")
_TENSOR_TYPE = re.compile(r"(?:Float|Double|Half|Int|Short|Char)Tensor")
_READERS = ("read_csv", "read_table")
_LIBRARIES = ("torch", "cuda", "np", "numpy")
_DRIVER = re.compile(r"fit.*|train.*|fine_tune|lr_find|validate|test|evaluate|run|(?:star)?map")
"""Library calls that call a loss themselves, so that their arguments are not the loss's."""


def propose(trace: Trace, judgement: Judgement) -> Proposal | None:
    site = judgement.at.site
    if event_of(trace, ColumnCastToFloat, judgement) is not None:
        return _at_the_cast(site)
    if (read := event_of(trace, ColumnRead, judgement)) is not None:
        return _at_the_reader(read)
    loss = event_of(trace, ClassLoss, judgement)
    if loss is None or not _holds_class_indices(loss):
        return None
    labels = _labels(loss)
    if labels is None:
        made = site_of(loss.target.dtype.origin)
        reads = [r for r in trace.of(ColumnRead) if r.at.site == made and _gives_dtype(r, loss)]
        return _at_the_reader(reads[0]) if len(reads) == 1 else _at_the_cast(made)
    editor = Editor(site.unit)
    edits = _recast(editor, labels) or editor.call_method(labels, "long()")
    same_call = [other for other in trace.of(ClassLoss) if other.at.site == site]
    own = [other for other in same_call if other.at.root is None] or same_call
    is_safe = (
        judgement.outcome is Outcome.ERROR
        and all(map(_is_cured_exactly, own))
        and not reach.is_handled(site)
        and (reach.is_closed(site) or _fails_for_any_caller(site, labels))
    )
    fix = Fix(_MESSAGE, tuple(edits), is_safe)
    return Proposal(fix, change(_PASSED, site, _INT64))


def needs(trace: Trace) -> Iterator[Need]:
    uses: list[tuple[ClassLoss | FloatLoss, str | None]]
    uses = [(loss, "float") for loss in trace.of(FloatLoss)]
    uses += [(loss, _wanted(loss)) for loss in trace.of(ClassLoss)]
    for loss, wanted in uses:
        yield need(_PASSED, loss.at.site, loss.at, wanted)
        made = loss.target.dtype.origin
        if made is not None and isinstance(made.site, Site):
            yield need(_MADE, made.site, loss.at, wanted)
    # The line that calls a class loss here may call a loss of the user's own on another run.
    for escaped in trace.of(Escaped):
        if escaped.may_be_users_code and escaped.at.root is None and _may_be_loss(escaped.at.site):
            yield need(_PASSED, escaped.at.site, escaped.at, None)
    entered = {}
    for backward in trace.of(Backward):
        places = (node.place for node in backward.possible if isinstance(node.place, tuple))
        chains = {id(place[0]): place[0] for place in places}.values()
        entered.update({caller: backward.at for chain in chains for caller in chain})
    for caller, at in entered.items():
        if _may_be_loss(caller):
            yield need(_PASSED, caller, at, "whatever the user's function takes")


def _may_be_loss(site: Site) -> bool:
    return isinstance(site.node, cst.Call) and len(site.node.args) > 1


def _wanted(loss: ClassLoss) -> str | None:
    if loss.target.dtype.is_whole:
        return _INT64
    if loss.target.dtype.name is None:
        return None
    return _INT64 if _holds_class_indices(loss) else "float"


def _holds_class_indices(loss: ClassLoss) -> bool:
    """Fractions, NaN, a column for each class, or a single output call for another cure."""
    scores, target = loss.scores.shape, loss.target.shape
    if integer(loss.classes) == 1 or (loss.target.elements.seen and not _is_whole(loss.target)):
        return False
    if scores.rank is not None and target.rank is not None:
        return target.rank == scores.rank - 1
    if (target.rank or 0) > 1:
        last = integer(target.size(-1))
        return last != 1 and (last is None or last != integer(loss.classes))
    return True


def _is_whole(target: Array) -> bool:
    return target.elements.is_whole or target.dtype.is_whole


def _is_cured_exactly(loss: ClassLoss) -> bool:
    """Whether the call is sure to fail as it is, and the cast gives the labels that were meant."""
    target, scores = loss.target, loss.scores.shape.rank
    if loss.at.is_caught or loss.at.is_conditional or target.kind != "tensor":
        return False
    if target.dtype.is_whole:
        # Labels from 128 on have wrapped, and 156 has become the -100 that the loss ignores.
        return target.dtype.name != "int8" or target.elements.low >= 0
    largest = _LARGEST_EXACT.get(target.dtype.name or "", INF)
    if not target.elements.is_whole or target.elements.high > largest or target.node is not None:
        return False
    if loss.model is not None:
        return integer(loss.classes) is not None  # With one output, it would be a regression.
    # Floats in the shape of the scores are probabilities, which the loss takes.
    return not loss.takes_probabilities or (scores is not None and target.shape.rank == scores - 1)


def _fails_for_any_caller(site: Site, labels: cst.BaseExpression) -> bool:
    """The call spells out both a class loss and integers that it refuses."""
    return (
        isinstance(labels, cst.Call)
        and isinstance(labels.func, cst.Attribute)
        and labels.func.attr.value in _NARROW_CASTS
        and syntax.torch_name(site) in ("cross_entropy", "nll_loss")
    )


def _labels(loss: ClassLoss) -> cst.BaseExpression | None:
    """The expression that the call passes as its labels."""
    call = loss.at.site.node
    if not isinstance(call, cst.Call) or loss.at.site.unit.stub is not None:
        return None
    if loss.model is not None:
        given = argument(call, None, "labels")
    elif _DRIVER.fullmatch(last_name(call.func) or ""):
        return None
    else:
        given = argument(call, 1, "target")
    return given.value if given else None


def _at_the_cast(site: Site) -> Proposal | None:
    """Unsafe, since other code may use the same floats."""
    call, editor = call_at(site), Editor(site.unit)
    edits = _recast(editor, call)
    if not edits and last_name(call.func) == "Tensor":
        edits = editor.call_method(call, "long()")
    if not edits:
        return None
    return Proposal(Fix(_MESSAGE, tuple(edits), is_safe=False), change(_MADE, site, _INT64))


def _gives_dtype(event: ColumnRead, loss: ClassLoss) -> bool:
    column = event.use() if event in loss.target.about else None
    own = column.dtype_origin if isinstance(column, Column) else None
    # The origin is made afresh for each use of the column, and its words name the column.
    return any(own and own.message == one.message for one in ancestry(loss.target.dtype.origin))


def _at_the_reader(event: ColumnRead) -> Proposal | None:
    """Unsafe, since other code may want the floats."""
    site, column = event.at.site, event.use()
    call = call_at(site)
    if last_name(call.func) not in _READERS or argument(call, None, "dtype", "converters"):
        return None
    if not isinstance(column, Column) or column.has_missing or not isinstance(event.name, str):
        return None
    edits = Editor(site.unit).add_arguments(call, f'dtype={{{json.dumps(event.name)}: "{_INT64}"}}')
    return Proposal(Fix(_MESSAGE, tuple(edits), is_safe=False), change(_MADE, site, _INT64))


def _recast(editor: Editor, node: cst.BaseExpression) -> list[Edit]:
    """Change the cast that the expression ends in, if it does."""
    if not isinstance(node, cst.Call) or not isinstance(node.func, cst.Attribute):
        return []
    method = node.func.attr
    if method.value in _CASTS and not node.args:
        return editor.replace(method, "long")
    if _TENSOR_TYPE.fullmatch(method.value):
        # LongTensor would refuse an array of floats.
        return editor.call_method(node, "long()")
    if method.value in ("to", "type", "astype", "to_numpy"):
        candidates = list(node.args)
    elif method.value in ("tensor", "as_tensor", "array", "asarray"):
        candidates = list(filter(None, [argument(node, None, "dtype")]))
    else:
        return []
    for dtype in (candidate.value for candidate in candidates):
        if isinstance(dtype, cst.SimpleString) and _DTYPE.fullmatch(dtype.raw_value.lower()):
            return editor.replace(dtype, f"{dtype.quote}{_INT64}{dtype.quote}")
        if isinstance(dtype, cst.Name) and dtype.value == "float" and method.value != "to":
            is_numpy = method.value in ("astype", "to_numpy", "array", "asarray")
            return editor.replace(dtype, f'"{_INT64}"' if is_numpy else "int")
        if isinstance(dtype, cst.Attribute) and last_name(dtype.value) in _LIBRARIES:
            if _DTYPE.fullmatch(dtype.attr.value):
                return editor.replace(dtype.attr, _INT64)
            if _TENSOR_TYPE.fullmatch(dtype.attr.value):
                return editor.replace(dtype.attr, "LongTensor")
    return []


FIXER = Fixer(propose, needs)
