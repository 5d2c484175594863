"""Reports on a split, a model and a data file."""

from collections.abc import Iterator, Mapping

from rich.console import RenderableType

from knn_cli.dataset.training.roles import BY_CYCLES
from knn_cli.display.tables import (
    Cell,
    bar,
    facts,
    fitting_table,
    heading,
    names,
    number,
    shortened,
    table,
    text,
)
from knn_cli.errors import counted, quoted
from knn_cli.features.conditions import as_typed
from knn_cli.model.model import Model
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.wording import plain_number
lazy from knn_cli.dataset.summary import ColumnSummary
lazy from knn_cli.tasks.inspect import Inspection
lazy from knn_cli.tasks.split import Split

Report = Iterator[RenderableType]

_FORMATS = {"workbook": "a workbook", "parquet": "Parquet", "arrow": "Arrow", "arff": "ARFF"}
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}
_METRIC_NAMES = {"cosine": "cosine", "haversine": "haversine"}  # The others are people's names.
_SCALE_NAMES = {"none": "no scaling", "minmax": "min-max scaling"}
_VOTE_NAMES = {
    "uniform": "equal votes",
    "distance": "votes weighted by 1/distance",
    "kernel": "kernel-weighted votes",
}
_SPLIT_METHODS = {
    "stratified": "at random, keeping each class's share (stratified)",
    "shuffled": "at random",
}


def split_report(split: Split, train: str, test: str) -> Report:
    n_test = int(split.is_test.sum())
    sizes = {train: len(split.is_test) - n_test, test: n_test}
    method = _SPLIT_METHODS.get(split.method, split.method)
    yield heading(f"Split {counted(len(split.is_test), 'row')}: {method}")
    rows = [["all rows", *(f"{size:,}" for size in sizes.values())]]
    rows += [[shortened(label, 40), f"{a:,}", f"{b:,}"] for label, (a, b) in split.classes.items()]
    yield table(["", train, test], rows, "lrr")


def settings_in_words(spec: Spec, has_numbers: bool = True) -> str:
    """Describe a spec, apart from its k and cut-off, as "cosine distance, no scaling, ..."."""
    words = []
    if not spec.kriging:
        metric = _METRIC_NAMES.get(spec.metric, spec.metric.capitalize())
        words.append(f"{metric} distance (p = {spec.p:g})" if spec.p else f"{metric} distance")
        if spec.scale != OWN_SCALE and has_numbers:
            words.append(_SCALE_NAMES.get(spec.scale, f"{spec.scale} scaling"))
        words.append(_VOTE_NAMES[spec.weights])
    switches = {
        "kriging (learned distance and votes)": spec.kriging,
        "log scale": spec.log_target,
        "learned feature weights": spec.learns_weights,
        "given feature weights": bool(spec.feature_weights),
        "learned map": spec.learn_map,
        "local linear regression": spec.local_linear,
        "balanced classes": spec.class_weight == "balanced",
    }
    return ", ".join(words + [name for name, is_on in switches.items() if is_on])


def method_of(model: Model) -> str:
    spec = model.spec
    method = f"k = {spec.k}, {settings_in_words(spec, model.has_numbers)}"
    return f"{method}, cut-off {spec.cutoff[0]}={spec.cutoff[1]:g}" if spec.cutoff else method


def _facts_of(model: Model) -> list[tuple[str, str]]:
    kind = "an amount" if model.labels is None else f"one of {names(model.labels, 8)}"
    conditions = model.schema.conditions
    return [
        ("Predicts", f"{model.schema.target}: {kind}"),
        ("Rows", f"{len(model):,}"),
        ("Method", method_of(model)),
        *([("Neighbours", as_typed(conditions))] if conditions else []),
    ]


def _weight_heading(model: Model) -> str:
    return "importance" if model.spec.kriging else "weight"


def fit_report(model: Model, title: str) -> Report:
    by_reason: dict[str, list[str]] = {}
    for name, reason in model.dataset.left_out.items():
        if reason != BY_CYCLES:
            by_reason.setdefault(reason, []).append(name)
    left_out = "; ".join(f"{names(columns)} ({reason})" for reason, columns in by_reason.items())
    columns = [("Features", names(model.schema.features)), ("Left out", left_out or "nothing")]
    yield heading(title)
    yield facts(_facts_of(model) + columns)
    if model.spec.weighs_features or model.spec.kriging:
        weights = sorted(model.feature_weights.items(), key=lambda pair: -pair[1])
        rows: list[list[Cell]] = [
            [name, number(weight, 3, like=1), bar(weight / (weights[0][1] or 1), 20)]
            for name, weight in weights
        ]
        yield table(["feature", _weight_heading(model), ""], rows, "lrl")


def model_report(model: Model) -> Report:
    yield heading(f"Model {model.dataset.table.source}")
    yield facts(_facts_of(model) + ([("Id", model.schema.id)] if model.schema.id else []))
    rows = [
        [
            name,
            kind,
            number(weight, 3, like=1),
            learned if isinstance(learned, str) else names(learned, 5),
        ]
        for name, kind, weight, learned in model.feature_summaries()
    ]
    yield table(["feature", "kind", _weight_heading(model), "in training"], rows, "llrl")


def data_report(inspection: Inspection, width: int) -> Report:
    data, read, header = inspection.table, inspection.read_as, inspection.names
    how = [_FORMATS.get(str(read["format"]), str(read["encoding"]))]
    if read["format"] == "csv":
        how.append(f"separated by {_DELIMITERS.get(str(read['delimiter']), read['delimiter'])}")
        how.append("decimal comma" if read["decimal"] == "," else "decimal point")
    if "sheet" in read:
        how.append(f"sheet {quoted(str(read['sheet']))}")
    how.append("with a header" if read["header"] else "no header")
    yield heading(f"{data.source}: {counted(len(data), 'row')}, {counted(len(header), 'column')}")
    yield text(f"Read as {', '.join(how)}.", "dim")
    first_rows, n_shown = fitting_table(
        header, inspection.first_rows, min(width, 200), range(len(header))
    )
    yield first_rows
    if n_shown < len(header):
        yield text(f"The first rows, in {n_shown} of the columns.", "dim")
    rows = [
        [shortened(c.name, 24), c.kind, f"{c.missing:,}", f"{c.distinct:,}", _values(c), _use_of(c)]
        for c in inspection.columns[:300]
    ]
    summary = table(["column", "kind", "gaps", "distinct", "values", "use"], rows, "llrrll", None)
    summary.columns[0].no_wrap = True
    yield summary
    if len(inspection.columns) > len(rows):
        yield text(
            f"{len(inspection.columns) - len(rows):,} more columns; --json gives all.", "dim"
        )
    if inspection.classes:
        yield _distribution(str(inspection.options.target), inspection.classes)
    if len(inspection.problems) > 1:
        yield heading("Problems")
        yield from (text(f"- {problem}") for problem in inspection.problems)


def _values(column: ColumnSummary) -> str:
    if column.range:
        low, high = (plain_number(end, 6) for end in column.range)
        return f"{low} to {high} {column.unit or ''}".strip()
    if column.length:
        return f"{counted(column.length, 'number')} each"
    return shortened(", ".join(column.commonest), 22)


def _use_of(column: ColumnSummary) -> str:
    if column.used or column.reason in ("target", BY_CYCLES):
        return column.reason or "feature"
    return f"no: {column.reason}"


def _distribution(target: str, counts: Mapping[str, int]) -> RenderableType:
    total, most = sum(counts.values()), max(counts.values())
    rows: list[list[Cell]] = [
        [shortened(label, 30), f"{count:,}", f"{count / total:.1%}", bar(count / most, 20)]
        for label, count in counts.items()
    ]
    return table([target, "rows", "share", ""], rows, "lrrl")
