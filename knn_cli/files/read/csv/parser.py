"""Parsing records into columns, which pandas does."""

import codecs
import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.files.reader import Parsed, Places
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells

# Cells this long, as vectors are, seldom recur, and are slow to compare.
_LONG_CELL = 1000


@plain_data
class Parser:
    delimiter: str
    width: int
    gaps: Sequence[str] = ()  # The cells that mean missing.
    # Looking for gaps is slow, so at first only the columns that are known to have some are tried.
    with_gaps: Places = ()

    def parse(self, data: bytes, numbers: Places, texts: Places, mark: str) -> Parsed:
        """A column of `numbers` comes as text if it holds anything but plain numbers and gaps."""
        columns = self._read(data, numbers, texts, mark)
        again = set(numbers).difference(columns, self.with_gaps)
        columns |= replace(self, with_gaps=again)._read(data, again, (), mark)
        return columns | self._read(data, (), set(numbers).difference(columns), mark)

    def _read(self, data: bytes, numbers: Places, texts: Places, mark: str) -> Parsed:
        import pandas as pd

        if not (places := [*numbers, *texts]):
            return {}
        gaps: Any = {place: self.gaps for place in numbers if place in self.with_gaps}
        frame: Any = pd.read_csv(
            # pandas drops a first byte order mark, and here that would be part of a cell.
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
            # pandas picks the type itself, since when told float it would read TRUE as 1.
            elif cells.dtype.kind == "i" or (cells.dtype.kind == "f" and not np.isinf(cells).any()):
                columns[place] = cells.astype(np.float64, copy=False)
        return columns
