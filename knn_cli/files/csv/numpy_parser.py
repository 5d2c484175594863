"""Records to columns with NumPy alone: find where each cell lies, and read the cells in bulk."""

from collections.abc import Collection
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from knn_cli.arrays import CACHE_CELLS, Floats, Ints, scrambled, slices
from knn_cli.files.cells import Cells
from knn_cli.files.csv.decimals import WORD, last_bytes, read_decimals
from knn_cli.files.csv.quick_split import has_paired_quotes, is_cell_end
from knn_cli.files.csv.records import Dialect, Records, split_cells
from knn_cli.files.dates import iso_days
from knn_cli.files.numbers import plain_numbers
from knn_cli.files.reader import Parsed
from knn_cli.files.stored_numbers import with_gaps

# Longer cells of text are taken one at a time.
LONGEST_QUICK_TEXT = 4 * WORD
# Words are loaded backwards from a cell's end, so the first cell needs this much before it.
_MARGIN = b"\0" * LONGEST_QUICK_TEXT + b"\n"
_QUOTE = ord('"')


def parse_with_numpy(
    records: Records, dialect: Dialect, numbers: Collection[int], texts: Collection[int]
) -> Parsed:
    if not numbers and not texts:
        return {}
    cells = _CellsOfRecords(records, dialect.delimiter)
    columns: Parsed = {place: cells.text_column(place) for place in texts}
    if places := sorted(numbers):
        matrix, unread = cells.decimals(places, dialect.mark)
        columns |= dict(zip(places, matrix))
        # The rest are gaps, long numbers, or words. Most often one reading settles them all.
        column, row = np.divmod(unread, len(records))
        odd = cells.texts(row, np.take(places, column))
        if (found := _numbers_and_gaps(odd, dialect)) is not None:
            matrix[column, row] = found
            return columns
        for each in np.unique(column).tolist():
            is_own = column == each
            if (found := _numbers_and_gaps(list(compress(odd, is_own)), dialect)) is None:
                columns[places[each]] = cells.text_column(places[each])
            else:
                matrix[each, row[is_own]] = found
    return columns


def parse_iso_dates(records: Records, delimiter: str, place: int) -> Floats | None:
    """A column's days, if each of its cells is empty or an ISO date of one form."""
    return _CellsOfRecords(records, delimiter).iso_dates(place)


class _CellsOfRecords:
    def __init__(self, records: Records, delimiter: str) -> None:
        data = records.data
        self._has_quotes = b'"' in data
        if self._has_quotes and not has_paired_quotes(data, delimiter):
            data = _all_quoted(records, delimiter)
        self._data = _MARGIN + data
        # Each cell lies between two of these, in the order of the file.
        breaks = np.flatnonzero(is_cell_end(self._data, delimiter))
        self._before = _past_indents(self._data, breaks[:-1]).reshape(len(records), -1)
        self._ends = breaks[1:].reshape(len(records), -1)

    def _spans(self, rows: Ints | slice, places: Ints | slice | int) -> tuple[Ints, Ints]:
        """Where some cells start and end, inside any quotes."""
        starts, ends = (self._before[rows, places] + 1).ravel(), self._ends[rows, places].ravel()
        if not self._has_quotes:
            return starts, ends
        is_quoted = np.frombuffer(self._data, np.uint8).take(starts) == _QUOTE
        return starts + is_quoted, ends - is_quoted

    def decimals(self, places: list[int], mark: str) -> tuple[Floats, Ints]:
        """(n_places, n_rows), with NaN for an empty cell; and where in it a cell was not read."""
        n_rows, is_run = len(self._ends), places[-1] - places[0] < len(places)
        chosen = slice(places[0], places[-1] + 1) if is_run else np.array(places)
        matrix, unread = np.empty((len(places), n_rows)), []
        for rows in slices(n_rows, CACHE_CELLS // len(places)):
            starts, ends = self._spans(rows, chosen)
            numbers, is_read = read_decimals(self._data, starts, ends, mark)
            others = np.flatnonzero(~is_read)
            numbers[others] = np.nan
            matrix[:, rows] = numbers.reshape(-1, len(places)).T
            row, column = np.divmod(others[ends[others] > starts[others]], len(places))
            unread.append(column * n_rows + rows.start + row)
        return matrix, np.concatenate(unread)

    def iso_dates(self, place: int) -> Floats | None:
        starts, ends = self._spans(slice(None), place)
        is_filled, length = ends > starts, (ends - starts).max()
        if not length or ((ends - starts)[is_filled] != length).any():
            return None
        every_window = sliding_window_view(np.frombuffer(self._data, np.uint8), length)
        days = iso_days(every_window[starts[is_filled]])
        return None if days is None else with_gaps(days, is_filled)

    def texts(self, rows: Ints, places: Ints | int) -> list[str]:
        return self._decoded(self._between(*self._spans(rows, places)))

    def text_column(self, place: int) -> Cells:
        starts, ends = self._spans(slice(None), place)
        if (found := self._equal_cells(ends, ends - starts)) is None:
            typed = Cells.of(self._between(starts, ends))  # type: ignore[arg-type]
            return Cells(typed.codes, self._decoded(typed.values))  # type: ignore[arg-type]
        examples, codes = found
        return Cells(codes.astype(np.int32), self.texts(examples, place))

    def _equal_cells(self, ends: Ints, lengths: Ints) -> tuple[Ints, Ints] | None:
        """A row with each distinct cell, and each row's place among those; or else None."""
        if (longest := int(lengths.max())) > LONGEST_QUICK_TEXT:
            return None
        words = [
            last_bytes(self._data, ends - back, (lengths - back).clip(0, WORD))
            for back in range(0, max(longest, 1), WORD)
        ]
        keys = words[0]
        for word in words[1:]:
            keys = scrambled(keys) + word
        distinct, codes = np.unique(keys, return_inverse=True)
        examples = np.empty(len(distinct), np.intp)
        examples[codes] = np.arange(len(codes))
        if len(words) > 1 and any((w.take(examples).take(codes) != w).any() for w in words):
            return None  # Two different cells have one key.
        return examples, codes

    def _between(self, starts: Ints, ends: Ints) -> list[bytes]:
        data = self._data
        return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist())]

    def _decoded(self, cells: list[bytes]) -> list[str]:
        joined = b"\0".join([*cells, b""])
        if self._has_quotes:
            joined = joined.replace(b'""', b'"')
        return joined.decode().split("\0")[:-1]


def _all_quoted(records: Records, delimiter: str) -> bytes:
    """Records with stray quotes, as in 5" pipe, written again in the standard way."""
    rows = split_cells(map(bytes.decode, records.each()), delimiter)
    quoted = (('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows)
    return "".join(delimiter.join(row) + "\n" for row in quoted).encode()


def _past_indents(data: bytes, breaks: Ints) -> Ints:
    """The place before each cell, moved over its first spaces, which pandas and `csv` skip too."""
    if b" " not in data:
        return breaks
    is_space = np.frombuffer(data, np.uint8) == ord(" ")
    is_indented = is_space.take(breaks + 1)
    if not is_indented.any():
        return breaks
    last_spaces = np.flatnonzero(is_space[:-1] & ~is_space[1:])
    end_of_indent = last_spaces.take(last_spaces.searchsorted(breaks), mode="clip")
    return np.where(is_indented, end_of_indent, breaks)


def _numbers_and_gaps(cells: list[str], dialect: Dialect) -> Floats | None:
    filled = ~np.fromiter(
        map(set(dialect.missing_tokens.spellings).__contains__, cells), bool, len(cells)
    )
    plain = plain_numbers(
        cells if filled.all() else list(compress(cells, filled.tolist())), dialect.mark
    )
    if plain is None:
        return None
    numbers = np.full(len(cells), np.nan)
    numbers[filled] = plain
    return numbers
