"""Finding a column by what a user calls it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from knn_cli.errors import KnnError, listed, quoted, suggestion

# Sources that are not files.
TYPED_ROWS = "--row"
FRAME = "the data frame"


def folded(text: str) -> str:
    """Text without differences of letter case, Unicode form or outer spaces."""
    if text.isascii():
        return text.strip().lower()
    return unicodedata.normalize("NFKC", text).casefold().strip()


class Names:
    """A file's column names."""

    def __init__(self, source: str, names: Sequence[str], n_index_columns: int = 0) -> None:
        """pandas stores its index after a table's own columns, so `last` passes over that."""
        self.source, self.all = source, list(names)
        self._last = len(names) - n_index_columns
        self.position = {name: position for position, name in enumerate(names)}

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        by_fold: dict[str, list[str]] = {}
        for name in self.all:
            by_fold.setdefault(folded(name), []).append(name)
        return by_fold

    @cached_property
    def _has_number_labels(self) -> bool:
        """In a frame whose labels are numbers, a number is a label and never a position."""
        return self.source == FRAME and all(map(str.isdecimal, self.all))

    def named(self, wanted: str) -> str | None:
        """The column with this header, ignoring letter case where that is unambiguous."""
        if wanted.strip() in self.position:
            return wanted.strip()
        matches = self._by_fold.get(folded(wanted), [])
        if len(matches) > 1:
            raise KnnError(
                f"{self.source}: {quoted(wanted)} could be {listed(matches)}. Type it exactly."
            )
        return matches[0] if matches else None

    def lookup(self, wanted: str) -> str | None:
        """The column that a flag names: by header, by position from 1, or as first or last."""
        if (name := self.named(wanted)) is not None:
            return name
        word = folded(wanted)
        position = {"first": 1, "last": self._last}.get(word)
        if position is None and word.isdecimal() and len(word) < 10 and not self._has_number_labels:
            position = int(word)
        return self.all[position - 1] if position and position <= len(self.all) else None

    def find(self, wanted: str, flag: str) -> str:
        if (name := self.lookup(wanted)) is None:
            raise self.not_found(wanted, flag)
        return name

    def matching(self, wanted: str, skipped: Collection[str | None] = ()) -> list[str]:
        """One column; or else those in a range such as a:f, or that fit a pattern such as e*.

        Ranges and patterns pass over the `skipped` columns.
        """
        if (name := self.lookup(wanted)) is not None:
            return [name]
        for colon in re.finditer(":", wanted):
            first, last = self.lookup(wanted[: colon.start()]), self.lookup(wanted[colon.end() :])
            if first is not None and last is not None:
                start, end = sorted([self.position[first], self.position[last]])
                return [name for name in self.all[start : end + 1] if name not in skipped]
        pattern = folded(wanted).replace("[", "[[]")  # Names hold brackets, as in "mass [kg]".
        return [n for n in self.all if n not in skipped and fnmatchcase(folded(n), pattern)]

    def find_all(
        self, wanted: Iterable[str], flag: str, skipped: Collection[str | None] = ()
    ) -> tuple[str, ...]:
        found: list[str] = []
        for each in self.rejoined(wanted):
            if not (names := self.matching(each, skipped)):
                raise self.not_found(each, flag)
            found += names
        return tuple(dict.fromkeys(found))

    def rejoined(self, wanted: Iterable[str]) -> list[str]:
        """Put together again any name, such as "Temp, C", that a list split at its commas."""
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
