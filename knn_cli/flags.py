"""Declaring options. One dataclass field gives a flag, a config key and a default."""

import csv
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, Literal

from knn_cli.errors import UsageError, quoted, suggestion
from knn_cli.plain_data import plain_data


@plain_data
class Flag:
    """How one option is typed, checked and described."""

    help: str
    metavar: str = ""  # What the help calls the value. It is empty for a switch.
    parse: Callable[[str], Any] = str  # It raises ValueError with what a valid value is.
    short: str = ""
    # How several values are given: as a,b,c, or only by repeating the flag.
    many: Literal["", "commas", "repeated"] = ""
    positional: bool = False
    required: bool = False
    negatable: bool = False  # Whether there is a --no- form too.
    shown_default: str = ""  # What the help says, if the default depends on the data.
    choices: Sequence[str] = ()
    # Whether a config's key of this name is skipped, since it means something else to another
    # command.
    is_only_typed: bool = False
    # `-h` shows the everyday flags, and `--help` puts the expert ones last. A command's own flags
    # are everyday unless they say otherwise, and a shared group's are usual.
    level: Literal["", "everyday", "usual", "expert"] = ""

    def value_of(self, given: str | Sequence[str], split_commas: bool) -> Any:
        """Parse the text that was given. Raise ValueError, saying what is valid, if it is wrong."""
        if not self.many:
            if not isinstance(given, str):
                raise ValueError("takes one value here, not a list.")
            return self._parsed(given) if self.metavar else _switch(given)
        items = [given] if isinstance(given, str) else given
        if self.many == "commas" and split_commas:
            items = [part.strip() for item in items for part in _at_commas(item) if part.strip()]
            if not items:
                raise ValueError("needs at least one value.")
        return tuple(map(self._parsed, items))

    def _parsed(self, text: str) -> Any:
        if self.choices and text not in self.choices:
            raise ValueError(
                f"must be one of {', '.join(self.choices)}, not {quoted(text)}."
                + suggestion(text, self.choices)
            )
        try:
            return self.parse(text)
        except ValueError as error:
            raise ValueError(f"must be {error}, not {quoted(text)}.") from None


def _at_commas(text: str) -> list[str]:
    """Split a list at its commas, except for those inside double quotes."""
    if '"' not in text:
        return text.split(",")
    return next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True))


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError(f"must be true or false, not {quoted(text)}.")
    return text.lower() in ("true", "yes", "on")


def flag[T](default: T, help: str, metavar: str = "", *details: Any, **named: Any) -> T:
    """Declare a dataclass field as an option. The other arguments are the fields of `Flag`."""
    metavar = metavar or ("NAME" if "choices" in named else "")
    return field(default=default, metadata={"flag": Flag(help, metavar, *details, **named)})


def flag_name(field_name: str) -> str:
    """Return a field's name as it is typed: `k_max` gives --k-max."""
    return f"-{field_name}" if field_name in ("k", "p") else "--" + key_of(field_name)


def refuse(reasons: Mapping[str, str]) -> None:
    """Raise a usage error for the first of these options, with the reason that it has no effect."""
    for name, reason in reasons.items():
        raise UsageError(f"{flag_name(name)} can have no effect: {reason}.")


def key_of(field_name: str) -> str:
    """Return a field's name in a config file: `k_max` gives k-max."""
    return field_name.rstrip("_").replace("_", "-")


def whole(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    """Return a parser of whole numbers in this range."""

    def parse(text: str) -> int:
        digits = text.strip()
        if not digits.isdecimal() or len(digits) > 20 or int(digits) < least:
            raise ValueError(f"a whole number, {least} or more")
        if int(digits) > most:
            raise ValueError(f"at most {most:,}")
        return int(digits)

    return parse


def number(wanted: str, fits: Callable[[float], bool] = math.isfinite) -> Callable[[str], float]:
    """Return a parser of numbers that pass `fits`. `wanted` describes them, for the error."""

    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if math.isnan(value) or not fits(value):
            raise ValueError(wanted)
        return value

    return parse


any_number = number("a number")
non_negative = number("a number, 0 or more", lambda value: 0 <= value < math.inf)
