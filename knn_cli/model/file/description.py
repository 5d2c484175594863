"""A model's description as plain data, and back. Each key of the file is named here.

A new key needs no migration if its field's default is how older models behaved.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from knn_cli.arrays import Floats, Ints
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema, TrainingLayout
from knn_cli.features.encoder import Encoder, Feature
from knn_cli.features.encodings import all_encodings
from knn_cli.learn.kriging.space import Kriging
from knn_cli.model.file.checks import check_kriging, check_model, check_parts
from knn_cli.model.fit import fitting_for, with_kriging
from knn_cli.model.model import Model
from knn_cli.options import Search
from knn_cli.spec import Spec
from knn_cli.table.table import Table

Record = dict[str, Any]

_SCHEMA_KEYS = (
    "target",
    "task",
    "id",
    "case_sensitive",
    "group",
    "no_shuffle",
    "sources",
    "has_group_keys",
)
_SPEC_KEYS = (
    "k", "metric", "weights", "scale", "class_weight", "learns_weights", "learn_map",
    "local_linear", "seed", "chose_cutoff", "kriging", "log_target",
)  # fmt: skip
_LAYOUT_KEYS = (
    "positions", "width", "has_header", "n_rows", "na", "no_default_na", "numeric", "had_id",
    "id_column",
)  # fmt: skip
_MODEL_KEYS = ("sharpness", "smoothing", "never_negative")
_STYLE_KEYS = (
    "mark", "unit", "has_multipliers", "length", "date_order", "missing_codes", "na_is_value",
    "clock", "first_year", "has_short_dates", "stored_as",
)  # fmt: skip


def record_of(model: Model) -> Record:
    schema, spec, table = model.schema, model.spec, model.dataset.table
    settings = _values(schema, _SCHEMA_KEYS) | _values(spec, _SPEC_KEYS)
    settings["p"] = "inf" if spec.p == math.inf else spec.p  # JSON has no infinity.
    settings["cutoff"] = spec.cutoff
    settings["feature_weights"] = dict(spec.feature_weights)
    return {
        "settings": settings,
        "k_rule": spec.k_rule,
        **_values(model, _MODEL_KEYS),
        "origin": _values(schema.layout, _LAYOUT_KEYS),
        "features": list(map(_feature_record, model.encoder.features)),
        "styles": {name: _values(table[name].style, _STYLE_KEYS) for name in sorted(table.columns)},
    }


def model_of(
    record: Record, table: Table, arrays: Mapping[str, Floats | Ints], search: Search
) -> Model:
    """`arrays` are as `arrays_of` gives them."""
    settings, features = record["settings"], list(map(_feature_of, record["features"]))
    schema = Schema(
        features={feature.name: type(feature.encoding) for feature in features},
        layout=TrainingLayout(**_only(record["origin"], _LAYOUT_KEYS)),
        **_only(settings, _SCHEMA_KEYS),
    )
    spec = Spec(
        p=settings["p"] and float(settings["p"]),
        feature_weights=tuple(settings["feature_weights"].items()),
        k_rule=record["k_rule"],
        cutoff=tuple(settings["cutoff"]) if settings.get("cutoff") else None,
        **_only(settings, _SPEC_KEYS),
    )
    styles = {name: _only(record["styles"][name], _STYLE_KEYS) for name in table.columns}
    table = replace(table, columns={n: c.styled(**styles[n]) for n, c in table.columns.items()})
    check_parts(schema, spec, features, table)
    has_map = spec.learn_map or spec.metric == "mahalanobis"
    fitting = fitting_for(spec, schema)
    encoder = Encoder(features, fitting, arrays["mixing"].copy() if has_map else None)
    dataset = Dataset.of(table, schema, None if schema.group is None else arrays["groups"])
    model = Model(dataset, spec, encoder, None, search, **_only(record, _MODEL_KEYS))
    check_model(model)
    if not spec.kriging:
        return model
    kriging = Kriging(**{each.name: arrays[f"kriging_{each.name}"] for each in fields(Kriging)})
    model = with_kriging(model, kriging)
    check_kriging(model)
    return model


def arrays_of(model: Model) -> dict[str, Floats | Ints]:
    """Those that only some models have."""
    arrays = {"mixing": model.encoder.linear_map, "groups": model.dataset.group_keys}
    if model.kriging is not None:
        arrays |= {f"kriging_{name}": array for name, array in vars(model.kriging).items()}
    return {name: array for name, array in arrays.items() if array is not None}


def _values(source: Any, keys: tuple[str, ...]) -> Record:
    return {key: getattr(source, key) for key in keys}


def _only(record: Record, keys: tuple[str, ...]) -> Record:
    """A key that the file lacks is left out, so that its field takes its default."""
    return {key: record[key] for key in keys if key in record}


def _feature_record(feature: Feature) -> Record:
    """An encoding's fields are its part of the format."""
    encoding: Any = feature.encoding
    learned = _values(encoding, tuple(field.name for field in fields(encoding)))
    return {"name": feature.name, "encoding": encoding.name, "weight": feature.weight, **learned}


def _feature_of(record: Record) -> Feature:
    learned = dict(record)
    name, encoding, weight = (learned.pop(key) for key in ("name", "encoding", "weight"))
    return Feature(name, all_encodings()[encoding](**learned), weight)
