"""Rows below the header that are not data: remarks, counts of rows, and repeats of the header."""

import re
from collections.abc import Sequence

from knn_cli.errors import LineError, counted, quoted
from knn_cli.files.values.numbers import is_number
from knn_cli.options import Reading

_ROW_COUNT = r"\([\d,]+ rows?(?:\(s\))?(?: affected)?\)$|\d+ rows? (?:selected|in set)"
_SURE_REMARK = re.compile(rf"#[\s#]|(?:Source|Note)s?:|{_ROW_COUNT}")
_REMARK = re.compile(rf"#(?!\d|N/A)|{_SURE_REMARK.pattern}")  # This matches hashtags too.


def is_remark(cell: str) -> bool:
    return _REMARK.match(cell.strip()) is not None


class SkippedRows:
    """Picks out and counts the rows to skip in one file. `sample` holds its first rows of data."""

    def __init__(
        self,
        source: str,
        width: int,
        above_table: Sequence[Sequence[str]],
        sample: Sequence[Sequence[str]],
        reading: Reading,
    ) -> None:
        self._source, self._width, self._reading = source, width, reading
        ordinary = [cells for cells in sample if not is_remark(cells[0])]
        self._starts_with_number = {is_number(c[0]) or not c[0] for c in ordinary} == {True}
        self._has_lone_cells = any(not "".join(cells[1:]).strip() for cells in ordinary)
        # In a single column of words, the header's word may be data too. So may a row of dashes.
        may_repeat = above_table if width > 1 or self._starts_with_number else ()
        self._above_table = {_key(c) for c in may_repeat if not set(map(str.strip, c)) <= {"-", ""}}
        self._first_cells = {cells[0].strip() for cells in above_table}
        self._repeats: set[int] = set()  # Lines are kept, since a row may be looked at twice.
        self._remarks: dict[int, str] = {}
        self._footer_line: int | None = None
        self.needs_every_row = reading.skip_footer  # A footer is known only by what follows it.

    def may_skip(self, first_cell: object) -> bool:
        """Return False if the row is surely data, so that its cells need not be made into text."""
        text = "" if first_cell is None else first_cell
        is_likely = isinstance(text, str) and (text.strip() in self._first_cells or is_remark(text))
        return is_likely or self.needs_every_row

    def skips(self, cells: Sequence[str], line: int, is_banner: bool = False) -> bool:
        """Return whether to skip the row. A banner is one cell merged across the whole table."""
        if self._reading.skip_footer and self._is_in_footer(cells, line):
            self._remarks[line] = cells[0].strip()
        elif self._reading.all_rows:
            return False
        elif _key(cells) in self._above_table:
            self._repeats.add(line)
        elif self._is_remark_row(cells) or (is_banner and not is_number(cells[0])):
            self._remarks[line] = cells[0].strip()
        return line in self._repeats or line in self._remarks

    def _is_remark_row(self, cells: Sequence[str]) -> bool:
        """Recognise a remark. A row as wide as the table is data unless its cells rule that out."""
        first, rest = cells[0].strip(), "".join(cells[1:]).strip()
        if not is_remark(first) or any(map(is_number, cells)):
            return False
        if len(cells) < self._width or "".join(cells[self._width :]).strip():
            return True
        if self._starts_with_number:
            return not rest or _SURE_REMARK.match(first) is not None
        if rest or self._width < 3 or self._has_lone_cells:
            return not rest and re.match(_ROW_COUNT, first) is not None
        return _SURE_REMARK.match(first) is not None

    def _is_in_footer(self, cells: Sequence[str], line: int) -> bool:
        is_lone_text = self._width > 1 and not ("".join(cells[1:]).strip() or is_number(cells[0]))
        if len(cells) < self._width or is_lone_text:
            self._footer_line = self._footer_line or line
            return True
        if self._footer_line is not None and self._footer_line < line:
            complaint = (
                f"this row is incomplete, but is no footer: the table goes on at line {line}."
            )
            raise LineError(self._source, self._footer_line, f"{complaint} Mend or remove it.")
        return False

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._repeats:
            notes.append(
                f"{self._source} repeats its header at line {min(self._repeats)}; skipped "
                f"{counted(len(self._repeats), 'such line')}. --all-rows keeps them."
            )
        if self._remarks:
            line, text = min(self._remarks.items())
            notes.append(
                f"{self._source} has a remark at line {line}, {quoted(text)}; skipped "
                f"{counted(len(self._remarks), 'such line')}."
            )
        return notes


def _key(cells: Sequence[str]) -> str:
    """Return text to compare rows by. In joined files, a BOM may leave a header cell quoted."""
    return "\0".join(cell.strip().removeprefix("\ufeff").strip('"') for cell in cells).rstrip("\0")
