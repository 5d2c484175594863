"""Calling a command from Python, with its options as keywords."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
lazy import pandas as pd

from knn_cli.api.inputs import as_input, as_path
from knn_cli.api.session import PythonSession
from knn_cli.calls.call import Call
from knn_cli.commands.catalog import Option, command_named
from knn_cli.errors import CallError, KnnError, UsageError, quoted, suggestion
from knn_cli.flags import Flag, flag_name, refuse
from knn_cli.runtime.workers import threads
from knn_cli.table.names import FRAME_NAMES

# These options are about printing, so no function takes them.
_FOR_THE_SHELL = ("output", "json", "quiet", "no_escape")
# These options say how to find a table in a file, which a data frame does not need.
_FOR_FILES = ("sheet", "delimiter", "encoding", "header", "skip_rows", "skip_footer", "all_rows")
_FROM_SCIKIT_LEARN = {"n_neighbors": "k", "n_jobs": "jobs", "random_state": "seed", "cv": "folds"}
_FLAG = re.compile(r"(?<![\w'-])(--[a-z][a-z-]*[a-z]|-[kp])\b(?!')")


class Keywords:
    """The options of a command that one Python function takes."""

    def __init__(
        self, command: str, without: Collection[str] = (), only: Collection[str] | None = None
    ) -> None:
        self._command = command_named(command)
        self.options: dict[str, Option] = {
            name: option
            for name, option in self._command.options.items()
            if name not in (*_FOR_THE_SHELL, *without) and (only is None or name in only)
        }
        self.function_name = command  # `documented` sets this, for messages.

    def run(
        self, given: Mapping[str, Any], session: PythonSession | None = None, **fixed: Any
    ) -> PythonSession:
        """Run the command, and return the session that holds its results.

        The keywords that the caller has `given` are checked as their flags would be. The `fixed`
        values are used as they are.
        """
        session = session or PythonSession()
        try:
            values = session.values = self.parsed(given) | fixed
            typed = set(values)
            if "config" in values:
                configured, session.notes = self._command.configured(values["config"], typed)
                values |= {
                    name: value for name, value in configured.items() if name in self.options
                }
            if not any(isinstance(values.get(name), str) for name in FRAME_NAMES):
                refuse({name: "no file is read" for name in _FOR_FILES if name in typed})
            # A model outlives this call, so the limit on threads must not become part of it.
            with threads(values.pop("jobs", None)):
                self._command.run(Call(typed, session.open), values)
        except KnnError as error:
            self._name_keywords_in(error)
            _mention_any_index(error, given)
            raise
        return session

    def parsed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the keywords' values, without those that are None or are the default anyway."""
        values = {}
        for name, value in given.items():
            if name not in self.options:
                close = suggestion(_FROM_SCIKIT_LEARN.get(name, name), self.options)
                raise CallError(f"{self.function_name}() has no keyword {quoted(name)}.{close}")
            option = self.options[name]
            if value is None and not (option.flag.positional and option.flag.required):
                continue
            if name in FRAME_NAMES:
                values[name] = as_input(value, name)
            elif option.flag.metavar == "FILE":
                values[name] = as_path(value, name)
            elif (parsed := _parsed_value(name, option.flag, value)) != option.field.default:
                values[name] = parsed
        return values

    def _name_keywords_in(self, error: KnnError) -> None:
        """Tell the caller the keyword for each flag that the error's message names."""
        keywords = {flag_name(name): name for name in self.options}
        flags = [flag for flag in dict.fromkeys(_FLAG.findall(str(error))) if flag in keywords]
        if flags:
            pairs = ", ".join(f"{flag} is {keywords[flag]}=" for flag in flags)
            error.add_note(f"In Python, {pairs}")


def _mention_any_index(error: KnnError, given: Mapping[str, Any]) -> None:
    frames = (value for value in given.values() if isinstance(value, pd.DataFrame))
    for name in {name for frame in frames for name in frame.index.names if name is not None}:
        if re.search(f"(no|lacks the) columns? {re.escape(quoted(str(name)))}", str(error)):
            error.add_note(f"{quoted(str(name))} is an index. reset_index() makes it a column.")


def as_keywords(text: str) -> str:
    """Rewrite the flags in some of knn's own help as keywords: --k-max becomes `k_max`."""
    return _FLAG.sub(lambda flag: f"`{flag[0].lstrip('-').replace('-', '_')}`", text)


def _parsed_value(name: str, flag: Flag, value: Any) -> Any:
    """Turn a Python value into the text that would be typed for it, and parse that text."""
    if flag.metavar == "COL" and isinstance(value, tuple):  # It is a label in a MultiIndex.
        value = str(value)
    try:
        if flag.metavar == "COL" and isinstance(value, Iterable) and not isinstance(value, str):
            raise ValueError("must be the name of one column of the data, and not its values.")
        if isinstance(value, Mapping):
            pairs = [f"{key}={_as_typed(item)}" for key, item in value.items()]
            value = pairs if flag.many == "commas" else ",".join(pairs)
        if isinstance(value, Iterable) and not isinstance(value, str):
            return flag.value_of(list(map(str, value)), split_commas=False)
        return flag.value_of(str(value), split_commas=True)
    except ValueError as error:
        raise UsageError(f"{name} {error}") from None


def _as_typed(value: object) -> str:
    if isinstance(value, timedelta | np.timedelta64):
        seconds = pd.Timedelta(value).total_seconds()
        return f"{seconds}s" if seconds % 86400 else f"{seconds // 86400:.0f}d"
    return str(value)
