"""Stand-ins for `dataclass` and `replace`, for all that is no public API.

Each method that `dataclass` writes is compiled at start-up, and a frozen instance is several times
slower to build. So these share one `__repr__`, get their other methods when those are first used,
and are frozen only for the type checker.
"""

from __future__ import annotations

import copy
import dataclasses
import reprlib
from collections.abc import Callable
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any, cast

__all__ = ["dataclass", "replace"]


def _is_plain(cls: Any) -> bool:
    """Whether its constructor does nothing to a copy but store values."""
    makes = any(not f.init and f.default_factory is not MISSING for f in dataclasses.fields(cls))
    return not (makes or cls.__dataclass_params__.frozen or hasattr(cls, "__post_init__"))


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


class _Unwritten:
    """Holds the place of a method, which `dataclass` then writes for a twin of the class."""

    def __init__(self, cls: type, name: str, **options: Any) -> None:
        self._cls, self._name, self._options = cls, name, options

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        cls = self._cls
        twin = dataclasses.make_dataclass(
            cls.__name__,
            [(field.name, field.type, copy.copy(field)) for field in dataclasses.fields(cls)],
            namespace={"__doc__": cls.__name__}
            | {name: None for name in ("__post_init__",) if hasattr(cls, name)},
            repr=False,
            **{"init": False, "eq": False, **self._options},
        )
        method = vars(twin)[self._name]
        setattr(cls, self._name, method)
        return method.__get__(instance, owner)


if TYPE_CHECKING:
    from dataclasses import dataclass, replace
else:
    _COPIERS = {}

    def dataclass(cls=None, /, *, frozen=False, eq=True, order=False, slots=False, **options):
        def build(cls):
            # Without a docstring, `dataclass` works one out from the signature.
            cls.__doc__ = cls.__doc__ or cls.__name__
            if "__repr__" not in vars(cls):
                cls.__repr__ = _shown
            own = set(vars(cls))
            cls = dataclasses.dataclass(
                cls, init=False, repr=False, eq=order, order=order, slots=slots, **options
            )
            if "__init__" not in own:
                # With slots, no class attribute holds the default of a field that is not given.
                is_needed = slots and not all(field.init for field in dataclasses.fields(cls))
                cls.__init__ = _Unwritten(cls, "__init__", init=True, slots=is_needed)
            if eq and "__eq__" not in own:
                cls.__eq__ = _Unwritten(cls, "__eq__", eq=True)
            if eq and "__hash__" not in own:
                cls.__hash__ = _Unwritten(cls, "__hash__", unsafe_hash=True) if frozen else None
            return cls

        return build if cls is None else build(cls)

    def replace(old, /, **changes):
        cls = type(old)
        copier = _COPIERS.get(cls)
        if copier is None:
            if not _is_plain(cls):
                return dataclasses.replace(old, **changes)
            copier = _COPIERS[cls] = _copier(cls)
        new = copier(old)
        for name in changes:
            setattr(new, name, changes[name])
        return new
