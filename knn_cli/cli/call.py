"""What a command function says of its options, and learns of how it was called."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace

from knn_cli.flags import refuse
from knn_cli.plain_data import plain_data


class Without:
    """Marks the fields of a group that a command does not take."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def takes(self, name: str) -> bool:
        return name not in self.names


class Only(Without):
    def takes(self, name: str) -> bool:
        return name in self.names


@plain_data
class Call:
    """Which options were typed, and so are errors if they can have no effect."""

    typed: Collection[str]

    def dropping[G](self, group: G, reasons: Mapping[str, str]) -> G:
        """The group without options that can have no effect; typing one is an error."""
        refuse({name: reason for name, reason in reasons.items() if name in self.typed})
        defaults = {f.name: f.default for f in fields(group) if f.name in reasons}  # type: ignore[arg-type]
        return replace(group, **defaults)  # type: ignore[type-var]
