"""Printing whole arrays gives the very text that Python gives for each number."""

import numpy as np
import pytest

from knn_cli.files.write.csv_sink import csv_lines, quoted_cell
from knn_cli.table.cells import Cells


def awkward_numbers():
    rng = np.random.default_rng(0)
    tens = 10.0 ** np.arange(-8, 18)
    near_tens = [tens * (1 + step * 1e-15) for step in (-60, -50, -6, -5, -1, 0, 1)]
    halves = (rng.integers(10**13, 10**14, 3000) + 0.5) / 10.0 ** rng.integers(0, 18, 3000)
    spread = rng.normal(size=6000) * 10.0 ** rng.integers(-7, 17, 6000)
    special = [0, -0.0, np.nan, np.inf, -np.inf, 5e-324, 1.7e308, 0.1 + 0.2, 0.99999999999999999]
    every = [*near_tens, halves, spread, spread.round(), spread.round(3), special]
    return rng.permutation(np.concatenate(every))


@pytest.mark.parametrize(
    ("delimiter", "mark"), [(",", "."), (";", ","), (",", ","), (" ", "."), ("%", "."), ("-", ".")]
)
@pytest.mark.parametrize("width", [1, 7])
def test_numbers_are_printed_as_python_prints_them(delimiter, mark, width):
    numbers = awkward_numbers()
    rows = numbers[: len(numbers) // width * width].reshape(-1, width)

    def cell(number):
        text = "" if np.isnan(number) else f"{number + 0.0:.14g}".replace(".", mark)
        return quoted_cell(text, delimiter) or ('""' if width == 1 else "")

    expected = [delimiter.join(map(cell, row)) for row in rows.tolist()]
    assert csv_lines(None, list(rows.T), delimiter, mark).decode().split("\n") == [*expected, ""]


def test_text_between_numbers_stays_text():
    labels = Cells(np.array([1, -1, 0]), ["null", "100%b, 1.0"])
    columns = [np.array([1, 2, 30]), labels, np.array([np.nan, 0.5, 2.0]), np.array([1e-9, 0, 7])]
    assert csv_lines([b"%s", b"null", b"1.0"], columns, ",", ".") == (
        b'%s,1,"100%b, 1.0",,1e-09\nnull,2,,0.5,0\n1.0,30,null,2,7\n'
    )


def test_no_rows_give_no_text():
    assert csv_lines(None, [np.empty(0), np.empty(0, int)], ",", ".") == b""
