"""Removing what stands around a number in a cell: a unit (74 bhp, CHF 12), a multiplier (€565K),
or a footnote's mark (6400*). What is left is a *bare* cell, which `numbers` can read.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from knn_cli.files.values.numbers import CURRENCY, is_number, unit_around
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Style

# Only these words may precede a number, since any other makes an identifier: Room 12, PC 17609.
_CURRENCY_WORDS = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|"
    "MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR|"
    r"Rs\.?|Rp\.?|RM|S?Fr\.|[kK]r\.?|zł|Kč"
)
_EXPONENTS = {"k": 3, "K": 3, "m": 6, "M": 6, "mn": 6, "b": 9, "B": 9, "bn": 9}
# Only these can multiply a number that has no currency, since m is then metres.
_BARE_MULTIPLIERS = ("k", "K", "M", "B")
# These capitals are units. Any other that touches a whole number makes an identifier, as in 13T.
_UNIT_CAPITALS = "CFKLMVW"
_ORDINALS = ("st", "nd", "rd", "th")
# A number is part of an address if a name of several words or a kind of street follows it.
_STREET_WORDS = "st|street|rd|road|ave?|avenue|ln|lane|dr|drive|way|blvd|pl|place|ct|court"
_STREET = rf"(?!Sq|Cu|Fl)[A-Z][a-z]+ .+|(?i:.+ (?:{_STREET_WORDS})\.?)"
# A unit is shared when this share of the cells has it, or all of them but one.
_SHARED = 0.9
# With fewer distinct cells than this, all must have the unit: "2 door", "4 door", "other" is text.
_MIN_VALUES = 8


@functools.cache
def _cell_form() -> re.Pattern[str]:
    return re.compile(
        rf"(?P<sign>[-+−]?)(?:(?P<word>{_CURRENCY_WORDS})|(?P<currency>{CURRENCY}))?\s?"
        r"(?P<number>[-+−]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?+(?:[eE][-+]?[0-9]+)?+)"
        rf"(?P<after>\s?(?:/?[^\W\d_]|[°℃℉%+″\"]|{CURRENCY})\D{{0,14}}?[23]?)??"
        # Statistics offices use these letters as footnotes, such as e for "estimated".
        r"(?P<footnote>\s?[*†‡]+|\s?[(\[][a-z][)\]]|(?<=[0-9]) [bdepru]{1,2})?"
    )


class _Parts(NamedTuple):
    number: str  # It keeps any % or currency sign. A multiplier becomes an exponent: €565e3.
    unit: str = ""
    has_footnote: bool = False
    is_multiplied: bool = False


def _parts(cell: str) -> _Parts:
    if (match := _cell_form().fullmatch(cell)) is None:
        return _Parts(cell)
    sign, word, currency, number, after, footnote = match.groups("")
    is_touching, after = not after[:1].isspace(), after.strip()
    is_id = is_touching and len(after) == 1 and after.isupper() and number.isdecimal()
    multiplied = re.fullmatch(rf"(bn|mn|[kKmMbB])\s?({CURRENCY}|{_CURRENCY_WORDS})?", after)
    if multiplied and not (word or currency or multiplied[2]):
        multiplied = None  # Without a currency, `shared_style` decides from the whole column.
    if multiplied:
        number, after = f"{number}e{_EXPONENTS[multiplied[1]]}", multiplied[2] or ""
    elif (
        (" " in after and re.fullmatch(_STREET, after))
        or after in _ORDINALS
        or (is_id and after not in (*_UNIT_CAPITALS, *_BARE_MULTIPLIERS))
    ):
        return _Parts(cell)
    if not word and is_number(signed := sign + currency + number + after):
        return _Parts(signed, "", bool(footnote), bool(multiplied))
    return _Parts(sign + number, word + currency + after, bool(footnote), bool(multiplied))


def _parts_of_each(cells: Sequence[str]) -> Iterable[tuple[str, str, bool, bool]]:
    """Return `_parts` of each cell, quickly if all are plain numbers with the same unit."""
    number, unit, *marks = _parts(cells[0])
    ending, text = cells[0].removeprefix(number), "\n".join([*cells, ""])
    # Whether one letter that touches a number is a unit depends on the number.
    if ending.strip() == unit and len(ending) > 1 and not any(marks):
        form = rf"(?:-?[0-9]++(?:[.,][0-9]++)?{re.escape(ending)}\n)++"
        if re.fullmatch(form, text) and text.count("\n") == len(cells):
            return ((cell.removesuffix(ending), unit, False, False) for cell in cells)
    return map(_parts, cells)


@functools.lru_cache(1000)
def _key(unit: str) -> str:
    """Fold a unit so that kg = Kg and year = years, but mW ≠ MW, Mb ≠ MB and m ≠ ms."""
    key = unit.lower().replace(".", "").replace(" ", "").replace("²", "2").replace("³", "3")
    key = key.removesuffix("s") if len(key) > 2 else key
    milli_or_mega = unit[0] if key[:1] == "m" and len(unit) < 4 else ""
    bits_or_bytes = re.match(r"[kKmMgGtT]i?([bB])(?:$|/|ps)", unit)
    return milli_or_mega + key + (bits_or_bytes[1] if bits_or_bytes else "")


def _has_no_affix(cells: Sequence[str]) -> bool:
    """Return True if one quick search shows that no cell has anything to remove."""
    return re.search(r"[^-+0-9.,eE'\s%$€£()]|[ (]e|\+\n", "\n".join([*cells, ""])) is None


def shared_style(cells: Sequence[str], counts: Sequence[int], is_forced: bool = False) -> Style:
    """Return a style with the unit that nearly all the cells share, or with multipliers.

    `cells` lists the distinct cells, and `counts` says how often each occurs.

    If the column `is_forced` to be numbers, the commonest unit is enough.
    """
    if _has_no_affix(cells):
        return Style(unit="")
    units: Counter[str] = Counter()
    n_zeros = 0  # A zero needs no unit.
    for (number, unit, *_), count in zip(_parts_of_each(cells), counts):
        if not unit and not number.strip("0.,"):
            n_zeros += count
        elif unit or is_number(number):
            units[unit] += count
    n_without_number = sum(count for cell, count in zip(cells, counts) if cell in units)
    n_bare, total = units.pop("", 0), sum(counts) - n_zeros - n_without_number

    def is_enough(count: int) -> bool:
        if is_forced or count == total:
            return True
        return len(cells) >= _MIN_VALUES and (count >= _SHARED * total or count == total - 1)

    thousands, millions, billions = units["k"] + units["K"], units["M"], units["B"]
    n_multiplied = thousands + millions + billions
    # A K on every cell may mean kelvins, and 12B beside 12 may be a house number.
    has_mixed_k = 0 < thousands < n_multiplied + n_bare
    has_mixed_m = millions > 0 and (billions > 0 or 0 < n_bare <= millions)
    if (has_mixed_k or has_mixed_m) and is_enough(n_multiplied + n_bare):
        return Style(unit="", has_multipliers=True)
    by_key: Counter[str] = Counter()
    for unit, count in sorted(units.items()):
        by_key[_key(unit)] += count
    key, count = by_key.most_common(1)[0] if by_key else ("", 0)
    if count <= n_bare or key == "b" or not is_enough(count):
        return Style(unit="")
    return Style(unit=max((u for u in sorted(units) if _key(u) == key), key=units.__getitem__))


@plain_data
class Bare:
    cells: Sequence[str]  # A cell with another unit is left as it was.
    footnoted: Sequence[int] = ()  # The places of the cells that had a footnote's mark.
    example: str = ""  # The first cell that had a unit or a multiplier.


def bare(cells: Sequence[str], style: Style) -> Bare:
    """Strip the cells of the unit, multipliers and footnotes that their column's style allows."""
    if style.unit is None or _has_no_affix(cells):
        return Bare(cells)
    stripped, footnoted, example, keys = list(cells), [], "", ("", _key(style.unit))
    for place, (number, unit, has_footnote, is_multiplied) in enumerate(_parts_of_each(cells)):
        if style.has_multipliers and unit in _BARE_MULTIPLIERS:
            number = f"{number}e{_EXPONENTS[unit]}"
        elif _key(unit) not in keys:
            continue
        stripped[place] = number
        if has_footnote:
            footnoted.append(place)
        if not example and (unit or is_multiplied):
            example = cells[place]
    return Bare(stripped, footnoted, example)


def is_unit_alone(cell: str, unit: str) -> bool:
    """Recognise a cell such as "bhp", which a program writes when the number is missing."""
    return _key(cell) == _key(unit)


def has_unit(cell: str) -> bool:
    return bool(_parts(cell).unit)


def around(cell: str, style: Style) -> tuple[str, str]:
    """Return the text before and after the number with which this cell writes the style's unit."""
    match, unit = _cell_form().fullmatch(cell), _parts(cell).unit
    if match is None or not unit or _key(unit) != _key(style.unit or ""):
        return unit_around(cell)
    before, after = cell[match.end("sign") : match.start("number")], match["after"] or ""
    return before, after if after.strip() in unit else ""  # A multiplier is left out.
