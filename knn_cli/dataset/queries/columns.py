"""Finding a schema's columns in another file: by name, or else by position."""

from collections.abc import Sequence

from knn_cli.dataset.schema import Schema
from knn_cli.errors import KnnError, counted, listed, suggestion
from knn_cli.table.names import FRAME, TYPED_ROWS, Names


def features_in_order(schema: Schema) -> list[str]:
    """The columns that give the features, as the training file had them."""
    return sorted(
        set(map(schema.source_of, schema.features)), key=schema.layout.positions.__getitem__
    )


def match_columns(
    schema: Schema, names: Names, has_names: bool, needed: Sequence[str], optional: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """What the file calls each of the columns that it has, and any notes."""
    notes, typed = [], names.source == TYPED_ROWS
    # A frame's labels 0, 1, 2 are names too, but not the 1, 2, 3 of a file with no header.
    has_labels = names.source == FRAME and not schema.layout.is_named_by_position
    found = {n: names.named(n) for n in [*needed, *optional]} if has_names or has_labels else {}
    lacking = [name for name in needed if found.get(name) is None]
    if lacking and has_names and (schema.layout.has_header or typed or has_labels):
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
        found = dict(_by_position(schema, names, needed, optional))
        if schema.layout.has_header:
            notes.append(f"{names.source} has no header, so its columns were matched by position.")
    own_names = {name: own for name, own in found.items() if own is not None}
    if len(set(own_names.values())) < len(own_names):
        raise KnnError(
            f"{names.source} must name these columns in their exact case: {listed(needed)}."
        )
    return own_names, notes


def _by_position(
    schema: Schema, names: Names, needed: Sequence[str], optional: Sequence[str]
) -> dict[str, str]:
    """The training file's columns, with or without the target; or just the features."""
    positions, width, target = schema.layout.positions, schema.layout.width, schema.target
    features = features_in_order(schema)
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
