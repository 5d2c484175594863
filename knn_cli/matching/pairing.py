"""Pairing the columns of two files. The two may be one file."""

from collections.abc import Collection, Sequence

from knn_cli.dataset.coordinates import coordinates_among
from knn_cli.dataset.training.file import id_like_columns, with_numeric, with_text
from knn_cli.errors import KnnError, quoted
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Options
from knn_cli.plain_data import plain_data

# For each column of the second file, that of the first which it is compared with.
Pairs = dict[str, str]


def pairs_named(wanted: Sequence[str], first: Source, second: Source, flag: str) -> Pairs:
    pairs: Pairs = {}
    for each in first.names.rejoined(wanted):
        mine, is_pair, theirs = each.partition("=")
        if not is_pair or first.names.named(each):
            mine = theirs = each
        sides = first.names.matching(mine), second.names.matching(theirs)
        for source, other, name, found in zip(
            (first, second), (second, first), (mine, theirs), sides
        ):
            if not found:
                advice = f" To pair it with another name in {other.name}, write {flag} A=B."
                raise KnnError(
                    f"{source.names.not_found(name, flag)}{'' if first is second else advice}"
                )
        if len(sides[0]) != len(sides[1]):
            raise KnnError(
                f"{quoted(each)} names other columns in {first.name} than in {second.name}."
            )
        pairs |= dict(zip(sides[1], sides[0]))
    return pairs


@plain_data
class Pairing:
    """The columns that two files might be compared by, judged by their headers and first rows."""

    first: Source
    second: Source
    pairs: Pairs
    same: Pairs  # The columns of --same.
    is_named: bool  # Whether --on named the pairs.
    is_on_map: bool  # Whether the pairs are a latitude and then a longitude.
    categorical: Collection[str]  # The first file's columns that must be read as text.

    def second_requests(self) -> dict[str, ColumnRequest]:
        """Say how the second file's columns are to be read."""
        measured = ColumnRequest("number" if self.is_on_map else "measure")
        requests = {
            name: ColumnRequest("text") if first_name in self.categorical else measured
            for name, first_name in self.pairs.items()
        }
        return with_text(with_numeric(requests, self.second), self.same)


def pair_columns(
    first: Source, second: Source, on: Sequence[str], same: Sequence[str], options: Options
) -> Pairing:
    same_pairs = pairs_named(same, first, second, "--same")
    pairs = pairs_named(on, first, second, "--on")
    pairs = pairs or _default_pairs(first, second, same_pairs, options)
    in_first, in_second = coordinates_among(pairs.values()), coordinates_among(pairs)
    is_on_map = len(pairs) == 2 and bool(in_first or in_second)
    if is_on_map:  # The latitude comes first.
        order = in_second or sorted(pairs, key=lambda name: in_first.index(pairs[name]))
        pairs = {name: pairs[name] for name in order}
    categorical = first.names.find_all(options.categorical, "--categorical")
    return Pairing(first, second, pairs, same_pairs, bool(on), is_on_map, categorical)


def _default_pairs(first: Source, second: Source, same: Pairs, options: Options) -> Pairs:
    """Pair the coordinates if both files have them, or else the columns that share a name."""
    ignored = first.names.find_all([*options.ignore, *filter(None, [options.id])], "--ignore")
    unused = {*ignored, *same.values()}
    in_first = coordinates_among([name for name in first.names.all if name not in unused])
    if in_first and (in_second := coordinates_among(second.names.all)):
        return dict(zip(in_second, in_first))
    ids, unused = id_like_columns(second), unused.union(id_like_columns(first))
    shared = ((second.names.named(name), name) for name in first.names.all if name not in unused)
    return {name: first_name for name, first_name in shared if name is not None and name not in ids}
