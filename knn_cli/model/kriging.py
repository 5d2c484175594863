"""Converting a model's rows to the inputs that `learn/kriging` takes, and fitting it to them."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import KnnError, quoted
from knn_cli.features.encoder import Encoded, Encoder
from knn_cli.features.encodings.cycle import Cycle
from knn_cli.learn.kriging.space import MAX_CLASSES, Input, Kriging
from knn_cli.search.points import Copies, Points
from knn_cli.spec import Spec
from knn_cli.table.table import Table


def kriging_inputs(encoder: Encoder, table: Table, points: Points) -> list[Input]:
    """Return an `Input` for each feature. `points` holds the table's rows after encoding.

    The inputs are sorted by name, so that the order of a file's columns cannot affect rounding.
    """
    geometry, inputs = encoder.geometry(None), {}
    n_numbers = points.numbers.shape[1]
    for feature, first_column in zip(encoder.in_search_order, geometry.first_columns.tolist()):
        encoding, missing = feature.encoding, table[feature.name].missing
        if encoding.makes_words:
            inputs[feature.name] = Input(missing, words=points.texts[first_column - points.width])
        elif (n_values := encoding.n_values) is not None:
            inputs[feature.name] = Input(
                missing, codes=points.codes[:, first_column - n_numbers], n_values=n_values
            )
        else:
            columns = slice(first_column, first_column + len(encoding.scales))
            with np.errstate(over="ignore"):
                centered = points.numbers[:, columns] - geometry.center[columns]
                numbers = centered * geometry.factors[columns]
            inputs[feature.name] = Input(missing, numbers, isinstance(encoding, Cycle))
    return [inputs[name] for name in sorted(inputs)]


def in_kriging_space(encoded: Encoded, points: Points) -> Encoded:
    """Return the encoded rows moved to these points. Their conditions' numbers stay as they are."""
    return replace(encoded, rows=replace(points, condition_values=encoded.rows.condition_values))


def fit_kriging(dataset: Dataset, spec: Spec, inputs: list[Input]) -> Kriging:
    y = dataset.target.values
    n_classes = dataset.target.n_classes
    order = dataset.shuffled(spec.seed)
    if (n_classes or 0) > MAX_CLASSES:
        raise KnnError(f"--kriging takes up to {MAX_CLASSES} classes, and there are {n_classes:,}.")
    if spec.log_target and y.min() < 0:
        raise KnnError(f"--log-target needs {quoted(str(dataset.schema.target))} to be 0 or more.")
    # Each row along `order` gets the number of its observation, which its repeats share.
    observations: Ints = np.arange(len(order))
    if dataset.repeats is not None:
        observations = Copies.of_keys(dataset.repeats.take(order)).of_row
    y = np.log1p(y) if spec.log_target else y
    dependence = dataset.dependence(spec.seed).take(order)
    return Kriging.fit(inputs, y, n_classes, order, observations, dependence, spec.seed)
