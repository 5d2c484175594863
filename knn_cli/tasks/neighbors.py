"""The nearest training rows of each row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from knn_cli.arrays import Ints, slices
from knn_cli.dataset.derived import names_in
from knn_cli.dataset.queries.file import Queries
from knn_cli.dataset.queries.typed_rows import typed_rows
from knn_cli.dataset.same import Same
from knn_cli.dataset.training.file import read_training_file
from knn_cli.dataset.training.naming import hints_from
from knn_cli.dataset.training.resolve import other_columns, resolve
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.features.encoder import Encoded
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch
from knn_cli.files.source import Source
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.model import listing
from knn_cli.model.model import Model, check_k
from knn_cli.model.scan import rows_near
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.runtime.workers import in_order
from knn_cli.search.finder import Finder, Wanted
from knn_cli.table.names import folded
from knn_cli.table.table import Table
from knn_cli.validation.choose_k import fit_choosing_k

_LINES_PER_BATCH = 1 << 18
_NO_NEIGHBORS = "got no neighbours"


@plain_data
class ReferenceRows:
    """The rows to look in, and their columns to show."""

    model: Model
    shown: Table
    k: int | None  # None for all within the radius.
    radius: float | None
    same: Table  # The columns of --same.
    source: Source | None = None  # Their file, unless they come from a model.
    notes: Sequence[str] = ()

    @property
    def sure_count(self) -> int:
        """How many neighbours each query will have, or 0 if only the search can tell."""
        return (self.k or 0) if self.radius is None and not self.same.columns else 0


def rows_of_file(
    path: str,
    reading: Reading,
    options: Options,
    search: Search,
    show: Sequence[str],
    same: Sequence[str],
    radius: float | None,
) -> ReferenceRows:
    if options.target is None and options.learn_map:
        raise UsageError("--learn-map needs a --target to learn from.")
    has_k = radius is None or options.k is not None
    options = options if has_k else replace(options, k=1)
    with open_source(path, reading, hints_from(options, *show, *same)) as source:
        shown = source.names.find_all(show, "--show")
        same = source.names.find_all(same, "--same")
        file = read_training_file(source, options, shown=shown, same=same, keep_id=True)
    dataset, spec = resolve(file)
    model, notes = fit_choosing_k(dataset, spec, search)
    table, agreed = (other_columns(file, model.dataset.table, names) for names in (shown, same))
    return ReferenceRows(
        model, table, model.spec.k if has_k else None, radius, agreed, source, notes
    )


def rows_of_model(
    model: Model, show: Sequence[str], same: Sequence[str], k: int | None, radius: float | None
) -> ReferenceRows:
    table = model.dataset.table
    try:
        names = names_in(table)
        shown, agreed = names.find_all(show, "--show"), table.only(names.find_all(same, "--same"))
    except KnnError as error:
        raise KnnError(f"{error} A model stores no others; --train can show any column.") from None
    if not all(column.is_text for column in agreed.columns.values()):
        raise UsageError("With --model, --same takes only categories; --train can use any column.")
    k = k or (model.spec.k if radius is None else None)
    return ReferenceRows(model, table.only(shown), k, radius, agreed)


def neighbors_of(reference: ReferenceRows, queries: Queries, sink: Sink) -> list[str]:
    model = reference.model
    if reference.radius is None:
        check_k(reference.k or 1, len(model))
    if lacking := [name for name in reference.same.columns if name not in queries.own_names]:
        raise KnnError(f"{queries.source.name} lacks {listed(lacking)}, which --same needs.")
    sink.expect_for_each_row(queries.source, reference.sure_count)
    lister = _Lister(reference, queries.source, sink, queries.expected_rows)

    def work(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        encoded = model.encode(table)
        return lister.part(table, queries.id_column, encoded, None), encoded.notes

    cells_a_row = lister.k * len(sink.heading.added)
    return queries.stream(work, sink, cells_a_row, "Searching", _NO_NEIGHBORS) + lister.notes


def rows_named(model: Model, typed: Sequence[str]) -> Ints | None:
    """The training rows that each --row names, if those give only the id."""
    if (name := model.schema.id) is None or not typed or not all("=" in row for row in typed):
        return None
    reader = typed_rows(typed, [])
    if list(map(folded, reader.header)) != [folded(name)]:
        return None
    column, rows = model.dataset.table[name], []
    places = {value: place for place, value in enumerate(column.values)}
    for value in map(str.strip, reader.first_cells[0].each(str)):
        rows.append(np.flatnonzero(column.text_codes == places.get(value, len(places))))
        if not len(rows[-1]):
            raise KnnError(
                f"{model.dataset.table.source} has no row whose {name} is {quoted(value)}."
            )
    return np.concatenate(rows)


def neighbors_within(reference: ReferenceRows, sink: Sink, chosen: Ints | None = None) -> list[str]:
    """Each training row, or each of those `chosen`, against the others."""
    model, id_column = reference.model, reference.model.schema.id
    if reference.radius is None:
        check_k(reference.k or 1, len(model) - 1, "other row")
    rows = np.arange(len(model)) if chosen is None else chosen
    sink.expect(len(rows) * reference.sure_count)
    lister = _Lister(reference, reference.source, sink, len(rows))
    named = model.dataset.table.only(filter(None, [id_column]))

    def work(part: slice) -> object:
        own = rows[part]
        return sink.format(lister.part(named.take(own), id_column, model.encoded.take(own), own))

    parts = list(slices(len(rows), max(_LINES_PER_BATCH // lister.k, 64)))
    with progress.stage("Searching", len(parts)) as stage:
        for formatted in in_order(stage.counting(work), parts):
            sink.write(formatted)
    unusable = EncodingNotes(unusable=int(np.count_nonzero(~model.encoded.usable[rows])))
    return unusable.about(named.source, _NO_NEIGHBORS) + lister.notes


def _finder_of(model: Model, groups: Ints | None) -> Finder:
    return Finder(model.index, model.encoded.rows, groups)


class _Lister:
    def __init__(
        self, reference: ReferenceRows, source: Source | None, sink: Sink, n_queries: int
    ) -> None:
        self._reference, model, radius = reference, reference.model, reference.radius
        # For a radius, batches are sized as if each query had about the most neighbours there are.
        self.k = reference.k or listing.most_within(model, radius or 0) + 1
        columns = list(reference.same.columns.values())
        self._same = Same(columns, model.schema.case_sensitive) if columns else None
        own = "query", "rank", listing.neighbor_heading(model), "distance"
        sink.begin(Heading.listing(source, own, list(reference.shown.columns)))
        model.expect(n_queries, self.k)
        self._n_without_neighbors: list[int] = []  # One for each batch, since threads add to it.

    @cached_property
    def _finder(self) -> Finder:
        return _finder_of(self._reference.model, self._same.groups if self._same else None)

    def part(self, table: Table, id_column: str | None, queries: Encoded, own: Ints | None) -> Part:
        model, shown = self._reference.model, self._reference.shown.columns.values()
        groups, wanted = None, Wanted(self._reference.k, self._reference.radius, self.k)
        if self._same and own is not None:
            groups = self._same.groups.take(own)
        elif self._same:
            groups = self._same.groups_of([table[name] for name in self._reference.same.columns])
        asked, near = np.flatnonzero(queries.usable), None
        if wanted.k is not None and groups is None and own is None and table.row_numbers[0] == 1:
            near = rows_near(model, queries, wanted.k)
        if near is None:
            found = self._finder.find(queries.rows, asked, groups, wanted, own)
        else:
            found = _finder_of(model.of_rows(near), None).find(queries.rows, asked, None, wanted)
            found = replace(found, row=near.take(found.row))
        rank = found.rank
        self._n_without_neighbors.append(int(queries.usable.sum() - (rank == 1).sum()))
        columns = [
            listing.names_of_rows(table, id_column, found.query),
            rank,
            listing.names_of_rows(model.dataset.table, model.schema.id, found.row),
            found.distance,
            *(listing.training_cells(model, column, found.row) for column in shown),
        ]
        return Part(None, columns)

    @property
    def notes(self) -> list[str]:
        radius, count = self._reference.radius, sum(self._n_without_neighbors)
        notes = listing.about_radius(self._reference.model, radius)
        if count:
            where = "under --same" if radius is None else f"within {radius:g}"
            notes.append(f"{counted(count, 'row')} had no neighbour {where}.")
        return notes
