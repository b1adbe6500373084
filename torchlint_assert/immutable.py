"""Stand-ins for `dataclass` and `replace`, for all that is no public API.

Each method that `dataclass` writes is compiled at start-up, and a frozen instance is several times
slower to build. So these share one `__repr__`, and are frozen only for the type checker.
"""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Callable
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any, cast

__all__ = ["dataclass", "replace"]


def _copier(cls: type) -> Callable[[Any], Any]:
    """A function with a line for each field, which is far quicker than a loop, or `__init__`."""
    fields = dataclasses.fields(cls)
    # As with `dataclasses.replace`, a field that `__init__` does not take starts afresh.
    afresh = {f.name: f.default for f in fields if not f.init and f.default is not MISSING}
    lines = [
        "new = blank(cls)",
        *(f"new.{field.name} = old.{field.name}" for field in fields if field.init),
        *(f"new.{name} = afresh[{name!r}]" for name in afresh),
        "return new",
    ]
    names: dict[str, Any] = {"cls": cls, "blank": object.__new__, "afresh": afresh}
    exec(f"def copy(old): {'; '.join(lines)}", names)
    return cast("Callable[[Any], Any]", names["copy"])


@reprlib.recursive_repr()
def _shown(self: Any) -> str:
    names = (field.name for field in dataclasses.fields(self) if field.repr)
    values = ", ".join(f"{name}={getattr(self, name, ...)!r}" for name in names)
    return f"{type(self).__name__}({values})"


if TYPE_CHECKING:
    from dataclasses import dataclass, replace
else:
    _COPIERS = {}

    def dataclass(cls=None, /, *, frozen=False, eq=True, **options):
        def build(cls):
            # Without a docstring, `dataclass` works one out from the signature.
            cls.__doc__ = cls.__doc__ or cls.__name__
            if "__repr__" not in vars(cls):
                cls.__repr__ = _shown
            is_hashed = eq and frozen and "__hash__" not in vars(cls)
            return dataclasses.dataclass(cls, repr=False, eq=eq, unsafe_hash=is_hashed, **options)

        return build if cls is None else build(cls)

    def replace(old, /, **changes):
        cls = type(old)
        copier = _COPIERS.get(cls)
        if copier is None:
            if cls.__dataclass_params__.frozen or hasattr(cls, "__post_init__"):
                return dataclasses.replace(old, **changes)
            copier = _COPIERS[cls] = _copier(cls)
        new = copier(old)
        for name in changes:
            setattr(new, name, changes[name])
        return new
