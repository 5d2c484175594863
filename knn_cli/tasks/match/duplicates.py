"""`knn match` with one file: its rows are put in groups of duplicates."""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Array, Ints, changes
from knn_cli.dataset.training.file import id_like_columns, with_text
from knn_cli.errors import counted
from knn_cli.features.encoding import cells_of
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch
from knn_cli.files.source import Source
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.files.write.sink import Heading, Part, RowsAsTyped, Sink
from knn_cli.matching.comparison import Comparison
from knn_cli.matching.conditions import PairConditions
from knn_cli.matching.distance.chains import linked
from knn_cli.matching.merging import commonest
from knn_cli.matching.pairing import pair_columns
from knn_cli.matching.score import deduplicating, weights
from knn_cli.matching.score.records import records_of
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Copies
from knn_cli.table.cells import Cells, take_cells
from knn_cli.table.column import Column
from knn_cli.table.table import Table
from knn_cli.tasks.match import summary
from knn_cli.tasks.match.output import whole_columns
from knn_cli.tasks.match.reference import Reference
from knn_cli.tasks.match.request import MatchRequest


@plain_data
class _Groups:
    leaders: Ints  # For each of the file's rows, the first row of its group.
    detail: str  # What to add to the sentence that counts the groups.
    notes: Sequence[str]


def find_duplicates(
    request: MatchRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write each row with the name and size of its group, or one row a group. Return notes."""
    with open_source(request.data, reading, request.hints(options)) as source:
        pairing = pair_columns(source, source, request.on, options)
        kept = source.names.find_all(request.keep, "--keep") or None
        added = ["group_size"] if request.merge else ["group", "group_size"]
        heading = Heading.annotating(source, added, kept)
        sink.begin(Heading(source, (), heading.names) if request.merge else heading)
        ids = [source.names.find(options.id, "--id")] if options.id else id_like_columns(source)[:1]
        table, batches = source.read(with_text(pairing.second_requests(), ids))
    sink.expect(0 if request.merge else len(table))
    comparison = Comparison.of(pairing, table)
    sink.lead_with([*added, *comparison.ways])
    if request.is_scored(comparison):
        groups = _by_score(comparison, table, request.threshold, options, search)
    else:
        reference = Reference(comparison, table, request.radius or 0.0, options, search)
        groups = _by_distance(reference, len(table))

    leaders = groups.leaders
    sizes: Array = np.bincount(leaders).take(leaders)
    if request.merge:
        parts = [_merged(source, batches, heading.names[:-1], leaders)]
    else:
        names = _group_names(leaders, table[ids[0]] if ids else None)
        parts = list(RowsAsTyped(source, batches).with_added([names, sizes]))
        if sink.is_preview:  # A person sees only the first rows, so the duplicates go there.
            order = np.lexsort((leaders, sizes == 1))
            rows = batches[0].joined(batches).take(order)
            parts = [Part(rows, [take_cells(column, order) for column in (names, sizes)])]
    for part in parts:
        sink.write(sink.format(part))
    count = (
        f"{np.count_nonzero(sizes > 1):,} of {counted(len(table), 'row')} are in "
        f"{counted(len(np.unique(leaders[sizes > 1])), 'group')} of two or more.{groups.detail}"
    )
    return [*source.notes, comparison.description(), count, *groups.notes]


def _by_score(
    comparison: Comparison, table: Table, threshold: float | None, options: Options, search: Search
) -> _Groups:
    threshold = weights.DEFAULT_THRESHOLD if threshold is None else threshold
    conditions = PairConditions(comparison.pairing, table, options.case_sensitive)
    records = records_of([table], comparison.ways, conditions.of_both(None))
    pairs, signs = deduplicating.candidate_pairs(records, search)
    signs = deduplicating.signs_in_file(pairs, signs, weights.DUPLICATE)
    score = deduplicating.scores_of(pairs, signs, weights.DUPLICATE_IN_FILE)
    group = deduplicating.grouped(pairs, score, threshold)

    # A record belongs to its group only as surely as its best pair within the group says.
    are_joined = group[pairs.left] == group[pairs.right]
    joined = np.tile(np.flatnonzero(are_joined), 2)
    record = np.append(pairs.left[are_joined], pairs.right[are_joined])
    order = np.lexsort((-score[joined], record))
    accepted = np.unique(joined[order][changes(record[order])])
    refused = np.flatnonzero(~are_joined & (score < threshold))
    left, right = records.copies.first[pairs.left], records.copies.first[pairs.right]
    columns = [table[name] for name in comparison.ways]
    notes = summary.about_doubtful_pairs(
        columns,
        columns,
        (left[accepted], right[accepted], score[accepted]),
        (left[refused], right[refused], score[refused]),
    )
    return _Groups(records.copies.first[group[records.copies.of_row]], "", notes)


def _by_distance(reference: Reference, n_rows: int) -> _Groups:
    """Group the rows that are connected by a chain of steps, each within the radius."""
    # Only the first of a set of copies is searched for, since copies would fill each other's lists.
    nearest = reference.nearest
    keys = [nearest.rows.copies().of_row]
    if (values := nearest.rows.condition_values) is not None:
        # A row with a gap in a condition matches nothing, so it gets a key that no other row has.
        keys.append(np.where(np.isnan(values).any(axis=1), np.arange(len(values)), -1))
    copies = Copies.of_columns(keys)
    distinct_leaders, distances = linked(nearest.among(copies.first), reference.radius or 0.0)
    leaders = np.arange(n_rows)  # A row with nothing to compare stays in a group of its own.
    leaders[reference.file_rows] = reference.file_rows[
        copies.first[distinct_leaders[copies.of_row]]
    ]
    distances = np.where(copies.counts > 1, 0, distances).take(copies.of_row)
    detail = summary.about_distances("Distances to their nearest", distances[~np.isnan(distances)])
    return _Groups(leaders, detail if reference.radius else "", reference.notes())


def _merged(source: Source, batches: Sequence[Batch], names: Sequence[str], leaders: Ints) -> Part:
    gaps = MissingTokens(source.reading)
    columns = [commonest(cells, leaders, gaps) for cells in whole_columns(source, batches, names)]
    first_rows = np.unique(leaders)
    sizes: Array = np.bincount(leaders).take(first_rows)
    return Part(None, [*columns, sizes], row_numbers=first_rows + 1)


def _group_names(leaders: Ints, ids: Column | None) -> Array | Cells:
    """Name each row's group by its leader's id, or else by its leader's row number.

    Ids are used only if every leader has one and no two share it, or groups would be confused.
    """
    if ids is not None:
        codes = ids.text_codes[np.unique(leaders)]
        if codes.min() >= 0 and len(np.unique(codes)) == len(codes):
            return cells_of(ids, leaders)
    row_numbers: Array = leaders + 1
    return row_numbers
