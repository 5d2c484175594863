"""The decorator for plain data."""

import reprlib
from dataclasses import dataclass, field, fields
from typing import Any, dataclass_transform


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def plain_data[T](cls: type[T]) -> type[T]:
    """A dataclass that is equal only to itself. mypy forbids changing it; Python does not.

    `dataclass` compiles each method that it adds as the program starts, and sixty frozen classes
    would take a tenth of a small job's time. So this compiles only `__init__`.
    """
    cls.__repr__ = _fields_repr  # type: ignore[method-assign]
    return dataclass(cls, eq=False, repr=False)


def _fields_repr(self: Any) -> str:
    shown = (f"{each.name}={reprlib.repr(getattr(self, each.name))}" for each in fields(self))
    return f"{type(self).__name__}({', '.join(shown)})"
