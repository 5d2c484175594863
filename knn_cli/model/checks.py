"""Whether a model that was read from a file is one that `fit` could have made."""

from collections.abc import Mapping
from dataclasses import fields
from types import UnionType
from typing import Any, Literal, get_args, get_origin

import numpy as np

from knn_cli.model.model import Model, n_dimensions


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is not as declared")


def check_model(model: Model) -> None:
    """A file with good checksums may still have been written wrongly. Find out before any use."""
    settings, encoder, origin, table = model.settings, model.encoder, model.origin, model.table
    styles = [column.style for column in table.columns.values()]
    records = [settings, origin, *encoder.features, *styles]
    require(all(map(_is_well_typed, records)), "a value's type")
    require(all(style.mark in (None, ".", ",") for style in styles), "a decimal mark")
    if (groups := model.groups) is not None:
        in_range = (groups >= 0) & (groups <= origin.n_rows)
        require(len(groups) == len(table) and in_range.all(), "a group")
    for field in fields(settings):
        choices, value = field.metadata["flag"].choices, getattr(settings, field.name)
        require(not choices or value in (*choices, field.default), field.name)
    require(settings.task and model.k_rule in (None, "sqrt", "auto"), "a setting")
    require(1 <= settings.n_neighbors <= len(table) and encoder.p >= 1, "k or p")
    require(0 <= settings.seed < 2**63 and len(table) <= origin.n_rows < 2**62, "a count")
    require(all(0 <= origin.positions[name] < origin.width for name in table.columns), "a column")
    kept = [*encoder.encodings, settings.target, *filter(None, [settings.id])]
    require(sorted(map(str, kept)) == sorted(table.columns), "the columns")
    for feature in encoder.features:
        column = table[feature.name]
        letters = column.values if feature.encoding == "letters" else ["1"]
        is_text = feature.encoding in ("category", "letters", "words")
        require(is_text == (column.codes is not None), feature.name)
        require(feature.length == len(letters[0]) and feature.weight >= 0, feature.name)
        require(all(1 <= idf < 100 for idf in feature.idf), feature.name)
    require(not table[str(settings.target)].missing.any() and model.target, "the target")
    geometry = encoder.geometry
    numbers = [geometry.center, geometry.factors, geometry.weights]
    require(
        all(np.isfinite(each).all() for each in numbers)
        and any(f.weight for f in encoder.features),
        "a scale",
    )
    require(not model.encoded.remarks.unseen.total(), "a category")
    if encoder.linear_map is not None:
        square = encoder.linear_map.shape == (n_dimensions(encoder),) * 2
        require(square and (np.abs(encoder.linear_map) < 1e50).all(), "the map")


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
