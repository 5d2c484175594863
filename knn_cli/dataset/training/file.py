"""Reading the columns and rows of a training file that might matter."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace

from knn_cli.dataset.dataset import rows_with_target
from knn_cli.dataset.derived import cycle_sources, with_derived
from knn_cli.dataset.schema import TrainingLayout
from knn_cli.dataset.target import about_task, target_request, task_of
from knn_cli.dataset.training.every_column import every_column, takes_every_column
from knn_cli.dataset.training.naming import (
    columns_named_by,
    hints_from,
    possible_features,
    with_real_columns,
    with_real_names,
)
from knn_cli.dataset.unused_options import unused_in_all
from knn_cli.errors import UsageError, listed, quoted
from knn_cli.features.encodings import all_encodings
from knn_cli.features.kinds import is_named_like_id, kind_of
from knn_cli.files.formats import open_source
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.write.sink import RowsAsTyped
from knn_cli.flags import refuse
from knn_cli.options import Options, Reading, Validation
from knn_cli.plain_data import plain_data
from knn_cli.table.names import Names, folded
from knn_cli.table.table import Table

# Gives each set of options that the file will be used under, as tune-k crosses metrics and scales.
Variants = Callable[[Options], list[Options]]

_NO_VALIDATION = Validation()


@plain_data
class TrainingFile:
    table: Table  # Without the rows that lack a target.
    options: Options  # With real column names, and the task.
    names: Names
    unnamed: Collection[str] = ()
    layout: TrainingLayout = TrainingLayout()
    notes: Sequence[str] = ()
    validation: Validation = Validation()  # With real column names.
    id_like: Sequence[str] = ()  # Columns whose name and first rows are an identifier's.
    keeps_id: bool = False  # Whether an identifier serves as the --id, if none is given.
    left_out: Mapping[str, str] = field(default_factory=dict)  # By --thorough, with the reasons.
    as_typed: RowsAsTyped | None = None  # If they were asked for.


def _as_given(options: Options) -> list[Options]:
    return [options]


def open_training_file(
    path: str, reading: Reading, options: Options, validation: Validation
) -> Source:
    return open_source(path, reading, hints_from(options, *columns_named_by(validation)))


def require_target(source: Source, options: Options) -> None:
    if options.target is None:
        raise UsageError(
            f"Name the column to predict with --target. The columns of {source.name} are "
            f"{listed(source.names.all)}."
        )


def read_training_file(
    source: Source,
    typed: Options,
    validation: Validation = _NO_VALIDATION,
    *,
    shown: Sequence[str] = (),
    same: Sequence[str] = (),
    variants: Variants = _as_given,
    keep_id: bool = False,
    keep_rows: bool = False,
) -> TrainingFile:
    """Read the columns that the options need, and resolve the options against them.

    This is the only function that changes the options as they were `typed`. It gives columns
    their real names, settles the task, and names the features of --thorough.

    The columns in `shown` and `same` are also read as text. Like a --group, those in `same` are
    features only if --features names them.
    """
    refuse(unused_in_all(variants(typed)))
    options = with_real_names(typed, source.names)
    validation = with_real_columns(validation, options.target, source.names)
    keys = [name for name in (*same, validation.group) if name is not None]
    named = (*options.features, *options.ignore)
    options = replace(options, ignore=(*options.ignore, *(n for n in keys if n not in named)))

    metrics = [variant.metric for variant in variants(options)]
    requests = requests_for(source, options, metrics, validation.time)
    id_like = [] if options.id else id_like_columns(source)
    table, batches = source.read(
        with_text(requests, [*shown, *keys, *(id_like if keep_id else ())])
    )
    layout = TrainingLayout(
        width=len(source.names.all),
        has_header=source.has_names,
        n_rows=len(table),
        na=source.reading.na,
        no_default_na=source.reading.no_default_na,
        numeric=source.names.find_all(source.reading.numeric, "--numeric"),
    )
    table, about_rows = rows_with_target(table, options.target)
    notes = source.notes + about_rows

    if options.target is not None and options.task is None:
        options = replace(options, task=task_of(table[options.target], options))
        notes += about_task(table[str(options.target)], options.task)
        refuse(unused_in_all(variants(options)))
    left_out: dict[str, str] = {}
    if takes_every_column(options):
        features, left_out = every_column(table, options, source.names, source.unnamed)
        options = replace(options, features=features)
    return TrainingFile(
        table=with_derived(table, cycle_sources(options.features, source.names)),
        options=options,
        names=source.names,
        unnamed=source.unnamed,
        layout=layout,
        notes=notes,
        validation=validation,
        id_like=id_like,
        keeps_id=keep_id,
        left_out=left_out,
        as_typed=RowsAsTyped(source, batches) if keep_rows else None,
    )


def requests_for(
    source: Source, options: Options, metrics: Iterable[str | None], time: str | None = None
) -> dict[str, ColumnRequest]:
    names, encodings = possible_features(options, source.names), all_encodings().values()
    cycles = cycle_sources(names, source.names)
    keep_text = any(e.needs_text(m, len(names)) for m in metrics if m for e in encodings)
    requests = {name: ColumnRequest("any", keep_text) for name in names if name not in cycles}
    named = names if takes_every_column(options) else options.features
    requests |= {name: ColumnRequest("measure", keep_text) for name in named if name in requests}
    texts = (name for name in (*options.categorical, *options.text) if name in requests)
    requests |= dict.fromkeys(texts, ColumnRequest("text"))
    if options.id:
        requests[options.id] = ColumnRequest("text")
    if options.target is not None:
        requests[options.target] = target_request(source, options.target, options)
    return with_numeric(with_measures(requests, source, [*cycles.values(), time]), source)


def with_text(requests: dict[str, ColumnRequest], names: Iterable[str]) -> dict[str, ColumnRequest]:
    """These columns are read as text, as well as in any way that they were to be."""
    text = ColumnRequest("text")
    return requests | {name: replace(requests.get(name, text), keep_text=True) for name in names}


def with_measures(
    requests: dict[str, ColumnRequest], source: Source, names: Iterable[str | None]
) -> dict[str, ColumnRequest]:
    """These columns are read as dates or numbers, and as text too if they were to be."""
    measures = {}
    for name in names:
        if name is not None and name in source.names.position:
            old = requests.get(name, ColumnRequest())
            measures[name] = ColumnRequest("measure", old.keep_text or old.kind == "text")
    return requests | measures


def with_numeric(requests: dict[str, ColumnRequest], source: Source) -> dict[str, ColumnRequest]:
    numeric = {}
    for name in source.names.find_all(source.reading.numeric, "--numeric"):
        if name in requests and requests[name].kind == "text":
            raise UsageError(
                f"{quoted(name)} is to be read as text, so it cannot be --numeric too."
            )
        if name in requests:
            numeric[name] = replace(requests[name], kind="number", odd_is_gap=True)
    return requests | numeric


def id_like_columns(source: Source) -> list[str]:
    """The columns whose name and first rows are an identifier's, those with a name first."""
    unnamed = source.unnamed
    likely = [name for name in source.names.all if name in unnamed or is_named_like_id(name)]
    likely.sort(key=lambda name: name in unnamed or folded(name).startswith("unnamed"))
    return [name for name in likely if kind_of(source.sample(name), name in unnamed, True) == "id"]
