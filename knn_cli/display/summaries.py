"""Reports on a split, a model and a data file."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rich.console import RenderableType

from knn_cli.display.preview import fitting_table
from knn_cli.display.tables import Cell, bar, facts, heading, names, number, shortened, table, text
from knn_cli.errors import counted
from knn_cli.model.model import Model
from knn_cli.settings import Settings

if TYPE_CHECKING:
    from knn_cli.tasks.inspect import ColumnSummary, Inspection
    from knn_cli.tasks.split import Split
    from knn_cli.tasks.train import Fitted

Report = Iterator[RenderableType]

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}


def split_report(split: "Split", train: str, test: str) -> Report:
    n_test = int(split.is_test.sum())
    sizes = {train: len(split.is_test) - n_test, test: n_test}
    yield heading(f"Split {counted(len(split.is_test), 'row')}: {split.method}")
    rows = [["all rows", *(f"{size:,}" for size in sizes.values())]]
    rows += [[shortened(label, 40), f"{a:,}", f"{b:,}"] for label, (a, b) in split.classes.items()]
    yield table(["", train, test], rows, "lrr")


def extras(settings: Settings) -> list[str]:
    """What a model does beyond a plain vote."""
    switches = {
        "learned weights": settings.learns_weights,
        "given weights": bool(settings.feature_weights) and not settings.learns_weights,
        "learned map": settings.learn_map,
        "local linear": settings.local_linear,
        "balanced classes": settings.class_weight == "balanced",
    }
    return [name for name, is_on in switches.items() if is_on]


def method_of(model: Model) -> str:
    settings = model.settings
    metric = f"{settings.metric} (p = {model.encoder.p:g})" if settings.p else str(settings.metric)
    scale = [f"{model.scale} scaling"] * (
        model.scale not in ("own", "none") and bool(model.encoder.numeric)
    )
    return ", ".join(
        [f"k = {settings.k}", metric, *scale, f"{settings.weights} votes", *extras(settings)]
    )


def _about(model: Model) -> list[tuple[str, str]]:
    labels, target = model.target.labels, model.settings.target
    task = (
        f"regress {target}" if labels is None else f"classify {target}: {names(labels.values, 8)}"
    )
    return [("Task", task), ("Rows", f"{len(model.table):,}"), ("Method", method_of(model))]


def _weights(model: Model) -> Report:
    if model.settings.feature_weights:
        features = sorted(model.encoder.features, key=lambda feature: -feature.weight)
        rows: list[list[Cell]] = [
            [f.name, number(f.weight, 3), bar(f.weight / features[0].weight, 20)] for f in features
        ]
        yield table(["feature", "weight", ""], rows, "lrl")


def fit_report(fitted: "Fitted", title: str) -> Report:
    by_reason: dict[str, list[str]] = {}
    for name, reason in fitted.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    left_out = "; ".join(f"{names(columns)} ({reason})" for reason, columns in by_reason.items())
    features = names(fitted.model.encoder.encodings)
    yield heading(title)
    yield facts(
        [*_about(fitted.model), ("Features", features), ("Left out", left_out or "nothing")]
    )
    yield from _weights(fitted.model)


def model_report(model: Model) -> Report:
    yield heading(f"Model {model.table.source}")
    yield facts(_about(model) + [("Id", model.settings.id or "")] * bool(model.settings.id))
    rows = []
    for feature in model.encoder.features:
        learned = names(feature.values, 5)
        if feature.encoding == "words":
            learned = counted(len(feature.values), "word")
        elif feature.encoding == "number":
            low, high = model.table[feature.name].extremes
            learned = f"{low:.6g} to {high:.6g}, median {feature.fill:.6g}"
        rows.append([feature.name, feature.encoding, number(feature.weight, 3), learned])
    yield table(["feature", "kind", "weight", "in training"], rows, "llrl")


def data_report(inspection: "Inspection", width: int) -> Report:
    data, read = inspection.table, inspection.read_as
    how = [
        str(read["encoding"]),
        f"separated by {_DELIMITERS.get(str(read['delimiter']), read['delimiter'])}",
        "decimal comma" if read["decimal"] == "," else "decimal point",
        "with a header" if read["header"] else "no header",
    ]
    yield heading(
        f"{data.source}: {counted(len(data), 'row')}, {counted(len(data.columns), 'column')}"
    )
    yield text(f"Read as {', '.join(how)}.", "dim")
    first_rows, n_shown = fitting_table(
        list(data.columns), inspection.first_rows, min(width, 200), range(len(data.columns))
    )
    yield first_rows
    if n_shown < len(data.columns):
        yield text(f"The first rows, in {n_shown} of the columns.", "dim")
    rows = [
        [shortened(c.name, 24), c.kind, f"{c.missing:,}", f"{c.distinct:,}", _values(c), _fate(c)]
        for c in inspection.columns[:300]
    ]
    yield table(["column", "kind", "gaps", "distinct", "values", "use"], rows, "llrrll", None)
    if len(inspection.columns) > len(rows):
        yield text(
            f"{len(inspection.columns) - len(rows):,} more columns; --json gives all.", "dim"
        )
    if inspection.classes:
        yield _distribution(str(inspection.settings.target), inspection.classes)


def _values(column: "ColumnSummary") -> str:
    if column.range:
        return f"{column.range[0]:.6g} to {column.range[1]:.6g}"
    return shortened(", ".join(column.commonest), 22)


def _fate(column: "ColumnSummary") -> str:
    if column.used or column.reason == "target":
        return column.reason or "feature"
    return f"no: {column.reason}"


def _distribution(target: str, counts: Mapping[str, int]) -> RenderableType:
    total, most = sum(counts.values()), max(counts.values())
    rows: list[list[Cell]] = [
        [shortened(label, 30), f"{count:,}", f"{count / total:.1%}", bar(count / most, 20)]
        for label, count in counts.items()
    ]
    return table([target, "rows", "share", ""], rows, "lrrl")
