"""What a data file holds and what knn would make of it, and what its plots show."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from knn_cli.dataset.dataset import Dataset, rows_with_target
from knn_cli.dataset.derived import cycle_sources, names_in, with_derived
from knn_cli.dataset.queries.file import open_queries
from knn_cli.dataset.summary import ColumnSummary, rows_by_label, summary_of
from knn_cli.dataset.target import task_of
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

_FIRST_ROWS = 5
_MAX_LINES_NAMED = 10
_NOT_TEXT: Description = {"encoding": None, "delimiter": None, "title_lines": 0}


@plain_data
class Inspection:
    table: Table  # With any cycles that --features names.
    names: list[str]  # The file's own columns.
    options: Options  # With real names, and the task if there is a target.
    read_as: Description
    first_rows: list[Sequence[str]]
    columns: list[ColumnSummary]
    classes: dict[str, int] | None
    problems: list[str]  # Each column's first cell that cannot be read, and then any such row.
    notes: list[str]


@contextmanager
def data_or_model(
    path: str, reading: Reading, options: Options, search: Search
) -> Iterator[Source | Model]:
    file = open_binary(path)
    if is_model(file.peek(SIGNATURE_BYTES)):
        with file:
            yield read_model(display_name(path), file, search)
    else:
        with open_source(path, reading, hints_from(options), file) as source:
            yield source


def inspect_data(source: Source, options: Options) -> Inspection:
    options, reader = with_real_names(options, source.names), source.reader
    requests = with_numeric(dict.fromkeys(source.names.all, ColumnRequest()), source)
    requests |= requests_for(source, options, [options.metric])
    dates = [
        n for n, each in requests.items() if each.kind == "measure" and source.sample(n).is_date
    ]
    reader.misfits = misfits = dict[int, LineError]()
    # The commonest cells of dates are shown, so their text is kept.
    table, _, faults = source.read_despite_faults(with_text(requests, dates))
    table = with_derived(table, cycle_sources(options.features, source.names))
    notes, classes = source.notes, None
    problems = {
        n: c.problem for n, c in table.columns.items() if c.problem and n not in options.ignore
    }
    try:
        readable = replace(options, ignore=(*options.ignore, *problems))
        roles = assign_roles(table, readable, source.names, source.unnamed)
    except UsageError:
        raise
    except KnnError as error:  # No usable feature: worth knowing, but there is still much to show.
        roles = Roles({}, "", {}, {})
        notes += [] if problems else [str(error)]
    if (target := options.target) is not None:
        options = replace(options, task=task_of(table[target], options))
        if options.task == "classify":
            classes = rows_by_label(table[target], options.case_sensitive)
    reasons = roles.left_out | dict.fromkeys(problems, "unreadable cell") | {target or "": "target"}
    roles = replace(roles, left_out=reasons)
    is_judged = len(table) >= MIN_ROWS_TO_JUDGE
    return Inspection(
        table=table,
        names=source.names.all,
        options=options,
        read_as=_NOT_TEXT
        | reader.description
        | {"decimal": source.mark, "header": reader.has_header},
        first_rows=list(zip(*(cells.each(str)[:_FIRST_ROWS] for cells in reader.first_cells))),
        columns=[
            summary_of(c, roles, n in source.unnamed, options) for n, c in table.columns.items()
        ],
        classes=classes,
        problems=[*(problems.values() if is_judged else ()), *_about_rows(misfits, faults)],
        notes=notes,
    )


def _about_rows(misfits: dict[int, LineError], faults: list[KnnError]) -> list[str]:
    """Describe the rows of the wrong width, and then any other fault of a whole row."""
    problems = []
    if misfits:
        first, *others = sorted(misfits)
        lines = first_few(list(map(str, others)), _MAX_LINES_NAMED)
        also = f" Other rows have the wrong width too, at line{'s' * (len(others) > 1)} {lines}."
        problems.append(f"{misfits[first]}{also if others else ''}")
    for fault in faults:
        is_cut = isinstance(fault, LineError)
        problems.append(f"{fault} Only the rows above it were inspected." if is_cut else str(fault))
    return problems


def fit_on_two_columns(table: Table, options: Options, x: str, y: str, search: Search) -> Model:
    """Fit a model of a data file on the plot's two columns alone."""
    if options.target is None:
        raise UsageError("A plot with --x and --y shows predictions, so it needs a --target.")
    weights = tuple(w for w in options.feature_weights if w.rpartition("=")[0] in ("", x, y))
    on_two = replace(options, features=(x, y), ignore=(), id=None, text=(), feature_weights=weights)
    labelled, _ = rows_with_target(table, options.target)
    dataset, spec = resolve(TrainingFile(labelled, on_two, names_in(table)))
    return fit_choosing_k(dataset, spec, search)[0]


def refit_on_two_columns(model: Model, x: str, y: str) -> Model:
    """Fit a saved model again, with its own settings, on the plot's two columns alone."""
    features = {name: each for name, each in model.schema.features.items() if name in (x, y)}
    sources = {
        name: model.schema.sources[name] for name in features if name in model.schema.sources
    }
    schema = replace(model.schema, features=features, id=None, sources=sources)
    dataset = Dataset.of(schema.stored(model.dataset.table), schema, model.dataset.group_keys)
    weights = tuple(pair for pair in model.spec.feature_weights if pair[0] in features)
    spec = replace(model.spec, k_rule=None, feature_weights=weights)
    return fit_choosing_k(dataset, spec, model.search)[0]


def plot_axes(table: Table, target: str | None, x: str, y: str) -> tuple[str, str]:
    """Return the real names of the columns of --x and --y, which must hold numbers."""
    names = names_in(table)
    x, y = names.find(x, "--x"), names.find(y, "--y")
    if x == y or target in (x, y):
        raise UsageError("--x, --y and the target must be three different columns.")
    for name in x, y:
        if table[name].numbers is None or table[name].missing.all():
            raise KnnError(f"{quoted(name)} does not hold numbers, so it cannot be an axis.")
    return x, y


def decision_regions(model: Model, x: str, y: str, typed_rows: Sequence[str]) -> Regions:
    """Return what a model of two columns predicts over their plane, with any --row marked."""
    marked = None
    if typed_rows:
        with open_queries(model.dataset, None, Reading(), typed_rows) as queries:
            marked, _ = queries.read()
    return regions_of(model, x, y, marked)
