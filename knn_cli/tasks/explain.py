"""The rows that voted for each prediction."""

import numpy as np

from knn_cli.arrays import Floats, changes
from knn_cli.dataset.queries.file import Queries
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.reader import Batch
from knn_cli.files.write.sink import PREVIEWED_ROWS, Heading, Part, Sink
from knn_cli.model.listing import names_of_rows, neighbor_heading, telling_features, voting_rows
from knn_cli.model.model import Model
from knn_cli.spec import OWN_SCALE
from knn_cli.table.cells import Cells
from knn_cli.table.table import Table


def explain(model: Model, queries: Queries, sink: Sink) -> list[str]:
    features = model.encoder.features
    own = ["query", "prediction", "rank", neighbor_heading(model), "distance", "label", "share"]
    sink.begin(Heading.listing(queries.source, own, list(model.schema.features)))
    sink.expect_for_each_row(queries.source, model.rule.k)
    model.expect(queries.expected_rows)

    def labelled(values: Floats) -> Floats | Cells:
        return values if model.labels is None else model.label_cells(values)

    def work(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        encoded = model.encode(table)
        near = model.near(encoded)
        training, (voters, answer, share) = near.dataset.table, voting_rows(near, encoded)
        columns = [
            names_of_rows(table, queries.id_column, voters.query),
            labelled(answer),
            voters.rank,
            names_of_rows(training, model.schema.id, voters.row),
            voters.distance,
            labelled(near.dataset.target.values.take(voters.row)),
            share,
            *(f.encoding.brief_cells(training[f.name], voters.row) for f in features),
        ]
        if not sink.is_preview or table.row_numbers[0] != 1 or not len(voters.query):
            return Part(None, columns), encoded.notes
        # On a terminal, each query stands above its voters, with the most telling columns first.
        shown = voters.take(np.arange(min(len(voters.query), PREVIEWED_ROWS)))
        headings = dict(zip((feature.name for feature in features), sink.heading.added[len(own) :]))
        sink.highlight([*own, *map(headings.__getitem__, telling_features(near, encoded, shown))])
        starts = np.flatnonzero(changes(shown.query))
        asked = shown.query.take(starts)
        above: list[Floats | Cells] = [
            names_of_rows(table, queries.id_column, asked),
            labelled(answer.take(starts)),
            *[np.full(len(asked), np.nan)] * (len(own) - 2),
            *(f.encoding.brief_cells(table[f.name], asked) for f in features),
        ]
        return Part(None, columns, captions=(starts, above)), encoded.notes

    cells_a_row = 4 * model.spec.k * (len(own) + len(features))
    notes = queries.stream(work, sink, cells_a_row, "Explaining", "had no neighbour to show")
    if model.spec.kriging:
        mean_of = "the labels' logarithms" if model.spec.log_target else "the labels"
        notes.append(f"Distances are learned. The shares weigh {mean_of}, and some are negative.")
    elif (scale := model.spec.scale) not in ("none", OWN_SCALE) and model.has_numbers:
        notes.append(
            f"Distances are after {scale} scaling; --scale none gives those of a hand calculation."
        )
    return notes
