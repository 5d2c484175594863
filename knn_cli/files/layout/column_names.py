"""Naming a file's columns, whatever its format."""

from collections import Counter
from collections.abc import Sequence

from knn_cli.errors import KnnError, counted, quoted
from knn_cli.files.reader import HeaderHints
from knn_cli.options import Reading


def column_names(
    source: str, given: Sequence[str], reading: Reading, hints: HeaderHints
) -> list[str]:
    """Return the names from --names, or else those `given` by the header, or positions from 1."""
    if reading.names:
        names = list(reading.names)
        if len(names) == len(given) + 1 and hints.droppable in names:
            names.remove(hints.droppable)
        if len(names) != len(given):
            raise KnnError(
                f"--names gives {counted(len(names), 'name')}, but {source} has "
                f"{counted(len(given), 'column')}."
            )
    else:
        taken = set(given)
        names = [
            name or (f"column {place}" if str(place) in taken else str(place))
            for place, name in enumerate(given, 1)
        ]
    name, count = Counter(names).most_common(1)[0] if names else ("", 0)
    if count > 1:
        raise KnnError(
            f"{source} has {count} columns named {quoted(name)}; duplicate names are ambiguous. "
            "Rename them, give every name with --names, or add --no-header if that row is data."
        )
    return names
