"""Each compact form of a column reads like the plain list that it stands for."""

import json
import random
import tracemalloc
from itertools import chain, compress
from math import inf

import pytest

from torchlint_assert.data.rows import list_operations, storage
from torchlint_assert.data.rows.columns import GONE, AllShares, Column, Hole, Unordered, shares_in
from torchlint_assert.data.rows.storing import TooLarge, stored
from torchlint_assert.domain.values import Unknown

FORMS = "plain stored taken strided repeated fixed merged added multiplied sliced fields converted"


def compact(values):
    return stored(json.loads(json.dumps(values)), inf, new_levels=inf)[0]


def drawn(chance, depth, count):
    """Rows of lists so deep, in a random form and as they are."""

    def one(depth):
        if not depth:
            return chance.choice(["a", "b", 300, 0, None])
        return [one(depth - 1) for _ in range(chance.randrange(3))]

    step = chance.choice(FORMS.split())
    if step == "strided":
        form, plain = drawn(chance, depth, 2 * count + 1)
        return storage.taken(form, range(1, len(plain), 2)), plain[1::2]
    if step == "repeated" and not depth:
        return storage.repeated("a", count), ["a"] * count
    if step == "fixed" and depth and count:
        items = [one(depth - 1) for _ in range(chance.randrange(3))]
        return list_operations.in_each_row(items, count), [items] * count
    if step == "multiplied" and depth:
        form, plain = drawn(chance, depth - 1, count)
        times = chance.choices(chance.choice([[-1, 0, 1, 3], [2]]), k=count)
        return list_operations.multiplied(form, times), [
            [item] * n for item, n in zip(plain, times, strict=True)
        ]
    if step == "sliced" and depth:
        form, plain = drawn(chance, depth, count)
        stretch = slice(*chance.choices([None, -2, -1, 0, 1, 5], k=2))
        return list_operations.sliced(form, stretch), [row[stretch] for row in plain]
    if step == "taken":
        form, plain = drawn(chance, depth, count + 2)
        picks = chance.choices(range(len(plain)), k=count)
        return storage.taken(form, picks), [plain[n] for n in picks]
    if step == "merged":
        flags = bytes(chance.choices([0, 1], k=count))
        (a, first), (b, second) = (drawn(chance, depth, flags.count(n)) for n in (0, 1))
        return storage.Merged(a, b, flags), [(second if f else first).pop(0) for f in flags]
    if step == "added" and depth:
        (a, first), (b, second) = (drawn(chance, depth, count) for _ in "ab")
        return list_operations.concatenated(a, b), [
            x + y for x, y in zip(first, second, strict=True)
        ]
    if step == "fields" and depth:
        (a, first), (b, second) = (drawn(chance, depth - 1, count) for _ in "ab")
        return storage.Fields(list, {0: a, 1: b}), [*map(list, zip(first, second, strict=True))]
    if step == "converted" and depth:
        form, plain = drawn(chance, depth, count)
        return storage.Converted(form, Unordered), plain
    plain = [one(depth) for _ in range(count)]
    return (list(plain) if step == "plain" else compact(plain)), plain


@pytest.mark.parametrize("most_copied", [0, inf])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_every_form_reads_like_its_list(depth, most_copied, monkeypatch):
    monkeypatch.setattr(storage, "_MOST_COPIED", most_copied)
    monkeypatch.setattr(list_operations, "_FEWEST_ITEMS", most_copied)
    for seed in range(400):
        chance = random.Random(seed)
        form, plain = drawn(chance, depth, 6)
        flags = bytes(chance.choices([0, 1], k=6))
        column, left = Column(form).only(flags), list(compress(plain, flags))
        assert list(storage.copies(form)) == list(form) == [form[n] for n in range(-6, 0)] == plain
        assert form[1:5] == plain[1:5]
        assert list(storage.each_type(form)) == list(map(type, form))
        assert list(column.values) == [v if f else GONE for v, f in zip(plain, flags, strict=True)]
        assert list(column.take([5, 0, 0]).values) == [column.values[n] for n in (5, 0, 0)]
        assert column.kinds == set(map(type, column.present))
        assert {*map(repr, storage.sample(column.present))} == {*map(repr, left)}
        assert column.truthy == sum(1 << n for n in range(6) if flags[n] and plain[n])
        if depth:
            assert storage.distinct_lengths(column.present) == set(map(len, left))
            items, owners = column.flattened()
            assert list(items.values) == items.values[:] == list(chain(*left))
            assert list(owners) == owners[:] == [n for n in range(6) if flags[n] for _ in plain[n]]
            filled = Column(form).only(bytes(map(bool, plain)))
            for key in (0, -1):
                assert list(filled.child(key).present) == [row[key] for row in plain if row]


def test_a_container_is_one_object_however_it_is_reached():
    records = compact([{"ids": [1, 2]}, {"ids": [1, 2]}, {"ids": []}])
    column = Column(records)
    assert records[0] is not records[1]
    assert column.only(b"\0\1\1").present[0] is column.take([1]).values[0] is records[1]
    assert column.child("ids").values[1] is records[1]["ids"]
    grids = compact([[[1], [2]], [[3]]])
    assert list_operations.concatenated(grids, grids)[1][1] is grids[1][0]


@pytest.mark.parametrize(
    "late", [1.0, True, [1], {"b": 1, "a": 1}, {"a": 1}, {"a": True, "b": [2.0]}, None]
)
@pytest.mark.parametrize("early", [1, [True], {"a": 1, "b": 1}])
def test_a_late_row_of_another_kind_is_kept_as_it_is(early, late):
    values = [early] * 600 + [late, early]
    assert repr(list(compact(values))) == repr(values)


def test_codes_widen_as_values_come():
    values = [*range(70_000), 5]
    assert list(stored(values, inf)[0]) == values


def test_rows_with_one_text_do_not_share_a_new_list():
    lists = Column(compact(["a b", "a b"])).map("split", str.split).values
    assert lists[0] == lists[1]
    assert lists[0] is not lists[1]


def test_a_row_twice_does_not_make_up_for_one_that_is_left_out():
    hole = Hole(Unknown(), 3)
    for shares in (hole.shares(), AllShares(hole)):
        assert shares_in(shares) == {hole: 3}
        assert shares_in(storage.taken(shares, [0, 0, 1]))[hole] < 3


def test_words_take_a_few_bytes_each():
    texts = [" ".join(f"w{(row + n) % 999}" for n in range(100)) for row in range(2000)]
    tracemalloc.start()
    try:
        words, reckoned = stored(map(str.split, texts), inf)
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert words[7] == texts[7].split()
    assert taken / 2 < reckoned < 2 * taken < 8 * 200_000


def test_storing_stops_when_the_room_is_used():
    with pytest.raises(TooLarge):
        stored(map(str, range(10**12)), 100_000)
