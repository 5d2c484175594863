"""Giving a model's rows to kriging."""

import numpy as np

from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import KnnError, quoted
from knn_cli.features.encoder import Encoder
from knn_cli.features.encodings.cycle import Cycle
from knn_cli.learn.kriging.space import MAX_CLASSES, Input, Kriging
from knn_cli.search.points import Copies, Points
from knn_cli.spec import Spec
from knn_cli.table.table import Table


def inputs_of(encoder: Encoder, table: Table, points: Points) -> list[Input]:
    """In the order of their names, so that the order of a file's columns changes no rounding."""
    geometry, inputs = encoder.geometry(None), {}
    n_numbers = points.numbers.shape[1]
    for feature, first in zip(encoder.in_search_order, geometry.first_columns.tolist()):
        encoding, missing = feature.encoding, table[feature.name].missing
        if encoding.makes_words:
            inputs[feature.name] = Input(missing, words=points.texts[first - points.width])
        elif (n_values := encoding.n_values) is not None:
            inputs[feature.name] = Input(
                missing, codes=points.codes[:, first - n_numbers], n_values=n_values
            )
        else:
            own = slice(first, first + len(encoding.scales))
            with np.errstate(over="ignore"):
                numbers = (points.numbers[:, own] - geometry.center[own]) * geometry.factors[own]
            inputs[feature.name] = Input(missing, numbers, isinstance(encoding, Cycle))
    return [inputs[name] for name in sorted(inputs)]


def fit_kriging(dataset: Dataset, spec: Spec, inputs: list[Input]) -> Kriging:
    y = dataset.target.values
    n_classes = dataset.target.n_classes
    order = dataset.shuffled(spec.seed)
    if (n_classes or 0) > MAX_CLASSES:
        raise KnnError(f"--kriging takes up to {MAX_CLASSES} classes, and there are {n_classes:,}.")
    if spec.log_target and y.min() < 0:
        raise KnnError(f"--log-target needs {quoted(str(dataset.schema.target))} to be 0 or more.")
    records = np.arange(len(order))
    if dataset.repeats is not None:
        records = Copies.of_keys(dataset.repeats.take(order)).of_row
    y = np.log1p(y) if spec.log_target else y
    return Kriging.fit(
        inputs, y, n_classes, order, records, dataset.dependence(spec.seed).take(order), spec.seed
    )
