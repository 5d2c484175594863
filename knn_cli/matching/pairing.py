"""Pairing the columns of two files. The two may be one file."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from knn_cli.dataset.conditions import conditions_of, conditions_with_real_names, request_for
from knn_cli.dataset.coordinates import coordinates_among, coordinates_for_within
from knn_cli.dataset.training.file import id_like_columns, with_measures, with_numeric, with_text
from knn_cli.errors import KnnError, UsageError, quoted
from knn_cli.features.conditions import Condition
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Comparables, Options
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table

# Maps each column of the second file to the column of the first that it is compared with.
Pairs = dict[str, str]


def _pairs_named(wanted: Sequence[str], first: Source, second: Source, flag: str) -> Pairs:
    """Return the pairs that a flag names, each as A=B or as one name that both files have."""
    pairs: Pairs = {}
    for typed in first.names.rejoined(wanted):
        first_name, equals, second_name = typed.partition("=")
        if not equals or first.names.named(typed):  # A column's own name may contain "=".
            first_name = second_name = typed
        in_first, in_second = first.names.matching(first_name), second.names.matching(second_name)
        if not in_first:
            raise _not_found_error(first_name, first, second, flag)
        if not in_second:
            raise _not_found_error(second_name, second, first, flag)
        if len(in_first) != len(in_second):
            raise KnnError(
                f"{quoted(typed)} picks a different number of columns in {first.name} than in "
                f"{second.name}."
            )
        pairs |= dict(zip(in_second, in_first))
    return pairs


def _not_found_error(name: str, source: Source, other: Source, flag: str) -> KnnError:
    error = source.names.not_found(name, flag)
    if source is other:
        return error
    return KnnError(f"{error} To pair it with another name in {other.name}, write {flag} A=B.")


@plain_data
class Pairing:
    """The columns that two files might be compared by, judged by their headers and first rows."""

    first: Source
    second: Source
    pairs: Pairs
    same: Pairs  # The columns of --same.
    measured: Pairs  # The columns of --within and --before.
    comparables: Comparables  # The three flags, with the second file's names.
    is_named: bool  # Whether --on named the pairs.
    is_on_map: bool  # Whether the pairs are a latitude and then a longitude.
    categorical: Collection[str]  # The first file's columns that must be read as text.

    @property
    def numeric(self) -> Sequence[str]:
        """Return the second file's columns that --numeric names."""
        return self.second.names.find_all(self.second.reading.numeric, "--numeric")

    def second_requests(self) -> dict[str, ColumnRequest]:
        """Say how the second file's columns are to be read."""
        measured = ColumnRequest("number" if self.is_on_map else "measure", keeps_odd_dates=True)
        requests = {
            name: ColumnRequest("text") if first_name in self.categorical else measured
            for name, first_name in self.pairs.items()
        }
        requests = with_measures(requests, self.second, self.measured)
        return self._with_same(with_numeric(requests, self.second), list(self.same))

    def conditions(self, second: Table) -> Sequence[Condition]:
        return conditions_of(self.comparables, second)

    def with_first_conditions(
        self, requests: dict[str, ColumnRequest], second: Table
    ) -> dict[str, ColumnRequest]:
        """Return the first file's requests, with those for the conditions' columns."""
        for condition in self.conditions(second):
            if condition.kind != "same":
                name, style = self.measured[condition.column], second[condition.column].style
                requests = requests | {name: request_for(condition, style, requests.get(name))}
        return self._with_same(requests, list(self.same.values()))

    def _with_same(
        self, requests: dict[str, ColumnRequest], names: Sequence[str]
    ) -> dict[str, ColumnRequest]:
        """Read a column of --same as dates if both files have dates there, and else as text."""
        for name, (in_second, in_first) in zip(names, self.same.items()):
            if self.first.sample(in_first).is_date and self.second.sample(in_second).is_date:
                requests = requests | {name: ColumnRequest("date", keeps_odd_dates=True)}
            else:
                requests = with_text(requests, [name])
        return requests


def pair_columns(first: Source, second: Source, on: Sequence[str], options: Options) -> Pairing:
    """Pair the columns that --on names, or else the default ones, and the conditions'."""
    same_pairs = _pairs_named(options.same, first, second, "--same")
    pairs = _pairs_named(on, first, second, "--on")
    measured, comparables = _measured_pairs(first, second, options)
    pairs = pairs or _default_pairs(first, second, same_pairs, options) or measured
    in_first, in_second = coordinates_among(pairs.values()), coordinates_among(pairs)
    is_on_map = len(pairs) == 2 and bool(in_first or in_second)
    if is_on_map:  # The latitude comes first.
        order = in_second or sorted(pairs, key=lambda name: in_first.index(pairs[name]))
        pairs = {name: pairs[name] for name in order}
    categorical = first.names.find_all(options.categorical, "--categorical")
    comparables = conditions_with_real_names(
        replace(comparables, same=tuple(same_pairs)), second.names
    )
    return Pairing(
        first, second, pairs, same_pairs, measured, comparables, bool(on), is_on_map, categorical
    )


def _measured_pairs(first: Source, second: Source, options: Options) -> tuple[Pairs, Comparables]:
    """Pair the columns of --within and --before, and give those flags the second file's names."""
    pairs: Pairs = {}

    def paired(typed: str, flag: str) -> str:
        (in_second, in_first), *others = _pairs_named([typed], first, second, flag).items()
        if others:
            raise UsageError(f"{flag} takes one column at a time, and {quoted(typed)} is several.")
        pairs[in_second] = in_first
        return in_second

    limits = [
        replace(each, column=each.column and paired(each.column, "--within"))
        for each in options.limits
    ]
    before = options.before and paired(options.before, "--before")
    lat = lon = None
    if options.limits_distance:
        lat = options.lat and paired(options.lat, "--lat")
        lon = options.lon and paired(options.lon, "--lon")
        in_first = coordinates_for_within(first.names, pairs.get(lat or ""), pairs.get(lon or ""))
        lat, lon = coordinates_for_within(second.names, lat, lon)
        pairs |= dict(zip((lat, lon), in_first))
    return pairs, Comparables(lat=lat, lon=lon, within=tuple(map(str, limits)), before=before)


def _default_pairs(first: Source, second: Source, same: Pairs, options: Options) -> Pairs:
    """Pair the coordinates if both files have them, or else the columns that share a name."""
    ignored = first.names.find_all([*options.ignore, *filter(None, [options.id])], "--ignore")
    unused = {*ignored, *same.values()}
    in_first = coordinates_among([name for name in first.names.all if name not in unused])
    if in_first and (in_second := coordinates_among(second.names.all)):
        return dict(zip(in_second, in_first))
    second_ids = id_like_columns(second)
    unused.update(id_like_columns(first))
    pairs: Pairs = {}
    for first_name in first.names.all:
        if first_name not in unused:
            second_name = second.names.named(first_name)
            if second_name is not None and second_name not in second_ids:
                pairs[second_name] = first_name
    return pairs
