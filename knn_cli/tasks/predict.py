"""Predictions for a stream of rows, or the rows that voted for each."""

from collections.abc import Sequence

from knn_cli.arrays import Floats
from knn_cli.dataset.queries import Queries
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.cells import Cells
from knn_cli.files.reader import Batch
from knn_cli.files.sink import Heading, Part, Sink
from knn_cli.model.listing import names_of_rows, neighbor_heading, voting_rows
from knn_cli.model.model import Model
from knn_cli.model.predictor import NO_PREDICTION, Predictor
from knn_cli.spec import OWN_SCALE
from knn_cli.table import Table


def predict(
    model: Model,
    queries: Queries,
    sink: Sink,
    proba: bool,
    level: float | None,
    keep: Sequence[str],
    name: str | None,
) -> list[str]:
    """Write each input row, or its `keep` columns, followed by its prediction. Gives notes."""
    predictor, source = Predictor(model, proba), queries.source
    if level is not None:
        from knn_cli.validation.calibration import calibration_of

        predictor.add_interval(level, calibration_of(model))
    added = {column: column for column in predictor.columns}
    if name is not None:
        added["prediction"] = name
        added.pop("confidence", None)
    kept = source.names.find_all(keep, "--keep") or None
    sink.begin(Heading.annotating(source, list(added.values()), kept))
    sink.expect_for_each_row(source)
    model.expect(queries.expected_rows)

    def work(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        predicted, notes = predictor.predict(table)
        return Part(batch, [predicted[column] for column in added]), notes

    n_shares = len(model.labels or ()) if "prediction_set" in added else 0
    return queries.stream(work, sink, 8 + len(added) + n_shares, "Predicting", NO_PREDICTION)


def explain(model: Model, queries: Queries, sink: Sink) -> list[str]:
    features = model.encoder.features
    own = ["query", "prediction", "rank", neighbor_heading(model), "distance", "label", "share"]
    sink.begin(Heading.listing(queries.source, own, list(model.schema.features)))
    sink.expect_for_each_row(queries.source, model.rule.k)
    model.expect(queries.expected_rows)

    def labelled(values: Floats) -> Floats | Cells:
        return values if model.labels is None else Cells(values, model.labels)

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
        return Part(None, columns), encoded.notes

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
