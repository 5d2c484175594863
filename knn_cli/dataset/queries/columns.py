"""Finding a schema's columns in another file: by name, or else by position."""

from collections.abc import Collection, Sequence

from knn_cli.dataset.schema import Schema
from knn_cli.errors import KnnError, counted, listed, suggestion
from knn_cli.table.names import TYPED_ROWS, Names, is_frame


def query_columns(schema: Schema) -> list[str]:
    """Return the file's columns that a query needs, in the training file's order."""
    return sorted(
        set(map(schema.source_of, [*schema.features, *schema.condition_columns])),
        key=schema.training_columns.positions.__getitem__,
    )


def match_columns(
    schema: Schema, names: Names, has_names: bool, needed: Sequence[str], optional: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Map each of the schema's columns that the file has to its name there, and return any notes.

    The file must have every `needed` column. Columns are matched by name where possible, and by
    position if this file or the training file has no header.
    """
    training, is_typed = schema.training_columns, names.source == TYPED_ROWS
    # A data frame's default labels 0, 1, 2 count as names. But they must not be matched with the
    # names 1, 2, 3 that knn gives to the columns of a training file with no header.
    has_labels = is_frame(names.source) and not training.is_named_by_position
    matched: dict[str, str] = {}
    if has_names or has_labels:
        by_name = {name: names.named(name) for name in [*needed, *optional]}
        matched = {name: in_file for name, in_file in by_name.items() if in_file is not None}
    notes = []
    if lacking := [name for name in needed if name not in matched]:
        if has_names and (training.has_header or is_typed or has_labels):
            raise _lacking_columns_error(lacking, names, matched.values())
        matched = _match_by_position(schema, names, needed, optional)
        if training.has_header:
            notes.append(f"{names.source} has no header, so its columns were matched by position.")
    if len(set(matched.values())) < len(matched):  # As when "A" and "a" both matched one column.
        raise KnnError(
            f"{names.source} must name these columns in their exact case: {listed(needed)}."
        )
    return matched, notes


def _lacking_columns_error(lacking: list[str], names: Names, matched: Collection[str]) -> KnnError:
    unmatched = [name for name in names.all if name not in matched]
    if names.source == TYPED_ROWS:
        advice = f"Give each as NAME=VALUE, or as {lacking[0]}= if it is unknown."
    else:
        advice = f"It has {listed(names.all)}."
    return KnnError(
        f"{names.source} lacks {'the column' if len(lacking) == 1 else 'the columns'} "
        f"{listed(lacking)}, which the model needs.{suggestion(lacking[0], unmatched)} {advice}"
    )


def _match_by_position(
    schema: Schema, names: Names, needed: Sequence[str], optional: Sequence[str]
) -> dict[str, str]:
    """Match columns by position, using the file's width to tell which columns it has.

    It may have all the training file's columns, all but the target, or only the features. If two
    of those have the same width, the earlier in that list is assumed.
    """
    training, target = schema.training_columns, schema.target
    features = query_columns(schema)
    positions_by_width = {len(features): {name: place for place, name in enumerate(features)}}
    if target is not None:
        positions_by_width[training.width - 1] = {
            name: place - 1 if place > training.positions[target] else place
            for name, place in training.positions.items()
            if name != target
        }
    positions_by_width[training.width] = dict(training.positions)
    widths = [
        width
        for width, positions in positions_by_width.items()
        if all(name in positions for name in needed)
    ]
    if len(names.all) not in widths:
        raise KnnError(
            f"{names.source} has {counted(len(names.all), 'column')}, but matching by position "
            f"needs {' or '.join(map(str, sorted(widths)))}, as in the training file. Check the "
            "file, or name its columns with --names."
        )
    positions = positions_by_width[len(names.all)]
    return {name: names.all[positions[name]] for name in [*needed, *optional] if name in positions}
