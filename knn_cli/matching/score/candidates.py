"""Finding the records that are most similar to others. The search is exact."""

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, changes, ranks_within, slices
from knn_cli.matching.distance.nearest import Nearest, Queries, Space
from knn_cli.matching.score.records import Records
from knn_cli.options import Search
from knn_cli.runtime import progress
from knn_cli.runtime.workers import run_all
from knn_cli.search.listing import Listing, Wanted
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics import metric_named
from knn_cli.search.points import Points
from knn_cli.search.prefix import PrefixIndex

# Records with nothing in common are at a cosine distance of 1, and must never match.
ANYTHING_SHARED = 1 - 1e-8
_QUERIES_AT_ONCE = 1000
# If conditions admit less than this share of the rows, it is quicker to compare all of those.
_MIN_SHARE_FOR_PREFIXES = 0.1
# Distances are rounded to this many decimals, so that every search breaks ties in the same way.
_DECIMALS = 12


def searchable(records: Records, chosen: Ints) -> Ints:
    """Return those of the chosen records that have a filled cell."""
    return chosen[records.norms.take(chosen) > 0]


def queries_of(records: Records, chosen: Ints) -> Queries:
    words, shape = records.vectors.take(chosen), (len(chosen), 0)
    values = None if records.conditions is None else records.conditions.take(chosen).values
    return Queries(
        Points(np.empty(shape), np.empty(shape, np.int32), np.empty(shape), (words,), None, values)
    )


def search_of(records: Records, chosen: Ints, search: Search) -> Nearest:
    """Return the general search of the chosen records, by cosine distance."""
    rule = None if records.conditions is None else records.conditions.rule
    geometry = Geometry(np.empty(0), np.empty(0), np.empty(0, int), np.ones(1), conditions=rule)
    return Nearest(
        Space(metric_named("cosine"), geometry, search), queries_of(records, chosen).points
    )


def most_similar(
    records: Records, asked: Ints, among: Ints, wanted: Wanted, search: Search
) -> Listing:
    """List the records of `among` that are nearest to each of `asked`. The two may be one array."""
    if not (len(asked) and len(among)):
        return Listing.empty()
    positions = np.arange(len(asked))
    found = search_of(records, among, search).find(
        queries_of(records, asked), positions, wanted, positions if asked is among else None
    )
    return Listing(asked.take(found.query), among.take(found.row), found.distance.round(_DECIMALS))


def close_to_best(
    records: Records, asked: Ints, among: Ints, k: int, share: float, search: Search
) -> Listing:
    """List up to k records for each of `asked`, with a cosine of at least `share` of its best."""
    listings = []
    admits_many = (
        records.conditions is None or records.conditions.share_admitted > _MIN_SHARE_FOR_PREFIXES
    )
    if admits_many and len(asked) and len(among):
        found, asked = _by_prefixes(records, asked, among, k, share)
        listings.append(found)
    listings.append(most_similar(records, asked, among, Wanted(k, ANYTHING_SHARED), search))
    return _best_of(Listing.joined(listings), k, share)


def _by_prefixes(
    records: Records, asked: Ints, among: Ints, k: int, share: float
) -> tuple[Listing, Ints]:
    """Search by prefix filtering. Also return the queries that are left for the general search."""
    index = PrefixIndex(records.vectors.take(among))

    def search(part: slice) -> tuple[Listing, Ints]:
        chosen = asked[part]

        def admits(query: Ints, row: Ints) -> Bools | bool:
            conditions = records.conditions
            return conditions is None or conditions.admit(chosen.take(query), among.take(row))

        query, row, cosine, is_left = index.similar(
            records.vectors.take(chosen), share - 1e-9, admits
        )
        distance: Floats = (1 - cosine).round(_DECIMALS).clip(0)
        found = Listing(chosen.take(query), among.take(row), distance)
        return _best_of(found, k, share), chosen[is_left]

    parts = list(slices(len(asked), _QUERIES_AT_ONCE))
    with progress.stage("Searching", len(parts)) as stage:
        listings, left = zip(*run_all(stage.counting(search), parts))
    return Listing.joined(listings), np.concatenate(left)


def _best_of(found: Listing, k: int, share: float) -> Listing:
    found = found.take(np.lexsort((found.row, found.distance, found.query)))
    cosine, is_best = 1 - found.distance, changes(found.query)
    list_number = is_best.cumsum() - 1
    is_close = cosine >= share * cosine[is_best].take(list_number)
    return found.take(is_close & (ranks_within(list_number) < k))
