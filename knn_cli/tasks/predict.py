"""`knn predict`: predicting the rows of a file, a batch at a time."""

from collections.abc import Sequence

from knn_cli.dataset.queries.file import Queries
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.reader import Batch
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.model.highest import keep_highest
from knn_cli.model.model import Model
from knn_cli.model.predictor import NO_PREDICTION, Predictor
from knn_cli.model.reasons import SEPARATOR, about_reasons
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table
from knn_cli.validation.calibration import calibration_of


@plain_data
class PredictRequest:
    proba: bool  # Whether to add each class's probability.
    interval: float | None  # The share of true values that the intervals should hold.
    keep: Sequence[str]  # The input's columns to write. If it is empty, all are written.
    column_name: str | None  # The name that --as gives to the prediction column.
    reasons: bool = False  # Whether to add the features that moved each prediction most.
    top: int | None = None  # Write only this many rows, those with the highest predictions.


def predict(request: PredictRequest, model: Model, queries: Queries, sink: Sink) -> list[str]:
    """Write each input row, or its `keep` columns, followed by its prediction. Return notes."""
    source = queries.source
    predictor = Predictor(model, request.proba, request.reasons, source.mark)
    if request.interval is not None:
        predictor.add_interval(request.interval, model.calibration(calibration_of))
    # This maps each of the predictor's columns that is written to its name in the output.
    added = {column: column for column in predictor.columns}
    if request.column_name is not None:
        added["prediction"] = request.column_name
        added.pop("confidence", None)
    kept = source.names.find_all(request.keep, "--keep") or (None if sink.wants_input else ())
    sink.begin(Heading.annotating(source, list(added.values()), kept))
    if request.top is not None:
        keep_highest(model, queries, request.top)
    queries.expect_in(sink)
    model.expect(queries.expected_rows * (1 + request.reasons * len(model.schema.features)))

    def predict_batch(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        predicted, notes = predictor.predict(table)
        return Part(batch, [predicted[column] for column in added]), notes

    # A prediction set needs every class's share of the vote, so it calls for smaller batches.
    n_shares = len(model.labels or ()) if "prediction_set" in added else 0
    cells_per_row = 8 + len(added) + n_shares
    if request.reasons:
        sink.list_on_lines("reasons", SEPARATOR)
        cells_per_row += len(model.schema.features)
    notes = queries.stream(predict_batch, sink, cells_per_row, "Predicting", NO_PREDICTION)
    return [*notes, about_reasons(model)] if request.reasons else notes
