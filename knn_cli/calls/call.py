"""`Call`, which says how a command was called, and the marks for the options that it takes."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from knn_cli.calls.session import OpenSession
from knn_cli.flags import refuse
from knn_cli.plain_data import plain_data


class Without:
    """Marks the fields of a group that a command does not take."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def takes(self, name: str) -> bool:
        return name not in self.names


class Only(Without):
    """Marks the only fields of a group that a command takes."""

    def takes(self, name: str) -> bool:
        return name in self.names


@plain_data
class Call:
    """How a command was called."""

    typed: Collection[str]  # The options that were typed, and did not come from a config.
    session: OpenSession

    def dropping[G](self, group: G, reasons: Mapping[str, str]) -> G:
        """Reset the options in `reasons` to their defaults, since they can have no effect.

        If the user typed one, raise a usage error with its reason. One from a config is dropped
        silently, because it may be meant for another command.
        """
        refuse({name: reason for name, reason in reasons.items() if name in self.typed})
        # A dataclass keeps each field's default as an attribute of the class.
        defaults = {name: getattr(type(group), name) for name in reasons if hasattr(group, name)}
        changed = {name: value for name, value in defaults.items() if getattr(group, name) != value}
        return replace(group, **changed) if changed else group  # type: ignore[type-var]
