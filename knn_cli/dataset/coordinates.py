"""Finding a table's latitude and longitude."""

import re
from collections.abc import Collection

from knn_cli.errors import KnnError, UsageError, listed, quoted
from knn_cli.options import Options
from knn_cli.table.names import folded
from knn_cli.table.table import Table

_NAMES = {"lat": {"lat", "latitude"}, "lon": {"lon", "lng", "long", "longitude"}}


def coordinates_among(names: Collection[str]) -> list[str]:
    """The latitude and the longitude, if exactly one column is named like each."""
    latitudes, longitudes = (_named(names, words) for words in _NAMES.values())
    return latitudes + longitudes if len(latitudes) == len(longitudes) == 1 else []


def find_coordinates(table: Table, names: Collection[str], options: Options) -> tuple[str, str]:
    """The same for haversine, which cannot do without them."""
    found = []
    for flag, words in _NAMES.items():
        given = getattr(options, flag)
        matches = [given] if given in names else _named(names, words)
        if len(matches) != 1:
            raise KnnError(
                f"haversine needs one column named {' or '.join(sorted(words))}, and "
                f"{table.source} has {listed(matches) or 'none'}. Name it with --{flag}, "
                "or use another --metric."
            )
        column = table[matches[0]]
        if column.numbers is None or column.missing.all():
            raise KnnError(
                column.problem
                or f"{table.source}: {quoted(column.name)} must hold decimal degrees."
            )
        found.append(column.name)
    if found[0] == found[1]:
        raise UsageError(f"{quoted(found[0])} cannot be both --lat and --lon.")
    return found[0], found[1]


def _named(names: Collection[str], words: set[str]) -> list[str]:
    """Columns called one of the words, or failing that, with one in their name: latitude_deg."""
    exact = [name for name in names if folded(name) in words]
    words = words - {"long"}
    return exact or [name for name in names if words & set(re.split(r"[\W_]+", folded(name)))]
