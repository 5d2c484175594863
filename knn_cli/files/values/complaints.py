"""What is wrong with the cells that do not fit their column.

Each function is given distinct cells. It gives each complaint that there is, and the cells that it
is about; the first that applies to a cell is the one made.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from knn_cli.arrays import Bools
from knn_cli.files.values import units
from knn_cli.files.values.dates import DAYS_AT_1970, date_text, is_date
from knn_cli.files.values.numbers import ReadNumbers
from knn_cli.files.values.vectors import CUT, numbers_in
from knn_cli.table.column import Style

Complaints = dict[str, Bools]

AMBIGUOUS_MARK = (
    "is ambiguous: the mark could separate decimals or thousands. Name the decimal mark "
    "with --decimal . or --decimal ,"
)
_MARK_NAMES = {".": "point", ",": "comma"}


def _others(is_query: bool) -> str:
    return "the training file" if is_query else "the rest of the column"


def _made(complaints: Complaints) -> Complaints:
    return {complaint: bad for complaint, bad in complaints.items() if bad.any()}


def about_numbers(
    name: str, cells: Sequence[str], read: ReadNumbers, style: Style, is_query: bool, is_known: bool
) -> Complaints:
    """`is_known` if the column must be numbers, and cannot be used in another way."""
    others, unit = _others(is_query), style.unit or ""
    by_mark = "the first rows or the training file" if is_query else others
    numeric = f"--numeric {shlex.quote(name)} reads every such cell as a gap"
    advice = "" if is_known else "; or use --categorical or --ignore"
    has_other_unit = np.zeros(len(cells), bool)
    if unit:
        has_other_unit[~read.numeric] = list(map(units.has_unit, compress(cells, ~read.numeric)))
    other_unit = f"has another unit than {others}, which has {unit}. Convert it; {numeric}."
    what = "a time like the rest" if style.clock else "a number, but the column holds numbers"
    complaints = {
        other_unit: has_other_unit,
        f"is not {what}. Mend or remove that row, or add --na "
        f"if the cell means missing; {numeric}{advice}.": ~read.numeric,
        AMBIGUOUS_MARK: read.ambiguous,
        f"has another unit or decimal mark than {by_mark}, where the mark is a "
        f"{_MARK_NAMES[style.mark or '.']}. Write them all one way; --decimal names the "
        "mark.": np.isnan(read.values),
    }
    if read.units or unit == "%":
        # US$ and $ are one sign.
        signs = np.array([each[-1:] for each in read.units] or [""] * len(cells), str)
        if unit == "%":
            complaint = f"has no % sign, but {others} has percentages. Write it with its %."
            complaints[complaint] = (signs != "%") & (read.values != 0)
        else:
            complaint = f"is a percentage, but {others} has no % signs. Write them one way."
            complaints[complaint] = signs == "%"
        if unit not in ("", "%"):
            complaint = f"is in another currency than {others}, which has {unit}."
            complaints[complaint] = (signs != unit[-1]) & (signs != "")
    return _made(complaints)


def about_dates(
    cells: Sequence[str], unread: Bools, ambiguous: Bools, style: Style, is_query: bool
) -> Complaints:
    first = style.date_order.removesuffix("_first")
    others = "the first rows or the training file" if is_query else "the rest"
    swapped = np.zeros(len(cells), bool)
    swapped[unread] = list(map(is_date, compress(cells, unread)))
    is_serial = unread.copy()
    is_serial[unread] = [bool(re.fullmatch(r"\d{5}(\.\d+)?", c)) for c in compress(cells, unread)]
    serial = next(compress(cells, is_serial), "0")
    meant = date_text(float(serial) - DAYS_AT_1970)
    complaints = {
        "is a spreadsheet's count of days, which has lost its date format. Format the cell as a "
        f"date, or type the date; {serial} is {meant}.": is_serial,
        "is ambiguous: the day or the month could be first. Write it as 2024-12-31.": ambiguous,
        f"does not put the {first} first, unlike {others}. Write dates as 2024-12-31.": swapped,
        "is not a date like the rest. Mend it, or add --na if it means missing.": unread,
    }
    return _made(complaints)


def about_vectors(cells: Sequence[str], unread: Bools, length: int, is_query: bool) -> Complaints:
    complaints: Complaints = defaultdict(lambda: np.zeros(len(cells), bool))
    advice = "" if is_query else " --ignore leaves the column out."
    for place in np.flatnonzero(unread).tolist():
        count = len(numbers_in(cells[place]))
        if CUT in cells[place]:
            complaint = f"was cut short with {CUT} when it was saved. Save each vector as a list."
        elif count in (0, length):
            complaint = f"is not a list of {length:,} finite numbers. Mend it, or leave it empty."
        else:
            complaint = (
                f"is a vector of {count:,}, but {_others(is_query)} has vectors of {length:,}."
            )
        complaints[complaint + advice][place] = True
    return complaints
