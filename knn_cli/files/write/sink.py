"""`Sink`, which takes a task's rows in any format, and the types that describe those rows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.files.reader import Batch, with_rows
from knn_cli.files.source import Source
from knn_cli.files.values.numbers import is_number
from knn_cli.files.values.stored_values import of_written
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells, take_cells
from knn_cli.table.stored import Stored

PREVIEWED_ROWS = 20

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# A phone number cannot run anything, and nor can a single word after a sign or @.
_HARMLESS = re.compile(r"\+[\d ().\-/]+|[-+@]\w+")
# This screens many cells, joined by zero bytes, for such a start. It passes over negative numbers.
_MAYBE_FORMULA = re.compile(r"\0(?:[=+@\t\r]|-(?![0-9]+(?:\.[0-9]+)?\0))")


@plain_data
class Heading:
    """The output's columns: some of an input's, and then some that are added."""

    source: Source | None  # The input, whose style the output follows.
    kept: Sequence[str] | None  # The input's columns to pass through. None means all of them.
    added: Sequence[str] = ()
    is_copy: bool = False  # Whether even the spacing and any empty last column must stay as typed.

    @classmethod
    def annotating(
        cls, source: Source, added: Sequence[str], kept: Sequence[str] | None = None
    ) -> Heading:
        existing = source.names.all if kept is None else kept
        if clash := next((name for name in added if name in existing), None):
            raise KnnError(
                f"{source.name} already has a column {quoted(clash)}, which the output would add. "
                "Rename it, or choose the columns to pass through with --keep where there is one, "
                "or for a prediction another name with --as."
            )
        if len(set(added)) < len(added):
            raise UsageError(f"The output would have two columns of one name: {listed(added)}.")
        return cls(source, kept, added)

    @classmethod
    def listing(cls, source: Source | None, own: Sequence[str], shown: Sequence[str]) -> Heading:
        """Return a heading of knn's `own` columns, then the neighbours', renamed if they clash."""
        names = list(own)
        for name in shown:
            while name in names:
                name = f"neighbor_{name}"
            names.append(name)
        return cls(source, (), names)

    @property
    def mark(self) -> str:
        return "." if self.source is None else self.source.mark

    @property
    def has_header(self) -> bool:
        return bool(self.added) or self.source is None or self.source.reader.has_header

    @property
    def names(self) -> list[str]:
        input_names = self.source.names.all if self.source else []
        return [*(input_names[place] for place in self.kept_places), *self.added]

    @property
    def unnamed(self) -> Collection[str]:
        """Return the columns whose header cell stays empty, as it was in the input."""
        if self.source is None or self.kept is not None:
            return ()
        return self.source.unnamed

    @property
    def kept_places(self) -> list[int]:
        if self.source is None:
            return []
        names = self.source.names
        return [names.position[name] for name in (names.all if self.kept is None else self.kept)]


@plain_data
class Edit:
    """New text for some cells of one of the input's columns."""

    place: int
    rows: Ints
    cells: Sequence[str]


@plain_data
class Part:
    """Some rows of output."""

    batch: Batch | None  # The input's rows, if any of its columns are kept.
    added: Sequence[Floats | Cells] = ()
    edits: Sequence[Edit] = ()
    # If there is no batch, the number of the input's row that each of these rows is about.
    row_numbers: Ints | None = None

    def __len__(self) -> int:
        if self.batch is not None:
            return len(self.batch)
        first = self.added[0]
        return len(first.codes if isinstance(first, Cells) else first)

    def kept_cells(self, places: Sequence[int]) -> list[Cells]:
        """Return the input's columns at these places, with any edits applied."""
        if self.batch is None:
            return []
        columns = dict(zip(places, self.batch.cells(places)))
        for edit in self.edits:
            old = columns[edit.place]
            codes = old.codes.copy()
            codes[edit.rows] = len(old.values) + np.arange(len(edit.cells))
            if isinstance(stored := old.values, Stored):
                values: Sequence[str] = Stored.joined([stored, of_written(edit.cells, stored.type)])
            else:
                values = [*old.values, *edit.cells]
            columns[edit.place] = Cells(codes, values).compact()
        return list(columns.values())


@plain_data
class RowsAsTyped:
    """All of a file's rows, kept so that they can be written out with columns added."""

    source: Source
    batches: Sequence[Batch]

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def with_added(self, columns: Sequence[Floats | Cells]) -> Iterator[Part]:
        """Yield a part for each batch, with its rows of `columns`, which cover the whole file."""
        for batch, rows in with_rows(self.batches):
            yield Part(batch, [take_cells(column, rows) for column in columns])


class Sink(ABC):
    """An output. Call `begin`, then `write(format(part))` for each part in order, then `end`."""

    heading: Heading
    max_rows: int | None = None  # How many rows the format can hold.
    # Whether text such as =A1 gets an apostrophe, because the format cannot mark it as text.
    escapes_formulas = True
    is_preview = False  # Whether the sink shows a person only the first rows.
    wants_input = True  # Whether a prediction comes after its row's cells, if --keep names none.

    def __init__(self) -> None:
        self._escaped: set[str] = set()

    def begin(self, heading: Heading) -> None:
        self.heading = replace(heading, added=list(map(self.escape_formula, heading.added)))

    def highlight(self, names: Sequence[str]) -> None:  # noqa: B027
        """Name the columns that matter most, in case the sink has no room for all of them."""

    def lead_with(self, names: Sequence[str]) -> None:  # noqa: B027
        """Name the columns that a person should see first, in order. A file keeps its own order."""

    def list_on_lines(self, name: str, separator: str) -> None:  # noqa: B027
        """Name a column of lists, whose items a person should see whole, each on its own line."""

    def expect(self, n_rows: int) -> None:
        """Refuse, before the work is done, an output that will have too many rows."""
        if self.max_rows is not None and n_rows > self.max_rows:
            raise KnnError(
                f"The output has more than the {self.max_rows:,} rows that a sheet can hold. "
                "Write it as .csv or .parquet."
            )

    def expect_for_each_row(self, source: Source, n_rows: int = 1) -> None:
        if self.max_rows is not None and n_rows:
            self.expect(n_rows * source.count_rows(self.max_rows // n_rows))

    def format(self, part: Part) -> Any:
        """Prepare a part for `write`. This is the slow step, and any thread may run it."""
        return self._format(replace(part, added=list(map(self._escape_formulas, part.added))))

    @abstractmethod
    def _format(self, part: Part) -> Any: ...

    @abstractmethod
    def write(self, formatted: Any) -> None: ...

    @abstractmethod
    def end(self) -> None: ...

    @property
    def notes(self) -> list[str]:
        if not self._escaped:
            return []
        return [
            f"Wrote {counted(len(self._escaped), 'value')} such as {quoted(min(self._escaped))} "
            "with a leading apostrophe, so that a spreadsheet does not run it as a formula; "
            "--no-escape writes it as it is."
        ]

    def escape_formula(self, text: str) -> str:
        """Return text that knn adds, with an apostrophe in front if a spreadsheet would run it."""
        if not self.escapes_formulas or not text.startswith(_FORMULA_STARTS) or len(text) == 1:
            return text
        # Bars separate a set of labels, such as -1|1, which is harmless if they are all numbers.
        if _HARMLESS.fullmatch(text) or all(map(is_number, text.split("|"))):
            return text
        self._escaped.add(text)
        return "'" + text

    def _escape_formulas(self, column: Floats | Cells) -> Floats | Cells:
        if not isinstance(column, Cells) or not self.escapes_formulas:
            return column
        column = column.for_writing()
        if not column.cached("may hold a formula", _may_hold_formula):
            return column
        used = column.compact()
        return Cells(used.codes, list(map(self.escape_formula, used.values)))


def _may_hold_formula(cells: Sequence[str]) -> bool:
    return _MAYBE_FORMULA.search("\0".join(["", *cells, ""])) is not None
