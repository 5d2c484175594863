"""The commands and their options.

A command is a function whose parameters are groups of options, each annotated with its dataclass.
This module lists those options, and fills the dataclasses from a call's values, from any config
file, and from their defaults.
"""

import importlib
import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import Field, fields
from functools import cached_property
from typing import Any, get_args

from knn_cli.calls.call import Call, Without
from knn_cli.errors import KnnError, quoted, suggestion
from knn_cli.extras import require_extra
from knn_cli.flags import Flag, flag_name, key_of
from knn_cli.options import SAME_FOR_ALL
from knn_cli.plain_data import plain_data
lazy from knn_cli.calls.config import read_config
lazy from knn_cli.runtime.cluster import connected
lazy from knn_cli.runtime.workers import threads

COMMANDS = (
    "inspect", "split", "tune-k", "fit", "evaluate", "predict", "add", "neighbors", "match",
    "impute", "outliers",
)  # fmt: skip
_OWN_PANEL = "Options"


@plain_data
class Option:
    """One option of one command."""

    parameter: str  # The parameter of the command function that receives its group.
    field: Field[Any]
    panel: str  # Its section in the help.

    @property
    def flag(self) -> Flag:
        flag: Flag = self.field.metadata["flag"]
        return flag

    @property
    def level(self) -> str:
        return self.flag.level or ("everyday" if self.panel == _OWN_PANEL else "usual")

    @property
    def usage(self) -> str:
        """How the option is typed, such as "-t, --target COL"."""
        if self.flag.positional:
            return self.flag.metavar
        spellings = sorted((name for name in self.spellings if name not in ("--k", "--p")), key=len)
        return f"{', '.join(spellings)} {self.flag.metavar}".strip()

    @property
    def spellings(self) -> list[str]:
        long = "--" + key_of(self.field.name)
        if self.flag.negatable:
            return [f"{long}/--no-{long[2:]}"]
        return list(
            dict.fromkeys(filter(None, [long, flag_name(self.field.name), self.flag.short]))
        )

    @property
    def help(self) -> str:
        sentences = [self.flag.help]
        if not all(choice in self.flag.help for choice in self.flag.choices):
            sentences.append(f"One of {', '.join(self.flag.choices)}.")
        default = self.flag.shown_default or self.field.default
        if default not in (None, (), "") and default is not False:
            sentences.append(f"Default: {default}.")
        if self.flag.required and not self.flag.positional:
            sentences.append("Required.")
        return " ".join(sentences)


class CommandFunction:
    """A command function, with its options."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.help, _, examples = (inspect.getdoc(function) or "").partition("\n\nExamples:\n")
        self.examples = [line.strip() for line in examples.splitlines()]
        self.groups = {
            name: get_args(hint) if hasattr(hint, "__metadata__") else (hint, Without())
            for name, hint in inspect.get_annotations(function).items()
            if name not in ("call", "return")
        }

    @cached_property
    def options(self) -> dict[str, Option]:
        options = {}
        for parameter, (group, selection) in self.groups.items():
            for field in fields(group):
                owner = next(c for c in group.__mro__ if field.name in inspect.get_annotations(c))
                if selection.takes(field.name):
                    options[field.name] = Option(
                        parameter, field, getattr(owner, "panel", _OWN_PANEL)
                    )
        return options

    def run(self, call: Call, values: Mapping[str, Any]) -> None:
        """Call the command with these values of its options."""
        by_group: dict[str, dict[str, Any]] = {parameter: {} for parameter in self.groups}
        for name, value in values.items():
            by_group[self.options[name].parameter][name] = value
        groups = {name: group(**by_group[name]) for name, (group, _) in self.groups.items()}
        with threads(values.get("jobs")), _on_cluster(values.get("cluster")):
            self.function(call, **groups)

    def configured(self, path: str, typed: Collection[str]) -> tuple[dict[str, Any], list[str]]:
        """Return the config's values for the options that were not typed, and any notes."""
        options, values, notes, config = self.keys, {}, [], read_config(path)
        if self._skips_same(config):
            line, _ = config.pop("same")
            if SAME_FOR_ALL not in config and {"same", "model", "quiet"}.isdisjoint(typed):
                notes.append(
                    f"{path}, line {line}: the key same is only for neighbors and match. To use it "
                    f"here too, call it {SAME_FOR_ALL}."
                )
        for key, (line, given) in config.items():
            if key == "no-header" and isinstance(given, str):
                key, given = "header", {"true": "false", "false": "true"}.get(given.lower(), given)
            if key not in options:
                _check_known(path, line, key)
            elif given not in ("", []) and options[key].field.name not in typed:
                try:
                    values[options[key].field.name] = options[key].flag.value_of(
                        given, isinstance(given, str)
                    )
                except ValueError as error:
                    raise KnnError(f"{path}, line {line}: {key} {error}") from None
        return values, notes

    def _skips_same(self, keys: Collection[str]) -> bool:
        """Say whether a config with these keys has a `same` that is not meant for this command.

        A config for a whole pipeline may have it only for `neighbors` or `match`, and it must not
        change the predictions. Beside `within` or `before`, it is plainly one of the conditions.
        """
        if "same" not in keys or "same" not in self.options:
            return False
        is_among_conditions = "within" in keys or "before" in keys
        return not is_among_conditions and self.function.__name__ not in ("neighbors", "match")

    @property
    def keys(self) -> dict[str, Option]:
        """The options that a config file can set."""
        named = (
            option
            for name, option in self.options.items()
            if not (option.flag.positional or option.flag.is_only_typed or name == "config")
        )
        keys = {key_of(option.field.name): option for option in named}
        return keys | ({SAME_FOR_ALL: keys["same"]} if "same" in keys else {})


def _on_cluster(address: str | None) -> AbstractContextManager[None]:
    if address is None:
        return nullcontext()
    require_extra("distributed", "cluster", "--cluster")
    return connected(address)


def command_named(name: str) -> CommandFunction:
    function = name.replace("-", "_")
    return CommandFunction(
        getattr(importlib.import_module(f"knn_cli.commands.{function}"), function)
    )


def _check_known(path: str, line: int, key: str) -> None:
    """Refuse a key that no command has. One config serves them all, so another's key is fine."""
    known = {key for name in COMMANDS for key in command_named(name).keys}
    if key not in known:
        raise KnnError(
            f"{path}, line {line}: no command has the key {quoted(key)}.{suggestion(key, known)} "
            "Keys are the long flag names."
        )
