"""`knn predict --explain`: showing the training rows that voted on each prediction."""

import numpy as np

from knn_cli.arrays import Array, Floats
from knn_cli.dataset.queries.file import Queries
from knn_cli.features.encoding import cells_of
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.reader import Batch
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.model.listing import (
    distinguishing_features,
    names_of_rows,
    neighbor_heading,
    shown_cells,
    voting_rows,
)
from knn_cli.model.model import Model
from knn_cli.model.scan import model_near
from knn_cli.plain_data import plain_data
from knn_cli.spec import OWN_SCALE
from knn_cli.table.cells import Cells
from knn_cli.table.names import TYPED_ROWS
from knn_cli.table.table import Table

_NO_NEIGHBORS = "had no neighbour to show"
# The most queries that are explained on screen, from a file and from --row.
_MAX_FILE_QUERIES, _MAX_TYPED_QUERIES = 3, 100

type Value = str | float


@plain_data
class Explanation:
    """One query and its voters, for a person to read. The voters with most weight come first."""

    query: Value  # The query's id, or else its row number.
    prediction: Value
    confidence: float | None  # The predicted class's share of the vote.
    voters: list[Value]  # Each voter's id, or else its row number.
    shares: Floats  # Each voter's share of the vote.
    distances: Floats
    labels: list[Value]  # Each voter's target, which is a class label or a number.
    # Each feature's value in the query and then in each voter. The features that matter most come
    # first.
    features: dict[str, list[Value]]
    shown: dict[
        str, list[Value]
    ]  # The same for the columns of --show, which `features` then lacks.

    @property
    def columns(self) -> dict[str, list[Value]]:
        return self.shown | self.features


def explain(model: Model, queries: Queries, sink: Sink) -> list[str]:
    """Write one row for each voter of each query, and return the notes."""
    shown = list(model.dataset.shown_columns)
    features = [feature for feature in model.encoder.features if feature.name not in shown]
    names = ["query", "prediction", "rank", neighbor_heading(model), "distance", "label", "share"]
    sink.begin(Heading.listing(queries.source, names, [*shown, *(f.name for f in features)]))
    queries.expect_in(sink, 0 if model.schema.conditions else model.rule.k)
    model.expect(queries.expected_rows)

    def explain_batch(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        encoded = model.encode(table)
        # A scan for the nearby rows can save building an index, but it would have to be repeated
        # for every batch. So it is tried only for the first.
        is_first_batch = table.row_numbers[0] == 1
        near = model_near(model, encoded) if is_first_batch else model
        training = near.dataset.table
        voters, answers, shares = voting_rows(near, encoded)
        columns: list[Array | Cells] = [
            names_of_rows(table, queries.id_column, voters.query),
            _as_target(model, answers),
            voters.rank,
            names_of_rows(training, model.schema.id, voters.row),
            voters.distance,
            _as_target(model, near.dataset.target.values.take(voters.row)),
            shares,
            *shown_cells(near, voters.row).values(),
            *(f.encoding.brief_cells(training[f.name], voters.row) for f in features),
        ]
        return Part(None, columns, row_numbers=table.row_numbers.take(voters.query)), encoded.notes

    cells_per_row = 4 * model.spec.k * (len(names) + len(shown) + len(features))
    notes = queries.stream(explain_batch, sink, cells_per_row, "Explaining", _NO_NEIGHBORS)
    return notes + _about_distances(model, queries)


def explain_first_queries(model: Model, queries: Queries) -> tuple[list[Explanation], list[str]]:
    """Return explanations to show on screen, for each --row or a file's first rows, and notes."""
    is_typed = queries.source.name == TYPED_ROWS
    table = queries.first_rows(_MAX_TYPED_QUERIES if is_typed else _MAX_FILE_QUERIES)
    encoded = model.encode(table)
    near = model_near(model, encoded)
    training = near.dataset.table
    voters, answers, shares = voting_rows(near, encoded)
    confidences = None
    if model.labels is not None:
        confidences = near.answer(encoded, [near.rule], "confidence")[0].confidence
    encodings = {feature.name: feature.encoding for feature in model.encoder.features}

    def explanation_of(query: int) -> Explanation:
        places = np.flatnonzero(voters.query == query)
        # The shares are rounded so that voters of equal weight stay in order of distance.
        places = places[np.argsort(-np.abs(shares[places]).round(12), kind="stable")]
        query_row, rows = np.array([query]), voters.row[places]
        return Explanation(
            query=_values(names_of_rows(table, queries.id_column, query_row))[0],
            prediction=_values(_as_target(model, answers[places[:1]]))[0],
            confidence=None if confidences is None else float(confidences[query]),
            voters=_values(names_of_rows(training, model.schema.id, rows)),
            shares=shares[places],
            distances=voters.distance[places],
            labels=_values(_as_target(model, near.dataset.target.values[rows])),
            features={
                name: _values(encodings[name].brief_cells(table[name], query_row))
                + _values(encodings[name].brief_cells(training[name], rows))
                for name in distinguishing_features(near, encoded, voters.take(places))
                if name not in model.dataset.shown_columns
            },
            shown={
                name: (_values(cells_of(table[name], query_row)) if name in table.columns else [""])
                + _values(cells)
                for name, cells in shown_cells(near, rows).items()
            },
        )

    explanations = [explanation_of(query) for query in np.unique(voters.query).tolist()]
    notes = queries.notes_with(encoded.notes, _NO_NEIGHBORS)
    return explanations, notes + _about_distances(model, queries)


def _as_target(model: Model, values: Array) -> Array | Cells:
    """Turn class codes into their labels. A numeric target's values are returned as they are."""
    return values if model.labels is None else model.label_cells(values)


def _values(column: Array | Cells) -> list[Value]:
    array = column.compact().each(str) if isinstance(column, Cells) else column
    return list(array.tolist())


def _about_distances(model: Model, queries: Queries) -> list[str]:
    """Return a note if the distances or shares are not what a reader would expect."""
    spec = model.spec
    if spec.kriging:
        scale = " Votes are counted on a log scale." if spec.log_target else ""
        return [
            "Kriging learns each neighbour's share of the vote. A share can be negative, to offset "
            f"neighbours that are much like each other.{scale}"
        ]
    is_scaled = spec.scale not in ("none", OWN_SCALE) and model.has_numbers
    if is_scaled and queries.source.name == TYPED_ROWS:  # The user may be checking it by hand.
        return [
            f"Distances are measured after {spec.scale} scaling. To get those of a hand "
            "calculation, add --scale none."
        ]
    return []
