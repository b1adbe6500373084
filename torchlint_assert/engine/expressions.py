"""Evaluates expressions, reading libcst's fields directly."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import libcst as cst

from torchlint_assert.domain import sketches
from torchlint_assert.domain.arrays import Array, on_some_paths
from torchlint_assert.domain.categories import class_count, classes_among
from torchlint_assert.domain.containers import (
    MOST_ITEMS,
    Container,
    List,
    Seq,
    all_different,
    key_of,
)
from torchlint_assert.domain.dicts import Dict, Entries, entries_of
from torchlint_assert.domain.distinct import is_member
from torchlint_assert.domain.events import Escaped
from torchlint_assert.domain.numbering import from_pairs
from torchlint_assert.domain.objects import Class, Function, Scope
from torchlint_assert.domain.provenance import CODE
from torchlint_assert.domain.shapes import new_size
from torchlint_assert.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Bound,
    Call,
    Choice,
    Const,
    External,
    Native,
    Slice,
    Unknown,
    Value,
    alternatives,
    integer,
    text,
)
from torchlint_assert.engine import arithmetic, conditions, remarking
from torchlint_assert.engine.calls import Frame, named_value
from torchlint_assert.engine.draws import LOOP
from torchlint_assert.engine.exclusions import with_exclusions
from torchlint_assert.engine.generators import generate, kept
from torchlint_assert.engine.inputs import loosen
from torchlint_assert.engine.loops import for_each
from torchlint_assert.engine.sifting import Sieve
from torchlint_assert.immutable import dataclass, replace
from torchlint_assert.project import quoting
from torchlint_assert.project.source import Site, walk

if TYPE_CHECKING:
    from torchlint_assert.engine.interpreter import Interpreter

SYMBOLS = {
    "Add": "+",
    "Subtract": "-",
    "Multiply": "*",
    "Divide": "/",
    "FloorDivide": "//",
    "Modulo": "%",
    "Power": "**",
    "MatrixMultiply": "@",
    "BitAnd": "&",
    "BitOr": "|",
    "BitXor": "^",
    "LeftShift": "<<",
    "RightShift": ">>",
    "Equal": "==",
    "NotEqual": "!=",
    "LessThan": "<",
    "LessThanEqual": "<=",
    "GreaterThan": ">",
    "GreaterThanEqual": ">=",
    "In": "in",
    "NotIn": "not in",
    "Is": "is",
    "IsNot": "is not",
    "Plus": "+",
    "Minus": "-",
    "BitInvert": "~",
}
_MAY_GENERATE = (cst.Call, cst.GeneratorExp)
_LAZY = ("builtins.iter", "builtins.next", "itertools.cycle", "itertools.islice")
_BLIND = (Unknown, External)
_MAY_BE_BLIND = (*_BLIND, Choice)
_KEYWORDS = {"None": NONE, "True": TRUE, "False": FALSE}


def _name(it: Interpreter, node: cst.Name) -> Value:
    name, scope = node.value, it.frame.scope
    if name in scope.slots:
        return scope.slots[name].current(it)
    if name in _KEYWORDS:
        return _KEYWORDS[name]
    home = scope.home_of(name)
    found = home.slots.get(name)
    if found is None and name not in home.locals:
        return it.importer.unbound(scope.module, name)
    if it.memo.names is not None:
        it.memo.names.append((home, name, found))
    return Unknown() if found is None else found.current(it)


@lru_cache(maxsize=4096)
def _parse_literal(source: str) -> Value | None:
    if source[0] in "'\"" and "\\" not in source:
        quotes = 3 if source[:3] == source[0] * 3 and len(source) >= 6 else 1
        return Const(source[quotes:-quotes])
    try:
        # An invalid escape would make Python warn the user.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = ast.literal_eval(source)
    except (SyntaxError, ValueError):
        return None
    if isinstance(value, int) and value > arithmetic.LARGEST_NUMBER:
        return None
    if isinstance(value, str) and any("\ud800" <= letter <= "\udfff" for letter in value):
        return None  # Half of a surrogate pair, which no path and no parser takes.
    return Const(value) if isinstance(value, int | float | str) else None


def _literal(it: Interpreter, node: cst.Integer | cst.Float | cst.SimpleString) -> Value:
    return _parse_literal(node.value) or Unknown()


def _concatenated(it: Interpreter, node: cst.ConcatenatedString) -> Value:
    return it.binary("+", it.evaluate(node.left), it.evaluate(node.right))


def _formatted(it: Interpreter, node: cst.FormattedString) -> Value:
    template, values = "", []
    for part in node.parts:
        if isinstance(part, cst.FormattedStringExpression):
            values.append(it.evaluate(part.expression))
            spec = "".join(getattr(piece, "value", "*") for piece in part.format_spec or ())
            # A star makes the field one that is not followed.
            template += "{:*}" if part.conversion or part.equal else f"{{:{spec}}}"
        elif isinstance(part, cst.FormattedStringText):
            plain = _parse_literal(f"{node.start.replace('f', '')}{part.value} {node.end}")
            template += (text(plain) or "{:*} ")[:-1] if "\\" in part.value else part.value
    it.node = node
    return it.rows.formatted(it, template, values) or Unknown(sketches.filled(template, values))


def _attribute(it: Interpreter, node: cst.Attribute) -> Value:
    owner = it.evaluate(node.value)
    it.node = node
    name = node.attr.value
    if name in it.models.watched:
        it.models.watched[name](it)
    return it.attribute(owner, it.frame.scope.mangled(name) if name[0] == "_" else name)


def index_of(it: Interpreter, node: cst.Subscript) -> Value:
    parts: list[Value] = []
    for element in node.slice:
        part = element.slice
        if type(part) is cst.Slice:
            ends = (part.lower, part.upper, part.step)
            parts.append(Slice(*(NONE if end is None else it.evaluate(end) for end in ends)))
        elif type(part) is cst.Index:
            parts.append(Unknown() if part.star else it.evaluate(part.value))
    is_tuple = len(parts) > 1 or type(node.slice[0].comma) is cst.Comma
    return Seq(parts) if is_tuple else parts[0]


def _subscript(it: Interpreter, node: cst.Subscript) -> Value:
    owner, index = it.evaluate(node.value), index_of(it, node)
    it.node = node
    _note_if_blind(it, owner, index, *(index.items or () if type(index) is Seq else ()))
    item = it.item(owner, index)
    remarking.item_read(it, node, owner, index, item)
    return item


def _note_if_blind(it: Interpreter, *operands: Value) -> None:
    """It emits no event then, though it may be the very operation that it is at other times."""
    for operand in operands:
        if isinstance(operand, _BLIND) and not getattr(operand, "is_followed", False):
            it.trace.blind[it.node, it.root] = operand
        elif type(operand) is Choice:
            _note_if_blind(it, *alternatives(operand))


def call_of(
    it: Interpreter, node: cst.Call, *, discarded: bool = False, stored: bool = False
) -> Value:
    callee = it.evaluate(node.func)
    values: list[Value] = []
    plain: list[Value] = []
    keywords: dict[str, Value] = {}
    has_star = False
    for argument in node.args:
        if type(argument.value) in _MAY_GENERATE and (
            argument.star or _takes_all_items(it, callee)
        ):
            it.consumed.add(argument.value)
            if type(callee) is External and callee.name == "asyncio.run":
                it.awaited.add(argument.value)
        value = it.evaluate(argument.value)
        values.append(value)
        if argument.keyword is not None:
            keywords[argument.keyword.value] = value
        elif argument.star:
            has_star = True
        else:
            plain.append(value)
    it.node = node
    if isinstance(callee, _MAY_BE_BLIND):
        _note_if_blind(it, callee)
    remarking.called(it, callee, plain, keywords)
    if has_star:
        result = _expand_and_call(it, callee, node, values, discarded)
    else:
        result = it.call(callee, Call(plain, keywords, discarded=discarded))
    if stored and type(result) is Seq and result.kind == "view" and type(callee) is Bound:
        return _LiveView(callee)
    return kept(result) if type(result) is Seq and node not in it.consumed else result


@dataclass(frozen=True, slots=True, eq=False)
class _LiveView(Value):
    """A dict's keys, values or items under a name, which follow its later changes."""

    method: Bound

    def current(self, it: Interpreter) -> Value:
        return it.call(self.method, Call())


def _takes_all_items(it: Interpreter, callee: Value) -> bool:
    function = callee.function if type(callee) is Bound else callee
    if isinstance(function, External):
        return it.models.is_harmless(function.name)
    if isinstance(function, Class):
        return function.is_native
    return isinstance(function, Native) and function.name not in _LAZY


def _expand_and_call(
    it: Interpreter, callee: Value, node: cst.Call, values: list[Value], discarded: bool
) -> Value:
    tail: Sequence[Value] = ()
    call = Call(discarded=discarded)
    plain: list[Value] = []
    hidden: list[Value] = []
    for position, (argument, value) in enumerate(zip(node.args, values, strict=True)):
        if argument.keyword is not None:
            call.kwargs[argument.keyword.value] = value
        elif not argument.star:
            plain.append(value)
        elif isinstance(content := _content(it, value), Choice):
            # Keep apart a list of layers that ends in a sigmoid and one that does not.
            def with_one(one: Value, position: int = position) -> Value:
                chosen = Dict(one) if isinstance(one, Entries) else one
                changed = [*values[:position], chosen, *values[position + 1 :]]
                return _expand_and_call(it, callee, node, changed, discarded)

            return it.spread(content, with_one)
        elif argument.star == "**":
            entries = entries_of(it, value)
            call.kwargs.update((k, v.current(it)) for k, v in entries.by_name().items())
            if entries.rest is not None:
                call.more_kwargs = True
                hidden.append(entries.rest)
        else:
            items = it.iterate(value)
            if items.exact is not None:
                plain += [item.current(it) for item in items.exact]
                continue
            call.args = call.args if call.more_args else plain
            tail, plain, call.more_args = items.tail, [], True
            hidden.append(items.each())
    if call.more_args:
        call.tail = [*tail, *plain]
        hidden += plain
    else:
        call.args = plain
    call.hidden = hidden
    return it.call(callee, call)


def _content(it: Interpreter, value: Value) -> Value:
    return value.content.current(it) if isinstance(value, Container) else value


def _binary(it: Interpreter, node: cst.BinaryOperation) -> Value:
    left, right = it.evaluate(node.left), it.evaluate(node.right)
    it.node, op = node, SYMBOLS[type(node.operator).__name__]
    remarking.operated(it, op, left, right)
    return it.binary(op, left, right)


def _unary(it: Interpreter, node: cst.UnaryOperation) -> Value:
    operand = it.evaluate(node.expression)
    it.node = node
    if type(node.operator) is cst.Not:
        return it.spread(operand, lambda value: conditions.negate(it, value))
    op = SYMBOLS[type(node.operator).__name__]
    remarking.negated(it, operand)
    return it.spread(operand, lambda value: arithmetic.unary(it, op, value))


def _boolean(it: Interpreter, node: cst.BooleanOperation) -> Value:
    left, it.node = it.evaluate(node.left), node.left
    arms = (lambda: it.evaluate(node.right), lambda: left.current(it))
    return it.branch(left, *(arms if type(node.operator) is cst.And else arms[::-1]))


def _comparison(it: Interpreter, node: cst.Comparison) -> Value:
    return _chain(it, node, it.evaluate(node.left), node.comparisons)


def _chain(
    it: Interpreter, node: cst.Comparison, left: Value, targets: Sequence[cst.ComparisonTarget]
) -> Value:
    right = it.evaluate(targets[0].comparator)
    it.node, op = node, SYMBOLS[type(targets[0].operator).__name__]
    remarking.compared(it, op, left, right)
    result = it.compare(op, left, right)
    if len(targets) == 1:
        return result
    return it.branch(
        result, lambda: _chain(it, node, right.current(it), targets[1:]), lambda: FALSE
    )


def _conditional(it: Interpreter, node: cst.IfExp) -> Value:
    test, it.node = it.evaluate(node.test), node.test
    chosen = it.branch(test, lambda: it.evaluate(node.body), lambda: it.evaluate(node.orelse))
    if isinstance(test, Array) and isinstance(chosen, Array):
        it.node = node
        origin = it.origin(f"the values go through `{CODE}`", chosen.origin)
        return replace(chosen, elements=chosen.elements.because(origin))
    return chosen


def _items(it: Interpreter, node: cst.Tuple | cst.List | cst.Set) -> Seq:
    start: Seq | None = None
    plain: list[Value] = []
    for element in node.elements:
        if type(element) is cst.StarredElement:
            it.consumed.add(element.value)
            start = (start or Seq([])) + Seq(plain) + it.iterate(it.evaluate(element.value))
            plain = []
        else:
            plain.append(it.evaluate(element.value))
    if len(plain) > 1 and type(node) is not cst.Tuple:
        plain = _with_origins(it, node, plain)
    if start is None and len(plain) <= MOST_ITEMS:
        return Seq(plain)
    return ((start or Seq([])) + Seq(plain)).as_kind("tuple")


def _with_origins(it: Interpreter, node: cst.CSTNode, items: list[Value]) -> list[Value]:
    """Numbers written out in a list may be labels, so they remember the list."""
    if not all(isinstance(item, Const) and isinstance(item.value, int | float) for item in items):
        return items
    it.node = node
    origin = it.origin("the values are written out here")
    return [Const(i.value, i.origin or origin) for i in items if isinstance(i, Const)]


def as_set(it: Interpreter, items: Seq) -> List:
    if (exact := it.rows.as_set(items)) is not None:
        return exact
    items = classes_among(items) or items
    keys = [key_of(item) for item in items.exact or ()]
    if items.exact is not None and None not in keys:
        return List(Seq(dict(zip(keys, items.exact, strict=True)).values()), "set")
    count: Value | None = class_count(items)
    if isinstance(items.count, Unknown) and items.make is not None:
        # Two sets of the same list are equally long.
        count = items.count.derived.setdefault(("set", items.make), count or new_size())
    return List(Seq(None, make=items.each, count=count), "set")


def _dict(it: Interpreter, node: cst.Dict) -> Value:
    entries = Entries({})
    for element in node.elements:
        if isinstance(element, cst.DictElement):
            site = Site(it.frame.unit, element)
            key = named_value(site, it.evaluate(element.key), "the dict has the key")
            value = it.evaluate(element.value)
            wording = "the dict has"
            if isinstance(key, Const):
                wording = quoting.constant(key.value, "the dict maps {} to", wording)
            entries = entries.put(key, named_value(site, value, wording))
        else:
            entries = entries.updated(entries_of(it, it.evaluate(element.value)))
    return Dict(entries)


def _comprehend(
    it: Interpreter,
    node: cst.ListComp | cst.SetComp | cst.DictComp | cst.GeneratorExp,
    make: Callable[[], Value],
) -> Value:
    """A sequence, or one of two if its loop may have no item."""
    clause = node.for_in
    binds = ":=" in it.frame.unit.text and any(type(one) is cst.NamedExpr for one in walk(node))
    results = List(Seq([]))
    it.consumed.add(clause.iter)
    first = it.draws.items(it, clause.iter, LOOP, it.evaluate(clause.iter))

    def over(current: cst.CompFor, items: Seq) -> None:
        def accept(tests: Sequence[cst.CompIf]) -> None:
            if tests:
                test, it.node = it.evaluate(tests[0].test), tests[0].test
                it.branch(test, lambda: accept(tests[1:]), lambda: None)
            elif current.inner_for_in is not None:
                inner = current.inner_for_in
                over(inner, it.iterate(it.evaluate(inner.iter)))
            else:
                results.append(it, make())

        def body(item: Value) -> None:
            it.assign(current.target, item)
            accept(current.ifs)

        it.node = current.iter
        for_each(it, items, body, carries_state=binds)

    outer = it.frame.scope
    scope = it.frame.scope = Scope(outer.module, outer.closure() if outer.is_class else outer)
    scope.is_comprehension = True
    try:
        over(clause, first)
    finally:
        it.frame.scope = outer
        scope.has_ended = True

    def finished(content: Value) -> Seq:
        found = it.iterate(content)
        if found.is_rows:
            return found
        if found.items is not None:
            return Seq(found.items, has_gaps=first.has_gaps)
        is_one_for_one = not clause.ifs and clause.inner_for_in is None
        made = Seq(None, make=found.each, count=first.count if is_one_for_one else None)
        is_sifted = clause.ifs and clause.inner_for_in is None
        return all_different(made) if is_sifted and is_member(made.each(), first.count) else made

    contents = alternatives(results.content)
    if len(contents) == 2 and first.items is None and not clause.ifs:
        return it.spread(results.content, finished)
    return finished(results)


def _generator_expression(it: Interpreter, node: cst.GeneratorExp) -> Value:
    home = it.frame

    def run() -> Value:
        outer, it.frame = it.frame, home
        try:
            items = _comprehend(it, node, lambda: it.evaluate(node.elt))
            return it.iterate(items).as_kind("generator")
        finally:
            it.frame = outer

    if node in it.consumed:
        return run()
    home.scope.closure()
    home, it.node = Frame(home.unit, home.scope), node
    return kept(generate(it, run, is_used_at_once=False))


def _sequence_comprehension(it: Interpreter, node: cst.ListComp | cst.SetComp) -> Value:
    sieve = Sieve.of(it, node) if isinstance(node, cst.ListComp) else None

    def item() -> Value:
        if sieve is not None:
            sieve.note_kept()
        return it.evaluate(node.elt)

    items = _comprehend(it, node, item)
    if sieve is not None:
        return sieve.result(items)
    if isinstance(node, cst.SetComp):
        return as_set(it, it.iterate(items))
    return List(with_exclusions(it, node, items))


def _dict_comprehension(it: Interpreter, node: cst.DictComp) -> Value:
    def pair() -> Value:
        return Seq([it.evaluate(node.key), it.evaluate(node.value)])

    pairs = _comprehend(it, node, pair)
    it.node = node
    return dict_from_pairs(it, it.iterate(pairs))


def dict_from_pairs(it: Interpreter, pairs: Seq) -> Dict:
    if (exact := it.rows.from_pairs(it, pairs)) is not None:
        return exact
    if pairs.items is None:
        key, value = it.unpack(pairs.each(), 2)
        return Dict(from_pairs(it, key, value, pairs.count))
    entries = Entries({})
    for pair in pairs.items:
        entries = entries.put(*it.unpack(pair, 2))
    return Dict(entries)


def function_of(it: Interpreter, node: cst.FunctionDef | cst.Lambda) -> Function:
    params = node.params
    defaults = {
        param.name.value: it.evaluate(param.default)
        for param in (*params.posonly_params, *params.params, *params.kwonly_params)
        if param.default is not None
    }
    if counts := [value for value in defaults.values() if value.origin and integer(value)]:
        # The function may never be called in sight, and still put the number to use.
        it.emit(Escaped(counts, None, may_be_users_code=False))
    return Function(node, it.frame.unit, it.frame.scope, defaults)


def _walrus(it: Interpreter, node: cst.NamedExpr) -> Value:
    value = it.evaluate(node.value)
    inner = it.frame.scope
    # It binds in the scope around any comprehension.
    while it.frame.scope.is_comprehension and it.frame.scope.parent is not None:
        it.frame.scope = it.frame.scope.parent
    try:
        it.assign(node.target, value)
    finally:
        it.frame.scope = inner
    return value


def _await(it: Interpreter, node: cst.Await) -> Value:
    it.awaited.add(node.expression)
    return it.evaluate(node.expression)


def _yield(it: Interpreter, node: cst.Yield) -> Value:
    """A generator runs to its end at once, so its graphs say nothing about the order of steps."""
    if it.frame.on_yield is not None and not isinstance(node.value, cst.From):
        it.frame.on_yield(NONE if node.value is None else it.evaluate(node.value))
        return NONE
    it.frame.may_leave(it.loops)
    results = it.frame.yielded = it.frame.yielded or List(Seq([]))
    if isinstance(node.value, cst.From):
        it.consumed.add(node.value.item)
        items = it.iterate(it.evaluate(node.value.item)).map_arrays(on_some_paths)
        results.change(it, lambda earlier: earlier + items)
    else:
        value = NONE if node.value is None else it.evaluate(node.value)
        results.append(it, value.map_arrays(on_some_paths))
    loosen(it, it.frame.unsteady())
    return Unknown()


EVALUATORS: dict[type, Callable[[Interpreter, Any], Value]] = {
    cst.Name: _name,
    cst.Integer: _literal,
    cst.Float: _literal,
    cst.SimpleString: _literal,
    cst.ConcatenatedString: _concatenated,
    cst.FormattedString: _formatted,
    cst.Ellipsis: lambda it, node: Const(...),
    cst.Attribute: _attribute,
    cst.Subscript: _subscript,
    cst.Call: call_of,
    cst.BinaryOperation: _binary,
    cst.UnaryOperation: _unary,
    cst.BooleanOperation: _boolean,
    cst.Comparison: _comparison,
    cst.IfExp: _conditional,
    cst.Tuple: _items,
    cst.List: lambda it, node: List(_items(it, node)),
    cst.Set: lambda it, node: as_set(it, _items(it, node)),
    cst.Dict: _dict,
    cst.ListComp: _sequence_comprehension,
    cst.SetComp: _sequence_comprehension,
    cst.GeneratorExp: _generator_expression,
    cst.DictComp: _dict_comprehension,
    cst.Lambda: function_of,
    cst.NamedExpr: _walrus,
    cst.Yield: _yield,
    cst.Await: _await,
}
