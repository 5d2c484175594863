"""The error message for a cell that does not fit its column. Each reads on from the cell's text."""

import re
import shlex

import numpy as np

from knn_cli.files.values import units
from knn_cli.files.values.dates import DAYS_AT_1970, date_text, is_date
from knn_cli.files.values.numbers import ReadNumbers
from knn_cli.files.values.vectors import ELLIPSIS, parse_vector
from knn_cli.table.column import Style

AMBIGUOUS_MARK = (
    "is ambiguous: its point or comma could mark decimals or thousands. Name the decimal mark "
    "with --decimal . or --decimal ,"
)
_SPREADSHEET_DAYS = re.compile(r"\d{5}(\.\d+)?")


def _others(is_query: bool) -> str:
    return "the training file" if is_query else "the rest of the column"


def about_non_number(name: str, cell: str, style: Style, is_query: bool, is_required: bool) -> str:
    """Explain a cell that is no number. `is_required` says that the column must be numbers."""
    numeric = f"--numeric {shlex.quote(name)} reads every such cell as a gap"
    if style.unit and units.has_unit(cell):
        others = _others(is_query)
        return f"has another unit than {others}, which has {style.unit}. Convert it; {numeric}."
    what = "a time like the rest" if style.clock else "a number, but the column holds numbers"
    advice = "" if is_required else "; or use --categorical or --ignore"
    return (
        f"is not {what}. Mend or remove that row, or add --na if the cell means missing; "
        f"{numeric}{advice}."
    )


def about_number(read: ReadNumbers, place: int, style: Style, is_query: bool) -> str:
    """Explain a number whose decimal mark, currency or per cent sign does not fit."""
    others = _others(is_query)
    if read.ambiguous[place]:
        return AMBIGUOUS_MARK
    if np.isnan(read.values[place]):
        others = "the first rows or the training file" if is_query else others
        mark = "comma" if style.mark == "," else "point"
        return (
            f"has another unit or decimal mark than {others}, where the mark is a {mark}. "
            "Write them all one way; --decimal names the mark."
        )
    if style.unit == "%":
        return f"has no % sign, but {others} has percentages. Write it with its %."
    if read.units[place] == "%":
        return f"is a percentage, but {others} has no % signs. Write them one way."
    return f"is in another currency than {others}, which has {style.unit}."


def about_date(cell: str, is_ambiguous: bool, style: Style, is_query: bool) -> str:
    if is_ambiguous:
        return "is ambiguous: the day or the month could be first. Write it as 2024-12-31."
    if _SPREADSHEET_DAYS.fullmatch(cell):
        return (
            "is a spreadsheet's count of days, which has lost its date format. Format the cell as "
            f"a date, or type the date; {cell} is {date_text(float(cell) - DAYS_AT_1970)}."
        )
    if not is_date(cell):
        return "is not a date like the rest. Mend it, or add --na if it means missing."
    first = style.date_order.removesuffix("_first")
    others = "the first rows or the training file" if is_query else "the rest"
    return f"does not put the {first} first, unlike {others}. Write dates as 2024-12-31."


def about_vector(cell: str, length: int, is_query: bool) -> str:
    if ELLIPSIS in cell:
        complaint = f"was cut short with {ELLIPSIS} when it was saved. Save each vector as a list."
    elif (count := len(parse_vector(cell))) in (0, length):
        complaint = f"is not a list of {length:,} finite numbers. Mend it, or leave it empty."
    else:
        complaint = f"is a vector of {count:,}, but {_others(is_query)} has vectors of {length:,}."
    return complaint if is_query else f"{complaint} --ignore leaves the column out."
