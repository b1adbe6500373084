"""One Python value for each row of a file, so that code over many rows is interpreted once.

A `Column` holds plain values, and a `Walk` is one traversal of them. `lift` makes the abstract
value that stands for each row of a walk, and `lower` goes back. A condition on such a value is a
mask of rows on the path. `loops` runs a body for all rows at once, and replays what it stored.
"""

from torchlint_assert.data.places import Entry, Line, Parts, Place
from torchlint_assert.data.rows.access import (
    Found,
    failure,
    forget_if_changed,
    found,
    letters,
    mapped,
    plain,
    sequence,
    value_of,
)
from torchlint_assert.data.rows.aggregates import as_set, detached, reduced
from torchlint_assert.data.rows.classes import numbered_classes
from torchlint_assert.data.rows.columns import (
    Column,
    Members,
    Unordered,
    Wrapped,
    members,
    wrappers,
)
from torchlint_assert.data.rows.container_notes import (
    collected,
    describe_change,
    fetched,
    measured,
    note_change,
    presence,
)
from torchlint_assert.data.rows.ledger import has_rows
from torchlint_assert.data.rows.lifting import Cell, lift, lift_one
from torchlint_assert.data.rows.loops import for_each_row, takes
from torchlint_assert.data.rows.lowering import exactly, walks_in, zipped
from torchlint_assert.data.rows.mappings import Keyed, from_pairs
from torchlint_assert.data.rows.on_demand import Promise
from torchlint_assert.data.rows.operators import (
    apply,
    binary,
    compare,
    computed,
    formatted,
    is_per_row,
    joined,
    looked_up,
    subscript,
    test,
)
from torchlint_assert.data.rows.sequences import Nested, RowSeq

__all__ = [
    "Cell",
    "Column",
    "Entry",
    "Found",
    "Keyed",
    "Line",
    "Members",
    "Nested",
    "Parts",
    "Place",
    "Promise",
    "RowSeq",
    "Unordered",
    "Wrapped",
    "apply",
    "as_set",
    "binary",
    "collected",
    "compare",
    "computed",
    "describe_change",
    "detached",
    "exactly",
    "failure",
    "fetched",
    "for_each_row",
    "forget_if_changed",
    "formatted",
    "found",
    "from_pairs",
    "has_rows",
    "is_per_row",
    "joined",
    "letters",
    "lift",
    "lift_one",
    "looked_up",
    "mapped",
    "measured",
    "members",
    "note_change",
    "numbered_classes",
    "plain",
    "presence",
    "reduced",
    "sequence",
    "subscript",
    "takes",
    "test",
    "value_of",
    "walks_in",
    "wrappers",
    "zipped",
]
