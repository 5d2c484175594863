"""`knn match`: joining the rows of two files by similarity, or finding the duplicates in one.

The second file's rows are the training rows of a model, and the first file's rows are its queries.
In a search for duplicates, one file plays both parts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Floats, Ints
from knn_cli.dataset.queries.file import stream_to_sink
from knn_cli.dataset.same import Partitions
from knn_cli.dataset.training.file import id_like_columns, with_text
from knn_cli.errors import counted
from knn_cli.features.encoding import cells_of
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch, HeaderHints
from knn_cli.files.source import Requests, Source
from knn_cli.files.write.sink import Heading, Part, RowsAsTyped, Sink
from knn_cli.matching.comparison import Comparison
from knn_cli.matching.grouping import linked, one_to_one
from knn_cli.matching.pairing import Pairing, pair_columns
from knn_cli.model.fit import fit
from knn_cli.model.listing import about_radius
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.search.finder import Finder, Listing, Wanted
from knn_cli.search.points import Copies, Points
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column
from knn_cli.table.names import folded
from knn_cli.table.table import Table
from knn_cli.wording import plain_number

# The quantiles of the distances that the summary gives.
_QUANTILES = {"a quarter": 0.25, "half": 0.5, "three quarters": 0.75, "90%": 0.9, "all": 1}


@plain_data
class MatchRequest:
    data: str
    other: str | None  # The second file, or None to look for the duplicates within `data`.
    on: Sequence[str]  # The columns to compare. "a=b" pairs columns that have different names.
    same: Sequence[str]  # The columns on which matching rows must agree.
    radius: float | None
    one_to_one: bool  # Whether each row of the second file may be matched only once.
    keep: Sequence[str]  # The first file's columns to write. If it is empty, all are written.
    show: Sequence[str]  # The same for the second file.

    @property
    def hints(self) -> HeaderHints:
        """Return the column names that the user typed, which help to find each file's header."""
        names = (name for pair in (*self.on, *self.same) for name in pair.split("="))
        return HeaderHints({folded(name) for name in names if not name.isdecimal()})


@plain_data
class _EncodedQueries:
    """Some rows of the first file, ready for the search."""

    points: Points
    searchable: Ints  # The rows that have something to be compared by. Others get no match.
    partitions: Ints | None  # Each row's partition, if --same is given.
    notes: EncodingNotes


class _Reference:
    """The second file's rows, among which matches are sought."""

    def __init__(self, pairing: Pairing, table: Table, options: Options, search: Search) -> None:
        self._pairing, self.comparison = pairing, Comparison.of(pairing, table)
        self.model = fit(self.comparison.dataset(table), self.comparison.spec, search)
        # Each training row's position in the file. Rows with nothing to compare were dropped.
        self.file_rows = self.model.dataset.table.row_numbers - 1
        columns = [table[name].take(self.file_rows) for name in pairing.same]
        self._same = Partitions(columns, options.case_sensitive) if columns else None
        self.partitions = self._same.of_row if self._same else None
        self.finder = Finder(self.model.index, self.model.encoded.rows, self.partitions)
        self._compares_only_text = self.model.spec.metric == "cosine"

    def encode(self, table: Table) -> _EncodedQueries:
        encoded = self.model.encode(self.comparison.queries(table))
        is_searchable = encoded.usable
        if self._compares_only_text:
            # A text that shares no trigram with the second file can match nothing. The last two
            # word codes stand for "unknown trigrams" and "no trigrams", and a text's codes are
            # sorted, so its first code shows whether it has a known trigram.
            (text,) = encoded.rows.texts
            first_codes = text.word.take(text.offsets[:-1])
            is_searchable = is_searchable & (first_codes < text.n_words - 2)
        columns = [table[name] for name in self._pairing.same.values()]
        partitions = self._same.partitions_of(columns) if self._same else None
        return _EncodedQueries(
            encoded.rows, np.flatnonzero(is_searchable), partitions, encoded.notes
        )

    def radius_for(self, radius: float | None) -> float | None:
        """Return the radius to search within, given the user's --radius.

        Texts with nothing in common are at a cosine distance of 1, and must never match. So when
        only text is compared, the radius is kept just below 1.
        """
        if not self._compares_only_text:
            return radius
        return min(1.0 if radius is None else radius, 1 - 1e-8)


class _Joiner:
    """Writes the rows of the first file, each followed by its match's cells and its distance."""

    def __init__(self, reference: _Reference, shown: list[Cells], radius: float | None) -> None:
        self._reference, self._shown = reference, shown
        self._radius = reference.radius_for(radius)

    def write_nearest(
        self, source: Source, requests: Requests, sink: Sink
    ) -> tuple[Floats, EncodingNotes]:
        """Match each row with its nearest, a batch at a time. Return the distances, and notes."""
        reference, wanted = self._reference, Wanted(1, self._radius)
        distances: list[Floats] = [np.empty(0)]

        def match_batch(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
            queries = reference.encode(table)
            matches = reference.finder.find(
                queries.points, queries.searchable, queries.partitions, wanted
            )
            distances.append(matches.distance)
            return Part(batch, self._added_columns(matches, len(batch))), queries.notes

        if reference.partitions is None:
            reference.model.expect(source.reader.expected_rows or 0, 1)
        n_training, cells_per_row = len(reference.model), 8 + len(self._shown)
        notes = stream_to_sink(
            source, requests, match_batch, sink, n_training, cells_per_row, "Matching"
        )
        return np.concatenate(distances), notes

    def write_one_to_one(
        self, source: Source, requests: Requests, sink: Sink
    ) -> tuple[Floats, EncodingNotes]:
        """Use each row of the second file at most once. Return the distances, and notes.

        The first file is read whole, since any two of its rows may compete for one match.
        """
        table, batches = source.read(requests)
        finder, queries = self._reference.finder, self._reference.encode(table)
        matches = one_to_one(
            finder, queries.points, queries.searchable, queries.partitions, self._radius
        )
        added = self._added_columns(matches, len(table))
        for part in RowsAsTyped(source, batches).with_added(added):
            sink.write(sink.format(part))
        return matches.distance, queries.notes

    def _added_columns(self, matches: Listing, n_rows: int) -> list[Array | Cells]:
        """Return each query's match cells and distance, which are gaps if it has no match."""
        rows, distances = np.full(n_rows, -1), np.full(n_rows, np.nan)
        rows[matches.query] = self._reference.file_rows.take(matches.row)
        distances[matches.query] = matches.distance
        shown = (replace(c, codes=np.where(rows < 0, -1, c.codes.take(rows))) for c in self._shown)
        return [*shown, distances]


def join(
    request: MatchRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write each row of the first file with its nearest row in the second, and return notes."""
    with (
        open_source(request.data, reading, request.hints) as first,
        open_source(str(request.other), reading, request.hints) as second,
    ):
        pairing = pair_columns(first, second, request.on, request.same, options)
        shown = second.names.find_all(request.show, "--show") or second.names.all
        kept = first.names.find_all(request.keep, "--keep") or None
        sink.begin(Heading.annotating(first, [*(f"match_{n}" for n in shown), "distance"], kept))
        sink.expect_for_each_row(first)

        table, batches = second.read(pairing.second_requests())
        reference = _Reference(pairing, table, options, search)
        joiner = _Joiner(reference, _whole_columns(second, batches, shown), request.radius)
        del table, batches  # This frees the columns that are neither compared nor shown.
        requests = reference.comparison.first_requests()
        first.settle(requests)
        write = joiner.write_one_to_one if request.one_to_one else joiner.write_nearest
        distances, query_notes = write(first, requests, sink)

    summary = f"Matched {len(distances):,} of {counted(first.n_rows_read, 'row')}."
    summary += _describe_distances("Distances", distances)
    if reference.model.spec.metric == "haversine":
        # Numbers outside the second file's range usually suggest another unit. Coordinates outside
        # it are only a distant place, and need no note.
        query_notes = replace(query_notes, ranges={})
    return [
        *first.notes,
        *second.notes,
        reference.comparison.description(),
        *about_radius(reference.model, request.radius),
        *reference.model.encoded.notes.about(second.name),
        *query_notes.about(first.name),
        summary,
    ]


def _whole_columns(source: Source, batches: Sequence[Batch], names: Sequence[str]) -> list[Cells]:
    """Return the named columns' cells as they were typed, joined across all the batches."""
    positions = [source.names.position[name] for name in names]
    pieces_by_column = zip(*(batch.cells(positions) for batch in batches))
    # Every part of the output draws on these values. `shared` lets a sink format them only once.
    return [
        replace(source.for_output(name, Cells.end_to_end(pieces)), shared={})
        for name, pieces in zip(names, pieces_by_column)
    ]


def find_duplicates(
    request: MatchRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write each row with the name and size of its group of duplicates, and return notes."""
    with open_source(request.data, reading, request.hints) as source:
        pairing = pair_columns(source, source, request.on, request.same, options)
        kept = source.names.find_all(request.keep, "--keep") or None
        sink.begin(Heading.annotating(source, ["group", "group_size"], kept))
        ids = [source.names.find(options.id, "--id")] if options.id else id_like_columns(source)[:1]
        table, batches = source.read(with_text(pairing.second_requests(), ids))
    sink.expect(len(table))
    reference = _Reference(pairing, table, options, search)
    leaders, distances = _link_rows(reference, len(table), request.radius)
    sizes = np.bincount(leaders).take(leaders)
    added: list[Array | Cells] = [_group_names(leaders, table[ids[0]] if ids else None), sizes]
    for part in RowsAsTyped(source, batches).with_added(added):
        sink.write(sink.format(part))
    summary = (
        f"{np.count_nonzero(sizes > 1):,} of {counted(len(table), 'row')} are in "
        f"{counted(len(np.unique(leaders[sizes > 1])), 'group')} of two or more."
        f"{_describe_distances('Distances to their nearest', distances)}"
    )
    return [
        *source.notes,
        reference.comparison.description(),
        *about_radius(reference.model, request.radius),
        summary,
    ]


def _link_rows(reference: _Reference, n_rows: int, radius: float | None) -> tuple[Ints, Floats]:
    """Group the rows that are connected by a chain of steps, each within the radius.

    Return the leader of each of the file's rows, which is the first row of its group. Also return,
    for the rows in groups of two or more, the distance from each to its nearest.
    """
    # Only the first of a set of copies is searched for. Otherwise a thousand copies would make a
    # million pairs.
    copies = _copies_within_partitions(reference)
    radius = reference.radius_for(radius or 0.0) or 0.0
    distinct_leaders, nearest = linked(reference.finder.among(copies.first), radius)
    training_leaders = copies.first[distinct_leaders[copies.of_row]]
    leaders = np.arange(n_rows)  # A row with nothing to compare stays in a group of its own.
    leaders[reference.file_rows] = reference.file_rows[training_leaders]
    distances = np.where(copies.counts > 1, 0, nearest).take(copies.of_row)
    return leaders, distances[~np.isnan(distances)]


def _copies_within_partitions(reference: _Reference) -> Copies:
    """Find the training rows that have equal features and are also in the same partition."""
    keys, partitions = reference.model.index.copies.of_row, reference.partitions
    if partitions is not None:
        # A row in no partition matches nothing, so it gets a negative key that no other row has.
        lone_keys = -1 - np.arange(len(keys))
        keys = np.where(partitions < 0, lone_keys, keys * (partitions.max() + 1) + partitions)
    return Copies.of_keys(keys)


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


def _describe_distances(subject: str, distances: Floats) -> str:
    """Return a sentence, with a space before it, on the least distance and some quantiles."""
    if not len(distances):
        return ""
    ordered = np.sort(distances)
    within = ", ".join(
        f"{name} within {plain_number(ordered[round(share * (len(ordered) - 1))])}"
        for name, share in _QUANTILES.items()
    )
    return f" {subject} start at {plain_number(ordered[0], 3)}: {within}."
