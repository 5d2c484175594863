"""Joining two files by nearness, and finding the duplicates in one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.dataset.queries.file import stream_to_sink
from knn_cli.dataset.same import Same
from knn_cli.dataset.training.file import id_like_columns, with_text
from knn_cli.errors import counted
from knn_cli.features.encoding import cells_of
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch, HeaderHints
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
from knn_cli.table.names import folded
from knn_cli.table.table import Table
from knn_cli.wording import plain_number

_SHARES = {"a quarter": 0.25, "half": 0.5, "three quarters": 0.75, "90%": 0.9, "all": 1}


@plain_data
class MatchRequest:
    data: str
    other: str | None  # None when looking for the duplicates in one file.
    on: Sequence[str]
    same: Sequence[str]
    radius: float | None
    one_to_one: bool
    keep: Sequence[str]
    show: Sequence[str]

    @property
    def hints(self) -> HeaderHints:
        names = (name for each in (*self.on, *self.same) for name in each.split("="))
        return HeaderHints({folded(name) for name in names if not name.isdecimal()})


class _Reference:
    """The rows to look in."""

    def __init__(self, pairing: Pairing, table: Table, options: Options, search: Search) -> None:
        self._pairing, self.comparison = pairing, Comparison.of(pairing, table)
        self.model = fit(self.comparison.dataset(table), self.comparison.spec, search)
        self.places = self.model.dataset.table.row_numbers - 1  # In the file.
        columns = [table[name].take(self.places) for name in pairing.same]
        self._same = Same(columns, options.case_sensitive) if columns else None
        self.groups = self._same.groups if self._same else None
        self.finder = Finder(self.model.index, self.model.encoded.rows, self.groups)
        self._is_text_alone = self.model.spec.metric == "cosine"

    def queries(self, table: Table) -> tuple[Points, Ints, Ints | None, EncodingNotes]:
        """The rows, those of them that have something in common with any here, and their groups."""
        encoded = self.model.encode(self.comparison.queries(table))
        is_asked = encoded.usable
        if self._is_text_alone:  # Its last two words stand for unknown trigrams, and for none.
            (text,) = encoded.rows.texts
            is_asked = is_asked & (text.word.take(text.offsets[:-1]) < text.n_words - 2)
        columns = [table[name] for name in self._pairing.same.values()]
        groups = self._same.groups_of(columns) if self._same else None
        return encoded.rows, np.flatnonzero(is_asked), groups, encoded.notes

    def radius_for(self, radius: float | None) -> float | None:
        """Texts with nothing in common are 1 apart, and never match."""
        return min(1.0 if radius is None else radius, 1 - 1e-8) if self._is_text_alone else radius


def join(
    request: MatchRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write each row of the first file with its nearest in the second. Gives notes."""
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
        pieces = zip(*(batch.cells([second.names.position[n] for n in shown]) for batch in batches))
        cells = [
            replace(second.for_output(n, Cells.end_to_end(each)), shared={})
            for n, each in zip(shown, pieces)
        ]
        radius = reference.radius_for(request.radius)
        first.settle(requests := reference.comparison.first_requests())

        def columns(found: Listing, n_rows: int) -> list[Floats | Cells]:
            row, distance = np.full(n_rows, -1), np.full(n_rows, np.nan)
            row[found.query] = reference.places.take(found.row)
            distance[found.query] = found.distance
            return [
                *(replace(c, codes=np.where(row < 0, -1, c.codes.take(row))) for c in cells),
                distance,
            ]

        def nearest(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
            rows, asked, groups, notes = reference.queries(table)
            found = reference.finder.find(rows, asked, groups, Wanted(1, radius))
            distances.append(found.distance)
            return Part(batch, columns(found, len(batch))), notes

        distances = [np.empty(0)]
        if request.one_to_one:
            table, batches = first.read(requests)
            rows, asked, groups, notes = reference.queries(table)
            found = one_to_one(reference.finder, rows, asked, groups, radius)
            distances.append(found.distance)
            for part in RowsAsTyped(first, batches).with_added(columns(found, len(table))):
                sink.write(sink.format(part))
        else:
            if reference.groups is None:
                reference.model.expect(first.reader.expected_rows or 0, 1)
            n_training, cells_a_row = len(reference.model), 8 + len(shown)
            notes = stream_to_sink(
                first, requests, nearest, sink, n_training, cells_a_row, "Matching"
            )
    every = np.concatenate(distances)
    summary = f"Matched {len(every):,} of {counted(first.n_rows_read, 'row')}."
    summary += _spread("Distances", every)
    if reference.model.spec.metric == "haversine":  # A far place is no sign of another unit.
        notes.ranges.clear()
    of_second = reference.model.encoded.notes.about(second.name)
    return [
        *first.notes,
        *second.notes,
        reference.comparison.description(),
        *about_radius(reference.model, request.radius),
        *of_second,
        *notes.about(first.name),
        summary,
    ]


def find_duplicates(
    request: MatchRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write each row with its group. Gives notes."""
    with open_source(request.data, reading, request.hints) as source:
        pairing = pair_columns(source, source, request.on, request.same, options)
        kept = source.names.find_all(request.keep, "--keep") or None
        sink.begin(Heading.annotating(source, ["group", "group_size"], kept))
        ids = [source.names.find(options.id, "--id")] if options.id else id_like_columns(source)[:1]
        table, batches = source.read(with_text(pairing.second_requests(), ids))
    sink.expect(len(table))
    reference = _Reference(pairing, table, options, search)
    # Equal rows are linked once, or a thousand of them would make a million pairs.
    keys, groups = reference.model.index.copies.of_row, reference.groups
    if groups is not None:
        keys = np.where(groups < 0, -1 - np.arange(len(keys)), keys * (groups.max() + 1) + groups)
    copies = Copies.of_keys(keys)
    radius = reference.radius_for(request.radius or 0.0) or 0.0
    leader, nearest = linked(reference.finder.among(copies.first), radius)
    first = np.arange(len(table))
    first[reference.places] = reference.places[copies.first[leader[copies.of_row]]]
    sizes = np.bincount(first).take(first)
    names: Floats | Cells = first + 1
    # An id that is missing, or that two groups share, could not tell them apart.
    if ids and _are_distinct(table[ids[0]].text_codes[np.unique(first)]):
        names = cells_of(table[ids[0]], first)
    for part in RowsAsTyped(source, batches).with_added([names, sizes]):
        sink.write(sink.format(part))
    steps = np.where(copies.counts > 1, 0, nearest).take(copies.of_row)
    summary = (
        f"{np.count_nonzero(sizes > 1):,} of {counted(len(table), 'row')} are in "
        f"{counted(len(np.unique(first[sizes > 1])), 'group')} of two or more."
        f"{_spread('Distances to their nearest', steps[~np.isnan(steps)])}"
    )
    return [
        *source.notes,
        reference.comparison.description(),
        *about_radius(reference.model, request.radius),
        summary,
    ]


def _are_distinct(codes: Ints) -> bool:
    return bool(codes.min() >= 0) and len(np.unique(codes)) == len(codes)


def _spread(what: str, distances: Floats) -> str:
    if not len(distances):
        return ""
    ordered = np.sort(distances)
    within = ", ".join(
        f"{name} within {plain_number(ordered[round(share * (len(ordered) - 1))])}"
        for name, share in _SHARES.items()
    )
    return f" {what} start at {plain_number(ordered[0], 3)}: {within}."
