"""Converting a model to and from its description, which is the JSON part of the model file.

The keys are listed here, so that renaming a field cannot change the format unnoticed. A new key
needs no migration if its field's default gives the behaviour that older models had.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from knn_cli.arrays import Array
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema, TrainingColumns
from knn_cli.features.conditions import Condition
from knn_cli.features.encoder import Encoder, Feature
from knn_cli.features.encodings import all_encodings
from knn_cli.learn.kriging.space import Kriging
from knn_cli.model.file.checks import check_kriging, check_model, check_parts
from knn_cli.model.fit import fitting_for, with_kriging
from knn_cli.model.model import Model
from knn_cli.options import Search
from knn_cli.spec import Spec
from knn_cli.table.column import FrameType, Style
from knn_cli.table.table import Table

Description = dict[str, Any]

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
_TRAINING_KEYS = (
    "positions", "width", "has_header", "n_rows", "na", "no_default_na", "numeric", "had_id",
    "id_column", "is_frame",
)  # fmt: skip
_CONDITION_KEYS = ("kind", "column", "amount", "typed_amount", "is_date")
_FRAME_TYPE_KEYS = ("dtype", "holds", "categories", "is_ordered", "padded")
_MODEL_KEYS = ("sharpness", "smoothing", "never_negative")
_STYLE_KEYS = (
    "mark", "unit", "has_multipliers", "length", "date_order", "missing_codes", "na_is_value",
    "clock", "first_year", "has_short_dates", "stored_as",
)  # fmt: skip


def description_of(model: Model) -> Description:
    """Return the model's settings and what it learned about each column, ready for JSON."""
    schema, spec, table = model.schema, model.spec, model.dataset.table
    settings = _attributes(schema, _SCHEMA_KEYS) | _attributes(spec, _SPEC_KEYS)
    settings["p"] = "inf" if spec.p == math.inf else spec.p  # JSON has no infinity.
    settings["cutoff"] = spec.cutoff
    settings["feature_weights"] = dict(spec.feature_weights)
    settings["conditions"] = [_attributes(each, _CONDITION_KEYS) for each in schema.conditions]
    return {
        "settings": settings,
        "k_rule": spec.k_rule,
        **_attributes(model, _MODEL_KEYS),
        "origin": _attributes(schema.training_columns, _TRAINING_KEYS),
        "features": list(map(_describe_feature, model.encoder.features)),
        "styles": {name: _describe_style(table[name].style) for name in sorted(table.columns)},
    }


def model_of(
    description: Description, table: Table, arrays: Mapping[str, Array], search: Search
) -> Model:
    """Rebuild a model from its description and its training rows, and check it.

    `arrays` holds what `optional_arrays` returned when the model was saved.
    """
    settings = description["settings"]
    features = list(map(_feature_of, description["features"]))
    schema = Schema(
        features={feature.name: type(feature.encoding) for feature in features},
        training_columns=TrainingColumns(**_known_items(description["origin"], _TRAINING_KEYS)),
        conditions=tuple(Condition(**each) for each in settings.get("conditions", ())),
        **_known_items(settings, _SCHEMA_KEYS),
    )
    spec = Spec(
        p=settings["p"] and float(settings["p"]),
        feature_weights=tuple(settings["feature_weights"].items()),
        k_rule=description["k_rule"],
        cutoff=tuple(settings["cutoff"]) if settings.get("cutoff") else None,
        **_known_items(settings, _SPEC_KEYS),
    )
    styled_columns = {
        name: column.styled(**_style_fields(description["styles"][name]))
        for name, column in table.columns.items()
    }
    table = replace(table, columns=styled_columns)
    check_parts(schema, spec, features, table)
    has_map = spec.learn_map or spec.metric == "mahalanobis"
    fitting = fitting_for(spec, schema)
    dataset = Dataset.of(table, schema, None if schema.group is None else arrays["groups"])
    linear_map = arrays["mixing"].copy() if has_map else None
    encoder = Encoder(features, fitting, linear_map, dataset.condition_encoder())
    model = Model(
        dataset=dataset,
        spec=spec,
        encoder=encoder,
        encoded_rows=None,
        search=search,
        **_known_items(description, _MODEL_KEYS),
    )
    check_model(model)
    if not spec.kriging:
        return model
    kriging = Kriging(**{field.name: arrays[f"kriging_{field.name}"] for field in fields(Kriging)})
    model = with_kriging(model, kriging)
    check_kriging(model)
    return model


def optional_arrays(model: Model) -> dict[str, Array]:
    """Return the arrays that only some models have, under their names in the file."""
    arrays: dict[str, Array | None] = {
        "mixing": model.encoder.linear_map,
        "groups": model.dataset.group_keys,
    }
    if model.kriging is not None:
        arrays |= {f"kriging_{name}": array for name, array in vars(model.kriging).items()}
    return {name: array for name, array in arrays.items() if array is not None}


def _attributes(source: Any, keys: tuple[str, ...]) -> Description:
    return {key: getattr(source, key) for key in keys}


def _known_items(description: Description, keys: tuple[str, ...]) -> Description:
    """Return the items with these keys. A missing key is skipped, so its field gets its default."""
    return {key: description[key] for key in keys if key in description}


def _describe_style(style: Style) -> Description:
    described = _attributes(style, _STYLE_KEYS)
    if style.frame_type is not None:
        described["frame_type"] = _attributes(style.frame_type, _FRAME_TYPE_KEYS)
    return described


def _style_fields(description: Description) -> Description:
    known = _known_items(description, _STYLE_KEYS)
    if "frame_type" in description:
        known["frame_type"] = FrameType(**description["frame_type"])
    return known


def _describe_feature(feature: Feature) -> Description:
    """Return a feature's description. Every field of its encoding is saved under its own name."""
    encoding: Any = feature.encoding
    learned = _attributes(encoding, tuple(field.name for field in fields(encoding)))
    return {"name": feature.name, "encoding": encoding.name, "weight": feature.weight, **learned}


def _feature_of(description: Description) -> Feature:
    learned = dict(description)
    name, encoding, weight = (learned.pop(key) for key in ("name", "encoding", "weight"))
    return Feature(name, all_encodings()[encoding](**learned), weight)
