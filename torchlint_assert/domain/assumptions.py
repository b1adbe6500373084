"""What the analysis takes for granted because it is nearly always so.

Code that needs one asks `Interpreter.assumes`, and does the safe thing if it is refused. The proof
run refuses them, so no error and no "in range" rests on one.
"""

from __future__ import annotations

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from torchlint_assert.domain.provenance import CODE, Origin
from torchlint_assert.immutable import dataclass
from torchlint_assert.project.source import Site


@dataclass(frozen=True, slots=True, eq=False)
class Assumption:
    premise: str
    """Worded to follow "if"."""
    evidence: str
    """What to say of the place that needs it."""
    is_seen_afterwards: bool = False
    """Whether it shows only later which places need it, so that a first run must find them."""


class OfAbsentFile(Assumption):
    """What a file that is not there holds. Every finding that rests on it names it."""

    __slots__ = ()


class AsPublished(OfAbsentFile):
    """A file that is not there holds the well-known dataset that its path names."""

    __slots__ = ()


LOOP_RUNS = Assumption("a loop of unknown length runs at all", "this loop may have no item")
TENSOR_UNCHANGED = Assumption(
    "a call that is not followed leaves its tensors as they are",
    f"`{CODE}` could change the values in place",
)
CALLBACK_ONLY_READS = Assumption(
    "a function that is called out of sight only reads what it names",
    f"`{CODE}` may call it",
)
NOTHING_KEPT = Assumption(
    "code that is not followed leaves alone what it was given earlier",
    f"`{CODE}` could change it",
)
NO_HIDDEN_CALL = Assumption(
    "a method that Python or a library calls by itself changes nothing", "this may run out of sight"
)
NO_HIDDEN_ALIAS = Assumption(
    "a write to a library's result leaves alone what that was made from",
    f"`{CODE}` may change more than it names",
)
IMPORT_CHANGES_NOTHING = Assumption(
    "a module that is loaded by an unknown name changes nothing", f"`{CODE}` is not followed"
)
WEIGHTS_KEEP_THEIR_SHAPE = Assumption(
    "code that is not followed leaves the shapes of weights as they are",
    f"`{CODE}` could replace them",
)
FILE_UNCHANGED = Assumption(
    "a call that is not followed leaves the file as it is", f"`{CODE}` is given its path"
)
DEFINITION_UNCHANGED = Assumption(
    "a decorator, base class or metaclass that is not followed changes nothing",
    f"`{CODE}` is not followed",
)
GENERATOR_RUNS_AT_ONCE = Assumption(
    "a generator gives what it would if it ran to its end at once",
    "this generator runs only as its items are taken",
)
COROUTINE_RUNS_AT_ONCE = Assumption(
    "a coroutine does what it would if it ran to its end at once",
    "this coroutine is not awaited where it is made",
)
NOTHING_SWALLOWED = Assumption(
    "a context manager that is not followed swallows no exception", f"`{CODE}` is not followed"
)
GENERATOR_INPUTS_STAY = Assumption(
    "what the loop changes makes no difference to its generator",
    "this generator goes on after each pass of the loop",
    is_seen_afterwards=True,
)
MODULE_BY_NAME = Assumption(
    "an import means the project's module of that name",
    "this module is not on the search path, and the project has one of its name",
)
TABLE_BY_NAME = OfAbsentFile(
    "a missing table is the project's one file of that name",
    "this file is not there, and the project has one of its name",
)
COPY_IS_UNEDITED = Assumption(
    "the project's copy of a library works as the library does",
    "this imports a copy of a library, which is not read unless you name it",
)
TUPLE_IS_PLAIN = Assumption(
    "a tuple is of no subclass", f"`{CODE}` would differ for a library's own kind of tuple"
)
IMPORT_SUCCEEDS = Assumption("an optional import succeeds", "this import has a fallback")
STAR_IMPORT_HIDES_NOTHING = Assumption(
    "a star import changes the meaning of no name", "the names that this imports are not known"
)
TOP_TO_BOTTOM = Assumption(
    "the notebook is run from top to bottom", "this cell was last run out of order"
)
LENGTH_COVERS_SAMPLES = Assumption(
    "the dataset's length covers all its samples", "the length of this dataset is not known"
)
SEVERAL_SAMPLES = Assumption(
    "a batch has more than one sample", f"`{CODE}` also drops the axis of a batch of one"
)
INPUT_IS_A_BATCH = Assumption(
    "a tensor of unknown rank is a batch", f"the rank of the tensor in `{CODE}` is not known"
)
USUAL_RANK = Assumption(
    "a tensor of unknown rank has the usual one", f"the rank of the tensor in `{CODE}` is not known"
)
FIRST_SIZE_IS_THE_BATCH = Assumption(
    "the first size of a reshape is the batch's", f"`{CODE}` is given a size that is not known"
)
SQUEEZED_SIZE_IS_ONE = Assumption(
    "the axis that is squeezed has size 1", f"the size that `{CODE}` drops is not known"
)
UNSEEN_ARGUMENTS_ARE_HANDLED = Assumption(
    "arguments that are not known include none that a stub leaves out",
    "this call is given arguments that are not known",
)


class Reliance(NamedTuple):
    assumption: Assumption
    site: Site

    @property
    def origin(self) -> Origin:
        return Origin(self.site, self.assumption.evidence, maker=self.assumption)


class Everything:
    """All reliances, to refuse. One that is seen afterwards counts if a first run made it."""

    def __init__(self, made: Container[Reliance]) -> None:
        self._made = made

    def __contains__(self, reliance: object) -> bool:
        assert isinstance(reliance, Reliance)
        return not reliance.assumption.is_seen_afterwards or reliance in self._made


class Moment(NamedTuple):
    part: str
    """The uncalled definition that is being tried, or "" in the program's own run."""
    step: int


class Assumptions:
    """Those of one run of the analysis."""

    def __init__(
        self,
        refused: Container[Reliance] = (),
        parts: Container[str] | None = None,
        *,
        grants_bounds: bool = True,
        given: Container[Reliance] = (),
    ) -> None:
        self._given = given
        """They are known to hold wherever this run's verdicts are of use."""
        self._grants_bounds = grants_bounds
        self.refused = refused
        self.parts = parts
        """The only uncalled definitions to try, in a run that is for some verdicts alone."""
        self.made: dict[Reliance, bool] = {}
        """In order, each with whether bounds rest on it too, and not only witnesses."""
        self.modules: dict[Reliance, Path] = {}
        """For each import by name, the file or the package's folder that it was taken to mean."""
        self._first: dict[Reliance, dict[str, int]] = {}

    def grant(self, reliance: Reliance, now: Moment, *, for_bounds: bool) -> bool:
        if reliance in self._given:
            return True
        if reliance in self.refused:
            return False
        if for_bounds and not self._grants_bounds and reliance.assumption not in _NOTED_AFTERWARDS:
            return False
        self.made[reliance] = for_bounds or self.made.get(reliance, False)
        self._first.setdefault(reliance, {}).setdefault(now.part, now.step)
        return True

    def may_affect(self, reliance: Reliance, moment: Moment) -> bool:
        """Each try of a definition starts from where the program's own run ended."""
        is_late = reliance.assumption in _NOTED_AFTERWARDS
        first = self._first[reliance]
        return any(
            part in first and (is_late or first[part] <= moment.step) for part in ("", moment.part)
        )


_NOTED_AFTERWARDS = (GENERATOR_RUNS_AT_ONCE, GENERATOR_INPUTS_STAY, LOOP_RUNS)
"""The code that needs them has run by then, so only another run can do without them."""
