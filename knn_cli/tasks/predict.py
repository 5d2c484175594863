"""Predictions for a stream of rows."""

from collections.abc import Sequence

from knn_cli.dataset.queries.file import Queries
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.reader import Batch
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.model.model import Model
from knn_cli.model.predictor import NO_PREDICTION, Predictor
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table
from knn_cli.validation.calibration import calibration_of


@plain_data
class PredictRequest:
    proba: bool
    interval: float | None  # The share of true values that the intervals should hold.
    keep: Sequence[str]
    column_name: str | None  # From --as.


def predict(request: PredictRequest, model: Model, queries: Queries, sink: Sink) -> list[str]:
    """Write each input row, or its `keep` columns, followed by its prediction. Gives notes."""
    predictor, source = Predictor(model, request.proba), queries.source
    if request.interval is not None:
        predictor.add_interval(request.interval, calibration_of(model))
    added = {column: column for column in predictor.columns}
    if request.column_name is not None:
        added["prediction"] = request.column_name
        added.pop("confidence", None)
    kept = source.names.find_all(request.keep, "--keep") or None
    sink.begin(Heading.annotating(source, list(added.values()), kept))
    sink.expect_for_each_row(source)
    model.expect(queries.expected_rows)

    def work(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        predicted, notes = predictor.predict(table)
        return Part(batch, [predicted[column] for column in added]), notes

    n_shares = len(model.labels or ()) if "prediction_set" in added else 0
    return queries.stream(work, sink, 8 + len(added) + n_shares, "Predicting", NO_PREDICTION)
