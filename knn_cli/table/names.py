"""Finding a column by what a user calls it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from knn_cli.errors import KnnError, listed, quoted, suggestion

# What messages call the rows of --row, and the data frame that is given for each keyword.
TYPED_ROWS = "--row"
FRAME_NAMES = {
    "data": "the data frame",
    "train": "the training frame",
    "validation": "the validation frame",
    "other": "the other frame",
}


def is_frame(source: str) -> bool:
    return source in FRAME_NAMES.values()


def folded(text: str) -> str:
    """Normalise text for comparison, ignoring letter case, Unicode form and outer spaces."""
    if text.isascii():
        return text.strip().lower()
    return unicodedata.normalize("NFKC", text).casefold().strip()


class Names:
    """A file's column names, and the ways in which a flag can refer to them."""

    def __init__(self, source: str, names: Sequence[str], n_index_columns: int = 0) -> None:
        self.source, self.all = source, list(names)
        # pandas stores its index after a table's own columns, and "last" should not mean the index.
        self._last_position = len(names) - n_index_columns
        self.position = {name: position for position, name in enumerate(names)}

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.all:
            names.setdefault(folded(name), []).append(name)
        return names

    @cached_property
    def _has_number_labels(self) -> bool:
        """Return whether this is a data frame whose column labels are all numbers.

        In such a frame, a number always means a label and never a position.
        """
        return is_frame(self.source) and all(map(str.isdecimal, self.all))

    def named(self, wanted: str) -> str | None:
        """Return the column with this header, or None.

        If no header matches exactly, letter case is ignored. It is an error if several then match.
        """
        if wanted.strip() in self.position:
            return wanted.strip()
        matches = self._by_folded_name.get(folded(wanted), [])
        if len(matches) > 1:
            raise KnnError(
                f"{self.source}: {quoted(wanted)} could be {listed(matches)}. Type it exactly."
            )
        return matches[0] if matches else None

    def lookup(self, wanted: str) -> str | None:
        """Return the column given by header, position from 1, "first" or "last"; or None."""
        if (name := self.named(wanted)) is not None:
            return name
        word = folded(wanted)
        position = {"first": 1, "last": self._last_position}.get(word)
        if position is None and word.isdecimal() and len(word) < 10 and not self._has_number_labels:
            position = int(word)
        return self.all[position - 1] if position and position <= len(self.all) else None

    def find(self, wanted: str, flag: str) -> str:
        if (name := self.lookup(wanted)) is None:
            raise self.not_found(wanted, flag)
        return name

    def matching(self, wanted: str, skipped: Collection[str | None] = ()) -> list[str]:
        """Return the columns meant by one name, a range such as a:f, or a pattern such as e*.

        Ranges and patterns leave out the `skipped` columns.

        The list is empty if nothing matches.
        """
        if (name := self.lookup(wanted)) is not None:
            return [name]
        for colon in re.finditer(":", wanted):
            first, last = self.lookup(wanted[: colon.start()]), self.lookup(wanted[colon.end() :])
            if first is not None and last is not None:
                start, end = sorted([self.position[first], self.position[last]])
                return [name for name in self.all[start : end + 1] if name not in skipped]
        # A bracket is escaped, because names such as "mass [kg]" hold real ones.
        pattern = folded(wanted).replace("[", "[[]")
        return [n for n in self.all if n not in skipped and fnmatchcase(folded(n), pattern)]

    def find_all(
        self, wanted: Iterable[str], flag: str, skipped: Collection[str | None] = ()
    ) -> tuple[str, ...]:
        """Return the columns that a flag's items match, without duplicates. Each must match."""
        columns: list[str] = []
        for item in self.rejoined(wanted):
            if not (names := self.matching(item, skipped)):
                raise self.not_found(item, flag)
            columns += names
        return tuple(dict.fromkeys(columns))

    def rejoined(self, wanted: Iterable[str]) -> list[str]:
        """Rejoin any column name that was split at its commas when a flag's list was parsed.

        If the file has a column "Temp, C", the items "Temp" and "C" become that one name, unless
        both are columns too. The name may also be followed by a cycle, as in "Date, UTC.hour".
        """
        items = list(wanted)
        for name in sorted((name for name in self.all if "," in name), key=len, reverse=True):
            parts = [folded(part) for part in name.split(",")]
            for start in range(len(items)):
                *first, last = items[start : start + len(parts)] or [""]
                stem, _, cycle = last.rpartition(".")
                if list(map(folded, [*first, last])) == parts and not all(map(self.named, parts)):
                    items[start : start + len(parts)] = [name]
                elif list(map(folded, [*first, stem])) == parts:
                    items[start : start + len(parts)] = [f"{name}.{cycle}"]
        return items

    def not_found(self, wanted: str, flag: str) -> KnnError:
        return KnnError(
            f"{self.source} has no column {quoted(wanted)} (given to {flag})."
            f"{suggestion(wanted, self.all)} Its columns are {listed(self.all)}."
        )
