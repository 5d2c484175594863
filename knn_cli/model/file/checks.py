"""Checking that a model read from a file is one that `fit` could have made.

A file with good checksums may still have been written wrongly. Each check raises a `ValueError`,
which `storage.py` reports as a damaged model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from types import UnionType
from typing import Any, Literal, get_args, get_origin

import numpy as np

from knn_cli.arrays import unique_keys
from knn_cli.dataset.derived import TIME
from knn_cli.dataset.schema import Schema
from knn_cli.features.cycles import CYCLES
from knn_cli.features.encoder import Feature
from knn_cli.model.model import Model
from knn_cli.options import METRICS, SCALES, WEIGHTS
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.table.table import Table


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is not as declared")


def check_parts(schema: Schema, spec: Spec, features: Sequence[Feature], table: Table) -> None:
    """Check the parts of a model against each other, before any of them is used."""
    training, styles = schema.training_columns, [column.style for column in table.columns.values()]
    # `_has_type` cannot check the spec's two fields that hold tuples. They are checked separately.
    instances = [
        replace(spec, feature_weights=(), cutoff=None),
        training,
        *styles,
        *(style.frame_type for style in styles if style.frame_type),
        *schema.conditions,
        *(feature.encoding for feature in features),
    ]
    require(all(map(_is_well_typed, instances)), "a value's type")
    require(type(schema.case_sensitive) is bool and type(schema.no_shuffle) is bool, "a flag")
    require(spec.metric in METRICS and spec.scale in (*SCALES, OWN_SCALE), "the distance")
    require(spec.weights in WEIGHTS and spec.class_weight in ("none", "balanced"), "the vote")
    require(schema.task in ("classify", "regress"), "the task")
    require(spec.k_rule in (None, "sqrt", "auto", "thorough") and 1 <= spec.k <= len(table), "k")
    require(spec.p is None or spec.p >= 1, "p")
    require(0 <= spec.seed < 2**63 and len(table) <= training.n_rows < 2**62, "a count")
    positions = (training.positions[schema.source_of(name)] for name in table.columns)
    require(all(0 <= position < training.width for position in positions), "a column")
    for condition in schema.conditions:
        is_text = table[condition.stored_name].is_text
        require(is_text == (condition.kind == "same") and condition.amount >= 0, "a condition")
    others = TIME, *schema.condition_columns
    cycles = {name: source for name, source in schema.sources.items() if name not in others}
    require(all(name in (f"{s}.{c}" for c in CYCLES) for name, s in cycles.items()), "a cycle")
    require(schema.time is None or table[TIME].numbers is not None, "the time")
    require(all(style.mark in (None, ".", ",") for style in styles), "a decimal mark")
    require(len(features) == len(schema.features), "the features")
    require(sorted(schema.stored_columns) == sorted(table.columns), "the columns")
    require(not table[str(schema.target)].missing.any(), "the target")
    weights = [*(feature.weight for feature in features), *dict(spec.feature_weights).values()]
    require(all(type(w) is float and w >= 0 for w in weights) and any(weights), "a weight")
    for feature in features:
        encoding, column = feature.encoding, table[feature.name]
        form = "text" if column.is_text else "number" if column.vectors is None else "vector"
        wanted = encoding.reads if encoding.reads in ("text", "vector") else "number"
        require(form == wanted and encoding.fits_column(column), feature.name)


def check_model(model: Model) -> None:
    """Check the values that can be examined only once the model has been put together."""
    geometry, groups = model.geometry, model.dataset.group_keys
    scaling = geometry.center, geometry.factors, geometry.weights
    require(all(np.isfinite(array).all() for array in scaling), "a scale")
    require(not model.encoder.encode(_example_rows(model)).notes.unseen.total(), "a category")
    if (linear_map := geometry.linear_map) is not None:
        is_square = linear_map.shape == (geometry.n_dimensions,) * 2
        require(is_square and (np.abs(linear_map) < 1e50).all(), "the map")
    if (cutoff := model.spec.cutoff) is not None:
        require(
            len(cutoff) == 2 and cutoff[0] in (model.labels or ()) and 0 < cutoff[1] <= 1,
            "the cut-off",
        )
    require(groups is None or len(groups) == len(model), "a group")
    require(type(model.never_negative) is bool and 0 <= model.smoothing < 1, "the vote")


def _example_rows(model: Model) -> Table:
    """Return a few training rows that between them hold every value of every category."""
    table, rows = model.dataset.table, [np.zeros(1, np.intp)]
    for feature in model.encoder.features:
        if feature.encoding.n_values is not None and (column := table[feature.name]).is_text:
            row_by_code = np.zeros(len(column.values) + 1, np.intp)
            row_by_code[column.text_codes] = np.arange(len(table))
            rows.append(row_by_code)
    return table.take(unique_keys(np.concatenate(rows))[0])


def check_kriging(model: Model) -> None:
    """Check the values in kriging's arrays.

    Their shapes need no check, since a wrong shape fails earlier, when the training rows are placed
    in the kriging space.
    """
    assert model.kriging is not None
    arrays = [*vars(model.kriging).values(), model.encoded.rows.numbers]
    require(all(np.isfinite(array).all() for array in arrays), "kriging")
    require(len(model.kriging.importance) == len(model.schema.features), "the importances")
    require(min(model.rule.kriging or ()) > 0 and 1 <= model.sharpness <= 10, "the covariance")


def _is_well_typed(instance: Any) -> bool:
    """Return whether every field of a dataclass holds a value of its annotated type."""
    return all(_has_type(getattr(instance, field.name), field.type) for field in fields(instance))


def _has_type(value: Any, hint: Any) -> bool:
    """Return whether a value from JSON matches a type hint. NaN is not accepted as a float."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is Literal:
        return value in args
    if origin is UnionType:
        return any(_has_type(value, arg) for arg in args)
    if origin is Mapping:
        return isinstance(value, dict) and all(_has_type(item, args[1]) for item in value.values())
    if origin is not None:  # Any other generic type is a sequence, which JSON gives as a list.
        return isinstance(value, list | tuple) and {type(item) for item in value} <= {args[0]}
    return type(value) is hint and value == value  # NaN is not equal to itself.
