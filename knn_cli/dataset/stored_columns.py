"""Using a saved model's own columns for --show, and for conditions that are typed beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from knn_cli.dataset.conditions import conditions_of, conditions_with_real_names, stored_sources
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.derived import nameable_columns, with_derived
from knn_cli.errors import KnnError, UsageError, quoted
from knn_cli.features.conditions import Condition
from knn_cli.options import Comparables
from knn_cli.table.names import is_frame
from knn_cli.table.table import Table


def with_shown(dataset: Dataset, show: Sequence[str]) -> Dataset:
    table = _under_their_own_names(dataset)
    with _among_stored_columns():
        names = nameable_columns(table).find_all(show, "--show")
    return replace(dataset, shown=table.only(names))


def with_more_conditions(dataset: Dataset, options: Comparables) -> Dataset:
    """Add the options' conditions to the dataset's, all of which still hold."""
    schema, table = dataset.schema, _under_their_own_names(dataset)
    place = {each.kind: each.column for each in schema.conditions}
    options = replace(
        options,
        target=schema.target,
        lat=options.lat or place.get("latitude"),
        lon=options.lon or place.get("longitude"),
    )
    with _among_stored_columns():
        options = conditions_with_real_names(options, nameable_columns(table))
    for name in options.same:
        if not table[name].is_text:
            raise UsageError(
                f"With --model, --same takes only categories, and {quoted(name)} is not one. "
                "Give --same to `knn fit`, or use --train."
            )
    added = conditions_of(options, table)
    conditions = _strictest([*schema.conditions, *added])
    sources = stored_sources(added)
    if cycles := [each.column for each in added if each.column in schema.sources]:
        raise UsageError(
            f"A condition needs a column of the file, which {quoted(cycles[0])} is not."
        )
    schema = replace(schema, conditions=conditions, sources={**schema.sources, **sources})
    return replace(dataset, schema=schema, table=schema.stored(with_derived(table, sources)))


def _strictest(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """Return the conditions, with only the smallest amount of each kind on each column."""
    kept: dict[tuple[str, str], Condition] = {}
    for each in conditions:
        rival = kept.setdefault((each.kind, each.column), each)
        kept[each.kind, each.column] = each if each.amount < rival.amount else rival
    if sum(kind in ("latitude", "longitude") for kind, _ in kept) > 2:
        raise UsageError("The model limits the distance between other coordinates. Fit it again.")
    return tuple(kept.values())


def _under_their_own_names(dataset: Dataset) -> Table:
    """Return the stored columns, with the conditions' also under their names in the file."""
    schema, columns = dataset.schema, dict(dataset.table.columns)
    for name, encoding in schema.features.items():
        columns[name] = replace(columns[name], is_date=encoding.reads == "date")
    for each in schema.conditions:
        column = replace(columns[each.stored_name], name=each.column, is_date=each.is_date)
        columns.setdefault(each.column, column)
    name = "the model" if is_frame(dataset.table.source) else dataset.table.source
    return replace(dataset.table, source=name, columns=columns)


@contextmanager
def _among_stored_columns() -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except KnnError as error:
        raise KnnError(
            f"{error} A model stores no others; --train can show or use any column."
        ) from None
