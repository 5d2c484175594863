"""Whether a model that was read from a file is one that `fit` could have made."""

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
    """A file with good checksums may still have been written wrongly. Find out before any use."""
    layout, styles = schema.layout, [column.style for column in table.columns.values()]
    plain = [
        replace(spec, feature_weights=(), cutoff=None),
        layout,
        *styles,
        *(f.encoding for f in features),
    ]
    require(all(map(_is_well_typed, plain)), "a value's type")
    require(
        all(type(each) is bool for each in (schema.case_sensitive, schema.no_shuffle)), "a flag"
    )
    require(spec.metric in METRICS and spec.scale in (*SCALES, OWN_SCALE), "the distance")
    require(spec.weights in WEIGHTS and spec.class_weight in ("none", "balanced"), "the vote")
    require(schema.task in ("classify", "regress"), "the task")
    require(spec.k_rule in (None, "sqrt", "auto", "thorough") and 1 <= spec.k <= len(table), "k")
    require(spec.p is None or spec.p >= 1, "p")
    require(0 <= spec.seed < 2**63 and len(table) <= layout.n_rows < 2**62, "a count")
    places = (layout.positions[schema.source_of(name)] for name in table.columns)
    require(all(0 <= place < layout.width for place in places), "a column")
    cycles = {name: source for name, source in schema.sources.items() if name != TIME}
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
    geometry, groups = model.geometry, model.dataset.group_keys
    numbers = geometry.center, geometry.factors, geometry.weights
    require(all(np.isfinite(each).all() for each in numbers), "a scale")
    require(not model.encoder.encode(_every_value(model)).notes.unseen.total(), "a category")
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


def _every_value(model: Model) -> Table:
    """A few rows that between them hold each value of each category."""
    table, rows = model.dataset.table, [np.zeros(1, np.intp)]
    for feature in model.encoder.features:
        if feature.encoding.n_values is not None and (column := table[feature.name]).is_text:
            example = np.zeros(len(column.values) + 1, np.intp)
            example[column.text_codes] = np.arange(len(table))
            rows.append(example)
    return table.take(unique_keys(np.concatenate(rows))[0])


def check_kriging(model: Model) -> None:
    """Arrays whose shapes do not fit have failed by now, in making the rows' coordinates."""
    assert model.kriging is not None
    arrays = [*vars(model.kriging).values(), model.encoded.rows.numbers]
    require(all(np.isfinite(each).all() for each in arrays), "kriging")
    require(len(model.kriging.importance) == len(model.schema.features), "the importances")
    require(min(model.rule.kriging or ()) > 0 and 1 <= model.sharpness <= 10, "the covariance")


def _is_well_typed(instance: Any) -> bool:
    return all(_fits(getattr(instance, field.name), field.type) for field in fields(instance))


def _fits(value: Any, hint: Any) -> bool:
    kind, parts = get_origin(hint), get_args(hint)
    if kind is Literal:
        return value in parts
    if kind is UnionType:
        return any(_fits(value, part) for part in parts)
    if kind is Mapping:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if kind is not None:
        return isinstance(value, list | tuple) and {type(item) for item in value} <= {parts[0]}
    return type(value) is hint and value == value  # NaN is not equal to itself.
