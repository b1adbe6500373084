"""TLA310: by the program's own names, a table has the size that is meant for another."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from torchlint_assert.domain.events import Trace
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.provenance import CODE, Origin
from torchlint_assert.domain.values import Value, integer, is_same
from torchlint_assert.fixes import syntax
from torchlint_assert.fixes.editing import last_name
from torchlint_assert.immutable import replace
from torchlint_assert.models.events import TableBuilt
from torchlint_assert.project.source import walk
from torchlint_assert.rules.beliefs import size_names, subjects
from torchlint_assert.rules.beliefs.belief import are_exclusive
from torchlint_assert.rules.beliefs.size_names import Holder, Step, names_in
from torchlint_assert.rules.beliefs.subjects import Contrast, particular, things
from torchlint_assert.rules.beliefs.tables import OpenTable, open_tables
from torchlint_assert.rules.judgement import Judgement, Rule
from torchlint_assert.rules.outcome import Kind, Outcome

_SHARING = re.compile(r"(?i)share|joint|tie|same")


class _Table(NamedTuple):
    built: TableBuilt
    holders: Sequence[Holder]
    steps: Sequence[Step]

    @property
    def source(self) -> Step | None:
        return next((step for step in reversed(self.steps) if step.names), None)


class _Purpose(NamedTuple):
    """What a table is for, and the name that says so."""

    thing: str
    name: str
    after: int
    """The first of the size's steps that it speaks of."""


class _Mixup(NamedTuple):
    step: Step
    message: str
    right: str


def check(trace: Trace) -> Iterator[Judgement]:
    undecided = open_tables(trace)
    tables = {
        built: _Table(built, size_names.holders(built), size_names.steps(built))
        for built in (trace.of(TableBuilt) if undecided else ())
    }
    others, reported = list(tables.values()), set()
    misnamed = [_misnamed(trace, tables[one.built], one, others) for one in undecided]
    for one, named in zip(undecided, misnamed, strict=True):
        mixup = named if any(misnamed) else _doubled(tables[one.built], others)
        if mixup is None:
            continue
        # Two arguments that have changed places are one mistake.
        place = next(n for n in syntax.ancestors(mixup.step.site) if _is_statement(n))
        key = place if named else mixup.right, one.built.at.root
        if key not in reported:
            reported.add(key)
            yield Judgement(
                replace(one.built.at, site=mixup.step.site),
                Outcome.WARNING,
                mixup.message,
                [Origin(one.built.at.site, f"the table is `{CODE}`"), one.built.rows.origin],
                f"take the size from `{mixup.right}`, unless the two share their ids",
            )


def _is_statement(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BaseSmallStatement | cst.BaseCompoundStatement)


def _purpose(table: _Table, contrast: Contrast) -> _Purpose | None:
    """The layers' names decide. Without them, the name that the size has nearest the table does."""
    spoken = [(holder, _things_held(holder, contrast)) for holder in table.holders]
    if len({thing for _, found in spoken for thing in found}) > 1:
        return None
    for holder, found in spoken:
        # A `user_history` or a `UserEncoder` may well look up items.
        if found and all(word in contrast for word in particular(holder.name)):
            after = sum(step.depth < holder.depth for step in table.steps)
            return _Purpose(min(found), holder.name.removeprefix("self_"), after)
    for position, step in enumerate(table.steps):
        if found := things(step.spelled, contrast):
            if len(found.union(*(held for _, held in spoken))) > 1:
                return None
            return _Purpose(min(found), _telling(step, contrast), position + 1)
    return None


def _things_held(holder: Holder, contrast: Contrast) -> set[str]:
    own = set(subjects.words(holder.name)) - subjects.ENDS
    return {contrast[word] for word in own if word in contrast}


def _telling(step: Step, contrast: Contrast) -> str:
    return next(name for name in step.names if things(name, contrast))


def _contrasts(table: _Table, others: Sequence[_Table]) -> Iterator[Contrast]:
    """The customary ones, and those between what this program names its sizes for."""
    yield from subjects.CONTRASTS
    own = _subject(table)
    for word in dict.fromkeys(map(_subject, others)) if own else ():
        if word and word != own and not any(own in c and word in c for c in subjects.CONTRASTS):
            yield {own: own, word: word}


def _subject(table: _Table) -> str:
    found = next(filter(None, (particular(step.spelled) for step in table.steps)), [])
    return found[0] if len(found) == 1 and found[0] not in subjects.ENDS else ""


def _misnamed(
    trace: Trace, table: _Table, open_table: OpenTable, others: Sequence[_Table]
) -> _Mixup | None:
    beside = (other for other in others if other.built.at.root is table.built.at.root)
    sized_apart = [other for other in beside if other.source != table.source]
    for contrast in _contrasts(table, others):
        purpose = _purpose(table, contrast)
        step = purpose and _turn(table.steps[purpose.after :], contrast, purpose.thing)
        if purpose is None or step is None:
            continue
        name = _telling(step, contrast)
        right = _counterpart(trace, table, step, contrast, purpose.thing)
        if (
            right is None
            or _gets_ids_of(open_table, things(name, contrast), contrast)
            or _would_do(table, step, name, right)
            or (contrast is subjects.DIRECTION and _is_way_back(table, purpose, others))
            or (contrast is subjects.ANY_VOCABULARY and right in _used_by(sized_apart))
        ):
            continue
        message = (
            f"`{purpose.name}` takes its size from `{name}`, though the program has `{right}`: "
            "the table has too few rows if that one is larger"
        )
        return _Mixup(step, message, right)
    return None


def _turn(steps: Sequence[Step], contrast: Contrast, thing: str) -> Step | None:
    """The step from which on the size is named only for something else."""
    turn = None
    for step in reversed(steps):
        found = things(step.spelled, contrast)
        if thing in found or len(found) > 1:
            break
        turn = step if found else turn
    return turn


def _counterpart(
    trace: Trace, table: _Table, step: Step, contrast: Contrast, thing: str
) -> str | None:
    """The name that would fit, if it can be reached from there."""
    name, scope = _telling(step, contrast), table.built.calls[step.depth].scope
    if name == step.names[0]:
        known = {*scope.locals, *scope.slots, *(scope.parent.slots if scope.parent else ())}
    elif step.names[:2] == ["self", name]:
        known = set(re.findall(r"\w+", step.site.unit.text))  # Another file's class is no guide.
    else:
        known = set(re.findall(r"\w+", " ".join((*trace.code, *trace.settings))))
    fitting = (one for one in known if subjects.is_counterpart(name, one, contrast, thing))
    # `n_src = n_tgt` is no evidence that there are two.
    passed = {one for before in table.steps if before.depth == step.depth for one in before.names}
    return min(set(fitting) - passed, default=None)


def _gets_ids_of(table: OpenTable, given: set[str], contrast: Contrast) -> bool:
    """Then the table's name is odd, and its size right."""
    calls = {use.at.site.node for use in table.uses}
    passed = (node.args[0].value for node in calls if type(node) is cst.Call and node.args)
    names = (one.value for node in passed for one in walk(node) if type(one) is cst.Name)
    return any(_things_held(Holder(name, 0), contrast) == given for name in names)


def _would_do(table: _Table, step: Step, name: str, right: str) -> bool:
    """Whether the program shows or says that the other size is no larger."""
    call = table.built.calls[step.depth]
    theirs = [right if one == name else one for one in step.names]
    given, other = _value(table, step, step.names), _value(table, step, theirs)
    if given is not None and other is not None:
        have, need = integer(given), integer(other)
        if is_same(given, other) or (have is not None and need is not None and need <= have):
            return True
    tests = [
        node.test
        for site in (step.site, *(one.site for one in table.built.calls))
        for node in syntax.ancestors(site)
        if type(node) is cst.If or type(node) is cst.IfExp
    ]
    if any(_SHARING.search(word) for test in tests for word in _spelled_in(test)):
        return True
    nodes = (site.node for site in syntax.sites(call.site.unit.source))
    compared = (
        (names_in(node.left), names_in(node.comparisons[0].comparator))
        for node in nodes
        if type(node) is cst.Comparison
    )
    ours = list(step.names)
    if any(pair in ((ours, theirs), (theirs, ours)) for pair in compared):
        return True
    return any(
        {name, right} <= {*names_in(one.target), *names_in(one.value.node)}
        for one in size_names.assignments(call)
        if one.value and one.value != step.site
    )


def _spelled_in(node: cst.CSTNode) -> set[str]:
    return {name for one in walk(node) for name in names_in(one)}


def _value(table: _Table, step: Step, names: Sequence[str]) -> Value | None:
    """That of the variable and its attributes, as far as they are plain ones."""
    value = table.built.calls[step.depth].scope.find(names[0])
    for name in names[1:]:
        if not isinstance(value, Instance) or name not in value.slots:
            return value if name == names[-1] and not particular(name) else None
        value = value.slots[name]
    return value


def _is_way_back(table: _Table, purpose: _Purpose, others: Sequence[_Table]) -> bool:
    """A program may build the same model for both directions."""
    return any(
        other.built.at.site == table.built.at.site
        and other.built.at.root is table.built.at.root
        and not are_exclusive(other.built.at, table.built.at)
        and _purpose(other, subjects.DIRECTION) == purpose
        and not _turn(other.steps[purpose.after :], subjects.DIRECTION, purpose.thing)
        for other in others
    )


def _doubled(table: _Table, others: Sequence[_Table]) -> _Mixup | None:
    """Tables for two things have one vocabulary's size, and its twin sizes nothing."""
    step = table.source
    if step is None or not subjects.is_of_vocabulary(step.spelled):
        return None
    alike = [o for o in others if o.source and o.source.names == step.names and o is not table]
    pairs = [(_purpose(table, c), _purpose(o, c)) for o in alike for c in subjects.CONTRASTS]
    pair = next(((a, b) for a, b in pairs if a and b and a.thing != b.thing), None)
    used = _used_by(others)
    for name, twin in _twins(table, step) if pair else ():
        if pair and twin not in used and not _would_do(table, step, name, twin):
            message = (
                f"`{pair[0].name}` and `{pair[1].name}` both take their size from `{name}`, and no "
                f"table takes that of `{twin}`: one has too few rows if that is larger"
            )
            return _Mixup(step, message, twin)
    return None


def _used_by(tables: Sequence[_Table]) -> set[str]:
    return {name for table in tables for step in table.steps for name in step.names}


def _twins(table: _Table, step: Step) -> Iterator[tuple[str, str]]:
    """The variable that a step reads, with each that is built and named like it."""
    made = [
        (names[-1], one, last_name(call.func))
        for one in size_names.assignments(table.built.calls[step.depth])
        if (names := names_in(one.target))
        and type(call := getattr(one.statement.node, "value", None)) is cst.Call
    ]
    for name, one, maker in made:
        if name not in step.names or not particular(name):
            continue
        for twin, other, other_maker in made:
            ours, theirs = subjects.words(name), subjects.words(twin)
            is_alike = len(ours) == len(theirs) and len(set(ours) - set(theirs)) == 1
            is_apart = particular(twin) not in ([], particular(name))
            is_sibling = len(ours) > 1 or other.statement != one.statement
            if maker == other_maker and is_alike and is_apart and is_sibling:
                yield name, twin


RULE = Rule("TLA310", check, Kind.IDS, is_of_beliefs=True)
