"""Rows below the header that are not data: comments, counts of rows, and the header again."""

import re
from collections.abc import Sequence

from knn_cli.errors import counted, quoted
from knn_cli.files.numbers import is_number

_COUNT = r"\([\d,]+ rows?(?:\(s\))?(?: affected)?\)$|\d+ rows? (?:selected|in set)"
_PLAIN_REMARK = rf"#[\s#]|(?:Source|Note)s?:|{_COUNT}"
_REMARK = rf"#(?!\d|N/A)|{_PLAIN_REMARK}"  # It may also be a hashtag.


def is_remark(cell: str) -> bool:
    cell = cell.strip()
    return cell[:1] in "#(SN0123456789" and re.match(_REMARK, cell) is not None


class SkippedRows:
    """Picks out one file's such rows, and counts them."""

    def __init__(
        self,
        source: str,
        width: int,
        above_table: Sequence[Sequence[str]],
        starts_with_number: bool,
    ) -> None:
        self._source, self._width, self._starts_with_number = source, width, starts_with_number
        self._above_table = set(map(_key, above_table))
        self._first_cells = {cells[0].strip() for cells in above_table}
        self._repeats: set[int] = set()  # By line, since a row may be looked at twice.
        self._remarks: dict[int, str] = {}

    def may_skip(self, first_cell: object) -> bool:
        """A quick look at a row, for a reader that would otherwise not make its cells text."""
        if first_cell is None:
            first_cell = ""
        if not isinstance(first_cell, str):
            return False
        return first_cell.strip() in self._first_cells or is_remark(first_cell)

    def skips(self, cells: Sequence[str], line: int) -> bool:
        if _key(cells) in self._above_table:
            self._repeats.add(line)
            return True
        if not is_remark(cells[0]) or not self._cannot_be_data(cells):
            return False
        self._remarks[line] = cells[0].strip()
        return True

    def _cannot_be_data(self, cells: Sequence[str]) -> bool:
        first = cells[0].strip()
        if len(cells) != self._width or self._starts_with_number:
            return not any(map(is_number, cells))
        if "".join(cells[1:]).strip():
            return False
        return re.match(_PLAIN_REMARK if self._width > 2 else _COUNT, first) is not None

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._repeats:
            notes.append(
                f"{self._source} repeats its header at line {min(self._repeats)}; skipped "
                f"{counted(len(self._repeats), 'such line')}."
            )
        if self._remarks:
            line, text = min(self._remarks.items())
            notes.append(
                f"{self._source} has a remark at line {line}, {quoted(text)}; skipped "
                f"{counted(len(self._remarks), 'such line')}."
            )
        return notes


def _key(cells: Sequence[str]) -> str:
    """Each part of a joined file may start with a BOM, which hides the quotes after it."""
    return "\0".join(cell.strip().removeprefix("\ufeff").strip('"') for cell in cells).rstrip("\0")
