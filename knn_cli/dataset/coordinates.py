"""Finding a table's latitude and longitude."""

import re
from collections.abc import Collection

from knn_cli.errors import KnnError, UsageError, listed, quoted
from knn_cli.options import Options
from knn_cli.table.names import Names, folded
from knn_cli.table.table import Table

# The usual names of the column that each flag gives.
_NAMES = {"lat": {"lat", "latitude"}, "lon": {"lon", "lng", "long", "longitude"}}


def coordinates_among(names: Collection[str]) -> list[str]:
    """Return [latitude, longitude] if exactly one column is named like each, and otherwise []."""
    latitudes, longitudes = (_named(names, words) for words in _NAMES.values())
    return latitudes + longitudes if len(latitudes) == len(longitudes) == 1 else []


def find_coordinates(table: Table, names: Collection[str], options: Options) -> tuple[str, str]:
    """Return the names of the latitude and the longitude, or raise, since haversine needs both.

    They are the columns of --lat and --lon, or else those among `names` with the usual names.
    """
    coordinates = []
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
        coordinates.append(column.name)
    return _two_columns(*coordinates)


def coordinates_for_within(names: Names, lat: str | None, lon: str | None) -> tuple[str, str]:
    """Return the names of the latitude and the longitude for a distance in --within."""
    coordinates = []
    for (flag, words), given in zip(_NAMES.items(), (lat, lon)):
        matches = [names.find(given, f"--{flag}")] if given else _named(names.all, words)
        if len(matches) != 1:
            raise UsageError(
                "A distance in --within is between coordinates. Name the columns of "
                f"{names.source} "
                f"with --lat and --lon. It has {listed(names.all)}."
            )
        coordinates += matches
    return _two_columns(*coordinates)


def _two_columns(latitude: str, longitude: str) -> tuple[str, str]:
    if latitude == longitude:
        raise UsageError(f"{quoted(latitude)} cannot be both --lat and --lon.")
    return latitude, longitude


def _named(names: Collection[str], words: set[str]) -> list[str]:
    """Return the names that are one of the words, or else that contain one, like latitude_deg."""
    exact = [name for name in names if folded(name) in words]
    words = words - {"long"}  # In a name such as long_jump, it is an ordinary word.
    return exact or [name for name in names if words & set(re.split(r"[\W_]+", folded(name)))]
