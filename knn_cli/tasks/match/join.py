"""`knn match` with two files: each row of the first is written with its partner in the second."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, changes
from knn_cli.dataset.queries.batches import in_batches, write_each
from knn_cli.errors import counted
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch, with_rows
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.matching.comparison import Comparison
from knn_cli.matching.conditions import PairConditions
from knn_cli.matching.distance.one_to_one import one_to_one
from knn_cli.matching.pairing import pair_columns
from knn_cli.matching.score.linking import Linker
from knn_cli.matching.score.records import records_of
from knn_cli.matching.score.weights import DEFAULT_THRESHOLD
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.search.listing import Listing, Wanted
from knn_cli.table.table import Table
from knn_cli.tasks.match import summary
from knn_cli.tasks.match.output import Joined, whole_columns
from knn_cli.tasks.match.reference import Reference
from knn_cli.tasks.match.request import MatchRequest


def join(
    request: MatchRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write each row of the first file with its match in the second, and return notes."""
    assert request.other is not None
    with (
        open_source(request.data, reading, request.hints(options)) as first,
        open_source(request.other, reading, request.hints(options)) as second,
    ):
        pairing = pair_columns(first, second, request.on, options)
        shown = second.names.find_all(request.show, "--show") or second.names.all
        kept = first.names.find_all(request.keep, "--keep") or None
        sink.expect_for_each_row(first)
        table, batches = second.read(pairing.second_requests())
        comparison = Comparison.of(pairing, table)
        is_scored, has_rank = request.is_scored(comparison), request.k is not None
        score = "knn_score" if "score" in (kept or first.names.all) else "score"
        measures = ["distance", *[score] * is_scored, *["rank"] * has_rank]
        sink.begin(Heading.annotating(first, [*(f"match_{n}" for n in shown), *measures], kept))
        side_by_side = [n for name, own in comparison.pairs.items() for n in (own, f"match_{name}")]
        sink.lead_with([*measures[is_scored:], *side_by_side])

        joined = Joined(whole_columns(second, batches, shown), has_rank)
        del batches  # This frees the columns that are neither compared nor shown.
        first.settle(comparison.first_requests)
        job = _Job(request, comparison, table, options, search, joined, sink)
        if is_scored:
            notes = job.by_score()
        else:
            notes = job.one_to_one_by_distance() if request.one_to_one else job.by_distance()
    return [*first.notes, *second.notes, comparison.description(), *notes]


@plain_data
class _Job:
    """Reads the first file and writes the output. Each way of doing so returns its notes."""

    request: MatchRequest
    comparison: Comparison
    second: Table
    options: Options
    search: Search
    joined: Joined
    sink: Sink

    def by_score(self) -> list[str]:
        """The first file is read whole, since a score depends on the other rows of both files."""
        request, comparison, k = self.request, self.comparison, self.request.k or 1
        table, batches = comparison.pairing.first.read(comparison.first_requests)
        conditions = PairConditions(comparison.pairing, self.second, self.options.case_sensitive)
        first = comparison.renamed(table)
        records = records_of([first, self.second], comparison.ways, conditions.of_both(table))
        linker = Linker(records, len(first), self.search)

        threshold = DEFAULT_THRESHOLD if request.threshold is None else request.threshold
        # Candidates for review are worth seeing whatever their scores.
        is_review = request.k is not None and request.threshold is None and not request.one_to_one
        if request.one_to_one:
            best, written = linker.best_rows(1), linker.one_to_one(k, threshold)
        else:
            listed = linker.best_rows(k)
            best, written = listed.top(1), listed if is_review else listed.reaching(threshold)
        self._write(batches, written.pairs, written.score)

        accepted = written.top(1).reaching(threshold)
        refused = best.take(np.flatnonzero(best.score < threshold))
        return [
            f"Matched {len(accepted.score):,} of {counted(len(first), 'row')}, with a score of at "
            f"least {threshold:g}.{' Lower scores are listed too, for review.' * is_review}",
            *summary.about_doubtful_pairs(
                [first[name] for name in comparison.ways],
                [self.second[name] for name in comparison.ways],
                (accepted.pairs.query, accepted.pairs.row, accepted.score),
                (refused.pairs.query, refused.pairs.row, refused.score),
            ),
        ]

    def by_distance(self) -> list[str]:
        """Match each row with its nearest, a batch at a time."""
        source, reference, k = self.comparison.pairing.first, self._reference(), self.request.k or 1
        distances: list[Floats] = [np.empty(0)]

        def match_batch(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
            queries, asked, notes = reference.encode(table)
            matches = reference.nearest.find(queries, asked, Wanted(k, reference.radius))
            distances.append(matches.distance[changes(matches.query)])
            matches = replace(matches, row=reference.file_rows.take(matches.row))
            return self.joined.part(batch, matches), notes

        n_rows = len(reference.nearest)
        reference.nearest.expect(source.reader.expected_rows or 0, min(k, n_rows))
        cells_per_row = (8 + len(self.joined.shown)) * min(k, n_rows)
        requests = self.comparison.first_requests
        notes = write_each(
            self.sink,
            match_batch,
            lambda work: in_batches(source, requests, work, n_rows, cells_per_row, "Matching"),
        )
        return [*reference.notes(notes), self._about_distances(np.concatenate(distances))]

    def one_to_one_by_distance(self) -> list[str]:
        """The first file is read whole, since any two of its rows may compete for one match."""
        comparison, reference, k = self.comparison, self._reference(), self.request.k or 1
        table, batches = comparison.pairing.first.read(comparison.first_requests)
        queries, asked, query_notes = reference.encode(table)
        matches = one_to_one(reference.nearest, queries, asked, reference.radius, k)
        matches = replace(matches, row=reference.file_rows.take(matches.row))
        self._write(batches, matches, None)

        notes = reference.notes(query_notes)
        notes.append(self._about_distances(matches.distance[changes(matches.query)]))
        if k > 1:
            notes.append(f"{counted(int((matches.rank == k).sum()), 'row')} got all {k} matches.")
        controls = {name: self.second[name] for name in comparison.named("number", "date")}
        return notes + summary.about_balance(comparison.renamed(table).columns, controls, matches)

    def _reference(self) -> Reference:
        radius = self.request.radius
        return Reference(self.comparison, self.second, radius, self.options, self.search)

    def _about_distances(self, distances: Floats) -> str:
        rows = counted(self.comparison.pairing.first.n_rows_read, "row")
        quantiles = summary.about_distances("Distances", distances)
        return f"Matched {len(distances):,} of {rows}.{quantiles}"

    def _write(self, batches: Sequence[Batch], matches: Listing, score: Floats | None) -> None:
        for batch, rows in with_rows(batches):
            entries = np.arange(*matches.query.searchsorted([rows.start, rows.stop]))
            own = replace(matches.take(entries), query=matches.query[entries] - rows.start)
            part = self.joined.part(batch, own, None if score is None else score[entries])
            self.sink.write(self.sink.format(part))
