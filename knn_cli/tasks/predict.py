"""Predictions for a stream of rows."""

from collections.abc import Sequence

from knn_cli.arrays import Floats
from knn_cli.features.remarks import EncodingNotes
from knn_cli.files.cells import Cells
from knn_cli.files.records import Batch
from knn_cli.files.writer import Rows, Writer
from knn_cli.model.predictor import Predictor
from knn_cli.table import Table
from knn_cli.tasks.queries import Queries


def predict(predictor: Predictor, queries: Queries, keep: Sequence[str], name: str | None) -> Rows:
    """Each input row, or its `keep` columns, followed by its prediction."""
    source, writer = queries.source, Writer.like(queries.source)
    kept = source.names.find_all(keep, "--keep") or None
    added = {column: column for column in predictor.columns}
    if name is not None:
        added["prediction"] = name
        added.pop("confidence", None)
    header = writer.header(source, kept, list(added.values()))
    predictor.voter.index.expect(source.expected_rows or 0, predictor.model.rule.k)

    def work(batch: Batch, table: Table) -> tuple[bytes, EncodingNotes]:
        predicted, remarks = predictor.predict(table)
        columns: list[Floats | Cells] = list(source.cells(batch, kept)) if kept else []
        columns += [writer.brought_in(predicted[column]) for column in added]
        return writer.lines(None if kept else batch.records, columns), remarks

    remarks = EncodingNotes()
    n_shares = len(predictor.labels or ()) if "prediction_set" in added else 0
    results = queries.stream(work, 8 + len(added) + n_shares, "Predicting", remarks)
    return writer.rows(header, results, lambda: queries.all_notes + remarks.notes(source.name))
