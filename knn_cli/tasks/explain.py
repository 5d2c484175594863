"""The rows that voted for each prediction."""

import numpy as np

from knn_cli.arrays import Array, Floats
from knn_cli.dataset.queries.file import Queries
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.reader import Batch
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.model.listing import names_of_rows, neighbor_heading, telling_features, voting_rows
from knn_cli.model.model import Model
from knn_cli.model.scan import model_near
from knn_cli.plain_data import plain_data
from knn_cli.spec import OWN_SCALE
from knn_cli.table.cells import Cells
from knn_cli.table.names import TYPED_ROWS
from knn_cli.table.table import Table

_NO_NEIGHBORS = "had no neighbour to show"
_QUERIES_ON_SCREEN, _TYPED_QUERIES_ON_SCREEN = 3, 100

type Value = str | float


@plain_data
class Explanation:
    """One query and its voters, for a person to read. The voters with most weight come first."""

    query: Value  # Its id, or its row number.
    prediction: Value
    voters: list[Value]  # Their ids, or their row numbers.
    shares: Floats
    distances: Floats
    labels: list[Value]
    # The query's value and then each voter's. The features that matter most come first.
    features: dict[str, list[Value]]


def explain(model: Model, queries: Queries, sink: Sink) -> list[str]:
    """Write one row for each voter of each query, and return the notes."""
    features = model.encoder.features
    names = ["query", "prediction", "rank", neighbor_heading(model), "distance", "label", "share"]
    sink.begin(Heading.listing(queries.source, names, list(model.schema.features)))
    sink.expect_for_each_row(queries.source, model.rule.k)
    model.expect(queries.expected_rows)

    def work(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        encoded = model.encode(table)
        near = model_near(model, encoded) if table.row_numbers[0] == 1 else model
        training, (voters, answer, share) = near.dataset.table, voting_rows(near, encoded)
        columns = [
            names_of_rows(table, queries.id_column, voters.query),
            _as_target(model, answer),
            voters.rank,
            names_of_rows(training, model.schema.id, voters.row),
            voters.distance,
            _as_target(model, near.dataset.target.values.take(voters.row)),
            share,
            *(f.encoding.brief_cells(training[f.name], voters.row) for f in features),
        ]
        return Part(None, columns), encoded.notes

    cells_per_row = 4 * model.spec.k * (len(names) + len(features))
    notes = queries.stream(work, sink, cells_per_row, "Explaining", _NO_NEIGHBORS)
    return notes + _about_distances(model, queries)


def explain_first_queries(model: Model, queries: Queries) -> tuple[list[Explanation], list[str]]:
    """Explain each --row, or as many of a file's queries as suit a screen. Also return notes."""
    is_typed = queries.source.name == TYPED_ROWS
    table = queries.first_rows(_TYPED_QUERIES_ON_SCREEN if is_typed else _QUERIES_ON_SCREEN)
    encoded = model.encode(table)
    near = model_near(model, encoded)
    training, (voters, answers, shares) = near.dataset.table, voting_rows(near, encoded)
    encodings = {feature.name: feature.encoding for feature in model.encoder.features}

    def explanation_of(query: int) -> Explanation:
        places = np.flatnonzero(voters.query == query)
        # Rounding keeps voters of equal weight in order of distance.
        places = places[np.argsort(-np.abs(shares[places]).round(12), kind="stable")]
        query_row, rows = np.array([query]), voters.row[places]
        return Explanation(
            query=_values(names_of_rows(table, queries.id_column, query_row))[0],
            prediction=_values(_as_target(model, answers[places[:1]]))[0],
            voters=_values(names_of_rows(training, model.schema.id, rows)),
            shares=shares[places],
            distances=voters.distance[places],
            labels=_values(_as_target(model, near.dataset.target.values[rows])),
            features={
                name: _values(encodings[name].brief_cells(table[name], query_row))
                + _values(encodings[name].brief_cells(training[name], rows))
                for name in telling_features(near, encoded, voters.take(places))
            },
        )

    explanations = [explanation_of(query) for query in np.unique(voters.query).tolist()]
    notes = queries.notes + encoded.notes.about(queries.source.name, _NO_NEIGHBORS)
    return explanations, notes + _about_distances(model, queries)


def _as_target(model: Model, values: Array) -> Array | Cells:
    return values if model.labels is None else model.label_cells(values)


def _values(column: Array | Cells) -> list[Value]:
    return list((column.compact().each(str) if isinstance(column, Cells) else column).tolist())


def _about_distances(model: Model, queries: Queries) -> list[str]:
    spec = model.spec
    if spec.kriging:
        weighed = "the targets' logarithms" if spec.log_target else "the targets"
        return [
            f"Kriging learns its distances and its shares, which weigh {weighed}. A share can be "
            "negative, to offset neighbours that are much like each other."
        ]
    is_scaled = spec.scale not in ("none", OWN_SCALE) and model.has_numbers
    if is_scaled and queries.source.name == TYPED_ROWS:  # Someone may be checking a sum by hand.
        return [
            f"Distances are measured after {spec.scale} scaling. To get those of a hand "
            "calculation, add --scale none."
        ]
    return []
