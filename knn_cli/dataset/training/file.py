"""Reading the columns and rows of a training file that might matter."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace

from knn_cli.dataset.conditions import measured_columns
from knn_cli.dataset.dataset import rows_with_target
from knn_cli.dataset.derived import cycle_sources, with_derived
from knn_cli.dataset.schema import TrainingColumns
from knn_cli.dataset.target import infer_task, target_request, task_notes
from knn_cli.dataset.training.every_column import every_column, takes_every_column
from knn_cli.dataset.training.naming import (
    columns_named_by,
    hints_from,
    possible_features,
    validation_with_real_names,
    with_real_names,
)
from knn_cli.dataset.unused_options import unused_in_all
from knn_cli.errors import UsageError, listed, quoted
from knn_cli.features.encodings import all_encodings
from knn_cli.features.kinds import is_named_like_id, kind_of
from knn_cli.files.formats import open_source
from knn_cli.files.read.input import Input
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.write.sink import RowsAsTyped
from knn_cli.flags import refuse
from knn_cli.options import Options, Reading, Validation
from knn_cli.plain_data import plain_data
from knn_cli.table.names import Names, folded, is_frame
from knn_cli.table.table import Table

# A function that lists every set of options under which the file will be used. Most commands have
# only one, but tune-k has one for each combination of metric and scale.
Variants = Callable[[Options], list[Options]]

_NO_VALIDATION = Validation()


@plain_data
class TrainingFile:
    """A training file that has been read, but whose columns have not been given their roles."""

    table: Table  # The rows that lack a target have been left out.
    options: Options  # These have real column names, and the task is settled.
    names: Names
    unnamed: Collection[str] = ()  # The columns whose cell in the header is empty.
    training_columns: TrainingColumns = TrainingColumns()
    notes: Sequence[str] = ()
    validation: Validation = Validation()  # This has real column names too.
    id_like: Sequence[str] = ()  # The columns that look like identifiers, if there is no --id.
    keeps_id: bool = False  # Whether an identifier serves as the --id, if none is given.
    # The columns that --thorough left out, each with the reason.
    left_out: Mapping[str, str] = field(default_factory=dict)
    as_typed: RowsAsTyped | None = None  # The rows' original text, if `keep_rows` asked for it.
    shown: Sequence[str] = ()  # The columns of --show.


def _as_given(options: Options) -> list[Options]:
    return [options]


def open_training_file(
    path: Input,
    reading: Reading,
    options: Options,
    validation: Validation,
    shown: Sequence[str] = (),
) -> Source:
    return open_source(path, reading, hints_from(options, *columns_named_by(validation), *shown))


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
    variants: Variants = _as_given,
    keep_id: bool = False,
    keep_rows: bool = False,
) -> TrainingFile:
    """Read the columns that the options need, and resolve the options against them.

    This is the only function that changes the options as they were `typed`. It gives columns
    their real names, settles the task, and names the features of --thorough.

    The columns that `shown` names are also read as text. Like a --group, those of --same are
    features only if --features names them. With `keep_id`, an identifier that knn finds will serve
    as the --id. With `keep_rows`, the rows are also kept as typed, to be written out again.
    """
    refuse(unused_in_all(variants(typed)))
    options = with_real_names(typed, source.names)
    validation = validation_with_real_names(validation, options.target, source.names)
    key_columns = [name for name in (*options.same, validation.group) if name is not None]
    named = (*options.features, *options.ignore)
    unused_keys = [name for name in key_columns if name not in named]
    options = replace(options, ignore=(*options.ignore, *unused_keys))

    metrics = [variant.metric for variant in variants(options)]
    requests = requests_for(source, options, metrics, validation.time)
    shown = source.names.find_all(shown, "--show")
    id_like = [] if options.id else id_like_columns(source)
    text_columns = [*shown, *key_columns, *(id_like if keep_id else ())]
    table, batches = source.read(with_text(requests, text_columns))
    training_columns = TrainingColumns(
        width=len(source.names.all),
        has_header=source.has_names,
        is_frame=is_frame(source.name),
        n_rows=len(table),
        na=source.reading.na,
        no_default_na=source.reading.no_default_na,
        numeric=source.names.find_all(source.reading.numeric, "--numeric"),
    )
    table, row_notes = rows_with_target(table, options.target)
    notes = source.notes + row_notes

    if options.target is not None and options.task is None:
        target = table[options.target]
        options = replace(options, task=infer_task(target, options))
        notes += task_notes(target, options.task)
        # Check again, since some options have an effect for only one of the tasks.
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
        training_columns=training_columns,
        notes=notes,
        validation=validation,
        id_like=id_like,
        keeps_id=keep_id,
        left_out=left_out,
        shown=shown,
        as_typed=RowsAsTyped(source, batches) if keep_rows else None,
    )


def requests_for(
    source: Source, options: Options, metrics: Iterable[str | None], time: str | None = None
) -> dict[str, ColumnRequest]:
    """Say how to read each column that might be a feature, and any with another role."""
    names, encodings = possible_features(options, source.names), all_encodings().values()
    cycles = cycle_sources(names, source.names)
    keep_text = any(
        encoding.needs_text(metric, len(names))
        for metric in filter(None, metrics)
        for encoding in encodings
    )
    requests = {name: ColumnRequest("any", keep_text) for name in names if name not in cycles}
    # Only a "measure" has its dates converted to days, so ask for that where a date would be used.
    named = names if takes_every_column(options) else options.features
    requests |= {name: ColumnRequest("measure", keep_text) for name in named if name in requests}
    texts = (name for name in (*options.categorical, *options.text) if name in requests)
    requests |= dict.fromkeys(texts, ColumnRequest("text"))
    if options.id:
        requests[options.id] = ColumnRequest("text")
    if options.target is not None:
        requests[options.target] = target_request(source, options.target, options)
    measures = [*cycles.values(), time, *measured_columns(options)]
    return with_numeric(with_measures(requests, source, measures), source)


def with_text(requests: dict[str, ColumnRequest], names: Iterable[str]) -> dict[str, ColumnRequest]:
    """Return the requests with these columns also read as text."""
    text = ColumnRequest("text")
    return requests | {name: replace(requests.get(name, text), keep_text=True) for name in names}


def with_measures(
    requests: dict[str, ColumnRequest], source: Source, names: Iterable[str | None]
) -> dict[str, ColumnRequest]:
    """Return the requests with these columns read as dates or numbers, keeping any text wanted."""
    measures = {}
    for name in names:
        if name is not None and name in source.names.position:
            old = requests.get(name, ColumnRequest())
            measures[name] = ColumnRequest("measure", old.keep_text or old.kind == "text")
    return requests | measures


def with_numeric(requests: dict[str, ColumnRequest], source: Source) -> dict[str, ColumnRequest]:
    """Return the requests with the columns of --numeric read as numbers, other cells being gaps."""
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
    """Return the columns that look like identifiers, judging by their names and first rows.

    Unnamed columns, such as the index that pandas writes, come last.
    """
    unnamed = source.unnamed
    likely = [name for name in source.names.all if name in unnamed or is_named_like_id(name)]
    likely.sort(key=lambda name: name in unnamed or folded(name).startswith("unnamed"))
    return [name for name in likely if kind_of(source.sample(name), name in unnamed, True) == "id"]
