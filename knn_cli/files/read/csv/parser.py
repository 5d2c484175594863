"""Parsing records into columns with pandas."""

import codecs
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from knn_cli.files.reader import Parsed, Places
from knn_cli.table.cells import Cells

# Longer cells than this, such as vectors, are not deduplicated: it is slow, and they seldom repeat.
_LONG_CELL = 1000


class Parser:
    def __init__(self, delimiter: str, width: int, gaps: Sequence[str], with_gaps: Places) -> None:
        """`gaps` lists the spellings of a gap, and `with_gaps` the columns known to have one."""
        self.delimiter, self.width, self.gaps, self.with_gaps = delimiter, width, gaps, with_gaps
        # This loads pandas before any thread starts. If memory ran out while another thread was
        # loading a library, glibc would end the process before knn could report it.
        self._read_csv = pd.read_csv

    def parse(self, data: bytes, numbers: Places, texts: Places, mark: str) -> Parsed:
        """Return the columns. One of `numbers` comes as text unless it is only numbers and gaps."""
        # Looking for gaps is slow, so a column not known to have any is first tried without.
        columns = self._read(data, mark, numbers, texts, self.with_gaps)
        failed = set(numbers).difference(columns, self.with_gaps)
        columns |= self._read(data, mark, failed, (), failed)
        return columns | self._read(data, mark, (), set(numbers).difference(columns), ())

    def _read(
        self, data: bytes, mark: str, numbers: Places, texts: Places, with_gaps: Places
    ) -> Parsed:
        if not (places := [*numbers, *texts]):
            return {}
        gaps: Any = {place: self.gaps for place in numbers if place in with_gaps}
        frame: Any = self._read_csv(
            # pandas drops a leading byte order mark, but here it belongs to a cell, so add another.
            io.BytesIO(codecs.BOM_UTF8 + data if data.startswith(codecs.BOM_UTF8) else data),
            sep=self.delimiter,
            decimal=mark,
            header=None,
            usecols=places if len(places) < self.width else None,
            dtype=dict.fromkeys(texts, object) or None,
            na_values=gaps or None,
            na_filter=bool(gaps),
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
        columns: Parsed = {}
        for place, series in frame.items():
            cells = series.to_numpy()
            if place in texts:
                is_long = len(cells[0]) > _LONG_CELL
                codes, values = (np.arange(len(cells)), cells) if is_long else pd.factorize(cells)
                columns[place] = Cells(codes.astype(np.int32), values.tolist())
            # pandas is left to infer the type, since with dtype=float it would read TRUE as 1.
            elif cells.dtype.kind == "i" or (cells.dtype.kind == "f" and not np.isinf(cells).any()):
                columns[place] = cells.astype(np.float64, copy=False)
        return columns
