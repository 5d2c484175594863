"""Finding a model's columns in other data: by name, or else by position."""

from collections.abc import Sequence
from dataclasses import replace

from knn_cli.errors import KnnError, counted, listed, suggestion
from knn_cli.features.encoder import Feature
from knn_cli.files.columns import ColumnRequest
from knn_cli.model.model import Model
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading
from knn_cli.table import TYPED_ROWS, Names, Table


@plain_data
class Matching:
    own_names: dict[str, str]  # What the data calls each of the model's columns.
    requests: dict[str, ColumnRequest]  # By the data's names.
    notes: list[str]

    def renamed(self, table: Table) -> Table:
        """The table with the model's names as keys. Each column keeps its own for messages."""
        return replace(table, columns={name: table[own] for name, own in self.own_names.items()})


def with_model_gaps(reading: Reading, model: Model) -> Reading:
    """What meant missing in training still does."""
    na = tuple(dict.fromkeys([*reading.na, *model.origin.na]))
    return replace(
        reading, na=na, no_default_na=reading.no_default_na or model.origin.no_default_na
    )


def features_in_order(model: Model) -> list[str]:
    """As the training file had them."""
    return sorted(model.encoder.encodings, key=model.origin.positions.__getitem__)


def match_columns(
    model: Model, names: Names, has_names: bool, needed: Sequence[str], optional: Sequence[str]
) -> Matching:
    notes, typed = [], names.source == TYPED_ROWS
    found = {name: names.named(name) for name in [*needed, *optional]} if has_names else {}
    lacking = [name for name in needed if found.get(name) is None]
    if lacking and has_names and (model.origin.has_header or typed):
        others = [name for name in names.all if name not in found.values()]
        advice = (
            f"Give each as NAME=VALUE, or as {lacking[0]}= if it is unknown."
            if typed
            else f"It has {listed(names.all)}."
        )
        raise KnnError(
            f"{names.source} lacks {'the column' if len(lacking) == 1 else 'the columns'} "
            f"{listed(lacking)}, which the model needs.{suggestion(lacking[0], others)} {advice}"
        )
    if lacking:
        found = dict(_by_position(model, names, needed, optional))
        if model.origin.has_header:
            notes.append(f"{names.source} has no header, so its columns were matched by position.")
    own_names = {name: own for name, own in found.items() if own is not None}
    if len(set(own_names.values())) < len(own_names):
        raise KnnError(
            f"{names.source} must name these columns in their exact case: {listed(needed)}."
        )
    features = {feature.name: feature for feature in model.encoder.features}
    requests = {own: _want(model, name, features.get(name)) for name, own in own_names.items()}
    return Matching(own_names, requests, notes)


def _by_position(
    model: Model, names: Names, needed: Sequence[str], optional: Sequence[str]
) -> dict[str, str]:
    """The training file's columns, with or without the target; or just the features."""
    positions, width, target = model.origin.positions, model.origin.width, model.settings.target
    features = features_in_order(model)
    layouts = {len(features): {name: place for place, name in enumerate(features)}}
    if target is not None:
        rest = (name for name in positions if name != target)
        layouts[width - 1] = {n: positions[n] - (positions[n] > positions[target]) for n in rest}
    layouts[width] = dict(positions)
    widths = [count for count, layout in layouts.items() if all(name in layout for name in needed)]
    if len(names.all) not in widths:
        raise KnnError(
            f"{names.source} has {counted(len(names.all), 'column')}, but matching by position "
            f"needs {' or '.join(map(str, sorted(widths)))}, as in the training file. Check the "
            "file, or name its columns with --names."
        )
    layout = layouts[len(names.all)]
    return {name: names.all[layout[name]] for name in [*needed, *optional] if name in layout}


def _want(model: Model, name: str, feature: Feature | None) -> ColumnRequest:
    column = model.table[name]
    if feature is not None and feature.encoding in ("date", "flag"):
        return ColumnRequest(feature.encoding, training=column.style)
    return ColumnRequest("number" if column.codes is None else "text", training=column.style)
