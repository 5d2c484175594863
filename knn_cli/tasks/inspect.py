"""`knn inspect`: describing a data file and how knn would use it, and preparing its plots."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from knn_cli.dataset.dataset import Dataset, rows_with_target
from knn_cli.dataset.derived import cycle_sources, nameable_columns, with_derived
from knn_cli.dataset.queries.file import open_queries
from knn_cli.dataset.summary import ColumnSummary, rows_by_label, summary_of
from knn_cli.dataset.target import infer_task
from knn_cli.dataset.training.file import TrainingFile, requests_for, with_numeric, with_text
from knn_cli.dataset.training.naming import hints_from, with_real_names
from knn_cli.dataset.training.resolve import resolve
from knn_cli.dataset.training.roles import Roles, assign_roles
from knn_cli.errors import KnnError, LineError, UsageError, first_few, quoted
from knn_cli.features.kinds import MIN_ROWS_TO_JUDGE
from knn_cli.files.formats import open_source
from knn_cli.files.read.input import display_name, open_binary
from knn_cli.files.reader import Description
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.model.file.storage import SIGNATURE_BYTES, is_model, read_model
from knn_cli.model.model import Model
from knn_cli.model.regions import Regions, regions_of
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.table.table import Table
from knn_cli.validation.choose_k import fit_choosing_k

_N_ROWS_SHOWN = 5
_MAX_LINES_NAMED = 10
# Every description has these keys. A reader of a format that is not text may leave them unset.
_DEFAULT_DESCRIPTION: Description = {"encoding": None, "delimiter": None, "title_lines": 0}


@plain_data
class Inspection:
    """Everything that `knn inspect` reports about a data file."""

    table: Table  # The file's columns, and any cycles that --features derives, such as when.hour.
    names: list[str]  # The names of the file's own columns.
    options: Options  # These name columns as the file does, and give the task if there is a target.
    read_as: Description  # How the file was read: its encoding, delimiter and so on.
    first_rows: list[Sequence[str]]
    columns: list[ColumnSummary]
    classes: dict[str, int] | None  # The number of rows with each label, if the target is a class.
    problems: list[str]  # The first unreadable cell of each column, and then any unreadable rows.
    notes: list[str]


@contextmanager
def data_or_model(
    path: str, reading: Reading, options: Options, search: Search
) -> Iterator[Source | Model]:
    """Open the file as a saved model or as data, whichever its first bytes show it to be."""
    file = open_binary(path)
    if is_model(file.peek(SIGNATURE_BYTES)):
        with file:
            yield read_model(display_name(path), file, search)
    else:
        with open_source(path, reading, hints_from(options), file) as source:
            yield source


def inspect_data(source: Source, options: Options) -> Inspection:
    """Describe the file. Unreadable cells and rows are listed as problems, rather than raised."""
    options, reader = with_real_names(options, source.names), source.reader
    misfits: dict[int, LineError] = {}
    requests = _requests(source, options)
    reader.misfits = misfits  # The reader then lists and skips the rows of the wrong width.
    table, _, faults = source.read_despite_faults(requests)
    table = with_derived(table, cycle_sources(options.features, source.names))
    notes, classes = source.notes, None
    problems = {
        name: column.problem
        for name, column in table.columns.items()
        if column.problem and name not in options.ignore
    }
    try:
        readable = replace(options, ignore=(*options.ignore, *problems))
        roles = assign_roles(table, readable, source.names, source.unnamed)
    except UsageError:
        raise
    except KnnError as error:
        # No column can be a feature. That is worth a note, but there is still much to show.
        roles = Roles({}, "", {}, {})
        if not problems:
            notes.append(str(error))
    if (target := options.target) is not None:
        options = replace(options, task=infer_task(table[target], options))
        if options.task == "classify":
            classes = rows_by_label(table[target], options.case_sensitive)
    reasons = roles.left_out | dict.fromkeys(problems, "unreadable cell") | {target or "": "target"}
    roles = replace(roles, left_out=reasons)
    # In a file of only a few rows, an odd cell is not reported as a problem.
    cell_problems = list(problems.values()) if len(table) >= MIN_ROWS_TO_JUDGE else []
    return Inspection(
        table=table,
        names=source.names.all,
        options=options,
        read_as=_DEFAULT_DESCRIPTION
        | reader.description
        | {"decimal": source.mark, "header": reader.has_header},
        first_rows=list(zip(*(cells.each(str)[:_N_ROWS_SHOWN] for cells in reader.first_cells))),
        columns=[
            summary_of(column, roles, name in source.unnamed, options)
            for name, column in table.columns.items()
        ],
        classes=classes,
        problems=cell_problems + _about_rows(misfits, faults),
        notes=notes,
    )


def _requests(source: Source, options: Options) -> dict[str, ColumnRequest]:
    """Ask for every column, and for those that a model would use in the way that it would."""
    requests = with_numeric(dict.fromkeys(source.names.all, ColumnRequest()), source)
    requests |= requests_for(source, options, [options.metric])
    dates = [
        name
        for name, request in requests.items()
        if request.kind == "measure" and source.sample(name).is_date
    ]
    # The summary shows the commonest cells of a date column, so their text must be kept.
    return with_text(requests, dates)


def _about_rows(misfits: dict[int, LineError], faults: list[KnnError]) -> list[str]:
    """Describe the rows of the wrong width, and then any other fault of a whole row."""
    problems = []
    if misfits:
        first, *others = sorted(misfits)
        problem = str(misfits[first])
        if others:
            noun = "lines" if len(others) > 1 else "line"
            lines = first_few(list(map(str, others)), _MAX_LINES_NAMED)
            problem += f" Other rows have the wrong width too, at {noun} {lines}."
        problems.append(problem)
    for fault in faults:
        if isinstance(fault, LineError):
            problems.append(f"{fault} Only the rows above it were inspected.")
        else:
            problems.append(str(fault))
    return problems


def fit_on_two_columns(table: Table, options: Options, x: str, y: str, search: Search) -> Model:
    """Fit a model on a data file, with the plot's two columns as its only features."""
    if options.target is None:
        raise UsageError("A plot with --x and --y shows predictions, so it needs a --target.")
    weights = tuple(w for w in options.feature_weights if w.rpartition("=")[0] in ("", x, y))
    on_two = replace(options, features=(x, y), ignore=(), id=None, text=(), feature_weights=weights)
    labelled, _ = rows_with_target(table, options.target)
    dataset, spec = resolve(TrainingFile(labelled, on_two, nameable_columns(table)))
    return fit_choosing_k(dataset, spec, search)[0]


def refit_on_two_columns(model: Model, x: str, y: str) -> Model:
    """Fit a saved model again with its own settings, using only the plot's two columns.

    Any conditions are dropped, since a point of the plot has no cells for them.
    """
    features = {
        name: model.schema.features[name] for name in model.schema.features if name in (x, y)
    }
    sources = {
        name: model.schema.sources[name] for name in features if name in model.schema.sources
    }
    schema = replace(model.schema, features=features, id=None, sources=sources, conditions=())
    dataset = Dataset.of(schema.stored(model.dataset.table), schema, model.dataset.group_keys)
    weights = tuple(pair for pair in model.spec.feature_weights if pair[0] in features)
    spec = replace(model.spec, k_rule=None, feature_weights=weights)
    return fit_choosing_k(dataset, spec, model.search)[0]


def plot_axes(table: Table, target: str | None, x: str, y: str) -> tuple[str, str]:
    """Check that --x and --y hold numbers, and return their names as the table spells them."""
    names = nameable_columns(table)
    x, y = names.find(x, "--x"), names.find(y, "--y")
    if x == y or target in (x, y):
        raise UsageError("--x, --y and the target must be three different columns.")
    for name in x, y:
        if table[name].numbers is None or table[name].missing.all():
            raise KnnError(f"{quoted(name)} does not hold numbers, so it cannot be an axis.")
    return x, y


def decision_regions(model: Model, x: str, y: str, typed_rows: Sequence[str]) -> Regions:
    """Return what a model of two features predicts across the plot, with any --row marked."""
    marked = None
    if typed_rows:
        with open_queries(model.dataset, None, Reading(), typed_rows) as queries:
            marked, _ = queries.read()
    return regions_of(model, x, y, marked)
