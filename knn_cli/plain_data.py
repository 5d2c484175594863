"""The decorator for plain data."""

from dataclasses import dataclass, field
from typing import dataclass_transform


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def plain_data[T](cls: type[T]) -> type[T]:
    """A dataclass that is equal only to itself. mypy forbids changing it; Python does not.

    Every method that `dataclass` adds is compiled as the program starts. A frozen one has six, and
    sixty such classes take a tenth of a small job's time; this adds only `__init__`.
    """
    return dataclass(cls, eq=False, repr=False)
