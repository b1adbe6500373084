"""The stand-ins for `dataclass` and `replace` must act as the real ones do."""

import dataclasses
from dataclasses import field

import pytest

from torchlint_assert import immutable


@pytest.fixture(params=[dataclasses, immutable], ids=["real", "ours"])
def module(request):
    return request.param


@pytest.mark.parametrize("slots", [False, True])
def test_a_subclass_may_be_used_before_its_base(module, slots):
    @module.dataclass(frozen=True, slots=slots)
    class Base:
        size: int
        note: str = field(default="", compare=False)

    class Plain(Base):
        pass

    @module.dataclass(frozen=True, slots=slots)
    class Wider(Base):
        depth: int = field(default=2, kw_only=True)

    assert len({Wider(1), Wider(1, "a"), Wider(1, depth=3), Plain(1), Base(1), Base(1, "b")}) == 4
    assert module.replace(Wider(1, "a"), depth=5) == Wider(1, depth=5)
    assert type(module.replace(Plain(1), size=2)) is Plain
    with pytest.raises(TypeError):
        Wider(1, "a", 3)


@pytest.mark.parametrize("slots", [False, True])
def test_a_copy_starts_afresh_where_the_constructor_takes_no_value(module, slots):
    @module.dataclass(slots=slots)
    class Row:
        cells: list = field(default_factory=list)
        cached: object = field(default=None, init=False)
        notes: list = field(default_factory=list, init=False)

    row = Row()
    assert (row.cached, row.cells is Row().cells) == (None, False)
    row.cached, row.notes = 1, [2]
    copy = module.replace(row)
    assert (copy.cells is row.cells, copy.cached, copy.notes) == (True, None, [])
    with pytest.raises(TypeError):
        hash(row)


def test_a_copy_is_checked_as_a_new_one_is(module):
    @module.dataclass(frozen=True)
    class Width:
        size: int

        def __post_init__(self):
            if self.size < 0:
                raise ValueError("negative")

    with pytest.raises(ValueError, match="negative"):
        module.replace(Width(1), size=-1)
