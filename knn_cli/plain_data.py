"""`@plain_data`, a decorator for immutable dataclasses that are quick to define."""

import reprlib
from dataclasses import dataclass, field, fields
from typing import Any, dataclass_transform


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def plain_data[T](cls: type[T]) -> type[T]:
    """Make a dataclass that is equal only to itself, and that mypy treats as frozen.

    Python itself does not forbid changing it. `dataclass` compiles every method that it adds while
    the program starts, and sixty frozen classes would take a tenth of a small job's time. So this
    decorator compiles only `__init__`, and all the classes share one `__repr__`.
    """
    cls.__repr__ = _fields_repr  # type: ignore[method-assign]
    return dataclass(cls, eq=False, repr=False)


def _fields_repr(self: Any) -> str:
    names = (attribute.name for attribute in fields(self))
    shown = (f"{name}={reprlib.repr(getattr(self, name))}" for name in names)
    return f"{type(self).__name__}({', '.join(shown)})"
