"""How far rows lie from a model's training rows."""

from knn_cli.arrays import Floats
from knn_cli.features.encoder import Encoded
from knn_cli.files.cells import Cells
from knn_cli.learn.outlier_scores import OutlierFactor, mean_distances
from knn_cli.model.model import Model, check_k


def outlier_scores(model: Model, queries: Encoded | None, method: str) -> tuple[Floats, Cells]:
    """Each query's score, or each training row's, and the name of the feature most to blame."""
    k, rows = model.spec.k, None if queries is None else queries.rows
    if method == "lof":
        factor = OutlierFactor(model.index, k)
        check_k(k, factor.n_distinct - 1, "other distinct row")
        scores, columns = factor.scores(rows)
    else:
        check_k(k, len(model) - 1 if queries is None else len(model), "other row")
        scores, columns = mean_distances(model.index, rows, k)
    return scores, Cells(columns, [feature.name for feature in model.encoder.in_search_order])
